"""The fast decoders on footage that it has seen and footage that it has not.

    python benchmarks/quality.py [--reference-data DIR]

The populations are the example's VISp, a retina-like one whose form neither the simulator nor any
decoder shares, and, given their folder, the reference recordings of docs/decoders.md.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter

import spikesight
from spikesight.evaluation.metrics import frame_scores
from spikesight.simulation import make_movie

DATA = Path(__file__).parents[1] / "data"
DECODERS = {"frames": ("template", "ridge", "kernel-ridge"), "clips": ("receptive-field", "ridge")}


def retina(n_cells=300, n_frames=900, size=48, n_repeats=5, seed=2027):
    """Simulated ON and OFF cells that pool rectified subunits, under contrast gain control,
    with a saturating output, adaptation, a latency each and overdispersed counts."""
    rng, movie = np.random.default_rng(seed), make_movie(n_frames, size, seed)
    light = np.log(movie / 255 + 0.1)
    subunits = gaussian_filter(light, (0, 1, 1)) - 0.85 * gaussian_filter(light, (0, 3.5, 3.5))
    subunits -= subunits.mean()
    subunits /= 0.1 + gaussian_filter(np.abs(subunits), (0, 6, 6))
    y, x = np.mgrid[:size, :size]
    rates = np.empty((n_frames, n_cells))
    for cell in range(n_cells):
        (cy, cx), (ry, rx) = rng.uniform(0, size, 2), rng.uniform(1.5, 4.5, 2)
        dendrites = (((y - cy) / ry) ** 2 + ((x - cx) / rx) ** 2 < 1) * rng.random(y.shape)
        near = dendrites > 0
        drive = np.maximum(rng.choice([-1, 1]) * subunits[:, near], 0) @ dendrites[near]
        drive = lfilter([0] * rng.integers(1, 5) + [0.6], [1, -0.4], drive / (drive.std() + 1e-9))
        drive -= rng.uniform(0, 0.7) * lfilter([0.1], [1, -0.9], drive)
        rates[:, cell] = rng.lognormal(-0.3, 0.5) * (0.05 + np.tanh(np.maximum(drive, 0) / 2))
    counts = rng.poisson(rates * rng.gamma(3, 1 / 3, (n_repeats, *rates.shape)))
    return spikesight.read_recording(counts, movie=movie, frame_rate=30)


def cases(reference):
    example = spikesight.read_recording(
        DATA / "recording.npz", movie=DATA / "movie.npz", areas="VISp"
    )
    for name, recording in (("example VISp", example), ("retina-like", retina())):
        yield name, recording, {"split": "frames", "window": "0:0"}
        yield name, recording, {"split": "clips"}
    if reference is None:
        return
    files = ["yardstick/strong", "yardstick/weak", "allen-movie-one/visp_50_units_one_trial"]
    for file in files:
        movie = reference / "allen-movie-one/movie.mp4"
        recording = spikesight.read_recording(reference / f"{file}.npz", movie=movie, crop=256)
        for split, terms in (("frames", {"window": "0:0"}), ("clips", {"gap": 15})):
            held_out = {"split": split, "test_frames": reference / f"yardstick/test_{split}.txt"}
            yield Path(file).name, recording, terms | held_out
    cat = spikesight.read_recording(reference / "cat-v1-bars/recording.npz")
    yield "cat V1", cat, {"split": "clips", "test_frames": range(26_200, 32_700)}


def whole_screen(reference):
    """The strong cells see past the central square, so fit them on the screen and score there."""
    recording = spikesight.read_recording(
        reference / "yardstick/strong.npz", movie=reference / "allen-movie-one/movie.mp4", size=608
    )
    result = spikesight.fit(recording, test_frames=reference / "yardstick/test_clips.txt", gap=15)
    square = np.s_[:, 24:280, 176:432]
    shown = recording.movie[result.frame] / np.float32(255)
    scores = pd.DataFrame(frame_scores(shown[square], result.image[square])).mean()
    print(f"\nstrong, clips, fitted on the whole screen: {scores.ssim:.3f} / {scores.psnr:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reference-data", type=Path)
    reference = parser.parse_args().reference_data
    if reference:
        whole_screen(reference)
    for name, recording, terms in cases(reference):
        rows = {}
        for decoder in DECODERS[terms["split"]]:
            start = time.perf_counter()
            scores = spikesight.fit(recording, decoder=decoder, **terms).scores
            low, high = scores["intervals"]["gain_db"]
            rows[decoder] = scores | {"±": (high - low) / 2, "seconds": time.perf_counter() - start}
        table = pd.DataFrame((rows | scores["references"]).values(), [*rows, *scores["references"]])
        print(f"\n{name}, {terms['split']}, window {scores['window']}, p = {scores['p_value']:.4f}")
        columns = ["ssim", "psnr", "scaled_score", "gain_db", "±", "seconds"]
        print(table[columns].round(3).to_string(na_rep=""), flush=True)


if __name__ == "__main__":
    main()
