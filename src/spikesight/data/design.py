"""What a dataset was made of, which a checkpoint must remember."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from ..util.files import members
from ..util.validation import validated
from .framing import Framing
from .schedule import Part, Schedule
from .settings import PopulationSettings, SplitSettings
from .splits import Choices, Fold, Split, distance_to

PLAIN = ("unit_ids", "recorded_units", "simulated", "frame_rate", "latency", "blank")


@dataclass(frozen=True, eq=False)
class Design:
    """trials: how many are averaged in training and in testing, if responses differ in that."""

    population: PopulationSettings
    split: Split
    framing: Framing
    unit_ids: list[str]
    recorded_units: int
    simulated: bool
    frame_rate: float | None
    latency: float | None
    blank: list[float] | None
    trials: tuple[int, int] | None = None

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        split = self.split
        header = {name: getattr(self, name) for name in (*PLAIN, "trials")} | {
            "population": asdict(self.population),
            "split": asdict(split.settings),
            "framing": asdict(self.framing),
            "stimuli": split.schedule.parts,
            "windows": [[c.lags[0], c.lags[-1], c.latency] for c in split.choices],
            "gaps": [choices.gap for choices in split.choices],
        }
        arrays: dict[str, np.ndarray] = {}
        for number, (fold, choices) in enumerate(zip(split.folds, split.choices, strict=True)):
            own = {"train_frames": fold.train, "test_frames": fold.test}
            own |= {"covered": choices.covered, "region": choices.region}  # type: ignore[dict-item]
            arrays |= {f"{name}/{number}": x for name, x in own.items() if x is not None}
        return header, arrays

    @classmethod
    def from_stored(cls, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        folds = _folds(arrays)
        choices = [
            Choices(
                range(a, b + 1), peak, gap, arrays.get(f"covered/{n}"), arrays.get(f"region/{n}")
            )
            for n, ((a, b, peak), gap) in enumerate(
                zip(header["windows"], header["gaps"], strict=True)
            )
        ]
        schedule = Schedule([Part(*part) for part in header["stimuli"]])
        return cls(
            validated(PopulationSettings, header["population"]),
            Split(validated(SplitSettings, header["split"]), schedule, folds, choices),
            Framing(**header["framing"]),
            trials=header["trials"] and tuple(header["trials"]),
            **{name: header[name] for name in PLAIN},
        )


def completed(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """A checkpoint's header, with what the earlier formats lacked. They had one stimulus."""
    folds, lags = _folds(arrays), validated(PopulationSettings, header["population"]).lags
    return {
        "frame_rate": None,
        "latency": None,
        "blank": None,
        "trials": None,
        "stimuli": [["", len(arrays["preview"]), 1, header.get("still_images", False)]],
        "windows": [[lags[0], lags[-1], 0]] * len(folds),
        "gaps": [max(0, int(distance_to(*fold).min()) - 1) for fold in folds],
    } | header


def _folds(arrays: dict[str, np.ndarray]) -> list[Fold]:
    train, test = members(arrays, "train_frames"), members(arrays, "test_frames")
    return [Fold(train[str(number)], test[str(number)]) for number in range(len(train))]
