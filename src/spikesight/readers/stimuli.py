"""Read a stimulus frame by frame, as grey levels from 0 to 255."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageSequence
from tqdm import tqdm

from ..data.framing import Framing
from ..util.errors import InputError
from .formats.arrays import read_npy, read_variables
from .formats.columns import match_columns
from .sources import existing, is_path, naming

MAX_SHOWN_BYTES = 2**30  # a larger movie is scaled to the working size as it is read
MAX_MOVIE_BYTES = 8 * 2**30
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm", ".ppm", ".gif", ".webp")
NAMES = {"movie": ("frames", "stimulus", "images", "video")}
# Black and white, in the order tried. Cameras put 10 or 12 bits into 16-bit files.
RANGES = ((0, 1), (-1, 1), (0, 255), (0, 1023), (0, 4095), (0, 65535))
LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601


@dataclass(frozen=True, eq=False)
class Movie:
    """Grey uint8 frames (frames, height, width), and the framing they were reduced with."""

    frames: np.ndarray
    framing: Framing | None = None
    frame_rate: float | None = None


@dataclass(frozen=True)
class _Stream:
    """`frames` starts a new pass each time it is called. A video's `length` is an estimate."""

    frames: Callable[[], Iterator[np.ndarray]]
    length: int
    frame_rate: float | None = None
    is_grey: bool = False


def read_movie(source: Any, framing: Framing | None = None) -> Movie:
    """From a video, a TIFF stack, a folder of images, `.npy`, `.npz`, or an array."""
    with naming(source):
        stream = _open(source)
        frames = stream.frames() if stream.is_grey else _grey_frames(stream)
        first = next(frames, None)
        if first is None:
            raise InputError("The movie has no frames. Check the path.")
        if framing is None and stream.length * first.size > MAX_SHOWN_BYTES:
            framing = Framing()
        shape = framing.shape(*first.shape) if framing else first.shape
        _check_size(stream.length, shape)

        pixels = bytearray()  # grows in place, so the movie is never held twice
        progress = tqdm(
            chain([first], frames), "Reading movie", stream.length, False, disable=None, delay=1
        )
        for index, frame in enumerate(progress):
            kept = framing.apply(frame[None])[0] if framing else frame
            if kept.shape != shape:
                raise InputError(
                    f"Frame {index} is {frame.shape[0]}×{frame.shape[1]} and the first is "
                    f"{first.shape[0]}×{first.shape[1]}. Save them at one size, or give --crop."
                )
            _check_size(index + 1, shape)
            pixels += kept.tobytes()
    return Movie(np.frombuffer(pixels, np.uint8).reshape(-1, *shape), framing, stream.frame_rate)


def image_files(folder: Path) -> list[Path]:
    """In natural order: `frame2` comes before `frame10`."""
    from natsort import natsorted, ns

    images = (
        path
        for path in folder.iterdir()
        if path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")
    )
    return natsorted(sorted(images), key=lambda path: path.stem, alg=ns.IGNORECASE)


def _check_size(n_frames: int, shape: tuple[int, ...]) -> None:
    if n_frames * shape[0] * shape[1] > MAX_MOVIE_BYTES:
        raise InputError(
            f"{n_frames:,} frames of {shape[0]}×{shape[1]} are past the limit of "
            f"{MAX_MOVIE_BYTES // 2**30} GiB. Give a smaller --size."
        )


def _open(source: Any) -> _Stream:
    if not is_path(source):
        return _array(source)
    path = existing(source)
    if path.is_dir():
        files = image_files(path)
        if not files:
            raise InputError(
                f"The folder has no images. Save frames as {', '.join(IMAGE_SUFFIXES)}."
            )
        return _Stream(lambda: chain.from_iterable(map(_pages, files)), len(files))
    suffix = path.suffix.lower()
    if suffix == ".npy":
        return _array(read_npy(path))
    if suffix == ".npz":
        arrays = read_variables(path)
        at = 0 if len(arrays) == 1 else match_columns(arrays, NAMES).get("movie")
        if at is None:
            raise InputError(f"The file holds {', '.join(arrays)}. Save the frames as `movie`.")
        return _array(list(arrays.values())[at])
    if suffix == ".mat":
        raise InputError("Movies are not read from .mat files. Save a TIFF stack or a video.")
    return _tiff(path) if suffix in (".tif", ".tiff") else _video(path)


def _array(source: Any) -> _Stream:
    try:
        movie = np.asarray(source)
    except ValueError:
        raise InputError("The frames differ in size. Bring them to one size.") from None
    if movie.ndim == 4 and movie.shape[3] > 4 and movie.shape[1] <= 4:
        movie = np.moveaxis(movie, 1, 3)
    is_colour = movie.ndim == 4 and movie.shape[3] <= 4
    if not (movie.ndim == 3 or is_colour) or movie.dtype.kind not in "buif" or movie.size == 0:
        raise InputError(
            f"The movie is {movie.dtype} with shape {movie.shape}. Give numbers with shape "
            "(frames, height, width), or (frames, height, width, 3) for colour."
        )
    return _Stream(lambda: iter(movie), len(movie))


def _tiff(path: Path) -> _Stream:
    import tifffile

    try:
        with tifffile.TiffFile(path) as tiff:
            series = tiff.series
            # Only a memory map reaches all of a large ImageJ stack, which lists a single page.
            is_plain = len(series) == 1 and series[0].keyframe.photometric in (1, 2)
            if is_plain and series[0].dataoffset is not None:
                return _array(tifffile.memmap(path, mode="r"))
            return _Stream(lambda: _pages(path), len(tiff.pages))
    except InputError:
        raise
    except (ValueError, IndexError, tifffile.TiffFileError) as error:
        raise InputError(f"Cannot read the TIFF stack ({error}). Copy or save it again.") from None


def _pages(path: Path) -> Iterator[np.ndarray]:
    try:
        with Image.open(path) as image:
            for page in ImageSequence.Iterator(image):
                is_deep = page.mode.startswith(("I", "F"))
                yield np.asarray(page if is_deep else page.convert("L"))
    except (OSError, ValueError, TypeError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read {path} ({error}). Copy or save it again.") from None


def _video(path: Path) -> _Stream:
    import av

    def opened() -> Any:
        # A playlist must not be able to send FFmpeg to the network.
        return av.open(str(path.resolve()), options={"protocol_whitelist": "file"})

    def unreadable(cause: Any) -> InputError:
        return InputError(
            f"Cannot read this as a video ({cause}). If it is truncated, copy it again. Other "
            "formats are a TIFF stack, a folder of images, .npy and .npz."
        )

    def frames() -> Iterator[np.ndarray]:
        try:
            with opened() as container:
                container.streams.video[0].thread_type = "AUTO"
                yield from map(_video_grey, container.decode(video=0))
        except av.FFmpegError as error:
            raise unreadable(error.strerror) from None

    try:
        with opened() as container:
            if not container.streams.video:
                raise unreadable("it has no pictures")
            video = container.streams.video[0]
            rate = float(video.average_rate or video.guessed_rate or 0)
            length = video.frames or round((container.duration or 0) / av.time_base * rate)
    except av.FFmpegError as error:
        raise unreadable(error.strerror) from None
    return _Stream(frames, length, rate or None, is_grey=True)


_FULL_RANGE = 2  # FFmpeg's AVCOL_RANGE_JPEG
_EXPANDED = np.clip(np.rint((np.arange(256) - 16) * 255 / 219), 0, 255).astype(int).tolist()


def _video_grey(frame: Any) -> np.ndarray:
    """Most videos store black as 16 and white as 235, and a screen shows them as 0 and 255."""
    name = frame.format.name
    if not (name == "gray" or (name.startswith("yuv") and name.endswith("p"))):
        return np.asarray(frame.to_image().convert("L"))
    plane = frame.planes[0]
    luma = Image.frombuffer("L", (frame.width, frame.height), plane, "raw", "L", plane.line_size, 1)
    is_full = name.startswith(("gray", "yuvj")) or frame.color_range == _FULL_RANGE
    return np.asarray(luma if is_full else luma.point(_EXPANDED))


def _grey_frames(stream: _Stream) -> Iterator[np.ndarray]:
    """One black and one white level serve the whole movie, so that frames stay comparable."""

    @cache
    def levels(dtype: np.dtype) -> tuple[int, int]:
        alike = (_colours(frame) for frame in stream.frames() if frame.dtype == dtype)
        extremes = np.array([(frame.min(), frame.max()) for frame in alike], np.float64)
        return _black_and_white(extremes.min(), extremes.max(), dtype)

    for frame in map(_colours, stream.frames()):
        is_bytes = frame.dtype == np.uint8 and frame.max() > 1
        black, white = (0, 255) if is_bytes else levels(frame.dtype)
        if frame.ndim == 3 or not is_bytes:
            grey = frame @ LUMA if frame.ndim == 3 else frame
            scaled = (grey.astype(np.float32) - black) * (255 / (white - black))
            frame = np.clip(np.rint(scaled), 0, 255).astype(np.uint8)
        yield frame


def _colours(frame: np.ndarray) -> np.ndarray:
    """Without any alpha channel."""
    if frame.ndim == 2:
        return frame
    return frame[..., :3] if frame.shape[2] >= 3 else frame[..., 0]


def _black_and_white(low: float, high: float, dtype: np.dtype) -> tuple[int, int]:
    for black, white in RANGES:
        # Resampling overshoots a little. Values that fill a sliver of a range are on another scale.
        slack = 0.1 * (white - black) * (dtype.kind == "f")
        fills = white == 1 or dtype.kind != "f" or high > white / 16
        if black - slack <= low and high <= white + slack and fills:
            return black, white
    raise InputError(
        f"Pixel values run from {low:g} to {high:g}, so black and white are unclear. "
        "Scale the movie to 0–1 or 0–255, without NaN."
    )
