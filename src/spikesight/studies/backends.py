"""Where a study's jobs run: local processes, one for each GPU, or a Dask cluster."""

import os
import pickle
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from filelock import FileLock, Timeout
from joblib import Parallel, delayed, parallel_config

from ..data.recording import Recording
from ..util.errors import InputError, TrainingError
from ..util.workers import worker_count

_claimed: list[Any] = []  # a worker's lock on its GPU, which lasts as long as the process


def run_all(
    calls: Sequence[Callable[[Recording], Any]], recording: Recording, widths: Sequence[float]
) -> Iterator[Any]:
    """What each call makes of the recording, as it finishes. `widths` are of their networks."""
    if address := os.environ.get("SPIKESIGHT_SCHEDULER"):
        yield from _on_cluster(calls, recording, address)
        return
    with local_workers(min(worker_count(), len(calls)), widths), warnings.catch_warnings():
        # joblib takes a worker that has grown, as by loading torch, for a leak. It loses no job.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        parallel = Parallel(return_as="generator_unordered", batch_size=1)
        yield from parallel(delayed(call)(recording) for call in calls)


def local_workers(workers: int, widths: Sequence[float]) -> Any:
    """A context that configures joblib."""
    if widths:
        from ..decoders.network.hardware import ONE_THREAD_WIDTH, usable_gpus

        gpus, reason = usable_gpus()
        print(reason, file=sys.stderr)
        if gpus:
            named = os.environ.get("CUDA_VISIBLE_DEVICES")
            devices = [named.split(",")[gpu] if named else str(gpu) for gpu in gpus]
            return one_process_each(devices[:workers])
        if max(widths) > ONE_THREAD_WIDTH:
            workers = 1  # a wide network takes every core by itself
    return parallel_config("loky", n_jobs=workers)


@contextmanager
def one_process_each(devices: Sequence[str]) -> Iterator[None]:
    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as locks,
        parallel_config("loky", n_jobs=len(devices), initializer=_claim, initargs=(devices, locks)),
    ):
        yield


def _claim(devices: Sequence[str], locks: str) -> None:
    """Take a GPU that no living worker holds, so that a replacement gets the one that fell idle."""
    for number, device in cycle(enumerate(devices)):
        lock = FileLock(Path(locks, str(number)))
        with suppress(Timeout):
            lock.acquire(timeout=0)
            _claimed.append(lock)
            os.environ["CUDA_VISIBLE_DEVICES"] = device
            return
        time.sleep(0.02)


def _on_cluster(
    calls: Sequence[Callable[[Recording], Any]], recording: Recording, address: str
) -> Iterator[Any]:
    if not find_spec("distributed"):
        raise InputError(
            "SPIKESIGHT_SCHEDULER needs Dask. Install it with `pip install '.[dask]'`."
        )
    from distributed import Client, KilledWorker, as_completed

    try:
        client = Client(address)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Start one, or unset "
            "SPIKESIGHT_SCHEDULER to use this machine."
        ) from None
    with client:
        # As a task, the recording stays with the scheduler, and so outlives every worker.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            shared = client.submit(pickle.loads, pickle.dumps(recording), pure=False)
        # Named, since Dask would otherwise hash each call.
        keys = [f"fit-{uuid4()}" for _ in calls]
        futures = (client.submit(f, shared, key=key) for f, key in zip(calls, keys, strict=True))
        for future in as_completed(list(futures)):
            try:
                yield future.result()
            except KilledWorker:
                raise TrainingError(
                    "One fit has outlived several workers. Give them more memory or a longer "
                    "walltime, and run again: finished fits are kept."
                ) from None
