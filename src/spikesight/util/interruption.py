"""Threads that stop on Ctrl-C. One left running inside torch would abort Python as it exits."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Event, local
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Output = TypeVar("Output")

_thread = local()


def in_threads(work: Callable[[Item], Output], items: Iterable[Item], n: int) -> list[Output]:
    """`work` on each item, in up to `n` threads, all of which have ended when this does."""
    items = list(items)
    if min(n, len(items)) <= 1:
        return [work(item) for item in items]
    stop = Event()
    pool = ThreadPoolExecutor(n, initializer=setattr, initargs=(_thread, "stop", stop))
    try:
        with _libraries().limit(limits=1, user_api="blas"):  # whose threads would fight with these
            return list(pool.map(work, items))
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


def stop_if_interrupted() -> None:
    """Call this between the steps of long work, so that its thread ends promptly."""
    if hasattr(_thread, "stop") and _thread.stop.is_set():
        raise KeyboardInterrupt
