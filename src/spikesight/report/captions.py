"""Sentences computed from the results. Each says what the numbers are, and no more."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pandas as pd

from ..data.anatomy import HIERARCHY_SOURCES
from .figures.marks import by_split, ranking_score, scores_of, split_of
from .figures.style import SPLIT_NAMES, signed

INTERVALS = "Bars are 95% intervals, from resampling blocks of the movie."
P_VALUE = (
    "p tests the spikes, not the decoder: whether they carry information about the held-out "
    "frames or, on `repeats`, recur from trial to trial."
)
# Each score's name, decimals and unit in a sentence.
WORDS = {
    "psnr": ("PSNR", 1, " dB"),
    "gain_db": ("gain over no spikes", 1, " dB"),
    "scaled_score": ("scaled score", 2, ""),
}
MATRIX_NOTE = (
    "Off the diagonal, a decoder's inputs are given unrelated cells in an arbitrary order. Those "
    "scores are at chance by construction, or below the mean frame, since a confident wrong "
    "picture costs more than a blur. They do not show whether areas share a code."
)


def count(n: int, noun: str) -> str:
    return f"1 {noun}" if n == 1 else f"{n:,} {noun}s"


def listed(names: Iterable[Any], most: int = 8) -> str:
    words = [str(name) for name in dict.fromkeys(names)]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def each_split(table: pd.DataFrame, sentence: Callable[[pd.DataFrame], str]) -> str:
    return " ".join(
        f"{SPLIT_NAMES[split]}: {sentence(rows)}." for split, rows in by_split(table).items()
    )


def span(values: pd.Series, digits: int = 1) -> str:
    low, high = signed(values.min(), digits), signed(values.max(), digits)
    return low if low == high else f"{low} to {high}"


def score_span(values: pd.Series, score: str) -> str:
    _, digits, unit = WORDS[score]
    return span(values, digits) + unit


def window(table: pd.DataFrame) -> str:
    """The frames whose spikes decode a frame, if the fits agree on them."""
    first, last = table["window_start"] + table["delay"], table["window_stop"] + table["delay"]
    if first.nunique() > 1 or last.nunique() > 1:
        return ""
    a, b = (f"t{lag.iloc[0]:+d}".replace("+0", "").replace("-", "−") for lag in (first, last))
    frames = f"frame {a}" if a == b else f"frames {a} to {b}"
    return f"Frame t is decoded from the spikes of {frames}."


def extremes(rows: pd.DataFrame) -> str:
    """The lowest and highest scores, beside the shuffled controls."""
    score = ranking_score(split_of(rows))
    name, digits, unit = WORDS[score]
    fits, shuffled = rows[~rows["shuffle"]], rows[rows["shuffle"]]
    values, parts = fits[score].round(digits), []
    if values.nunique() > 1:
        low, high = (
            f"{signed(end, digits)}{unit} ({listed(fits['name'][values == end], 3)})"
            for end in (values.min(), values.max())
        )
        parts.append(f"{name} from {low} to {high}")
    elif len(fits):
        parts.append(f"{name} {score_span(values, score)}")
    if len(shuffled):
        parts.append(f"with shuffled spikes, {name} {score_span(shuffled[score], score)}")
    return "; ".join(parts)


def overview(table: pd.DataFrame) -> str:
    def sentence(rows: pd.DataFrame) -> str:
        above = (rows["gain_db_low"] > 0).sum()
        text = (
            f"{above} of {count(len(rows), 'population')} beat what needs no spikes "
            f"({span(rows['no_spikes_psnr'])} dB) by more than their interval; "
            f"p < 0.05 in {(rows['p_holm'] < 0.05).sum()}"
        )
        if (uncorrected := (rows["p_value"] < 0.05).sum()) > (rows["p_holm"] < 0.05).sum():
            text += f" ({uncorrected} before correction)"
        return text

    text = (
        f"{each_split(table, sentence)} {P_VALUE} It has Holm's correction across populations. "
        f"{INTERVALS} {window(table)}"
    )
    if table["cells"].nunique() > 1:
        text += " Populations differ in size, so this is no ranking."
    return text


def violins(table: pd.DataFrame) -> str:
    return (
        f"{each_split(table, extremes)} Violins span the test frames and points are means. "
        f"{INTERVALS} {window(table)}"
    )


def dots(table: pd.DataFrame) -> str:
    def sentence(rows: pd.DataFrame) -> str:
        times = f"; training took {span(rows['seconds'], 2)} s" if "seconds" in rows else ""
        return extremes(rows) + times

    return f"{each_split(table, sentence)} {INTERVALS} {window(table)}"


def behaviour(table: pd.DataFrame) -> str:
    def sentence(rows: pd.DataFrame) -> str:
        score = ranking_score(split_of(rows))
        name, digits, unit = WORDS[score]
        parts = []
        for _, row in rows.iterrows():
            value, low, high = (signed(row[score + end], digits) for end in ("", "_low", "_high"))
            parts.append(f"{row['name']} {value}{unit} ({low} to {high})")
        return f"{name} for {listed(parts)}"

    return (
        f"{each_split(table, sentence)} Brackets and bars are 95% intervals. Behaviour is decoded "
        "from the recording's behavioural traces alone. Where it scores well, a score from spikes "
        "need not come from vision."
    )


def curves(table: pd.DataFrame, ticks: Mapping[float, str], term: str) -> str:
    def growth(rows: pd.DataFrame) -> str:
        score = ranking_score(split_of(rows))
        lines = rows.sort_values("x", kind="stable").groupby("name")[score]
        change = score_span(lines.last() - lines.first(), score)
        return f"from a line's fewest {term} to its most, {WORDS[score][0]} changes by {change}"

    def peak(rows: pd.DataFrame) -> str:
        score = ranking_score(split_of(rows))
        top = rows[rows[score] > rows.groupby("name")[score].transform("max") - 1e-6]
        best = top.sort_values("x", kind="stable").drop_duplicates("name")
        tie = " (first, where values tie)" if len(top) > len(best) else ""
        peaks = [f"{ticks[x]} for {listed(own['name'], 4)}" for x, own in best.groupby("x")]
        return f"{WORDS[score][0]} is highest{tie} at {term} {'; '.join(peaks)}"

    sentence = growth if term in ("cells", "trials") else peak
    text = f"{each_split(table, sentence)} Bars in the last row are 95% intervals."
    if (draws := table["draws"].max()) > 1:
        text += f" Points are means over up to {draws} draws."
    return text


def transfer(table: pd.DataFrame) -> str:
    def sentence(rows: pd.DataFrame) -> str:
        is_own = rows["population"] == rows["tested_on"]
        score = scores_of(split_of(rows)).error
        return (
            f"{WORDS[score][0]} {score_span(rows[score][is_own], score)} on the diagonal and "
            f"{score_span(rows[score][~is_own], score)} off it; "
            f"no spikes {score_span(rows[f'no_spikes_{score}'], score)}"
        )

    return (
        "Every population is cut by a random draw to the smallest one's size, "
        f"{span(table['cells'], 0)} cells. {each_split(table, sentence)} {MATRIX_NOTE}"
    )


def pairs(table: pd.DataFrame, compared: pd.DataFrame) -> str:
    def sentence(rows: pd.DataFrame) -> str:
        name = WORDS[rows["score"].iloc[0]][0]
        return f"{(rows['p_holm'] < 0.05).sum()} of {count(len(rows), 'pair')} differ in {name}"

    allowed = ["blocks of the movie"]
    allowed += ["draws of cells"] * bool(table["draws"].max() > 1)
    allowed += ["resampled animals"] * bool(table["animals_resampled"].any())
    return (
        f"Populations of {listed(table['cells'])} cells, each averaged over "
        f"{span(table['draws'], 0)} draws. {each_split(compared, sentence)} That is at p < 0.05, "
        f"with Holm's correction across pairs. The tests and 95% intervals allow for "
        f"{listed(allowed)}."
    )


def tuning(points: pd.DataFrame) -> str:
    return (
        f"The scores of {count(points['name'].nunique(), 'area')} against the mean global "
        "orientation (OSI) and direction (DSI) selectivity of the cells that have a value. A "
        "marker's diameter is proportional to the SD over cells, down to a smallest size."
    )


def hierarchy(points: pd.DataFrame, correlations: pd.DataFrame) -> str:
    def sentence(rows: pd.DataFrame) -> str:
        return " and ".join(
            f"{(own['p_value'] < 0.05).sum()} of {len(own)} "
            + ("at matched counts" if matched else "with all cells")
            for matched, own in rows.groupby("matched")
        )

    tested = correlations.dropna(subset="p_value")
    counts = f" Correlations with p < 0.05 follow. {each_split(tested, sentence)}" * (
        len(tested) > 0
    )
    cited = [text for name, text in HIERARCHY_SOURCES.items() if name in set(points["measure"])]
    return (
        f"Pearson's R over {span(correlations['n_areas'], 0)} areas, with exact two-sided "
        f"permutation p-values, not corrected for the number of panels.{counts}"
        + f" Hierarchy scores: {'. '.join(cited)}."
        * bool(cited)
    )


def pixel_maps(table: pd.DataFrame) -> str:
    def sentence(rows: pd.DataFrame) -> str:
        best = rows.loc[rows["scaled_score"].idxmax()]
        return f"over whole frames {span(rows['scaled_score'], 2)}, highest for {best['name']}"

    return (
        "The share of the mean frame's squared error that is removed at each pixel. Red is worse "
        f"than the mean frame. {each_split(table, sentence)}"
    )


def spectra(table: pd.DataFrame, level: float) -> str:
    """`reach` is the highest frequency up to which the scaled score stays above `level`."""

    def sentence(rows: pd.DataFrame) -> str:
        best = rows[rows["reach"] == rows["reach"].max()]
        if not (reach := int(best["reach"].iloc[0])):
            return f"no population exceeds {level} at 1 cycle"
        return f"it stays above {level} up to {count(reach, 'cycle')} for {listed(best['name'], 4)}"

    return (
        "The share of the mean frame's squared error that is removed in each ring of spatial "
        f"frequency. {each_split(table, sentence)}"
    )
