"""The frozen description of one fit, shared by the pipeline, studies, command and Python API."""

import re
from collections.abc import Mapping
from dataclasses import fields
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from ..choices import DecoderName, SplitKind
from ..decoders.network.settings import NetworkSettings
from ..util.errors import InputError
from ..util.validation import Count, Names, Natural, Section, Whole, as_tuple, suggest, validated

MAX_WINDOW = 64


def _parse_window(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return value
    if not (found := re.fullmatch(r"\s*([+-]?\d+)\s*:\s*([+-]?\d+)\s*", str(value))):
        raise ValueError("it should be two frame offsets, such as 0:5")
    return found.groups()


def _check_window(window: tuple[int, int]) -> tuple[int, int]:
    if not 0 <= window[1] - window[0] < MAX_WINDOW:
        raise ValueError(f"it should run forwards, over at most {MAX_WINDOW} frames")
    return window


def _only_numbers(network: Any) -> Any:
    """Python would take `epochs: true` for one epoch."""
    for name, value in network.items() if isinstance(network, dict) else ():
        if any(isinstance(x, bool) for x in (value if isinstance(value, list) else [value])):
            raise ValueError(f"`{name}` should be a number, not true or false")
    return network


def lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


Window = Annotated[
    tuple[Whole, Whole], BeforeValidator(_parse_window), AfterValidator(_check_window)
]
Network = Annotated[NetworkSettings, BeforeValidator(_only_numbers)]
Kind = Annotated[SplitKind, BeforeValidator(lower_case)]
Decoder = Annotated[DecoderName, BeforeValidator(lower_case)]


class PopulationSettings(Section):
    """Which responses are decoded. Each field is explained in docs/parameters.md."""

    area: Names = ()
    cells: Count | None = None
    window: Window = (0, 0)
    delay: Whole = 0
    trials: Count | None = None
    shuffle: bool = False
    source: Literal["spikes", "behaviour"] = "spikes"
    draw: Natural = 0
    resample_animals: bool = False

    @property
    def lags(self) -> range:
        """Offsets from a frame to the frames whose spikes decode it."""
        return range(self.window[0] + self.delay, self.window[1] + self.delay + 1)


class SplitSettings(Section):
    """What is held out."""

    kind: Kind = "clips"
    gap: Natural | None = None
    folds: Annotated[Whole, Field(ge=2, le=50)] = 5
    max_folds: Count | None = None
    test_frames: Annotated[tuple[Natural, ...], BeforeValidator(as_tuple)] = ()

    @property
    def holds_out_clips(self) -> bool:
        return self.kind in ("clips", "clips+repeats")

    @property
    def is_recognition(self) -> bool:
        """Whether the test footage was trained on, itself or through its neighbours."""
        return not self.holds_out_clips

    @property
    def holds_out_repeats(self) -> bool:
        return self.kind in ("repeats", "clips+repeats")


class FitSettings(Section):
    population: PopulationSettings = PopulationSettings()
    split: SplitSettings = SplitSettings()
    decoder: Decoder = "auto"
    network: Network = NetworkSettings()
    seed: Natural = 0

    @property
    def decoder_name(self) -> str:
        """`auto` is the best fast decoder for the split, and `quick` one for large sweeps."""
        for_clips = {"auto": "receptive-field", "quick": "ridge"}
        if self.decoder not in for_clips:
            return self.decoder
        return for_clips[self.decoder] if self.split.holds_out_clips else "template"

    def with_terms(self, terms: Mapping[str, Any], where: str = "") -> "FitSettings":
        """A copy changed by flat terms, such as `cells=800, split="frames", epochs=20`."""
        values = self.model_dump()
        for term, value in terms.items():
            if term not in TERMS:
                problem = f"`{term}` is not a setting of a fit. {suggest(term, TERMS)}"
                raise InputError(f"{where}: {problem}" if where else problem)
            section, name = TERMS[term]
            (values[section] if section else values)[name] = value
        return validated(FitSettings, values, where)


# Each flat term's section and name.
TERMS: dict[str, tuple[str, str]] = {
    **{name: ("population", name) for name in PopulationSettings.model_fields},
    **{name: ("split", name) for name in SplitSettings.model_fields if name != "kind"},
    **{field.name: ("network", field.name) for field in fields(NetworkSettings)},
    "split": ("split", "kind"),
    "decoder": ("", "decoder"),
    "seed": ("", "seed"),
}
