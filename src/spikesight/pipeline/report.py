"""Turn the finished studies into figures, tables, a video and one HTML page."""

import json

from pydantic import TypeAdapter

from ..data.dataset import Stimuli
from ..report.outline import outline
from ..report.writing import write_report
from ..studies.comparing import ComparedStudy
from ..studies.results import StudyResults
from . import layout
from .params import Params, load_params
from .release import stage

SECTIONS = {"data", "studies", "study_defaults", "groups", "split", "network", "seed"}


def main() -> None:
    params, recording = load_params(), layout.recording()
    known: Stimuli = {}
    files = {name: layout.study(name) / layout.COMPARISONS for name in params.studies}
    compared = {name: ComparedStudy.load(file) for name, file in files.items() if file.exists()}
    files = {name: layout.study(name) / layout.RESULTS for name in params.studies}
    results = {
        name: StudyResults.load(f, recording, known) for name, f in files.items() if f.exists()
    }
    hierarchy = json.loads(layout.HIERARCHY.read_text())
    contents = outline(recording, params.studies, results, params.groups, hierarchy, compared)
    shown = TypeAdapter(Params).dump_python(params, mode="json", include=SECTIONS)
    write_report(contents, shown, recording, layout.PLOTS, layout.REPORT)
    print(f"{len(contents.figures)} figures. Open {layout.REPORT / 'index.html'} in a browser.")


if __name__ == "__main__":
    with stage():
        main()
