"""Run the study that DVC's stage is named after.

DVC would paste a name into a command, and delete the outputs that it names, before anything has
checked it. So the name comes through the environment, and this stage clears its own outputs.
"""

import os
import shutil

from ..data.recording import Recording
from ..studies.plan import plan
from ..studies.runner import run_study
from ..util.errors import plain_errors
from ..util.files import atomic
from ..util.tables import write_table
from . import layout
from .params import load_params


def main(name: str) -> None:
    params, recording = load_params(), Recording.load(layout.RECORDING)
    study = params.studies[name]
    rows = plan(study, params.study_bases(layout.test_frames()), params.groups, recording.units)
    results, checkpoints = run_study(name, study, rows, recording)
    shutil.rmtree(layout.STUDIES / name, ignore_errors=True)
    results.save(layout.STUDIES / name / "results.npz")
    for row, checkpoint in enumerate(checkpoints):
        with atomic(layout.STUDIES / name / f"checkpoint-{row}.npz") as partial:
            shutil.copyfile(checkpoint, partial)
    write_table(layout.PLOTS / "studies" / f"{name}.csv", results.table)


if __name__ == "__main__":
    with plain_errors():
        main(os.environ["DVC_STAGE"].partition("@")[2])
