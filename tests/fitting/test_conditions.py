import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from conditions import SPLITS, retina, run

import spikesight
from spikesight import InputError, read_recording
from spikesight.cli import main


@pytest.fixture(scope="module")
def fitted(small):
    return spikesight.fit(small, area="VISp", decoder="ridge", folds=3, window="0:3")


def test_units_are_matched_by_id_and_each_frame_by_the_fold_that_held_it_out(small, fitted):
    order = np.random.default_rng(0).permutation(80)
    result = spikesight.decode(fitted, small.select(small.units.index[order]))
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


def part(recording, frames):
    return replace(
        recording, counts=recording.counts[:, frames], movie=recording.movie[frames], behaviour={}
    )


def test_another_movie_is_scored_whole_and_not_paired(small, fitted):
    other = replace(small, movie=small.movie.transpose(0, 2, 1)[:, ::-1])
    scores = spikesight.decode(fitted, other).scores
    assert (scores["same_movie"], scores["test_frames"]) == (False, 270)
    assert list(scores["references"]) == ["no_spikes", "mean_frame"]
    assert "difference" not in scores


@pytest.mark.parametrize("split", ["frames", "clips"])
@pytest.mark.parametrize(
    "frames",
    [np.r_[:269], np.r_[1:270], np.r_[:100, 101:270], np.r_[1:270, 269], np.r_[150:270, :150]],
)
def test_the_training_movie_is_known_when_cut_and_scored_only_where_held_out(small, split, frames):
    fitted = spikesight.fit(small, split=split, decoder="ridge", folds=3, window="0:0")
    result = spikesight.decode(fitted, part(small, frames))
    assert result.scores["same_movie"]
    scored = frames[result.per_frame.index]
    assert sorted(scored) == sorted(set(fitted.frame) & set(frames))
    np.testing.assert_allclose(
        result.per_frame["psnr"], fitted.per_frame["psnr"][scored], atol=1e-3
    )


def test_a_copy_at_lower_contrast_is_still_the_training_movie(small, fitted):
    assert spikesight.decode(fitted, replace(small, movie=small.movie // 2)).scores["same_movie"]


def test_trained_footage_in_another_movie_is_not_scored(seeing):
    fitted = spikesight.fit(part(seeing, np.r_[:400]), decoder="ridge", gap=15)
    result = spikesight.decode(fitted, part(seeing, np.r_[300:720]))
    assert not result.scores["same_movie"]
    assert 115 <= result.per_frame.index[0] <= 120
    assert result.per_frame.index[-1] == 419


def test_the_training_movie_backwards_is_decoded_but_not_scored(small, fitted):
    result = spikesight.decode(fitted, part(small, np.r_[269:-1:-1]))
    assert (result.per_frame, len(result.image)) == (None, 270)
    assert "all of this footage was trained on" in repr(result)


@pytest.mark.parametrize(
    ("split", "first", "second", "compared"),
    [("repeats", 6, 6, 3), ("frames", 6, 6, 3), ("clips", 4, 9, 4), ("clips+repeats", 8, 2, 2)],
)
def test_conditions_are_compared_on_as_many_trials(split, first, second, compared):
    record = retina(0)
    fitted = spikesight.fit(record(first), split=split, decoder="quick", folds=2)
    result = spikesight.decode(fitted, record(second))
    scores = result.scores
    assert scores["compared_trials"] == compared
    for name in ("psnr", "ssim", "scaled_score"):
        change = scores[name] - scores["training_condition"][name]
        assert scores["difference"][name] == pytest.approx(change, abs=1e-6)
    error = (result.image - result.movie / 255)[result.per_frame.index] ** 2
    np.testing.assert_allclose(error.mean(axis=(1, 2)), result.per_frame["mse"], atol=1e-6)
    assert f"{scores['difference']['psnr']:+.2f} dB" in repr(result)


@pytest.mark.slow
def test_identical_conditions_do_not_differ_and_a_halved_gain_does():
    table = pd.DataFrame([row for seed in range(4) for row in run(seed, splits=SPLITS[:2])])
    same, halved = (table[table["second"] == name] for name in ("same", "halved"))
    assert same.groupby("split")["dB"].mean().abs().max() < 0.5
    assert np.count_nonzero(same["found (%)"]) <= 1
    assert np.count_nonzero(halved["found (%)"]) >= 6


def test_the_interval_widens_with_noise_that_lasts_a_whole_trial():
    record, rng = retina(1), np.random.default_rng(0)
    fitted = spikesight.fit(record(8), split="clips+repeats", decoder="ridge", folds=2)
    steady = record(4)
    erratic = replace(
        steady, counts=rng.poisson(steady.counts * np.c_[[0.1, 3, 0.3, 1]][..., None])
    )
    widths = [
        np.ptp(spikesight.decode(fitted, other).scores["difference"]["intervals"]["psnr"])
        for other in (steady, erratic)
    ]
    assert widths[1] > 1.5 * widths[0]


def test_one_trial_on_frames_is_scored_but_not_compared():
    record = retina(0)
    result = spikesight.decode(spikesight.fit(record(1), split="frames"), record(1))
    assert "difference" not in result.scores
    assert "Fit with the `clips` split" in repr(result)


def test_another_frame_rate_is_refused(small, fitted):
    with pytest.raises(InputError, match=r"60 Hz.*fitted at 30 Hz"):
        spikesight.decode(fitted, replace(small, frame_rate=60.0))
    assert spikesight.decode(fitted, replace(small, frame_rate=29.97)).scores["same_movie"]


def test_decode_counts_spikes_with_the_fits_latency(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    counts = small.counts.reshape(-1, 80)
    row, unit = (np.repeat(index, counts[counts > 0]) for index in np.nonzero(counts))
    pd.DataFrame({"unit": unit, "time": 1.2 + (row + 0.5) / 30}).to_csv("s.csv", index=False)
    np.savetxt("onsets.txt", 1 + np.arange(len(counts)) / 30)
    np.save("movie.npy", small.movie)
    files = ["s.csv", "--frame-times", "onsets.txt", "--movie", "movie.npy"]
    main(["fit", *files, "--latency", "0.2", "--split", "repeats", "--out", "fit"])

    def decoded(*options):
        main(["decode", "fit", *files, *options, "--out", "new"])
        return json.loads((tmp_path / "new/scores.json").read_text())

    assert decoded()["difference"]["psnr"] == 0
    assert decoded("--latency", "0")["difference"]["psnr"] < -3
    undelayed = read_recording("s.csv", frame_times="onsets.txt", movie="movie.npy")
    with pytest.raises(InputError, match=r"latency of 0 s.*fitted with 0.2 s"):
        spikesight.decode("fit", undelayed)
    undelayed.save("counted.npz")
    with pytest.raises(SystemExit, match="latency of 0 s"):
        main(["decode", "fit", "counted.npz", "--out", "new"])


def test_recognition_is_called_recognition(small, fitted):
    known = spikesight.fit(small, split="repeats")
    for result in (known, spikesight.decode(known, replace(small, movie=None))):
        assert "recognition of a movie that was trained on" in repr(result)
    assert "recognition" not in repr(fitted)


def test_missing_units_are_named(small, fitted):
    with pytest.raises(
        InputError, match=rf"lacks 1 of the checkpoint's 60 units \({small.units.index[0]}\)"
    ):
        spikesight.decode(fitted, small.select(small.units.index[1:]))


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
