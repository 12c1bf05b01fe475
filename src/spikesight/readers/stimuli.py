"""Read a stimulus frame by frame, as grey levels from 0 to 255."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import h5py
import numpy as np
from PIL import Image, ImageOps, ImageSequence
from tqdm import tqdm

from ..data.framing import Framing
from ..util.errors import InputError
from ..util.files import MAX_ARCHIVE_BYTES
from .formats.arrays import choose, in_order, read_npy, read_variables
from .formats.columns import named
from .options import DataOptions
from .sources import check_limit, existing, is_path, naming, readable, refuse_unused

MAX_SHOWN_BYTES = 2**30  # a larger movie is scaled to the working size as it is read
MAX_MOVIE_BYTES = 8 * 2**30
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm", ".ppm", ".gif", ".webp")
HDF5_SUFFIXES = (".h5", ".hdf5", ".nwb")
NAMES = {"movie": ("frames", "stimulus", "images", "video")}
AXES = ("frames", "height", "width", "colour")
# Black and white in the order tried, each with the share of it that a movie must span.
RANGES = {(0, 1): 0.25, (-1, 1): 0.6, (0, 255): 0.125, (-128, 127): 0.6, (0, 65535): 0.25}
OVERSHOOT = 0.1  # of the range, which resampling can cause
PHOTOMETRIC = 262  # the TIFF tag that is 0 where the lowest value is white
_UNREADABLE = OSError, ValueError, TypeError, SyntaxError, BadZipFile, Image.DecompressionBombError
LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601


@dataclass(frozen=True, eq=False)
class Movie:
    """Grey uint8 frames (frames, height, width), and the framing they were reduced with.

    times: when each frame starts, in a video whose frames are unevenly spaced.
    other_length: the number of frames if the array is (height, width, frames), where it could be.
    """

    frames: np.ndarray
    framing: Framing | None = None
    frame_rate: float | None = None
    times: np.ndarray | None = None
    other_length: int | None = None


@dataclass(frozen=True)
class _Stream:
    """`frames` starts a new pass each time it is called. `length` may be an estimate."""

    frames: Callable[[], Iterator[np.ndarray]]
    length: int
    frame_rate: float | None = None
    times: np.ndarray | None = None
    other_length: int | None = None


def read_movie(
    source: Any, framing: Framing | None = None, options: DataOptions | None = None
) -> Movie:
    """From a video, a TIFF stack, a folder or zip of pictures, a file of arrays, or an array."""
    options = options or DataOptions("")
    with naming(source):
        stream = _open(source, options)
        first = next(stream.frames(), None)
        if first is None:
            raise InputError("The movie has no frames. Check the path.")
        height, width = first.shape[:2]
        if framing is None and stream.length * height * width > MAX_SHOWN_BYTES:
            framing = Framing()
        shape = framing.shape(height, width) if framing else (height, width)
        _check_size(stream.length, shape)

        pixels = bytearray()  # grows in place, so the movie is never held twice
        frames = _grey_frames(stream, options.grey_range)
        progress = tqdm(frames, "Reading movie", stream.length, False, disable=None, delay=1)
        for index, frame in enumerate(progress):
            kept = framing.apply(frame[None])[0] if framing else frame
            if kept.shape != shape:
                raise InputError(
                    f"Frame {index} is {frame.shape[0]}×{frame.shape[1]} and the first is "
                    f"{height}×{width}. Save them at one size, or give --crop."
                )
            _check_size(index + 1, shape)
            pixels += kept.tobytes()
    movie = np.frombuffer(pixels, np.uint8).reshape(-1, *shape)
    times = None if stream.times is None else stream.times[-len(movie) :]
    return Movie(movie, framing, stream.frame_rate, times, stream.other_length)


def image_files(paths: Iterable[Path]) -> list[Path]:
    """The pictures among these, in natural order: `frame2` comes before `frame10`."""
    from natsort import natsorted, ns

    images = (x for x in paths if x.suffix.lower() in IMAGE_SUFFIXES and x.name[0] != ".")
    return natsorted(sorted(images), lambda x: (str(x.parent), x.stem), alg=ns.IGNORECASE)


def _check_size(n_frames: int, shape: tuple[int, ...]) -> None:
    what = f"frames of {shape[0]}×{shape[1]}"
    check_limit(n_frames, MAX_MOVIE_BYTES // (shape[0] * shape[1]), what, "Give a smaller --size.")


def _open(source: Any, options: DataOptions) -> _Stream:
    axes, variable = options.movie_axes, options.movie_variable
    suffix = existing(source).suffix.lower() if is_path(source) else None
    if suffix in (".npz", ".mat"):
        variables = read_variables(Path(source))
        stacks = [name for name, value in variables.items() if getattr(value, "ndim", 0) > 2]
        return _array(variables[_stack(stacks, variable)], axes, is_matlab=suffix == ".mat")
    if suffix in HDF5_SUFFIXES and h5py.is_hdf5(source):
        return _hdf5(Path(source), variable, axes)
    refuse_unused("The movie is not in a file of named arrays", movie_variable=variable)
    if suffix is None:
        return _array(source, axes)
    path, has_range = Path(source), options.grey_range is not None
    if suffix in (".npy", *HDF5_SUFFIXES):  # Allen's templates are .npy files named .h5
        return _array(read_npy(path), axes)
    refuse_unused("The movie is not an array", movie_axes=axes)
    if path.is_dir() or suffix == ".zip":
        return _pictures(path, has_range)
    if suffix in (".tif", ".tiff"):
        return _tiff(path, has_range)
    from .formats.video import video_frames, video_timing

    return _Stream(lambda: video_frames(path), *video_timing(path))


def _stack(names: list[str], variable: str | None) -> str:
    return choose(names, list(named(names, NAMES).values() or names), variable, "--movie-variable")


def _array(source: Any, axes: str | None, is_matlab: bool = False) -> _Stream:
    try:
        movie = np.asarray(source)
    except ValueError:
        raise InputError("The frames differ in size. Bring them to one size.") from None
    shape = movie.shape
    if axes is not None:
        movie = in_order(movie, axes, AXES, "--movie-axes")
    elif movie.ndim == 4 and shape[3] > 4 and shape[1] <= 4:
        movie = np.moveaxis(movie, 1, 3)
    is_colour = movie.ndim == 4 and movie.shape[3] <= 4
    if not (movie.ndim == 3 or is_colour) or movie.dtype.kind not in "buif" or movie.size == 0:
        raise InputError(
            f"The movie is {movie.dtype} with shape {shape}. Give numbers with shape (frames, "
            "height, width) and any colour last, or give their order with --movie-axes."
        )
    could_end_in_frames = is_matlab or shape[0] <= max(shape[1:])
    is_doubtful = axes is None and movie.ndim == 3 and could_end_in_frames
    return _Stream(lambda: iter(movie), len(movie), other_length=shape[2] if is_doubtful else None)


def _hdf5(path: Path, variable: str | None, axes: str | None) -> _Stream:
    with readable(path, "HDF5", OSError, KeyError), h5py.File(path, "r") as file:
        names: list[str] = []
        file.visit(names.append)
        if variable and variable in file and variable.strip("/") not in names:  # a link
            names.append(variable.strip("/"))
        sets = [name for name in names if f"{name}/order_of_images" in file]
        name = _stack([x for x in names if getattr(file[x], "ndim", 0) > 2] + sets, variable)
        parts = [file[x] for x in file[name]["order_of_images"]] if name in sets else [file[name]]
        check_limit(
            sum(x.nbytes for x in parts), MAX_ARCHIVE_BYTES, "bytes", "Use a video instead."
        )
        stream = _array([part[()] for part in parts] if name in sets else parts[0][()], axes)
    return replace(stream, other_length=None) if path.suffix.lower() == ".nwb" else stream


def _pictures(path: Path, has_range: bool) -> _Stream:
    with readable(path, "a zip archive", BadZipFile):
        archive = None if path.is_dir() else ZipFile(path)
    files = image_files(map(Path, archive.namelist()) if archive else path.iterdir())
    if not files:
        raise InputError(f"There are no images. Save frames as {', '.join(IMAGE_SUFFIXES)}.")

    def frames() -> Iterator[np.ndarray]:
        for file in files:
            yield from _pages(file, has_range, archive)

    return _Stream(frames, len(files))


def _tiff(path: Path, has_range: bool) -> _Stream:
    import tifffile

    faults = ValueError, IndexError, tifffile.TiffFileError
    with readable(path, "a TIFF stack", *faults), tifffile.TiffFile(path) as tiff:
        series = tiff.series
        # Only a memory map reaches all of a large ImageJ stack, which lists a single page.
        is_plain = len(series) == 1 and series[0].keyframe.photometric in (1, 2)
        if is_plain and series[0].dataoffset is not None:
            return replace(_array(tifffile.memmap(path, mode="r"), None), other_length=None)
        return _Stream(lambda: _pages(path, has_range), len(tiff.pages))


def _pages(path: Path, has_range: bool, archive: ZipFile | None = None) -> Iterator[np.ndarray]:
    """The stored values of each page."""
    with (
        readable(path, "a picture", *_UNREADABLE),
        Image.open(archive.open(path.as_posix()) if archive else path) as image,
    ):
        is_inverted = getattr(image, "tag_v2", {}).get(PHOTOMETRIC) == 0
        if is_inverted and not has_range:
            raise InputError(
                f"{path} is marked min-is-white, which some programs obey and others do not. Say "
                "what was shown with --grey-range BLACK:WHITE, such as 255:0 or 0:255."
            )
        for page in ImageSequence.Iterator(image):
            if not page.mode.startswith(("I", "F")):
                page = ImageOps.invert(page.convert("L")) if is_inverted else page.convert("L")
            yield np.asarray(page)


def _grey_frames(stream: _Stream, given: tuple[float, float] | None) -> Iterator[np.ndarray]:
    """One black and one white level serve the whole movie, so that frames stay comparable."""

    @cache
    def levels(dtype: np.dtype) -> tuple[float, float]:
        low, high = np.inf, -np.inf
        for frame in (_colours(frame) for frame in stream.frames() if frame.dtype == dtype):
            low, high = np.minimum(low, float(frame.min())), np.maximum(high, float(frame.max()))
            if dtype == np.uint8 and not given and high - low > 255 * RANGES[0, 255]:
                break  # no later frame can change the answer
        return _black_and_white(low, high, given)

    for frame in map(_colours, stream.frames()):
        black, white = levels(frame.dtype)
        if frame.ndim == 3 or frame.dtype != np.uint8 or (black, white) != (0, 255):
            grey = frame @ LUMA if frame.ndim == 3 else frame
            scaled = (grey.astype(np.float32) - black) * (255 / (white - black))
            frame = np.clip(np.rint(scaled), 0, 255).astype(np.uint8)
        yield frame


def _colours(frame: np.ndarray) -> np.ndarray:
    """Without any alpha channel."""
    if frame.ndim == 2:
        return frame
    return frame[..., :3] if frame.shape[2] >= 3 else frame[..., 0]


def _black_and_white(
    low: float, high: float, given: tuple[float, float] | None
) -> tuple[float, float]:
    for levels, least in ({given: 0.0} if given else RANGES).items():
        bottom, top = sorted(levels)
        span = (high - low) / (top - bottom or np.nan)
        slack = OVERSHOOT * (top - bottom) if span > 0.6 else 0
        if bottom - slack <= low and high <= top + slack and (span >= least or span == 0):
            return levels
    fault = f"do not fit {given[0]:g}:{given[1]:g}" if given else "fill no usual range"
    raise InputError(
        f"Pixel values run from {low:g} to {high:g}, and {fault}, so black and white are unclear. "
        "Give the values shown as those with --grey-range=BLACK:WHITE, and remove any NaN."
    )
