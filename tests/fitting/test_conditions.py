from dataclasses import replace

import numpy as np
import pytest

import spikesight
from spikesight import InputError, read_recording
from spikesight.cli import main


@pytest.fixture(scope="module")
def fitted(small):
    return spikesight.fit(small, area="VISp", decoder="ridge", folds=3, window="0:3")


def test_units_are_matched_by_id_and_each_frame_by_the_fold_that_held_it_out(small, fitted):
    order = np.random.default_rng(0).permutation(80)
    result = spikesight.decode(fitted, small.select(order))
    np.testing.assert_allclose(result.image, fitted.image, atol=1e-5)
    assert result.scores["training_condition"]["psnr"] == pytest.approx(fitted.scores["psnr"])
    assert result.scores["difference"]["psnr"] == pytest.approx(0, abs=1e-5)


def test_a_weaker_condition_scores_lower_frame_by_frame(seeing):
    fitted = spikesight.fit(seeing, decoder="ridge", window="0:3")
    scrambled = np.random.default_rng(0).permuted(seeing.counts, axis=1)
    result = spikesight.decode(fitted, replace(seeing, counts=scrambled))
    change = result.per_frame["psnr"] - result.per_frame["training_condition_psnr"]
    assert result.scores["difference"]["psnr"] == pytest.approx(change.mean())
    assert result.scores["difference"]["intervals"]["psnr"][1] < 0
    assert result.scores["p_value"] > 0.05


def test_another_movie_is_scored_whole_and_not_paired(small, fitted):
    backwards = replace(small, counts=small.counts[:, ::-1], movie=small.movie[::-1])
    scores = spikesight.decode(fitted, backwards).scores
    assert (scores["same_movie"], scores["test_frames"]) == (False, 270)
    assert "difference" not in scores


def test_missing_units_are_named(small, fitted):
    with pytest.raises(
        InputError, match=rf"lacks 1 of the checkpoint's 60 units \({small.units.index[0]}\)"
    ):
        spikesight.decode(fitted, small.select(np.arange(1, 80)))


def test_columns_without_ids_are_not_guessed_at(small):
    fitted = spikesight.fit(
        read_recording(small.counts[..., :30], movie=small.movie), split="frames"
    )
    with pytest.raises(InputError, match="no `unit_id`"):
        spikesight.decode(fitted, read_recording(small.counts))


def test_the_command_reuses_the_crop_and_needs_no_movie(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    replace(small, movie=None).save("spikes.npz")
    np.save("movie.npy", small.movie)
    main("fit spikes.npz --movie movie.npy --split frames --crop 20 --size 10 --out fit".split())  # noqa: SIM905
    main(["decode", "fit", "spikes.npz", "--movie", "movie.npy", "--out", "scored"])
    main(["decode", "fit/checkpoint.npz", "spikes.npz", "--out", "blind"])
    fit, scored, blind = (
        dict(np.load(f"{n}/reconstruction.npz")) for n in ("fit", "scored", "blind")
    )
    np.testing.assert_array_equal(scored["image"], blind["image"])
    np.testing.assert_allclose(blind["image"][fit["frame"]], fit["image"], atol=1e-4)
    with pytest.raises(SystemExit, match="scores would be lost"):
        main(["decode", "fit", "spikes.npz", "--out", "fit"])
    with pytest.raises(SystemExit, match="not a spikesight checkpoint"):
        main(["decode", "spikes.npz", "spikes.npz", "--out", "other"])
