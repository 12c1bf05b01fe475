"""Model cells: from pictures to firing rates, without noise."""

from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from .areas import AreaModel

FRAME_RATE = 30.0
FIELD_DEGREES = 100.0
GRID = 40  # samples across the field; resolves 0.2 cycles a degree
_AXIS = ((np.arange(GRID) + 0.5) / GRID - 0.5) * FIELD_DEGREES
POINTS = (_AXIS + 1j * _AXIS[:, None]).ravel().astype(np.complex64)  # x + iy, in degrees
SATURATION = 2.0  # the input that gives half the greatest response, in RMS inputs


def retinal_image(movie: np.ndarray) -> np.ndarray:
    """Contrast against the movie's mean grey, (frames, points). Frames fill the field."""
    image = np.empty((len(movie), GRID, GRID), np.float32)
    for index, frame in enumerate(movie):
        sampled = Image.fromarray(frame).resize((GRID, GRID), Image.Resampling.HAMMING)
        image[index] = np.asarray(sampled)
    image -= image.mean(dtype=np.float64)
    image /= 128
    return image.reshape(len(movie), -1)


@dataclass(frozen=True, eq=False)
class Cells:
    """Each cell adds a centre-surround input to a Gabor input, then squares and saturates.

    The last axis of every array is the cells'. Stimuli are (..., frames, points), and loop.
    """

    filters: np.ndarray  # (3, points, cells): centre-surround, even Gabor, odd Gabor
    lags: np.ndarray  # frames
    kernel: np.ndarray  # (lags, cells), complex: the imaginary part signals direction
    orientation: np.ndarray
    is_complex: np.ndarray
    spontaneous: np.ndarray  # Hz
    evoked: np.ndarray  # Hz for a response of 1
    input_gains: np.ndarray  # (2, cells)

    @classmethod
    def draw(cls, model: AreaModel, n: int, rng: np.random.Generator) -> "Cells":
        def scatter(sd: float) -> np.ndarray:
            return rng.lognormal(-(sd**2) / 2, sd, n).astype(np.float32)

        def share(typical: float, sd: float) -> np.ndarray:
            return typical ** scatter(sd)  # stays within 0–1, and exact at both ends

        # Symmetric about the latency, so that peak and centre of mass agree, and causal.
        reach = min(model.latency, 2)
        offset = np.arange(-reach, reach + 1)[:, None]
        phase = offset * 2 * np.pi * 3.5 * scatter(0.2) / FRAME_RATE
        carrier = np.cos(phase) + 1j * share(model.direction, 0.8) * np.sin(phase)
        rate, drive = model.rate * scatter(0.7), share(model.drive, 0.4)
        return cls(
            filters=_receptive_fields(model.rf_size * scatter(0.2), rng),
            lags=model.latency + offset[:, 0],
            kernel=(np.exp(-((offset / 1.4) ** 2) / 2) * carrier).astype(np.complex64),
            orientation=share(model.orientation, 0.6),
            is_complex=rng.random(n) < model.complex_share,
            spontaneous=rate * (1 - drive),
            evoked=rate * drive,
            input_gains=np.ones((2, n), np.float32),
        )

    def adapt(self, movie: np.ndarray) -> tuple["Cells", np.ndarray]:
        """The cells with gains that keep their mean rates during `movie`, and those rates."""
        inputs = self._inputs(movie)
        gains = _reciprocal(np.sqrt(np.mean(inputs**2, axis=1)))
        cells = replace(self, input_gains=gains)
        response = cells._response(inputs)
        mean = response.mean(axis=0)
        # A cell that the movie never excites keeps its rate too.
        spontaneous = self.spontaneous + self.evoked * (mean == 0)
        cells = replace(cells, evoked=self.evoked * _reciprocal(mean), spontaneous=spontaneous)
        return cells, cells.spontaneous + cells.evoked * response

    def rates(self, stimulus: np.ndarray) -> np.ndarray:
        """In Hz, (..., frames, cells)."""
        return self.spontaneous + self.evoked * self._response(self._inputs(stimulus))

    def _inputs(self, stimulus: np.ndarray) -> np.ndarray:
        flat = stimulus.reshape(-1, len(POINTS)) @ self.filters
        concentric, even, odd = flat.reshape(3, *stimulus.shape[:-1], -1)
        concentric = self._delayed(concentric, self.kernel.real)
        gabor = self._delayed(even + 1j * odd, self.kernel)
        inputs = np.stack([concentric, np.where(self.is_complex, np.abs(gabor), gabor.real)])
        # Rectify just above zero, or adapting to a blank screen would amplify rounding errors.
        return inputs * (inputs > 1e-6)

    def _delayed(self, signal: np.ndarray, kernel: np.ndarray) -> np.ndarray:
        total = np.zeros_like(signal)
        for lag, weight in zip(self.lags, kernel, strict=True):
            total += weight * np.roll(signal, lag, axis=-2)
        return total

    def _response(self, inputs: np.ndarray) -> np.ndarray:
        weights = self.input_gains * np.stack([1 - self.orientation, self.orientation])
        energy = (weights[0] * inputs[0] + weights[1] * inputs[1]) ** 2
        return energy / (energy + SATURATION**2)


def _receptive_fields(size: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    def uniform(low: float, high: float) -> np.ndarray:
        return rng.uniform(low, high, len(size)).astype(np.float32)

    def gaussian(sd: np.ndarray) -> np.ndarray:
        # The floor keeps far tails clear of denormal numbers, which are slow to multiply.
        bump = np.exp(np.maximum(-squared_distance / (2 * sd**2), -30))
        return bump / bump.sum(axis=0)

    reach = 0.45 * FIELD_DEGREES
    x = POINTS.real[:, None] - uniform(-reach, reach)
    y = POINTS.imag[:, None] - uniform(-reach, reach)
    squared_distance = x**2 + y**2
    on_or_off = np.sign(uniform(-1, 1))
    concentric = on_or_off * (gaussian(0.7 * size) - uniform(0.6, 1) * gaussian(1.6 * size))

    angle, cycles_per_degree = uniform(0, 2 * np.pi), uniform(0.18, 0.36) / size
    along = x * np.cos(angle) + y * np.sin(angle)
    phase = 2 * np.pi * (cycles_per_degree * along + uniform(0, 1))
    envelope = gaussian(size)
    gabors = envelope * np.stack([np.cos(phase), np.sin(phase)])
    gabors -= envelope * gabors.sum(axis=1, keepdims=True)  # blind to uniform light
    return np.stack([concentric, *gabors])


def _reciprocal(values: np.ndarray) -> np.ndarray:
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)
