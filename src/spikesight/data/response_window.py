"""When the cells respond after a frame, measured on training data alone."""

from typing import NamedTuple

import numpy as np

from .images import resample
from .rows import Rows
from .stimulus import Stimulus
from .training_set import filled, is_fast, training_mean

LONGEST_SECONDS = 0.4
USUAL_SECONDS = 1 / 6  # covers the latency of mouse cortex, for cells too weak to measure
MAX_LAG = 63
MAX_FRAMES, MAX_UNITS, SLOW_FEATURES = 20_000, 400, 48
CLEAR_PEAK = 5.0  # SDs above the lags before the frame
EDGE = 0.03  # of the peak


class Window(NamedTuple):
    """lags: offsets from a frame to the frames whose spikes decode it. peak: the strongest."""

    lags: range
    peak: int


def response_window(stimulus: Stimulus, counts: np.ndarray, train: np.ndarray) -> Window:
    """From mean counts (bins, units). Only the `train` frames and their counts are used."""
    schedule = stimulus.schedule
    if schedule.is_picture[train].all():
        return Window(range(schedule.most_bins), 0)
    train, counts = train[~schedule.is_picture[train]], schedule.per_frame(counts)
    longest = min(round(stimulus.in_frames(LONGEST_SECONDS)), MAX_LAG, len(train) // 20)
    usual = min(round(stimulus.in_frames(USUAL_SECONDS)), longest)
    if longest < 1:
        return Window(range(1), 0)
    train = train[:MAX_FRAMES]
    fast = is_fast(Rows.of(stimulus.thumbnails, train))
    before = max(longest, 8)
    power = _power_by_lag(stimulus, counts, train, range(-before, longest + 1), fast)
    chance, response = power[:before], power[before:] - np.median(power[:before])
    noise = 1.5 * np.median(np.abs(chance - np.median(chance))) + 1e-9
    peak = int(response.argmax())
    if response[peak] < CLEAR_PEAK * noise:
        return Window(range(usual + 1), 0)
    (above,) = np.nonzero(response > max(EDGE * response[peak], 3 * noise))
    if fast:
        return Window(range(above[0], above[-1] + 1), peak)
    # Frames linger in a slow movie, so it is the peak that can be timed and not the edges.
    return Window(range(max(0, peak - usual), min(peak + max(usual - 2, 1), longest) + 1), peak)


def _power_by_lag(
    stimulus: Stimulus, counts: np.ndarray, train: np.ndarray, lags: range, fast: bool
) -> np.ndarray:
    """The mean squared correlation between the frames' features and the responses that follow."""
    features, time = stimulus.preview[train], stimulus.schedule.time[train]
    responses = np.sqrt(counts[train, :: max(1, counts.shape[1] // MAX_UNITS)])
    responses = filled(responses, training_mean(responses))
    if not fast:
        thumbnails = stimulus.thumbnails[train]
        small = tuple(max(2, side // 3) for side in thumbnails.shape[1:])
        brightness = resample(thumbnails, small)
        contrast = resample(np.abs(thumbnails - resample(brightness, thumbnails.shape[1:])), small)
        both = np.concatenate([brightness, 2 * contrast], axis=1).reshape(len(train), -1)
        # Changes over two frames, since the movie's slow drift would blur the timing.
        changed = time[2:] - time[:-2] == 2
        both, responses = ((x[2:] - x[:-2])[changed] for x in (both, responses))
        time = time[2:][changed]
        features = both @ np.linalg.eigh(both.T @ both)[1][:, -SLOW_FEATURES:]
    power = np.zeros(len(lags))
    if len(time) < 2:
        return power
    features, responses = ((x - x.mean(0)) / (x.std(0) + 1e-6) for x in (features, responses))
    for at, lag in enumerate(lags):
        _, shown, counted = np.intersect1d(time + lag, time, True, return_indices=True)
        power[at] = np.mean((features[shown].T @ responses[counted]) ** 2) / max(len(shown), 1)
    return power
