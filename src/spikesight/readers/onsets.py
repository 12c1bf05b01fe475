"""Work out which frame each onset in a plain list belongs to.

A long interval may be a frame that was skipped, a frame that was held, or a pause between
repeats, and a wrong choice would shift every later frame. So a reading is accepted only where
it makes the onsets between two pauses add up to whole repeats.
"""

from collections import Counter

import numpy as np

from ..errors import InputError

GAP = 1.5  # an interval of this many frames is more than jitter
PAUSE = 6  # and one of more than this many is taken to lie between repeats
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
    # Where each onset would fall if the movie kept to the clock.
    ticks = np.r_[0, np.cumsum(steps)]
    runs = [run - run[0] for run in np.split(ticks, np.flatnonzero(steps > PAUSE) + 1)]
    if n_frames is None:
        lengths = Counter(int(run[-1]) + 1 for run in runs)
        n_frames = max(lengths, key=lambda length: (lengths[length], length))

    before_gap = np.flatnonzero(steps > 1) + 1
    if not (before_gap % n_frames).any():
        slots = in_order
        if len(slots) % n_frames == 1 and len(slots) > n_frames > 2:
            slots[-1] = -1  # the edge that ends the last frame
        return slots, n_frames

    placed: list[np.ndarray] = []
    next_slot = 0
    for run in runs:
        # After a run that did not add up, the gap may have been in the middle of a repeat.
        may_be_partial = run is runs[-1] and (not placed or placed[-1][-1] >= 0)
        slots = _place_run(run, n_frames, may_be_partial)
        placed.append(np.where(slots < 0, -1, slots + next_slot))
        next_slot += (slots.max() // n_frames + 1) * n_frames
    slots = np.concatenate(placed)
    if np.mean(slots < 0) > MOST_UNPLACED:
        raise InputError(
            f"The {len(onsets)} onsets do not add up to repeats of {n_frames} frames: there is a "
            f"gap after {onsets[before_gap[before_gap % n_frames > 0][0] - 1]:.3f} s, in the "
            "middle of one. Check that this is the movie shown, or give a table with the `frame` "
            "and `start` of each frame."
        )
    return slots, n_frames


def _place_run(ticks: np.ndarray, n_frames: int, may_be_partial: bool) -> np.ndarray:
    in_order = np.arange(len(ticks))
    if len(ticks) % n_frames == 0:  # every frame was shown, some for longer
        return in_order
    if (ticks[-1] + 1) % n_frames == 0:  # some were skipped
        return ticks
    # Only the last repeat may be cut short, and it is certain only up to its first gap.
    return np.where(may_be_partial & (ticks == in_order), in_order, -1)
