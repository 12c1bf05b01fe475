"""Read when each frame was shown."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...util.errors import InputError
from ..formats import arrays
from ..formats.columns import SAMPLE, match_columns, ticks_per_second
from ..formats.tables import read_table
from ..formats.values import place, require_values, whole_numbers
from ..sources import existing, is_path
from ..spikes import in_seconds
from .binning import Presentations
from .onsets import GAP, place_onsets

START = (
    *("start_time", "onset", "onset_time", "frame_onset", "frame_start", "frame_time"),
    *("repeat_onset", "repeat_start", "flip_time", "time", "timestamp", "t", *SAMPLE),
)
COLUMNS = {
    "frame": (
        *("frame_index", "frame_number", "frame_id", "frame_idx", "frame_no", "movie_frame"),
        *("image_index", "image_number", "image_id", "image"),
    ),
    "start": START,
    "stop": ("stop_time", "end", "end_time", "frame_end", "frame_stop", "offset", "offset_time"),
    "duration": (),
    "repeat": ("repetition", "rep"),
    "stimulus": ("stimulus_name",),
}
MAX_PRESENTATIONS = 50_000_000
# Anything shown for longer than this many "seconds" has been timed in smaller units.
LONGEST_FRAME, LONGEST_IMAGE = 3.0, 60.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Playback:
    """What is known of the stimulus. `frame_rate` is the user's, and `video_rate` the file's."""

    n_frames: int | None = None
    frame_rate: float | None = None
    video_rate: float | None = None
    still_images: bool = False

    @property
    def rate(self) -> float | None:
        return self.frame_rate or self.video_rate


def read_frame_times(
    source: Any,
    playback: Playback,
    stimulus: str | None = None,
    sampling_rate: float | None = None,
) -> tuple[Presentations, dict[str, Any]]:
    """From a table of shown frames, frame onsets or repeat onsets. Also says how it was read."""
    table = _choose(_table(source, sampling_rate), stimulus)
    if "stop" in table:
        require_values(table, "stop")
        if (empty := table["stop"] <= table["start"]).any():
            raise InputError(
                f"{place(empty)} stops before it starts. Give the time at which the frame "
                "ended, or name the column `duration`."
            )
    table = table.sort_values("start", kind="stable")
    if (twice := table["start"].duplicated()).any():
        raise InputError(
            f"{place(twice)} starts at the same time as another. Remove the duplicate, or "
            "save times with more decimals."
        )
    if "frame" in table:
        return _numbered(table, playback), {"frame_times": "a table of shown frames"}
    if _are_repeats(table, playback):
        return _repeats(table, playback), {"frame_times": "repeat onsets"}
    return _onsets(table, playback)


def _table(source: Any, sampling_rate: float | None) -> pd.DataFrame:
    """With times in seconds."""
    if is_path(source) and (path := existing(source)).suffix.lower() in (".npy", *arrays.SUFFIXES):
        is_npy = path.suffix.lower() == ".npy"
        source = arrays.read_npy(path) if is_npy else arrays.read_variables(path)
    if isinstance(source, Mapping):
        names = list(source)
        found = match_columns(names, COLUMNS).values()
        vectors = {names[at]: source[names[at]] for at in found}
        if len({np.size(vector) for vector in vectors.values()}) > 1:
            raise InputError(f"{', '.join(vectors)} differ in length. Give a value for each frame.")
        if len(vectors) > 1:
            source = pd.DataFrame({name: np.ravel(vector) for name, vector in vectors.items()})
        elif vectors or len(names) == 1:
            source = next(iter((vectors or source).values()))
        else:
            raise InputError(f"The file holds {', '.join(names)}. Save onsets as `frame_times`.")
    if not (is_path(source) or isinstance(source, pd.DataFrame)):
        source = pd.DataFrame({"start": in_seconds(source, None, "Frame times")})
        require_values(source, "start")
    numbers = [name for name in COLUMNS if name not in ("stimulus", "repeat")]
    table = read_table(
        source, COLUMNS, required=["start"], numbers=numbers, bare="start", others=False
    )
    ticks = ticks_per_second(table.attrs["headers"]["start"], sampling_rate) or 1.0
    for name in {"start", "stop", "duration"}.intersection(table):
        table[name] /= ticks_per_second(table.attrs["headers"][name], sampling_rate) or ticks
    if "duration" in table and "stop" not in table:
        require_values(table, "duration")
        table["stop"] = table["start"] + table["duration"]
    return table


def _choose(table: pd.DataFrame, stimulus: str | None) -> pd.DataFrame:
    """The rows of one stimulus, without blanks, which presentation software numbers −1."""
    if "stimulus" in table:
        numbered = table[table["frame"].notna()] if "frame" in table else table
        present = sorted(numbered["stimulus"].dropna().unique())
        if stimulus is None and len(present) == 1:
            stimulus = present[0]
        if present and stimulus not in present:
            raise InputError(
                f"The frame times cover {', '.join(present[:20])}. Choose one with --stimulus."
            )
        table = table[table["stimulus"] == stimulus] if present else table
    unused = [name for name in ("stop", "repeat") if name in table and table[name].isna().all()]
    table = table.drop(columns=unused)
    if "frame" in table:
        require_values(table, "frame")
        table = table[table["frame"] != -1]
        if table.empty:
            raise InputError("Every frame is numbered −1. Count frames from 0.")
    return table


def _stops(table: pd.DataFrame, playback: Playback) -> np.ndarray:
    """A frame lasts until the next, except before a gap, where it lasts as long as most do."""
    start = table["start"].to_numpy()
    following = np.r_[start[1:], np.inf]
    if "stop" in table:
        stop = table["stop"].to_numpy()
        if (overlaps := table["stop"] - following > (stop - start) / 2).any():
            raise InputError(
                f"{place(overlaps)} stops long after the next frame starts. List one stimulus, "
                "with start and stop in the same unit."
            )
        stop = np.minimum(stop, following)
    else:
        if len(start) < 2:
            raise InputError("There is one onset. If it starts a repeat, give --frame-rate.")
        typical = float(np.median(np.diff(start)))
        stop = np.where(following - start < GAP * typical, following, start + typical)
    typical = float(np.median(stop - start))
    longest = LONGEST_IMAGE if playback.still_images else LONGEST_FRAME
    if typical > max(longest, 2 / (playback.frame_rate or np.inf)):
        raise InputError(
            f"Frames would last {typical:,.4g} s each, so their times look like milliseconds or "
            "samples. Give seconds, or head the column `start_ms` or `start_sample`. If these are "
            "repeat onsets, give the movie and --frame-rate; if pictures, --still-images."
        )
    return stop


def _numbered(table: pd.DataFrame, playback: Playback) -> Presentations:
    frame, start = whole_numbers(table, "frame"), table["start"].to_numpy()
    stop = _stops(table, playback)
    lowest, highest = frame.min(), frame.max()
    n_frames = playback.n_frames or int(highest + (lowest != 1))
    if lowest == 1 and highest == n_frames:
        frame = frame - 1
    elif lowest < 0 or highest != n_frames - 1 or (lowest == 1 and n_frames > 2):
        raise InputError(
            f"Frames are numbered from {lowest} to {highest}, but the movie has {n_frames}. Check "
            "that this is the movie shown, and number its frames from 0 in every repeat."
        )
    if playback.still_images:
        repeat = pd.Series(frame).groupby(frame).cumcount().to_numpy()
        return _presentations(repeat, frame, start, stop, n_frames)

    # A frame that is logged once for each refresh of the screen was shown once.
    held = np.r_[
        False, (frame[1:] == frame[:-1]) & (start[1:] - stop[:-1] < (stop - start)[1:] / 2)
    ]
    frame, start, stop = frame[~held], start[~held], stop[~np.r_[held[1:], False]]
    if "repeat" in table:
        require_values(table, "repeat")
        is_new = np.diff(table["repeat"].cat.codes.to_numpy()[~held]) != 0
    else:
        is_new = np.diff(frame) <= 0
    repeat = np.r_[0, np.cumsum(is_new)]
    is_shuffled = repeat[-1] > 2 * np.unique(frame, return_counts=True)[1].max()
    if is_shuffled or pd.DataFrame({"repeat": repeat, "frame": frame}).duplicated().any():
        raise InputError(
            "Frames do not run through the movie once in each repeat. For pictures in shuffled "
            "order, give --still-images. For shuffled clips, add a `repeat` column."
        )
    return _presentations(repeat, frame, start, stop, n_frames)


def _are_repeats(table: pd.DataFrame, playback: Playback) -> bool:
    if playback.n_frames is None:
        return False
    if len(table) < playback.n_frames:
        return True
    spacing = np.median(np.diff(table["start"])) if len(table) > 1 else 0
    return bool(playback.rate and spacing * playback.rate > max(0.9 * playback.n_frames, GAP))


def _repeats(table: pd.DataFrame, playback: Playback) -> Presentations:
    n_frames, onset = playback.n_frames or 0, table["start"].to_numpy()
    following = np.r_[onset[1:], np.inf]
    if "stop" in table:
        lasted = table["stop"].to_numpy() - onset
        length = n_frames / playback.frame_rate if playback.frame_rate else np.median(lasted)
        # A repeat within a frame of full length is timed by its own start and stop.
        lengths = np.where(np.abs(lasted - length) <= length / n_frames, lasted, length)
        following = np.minimum(following, onset + lasted)
    elif playback.rate:
        lengths = np.full(len(onset), n_frames / playback.rate)
    else:
        raise InputError(
            f"There are {len(onset)} onsets for a movie of {n_frames} frames. If they start "
            "repeats, give --frame-rate. If they start frames, check that this is the movie shown."
        )
    room = (
        np.median(following - onset if "stop" in table else np.diff(onset))
        if len(onset) > 1
        else np.inf
    )
    if room < lengths[0] * (1 - 1.5 / n_frames) or lengths[0] / n_frames < 1e-3:
        raise InputError(
            f"There are {len(onset)} onsets, typically {room:.4g} s apart: too few for the movie's "
            f"{n_frames} frames, and too close for its repeats. Check the movie and --frame-rate."
        )
    _check_size(len(onset), n_frames)
    edges = onset[:, None] + lengths[:, None] * np.arange(n_frames + 1) / n_frames
    start, stop = edges[:, :-1], edges[:, 1:]
    shown = (start + stop) / 2 < following[:, None]
    stop = np.minimum(stop, following[:, None])
    repeat, frame = np.nonzero(shown)
    return Presentations(repeat, frame, start[shown], stop[shown], n_frames)


def _onsets(table: pd.DataFrame, playback: Playback) -> tuple[Presentations, dict[str, Any]]:
    start, stop = table["start"].to_numpy(), _stops(table, playback)
    rate = 1 / np.median(np.diff(start)) if len(start) > 1 else playback.rate or 0
    if playback.rate and not playback.still_images and abs(rate / playback.rate - 1) > 0.1:
        raise InputError(
            f"The onsets come at {rate:.4g} Hz, but the frame rate is {playback.rate:.4g} Hz. List "
            f"one onset for each movie frame, or give --frame-rate {rate:.4g} if it was played at "
            "that speed. Repeat onsets need the movie."
        )
    slot, n_frames = place_onsets(start, playback.n_frames, playback.still_images)
    notes: dict[str, Any] = {"frame_times": "frame onsets"}
    if unplaced := int((slot < 0).sum()):
        log.warning("%d frame onsets cannot be matched to a frame, and are left out.", unplaced)
        notes["onsets_left_out"] = unplaced
    repeat, frame = np.divmod(slot[slot >= 0], n_frames)
    if frame[-1] != n_frames - 1:
        log.warning(
            "The last repeat has %d of %d frames. If it was shown in full, check the movie and "
            "the onsets.",
            frame[-1] + 1,
            n_frames,
        )
    return _presentations(repeat, frame, start[slot >= 0], stop[slot >= 0], n_frames), notes


def _presentations(
    repeat: np.ndarray, frame: np.ndarray, start: np.ndarray, stop: np.ndarray, n_frames: int
) -> Presentations:
    _check_size(int(repeat.max()) + 1, n_frames)
    return Presentations(repeat, frame, start, stop, n_frames)


def _check_size(n_repeats: int, n_frames: int) -> None:
    if n_repeats * n_frames > MAX_PRESENTATIONS:
        raise InputError(
            f"{n_repeats:,} repeats of {n_frames:,} frames are past the limit of "
            f"{MAX_PRESENTATIONS:,} frames in all. Check that frames are numbered from 0."
        )
