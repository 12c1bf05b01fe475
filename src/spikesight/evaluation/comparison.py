"""Two conditions of the same cells, compared on equal terms.

Both are tested on the same frames, on as many trials, and on trials whose noise the decoder has
not learned. Intervals allow for the footage and for the trials.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..data.dataset import Dataset, divide_trials
from ..data.population import random_seed, recorded_frames
from ..data.splits import MIN_TRAINING_FRAMES, Fold, Split
from ..data.stimulus import Stimulus
from ..data.trials import Trials, regrouped
from ..decoders.checkpoint import Checkpoint
from ..decoders.training import train
from .evaluate import evaluate_predictions
from .intervals import MAX_BLOCKS, blocks_of
from .result import Result
from .scores import Scored, score

SCORES = ["ssim", "psnr", "pixel_r", "scaled_score", "identification"]
MAX_REPLICATES = 8
REPLICATE_FRAMES = 300  # enough to see how whole trials differ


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
    checkpoint = _tested_on(checkpoint, after.frame)
    before = _score(checkpoint, old_used, stimulus)

    baseline = after.table["mean_frame_mse"].mean()
    old_scores, new_scores = (_with_scaled(t, baseline) for t in (before.table, after.table))
    # Scenes cancel in a difference between the same frames, so its blocks can be short.
    blocks = blocks_of(stimulus, after.frame, MAX_BLOCKS)
    estimates = {name: blocks.estimate(new_scores[name] - old_scores[name]) for name in SCORES}
    noise = [
        _trial_noise(checkpoint, every, n_trials, new_used.typical, stimulus, baseline)
        for every in (old, new)
    ]
    if freedom := sum(own for _, own in noise):
        # One estimate serves both conditions, since each may have only two or three trials.
        variances = 2 * sum(variance * own for variance, own in noise) / freedom
        for name, variance in zip(SCORES, np.maximum(variances, 0), strict=True):
            estimates[name] = estimates[name].plus(variance, freedom)

    summary = before.summary(after.table["mean_frame_mse"], blocks_of(stimulus, after.frame))
    scores = after.scores | {
        "compared_trials": new_used.typical,
        "training_condition": {name: summary[name] for name in (*SCORES, "intervals")},
        "difference": {name: estimate.value for name, estimate in estimates.items()}
        | {"intervals": {name: estimate.interval() for name, estimate in estimates.items()}},
    }
    own = before.table.filter([*SCORES, "mse"]).add_prefix("training_condition_")
    return replace(after, scores=scores, per_frame=after.table.join(own))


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
    is_same = old.counts.shape == new.counts.shape and all(
        np.array_equal(old.counts[repeat, kept], new.counts[repeat, kept])
        for repeat, kept in enumerate(new.mask.max(axis=2))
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
    usable = recorded_frames(counts["train"], design.split.lags) & new.available.any(axis=1)
    fold = Fold(fold.train[usable[fold.train]], fold.test)
    split = replace(design.split, folds=[fold])
    if len(fold.train) < MIN_TRAINING_FRAMES or not split.inner_folds(fold):
        raise NotComparable(
            "The `frames` split must be fitted again on half of the repeats, and this movie has "
            "too few of its training frames. Fit with the `clips+repeats` split."
        )
    dataset = Dataset(replace(design, split=split), stimulus, counts, parts["train"])
    return train(dataset, checkpoint.settings)


def _tested_on(checkpoint: Checkpoint, frames: np.ndarray) -> Checkpoint:
    """The checkpoint with only these of its test frames, and the folds that have any."""
    split = checkpoint.design.split
    folds = [Fold(fold.train, np.intersect1d(fold.test, frames)) for fold in split.folds]
    kept = [number for number, fold in enumerate(folds) if len(fold.test)]
    split = Split(split.settings, [folds[n] for n in kept], [split.windows[n] for n in kept])
    return replace(
        checkpoint,
        design=replace(checkpoint.design, split=split),
        decoders=[checkpoint.decoders[number] for number in kept],
    )


def _evaluate(checkpoint: Checkpoint, trials: Trials, stimulus: Stimulus) -> Result | None:
    counts, lags = trials.mean(), checkpoint.design.split.lags
    is_tested = recorded_frames(counts, lags) & trials.available.any(axis=1)
    checkpoint = _tested_on(checkpoint, np.flatnonzero(is_tested))
    if not checkpoint.decoders:
        return None
    # The p-value asks whether these spikes follow the code of the training condition.
    learned = checkpoint.test_counts
    if checkpoint.trials and checkpoint.design.split.settings.holds_out_repeats:
        learned = checkpoint.trials.alternate()[0].mean()
    dataset = Dataset(checkpoint.design, stimulus, {"train": learned, "test": counts}, trials)
    return evaluate_predictions(
        dataset,
        lambda fold, frames: checkpoint.reconstruct(fold, counts, frames),
        checkpoint.settings.described(),
    )


def _score(checkpoint: Checkpoint, trials: Trials, stimulus: Stimulus) -> Scored:
    counts = trials.mean()
    return score(
        stimulus,
        checkpoint.design.split.folds,
        lambda fold, frames: checkpoint.reconstruct(fold, counts, frames),
        keep=np.arange(0),
    )


def _with_scaled(table: pd.DataFrame, mean_frame_error: float) -> pd.DataFrame:
    return table.assign(scaled_score=1 - table["mse"] / max(mean_frame_error, 1e-12))[SCORES]


def _trial_noise(
    checkpoint: Checkpoint,
    every: Trials,
    n_trials: np.ndarray,
    typical: int,
    stimulus: Stimulus,
    baseline: float,
) -> tuple[np.ndarray, int]:
    """The variance that whole trials add to each score, and its degrees of freedom.

    It is a jackknife, which also draws on a few of the trials that were not compared.
    """
    trials = every.draw(np.where(n_trials > 0, 2 * n_trials + 2, 0), [0])
    n = min(MAX_REPLICATES, trials.typical)
    frames = checkpoint.design.split.test_frames
    frames = frames[:: max(1, len(frames) // REPLICATE_FRAMES)]
    if n < 2 or len(frames) < 2:
        return np.zeros(len(SCORES)), 0
    checkpoint, block = (
        _tested_on(checkpoint, frames),
        blocks_of(stimulus, frames, MAX_BLOCKS).block,
    )
    tables = (_score(checkpoint, trials.without(part, n), stimulus).table for part in range(n))
    means = np.array([_with_scaled(table, baseline).groupby(block).mean() for table in tables])
    return _main_effect(means) * (n - 1) ** 2 / n * trials.typical / typical, n - 1


def _main_effect(means: np.ndarray) -> np.ndarray:
    """The variance between the replicates of (replicates, blocks, scores), less the part that
    differs from block to block, which resampling the blocks has already.
    """
    means = means - means.mean(axis=0)
    n_replicates, n_blocks = means.shape[:2]
    interaction = means.var(axis=1, ddof=1).sum(axis=0) / (n_replicates - 1)
    return means.mean(axis=1).var(axis=0, ddof=1) - interaction / n_blocks
