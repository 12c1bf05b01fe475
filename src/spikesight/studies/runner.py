"""Run a study's rows, fitting only what no study has fitted before."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed
from tqdm import tqdm

from ..data.recording import Recording
from ..util.files import scratch_dir
from ..util.fingerprint import fingerprint
from .backends import backend
from .definition import Study
from .jobs import Finished, Job, run_job
from .outcome import Outcome, StudyResults
from .plan import Row
from .table import tabulate


class FitStore:
    """Finished fits on disk, named by a key of their settings, data and code."""

    def __init__(self) -> None:
        self.folder = scratch_dir() / "fits"

    def outcome(self, key: str) -> Path:
        return self.folder / f"{key}.npz"

    def video(self, key: str) -> Path:
        return self.folder / f"{key}.video.npz"

    def weights(self, key: str) -> Path:
        return self.folder / f"{key}.checkpoint.npz"

    def add(self, finished: Finished) -> None:
        job = finished.job
        if finished.checkpoint:
            finished.checkpoint.save(self.weights(job.key))
        for key, outcome in finished.outcomes.items():
            if isinstance(outcome, Outcome):
                if key == job.key and job.video:
                    outcome.save(self.video(key))
                    outcome = outcome.examples_only()
                outcome.save(self.outcome(key))


def run_study(
    name: str, study: Study, rows: Sequence[Row], recording: Recording
) -> tuple[StudyResults, list[Path]]:
    """The results, and each fitted row's checkpoint if the study keeps weights."""
    store, data_key = FitStore(), _data_key(recording)
    keys, jobs = {}, dict[str, Job]()
    for row in (row for row in rows if not row.left_out):
        identity = row.identity(recording.units)
        key, own_key = fingerprint(data_key, identity), fingerprint(data_key, identity[:1])
        keys[row] = key, own_key
        needs_video = _has_video(study, row) and not store.video(key).exists()
        needs_weights = study.keep_weights and not store.weights(own_key).exists()
        if needs_video or needs_weights or not store.outcome(key).exists():
            job = jobs.setdefault(own_key, Job(own_key, row.settings))
            job.video |= needs_video
            job.keep_weights |= needs_weights
            if row.tested_on and row.is_transfer:
                job.transfers[key] = row.tested_on.settings

    refused = _run(name, list(jobs.values()), recording, data_key, store)
    reasons = {row: row.left_out or refused.get(keys[row][0], "") for row in rows}
    fitted = [row for row in rows if not reasons[row]]
    outcomes = [
        Outcome.load((store.video if _has_video(study, row) else store.outcome)(keys[row][0]))
        for row in fitted
    ]
    left_out = pd.DataFrame(
        [(r.settings.split.kind, r.population, r.label, why) for r, why in reasons.items() if why],
        columns=["split", "population", "label", "reason"],
    )
    print(f"{name}: {len(fitted)} results from {len(jobs)} new fits; {len(left_out)} left out")
    results = StudyResults(
        tabulate(fitted, outcomes, recording.units, study.timed), outcomes, left_out
    )
    return results, [store.weights(keys[row][1]) for row in fitted if study.keep_weights]


def _has_video(study: Study, row: Row) -> bool:
    return row.population in study.video and not (row.tested_on or row.settings.population.shuffle)


def _run(
    name: str, jobs: list[Job], recording: Recording, data_key: str, store: FitStore
) -> dict[str, str]:
    """Store each job's outcomes as it finishes, and return the reasons for those refused."""
    refused: dict[str, str] = {}
    if not jobs:
        return refused
    # Longest first, so that no worker is left with a long one when the others have finished.
    jobs = sorted(jobs, key=_rough_cost, reverse=True)
    with backend(jobs, recording):
        parallel = Parallel(return_as="generator_unordered", batch_size=1)
        running = parallel(
            delayed(run_job)(job, recording, data_key, fingerprint()) for job in jobs
        )
        for finished in tqdm(running, name, len(jobs), unit="fit", disable=None):
            store.add(finished)
            refused |= {key: why for key, why in finished.outcomes.items() if isinstance(why, str)}
    return refused


def _rough_cost(job: Job) -> tuple[bool, bool, int]:
    slow = job.settings.decoder_name in ("paper", "receptive-field")
    return slow, job.settings.split.holds_out_clips, len(job.transfers)


def _data_key(recording: Recording) -> str:
    """Everything in a recording that a fit can depend on."""
    units, validity = recording.units, recording.validity
    return fingerprint(
        recording.counts,
        recording.movie,
        *((validity.mask, validity.group) if validity else ()),
        *(part for trace in recording.behaviour.items() for part in trace),
        units.filter(["area", "session"]).to_csv(),
        [recording.frame_rate, recording.still_images, recording.simulated, str(recording.framing)],
    )
