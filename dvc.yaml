# Stages run as `src.spikesight`, so that temporary and queued experiments use their own snapshot
# of the code. Each lists the modules that it imports, which a test checks.
vars:
  - sources/watch.json

stages:
  watch:  # exists only while an input lies outside data/
    foreach: ${watched}
    do:
      cmd: python -m src.spikesight.stages.watch
      always_changed: true
      outs:
        - sources/outside.json: {cache: false}

  ingest:
    cmd: python -m src.spikesight.stages.ingest
    params: [data, split.test_frames, report.hierarchy_table]
    deps:
      - data
      - sources
      - src/spikesight/anatomy.py
      - src/spikesight/files.py
      - src/spikesight/framing.py
      - src/spikesight/params.py
      - src/spikesight/readers
      - src/spikesight/recording.py
      - src/spikesight/stages/ingest.py
      - src/spikesight/stages/layout.py
      - src/spikesight/stages/watch.py
    outs: [work/recording.npz, work/test_frames.json, work/hierarchy.json]

  prepare:
    cmd: python -m src.spikesight.stages.prepare
    params: [population, split, seed]
    deps:
      - work/recording.npz
      - work/test_frames.json
      - src/spikesight/anatomy.py
      - src/spikesight/dataset.py
      - src/spikesight/decoders/base.py
      - src/spikesight/decoders/images.py
      - src/spikesight/decoders/paper/settings.py
      - src/spikesight/files.py
      - src/spikesight/footage.py
      - src/spikesight/framing.py
      - src/spikesight/params.py
      - src/spikesight/population.py
      - src/spikesight/recording.py
      - src/spikesight/settings.py
      - src/spikesight/splits.py
      - src/spikesight/statistics.py
      - src/spikesight/likeness.py
      - src/spikesight/trials.py
      - src/spikesight/stages/layout.py
      - src/spikesight/stages/prepare.py
      - src/spikesight/validation.py
    outs: [work/datasets]

  train:
    cmd: python -m src.spikesight.stages.train
    params: [decoder, network, seed]
    deps:
      - work/datasets
      - src/spikesight/anatomy.py
      - src/spikesight/checkpoint.py
      - src/spikesight/dataset.py
      - src/spikesight/decoders
      - src/spikesight/files.py
      - src/spikesight/fingerprint.py
      - src/spikesight/footage.py
      - src/spikesight/framing.py
      - src/spikesight/params.py
      - src/spikesight/population.py
      - src/spikesight/recording.py
      - src/spikesight/settings.py
      - src/spikesight/splits.py
      - src/spikesight/statistics.py
      - src/spikesight/likeness.py
      - src/spikesight/trials.py
      - src/spikesight/stages/layout.py
      - src/spikesight/stages/train.py
      - src/spikesight/tables.py
      - src/spikesight/training.py
      - src/spikesight/validation.py
    outs: [work/checkpoints]
    plots:
      - plots/loss.csv: {cache: false, template: curves, x: step, y: loss, title: Loss}

  evaluate:
    cmd: python -m src.spikesight.stages.evaluate
    deps:
      - work/datasets
      - work/checkpoints
      - src/spikesight/anatomy.py
      - src/spikesight/checkpoint.py
      - src/spikesight/dataset.py
      - src/spikesight/decoders
      - src/spikesight/evaluation.py
      - src/spikesight/figures/reconstructions.py
      - src/spikesight/figures/style.py
      - src/spikesight/files.py
      - src/spikesight/footage.py
      - src/spikesight/framing.py
      - src/spikesight/params.py
      - src/spikesight/population.py
      - src/spikesight/recording.py
      - src/spikesight/results.py
      - src/spikesight/destination.py
      - src/spikesight/summary.py
      - src/spikesight/scores.py
      - src/spikesight/no_spikes.py
      - src/spikesight/metrics.py
      - src/spikesight/settings.py
      - src/spikesight/significance.py
      - src/spikesight/splits.py
      - src/spikesight/likeness.py
      - src/spikesight/trials.py
      - src/spikesight/stages/evaluate.py
      - src/spikesight/stages/layout.py
      - src/spikesight/statistics.py
      - src/spikesight/tables.py
      - src/spikesight/validation.py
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
      cmd: python -m src.spikesight.stages.study
      params: ["studies.${key}", study_defaults, groups, split, network, seed]
      deps:
        - work/recording.npz
        - work/test_frames.json
        - src/spikesight/anatomy.py
        - src/spikesight/checkpoint.py
        - src/spikesight/dataset.py
        - src/spikesight/decoders
        - src/spikesight/evaluation.py
        - src/spikesight/files.py
        - src/spikesight/fingerprint.py
        - src/spikesight/fitting.py
        - src/spikesight/footage.py
        - src/spikesight/framing.py
        - src/spikesight/params.py
        - src/spikesight/population.py
        - src/spikesight/recording.py
        - src/spikesight/scores.py
        - src/spikesight/no_spikes.py
        - src/spikesight/metrics.py
        - src/spikesight/settings.py
        - src/spikesight/significance.py
        - src/spikesight/splits.py
        - src/spikesight/likeness.py
        - src/spikesight/trials.py
        - src/spikesight/stages/layout.py
        - src/spikesight/stages/study.py
        - src/spikesight/statistics.py
        - src/spikesight/studies
        - src/spikesight/tables.py
        - src/spikesight/training.py
        - src/spikesight/validation.py
      outs:
        - work/studies/${key}: {persist: true}  # or DVC deletes whatever a name points to
      plots:
        - plots/studies/${key}.csv: {cache: false, persist: true, template: scores, x: scaled_score, y: label, title: "${key}"}

  report:
    cmd: python -m src.spikesight.stages.report
    params: [data, studies, study_defaults, groups, split, network, seed]
    deps:
      - work/recording.npz
      - work/hierarchy.json
      - work/studies
      - src/spikesight/anatomy.py
      - src/spikesight/checkpoint.py
      - src/spikesight/dataset.py
      - src/spikesight/decoders
      - src/spikesight/evaluation.py
      - src/spikesight/figures
      - src/spikesight/files.py
      - src/spikesight/footage.py
      - src/spikesight/framing.py
      - src/spikesight/params.py
      - src/spikesight/population.py
      - src/spikesight/recording.py
      - src/spikesight/report
      - src/spikesight/scores.py
      - src/spikesight/no_spikes.py
      - src/spikesight/metrics.py
      - src/spikesight/settings.py
      - src/spikesight/significance.py
      - src/spikesight/splits.py
      - src/spikesight/likeness.py
      - src/spikesight/trials.py
      - src/spikesight/stages/layout.py
      - src/spikesight/stages/report.py
      - src/spikesight/statistics.py
      - src/spikesight/studies
      - src/spikesight/tables.py
      - src/spikesight/validation.py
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
