"""What the network runs on, and which shortcuts that allows."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Self

import torch

from ...util.errors import TrainingError

# Up to this width, a step's operations are too small to gain much from more threads.
ONE_THREAD_WIDTH = 1 / 8


@dataclass(frozen=True)
class Hardware:
    """A device, whether it multiplies in bfloat16, and its `torch.compile` backend, if any."""

    device: torch.device
    bf16: bool = False
    compiler: str | None = None

    @classmethod
    def best(cls) -> Self:
        device = best_device()
        if device.type == "cpu" or not torch.cuda.is_bf16_supported(including_emulation=False):
            return cls(device)
        return cls(device, bf16=True, compiler=working_compiler(device))


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@cache
def working_compiler(device: torch.device, backend: str = "inductor") -> str | None:
    """`backend`, if it can build a kernel here. It needs Triton, a C compiler and its headers."""
    try:
        torch.compile(lambda x: x * x + 1, backend=backend)(torch.ones(8, device=device))
    except RuntimeError as error:
        cause = str(error).partition("\n\n")[0]
        warnings.warn(f"Training without torch.compile, which is slower: {cause}", stacklevel=1)
        return None
    return backend


@contextmanager
def torch_settings(device: torch.device, width: float) -> Iterator[None]:
    """Set torch's global options for the network, and give them and its random state back after.

    The number of threads changes the order of sums, and so the trained weights. It therefore
    follows the network's width, not the share of the cores that this process was given.
    """
    threads, tuning = torch.get_num_threads(), torch.backends.cudnn.benchmark
    on_gpu = device.type == "cuda"
    if not on_gpu:
        torch.set_num_threads(1 if width <= ONE_THREAD_WIDTH else _cores())
    torch.backends.cudnn.benchmark = True
    try:
        with torch.random.fork_rng(devices=[device] if on_gpu else []):
            yield
    finally:
        torch.set_num_threads(threads)
        torch.backends.cudnn.benchmark = tuning


def _cores() -> int:
    # On Linux, a batch job may be confined to some of the machine's cores.
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def memory_advice() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        # torch's CPU allocator raises a plain RuntimeError.
        exhausted = isinstance(error, torch.OutOfMemoryError | MemoryError)
        if not exhausted and "DefaultCPUAllocator" not in str(error):
            raise
        raise TrainingError(
            "The network does not fit in memory. Lower its `width`, `output_size` or "
            "`batch_size`, use fewer cells or a shorter window, or run fewer fits at once."
        ) from None
