"""Which frames and repeats are held out, for testing and again for inner validation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ..util.errors import UnsupportedFit
from .likeness import SAME_RUN, copies_of, time_alike
from .response_window import Window, response_window
from .schedule import Schedule
from .settings import SplitSettings
from .stimulus import Stimulus

TEST_SHARE = 9  # the paper tests 400 of 3600 frames
# A long movie has more clips in each fold, so that one fold is enough for an interval.
MIN_CLIPS_PER_FOLD, MAX_CLIPS_PER_FOLD = 2, 5
CLIP_FRAMES = 144
MIN_GAP_SECONDS, MAX_GAP_SECONDS = 0.5, 10.0
MIN_TRAINING_FRAMES = 8
INNER_CLIP_FOLDS = 4
INNER_FRAMES = 350  # enough to choose a few settings; more only costs time
ENOUGH_TEST_FRAMES = 50_000  # by default, no fold is added that would test more
MAX_RECOGNISED = 8192  # each is matched with every training frame


class Fold(NamedTuple):
    train: np.ndarray
    test: np.ndarray


class Choices(NamedTuple):
    """What is settled for one fold, without its test data.

    lags: offsets from a frame to the time bins whose spikes decode it. latency: the strongest.
    gap: frames left unused between training and test frames.
    covered: the thumbnails' pixels that the cells cover, if that is known.
    region: the frame's pixels that are scored; None for all.
    """

    lags: range
    latency: int
    gap: int
    covered: np.ndarray | None = None
    region: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Split:
    """Folds of ascending frame numbers, and each one's choices. No frame is tested twice."""

    settings: SplitSettings
    schedule: Schedule
    folds: list[Fold]
    choices: list[Choices]

    @property
    def lags(self) -> range:
        """All that any fold's window holds."""
        return range(min(c.lags[0] for c in self.choices), max(c.lags.stop for c in self.choices))

    def choices_of(self, fold: Fold) -> Choices:
        return next(c for own, c in zip(self.folds, self.choices, strict=True) if own is fold)

    @property
    def test_frames(self) -> np.ndarray:
        return np.sort(np.concatenate([fold.test for fold in self.folds]))

    @property
    def gap(self) -> int:
        return min(choices.gap for choices in self.choices)

    @property
    def untested_frames(self) -> int:
        """How many, if a default left frames out of the test because the stimulus is long."""
        settings, n_frames = self.settings, len(self.schedule.time)
        limits = {"frames": TEST_SHARE * MAX_RECOGNISED, "repeats": MAX_RECOGNISED}
        is_default = not (settings.test_frames or settings.test_stimulus or settings.max_folds)
        is_long = n_frames > limits.get(settings.kind, ENOUGH_TEST_FRAMES)
        return n_frames - len(self.test_frames) if is_default and is_long else 0

    @property
    def regions(self) -> list[np.ndarray | None]:
        return [choices.region for choices in self.choices]

    def with_folds(self, numbers: Sequence[int]) -> Self:
        folds, choices = ([every[n] for n in numbers] for every in (self.folds, self.choices))
        return replace(self, folds=folds, choices=choices)  # type: ignore[arg-type]

    def tested_on(self, frames: np.ndarray) -> tuple[Self, list[int]]:
        """With only these of its test frames. Also the numbers of the folds that have any."""
        folds = [Fold(fold.train, np.intersect1d(fold.test, frames)) for fold in self.folds]
        kept = [number for number, fold in enumerate(folds) if len(fold.test)]
        return replace(self, folds=folds).with_folds(kept), kept

    def inner_folds(self, fold: Fold, enough: float = INNER_FRAMES) -> list[Fold]:
        """Hold out `enough` rows of `fold.train`, in the way that its test frames were held out."""
        time, rows = self.schedule.time[fold.train], np.arange(len(fold.train))
        choices = self.choices_of(fold)
        overlap = len(choices.lags) - 1  # rows this far apart share spikes
        if self.settings.holds_out_clips:
            held_out, gap = _deal_clips(len(rows), INNER_CLIP_FOLDS), choices.gap
        else:
            held_out = np.array_split(np.random.default_rng(0).permutation(rows), TEST_SHARE)
            gap = overlap
        folds: list[Fold] = []
        for check in (np.sort(part) for part in held_out if len(part)):
            distance = distance_to(time[check], time)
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
    """Make the folds, of frames that have training and test `counts` (bins, units).

    Without `lags`, each fold takes its window from its own training data.
    """
    schedule = stimulus.schedule
    split = Split(settings, schedule, [], [])
    for test in _test_sets(schedule, settings, seed):
        window = Window(lags or range(1), 0)
        train, gap = _training_frames(stimulus, test, settings, window.lags)
        if lags is None:
            window = response_window(stimulus, counts[0], train)
            if settings.kind == "frames" and not stimulus.still_images:
                # A longer one would cost most training frames.
                window = Window(range(window.peak, window.peak + 1), window.peak)
            train, gap = _training_frames(stimulus, test, settings, window.lags)
        has_train, has_test = (schedule.recorded(part, window.lags) for part in counts)
        fold, choices = Fold(train[has_train[train]], test[has_test[test]]), Choices(*window, gap)
        alone = Split(settings, schedule, [fold], [choices])
        if len(fold.test) and len(fold.train) >= MIN_TRAINING_FRAMES and alone.inner_folds(fold, 1):
            split.folds.append(fold)
            split.choices.append(choices)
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
) -> tuple[np.ndarray, int]:
    """Also the gap that is left beside the test frames."""
    frames, time = np.arange(len(stimulus.frames)), stimulus.schedule.time
    if settings.kind == "repeats":
        return frames, 0
    lags = range(1) if stimulus.still_images else lags  # a picture's bins are its own
    rest, cause = len(frames) - len(test), f"holding out {len(test)} of {len(frames)} frames"
    if settings.kind == "frames":
        gap, least, remedy = len(lags) - 1, rest // 8, "Hold out fewer"
        train = frames[distance_to(time[test], time) > gap]
        if gap:
            cause += f", and all that share spikes with them in a window of {len(lags)},"
            remedy = "Use a shorter window, or the `clips` or `repeats` split"
    else:
        gap, copies = _gap_and_copies(stimulus, test, settings.gap, lags)
        # Scattered test frames, with a gap around each, leave a remnant that fits to nonsense.
        train, least = frames[distance_to(time[np.union1d(test, copies)], time) > gap], rest // 4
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
    return train, gap


def _gap_and_copies(
    stimulus: Stimulus, test: np.ndarray, gap: int | None, lags: range
) -> tuple[int, np.ndarray]:
    """Frames to leave unused on each side of a test clip, and where the movie shows it again.

    Neighbouring frames look alike and evoke alike responses, so without a gap a decoder scores
    well by recalling the frame next door. It also keeps test spikes out of training windows.
    """
    time = stimulus.schedule.time
    distance = distance_to(time[test], time)

    def faded() -> int:
        gap = 0 if stimulus.still_images else max(1, round(stimulus.in_frames(MIN_GAP_SECONDS)))
        if not distance.any():
            return gap
        half_left = int(np.median(distance[distance > 0])) - 1
        longest = min(round(stimulus.in_frames(MAX_GAP_SECONDS)), half_left)
        return max(gap, time_alike(stimulus.preview, np.flatnonzero(distance), max(longest, 0)))

    def copies() -> np.ndarray:
        run = 1 if stimulus.schedule.is_picture[test].all() else SAME_RUN
        return copies_of(stimulus.preview, test, np.flatnonzero(distance > narrowest), run)

    narrowest = stimulus.shared(("gap", test.tobytes()), faded) if gap is None else gap
    gap = max(narrowest, len(lags) - 1, abs(lags[0]), abs(lags[-1]))
    return gap, stimulus.shared(("copies", test.tobytes(), narrowest), copies)


def _test_sets(schedule: Schedule, settings: SplitSettings, seed: int) -> list[np.ndarray]:
    n_frames = len(schedule.time)
    if settings.test_stimulus:
        return [schedule.frames_of(0)]
    if settings.test_frames:
        if max(settings.test_frames) >= n_frames:
            raise UnsupportedFit(
                f"Test frame {max(settings.test_frames)} is not in the movie. Its {n_frames} "
                f"frames are counted from 0 to {n_frames - 1}."
            )
        return [np.unique(settings.test_frames)]
    if settings.kind == "repeats":
        return [np.linspace(0, n_frames - 1, min(n_frames, MAX_RECOGNISED)).round().astype(int)]
    if settings.kind == "frames":
        drawn = np.random.default_rng(seed).permutation(n_frames)
        return [np.sort(drawn[: np.clip(n_frames // TEST_SHARE, 1, MAX_RECOGNISED)])]
    n_folds = settings.max_folds or max(1, ENOUGH_TEST_FRAMES * settings.folds // n_frames)
    return [test for test in _deal_clips(n_frames, settings.folds) if len(test)][:n_folds]


def _deal_clips(n_frames: int, n_folds: int) -> list[np.ndarray]:
    """Cut the frames into equal clips, and deal those to the folds in turn."""
    per_fold = np.clip(n_frames // (n_folds * CLIP_FRAMES), MIN_CLIPS_PER_FOLD, MAX_CLIPS_PER_FOLD)
    clip = np.arange(n_frames) * per_fold * n_folds // n_frames
    return [np.flatnonzero(clip % n_folds == fold) for fold in range(n_folds)]
