"""The spike-frame dataset of one fit: responses, frames, and what is held out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..util.errors import InputError, UnsupportedFit
from ..util.files import PathLike, members, read_archive, write_archive
from ..util.fingerprint import fingerprint
from .coverage import with_coverage, with_region
from .design import Design
from .framing import Framing
from .population import (
    behaviour_as_units,
    choose_stimuli,
    choose_trials,
    choose_units,
    random_seed,
    random_stream,
)
from .recording import Recording
from .region import COMMON, COVERED
from .rows import Indexable, Rows
from .schedule import Part
from .settings import PopulationSettings, SplitSettings
from .splits import Fold, Split, split_frames
from .stimulus import Stimulus
from .training_set import TrainingSet, Validation
from .trials import Trials

FORMAT_VERSION = 3
MAX_RESPONSES = 10**9  # frames × lags × cells
HALVES = ("fit", "check")
HALVED_CELLS = 0.9

Stimuli = dict[tuple[str, ...], Stimulus]  # of one recording, by their names in order


@dataclass(frozen=True, eq=False)
class Dataset:
    """Mean counts (bins, units) beside the frames that evoked them.

    `counts` has "train" and, when repeats are held out, "test". Inner validation fits on "fit"
    and checks on "check", where those differ from "train". `trials` are all that were recorded,
    and `tested` those to test on if they are not the ones that the split holds out.
    """

    design: Design
    stimulus: Stimulus
    counts: dict[str, np.ndarray]
    trials: Trials
    tested: Trials | None = None

    @property
    def test_counts(self) -> np.ndarray:
        return self.counts.get("test", self.counts["train"])

    def test_sets(self, seed: int) -> Iterator[np.ndarray]:
        """The counts that are decoded: `test_counts`, or the mean of each set of `test_trials`."""
        split, population = self.design.split, self.design.population
        if not split.settings.test_trials:
            yield self.test_counts
            return
        stream = random_stream("shuffle sets", population, seed)
        bins = split.schedule.bins_of(split.test_frames)
        tested = self.tested or held_out(self.trials, split.settings)
        for trials in tested.in_sets(split.settings.test_trials):
            if not trials.available[bins].any():
                return
            counts = trials.mean()
            if population.shuffle:
                recorded = np.flatnonzero(trials.available.any(axis=1))
                counts[recorded] = stream.permutation(counts[recorded])
            yield counts

    def training_set(self, fold: Fold) -> TrainingSet:
        """The only way a decoder sees data, so it cannot see test frames or test repeats."""
        split, schedule = self.design.split, self.stimulus.schedule
        choices, folds = split.choices_of(fold), split.inner_folds(fold)
        responses = {
            part: Rows(partial(schedule.windowed, counts, lags=choices.lags), fold.train)
            for part, counts in self.counts.items()
            if part != "test"
        }
        if "fit" in responses and split.settings.kind == "repeats":
            in_both = (schedule.recorded(self.counts[part], choices.lags) for part in HALVES)
            rows = np.flatnonzero(np.logical_and(*in_both)[fold.train])
            folds = [Fold(np.arange(len(fold.train)), rows)]
        frames: Indexable = Rows.of(self.stimulus.frames, fold.train)
        if split.settings.is_recognition:  # its decoders keep them all, so a study shares one copy
            frames = self.stimulus.latest("frames", 1, fold.train.tobytes(), lambda: frames[:])
        return TrainingSet(
            responses["train"],
            frames,
            Rows.of(self.stimulus.thumbnails, fold.train),
            None if schedule.is_picture[fold.train].all() else schedule.time[fold.train],
            Validation(folds, *(responses.get(part, responses["train"]) for part in HALVES)),
            choices.lags[0],
            choices.latency,
            self.design.population.chooses_window and split.settings.holds_out_clips,
            split.settings.is_recognition,
            self.design.trials,
        )

    def save(self, path: PathLike) -> None:
        header, arrays = self.design.stored()
        arrays |= {f"trials/{name}": array for name, array in self.trials.stored().items()}
        arrays |= {f"counts/{part}": counts for part, counts in self.counts.items()}
        write_archive(
            path, "dataset", FORMAT_VERSION, header, {"movie": self.stimulus.frames, **arrays}
        )

    @classmethod
    def load(cls, path: PathLike) -> "Dataset":
        header, arrays = read_archive(path, "dataset", FORMAT_VERSION)
        design = Design.from_stored(header, arrays)
        stimulus = Stimulus(arrays["movie"], design.frame_rate, design.split.schedule.parts)
        trials = Trials.from_stored(members(arrays, "trials"))
        return cls(design, stimulus, members(arrays, "counts"), trials)


def parts_of(recording: Recording) -> list[Part]:
    return [Part(n, p.n_frames, p.bins, p.still_images) for n, p in recording.stimuli.items()]


def stimulus_of(recording: Recording, known: Stimuli | None = None) -> Stimulus:
    """Its stimuli, end to end. Fits that are given the same `known` share their work on it."""
    known, names = {} if known is None else known, tuple(recording.stimuli)
    if names not in known:
        movies = [np.asarray(p.movie) for p in recording.reframed(Framing()).stimuli.values()]
        frames = np.concatenate(movies) if len(movies) > 1 else movies[0]
        known[names] = Stimulus(frames, recording.frame_rate, parts_of(recording))
    return known[names]


def stimulus_named(recording: Recording, names: Iterable[str], known: Stimuli) -> Stimulus:
    """These of its stimuli, in this order."""
    return stimulus_of(Recording.of_stimuli({n: recording.stimuli[n] for n in names}), known)


def prepare(
    recording: Recording,
    population: PopulationSettings,
    split: SplitSettings,
    seed: int,
    known: Stimuli | None = None,
) -> Dataset:
    """Choose cells and trials, average them, hold part out, and find what is to be scored."""
    known = {} if known is None else known
    dataset = divide(recording, population, split, seed, known)
    own = with_coverage(dataset.design.split, dataset.stimulus, dataset.counts["train"])

    def covered_by(areas: tuple[str, ...]) -> Split:
        whole = PopulationSettings(
            areas, preparation=population.preparation, stimuli=population.stimuli
        )
        terms = whole, replace(split, region=None, test_trials=None), seed
        key = terms, fingerprint(recording.counts)  # preparations may share a stimulus
        return dataset.stimulus.shared(key, lambda: prepare(recording, *terms, known).design.split)

    sources = [own]
    if split.region and split.region.kind == COMMON:
        if not split.region.populations:
            raise InputError(f"`{COMMON}` is a region for studies. For one fit, give `{COVERED}`.")
        sources = [covered_by(areas) for areas in split.region.populations]
    own = with_region(own, sources, dataset.stimulus.frames.shape[1:])
    return replace(dataset, design=replace(dataset.design, split=own))


def divide(
    recording: Recording,
    population: PopulationSettings,
    split: SplitSettings,
    seed: int,
    known: Stimuli | None = None,
) -> Dataset:
    """All of `prepare` but the regions."""
    recording = choose_stimuli(recording, population.stimuli, split.test_stimulus)
    if population.source == "behaviour":
        recording = behaviour_as_units(recording)
        units = np.arange(len(recording.units))
    else:
        units = choose_units(recording.units, population, seed)
    stimulus = stimulus_of(recording, known)
    _check_window(stimulus, population.lags, len(units))

    trials = Trials.of(recording, units)
    if split.holds_out_repeats and not trials.alternate()[1].mask.any():
        raise UnsupportedFit(
            f"The `{split.kind}` split holds out repeats, and these cells have only one. "
            "Use the `frames` or `clips` split."
        )
    parts = divide_trials(trials, population, split.holds_out_repeats, seed)
    averaged = _trials_averaged(stimulus, trials, parts, split)
    if averaged and averaged[1] < averaged[0]:  # validate on responses as noisy as the test's
        checked = parts.get("check", parts["train"])
        parts["check"] = checked.draw(averaged[1], random_seed("check", population, seed))
    counts = {name: part.mean() for name, part in parts.items()}
    if population.shuffle:
        # A new order for each part: one shared order would still be a code for the frames.
        stream = random_stream("shuffle", population, seed)
        counts = {part: stream.permutation(values) for part, values in counts.items()}

    tested = counts.get("test", counts["train"])
    if split.test_trials:
        tested = next(held_out(trials, split).in_sets(split.test_trials)).mean()
    lags = None if population.chooses_window else population.lags
    design = Design(
        population,
        split_frames(stimulus, split, lags, seed, (counts["train"], tested)),
        recording.framing or Framing(),
        [str(unit) for unit in recording.units.index[units]],
        len(recording.units),
        recording.simulated,
        recording.frame_rate,
        recording.latency,
        recording.blank,
        averaged,
    )
    return Dataset(design, stimulus, counts, trials)


def _check_window(stimulus: Stimulus, lags: range, n_units: int) -> None:
    n_frames, n_bins = len(stimulus.frames), stimulus.schedule.most_bins
    if stimulus.still_images and not 0 <= lags[0] <= lags[-1] < n_bins:
        raise UnsupportedFit(
            f"Still images have no next frame, so keep the window within 0:{n_bins - 1}. Set the "
            "response period with the frame times, `latency` and `bins`."
        )
    if n_frames * len(lags) * n_units > MAX_RESPONSES:
        raise UnsupportedFit(
            f"{n_frames} frames × {len(lags)} lags × {n_units} cells is past the limit of "
            f"{MAX_RESPONSES:,} values. Use fewer cells or a shorter window."
        )


def held_out(trials: Trials, split: SplitSettings) -> Trials:
    """All the trials that a test frame can be tested on."""
    return trials.alternate()[1] if split.holds_out_repeats else trials


def _trials_averaged(
    stimulus: Stimulus, trials: Trials, parts: dict[str, Trials], split: SplitSettings
) -> tuple[int, int] | None:
    """The usual number in training and in testing. None if all responses are alike in that."""
    schedule = stimulus.schedule
    if not split.test_trials and len(schedule.parts) == 1:
        return None
    each = [schedule.bins_of(schedule.frames_of(part)) for part in range(len(schedule.parts))]
    trained, tested = (each[1:], each[:1]) if split.test_stimulus else (each, each)
    n_trained = parts["train"].during(np.concatenate(trained)).typical
    n_tested = parts.get("test", parts["train"]).during(np.concatenate(tested)).typical
    if split.test_trials:
        n_tested = split.test_trials
        if n_tested > (most := held_out(trials, split).available[np.concatenate(tested)].max()):
            raise UnsupportedFit(
                f"This split has {most} trials to test on, fewer than the {n_tested} `test_trials` "
                f"asked for. Ask for at most {most}."
            )
    is_even = {parts["train"].during(bins).typical for bins in trained} == {n_tested}
    return None if is_even else (max(n_trained, 1), max(n_tested, 1))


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
