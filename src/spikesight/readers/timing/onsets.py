"""Work out which frame each onset in a plain list belongs to.

A long interval may be a frame that was skipped, a frame that was held, or a pause between
repeats, and a wrong choice would shift every later frame. So frames are taken to keep to the
clock, and only where that makes the onsets between two pauses add up to whole repeats. A held
frame looks just like a lost onset with a stray one at either end, so the user must vouch for it.
"""

from collections import Counter

import numpy as np

from ...util.errors import InputError
from .binning import GAP, frame_period

TOO_SOON = 0.7  # of a frame: one of two onsets this close is spurious
PAUSES = (6, 2)  # an interval of more frames than either may lie between repeats
MOST_UNPLACED = 0.25


def place_onsets(onsets: np.ndarray, n_frames: int | None, held: bool) -> tuple[np.ndarray, int]:
    """Each onset's `repeat * n_frames + frame`, or −1 where that cannot be told, and `n_frames`.

    Without `n_frames`, a repeat is the usual run of onsets between two pauses.
    held: no frame was skipped, and no onset lost.
    """
    period = frame_period(np.diff(onsets))
    after = np.diff(onsets, append=np.inf) / period
    before = np.roll(after, 1)
    nearest = np.minimum(before, after)
    # There is no telling which of a close pair is true, so both count as lost. So does a lone one.
    is_sound = (nearest > TOO_SOON) & ((nearest < GAP) | held)
    is_late = (after > GAP) & (after < PAUSES[0]) & (not held)
    if np.mean(~is_sound | is_late) > MOST_UNPLACED:
        raise InputError(
            "The onsets are uneven. If they are both edges of a pulse, keep one, or add a `state` "
            "column and give --edges. If each starts a frame, give --held-frames."
        )
    ratio = np.diff(onsets[is_sound]) / period
    steps = np.where(ratio < GAP, 1, np.rint(np.minimum(ratio, 1e6))).astype(np.int64)
    if n_frames is None:
        lengths = Counter(len(run) if held else int(run[-1]) + 1 for run in _runs(steps, PAUSES[0]))
        n_frames = max(lengths, key=lambda length: (lengths[length], length))

    slots = np.full(len(onsets), -1)
    inside = [at for at in np.flatnonzero(steps > 1) if (at + 1) % n_frames]
    is_clean = bool(is_sound.all())
    # One onset too many may end the last frame or, if earlier runs have none such, precede a run.
    has_spare = len(onsets) % n_frames == 1 and len(onsets) > n_frames > 2
    is_doubtful = inside or (has_spare and (steps > 1).any())
    if is_clean and (held or not is_doubtful) and not _nearly_whole(len(onsets), n_frames):
        slots = np.arange(len(onsets))
        if has_spare:
            slots[-1] = -1
    elif not held:
        # A close pair holds one true onset, so a run that ends at one is longer than it looks.
        is_pair = np.c_[np.roll(~is_sound, 1), np.roll(~is_sound, -1)]
        is_open = (is_pair & (np.c_[before, after] < GAP))[is_sound]
        one, other = (_place_runs(_runs(steps, x), n_frames, is_clean, is_open) for x in PAUSES)
        is_disputed = (one >= 0) & (other >= 0) & ((one - other) % n_frames > 0)
        slots[is_sound] = np.where(is_disputed, -1, min(one, other, key=lambda x: (x < 0).sum()))
    if np.mean(slots < 0) > MOST_UNPLACED:
        fault = "has one too many" if has_spare else f"is {-len(onsets) % n_frames} short"
        cause = f"The last repeat {fault}, at either end."
        if inside:
            cause = f"A gap after {onsets[is_sound][inside[0]]:.3f} s falls in the middle of one."
        raise InputError(
            f"The {len(onsets)} onsets do not add up to repeats of {n_frames} frames. {cause} "
            "Check that this is the movie shown. If every frame has one onset, give --held-frames. "
            "Otherwise give a table with each `frame` and its `start`."
        )
    return slots, n_frames


def _nearly_whole(length: int, n_frames: int) -> bool:
    """A repeat that is only just short may have lost its first frames, and not its last."""
    return 0 < -length % n_frames <= min(PAUSES[0], n_frames // 5)


def _runs(steps: np.ndarray, pause: int) -> list[np.ndarray]:
    """Between pauses, the frame on which each onset would fall if the movie kept to the clock."""
    ticks = np.r_[0, np.cumsum(steps)]
    return [run - run[0] for run in np.split(ticks, np.flatnonzero(steps > pause) + 1)]


def _place_runs(
    runs: list[np.ndarray], n_frames: int, is_clean: bool, is_open: np.ndarray
) -> np.ndarray:
    """is_open: (onsets, 2), whether a close pair comes just before each onset, and just after."""
    placed: list[np.ndarray] = []
    repeat, n_unplaced = 0, 0
    for ticks, end in zip(runs, np.cumsum([len(run) for run in runs]), strict=True):
        in_order, length = np.arange(len(ticks)), ticks[-1] + 1
        slots = np.full(len(ticks), -1)
        if length % n_frames == 0 and not (is_open[end - len(ticks), 0] or is_open[end - 1, 1]):
            slots = ticks
        elif ticks is runs[-1] and is_clean and not n_unplaced:
            # Only the last repeat may be cut short, and it is certain only up to its first gap.
            is_cut_short = length % n_frames > PAUSES[1] and not _nearly_whole(length, n_frames)
            slots = np.where(is_cut_short & (ticks == in_order), in_order, -1)
        if slots.max() < 0:
            n_unplaced += length
        else:
            repeat += round(n_unplaced / n_frames)
            slots = np.where(slots < 0, -1, slots + repeat * n_frames)
            repeat, n_unplaced = slots.max() // n_frames + 1, 0
        placed.append(slots)
    return np.concatenate(placed)
