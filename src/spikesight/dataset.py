"""The spike-frame dataset of one fit: responses, frames, and what is held out."""

from dataclasses import asdict, dataclass

import numpy as np

from .decoders.base import TrainingSet, Validation
from .errors import UnsupportedFit
from .files import PathLike, members, read_archive, write_archive
from .footage import Footage
from .framing import Framing
from .population import behaviour_as_units, choose_trials, choose_units, random_stream, windowed
from .recording import Recording
from .settings import PopulationSettings, SplitSettings
from .splits import Fold, Split, split_frames, split_repeats, thinned

FORMAT_VERSION = 1
MAX_RESPONSES = 10**9  # frames × lags × cells


@dataclass(frozen=True, eq=False)
class Design:
    """What a dataset was made of, which a checkpoint must remember."""

    population: PopulationSettings
    split: Split
    unit_ids: list[str]
    recorded_units: int
    framing: Framing
    simulated: bool

    def stored(self) -> tuple[dict[str, object], dict[str, np.ndarray]]:
        header = {
            "population": self.population.model_dump(),
            "split": self.split.settings.model_dump(),
            "gap": self.split.gap,
            "unit_ids": self.unit_ids,
            "recorded_units": self.recorded_units,
            "framing": asdict(self.framing),
            "simulated": self.simulated,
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
        return cls(
            PopulationSettings(**header["population"]),
            Split(SplitSettings(**header["split"]), folds, header["gap"]),
            header["unit_ids"],
            header["recorded_units"],
            Framing(**header["framing"]),
            header["simulated"],
        )


@dataclass(frozen=True, eq=False)
class Dataset:
    """Mean counts (frames, units) beside the frames that evoked them.

    `counts` has "train" and, when repeats are held out, "test". Then "fit" and "check" are two
    halves of the training repeats, for inner validation.
    """

    design: Design
    footage: Footage
    counts: dict[str, np.ndarray]

    @property
    def test_counts(self) -> np.ndarray:
        return self.counts.get("test", self.counts["train"])

    def training_set(self, fold: Fold) -> TrainingSet:
        """The only way a decoder sees data, so it cannot see test frames or test repeats."""
        split, lags = self.design.split, self.design.population.lags
        responses = windowed(self.counts["train"], fold.train, lags)
        validation = Validation(split.inner_folds(fold.train), responses, responses)
        if "fit" in self.counts:
            rows = np.arange(len(fold.train))
            same_frames = [(rows, thinned(rows))]
            validation = Validation(
                validation.folds if split.settings.holds_out_clips else same_frames,
                windowed(self.counts["fit"], fold.train, lags),
                windowed(self.counts["check"], fold.train, lags),
            )
        return TrainingSet(
            responses,
            self.footage.frames[fold.train],
            self.footage.thumbnails[fold.train],
            None if self.footage.still_images else fold.train,
            validation,
            lags[0],
        )

    def save(self, path: PathLike) -> None:
        header, arrays = self.design.stored()
        header |= {"frame_rate": self.footage.frame_rate, "still_images": self.footage.still_images}
        arrays |= {f"counts/{part}": counts for part, counts in self.counts.items()}
        write_archive(
            path, "dataset", FORMAT_VERSION, header, {"movie": self.footage.frames, **arrays}
        )

    @classmethod
    def load(cls, path: PathLike) -> "Dataset":
        header, arrays = read_archive(path, "dataset", FORMAT_VERSION)
        footage = Footage(arrays["movie"], header["frame_rate"], header["still_images"])
        return cls(Design.from_stored(header, arrays), footage, members(arrays, "counts"))


def footage_of(recording: Recording) -> Footage:
    frames = recording.reframed(Framing()).movie
    assert frames is not None
    return Footage(frames, recording.frame_rate, recording.still_images)


def prepare(
    recording: Recording,
    population: PopulationSettings,
    split: SplitSettings,
    seed: int,
    footage: Footage | None = None,
) -> Dataset:
    """Choose cells and trials, average them, and hold part out. Fits may share `footage`."""
    lags = population.lags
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

    train, test = (
        choose_trials(repeats, population, seed)
        for repeats in split_repeats(recording.n_repeats, split)
    )
    parts = {"train": train}
    if split.holds_out_repeats:
        parts["test"] = test
        if len(train) > 1:
            parts |= {"fit": train[0::2], "check": train[1::2]}
    counts = {part: recording.mean_counts(parts[part], units, np.float32) for part in parts}
    if population.shuffle:
        # A new order for each part: one shared order would still be a code for the frames.
        stream = random_stream("shuffle", population, seed)
        counts = {part: stream.permutation(values) for part, values in counts.items()}

    recorded = (
        _recorded(counts["train"], lags),
        _recorded(counts.get("test", counts["train"]), lags),
    )
    design = Design(
        population,
        split_frames(recording, split, lags, seed, recorded),
        [str(unit) for unit in recording.units.index[units]],
        len(recording.units),
        recording.framing or Framing(),
        recording.simulated,
    )
    return Dataset(design, footage or footage_of(recording), counts)


def _recorded(counts: np.ndarray, lags: range) -> np.ndarray:
    """Whether any cell was recorded during each frame's window."""
    any_cell = np.where(np.isnan(counts).all(axis=1, keepdims=True), np.nan, 0.0)
    return ~np.isnan(windowed(any_cell, np.arange(len(counts)), lags)).all(axis=(1, 2))
