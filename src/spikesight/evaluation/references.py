"""The scores of pictures that need no spikes. Fits that hold out the same frames share them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ..data.images import mean_frame
from ..data.rows import Rows
from ..data.splits import Split, nearest
from ..data.stimulus import Stimulus
from ..util.files import members, write_arrays
from ..util.fingerprint import fingerprint
from ..util.scratch import reuse, scratch_dir
from .no_spikes import NoSpikes
from .scores import Predict, Scored, score


def constant(pictures: Sequence[np.ndarray]) -> Predict:
    """Draw each fold's picture, whatever the frame."""
    return lambda fold, frames: np.broadcast_to(pictures[fold], (len(frames), *pictures[0].shape))


def references(stimulus: Stimulus, split: Split) -> dict[str, Scored]:
    return stimulus.shared(_key(split), lambda: _scored(stimulus, split))


def share_references(stimulus: Stimulus, split: Split, code: str) -> None:
    """Have `references` come from the scratch folder, where other processes find them too.

    `code` is the key of the code and libraries that score.
    """

    def kept() -> dict[str, Scored]:
        shown = stimulus.fingerprint, stimulus.frame_rate, stimulus.schedule.parts
        path = scratch_dir() / "references" / f"{fingerprint(code, shown, _key(split))}.npz"
        if arrays := reuse(path):
            return {name: _restored(members(arrays, name)) for name in arrays["names"].tolist()}
        each = _scored(stimulus, split)
        _save(path, each)
        return each

    stimulus.shared(_key(split), kept)


def _key(split: Split) -> str:
    arrays = [*(part for fold in split.folds for part in fold), *split.regions]
    inner = [(len(own.lags), own.gap) for own in split.choices]
    return fingerprint(*arrays, inner, split.settings.kind, split.settings.test_stimulus)


def _scored(stimulus: Stimulus, split: Split) -> dict[str, Scored]:
    folds, time = split.folds, stimulus.schedule.time

    def neighbour(number: int, frames: np.ndarray) -> np.ndarray:
        closest = nearest(time[folds[number].train], time[frames])
        return stimulus.frames[np.searchsorted(time, closest)] / np.float32(255)

    best = [NoSpikes.fit(stimulus, split, fold) for fold in folds]
    means = [mean_frame(Rows.of(stimulus.frames, fold.train)) for fold in folds]
    draws: dict[str, Predict] = {
        "no_spikes": lambda number, frames: best[number].draw(frames),
        "mean_frame": constant(means),
    }
    if not (stimulus.still_images or split.settings.test_stimulus):
        draws["nearest_frame"] = neighbour
    return {
        name: score(
            stimulus,
            folds,
            draw,
            np.arange(0),
            split.regions,
            is_quick=True,
            with_spectrum=name == "mean_frame",
        )
        for name, draw in draws.items()
    }


def _save(path: Path, each: dict[str, Scored]) -> None:
    arrays = {"names": np.array(list(each))}
    for name, own in each.items():
        parts = vars(own) | {"table": own.table.to_records()}
        arrays |= {f"{name}/{part}": array for part, array in parts.items()}
    write_arrays(path, arrays)


def _restored(arrays: dict[str, np.ndarray]) -> Scored:
    return Scored(pd.DataFrame(arrays.pop("table")).set_index("frame"), **arrays)
