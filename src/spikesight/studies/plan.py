"""Turn a study's description into the fits that one recording can support."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..data.anatomy import in_order
from ..data.population import choose_units, units_in
from ..data.settings import FitSettings, SplitSettings
from ..decoders.training import describe
from ..util.errors import UnsupportedFit
from .definition import ALL_AREAS, EACH_AREA, Study, sweep

EVERYTHING = "All areas"


@dataclass(frozen=True)
class Row:
    """One line of a study's table.

    population: the area or group, by the user's name for it.
    label: that, and the other terms which the study sets.
    tested_on: for an entry of a matrix, the row whose responses are fed to this row's decoder.
    left_out: why the recording cannot support it, if that is known before fitting.
    """

    population: str
    label: str
    settings: FitSettings
    tested_on: "Row | None" = None
    left_out: str = ""

    @property
    def is_transfer(self) -> bool:
        return self.tested_on is not None and self.tested_on.settings != self.settings

    def identity(self, units: pd.DataFrame) -> list[Any]:
        """What decides the result, the same however a study happens to phrase it."""
        own = _identity(self.settings, units)
        if self.tested_on and self.is_transfer:
            return [own, _identity(self.tested_on.settings, units)]
        return [own]


def plan(
    study: Study,
    bases: Sequence[FitSettings],
    groups: Mapping[str, Sequence[str]],
    units: pd.DataFrame,
) -> list[Row]:
    """The study's rows on each of the `bases`, which differ in their split."""
    rows: list[Row] = []
    areas = in_order(set(units["area"].astype(str)))
    for base in bases:
        planned = []
        for entry in study.fits:
            for terms in sweep(entry, "A study", base.split.kind):
                if (named := terms.pop("area", None)) is None:
                    named = (base.population.area or (ALL_AREAS,))[0]
                for name in areas if named == EACH_AREA else [str(named)]:
                    planned.append(_row(name, terms, base, groups, units))
        rows += planned + (_matrix(planned, units) if study.matrix else [])
    return list(dict.fromkeys(rows))


def _row(
    name: str,
    terms: dict[str, Any],
    base: FitSettings,
    groups: Mapping[str, Sequence[str]],
    units: pd.DataFrame,
) -> Row:
    present = {area.lower() for area in units["area"].astype(str).unique()}
    if name == ALL_AREAS:
        name, areas = EVERYTHING, []
    elif name in groups:
        # A group is whichever of its areas were recorded; the table lists them.
        areas = [area for area in groups[name] if area.lower() in present] or [name]
    else:
        areas = [name]
    settings = base.with_terms(terms | {"area": areas})
    if settings.population.source == "behaviour":
        name = "Behaviour"
    words = [_in_words(term, value) for term, value in terms.items() if term != "source"]
    try:
        choose_units(units, settings.population, settings.seed)
        problem = ""
    except UnsupportedFit as error:
        problem = str(error)
    return Row(name, ", ".join([name, *words]), settings, left_out=problem)


def _in_words(term: str, value: Any) -> str:
    if value is None:
        return f"{term} all" if term in ("cells", "trials") else f"{term} default"
    return term if value is True else f"{term} {value}"


def _matrix(rows: list[Row], units: pd.DataFrame) -> list[Row]:
    """Every pair of populations, each cut by a random draw to the size of the smallest."""
    members = {
        row.population: row for row in rows if not (row.left_out or row.settings.population.shuffle)
    }.values()
    sizes = [len(choose_units(units, row.settings.population, 0)) for row in members]
    matched = [
        Row(row.population, row.label, row.settings.with_terms({"cells": min(sizes)}))
        for row in members
    ]
    return [
        Row(a.population, f"{a.population}, tested on {b.population}", a.settings, b)
        for a in matched
        for b in matched
    ]


def _identity(settings: FitSettings, units: pd.DataFrame) -> dict[str, Any]:
    population, split = settings.population, settings.split
    if not split.holds_out_clips:
        split = SplitSettings(kind=split.kind, test_frames=split.test_frames)
    pool = units_in(units, population.area)
    draws_cells = population.cells not in (None, len(pool))
    return describe(settings) | {
        "areas": sorted(units["area"].astype(str).iloc[pool].unique()),
        "cells": (population.cells, population.resample_animals) if draws_cells else None,
        "draw": population.draw if draws_cells or population.shuffle or population.trials else 0,
        "lags": list(population.lags),
        "split": split.model_dump(),
        **population.model_dump(include={"trials", "shuffle", "source"}),
    }
