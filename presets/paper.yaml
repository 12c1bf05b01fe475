# The settings of Chen et al. 2024. Copy this file over params.yaml and run `dvc repro`.
# It downloads 10-20 GB and trains the full network about two hundred times, which needs GPUs.
# docs/pipeline.md shows how to run the same studies with the fast decoders instead.

data:
  recording: allen-cache  # or an EcephysProjectCache folder that you already have
  movie: null  # the cache holds it
  frame_times: null
  frame_rate: null
  unit_table: null
  behaviour: null
  stimulus: [natural_movie_three, natural_movie_one, natural_scenes]  # the first is the paper's
  areas: [VISp, VISl, VISrl, VISal, VISpm, VISam, LGd, LP, APN, CA1, CA3, DG, SUB]
  labels: null
  latency: 0.0  # seconds
  sampling_rate: null
  still_images: false
  pictures: null  # of several stimuli, those that are still images
  bins: null  # time bins for each picture
  frames_per_bin: null
  crop: 256  # the central N by N pixels
  size: null  # pixels on the long side; with no crop or size, at most 256
  # For files that have more than one reading; see docs/inputs.md.
  variable: null
  count_axes: null
  movie_variable: null
  movie_axes: null
  grey_range: null
  id_column: null
  first_frame: null
  edges: null
  held_frames: false
  clock_offset: null  # seconds
  sync_pulses: null
  skip_clock_check: false
  # For `compare` studies; see docs/experiments.md.
  pulses: null
  blank: null
  conditions: null
  allen:  # see docs/allen.md
    download: true
    base_url: https://allen-brain-observatory.s3.us-west-2.amazonaws.com/visual-coding-neuropixels/ecephys-cache/
    whole_files: false
    sessions: null
    session_type: brain_observatory_1.1
    amplitude_cutoff_maximum: 0.1
    presence_ratio_minimum: 0.95
    isi_violations_maximum: 0.5
    invalid_times: missing
    drop_silent_units: true

seed: 0

# What is held out, in the main fit and in every study.
split:
  kind: [frames, clips]  # `frames` is the paper's
  gap: null  # frames left unused beside each test clip; null follows how long the movie stays alike
  folds: 5
  max_folds: 1  # one network for each score, not five
  test_frames: null  # a file of frame numbers to hold out instead
  test_stimulus: null  # of several, hold out this one instead
  test_trials: null  # test on each mean of this many trials
  region: null  # score only [top, bottom, left, right], a mask file in data/, or `covered`

# The main fit: the prepare, train and evaluate stages.
population:
  area: VISp  # a name, a list to pool, or null for all units
  cells: null  # a random draw of this many
  window: "0:0"  # frame t is decoded from the spikes of frames t+A to t+B; null chooses
  trials: null  # average this many repeats
  shuffle: false
  preparation: null  # only this retina or animal
  stimuli: first  # of several: names, `first`, or null for all

decoder: paper  # paper, template, ridge, kernel-ridge, receptive-field, auto or quick

# The published network.
network:
  width: 1.0
  output_size: null
  last_kernels: [5, 7]
  epochs: 400
  batch_size: 16
  learning_rate: 0.001

# Names that studies can use in place of an area.
groups:
  Visual cortex: [VISp, VISl, VISrl, VISal, VISpm, VISam]
  Nucleus: [LGd, LP, APN]
  Hippocampus: [CA1, CA3, DG, SUB]
  Cortex without VISp: [VISl, VISrl, VISal, VISpm, VISam]

# Terms for every fit of every study, unless its entry sets them.
study_defaults:
  stimuli: first
  decoder: paper
  window: "0:0"

# A list stands for each of its values in turn; `area: each` for every area recorded.
studies:
  areas:  # Fig 2, and the scores of Figs 6 and 7
    fits:
      - {area: each}
      - {area: [VISp, Visual cortex], shuffle: true}
  regions:  # Fig 3
    fits:
      - {area: [Visual cortex, Nucleus, Hippocampus]}
      - {area: all, shuffle: true}
    matrix: true
  matched:  # Fig 4
    fits:
      - area: [VISp, VISl, VISrl, VISal, VISpm, VISam, LGd, LP, CA1, Visual cortex, Cortex without VISp]
        cells: 800
    matrix: true
  cell_counts:  # Fig 5
    fits:
      - {area: each, cells: [50, 100, 200, 400, 800, 1400, 2000]}
  kernels:  # S2
    fits:
      - area: VISp
        decoder: paper
        last_kernels: [[5, 3], [5, 5], [5, 7], [5, 9]]
  delays:  # S3
    fits:
      - {area: [VISp, CA1], delay: [0, 1, 2, 3, 4, 6, 9]}
  # The rest are not in the paper. They use the fast decoders, on every fold.
  overview:  # the report's opening figure: the best fast decoders
    fits:
      - {area: each, decoder: auto, window: null, max_folds: null}
    video: [VISp, LGd, CA1]
  comparison:  # areas in pairs at one cell count, over draws of cells and animals
    fits:
      - area: each
        cells: 88  # resampling animals takes at most a quarter of an area's cells
        resample_animals: true
        draw: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
        decoder: quick
        max_folds: null
  stimuli:  # trained on movie three and the scenes, and tested on movie one, at one cell count
    fits:
      - area: each
        cells: 300
        draw: [0, 1, 2]
        stimuli: null
        test_stimulus: natural_movie_one
        decoder: auto
        window: null
  decoders:  # beside the network, so on its one fold
    fits:
      - area: VISp
        decoder: [paper, template, ridge, kernel-ridge, receptive-field]
        max_folds: 1
  windows:
    fits:
      - {area: [VISp, LGd], window: ["0:0", "0:2", "0:5", "0:11", "0:23"], only_on: [clips, repeats, clips+repeats, stimuli], decoder: quick, max_folds: null}
  trials:
    fits:
      - {area: [VISp, LGd], trials: [1, 2, 5, null], decoder: quick, max_folds: null}
  behaviour:  # could running speed and pupil size alone explain a score?
    fits:
      - {source: behaviour, decoder: quick, max_folds: null}
      - {area: [VISp, CA1], decoder: quick, max_folds: null}

report:
  hierarchy_table: null  # your own table of hierarchical levels and receptive field diameters
