"""The files of an `EcephysProjectCache` folder, whose names are also the bucket's keys."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from ...util.errors import InputError
from . import nwb
from .options import AllenOptions

TUNING = ("g_osi_sg", "g_osi_dg", "g_dsi_dg", "area_rf", "p_value_rf")
Stimulus = str | Sequence[str] | None  # one name, several, or the default movie
_SESSION_NAME = re.compile(r"session_(\d+)")


@dataclass(frozen=True)
class Cache:
    folder: Path

    @property
    def tables(self) -> list[Path]:
        return [self.folder / f"{name}.csv" for name in ("sessions", "probes", "channels")]

    def whole_file(self, session: int) -> Path:
        return self.folder / f"session_{session}" / f"session_{session}.nwb"

    def extract(self, session: int) -> Path:
        """What a range download leaves. AllenSDK would delete it if it had the NWB's name."""
        return self.whole_file(session).with_name(f"session_{session}_spikes.h5")

    def session_file(self, session: int) -> Path:
        whole, extract = self.whole_file(session), self.extract(session)
        return extract if extract.exists() and not whole.exists() else whole

    def metrics_file(self, session: int, session_type: str | None) -> Path:
        """AllenSDK saves tuning for one session or for a whole type, as it was asked."""
        own = self.whole_file(session).with_name(f"session_{session}_analysis_metrics.csv")
        shared = self.folder / f"{session_type}_analysis_metrics.csv"
        return shared if shared.exists() and not own.exists() else own

    def templates(self, stimulus: str) -> list[Path]:
        """One file for a movie, or one for each scene, numbered from 0 as its `frame` is."""
        if stimulus == nwb.SCENES:
            folder = self.folder / "natural_scene_templates"
            return [folder / f"natural_scene_{number}.tiff" for number in range(nwb.N_SCENES)]
        folder = self.folder / "natural_movie_templates"
        return [folder / f"natural_movie_{nwb.MOVIES[stimulus]}.h5"]

    def sessions_on_disk(self) -> list[int]:
        names = (_SESSION_NAME.fullmatch(path.name) for path in self.folder.glob("session_*"))
        sessions = sorted(int(name[1]) for name in names if name)
        return [session for session in sessions if self.session_file(session).exists()]

    def sessions(self, options: AllenOptions) -> dict[int, str | None]:
        """The chosen sessions in ascending order, each with its type if that is known."""
        path = self.tables[0]
        if not path.exists():
            return dict.fromkeys(sorted(options.sessions or self.sessions_on_disk()))
        types = _read_csv(path, "id", ["session_type"])["session_type"]
        chosen = options.sessions or types.index[types == options.session_type].tolist()
        if unknown := [session for session in chosen if session not in types.index]:
            raise InputError(
                f"{path} lists no session {unknown[0]}. Use ids from its first column."
            )
        if not chosen:
            raise InputError(
                f"{path} lists no session of type {options.session_type}. Change `session_type`."
            )
        return {session: types[session] for session in sorted(chosen)}

    def channels(self) -> pd.DataFrame | None:
        """Each channel's area and position, which AllenSDK prefers to those in the NWB."""
        _, probes, path = self.tables
        if not path.exists():
            return None
        table = _read_csv(
            path, "id", ["ecephys_probe_id", "ecephys_structure_acronym"], optional=nwb.POSITIONS
        )
        if probes.exists():
            table = table[table["ecephys_probe_id"].isin(_read_csv(probes, "id", []).index)]
        return table.drop(columns="ecephys_probe_id").rename(
            columns={"ecephys_structure_acronym": "area"}
        )


def locate(path: Path, options: AllenOptions) -> tuple[Cache | None, AllenOptions]:
    """The cache that `path` is or lies in; None for a lone NWB.

    Naming one session's file or folder chooses that session.
    """
    path = path.absolute()
    for folder in (path, path.parent):
        if name := _SESSION_NAME.fullmatch(folder.name):
            cache, session = Cache(folder.parent), int(name[1])
            if path in (folder, cache.whole_file(session), cache.extract(session)):
                return cache, replace(options, sessions=(session,))
    if path.name == "manifest.json":
        return Cache(path.parent), options
    return (None if path.is_file() or path.suffix == ".nwb" else Cache(path)), options


def is_allen(path: Path) -> bool:
    """Whether this is an `EcephysProjectCache` folder, or a Visual Coding session's NWB."""
    cache, options = locate(path, AllenOptions())
    if cache is None:
        return _is_session(path)
    if options.sessions:
        # Other labs name their folders this way too, but Allen's ids have nine digits, and
        # those name the file even when it is too damaged to look inside.
        file = cache.session_file(options.sessions[0])
        return file.exists() and _is_session(file, if_damaged=len(str(options.sessions[0])) == 9)
    return all(table.exists() for table in cache.tables) or any(
        is_allen(cache.session_file(session)) for session in cache.sessions_on_disk()[:1]
    )


def _is_session(path: Path, if_damaged: bool = False) -> bool:
    try:
        with nwb.opened(path) as file:
            return nwb.is_session(file)
    except InputError:
        return if_damaged


def source_files(path: Path, options: AllenOptions, stimulus: Stimulus) -> list[Path]:
    """The files, present or not, whose size and time of change decide if results are stale."""
    stimuli = check_stimulus(stimulus) or nwb.MOVIES
    cache, options = locate(path, options)
    if cache is None:
        return [path.absolute()]
    files = cache.tables
    for session, session_type in cache.sessions(options).items():
        files += [cache.session_file(session), cache.metrics_file(session, session_type)]
    return files + sorted({path for name in stimuli for path in cache.templates(name)})


def check_stimulus(stimulus: Stimulus) -> tuple[str, ...]:
    """The names given, in their order; none where the choice is left to the reader."""
    names = (stimulus,) if isinstance(stimulus, str) else tuple(stimulus or ())
    for name in names:
        if name not in nwb.STIMULI:
            raise InputError(
                f"{name!r} is not one of Allen's movies or its scenes. "
                f"Choose from {', '.join(nwb.STIMULI)}."
            )
        if names.count(name) > 1:
            raise InputError(f"The stimulus {name} is named twice. Name each one once.")
    return names


def read_tuning(path: Path) -> pd.DataFrame:
    """Allen's tuning indices, by unit id."""
    table = _read_csv(path, "ecephys_unit_id", [], optional=(*TUNING, "on_screen_rf"))
    # Allen's warehouse serves these two columns under each other's names.
    has_both = "on_screen_rf" in table and "p_value_rf" in table
    if has_both and pd.api.types.infer_dtype(table["p_value_rf"]) == "boolean":
        table["p_value_rf"] = table["on_screen_rf"]
    return table[[column for column in TUNING if column in table]]


def _read_csv(
    path: Path, key: str, columns: list[str], optional: Collection[str] = ()
) -> pd.DataFrame:
    try:
        table = pd.read_csv(path, usecols=lambda name: name in (key, *columns, *optional))
        table = table[[key, *columns, *(name for name in optional if name in table)]]
        table = table.astype({key: "int64"}).set_index(key)
        if not table.index.is_unique:
            raise ValueError(f"its `{key}` column repeats itself")
        return table
    except (ValueError, KeyError) as error:
        raise InputError(
            f"{path} is not the table that AllenSDK saves ({error}). "
            "Move it out of the way and download it again."
        ) from None
