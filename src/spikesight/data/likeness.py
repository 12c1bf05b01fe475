"""How long a movie stays alike, and which frames of one stimulus recur in another.

All of it works on previews: frames of about 16×16 pixels, flattened to (frames, pixels).
"""

import numpy as np
from scipy.spatial import KDTree

FADED = 1 / np.e  # of the correlation between frames
# Distances between frames are 0 for the same picture, and about 1 for unrelated ones.
SAME_PICTURE = 0.02  # what re-encoding leaves
SIMILAR_PICTURE = 0.1
# Frames in step, which simple stimuli such as flicker never or seldom reach by chance.
SAME_RUN, SHARED_RUN = 30, 8
BLANK = 0.02  # of the range from black to white
SEARCH_AXES, SEARCH_CANDIDATES = 8, 4
SAMPLE = 4096  # frames that are enough to estimate an average


def time_alike(preview: np.ndarray, frames: np.ndarray, longest: int) -> int:
    """The lag, up to `longest`, at which the correlation among `frames` has faded."""
    changes = preview - preview[frames].mean(axis=0)
    known = np.zeros(len(preview) + longest, bool)
    known[frames] = True
    starts = frames[:: max(1, len(frames) // SAMPLE)]
    variance = np.mean(changes[starts] ** 2)
    for lag in range(1, longest):
        pairs = starts[known[starts + lag]]
        if not len(pairs) or np.mean(changes[pairs] * changes[pairs + lag]) <= FADED * variance:
            return lag
    return longest


class Matches:
    """For each frame of `preview`, the frame of `reference` that is most like it.

    source, distance: that frame's number, and how far the two are apart.
    """

    def __init__(self, preview: np.ndarray, reference: np.ndarray) -> None:
        centre = reference.mean(axis=0, dtype=np.float32)
        self.frames, self.reference = preview - centre, reference - centre
        sample = self.reference[:: max(1, len(reference) // SAMPLE)]
        axes = np.linalg.eigh(sample.T @ sample)[1][:, -SEARCH_AXES:]
        # Blank frames would all fall on one point, which makes the tree slow.
        points, first = np.unique(self.reference @ axes, axis=0, return_index=True)
        ranks = list(range(1, min(SEARCH_CANDIDATES, len(points)) + 1))
        candidates = first[KDTree(points).query(self.frames @ axes, ranks, eps=1)[1]]
        distances = np.array([_distance(self.frames, self.reference[c]) for c in candidates.T])
        self.source = candidates[np.arange(len(preview)), distances.argmin(axis=0)]
        self.distance = distances.min(axis=0)

    def in_step(self, tolerance: float, run: int) -> np.ndarray:
        """Each frame's number in the reference, or -1 if it is not in a `run` of frames in step.

        Neighbouring frames can be alike, so a run goes on while its next frame is about as good
        a match as any.
        """
        source = np.full(len(self.frames), -1)
        start, offset = 0, 0
        for frame in np.flatnonzero(self.distance < tolerance).tolist():
            expected = frame + offset
            goes_on = expected < len(self.reference) and _distance(
                self.frames[frame], self.reference[expected]
            ) <= min(tolerance, 2 * self.distance[frame] + 1e-5)
            if not goes_on:
                _drop_if_short(source[start:frame], run)
                start, offset = frame, self.source[frame] - frame
            source[frame] = frame + offset
        _drop_if_short(source[start:], run)
        return source


def copies_of(preview: np.ndarray, frames: np.ndarray, others: np.ndarray, run: int) -> np.ndarray:
    """Those of `others` that show the footage of `frames` again. A blank screen is no footage."""
    others = others[np.ptp(preview[others], axis=1) > BLANK]
    if not len(others):
        return others
    return others[Matches(preview[others], preview[frames]).in_step(SAME_PICTURE, run) >= 0]


def shared_footage(
    preview: np.ndarray, training: np.ndarray, still_images: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's number in the training movie, or -1; and whether it is like a frame of that.

    A copy at another brightness and contrast counts too.
    """
    training = training.astype(np.float32)
    regraded = (preview - preview.mean()) * (training.std() / (preview.std() + 1e-6))
    readings = [Matches(frames, training) for frames in (preview, regraded + training.mean())]
    run = 1 if still_images else min(SHARED_RUN, len(preview))
    sources = [matches.in_step(SIMILAR_PICTURE, run) for matches in readings]
    similar = np.minimum(*(matches.distance for matches in readings)) < SIMILAR_PICTURE
    return max(sources, key=lambda source: np.count_nonzero(source >= 0)), similar


def _drop_if_short(source: np.ndarray, run: int) -> None:
    if np.count_nonzero(source >= 0) < run:
        source[:] = -1


def distances(frames: np.ndarray) -> np.ndarray:
    """Between every two of the centred `frames`."""
    products = frames @ frames.T
    power = products.diagonal()[:, None] + products.diagonal()
    return (power - 2 * products) / (power + 1e-4)


def _distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return ((a - b) ** 2).sum(axis=-1) / ((a**2).sum(axis=-1) + (b**2).sum(axis=-1) + 1e-4)
