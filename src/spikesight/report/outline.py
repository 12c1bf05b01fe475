"""Which study feeds which figure, in the order of the page."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from ..data.anatomy import REGIONS, in_order
from ..data.recording import Recording
from ..studies.comparing import ComparedStudy
from ..studies.correlations import area_measures
from ..studies.plan import Study
from ..studies.results import StudyResults
from .contents import Contents
from .figures.accuracy import add_accuracy
from .figures.conditions import add_conditions
from .figures.curves import add_curves
from .figures.dots import add_dots
from .figures.matrix import add_matrix
from .figures.overview import add_overview
from .figures.pairs import add_pairs
from .figures.recording import add_recording
from .figures.stimuli import add_stimuli
from .figures.tuning import FIG_6, FIG_7, add_hierarchy, add_tuning
from .figures.violins import add_violins
from .fits import Fits, encoded, filmed
from .marks import by_split
from .style import on_pictures, symbols

CORTEX = "Visual cortex"


def _against(term: str) -> Callable[..., None]:
    return partial(add_curves, term=term)


# Each study that has a figure of its own: what makes it, its file's stem and its title.
FIGURES: dict[str, tuple[Callable[..., None], str, str]] = {
    "areas": (add_violins, "fig2_areas", "Fig 2. Scores of each area"),
    "regions": (add_violins, "fig3_regions", "Fig 3. Scores of whole regions"),
    "matched": (add_violins, "fig4_matched", "Fig 4. Populations of equal size"),
    "cell_counts": (
        _against("cells"),
        "fig5_cell_counts",
        "Fig 5. Scores against the number of cells",
    ),
    "comparison": (add_pairs, "pairs", "Areas in pairs, at matched cell counts"),
    "kernels": (add_dots, "s2_kernels", "S2. Kernel sizes of the network's last layers"),
    "delays": (_against("delay"), "s3_delays", "S3. Decoding with a delay"),
    "decoders": (add_dots, "decoders", "Decoders side by side"),
    "windows": (_against("window"), "windows", "Length of the window of spikes"),
    "trials": (_against("trials"), "trials", "Single trials against trial averages"),
    "behaviour": (add_dots, "behaviour", "Behaviour alone, beside spikes"),
}
OVERVIEW = "What the spikes recognise, and what they reconstruct"
STIMULI = "Trained on some stimuli, tested on another"
PREPARATIONS = (
    "Scores are means over up to {} preparations, each fitted by itself, and intervals allow for "
    "them. Pictures and numbers of cells are the first one's."
)
BEFORE_FIG_6 = ("areas", "regions", "matched", "cell_counts")


def outline(
    recording: Recording,
    studies: Mapping[str, Study],
    results: Mapping[str, StudyResults],
    groups: Mapping[str, Sequence[str]],
    hierarchy: Mapping[str, Mapping[str, float]],
    compared: Mapping[str, ComparedStudy],
) -> Contents:
    """`results` and `compared` are by study. `hierarchy` is the user's {measure: {area: value}}."""
    populations = {name for study in results.values() for name in study.table["population"]}
    areas = in_order(set(recording.units["area"].astype(str)))
    symbol = symbols([*areas, *sorted(populations)])
    spelt = {area.lower(): area for area in areas}  # a study may name an area in any case
    for name in populations.difference(areas, groups):
        symbol[name] = symbol[spelt.get(name.lower(), name)]
    fitted = {
        name: Fits.of(study.table, study, symbol)
        for name, study in results.items()
        if (study.table["tested_on"] == "").any()
    }
    contents = Contents()

    def add_study(name: str, add: Callable[..., None], stem: str, title: str) -> None:
        if name not in fitted:
            contents.leave_out(title, _why_absent(name, studies, results))
            return
        fits, before = fitted[name], len(contents.figures)
        add(contents, fits, stem, title)
        crossed = f"{title.split('.')[0]}. Trained on one population, tested on another"
        is_own = stem.startswith("study_")
        add_matrix(contents, fits, f"matrix_{name}" if is_own else f"{stem}_matrix", crossed)
        if (n := fits.table["preparations"].max()) > 1:
            for at, figure in enumerate(contents.figures[before:], before):
                caption = f"{figure.caption} {PREPARATIONS.format(n)}"
                contents.figures[at] = replace(figure, caption=caption)
        chapters = by_split(filmed(fits.table, studies[name].video)).values()
        contents.chapters += [fits.video(rows) for rows in chapters]

    video = studies["overview"].video if "overview" in studies else ()
    add_study("overview", partial(add_overview, video=video), "overview", OVERVIEW)
    add_recording(contents, recording, symbol)
    encoding = encoded(fitted.get("overview"))
    for name in BEFORE_FIG_6:
        add, stem, title = FIGURES[name]
        add_study(name, partial(add, encoding=encoding) if name == "areas" else add, stem, title)
    measures, cortex = (
        area_measures(recording.units, hierarchy),
        groups.get(CORTEX, REGIONS[CORTEX]),
    )
    if "areas" in fitted:
        table = fitted["areas"].table
        matched = fitted["comparison"].table if "comparison" in fitted else None
        add_tuning(contents, table, measures)
        add_hierarchy(contents, table, matched, measures, cortex, encoding)
    else:
        for title in (FIG_6, FIG_7):
            contents.leave_out(title, _why_absent("areas", studies, results))
    if "stimuli" not in compared and ("stimuli" in studies or recording.others):
        of_cortex = measures[measures["area"].isin([area.lower() for area in cortex])]
        add_study("stimuli", partial(add_stimuli, measures=of_cortex), "stimuli", STIMULI)
    if "overview" in fitted:
        add_accuracy(contents, fitted["overview"])
    for name in dict.fromkeys([*FIGURES, *studies]):
        if name in compared:
            for number, (label, comparison) in enumerate(compared[name].comparisons.items()):
                add_conditions(contents, comparison, f"conditions_{name}_{number}", label)
            contents.fits_left_out += [(name, "", *row) for row in compared[name].left_out.items()]
        elif name not in ("overview", "stimuli", *BEFORE_FIG_6):
            add_study(name, *FIGURES.get(name, (add_dots, f"study_{name}", f"Study {name}")))

    # Unseen footage first, since its frames follow one another.
    contents.chapters.sort(key=lambda chapter: chapter.split in ("frames", "repeats"))
    if not contents.chapters:
        contents.leave_out("The video", "No population in a study's `video` was fitted.")
    for name, study in results.items():
        if len(study.table):
            contents.study_tables[name] = study.table
        for row in study.left_out.itertuples():
            split = on_pictures(row.split, recording.still_images)
            contents.fits_left_out.append((name, split, row.label, row.reason))
    return contents


def _why_absent(
    name: str, studies: Mapping[str, Study], results: Mapping[str, StudyResults]
) -> str:
    if name not in studies:
        return f"params.yaml has no study `{name}`."
    if name not in results:
        return f"The study `{name}` has not been run."
    reasons = results[name].left_out["reason"].unique()
    if not len(reasons):
        return f"The study `{name}` has no entry for these splits."
    why = reasons[0] if len(reasons) == 1 else "The reasons are listed with its fits."
    return f"No fit of the study `{name}` is possible. {why}"
