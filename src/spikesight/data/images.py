"""Moving between full frames and the thumbnails on which decoders do most of their work."""

from functools import cache

import numpy as np

from .rows import Indexable, by_chunks, chunks

THUMBNAIL_PIXELS = 32 * 32
CHUNK = 2**24  # pixels converted to float at a time, so that movies stay uint8


def thumbnail_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    scale = min(1.0, (THUMBNAIL_PIXELS / (shape[0] * shape[1])) ** 0.5)
    return tuple(max(2, round(side * scale)) for side in shape)


def preview_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Of what `coarse` makes of these frames' thumbnails."""
    return _halved(thumbnail_shape(shape))


def _halved(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(max(2, side // 2) for side in shape)


def shrink(frames: np.ndarray) -> np.ndarray:
    """uint8 or float frames as float32 thumbnails from 0 to 1, of about 32×32 pixels."""
    height, width = frames.shape[1:]
    rows, columns = map(_resampling, (height, width), thumbnail_shape((height, width)))
    if frames.dtype == np.uint8:
        rows = rows / 255
    return by_chunks(lambda x: rows @ np.asarray(x, np.float32) @ columns.T, frames, CHUNK // 64)


def resample(images: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    rows, columns = map(_resampling, images.shape[1:], shape)
    return rows @ images @ columns.T


@cache
def cosine_basis(n: int) -> np.ndarray:
    """The orthonormal DCT-II, one frequency a row."""
    basis = np.cos(np.pi * np.outer(np.arange(n), np.arange(n) + 0.5) / n)
    return (basis / np.linalg.norm(basis, axis=1, keepdims=True)).astype(np.float32)


@cache
def _resampling(before: int, after: int) -> np.ndarray:
    """The matrix (after, before) that keeps every frequency which both sizes can hold."""
    kept = min(before, after)
    return cosine_basis(after)[:kept].T @ cosine_basis(before)[:kept] * (after / before) ** 0.5


def coarse(thumbnails: Indexable) -> np.ndarray:
    """Thumbnails at half their size and flattened: enough to choose a decoder's settings by."""
    shape = _halved(thumbnails.shape[1:])
    return by_chunks(lambda part: resample(part, shape), thumbnails).reshape(len(thumbnails), -1)


def mix(frames: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted sums (images, frames) of uint8 frames, as float32 images from 0 to 1."""
    flat = frames.reshape(len(frames), -1)
    mixed = np.zeros((len(weights), flat.shape[1]), np.float32)
    for run in chunks(flat, CHUNK):
        mixed += weights[:, run].astype(np.float32) / 255 @ flat[run].astype(np.float32)
    return mixed.reshape(-1, *frames.shape[1:])


def mean_frame(frames: Indexable) -> np.ndarray:
    """The mean of uint8 frames, as float32 from 0 to 1."""
    total = np.zeros(frames.shape[1:], np.uint32)
    for rows in chunks(frames):
        total += frames[rows].sum(axis=0, dtype=np.uint32)
    return (total / (255 * len(frames))).astype(np.float32)
