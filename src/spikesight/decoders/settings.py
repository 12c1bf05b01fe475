"""The one description of a fit, shared by the pipeline, studies, command and Python API."""

from collections.abc import Mapping
from dataclasses import Field, asdict, dataclass, fields, replace
from typing import Any, Self

from ..data.settings import PopulationSettings, SplitSettings
from ..util.errors import InputError
from ..util.validation import Natural, Section, located, lower_case, option, suggest, validated
from .registry import BY_SPLIT, DECODERS, DecoderKind

Terms = Mapping[str, Any]  # flat settings, such as {"cells": 800, "split": "frames", "epochs": 20}


@dataclass(frozen=True)
class Choice(Section):
    """the decoder"""

    decoder: Any = option(
        "auto", "NAME", f"auto (default: the best fast one), quick, {', '.join(DECODERS)}"
    )
    seed: Natural = option(0, "N", "for every random choice (default: 0)")


SECTIONS = (PopulationSettings, SplitSettings, Choice)


@dataclass(frozen=True, eq=False)
class FitSettings:
    """options: the decoder's own settings or, if it is a user's estimator, that."""

    population: PopulationSettings
    split: SplitSettings
    decoder: DecoderKind
    options: Any
    seed: int

    @classmethod
    def of(cls, terms: Terms, where: str = "", defaults: Mapping[str, Terms] | None = None) -> Self:
        """Check `terms`, where None means the default. `defaults` are by decoder's section."""
        known = all_terms()
        if unknown := [term for term in terms if term not in known]:
            problem = f"`{unknown[0]}` is not a setting of a fit. {suggest(unknown[0], known)}"
            raise InputError(located(where, problem))
        population = _section(PopulationSettings, terms, where)
        split = _with_test_stimulus(_section(SplitSettings, terms, where), where)
        choice = _section(Choice, terms, where)
        kind = decoder_kind(choice.decoder, split, where)
        if ignored := [term for term in ignored_by(kind, terms) if terms[term] is not None]:
            owners = [k.name for k in DECODERS.values() if ignored[0] in terms_of(k.settings)]
            problem = (
                f"`{ignored[0]}` is a setting of the {' or '.join(owners)} decoder, and would "
                f"have no effect on {kind.name}. Leave it out, or choose that decoder."
            )
            raise InputError(located(where, problem))
        own = {**(defaults or {}).get(kind.section, {}), **terms}
        is_named = isinstance(choice.decoder, str)
        options = _section(kind.settings, own, where) if is_named else choice.decoder
        if kind.name == "paper" and population.chooses_window:  # the published network's
            population = replace(population, window=(0, 0))
        return cls(population, split, kind, options, choice.seed)

    @property
    def is_storable(self) -> bool:
        """An estimator could be saved only by pickling it."""
        return DECODERS.get(self.decoder.name) == self.decoder

    @property
    def decoder_terms(self) -> dict[str, Any]:
        return asdict(self.options) if isinstance(self.options, self.decoder.settings) else {}

    def described(self) -> dict[str, Any]:
        """The decoder, its settings and the seed, as results and checkpoints list them."""
        own = {self.decoder.section: self.decoder_terms} if self.decoder_terms else {}
        return {"decoder": self.decoder.name, "seed": self.seed, **own}

    def identity(self) -> dict[str, Any]:
        """The same, with what tells apart the contents of any file that a setting names."""
        contents = getattr(self.options, "file_digest", None)
        return self.described() | ({"files": contents()} if contents else {})


def terms_of(section: type) -> dict[str, Field]:
    """A section's fields, by their flat names."""
    renamed = {"kind": "split"} if section is SplitSettings else {}
    return {renamed.get(field.name, field.name): field for field in fields(section)}


def decoder_terms() -> list[str]:
    return list({term: 0 for kind in DECODERS.values() for term in terms_of(kind.settings)})


def all_terms() -> list[str]:
    return [term for section in SECTIONS for term in terms_of(section)] + decoder_terms()


def ignored_by(kind: DecoderKind, terms: Terms) -> list[str]:
    """Those of `terms` that are settings only of other decoders."""
    return [t for t in terms if t in decoder_terms() and t not in terms_of(kind.settings)]


def decoder_kind(decoder: Any, split: SplitSettings, where: str = "") -> DecoderKind:
    if all(callable(getattr(decoder, method, None)) for method in ("fit", "predict")):
        from .estimator import EstimatorDecoder

        if isinstance(decoder, type):
            raise InputError(f"`decoder` is a class. Give an instance: {decoder.__name__}().")
        return DecoderKind(type(decoder).__name__, EstimatorDecoder)
    name = lower_case(str(decoder))
    if name in BY_SPLIT:
        name = BY_SPLIT[name][split.holds_out_clips]
    if name not in DECODERS:
        names = ", ".join(map(repr, [*BY_SPLIT, *DECODERS]))
        problem = (
            f"`decoder` is {decoder!r:.80}. Choose from {names}. In Python, it can also be an "
            "object with `fit` and `predict`, or a name given to `register_decoder`."
        )
        raise InputError(located(where, problem))
    return DECODERS[name]


def _with_test_stimulus(split: SplitSettings, where: str) -> SplitSettings:
    """Naming a test stimulus chooses the `stimuli` split."""
    if split.test_stimulus is None and split.kind != "stimuli":
        return split
    if split.test_stimulus is None:
        problem = "The `stimuli` split holds out one stimulus. Name it as `test_stimulus`."
    elif split.test_frames or split.kind not in ("clips", "stimuli"):
        other = "`test_frames`" if split.test_frames else f"the `{split.kind}` split"
        problem = f"`test_stimulus` and {other} each say what is held out. Leave out one."
    else:
        return replace(split, kind="stimuli")
    raise InputError(located(where, problem))


def _section(section: type, terms: Terms, where: str) -> Any:
    given = {f.name: terms[t] for t, f in terms_of(section).items() if terms.get(t) is not None}
    return validated(section, given, where)
