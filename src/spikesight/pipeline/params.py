"""params.yaml, read and checked as a whole so that a slip stops the pipeline before any work."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from annotated_types import MinLen
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from ..data.settings import PopulationSettings
from ..decoders.network.settings import NetworkSettings
from ..decoders.settings import FitSettings, Terms
from ..readers.options import DataOptions
from ..studies.plan import ONE_NAME, SplitKinds, Study, sweep
from ..util.errors import InputError
from ..util.files import PathLike
from ..util.validation import Count, Names, Natural, Parsed, Section, Whole, validated

MAX_BYTES = 2**20


def _check_study_name(name: Any) -> str:
    """It becomes a file name."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", str(name)):
        raise ValueError("a study's name should be a letter, then letters, digits, _ or -")
    return name


OrEmpty = Parsed(lambda section: {} if section is None else section)


@dataclass(frozen=True)
class SplitParams(Section):
    kind: Annotated[SplitKinds, MinLen(1)]
    gap: Natural | None = None
    folds: Whole = 5
    max_folds: Count | None = None
    test_frames: str | None = None


@dataclass(frozen=True)
class ReportParams(Section):
    hierarchy_table: str | None = None


@dataclass(frozen=True)
class Params(Section):
    """decoder: a name, or a mapping of `name` and that decoder's own settings."""

    data: DataOptions
    seed: Natural
    population: PopulationSettings
    split: SplitParams
    decoder: Any
    network: NetworkSettings
    groups: Annotated[dict[str, Names], OrEmpty]
    study_defaults: Annotated[dict[str, Any], OrEmpty]
    studies: dict[Annotated[str, Parsed(_check_study_name)], Study]
    report: Annotated[ReportParams, OrEmpty]

    @property
    def decoder_defaults(self) -> dict[str, Terms]:
        return {"network": asdict(self.network)}

    def main_fits(self, test_frames: list[int]) -> list[FitSettings]:
        """The fit of the `prepare`, `train` and `evaluate` stages, on each split."""
        own = dict(self.decoder) if isinstance(self.decoder, dict) else {"name": self.decoder}
        own |= {"decoder": own.pop("name", None), **asdict(self.population)}
        bases = self._bases(test_frames)
        return [FitSettings.of(base | own, "params.yaml", self.decoder_defaults) for base in bases]

    def study_bases(self, test_frames: list[int]) -> list[dict[str, Any]]:
        """What a study's entries start from, on each split."""
        return [base | self.study_defaults for base in self._bases(test_frames)]

    def _bases(self, test_frames: list[int]) -> list[dict[str, Any]]:
        shared = asdict(self.split) | {"test_frames": test_frames, "seed": self.seed}
        del shared["kind"]
        return [shared | {"split": kind} for kind in dict.fromkeys(self.split.kind)]


def load_params(path: PathLike = "params.yaml") -> Params:
    params = validated(Params, read_yaml(Path(path)), str(path))
    params.main_fits([])
    if isinstance(params.study_defaults.get("area"), list | dict):
        raise InputError(f"{path}, in `study_defaults`: {ONE_NAME}.")
    for base in params.study_bases([]):
        list(sweep({}, base, f"{path}, in `study_defaults`"))
        for name, study in params.studies.items():
            for entry in study.fits:
                list(sweep(entry, base, f"{path}, in study `{name}`"))
    return params


def read_yaml(path: Path) -> dict[str, Any]:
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
