"""Fit a decoder to each fold of a dataset, and never fit the same one twice.

A fit is kept in the scratch folder under a key of what the decoder saw, its settings and its own
code. So no change to a score, a figure or another decoder makes it stale.
"""

import sys
from time import perf_counter

import numpy as np
from tqdm import tqdm

from ..data.dataset import Dataset
from ..data.images import mean_frame
from ..data.rows import Rows, chunks
from ..data.splits import Fold
from ..data.training_set import TrainingSet
from ..util.files import write_arrays
from ..util.fingerprint import code_fingerprint, fingerprint
from ..util.interruption import in_threads
from ..util.once import once
from ..util.progress import progress
from ..util.scratch import reuse, scratch_dir, trim_scratch
from ..util.workers import even_share, spare_memory
from .base import Decoder, Progress, Run
from .checkpoint import Checkpoint
from .settings import FitSettings

BYTES_PER_RESPONSE = 16  # that a fold holds while it is fitted


class FoldFit:
    """One fold's decoder, which is loaded or trained when it is first needed.

    Without `reuse_fits`, only networks are kept in the scratch folder.
    """

    def __init__(self, dataset: Dataset, fold: Fold, settings: FitSettings, reuse_fits: bool):
        self.dataset, self.fold, self.settings = dataset, fold, settings
        self.is_network = settings.decoder.runs_on == "gpu"
        self.is_kept = bool(settings.decoder.module) and (reuse_fits or self.is_network)
        self.progress: Progress | None = None
        self.seconds = 0.0

    @once
    def key(self) -> str:
        data = self.dataset.training_set(self.fold)
        validation, seen = data.validation, [data.lazy_responses]
        if not self.is_network:
            seen += [
                own for own in (validation.lazy_fit, validation.lazy_check) if own is not seen[0]
            ]
        return fingerprint(
            code_fingerprint(str(self.settings.decoder.module)),
            self.settings.identity(),
            self.dataset.stimulus.fingerprint,
            [data.first_lag, data.latency, data.whole_clips, data.is_known_movie],
            [data.time is None, None if self.is_network else data.trials],
            self.fold.train,
            self.dataset.stimulus.schedule.time[self.fold.train],
            *([] if self.is_network else [rows for fold in validation.folds for rows in fold]),
            *(fingerprint(responses[rows]) for responses in seen for rows in chunks(responses)),
        )

    @once
    def decoder(self) -> Decoder:
        data, kind = self.dataset.training_set(self.fold), self.settings.decoder.load()
        if not self.is_kept:
            return self._trained(kind, data, Run(self.settings.seed))
        path = scratch_dir() / "fits" / f"{self.key}.npz"
        if state := reuse(path):
            self.seconds = float(state.pop("/seconds"))
            frames = dict.fromkeys(state.pop("/frames").tolist(), data.frames)
            return kind.from_state(state | frames)
        run = Run(self.settings.seed, path.with_suffix(".partial.npz"), self.progress)
        decoder = self._trained(kind, data, run)
        # The training frames, which some decoders hold, are not worth storing again.
        state = decoder.state()
        names = [name for name, array in state.items() if array is vars(data).get("frames")]
        own = {name: array for name, array in state.items() if name not in names}
        write_arrays(path, own | {"/seconds": self.seconds, "/frames": np.array(names, str)})
        path.with_suffix(".partial.npz").unlink(missing_ok=True)
        return decoder

    def predict(self, counts: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """A network's predictions are kept too, being far smaller than its weights."""
        split = self.dataset.design.split
        responses = split.schedule.windowed(counts, frames, split.choices_of(self.fold).lags)
        if not self.is_network:
            return self.decoder.predict_at(responses, split.schedule.time[frames])
        path = scratch_dir() / "predictions" / f"{fingerprint(self.key, responses)}.npz"
        if kept := reuse(path):
            self.seconds = float(kept["seconds"])
            return kept["images"]
        images = self.decoder.predict(responses)
        write_arrays(path, {"images": images, "seconds": self.seconds})
        return images

    def _trained(self, kind: type[Decoder], data: TrainingSet, run: Run) -> Decoder:
        start = perf_counter()
        decoder = kind.fit(data, self.settings.options, run)
        self.seconds = perf_counter() - start
        return decoder


def fold_fits(dataset: Dataset, settings: FitSettings, reuse_fits: bool) -> list[FoldFit]:
    return [FoldFit(dataset, fold, settings, reuse_fits) for fold in dataset.design.split.folds]


def train(
    dataset: Dataset, settings: FitSettings, reuse_fits: bool = False, quiet: bool = False
) -> Checkpoint:
    fits, kind = fold_fits(dataset, settings, reuse_fits), settings.decoder
    if kind.runs_on == "gpu" and not quiet:
        from .network.hardware import usable_gpus

        print(usable_gpus()[1], file=sys.stderr)
    with progress(kind.name, len(fits), quiet) as bar:

        def fitted(number: int) -> Decoder:
            fits[number].progress = _epochs_on(bar, number)
            decoder = fits[number].decoder
            bar.update(1 if kind.runs_on == "core" else number + 1 - bar.n)
            return decoder

        threads = _threads(dataset) if kind.runs_on == "core" else 1
        decoders = in_threads(fitted, range(len(fits)), threads)
    if fits[0].is_kept:
        trim_scratch()
    frames = np.unique(np.concatenate([fit.fold.train for fit in fits]))
    return Checkpoint(
        dataset.design,
        settings,
        decoders,
        dataset.trials,
        dataset.test_counts,
        dataset.stimulus.preview.astype(np.float16),
        mean_frame(Rows.of(dataset.stimulus.frames, frames)),
    )


def _threads(dataset: Dataset) -> int:
    """How many folds to fit at once."""
    split, held = dataset.design.split, [dataset.stimulus.frames, *dataset.trials.counts]
    responses = len(split.folds[0].train) * len(split.lags) * len(dataset.design.unit_ids)
    room = spare_memory(sum(array.nbytes for array in held))
    return min(even_share(len(split.folds)), max(1, room // (BYTES_PER_RESPONSE * responses)))


def _epochs_on(bar: tqdm, fold: int) -> Progress:
    def report(done: int, epochs: int, loss: float) -> None:
        bar.set_postfix(loss=f"{loss:.4f}", refresh=False)
        bar.update(fold + done / epochs - bar.n)

    return report
