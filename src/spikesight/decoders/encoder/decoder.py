"""The decoder for unseen footage: fit an encoder, invert it, and blend that with ridge."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ...data.images import resample
from ...data.training_set import TrainingSet, is_fast
from ...util.files import members
from ..base import Decoder, Encoder, Run, flat_state, restored
from ..ridge import RidgeDecoder
from .clip_inverse import ClipInverse
from .core import resnet_weights
from .core_inverse import CoreInverse
from .encoders import CellEncoder, CoreEncoder
from .optimising import one_thread
from .population import Population
from .settings import EncoderSettings
from .window_inverse import WindowInverse

# Rows that the encoder learns from. Each frame of white noise says less, and costs less.
MAX_ROWS, MAX_NOISE_ROWS = 6144, 32_768
CORE_SHARE = 0.7
PARTS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (CellEncoder, CoreEncoder, ClipInverse, WindowInverse, CoreInverse, RidgeDecoder)
}


@dataclass(frozen=True, eq=False)
class ReceptiveFieldDecoder(Decoder):
    """A frame is `background + shares[0] * inverse + shares[1] * the ridge's changes`.

    units: the columns of the responses that the `model` describes.
    pools_bins: it was fitted to still images, and so to the mean of each one's time bins.
    """

    units: np.ndarray
    first_lag: np.ndarray
    shares: np.ndarray
    background: np.ndarray
    losses: np.ndarray
    model: CellEncoder | CoreEncoder
    inverse: ClipInverse | WindowInverse | CoreInverse
    ridge: RidgeDecoder | None
    pools_bins: Any = False

    @classmethod
    @one_thread()
    def fit(cls, data: TrainingSet, settings: EncoderSettings, run: Run) -> Self:
        resnet, (ridge, inner_ridge) = resnet_weights(settings), RidgeDecoder.with_validation(data)
        is_noise = data.time is not None and is_fast(data.lazy_thumbnails)
        data = whole = data.at_most(MAX_NOISE_ROWS if is_noise else MAX_ROWS)
        if pools_bins := data.time is None:
            data = replace(data.with_responses(_mean_of_bins), first_lag=0)
        cells = Population(data)
        model: CellEncoder | CoreEncoder
        inverse: ClipInverse | WindowInverse | CoreInverse
        if resnet or cells.prefers_core():
            model, inverse = cells.core_and_inverse(resnet, run.seed)
            shares, losses = np.array([CORE_SHARE, 1 - CORE_SHARE]), ridge.losses
        else:
            choice, shares, losses = cells.validate(inner_ridge, whole.validation.lazy_check)
            model, inverse = cells.gabor_and_inverse(choice)
        # The inverse draws from grey, and leaves the fine detail of a fixed camera's background.
        small = resample(ridge.background[None], cells.movie.shape[1:]) - cells.grey
        drawn = float(shares[0]) * resample(small, ridge.background.shape)[0]
        own = np.array(data.first_lag), shares, ridge.background - drawn, losses
        return cls(cells.units, *own, model, inverse, ridge, np.array(pools_bins))

    def predict(self, responses: np.ndarray) -> np.ndarray:
        return self.predict_at(responses, np.arange(len(responses)) * (responses.shape[1] + 1))

    @one_thread()
    def predict_at(self, responses: np.ndarray, time: np.ndarray) -> np.ndarray:
        frames = np.repeat(self.background[None], len(responses), axis=0)
        if self.shares[0]:
            own, lag = responses[:, :, self.units], int(self.first_lag)
            own = _mean_of_bins(own) if self.pools_bins else own
            estimates = _inverted(self.inverse, self.model, own, time, lag)
            frames += resample(float(self.shares[0]) * estimates, frames.shape[1:])
        if self.ridge and self.shares[1]:
            changes = self.ridge.changes(responses)
            frames += resample(float(self.shares[1]) * changes, frames.shape[1:])
        return frames

    @property
    def encoder(self) -> tuple[Encoder, np.ndarray]:
        return self.model, self.units

    def state(self) -> dict[str, np.ndarray]:
        arrays = {
            name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        for part in filter(None, (self.model, self.inverse, self.ridge)):
            arrays |= {f"{type(part).__name__}/{k}": v for k, v in flat_state(part).items()}
        return arrays

    @classmethod
    def from_state(cls, state: dict[str, np.ndarray]) -> Self:
        state = _from_format_1(state) if "course" in state else state
        parts = [
            restored(kind, own) for name, kind in PARTS.items() if (own := members(state, name))
        ]
        own = {name: array for name, array in state.items() if "/" not in name}
        model, inverse, ridge = [*parts, None][:3]
        return cls(**own, model=model, inverse=inverse, ridge=ridge)  # type: ignore[arg-type]


def _from_format_1(state: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """It had parametric cells, inverted window by window, and no ridge."""
    cells = {name: state[name] for name in ("field", "output", "mean", "dispersion")} | {
        "temporal_filter": state["course"],
        "grey": state["background"].mean(),
        "offset": np.zeros_like(state["mean"]),
        "whitening": 2 / np.sqrt(state["dispersion"] * state["mean"]),
    }
    inverse = {name: state[name] for name in ("weights", "offset", "basis", "refinement")}
    return {
        **{name: state[name] for name in ("units", "background", "losses")},
        "first_lag": state["lags"][0],
        "shares": np.array([1.0, 0.0]),
        **{f"CellEncoder/{name}": array for name, array in cells.items()},
        **{f"WindowInverse/{name}": array for name, array in inverse.items()},
    }


def _inverted(
    inverse: Any, model: Any, responses: np.ndarray, time: np.ndarray, lag: int
) -> np.ndarray:
    if isinstance(inverse, ClipInverse):
        return inverse.predict(model, responses, time, lag)
    if isinstance(inverse, WindowInverse):
        return inverse.predict(model, responses, lag)
    return inverse.predict(model, responses)


def _mean_of_bins(responses: np.ndarray) -> np.ndarray:
    seen = np.count_nonzero(~np.isnan(responses), axis=1, keepdims=True)
    return np.nansum(responses, axis=1, keepdims=True) / np.where(seen, seen, np.nan).astype("f4")
