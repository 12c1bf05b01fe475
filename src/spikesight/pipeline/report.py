"""Turn the finished studies into figures, tables, a video and one HTML page."""

import json

from ..data.recording import Recording
from ..report.outline import Outline
from ..report.writing import write_report
from ..studies.outcome import StudyResults
from ..util.errors import plain_errors
from . import layout
from .params import load_params


def main() -> None:
    params, recording = load_params(), Recording.load(layout.RECORDING)
    files = {name: layout.STUDIES / name / "results.npz" for name in params.studies}
    results = {name: StudyResults.load(path) for name, path in files.items() if path.exists()}
    hierarchy = json.loads(layout.HIERARCHY.read_text())
    contents = Outline(params, recording, results, hierarchy).contents()
    write_report(contents, params, recording, layout.PLOTS, layout.REPORT)
    print(f"{len(contents.plates)} figures. Open {layout.REPORT / 'index.html'} in a browser.")


if __name__ == "__main__":
    with plain_errors():
        main()
