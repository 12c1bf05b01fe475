# Real spikes from macaque V4. Fetch them first, with: spikesight download --v4 downloads
# docs/parameters.md explains every one. Try a change with: dvc exp run -S population.cells=30

data:
  recording: downloads/v4_201025.npz  # a file or folder, or a list of them to pool
  movie: null
  frame_times: null  # needed when the recording holds spike times rather than counts
  frame_rate: null
  unit_table: null
  behaviour: null
  stimulus: null
  areas: null  # read only these
  labels: null
  latency: 0.0  # seconds
  sampling_rate: null
  still_images: false
  pictures: null  # of several stimuli, those that are still images
  bins: null  # time bins for each picture
  frames_per_bin: null
  crop: null  # the central N by N pixels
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
  allen:  # used only for the Allen Institute's data; see docs/allen.md
    download: false
    base_url: https://allen-brain-observatory.s3.us-west-2.amazonaws.com/visual-coding-neuropixels/ecephys-cache/
    whole_files: false
    sessions: null
    session_type: brain_observatory_1.1
    amplitude_cutoff_maximum: 0.1
    presence_ratio_minimum: 0.95
    isi_violations_maximum: 0.5
    invalid_times: missing
    drop_silent_units: false

seed: 0

# What is held out, in the main fit and in every study.
split:
  kind: [clips]  # any of frames, clips, repeats, clips+repeats
  gap: null  # frames left unused beside each test clip; null follows how long the movie stays alike
  folds: 5  # clips are cross-validated over the whole movie
  max_folds: null  # fit only the first few, for a slow decoder
  test_frames: null  # a file of frame numbers to hold out instead
  test_stimulus: null  # of several, hold out this one instead
  test_trials: null  # test on each mean of this many trials
  region: null  # score only [top, bottom, left, right], a mask file in data/, or `covered`

# The main fit: the prepare, train and evaluate stages.
population:
  area: null  # a name, a list to pool, or null for all units
  cells: null  # a random draw of this many
  window: "0:0"  # frame t is decoded from the spikes of frames t+A to t+B; null chooses
  trials: null  # average this many repeats
  shuffle: false
  preparation: null  # only this retina or animal
  stimuli: first  # of several: names, `first`, or null for all

decoder: auto  # paper, template, ridge, kernel-ridge, receptive-field, auto or quick

# The published network, narrowed so that it trains in seconds.
network:
  width: 0.0625
  output_size: null
  last_kernels: [5, 7]
  epochs: 16
  batch_size: 16
  learning_rate: 0.0015

# Names that studies can use in place of an area.
groups: {}

# Terms for every fit of every study, unless its entry sets them.
study_defaults:
  stimuli: first
  decoder: quick  # template for a known movie, ridge for unseen clips
  window: "0:0"

# A list stands for each of its values in turn; `area: each` for every area recorded.
studies:
  overview:  # the report's opening figure
    fits:
      - {area: each, decoder: auto}
  areas:
    fits:
      - {area: each}
      - {area: all, shuffle: true}
  cell_counts:
    fits:
      - {area: each, cells: [5, 10, 20, 40, 80], draw: [0, 1, 2]}
  decoders:
    fits:
      - {decoder: [ridge, kernel-ridge, receptive-field]}

report:
  hierarchy_table: null  # your own table of hierarchical levels and receptive field diameters
