"""Which frames and repeats are held out, for testing and again for inner validation."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..util.errors import UnsupportedFit
from .likeness import SAME_RUN, copies_of, time_alike
from .population import recorded_frames
from .response_window import Window, response_window
from .settings import SplitSettings
from .stimulus import Stimulus

TEST_SHARE = 9  # the paper tests 400 of 3600 frames
# A long movie has more clips in each fold, so that one fold is enough for an interval.
MIN_CLIPS_PER_FOLD, MAX_CLIPS_PER_FOLD = 2, 5
CLIP_FRAMES = 144
MIN_GAP_SECONDS, MAX_GAP_SECONDS = 0.5, 10.0
MIN_TRAINING_FRAMES = 8
INNER_CLIP_FOLDS = 4
INNER_FRAMES = 400  # enough to choose a few settings; more only costs time


class Fold(NamedTuple):
    train: np.ndarray
    test: np.ndarray

    @property
    def gap(self) -> int:
        """Frames left unused between training and test frames."""
        return max(0, int(distance_to(self.train, self.test).min()) - 1)


@dataclass(frozen=True, eq=False)
class Split:
    """Folds of ascending frame numbers. No frame is tested in more than one fold.

    windows: each fold's.
    """

    settings: SplitSettings
    folds: list[Fold]
    windows: list[Window]

    @property
    def lags(self) -> range:
        """All that any fold's window holds."""
        return range(min(w.lags[0] for w in self.windows), max(w.lags.stop for w in self.windows))

    def window_of(self, fold: Fold) -> Window:
        return next(w for own, w in zip(self.folds, self.windows, strict=True) if own is fold)

    @property
    def test_frames(self) -> np.ndarray:
        return np.sort(np.concatenate([fold.test for fold in self.folds]))

    @property
    def gap(self) -> int:
        return min(fold.gap for fold in self.folds)

    def inner_folds(self, fold: Fold, enough: float = INNER_FRAMES) -> list[Fold]:
        """Hold out `enough` rows of `fold.train`, in the way that its test frames were held out."""
        train, rows = fold.train, np.arange(len(fold.train))
        overlap = len(self.window_of(fold).lags) - 1  # rows this far apart share spikes
        if self.settings.holds_out_clips:
            held_out, gap = _deal_clips(len(rows), INNER_CLIP_FOLDS), fold.gap
        else:
            held_out = np.array_split(np.random.default_rng(0).permutation(rows), TEST_SHARE)
            gap = overlap
        folds: list[Fold] = []
        for check in (np.sort(part) for part in held_out if len(part)):
            distance = distance_to(train[check], train)
            # A short movie cannot afford the whole gap twice, but no spike is ever shared.
            affordable = int(np.quantile(distance, 0.75)) - 1
            fit = rows[distance > max(min(gap, affordable), overlap)]
            if len(fit) > 1:
                folds.append(Fold(fit, check))
            if sum(len(inner.test) for inner in folds) >= enough:
                break
        return folds


def split_frames(
    stimulus: Stimulus,
    settings: SplitSettings,
    lags: range | None,
    seed: int,
    counts: tuple[np.ndarray, np.ndarray],
) -> Split:
    """Make the folds, of frames that have training and test `counts` (frames, units).

    Without `lags`, each fold takes its window from its own training data.
    """
    split = Split(settings, [], [])
    for test in _test_sets(len(stimulus.frames), settings, seed):
        window = Window(lags or range(1), 0)
        train = _training_frames(stimulus, test, settings, window.lags)
        if lags is None:
            window = response_window(stimulus, counts[0], train)
            if settings.kind == "frames":  # where a longer one would cost most training frames
                window = Window(range(window.peak, window.peak + 1), window.peak)
            train = _training_frames(stimulus, test, settings, window.lags)
        has_train, has_test = (recorded_frames(part, window.lags) for part in counts)
        fold = Fold(train[has_train[train]], test[has_test[test]])
        alone = Split(settings, [fold], [window])
        if len(fold.test) and len(fold.train) >= MIN_TRAINING_FRAMES and alone.inner_folds(fold, 1):
            split.folds.append(fold)
            split.windows.append(window)
    if not split.folds:
        raise UnsupportedFit(
            "These cells were recorded during too few of the training or test frames for this "
            "window. Choose other cells, a shorter window or another split."
        )
    return split


def nearest(reference: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """The closest of the ascending `reference` frames to each frame; the earlier on a tie."""
    after = np.searchsorted(reference, frames).clip(max=len(reference) - 1)
    earlier, later = reference[(after - 1).clip(min=0)], reference[after]
    return np.where(np.abs(frames - earlier) <= np.abs(later - frames), earlier, later)


def distance_to(reference: np.ndarray, frames: np.ndarray) -> np.ndarray:
    return np.abs(nearest(reference, frames) - frames)


def _training_frames(
    stimulus: Stimulus, test: np.ndarray, settings: SplitSettings, lags: range
) -> np.ndarray:
    frames = np.arange(len(stimulus.frames))
    if settings.kind == "repeats":
        return frames
    distance, rest = distance_to(test, frames), len(frames) - len(test)
    cause = f"holding out {len(test)} of {len(frames)} frames"
    if settings.kind == "frames":
        train, least = frames[distance >= len(lags)], rest // 8
        remedy = "Hold out fewer"
        if len(lags) > 1:
            cause += f", and all that share spikes with them in a window of {len(lags)},"
            remedy = "Use a shorter window, or the `clips` or `repeats` split"
    else:
        gap, copies = stimulus.shared(
            ("gap", test.tobytes(), settings.gap, lags),
            lambda: _gap_and_copies(stimulus, test, settings.gap, lags),
        )
        # Scattered test frames, with a gap around each, leave a remnant that fits to nonsense.
        train, least = frames[distance_to(np.union1d(test, copies), frames) > gap], rest // 4
        cause += f", with a gap of {gap}," if gap else ""
        remedy = "Use a smaller gap, or the `frames` or `repeats` split"
        if len(copies) > rest // 4:
            cause += f" and the {len(copies)} frames that show the same footage again,"
            remedy = "Give the movie once, and its showings as repeats"
    if len(train) < max(MIN_TRAINING_FRAMES, least):
        raise UnsupportedFit(
            f"The `{settings.kind}` split leaves too little to train on: {cause} leaves "
            f"{len(train)}. {remedy}."
        )
    return train


def _gap_and_copies(
    stimulus: Stimulus, test: np.ndarray, gap: int | None, lags: range
) -> tuple[int, np.ndarray]:
    """Frames to leave unused on each side of a test clip, and where the movie shows it again.

    Neighbouring frames look alike and evoke alike responses, so without a gap a decoder scores
    well by recalling the frame next door. It also keeps test spikes out of training windows.
    """
    distance = distance_to(test, np.arange(len(stimulus.frames)))
    if gap is None:
        gap = 0 if stimulus.still_images else max(1, round(stimulus.in_frames(MIN_GAP_SECONDS)))
        if distance.any():
            half_left = int(np.median(distance[distance > 0])) - 1
            longest = min(round(stimulus.in_frames(MAX_GAP_SECONDS)), half_left)
            gap = max(gap, time_alike(stimulus.preview, np.flatnonzero(distance), max(longest, 0)))
    gap = max(gap, len(lags) - 1, abs(lags[0]), abs(lags[-1]))
    run = 1 if stimulus.still_images else SAME_RUN
    return gap, copies_of(stimulus.preview, test, np.flatnonzero(distance > gap), run)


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
    per_fold = np.clip(n_frames // (n_folds * CLIP_FRAMES), MIN_CLIPS_PER_FOLD, MAX_CLIPS_PER_FOLD)
    clip = np.arange(n_frames) * per_fold * n_folds // n_frames
    return [np.flatnonzero(clip % n_folds == fold) for fold in range(n_folds)]
