"""The params.yaml of a new project, which asks only what the user's recording can answer."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, StrictUndefined

from ..data.anatomy import REGIONS, in_order
from ..data.dataset import prepare
from ..data.population import MAX_RESAMPLED_SHARE, preparations
from ..data.recording import Recording
from ..data.splits import TEST_SHARE
from ..data.stimulus import ASSUMED_FRAME_RATE
from ..data.trials import Trials
from ..decoders.settings import FitSettings
from ..readers.allen.options import AllenOptions
from ..readers.options import DataOptions
from ..util.errors import UnsupportedFit

FOLDS = 4
MIN_TEST_FRAMES = 10
MIN_MATCHED_CELLS = 10  # one tiny area must not drag a comparison down to its size
# In seconds. At 30 Hz they are the example's.
DELAYS = (0, 0.033, 0.067, 0.1, 0.133, 0.2, 0.3)
WINDOWS = (0, 0.067, 0.167, 0.367, 0.767)
MAX_LAG = 47  # frames


def adapted_params(data: DataOptions, recording: Recording) -> str:
    # Recordings that the user lists are separate preparations. Allen's sessions are pooled.
    separate = preparations(recording.units) if "recordings" in recording.provenance else []
    each = recording.units["session"] if separate else np.zeros(len(recording.units))
    sizes = recording.units["area"].astype(str).groupby(each).value_counts().groupby("area").min()
    sizes = sizes.sort_values(ascending=False, kind="stable")
    groups = {name: [area for area in areas if area in sizes] for name, areas in REGIONS.items()}
    matched, test_stimulus = sizes[sizes >= MIN_MATCHED_CELLS], _most_repeated(recording)
    splits = ["clips"] if test_stimulus else _splits(recording)
    fewest = int(matched.min()) if len(matched) else 0
    repeats = _repeats(recording, sizes.index[:2]) // (2 if "repeats" in splits else 1)
    is_pooled = "session" in recording.units and not separate

    environment = Environment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    # JSON is YAML, and keeps a user's names as text.
    environment.filters["yaml"] = lambda value: json.dumps(value, ensure_ascii=False)
    template = Path(__file__).with_name("params.yaml.jinja").read_text(encoding="utf-8")
    values: dict[str, Any] = {
        "recording": recording,
        "data": {name: value for name, value in vars(data).items() if name != "allen"},
        "allen": vars(AllenOptions()),
        "splits": splits,
        "test_stimulus": test_stimulus,
        "preparations": separate,
        "folds": FOLDS,
        "groups": {name: areas for name, areas in groups.items() if areas},
        "largest": list(sizes.index),
        "matched": in_order(set(matched.index)),
        "fewest": fewest,
        "drawn": int(MAX_RESAMPLED_SHARE * fewest) if is_pooled else fewest // 2,
        "cell_counts": _halvings(int(sizes.iloc[0]), 7),
        "delays": _in_frames(recording, DELAYS),
        "windows": [f"0:{lag}" for lag in _in_frames(recording, WINDOWS)],
        "trials": [*_halvings(repeats // 2, 4), None],
    }
    return environment.from_string(template).render(values) + "\n"


def _most_repeated(recording: Recording) -> str | None:
    """Of several stimuli, the one that was meant as the test."""
    repeats = {name: part.n_repeats for name, part in reversed(recording.stimuli.items())}
    return max(repeats, key=repeats.__getitem__) if recording.others else None


def _splits(recording: Recording) -> list[str]:
    """One split that tests the known stimulus and one that tests unseen footage, if possible."""
    # A held-out picture has no neighbours to be recognised by, and a few frames make a poor test.
    frames_suit = not recording.still_images and recording.n_frames >= MIN_TEST_FRAMES * TEST_SHARE
    known = "frames" if frames_suit or recording.n_repeats == 1 else "repeats"
    kinds = ["clips"] if recording.still_images and known == "frames" else [known, "clips"]
    reasons = {}
    for kind in kinds:
        settings = FitSettings.of({"split": kind, "folds": FOLDS})
        try:
            prepare(recording, settings.population, settings.split, settings.seed)
        except UnsupportedFit as error:
            reasons[kind] = error
    if len(reasons) == len(kinds):
        raise reasons[kinds[0]]
    return [kind for kind in kinds if kind not in reasons]


def _repeats(recording: Recording, areas: pd.Index) -> int:
    """As many as all of these areas have."""
    labels = recording.units["area"].astype(str)
    return min(Trials.of(recording, np.flatnonzero(labels == area)).typical for area in areas)


def _in_frames(recording: Recording, seconds: Iterable[float]) -> list[int]:
    if recording.still_images:
        return [0]
    rate = recording.frame_rate or ASSUMED_FRAME_RATE
    longest = min(MAX_LAG, recording.n_frames // 12)  # the gap beside each clip grows with the lag
    return sorted({lag for time in seconds if (lag := round(time * rate)) <= longest})


def _halvings(most: int, steps: int) -> list[int]:
    return sorted({most >> step for step in range(steps)} - {0})
