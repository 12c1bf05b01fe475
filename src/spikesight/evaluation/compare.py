"""Several conditions of the same cells: under the first one's decoder, and each under its own.

A loss that refitting recovers is a changed code. One that remains is lost information.
"""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..data.coverage import with_region
from ..data.dataset import Dataset, Stimuli, divide, held_out, prepare
from ..data.recording import Recording
from ..data.stimulus import Stimulus
from ..decoders.checkpoint import Checkpoint
from ..decoders.settings import FitSettings
from ..decoders.training import train
from ..util.errors import InputError, UnsupportedFit
from ..util.progress import progress
from .comparison import SCORES, Noise, differences, trial_noise
from .evaluate import evaluate_predictions
from .intervals import Estimate, holm, with_draws
from .preparations import Paired
from .result import Result, example_frames

REFERENCE, REFITTED, RECOVERED = "reference", "refitted", "recovered"
LEVEL = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` returns. Printing it gives the findings.

    table: a row for each `preparation`, `condition` and `decoder`, with its scores. The decoder
        is the `reference` condition's, or one `refitted` to the row's.
    differences: a row for each `condition`, `decoder` and `score`: the `difference` from the
        reference condition, its 95% interval `low` to `high`, and `p_value`. The `recovered` rows
        are refitted minus reference. `p_holm` is corrected over conditions and the two decoders.
    scores: the settings, and under "findings" a phrase for each condition.
    frame, examples: test frames of the first preparation, and by label their uint8 pictures.
    """

    table: pd.DataFrame
    differences: pd.DataFrame
    scores: dict[str, Any]
    frame: np.ndarray
    examples: dict[str, np.ndarray]

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def lines(self) -> list[str]:
        scores = self.scores
        n, name = scores["preparations"], scores["judged_by"]
        kind, unit = ("PSNR", " dB") if name == "psnr" else ("Scaled score", "")
        lines = [
            f"{scores['decoder']} decoder, {scores['cells']} {'simulated ' * scores['simulated']}"
            f"cells in {n} preparation{'s' * (n > 1)}, the `{scores['split']}` split.",
            f"{kind} minus that of `{scores['reference']}`, with 95% intervals over "
            f"{'preparations' if n > 1 else 'footage and trials'}:",
        ]
        judged = self.differences[self.differences["score"] == name]
        words = {REFERENCE: f"under the decoder of `{scores['reference']}`", REFITTED: "refitted"}
        for condition, finding in scores["findings"].items():
            lines.append(f"`{condition}`: {finding}.")
            lines += [
                f"  {row.difference:+.2f}{unit} ({row.low:+.2f} to {row.high:+.2f}) "
                f"{words[row.decoder]}; Holm's p = {row.p_holm:.4f}"
                for row in judged[judged["condition"] == condition].itertuples()
                if row.decoder in words
            ]
        if scores["recognition"]:
            lines.append("This is recognition of a movie that was trained on.")
        return lines


class _Tested(NamedTuple):
    result: Result
    noise: Noise


def compare_preparations(pairs: Paired, settings: FitSettings, reuse_fits: bool) -> Comparison:
    """The first condition is the reference."""
    if settings.split.kind == "frames":
        raise UnsupportedFit(
            "The `frames` split tests the reference on the trials that its decoder has learned, "
            "which favours it. Compare on `repeats`, `clips` or `clips+repeats`."
        )
    known: dict[tuple[int, ...], Stimuli] = {}  # by movie, which preparations usually share
    datasets = {
        name: _datasets(own, settings, known, name * (len(pairs) > 1))
        for name, own in pairs.items()
    }
    tested = {}
    with progress("comparing", len(pairs)) as bar:
        for name, own in datasets.items():
            tested[name] = _tested(own, settings, reuse_fits, with_noise=len(pairs) == 1)
            bar.update()

    first = next(iter(tested.values()))
    (reference, _), (shown, _) = next(iter(first.items()))
    stimuli = [own[reference].stimulus for own in datasets.values()]
    changes = _differences(list(tested.values()), stimuli, reference)
    judged_by = "scaled_score" if settings.split.kind == "repeats" else "psnr"
    scores = {name: shown.scores[name] for name in ("split", "recognition", "still_images")}
    scores |= settings.described() | {
        "reference": reference,
        "preparations": len(pairs),
        "cells": sum(len(own[reference].design.unit_ids) for own in datasets.values()),
        "simulated": any(d.design.simulated for own in datasets.values() for d in own.values()),
        "judged_by": judged_by,
        "findings": _findings(changes[changes["score"] == judged_by]),
    }
    assert shown.movie is not None
    examples = {"Shown": shown.movie[shown.frame]}
    for (condition, decoder), (result, _) in first.items():
        label = condition if condition == reference else f"{condition}, {decoder} decoder"
        examples[label] = np.rint(255 * result.image).astype(np.uint8)
    lines = [
        {"preparation": name, "condition": condition, "decoder": decoder} | _line(own.result.scores)
        for name, each in tested.items()
        for (condition, decoder), own in each.items()
    ]
    return Comparison(pd.DataFrame(lines), changes, scores, shown.frame, examples)


def _datasets(
    recordings: dict[str, Recording],
    settings: FitSettings,
    known: dict[tuple[int, ...], Stimuli],
    where: str,
) -> dict[str, Dataset]:
    """With the same test frames and the reference's region."""
    (first, recording), *others = recordings.items()
    terms = settings.population, settings.split, settings.seed
    shared = known.setdefault(tuple(id(part.movie) for part in recording.stimuli.values()), {})
    try:
        datasets = {first: prepare(recording, *terms, shared)}
        datasets |= {name: divide(own, *terms, shared) for name, own in others}
    except InputError as error:
        raise type(error)(f"{where}: {error}" if where else str(error)) from None
    reference, shape = datasets[first].design.split, datasets[first].stimulus.frames.shape[1:]
    splits = {name: with_region(d.design.split, [reference], shape) for name, d in datasets.items()}
    frames = reduce(np.intersect1d, [split.test_frames for split in splits.values()])
    return {
        name: replace(d, design=replace(d.design, split=splits[name].tested_on(frames)[0]))
        for name, d in datasets.items()
    }


def _tested(
    datasets: dict[str, Dataset], settings: FitSettings, reuse_fits: bool, with_noise: bool
) -> dict[tuple[str, str], _Tested]:
    """By condition and decoder."""
    (first, reference), *others = datasets.items()
    keep = example_frames(reference.design.split.test_frames)

    def test(trained: Dataset, checkpoint: Checkpoint, dataset: Dataset) -> _Tested:
        trials = held_out(dataset.trials, settings.split)
        counts = {"train": trained.counts["train"], "test": dataset.test_counts}
        fed = trained if dataset is trained else replace(trained, counts=counts, tested=trials)
        result = evaluate_predictions(
            fed, checkpoint.reconstruct, settings.described(), keep, True, dataset is not trained
        )
        scores = result.scores | {
            "trials": trials.during(fed.stimulus.schedule.bins_of(keep)).typical
        }
        noise: Noise = np.zeros(len(SCORES)), 0
        if with_noise:
            baseline = result.table["mean_frame_mse"].mean()
            noise = trial_noise(checkpoint, trials, trials.available, fed.stimulus, baseline)
        return _Tested(replace(result, scores=scores), noise)

    learned = train(reference, settings, reuse_fits, quiet=True)
    tested = {(first, REFERENCE): test(reference, learned, reference)}
    for name, dataset in others:
        tested[name, REFERENCE] = test(reference, learned, dataset)
        tested[name, REFITTED] = test(dataset, train(dataset, settings, reuse_fits, True), dataset)
    return tested


def _line(scores: dict[str, Any]) -> dict[str, Any]:
    line = {name: scores[name] for name in ("cells", "trials", "gain_db", *SCORES, "p_value")}
    line["gain_db_low"], line["gain_db_high"] = scores["intervals"]["gain_db"] or (np.nan, np.nan)
    return line | {"no_spikes_psnr": scores["references"]["no_spikes"]["psnr"]}


def _differences(
    tested: list[dict[tuple[str, str], _Tested]], stimuli: list[Stimulus], reference: str
) -> pd.DataFrame:
    lines = []
    for condition in (name for name, decoder in tested[0] if decoder == REFITTED):
        pairs = {
            REFERENCE: ((condition, REFERENCE), (reference, REFERENCE)),
            REFITTED: ((condition, REFITTED), (reference, REFERENCE)),
            RECOVERED: ((condition, REFITTED), (condition, REFERENCE)),
        }
        for decoder, (a, b) in pairs.items():
            each = [
                differences(
                    own[a].result.table, own[b].result.table, stimulus, [own[a].noise, own[b].noise]
                )
                for own, stimulus in zip(tested, stimuli, strict=True)
            ]
            for score in SCORES:
                estimate = _over_preparations([own[score] for own in each])
                low, high = estimate.interval() or (np.nan, np.nan)
                lines.append(
                    [condition, decoder, score, estimate.value, low, high, estimate.p_value()]
                )
    columns = ["condition", "decoder", "score", "difference", "low", "high", "p_value"]
    table = pd.DataFrame(lines, columns=columns)
    family = table[table["decoder"] != RECOVERED].groupby("score")["p_value"]
    return table.assign(p_holm=family.transform(lambda p: holm(p.tolist())))


def _over_preparations(each: list[Estimate]) -> Estimate:
    if len(each) == 1:
        return each[0]
    values = [estimate.value for estimate in each]
    return with_draws(Estimate(float(np.mean(values)), ()), values)


def _findings(changes: pd.DataFrame) -> dict[str, str]:
    findings = {}
    for condition, rows in changes.groupby("condition", sort=False):
        under_reference, refitted, recovered = rows.itertuples()
        is_recovered = recovered.p_value < LEVEL and recovered.difference > 0
        # A gain that only rescales the responses is recovered a little, and is no new code.
        is_new_code = is_recovered and recovered.difference > -under_reference.difference / 2
        if refitted.p_holm < LEVEL:
            finding = "more information" if refitted.difference > 0 else "lost information"
            finding += ", in a changed code" if is_new_code else ""
        elif under_reference.p_holm >= LEVEL:
            finding = "no difference was found"
        elif is_new_code:
            finding = "a changed code, with no loss of information found"
        else:
            finding = "a difference, which could be of code or of information"
        findings[str(condition)] = finding
    return findings
