"""Run the study that DVC's stage is named after.

DVC would paste a name into a command, and delete the outputs that it names, before anything has
checked it. So the name comes through the environment, and this stage clears its own outputs.
"""

import os
import shutil

from ..data.recording import Recording
from ..studies.plan import plan
from ..studies.runner import run_study
from ..util.tables import write_table
from . import layout
from .params import load_params
from .release import stage


def main(name: str) -> None:
    params, recording = load_params(), Recording.load(layout.RECORDING)
    study, bases = params.studies[name], params.study_bases(layout.test_frames())
    rows = plan(study, bases, params.groups, recording.units, name, params.decoder_defaults)
    folder = layout.study(name)
    shutil.rmtree(folder, ignore_errors=True)
    results = run_study(name, study, rows, recording, folder if study.keep_weights else None)
    results.save(folder / "results.npz")
    print(f"{name}: {len(results.table)} results; {len(results.left_out)} left out")
    write_table(layout.PLOTS / "studies" / f"{name}.csv", results.table)


if __name__ == "__main__":
    with stage():
        main(os.environ["DVC_STAGE"].partition("@")[2])
