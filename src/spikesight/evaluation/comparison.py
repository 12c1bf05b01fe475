"""Two conditions of the same cells, compared on equal terms.

Both are tested on the same frames, on as many trials, and on trials whose noise the decoder has
not learned. Intervals allow for the footage and for the trials.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ..data.dataset import Dataset, divide_trials
from ..data.population import random_seed
from ..data.splits import MIN_TRAINING_FRAMES, Fold, Split
from ..data.stimulus import Stimulus
from ..data.trials import Trials, regrouped
from ..decoders.checkpoint import Checkpoint
from ..decoders.training import train
from ..util.errors import InputError
from .evaluate import evaluate_predictions, score_sets
from .intervals import MAX_BLOCKS, Estimate, blocks_of
from .result import Result
from .scores import Scored, averaged, score

SCORES = ["ssim", "psnr", "pixel_r", "scaled_score", "identification"]
MAX_REPLICATES = 8
REPLICATE_FRAMES = 300  # enough to see how whole trials differ

Noise = tuple[np.ndarray, int]  # a variance for each score, and their degrees of freedom


class NotComparable(Exception):
    """The new condition can be scored, but not set beside the training one. Says why."""


def compare_conditions(checkpoint: Checkpoint, new: Trials, stimulus: Stimulus) -> Result | None:
    """Score `new`, which lies on the training movie's frames. None if none was held out."""
    try:
        checkpoint, old, new = _unlearned_trials(checkpoint, new, stimulus)
    except NotComparable as reason:
        scored = _evaluate(checkpoint, new, stimulus)
        return scored and replace(scored, scores=scored.scores | {"not_compared": str(reason)})

    n_trials = np.minimum(old.available, new.available)
    seed = random_seed("conditions", checkpoint.design.population, checkpoint.settings.seed)
    old_used, new_used = old.draw(n_trials, seed), new.draw(n_trials, seed)
    after = _evaluate(checkpoint, new_used, stimulus)
    if after is None:
        return None
    checkpoint = checkpoint.tested_on(after.frame)
    before = _score(checkpoint, old_used, stimulus)

    baseline = after.table["mean_frame_mse"].mean()
    noise = [trial_noise(checkpoint, every, n_trials, stimulus, baseline) for every in (old, new)]
    estimates = differences(after.table, before.table, stimulus, noise)

    summary = before.summary(after.table["mean_frame_mse"], blocks_of(stimulus, after.frame))
    scores = after.scores | {
        "compared_trials": new_used.during(
            checkpoint.design.split.schedule.bins_of(after.frame)
        ).typical,
        "training_condition": {name: summary[name] for name in (*SCORES, "intervals")},
        "difference": {name: estimate.value for name, estimate in estimates.items()}
        | {"intervals": {name: estimate.interval() for name, estimate in estimates.items()}},
    }
    own = before.table.filter([*SCORES, "mse"]).add_prefix("training_condition_")
    return replace(after, scores=scores, per_frame=after.table.join(own))


def differences(
    after: pd.DataFrame, before: pd.DataFrame, stimulus: Stimulus, noise: Sequence[Noise]
) -> dict[str, Estimate]:
    """Between two tables of the same frames, given each one's `trial_noise`."""
    baseline = after["mean_frame_mse"].mean()
    change = with_scaled(after, baseline) - with_scaled(before, baseline)
    # Scenes cancel in a difference between the same frames, so its blocks can be short.
    blocks = blocks_of(stimulus, change.index.to_numpy(), MAX_BLOCKS)
    estimates = {name: blocks.estimate(change[name]) for name in SCORES}
    if freedom := sum(own for _, own in noise):
        # One estimate serves both conditions, since each may have only two or three trials.
        variances = 2 * sum(variance * own for variance, own in noise) / freedom
        for name, variance in zip(SCORES, np.maximum(variances, 0), strict=True):
            estimates[name] = estimates[name].plus(variance, freedom)
    return estimates


def _unlearned_trials(
    checkpoint: Checkpoint, new: Trials, stimulus: Stimulus
) -> tuple[Checkpoint, Trials, Trials]:
    """A checkpoint, and the trials of each condition that it can be tested on fairly."""
    design, seed = checkpoint.design, checkpoint.settings.seed
    if checkpoint.trials is None:
        raise NotComparable(
            "The checkpoint is of format 1, which kept neither its trials nor its latency. "
            "Fit again to compare conditions."
        )
    if design.population.shuffle:
        raise NotComparable("The checkpoint is a shuffled control. Fit without `shuffle`.")
    old, new = regrouped(checkpoint.trials, new)
    is_same = old.mask.shape == new.mask.shape and all(
        ours.shape == counts.shape and (ours == counts)[used.mask.any(axis=2)].all()
        for ours, (counts, used) in zip(old.counts, new.each_stimulus(), strict=True)
    )
    # On `frames`, noise carries over from training frames to the test frames between them.
    needs_refit = design.split.settings.kind == "frames" and not is_same
    hold_out = design.split.settings.holds_out_repeats or needs_refit
    if needs_refit and not old.alternate()[1].mask.any():
        raise NotComparable(
            "The `frames` split tested the training condition on its only trial, which favours "
            "it. Fit with the `clips` split to compare conditions."
        )
    if needs_refit:
        whole = replace(design.population, trials=None)
        parts = divide_trials(old, whole, True, seed)
        checkpoint = _refitted(checkpoint, parts, new, stimulus)
    else:
        parts = divide_trials(old, design.population, hold_out, seed)
    old = parts["test" if hold_out else "train"]
    return checkpoint, old, old.where(new.mask) if is_same else new


def _refitted(
    checkpoint: Checkpoint, parts: dict[str, Trials], new: Trials, stimulus: Stimulus
) -> Checkpoint:
    """The same decoder on the same frames, trained on the "train" part of the repeats alone."""
    design = checkpoint.design
    counts = {name: part.mean() for name, part in parts.items()}
    (fold,) = design.split.folds
    usable = _recorded(design.split, counts["train"], new)
    fold = Fold(fold.train[usable[fold.train]], fold.test)
    split = replace(design.split, folds=[fold])
    if len(fold.train) < MIN_TRAINING_FRAMES or not split.inner_folds(fold):
        raise NotComparable(
            "The `frames` split must be fitted again on half of the repeats, and this movie has "
            "too few of its training frames. Fit with the `clips+repeats` split."
        )
    dataset = Dataset(replace(design, split=split), stimulus, counts, parts["train"])
    return train(dataset, checkpoint.settings)


def _recorded(split: Split, counts: np.ndarray, trials: Trials) -> np.ndarray:
    """Whether each frame was shown in `trials`, and has `counts` in its window."""
    was_shown = trials.available[split.schedule.bin].any(axis=1)
    return split.schedule.recorded(counts, split.lags) & was_shown


def _evaluate(checkpoint: Checkpoint, trials: Trials, stimulus: Stimulus) -> Result | None:
    split, counts = checkpoint.design.split, trials.mean()
    if (wanted := split.settings.test_trials) and not (trials.available >= wanted).any():
        raise InputError(
            f"The fit was tested on means of {wanted} trials, and this recording has fewer. "
            f"Fit with `test_trials` of at most {trials.available.max()}."
        )
    enough = trials.where(trials.available >= (wanted or 1))
    checkpoint = checkpoint.tested_on(np.flatnonzero(_recorded(split, counts, enough)))
    if not checkpoint.decoders:
        return None
    dataset, described = _fed(checkpoint, trials, stimulus), checkpoint.settings.described()
    return evaluate_predictions(dataset, checkpoint.reconstruct, described, is_other_condition=True)


def _fed(checkpoint: Checkpoint, trials: Trials, stimulus: Stimulus) -> Dataset:
    """The checkpoint's dataset, with all of `trials` to be tested."""
    # The p-value asks whether these spikes follow the code of the training condition.
    learned = checkpoint.test_counts
    if checkpoint.trials and checkpoint.design.split.settings.holds_out_repeats:
        learned = checkpoint.trials.alternate()[0].mean()
    return Dataset(
        checkpoint.design, stimulus, {"train": learned, "test": trials.mean()}, trials, trials
    )


def _score(checkpoint: Checkpoint, trials: Trials, stimulus: Stimulus) -> Scored:
    dataset = _fed(checkpoint, trials, stimulus)
    return averaged(score_sets(dataset, checkpoint.reconstruct, 0, np.arange(0)))


def with_scaled(table: pd.DataFrame, mean_frame_error: float) -> pd.DataFrame:
    return table.assign(scaled_score=1 - table["mse"] / max(mean_frame_error, 1e-12))[SCORES]


def trial_noise(
    checkpoint: Checkpoint, every: Trials, n_trials: np.ndarray, stimulus: Stimulus, baseline: float
) -> Noise:
    """The variance that whole trials add to each score, where `n_trials` of them are tested.

    It is a jackknife, which also draws on a few of the trials that were not compared.
    """
    split = checkpoint.design.split
    frames = split.test_frames
    bins = split.schedule.bins_of(frames)
    trials = every.draw(np.where(n_trials > 0, 2 * n_trials + 2, 0), [0])
    typical, compared = (own.during(bins).typical for own in (trials, every.draw(n_trials, [0])))
    n, frames = min(MAX_REPLICATES, typical), frames[:: max(1, len(frames) // REPLICATE_FRAMES)]
    if n < 2 or len(frames) < 2:
        return np.zeros(len(SCORES)), 0
    checkpoint = checkpoint.tested_on(frames)
    split, block = checkpoint.design.split, blocks_of(stimulus, frames, MAX_BLOCKS).block
    means = []
    for part in range(n):
        counts = trials.without(part, n).mean()
        draw = partial(_draw, checkpoint, counts)
        table = score(stimulus, split.folds, draw, np.arange(0), split.regions).table
        means.append(with_scaled(table, baseline).groupby(block).mean())
    return _main_effect(np.array(means)) * (n - 1) ** 2 / n * typical / compared, n - 1


def _draw(checkpoint: Checkpoint, counts: np.ndarray, fold: int, frames: np.ndarray) -> np.ndarray:
    return checkpoint.reconstruct(fold, counts, frames)


def _main_effect(means: np.ndarray) -> np.ndarray:
    """The variance between the replicates of (replicates, blocks, scores), less the part that
    differs from block to block, which resampling the blocks has already.
    """
    means = means - means.mean(axis=0)
    n_replicates, n_blocks = means.shape[:2]
    interaction = means.var(axis=1, ddof=1).sum(axis=0) / (n_replicates - 1)
    return means.mean(axis=1).var(axis=0, ddof=1) - interaction / n_blocks
