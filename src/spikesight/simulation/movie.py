"""A film made by moving a camera over photographs, with objects passing in front."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import skimage.data
from PIL import Image, ImageOps
from tqdm import tqdm

from ..data.framing import MIN_SIZE
from .areas import check_whole

# Those in scikit-image's wheel that are CC0 or free of copyright; data/README.md credits them.
SCENES = ("astronaut", "camera", "chelsea", "coffee", "coins", "rocket")
TEXTURES = ("brick", "grass", "gravel")
SHOT_FRAMES = 100
OBJECTS_PER_SHOT = 3


def make_movie(n_frames: int, size: int, seed: int = 0) -> np.ndarray:
    """Grey uint8 frames (frames, size, size), to be played at 30 Hz.

    The first 900 frames show each photograph once. Later shots take them up again along a new
    path, at any angle, under new light and behind new objects, so that no view recurs.
    """
    check_whole("n_frames", n_frames, 1)
    check_whole("size", size, MIN_SIZE)
    movie = np.empty((n_frames, size, size), np.uint8)
    frames = _film(size, np.random.default_rng(seed))
    for index in tqdm(range(n_frames), "Filming", unit="frame", disable=None, leave=False):
        movie[index] = np.asarray(next(frames))
    return movie


@cache
def _photograph(name: str) -> Image.Image:
    return Image.fromarray(getattr(skimage.data, name)()).convert("L")


def _film(size: int, rng: np.random.Generator) -> Iterator[Image.Image]:
    tilt = 0.15
    while True:
        # Uneven cuts, so that they do not line up with evenly spaced test clips.
        shift = np.r_[0, rng.integers(-20, 21, len(SCENES + TEXTURES) - 1), 0]
        lengths = SHOT_FRAMES + np.diff(shift)
        for name, length in zip(rng.permutation(SCENES + TEXTURES), lengths, strict=True):
            yield from _shot(str(name), length, size, rng.uniform(-tilt, tilt), rng)
        tilt = np.pi


def _shot(
    name: str, length: int, size: int, tilt: float, rng: np.random.Generator
) -> Iterator[Image.Image]:
    """One pass across a photograph. Points are complex numbers, x + iy, in pixels."""
    photo = _photograph(name)
    views_across = rng.uniform(7, 9) if name in TEXTURES else rng.uniform(2.1, 2.5)
    # Scaling first keeps the frames free of aliasing.
    scale = views_across * size / min(photo.size)
    width, height = (round(side * scale) for side in photo.size)
    backdrop = _lit(photo.resize((width, height), Image.Resampling.LANCZOS), name, size, rng)

    time = np.linspace(0, 1, length)
    pose = np.exp(1j * tilt + (rng.uniform(-0.4, 0.4) + 1j * rng.uniform(-0.3, 0.3)) * (time - 0.5))
    # The camera speeds up and slows down but never turns back.
    progress = time + rng.uniform(-0.1, 0.1) * np.sin(2 * np.pi * time)
    heading = np.exp(1j * (np.pi / 2 * rng.integers(4) + rng.uniform(0.3, 1.3)))
    path = heading * (2 * progress - 1 + 1j * rng.uniform(-0.5, 0.5) * np.sin(np.pi * progress))
    margin = size / 2 * (np.abs(pose.real) + np.abs(pose.imag)).max() + 1
    x, y = (
        side / 2 + min(side / 2 - margin, 0.65 * size) * along / np.abs(along).max()
        for side, along in ((width, path.real), (height, path.imag))
    )
    objects = [_passing_object(name, length, size, rng) for _ in range(OBJECTS_PER_SHOT)]
    for index in range(length):
        frame = _view(backdrop, x[index] + 1j * y[index], pose[index], size)
        for picture, outline, centres, poses in objects:
            if abs(centres[index]) < size + picture.width:
                at = picture.width * (0.5 + 0.5j) - centres[index] * poses[index]
                mask = _view(outline, at, poses[index], size)
                frame.paste(_view(picture, at, poses[index], size), mask=mask)
        yield frame


def _view(image: Image.Image, centre: complex, pose: complex, size: int) -> Image.Image:
    """The square around `centre`, turned by the angle of `pose` and widened by its modulus."""
    corner = centre - pose * size * (0.5 + 0.5j)
    matrix = (pose.real, -pose.imag, corner.real, pose.imag, pose.real, corner.imag)
    return image.transform((size, size), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)


def _lit(image: Image.Image, name: str, size: int, rng: np.random.Generator) -> Image.Image:
    """Add light and shade, which also gives flat textures the coarse structure of a scene."""
    knots = [2 + round(2 * side / size) for side in (image.height, image.width)]
    shade = Image.fromarray(rng.normal(size=knots).astype(np.float32))
    light = np.asarray(shade.resize(image.size, Image.Resampling.BICUBIC))
    grey = np.asarray(image) / 255
    # A power keeps black and white in range, and brings each photograph to the same exposure.
    exposure = np.log(0.45) / np.log(grey.mean())
    grey **= exposure * np.exp((0.6 if name in TEXTURES else 0.3) * light)
    return Image.fromarray(np.round(255 * grey).astype(np.uint8))


def _passing_object(
    backdrop: str, length: int, size: int, rng: np.random.Generator
) -> tuple[Image.Image, Image.Image, np.ndarray, np.ndarray]:
    """A piece of another photograph, its outline, and its offset and pose in each frame."""
    photo = _photograph(str(rng.choice([name for name in SCENES if name != backdrop])))
    side = max(round(size * rng.uniform(0.3, 0.6)), 2)
    cut = rng.uniform(80, 200)
    left, top = (rng.uniform(0, extent - cut) for extent in photo.size)
    piece = photo.resize((side, side), Image.Resampling.LANCZOS, (left, top, left + cut, top + cut))

    axis = np.linspace(-1, 1, side)
    point = axis + 1j * axis[:, None]
    lobes = sum(np.cos(k * np.angle(point) + rng.uniform(0, 2 * np.pi)) / k for k in (2, 3, 5))
    inside = np.clip((0.75 + 0.2 * lobes - np.abs(point)) * side / 2, 0, 1)
    outline = Image.fromarray((255 * inside).astype(np.uint8))

    time = np.arange(length) - rng.uniform(0, length)
    across = rng.uniform(0.012, 0.025) * time + 1j * rng.uniform(-0.4, 0.4)
    centres = size * across * np.exp(2j * np.pi * rng.random())
    poses = np.exp(1j * (rng.uniform(-0.5, 0.5) + rng.normal(0, 0.012) * time))
    return ImageOps.autocontrast(piece, 1), outline, centres, poses
