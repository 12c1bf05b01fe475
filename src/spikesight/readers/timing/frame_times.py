"""Read when each frame was shown."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...util.errors import InputError
from ..formats import arrays
from ..formats.columns import SAMPLE, named, ticks_per_second
from ..formats.tables import read_table
from ..formats.values import refuse_rows, require_values, whole_numbers
from ..sources import existing, is_path, refuse_unused
from ..spikes import in_seconds
from .binning import GAP, Presentations, check_size, frame_period
from .onsets import place_onsets

START = (
    *("start_time", "onset", "onset_time", "frame_onset", "frame_start", "frame_time"),
    *("repeat_onset", "repeat_start", "flip_time", "time", "timestamp", "t", *SAMPLE),
)
COLUMNS = {
    "frame": (
        *("frame_index", "frame_number", "frame_id", "frame_idx", "frame_no", "movie_frame"),
        *("movie_frame_index", "image_index", "image_number", "image_id", "image"),
    ),
    "start": START,
    "stop": ("stop_time", "end", "end_time", "frame_end", "frame_stop", "offset", "offset_time"),
    "duration": (),
    "repeat": ("repetition", "rep", "movie_repeat"),
    "stimulus": ("stimulus_name", "line"),
    "state": ("edge", "rising"),
}
EDGES = {"rising": r"\+?[1-9]\d*|true|rising|high", "falling": r"0|-\d+|false|falling|low"}
LEAST_SHOWN = 0.75  # of the movie; a table that spans less belongs to another
# Anything shown for longer than this many "seconds" has been timed in smaller units.
LONGEST_FRAME, LONGEST_IMAGE = 3.0, 60.0


@dataclass(frozen=True)
class Playback:
    """What is known of the stimulus. `frame_rate` is the user's, and `video_rate` the file's.

    video_times: when each frame of a video starts, if they are unevenly spaced.
    The rest are the options of the same names.
    """

    n_frames: int | None = None
    frame_rate: float | None = None
    video_rate: float | None = None
    video_times: np.ndarray | None = None
    still_images: bool = False
    first_frame: int | None = None
    edges: str | None = None
    held_frames: bool = False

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
    table = _one_edge(_table(source, sampling_rate, playback.n_frames), playback.edges)
    table, stimulus = _choose(table, stimulus)
    if "stop" in table:
        # An interval that was left open lasts as long as most do.
        usual = table["start"] + (table["stop"] - table["start"]).median()
        table = table.assign(stop=table["stop"].fillna(usual))
        remedy = "Give the time at which the frame ended, or name the column `duration`."
        refuse_rows(table["stop"] <= table["start"], f"stops before it starts. {remedy}")
    table = table.sort_values("start", kind="stable")
    remedy = "Remove the duplicate, or save times with more decimals."
    refuse_rows(table["start"].duplicated(), f"starts at the same time as another. {remedy}")
    notes: dict[str, Any] = {} if stimulus is None else {"stimulus": stimulus}
    if "frame" not in table:
        refuse_unused("The frames are not numbered", first_frame=playback.first_frame)
        if not _are_repeats(table, playback):
            shown = _onsets(table, playback)
            notes["onsets_left_out"] = len(table) - len(shown.start)
            return shown, {**notes, "frame_times": "frame onsets"}
    refuse_unused("These are not frame onsets", held_frames=playback.held_frames)
    if "frame" in table:
        return _numbered(table, playback), {**notes, "frame_times": "a table of shown frames"}
    return _repeats(table, playback), {**notes, "frame_times": "repeat onsets"}


def _table(source: Any, sampling_rate: float | None, n_frames: int | None) -> pd.DataFrame:
    """With times in seconds."""
    if is_path(source) and (path := existing(source)).suffix.lower() in (".npy", *arrays.SUFFIXES):
        is_npy = path.suffix.lower() == ".npy"
        source = arrays.read_npy(path) if is_npy else arrays.read_variables(path)
    if isinstance(source, Mapping):
        names = list(source)
        vectors = {name: source[name] for name in named(source, COLUMNS).values()}
        if len({np.size(vector) for vector in vectors.values()}) > 1:
            raise InputError(f"{', '.join(vectors)} differ in length. Give a value for each frame.")
        if len(vectors) > 1:
            source = pd.DataFrame({name: np.ravel(vector) for name, vector in vectors.items()})
        elif vectors or len(names) == 1:
            source = next(iter((vectors or source).values()))
        else:
            raise InputError(f"The file holds {', '.join(names)}. Save onsets as `frame_times`.")
    if not (is_path(source) or isinstance(source, pd.DataFrame)):
        if isinstance(source, np.ndarray) and source.ndim == 2 and n_frames in source.shape:
            # A matrix with a row or a column for each repeat.
            flat = (x.ravel() for x in (source, source.T) if x.shape[1] == n_frames)
            source = next((x for x in flat if (x[1:] > x[:-1]).all()), source)
        source = pd.DataFrame({"start": in_seconds(source, None, "Frame times")})
        require_values(source, "start")
    numbers = [name for name in COLUMNS if name not in ("stimulus", "repeat", "state")]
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


def _one_edge(table: pd.DataFrame, edges: str | None) -> pd.DataFrame:
    """An event log has a row for each edge. A pulse marks one frame, and a toggle marks two."""
    found = {}
    if "state" in table and "frame" not in table:
        state = table["state"].astype(str).str.lower()
        found = {edge: state.str.fullmatch(pattern) for edge, pattern in EDGES.items()}
    if not (found and (found["rising"] | found["falling"]).all()):
        refuse_unused("No `state` column tells rising edges from falling ones", edges=edges)
    elif edges is None and found["rising"].any() and found["falling"].any():
        raise InputError(
            "The table has rising and falling edges. Say which start a frame with --edges rising, "
            "falling or both."
        )
    elif edges in found and not found[edges].any():
        raise InputError(f"The table has no {edges} edge. Correct --edges.")
    return table[found[edges]] if edges in found else table


def _choose(table: pd.DataFrame, stimulus: str | None) -> tuple[pd.DataFrame, str | None]:
    """The rows of one stimulus, without blanks, which presentation software numbers below 0."""
    if "frame" in table:
        table = table[~(table["frame"] < 0)]
        if table.empty:
            raise InputError("Every frame number is negative. Count frames from 0.")
    if "stimulus" not in table or table["stimulus"].isna().all():
        if stimulus is not None:
            raise InputError(
                f"The frame times name no stimulus, so there are none for {stimulus!r}. Add a "
                "`stimulus` column, or give one movie and no `stimulus`."
            )
    else:
        numbered = table[table["frame"].notna()] if "frame" in table else table
        present = sorted(numbered["stimulus"].dropna().unique())
        if stimulus is None and len(present) == 1:
            stimulus = present[0]
        if present and stimulus not in present:
            remedy = "Choose one with --stimulus, or give each one's movie as --movie NAME=FILE."
            if stimulus:
                remedy = f"There are none for {stimulus!r}. Add its rows, or correct the name."
            raise InputError(f"The frame times cover {', '.join(present[:20])}. {remedy}")
        table = table[table["stimulus"] == stimulus] if present else table
    unused = [name for name in ("stop", "repeat") if name in table and table[name].isna().all()]
    table = table.drop(columns=unused)
    return table, stimulus


def _stops(table: pd.DataFrame, playback: Playback) -> np.ndarray:
    """A frame lasts until the next, except before a gap, where it lasts as long as most do."""
    start = table["start"].to_numpy()
    following = np.r_[start[1:], np.inf]
    if "stop" in table:
        overlaps = table["stop"] - following > (table["stop"] - start) / 2
        remedy = "List one stimulus, with start and stop in the same unit."
        refuse_rows(overlaps, f"stops long after the next frame starts. {remedy}")
        stop = np.minimum(table["stop"].to_numpy(), following)
    else:
        if len(start) < 2:
            raise InputError("There is one onset. If it starts a repeat, give --frame-rate.")
        typical = frame_period(np.diff(start))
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
    require_values(table, "frame")
    frame, start = whole_numbers(table, "frame"), table["start"].to_numpy()
    stop = _stops(table, playback)
    lowest, highest = frame.min(), frame.max()
    first = playback.first_frame
    if first is None and playback.n_frames is None:
        first = int(lowest == 1)
    elif first is None and (lowest == 0 or highest == playback.n_frames):
        first = int(lowest > 0)
    n_frames = playback.n_frames or int(highest + 1 - (first or 0))
    numbered = f"Frames are numbered from {lowest} to {highest}, but the movie has {n_frames}."
    is_inside = (first or 0) <= lowest and highest < n_frames + (first or 0)
    if not is_inside or (playback.n_frames and highest - lowest + 1 < LEAST_SHOWN * n_frames):
        raise InputError(f"{numbered} Give the movie shown, and number its frames in every repeat.")
    if first is None:
        raise InputError(f"{numbered} Say how its first is numbered with --first-frame 0 or 1.")
    frame = frame - first
    if playback.still_images:
        repeat = pd.Series(frame).groupby(frame).cumcount().to_numpy()
        return Presentations(repeat, frame, start, stop, n_frames)

    # A frame that is logged once for each refresh of the screen was shown once.
    is_unbroken = start[1:] - stop[:-1] < (stop - start)[1:] / 2
    held = np.r_[False, (frame[1:] == frame[:-1]) & is_unbroken]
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
    return Presentations(repeat, frame, start, stop, n_frames)


def _are_repeats(table: pd.DataFrame, playback: Playback) -> bool:
    if playback.n_frames is None:
        return False
    if len(table) < playback.n_frames:
        return True
    spacing = np.median(np.diff(table["start"])) if len(table) > 1 else 0
    return bool(playback.rate and spacing * playback.rate > max(0.9 * playback.n_frames, GAP))


def _repeats(table: pd.DataFrame, playback: Playback) -> Presentations:
    n_frames, onset = playback.n_frames or 0, table["start"].to_numpy()
    # In frames. A frame rate from the user means that the video's own timing was not kept.
    ticks = np.arange(n_frames, dtype=float)
    if playback.video_times is not None and not playback.frame_rate:
        ticks = playback.video_times * playback.video_rate
    n_ticks = ticks[-1] + 1
    following = np.r_[onset[1:], np.inf]
    if "stop" in table:
        lasted = table["stop"].to_numpy() - onset
        length = n_frames / playback.frame_rate if playback.frame_rate else np.median(lasted)
        # A repeat within a frame of full length is timed by its own start and stop.
        lengths = np.where(np.abs(lasted - length) <= length / n_frames, lasted, length)
        following = np.minimum(following, onset + lasted)
    elif playback.rate:
        lengths = np.full(len(onset), n_ticks / playback.rate)
    else:
        raise InputError(
            f"There are {len(onset)} onsets for a movie of {n_frames} frames. If they start "
            "repeats, give --frame-rate. If they start frames, check that this is the movie shown."
        )
    spacing = following - onset if "stop" in table else np.diff(onset)
    room = np.median(spacing) if len(onset) > 1 else np.inf
    if room < lengths[0] * (1 - 1.5 / n_frames) or lengths[0] / n_frames < 1e-3:
        raise InputError(
            f"There are {len(onset)} onsets, typically {room:.4g} s apart: too few for the movie's "
            f"{n_frames} frames, and too close for its repeats. Check the movie and --frame-rate."
        )
    check_size(len(onset), n_frames)
    ends = np.where(np.diff(ticks, append=np.inf) < GAP, np.roll(ticks, -1), ticks + 1)
    start, stop = (onset[:, None] + lengths[:, None] * x / n_ticks for x in (ticks, ends))
    shown = (start + stop) / 2 < following[:, None]
    stop = np.minimum(stop, following[:, None])
    repeat, frame = np.nonzero(shown)
    return Presentations(repeat, frame, start[shown], stop[shown], n_frames)


def _onsets(table: pd.DataFrame, playback: Playback) -> Presentations:
    start, stop = table["start"].to_numpy(), _stops(table, playback)
    rate = 1 / frame_period(np.diff(start)) if len(start) > 1 else playback.rate or 0
    if playback.rate and not playback.still_images and abs(rate / playback.rate - 1) > 0.1:
        raise InputError(
            f"The onsets come at {rate:.4g} Hz, but the frame rate is {playback.rate:.4g} Hz. List "
            f"one onset for each movie frame, or give --frame-rate {rate:.4g} if it was played at "
            "that speed. Repeat onsets need the movie."
        )
    slot, n_frames = np.arange(len(start)), playback.n_frames or len(start)
    if len(start) > 1 and not playback.still_images:
        slot, n_frames = place_onsets(start, playback.n_frames, playback.held_frames)
    repeat, frame = np.divmod(slot[slot >= 0], n_frames)
    return Presentations(repeat, frame, start[slot >= 0], stop[slot >= 0], n_frames)
