"""Read one or more sources, with their stimuli and unit tables, as one `Recording`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from ..data.recording import Recording
from ..util.errors import InputError
from ..util.validation import validated
from .allen.cache import source_files as allen_files
from .allen.options import AllenOptions
from .assembly import Movies, is_allen, read_source
from .formats import phy
from .formats.counts import read_behaviour
from .options import PATHS, PER_RECORDING, DataOptions
from .pooling import pool
from .sources import existing, is_path, name_of, naming
from .stimuli import image_files, read_movie
from .units import in_areas, with_unit_table


def read_recording(
    source: Any,
    *,
    movie: Any = None,
    frame_times: Any = None,
    frame_rate: float | None = None,
    unit_table: Any = None,
    behaviour: Any = None,
    stimulus: str | Sequence[str] | None = None,
    areas: str | Sequence[str] | None = None,
    labels: str | Sequence[str] | None = None,
    latency: float = 0.0,
    sampling_rate: float | None = None,
    still_images: bool = False,
    pictures: str | Sequence[str] | None = None,
    bins: int | None = None,
    frames_per_bin: int | None = None,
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
    pulses: Any = None,
    blank: str | Sequence[float] | None = None,
    allen: AllenOptions | Mapping[str, Any] | None = None,
) -> Recording:
    """Read spikes and the stimulus that evoked them. docs/inputs.md describes every format.

    source: a file or folder; a counts array, a dict of spike times, a pynapple `TsGroup` or a
        SpikeInterface sorting; or a list of these to pool.
    movie: a video, a TIFF stack, a folder or zip of pictures, a file of arrays, or an array.
        For several stimuli, a dict of these by the names in the frame times.
    frame_times: a table of shown frames, frame onsets, or repeat onsets, in seconds.
    frame_rate: in Hz. It defaults to what the frame times or the video give.
    unit_table: areas and other columns, matched by unit id.
    behaviour: named arrays (repeats, frames), such as running speed.
    stimulus: which stimulus or stimuli to use, where the file names several.
    areas: keep only units in these areas.
    labels: keep only units with these curation labels. The default is all but `noise`.
    latency: seconds by which each frame's counting window is delayed.
    sampling_rate: spike times are sample numbers at this rate, in Hz.
    still_images: the frames are separate pictures, shown in any order.
    pictures: of several stimuli, the names of those that are.
    bins: time bins for each picture. Beside a movie they are as long as its frames.
    frames_per_bin: each count spans this many frames of the movie, whose mean it is paired with.
    crop, size: reduce the movie as it is read; see `Framing`.
    variable, movie_variable: which array of a file holds the spikes, and which the frames.
    count_axes, movie_axes: their stored order, such as "height,width,frames".
    grey_range: the stored values that were shown as black and as white.
    id_column: the column of ids, several as "chan+unit", or "column=ids" to say what they match.
    first_frame, edges, held_frames: settle frame times that have two readings.
    clock_offset: seconds to add to frame times, to reach the clock of the spikes.
    sync_pulses: a table with each pulse's time on `frame_clock` and on `spike_clock`.
    skip_clock_check: accept spikes that look misaligned.
    pulses, blank: times of stimulation pulses on the spikes' clock, and the seconds (before,
        after) around each in which spikes are dropped.
    allen: which of the Allen Institute's sessions and units to use; see `AllenOptions`.

    When pooling, the tables, `behaviour` and `clock_offset` are one for all or a list of one each.
    """
    keywords = dict(locals())
    options = checked_options(keywords.pop("source"), keywords)
    return read_checked(options, read_movies(options))


def checked_options(source: Any, keywords: Mapping[str, Any], where: str = "") -> DataOptions:
    """From the arguments of `read_recording`. Its `recording` is a list of the sources."""
    sources = [source] if _is_spike_trains(source) else _listed(source)
    if not sources:
        raise InputError("The list of recordings is empty. Name at least one.")
    keywords = {**keywords, "recording": "", "allen": AllenOptions.parse(keywords.get("allen"))}
    # These may be objects in memory, and are checked as they are read.
    objects = {
        name: keywords.pop(name) for name in (*PATHS[1:], "crop", "size") if name in keywords
    }
    # It stays a `DefaultLatency`, if it was one.
    objects |= {"recording": sources, "latency": keywords.get("latency", 0.0)}
    options = replace(validated(DataOptions, keywords, where), **objects)
    if (options.pulses is None) != (options.blank is None):
        raise InputError(
            "`pulses` and `blank` go together. Give both, such as --blank 0.001:0.003."
        )
    for role, path in _paths(options):
        if role != "recording":
            existing(path)  # before the slow work
    return options


def read_movies(options: DataOptions) -> Movies:
    given = options.movie if isinstance(options.movie, Mapping) else {"": options.movie}
    return {
        str(name): read_movie(movie, options.framing, options)
        for name, movie in given.items()
        if movie is not None
    }


def each_source(options: DataOptions) -> Iterator[tuple[str, Any, DataOptions]]:
    """Its name, the source, and the options with only its own tables."""
    sources = list(options.recording)
    each = {name: _one_each(options, name, len(sources)) for name in PER_RECORDING}
    for at, (name, source) in enumerate(zip(_session_names(sources), sources, strict=True)):
        yield name, source, replace(options, **{key: values[at] for key, values in each.items()})


def read_checked(options: DataOptions, movies: Movies) -> Recording:
    shares_table, id_column = len(_listed(options.unit_table)) == 1, options.id_column
    parts = {}
    for name, source, own in list(each_source(options)):
        with naming(source):
            part = read_source(source, own, movies)
        if own.unit_table is not None and not shares_table:
            part = with_unit_table(part, own.unit_table, id_column)
        if own.behaviour is not None:
            with naming(own.behaviour):
                part = replace(part, behaviour={**part.behaviour, **read_behaviour(own.behaviour)})
        parts[name] = part
    if options.unit_table is None and not any(
        "id_column" in part.provenance for part in parts.values()
    ):
        options.refuse("There is no table of units or spikes", "id_column")

    recording = pool(parts) if len(parts) > 1 else part
    if shares_table and own.unit_table is not None:
        recording = with_unit_table(recording, own.unit_table, id_column)
    if options.areas is not None:
        with naming(*options.recording):
            recording = in_areas(recording, options.areas)
    inputs = [_describe(role, path) for role, path in _paths(options)]
    return replace(recording, provenance={**recording.provenance, "inputs": inputs})


def source_files(options: DataOptions) -> list[Path]:
    """Every file that would be read, whether or not it exists."""
    files = []
    for role, path in _paths(options):
        if role == "recording" and is_allen(path, options):
            files += allen_files(Path(path), AllenOptions.parse(options.allen), options.stimulus)
        else:
            files += _files_in(Path(path), role)
    return list(dict.fromkeys(files))


def _paths(options: DataOptions) -> list[tuple[str, Any]]:
    """Each input that is a path, after the name of its option."""
    movies = list(options.movie.values()) if isinstance(options.movie, Mapping) else options.movie
    values = vars(options) | {"movie": movies}
    given = [(role, value) for role in PATHS for value in _listed(values[role])]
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
    if name in ("frame_times", "pulses") and values and isinstance(values[0], Real):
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
