"""params.yaml, read and checked as a whole so that a slip stops the pipeline before any work."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from ..data.settings import Decoder, FitSettings, Kind, Network, PopulationSettings, SplitSettings
from ..readers.options import DataOptions
from ..studies.definition import ONE_NAME, Study, sweep
from ..util.errors import InputError
from ..util.files import PathLike
from ..util.validation import Count, Names, Natural, Section, Whole, as_tuple, validated

MAX_BYTES = 2**20


def _check_study_name(name: str) -> str:
    """It becomes a file name, and part of a shell command."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", name):
        raise ValueError("a study's name should be a letter, then letters, digits, _ or -")
    return name


def _one_population(terms: dict[str, Any]) -> dict[str, Any]:
    if isinstance(terms.get("area"), list | dict):
        raise ValueError(ONE_NAME)
    return terms


StudyName = Annotated[str, AfterValidator(_check_study_name)]
OrEmpty = BeforeValidator(lambda section: {} if section is None else section)
Terms = Annotated[dict[str, Any], OrEmpty, AfterValidator(_one_population)]


class SplitParams(Section):
    kind: Annotated[
        tuple[Kind, ...],
        BeforeValidator(as_tuple),
        Field(min_length=1),
        AfterValidator(lambda kinds: tuple(dict.fromkeys(kinds))),
    ]
    gap: Natural | None = None
    folds: Whole = 5
    max_folds: Count | None = None
    test_frames: str | None = None


class ReportParams(Section):
    hierarchy_table: str | None = None


class Params(Section):
    data: DataOptions
    seed: Natural
    population: PopulationSettings
    split: SplitParams
    decoder: Decoder
    network: Network
    groups: Annotated[dict[str, Names], OrEmpty]
    study_defaults: Terms
    studies: dict[StudyName, Study]
    report: Annotated[ReportParams, OrEmpty]

    def splits(self, test_frames: list[int]) -> list[SplitSettings]:
        shared = self.split.model_dump() | {"test_frames": test_frames}
        return [
            validated(SplitSettings, shared | {"kind": kind}, "params.yaml, in `split`")
            for kind in self.split.kind
        ]

    def main_fits(self, test_frames: list[int]) -> list[FitSettings]:
        """The fit of the `prepare`, `train` and `evaluate` stages, on each split."""
        own = {"population": self.population, "decoder": self.decoder}
        return [base.model_copy(update=own) for base in self._bases(test_frames)]

    def study_bases(self, test_frames: list[int]) -> list[FitSettings]:
        """What a study's entries start from, on each split."""
        where = "params.yaml, in `study_defaults`"
        return [base.with_terms(self.study_defaults, where) for base in self._bases(test_frames)]

    def _bases(self, test_frames: list[int]) -> list[FitSettings]:
        return [
            FitSettings(split=split, network=self.network, seed=self.seed)
            for split in self.splits(test_frames)
        ]


def load_params(path: PathLike = "params.yaml") -> Params:
    params = validated(Params, _read_yaml(Path(path)), str(path))
    base = params.study_bases([])[0]
    for name, study in params.studies.items():
        where = f"{path}, in study `{name}`"
        for entry in study.fits:
            for terms in sweep(entry, where):
                base.with_terms(terms, where)
    return params


def _read_yaml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is past the limit of 1 MiB. Check that it is the right file.")
    try:
        # The parser that DVC uses, so that 1e-05 is a number and `no` is not false.
        values = YAML(typ="safe", pure=True).load(path)
    except MarkedYAMLError as error:
        raise InputError(
            f"{path} is not valid YAML: {error.problem:.120}. Correct line "
            f"{error.problem_mark.line + 1}, or the line before it."
        ) from None
    except (YAMLError, ValueError, RecursionError) as error:  # ValueError: a date with month 13
        raise InputError(f"{path} is not valid YAML. Correct this: {error}") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} has no parameters. Restore it with `git checkout {path}`.")
    return values
