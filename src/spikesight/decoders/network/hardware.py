"""What the network runs on, and which shortcuts that allows."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import torch

from ...util.errors import TrainingError

# Up to this width, a step's operations are too small to gain much from more threads.
ONE_THREAD_WIDTH = 1 / 8
OLDER = "Install the build for CUDA 12.6, from https://download.pytorch.org/whl/cu126."


@dataclass(frozen=True)
class Hardware:
    """A device and its shortcuts: bfloat16, a `torch.compile` backend, and a CUDA graph."""

    device: torch.device
    bf16: bool = False
    compiler: str | None = None
    graph: bool = False

    @classmethod
    def best(cls) -> Self:
        device = best_device()
        if device.type == "cpu" or not torch.cuda.is_bf16_supported(including_emulation=False):
            return cls(device, graph=device.type == "cuda")
        return cls(device, bf16=True, compiler="inductor", graph=True)


def best_device() -> torch.device:
    gpus, _ = usable_gpus()
    return torch.device("cuda", gpus[0]) if gpus else torch.device("cpu")


def usable_gpus() -> tuple[list[int], str]:
    """The GPUs that this build of torch can run on, and a sentence that says what is used."""
    cuda, on_cpu = torch.cuda, "Networks train on the CPU"
    if torch.version.cuda is None and not cuda.is_available():
        return [], f"{on_cpu}: torch {torch.__version__} is built without CUDA."
    if not cuda.device_count():
        return [], f"{on_cpu}: no GPU is visible."
    if not cuda.is_available():
        return [], f"{on_cpu}: the GPU's driver is too old for CUDA {torch.version.cuda}. {OLDER}"
    built = [
        int(found[1]) for name in cuda.get_arch_list() if (found := re.match(r"sm_(\d+)", name))
    ]
    capabilities = map(cuda.get_device_capability, range(cuda.device_count()))
    gpus = [n for n, (a, b) in enumerate(capabilities) if 10 * a + b >= min(built, default=0)]
    if not gpus:
        return [], f"{on_cpu}: this torch has no kernels for {cuda.get_device_name(0)}. {OLDER}"
    return gpus, f"Networks train on {cuda.get_device_name(gpus[0])}; {len(gpus)} usable."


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
