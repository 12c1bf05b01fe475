"""Real macaque V4 spikes: the default decoder with each core, beside ridge and no spikes.

    spikesight download --v4 downloads --session 201025 --session 190923
    python benchmarks/v4.py downloads/v4_201025.npz downloads/v4_190923.npz

Each is the first of five folds.
"""

import sys
import time

import pandas as pd

import spikesight

FITS = {"default": {}, "resnet18": {"core": "resnet18"}, "ridge": {"decoder": "ridge"}}


def main():
    for path in sys.argv[1:]:
        rows = {}
        for name, terms in FITS.items():
            start = time.perf_counter()
            scores = spikesight.fit(path, max_folds=1, **terms).scores
            encoding = {f"encoder {k}": v for k, v in scores.get("encoding", {}).items()}
            rows[name] = scores | encoding | {"seconds": time.perf_counter() - start}
        table = pd.DataFrame((rows | scores["references"]).values(), [*rows, *scores["references"]])
        columns = ["scaled_score", "ssim", "gain_db", "encoder r", "encoder identification"]
        print(
            path, table[[*columns, "seconds"]].round(4).to_string(na_rep=""), sep="\n", flush=True
        )


if __name__ == "__main__":
    main()
