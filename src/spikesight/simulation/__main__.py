"""`python -m spikesight.simulation DIR` writes the example."""

import argparse
from dataclasses import replace
from pathlib import Path

from ..util.errors import plain_errors
from ..util.files import write_arrays
from .datasets import example, paper_size


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m spikesight.simulation",
        description="Write simulated spikes to DIR/recording.npz and their movie to DIR/movie.npz.",
    )
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument(
        "--paper-size",
        action="store_true",
        help="3600 frames of 256×256, 10 repeats and about 20,000 cells (1 GB)",
    )
    args = parser.parse_args()
    paths = args.folder / "recording.npz", args.folder / "movie.npz"
    # These are also the names that users give their own data.
    if taken := [str(path) for path in paths if path.exists()]:
        parser.error(f"will not overwrite {' and '.join(taken)}. Name another folder.")
    with plain_errors():
        args.folder.mkdir(parents=True, exist_ok=True)
        recording = paper_size() if args.paper_size else example()
        replace(recording, movie=None).save(paths[0], compress=not args.paper_size)
        write_arrays(paths[1], {"movie": recording.movie}, compress=not args.paper_size)
    print(f"Wrote {recording} to {args.folder}")


if __name__ == "__main__":
    main()
