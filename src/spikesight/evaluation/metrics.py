"""SSIM, PSNR and pixel correlation of many frames at once. They equal scikit-image's."""

from functools import lru_cache

import numpy as np

from ..data.region import SSIM_WINDOW, whole_windows
from ..util.compiled import ONE, TWO, ZERO, compiled

MAX_PSNR = 60.0  # dB; an exact frame's is infinite, and rounding to 8 bits alone leaves 59
# The paper's code got a data range of 2, which scikit-image before 0.20 assumed for floats.
DATA_RANGES = np.array([1, 2])
PER_PIXEL = np.float32(1 / SSIM_WINDOW**2)
# SSIM's constants take up the factors of 2, and of 49 / 48 for unbiased variances.
C1 = (2 * (0.01 * DATA_RANGES) ** 2).astype(np.float32)
C2 = (2 * (0.03 * DATA_RANGES) ** 2 * (1 - PER_PIXEL)).astype(np.float32)


def frame_scores(
    shown: np.ndarray, images: np.ndarray, region: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """Each frame's scores, from (frames, height, width) between 0 and 1.

    `pixel_r` is 0 where either picture is uniform. With a `region`, which is a mask, only its
    pixels count, and only those of SSIM's windows that lie wholly in it.
    """
    if shown.shape != images.shape:
        raise ValueError(f"The frames have shape {shown.shape}, and the images {images.shape}.")
    shown, images = (np.ascontiguousarray(x, np.float32) for x in (shown, images))
    windows = _window_weights(shown.shape[1:], region is not None and region.tobytes())
    a, b = (x.reshape(len(x), -1) for x in (shown, images))
    if region is not None:
        a, b = (x.compress(region.ravel(), axis=1) for x in (a, b))
    mse, pixel_r, level = np.empty((3, len(a)))
    ssim = np.ones((len(DATA_RANGES), len(a)))
    _compare_pixels(a, b, mse, pixel_r, level)
    _compare_windows(shown, images, level, windows, ssim)
    return {
        "ssim": ssim[0],
        "psnr": psnr(mse),
        "pixel_r": pixel_r,
        "mse": mse,
        "ssim_authors": ssim[1],
    }


def psnr(mse: np.ndarray) -> np.ndarray:
    return -10 * np.log10(np.maximum(mse, 10 ** (-MAX_PSNR / 10)))


@lru_cache(8)
def _window_weights(shape: tuple[int, ...], region: bytes | bool) -> np.ndarray:
    mask = np.frombuffer(region, bool) if isinstance(region, bytes) else np.ones(shape, bool)
    windows = whole_windows(mask.reshape(shape))
    return np.ascontiguousarray(windows / windows.sum(), np.float32)


@compiled
def _compare_pixels(
    x: np.ndarray, y: np.ndarray, mse: np.ndarray, pixel_r: np.ndarray, level: np.ndarray
) -> None:
    """Fill in the last three, from (frames, pixels). `level` is the mean of x + y."""
    n_frames, n = x.shape
    for frame in range(n_frames):
        # Taken from the first pixel, a uniform picture has a variance of exactly 0.
        x0, y0 = x[frame, 0], y[frame, 0]
        a = b = aa = bb = ab = squared_error = 0.0
        for pixel in range(n):
            p, q = np.float64(x[frame, pixel] - x0), np.float64(y[frame, pixel] - y0)
            error = np.float64(x[frame, pixel] - y[frame, pixel])
            a, b, aa, bb, ab = a + p, b + q, aa + p * p, bb + q * q, ab + p * q
            squared_error += error * error
        mse[frame], level[frame] = squared_error / n, x0 + y0 + (a + b) / n
        variances = (aa - a * a / n) * (bb - b * b / n)
        pixel_r[frame] = (ab - a * b / n) / variances**0.5 if variances > 0 else 0


@compiled
def _compare_windows(
    x: np.ndarray, y: np.ndarray, levels: np.ndarray, weights: np.ndarray, ssim: np.ndarray
) -> None:
    """Take from `ssim`, (data ranges, frames), what each uniform 7×7 window falls short of 1.

    The moments are those of x + y and x - y, which keeps float32 exact where the two agree.
    """
    n_frames, _, width = x.shape
    sums = np.empty((4, width), np.float32)  # down each column of one row of windows
    for frame in range(n_frames):
        level = np.float32(levels[frame])
        for top in range(len(weights)):
            for column in range(width):
                t = d = tt = dd = ZERO
                for row in range(SSIM_WINDOW):
                    p, q = x[frame, top + row, column], y[frame, top + row, column]
                    total, change = p + q - level, p - q
                    t, d, tt, dd = t + total, d + change, tt + total * total, dd + change * change
                sums[0, column], sums[1, column], sums[2, column], sums[3, column] = t, d, tt, dd
            usual = authors = ZERO
            for left in range(weights.shape[1]):
                t = d = tt = dd = ZERO
                for step in range(SSIM_WINDOW):
                    t, d = t + sums[0, left + step], d + sums[1, left + step]
                    tt, dd = tt + sums[2, left + step], dd + sums[3, left + step]
                t, d, tt, dd = t * PER_PIXEL, d * PER_PIXEL, tt * PER_PIXEL, dd * PER_PIXEL
                light, contrast = (t + level) * (t + level) + d * d, tt - t * t + dd - d * d
                moments = light, d * d, contrast, dd - d * d
                usual += weights[top, left] * _loss(moments, C1[0], C2[0])
                authors += weights[top, left] * _loss(moments, C1[1], C2[1])
            ssim[0, frame] -= usual
            ssim[1, frame] -= authors


@compiled
def _loss(moments: tuple[float, float, float, float], c1: float, c2: float) -> float:
    """1 - SSIM (Wang et al. 2004), in one window."""
    light, light_error, contrast, structure_error = moments
    by_light, by_structure = light_error / (light + c1), structure_error / (contrast + c2)
    return ONE - (ONE - TWO * by_light) * (ONE - TWO * by_structure)
