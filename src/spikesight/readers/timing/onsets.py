"""Work out which frame each onset in a plain list belongs to.

A long interval may be a frame that was skipped, a frame that was held, or a pause between
repeats, and a wrong choice would shift every later frame. So a reading is accepted only where
it makes the onsets between two pauses add up to whole repeats.
"""

from collections import Counter

import numpy as np

from ...util.errors import InputError

GAP = 1.5  # an interval of this many frames is more than jitter
PAUSES = (6, 2)  # and one of more than either of these may lie between repeats
MOST_UNPLACED = 0.25


def place_onsets(
    onsets: np.ndarray, n_frames: int | None, still_images: bool = False
) -> tuple[np.ndarray, int]:
    """Each onset's `repeat * n_frames + frame`, or −1 where that cannot be told, and `n_frames`.

    Without `n_frames`, a repeat is the usual run of onsets between two pauses.
    """
    in_order = np.arange(len(onsets))
    if still_images or len(onsets) < 2:
        return in_order, n_frames or len(onsets)
    intervals = np.diff(onsets)
    ratio = intervals / np.median(intervals)
    if ratio.min() < 0.25:
        at = ratio.argmin()
        raise InputError(
            f"The onsets at {onsets[at]:.4f} and {onsets[at + 1]:.4f} s are far closer than the "
            "rest. If a trigger fired twice, remove one."
        )
    steps = np.where(ratio < GAP, 1, np.rint(np.minimum(ratio, 1e6))).astype(np.int64)
    if n_frames is None:
        lengths = Counter(int(run[-1]) + 1 for run in _runs(steps, PAUSES[0]))
        n_frames = max(lengths, key=lambda length: (lengths[length], length))

    before_gap = np.flatnonzero(steps > 1) + 1
    inside = before_gap[before_gap % n_frames > 0]
    if not len(inside) and not _nearly_whole(len(onsets), n_frames):
        slots = in_order
        if len(slots) % n_frames == 1 and len(slots) > n_frames > 2:
            slots[-1] = -1  # the edge that ends the last frame
        return slots, n_frames

    readings = (_place_runs(_runs(steps, pause), n_frames) for pause in PAUSES)
    slots = min(readings, key=lambda slots: (slots < 0).sum())
    if np.mean(slots < 0) > MOST_UNPLACED:
        cause = f"The last repeat is {-len(onsets) % n_frames} short, at either end."
        if len(inside):
            cause = f"A gap after {onsets[inside[0] - 1]:.3f} s falls in the middle of one."
        raise InputError(
            f"The {len(onsets)} onsets do not add up to repeats of {n_frames} frames. {cause} "
            "Check that this is the movie shown, or give a table with each `frame` and its `start`."
        )
    return slots, n_frames


def _nearly_whole(length: int, n_frames: int) -> bool:
    """A repeat that is only just short may have lost its first frames, and not its last."""
    return 0 < -length % n_frames <= min(PAUSES[0], n_frames // 10)


def _runs(steps: np.ndarray, pause: int) -> list[np.ndarray]:
    """Between pauses, the frame on which each onset would fall if the movie kept to the clock."""
    ticks = np.r_[0, np.cumsum(steps)]
    return [run - run[0] for run in np.split(ticks, np.flatnonzero(steps > pause) + 1)]


def _place_runs(runs: list[np.ndarray], n_frames: int) -> np.ndarray:
    placed: list[np.ndarray] = []
    next_slot = 0
    for run in runs:
        # After a run that did not add up, the gap may have been in the middle of a repeat.
        follows_repeat = not placed or placed[-1][-1] >= 0
        is_partial = run is runs[-1] and follows_repeat and not _nearly_whole(run[-1] + 1, n_frames)
        slots = _place_run(run, n_frames, is_partial)
        placed.append(np.where(slots < 0, -1, slots + next_slot))
        next_slot += (slots.max() // n_frames + 1) * n_frames
    return np.concatenate(placed)


def _place_run(ticks: np.ndarray, n_frames: int, may_be_partial: bool) -> np.ndarray:
    in_order = np.arange(len(ticks))
    if len(ticks) % n_frames == 0:  # every frame was shown, some for longer
        return in_order
    if (ticks[-1] + 1) % n_frames == 0:  # some were skipped
        return ticks
    # Only the last repeat may be cut short, and it is certain only up to its first gap.
    return np.where(may_be_partial & (ticks == in_order), in_order, -1)
