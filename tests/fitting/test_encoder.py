"""The encoder, its cores and scores, the chosen window, and the ridge that it is judged against."""

import json
import threading
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from allen.bucket import serve
from blind import white_noise_recording
from safetensors.numpy import save_file
from scipy import fft
from scipy.ndimage import gaussian_filter, uniform_filter
from sklearn.linear_model import Ridge

import spikesight
from spikesight import InputError
from spikesight.cli import main
from spikesight.data.dataset import prepare
from spikesight.data.settings import PopulationSettings, SplitSettings
from spikesight.decoders.checkpoint import Checkpoint
from spikesight.decoders.encoder import core, core_inverse, population
from spikesight.decoders.encoder.encoders import CoreEncoder
from spikesight.decoders.encoder.settings import EncoderSettings
from spikesight.decoders.ridge import CONTRASTS, PENALTIES, Solutions, _band_errors, _bands
from spikesight.decoders.settings import FitSettings
from spikesight.evaluation.encoding import encoding_scores, fold_encoders
from spikesight.simulation import make_movie

pytestmark = pytest.mark.slow


def window(recording, **terms):
    return spikesight.fit(recording, decoder="ridge", max_folds=1, **terms).scores["window"]


def test_the_window_follows_the_latency_at_any_frame_rate():
    recording = white_noise_recording(0, frames=6000)
    assert window(recording) == [2, 3]
    late = replace(recording, counts=np.roll(recording.counts, 20, axis=1), frame_rate=120.0)
    assert window(late) == [22, 23]
    assert window(recording, split="frames") == [2, 2]
    assert window(recording, delay=0) == [0, 0]
    assert "is 2:3 (33 to 67 ms)" in repr(spikesight.fit(recording, decoder="ridge"))


def test_the_window_is_chosen_without_the_test_frames():
    recording = white_noise_recording(0, frames=6000)
    counts = recording.counts.copy()
    counts[:, :3000] = 5 * np.roll(counts, 8, axis=1)[:, :3000]
    assert window(replace(recording, counts=counts), test_frames=range(3000)) == [2, 3]


def test_a_window_that_is_given_bounds_which_spikes_inform_a_frame(small):
    counts = small.counts.copy()
    counts[:, np.r_[100:120, 124:140]] = 0
    terms = {"test_frames": range(100, 140), "window": "0:3"}
    first, second = (spikesight.fit(r, **terms) for r in (small, replace(small, counts=counts)))
    np.testing.assert_allclose(first.image[20], second.image[20], atol=1e-5)
    assert np.abs(first.image[21] - second.image[21]).max() > 1e-3


def test_whole_clips_learn_nothing_from_test_pixels_or_spikes_and_reload(small, tmp_path):
    movie, counts = small.movie.copy(), small.counts.copy()
    movie[100:140], counts[:, 100:140] = movie[100:140, ::-1], counts[:, 100:140, ::-1]
    first = spikesight.fit(small, test_frames=range(100, 140), out=tmp_path)
    second = spikesight.fit(replace(small, movie=movie, counts=counts), test_frames=range(100, 140))
    np.testing.assert_equal(*(result.checkpoint.decoders[0].state() for result in (first, second)))
    reloaded = Checkpoint.load(tmp_path / "checkpoint.npz")
    again = reloaded.reconstruct(0, reloaded.test_counts, first.frame)
    np.testing.assert_array_equal(again.clip(0, 1), first.image)
    assert len(pd.read_csv(tmp_path / "receptive_fields.csv")) == 80


def test_on_white_noise_the_default_beats_ridge_on_every_lag():
    recording = white_noise_recording(1, frames=6000, repeats=1)
    ours, ridge = (
        spikesight.fit(recording, max_folds=1, **terms).scores["scaled_score"]
        for terms in ({}, {"decoder": Ridge(30), "window": "0:5"})
    )
    assert ours > ridge > 0.1


def test_ridge_in_cosine_coefficients_is_scikit_learns():
    rng = np.random.default_rng(0)
    features, images = rng.normal(size=(60, 9)).astype("f4"), rng.random((60, 5, 7), "f4")
    solutions = Solutions(features, images, np.arange(60))
    weights = solutions.weights(np.full(35, PENALTIES[7]))
    spectra = ((features - solutions.centre) @ weights + solutions.mean).reshape(images.shape)
    expected = Ridge(PENALTIES[7]).fit(features, images.reshape(60, -1)).predict(features)
    found = fft.idctn(spectra, axes=(1, 2), norm="ortho").reshape(60, -1)
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("n_features", [9, 60])
def test_ridges_held_out_errors_are_those_of_scikit_learns_predictions(n_features):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(60, n_features)).astype("f4") / n_features**0.5
    features[40:] += 0.2  # held-out footage has a mean of its own
    images = rng.random((60, 5, 7), "f4") + features[:, :7, None].swapaxes(1, 2)
    spectra, band = fft.dctn(images, axes=(1, 2), norm="ortho").reshape(60, -1), _bands((5, 7))
    solutions = Solutions(features, images, np.arange(40))
    found = _band_errors(solutions, features[40:], spectra[40:], band)

    faded = spectra[:40].mean(axis=0) * (band > 0)
    for penalty, by_contrast in zip(PENALTIES, found, strict=True):
        drawn = Ridge(penalty).fit(features[:40], spectra[:40]).predict(features[40:])
        for contrast, errors in zip(CONTRASTS, by_contrast, strict=True):
            squares = (drawn - (1 - contrast) * faded - spectra[40:]) ** 2
            np.testing.assert_allclose(errors, np.bincount(band, squares.sum(axis=0)), rtol=2e-3)


@pytest.fixture(scope="module")
def textures():
    """Pictures, and cells that follow the roughness of a region, which no Gabor function does."""
    rng = np.random.default_rng(0)
    roughness = np.exp(6 * gaussian_filter(rng.normal(size=(400, 28, 28)), (0, 4, 4)))
    pictures = (128 + 25 * roughness * rng.normal(size=roughness.shape)).clip(0, 255).astype("u1")
    y, x = rng.integers(4, 24, (2, 30))
    drive = uniform_filter(roughness, (1, 8, 8))[:, y, x]
    source = {"counts": rng.poisson(3 * drive**2, (4, 400, 30)), "still_images": True}
    return spikesight.read_recording(source, movie=pictures), np.c_[y, x]


@pytest.fixture
def briefly(monkeypatch):
    monkeypatch.setattr(core_inverse, "STEPS", 60)
    monkeypatch.setattr(core_inverse, "SYNTHETIC_ROWS", 500)
    monkeypatch.setattr(core_inverse, "RESNET_ROWS", 500)


def test_blind_cells_identify_a_films_frames_as_often_as_chance_says():
    movie, found = make_movie(1800, 16, 0), []
    counts = np.random.default_rng(0).poisson(2, (1800, 30))
    recording = spikesight.read_recording(counts, movie=movie, frame_rate=30)
    dataset = prepare(recording, PopulationSettings(window=(0, 0)), SplitSettings(), 0)
    for seed in range(4):
        weights = np.random.default_rng(seed).normal(size=(256, 30)) / 16_000
        model = SimpleNamespace(
            history=1,
            predict=lambda frames, w=weights: 2 + (frames[:].reshape(-1, 256) - 128.0) @ w,
            whitened=lambda counts, expected=False: counts,
            maps=lambda shape: np.ones((30, *shape)),
        )
        encoders = fold_encoders(dataset, [(model, np.arange(30))] * 5)
        scores, _ = encoding_scores(dataset, encoders, 0)
        found.append([scores["identification"], scores["chance"]])
    identified, chance = np.mean(found, axis=0)
    assert identified == pytest.approx(chance, rel=0.3)
    assert identified > 2 / 256  # which one over the number of rivals would not foresee


def test_the_core_is_chosen_for_cells_that_are_no_gabors_and_finds_them(textures, briefly):
    recording, centres = textures
    result = spikesight.fit(recording, max_folds=1)
    assert isinstance(result.encoders[0].model, CoreEncoder)
    encoding = result.scores["encoding"]
    assert encoding["r"] > encoding["r_uncorrected"] > 0.7
    assert encoding["identification"] > 0.8 and encoding["chance"] == pytest.approx(1 / 80)
    found = result.receptive_fields.table[["y", "x"]].to_numpy()
    assert np.median(np.hypot(*(found - centres).T)) < 2.5

    shuffled = spikesight.fit(recording, max_folds=1, shuffle=True).scores["encoding"]
    assert shuffled["identification"] < 0.07 and abs(shuffled["r_uncorrected"]) < 0.1


def test_resnet_equals_torchs_own_layers_and_loads_from_a_folder(textures, briefly, tmp_path):
    def block(n_in, n_out, stride):
        layers = {
            "conv1": torch.nn.Conv2d(n_in, n_out, 3, stride, 1, bias=False),
            "bn1": torch.nn.BatchNorm2d(n_out),
            "conv2": torch.nn.Conv2d(n_out, n_out, 3, 1, 1, bias=False),
            "bn2": torch.nn.BatchNorm2d(n_out),
        }
        if stride > 1:
            skip = torch.nn.Conv2d(n_in, n_out, 1, 2, bias=False), torch.nn.BatchNorm2d(n_out)
            layers["downsample"] = torch.nn.Sequential(*skip)
        return torch.nn.ModuleDict(layers)

    torch.manual_seed(0)
    net = torch.nn.ModuleDict(
        {
            "conv1": torch.nn.Conv2d(3, 4, 7, 2, 3, bias=False),
            "bn1": torch.nn.BatchNorm2d(4),
            "layer1": torch.nn.ModuleList([block(4, 4, 1), block(4, 4, 1)]),
            "layer2": torch.nn.ModuleList([block(4, 8, 2), block(8, 8, 1)]),
        }
    ).eval()
    save_file({k: v.numpy() for k, v in net.state_dict().items()}, tmp_path / "model.safetensors")
    images = torch.rand(2, 1, 28, 28)
    mean, sd = (torch.tensor(x)[:, None, None] for x in (core.IMAGENET_MEAN, core.IMAGENET_SD))
    x = torch.nn.MaxPool2d(3, 2, 1)(net.bn1(net.conv1((images - mean) / sd)).relu())
    for b in (*net.layer1, *net.layer2):
        skip = b.downsample(x) if "downsample" in b else x
        x = (skip + b.bn2(b.conv2(b.bn1(b.conv1(x)).relu()))).relu()
    weights = core.resnet_weights(EncoderSettings("resnet18", str(tmp_path)))
    pooled = torch.nn.functional.adaptive_avg_pool2d(x, 7).flatten(2).detach()
    np.testing.assert_allclose(
        core.core_features(images[:, 0], weights)[:, -8:] ** 2, pooled, atol=1e-5
    )

    terms = {"core": "resnet18", "core_weights": str(tmp_path), "max_folds": 1}
    result = spikesight.fit(textures[0], out=tmp_path / "fit", **terms)
    first = FitSettings.of(terms).identity()
    save_file({k: np.array(2 * v) for k, v in weights.items()}, tmp_path / "model.safetensors")
    assert FitSettings.of(terms).identity() != first  # so that a study does not reuse the fit
    (tmp_path / "model.safetensors").unlink()
    again = spikesight.decode(tmp_path / "fit", textures[0])
    np.testing.assert_allclose(again.image[result.frame], result.image, atol=1e-5)
    with pytest.raises(InputError, match="does not hold ResNet-18's weights"):
        spikesight.fit(textures[0], **terms)


def test_offline_the_message_says_where_to_get_the_weights(textures, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(InputError, match=r"Cannot download timm/resnet18.*--core-weights"):
        spikesight.fit(textures[0], core="resnet18")


def test_v4_is_downloaded_checked_and_decoded_better_than_by_ridge(reference_data, tmp_path):
    with serve(reference_data / "macaque-v4") as server:
        command = ["download", "--v4", str(tmp_path), "--base-url", server.url]
        main([*command, "--session", "201025", "--session", "210325", "--session", "190923"])
    main(command)  # needs no server now
    assert spikesight.read_recording(tmp_path / "v4_190923.npz").counts.shape == (1, 1200, 33)
    trials = spikesight.read_recording(tmp_path / "v4_210325.npz")
    raw = np.load(
        reference_data / "macaque-v4/data_V4_responses/responses_raw/responses_210325.npy"
    )
    np.testing.assert_allclose(trials.mean_counts(), np.nanmean(raw, axis=2).T, atol=1e-5)

    path, out = str(tmp_path / "v4_201025.npz"), tmp_path / "fit"
    main(["fit", path, "--max-folds", "1", "--out", str(out)])
    scores = json.loads((out / "scores.json").read_text())
    ridge = spikesight.fit(path, decoder="ridge", max_folds=1).scores
    assert scores["scaled_score"] > max(0.25, ridge["scaled_score"] + 0.01)
    assert scores["ssim"] > scores["references"]["mean_frame"]["ssim"] + 0.01
    assert scores["encoding"]["identification"] > 0.5


def test_a_download_that_is_not_the_published_file_is_refused(tmp_path):
    images = tmp_path / "server/data_V4_responses/images"
    images.mkdir(parents=True)
    (images / "images_201025.zip").write_bytes(b"other")
    with serve(tmp_path / "server") as server, pytest.raises(SystemExit, match="not the file"):
        main(["download", "--v4", str(tmp_path / "local"), "--base-url", server.url])
    assert not (tmp_path / "local").exists()


def test_folds_are_fitted_side_by_side(small, monkeypatch):
    both, real = threading.Barrier(2, timeout=20), population.estimate
    monkeypatch.setattr(population, "estimate", lambda own: (both.wait(), real(own))[1])
    monkeypatch.setenv("SPIKESIGHT_WORKERS", "2")
    side_by_side = spikesight.fit(small, cells=10, max_folds=2)
    monkeypatch.undo()
    monkeypatch.setenv("SPIKESIGHT_WORKERS", "1")
    np.testing.assert_allclose(
        spikesight.fit(small, cells=10, max_folds=2).image, side_by_side.image, atol=0.01
    )
