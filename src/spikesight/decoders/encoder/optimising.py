"""What the encoder's and the inverses' gradient descents share."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor
from torch.nn import functional

from ...util.interruption import stop_if_interrupted


@contextmanager
def one_thread() -> Iterator[None]:
    """The steps are too small to gain much from more, and results would follow their number."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # Gaussian tails underflow, which is very slow on a CPU
    try:
        with torch.enable_grad():
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


def products(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b.T`. On AMD's processors, oneDNN is twice as fast as torch's default."""
    if torch.backends.mkldnn.is_available():
        a = a.contiguous().to_mkldnn()
    return functional.linear(a, b.contiguous()).to_dense()


def descent(
    optimiser: torch.optim.Optimizer, rate: float, steps: int, warm_up: int = 1
) -> Iterator[None]:
    """Loop over this and compute the gradient. It takes the steps, at a rate that falls to 0."""
    for step in range(steps):
        stop_if_interrupted()
        optimiser.param_groups[0]["lr"] = rate * min((step + 1) / warm_up, 1 - step / steps)
        optimiser.zero_grad()
        yield
        optimiser.step()
