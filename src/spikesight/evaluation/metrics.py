"""SSIM, PSNR and pixel correlation of many frames at once. They equal scikit-image's."""

from functools import lru_cache

import numpy as np

from ..data.region import SSIM_WINDOW, whole_windows

MAX_PSNR = 60.0  # dB; an exact frame's is infinite, and rounding to 8 bits alone leaves 59
# The paper's code got a data range of 2, which scikit-image before 0.20 assumed for floats.
DATA_RANGES = {"ssim": 1, "ssim_authors": 2}
WINDOW_PIXELS = SSIM_WINDOW**2


def frame_scores(
    shown: np.ndarray, images: np.ndarray, region: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """Each frame's scores, from float32 (frames, height, width) between 0 and 1.

    `pixel_r` is 0 where either picture is uniform. With a `region`, which is a mask, only its
    pixels count, and only those of SSIM's windows that lie wholly in it.
    """
    shape, (a, b) = shown.shape[1:], (x.reshape(len(x), -1) for x in (shown, images))
    similarity = _ssim(
        a, b, shape[1], _window_weights(shape, region is not None and region.tobytes())
    )
    if region is not None:
        a, b = a[:, region.ravel()], b[:, region.ravel()]
    error = a - b
    mse = np.einsum("fp,fp->f", error, error).astype(float) / a.shape[1]
    varies = (np.ptp(a, axis=1) > 0) & (np.ptp(b, axis=1) > 0)
    a, b = a - a.mean(axis=1, keepdims=True), b - b.mean(axis=1, keepdims=True)
    ab, aa, bb = (np.einsum("fp,fp->f", x, y).astype(float) for x, y in ((a, b), (a, a), (b, b)))
    return {
        "ssim": similarity["ssim"],
        "psnr": psnr(mse),
        "pixel_r": varies * ab / np.sqrt(aa * bb + 1e-30),
        "mse": mse,
        "ssim_authors": similarity["ssim_authors"],
    }


def psnr(mse: np.ndarray) -> np.ndarray:
    return -10 * np.log10(np.maximum(mse, 10 ** (-MAX_PSNR / 10)))


@lru_cache(8)
def _window_weights(shape: tuple[int, ...], region: bytes | bool) -> np.ndarray:
    """For each pixel, the share of the score that goes to the window of which it is the corner."""
    mask = np.frombuffer(region, bool) if isinstance(region, bytes) else np.ones(shape, bool)
    windows = np.pad(whole_windows(mask.reshape(shape)), (0, SSIM_WINDOW - 1))
    return (windows / windows.sum()).astype(np.float32).ravel()


def _ssim(x: np.ndarray, y: np.ndarray, width: int, weights: np.ndarray) -> dict[str, np.ndarray]:
    """Wang et al. 2004, with a uniform 7×7 window. Both data ranges share the local moments.

    The moments are those of x + y and x - y, which keeps float32 exact where the two agree.
    """
    # The frames lie in one row of memory, and windows that wrap round an edge have no weight.
    total, difference = np.zeros((2, x.size + (SSIM_WINDOW - 1) * (width + 1)), np.float32)
    summed = np.add(x, y, out=total[: x.size].reshape(x.shape))
    level = summed.mean(axis=1, keepdims=True)
    summed -= level
    np.subtract(x, y, out=difference[: x.size].reshape(x.shape))
    mean_total, light_error, contrast, structure_error = (
        _window_mean(values, width).reshape(x.shape)
        for values in (total, difference, total * total, difference * difference)
    )
    light_error *= light_error
    structure_error -= light_error
    contrast -= mean_total * mean_total
    contrast += structure_error
    light = np.square(mean_total + level) + light_error
    scores = {}
    for name, data_range in DATA_RANGES.items():
        # The constants take up the factors of 2, and of 49 / 48 for unbiased variances.
        c1, c2 = (
            2 * (0.01 * data_range) ** 2,
            2 * (0.03 * data_range) ** 2 * (1 - 1 / WINDOW_PIXELS),
        )
        by_light, by_structure = light_error / (light + c1), structure_error / (contrast + c2)
        # SSIM is (1 - 2 by_light) (1 - 2 by_structure), multiplied out to save array operations.
        a, b, both = (part @ weights for part in (by_light, by_structure, by_light * by_structure))
        scores[name] = 1 - (2 * a + 2 * b - 4 * both).astype(float)
    return scores


def _window_mean(pixels: np.ndarray, width: int) -> np.ndarray:
    """Of the 7×7 window that starts at each of the flattened pixels, summed as 4 + 2 + 1."""
    for step in (1, width):
        pairs = pixels[:-step] + pixels[step:]
        sums = pairs[: -5 * step] + pairs[2 * step : -3 * step]
        sums += pairs[4 * step : -step]
        sums += pixels[6 * step :]
        pixels = sums
    pixels *= np.float32(1 / WINDOW_PIXELS)
    return pixels
