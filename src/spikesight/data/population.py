"""Which cells are decoded, over which trials and time window, and the shuffled control."""

import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..util.errors import UnsupportedFit
from .anatomy import in_order
from .recording import Recording
from .settings import PopulationSettings
from .trials import Trials
from .validity import Validity

FIRST = "first"  # stands for the first stimulus that is not held out
MAX_RESAMPLED_SHARE = 1 / 4  # of a population's cells; a larger draw cannot favour any animal


def random_seed(purpose: str, settings: PopulationSettings, seed: int) -> list[int]:
    """A seed for each purpose, so that shuffling a population does not change its cells."""
    return [seed, settings.draw, zlib.crc32(purpose.encode())]


def random_stream(purpose: str, settings: PopulationSettings, seed: int) -> np.random.Generator:
    return np.random.default_rng(random_seed(purpose, settings, seed))


def units_in(units: pd.DataFrame, areas: Sequence[str]) -> np.ndarray:
    """Positions of the units in these areas, or of all units if no area is named."""
    labels = units["area"].astype(str)
    present = in_order(set(labels.unique()))
    wanted = []
    for area in areas:
        alike = [area] if area in present else [p for p in present if p.lower() == area.lower()]
        if len(alike) != 1:
            raise UnsupportedFit(f"There is no area {area!r}. Choose from: {', '.join(present)}.")
        wanted += alike
    return np.flatnonzero(labels.isin(wanted or present))


def pool_of(units: pd.DataFrame, settings: PopulationSettings) -> np.ndarray:
    """Positions of the units that cells are drawn from."""
    pool = units_in(units, settings.area)
    if settings.preparation is None:
        return pool
    if settings.preparation not in (known := preparations(units)):
        raise UnsupportedFit(
            f"There is no preparation {settings.preparation!r}. The unit table's `session` column "
            f"names {', '.join(known) or 'none'}."
        )
    pool = pool[units["session"].iloc[pool].astype(str) == settings.preparation]
    if not len(pool):
        raise UnsupportedFit(f"{settings.preparation} has no cell in {' + '.join(settings.area)}.")
    return pool


def preparations(units: pd.DataFrame) -> list[str]:
    """The retinas or animals that the unit table tells apart."""
    return list(units["session"].astype(str).unique()) if "session" in units else []


def choose_units(units: pd.DataFrame, settings: PopulationSettings, seed: int) -> np.ndarray:
    """Positions of the cells to decode. A draw of few cells is part of the same draw of more."""
    pool = pool_of(units, settings)
    if settings.cells is None:
        return pool
    name = " + ".join(settings.area) or "The recording"
    if settings.cells > len(pool):
        raise UnsupportedFit(
            f"{name} has {len(pool)} cell{'s' * (len(pool) > 1)}, "
            f"fewer than the {settings.cells} asked for. Ask for at most {len(pool)}."
        )
    # Only the pool is drawn for, so that other cells in the recording change nothing.
    priority = random_stream("cells", settings, seed).exponential(size=len(pool))
    if resampled_animals(units, settings):
        if settings.cells > (most := int(MAX_RESAMPLED_SHARE * len(pool))):
            raise UnsupportedFit(
                f"{name} has {len(pool)} cells, so every draw of {settings.cells} holds much the "
                f"same animals. To resample animals, ask for at most {most}."
            )
        # A Bayesian bootstrap: animals get random weights, and no cell is ever used twice.
        animal, names = pd.factorize(units["session"].iloc[pool].astype(str))
        weights = [random_stream(f"animal {n}", settings, seed).exponential() for n in names]
        priority /= np.array(weights)[animal]
    return np.sort(pool[np.argsort(priority)[: settings.cells]])


def resampled_animals(units: pd.DataFrame, settings: PopulationSettings) -> int:
    """How many animals the draws of cells resample; 0 if they do not."""
    if not (settings.resample_animals and settings.cells and "session" in units):
        return 0
    animals = units["session"].iloc[pool_of(units, settings)].astype(str).nunique()
    return animals if animals > 1 else 0


def choose_trials(trials: Trials, settings: PopulationSettings, seed: int) -> Trials:
    if settings.trials is None:
        return trials
    if settings.trials > (most := trials.available.max()):
        raise UnsupportedFit(
            f"This split has {most} repeats to average, fewer than the "
            f"{settings.trials} trials asked for. Ask for at most {most}."
        )
    return trials.draw(settings.trials, random_seed("trials", settings, seed))


def choose_stimuli(recording: Recording, names: Sequence[str], test: str | None) -> Recording:
    """The stimuli that a fit uses: the test stimulus first, so that its frames keep their
    numbers, and pictures last.
    """
    known = recording.stimuli
    first = next((name for name in known if name != test), recording.name)
    wanted = [first if name == FIRST and name not in known else name for name in names]
    for name in filter(None, [test, *wanted]):
        if name not in known:
            there = f"Choose from: {', '.join(known)}" if recording.name else "Join several"
            raise UnsupportedFit(f"The recording has no stimulus {name!r}. {there}.")
    rest = [name for name in dict.fromkeys(wanted or known) if name != test]
    if not rest:
        raise UnsupportedFit(f"Holding out {test!r} leaves no stimulus to train on. Add another.")
    order = [*filter(None, [test]), *sorted(rest, key=lambda name: known[name].still_images)]
    if order == list(known):
        return recording
    chosen = Recording.of_stimuli({name: known[name] for name in order})
    return replace(chosen, simulated=recording.simulated, provenance=recording.provenance)


def behaviour_as_units(recording: Recording) -> Recording:
    """The recording with running speed, pupil size and the like in place of its cells."""
    if recording.others:
        return recording.for_each_stimulus(behaviour_as_units)
    if not recording.behaviour:
        raise UnsupportedFit(
            "The recording has no running speed or pupil size. Give them as `behaviour`."
        )
    traces = np.stack(list(recording.behaviour.values()), axis=2).astype(np.float32)
    recorded = np.isfinite(traces)
    lowest = np.where(recorded, traces, np.inf).min(axis=(0, 1))
    return replace(
        recording,
        counts=np.where(recorded, traces - lowest, 0),
        units=pd.DataFrame({"area": "behaviour"}, index=list(recording.behaviour)),
        validity=Validity.per_unit(recorded),
        interval_counts=None,
        example_spikes=None,
    )
