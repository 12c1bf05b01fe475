"""Put spikes, frame times, stimulus and unit table together as one `Recording`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from ..data.framing import Framing
from ..data.recording import Recording
from ..util.errors import InputError
from ..util.validation import validated
from .allen.cache import is_allen
from .allen.cache import source_files as allen_files
from .allen.options import AllenOptions
from .allen.reading import read_allen
from .formats import phy
from .formats.counts import read_behaviour
from .formats.detect import open_source
from .options import PATHS, DataOptions, DefaultLatency
from .pooling import pool
from .sources import existing, is_path, name_of, naming
from .spikes import Spikes, count_spikes
from .stimuli import Movie, image_files, read_movie
from .timing.frame_times import Playback, read_frame_times
from .units import in_areas, with_unit_table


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
    allen: AllenOptions | Mapping[str, Any] | None = None,
) -> Recording:
    """Read spikes and the stimulus that evoked them. docs/inputs.md describes every format.

    source: a file or folder; a counts array, a dict of spike times, a pynapple `TsGroup` or a
        SpikeInterface sorting; or a list of these to pool.
    movie: a video, a TIFF stack, a folder of images, `.npy`, `.npz` or an array.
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
    allen: which of the Allen Institute's sessions and units to use; see `AllenOptions`.

    When pooling, `frame_times`, `unit_table` and `behaviour` are one for all or a list of one each.
    """
    numbers = {"frame_rate": frame_rate, "sampling_rate": sampling_rate, "latency": latency}
    checked = validated(DataOptions, {"recording": "", **numbers})
    frame_rate, sampling_rate = checked.frame_rate, checked.sampling_rate
    options = AllenOptions.parse(allen)
    framing = None if crop is None and size is None else Framing(crop, size)
    areas = None if areas is None else [str(area) for area in _listed(areas)]
    sources = [source] if _is_spike_trains(source) else _listed(source)
    if not sources:
        raise InputError("The list of recordings is empty. Name at least one.")
    names = _session_names(sources)
    all_times = _one_each(frame_times, len(sources), "frame_times")
    behaviours = _one_each(behaviour, len(sources), "behaviour")
    shares_table = len(_listed(unit_table)) == 1
    tables = _one_each(None if shares_table else unit_table, len(sources), "unit_table")
    for path in filter(is_path, [*all_times, *behaviours, *_listed(unit_table)]):
        existing(path)  # before the slow work
    shown = None if movie is None else read_movie(movie, framing)

    parts = {}
    for name, one, times, table, traces in zip(
        names, sources, all_times, tables, behaviours, strict=True
    ):
        with naming(one):
            if _is_allen(one, options):
                _refuse_unused("This is Allen data", frame_times=times, labels=labels)
                part = read_allen(
                    Path(one),
                    options,
                    stimulus=stimulus,
                    areas=areas if len(sources) == 1 and unit_table is None else None,
                    latency=latency,
                    framing=framing,
                )
            elif isinstance(opened := open_source(one, sampling_rate), Spikes):
                playback = Playback(
                    n_frames=len(shown.frames) if shown else None,
                    frame_rate=frame_rate,
                    video_rate=shown.frame_rate if shown else None,
                    still_images=still_images,
                )
                part = _binned(opened, times, playback, stimulus, labels, latency)
            else:
                is_met = latency in (0, opened.latency) or isinstance(latency, DefaultLatency)
                delay = None if is_met else latency
                unused = {"frame_times": times, "latency": delay, "labels": labels}
                _refuse_unused("The spikes are already counted in frames", **unused)
                part = opened
        if table is not None:
            part = with_unit_table(part, table)
        if traces is not None:
            with naming(traces):
                part = replace(part, behaviour={**part.behaviour, **read_behaviour(traces)})
        if frame_rate:
            part = replace(part, frame_rate=float(frame_rate))
        parts[name] = replace(part, movie=None, framing=None) if shown else part

    recording = pool(parts) if len(parts) > 1 else parts[names[0]]
    if shares_table and _listed(unit_table)[0] is not None:
        recording = with_unit_table(recording, _listed(unit_table)[0])
    with naming(*sources, movie):
        recording = _with_movie(recording, shown, framing)
    if areas is not None:
        with naming(*sources):
            recording = in_areas(recording, areas)
    inputs = (sources, movie, frame_times, unit_table, behaviour)
    return replace(
        recording,
        still_images=bool(still_images) or recording.still_images,
        provenance={**recording.provenance, "inputs": _describe(inputs)},
    )


def read_options(options: DataOptions) -> Recording:
    keywords = dict(vars(options))
    return read_recording(keywords.pop("recording"), **keywords)


def source_files(options: DataOptions) -> list[Path]:
    """Every file that `read_options` would read, whether or not it exists."""
    allen = AllenOptions.parse(options.allen)
    files = []
    for role in PATHS:
        for path in map(Path, filter(None, _listed(getattr(options, role)))):
            if role == "recording" and _is_allen(path, allen):
                files += allen_files(path, allen, options.stimulus)
            else:
                files += _files_in(path, role)
    return list(dict.fromkeys(files))


def _files_in(path: Path, role: str) -> list[Path]:
    if role == "recording" and (folder := phy.find_folder(path)):
        return [folder / name for name in phy.FILES if (folder / name).exists()]
    if path.is_dir():
        return image_files(path) if role == "movie" else []
    return [path]


def _describe(inputs: tuple[Any, ...]) -> list[dict[str, Any]]:
    """Names and sizes. A time of change would make identical outputs differ."""
    return [
        {
            "role": role,
            "path": name_of(path),
            "bytes": sum(file.stat().st_size for file in _files_in(Path(path), role)) or None,
        }
        for role, given in zip(PATHS, inputs, strict=True)
        for path in filter(is_path, _listed(given))
    ]


def _is_allen(source: Any, options: AllenOptions) -> bool:
    return is_path(source) and (options.download or is_allen(Path(source)))


def _binned(
    spikes: Spikes,
    frame_times: Any,
    playback: Playback,
    stimulus: str | None,
    labels: str | Sequence[str] | None,
    latency: float,
) -> Recording:
    if frame_times is None and spikes.frame_times is None:
        raise InputError(
            "There are spike times but no frame times. Say when frames were shown with "
            "--frame-times (`frame_times` in Python and params.yaml)."
        )
    playback = replace(playback, frame_rate=playback.frame_rate or spikes.frame_rate)
    times = spikes.frame_times if frame_times is None else frame_times
    with naming(frame_times):
        presentations, notes = read_frame_times(times, playback, stimulus, spikes.sampling_rate)
    spikes = spikes.labelled(None if labels is None else _listed(labels))
    recording = count_spikes(spikes, presentations, latency)
    return replace(recording, provenance={**recording.provenance, **notes})


def _with_movie(recording: Recording, movie: Movie | None, framing: Framing | None) -> Recording:
    if movie is not None:
        rate = recording.frame_rate or movie.frame_rate
        return replace(recording, movie=movie.frames, framing=movie.framing, frame_rate=rate)
    return recording.reframed(framing) if framing and recording.movie is not None else recording


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _is_spike_trains(source: Any) -> bool:
    """A list with a vector of spike times for each unit, and not a list of recordings."""
    return (
        isinstance(source, list | tuple)
        and len(source) > 0
        and all(isinstance(x, list | np.ndarray) and np.ndim(x[:1]) == 1 for x in source)
    )


def _one_each(value: Any, n_recordings: int, name: str) -> list[Any]:
    values = _listed(value)
    if values and isinstance(values[0], Real):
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


def _refuse_unused(reason: str, **given: Any) -> None:
    if unused := [name for name, value in given.items() if value is not None]:
        raise InputError(f"{reason}, so `{unused[0]}` would have no effect. Leave it out.")
