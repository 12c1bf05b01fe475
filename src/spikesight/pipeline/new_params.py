"""Rewrite the example's params.yaml so that it asks only what a user's recording can answer."""

import re
from collections.abc import Iterable
from io import StringIO
from typing import Any

import numpy as np
import pandas as pd
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from ..data.anatomy import REGIONS, in_order
from ..data.dataset import prepare
from ..data.population import MAX_RESAMPLED_SHARE
from ..data.recording import Recording
from ..data.settings import PopulationSettings, SplitSettings
from ..data.splits import TEST_SHARE
from ..data.stimulus import ASSUMED_FRAME_RATE
from ..data.trials import Trials
from ..readers.allen.options import AllenOptions
from ..readers.options import DataOptions
from ..util.errors import UnsupportedFit

HEADER = """\
# Chosen by `spikesight init` for {units} units and {repeats} repeat(s) of {frames} frames.
# docs/parameters.md explains every setting. Try a change with: dvc exp run -S decoder=ridge
"""
MIN_TEST_FRAMES = 10
MIN_MATCHED_CELLS = 10  # one tiny area must not drag a comparison down to its size
# In seconds. At 30 Hz they are the example's.
DELAYS = (0, 0.033, 0.067, 0.1, 0.133, 0.2, 0.3)
WINDOWS = (0, 0.067, 0.167, 0.367, 0.767)
RESPONSE = 0.167
MAX_LAG = 47  # frames
APART = ["clips", "repeats", "clips+repeats"]  # on `frames`, a window costs most training frames
FAST_DECODERS = ["template", "ridge", "kernel-ridge", "receptive-field"]


def adapted_params(example: str, data: DataOptions, recording: Recording) -> str:
    """The text of params.yaml, with the example's comments."""
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.representer.add_representer(
        type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    # A comment belongs to the entry above it, and would go when that entry does. Loading each
    # paragraph by itself keeps comments with the section that they introduce.
    paragraphs = [yaml.load(text + "\n") for text in re.split(r"\n\n(?=\S)", example.strip())]
    paragraphs = [paragraph for paragraph in paragraphs if paragraph]
    home = {name: paragraph for paragraph in paragraphs for name in paragraph}
    params = {name: paragraph[name] for name, paragraph in home.items()}

    splits = _splits(recording, params["split"]["folds"])
    groups = _groups(recording)
    studies = _studies(recording, splits, groups)
    for name, value in data.model_dump(exclude={"allen"}).items():
        params["data"][name] = _inline(value)
    # In a checkout, the example's file may have been replaced by the paper's preset.
    params["data"]["allen"].update(AllenOptions().model_dump())
    params["study_defaults"]["decoder"] = "quick"
    params["split"]["kind"] = _inline([split.kind for split in splits])
    params["population"]["area"] = None
    home["decoder"]["decoder"] = "auto"
    home["groups"]["groups"] = {name: _inline(areas) for name, areas in groups.items()}
    for name in [name for name in params["studies"] if name not in studies]:
        del params["studies"][name]
    for name, fits in studies.items():
        params["studies"].setdefault(name, {})["fits"] = [_inline(entry) for entry in fits]
    params["studies"]["overview"]["video"] = _inline(
        [] if recording.still_images else list(_area_sizes(recording).index[:3])
    )

    text = StringIO()
    shape = {"repeats": recording.n_repeats, "frames": recording.n_frames}
    text.write(HEADER.format(units=len(recording.units), **shape))
    for paragraph in paragraphs:
        text.write("\n")
        yaml.dump(paragraph, text)
    return text.getvalue()


def _splits(recording: Recording, folds: int) -> list[SplitSettings]:
    """One split that tests the known stimulus and one that tests unseen footage, if possible."""
    # A held-out picture has no neighbours to be recognised by, and a few frames make a poor test.
    frames_suit = not recording.still_images and recording.n_frames >= MIN_TEST_FRAMES * TEST_SHARE
    known = "frames" if frames_suit or recording.n_repeats == 1 else "repeats"
    kinds = ["clips"] if recording.still_images and known == "frames" else [known, "clips"]
    splits, reasons = [], []
    for kind in kinds:
        split = SplitSettings.model_validate({"kind": kind, "folds": folds})
        try:
            prepare(recording, PopulationSettings(), split, seed=0)
            splits.append(split)
        except UnsupportedFit as error:
            reasons.append(error)
    if not splits:
        raise reasons[0]
    return splits


def _area_sizes(recording: Recording) -> pd.Series:
    """The number of cells in each area, largest first."""
    sizes = recording.units["area"].astype(str).value_counts()
    return sizes.sort_index().sort_values(ascending=False, kind="stable")


def _groups(recording: Recording) -> dict[str, list[str]]:
    present = _area_sizes(recording).index
    groups = {name: [area for area in areas if area in present] for name, areas in REGIONS.items()}
    return {name: areas for name, areas in groups.items() if areas}


def _studies(
    recording: Recording, splits: list[SplitSettings], groups: dict[str, list[str]]
) -> dict[str, list[dict[str, Any]]]:
    """The entries of each study that the recording supports."""
    sizes = _area_sizes(recording)
    largest = list(sizes.index[:2])
    delays, windows = _in_frames(recording, DELAYS), _in_frames(recording, WINDOWS)
    response = f"0:{_in_frames(recording, [0, RESPONSE])[-1]}"
    overview = [
        {"area": "each", "decoder": "auto", "only_on": ["frames"]},
        {"area": "each", "decoder": "auto", "window": response, "only_on": APART},
    ]
    studies: dict[str, list[dict[str, Any]]] = {
        "areas": [{"area": "each"}, {"area": "all", "shuffle": True}],
        "overview": overview,
        "decoders": [{"area": largest[0], "decoder": FAST_DECODERS, "max_folds": 1}],
    }
    if len(groups) > 1:
        studies["regions"] = [{"area": list(groups)}, {"area": "all", "shuffle": True}]
    if len(matched := sizes[sizes >= MIN_MATCHED_CELLS]) > 1:
        areas, cells = in_order(set(matched.index)), int(matched.min())
        studies["matched"] = [{"area": areas, "cells": cells}]
        few = int(MAX_RESAMPLED_SHARE * cells) if "session" in recording.units else cells // 2
        draws = {"cells": few, "resample_animals": True, "draw": list(range(6))}
        studies["comparison"] = [{"area": areas, **draws}]
    if len(counts := _halvings(int(sizes.iloc[0]), 7)) > 1:
        studies["cell_counts"] = [{"area": "each", "cells": counts}]
    if len(delays) > 1:
        studies["delays"] = [{"area": largest, "delay": delays}]
    if len(windows) > 1 and any(split.kind in APART for split in splits):
        lengths = [f"0:{lag}" for lag in windows]
        studies["windows"] = [{"area": largest, "window": lengths, "only_on": APART}]
    repeats = min(
        Trials.of(recording, np.flatnonzero(recording.units["area"].astype(str) == area)).typical
        for area in largest
    )
    if any(split.holds_out_repeats for split in splits):
        repeats //= 2
    if repeats > 1:
        studies["trials"] = [{"area": largest, "trials": [*_halvings(repeats // 2, 4), None]}]
    if recording.behaviour:
        studies["behaviour"] = [{"source": "behaviour"}, {"area": largest}]
    return studies


def _in_frames(recording: Recording, seconds: Iterable[float]) -> list[int]:
    if recording.still_images:
        return [0]
    rate = recording.frame_rate or ASSUMED_FRAME_RATE
    longest = min(MAX_LAG, recording.n_frames // 12)  # the gap beside each clip grows with the lag
    return sorted({lag for time in seconds if (lag := round(time * rate)) <= longest})


def _halvings(most: int, steps: int) -> list[int]:
    return sorted({most >> step for step in range(steps)} - {0})


def _inline(value: Any) -> Any:
    """Have lists and entries written on one line, as in the example."""
    if isinstance(value, str) and ":" in value:
        return DoubleQuotedScalarString(value)  # to older YAML readers, 1:5 is a number
    if not isinstance(value, list | dict):
        return value
    styled = (
        CommentedSeq(map(_inline, value))
        if isinstance(value, list)
        else CommentedMap({key: _inline(item) for key, item in value.items()})
    )
    styled.fa.set_flow_style()
    return styled
