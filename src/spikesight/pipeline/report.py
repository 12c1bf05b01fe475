"""Turn the finished studies into figures, tables, a video and one HTML page."""

import json

from pydantic import TypeAdapter

from ..data.dataset import stimulus_of
from ..data.recording import Recording
from ..report.outline import outline
from ..report.writing import write_report
from ..studies.results import StudyResults
from . import layout
from .params import Params, load_params
from .release import stage

SECTIONS = {"data", "studies", "study_defaults", "groups", "split", "network", "seed"}


def main() -> None:
    params, recording = load_params(), Recording.load(layout.RECORDING)
    stimulus = stimulus_of(recording)
    files = {name: layout.study(name) / "results.npz" for name in params.studies}
    results = {name: StudyResults.load(f, stimulus) for name, f in files.items() if f.exists()}
    hierarchy = json.loads(layout.HIERARCHY.read_text())
    contents = outline(recording, params.studies, results, params.groups, hierarchy)
    shown = TypeAdapter(Params).dump_python(params, mode="json", include=SECTIONS)
    write_report(contents, shown, recording, layout.PLOTS, layout.REPORT)
    print(f"{len(contents.figures)} figures. Open {layout.REPORT / 'index.html'} in a browser.")


if __name__ == "__main__":
    with stage():
        main()
