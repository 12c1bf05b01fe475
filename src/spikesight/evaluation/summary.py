"""A result's scores in words, for the terminal and for its picture."""

from typing import Any

import pandas as pd

SCORE_NAMES = {
    "ssim": "SSIM",
    "psnr": "PSNR (dB)",
    "pixel_r": "pixel R",
    "scaled_score": "scaled",
    "identification": "identified",
}
RECOGNITION = (
    "This is recognition of a movie that was trained on. It does not show the quality of a new "
    "image."
)

Scores = dict[str, Any]


def printed(scores: Scores, n_frames: int) -> str:
    cells = f"{scores['cells']} {'simulated cells' if scores['simulated'] else 'cells'}"
    if "not_scored" in scores:
        return "\n".join([f"{n_frames} frames decoded from {cells}.", *findings(scores)])
    heading = f"{scores['decoder']} decoder, {cells}, {scores['test_frames']} "
    heading += "test pictures" if scores["still_images"] else "test frames"
    if scores.get("test_stimulus"):
        heading += f" of the stimulus `{scores['test_stimulus']}`"
    elif "split" in scores and not (scores["still_images"] and "clips" in scores["split"]):
        heading += f" of the `{scores['split']}` split"
    rows = score_rows(scores)
    table = pd.DataFrame(
        {title: [row[name] for row in rows.values()] for name, title in SCORE_NAMES.items()},
        index=list(rows),
    )
    first, *rest = findings(scores)
    return "\n".join([heading, first, table.to_string(float_format="{:.3f}".format), *rest])


def score_rows(scores: Scores) -> dict[str, Scores]:
    rows = {"recognition" if scores["recognition"] else "reconstruction": scores}
    if "training_condition" in scores:
        rows = {"this condition": scores, "training condition": scores["training_condition"]}
    for name, reference in scores["references"].items():
        # On `repeats`, the nearest training frame is the test frame itself.
        if name != "nearest_frame" or scores["split"] != "repeats":
            rows[name.replace("_", " ")] = reference
    return rows


def findings(scores: Scores) -> list[str]:
    """A sentence for each thing that the scores show, the main one first."""
    lines = [scores["not_scored"]] if "not_scored" in scores else [_gain(scores)]
    if "difference" in scores:
        lines += _difference(scores)
    if "not_compared" in scores:
        lines.append(f"The conditions are not compared. {scores['not_compared']}")
    if scores.get("shared_frames") and not scores["same_movie"] and "not_scored" not in scores:
        lines.append(f"{scores['shared_frames']} frames are like training frames, and not scored.")
    lines += _what_was_scored(scores)
    if encoding := scores.get("encoding"):
        kind = "noise-corrected r" if encoding["noise_corrected"] else "r"
        lines.append(
            f"The encoder predicts held-out responses with {kind} = {encoding['r']:.2f}, and "
            f"identifies {encoding['identification']:.0%} (chance: {encoding['chance']:.1%})."
        )
    if scores.get("window_chosen"):
        first, last = scores["window"]
        text = f"The window, chosen from the training data, is {first}:{last}"
        if rate := scores["frame_rate"]:
            text += f" ({1000 * first / rate:.0f} to {1000 * (last + 1) / rate:.0f} ms)"
        lines.append(f"{text}.")
    if "p_value" in scores:
        null = "repeat from trial to trial" if scores["split"] == "repeats" else "follow the frames"
        lines.append(
            f"Do the spikes {null}? p = {scores['p_value']:.4f}. "
            "This tests the spikes, not the decoder."
        )
    if scores["recognition"]:
        lines.append(RECOGNITION)
    return lines


def _what_was_scored(scores: Scores) -> list[str]:
    lines, stimuli = [], scores.get("stimuli", {})
    if len(stimuli) > 1:
        trained = [name for name in stimuli if name != scores["test_stimulus"]]
        verb = "Trained on" if scores["test_stimulus"] else "Frames are numbered through"
        lines.append(f"{verb} {', '.join(f'`{name}`' for name in trained)}.")
    if scores.get("untested_frames"):
        total = scores["test_frames"] + scores["untested_frames"]
        lines.append(
            f"The stimulus is long, so {scores['test_frames']:,} of its {total:,} frames were "
            f"tested{'' if scores['recognition'] else '. `max_folds` sets how many'}."
        )
    if trials := scores.get("test_trials"):
        each = "each single trial" if trials == 1 else f"each mean of {trials} trials"
        lines.append(f"Scores are averaged over {each}. The pictures are from the first.")
    if region := scores.get("region"):
        lines.append(f"Only {region['share']:.0%} of the frame is scored ({region['kind']}).")
    if covered := scores.get("covered"):
        lines.append(
            f"The cells cover {covered['share']:.0%} of the frame. The gain there is "
            f"{with_interval(covered, 'gain_db', '+.2f', ' dB')}, and the scaled score "
            f"{covered['scaled_score']:.3f}."
            if covered["share"]
            else "No part of the frame stands out as covered by these cells."
        )
    return lines


def with_interval(scores: Scores, name: str, form: str, unit: str = "") -> str:
    text = f"{scores[name]:{form}}{unit}"
    if interval := scores["intervals"][name]:
        text += f" ({interval[0]:{form}} to {interval[1]:{form}})"
    return text


def _gain(scores: Scores) -> str:
    text = (
        f"Gain over no spikes, with 95% interval: {with_interval(scores, 'gain_db', '+.2f', ' dB')}"
    )
    if scores.get("split") == "repeats":  # exact frames make PSNR depend on its cap
        text += f"; scaled score {with_interval(scores, 'scaled_score', '.3f')}"
    return f"{text}."


def _difference(scores: Scores) -> list[str]:
    difference, trials = scores["difference"], scores["compared_trials"]
    lines = [
        f"This condition minus the training one, with {trials} of each one's trials:",
        f"  PSNR {with_interval(difference, 'psnr', '+.2f', ' dB')}, "
        f"SSIM {with_interval(difference, 'ssim', '+.3f')}, "
        f"scaled score {with_interval(difference, 'scaled_score', '+.3f')}.",
    ]
    latencies = scores["latency"], scores["training_latency"]
    if None not in latencies and latencies[0] != latencies[1]:
        lines.append("  Latency, as asked: {:g} s here and {:g} s in training.".format(*latencies))
    return lines
