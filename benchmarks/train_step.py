"""Time one training step of the published network against its literal form.

    python benchmarks/train_step.py [--width W] [--cells N] [--size N] [--steps N]

Needs only torch and numpy. On a GPU it runs the paper's network; on a CPU, a narrowed one.
The inputs are random numbers, which take as long to train on as spikes do.
"""

import argparse
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))

from spikesight.decoders.network.hardware import Hardware, torch_settings
from spikesight.decoders.network.network import (
    Architecture,
    DoublingConv,
    Network,
    fastest_doubling,
)
from spikesight.decoders.network.settings import NetworkSettings
from spikesight.decoders.network.step import ADAM_EPSILON, TrainingStep
from spikesight.decoders.network.training import shuffled_batches

ROUNDS = 5


def literal_step(shape, responses, frames, settings, hardware):
    """The baseline: upsample then convolve, in eager float32, with torch's ordinary Adam."""
    network = Network(shape, DoublingConv).to(hardware.device)
    optimiser = torch.optim.Adam(network.parameters(), settings.learning_rate, eps=ADAM_EPSILON)
    responses = torch.from_numpy(responses).to(hardware.device)
    frames = torch.from_numpy(frames).to(hardware.device)

    def step(rows):
        optimiser.zero_grad()
        loss = F.mse_loss(network(responses[rows]), frames[rows] / 255)
        loss.backward()
        optimiser.step()
        return loss.detach()

    return step


def fast_step(shape, responses, frames, settings, hardware):
    network = Network(shape, fastest_doubling(hardware.device))
    return TrainingStep(
        network, responses, frames, settings.batch_size, settings.learning_rate, hardware
    )


def measure(name, build, batches):
    """Print a row of the table, and return the median round's seconds per step."""
    if batches.is_cuda:
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    torch.manual_seed(0)
    start = time.perf_counter()
    step = build()
    for rows in batches[:3]:
        step(rows).item()
    set_up = time.perf_counter() - start
    rounds = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        for rows in batches:
            loss = step(rows)
        loss = loss.item()  # waits for the device
        rounds.append((time.perf_counter() - start) / len(batches))
    seconds = statistics.median(rounds)
    row = f"{name:8} {seconds * 1e3:8.2f} ms a step, set-up {set_up:.1f} s, last loss {loss:.4f}"
    if batches.is_cuda:
        row += (
            f", {torch.cuda.memory_reserved() / 1e9:.2f} GB held"
            f" ({torch.cuda.max_memory_allocated() / 1e9:.2f} GB at the peak, with set-up)"
        )
    print(row, flush=True)
    return seconds


def main():
    hardware = Hardware.best()
    on_gpu = hardware.device.type == "cuda"
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--width", type=float, default=1.0 if on_gpu else 1 / 8)
    parser.add_argument("--cells", type=int, default=2015)
    parser.add_argument("--size", type=int, default=256, help="side of the frames, in pixels")
    parser.add_argument("--steps", type=int, default=100 if on_gpu else 2, help="in each round")
    args = parser.parse_args()

    settings = NetworkSettings(width=args.width)
    shape = Architecture.of(settings, args.cells, (args.size, args.size))
    rows = args.steps * settings.batch_size
    rng = np.random.default_rng(0)
    responses = rng.poisson(2, (rows, args.cells)).astype(np.float32) / 10
    frames = rng.integers(0, 256, (rows, *shape.frame), np.uint8)
    batches = shuffled_batches(rows, settings.batch_size).to(hardware.device)
    job = (shape, responses, frames, settings, hardware)

    with torch_settings(hardware.device, args.width):
        where = torch.cuda.get_device_name() if on_gpu else f"{torch.get_num_threads()} CPU threads"
        print(
            f"{where}, torch {torch.__version__}, bf16: {hardware.bf16}, "
            f"compiler: {hardware.compiler}\n"
            f"width {args.width:g}, {args.cells} cells, frames of {args.size} pixels a side"
        )
        fast = measure("fast", lambda: fast_step(*job), batches)
        torch.backends.cuda.matmul.allow_tf32 = True
        literal = measure("literal", lambda: literal_step(*job), batches)
    print(f"The fast step is {literal / fast:.2f} times as fast as the literal one.")


if __name__ == "__main__":
    main()
