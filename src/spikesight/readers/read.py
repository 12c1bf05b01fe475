"""Put spikes, frame times, stimulus and unit table together as one `Recording`."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any, cast

import numpy as np

from ..data.framing import Framing
from ..data.recording import Recording
from ..util.errors import InputError
from ..util.validation import validated
from .allen.cache import is_allen
from .allen.cache import source_files as allen_files
from .allen.nwb import MOVIES
from .allen.options import AllenOptions
from .allen.reading import read_allen
from .formats import phy
from .formats.counts import check_axes, read_behaviour
from .formats.detect import open_source
from .formats.trials import trial_times
from .options import PATHS, PER_RECORDING, DataOptions, DefaultLatency
from .pooling import pool
from .sources import existing, is_path, name_of, naming
from .spikes import Spikes, count_spikes
from .stimuli import Movie, image_files, read_movie
from .timing import clock
from .timing.binning import Presentations
from .timing.frame_times import Playback, read_frame_times
from .units import in_areas, with_unit_table

# Options that are refused where the spikes come counted.
FOR_SPIKE_TIMES = (
    *("frame_times", "labels", "sampling_rate", "first_frame", "edges", "held_frames"),
    *("clock_offset", "sync_pulses"),
)

log = logging.getLogger(__name__)


def read_recording(
    source: Any,
    *,
    movie: Any = None,
    frame_times: Any = None,
    frame_rate: float | None = None,
    unit_table: Any = None,
    behaviour: Any = None,
    stimulus: str | None = None,
    areas: str | Sequence[str] | None = None,
    labels: str | Sequence[str] | None = None,
    latency: float = 0.0,
    sampling_rate: float | None = None,
    still_images: bool = False,
    crop: int | None = None,
    size: int | None = None,
    variable: str | None = None,
    count_axes: str | None = None,
    movie_variable: str | None = None,
    movie_axes: str | None = None,
    grey_range: str | Sequence[float] | None = None,
    id_column: str | None = None,
    first_frame: int | None = None,
    edges: str | None = None,
    held_frames: bool = False,
    clock_offset: float | Sequence[float] | None = None,
    sync_pulses: Any = None,
    skip_clock_check: bool = False,
    allen: AllenOptions | Mapping[str, Any] | None = None,
) -> Recording:
    """Read spikes and the stimulus that evoked them. docs/inputs.md describes every format.

    source: a file or folder; a counts array, a dict of spike times, a pynapple `TsGroup` or a
        SpikeInterface sorting; or a list of these to pool.
    movie: a video, a TIFF stack, a folder or zip of pictures, a file of arrays, or an array.
    frame_times: a table of shown frames, frame onsets, or repeat onsets, in seconds.
    frame_rate: in Hz. It defaults to what the frame times or the video give.
    unit_table: areas and other columns, matched by unit id.
    behaviour: named arrays (repeats, frames), such as running speed.
    stimulus: which stimulus to use, where the file names several.
    areas: keep only units in these areas.
    labels: keep only units with these curation labels. The default is all but `noise`.
    latency: seconds by which each frame's counting window is delayed.
    sampling_rate: spike times are sample numbers at this rate, in Hz.
    still_images: the frames are separate pictures, shown in any order.
    crop, size: reduce the movie as it is read; see `Framing`.
    variable, movie_variable: which array of a file holds the spikes, and which the frames.
    count_axes, movie_axes: their stored order, such as "height,width,frames".
    grey_range: the stored values that were shown as black and as white.
    id_column: the column of ids, several as "chan+unit", or "column=ids" to say what they match.
    first_frame, edges, held_frames: settle frame times that have two readings.
    clock_offset: seconds to add to frame times, to reach the clock of the spikes.
    sync_pulses: a table with each pulse's time on `frame_clock` and on `spike_clock`.
    skip_clock_check: accept spikes that look misaligned.
    allen: which of the Allen Institute's sessions and units to use; see `AllenOptions`.

    When pooling, the tables, `behaviour` and `clock_offset` are one for all or a list of one each.
    """
    keywords = {**locals(), "recording": "", "allen": AllenOptions.parse(allen)}
    del keywords["source"]
    sources = [source] if _is_spike_trains(source) else _listed(source)
    if not sources:
        raise InputError("The list of recordings is empty. Name at least one.")
    # These may be objects in memory, and are checked as they are read.
    objects = {name: keywords.pop(name) for name in (*PATHS[1:], "crop", "size")}
    objects |= {"recording": sources, "latency": latency}  # still a `DefaultLatency`, if it was one
    options = replace(validated(DataOptions, keywords), **objects)
    names = _session_names(sources)
    shares_table = len(_listed(unit_table)) == 1
    each = {name: _one_each(options, name, len(sources)) for name in PER_RECORDING}
    for role, path in _paths(options):
        if role != "recording":
            existing(path)  # before the slow work
    shown = None if movie is None else read_movie(movie, _framing(options), options)

    parts = {}
    for at, (name, one) in enumerate(zip(names, sources, strict=True)):
        own = replace(options, **{key: values[at] for key, values in each.items()})
        with naming(one):
            part = _read_one(one, own, shown)
        if own.unit_table is not None and not shares_table:
            part = with_unit_table(part, own.unit_table, id_column)
        if own.behaviour is not None:
            with naming(own.behaviour):
                part = replace(part, behaviour={**part.behaviour, **read_behaviour(own.behaviour)})
        parts[name] = part
    if unit_table is None and not any("id_column" in part.provenance for part in parts.values()):
        options.refuse("There is no table of units or spikes", "id_column")

    recording = pool(parts) if len(parts) > 1 else parts[names[0]]
    if shares_table and each["unit_table"][0] is not None:
        recording = with_unit_table(recording, each["unit_table"][0], id_column)
    if options.areas is not None:
        with naming(*sources):
            recording = in_areas(recording, options.areas)
    inputs = [_describe(role, path) for role, path in _paths(options)]
    return replace(recording, provenance={**recording.provenance, "inputs": inputs})


def _read_one(source: Any, options: DataOptions, movie: Movie | None) -> Recording:
    """One recording with its movie, checked for a clock that is out."""
    if _is_allen(source, options):  # Allen aligned its own clocks
        options.refuse("This is Allen data", *FOR_SPIKE_TIMES, "variable", "count_axes")
        has_own_areas = len(options.recording) == 1 and options.unit_table is None
        recording = read_allen(
            Path(source),
            AllenOptions.parse(options.allen),
            stimulus=options.stimulus,
            areas=options.areas if has_own_areas else None,
            latency=options.latency,
            framing=_framing(options),
        )
        return _with_movie(recording, movie, options)

    if isinstance(opened := open_source(source, options), Spikes):
        movie = movie or _movie_inside(source, opened, options)
        recording = _binned(opened, options, movie)
    else:
        recording, stored = opened
        is_met = options.latency in (0, recording.latency)
        unused = () if is_met or isinstance(options.latency, DefaultLatency) else ("latency",)
        options.refuse("The spikes are already counted", *FOR_SPIKE_TIMES, "stimulus", *unused)
        if movie is None and stored is not None:
            movie = read_movie(stored, _framing(options), options)
    recording = _with_movie(recording, movie, options)
    # A recording that was read before is taken as it is.
    if not options.skip_clock_check and "inputs" not in recording.provenance:
        clock.check_repeats(recording)
        if isinstance(opened, Spikes):
            clock.check_offset(recording)
    return recording


def read_options(options: DataOptions) -> Recording:
    keywords = dict(vars(options))
    return read_recording(keywords.pop("recording"), **keywords)


def source_files(options: DataOptions) -> list[Path]:
    """Every file that `read_options` would read, whether or not it exists."""
    files = []
    for role, path in _paths(options):
        if role == "recording" and _is_allen(path, options):
            files += allen_files(Path(path), AllenOptions.parse(options.allen), options.stimulus)
        else:
            files += _files_in(Path(path), role)
    return list(dict.fromkeys(files))


def _paths(options: DataOptions) -> list[tuple[str, Any]]:
    """Each input that is a path, after the name of its option."""
    given = [(role, value) for role in PATHS for value in _listed(getattr(options, role))]
    return [(role, value) for role, value in given if is_path(value) and value]


def _files_in(path: Path, role: str) -> list[Path]:
    if role == "recording" and (folder := phy.find_folder(path)):
        return phy.files(folder)
    if path.is_dir():
        return image_files(path.iterdir()) if role == "movie" else []
    return [path]


def _describe(role: str, path: Any) -> dict[str, Any]:
    """The name and size. A time of change would make identical outputs differ."""
    size = sum(file.stat().st_size for file in _files_in(Path(path), role))
    return {"role": role, "path": name_of(path), "bytes": size or None}


def _is_allen(source: Any, options: DataOptions) -> bool:
    """Whatever else was shown in one of Allen's sessions is read as from any NWB file."""
    if not is_path(source):
        return False
    is_other = options.frame_times is not None or options.stimulus not in (None, *MOVIES)
    if is_other and Path(source).suffix.lower() == ".nwb":
        return False
    return AllenOptions.parse(options.allen).download or is_allen(Path(source))


def _movie_inside(source: Any, spikes: Spikes, options: DataOptions) -> Movie | None:
    """The pictures that an NWB file stores for its own frame times."""
    if not spikes.movies or options.frame_times is not None:
        return None
    only = next(iter(spikes.movies)) if spikes.frame_times["stimulus"].nunique() == 1 else ""
    place = options.movie_variable or spikes.movies.get(options.stimulus or only)
    options = replace(options, movie_variable=place)
    return read_movie(source, _framing(options), options) if place else None


def _binned(spikes: Spikes, options: DataOptions, movie: Movie | None) -> Recording:
    if spikes.is_by_trial:
        options.refuse("Spikes are timed from each trial's start", "frame_times", "sync_pulses")
    else:
        options.refuse("These are spike times", "count_axes")
    if not options.skip_clock_check:
        clock.check_order(spikes.trains)
    with naming(options.frame_times):
        shown, notes = _presentations(spikes, options, movie)
    if n_unplaced := notes.get("onsets_left_out"):
        log.warning("%d onsets match no frame. If none was lost, give --held-frames.", n_unplaced)
    if n_absent := int((~shown.shown).sum()):
        log.warning("%d of %d frames have no time, and are missing.", n_absent, shown.shown.size)
    shown = clock.on_spike_clock(shown, cast(float, options.clock_offset), options.sync_pulses)
    recording = count_spikes(spikes.labelled(options.labels), shown, options.latency)
    if spikes.is_by_trial and options.count_axes is None:
        check_axes(recording)
    return replace(recording, provenance={**recording.provenance, **notes})


def _presentations(
    spikes: Spikes, options: DataOptions, movie: Movie | None
) -> tuple[Presentations, dict[str, Any]]:
    """Read the frame times, unless they would suit the movie's last axis as well as its first."""
    times = spikes.frame_times if options.frame_times is None else options.frame_times
    if times is None:
        raise InputError(
            "There are spike times but no frame times. Say when frames were shown with "
            "--frame-times (`frame_times` in Python and params.yaml)."
        )

    def read(n_frames: int | None) -> tuple[Presentations, dict[str, Any]]:
        playback = Playback(
            n_frames,
            frame_rate=options.frame_rate or spikes.frame_rate,
            video_rate=movie.frame_rate if movie else None,
            video_times=movie.times if movie else None,
            still_images=options.still_images,
            first_frame=options.first_frame,
            edges=options.edges,
            held_frames=options.held_frames,
        )
        table = trial_times(times, n_frames, playback.rate) if spikes.is_by_trial else times
        return read_frame_times(table, playback, options.stimulus, spikes.sampling_rate)

    if movie and movie.other_length:
        is_whole = {}  # for each length that the times fit, whether they show every frame
        for length in (len(movie.frames), movie.other_length):
            with suppress(InputError):
                is_whole[length] = read(length)[0].shown.all()
        if is_whole.get(movie.other_length, -1) >= is_whole.get(len(movie.frames), 0):
            raise _unclear_axes(movie)
    return read(len(movie.frames) if movie else None)


def _with_movie(recording: Recording, movie: Movie | None, options: DataOptions) -> Recording:
    rate = options.frame_rate or recording.frame_rate or (movie.frame_rate if movie else None)
    still_images = options.still_images or recording.still_images
    recording = replace(recording, frame_rate=rate, still_images=still_images)
    if movie is None:
        options.refuse("No movie is read", "movie_variable", "movie_axes", "grey_range")
        framing = _framing(options)
        return recording.reframed(framing) if framing and recording.movie is not None else recording
    if recording.n_frames == movie.other_length:
        raise _unclear_axes(movie)
    if recording.n_frames != len(movie.frames):
        raise InputError(
            f"The spikes cover {recording.n_frames} frames but the movie has {len(movie.frames)}. "
            "Check that this is the movie shown, or give --count-axes or --movie-axes."
        )
    return replace(recording, movie=movie.frames, framing=movie.framing)


def _unclear_axes(movie: Movie) -> InputError:
    return InputError(
        f"The movie could have {len(movie.frames)} frames along its first axis or "
        f"{movie.other_length} along its last. Give --movie-axes frames,height,width or "
        "height,width,frames."
    )


def _framing(options: DataOptions) -> Framing | None:
    is_given = options.crop is not None or options.size is not None
    return Framing(options.crop, options.size) if is_given else None


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _is_spike_trains(source: Any) -> bool:
    """A list with a vector of spike times for each unit, and not a list of recordings."""
    if not (isinstance(source, list | tuple) and source):
        return False
    trains = [getattr(train, "t", train) for train in source]  # `t` is pynapple's
    return all(isinstance(x, list | np.ndarray) and np.ndim(x[:1]) == 1 for x in trains)


def _one_each(options: DataOptions, name: str, n_recordings: int) -> list[Any]:
    values = _listed(value := getattr(options, name))
    if name == "frame_times" and values and isinstance(values[0], Real):
        values = [value]
    if len(values) not in (1, n_recordings):
        raise InputError(
            f"There are {n_recordings} recordings and {len(values)} of `{name}`. Give one for "
            "all, or one for each in the same order."
        )
    return values * (n_recordings // len(values))


def _session_names(sources: list[Any]) -> list[str]:
    """The shortest ends of the paths that differ, since sorters give every folder one name."""
    paths = [
        Path(source) if is_path(source) else Path(f"recording{number}")
        for number, source in enumerate(sources, 1)
    ]
    whole = [path.absolute() for path in paths]
    stems = [path.parent / path.stem if path.is_file() else path for path in whole]
    for parts in ([path.parts for path in stems], [path.parts for path in whole]):
        for depth in range(1, max(map(len, parts)) + 1):
            names = ["/".join(path[-depth:]) for path in parts]
            if len(set(names)) == len({path.resolve() for path in paths}) == len(paths):
                return names
    raise InputError(f"{', '.join(map(str, paths))} name one recording twice. List each once.")
