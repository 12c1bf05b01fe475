"""How well an encoder predicts held-out responses, and tells held-out frames apart by them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data.dataset import Dataset, divide_trials
from ..data.images import thumbnail_shape
from ..data.likeness import SIMILAR_PICTURE, distances
from ..data.rows import CHUNK_VALUES, Indexable, Rows, chunks
from ..data.splits import Fold
from ..data.training_set import thinned, training_mean
from ..data.validity import Validity
from ..decoders.base import Encoder
from .scores import batches, identification_tolerance

MAX_CANDIDATES = 256  # of a movie, or four times as many still images


@dataclass(frozen=True, eq=False)
class FoldEncoder:
    """One fold's model of the cells. `units` are the columns that it describes."""

    model: Encoder
    units: np.ndarray
    mean_counts: np.ndarray

    def predict(self, frames: Indexable) -> np.ndarray:
        """Expected counts (frames, units), from consecutive uint8 frames (frames, height, width).

        A cell that was left out of a very large population gets its mean count.
        """
        counts = np.tile(self.mean_counts, (len(frames), 1))
        movie = frames if isinstance(frames, Rows) else np.asarray(frames)
        counts[:, self.units] = self.model.predict(movie)
        return counts


class ReceptiveFields(NamedTuple):
    """table: by unit id. `y`, `x` and `size` (an SD) in pixels of the frame, and held-out `r`.
    maps: (units, height, width) at about 32×32 pixels, from -1 to 1.
    """

    table: pd.DataFrame
    maps: np.ndarray


def fold_encoders(
    dataset: Dataset, models: Sequence[tuple[Encoder, np.ndarray]]
) -> list[FoldEncoder]:
    counts = dataset.stimulus.schedule.per_frame(dataset.counts["train"])
    return [
        FoldEncoder(model, units, training_mean(Rows.of(counts, fold.train)))
        for (model, units), fold in zip(models, dataset.design.split.folds, strict=True)
    ]


def encoding_scores(
    dataset: Dataset, encoders: Sequence[FoldEncoder], seed: int
) -> tuple[dict[str, float | bool], ReceptiveFields]:
    split = dataset.design.split
    observed = split.schedule.per_frame(dataset.test_counts)
    products, hits, chances = np.zeros((3, observed.shape[1])), [], []
    for fold, encoder in zip(split.folds, encoders, strict=True):
        lags = range(1) if dataset.stimulus.still_images else split.choices_of(fold).lags
        expected = _around(dataset, encoder, fold, lags)
        for units in chunks(observed.T):
            seen = ~np.isnan(observed[fold.test, units])
            a, b = (_centred(counts[fold.test, units], seen) for counts in (observed, expected))
            products[:, units] += [(a * b).sum(0), (a * a).sum(0), (b * b).sum(0)]
        hit, chance = _identified(dataset, encoder, fold, lags, (observed, expected))
        hits.append(hit)
        chances.append(chance)

    (ab, aa, bb), summed_noise = products, _noise_of_the_mean(dataset, observed, seed)
    r = ab / np.sqrt(aa * bb + 1e-20)
    # No model can predict the noise of the test trials, so that lowers the ceiling of r.
    ceiling = float(
        np.sqrt((1 - summed_noise / (aa + 1e-20)).clip(0.01))[aa > 0].mean() if aa.any() else 1
    )
    mean_r = float(r[aa > 0].mean()) if aa.any() else 0.0
    scores = {
        "r": float(np.clip(mean_r / ceiling, -1, 1)),
        "r_uncorrected": mean_r,
        "noise_corrected": bool(summed_noise.any()),
        "identification": float(np.concatenate(hits).mean()),
        "chance": float(np.concatenate(chances).mean()),
    }
    return scores, _receptive_fields(dataset, encoders[0], r)


def _around(dataset: Dataset, encoder: FoldEncoder, fold: Fold, lags: range) -> np.ndarray:
    """Expected counts (frames, units) during the test frames and their windows; 0 elsewhere."""
    movie, run_in = dataset.stimulus.frames, encoder.model.history - 1
    reach = np.arange(min(lags[0], 0) - run_in, max(lags[-1], 0) + 1)
    frames = np.unique((fold.test[:, None] + reach).clip(0, len(movie) - 1))
    expected = np.zeros((len(movie), len(encoder.mean_counts)), np.float32)
    # Every run starts with its own history, so runs can be joined end to end.
    expected[frames] = encoder.predict(Rows.of(movie, frames))
    return expected


def _centred(counts: np.ndarray, seen: np.ndarray) -> np.ndarray:
    counts = np.where(seen, counts, 0).astype(float)
    return (counts - counts.sum(axis=0) / seen.sum(axis=0).clip(1)) * seen


def _noise_of_the_mean(dataset: Dataset, observed: np.ndarray, seed: int) -> np.ndarray:
    """The variance that trials leave in each unit's `observed` counts, summed over test frames."""
    split = dataset.design.split
    hold_out, schedule = split.settings.holds_out_repeats, split.schedule
    trials = divide_trials(dataset.trials, dataset.design.population, hold_out, seed)
    tested, total = trials["test" if hold_out else "train"], np.zeros(observed.shape[1])
    for number, (counts, used) in enumerate(tested.each_stimulus()):
        shown, n_bins = schedule.frames_of(number), schedule.parts[number].bins
        frames = np.intersect1d(shown, split.test_frames)
        for some in batches(frames, CHUNK_VALUES // len(total)):
            bins = schedule.bins_of(some) - schedule.bin[shown[0]]
            variance = _variance(counts[:, bins], Validity(used.mask[:, bins], used.group), n_bins)
            total += variance.sum(axis=0, where=~np.isnan(observed[some]), dtype=float)
    return total


def _variance(counts: np.ndarray, used: Validity, n_bins: int) -> np.ndarray:
    """Of each frame's mean over trials, (frames, units); 0 where there is one trial."""
    mean = used.mean(counts, np.float32)
    squares = np.zeros_like(mean[::n_bins])
    for repeat, mask in zip(counts, used.mask, strict=True):
        departures = np.where(mask[:, used.group], repeat - mean, 0)
        squares += departures.reshape(len(squares), n_bins, -1).mean(axis=1) ** 2
    n = used.mask[:, ::n_bins].sum(axis=0, dtype=np.float32)[:, used.group]
    return (n > 1) * squares / (n * (n - 1)).clip(1)


def _identified(
    dataset: Dataset, encoder: FoldEncoder, fold: Fold, lags: range, counts: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each frame's own expected response is nearest to the observed one, and the chance.

    `counts` are the observed and the expected. Rivals are the fold's other test frames, but not
    those that look alike or are close in time.
    """
    stimulus = dataset.stimulus
    most = MAX_CANDIDATES * (4 if stimulus.still_images else 1)
    frames = thinned(fold.test, most // 2) if len(fold.test) > most else fold.test
    schedule = stimulus.schedule.in_frames()
    observed, predicted = (
        schedule.windowed(own, frames, lags)[:, :, encoder.units] for own in counts
    )
    mean, seen = encoder.mean_counts[encoder.units], ~np.isnan(observed)
    a = encoder.model.whitened(np.where(seen, observed, mean)) * seen
    b = encoder.model.whitened(np.where(np.isnan(predicted), mean, predicted), expected=True)
    a, b, seen = (x.reshape(len(frames), -1).astype(float) for x in (a, b, seen))
    misfit = seen @ (b**2).T - 2 * a @ b.T

    pictures = stimulus.preview[frames] - stimulus.preview[frames].mean(axis=0)
    is_rival = np.abs(frames[:, None] - frames) > identification_tolerance(stimulus)
    is_rival &= distances(pictures) >= SIMILAR_PICTURE
    wins = np.array([_wins(row, is_rival) for row in misfit])
    # A movie's rivals resemble one another, so chance is far above one over their number.
    return wins.diagonal(), wins.mean(axis=1)


def _wins(misfit: np.ndarray, is_rival: np.ndarray) -> np.ndarray:
    """Whether each frame fits one response better than all of its rivals do. Ties share a win."""
    wins = np.zeros(len(misfit))
    could_win = ~is_rival[misfit.argmin()] | (misfit <= misfit.min() + 1e-6)
    lead, rivals = misfit - misfit[could_win, None], is_rival[could_win]
    ties = 1 + (rivals & (np.abs(lead) <= 1e-6)).sum(axis=1)
    wins[could_win] = ~(rivals & (lead < -1e-6)).any(axis=1) / ties
    return wins


def _receptive_fields(dataset: Dataset, encoder: FoldEncoder, r: np.ndarray) -> ReceptiveFields:
    """Position and size are the moments of each map's power, above a tenth of its peak."""
    frame_shape = dataset.stimulus.frames.shape[1:]
    maps = encoder.model.maps(thumbnail_shape(frame_shape))
    maps = (maps / (np.abs(maps).max(axis=(1, 2), keepdims=True) + 1e-20)).astype(np.float32)
    power = np.where(maps**2 > 0.1, maps**2, 1e-12)
    power /= power.sum(axis=(1, 2), keepdims=True)
    columns, variance = {}, np.zeros(len(maps))
    for name, axis, side in zip("yx", (2, 1), frame_shape, strict=True):
        profile = power.sum(axis=axis)
        position = (np.arange(profile.shape[1]) + 0.5) * side / profile.shape[1] - 0.5
        columns[name] = profile @ position
        variance += profile @ position**2 - columns[name] ** 2
    ids = pd.Index(np.array(dataset.design.unit_ids)[encoder.units], name="unit_id")
    table = pd.DataFrame(columns | {"size": np.sqrt(variance.clip(0)), "r": r[encoder.units]}, ids)
    return ReceptiveFields(table, maps)
