"""The shared style, the picture of a result, and the video."""

import av
import numpy as np
import pandas as pd
import pytest
from matplotlib import rc_context
from PIL import Image
from report_support import recording_of

import spikesight
from spikesight.data.anatomy import AREAS
from spikesight.evaluation.result import Result
from spikesight.report import video
from spikesight.report.figures.reconstructions import save_results
from spikesight.report.marks import Gallery
from spikesight.report.style import ALERT, plot_to, symbols


def says_simulated(path):
    corner = np.asarray(Image.open(path).convert("RGB"), int)[:45, -250:]
    return (np.abs(corner - list(bytes.fromhex(ALERT[1:]))).sum(axis=2) < 40).any()


def test_areas_differ_in_shape_and_colour_and_own_names_keep_their_look():
    colours, markers = zip(*symbols(AREAS).values(), strict=True)
    assert len(set(colours)) == len(set(markers)) == len(AREAS)
    assert symbols(["V4", "IT"])["V4"] == symbols(["V4"])["V4"]
    assert len(set(symbols([*AREAS, *map(str, range(60))]).values())) == 73


def test_files_repeat_whatever_the_users_matplotlib_settings_and_keep_text(tmp_path):
    def draw(page):
        (band,) = page.bands([2])
        page.head(band, r"$\nonsense{$")
        band.subplots(1, 3)[0].plot([0, 1])

    plot_to(draw, "Title", False, tmp_path / "a.png", tmp_path / "a.pdf")
    with rc_context({"axes.grid": True, "font.size": 20}):
        plot_to(draw, "Title", False, tmp_path / "b.png", tmp_path / "b.pdf")
    for suffix in ("png", "pdf"):
        assert (tmp_path / f"a.{suffix}").read_bytes() == (tmp_path / f"b.{suffix}").read_bytes()
    pdf = (tmp_path / "a.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/CreationDate" not in pdf


@pytest.mark.parametrize("simulated", [True, False])
def test_results_say_when_they_are_simulated(tmp_path, simulated):
    recording = recording_of({"V1": 8}, simulated=simulated)
    fitted = spikesight.fit(recording, decoder="ridge", split="frames")
    save_results([fitted, spikesight.decode(fitted, recording)], tmp_path / "both.png")
    assert says_simulated(tmp_path / "both.png") == simulated


def test_a_result_with_no_movie_shows_its_reconstructions(tmp_path):
    scores = {"simulated": False, "decoder": "ridge", "cells": 3, "recognition": False}
    scores["not_scored"] = "There is no movie."
    result = Result(scores, np.arange(9), np.full((9, 8, 8), 0.25, np.float32), None, None)
    save_results([result], tmp_path / "alone.png")
    grey = pd.Series(np.asarray(Image.open(tmp_path / "alone.png").convert("L")).ravel())
    assert grey[grey < 250].mode()[0] == pytest.approx(64, abs=2)


def test_video_plays_clips_at_their_rate_and_holds_scattered_frames(tmp_path):
    levels = np.array([[40, 80, 120, 160], [200, 150, 100, 50]], np.uint8)
    images = np.tile(levels[:, :, None, None], (1, 1, 7, 15))
    chapters = [
        Gallery("clips", ["Shown", "V1"], np.arange(4), images),
        Gallery("frames", ["Shown", "V1"], np.array([3, 9, 20, 31]), images),
    ]
    video.write_video(tmp_path / "a.mp4", chapters, 12.0, False)
    with av.open(str(tmp_path / "a.mp4")) as file:
        stream = file.streams.video[0]
        assert (stream.codec.name, stream.pix_fmt, stream.average_rate) == ("h264", "yuv420p", 12)
        frames = np.array([frame.to_ndarray(format="gray") for frame in file.decode(stream)])
    expected = np.c_[levels, levels.repeat(12 // video.SLIDES_PER_SECOND, axis=1)]
    np.testing.assert_allclose(frames[:, 120, [130, 380]].T.astype(int), expected, atol=4)
