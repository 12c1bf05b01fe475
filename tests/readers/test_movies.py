import av
import numpy as np
import pytest
import tifffile
from PIL import Image
from planted import COUNTS, MOVIE

from spikesight import InputError, read_recording
from spikesight.data.framing import Framing
from spikesight.readers import stimuli as movies
from spikesight.readers.stimuli import read_movie

COLOUR = np.random.default_rng(1).integers(0, 256, (5, 12, 16, 3), dtype=np.uint8)


def assert_close(frames, expected, tolerance):
    assert frames.dtype == np.uint8
    np.testing.assert_allclose(frames.astype(int), expected, atol=tolerance)


def write_video(path, frames, codec, pixel_format):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=25)
        stream.height, stream.width, stream.pix_fmt = *frames.shape[1:], pixel_format
        stream.options = {"crf": "0"} if codec == "libx264" else {}
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_image(Image.fromarray(frame))))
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
        np.rint(MOVIE / 255 * 4095).astype(np.uint16),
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
    tifffile.imwrite(tmp_path / "inverted.tif", 255 - MOVIE, photometric="miniswhite")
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
