"""Command options, made from the settings that they set."""

from argparse import ArgumentParser, Namespace
from collections.abc import Collection
from typing import Any

from ..decoders.registry import DECODERS
from ..decoders.settings import SECTIONS, terms_of
from ..readers.options import PER_RECORDING, DataOptions, split_name
from ..util.errors import InputError

TYPES = {"N": int, "ID": int, "X": float, "HZ": float, "SECONDS": float}
SINGULAR = {"labels": "label", "areas": "area", "sessions": "session"}


def add_options(parser: ArgumentParser, section: type, without: Collection[str] = ()) -> None:
    """An option that is left out is None, so that its default lives in the settings alone."""
    group = parser.add_argument_group(section.__doc__)
    for term, field in terms_of(section).items():
        if term in without:
            continue
        metavar, text = field.metadata.get("metavar", "VALUE"), field.metadata.get("help", "")
        how: dict[str, Any] = {"metavar": metavar, "type": TYPES.get(metavar, str)}
        if field.default is False:
            how = {"action": "store_true", "default": None}
        elif field.metadata.get("repeats"):
            how["action"], text = "append", f"{text}; may be repeated"
        flag = SINGULAR.get(term, term).replace("_", "-")
        group.add_argument(f"--{flag}", dest=term, help=text, **how)


def given(arguments: Namespace, section: type, without: Collection[str] = ()) -> dict[str, Any]:
    values = {term: getattr(arguments, term, None) for term in terms_of(section)}
    return {t: value for t, value in values.items() if value is not None and t not in without}


def add_recording(parser: ArgumentParser, required: bool = True) -> None:
    parser.add_argument(
        "recording",
        metavar="RECORDING",
        nargs="+" if required else "*",
        help="a Kilosort or Phy folder, an Allen cache, or a .nwb, .csv, .tsv, .xlsx, .mat, .npz "
        "or .npy file; several are pooled",
    )
    add_options(parser, DataOptions, without=("recording", "areas", "allen", "conditions"))


def add_fit(parser: ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", required=True, help="where to write the results")
    add_recording(parser)
    parser.conflict_handler = "resolve"  # two decoders may have a setting of one name
    for section in dict.fromkeys([*SECTIONS, *(kind.settings for kind in DECODERS.values())]):
        add_options(parser, section)


def recording_keywords(arguments: Namespace) -> dict[str, Any]:
    """The keywords of `read_recording`, whose source is `arguments.recording`."""
    keywords = given(arguments, DataOptions, without=("recording",))
    if movies := keywords.get("movie"):
        named = dict(map(split_name, movies))
        if len(named) < len(movies) or (len(movies) > 1 and "" in named):
            raise InputError("Give one --movie, or each of several as --movie NAME=FILE.")
        keywords["movie"] = named.get("", named)
    for name in (*PER_RECORDING, "stimulus"):
        if len(keywords.get(name, ())) == 1:
            (keywords[name],) = keywords[name]
    return keywords
