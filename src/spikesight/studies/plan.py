"""A study as params.yaml describes it, and the fits that this makes of one recording."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from numbers import Real
from typing import Annotated, Any

import pandas as pd
from annotated_types import MinLen

from ..data.anatomy import in_order
from ..data.population import choose_units, pool_of, preparations
from ..data.region import COMMON, Region
from ..data.settings import SplitKind, SplitSettings
from ..decoders.settings import FitSettings, Terms, decoder_terms, ignored_by
from ..util.errors import InputError, UnsupportedFit
from ..util.validation import Names, Parsed, Section, as_tuple, lower_case, validated

MAX_FITS = 5000
EACH, ALL_AREAS = "each", "all"
EVERYTHING = "All areas"
ONE_NAME = "`area` should be one name here. To pool areas, name them in `groups`"
# Terms whose one value can be a list, and of what.
TAKE_LISTS = {"last_kernels": Real, "test_frames": Real, "region": Real, "stimuli": str}
SplitKinds = Annotated[tuple[SplitKind, ...], Parsed(as_tuple)]


@dataclass(frozen=True)
class Study(Section):
    """fits: entries of flat terms. A list stands for each of its values in turn.
    matrix: also test each population's decoder on every other population.
    video: populations whose reconstruction is kept as a video.
    timed: write each fit's training time to the study's folder.
    compare: set the conditions of `data.conditions` side by side, for each entry.
    keep_weights: keep every fit's checkpoint.
    """

    fits: Annotated[list[dict[str, Any]], MinLen(1)]
    matrix: bool = False
    video: Names = ()
    timed: bool = False
    keep_weights: bool = False
    compare: bool = False


@dataclass(frozen=True, eq=False)
class Row:
    """One line of a study's table.

    population: the area or group, by the user's name for it.
    terms: the others that the study's entry sets.
    tested_on: for an entry of a matrix, the row whose responses are fed to this row's decoder.
    left_out: why the recording cannot support it, if that is known before fitting.
    """

    population: str
    terms: dict[str, Any]
    settings: FitSettings
    tested_on: "Row | None" = None
    left_out: str = ""

    def label(self, without: Sequence[str] = ()) -> str:
        if self.tested_on:
            return f"{self.population}, tested on {self.tested_on.population}"
        terms = {t: value for t, value in self.terms.items() if t not in ("source", *without)}
        return ", ".join([self.population, *(_in_words(*term) for term in terms.items())])

    @property
    def is_transfer(self) -> bool:
        return self.tested_on is not None and self.tested_on.settings is not self.settings

    def identity(self, units: pd.DataFrame) -> list[Any]:
        """What decides the result, the same however a study happens to phrase it."""
        own = _identity(self.settings, units)
        if self.tested_on and self.is_transfer:
            return [own, _identity(self.tested_on.settings, units)]
        return [own]


def sweep(
    entry: Terms, base: Terms, where: str, defaults: Mapping[str, Terms] | None = None
) -> Iterator[tuple[dict[str, Any], FitSettings]]:
    """Each combination of an entry's listed values, and the fit that it makes of `base`.

    A decoder's setting applies to those of the entry's decoders that have it. One that none has is
    an error, unless it comes from `base`.
    """
    entry = dict(entry)
    only_on = validated(SplitKinds, entry.pop("only_on", ()), f"{where}, `only_on`")
    if only_on and lower_case(base["split"]) not in only_on:
        return
    unused = {term for term in entry if term in decoder_terms()}
    for terms in _combinations(entry, where):
        whole = {**base, **terms}
        if terms.get("test_stimulus"):  # it takes the place of the base's split
            whole |= {"split": terms.get("split", "stimuli"), "test_frames": None}
        shared = {term: value for term, value in whole.items() if term not in decoder_terms()}
        ignored = ignored_by(FitSettings.of(shared, where).decoder, whole)
        unused.intersection_update(ignored)
        terms, used = ({t: v for t, v in d.items() if t not in ignored} for d in (terms, whole))
        yield terms, FitSettings.of(used, where, defaults)
    FitSettings.of(shared | {term: whole[term] for term in unused}, where)


def _combinations(entry: Terms, where: str) -> Iterator[dict[str, Any]]:
    choices = []
    for term, value in entry.items():
        is_sweep = isinstance(value, list | range)
        if is_sweep and term in TAKE_LISTS:
            is_sweep = not all(isinstance(item, TAKE_LISTS[term]) for item in value)
        choices.append(value if is_sweep else [value])
        if term == "area" and any(isinstance(n, list | tuple | dict) for n in choices[-1]):
            raise InputError(f"{where}: {ONE_NAME}.")
    if not 0 < (total := math.prod(map(len, choices))) <= MAX_FITS:
        raise InputError(f"{where}: an entry makes {total} fits. Give from 1 to {MAX_FITS}.")
    return (dict(zip(entry, values, strict=True)) for values in product(*choices))


def plan(
    study: Study,
    bases: Sequence[Terms],
    groups: Mapping[str, Sequence[str]],
    units: pd.DataFrame,
    where: str = "A study",
    defaults: Mapping[str, Terms] | None = None,
) -> list[Row]:
    """The study's rows on each of the `bases`, which differ in their split."""
    rows: list[Row] = []
    areas = in_order(set(units["area"].astype(str)))
    for base in bases:
        planned = []
        for entry in study.fits:
            for terms, settings in sweep(entry, base, where, defaults):
                terms.pop("area", None)
                if terms.get("region") is not None:
                    terms["region"] = str(settings.split.region)
                named, *others = settings.population.area or [ALL_AREAS]
                if others:
                    raise InputError(f"{where}: {ONE_NAME}.")
                for name in areas if named == EACH else [named]:
                    for own_terms, own in _each_preparation(terms, settings, units):
                        planned.append(_row(name, own_terms, own, groups, units))
        planned = _with_common_region(planned)
        rows += planned + (_matrix(planned, units) if study.matrix else [])
    return list({(row.settings.split.kind, row.label()): row for row in rows}.values())


def _each_preparation(
    terms: dict[str, Any], settings: FitSettings, units: pd.DataFrame
) -> list[tuple[dict[str, Any], FitSettings]]:
    if settings.population.preparation != EACH:
        return [(terms, settings)]
    names: list[str | None] = [*preparations(units)]
    return [
        (terms | {"preparation": n}, _changed(settings, preparation=n)) for n in names or [None]
    ]


def _with_common_region(rows: list[Row]) -> list[Row]:
    """Tell the rows that are scored on a common region which populations share it."""

    def is_common(row: Row) -> bool:
        return bool(row.settings.split.region and row.settings.split.region.kind == COMMON)

    areas = {row.settings.population.area for row in rows if is_common(row) and not row.left_out}
    region = Region(COMMON, populations=tuple(sorted(areas)))
    return [
        replace(
            row, settings=replace(row.settings, split=replace(row.settings.split, region=region))
        )
        if is_common(row)
        else row
        for row in rows
    ]


def _row(
    name: str,
    terms: dict[str, Any],
    settings: FitSettings,
    groups: Mapping[str, Sequence[str]],
    units: pd.DataFrame,
) -> Row:
    present = {area.lower() for area in units["area"].astype(str).unique()}
    if name == ALL_AREAS:
        name, areas = EVERYTHING, []
    elif name in groups and name.lower() not in present - {a.lower() for a in groups[name]}:
        # A group is whichever of its areas were recorded; the table lists them.
        areas = [area for area in groups[name] if area.lower() in present] or [name]
    else:
        areas = [name]
    settings = _changed(settings, area=tuple(areas))
    if settings.population.source == "behaviour":
        name = "Behaviour"
    try:
        choose_units(units, settings.population, settings.seed)
    except UnsupportedFit as error:
        return Row(name, terms, settings, left_out=str(error))
    return Row(name, terms, settings)


def _changed(settings: FitSettings, **population: Any) -> FitSettings:
    return replace(settings, population=replace(settings.population, **population))


def _in_words(term: str, value: Any) -> str:
    if value is None:
        return f"{term} all" if term in ("cells", "trials", "stimuli") else f"{term} default"
    return term if value is True else f"{term} {value}"


def _matrix(rows: list[Row], units: pd.DataFrame) -> list[Row]:
    """Every pair of populations, each cut by a random draw to the size of the smallest."""
    members = {
        row.population: row for row in rows if not (row.left_out or row.settings.population.shuffle)
    }.values()
    sizes = [len(choose_units(units, row.settings.population, 0)) for row in members]
    matched = [replace(row, settings=_changed(row.settings, cells=min(sizes))) for row in members]
    return [replace(trained, tested_on=tested) for trained in matched for tested in matched]


def _identity(settings: FitSettings, units: pd.DataFrame) -> dict[str, Any]:
    population, split = settings.population, settings.split
    if not split.holds_out_clips:
        split = replace(split, gap=None, folds=SplitSettings.folds, max_folds=None)
    pool = pool_of(units, population)
    draws_cells = population.cells not in (None, len(pool))
    return settings.identity() | {
        "estimator": None if settings.is_storable else id(settings.options),
        "areas": sorted(units["area"].astype(str).iloc[pool].unique()),
        "cells": (population.cells, population.resample_animals) if draws_cells else None,
        "draw": population.draw if draws_cells or population.shuffle or population.trials else 0,
        "lags": None if population.chooses_window else list(population.lags),
        "split": asdict(split),
        "responses": [population.trials, population.shuffle, population.source],
        "part": [population.preparation, population.stimuli],
    }
