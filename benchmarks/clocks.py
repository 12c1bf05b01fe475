"""How often the checks on clocks and axes stop simulated recordings that are aligned.

python benchmarks/clocks.py [--recordings 300]
"""

import argparse

import numpy as np

from spikesight import InputError, read_recording
from spikesight.simulation import AreaModel, make_movie, simulate


def is_stopped(seed, movie, drive):
    """Sizes, rates and shared noise vary with the seed. With no `drive`, the cells are blind."""
    rng = np.random.default_rng(seed)
    cells = AreaModel(int(rng.choice([3, 20, 80])), drive=drive, rate=rng.choice([2.0, 8, 25]))
    terms = {"n_repeats": int(rng.choice([2, 4, 10])), "noise": rng.choice([0.0, 1, 2])}
    counts = simulate(
        movie, {"a": cells}, seed=seed, tuning=False, spike_times=False, **terms
    ).counts
    onsets = np.arange(counts[..., 0].size) / 30
    trains = [np.repeat(onsets + 1 / 60, unit.ravel()) for unit in counts.transpose(2, 0, 1)]
    try:
        read_recording(counts, movie=movie, frame_rate=30)
        read_recording(trains, frame_times=onsets, movie=movie)
    except InputError as error:
        print(f"Seed {seed}: {error}")
        return True
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recordings", type=int, default=300)
    n_recordings = parser.parse_args().recordings
    movies = [make_movie(n_frames, 16, seed=n_frames) for n_frames in (90, 150, 300, 450, 900)]
    for name, drives in (("seeing", (0.1, 0.5, 0.9)), ("blind", (0,))):
        stopped = sum(
            is_stopped(seed, movies[seed % len(movies)], drives[seed % len(drives)])
            for seed in range(n_recordings)
        )
        print(f"{name}: {stopped} of {n_recordings} stopped")


if __name__ == "__main__":
    main()
