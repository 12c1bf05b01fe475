"""Run the study that DVC's stage is named after.

DVC would paste a name into a command, and delete the outputs that it names, before anything has
checked it. So the name comes through the environment, and this stage clears its own outputs.
"""

import os
import shutil

from ..studies.comparing import ComparedStudy
from ..studies.plan import plan
from ..studies.results import ROW_KEY
from ..studies.runner import run_study
from ..util.tables import write_table
from . import layout
from .params import load_params
from .release import stage


def main(name: str) -> None:
    params, recording = load_params(), layout.recording()
    study, bases = params.studies[name], params.study_bases(layout.test_frames())
    if study.compare:  # which sets the split and the preparations itself
        bases = [bases[0] | {"split": "clips", "preparation": None}]
    rows = plan(study, bases, params.groups, recording.units, name, params.decoder_defaults)
    folder = layout.study(name)
    shutil.rmtree(folder, ignore_errors=True)
    if study.compare:
        compared = ComparedStudy.run(rows, layout.conditions(), params.seed)
        compared.save(folder / layout.COMPARISONS)
        write_table(folder / "differences.csv", compared.table("differences"))
        table, left_out = compared.table(), len(compared.left_out)
    else:
        results = run_study(name, study, rows, recording, folder if study.keep_weights else None)
        results.save(folder / layout.RESULTS)
        if study.timed:  # apart from the results that git tracks, since it differs in every run
            seconds = [result.scores["seconds"] for result in results.results]
            write_table(folder / "seconds.csv", results.table[ROW_KEY].assign(seconds=seconds))
        table, left_out = results.table, len(results.left_out)
    print(f"{name}: {len(table)} results; {left_out} left out")
    write_table(layout.PLOTS / "studies" / f"{name}.csv", table)


if __name__ == "__main__":
    with stage():
        main(os.environ["DVC_STAGE"].partition("@")[2])
