"""Put one source's spikes together with the frame times and the frames of each stimulus."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from ..data.joining import join
from ..data.recording import Recording
from ..util.errors import InputError
from .allen import cache
from .allen.nwb import STIMULI
from .allen.options import AllenOptions
from .allen.reading import read_allen
from .formats.counts import check_axes
from .formats.detect import open_source
from .formats.trials import trial_times
from .options import DataOptions, DefaultLatency
from .sources import is_path, naming
from .spikes import Spikes, count_spikes
from .stimuli import Movie, read_movie
from .timing import clock
from .timing.binning import Presentations
from .timing.frame_times import Playback, read_frame_times
from .timing.pulses import blanked

# Options that are refused where the spikes come counted.
FOR_SPIKE_TIMES = (
    *("frame_times", "labels", "sampling_rate", "first_frame", "edges", "held_frames"),
    *("clock_offset", "sync_pulses", "pulses"),
)

log = logging.getLogger(__name__)

Movies = dict[str, Movie]  # by stimulus, or under "" for one that was given no name


def read_source(source: Any, options: DataOptions, movies: Movies) -> Recording:
    """One recording with its movies, checked for a clock that is out."""
    opened: Any = None
    unused: tuple[str, ...]
    if is_allen(source, options):  # Allen aligned its own clocks
        unused = "variable", "count_axes", "pictures", "bins", "frames_per_bin"
        options.refuse("This is Allen data", *FOR_SPIKE_TIMES, *unused)
        has_own_areas = len(options.recording) == 1 and options.unit_table is None
        recording = read_allen(
            Path(source),
            AllenOptions.parse(options.allen),
            stimulus=options.stimulus,
            areas=options.areas if has_own_areas else None,
            latency=options.latency,
            framing=options.framing,
        )
        parts = _chosen(recording, [], movies)
    elif isinstance(opened := open_source(source, options), Spikes):
        parts, movies = _counted(source, opened, options, movies)
    else:
        recording, stored = opened
        is_met = options.latency in (0, recording.latency)
        unused = () if is_met or isinstance(options.latency, DefaultLatency) else ("latency",)
        unused += () if recording.name else ("stimulus",)
        options.refuse("The spikes are already counted", *FOR_SPIKE_TIMES, *unused)
        if not movies and stored is not None:
            movies = {"": read_movie(stored, options.framing, options)}
        parts = _chosen(recording, options.stimuli, movies)

    if unknown := [name for name in options.pictures or () if name not in parts]:
        raise InputError(f"`pictures` names {unknown[0]!r}, which is no stimulus that is read.")
    if not movies:
        unused = "movie_variable", "movie_axes", "grey_range", "frames_per_bin"
        options.refuse("No movie is read", *unused)
    # A recording that was read before is taken as it is.
    is_new = opened is not None and "inputs" not in next(iter(parts.values())).provenance
    for name, part in parts.items():
        part = parts[name] = _with_movie(part, movies.get(name, movies.get("")), options, name)
        if is_new and not options.skip_clock_check:
            clock.check_repeats(part)
            if isinstance(opened, Spikes):
                clock.check_offset(part)
    if not any(part.still_images for part in parts.values()):
        options.refuse("No stimulus is of still images", "bins")
    return join(parts) if len(parts) > 1 else Recording.of_stimuli(parts)


def _chosen(recording: Recording, names: list[str], movies: Movies) -> dict[str, Recording]:
    """The stimuli to keep, of a recording that came counted. One unnamed movie means one."""
    parts = recording.stimuli
    if len(parts) == len(movies) == 1 and not names:
        return {next(iter(movies)) or recording.name: recording}
    if unknown := [name for name in [*names, *movies] if name and name not in parts]:
        held = f"the stimuli {', '.join(parts)}" if recording.name else "one stimulus"
        raise InputError(
            f"The counts are of {held}, and not of {unknown[0]!r}. Name those, or read each "
            "stimulus's counts by itself and put them together with `spikesight.join`."
        )
    if "" in movies and not names:
        names = [name for name, part in parts.items() if part.movie is None] or list(parts)
    if "" in movies and len(names) > 1:
        raise InputError(f"The movie could be {' or '.join(names)}. Give it as NAME=FILE.")
    return {name: parts[name] for name in names or parts}


def _counted(
    source: Any, spikes: Spikes, options: DataOptions, movies: Movies
) -> tuple[dict[str, Recording], Movies]:
    """Each stimulus's counts, and the movies, which may have come from the source."""
    if spikes.is_by_trial:
        unused = "frame_times", "sync_pulses", "pulses"
        options.refuse("Spikes are timed from each trial's start", *unused)
    else:
        options.refuse("These are spike times", "count_axes")
    options.refuse("Spikes are counted in each frame", "frames_per_bin")
    if not options.skip_clock_check:
        clock.check_order(spikes.trains)
    timed = list(timed_stimuli(source, spikes, options, movies))
    rates = [shown.frame_rate for name, _, shown, _ in timed if not _is_still(options, name)]
    spikes, parts = blanked(spikes.labelled(options.labels), options.pulses, options.blank), {}
    for name, _, shown, notes in timed:
        if n_unplaced := notes.get("onsets_left_out"):
            log.warning(
                "%d onsets match no frame. If none was lost, give --held-frames.", n_unplaced
            )
        if n_absent := int((~shown.shown).sum()):
            log.warning(
                "%d of %d frames have no time, and are missing.", n_absent, shown.shown.size
            )
        binned = shown.in_bins(options.bins, *rates[:1]) if _is_still(options, name) else shown
        part = count_spikes(spikes, binned, options.latency)
        if spikes.is_by_trial and options.count_axes is None:
            check_axes(part)
        parts[name] = replace(
            part,
            provenance=part.provenance | notes,
            still_images=_is_still(options, name),
            bins=binned.n_frames // shown.n_frames,
        )
    return parts, {name: movie for name, movie, _, _ in timed if movie}


def timed_stimuli(
    source: Any, spikes: Spikes, options: DataOptions, movies: Movies
) -> Iterator[tuple[str, Movie | None, Presentations, dict[str, Any]]]:
    """Each stimulus's name, movie, times on the spikes' clock, and notes on their reading."""
    names = options.stimuli or list(filter(None, movies))
    if "" in movies and len(names) > 1:
        raise InputError(f"The movie could be {' or '.join(names)}. Give each as NAME=FILE.")
    is_named = len(names) > 1 or any(movies)
    for name in names if is_named else [""]:
        own = replace(
            options,
            stimulus=name if len(names) > 1 else next(iter(options.stimuli), None),
            still_images=_is_still(options, name),
            frame_rate=None if len(names) > 1 and _is_still(options, name) else options.frame_rate,
        )
        movie = movies.get(name) or _movie_inside(source, spikes, own)
        with naming(options.frame_times):
            shown, notes = _presentations(spikes, own, movie)
        offset = cast(float, options.clock_offset)
        yield name, movie, clock.on_spike_clock(shown, offset, options.sync_pulses), notes


def _is_still(options: DataOptions, name: str) -> bool:
    return options.still_images or name in (options.pictures or ())


def is_allen(source: Any, options: DataOptions) -> bool:
    """Whatever else was shown in one of Allen's sessions is read as from any NWB file."""
    if not is_path(source):
        return False
    is_other = options.frame_times is not None or not set(options.stimuli) <= set(STIMULI)
    if is_other and Path(source).suffix.lower() == ".nwb":
        return False
    return AllenOptions.parse(options.allen).download or cache.is_allen(Path(source))


def _movie_inside(source: Any, spikes: Spikes, options: DataOptions) -> Movie | None:
    """The pictures that an NWB file stores for its own frame times."""
    if not spikes.movies or options.frame_times is not None:
        return None
    only = next(iter(spikes.movies)) if spikes.frame_times["stimulus"].nunique() == 1 else ""
    place = options.movie_variable or spikes.movies.get(next(iter(options.stimuli), only))
    options = replace(options, movie_variable=place)
    return read_movie(source, options.framing, options) if place else None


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
        return read_frame_times(table, playback, cast(str, options.stimulus), spikes.sampling_rate)

    if movie and movie.other_length:
        is_whole = {}  # for each length that the times fit, whether they show every frame
        for length in (len(movie.frames), movie.other_length):
            with suppress(InputError):
                is_whole[length] = read(length)[0].shown.all()
        if is_whole.get(movie.other_length, -1) >= is_whole.get(len(movie.frames), 0):
            raise _unclear_axes(movie)
    return read(len(movie.frames) if movie else None)


def _with_movie(
    recording: Recording, movie: Movie | None, options: DataOptions, name: str
) -> Recording:
    span, is_still = options.frames_per_bin or 1, recording.still_images or _is_still(options, name)
    rate = options.frame_rate and options.frame_rate / span
    if recording.bins > 1 or (is_still and options.pictures):  # the rate given is of other frames
        rate = recording.frame_rate or rate
    rate = rate or recording.frame_rate
    if not rate and movie and movie.frame_rate:
        rate = movie.frame_rate / span
    bins = (is_still and options.bins) or recording.bins
    recording = replace(recording, frame_rate=rate, still_images=is_still, bins=bins)
    if movie is None:
        framing = options.framing
        return recording.reframed(framing) if framing and recording.movie is not None else recording
    if recording.n_frames * span == movie.other_length:
        raise _unclear_axes(movie)
    if recording.n_frames * span != len(movie.frames):
        remedy = "--count-axes or --movie-axes"
        if len(movie.frames) % recording.n_frames == 0:
            remedy = f"--frames-per-bin {len(movie.frames) // recording.n_frames}, {remedy}"
        elif is_still and recording.counts.shape[1] % len(movie.frames) == 0:
            remedy = f"--bins {recording.counts.shape[1] // len(movie.frames)}, {remedy}"
        raise InputError(
            f"The spikes cover {recording.n_frames * span} frames but the movie has "
            f"{len(movie.frames)}. Check that this is the movie shown, or give {remedy}."
        )
    frames = movie.frames
    if span > 1:
        spans = frames.reshape(-1, span, *frames.shape[1:])
        frames = np.stack([np.rint(own.mean(axis=0)).astype(np.uint8) for own in spans])
    return replace(recording, movie=frames, framing=movie.framing)


def _unclear_axes(movie: Movie) -> InputError:
    return InputError(
        f"The movie could have {len(movie.frames)} frames along its first axis or "
        f"{movie.other_length} along its last. Give --movie-axes frames,height,width or "
        "height,width,frames."
    )
