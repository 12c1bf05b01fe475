"""Which frames and repeats are held out, for testing and again for inner validation."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .errors import UnsupportedFit
from .recording import Recording
from .settings import SplitSettings

TEST_SHARE = 9  # the paper tests 400 of 3600 frames
CLIPS_PER_FOLD = 2
DEFAULT_GAP_SECONDS = 0.5
DEFAULT_GAP_FRAMES = 15
MIN_TRAINING_FRAMES = 8
INNER_CLIP_FOLDS = 4
INNER_FRAMES = 400  # enough to choose a few settings; more only costs time


class Fold(NamedTuple):
    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True, eq=False)
class Split:
    """Folds of ascending frame numbers. No frame is tested in more than one fold."""

    settings: SplitSettings
    folds: list[Fold]
    gap: int

    @property
    def test_frames(self) -> np.ndarray:
        return np.sort(np.concatenate([fold.test for fold in self.folds]))

    def inner_folds(self, train: np.ndarray) -> list[Fold]:
        """Hold out rows of `train` in the way that the test frames were held out."""
        rows = np.arange(len(train))
        if self.settings.holds_out_clips:
            held_out = _deal_clips(len(rows), INNER_CLIP_FOLDS)
        else:
            held_out = np.array_split(np.random.default_rng(0).permutation(rows), TEST_SHARE)
        folds: list[Fold] = []
        for check in (np.sort(part) for part in held_out if len(part)):
            fit = rows[distance_to(train[check], train) > self.gap]
            if len(fit) < len(rows) // 4:  # a short movie cannot afford the gap twice
                fit = np.setdiff1d(rows, check)
            folds.append(Fold(fit, thinned(check)))
            if sum(len(fold.test) for fold in folds) >= INNER_FRAMES:
                break
        return folds


def thinned(rows: np.ndarray) -> np.ndarray:
    """Evenly spaced rows, as many as validation needs."""
    return rows[:: max(1, len(rows) // INNER_FRAMES)]


def split_repeats(n_repeats: int, settings: SplitSettings) -> tuple[np.ndarray, np.ndarray]:
    """Training and test repeats. They alternate, so that slow drift affects both alike."""
    repeats = np.arange(n_repeats)
    if not settings.holds_out_repeats:
        return repeats, repeats
    if n_repeats < 2:
        raise UnsupportedFit(
            f"The `{settings.kind}` split holds out repeats, and the recording has only one. "
            "Use the `frames` or `clips` split."
        )
    return repeats[0::2], repeats[1::2]


def split_frames(
    recording: Recording,
    settings: SplitSettings,
    lags: range,
    seed: int,
    recorded: tuple[np.ndarray, np.ndarray],
) -> Split:
    """Make the folds, keeping only frames that were `recorded` for training and for testing."""
    frames = np.arange(recording.n_frames)
    gap = _gap(recording, settings, lags) if settings.holds_out_clips else 0
    folds = []
    for test in _test_sets(recording.n_frames, settings, seed):
        train = frames if settings.kind == "repeats" else frames[distance_to(test, frames) > gap]
        _check_enough_left(len(train), len(test), len(frames), settings, gap)
        fold = Fold(train[recorded[0][train]], test[recorded[1][test]])
        if len(fold.test) and len(fold.train) >= MIN_TRAINING_FRAMES:
            folds.append(fold)
    if not folds:
        raise UnsupportedFit(
            "These cells were recorded during too few of the training or test frames. "
            "Choose other cells or another split."
        )
    return Split(settings, folds, gap)


def nearest(reference: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """The closest of the ascending `reference` frames to each frame; the earlier on a tie."""
    after = np.searchsorted(reference, frames).clip(max=len(reference) - 1)
    earlier, later = reference[(after - 1).clip(min=0)], reference[after]
    return np.where(np.abs(frames - earlier) <= np.abs(later - frames), earlier, later)


def distance_to(reference: np.ndarray, frames: np.ndarray) -> np.ndarray:
    return np.abs(nearest(reference, frames) - frames)


def _gap(recording: Recording, settings: SplitSettings, lags: range) -> int:
    """Frames left unused on each side of a test clip.

    Neighbouring frames look alike and evoke alike responses, so without a gap a decoder scores
    well by recalling the frame next door. It also keeps test spikes out of training windows.
    """
    gap = settings.gap
    if gap is None and recording.still_images:
        gap = 0
    elif gap is None:
        rate = recording.frame_rate
        gap = max(1, round(DEFAULT_GAP_SECONDS * rate)) if rate else DEFAULT_GAP_FRAMES
    return max(gap, len(lags) - 1, abs(lags[0]), abs(lags[-1]))


def _test_sets(n_frames: int, settings: SplitSettings, seed: int) -> list[np.ndarray]:
    frames = np.arange(n_frames)
    if settings.test_frames:
        if max(settings.test_frames) >= n_frames:
            raise UnsupportedFit(
                f"Test frame {max(settings.test_frames)} is not in the movie. Its {n_frames} "
                f"frames are counted from 0 to {n_frames - 1}."
            )
        return [np.unique(settings.test_frames)]
    if settings.kind == "repeats":
        return [frames]
    if settings.kind == "frames":
        drawn = np.random.default_rng(seed).permutation(frames)
        return [np.sort(drawn[: max(1, n_frames // TEST_SHARE)])]
    return [test for test in _deal_clips(n_frames, settings.folds) if len(test)][
        : settings.max_folds
    ]


def _deal_clips(n_frames: int, n_folds: int) -> list[np.ndarray]:
    """Cut the frames into equal clips, and deal those to the folds in turn."""
    clip = np.arange(n_frames) * CLIPS_PER_FOLD * n_folds // n_frames
    return [np.flatnonzero(clip % n_folds == fold) for fold in range(n_folds)]


def _check_enough_left(
    n_train: int, n_test: int, n_frames: int, settings: SplitSettings, gap: int
) -> None:
    # Scattered test frames with a gap around each leave a remnant that would fit, but to nonsense.
    if n_train >= max(MIN_TRAINING_FRAMES, (n_frames - n_test) // 4):
        return
    cause = f"holding out {n_test} of {n_frames} frames" + (
        f", with a gap of {gap}," if gap else ""
    )
    remedy = "Use a smaller gap, or the `frames` or `repeats` split" if gap else "Hold out fewer"
    raise UnsupportedFit(
        f"The `{settings.kind}` split leaves too little to train on: {cause} leaves {n_train}. "
        f"{remedy}."
    )
