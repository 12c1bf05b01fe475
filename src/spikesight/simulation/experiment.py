"""Show a movie to simulated animals, and record their spikes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
from tqdm import tqdm

from ..data.recording import Recording
from ..readers.timing.binning import Presentations, bin_spikes
from ..util.errors import InputError
from .areas import AREA_MODELS, AreaModel, check_whole
from .cells import FRAME_RATE, Cells, retinal_image
from .tuning import measure_tuning
from .variability import Animal

CELLS_AT_ONCE = 128  # bounds the memory that a long movie needs
POSITION_SD = 140.0  # µm
POSITION_COLUMNS = [
    f"{axis}_ccf_coordinate" for axis in ("anterior_posterior", "dorsal_ventral", "left_right")
]


def simulate(
    movie: np.ndarray,
    areas: Mapping[str, AreaModel] = AREA_MODELS,
    *,
    n_repeats: int = 6,
    n_animals: int = 4,
    seed: int = 0,
    noise: float = 1.0,
    drift: float = 0.1,
    tuning: bool = True,
    spike_times: bool = True,
    then: Mapping[str, tuple[np.ndarray, int]] | None = None,
) -> Recording:
    """Poisson responses to a grey uint8 movie (frames, height, width), looped at 30 Hz.

    Each area's cells are dealt out among the animals in turn.

    noise: scales all gain fluctuations, whether shared, private or due to behaviour.
    drift: SD, across cells, of the change in log rate from the first frame shown to the last.
        With both at 0, counts are independent given the movie.
    tuning: measure each cell with gratings and patches.
    spike_times: place spikes within frames, which gives intervals and example rasters.
        Neither switch changes the counts.
    then: further movies by name, each with its repeats. The cells keep the gains that suit the
        first movie, which is then named "film".
    """
    _check(movie, areas, noise, drift)
    check_whole("n_repeats", n_repeats, 1)
    check_whole("n_animals", n_animals, 1)
    check_whole("seed", seed, 0)

    def stream(purpose: str, number: int = 0) -> np.random.Generator:
        # With one stream, a switch or one rounding difference would shift every later draw.
        return np.random.default_rng([seed, number, *purpose.encode()])

    shape = n_repeats, len(movie)
    n_shown = n_repeats * len(movie)
    animals = {f"mouse{n + 1}": Animal.draw(n_shown, stream("state", n)) for n in range(n_animals)}
    units = _unit_table(areas, list(animals), stream("positions"))
    image = retinal_image(movie)
    measured, fitted = [], []

    def count_spikes() -> Iterator[np.ndarray]:
        sessions, unit = units["session"].tolist(), 0
        for model in areas.values():
            for done in range(0, model.n_units, CELLS_AT_ONCE):
                n = min(CELLS_AT_ONCE, model.n_units - done)
                cells, rates = Cells.draw(model, n, stream("cells", unit)).adapt(image)
                if then:
                    fitted.append(cells)
                if tuning:
                    measured.append(measure_tuning(cells, stream("tuning", unit)))
                for rate in rates.T:
                    rng = stream("spikes", unit)
                    gain = animals[sessions[unit]].gain(noise, drift, rng)
                    yield rng.poisson(np.tile(rate / FRAME_RATE, n_repeats) * gain)
                    unit += 1

    counted = tqdm(count_spikes(), "Simulating", len(units), unit="cell", disable=None, leave=False)
    if spike_times:
        shown = np.arange(n_shown)
        repeat, frame = np.divmod(shown, len(movie))
        clock = Presentations(repeat, frame, shown / FRAME_RATE, (shown + 1) / FRAME_RATE, shape[1])
        trains = (_scatter(row, stream("times", unit)) for unit, row in enumerate(counted))
        recording = bin_spikes(trains, units, clock)
    else:
        rows = [row.astype(np.min_scalar_type(row.max())).reshape(shape) for row in counted]
        recording = Recording(np.stack(rows, axis=-1), units)

    if tuning:
        units = units.join(pd.concat(measured).set_axis(units.index).round(4))
    settings = {"seed": int(seed), "noise": float(noise), "drift": float(drift)}
    models = pd.DataFrame([asdict(model) for model in areas.values()], list(areas))
    others = {}
    for name, (other, repeats) in (then or {}).items():
        _check(other, areas, noise, drift)
        counts = _responses(fitted, other, repeats, units, noise, drift, stream(name))
        others[name] = Recording(counts, units, other, None, FRAME_RATE, simulated=True, name=name)
    return replace(
        recording,
        name="film" if others else "",
        others=others,
        units=units,
        movie=movie,
        frame_rate=FRAME_RATE,
        simulated=True,
        behaviour={
            f"{session}:{trace}": getattr(animal, trace).reshape(shape)
            for session, animal in animals.items()
            for trace in ("running_speed", "pupil_size")
        },
        provenance={
            "simulation": {**settings, "areas": models.drop(columns="position").to_dict("index")}
        },
    )


def _responses(
    groups: Sequence[Cells],
    movie: np.ndarray,
    n_repeats: int,
    units: pd.DataFrame,
    noise: float,
    drift: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Counts (repeats, frames, units) of cells that have adapted to another movie."""
    animals = {name: Animal.draw(n_repeats * len(movie), rng) for name in units["session"].unique()}
    image = retinal_image(movie)
    rates = (rate for cells in groups for rate in cells.rates(image).T)
    rows = [
        rng.poisson(np.tile(rate / FRAME_RATE, n_repeats) * animals[name].gain(noise, drift, rng))
        for rate, name in zip(rates, units["session"], strict=True)
    ]
    counts = np.stack(rows, axis=1).reshape(n_repeats, len(movie), -1)
    return counts.astype(np.min_scalar_type(counts.max()))


def _check(movie: np.ndarray, areas: Mapping[str, AreaModel], noise: float, drift: float) -> None:
    if movie.ndim != 3 or movie.dtype != np.uint8 or movie.size == 0:
        raise InputError(
            f"Model cells cannot watch a {movie.dtype} array of shape {movie.shape}. "
            "Give grey uint8 frames (frames, height, width)."
        )
    if not areas:
        raise InputError("There are no areas to simulate. Give at least one AreaModel.")
    if not (0 <= noise < np.inf and 0 <= drift < np.inf):
        raise InputError(f"noise is {noise} and drift is {drift}. Give numbers from 0 up.")


def _unit_table(
    areas: Mapping[str, AreaModel], sessions: list[str], rng: np.random.Generator
) -> pd.DataFrame:
    sizes = [model.n_units for model in areas.values()]
    centres = np.repeat([model.position for model in areas.values()], sizes, axis=0)
    units = pd.DataFrame(
        {"area": np.repeat(list(areas), sizes), "session": np.resize(sessions, sum(sizes))}
    )
    units[POSITION_COLUMNS] = rng.normal(centres, POSITION_SD).round()
    return units.rename_axis("unit_id")


def _scatter(counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Spike times in seconds, spread evenly at random within the frames that hold them."""
    frames = np.repeat(np.arange(len(counts)), counts)
    # Clear of the edges, so that rounding never moves a spike to the next frame.
    return np.sort(frames + rng.uniform(1e-6, 1 - 1e-6, len(frames))) / FRAME_RATE
