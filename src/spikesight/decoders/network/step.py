"""One step of Adam on the mean squared error, as fast as the hardware allows."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim.adam import adam

from .hardware import Hardware
from .network import Network

BETAS = (0.9, 0.999)
ADAM_EPSILON = 1e-7
WARM_UP_STEPS = 3


class TrainingStep:
    """Call it with the rows of a batch, to update the weights and get the batch's loss.

    It takes `network` over: read the trained weights from `state`. `responses` is
    (rows, inputs) and `frames` is uint8 (rows, height, width); both stay on the device.
    """

    def __init__(
        self,
        network: Network,
        responses: np.ndarray,
        frames: np.ndarray,
        batch_size: int,
        learning_rate: float,
        hardware: Hardware,
    ) -> None:
        device = hardware.device
        self.hardware = hardware
        self.learning_rate = learning_rate
        self.network = network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.responses = torch.tensor(np.ascontiguousarray(responses), device=device)
        self.frames = torch.tensor(np.ascontiguousarray(frames), device=device)
        self.rows = torch.arange(batch_size, device=device)
        self.loss = self.responses.new_zeros(())
        self.graph: torch.cuda.CUDAGraph | None = None

        self.weights = {name: p.detach() for name, p in network.named_parameters()}
        self.means = {name: torch.zeros_like(p) for name, p in self.weights.items()}
        self.squares = {name: torch.zeros_like(p) for name, p in self.weights.items()}
        self.counts = {name: torch.zeros((), device=device) for name in self.weights}

        # Casting the dense matrices and their gradients at every step would move more memory
        # than multiplying by them does. The layers hold rounded copies instead, which compiled
        # code refreshes in the same pass that updates the exact weights.
        self.copies: dict[str, Tensor] = {}
        self.error, self.update_matrix = _error, _update_matrix
        if hardware.compiler:
            self.error = torch.compile(_error, backend=hardware.compiler, dynamic=False)
            self.update_matrix = torch.compile(
                _update_matrix, backend=hardware.compiler, dynamic=False
            )
            for name, layer in network.named_modules():
                if isinstance(layer, nn.Linear):
                    dtype = torch.bfloat16 if hardware.bf16 else layer.weight.dtype
                    layer.weight = nn.Parameter(layer.weight.detach().to(dtype, copy=True))
                    self.copies[f"{name}.weight"] = layer.weight.detach()
        self.parameters = dict(network.named_parameters())
        if hardware.graph:
            with torch.cuda.device(device):
                self._capture()

    def __call__(self, rows: Tensor) -> Tensor:
        """The next call overwrites the loss that this one returns."""
        self.rows.copy_(rows)
        if self.graph is None:
            self._run()
        else:
            self.graph.replay()
        return self.loss

    def state(self, groups: tuple[str, ...] | None = None) -> dict[str, np.ndarray]:
        """Copies of all that a step changes, or of some groups of it, named `group/name`."""
        return {
            name: tensor.to("cpu", copy=True, memory_format=torch.contiguous_format).numpy()
            for name, tensor in self._tensors().items()
            if groups is None or name.partition("/")[0] in groups
        }

    def load(self, state: Mapping[str, np.ndarray]) -> None:
        # In place, because a CUDA graph knows its tensors by their addresses.
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.from_numpy(state[name]))
        for name, copy in self.copies.items():
            copy.copy_(self.weights[name])

    def warm_up(self) -> None:
        """Compile and choose algorithms by taking a few steps, then undo them."""
        before = self.state()
        for _ in range(WARM_UP_STEPS):
            self._run()
        self.load(before)

    def _capture(self) -> None:
        """Record a whole step, following "Whole-network capture" in torch's notes on CUDA."""
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self.warm_up()
        torch.cuda.current_stream().wait_stream(stream)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, stream=stream):
            self._run()

    def _tensors(self) -> dict[str, Tensor]:
        groups = {
            "network": {**self.weights, **dict(self.network.named_buffers())},
            "mean": self.means,
            "square": self.squares,
            "count": self.counts,
        }
        return {f"{group}/{name}": t for group in groups for name, t in groups[group].items()}

    def _run(self) -> None:
        hardware = self.hardware
        # Autocast's cache of cast weights must not outlive a graph capture.
        with torch.autocast(
            hardware.device.type, torch.bfloat16, enabled=hardware.bf16, cache_enabled=False
        ):
            hidden = self.network.first(self.responses[self.rows])
            loss = self.error(self.network, hidden, self.frames[self.rows])
        loss.backward()
        with torch.no_grad():
            self.loss.copy_(loss)
            self._update()
        for parameter in self.parameters.values():
            parameter.grad = None

    def _update(self) -> None:
        gradients: dict[str, Any] = {name: p.grad for name, p in self.parameters.items()}
        plain = [name for name in self.weights if name not in self.copies]
        adam(
            params=[self.weights[name] for name in plain],
            grads=[gradients[name] for name in plain],
            exp_avgs=[self.means[name] for name in plain],
            exp_avg_sqs=[self.squares[name] for name in plain],
            max_exp_avg_sqs=[],
            state_steps=[self.counts[name] for name in plain],
            fused=True,
            capturable=True,
            amsgrad=False,
            beta1=BETAS[0],
            beta2=BETAS[1],
            lr=self.learning_rate,
            weight_decay=0.0,
            eps=ADAM_EPSILON,
            maximize=False,
        )
        for name, copy in self.copies.items():
            count = self.counts[name].add_(1).double()
            first, second = (-(count * math.log(beta)).expm1() for beta in BETAS)  # 1 - beta**count
            step_size = (self.learning_rate / first).to(self.loss.dtype)
            correction = second.rsqrt().to(self.loss.dtype)
            groups = (self.weights, gradients, self.means, self.squares, self.copies)
            # The update is elementwise, so any shape will do. This one puts the number of
            # inputs first, where it can vary between fits without a new compilation.
            matrices = [group[name].view(-1, len(copy)).detach() for group in groups]
            if name == "first.weight":
                for matrix in matrices:
                    torch._dynamo.maybe_mark_dynamic(matrix, 0)
            self.update_matrix(matrices, step_size, correction)


def _error(network: Network, hidden: Tensor, frames: Tensor) -> Tensor:
    image = network.after_first(hidden)
    return F.mse_loss(image, frames.to(image.dtype) / 255)


def _update_matrix(matrices: list[Tensor], step_size: Tensor, correction: Tensor) -> None:
    """Adam, as torch defines it. The two scalars undo the bias of the moving averages."""
    weight, gradient, mean, square, copy = matrices
    gradient = gradient.to(weight.dtype)
    mean.copy_(BETAS[0] * mean + (1 - BETAS[0]) * gradient)
    square.copy_(BETAS[1] * square + (1 - BETAS[1]) * gradient * gradient)
    weight.sub_(step_size * mean / (square.sqrt() * correction + ADAM_EPSILON))
    copy.copy_(weight)
