"""The step that a GPU runs, run on the CPU against plain Adam on the literal network."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from paper_support import gratings
from torch._dynamo.testing import CompileCounter

from spikesight.decoders.network.hardware import Hardware, usable_gpus
from spikesight.decoders.network.network import (
    Architecture,
    DoublingConv,
    FoldedConv,
    GpuFoldedConv,
    Network,
)
from spikesight.decoders.network.settings import NetworkSettings
from spikesight.decoders.network.step import TrainingStep
from spikesight.decoders.network.training import checked_step
from spikesight.util.files import members

pytestmark = pytest.mark.slow
CPU = torch.device("cpu")
BATCHES = torch.arange(40).view(5, 8)
MATRICES = ("first.weight", "dense.3.weight", "dense.7.weight")


def problem(doubling, dtype, units=12):
    """A network without dropout, whose masks differ between memory layouts, and its data."""
    data = gratings(frame=(64, 64), units=units)
    torch.manual_seed(0)
    network = Network(Architecture.of(NetworkSettings(width=1 / 64), units, (64, 64)), doubling)
    for layer in network.modules():
        if isinstance(layer, torch.nn.Dropout):
            layer.p = 0.0
    return network.to(dtype), torch.tensor(data.responses[:, 0], dtype=dtype).numpy(), data.frames


def fast(hardware, dtype=torch.float32, doubling=GpuFoldedConv, units=12):
    return TrainingStep(*problem(doubling, dtype, units), 8, 1e-3, hardware)


def plain_adam(dtype, batches=BATCHES):
    network, responses, frames = problem(DoublingConv, dtype)
    responses, frames = torch.tensor(responses), torch.tensor(frames, dtype=dtype) / 255
    optimiser = torch.optim.Adam(network.parameters(), 1e-3, eps=1e-7)
    losses = []
    for rows in batches:
        optimiser.zero_grad()
        loss = F.mse_loss(network(responses[rows]), frames[rows])
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses, {name: tensor.numpy() for name, tensor in network.state_dict().items()}


@pytest.mark.parametrize(("compiler", "doubling"), [(None, FoldedConv), ("eager", GpuFoldedConv)])
def test_steps_equal_plain_adam_on_the_literal_network(compiler, doubling):
    expected_losses, expected = plain_adam(torch.float64)
    step = fast(Hardware(CPU, compiler=compiler), torch.float64, doubling)
    np.testing.assert_allclose([step(rows).item() for rows in BATCHES], expected_losses, 1e-9)
    weights = members(step.state(), "network")
    assert weights.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(weights[name], expected[name], 0, 1e-7, err_msg=name)


def test_bf16_follows_float32_and_keeps_exact_weights():
    _, start = plain_adam(torch.float32, [])
    expected_losses, expected = plain_adam(torch.float32)
    step = fast(Hardware(CPU, bf16=True, compiler="aot_eager"))
    losses = [step(rows).item() for rows in BATCHES]
    # Rounding differences grow from step to step.
    np.testing.assert_allclose(losses[0], expected_losses[0], 0.01)
    np.testing.assert_allclose(losses, expected_losses, 0.1)
    weights = members(step.state(), "network")
    for name in MATRICES:
        exact = torch.from_numpy(weights[name])
        assert not torch.equal(exact, exact.bfloat16().float())
        assert torch.equal(step.network.get_parameter(name), exact.bfloat16())
        moves = [(end[name] - start[name]).ravel() for end in (weights, expected)]
        assert np.corrcoef(moves)[0, 1] > 0.5


def test_bf16_copies_train_as_casting_at_every_step_does():
    casting, copying = (fast(Hardware(CPU, True, compiler)) for compiler in (None, "aot_eager"))
    for rows in BATCHES[:2]:
        np.testing.assert_allclose(copying(rows), casting(rows), 1e-3)
    copied, cast = (members(step.state(), "network") for step in (copying, casting))
    for name in MATRICES:
        assert np.abs(copied[name] - cast[name]).mean() < 1e-5  # a step moves about 1e-3


@pytest.mark.parametrize("hardware", [Hardware(CPU), Hardware(CPU, True, "aot_eager")])
def test_neither_warming_up_nor_reloading_alters_training(hardware):
    unbroken, before, after = fast(hardware), fast(hardware), fast(hardware)
    for rows in BATCHES:
        unbroken(rows)
    before.warm_up()
    for rows in BATCHES[:2]:
        before(rows)
    after.load(before.state())
    for rows in BATCHES[2:]:
        after(rows)
    np.testing.assert_equal(after.state(), unbroken.state())


def test_fits_with_other_cell_counts_share_compiled_code():
    torch.compiler.reset()
    counter, graphs = CompileCounter(), []
    hardware = Hardware(CPU, bf16=True, compiler=counter)
    for units in (12, 17, 30):
        step = fast(hardware, units=units)
        for rows in BATCHES[:2]:
            step(rows)
        graphs.append(counter.frame_count)
    # One unbroken graph for the network, and at most one update for each dense matrix.
    assert 2 <= graphs[0] <= 4
    assert graphs == graphs[:1] * 3


def test_a_fast_step_that_agrees_is_kept_and_starts_untrained():
    step = checked_step(fast, Hardware(CPU, bf16=True, compiler="aot_eager"))
    assert step.copies
    assert step(BATCHES[0]).item() == pytest.approx(plain_adam(torch.float32)[0][0], rel=0.01)


def broken(graph, inputs):
    raise FileNotFoundError("no C compiler")


def wrong(graph, inputs):
    return lambda *values: [3 * output for output in graph(*values)]


@pytest.mark.parametrize(("compiler", "cause"), [(broken, "no C compiler"), (wrong, "differ")])
def test_a_fast_step_that_fails_or_disagrees_gives_way_to_the_plain_one(compiler, cause):
    torch.compiler.reset()
    with pytest.warns(UserWarning, match=f"the plain way.*{cause}"):
        step = checked_step(fast, Hardware(CPU, compiler=compiler))
    losses = [step(rows).item() for rows in BATCHES]
    np.testing.assert_allclose(losses, plain_adam(torch.float32)[0], 1e-3)


@pytest.mark.parametrize(
    ("driver", "capabilities", "usable", "said"),
    [
        (False, [(9, 0)] * 4, [], "driver is too old.*cu126"),
        (True, [(7, 0)], [], "no kernels for Card.*cu126"),
        (True, [(7, 0), (8, 6)], [1], "train on Card"),
        (False, [], [], "no GPU is visible"),
    ],
)
def test_only_gpus_that_torch_can_run_on_are_used(monkeypatch, driver, capabilities, usable, said):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: driver)
    monkeypatch.setattr(torch.cuda, "device_count", capabilities.__len__)
    monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Card")
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_80", "compute_120"])
    gpus, reason = usable_gpus()
    assert gpus == usable and re.search(said, reason)


def test_the_benchmark_needs_only_torch_and_numpy():
    script = Path(__file__).parents[2] / "benchmarks" / "train_step.py"
    absent = ["pandas", "scipy", "skimage", "joblib", "pydantic", "tqdm", "PIL", "h5py"]
    launch = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({absent})); "
        "runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    )
    options = ["--width", "0.01", "--size", "64", "--cells", "5", "--steps", "1"]
    run = subprocess.run(
        [sys.executable, "-c", launch, script, *options], capture_output=True, text=True
    )
    assert "times as fast as the literal one" in run.stdout, run.stderr
