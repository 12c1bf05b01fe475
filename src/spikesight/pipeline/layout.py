"""Where the stages keep their outputs. dvc.yaml names the same paths."""

import json
from pathlib import Path

RECORDING = Path("work/recording.npz")
TEST_FRAMES = Path("work/test_frames.json")
HIERARCHY = Path("work/hierarchy.json")
DATASETS = Path("work/datasets")
CHECKPOINTS = Path("work/checkpoints")
RECONSTRUCTIONS = Path("work/reconstructions")
METRICS = Path("metrics")
PLOTS = Path("plots")
REPORT = Path("report")


def study(name: str) -> Path:
    return Path(f"work/studies/{name}.study")


def test_frames() -> list[int]:
    return json.loads(TEST_FRAMES.read_text())
