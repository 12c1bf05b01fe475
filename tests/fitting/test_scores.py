import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import pearsonr
from skimage.measure import block_reduce
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import spikesight
from spikesight.data.schedule import Part
from spikesight.data.splits import Fold
from spikesight.data.stimulus import Stimulus
from spikesight.evaluation.metrics import MAX_PSNR, frame_scores
from spikesight.evaluation.scores import score


def test_reported_scores_are_scikit_images_on_the_returned_images(small):
    result = spikesight.fit(small, split="clips", decoder="ridge")
    pairs = list(zip(small.movie[result.frame] / 255, result.image.astype(float), strict=True))
    expected = {
        "ssim": [structural_similarity(a, b, data_range=1) for a, b in pairs],
        "ssim_authors": [structural_similarity(a, b, data_range=2) for a, b in pairs],
        "psnr": [peak_signal_noise_ratio(a, b, data_range=1) for a, b in pairs],
        "pixel_r": [pearsonr(a.ravel(), b.ravel())[0] for a, b in pairs],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(result.per_frame[name], values, atol=1e-4)
        assert result.scores[name] == pytest.approx(np.mean(values), abs=1e-5)


def test_references_and_scaled_score_by_hand(small):
    result = spikesight.fit(
        small, split="clips", test_frames=range(100, 130), gap=5, decoder="ridge"
    )
    movie = small.movie / 255
    truth, mean = movie[100:130], movie[np.r_[:95, 135:270]].mean(axis=0)
    neighbours = movie[[94] * 15 + [135] * 15]
    for name, guess in (("mean_frame", mean), ("nearest_frame", neighbours)):
        psnr = -10 * np.log10(((truth - guess) ** 2).mean(axis=(1, 2)))
        assert result.scores["references"][name]["psnr"] == pytest.approx(psnr.mean(), abs=1e-4)
    scaled = 1 - ((truth - result.image) ** 2).sum() / ((truth - mean) ** 2).sum()
    assert result.scores["scaled_score"] == pytest.approx(scaled, abs=1e-5)
    assert result.scores["references"]["mean_frame"]["scaled_score"] == 0


def test_exact_and_blank_frames_stay_finite():
    frame = np.random.default_rng(0).random((1, 8, 8), np.float32)
    assert frame_scores(frame, frame)["psnr"] == MAX_PSNR
    assert frame_scores(np.full_like(frame, 0.3), frame)["pixel_r"] == 0


@given(st.integers(7, 70), st.integers(7, 70), st.floats(0, 1), st.floats(0, 1), st.floats(0, 1))
def test_ssim_equals_scikit_images_at_any_shape_level_and_contrast(
    high, wide, level, spread, noise
):
    rng = np.random.default_rng(high * wide)
    shown = (level + spread * rng.normal(size=(2, high, wide))).clip(0, 1).astype(np.float32)
    images = (shown + noise * rng.normal(size=shown.shape)).clip(0, 1).astype(np.float32)
    scores = frame_scores(shown, images)
    for name, data_range in (("ssim", 1), ("ssim_authors", 2)):
        pairs = zip(shown.astype(float), images.astype(float), strict=True)
        expected = [structural_similarity(a, b, data_range=data_range) for a, b in pairs]
        np.testing.assert_allclose(scores[name], expected, atol=2e-6)


def test_output_is_clipped_before_scoring():
    stimulus = Stimulus(np.full((3, 8, 8), 255, np.uint8), None, [Part("", 3)])
    fold = Fold(np.array([0]), np.array([1, 2]))
    scored = score(stimulus, [fold], lambda _, frames: np.full((len(frames), 8, 8), 7.0), fold.test)
    assert (scored.table["psnr"] == MAX_PSNR).all()
    assert scored.images.max() == 1


@pytest.mark.parametrize(("offset", "identified"), [(0, 1), (29, 1), (30, 0), (-30, 0)])
def test_identification_is_within_one_second(offset, identified):
    movie = np.random.default_rng(0).integers(0, 256, (100, 8, 8), np.uint8)
    fold = Fold(np.array([0]), np.array([50]))
    scored = score(
        Stimulus(movie, 29.97, [Part("", 100)]),
        [fold],
        lambda _, f: movie[f + offset] / 255,
        fold.test,
    )
    assert scored.table["identification"].item() == identified


def test_stills_have_no_neighbours(small):
    scores = spikesight.fit(replace(small, still_images=True), decoder="ridge").scores
    assert scores["identification_tolerance_frames"] == 0
    assert list(scores["references"]) == ["no_spikes", "mean_frame"]


@given(st.integers(1, 14), st.booleans())
def test_error_is_mapped_to_its_own_frequency_and_place(cycles, vertical):
    wave = 0.2 * np.cos(2 * np.pi * cycles * (np.arange(32) + 0.5) / 32)
    error = np.tile(wave, (32, 1)).T if vertical else np.tile(wave, (32, 1))
    stimulus = Stimulus(np.full((2, 32, 32), 102, np.uint8), None, [Part("", 2)])
    fold = Fold(np.array([0]), np.array([1]))
    scored = score(stimulus, [fold], lambda *_: 0.4 + error[None], fold.test)
    assert scored.spectral_error[cycles] == pytest.approx((error**2).sum(), rel=1e-4)
    np.testing.assert_allclose(scored.pixel_error, error**2, atol=1e-6)


def test_a_long_stimulus_tests_part_and_says_so_and_large_pictures_go_to_disk(
    small, tmp_path, monkeypatch
):
    whole = spikesight.fit(small, decoder="ridge", max_folds=2)
    monkeypatch.setattr("spikesight.data.splits.ENOUGH_TEST_FRAMES", 120)
    monkeypatch.setattr("spikesight.util.spill.MAX_BYTES", 1000)
    monkeypatch.setattr("spikesight.util.spill.PIECE_BYTES", 10_000)
    part = spikesight.fit(small, decoder="ridge", out=tmp_path / "out")
    assert "108 of its 270 frames were tested" in repr(part)
    assert "were tested" not in repr(whole)
    assert isinstance(part.image, np.memmap)
    np.testing.assert_array_equal(
        np.load(tmp_path / "out/reconstruction.npz")["image"], whole.image
    )
    np.testing.assert_allclose(spikesight.decode(part, small).image[part.frame], whole.image, 1e-4)


def test_a_frame_is_identified_within_its_own_stretch_of_a_long_movie(monkeypatch):
    monkeypatch.setattr("spikesight.evaluation.scores.CANDIDATE_FRAMES", 50)
    movie = np.tile(np.random.default_rng(0).integers(0, 256, (50, 8, 8), np.uint8), (3, 1, 1))
    fold = Fold(np.arange(0), np.arange(150))
    stimulus = Stimulus(movie, None, [Part("", 150)])
    assert (
        score(stimulus, [fold], lambda _, f: movie[f] / 255, fold.test)
        .table["identification"]
        .all()
    )


def test_the_stages_and_the_installed_package_each_load_their_own_compiled_code(tmp_path):
    script = (
        "import numpy; from {}.evaluation.metrics import frame_scores; x = numpy.ones((1, 8, 8)); "
        "assert frame_scores(x, x)['ssim'] == 1"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    for package, folder in (
        ("src.spikesight", Path(__file__).parents[2]),
        ("spikesight", tmp_path),
    ):
        command = [sys.executable, "-c", script.format(package)]
        subprocess.run(command, cwd=folder, env=environment, check=True)
    assert list(tmp_path.rglob("*.nbc"))


def test_the_error_under_each_thumbnail_pixel_is_its_blocks_mean():
    rng = np.random.default_rng(0)
    movie, drawn = rng.integers(256, size=(70, 128, 32), dtype=np.uint8), rng.random((70, 128, 32))
    frames, stimulus = np.arange(70), Stimulus(movie, 30, [Part("", 70)])
    scored = score(stimulus, [Fold(frames, frames)], lambda _, at: drawn[at], frames[:0])
    squares = (movie / 255 - drawn) ** 2
    np.testing.assert_allclose(scored.cell_error, block_reduce(squares, (1, 2, 2), np.mean), 2e-3)
    np.testing.assert_allclose(scored.pixel_error, squares.mean(axis=0), 1e-5)


def test_images_of_another_shape_are_never_scored():
    with pytest.raises(ValueError, match="shape"):
        frame_scores(np.zeros((2, 8, 8)), np.zeros((1, 8, 8)))
