import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import spikesight
from spikesight.data.dataset import prepare
from spikesight.data.images import mix, resample, shrink
from spikesight.data.settings import PopulationSettings, SplitSettings
from spikesight.data.validity import Validity
from spikesight.decoders.base import Run
from spikesight.decoders.checkpoint import Checkpoint
from spikesight.decoders.encoder.cells import poisson_gradient, poisson_loss
from spikesight.decoders.encoder.drive import drive
from spikesight.decoders.network.decoder import NetworkDecoder
from spikesight.decoders.ridge import PENALTIES, KernelRidgeDecoder, RidgeDecoder
from spikesight.decoders.template import _smooth
from spikesight.decoders.training import _threads
from spikesight.simulation import make_movie
from spikesight.util.workers import all_threads

pytestmark = pytest.mark.slow
DECODERS = ["template", "ridge", "kernel-ridge", "receptive-field", "paper"]
TINY = {"width": 1 / 64, "epochs": 1}
HELD_OUT = {"frames": range(4, 270, 9), "clips": range(100, 140)}


def tiny(decoder):
    return TINY if decoder == "paper" else {}


@pytest.mark.parametrize("split", HELD_OUT)
@pytest.mark.parametrize("decoder", DECODERS)
def test_test_pixels_change_no_prediction_and_a_checkpoint_reloads(small, tmp_path, decoder, split):
    frames = np.array(HELD_OUT[split])
    terms = {
        "decoder": decoder,
        "split": split,
        "test_frames": frames,
        "window": "0:2",
        **tiny(decoder),
    }
    first = spikesight.fit(small, **terms)
    movie = small.movie.copy()
    movie[frames] = np.random.default_rng(0).integers(0, 256, movie[frames].shape)
    second = spikesight.fit(replace(small, movie=movie), **terms)
    np.testing.assert_array_equal(first.image, second.image)
    assert first.scores["psnr"] != second.scores["psnr"]

    first.checkpoint.save(tmp_path / "checkpoint.npz")
    reloaded = Checkpoint.load(tmp_path / "checkpoint.npz")
    again = reloaded.reconstruct(0, reloaded.test_counts, frames)
    np.testing.assert_array_equal(again.clip(0, 1), first.image)
    # A frame's picture must not depend on which others are decoded with it.
    alone = reloaded.reconstruct(0, reloaded.test_counts, frames[5:6])
    np.testing.assert_allclose(alone[0], again[5], atol=1e-3)


@pytest.mark.parametrize("decoder", DECODERS)
def test_test_repeats_change_nothing_that_is_learned(small, decoder, monkeypatch):
    monkeypatch.setenv("SPIKESIGHT_SCRATCH_GB", "0")  # so that the second is really trained
    terms = {"decoder": decoder, "split": "clips+repeats", "max_folds": 1, **tiny(decoder)}
    counts = small.counts.copy()
    counts[1::2] = counts[1::2, ::-1]
    first, second = (
        spikesight.fit(replace(small, counts=c), **terms) for c in (small.counts, counts)
    )
    np.testing.assert_equal(*(result.checkpoint.decoders[0].state() for result in (first, second)))
    assert first.scores["psnr"] != second.scores["psnr"]


@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize("stills", [False, True])
def test_silent_cells_dropouts_and_odd_shapes_give_finite_pictures(small, decoder, stills):
    counts, valid = small.counts[:, :90].copy(), np.ones((4, 90, 80), bool)
    counts[:, :, :5] = 0
    valid[:, 30:50, 20:40] = valid[:, :, 41] = False
    awkward = spikesight.Recording(
        counts,
        small.units,
        small.movie[:90, :9, :23],
        Validity.per_unit(valid),
        still_images=stills,
    )
    result = spikesight.fit(awkward, decoder=decoder, gap=2, max_folds=1, **tiny(decoder))
    assert result.image.shape[1:] == (9, 23)
    assert np.isfinite(result.image).all()


@pytest.mark.parametrize("decoder", DECODERS[:4])
def test_a_population_with_no_spikes_gives_about_the_mean_frame(small, decoder):
    silent = replace(small, counts=np.zeros_like(small.counts))
    scores = spikesight.fit(silent, decoder=decoder, split="frames").scores
    assert scores["psnr"] == pytest.approx(scores["references"]["mean_frame"]["psnr"], abs=0.4)
    assert scores["p_value"] > 0.5


@pytest.mark.parametrize(("cells", "rbf"), [(12, False), (20, False), (80, False), (20, True)])
def test_ridge_equals_the_textbook_solution(small, cells, rbf):
    brief = replace(small, counts=small.counts[:, :72], movie=small.movie[:72], behaviour={})
    data = prepare(
        brief, PopulationSettings(cells=cells, window=(0, 0)), SplitSettings(kind="frames"), 0
    )
    train, test = fold = data.design.split.folds[0]
    decoder = (KernelRidgeDecoder if rbf else RidgeDecoder).fit(
        data.training_set(fold), None, Run()
    )
    decay, penalty = divmod(decoder.losses.argmin(), len(PENALTIES))

    roots = np.sqrt(data.test_counts.astype(float))
    z = (roots - roots[train].mean(axis=0)) / (roots[train].std(axis=0) + 1e-6) / cells**0.5
    kernel = (
        np.exp(-KernelRidgeDecoder.DECAYS[decay] * ((z[:, None] - z) ** 2).sum(axis=2))
        if rbf
        else z @ z.T
    )
    kernel = kernel - kernel[train].mean(axis=0)
    kernel = kernel - kernel[:, train].mean(axis=1, keepdims=True)
    pixels = brief.movie[train].reshape(len(train), -1) / 255
    gram = kernel[np.ix_(train, train)] + PENALTIES[penalty] * np.eye(len(train))
    expected = kernel[np.ix_(test, train)] @ np.linalg.solve(gram, pixels) + pixels.mean(axis=0)
    predicted = decoder.predict(data.test_counts[test, None]).reshape(expected.shape)
    assert np.abs(expected - pixels.mean(axis=0)).max() > 0.1
    np.testing.assert_allclose(predicted, expected, atol=0.01)


def test_template_smoothing_is_gaussian_process_regression():
    rng = np.random.default_rng(0)
    time, values = np.sort(rng.choice(80, 50, replace=False)), rng.normal(size=(50, 2))
    kernel, shares = np.exp(-np.abs(time[:, None] - time) / 7), np.array([0.1, 0.8])
    smooth = _smooth(values, time, 7, shares)
    for unit, share in enumerate(shares):
        weights = np.linalg.solve(share * kernel + (1 - share) * np.eye(50), values[:, unit])
        np.testing.assert_allclose(smooth[:, unit], share * kernel @ weights, atol=1e-5)


def test_mixing_frames_in_runs_is_a_matrix_product(monkeypatch):
    monkeypatch.setattr("spikesight.data.images.CHUNK", 7 * 20)
    rng = np.random.default_rng(0)
    frames = rng.integers(0, 256, (50, 4, 5), np.uint8)
    weights = rng.random((9, 50)) * (rng.random((9, 50)) < 0.1)
    np.testing.assert_allclose(
        mix(frames, weights), np.tensordot(weights, frames / 255, 1), atol=1e-5
    )


def test_thumbnails_keep_what_is_smooth():
    wave = 0.5 + 0.4 * np.cos(3 * np.pi * (np.arange(128) + 0.5) / 128)
    frames = np.rint(255 * np.tile(wave, (1, 64, 1))).astype(np.uint8)
    np.testing.assert_allclose(resample(shrink(frames), (64, 128)), frames / 255, atol=0.004)


@pytest.mark.parametrize("window", ["0:5", None])
def test_receptive_fields_reconstruct_unseen_footage_better_than_ridge(seeing, window):
    best, ridge = (
        spikesight.fit(seeing, window=window, max_folds=1, decoder=name).scores
        for name in ("auto", "ridge")
    )
    assert best["decoder"] == "receptive-field"
    assert best["psnr"] > ridge["psnr"] + 0.5
    assert best["ssim"] > max(ridge["ssim"], best["references"]["mean_frame"]["ssim"]) + 0.05


def test_planted_receptive_fields_are_found():
    """Linear cells with square receptive fields, a form that the model does not have."""
    rng, movie = np.random.default_rng(0), make_movie(720, 32, seed=3)
    centres = rng.integers(5, 27, (30, 2))
    light = np.stack(
        [movie[:, y - 2 : y + 3, x - 2 : x + 3].mean(axis=(1, 2)) for y, x in centres], 1
    )
    around = np.stack(
        [movie[:, y - 5 : y + 6, x - 5 : x + 6].mean(axis=(1, 2)) for y, x in centres], 1
    )
    contrast = np.roll((light - around) / (light - around).std(axis=0), 1, axis=0)
    counts = rng.poisson(np.maximum(1 + contrast, 0.05), (6, 720, 30))
    result = spikesight.fit(spikesight.read_recording(counts, movie=movie), max_folds=1)
    found = result.checkpoint.decoders[0].model.field[:, :2]
    assert np.median(np.hypot(*(found - centres).T)) < 1.5
    listed = result.receptive_fields.table[["y", "x"]].to_numpy()
    assert np.median(np.hypot(*(listed - centres).T)) < 1.5
    expected = result.encoders[0].predict(movie)[result.frame].ravel()
    assert np.corrcoef(expected, np.maximum(1 + contrast, 0.05)[result.frame].ravel())[0, 1] > 0.7


def test_the_narrowed_network_clearly_beats_the_mean_frame_on_the_example(request):
    data = request.config.rootpath / "data"
    terms = {"area": "VISp", "width": 1 / 16, "epochs": 8, "learning_rate": 0.0015}
    scores = spikesight.fit(
        data / "recording.npz", movie=data / "movie.npz", split="frames", decoder="paper", **terms
    ).scores
    assert scores["psnr"] > scores["references"]["mean_frame"]["psnr"] + 2
    assert scores["ssim"] > scores["references"]["mean_frame"]["ssim"] + 0.03


def test_finished_folds_of_a_network_survive_an_interruption(small, monkeypatch, tmp_path):
    terms, real, calls = {"decoder": "paper", "folds": 3, **TINY}, NetworkDecoder.fit, []
    unbroken = spikesight.fit(small, **terms)
    monkeypatch.setenv("SPIKESIGHT_SCRATCH", str(tmp_path / "another"))

    def interrupted_on_the_third(*arguments):
        calls.append(1)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(NetworkDecoder, "fit", interrupted_on_the_third)
    with pytest.raises(KeyboardInterrupt):
        spikesight.fit(small, **terms)
    np.testing.assert_array_equal(spikesight.fit(small, **terms).image, unbroken.image)
    assert len(calls) == 4


@pytest.mark.parametrize("failing", ["api.evaluate", "report.destination.write_json"])
def test_a_failure_after_training_loses_no_network(small, tmp_path, monkeypatch, failing):
    terms = {"decoder": "paper", "folds": 2, "out": tmp_path / "out", **TINY}
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(f"spikesight.{failing}", None)
        spikesight.fit(small, **terms)
    monkeypatch.setattr(NetworkDecoder, "fit", None)
    assert len(spikesight.fit(small, **terms).checkpoint.decoders) == 2


def test_decoders_load_without_the_libraries_of_tables_and_settings():
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['pandas', 'pydantic', 'PIL']))\n"
        "from spikesight.decoders.registry import DECODERS\n"
        f"for name in {DECODERS}: DECODERS[name].load()"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("cells", [3, 60])
def test_a_large_movies_faint_frames_are_mixed_in_runs_to_the_same_score(small, cells, monkeypatch):
    terms = {"split": "frames", "area": "VISp", "cells": cells}
    exact = spikesight.fit(small, **terms)
    monkeypatch.setattr("spikesight.decoders.template.MIXED_EXACTLY", 0)
    pooled = spikesight.fit(small, **terms)
    assert 0 < np.abs(pooled.image - exact.image).max() < 0.1
    assert pooled.scores["psnr"] == pytest.approx(exact.scores["psnr"], abs=0.05)


@pytest.mark.parametrize("history", [1, 5, 15])
def test_the_drives_written_out_gradient_is_that_of_its_formula(history):
    random = torch.Generator().manual_seed(history)
    shapes = (6, 40), (3, history), (3, 6)
    inputs = [torch.randn(shape, generator=random, requires_grad=True) for shape in shapes]
    signals, temporal, output = (x.double() for x in inputs)
    windows = signals.view(3, 2, -1).unfold(2, history, 1)
    even, odd = torch.einsum("cptl,cl->pct", windows, temporal)
    a, b, c, threshold = output.T[:4, :, None]
    expected = a * even + b * odd + c * (even**2 + odd**2 + 0.01).sqrt() + threshold
    found, slopes = drive(*inputs), torch.randn(expected.shape, generator=random)
    torch.testing.assert_close(found, expected.float())
    ours, autograd = (torch.autograd.grad((x * slopes).sum(), inputs) for x in (found, expected))
    torch.testing.assert_close(ours, autograd, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("cores", "workers", "gigabytes", "expected"),
    [(2, 2, 16, 3), (4, 4, 16, 5), (16, 2, 16, 2), (4, 1, 16, 1), (4, 4, 0.001, 1)],
)
def test_folds_fill_the_cores_unless_memory_or_the_user_forbids(
    small, monkeypatch, cores, workers, gigabytes, expected
):
    monkeypatch.setattr("joblib.cpu_count", lambda: cores)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=gigabytes * 1e9))
    monkeypatch.setenv("SPIKESIGHT_WORKERS", str(workers))
    with all_threads():
        assert _threads(prepare(small, PopulationSettings(), SplitSettings(), 0)) == expected


def test_the_poisson_loss_and_its_gradient_are_torchs():
    random = torch.Generator().manual_seed(0)
    rate, weight = torch.rand(2, 3, 20, generator=random) + 0.1
    counts = torch.poisson(3 * rate, random)
    ours, theirs = (rate.clone().requires_grad_() for _ in range(2))
    each = torch.nn.functional.poisson_nll_loss(theirs, counts, log_input=False, reduction="none")
    (each * weight).sum().backward()
    poisson_gradient(ours, counts, weight)
    torch.testing.assert_close(ours.grad, theirs.grad)
    torch.testing.assert_close(poisson_loss(rate, counts, weight), (each * weight).sum(1))
