"""The whole stage, on projects as unlike the example as users' can be."""

import os
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from report_support import recording_of, run_project

SCRIPT, DOLLARS, GROUP = "<script>alert(1)</script>", r"=$\frac{$ é", "Großhirn $x^$"
AREAS = {"V1": 12, SCRIPT: 9, DOLLARS: 8}
STUDIES = {
    "overview": {"fits": [{"area": "each"}], "video": [SCRIPT]},
    "areas": {"fits": [{"area": "each"}, {"area": GROUP, "shuffle": True}], "matrix": True},
    "matched": {"fits": [{"area": "each", "cells": 500}], "matrix": True},
    "cell_counts": {"fits": [{"area": ["V1", DOLLARS], "cells": [4, 10]}]},
    "comparison": {"fits": [{"area": "each", "cells": 6, "draw": [0, 1]}]},
    "behaviour": {"fits": [{"source": "behaviour"}]},
    "mine": {"fits": [{"area": GROUP, "window": ["0:0", "-1:1"], "cells": 9, "draw": [0, 1]}]},
}


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed((folder / "report/index.html").read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name == "src"]

    def handle_data(self, data):
        self.text += data


def stems(folder):
    return {path.stem for path in folder.iterdir()}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    recording = recording_of(AREAS, frame_rate=10.0, simulated=True)
    units = recording.units.assign(g_osi_dg=np.linspace(0, 1, len(recording.units)))
    return run_project(
        tmp_path_factory.mktemp("project"),
        replace(recording, units=units, provenance={SCRIPT: SCRIPT}),
        STUDIES,
        ["frames", "clips"],
        groups={GROUP: ["V1", SCRIPT], "Visual cortex": list(AREAS)},
        hierarchy={"rf_diameter": dict(zip(AREAS, [10, 20, 15], strict=True))},
    )


def test_every_figure_is_a_png_a_pdf_and_inside_the_page(project):
    figures = stems(project / "plots/figures")
    assert figures == stems(project / "report/figures")
    assert figures == {
        *("overview", "pixel_accuracy", "frequency_accuracy", "fig1_recording", "s1_variability"),
        *("fig2_areas", "fig2_areas_matrix", "fig5_cell_counts", "fig6_tuning", "fig7_hierarchy"),
        *("pairs", "study_mine"),
    }
    kinds = [source.partition(";")[0] for source in Page(project).sources]
    assert sorted(kinds) == ["data:image/png"] * len(figures) + ["data:video/mp4"]


def test_users_names_stay_text(project):
    page = Page(project)
    assert "script" not in page.tags
    assert all(name in page.text for name in (SCRIPT, DOLLARS, GROUP, "Simulated cells"))
    counts = pd.read_csv(project / "plots/tables/cell_counts.csv")
    assert counts.set_index("area")["cells"].to_dict() == {"V1": 12, SCRIPT: 9, f"'{DOLLARS}": 8}
    assert counts["simulated"].all()


def test_only_measures_with_values_are_correlated(project):
    correlations = pd.read_csv(project / "plots/tables/correlations.csv")
    assert set(correlations["measure"]) == {"g_osi_dg", "rf_diameter"}
    assert len(correlations) == 2**4  # splits, measures, scores, and all or matched cells


@pytest.mark.parametrize(
    "reason",
    [
        "has no study delays",
        "No fit of the study matched is possible",
        "no running speed or pupil size",
        "fewer than the 10 asked for",
        "no CCF coordinates",
        "report.hierarchy_table",
    ],
)
def test_the_page_says_why_something_is_left_out(project, reason):
    assert reason in Page(project).text


def test_one_area_of_still_images_repeats_its_bytes_without_torch(tmp_path):
    recording = recording_of({"unknown": 6}, shape=(21, 9), repeats=1, still_images=True)
    each = {"fits": [{"area": "each"}], "matrix": True}
    studies = {"areas": each, "comparison": each, "trials": each}
    run_project(tmp_path, recording, studies, "frames")
    text = Page(tmp_path).text
    assert "Simulated" not in text and "video" not in Page(tmp_path).tags
    for reason in (
        "A matrix needs two",
        "No two populations",
        "two valid repeats",
        "needs 3 areas",
    ):
        assert reason in text

    def outputs():
        files = [*tmp_path.glob("plots/*/*"), *tmp_path.glob("report/**/*.*")]
        return {path: path.read_bytes() for path in files}

    first = outputs()
    (tmp_path / "plots/figures/stale.png").touch()
    code = "import sys, spikesight.pipeline.report as r; r.main(); sys.exit('torch' in sys.modules)"
    environment = os.environ | {"SPIKESIGHT_WORKERS": "1"}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)
    assert outputs() == first
