"""Epochs of training, which can be interrupted and resumed."""

import math
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from ...util.errors import TrainingError, UnsupportedFit
from ...util.files import members, read_arrays, write_arrays
from ..base import Progress
from .hardware import Hardware, memory_advice, torch_settings
from .network import MOMENTUM, Architecture, Network, fastest_doubling
from .settings import NetworkSettings
from .step import TrainingStep

SAVE_EVERY_SECONDS = 60.0
TIMED_STEPS, LONG_SECONDS = (2, 8), 120.0  # the first steps are slower
SHORT_RUN_STEPS = 4000
CHECKED_STEPS, AGREEMENT = 4, 0.25


def train(
    shape: Architecture,
    responses: np.ndarray,
    frames: np.ndarray,
    settings: NetworkSettings,
    seed: int,
    resume: Path | None = None,
    progress: Progress | None = None,
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The network's weights by name, and each epoch's loss. `responses` is (rows, inputs)."""
    rows = len(responses)
    if rows < 2:
        raise UnsupportedFit(
            f"The network needs at least 2 training frames, and has {rows}. Hold out fewer."
        )
    batch_size = min(settings.batch_size, rows)
    steps = settings.epochs * math.ceil(rows / batch_size)
    hardware = Hardware.best()
    with memory_advice(), torch_settings(hardware.device, shape.width):
        _claim_memory(shape, hardware.device)

        def new_step(chosen: Hardware) -> TrainingStep:
            _reseed(seed, 0, chosen.device)
            network = untrained_network(shape, frames, steps, chosen.device)
            rate = settings.learning_rate
            return TrainingStep(network, responses, frames, batch_size, rate, chosen)

        step = checked_step(new_step, hardware)
        losses = _restore(step, resume) if resume and resume.exists() else []
        forecast = Forecast(steps - len(losses) * math.ceil(rows / batch_size), hardware.device)
        saved = time.monotonic()
        for epoch in range(len(losses) + 1, settings.epochs + 1):
            _reseed(seed, epoch, hardware.device)
            batches = shuffled_batches(rows, batch_size).to(hardware.device)
            total = torch.zeros((), device=hardware.device)
            for batch in batches:
                total += step(batch)
                forecast.count(total)
            losses.append(total.item() / len(batches))
            if not math.isfinite(losses[-1]):
                raise _divergence(epoch, settings)
            if resume and time.monotonic() - saved >= SAVE_EVERY_SECONDS:
                write_arrays(resume, {**step.state(), "losses": losses})
                saved = time.monotonic()
            if progress:
                progress(epoch, settings.epochs, losses[-1])
        weights = members(step.state(("network",)), "network")
    # The loss has seen neither the last update nor batch normalisation's running statistics.
    if not all(np.isfinite(array).all() for array in weights.values()):
        raise _divergence(settings.epochs, settings)
    return weights, np.array(losses)


class Forecast:
    """Times the first few steps, and says how long the rest will take if that is long."""

    def __init__(self, steps: int, device: torch.device) -> None:
        self.steps, self.device, self.done, self.start = steps, device, 0, 0.0

    def count(self, loss: torch.Tensor) -> None:
        self.done += 1
        if self.done not in TIMED_STEPS:
            return
        loss.item()  # waits for a GPU to finish
        elapsed, self.start = time.monotonic() - self.start, time.monotonic()
        seconds = elapsed * self.steps / (TIMED_STEPS[1] - TIMED_STEPS[0])
        if self.done == TIMED_STEPS[1] and seconds > LONG_SECONDS:
            length = (
                f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:.0f} hours"
            )
            print(f"This network will take about {length} on {self.device}.", file=sys.stderr)


def checked_step(new_step: Callable[[Hardware], TrainingStep], fast: Hardware) -> TrainingStep:
    """The `fast` step if it works on this machine and learns as the plain one does, or else that.

    Compiled dropout draws other random numbers, so the two can agree only roughly.
    """
    plain = Hardware(fast.device)
    if fast == plain:
        return new_step(plain)
    expected = _first_steps(new_step(plain))
    try:
        step = new_step(fast)
        if np.allclose(_first_steps(step), expected, rtol=AGREEMENT, atol=0):
            return step
        cause = "its first steps differ from plain ones"
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # compilers and drivers fail in many ways
        cause = " ".join(str(error).partition("\n\n")[0].split())
    warnings.warn(f"Training the plain way, as the fast one failed here: {cause}", stacklevel=1)
    return new_step(plain)


def _first_steps(step: TrainingStep) -> list[float]:
    """The mean loss of a few steps, and how far they move the weights. They are then undone."""
    before = step.state()
    loss = np.mean([step(step.rows).item() for _ in range(CHECKED_STEPS)])
    after = step.state(("network",))
    moved = sum(np.abs(after[f"network/{n}"] - before[f"network/{n}"]).sum() for n in step.weights)
    step.load(before)
    return [float(loss), float(moved)]


def shuffled_batches(rows: int, batch_size: int) -> torch.Tensor:
    """Every row, in random order, as (batches, batch_size).

    Compiled code needs batches of one size, so the last is filled up with rows of the first.
    """
    order = torch.randperm(rows)
    return torch.cat([order, order[: -rows % batch_size]]).view(-1, batch_size)


def untrained_network(
    shape: Architecture, frames: np.ndarray, steps: int, device: torch.device
) -> Network:
    """The published starting point, unless there are too few `steps` to recover from it."""
    doubling = fastest_doubling(device)
    if steps >= SHORT_RUN_STEPS:
        return Network(shape, doubling)
    # Predictions use running statistics that average about 1 / momentum steps. If those are a
    # large part of the run, they describe weights that have since changed.
    network = Network(shape, doubling, min(MOMENTUM * SHORT_RUN_STEPS / steps, 0.5))
    # Adam takes about 1 / learning rate steps just to bring the output into the frames' range.
    sample = frames[:: math.ceil(len(frames) / 64)] / 255
    network.start_at(sample.mean(), sample.std())
    return network


def _reseed(seed: int, epoch: int, device: torch.device) -> None:
    """The random state follows from the epoch, so a resumed run draws what an unbroken one does."""
    derived = int(np.random.SeedSequence([seed, epoch]).generate_state(1)[0])
    torch.default_generator.manual_seed(derived)
    if device.type == "cuda":
        torch.cuda.manual_seed(derived)


def _restore(step: TrainingStep, path: Path) -> list[float]:
    state = read_arrays(path)
    step.load(state)
    return state["losses"].tolist()


def _claim_memory(shape: Architecture, device: torch.device) -> None:
    """Ask for the weights, their gradients and Adam's two averages in one piece.

    Linux refuses one request larger than its memory, but grants many small ones and then kills.
    """
    if device.type == "cpu":
        with torch.device("meta"):
            parameters = sum(p.numel() for p in Network(shape).parameters())
        torch.empty(4, parameters)


def _divergence(epoch: int, settings: NetworkSettings) -> TrainingError:
    return TrainingError(
        f"The network's loss or weights stopped being finite in epoch {epoch}. Lower its "
        f"`learning_rate` from {settings.learning_rate:g}, and check that the responses are "
        "spike counts."
    )
