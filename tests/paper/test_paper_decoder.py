import random
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from paper_support import gratings

from spikesight.decoders.base import Run
from spikesight.decoders.network import training
from spikesight.decoders.network.decoder import NetworkDecoder
from spikesight.decoders.network.network import Architecture
from spikesight.decoders.network.settings import NetworkSettings
from spikesight.util.errors import TrainingError, UnsupportedFit
from spikesight.util.files import read_arrays, write_arrays

TINY = NetworkSettings(width=1 / 64, epochs=4)


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    """Only there is training repeatable to the last bit."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def test_a_short_training_decodes_new_responses():
    data, test = gratings(rows=160), gratings(seed=1)
    settings = NetworkSettings(width=1 / 32, epochs=15, learning_rate=0.005)
    decoder = NetworkDecoder.fit(data, settings, Run(0))
    error = np.mean((decoder.predict(test.responses) - test.frames / 255) ** 2)
    assert error < 0.3 * np.mean((data.frames.mean(axis=0) / 255 - test.frames / 255) ** 2)


def test_a_reloaded_decoder_predicts_the_same_and_each_row_on_its_own(tmp_path):
    data = gratings(frame=(30, 70), lags=2)
    decoder = NetworkDecoder.fit(data, replace(TINY, last_kernels=(3,)), Run(0))
    frames = decoder.predict(data.responses)
    assert (frames.shape, frames.dtype) == ((40, 30, 70), np.float32)
    write_arrays(tmp_path / "state.npz", decoder.state())
    reloaded = NetworkDecoder.from_state(read_arrays(tmp_path / "state.npz"))
    np.testing.assert_array_equal(reloaded.predict(data.responses), frames)
    np.testing.assert_allclose(reloaded.predict(data.responses[17:18])[0], frames[17], atol=1e-4)
    assert np.abs(frames[17] - frames[18]).max() > 1e-2
    assert reloaded.loss_curve().shape == (4,)


def test_missing_counts_become_the_training_mean():
    data = gratings()
    data.responses[:, 0, 0] = [np.nan, 1, 3, np.nan] * 10
    filled = replace(data, lazy_responses=np.nan_to_num(data.responses, nan=2))
    np.testing.assert_array_equal(
        NetworkDecoder.fit(data, TINY, Run(0)).predict(data.responses),
        NetworkDecoder.fit(filled, TINY, Run(0)).predict(filled.responses),
    )


def test_the_seed_alone_decides_the_result_and_the_callers_state_is_kept():
    def global_state():
        numpy_state = np.random.get_state()  # noqa: NPY002
        return torch.get_rng_state().numpy(), numpy_state, random.getstate()

    data, states = gratings(), []
    original = torch.get_num_threads()
    try:
        for threads in (1, 2):
            torch.set_num_threads(threads)
            torch.manual_seed(threads)
            before = global_state()
            decoder = NetworkDecoder.fit(data, TINY, Run(5))
            states.append({**decoder.state(), "frames": decoder.predict(data.responses)})
            np.testing.assert_equal(global_state(), before)
            assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(original)
    np.testing.assert_equal(*states)
    assert NetworkDecoder.fit(data, TINY, Run(6)).losses[0] != states[0]["losses"][0]


KILLED_IN_EPOCH_3 = """
import os, signal, sys
from pathlib import Path
from paper_support import gratings
from spikesight.decoders.base import Run
from spikesight.decoders.network import training
from spikesight.decoders.network.decoder import NetworkDecoder
from spikesight.decoders.network.settings import NetworkSettings

def progress(done, epochs, loss):
    if done == 2:
        training.SAVE_EVERY_SECONDS = 1e9  # so that the third epoch is lost
    if done == 3:
        os.kill(os.getpid(), signal.SIGKILL)

training.SAVE_EVERY_SECONDS = 0
NetworkDecoder.fit(gratings(), {settings}, Run(0, Path(sys.argv[1]), progress))
"""


def test_a_killed_training_resumes_to_the_same_weights(tmp_path):
    resume = tmp_path / "resume.npz"
    script = KILLED_IN_EPOCH_3.format(settings=TINY)
    run = subprocess.run([sys.executable, "-c", script, resume], cwd=Path(__file__).parent)
    assert run.returncode == -signal.SIGKILL
    reports = []
    resumed = NetworkDecoder.fit(gratings(), TINY, Run(0, resume, lambda *x: reports.append(x)))
    unbroken = NetworkDecoder.fit(gratings(), TINY, Run(0))
    assert reports == [(3, 4, unbroken.losses[2]), (4, 4, unbroken.losses[3])]
    np.testing.assert_equal(resumed.state(), unbroken.state())


def test_a_quick_training_saves_nothing(tmp_path):
    NetworkDecoder.fit(gratings(), TINY, Run(0, tmp_path / "resume.npz"))
    assert not list(tmp_path.iterdir())


@given(st.integers(2, 100), st.integers(0, 100))
def test_batches_are_full_and_hold_every_row(batch_size, more):
    rows = batch_size + more
    batches = training.shuffled_batches(rows, batch_size)
    assert batches.shape == (-(-rows // batch_size), batch_size)
    assert batches.unique().tolist() == list(range(rows))
    assert all(len(batch.unique()) == batch_size for batch in batches)


@pytest.mark.parametrize(
    ("steps", "momentum", "mean", "deviation"),
    [(400 * 3200 // 16, 0.01, 0, 1), (400, 0.1, 0.5, 0.3)],
)
def test_only_short_runs_start_otherwise_than_published(steps, momentum, mean, deviation):
    frames = np.tile(np.uint8([51, 204]), (4, 4, 2))
    shape = Architecture.of(TINY, 3, (4, 4))
    last = training.untrained_network(shape, frames, steps, torch.device("cpu")).autoencoder[-1]
    found = (last.momentum, last.bias.item(), last.weight.item())
    assert found == pytest.approx((momentum, mean, deviation))


def test_fewer_frames_than_a_batch():
    assert np.isfinite(NetworkDecoder.fit(gratings(rows=2), TINY, Run(0)).losses).all()
    with pytest.raises(UnsupportedFit, match="at least 2 training frames"):
        NetworkDecoder.fit(gratings(rows=1), TINY, Run(0))


def test_divergence_stops_with_advice_and_is_not_saved(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "SAVE_EVERY_SECONDS", 0)
    with pytest.raises(TrainingError, match=r"epoch 1\. Lower its `learning_rate`"):
        NetworkDecoder.fit(
            gratings(), replace(TINY, learning_rate=1e30), Run(0, tmp_path / "resume.npz")
        )
    assert not list(tmp_path.iterdir())


def test_exhausted_memory_stops_with_advice(monkeypatch):
    # An allocation that no system grants, whatever its rules on overcommitting.
    monkeypatch.setattr(training, "TrainingStep", lambda *_: torch.empty(2**58))
    with pytest.raises(TrainingError, match=r"does not fit in memory.*`width`"):
        NetworkDecoder.fit(gratings(), TINY, Run(0))


def test_long_training_says_how_long_it_will_take(monkeypatch, capsys):
    clock = iter(range(10**6))
    monkeypatch.setattr(training.time, "monotonic", lambda: 3.0 * next(clock))
    for steps, expected in ((100, ""), (36_000, "This network will take about 5 hours on cpu.\n")):
        forecast = training.Forecast(steps, torch.device("cpu"))
        for _ in range(20):
            forecast.count(torch.zeros(()))
        assert capsys.readouterr().err == expected
