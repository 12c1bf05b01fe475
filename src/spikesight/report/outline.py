"""Which study feeds which figure, in the order of the page."""

import re
from collections.abc import Mapping

from ..data.anatomy import REGIONS, in_order
from ..data.dataset import stimulus_of
from ..data.recording import Recording
from ..pipeline.params import Params
from ..studies.outcome import StudyResults
from . import area_plates
from .contents import Contents
from .correlations import area_measures
from .draws import pool_draws
from .figures.marks import by_split
from .figures.style import looks
from .fits import Fits
from .recording_plates import add_recording
from .study_plates import (
    add_accuracy,
    add_curves,
    add_dots,
    add_matrix,
    add_overview,
    add_violins,
    filmed,
)

# Each study that has a figure of its own: the figure's name and title.
FIGURES = {
    "overview": ("overview", "Overview, and accuracy by pixel and spatial frequency"),
    "areas": ("fig2_areas", "Fig 2. Reconstructions from each area"),
    "regions": ("fig3_regions", "Fig 3. Reconstructions from whole regions"),
    "matched": ("fig4_matched", "Fig 4. Populations of equal size"),
    "cell_counts": ("fig5_cell_counts", "Fig 5. Scores against the number of cells"),
    "comparison": ("pairs", area_plates.PAIRS),
    "kernels": ("s2_kernels", "S2. Kernel sizes of the network's last layers"),
    "delays": ("s3_delays", "S3. Decoding with a delay"),
    "decoders": ("decoders", "Decoders side by side"),
    "windows": ("windows", "Length of the window of spikes"),
    "trials": ("trials", "Single trials against trial averages"),
    "behaviour": ("behaviour", "Behaviour alone, beside spikes"),
}
CURVES = {"cell_counts": "cells", "delays": "delay", "windows": "window", "trials": "trials"}
MAIN_STUDIES = ("areas", "regions", "matched", "cell_counts")
CORTEX = "Visual cortex"


class Outline:
    """`results` are by study. `hierarchy` is the user's table, as {measure: {area: value}}."""

    def __init__(
        self,
        params: Params,
        recording: Recording,
        results: Mapping[str, StudyResults],
        hierarchy: Mapping[str, Mapping[str, float]],
    ) -> None:
        stimulus = stimulus_of(recording)
        self.params, self.recording, self.results = params, recording, results
        units = recording.units
        named = sorted({name for study in results.values() for name in study.table["population"]})
        areas = in_order(set(units["area"].astype(str)))
        self.looks = looks([*areas, *named])
        spelt = {area.lower(): area for area in areas}  # a study may name an area in any case
        for name in set(named).difference(areas, params.groups):
            self.looks[name] = self.looks[spelt.get(name.lower(), name)]
        self.studies = {
            name: Fits.of(study, self.looks, stimulus)
            for name, study in results.items()
            if (study.table["tested_on"] == "").any()
        }
        self.measures = area_measures(units, hierarchy)
        comparison = self.studies.get("comparison")
        self.matched = pool_draws(comparison) if comparison else None

    def contents(self) -> Contents:
        contents = Contents()
        self._add_study(contents, "overview")
        add_recording(contents, self.recording, self.looks)
        for name in MAIN_STUDIES:
            self._add_study(contents, name)
        self._add_figs_6_and_7(contents)
        if "overview" in self.studies:
            add_accuracy(contents, self.studies["overview"])
        for name in dict.fromkeys([*FIGURES, *self.params.studies]):
            if name not in ("overview", *MAIN_STUDIES):
                self._add_study(contents, name)

        # Unseen footage first, since its frames follow one another.
        contents.chapters.sort(key=lambda chapter: "clips" not in chapter.split)
        if not contents.chapters:
            contents.leave_out("The video", "No population in a study's `video` was fitted.")
        for name, study in self.results.items():
            if len(study.table):
                contents.study_tables[name] = study.table
            for row in study.left_out.itertuples():
                label = re.sub(r", draw \d+", "", row.label)
                contents.fits_left_out.append((name, row.split, label, row.reason))
        return contents

    def _add_study(self, contents: Contents, name: str) -> None:
        stem, title = FIGURES.get(name, (f"study_{name}", f"Study {name}"))
        if name not in self.studies:
            contents.leave_out(title, self._why_absent(name))
            return
        fits, video = self.studies[name], self.params.studies[name].video
        if name == "overview":
            add_overview(contents, fits, video)
        elif name in ("areas", "regions", "matched"):
            add_violins(contents, fits, stem, title)
        elif name in CURVES:
            add_curves(contents, fits, stem, title, CURVES[name])
        elif self.matched and name == "comparison":
            area_plates.add_pairs(contents, *self.matched)
        else:
            add_dots(contents, fits, stem, title)
        crossed = f"{title.split('.')[0]}. Trained on one population, tested on another"
        add_matrix(
            contents, fits, f"{stem}_matrix" if name in FIGURES else f"matrix_{name}", crossed
        )
        chapters = by_split(filmed(fits.table, video)).values()
        contents.chapters += [fits.video(rows) for rows in chapters]

    def _add_figs_6_and_7(self, contents: Contents) -> None:
        if "areas" not in self.studies:
            for title in (area_plates.FIG_6, area_plates.FIG_7):
                contents.leave_out(title, self._why_absent("areas"))
            return
        table, matched = self.studies["areas"].table, self.matched[0] if self.matched else None
        area_plates.add_tuning(contents, table, self.measures)
        cortex = self.params.groups.get(CORTEX, REGIONS[CORTEX])
        area_plates.add_hierarchy(contents, table, matched, self.measures, cortex)

    def _why_absent(self, name: str) -> str:
        if name not in self.params.studies:
            return f"params.yaml has no study `{name}`."
        if name not in self.results:
            return f"The study `{name}` has not been run."
        reasons = self.results[name].left_out["reason"].unique()
        if not len(reasons):
            return f"The study `{name}` has no entry for these splits."
        why = reasons[0] if len(reasons) == 1 else "The reasons are listed with its fits."
        return f"No fit of the study `{name}` is possible. {why}"
