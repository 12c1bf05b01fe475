"""Take over the `EcephysSession` objects that people already have open in AllenSDK."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...data.recording import UNKNOWN_AREA, Recording
from ...util.errors import InputError
from .cache import TUNING, Stimulus, check_stimulus
from .counting import Session, choose_stimuli, count_session, join_sessions, join_stimuli
from .nwb import N_SCENES, SCENES, STIMULI
from .options import AllenOptions
from .templates import MOVIE_TEMPLATE, in_movie_grid


def from_sessions(
    sessions: Any,
    units: pd.DataFrame | pd.Series | Iterable[int] | None = None,
    *,
    stimulus: Stimulus = None,
    movie: np.ndarray | Mapping[str, np.ndarray] | None = None,
    latency: float = 0.0,
    invalid_times: str = "missing",
    drop_silent_units: bool = False,
) -> Recording:
    """Count the spikes in one `EcephysSession`, or in an iterable of them.

    units: unit ids, rows of a unit table or a boolean column of one; by default every unit that
        passed the filter with which its session was opened. A table's tuning columns are kept.
    stimulus: one name or several.
    movie: the frames from `cache.get_natural_movie_template`, or all the pictures from
        `cache.get_natural_scene_template` in order. For several stimuli, give them by name.
    """
    stimuli: Sequence[str] = check_stimulus(stimulus)
    options = AllenOptions.parse(
        {"invalid_times": invalid_times, "drop_silent_units": drop_silent_units}
    )
    wanted = _wanted(units)
    counted, notes = {}, {}
    for session in [sessions] if hasattr(sessions, "api") else sessions:
        if not hasattr(session, "api"):
            raise InputError(
                f"{session!r} is not an EcephysSession. Give what `cache.get_session_data` returns."
            )
        name = str(session.ecephys_session_id)
        table = _unit_table(session, wanted)
        notes[name] = {"units_dropped": {"not_selected": len(session.units) - len(table)}}
        if len(table):
            # The session's own table has lost the frame numbers of invalid presentations,
            # and repeats cannot be told apart without them.
            shown = session.api.get_stimulus_presentations()
            names = set(shown["stimulus_name"])
            stimuli = choose_stimuli(f"Session {name}", [s for s in STIMULI if s in names], stimuli)
            presentations = {each: shown[shown["stimulus_name"] == each] for each in stimuli}
            counted[name] = count_session(_tables(session, table, presentations), options, latency)
    if not notes:
        raise InputError("No session was given. Give what `cache.get_session_data` returns.")
    found = [unit for parts in counted.values() for unit in parts[stimuli[0]].units.index]
    if wanted is not None and len(absent := wanted.index.difference(found)):
        raise InputError(
            f"{len(absent)} of the units, such as {absent[0]}, are not in these sessions. Give "
            "their sessions too, opened with the same filter, or leave those units out."
        )
    filters = {"invalid_times": invalid_times, "drop_silent_units": drop_silent_units}
    settings = {"latency": float(latency), "filters": filters}
    recordings = join_sessions(counted, notes, options, settings)
    for name, frames in _frames(movie, stimuli).items():
        recordings[name] = replace(recordings[name], movie=frames)
    return join_stimuli(recordings)


def _frames(
    movie: np.ndarray | Mapping[str, np.ndarray] | None, stimuli: Sequence[str]
) -> dict[str, np.ndarray]:
    """By stimulus, with the scenes in the movies' grid."""
    if movie is None:
        return {}
    if not isinstance(movie, Mapping) and len(stimuli) == 1:
        movie = {stimuli[0]: movie}
    if not isinstance(movie, Mapping) or not set(movie) <= set(stimuli):
        raise InputError(f"Give `movie` as a dictionary whose keys are among {', '.join(stimuli)}.")
    frames = {name: template for name, template in movie.items() if name != SCENES}
    if SCENES in movie:
        scenes = np.asarray(movie[SCENES])
        if scenes.ndim != 3 or len(scenes) != N_SCENES or scenes.dtype != np.uint8:
            raise InputError(
                f"The scenes are {scenes.dtype} with shape {scenes.shape}. Give the {N_SCENES} "
                "uint8 pictures that `cache.get_natural_scene_template` returns, in order."
            )
        is_in_grid = scenes.shape[1:] == MOVIE_TEMPLATE
        frames[SCENES] = scenes if is_in_grid else in_movie_grid(list(scenes), frames)
    return frames


def _wanted(units: pd.DataFrame | pd.Series | Iterable[int] | None) -> pd.DataFrame | None:
    """A table indexed by the selected ids, with whatever tuning came with them."""
    if units is None:
        return None
    if isinstance(units, pd.Series) and units.dtype == bool:
        units = units.index[units]
    table: pd.DataFrame = (
        units if isinstance(units, pd.DataFrame) else pd.DataFrame(index=list(units))
    )
    return table.loc[~table.index.duplicated(), table.columns.intersection(TUNING)]


def _unit_table(session: Any, wanted: pd.DataFrame | None) -> pd.DataFrame:
    table = session.units.sort_index()
    if wanted is not None:
        table = table.drop(columns=wanted.columns, errors="ignore").join(wanted, how="inner")
    # A session opened through a cache has the areas of channels.csv as well as its own.
    area = table.get("ecephys_structure_acronym", table.get("structure_acronym"))
    return table.rename_axis("unit_id").assign(
        area=area.fillna(UNKNOWN_AREA), probe=table["probe_description"]
    )


def _tables(
    session: Any, units: pd.DataFrame, presentations: Mapping[str, pd.DataFrame]
) -> Session:
    modules = session.api.nwbfile.processing
    running = pupil = None
    if "running" in modules:
        running = list(session.running_speed[["start_time", "end_time", "velocity"]].to_numpy().T)
    if "eye_tracking" in modules and "raw_gaze_mapping" in modules:
        eye = session.get_pupil_data()
        pupil = [eye.index.to_numpy(), *eye[["pupil_width", "pupil_height"]].to_numpy().T / 2]
    return Session(
        name=str(session.ecephys_session_id),
        units=units,
        trains=(session.spike_times[unit] for unit in units.index),
        presentations=presentations,
        invalid_times=session.invalid_times,
        running=running,
        pupil=pupil,
    )
