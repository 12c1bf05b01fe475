"""Spike times from any format, checked against the frame times and then counted."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from ..data.recording import Recording
from ..data.validity import Validity
from ..util.errors import InputError
from ..util.files import MAX_ARCHIVE_BYTES
from .formats.columns import unit_ids
from .formats.tables import SHORTEN
from .sources import check_limit, refuse_unused
from .timing.binning import Presentations, bin_spikes
from .units import check_unit_count, describe_units

MAX_SPIKES = 500_000_000
DECIMALS = 9  # so that a spike on a frame's edge falls on the same side in every format
NOT_SECONDS = "Give times in seconds, or --sampling-rate: 1000 for milliseconds."

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Spikes:
    """A vector of spike times, in seconds, for each row of `units`.

    frame_times, frame_rate: those stored with the spikes, as `read_frame_times` takes them.
    movies: where in the same file the pictures of each stimulus are.
    is_by_trial: the clock was made up, by laying trials one after another.
    observed: for each unit, the (start, stop) rows during which it was recorded.
    invalid: (start, stop) rows during which no unit was.
    """

    trains: Sequence[np.ndarray]
    units: pd.DataFrame
    sampling_rate: float | None = None
    frame_times: Any = None
    movies: Mapping[str, str] = field(default_factory=dict)
    observed: Sequence[np.ndarray] | None = None
    invalid: np.ndarray | None = None
    frame_rate: float | None = None
    is_by_trial: bool = False
    simulated: bool = False
    provenance: dict[str, Any] = field(default_factory=dict)

    def labelled(self, labels: Sequence[str] | None) -> "Spikes":
        """The units with these curation labels; by default all but `noise`."""
        if "label" not in self.units:
            refuse_unused("The units have no curation labels", labels=labels)
            return self
        own = self.units["label"].astype(str).str.lower()
        wanted = set(own) - {"noise"} if labels is None else {label.lower() for label in labels}
        keep = own.isin(wanted).to_numpy()
        if not keep.any() or not wanted <= {*own, "good", "mua", "noise", "unsorted"}:
            raise InputError(
                f"The units are labelled {', '.join(sorted(set(own)))}. Choose among these with "
                "--label."
            )
        rows = np.flatnonzero(keep).tolist()
        return replace(
            self,
            trains=[self.trains[row] for row in rows],
            units=self.units.iloc[rows],
            observed=None if self.observed is None else [self.observed[row] for row in rows],
            provenance={**self.provenance, "units_left_out": own[~keep].value_counts().to_dict()},
        )


def check_spike_count(n_spikes: int) -> None:
    check_limit(n_spikes, MAX_SPIKES, "spikes", SHORTEN)


def in_seconds(times: Any, ticks: float | None, what: str = "Spike times") -> np.ndarray:
    """A float64 vector, from a row or column that counts `ticks` to the second."""
    try:
        values = np.asarray(getattr(times, "t", times))  # `t` is pynapple's
    except ValueError:
        values = np.empty(0, object)
    if values.dtype.kind not in "uif" or values.size not in (0, max(values.shape, default=1)):
        raise InputError(
            f"{what} are {values.dtype} with shape {values.shape}. Give a vector of numbers."
        )
    return np.true_divide(values.ravel(), ticks or 1.0, dtype=np.float64)


def from_trains(trains: Sequence[Any], variables: Mapping[str, Any], ticks: float | None) -> Spikes:
    """From a vector of times for each unit, and `variables` that describe the units."""
    units = describe_units(len(trains), variables)
    return Spikes([in_seconds(train, ticks) for train in trains], units, ticks)


def by_unit(times: np.ndarray, unit_of_spike: Any) -> tuple[pd.Index, list[np.ndarray], np.ndarray]:
    """Sort spikes into units. Returns the ids in order, their trains, and each spike's row."""
    if len(times) != len(unit_of_spike):
        raise InputError(
            f"There are {len(times):,} spike times but {len(unit_of_spike):,} unit ids. Give the "
            "unit of every spike, from the same run of the sorter."
        )
    from natsort import natsorted

    codes, spellings = pd.factorize(unit_of_spike)
    if len(codes) == 0 or codes.min() < 0:
        raise InputError("There are no spikes, or some have no unit. Give every spike a unit id.")
    check_unit_count(len(spellings))
    spelt = unit_ids(spellings)
    ids = pd.Index(natsorted(spelt.unique()), name="unit_id")
    rows = ids.get_indexer(spelt).astype(np.min_scalar_type(len(ids)))[codes]
    ends = np.cumsum(np.bincount(rows, minlength=len(ids)))
    return ids, np.split(times[np.argsort(rows, kind="stable")], ends[:-1]), rows


def count_spikes(spikes: Spikes, presentations: Presentations, latency: float) -> Recording:
    """Count spikes in each frame. Frames shown while nothing was recorded become invalid."""
    n_counts = presentations.shown.size * len(spikes.units)
    check_limit(n_counts, MAX_ARCHIVE_BYTES, "counts", "Use fewer units or repeats.")
    trains = list(map(_tidy, spikes.trains, spikes.units.index))
    start = (presentations.start + latency).round(DECIMALS)
    stop = (presentations.stop + latency).round(DECIMALS)
    recorded = _during_recording(trains, start, stop)
    progress = tqdm(trains, "Counting spikes", leave=False, disable=None, delay=1)
    presentations = replace(presentations, start=start, stop=stop)
    recording = bin_spikes(progress, spikes.units, presentations)
    if not recording.counts.any():
        raise InputError(f"No spike falls in any frame. Check the clocks. {NOT_SECONDS}")

    provenance = {**spikes.provenance, "latency": float(latency)}
    if outside := int((~recorded).sum()):
        log.warning("%d frames fall outside the time of the spikes, and are left out.", outside)
        provenance["frames_outside_recording"] = outside
    for first, last in [] if spikes.invalid is None else spikes.invalid:
        recorded &= (stop <= first) | (start >= last)
    # Units that were observed at the same times share a mask.
    observed = spikes.observed or [np.empty((0, 2))] * len(trains)
    group, _ = pd.factorize(pd.Series([intervals.tobytes() for intervals in observed]))
    mask = np.zeros((*recording.counts.shape[:2], group.max() + 1), bool)
    for at, row in enumerate(np.unique(group, return_index=True)[1]):
        is_valid = recorded & _within(observed[row], start, stop)
        mask[presentations.repeat, presentations.frame, at] = is_valid
    if not mask.any():
        raise InputError(
            "No frame lies within the times marked as observed and valid. Check that frame times "
            "use the clock of the spikes."
        )
    repeats = np.flatnonzero(mask.any(axis=(1, 2)))
    examples = recording.example_spikes
    # Repeats whose onsets were lost keep their place, so that the others keep their numbers.
    kept = slice(repeats[0] - presentations.repeat.min(), repeats[-1] + 1)
    return replace(
        recording,
        counts=recording.counts[kept],
        validity=None if mask[kept].all() else Validity(mask[kept], group),
        example_spikes=None if examples is None else examples.assign(time=examples.time + latency),
        simulated=spikes.simulated,
        provenance=provenance,
    )


def _tidy(train: np.ndarray, unit: Any) -> np.ndarray:
    train = train[~np.isnan(train)]  # trains of unequal length are often padded with NaN
    if np.isinf(train).any():
        raise InputError(f"Unit {unit} has an infinite spike time. Remove it.")
    train.round(DECIMALS, out=train)
    train.sort()
    return train


def _within(intervals: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """Whether each (start, stop) lies inside the union of `intervals`. No intervals, no limit."""
    if len(intervals) == 0:
        return np.ones(len(start), bool)
    first, last = intervals[np.argsort(intervals[:, 0])].round(DECIMALS).T
    last = np.maximum.accumulate(last)
    opens = np.r_[True, first[1:] > last[:-1]]
    first, last = first[opens], last[np.r_[opens[1:], True]]
    at = np.searchsorted(first, start, "right") - 1
    return (at >= 0) & (stop <= last[at])


def _during_recording(trains: list[np.ndarray], start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """Which frames fall between the first spike and the last. Stops if the clocks disagree."""
    firing = [train for train in trains if len(train)]
    if not firing:
        raise InputError("The units have no spikes. Check that this is the output of the sorter.")
    first, last = min(train[0] for train in firing), max(train[-1] for train in firing)
    spans = (
        f"Spikes run from {first:,.6g} to {last:,.6g}, and frames from {start[0]:,.6g} to "
        f"{stop[-1]:,.6g} s."
    )
    intervals = np.concatenate([np.diff(train[:2000]) for train in firing])
    typical = np.median(intervals) if len(intervals) else 0
    # A cell fires again within seconds, and hardly ever within one millisecond.
    is_whole = len(intervals) >= 20 and not (intervals % 1).any()
    is_stretched = last - first > 100 * (stop[-1] - start[0])
    if typical > 1 and (is_stretched or is_whole):
        unit = "sample numbers or milliseconds" if is_whole else "milliseconds"
        raise InputError(
            f"{spans} Spikes of one unit are typically {typical:,.4g} apart, so their times look "
            f"like {unit}. {NOT_SECONDS}"
        )
    # Silence at either end counts as recorded unless it outlasts any silence in between.
    seconds = np.unique(np.concatenate([np.unique(np.floor(train)) for train in firing]))
    margin = 2 * np.diff(seconds).max(initial=1) + 20 * (last - first) / sum(map(len, firing))
    recorded = (stop > first - margin) & (start < last + margin)
    overlap = np.mean((stop > first) & (start < last))
    if recorded.mean() < 0.5 or overlap == 0:
        raise InputError(
            f"{spans} Only {overlap:.0%} of frames overlap the spikes. For different clocks, give "
            "--clock-offset or --sync-pulses. Spike times must not restart with each trial, and "
            "those in seconds need no --sampling-rate; milliseconds need 1000."
        )
    return recorded
