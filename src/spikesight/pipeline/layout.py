"""Where the stages keep their outputs. dvc.yaml names the same paths."""

import json
from pathlib import Path

from ..data.recording import Recording
from ..util.files import read_arrays, write_json

RECORDING = Path("work/recording.npz")
TEST_FRAMES = Path("work/test_frames.json")
HIERARCHY = Path("work/hierarchy.json")
CONDITIONS = Path("work/conditions")
DATASETS = Path("work/datasets")
CHECKPOINTS = Path("work/checkpoints")
RECONSTRUCTIONS = Path("work/reconstructions")
METRICS = Path("metrics")
PLOTS = Path("plots")
REPORT = Path("report")
RESULTS, COMPARISONS = "results.npz", "comparisons.npz"  # in a study's folder


def study(name: str) -> Path:
    return Path(f"work/studies/{name}.study")


def recording() -> Recording:
    return Recording.load(RECORDING, read_arrays(RECORDING, mapped=True))


def test_frames() -> list[int]:
    return json.loads(TEST_FRAMES.read_text())


def save_conditions(conditions: dict[str, dict[str, Recording]]) -> None:
    """Files are numbered, since the names are the user's."""
    for row, own in enumerate(conditions.values()):
        for column, recording in enumerate(own.values()):
            recording.save(CONDITIONS / f"{row}-{column}.npz", compress=False)
    write_json(CONDITIONS / "names.json", {name: list(own) for name, own in conditions.items()})


def conditions() -> dict[str, dict[str, Recording]]:
    names = json.loads((CONDITIONS / "names.json").read_text())
    return {
        name: {
            p: Recording.load(CONDITIONS / f"{row}-{column}.npz") for column, p in enumerate(own)
        }
        for row, (name, own) in enumerate(names.items())
    }
