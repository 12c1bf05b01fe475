import os
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run side by side, and threads that fight over the cores are many times slower.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(name, "1")

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def reference_data():
    """A folder of real recordings, which may not be redistributed."""
    folder = os.environ.get("SPIKESIGHT_REFERENCE_DATA")
    if not folder:
        pytest.skip("SPIKESIGHT_REFERENCE_DATA is not set")
    return Path(folder)


@pytest.fixture(autouse=True)
def own_scratch(tmp_path, monkeypatch):
    """No test reuses another's fits, or writes to the user's cache."""
    monkeypatch.setenv("SPIKESIGHT_SCRATCH", str(tmp_path / "scratch"))


@pytest.fixture(scope="session")
def small():
    """A simulated recording that any decoder fits in a moment."""
    from spikesight.simulation import AreaModel, make_movie, simulate

    areas = {"VISp": AreaModel(60, drive=0.9, rate=20), "CA1": AreaModel(20, drive=0)}
    movie = make_movie(270, 24, seed=1)
    return simulate(movie, areas, n_repeats=4, n_animals=2, tuning=False, spike_times=False)


@pytest.fixture(scope="session")
def seeing():
    """Enough simulated cells and footage to reconstruct clips that were never trained on."""
    from spikesight.simulation import AreaModel, make_movie, simulate

    cells = {"VISp": AreaModel(150, drive=0.9, rate=15)}
    return simulate(make_movie(720, 32, seed=7), cells, seed=7, tuning=False, spike_times=False)
