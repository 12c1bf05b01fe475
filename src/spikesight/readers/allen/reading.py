"""Read a cache folder or one session NWB, keeping each finished session."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from tqdm import tqdm

from ...data.framing import Framing
from ...data.recording import Recording
from ...util.errors import InputError
from ...util.fingerprint import code_fingerprint, fingerprint
from ...util.scratch import scratch_dir
from ...util.workers import worker_count
from . import nwb
from .cache import Cache, Stimulus, check_stimulus, locate, read_tuning
from .counting import Session, choose_stimuli, count_session, join_sessions, join_stimuli
from .downloading import download
from .options import AllenOptions
from .templates import read_frames
from .units import check_areas, choose_units


@dataclass(frozen=True, eq=False)
class _Job:
    """The units to count in one session file. Their `row` column gives their places in it."""

    name: str
    path: Path
    units: pd.DataFrame
    stimuli: Sequence[str]
    options: AllenOptions
    latency: float

    def result_path(self, stimulus: str) -> Path:
        """Named after everything that the counts depend on, so never out of date."""
        status = self.path.stat()
        file = (str(self.path.resolve()), status.st_size, status.st_mtime_ns, status.st_ino)
        settings = (stimulus, self.options.invalid_times, float(self.latency))
        key = fingerprint(
            file, settings, self.units.to_csv(), code_fingerprint("readers.allen.reading")
        )
        return scratch_dir().absolute() / "sessions" / f"{key}.npz"


def read_allen(
    path: Path,
    options: AllenOptions,
    *,
    stimulus: Stimulus = None,
    areas: Sequence[str] | None = None,
    latency: float = 0.0,
    framing: Framing | None = None,
) -> Recording:
    """Pool the sessions' responses to each stimulus, with its frames if the cache has them."""
    stimuli: Sequence[str] = check_stimulus(stimulus)
    cache, options = locate(path, options)
    if cache is not None and options.download:
        download(cache.folder, options, stimulus=stimulus, areas=areas)
    files = {path: None} if cache is None else _session_files(cache, options)
    channels = None if cache is None else cache.channels()

    # Tables are quick to read, so every session is checked before any is counted.
    jobs, notes, labels = [], {}, set()
    tuning = lru_cache(read_tuning)
    for source, metrics in files.items():
        with nwb.opened(source) as file:
            name = nwb.session_id(file)
            if nwb.SCENES in stimuli and nwb.lacks_scenes(file):
                raise InputError(
                    f"{source} was downloaded without the table of {nwb.SCENES}. Set the Allen "
                    "option `download: true` to fetch it."
                )
            stimuli = choose_stimuli(source, nwb.stimuli(file), stimuli)
            units, dropped = choose_units(nwb.units(file), channels, options, areas)
        if name in notes:
            raise InputError(f"{source} is a second copy of session {name}. Download it again.")
        if channels is not None and not units["peak_channel_id"].isin(channels.index).any():
            raise InputError(
                f"channels.csv lists no channel of {source}, so it or probes.csv is incomplete. "
                "Move them out of the way and download them again."
            )
        labels.update(units["area"])
        units = units.assign(row=np.arange(len(units)))[units["chosen"]].sort_index()
        if n_absent := (~units["fetched"]).sum():
            raise InputError(
                f"{source} was downloaded for other areas or thresholds, and lacks {n_absent} of "
                "the units now wanted. Set the Allen option `download: true` to fetch them."
            )
        units = units if metrics is None else units.join(tuning(metrics))
        notes[name] = {"files": _sizes([source, metrics]), "units_dropped": dropped}
        if len(units):
            jobs.append(_Job(name, source, units, stimuli, options, latency))
    check_areas(areas, labels if channels is None else labels | set(channels["area"].dropna()))

    templates = {name: cache.templates(name) for name in stimuli} if cache else {}
    frames = read_frames(templates)
    settings = {
        "areas": list(areas) if areas else None,
        "latency": float(latency),
        "filters": options.filters(),
        "files": _sizes(chain(cache.tables, *templates.values())) if cache else {},
    }
    recordings = join_sessions(_count_all(jobs), notes, options, settings)
    for name, movie in frames.items():
        if movie.shape[:1] != (recordings[name].n_frames,):
            raise InputError(
                f"{templates[name][0]} has shape {movie.shape}, but {name} has "
                f"{recordings[name].n_frames} frames. Move it out of the way and download it again."
            )
        recording = replace(recordings[name], movie=movie)
        recordings[name] = recording if framing is None else recording.reframed(framing)
    return join_stimuli(recordings)


def _session_files(cache: Cache, options: AllenOptions) -> dict[Path, Path | None]:
    """Each chosen session's file, and its tuning table if there is one."""
    sessions = cache.sessions(options)
    missing = [session for session in sessions if not cache.session_file(session).exists()]
    if not sessions:
        raise InputError(
            f"{cache.folder} holds no Allen session. Check the path, or set the Allen option "
            "`download: true`."
        )
    if missing:
        present = cache.sessions_on_disk()
        raise InputError(
            f"{cache.folder} lacks {len(missing)} of the {len(sessions)} sessions wanted, such as "
            f"{missing[0]}. Set the Allen option `download: true`"
            + (f", or use those that are there with `sessions: {present}`." if present else ".")
        )
    metrics = {session: cache.metrics_file(session, kind) for session, kind in sessions.items()}
    return {cache.session_file(s): path if path.exists() else None for s, path in metrics.items()}


def _count_all(jobs: Sequence[_Job]) -> dict[str, dict[str, Recording]]:
    """By session and stimulus. Each pair is kept apart, so a further stimulus recounts no other."""
    results = {job.name: {name: job.result_path(name) for name in job.stimuli} for job in jobs}
    pending = []
    for job in jobs:
        if lacking := {name: path for name, path in results[job.name].items() if not path.exists()}:
            pending.append(joblib.delayed(_count)(job, lacking))
    if pending:
        run = joblib.Parallel(
            min(worker_count(), len(pending)), "loky", return_as="generator_unordered"
        )
        for _ in tqdm(run(pending), "Counting spikes", len(pending), unit="session", disable=None):
            pass
    return {
        session: {name: Recording.load(path) for name, path in paths.items()}
        for session, paths in results.items()
    }


def _count(job: _Job, results: Mapping[str, Path]) -> None:
    with nwb.opened(job.path) as file:
        session = Session(
            name=job.name,
            units=job.units,
            trains=nwb.spike_trains(file, job.units["row"].to_numpy()),
            presentations={name: nwb.presentations(file, name) for name in results},
            invalid_times=nwb.invalid_times(file),
            running=nwb.series(file, nwb.RUNNING),
            pupil=nwb.series(file, nwb.PUPIL),
        )
        recordings = count_session(session, job.options, job.latency)
    for name, recording in recordings.items():
        recording.save(results[name], compress=False)


def _sizes(paths: Iterable[Path | None]) -> dict[str, Any]:
    return {path.name: path.stat().st_size for path in paths if path and path.exists()}
