"""Make the spike-frame dataset of each split."""

from ..data.dataset import Stimuli, prepare
from . import layout
from .params import load_params
from .release import stage


def main() -> None:
    recording = layout.recording()
    known: Stimuli = {}
    for fit in load_params().main_fits(layout.test_frames()):
        dataset = prepare(recording, fit.population, fit.split, fit.seed, known)
        dataset.save(layout.DATASETS / f"{fit.split.kind}.npz")


if __name__ == "__main__":
    with stage():
        main()
