"""Run a study's rows, scoring only what no study has scored before."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ..data.dataset import Stimuli
from ..data.population import pool_of
from ..data.recording import Recording
from ..evaluation.result import Result, example_frames
from ..util.files import write_arrays
from ..util.fingerprint import fingerprint
from ..util.progress import progress
from ..util.scratch import reuse, scratch_dir
from .backends import run_all
from .jobs import VIDEO_FRAMES, Job, code_key, run_job
from .plan import Row, Study
from .results import StudyResults, packed, unpacked
from .table import tabulate


def run_study(
    name: str, study: Study, rows: Sequence[Row], recording: Recording, weights: Path | None = None
) -> StudyResults:
    """With `weights`, each row's checkpoint is written to that folder."""
    known: Stimuli = {}
    data_key = fingerprint(*(_data_key(part) for part in recording.stimuli.values()))
    keys, jobs, found = {}, dict[str, Job](), dict[str, Result | str]()
    for row in (row for row in rows if not row.left_out):
        identity, code = row.identity(recording.units), code_key(row.settings.decoder.module)
        key, own_key = (fingerprint(data_key, code, part) for part in (identity, identity[:1]))
        keys[row] = key, own_key
        if key not in found and (kept := reuse(_scores_file(key))):
            found[key] = unpacked(kept, recording, known)
        if weights or not _is_enough(found.get(key), _has_video(study, row)):
            job = jobs.setdefault(own_key, Job(own_key, row.settings, keep_weights=bool(weights)))
            job.video |= _has_video(study, row)
            if row.tested_on and row.is_transfer:
                job.transfers[key] = row.tested_on.settings

    for own_key, results in _run(name, list(jobs.values()), recording, data_key):
        for key, result in results.items():
            if isinstance(result, str):
                found[key] = result
                continue
            if weights and result.checkpoint:
                result.checkpoint.save(weights / f"{key}.npz")
            if jobs[own_key].settings.decoder.module:
                write_arrays(_scores_file(key), packed(result))
            found[key] = unpacked(packed(result), recording, known)

    fitted, left_out = {}, []
    for row in rows:
        result = row.left_out or found[keys[row][0]]
        if isinstance(result, str):
            left_out.append((row.settings.split.kind, row.population, row.label(["draw"]), result))
        else:
            fitted[row] = result if _has_video(study, row) else _examples_only(result)
    if weights:
        _number_checkpoints(weights, [keys[row][1] for row in fitted])
    return StudyResults(
        tabulate(fitted, recording.units),
        list(fitted.values()),
        pd.DataFrame(left_out, columns=["split", "population", "label", "reason"]),
        known,
    )


def _scores_file(key: str) -> Path:
    return scratch_dir() / "scores" / f"{key}.npz"


def _has_video(study: Study, row: Row) -> bool:
    return row.population in study.video and not (row.tested_on or row.settings.population.shuffle)


def _is_enough(result: Result | str | None, with_video: bool) -> bool:
    if not isinstance(result, Result):
        return False
    return not with_video or len(result.frame) >= min(VIDEO_FRAMES, len(result.table))


def _examples_only(result: Result) -> Result:
    kept = np.isin(result.frame, example_frames(result.table.index.to_numpy()))
    return replace(result, frame=result.frame[kept], image=result.image[kept])


def _number_checkpoints(folder: Path, keys: list[str]) -> None:
    """Name them by row. Rows of one fit share its file."""
    for row, key in enumerate(keys):
        (folder / f"checkpoint-{row}.npz").hardlink_to(folder / f"{key}.npz")
    for key in set(keys):
        (folder / f"{key}.npz").unlink()


def _run(
    name: str, jobs: list[Job], recording: Recording, data_key: str
) -> Iterator[tuple[str, dict[str, Result | str]]]:
    """Each job's key and results, as it finishes."""
    if not jobs:
        return
    # Longest first, so that no worker is left with a long one when the others have finished.
    jobs = sorted(jobs, key=partial(_rough_cost, recording.units), reverse=True)
    calls = [
        partial(run_job, job, data_key=data_key, code=code_key(job.settings.decoder.module))
        for job in jobs
    ]
    widths = [job.settings.options.width for job in jobs if job.settings.decoder.runs_on == "gpu"]
    with progress(name, len(jobs)) as bar:
        for results in run_all(calls, recording, widths):
            yield next(iter(results)), results
            bar.update()


def _rough_cost(units: pd.DataFrame, job: Job) -> tuple[bool, bool, int]:
    slow = job.settings.decoder.name in ("paper", "receptive-field")
    cells = job.settings.population.cells or len(pool_of(units, job.settings.population))
    return slow, job.settings.split.holds_out_clips, cells * (1 + len(job.transfers))


def _data_key(recording: Recording) -> str:
    """Everything in one stimulus's recording that a result can depend on."""
    units, validity = recording.units, recording.validity
    return fingerprint(
        recording.counts,
        recording.movie,
        *((validity.mask, validity.group) if validity else ()),
        *(part for trace in recording.behaviour.items() for part in trace),
        units.filter(["area", "session"]).to_csv(),
        [recording.frame_rate, recording.still_images, recording.simulated, str(recording.framing)],
        [recording.name, recording.bins],
    )
