"""Where a study's jobs run: local processes, one for each GPU, or a Dask cluster."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from importlib.util import find_spec
from multiprocessing import Manager
from queue import Queue

from joblib import parallel_config

from ..data.recording import Recording
from ..util.errors import InputError
from ..util.workers import worker_count
from .jobs import Job


def backend(jobs: Sequence[Job], recording: Recording) -> AbstractContextManager[object]:
    """Configure joblib for these jobs."""
    if address := os.environ.get("SPIKESIGHT_SCHEDULER"):
        return _cluster(address, recording)
    workers = min(worker_count(), len(jobs))
    if networks := [job.settings.options for job in jobs if job.settings.decoder.runs_on == "gpu"]:
        from ..decoders.network.hardware import ONE_THREAD_WIDTH

        if devices := visible_gpus():
            return one_process_each(devices[:workers])
        if max(network.width for network in networks) > ONE_THREAD_WIDTH:
            workers = 1  # a wide network takes every core by itself
    return parallel_config("loky", n_jobs=workers)


def visible_gpus() -> list[str]:
    import torch

    count = torch.cuda.device_count()
    named = os.environ.get("CUDA_VISIBLE_DEVICES")
    return named.split(",")[:count] if named else [str(index) for index in range(count)]


@contextmanager
def one_process_each(devices: Sequence[str]) -> Iterator[None]:
    with Manager() as manager:
        free = manager.Queue()
        for device in devices:
            free.put(device)
        with parallel_config("loky", n_jobs=len(devices), initializer=_claim, initargs=(free,)):
            yield


def _claim(free: "Queue[str]") -> None:
    device = os.environ["CUDA_VISIBLE_DEVICES"] = free.get()
    free.put(device)  # to the back, so that a worker's replacement never waits


@contextmanager
def _cluster(address: str, recording: Recording) -> Iterator[None]:
    if not find_spec("distributed"):
        raise InputError(
            "SPIKESIGHT_SCHEDULER needs Dask. Install it with `pip install '.[dask]'`."
        )
    from distributed import Client

    try:
        client = Client(address)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Start one, or unset "
            "SPIKESIGHT_SCHEDULER to use this machine."
        ) from None
    # Workers may still be in a batch queue, so wait for the first however long it takes.
    client.wait_for_workers(1)
    with client, parallel_config("dask", n_jobs=-1, scatter=[recording]):
        yield
