"""Time the Allen reader against AllenSDK, and weigh its download, on a session of real size.

Needs the `allen` extra, 4 GB of disk and, for AllenSDK's sake, 20 GB of memory:

    python benchmarks/allen_reading.py
"""

import multiprocessing
import os
import resource
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from allen import bucket, planted

from spikesight.readers.allen.downloading import download
from spikesight.readers.allen.options import AllenOptions
from spikesight.readers.allen.reading import read_allen

SESSION = 700000001
N_UNITS, N_SPIKES, SECONDS = 2200, 100_000_000, 9600
# Session 715093703 keeps 884 of its 2779 units. Their share of the spikes is an assumption,
# which gives them a mean rate of 7.5 Hz.
GOOD_UNITS, GOOD_SPIKES = 0.32, 0.5
LATENCY = 0.1  # seconds per request


def generate(folder):
    from allen.sdk_files import write_sdk_nwb

    rng = np.random.default_rng(0)
    good = rng.permutation(N_UNITS) < GOOD_UNITS * N_UNITS
    rows = [
        {
            "location": ("VISp", "CA1", "LGd")[row % 3],
            "probe": f"probe{'ABCDEF'[row * 6 // N_UNITS]}",
            "amplitude_cutoff": 0.05 if good[row] else 0.4,
        }
        for row in range(N_UNITS)
    ]
    units = planted.unit_table(SESSION, rows, rng)
    share = rng.lognormal(size=N_UNITS)
    share *= np.where(good, GOOD_SPIKES / share[good].sum(), (1 - GOOD_SPIKES) / share[~good].sum())
    trains = {
        unit: np.sort(rng.uniform(0, SECONDS, n))
        for unit, n in zip(units.index, rng.multinomial(N_SPIKES, share), strict=True)
    }
    presentations = {
        planted.MOVIE_THREE: planted.presentation_table(2800, 10, 3600, rng),
        planted.MOVIE_ONE: planted.presentation_table(5000, 20, 900, rng),
    }
    session = planted.PlantedSession(SESSION, units, trains, presentations)
    planted.plant_behaviour(session, SECONDS)
    session.spoil(1000, 3000, "probeC")
    write_sdk_nwb(bucket.nwb_path(folder, SESSION), session)
    bucket.write_tables(folder, [session])
    bucket.write_template(folder, 3, np.zeros((3600, 8, 8), np.uint8))


def with_spikesight(folder):
    start = time.perf_counter()
    recording = read_allen(folder, AllenOptions(invalid_times="allensdk"))
    seconds = time.perf_counter() - start
    return recording.counts.reshape(36_000, -1), seconds, peak_bytes()


def with_allensdk(folder):
    from allen.sdk_files import offline_cache, sdk_counts

    start = time.perf_counter()
    session = offline_cache(folder).get_session_data(SESSION)
    _ = session.spike_times, session.stimulus_presentations
    loading = time.perf_counter() - start
    _, counts = sdk_counts(session, planted.MOVIE_THREE)
    seconds = time.perf_counter() - start
    return counts.to_numpy(np.uint8), seconds, loading, peak_bytes()


def peak_bytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def in_new_process(function, folder):
    """So that the peak memory is the function's own."""
    context = multiprocessing.get_context("forkserver")
    with ProcessPoolExecutor(1, context, warnings.simplefilter, ("ignore",)) as pool:
        return pool.submit(function, folder).result()


def main(work):
    folder = work / "bucket"
    os.environ["SPIKESIGHT_SCRATCH"] = str(work / "scratch")
    in_new_process(generate, folder)
    size = bucket.nwb_path(folder, SESSION).stat().st_size
    print(f"Simulated session: {N_UNITS} units, {N_SPIKES:,} spikes, {size / 1e9:.2f} GB")

    ours, seconds, peak = in_new_process(with_spikesight, folder)
    print(f"spikesight: {seconds:.1f} s, {peak / 1e9:.2f} GB, {ours.shape[1]} units kept")
    theirs, sdk_seconds, loading, peak = in_new_process(with_allensdk, folder)
    print(f"AllenSDK: {sdk_seconds:.1f} s, of which loading {loading:.1f} s, {peak / 1e9:.2f} GB")
    np.testing.assert_array_equal(ours, theirs)
    print(
        f"Equal counts, {sdk_seconds / seconds:.0f}× faster "
        f"({(sdk_seconds - loading) / seconds:.0f}× if AllenSDK's loading is left out)"
    )

    with bucket.serve(folder, latency=LATENCY) as server:
        start = time.perf_counter()
        download(work / "local", AllenOptions(base_url=server.url))
        seconds = time.perf_counter() - start
    np.testing.assert_array_equal(in_new_process(with_spikesight, work / "local")[0], theirs)
    moved = server.bytes_sent(".nwb")
    print(
        f"Range download: {moved / 1e6:.0f} MB, {moved / size:.1%} of the file, in "
        f"{len(server.log)} requests and {seconds:.0f} s at {LATENCY * 1000:.0f} ms each"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
