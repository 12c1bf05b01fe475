"""What the cells of each simulated area are like."""

from dataclasses import dataclass
from numbers import Integral

from ..util.errors import InputError


def check_whole(name: str, value: int, least: int) -> None:
    if not isinstance(value, Integral) or value < least:
        raise InputError(f"{name} is {value!r}. Give a whole number from {least} up.")


@dataclass(frozen=True)
class AreaModel:
    """The typical cell of an area. Its cells scatter around it in all but latency.

    drive: the share of spikes that the movie evokes, 0–1. At 0 there is no visual signal.
    latency: frames from a picture to the peak of the response. Direction tuning needs 1 or more.
    rf_size: SD of the receptive field's Gaussian envelope, in degrees. The movie spans 100.
    orientation: 0 for centre-surround cells, 1 for pure Gabor cells.
    direction: how far the Gabor part prefers one direction of motion, 0–1.
    complex_share: the share of cells whose Gabor part ignores phase.
    rate: mean firing rate during the movie, in Hz.
    position: in µm, along Allen's anterior-posterior, dorsal-ventral and left-right axes.
    """

    n_units: int
    drive: float = 0.7
    latency: int = 2
    rf_size: float = 6.0
    orientation: float = 0.6
    direction: float = 0.6
    complex_share: float = 0.4
    rate: float = 7.0
    position: tuple[float, float, float] = (8000, 1500, 8000)

    def __post_init__(self) -> None:
        check_whole("n_units", self.n_units, 1)
        check_whole("latency", self.latency, 0)
        for name in ("drive", "orientation", "direction", "complex_share"):
            if not 0 <= (value := getattr(self, name)) <= 1:
                raise InputError(f"{name} is {value}. Give a number from 0 to 1.")
        for name in ("rf_size", "rate"):
            if not 1 <= (value := getattr(self, name)) <= 100:
                raise InputError(f"{name} is {value}. Give a number from 1 to 100.")


# Receptive fields and latencies grow in the order of Siegle et al. 2021:
# LGd, VISp, VISl, VISrl, LP, VISal, VISpm, VISam. The values are chosen, not fitted.
AREA_MODELS = {
    # units, drive, latency, rf_size, orientation, direction, complex_share, rate, position
    "VISp": AreaModel(250, 0.72, 2, 6.0, 0.62, 0.65, 0.3, 7.0, (9000, 1100, 8200)),
    "VISl": AreaModel(120, 0.58, 2, 7.5, 0.58, 0.60, 0.5, 6.5, (9000, 1800, 9500)),
    "VISrl": AreaModel(175, 0.48, 2, 8.5, 0.58, 0.65, 0.5, 6.5, (7700, 1300, 8800)),
    "VISal": AreaModel(190, 0.50, 3, 10.5, 0.58, 0.65, 0.6, 7.0, (8200, 1900, 9500)),
    "VISpm": AreaModel(110, 0.42, 3, 12.0, 0.58, 0.60, 0.7, 6.0, (8300, 800, 7400)),
    "VISam": AreaModel(190, 0.38, 3, 13.5, 0.58, 0.65, 0.7, 6.0, (7400, 900, 7500)),
    "LGd": AreaModel(140, 0.48, 1, 4.5, 0.08, 0.20, 0.0, 10.0, (7800, 3100, 8200)),
    "LP": AreaModel(160, 0.30, 3, 9.5, 0.20, 0.40, 0.5, 9.0, (7700, 3100, 7400)),
    "APN": AreaModel(90, 0.16, 3, 15.0, 0.15, 0.30, 0.5, 10.0, (8400, 3300, 7000)),
    "CA1": AreaModel(300, 0.03, 5, 22.0, 0.30, 0.20, 0.8, 6.0, (7900, 1900, 7900)),
    "CA3": AreaModel(45, 0.03, 5, 22.0, 0.30, 0.20, 0.8, 6.0, (7700, 2700, 8700)),
    "DG": AreaModel(90, 0.03, 5, 22.0, 0.30, 0.20, 0.8, 5.0, (8200, 2500, 7600)),
    "SUB": AreaModel(75, 0.05, 5, 22.0, 0.30, 0.20, 0.8, 8.0, (9100, 2200, 8400)),
}
