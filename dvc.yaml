# Stages run as `src.spikesight`, so that temporary and queued experiments use their own snapshot
# of the code. A stage that reruns after an edit trains only the decoders whose own code changed.
vars:
  - sources/watch.json

stages:
  watch:  # exists only while an input lies outside data/
    foreach: ${watched}
    do:
      cmd: python -m src.spikesight.pipeline.watch
      always_changed: true
      outs:
        - sources/outside.json: {cache: false}

  ingest:
    cmd: python -m src.spikesight.pipeline.ingest
    params: [data, split.test_frames, report.hierarchy_table]
    deps:
      - data
      - sources
      - src/spikesight/util
      - src/spikesight/data
      - src/spikesight/readers
      - src/spikesight/pipeline
    outs: [work/recording.npz, work/test_frames.json, work/hierarchy.json, work/conditions]

  prepare:
    cmd: python -m src.spikesight.pipeline.prepare
    params: [population, split, seed]
    deps:
      - data  # for a mask
      - work/recording.npz
      - work/test_frames.json
      - src/spikesight/util
      - src/spikesight/data
      - src/spikesight/pipeline
    outs: [work/datasets]

  train:
    cmd: python -m src.spikesight.pipeline.train
    params: [decoder, network, seed]
    deps:
      - work/datasets
      - src/spikesight/util
      - src/spikesight/data
      - src/spikesight/decoders
      - src/spikesight/studies
      - src/spikesight/pipeline
    outs: [work/checkpoints]
    plots:
      - plots/loss.csv: {cache: false, template: curves, x: step, y: loss, title: Loss}

  evaluate:
    cmd: python -m src.spikesight.pipeline.evaluate
    deps:
      - work/datasets
      - work/checkpoints
      - src/spikesight/util
      - src/spikesight/data
      - src/spikesight/decoders
      - src/spikesight/evaluation
      - src/spikesight/report
      - src/spikesight/pipeline
    outs:
      - work/reconstructions
      - metrics/scores.json: {cache: false}
    metrics:
      - metrics/summary.json: {cache: false}
    plots:
      - plots/per_frame.csv: {cache: false, template: curves, x: frame, y: ssim, title: SSIM of each test frame}
      - plots/reconstructions.png: {cache: false}

  study:
    foreach: ${studies}
    do:
      cmd: python -m src.spikesight.pipeline.study
      params: ["studies.${key}", study_defaults, groups, split, network, seed]
      deps:
        - work/recording.npz
        - work/test_frames.json
        - work/conditions
        - data
        - src/spikesight/util
        - src/spikesight/data
        - src/spikesight/decoders
        - src/spikesight/evaluation
        - src/spikesight/studies
        - src/spikesight/pipeline
      outs:
        # DVC clears outputs before a name is checked. The suffix keeps ../ off a user's folders.
        - work/studies/${key}.study: {persist: true}
      plots:
        - plots/studies/${key}.csv: {cache: false, persist: true, template: scores, x: scaled_score, y: label, title: "${key}"}

  report:
    cmd: python -m src.spikesight.pipeline.report
    params: [data, studies, study_defaults, groups, split, network, seed]
    deps:
      - work/recording.npz
      - work/hierarchy.json
      - work/studies
      - src/spikesight/util
      - src/spikesight/data
      - src/spikesight/decoders
      - src/spikesight/evaluation
      - src/spikesight/studies
      - src/spikesight/report
      - src/spikesight/pipeline
    outs:
      - report
      - plots/tables: {cache: false}
    plots:
      - plots/figures: {cache: false}

plots:
  - PSNR of each test frame:
      template: curves
      x: frame
      y: {plots/per_frame.csv: psnr}
      y_label: PSNR (dB)
