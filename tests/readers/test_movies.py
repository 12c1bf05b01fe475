import struct
import zipfile

import av
import h5py
import numpy as np
import pytest
import scipy.io
import tifffile
from PIL import Image
from planted import COUNTS, MOVIE, ONSETS, RATE, TIMES, frame_rows

from spikesight import InputError, read_recording
from spikesight.data.framing import Framing
from spikesight.readers import stimuli as movies
from spikesight.readers.stimuli import read_movie

COLOUR = np.random.default_rng(1).integers(0, 256, (5, 12, 16, 3), dtype=np.uint8)


def assert_close(frames, expected, tolerance):
    assert frames.dtype == np.uint8
    np.testing.assert_allclose(frames.astype(int), expected, atol=tolerance)


def write_video(path, frames, codec, pixel_format, stored=None, rate=25):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=rate)
        stream.height, stream.width, stream.pix_fmt = *frames.shape[1:], pixel_format
        stream.options = {"crf": "0"} if codec == "libx264" else {}
        for at in range(len(frames)) if stored is None else stored:
            frame = av.VideoFrame.from_image(Image.fromarray(frames[at]))
            frame.pts = int(at)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format"),
    [
        ("m.mp4", "libx264", "yuv420p"),
        ("m.mp4", "libx264", "yuvj420p"),
        ("m.mkv", "ffv1", "gray"),
        ("m.mkv", "ffv1", "gray16le"),
        ("m.mkv", "ffv1", "yuv420p10le"),
        ("m.avi", "rawvideo", "bgr24"),
    ],
)
def test_video_keeps_black_and_white(tmp_path, name, codec, pixel_format):
    write_video(tmp_path / name, MOVIE, codec, pixel_format)
    recording = read_recording(COUNTS, movie=tmp_path / name)
    assert_close(recording.movie, MOVIE, 3)
    assert (recording.frame_rate, recording.framing) == (25, None)


@pytest.mark.parametrize(
    "array",
    [
        MOVIE,
        MOVIE.astype(np.int64),
        MOVIE.astype(np.uint16) * 257,
        (MOVIE.astype(int) - 128).astype(np.int8),
        MOVIE / 255,
        MOVIE.astype(np.float32),
        MOVIE / 127.5 - 1,
        MOVIE[..., None].repeat(3, axis=3),
        MOVIE[:, None].repeat(3, axis=1) / 255,
    ],
)
def test_every_depth_gives_the_same_grey(tmp_path, array):
    np.save(tmp_path / "m.npy", array)
    np.savez(tmp_path / "m.npz", movie=array, fps=30)
    tifffile.imwrite(tmp_path / "m.TIF", array, photometric="rgb" if array.ndim == 4 else None)
    for source in [array, *tmp_path.iterdir()]:
        assert_close(read_movie(source).frames, MOVIE, 0)


def test_one_scale_serves_dark_and_bright_frames():
    levels = np.array([0, 200, 65535], np.uint16)[:, None, None] * np.ones((8, 8), np.uint16)
    assert list(read_movie(levels).frames[:, 0, 0]) == [0, 1, 255]
    for binary in (MOVIE > 127, (MOVIE > 127).astype(np.uint8)):
        assert_close(read_movie(binary).frames, 255 * (MOVIE > 127), 0)


def test_colour_is_weighted_as_pillow_does():
    assert_close(
        read_movie(COLOUR).frames, [np.array(Image.fromarray(x).convert("L")) for x in COLOUR], 1
    )


def test_other_tiff_stacks(tmp_path):
    deep = MOVIE.astype(np.uint16) * 257
    first, *rest = map(Image.fromarray, MOVIE)
    first.save(tmp_path / "lzw.tif", save_all=True, append_images=rest, compression="tiff_lzw")
    tifffile.imwrite(tmp_path / "zip.tif", deep, compression="zlib")
    tifffile.imwrite(tmp_path / "imagej.tif", deep, imagej=True, byteorder=">")
    for frame in MOVIE:
        tifffile.imwrite(tmp_path / "appended.tif", frame, append=True)
    for path in tmp_path.iterdir():
        assert_close(read_movie(path).frames, MOVIE, 0)


def test_folder_in_natural_order(tmp_path):
    for at, frame in enumerate(MOVIE):
        picture = Image.fromarray(frame.astype(np.uint16) * 257 if at % 2 else frame)
        picture.save(tmp_path / (f"Frame{at}.PNG" if at % 3 else f"frame{at}.png"))
    for litter in ("._frame1.png", "Thumbs.db", "notes.txt"):
        (tmp_path / litter).write_text("x")
    assert_close(read_movie(tmp_path).frames, MOVIE, 0)

    Image.new("L", (9, 9)).save(tmp_path / "frame20.png")
    with pytest.raises(InputError, match="Frame 20 is 9×9"):
        read_movie(tmp_path)
    assert read_movie(tmp_path, Framing(crop=8)).frames.shape == (21, 8, 8)


def test_crop_is_applied_while_reading():
    recording = read_recording(COUNTS, movie=MOVIE, crop=8)
    np.testing.assert_array_equal(recording.movie, MOVIE[:, 2:10, 4:12])
    assert recording.framing == Framing(crop=8)


def test_large_movies_are_scaled_down_or_refused(monkeypatch):
    endless = np.broadcast_to(np.uint8(9), (10**6, 1080, 1920))
    with pytest.raises(InputError, match="1,000,000 frames of 144×256 are past the limit"):
        read_movie(endless)
    monkeypatch.setattr(movies, "MAX_SHOWN_BYTES", 10**6)
    movie = read_movie(endless[:2])
    assert (movie.frames.shape, movie.framing) == ((2, 144, 256), Framing())


@pytest.mark.parametrize("name", ["m.mp4", "m.tif", "m.npy"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_truncated_movies_are_named(tmp_path, name, share):
    write_video(tmp_path / "m.mp4", MOVIE, "libx264", "yuv420p")
    tifffile.imwrite(tmp_path / "m.tif", MOVIE)
    np.save(tmp_path / "m.npy", MOVIE)
    path = tmp_path / name
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=name):
        read_recording(COUNTS, movie=path)


@pytest.mark.parametrize("array", [(MOVIE - MOVIE.mean()) / MOVIE.std(), MOVIE * np.nan])
def test_unknown_scales_are_refused(array):
    with pytest.raises(InputError, match="black and white are unclear"):
        read_movie(array)


def test_real_movie_gives_the_known_score_of_the_mean_frame(reference_data):
    frames = read_movie(reference_data / "allen-movie-one/movie.mp4", Framing(crop=256)).frames
    test = np.loadtxt(reference_data / "yardstick/test_frames.txt", int)
    errors = ((frames[test] - np.delete(frames, test, 0).mean(0)) / 255) ** 2
    assert np.mean(-10 * np.log10(errors.mean((1, 2)))) == pytest.approx(13.40, abs=0.01)


@pytest.mark.parametrize(
    ("stored", "grey_range"),
    [
        (MOVIE.astype(np.uint16) * 16, "0:4080"),
        (MOVIE / 255 * 0.16 - 0.08, "-0.08:0.08"),
        (MOVIE / 127.5, (0, 2)),
    ],
)
def test_a_sliver_of_a_range_needs_its_black_and_white(stored, grey_range):
    with pytest.raises(InputError, match="--grey-range"):
        read_recording(COUNTS, movie=stored)
    assert_close(read_recording(COUNTS, movie=stored, grey_range=grey_range).movie, MOVIE, 0)
    with pytest.raises(InputError, match="do not fit 5:6"):
        read_recording(COUNTS, movie=stored, grey_range="5:6")


def test_min_is_white_is_settled_by_the_range(tmp_path):
    path = tmp_path / "m.tif"
    tifffile.imwrite(path, MOVIE, photometric="miniswhite")
    with pytest.raises(InputError, match=r"min-is-white.*--grey-range"):
        read_movie(path)
    assert_close(read_recording(COUNTS, movie=path, grey_range="0:255").movie, MOVIE, 0)
    assert_close(read_recording(COUNTS, movie=path, grey_range="255:0").movie, 255 - MOVIE, 0)


@pytest.mark.parametrize("frame_times", [None, frame_rows(), frame_rows()["start"]])
def test_frames_along_the_last_axis(tmp_path, frame_times):
    scipy.io.savemat(tmp_path / "m.mat", {"stim": MOVIE.transpose(1, 2, 0), "fps": 30})
    source = COUNTS if frame_times is None else TIMES
    keywords = {"movie": tmp_path / "m.mat", "frame_times": frame_times}
    with pytest.raises(InputError, match="--movie-axes"):
        read_recording(source, **keywords)
    recording = read_recording(source, movie_axes="height,width,frames", **keywords)
    np.testing.assert_array_equal(recording.counts, COUNTS)
    assert_close(recording.movie, MOVIE, 0)


def test_hdf5_and_zip(tmp_path):
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file["a/film"], file["a/mask"] = MOVIE, MOVIE > 9
    with pytest.raises(InputError, match=r"a/film, a/mask.*--movie-variable"):
        read_movie(tmp_path / "m.h5")
    chosen = read_recording(COUNTS, movie=tmp_path / "m.h5", movie_variable="a/film")
    assert_close(chosen.movie, MOVIE, 0)
    with zipfile.ZipFile(tmp_path / "m.zip", "w") as archive:
        archive.writestr("__MACOSX/film/._0.png", "x")
        for at in range(20)[::-1]:
            with archive.open(f"film/{at}.png", "w") as file:
                Image.fromarray(MOVIE[at]).save(file, "png")
    assert_close(read_movie(tmp_path / "m.zip").frames, MOVIE, 0)


def test_a_videos_own_times_place_its_frames(tmp_path):
    stored = np.r_[0:4, 7:20]
    write_video(tmp_path / "m.mp4", MOVIE, "libx264", "yuv420p", stored, rate=30)
    recording = read_recording(TIMES, frame_times=ONSETS[:, 0] / RATE, movie=tmp_path / "m.mp4")
    np.testing.assert_array_equal(recording.counts, COUNTS[:, stored])


def test_a_rotated_video_is_turned_as_a_player_turns_it(tmp_path):
    path = tmp_path / "m.mp4"
    write_video(path, MOVIE, "libx264", "yuv420p")
    content = bytearray(path.read_bytes())
    # The matrix in the track's header, as a phone sets it for a quarter turn clockwise.
    matrix = content.rindex(b"tkhd") + 44
    content[matrix : matrix + 20] = struct.pack(">5i", 0, 2**16, 0, -(2**16), 0)
    path.write_bytes(content)
    assert_close(read_movie(path).frames, np.rot90(MOVIE, -1, (1, 2)), 3)


def test_a_truncated_mkv_is_not_a_shorter_movie(tmp_path):
    path = tmp_path / "m.mkv"
    write_video(path, np.tile(MOVIE, (5, 1, 1)), "libx264", "yuv420p")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=r"m\.mkv.*truncated at"):
        read_movie(path)
