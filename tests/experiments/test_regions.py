"""Scoring part of the screen."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from blind import blind_recording
from designs import regions_run
from PIL import Image
from retinas import Retina, checks
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import spikesight
from spikesight import InputError
from spikesight.cli import main
from spikesight.simulation import make_movie

PATCH = 3, 17, 14, 29
TERMS = {"decoder": "ridge", "folds": 3}


@pytest.fixture(scope="module")
def movie():
    return make_movie(900, 32)


@pytest.fixture(scope="module")
def patchy(movie):
    return Retina((32, 32), 80, patch=PATCH).record(movie, 4)


def mask_of(top, bottom, left, right):
    mask = np.zeros((32, 32), bool)
    mask[top:bottom, left:right] = True
    return mask


def test_a_box_is_scored_as_scikit_image_scores_the_cut_out(patchy):
    whole, boxed = (spikesight.fit(patchy, region=region, **TERMS) for region in (None, PATCH))
    np.testing.assert_array_equal(boxed.image, whole.image)  # the decoder sees the whole stimulus
    for frame in boxed.frame[::60]:
        shown, drawn = (x[3:17, 14:29] for x in (patchy.movie[frame] / 255, boxed.image[frame]))
        for name, expected in (("ssim", structural_similarity), ("psnr", peak_signal_noise_ratio)):
            value = expected(shown, drawn.astype(float), data_range=1)
            assert boxed.per_frame.loc[frame, name] == pytest.approx(value, abs=1e-4)
    assert boxed.scores["scaled_score"] > whole.scores["scaled_score"] + 0.2
    assert boxed.scores["references"]["mean_frame"]["scaled_score"] == pytest.approx(0, abs=1e-9)
    assert boxed.scores["region"]["share"] == mask_of(*PATCH).mean()


def test_a_mask_as_an_array_or_a_file_equals_its_box(patchy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    patchy.save("recording.npz")
    Image.fromarray(255 * mask_of(*PATCH).astype(np.uint8)).save("mask.png")
    np.save("mask.npy", mask_of(*PATCH))
    expected = spikesight.fit(patchy, region=mask_of(*PATCH), **TERMS).scores["ssim"]
    for region in ("mask.png", "mask.npy", "3,17,14,29"):
        options = f"--decoder ridge --folds 3 --region {region} --out fit".split()
        main(["fit", "recording.npz", *options])
        assert pd.read_csv("fit/per_frame.csv")["ssim"].mean() == pytest.approx(expected, abs=1e-4)
        assert spikesight.decode("fit", patchy).scores["ssim"] == pytest.approx(expected)
    blue = (np.asarray(Image.open("fit/reconstruction.png").convert("RGB")) @ [-1, 0, 1]) > 100
    assert blue.sum() > 1000  # the outline


def test_every_fit_gives_the_score_that_the_covered_region_alone_would(patchy):
    whole, only = (spikesight.fit(patchy, region=r, **TERMS).scores for r in (None, "covered"))
    assert whole["covered"]["share"] == only["region"]["share"] == pytest.approx(0.25, abs=0.1)
    for name in ("gain_db", "psnr", "scaled_score"):
        assert whole["covered"][name] == pytest.approx(only[name], abs=2e-3)


def test_the_covered_region_overlaps_a_planted_patch():
    table = pd.DataFrame([row for seed in (100, 101) for row in regions_run(seed)])
    assert table["overlap"].min() >= 0.6
    assert table["found (%)"].mean() <= 5


def test_the_covered_region_is_found_without_test_data(patchy):
    frames, counts, movie = np.arange(300), patchy.counts.copy(), patchy.movie.copy()
    counts[:, frames], movie[frames] = 0, checks(300, 32)
    a, b = (
        spikesight.fit(recording, test_frames=frames, decoder="ridge").covered
        for recording in (patchy, replace(patchy, counts=counts, movie=movie))
    )
    assert a.any()
    np.testing.assert_array_equal(a, b)


def test_blind_cells_cover_nothing_and_the_result_says_so(movie):
    blind = blind_recording("wander 1 s", movie, 0)
    result = spikesight.fit(blind, **TERMS)
    assert result.scores["covered"] == {"share": 0}
    assert "No part of the frame stands out as covered" in repr(result)
    with pytest.raises(InputError, match="so the region is empty"):
        spikesight.fit(blind, region="covered", **TERMS)


def test_areas_are_compared_on_their_common_region(movie):
    boxes = {"left": (4, 28, 0, 22), "right": (4, 28, 10, 32)}
    parts = [Retina((32, 32), 100, patch=box).record(movie, 4).counts for box in boxes.values()]
    parts.append(blind_recording("independent", movie, 0, 100).counts)
    units = pd.DataFrame({"area": np.repeat([*boxes, "blind"], 100)})
    recording = spikesight.Recording(np.concatenate(parts, 2), units, movie, frame_rate=30)
    fits = [{"area": "each", "region": "common"}]
    table = spikesight.run_study(recording, fits, max_folds=1, window="0:3", **TERMS)
    assert table["mean_frame_psnr"].nunique() == 1  # the same pixels
    masks = [spikesight.fit(recording, area=a, max_folds=1, **TERMS).covered for a in boxes]
    common = masks[0] & masks[1]
    assert common[:, 10:22].sum() > 0.7 * common.sum()
    expected = spikesight.fit(
        recording, area="left", region=common, max_folds=1, window="0:3", **TERMS
    )
    assert table.set_index("population").loc["left", "psnr"] == pytest.approx(
        expected.scores["psnr"]
    )


@pytest.mark.parametrize(
    ("region", "message"),
    [
        ((5, 5, 0, 10), "the region is empty"),
        (np.zeros((32, 32), bool), "The region is empty"),
        ((0, 4, 0, 30), "too small for SSIM"),
        ((0, 40, 0, 30), "scored at 32×32 pixels"),
        (np.ones((16, 16), bool), r"has shape \(16, 16\)"),
        (np.eye(32) * np.arange(32), "one other value"),
        ((1, 2, 3), "four numbers"),
        ("absent.png", "cannot read a mask"),
        ("common", "a region for studies"),
    ],
)
def test_a_bad_region_is_refused(patchy, region, message):
    with pytest.raises(InputError, match=message):
        spikesight.fit(patchy, region=region)
