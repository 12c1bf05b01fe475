"""Do the spikes carry information about the held-out frames? See docs/statistics.md.

The null flips the sign of the responses' fluctuations in whole blocks of time, for all units
at once. That keeps each unit's autocorrelation and the noise that units share. If the movie
changes slowly, trends are taken out first, because slow drift predicts where in it one is without
any help from vision.
"""

import math
from collections.abc import Iterator

import numpy as np

from ..data.dataset import Dataset
from ..data.images import cosine_basis, resample
from ..data.rows import by_chunks
from ..data.stimulus import Stimulus
from ..data.training_set import filled, training_mean

SURROGATES = 9999
MIN_SEGMENT, MAX_SEGMENT = 3, 45  # frames over which a straight line is taken out
SEGMENTS, FEWER_SEGMENTS = 20, 12  # in a short movie, and in each of several
RESPONSE_FRAMES, FEWEST_SEGMENTS = 12, 6  # with fewer, p could hardly be below 0.05
MAX_BLOCKS = 120
FRAME_FEATURES = 32
NOISE_PIXELS = 400
VALUES_AT_A_TIME = 2**22  # frames × lags × units
SLOW_POWER = 2.0  # of segments' means, over that of the next frequencies; 1 in white noise
MAX_FILTERS = 4


def information_p_value(dataset: Dataset, seed: int, is_other_condition: bool = False) -> float:
    segment, block = _segments_and_blocks(dataset.stimulus)
    signs = np.random.default_rng(seed).choice([-1.0, 1.0], (SURROGATES + 1, block[-1] + 1))
    signs[0] = 1  # what was observed
    split = dataset.design.split.settings
    if split.kind == "repeats":
        statistics = [signs @ _agreement_of_repeats(dataset, segment, block)]
    else:
        agreement = _agreement_of_blocks(dataset, segment, block)
        statistics = [((signs @ agreement) * signs).sum(axis=1)]
        if split.test_stimulus or is_other_condition:
            # The training responses may follow their frames although these do not.
            statistics.append(signs @ agreement.sum(axis=1))
    return max(float(np.mean(values >= values[0] - 1e-9)) for values in statistics)


def _segments_and_blocks(stimulus: Stimulus) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's. None runs from one stimulus into the next."""
    segments, blocks = [np.array([-1])], [np.array([-1])]
    parts = stimulus.schedule.parts
    for part in parts:
        length = part.n_frames // (SEGMENTS if len(parts) == 1 else FEWER_SEGMENTS)
        if len(parts) > 1 and not part.still_images:
            # A short test movie needs segments long enough to hold a response.
            length = max(length, min(RESPONSE_FRAMES, part.n_frames // FEWEST_SEGMENTS))
        length = int(np.clip(length, MIN_SEGMENT, MAX_SEGMENT))
        n_segments = max(1, part.n_frames // length)
        segment = np.arange(part.n_frames) * n_segments // part.n_frames
        segments.append(segments[-1][-1] + 1 + segment)
        blocks.append(blocks[-1][-1] + 1 + segment // math.ceil(n_segments / MAX_BLOCKS))
    return np.concatenate(segments[1:]), np.concatenate(blocks[1:])


def _agreement_of_repeats(dataset: Dataset, segment: np.ndarray, block: np.ndarray) -> np.ndarray:
    """For each block, how well the test repeats follow the training repeats."""
    frames = dataset.design.split.test_frames
    products = sum(
        (train[frames] * test[frames]).sum(axis=1)
        for train, test in _fluctuations(dataset, segment, dataset.design.split.lags)
    )
    return np.bincount(block[frames], products, block[-1] + 1)


def _agreement_of_blocks(dataset: Dataset, segment: np.ndarray, block: np.ndarray) -> np.ndarray:
    """[a, b]: how well the link between frames and responses in training block b holds in test
    block a. Its sum is the score of a simple linear decoder, so each surrogate is a full refit.
    """
    features, is_slow = dataset.stimulus.shared(
        "features", lambda: _frame_features(dataset.stimulus, segment)
    )
    n_blocks, split = block[-1] + 1, dataset.design.split

    def links(responses: np.ndarray, frames: np.ndarray) -> np.ndarray:
        result = np.zeros((n_blocks, features.shape[1] * responses.shape[1]), np.float32)
        for rows in np.split(frames, np.flatnonzero(np.diff(block[frames])) + 1):
            # Scaled so that a block with a cut in it does not outweigh all the others.
            weight = (np.linalg.norm(features[rows]) + 1e-6) ** -0.5
            result[block[rows[0]]] = (weight * features[rows].T @ responses[rows]).ravel()
        return result

    agreement = np.zeros((n_blocks, n_blocks))
    for lags in dict.fromkeys(choices.lags for choices in split.choices):
        folds = [fold for fold in split.folds if split.choices_of(fold).lags == lags]
        for train, test in _fluctuations(dataset, segment if is_slow else None, lags):
            for fold in folds:
                agreement += links(test, fold.test) @ links(train, fold.train).T
    # Neighbouring blocks share slow noise as well as footage.
    return np.triu(agreement, 2) + np.tril(agreement, -2)


def _fluctuations(
    dataset: Dataset, segment: np.ndarray | None, lags: range
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Training and test responses (frames, features), for a few units at a time.

    With `segment`, they are each unit's detrended mean over the window. Without, the stimulus is
    fast and a response may change sign within the window, so each has several temporal filters.
    """
    frames = np.arange(len(dataset.stimulus.frames))
    filters = cosine_basis(len(lags))[: MAX_FILTERS if segment is None else 1]

    def fluctuation(counts: np.ndarray) -> np.ndarray:
        responses = dataset.stimulus.schedule.windowed(np.sqrt(counts), frames, lags)
        series = (filters @ filled(responses, training_mean(responses))).reshape(len(frames), -1)
        residual = _detrended(series, segment)
        return residual / (residual.std(axis=0) + 1e-4)

    step = int(np.clip(VALUES_AT_A_TIME // (len(frames) * len(lags)), 8, 128))
    for at in range(0, len(dataset.design.unit_ids), step):
        units = slice(at, at + step)
        train = fluctuation(dataset.counts["train"][:, units])
        yield (
            train,
            fluctuation(dataset.counts["test"][:, units]) if "test" in dataset.counts else train,
        )


def _frame_features(stimulus: Stimulus, segment: np.ndarray) -> tuple[np.ndarray, bool]:
    """The fluctuations of the frames, (frames, features), and whether the movie is slow.

    A slow movie is detrended, and described by its main changes of local brightness and contrast.
    Noise is described by its pixels. Anything more would let spikes from before a frame seem to
    know of it: a trend mixes frames, and an m-sequence's contrast and coarse layout recur.
    """
    thumbnails, shape = stimulus.thumbnails, stimulus.thumbnails.shape[1:]
    small, schedule = tuple(max(2, side // 3) for side in shape), stimulus.schedule
    brightness = by_chunks(lambda part: resample(part, small), thumbnails)
    each = map(schedule.frames_of, range(len(schedule.parts)))
    if not (schedule.is_picture.any() or any(_is_slow(brightness[f], segment[f]) for f in each)):
        is_small = shape[0] * shape[1] <= NOISE_PIXELS
        pixels = thumbnails[:].reshape(len(thumbnails), -1) if is_small else stimulus.preview
        return _detrended(pixels, None), False
    contrast = by_chunks(
        lambda part: resample(np.abs(part - resample(resample(part, small), shape)), small),
        thumbnails,
    )
    both = np.concatenate([brightness, 2 * contrast], axis=1).reshape(len(thumbnails), -1)
    both = _detrended(both, segment)
    variance, axes = np.linalg.eigh(both.T @ both)
    return (both @ axes / (variance.clip(0) + 1e-9) ** 0.25)[:, -FRAME_FEATURES:], True


def _is_slow(images: np.ndarray, segment: np.ndarray) -> bool:
    series = images.reshape(len(images), -1)
    parts = np.split(series - series.mean(axis=0), np.flatnonzero(np.diff(segment)) + 1)
    power = (np.array([cosine_basis(len(part))[:3] @ part for part in parts]) ** 2).sum(axis=(0, 2))
    return bool(power[0] > SLOW_POWER * power[1:].mean())


def _detrended(series: np.ndarray, segment: np.ndarray | None) -> np.ndarray:
    """Without a straight line in each segment or, with no segments, without the mean."""
    if segment is None:
        return series - series.mean(axis=0)
    parts = []
    for part in np.split(series, np.flatnonzero(np.diff(segment)) + 1):
        ramp = np.linspace(-1, 1, len(part), dtype=np.float32)
        ramp /= np.linalg.norm(ramp)
        centred = part - part.mean(axis=0)
        parts.append(centred - np.outer(ramp, ramp @ centred))
    return np.concatenate(parts)
