"""The spike-frame dataset of one fit: responses, frames, and what is held out."""

from dataclasses import asdict, dataclass

import numpy as np

from ..util.errors import UnsupportedFit
from ..util.files import PathLike, members, read_archive, write_archive
from ..util.validation import validated
from .framing import Framing
from .population import (
    behaviour_as_units,
    choose_trials,
    choose_units,
    random_stream,
    recorded_frames,
    windowed,
)
from .recording import Recording
from .response_window import Window
from .settings import PopulationSettings, SplitSettings
from .splits import Fold, Split, split_frames
from .stimulus import Stimulus
from .training_set import TrainingSet, Validation
from .trials import Trials

FORMAT_VERSION = 2
MAX_RESPONSES = 10**9  # frames × lags × cells
HALVES = ("fit", "check")
HALVED_CELLS = 0.9


@dataclass(frozen=True, eq=False)
class Design:
    """What a dataset was made of, which a checkpoint must remember."""

    population: PopulationSettings
    split: Split
    unit_ids: list[str]
    recorded_units: int
    framing: Framing
    simulated: bool
    frame_rate: float | None
    still_images: bool
    latency: float | None

    def stored(self) -> tuple[dict[str, object], dict[str, np.ndarray]]:
        header = {
            "population": asdict(self.population),
            "split": asdict(self.split.settings),
            "windows": [[lags[0], lags[-1], peak] for lags, peak in self.split.windows],
            "unit_ids": self.unit_ids,
            "recorded_units": self.recorded_units,
            "framing": asdict(self.framing),
            "simulated": self.simulated,
            "frame_rate": self.frame_rate,
            "still_images": self.still_images,
            "latency": self.latency,
        }
        arrays = {
            f"{part}_frames/{index}": frames
            for index, fold in enumerate(self.split.folds)
            for part, frames in fold._asdict().items()
        }
        return header, arrays

    @classmethod
    def from_stored(cls, header: dict, arrays: dict[str, np.ndarray]) -> "Design":
        train, test = members(arrays, "train_frames"), members(arrays, "test_frames")
        folds = [Fold(train[str(index)], test[str(index)]) for index in range(len(train))]
        population = validated(PopulationSettings, header["population"])
        given = [[population.lags[0], population.lags[-1], 0]] * len(folds)
        windows = [Window(range(a, b + 1), peak) for a, b, peak in header.get("windows", given)]
        return cls(
            population,
            Split(validated(SplitSettings, header["split"]), folds, windows),
            header["unit_ids"],
            header["recorded_units"],
            Framing(**header["framing"]),
            header["simulated"],
            header["frame_rate"],
            header["still_images"],
            header["latency"],
        )


@dataclass(frozen=True, eq=False)
class Dataset:
    """Mean counts (frames, units) beside the frames that evoked them.

    `counts` has "train" and, when repeats are held out, "test". Then "fit" and "check" are two
    halves of the training repeats, for inner validation. `trials` are all that were recorded.
    """

    design: Design
    stimulus: Stimulus
    counts: dict[str, np.ndarray]
    trials: Trials

    @property
    def test_counts(self) -> np.ndarray:
        return self.counts.get("test", self.counts["train"])

    def training_set(self, fold: Fold) -> TrainingSet:
        """The only way a decoder sees data, so it cannot see test frames or test repeats."""
        split = self.design.split
        lags, latency = split.window_of(fold)
        responses = windowed(self.counts["train"], fold.train, lags)
        folds = split.inner_folds(fold)
        validation = Validation(folds, responses, responses)
        if "fit" in self.counts:
            if split.settings.kind == "repeats":
                in_both = (recorded_frames(self.counts[part], lags)[fold.train] for part in HALVES)
                rows = np.flatnonzero(np.logical_and(*in_both))
                folds = [Fold(np.arange(len(fold.train)), rows)]
            halves = (windowed(self.counts[part], fold.train, lags) for part in HALVES)
            validation = Validation(folds, *halves)
        return TrainingSet(
            responses,
            self.stimulus.frames[fold.train],
            self.stimulus.thumbnails[fold.train],
            None if self.stimulus.still_images else fold.train,
            validation,
            lags[0],
            latency,
            self.design.population.chooses_window and split.settings.holds_out_clips,
            split.settings.is_recognition,
        )

    def save(self, path: PathLike) -> None:
        header, arrays = self.design.stored()
        arrays |= {f"trials/{name}": array for name, array in vars(self.trials).items()}
        arrays |= {f"counts/{part}": counts for part, counts in self.counts.items()}
        write_archive(
            path, "dataset", FORMAT_VERSION, header, {"movie": self.stimulus.frames, **arrays}
        )

    @classmethod
    def load(cls, path: PathLike) -> "Dataset":
        header, arrays = read_archive(path, "dataset", FORMAT_VERSION)
        stimulus = Stimulus(arrays["movie"], header["frame_rate"], header["still_images"])
        counts, trials = members(arrays, "counts"), Trials(**members(arrays, "trials"))
        return cls(Design.from_stored(header, arrays), stimulus, counts, trials)


def stimulus_of(recording: Recording) -> Stimulus:
    frames = recording.reframed(Framing()).movie
    assert frames is not None
    return Stimulus(frames, recording.frame_rate, recording.still_images)


def prepare(
    recording: Recording,
    population: PopulationSettings,
    split: SplitSettings,
    seed: int,
    stimulus: Stimulus | None = None,
) -> Dataset:
    """Choose cells and trials, average them, and hold part out. Fits may share `footage`."""
    lags = population.lags
    given = None if population.chooses_window else lags
    if recording.still_images and list(lags) != [0]:
        raise UnsupportedFit(
            "Still images have no next frame, so a window or delay means nothing. Keep the "
            "window at 0:0, and set the response period with the frame times and `latency`."
        )
    if population.source == "behaviour":
        recording = behaviour_as_units(recording)
        units = np.arange(len(recording.units))
    else:
        units = choose_units(recording.units, population, seed)
    if recording.n_frames * len(lags) * len(units) > MAX_RESPONSES:
        raise UnsupportedFit(
            f"{recording.n_frames} frames × {len(lags)} lags × {len(units)} cells is past the "
            f"limit of {MAX_RESPONSES:,} values. Use fewer cells or a shorter window."
        )

    trials, stimulus = Trials.of(recording, units), stimulus or stimulus_of(recording)
    if split.holds_out_repeats and not trials.alternate()[1].mask.any():
        raise UnsupportedFit(
            f"The `{split.kind}` split holds out repeats, and these cells have only one. "
            "Use the `frames` or `clips` split."
        )
    parts = divide_trials(trials, population, split.holds_out_repeats, seed)
    counts = {name: part.mean() for name, part in parts.items()}
    if population.shuffle:
        # A new order for each part: one shared order would still be a code for the frames.
        stream = random_stream("shuffle", population, seed)
        counts = {part: stream.permutation(values) for part, values in counts.items()}

    design = Design(
        population,
        split_frames(
            stimulus, split, given, seed, (counts["train"], counts.get("test", counts["train"]))
        ),
        [str(unit) for unit in recording.units.index[units]],
        len(recording.units),
        recording.framing or Framing(),
        recording.simulated,
        recording.frame_rate,
        recording.still_images,
        recording.latency,
    )
    return Dataset(design, stimulus, counts, trials)


def divide_trials(
    trials: Trials, population: PopulationSettings, hold_out: bool, seed: int
) -> dict[str, Trials]:
    """The trials behind each of a dataset's `counts`."""
    if not hold_out:
        return {"train": choose_trials(trials, population, seed)}
    train, test = (choose_trials(part, population, seed) for part in trials.alternate())
    parts = {"train": train, "test": test}
    # Validation on halves would ignore a cell that has too few trials to halve.
    twice, once = (np.count_nonzero(train.available > n, axis=0)[train.group] for n in (1, 0))
    if np.mean(2 * twice[once > 0] > once[once > 0]) >= HALVED_CELLS:
        parts |= dict(zip(HALVES, train.alternate(), strict=True))
    return parts
