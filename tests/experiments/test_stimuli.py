"""Several stimuli in one recording, and the split that holds one out."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from designs import stimuli_run
from hypothesis import given
from hypothesis import strategies as st
from lab import Session
from retinas import Retina, checks

import spikesight
from spikesight import InputError, Recording, join, read_recording
from spikesight.cli import main
from spikesight.data.dataset import prepare
from spikesight.decoders.settings import FitSettings
from spikesight.simulation import make_movie


@pytest.fixture(scope="module")
def planted():
    """A minute shown once, and five seconds shown twenty times."""
    retina = Retina((16, 16), 40)
    long, short = make_movie(1800, 16, 0), make_movie(150, 16, 5)
    return {"long": retina.record(long, 1), "short": retina.record(short, 20)}


@pytest.fixture(scope="module")
def files(planted, tmp_path_factory):
    folder, session = tmp_path_factory.mktemp("stimuli"), Session()
    tests = planted["short"].counts
    order = ("short", tests[:10]), ("long", planted["long"].counts), ("short", tests[10:])
    table = pd.concat([session.show(counts, name) for name, counts in order])
    table.to_csv(folder / "frames.csv", index=False)
    session.write(folder / "sorted")
    for name, recording in planted.items():
        np.save(folder / f"{name}.npy", recording.movie)
    return folder


FILES = "sorted --frame-times frames.csv --movie long=long.npy --movie short=short.npy".split()  # noqa: SIM905


def test_one_phy_folder_and_one_table_give_the_planted_counts_unpadded(planted, files, tmp_path):
    movies = {name: files / f"{name}.npy" for name in planted}
    recording = read_recording(files / "sorted", frame_times=files / "frames.csv", movie=movies)
    recording.save(tmp_path / "saved.npz")
    for opened in (recording, read_recording(tmp_path / "saved.npz")):
        assert list(opened.stimuli) == ["long", "short"]
        for name, part in opened.stimuli.items():
            np.testing.assert_array_equal(part.counts, planted[name].counts)
            np.testing.assert_array_equal(part.movie, planted[name].movie)
            assert part.validity is None
    assert read_recording(tmp_path / "saved.npz", stimulus="short").counts.shape == (20, 150, 40)
    keywords = {"frame_times": files / "frames.csv", "movie": movies, "stimulus": "short"}
    assert list(read_recording(files / "sorted", **keywords).stimuli) == ["short"]


def test_the_command_gives_an_interval_and_a_p_value(planted, files, monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(files)
    main(["inspect", *FILES])
    assert "Stimulus: short" in capsys.readouterr().out
    main(["fit", *FILES, "--test-stimulus", "short", "--out", str(tmp_path)])
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert scores["intervals"]["gain_db"][0] > 1
    assert scores["p_value"] < 0.01
    assert (scores["split"], scores["test_frames"]) == ("stimuli", 150)
    assert list(scores["references"]) == ["no_spikes", "mean_frame"]
    with np.load(tmp_path / "reconstruction.npz") as saved:  # frames are numbered as its own
        error = (saved["image"] - planted["short"].movie[saved["frame"]] / 255) ** 2
    assert np.mean(-10 * np.log10(error.mean(axis=(1, 2)))) == pytest.approx(scores["psnr"])

    main(["decode", str(tmp_path), *FILES, "--out", str(tmp_path / "again")])
    again = json.loads((tmp_path / "again/scores.json").read_text())
    assert again["psnr"] == pytest.approx(scores["psnr"], abs=1e-3)


@pytest.mark.parametrize("decoder", ["ridge", "auto"])
def test_scores_rise_with_the_test_trials(planted, decoder):
    terms = {"test_stimulus": "short", "decoder": decoder}
    gains = [
        spikesight.fit(join(planted), test_trials=n, **terms).scores["gain_db"] for n in (2, 20)
    ]
    assert 0.5 < gains[0] < gains[1] - 0.3


@pytest.mark.parametrize("decoder", ["ridge", "kernel-ridge", "template", "auto"])
def test_test_pixels_change_no_prediction(planted, decoder):
    long = replace(
        planted["long"], counts=planted["long"].counts[:, :600], movie=planted["long"].movie[:600]
    )
    images = [
        spikesight.fit(
            join({"long": long, "short": replace(planted["short"], movie=movie)}),
            test_stimulus="short",
            decoder=decoder,
        ).image
        for movie in (planted["short"].movie, checks(150, 16))
    ]
    np.testing.assert_array_equal(*images)


def numbered(start, n_frames, repeats, bins=1, **keywords):
    """Each count is its own bin's number, from `start`."""
    counts = np.tile(start + np.arange(n_frames * bins)[:, None], (repeats, 1, 1))
    movie = checks(n_frames, 8, start)
    units = pd.DataFrame({"area": ["a"]})
    return Recording(counts, units, movie, frame_rate=30, bins=bins, **keywords)


@given(st.integers(-6, 3), st.integers(0, 9), st.sampled_from([None, "a", "b", "c"]))
def test_no_window_crosses_into_another_stimulus_or_picture(start, span, held_out):
    pictures = numbered(2000, 40, 3, 4, still_images=True)
    joined = join({"a": numbered(0, 200, 1), "c": pictures, "b": numbered(1000, 150, 5)})
    window = start, max(0, start + span)
    settings = FitSettings.of({"window": window if start < 4 else None, "test_stimulus": held_out})
    dataset = prepare(joined, settings.population, settings.split, 0)
    schedule = dataset.stimulus.schedule
    for fold in dataset.design.split.folds:
        for frames in fold:
            seen = schedule.windowed(dataset.test_counts, frames, settings.population.lags)[..., 0]
            own = dataset.test_counts[schedule.bin[frames]]
            run, own_run = (np.where(x < 2000, x // 1000, x // 4) for x in (seen, own))
            assert ((run == own_run) | np.isnan(seen)).all()
            assert (np.isnan(seen) | (seen - own == np.array(settings.population.lags))).all()


def test_unseen_stimuli_that_the_cells_do_not_follow_are_not_found():
    table = pd.DataFrame([row for seed in range(6) for row in stimuli_run(seed)]).groupby("case")
    found = table[["above 0 (%)", "p < 0.05 (%)"]].mean()
    assert found.loc["seeing"].min() == 100
    assert found.drop("seeing").to_numpy().max() < 20


def flashed(retina, pictures, repeats):
    """Each for eight frames, with grey between."""
    movie = np.full((len(pictures), 16, *pictures.shape[1:]), 128, np.uint8)
    movie[:, :8] = pictures[:, None]
    counts = retina.record(movie.reshape(-1, *pictures.shape[1:]), repeats).counts
    return counts.reshape(repeats, len(pictures), 16, -1)


@pytest.fixture(scope="module")
def noise_and_pictures(tmp_path_factory):
    folder, session, retina = tmp_path_factory.mktemp("flashes"), Session(), Retina((12, 12), 60)
    noise, pictures = checks(3000, 12), make_movie(1800, 12)[::30]
    tables, counts = (
        [session.show(retina.record(noise, 1).counts, "noise")],
        flashed(retina, pictures, 5),
    )
    for repeat in counts:
        for picture in session.rng.permutation(len(pictures)):
            rows = session.show(repeat[picture][None], "pictures", pause=0)
            tables.append(rows[:1].assign(frame=picture, stop=rows["stop"][7]))
    movies = {"noise": noise, "pictures": pictures}
    keywords = {"frame_times": pd.concat(tables), "movie": movies, "pictures": "pictures"}
    return session.write(folder / "sorted"), keywords, counts


def test_flashed_pictures_are_counted_in_bins_as_long_as_the_movies_frames(noise_and_pictures):
    folder, keywords, counts = noise_and_pictures
    for bins, expected in ((None, 8), (12, 12)):
        pictures = read_recording(folder, bins=bins, **keywords).stimuli["pictures"]
        np.testing.assert_array_equal(pictures.counts, counts[:, :, :expected].reshape(5, -1, 60))
    with pytest.raises(InputError, match="would run into the next picture"):
        read_recording(folder, bins=20, **keywords)


@pytest.mark.parametrize("decoder", ["ridge", "auto"])
def test_pictures_are_decoded_from_white_noise_and_from_their_own_bins(noise_and_pictures, decoder):
    folder, keywords, _ = noise_and_pictures
    recording = read_recording(folder, **keywords)
    across = spikesight.fit(recording, test_stimulus="pictures", decoder=decoder)
    assert (across.scores["test_frames"], across.scores["still_images"]) == (60, True)
    assert across.scores["pixel_r"] > 0.3
    alone = spikesight.fit(recording, stimuli="pictures", decoder=decoder, max_folds=1)
    assert alone.scores["window"] == [0, 7]
    assert alone.scores["gain_db"] > 1
    again = spikesight.decode(alone, recording)
    np.testing.assert_allclose(again.image[alone.frame], alone.image, atol=1e-4)


def test_without_a_test_stimulus_every_frame_of_each_is_tested(planted):
    result = spikesight.fit(join(planted), decoder="ridge")
    assert len(np.setdiff1d(np.arange(1950), result.frame)) <= 2 * result.scores["window"][0]
    np.testing.assert_array_equal(result.movie[1800:], planted["short"].movie)
    assert result.per_frame["gain_db"].loc[1800:].mean() > 1


def test_coarser_bins_are_paired_with_the_mean_of_their_frames(planted):
    short = planted["short"]
    counts = short.counts.reshape(20, 15, 10, 40).sum(axis=2)
    with pytest.raises(InputError, match="--frames-per-bin 10"):
        read_recording(counts, movie=short.movie)
    recording = read_recording(counts, movie=short.movie, frames_per_bin=10, frame_rate=30)
    np.testing.assert_allclose(recording.movie[3], short.movie[30:40].mean(axis=0), atol=0.5)
    assert recording.frame_rate == 3


def test_units_are_matched_by_id(planted):
    joined = join(planted | {"short": planted["short"].select(np.arange(40)[::-1])})
    np.testing.assert_array_equal(joined.stimuli["short"].counts, planted["short"].counts)
    np.testing.assert_array_equal(
        joined.select([7]).stimuli["short"].counts, planted["short"].counts[..., [7]]
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda r: replace(r, movie=r.movie[:, :12]), "`long` is 16×16, `short` is 12×16"),
        (lambda r: replace(r, frame_rate=60.0), "`long` is at 30 Hz, `short` is at 60 Hz"),
        (lambda r: replace(r, frame_rate=None, still_images=True), "Count it in `bins`"),
        (lambda r: r.select(np.arange(1, 40)), "`short` lacks 1 of the units of `long`, such as 0"),
    ],
)
def test_what_cannot_be_joined_is_named(planted, change, message):
    with pytest.raises(InputError, match=message):
        join(planted | {"short": change(planted["short"])})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--movie third=long.npy", "frames.csv.*There are none for 'third'"),
        ("--movie long.npy", "each of several as --movie NAME=FILE"),
        ("--test-stimulus third", "no stimulus 'third'. Choose from: long, short"),
        ("--test-stimulus short --stimuli short", "no stimulus to train on"),
        ("--test-stimulus short --split frames", "each say what is held out"),
        ("--split stimuli", "Name it as `test_stimulus`"),
        ("--test-stimulus short --test-trials 21", "has 20 trials to test on"),
        ("--test-stimulus long --test-trials 2", "has 1 trials to test on"),
    ],
)
def test_bad_options_get_one_message(files, monkeypatch, tmp_path, options, message):
    monkeypatch.chdir(files)
    with pytest.raises(SystemExit, match=message):
        main(["fit", *FILES, *options.split(), "--out", str(tmp_path / "out")])
