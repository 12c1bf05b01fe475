"""The two standard simulated data sets."""

from dataclasses import replace

from ..data.recording import Recording
from .areas import AREA_MODELS
from .experiment import simulate
from .movie import make_movie

# Cortex, CA1 and CA3 are the paper's counts; the other five fill up to about 20,000.
PAPER_UNITS = dict.fromkeys(AREA_MODELS, 1800) | {
    "VISp": 2015,
    "VISl": 933,
    "VISrl": 1415,
    "VISal": 1553,
    "VISpm": 879,
    "VISam": 1506,
    "CA1": 2443,
    "CA3": 355,
}


def example() -> Recording:
    """The recording in `data/`: 900 frames of 64×64, 6 repeats, 4 animals, and a second film."""
    second = make_movie(300, 64, seed=1), 6
    return simulate(make_movie(900, 64), n_repeats=6, n_animals=4, then={"second": second})


def paper_size() -> Recording:
    """For benchmarks: 3600 frames of 256×256, 10 repeats, 32 animals."""
    areas = {area: replace(AREA_MODELS[area], n_units=n) for area, n in PAPER_UNITS.items()}
    return simulate(make_movie(3600, 256), areas, n_repeats=10, n_animals=32)
