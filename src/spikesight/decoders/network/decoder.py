"""The published network behind the decoders' interface."""

from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
import torch

from ...data.training_set import TrainingSet, filled, training_mean
from ...util.files import members
from ..base import Decoder, Run
from .hardware import best_device, memory_advice, torch_settings
from .network import Architecture, Network
from .settings import NetworkSettings
from .training import train

PREDICTION_BATCH = 16


@dataclass(frozen=True, eq=False)
class NetworkDecoder(Decoder):
    """The network of Chen et al. (2024), fed raw mean counts.

    fill: (lags, units), what stands in for a count that was not recorded.
    """

    shape: Architecture
    weights: dict[str, np.ndarray]
    fill: np.ndarray
    losses: np.ndarray

    @classmethod
    def fit(cls, data: TrainingSet, settings: NetworkSettings, run: Run) -> Self:
        fill = training_mean(data.responses)
        shape = Architecture.of(settings, fill.size, data.frames.shape[1:])
        inputs = _inputs(data.responses, fill)
        weights, losses = train(shape, inputs, data.frames, settings, *run)
        return cls(shape, weights, fill, losses)

    def predict(self, responses: np.ndarray) -> np.ndarray:
        device = best_device()
        inputs = torch.from_numpy(_inputs(responses, self.fill))
        frames = np.empty((len(inputs), *self.shape.frame), np.float32)
        with memory_advice(), torch_settings(device, self.shape.width), torch.no_grad():
            with torch.device("meta"):
                network = Network(self.shape)
            weights = {name: torch.as_tensor(w, device=device) for name, w in self.weights.items()}
            network.load_state_dict(weights, assign=True)
            network.eval()
            for start in range(0, len(inputs), PREDICTION_BATCH):
                batch = slice(start, start + PREDICTION_BATCH)
                frames[batch] = network(inputs[batch].to(device)).cpu().numpy()
        return frames

    def state(self) -> dict[str, np.ndarray]:
        return {
            **{f"shape/{name}": np.asarray(value) for name, value in asdict(self.shape).items()},
            **{f"weights/{name}": array for name, array in self.weights.items()},
            "fill": self.fill,
            "losses": self.losses,
        }

    @classmethod
    def from_state(cls, state: dict[str, np.ndarray]) -> Self:
        shape = members(state, "shape")
        architecture = Architecture(
            inputs=int(shape["inputs"]),
            width=float(shape["width"]),
            kernels=tuple(shape["kernels"].tolist()),
            output=tuple(shape["output"].tolist()),
            frame=tuple(shape["frame"].tolist()),
        )
        return cls(architecture, members(state, "weights"), state["fill"], state["losses"])


def _inputs(responses: np.ndarray, fill: np.ndarray) -> np.ndarray:
    """(rows, lags × units), without NaN."""
    return filled(responses, fill).reshape(len(responses), fill.size).astype(np.float32, copy=False)
