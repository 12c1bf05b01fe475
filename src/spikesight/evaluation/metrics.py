"""SSIM, PSNR and pixel correlation of many frames at once. They equal scikit-image's."""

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
    if region is None:
        similarity = _ssim(shown, images, None)
        a, b = shown.reshape(len(shown), -1), images.reshape(len(images), -1)
    else:
        similarity = _ssim(shown, images, whole_windows(region))
        a, b = shown[:, region], images[:, region]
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


def _ssim(x: np.ndarray, y: np.ndarray, windows: np.ndarray | None) -> dict[str, np.ndarray]:
    """Wang et al. 2004, with a uniform 7×7 window. Both data ranges share the local moments.

    The moments are those of x + y and x - y, which keeps float32 exact where the two agree.
    """
    total, difference = x + y, x - y
    level = total.mean(axis=(1, 2), keepdims=True)
    total -= level
    mean_total, mean_difference = _window_mean(total), _window_mean(difference)
    unbiased = np.float32(WINDOW_PIXELS / (WINDOW_PIXELS - 1))
    light_error = mean_difference**2
    structure_error = unbiased * (_window_mean(difference**2) - light_error)
    contrast = unbiased * (_window_mean(total**2) - mean_total**2) + structure_error
    light = (mean_total + level) ** 2 + light_error
    scores = {}
    for name, data_range in DATA_RANGES.items():
        c1, c2 = (0.01 * data_range) ** 2, (0.03 * data_range) ** 2
        similarity = 1 - light_error / (0.5 * light + c1)
        similarity *= 1 - structure_error / (0.5 * contrast + c2)
        mean = similarity.mean((1, 2)) if windows is None else similarity[:, windows].mean(1)
        scores[name] = mean.astype(float)
    return scores


def _window_mean(images: np.ndarray) -> np.ndarray:
    """The mean in every 7×7 window that lies inside the frame, summed as 4 + 2 + 1."""
    for _ in range(2):
        pairs = images[:, :-1] + images[:, 1:]
        sums = pairs[:, :-5] + pairs[:, 2:-3]
        sums += pairs[:, 4:-1]
        sums += images[:, 6:]
        images = sums.swapaxes(1, 2)
    images *= np.float32(1 / WINDOW_PIXELS)
    return images
