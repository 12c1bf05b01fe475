"""A first look at a recording: what was read, how the cells fire, and when they respond."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..data.anatomy import in_order
from ..data.framing import Framing
from ..data.recording import Recording
from ..data.trials import Trials

MAX_LAG_SECONDS = 0.5
ASSUMED_RATE = 30.0  # sets only the range of lags, where the frame rate is unknown
LATENCY_UNITS = 300  # the most reliable of each area
COMPONENTS = 20
NULL_SHIFTS = 60
CLEAR_PEAK = 6.0  # standard deviations above the unrelated shifts
CLEAR_OFFSET = 9.0  # the same, where every lag is searched
OFFSET_FRAMES = 4096  # of a long movie, so that the search stays quick
RASTER_ROWS, RASTER_FRAMES = 26, 60
SHADES = " .:+#"


@dataclass(frozen=True, eq=False)
class Inspection:
    """What `inspect` measures.

    units: `area`, `spikes_per_frame` and `reliability`, in the recording's order.
    areas: `units`, the medians of those two, and `latency` in frames; NaN where not measurable.
    lags: how well the movie predicts each area (columns) at each lag in frames, as a z-score.
    """

    recording: Recording
    units: pd.DataFrame
    areas: pd.DataFrame
    lags: pd.DataFrame

    def examples(self, n_rows: int) -> np.ndarray:
        """Positions of about `n_rows` units: each area's most reliable, or else most active."""
        ranked = _ranked(self.units.reset_index(drop=True))
        each = max(1, n_rows // len(self.areas))
        chosen = [ranked.index[ranked["area"] == area][:each] for area in self.areas.index]
        return np.concatenate(chosen)[:n_rows]

    def fullest_repeat(self) -> int:
        validity = self.recording.validity
        return int(validity.mask.sum(axis=(1, 2)).argmax()) if validity else 0


def inspect(recording: Recording) -> Inspection:
    area_of = recording.units["area"].to_numpy()
    units = pd.DataFrame({"area": area_of, "spikes_per_frame": np.nan, "reliability": np.nan})
    stimulus = _stimulus_features(recording)
    lags = {}
    for area in in_order(set(area_of)):
        at = np.flatnonzero(area_of == area)
        mean = Trials.of(recording, at).mean()
        units.loc[at, "spikes_per_frame"] = pd.DataFrame(mean).mean().to_numpy(float)
        units.loc[at, "reliability"] = _reliability(recording, at)
        if stimulus is not None:
            best = np.searchsorted(at, _ranked(units.loc[at]).index[:LATENCY_UNITS])
            lags[area] = _lag_scores(*stimulus, mean[:, best], _max_lag(recording))
    groups = units.groupby("area")
    areas = groups.median().assign(units=groups.size()).loc[in_order(set(area_of))]
    areas["latency"] = [_peak(lags[area]) if lags else np.nan for area in areas.index]
    return Inspection(recording, units.set_axis(recording.units.index), areas, pd.DataFrame(lags))


def _ranked(units: pd.DataFrame) -> pd.DataFrame:
    return units.sort_values(["reliability", "spikes_per_frame"], ascending=False)


def _centred(values: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Each column minus its mean, and zero where not seen."""
    values = np.where(seen, values, 0)
    return (values - values.sum(axis=0) / np.maximum(seen.sum(axis=0), 1)) * seen


def _reliability(recording: Recording, units: np.ndarray) -> np.ndarray:
    """Pearson's r, across frames, between the mean of even repeats and the mean of odd ones."""
    chosen = recording.select(recording.units.index[units])
    even, odd = (chosen.mean_counts(np.arange(first, chosen.n_repeats, 2)) for first in (0, 1))
    seen = ~np.isnan(even + odd)
    even, odd = _centred(even, seen), _centred(odd, seen)
    scale = np.sqrt((even**2).sum(axis=0) * (odd**2).sum(axis=0))
    return (even * odd).sum(axis=0) / np.where(scale > 1e-12, scale, np.nan)


def _max_lag(recording: Recording) -> int:
    return round(MAX_LAG_SECONDS * (recording.frame_rate or ASSUMED_RATE))


def why_no_latency(recording: Recording) -> str | None:
    if recording.movie is None:
        return "it needs the movie"
    if recording.still_images:
        return "still images have no order in time"
    if _max_lag(recording) < 3:
        return "the frames are too long"
    if recording.n_frames < max(100, 8 * _max_lag(recording)):
        return "the movie is too short"
    return None


def _stimulus_features(
    recording: Recording, n_frames: int | None = None
) -> tuple[np.ndarray, float] | None:
    """An orthonormal basis (frames − 1, components) for what is new in each frame.

    Neighbouring frames are alike, which would smear a response over many lags, so each frame's
    predecessor is subtracted, times their correlation. That correlation is returned too.
    """
    if recording.movie is None or why_no_latency(recording):
        return None
    height, width = recording.movie.shape[1:]
    size = max(16, -(-7 * max(height, width) // min(height, width)))
    small = recording.movie[:n_frames]
    if max(height, width) > size:
        step = max(1, max(height, width) // (4 * size))  # scaling every pixel would be slow
        small = Framing(size=size).apply(small[:, ::step, ::step])
    pixels = small.reshape(len(small), -1).astype(np.float64)
    pixels -= pixels.mean(axis=0)
    if not pixels.any():
        return None
    persistence = float((pixels[1:] * pixels[:-1]).sum() / (pixels**2).sum())
    news = pixels[1:] - persistence * pixels[:-1]
    left, strength, _ = np.linalg.svd(news, full_matrices=False)
    # The amount of change drives cells that respond to both light and dark.
    kept = left[:, strength > 1e-6 * strength[0]][:, :COMPONENTS]
    features = np.c_[kept, np.abs(news).mean(axis=1)]
    return np.linalg.qr(features - features.mean(axis=0))[0], persistence


def _explained(basis: np.ndarray, persistence: float, mean: np.ndarray) -> np.ndarray:
    """The variance of responses that the basis explains, at every circular lag."""
    mean = _centred(mean, ~np.isnan(mean))
    news = mean[1:] - persistence * mean[:-1]
    news /= np.maximum(np.linalg.norm(news, axis=0), 1e-12)
    spectra = np.fft.rfft(news.T)
    explained = np.zeros(len(news))
    for feature in np.fft.rfft(basis.T):
        explained += (np.fft.irfft(feature.conj() * spectra, len(news)) ** 2).sum(axis=0)
    return explained


def strongest_lag(recording: Recording) -> int | None:
    """The lag in frames, however long, at which the movie predicts the spikes; None if unclear."""
    stimulus = _stimulus_features(recording, OFFSET_FRAMES + 1)
    if stimulus is None:
        return None
    units = np.argsort(recording.counts.sum(axis=(0, 1)))[-LATENCY_UNITS:]
    mean = Trials.of(recording, np.sort(units)).mean()[: OFFSET_FRAMES + 1]
    explained = _explained(*stimulus, np.sqrt(mean))
    explained -= np.median(explained)
    lags = (np.arange(len(explained)) + len(explained) // 2) % len(explained) - len(explained) // 2
    peak = explained.argmax()
    # A stimulus that repeats itself has rival peaks, and chance has many.
    others = explained[np.abs(lags - lags[peak]) > _max_lag(recording)]
    is_clear = explained[peak] > max(2 * others.max(), CLEAR_OFFSET * others.std())
    return int(lags[peak]) if is_clear else None


def _lag_scores(basis: np.ndarray, persistence: float, mean: np.ndarray, reach: int) -> pd.Series:
    """The variance explained at each lag within reach, against unrelated shifts."""
    explained = _explained(basis, persistence, mean)
    lags = np.arange(-reach, reach + 1)
    null = explained[np.linspace(2 * reach, len(basis) - 2 * reach, NULL_SHIFTS).astype(int)]
    return pd.Series((explained[lags] - null.mean()) / max(null.std(), 1e-12), lags)


def _peak(scores: pd.Series) -> float:
    """The best lag, moved towards a neighbour that shares the peak; NaN if none stands out."""
    at = int(scores.to_numpy().argmax())
    # A slow movie raises the score at every nearby lag, so the peak must also top those.
    needed = max(CLEAR_PEAK, scores.median() + CLEAR_PEAK / 2)
    if scores.iloc[at] < needed or at in (0, len(scores) - 1):
        return np.nan
    before, peak, after = np.sqrt(scores.iloc[at - 1 : at + 2].clip(lower=0))
    floor = min(before, after)
    return float(scores.index[at] + (after - before) / (peak + max(before, after) - 2 * floor))


def describe(inspection: Inspection) -> str:
    """The report that `spikesight inspect` prints."""
    sections = _overview(inspection.recording), _area_table(inspection), _raster(inspection)
    return "\n\n".join("\n".join(map(_printable, lines)) for lines in sections)


def _printable(line: str) -> str:
    """Names come from users' files, and must not act on the terminal."""
    return "".join(character if character.isprintable() else "?" for character in line).rstrip()


def _overview(recording: Recording) -> list[str]:
    units, rate = recording.units, recording.frame_rate
    n_sessions = units["session"].nunique() if "session" in units else 1
    lines = [
        f"Units:    {len(units)}{' simulated' * recording.simulated}"
        + f", from {n_sessions} sessions" * (n_sessions > 1),
        f"Repeats:  {recording.n_repeats}",
        f"Frames:   {recording.n_frames}{' still images' * recording.still_images}"
        + (f" at {rate:.4g} Hz" if rate else ", at an unknown rate (see --frame-rate)"),
    ]
    if recording.name:
        lines.insert(0, f"Stimulus: {recording.name}")
    if recording.bins > 1:
        lines.append(f"Bins:     {recording.bins} for each picture, which that rate is of")
    if recording.movie is None:
        lines.append("Movie:    none (see --movie)")
    else:
        height, width = recording.movie.shape[1:]
        lines.append(
            f"Movie:    {height} high by {width} wide{', reduced' * bool(recording.framing)}; "
            f"grey levels {recording.movie.min()} to {recording.movie.max()}"
        )
    if validity := recording.validity:
        missing = 1 - validity.mask.mean(axis=(0, 1))[validity.group].mean()
        lines.append(f"Missing:  {100 * missing:.3g}% of counts were not shown or not recorded")
    if traces := dict.fromkeys(name.rpartition(":")[2] for name in recording.behaviour):
        lines.append(f"Traces:   {', '.join(traces)}")
    if others := [str(name) for name in units.columns if name != "area"]:
        lines.append(f"Columns:  {', '.join(others)}")
    for name, notes in recording.provenance.get("recordings", {"": recording.provenance}).items():
        read = [f"read as {notes['frame_times']}"] if "frame_times" in notes else []
        dropped = [f"{n} {label} units" for label, n in notes.get("units_left_out", {}).items()]
        filtered: Counter[str] = Counter()
        for session in notes.get("sessions", {}).values():
            filtered.update(session.get("units_dropped", {}))
        dropped += [f"{n} units ({reason})" for reason, n in filtered.items() if n]
        if n := notes.get("onsets_left_out"):
            dropped.append(f"{n} onsets that match no frame")
        if n := notes.get("frames_outside_recording"):
            dropped.append(f"{n} frames outside the time of the spikes")
        for heading, items in (("Timing:  ", read), ("Left out:", dropped)):
            if items:
                lines.append(f"{heading} {', '.join(items)}{f' ({name})' * bool(name)}")
    return lines


def _area_table(inspection: Inspection) -> list[str]:
    areas, recording = inspection.areas, inspection.recording
    rate = recording.frame_rate
    table = pd.DataFrame(
        {
            "area": areas.index,
            "units": areas["units"],
            "spikes/s" if rate else "spikes/frame": areas["spikes_per_frame"] * (rate or 1),
            "reliability": areas["reliability"],
            "latency (ms)" if rate else "latency (frames)": areas["latency"]
            * (1000 / rate if rate else 1),
        }
    )
    digits = {"latency (ms)": 0, "latency (frames)": 1, "spikes/frame": 3}
    cells = {
        name: ["-" if np.isnan(x) else f"{x:.{digits.get(name, 2)}f}" for x in column]
        for name, column in table.iloc[:, 2:].items()
    }
    lines = table.assign(**cells).to_string(index=False).split("\n")
    lines.append("Rate and reliability (r between odd and even repeats) are medians over units.")
    if reason := why_no_latency(recording):
        lines.append(f"Latency is not estimated: {reason}.")
    else:
        lines.append("Latency is the lag, beyond any --latency, at which the movie best predicts")
        lines.append("the spikes; a dash means that no lag stands out.")
    if (areas["latency"] < -1).any():
        lines.append("Spikes lead the movie, so the frame times are probably late. Check them.")
    return lines


def _raster(inspection: Inspection) -> list[str]:
    recording, repeat = inspection.recording, inspection.fullest_repeat()
    rows = inspection.examples(RASTER_ROWS)
    counts = recording.counts[repeat, :RASTER_FRAMES][:, rows].T
    valid = recording.valid(repeat, rows)[:RASTER_FRAMES].T
    step = max(1.0, float(np.ceil(np.percentile(counts, 95) / (len(SHADES) - 1))))
    shades = np.minimum(np.ceil(counts / step), len(SHADES) - 1).astype(int)
    marks = np.where(valid, np.array(list(SHADES))[shades], "x")
    names = [f"{area} {unit}" for unit, area in inspection.units["area"].iloc[rows].items()]
    width = max(map(len, names))
    key = ", ".join(
        f"{mark} {(level - 1) * step + 1:g}" for level, mark in enumerate(SHADES) if level
    )
    return [
        f"Repeat {repeat}, frames 0 to {counts.shape[1] - 1}. Spikes, at least: {key}"
        + ", x missing" * (not valid.all()),
        *(f"{name:>{width}} |{''.join(row)}|" for name, row in zip(names, marks, strict=True)),
    ]
