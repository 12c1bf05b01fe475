"""params.yaml, read and checked as a whole so that a slip stops the pipeline before any work."""

import os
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


def _check_mask_file(region: Any) -> Any:
    """Stages depend on `data/`, so DVC would miss a change to a mask anywhere else."""
    for value in region if isinstance(region, list) else [region]:
        is_file = isinstance(value, str) and Path(value).suffix
        if is_file and Path(os.path.normpath(value)).parts[0] != "data":
            raise ValueError("a mask should be a file in data/, where DVC tracks it")
    return region


OrEmpty = Parsed(lambda section: {} if section is None else section)


@dataclass(frozen=True)
class SplitParams(Section):
    kind: Annotated[SplitKinds, MinLen(1)]
    gap: Natural | None = None
    folds: Whole = 5
    max_folds: Count | None = None
    test_frames: str | None = None
    test_stimulus: str | None = None
    test_trials: Count | None = None
    region: Annotated[Any, Parsed(_check_mask_file)] = None

    @property
    def kinds(self) -> list[str]:
        """A test stimulus takes the place of the other splits."""
        return ["stimuli"] if self.test_stimulus else list(dict.fromkeys(self.kind))


@dataclass(frozen=True)
class Masked(Section):
    region: Annotated[Any, Parsed(_check_mask_file)]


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
        return [shared | {"split": kind} for kind in self.split.kinds]


def load_params(path: PathLike = "params.yaml") -> Params:
    params = validated(Params, read_yaml(Path(path)), str(path))
    params.main_fits([])
    if isinstance(params.study_defaults.get("area"), list | dict):
        raise InputError(f"{path}, in `study_defaults`: {ONE_NAME}.")
    validated(Masked, {"region": params.study_defaults.get("region")}, str(path))
    for base in params.study_bases([]):
        list(sweep({}, base, f"{path}, in `study_defaults`"))
        for name, study in params.studies.items():
            for entry in study.fits:
                validated(Masked, {"region": entry.get("region")}, f"{path}, in study `{name}`")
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
