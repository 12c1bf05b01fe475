"""The published network: dense layers draw an image that an autoencoder refines."""

import math
from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .settings import SIZE_STEP, UPSAMPLING_KERNELS, NetworkSettings

HIDDEN_UNITS = (16384, 8192)
DOWNSAMPLING = ((256, 7), (512, 5), (1024, 3), (1024, 3))  # channels, kernel size
UPSAMPLING_CHANNELS = (1024, 512, 256, 256, 128)
MOMENTUM = 0.01  # batch normalisation has Keras' defaults
EPSILON = 1e-3


@dataclass(frozen=True)
class Architecture:
    """All that fixes the shapes of the weights. Sizes are (height, width) in pixels."""

    inputs: int
    width: float
    kernels: tuple[int, ...]
    output: tuple[int, ...]
    frame: tuple[int, ...]

    @classmethod
    def of(cls, settings: NetworkSettings, inputs: int, frame: tuple[int, ...]) -> Self:
        long_side = settings.output_size or max(frame)
        output = [SIZE_STEP * math.ceil(n * long_side / (max(frame) * SIZE_STEP)) for n in frame]
        kernels = (*UPSAMPLING_KERNELS[: -len(settings.last_kernels)], *settings.last_kernels)
        return cls(inputs, settings.width, kernels, tuple(output), tuple(frame))

    def scaled(self, units: int) -> int:
        return max(1, round(units * self.width))

    def dropout(self, published: float) -> nn.Dropout:
        """As noisy as the published layer: the noise goes as the odds of a drop over the width.

        At the published rates, a network of a few channels draws nothing but blur.
        """
        dropped = published * min(self.width, 1)
        return nn.Dropout(dropped / (dropped + 1 - published))


class HalvingConv(nn.Conv2d):
    """Stride 2 with Keras' "same" padding, which puts the odd pixel after the image."""

    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__(inputs, outputs, kernel, stride=2)

    def forward(self, image: Tensor) -> Tensor:
        after = self.kernel_size[0] // 2
        return super().forward(F.pad(image, (after - 1, after, after - 1, after)))


class DoublingConv(nn.Conv2d):
    """Nearest-neighbour upsampling by 2, then a convolution, as published."""

    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__(inputs, outputs, kernel, padding=kernel // 2)

    def forward(self, image: Tensor) -> Tensor:
        return super().forward(F.interpolate(image, scale_factor=2))


class FoldedConv(DoublingConv):
    """The same function of the same weights, without multiplying each pixel four times over.

    Upsampling turns a pixel into a 2×2 block, so the pixel's whole effect is the kernel summed
    over four shifts: one transposed convolution of stride 2, with a kernel one larger.
    """

    def forward(self, image: Tensor) -> Tensor:
        kernel = F.pad(self.weight.flip(2, 3), (1, 1, 1, 1))
        kernel = kernel[:, :, 1:] + kernel[:, :, :-1]
        kernel = kernel[..., 1:] + kernel[..., :-1]
        return self.spread(image, kernel.transpose(0, 1), self.kernel_size[0] // 2)

    def spread(self, image: Tensor, kernel: Tensor, padding: int) -> Tensor:
        return F.conv_transpose2d(image, kernel, self.bias, 2, padding)


class GpuFoldedConv(FoldedConv):
    """Tensor cores idle on one output channel, so that layer makes each tap a channel instead."""

    bias: nn.Parameter

    def spread(self, image: Tensor, kernel: Tensor, padding: int) -> Tensor:
        if self.out_channels > 1:
            return super().spread(image, kernel, padding)
        taps = F.conv2d(image, kernel.flatten(1).T[:, :, None, None])
        taps = taps.flatten(2).to(kernel.dtype)  # summed at full precision
        doubled = (2 * image.shape[2], 2 * image.shape[3])
        return F.fold(taps, doubled, kernel.shape[-1], padding=padding, stride=2) + self.bias


def fastest_doubling(device: torch.device) -> type[DoublingConv]:
    return GpuFoldedConv if device.type == "cuda" else FoldedConv


class Network(nn.Module):
    """Responses (rows, inputs) to frames (rows, height, width).

    `doubling=DoublingConv` gives the literal network, the reference for tests and benchmarks.
    """

    def __init__(
        self,
        shape: Architecture,
        doubling: type[DoublingConv] = FoldedConv,
        momentum: float = MOMENTUM,
    ) -> None:
        super().__init__()
        self.frame = shape.frame
        first, second = map(shape.scaled, HIDDEN_UNITS)
        height, width = (side // 4 for side in shape.output)
        # The only layer that depends on the number of cells stands apart, so that fits can
        # share the compiled code of all the others.
        self.first = nn.Linear(shape.inputs, first)
        self.dense = nn.Sequential(
            *(nn.BatchNorm1d(first, EPSILON, momentum), nn.ReLU(), shape.dropout(0.5)),
            nn.Linear(first, second),
            *(nn.BatchNorm1d(second, EPSILON, momentum), nn.ReLU(), shape.dropout(0.5)),
            nn.Linear(second, height * width),
            nn.Sigmoid(),
            nn.Unflatten(1, (1, height, width)),
        )
        plan = (*DOWNSAMPLING, *zip(UPSAMPLING_CHANNELS, shape.kernels[:-1], strict=True))
        self.autoencoder = nn.Sequential()
        channels = 1
        for depth, (published, kernel) in enumerate(plan):
            convolution = HalvingConv if depth < len(DOWNSAMPLING) else doubling
            self.autoencoder.append(convolution(channels, shape.scaled(published), kernel))
            channels = shape.scaled(published)
            self.autoencoder.extend([nn.BatchNorm2d(channels, EPSILON, momentum), nn.ReLU()])
            if depth > 0:
                self.autoencoder.append(shape.dropout(0.25))
        self.autoencoder.append(doubling(channels, 1, shape.kernels[-1]))
        self.autoencoder.append(nn.BatchNorm2d(1, EPSILON, momentum))
        for layer in self.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.get_parameter("bias"))

    def start_at(self, mean: float, deviation: float) -> None:
        """Give the untrained output this brightness and contrast, in place of 0 and 1."""
        nn.init.constant_(self.autoencoder[-1].get_parameter("bias"), mean)
        nn.init.constant_(self.autoencoder[-1].get_parameter("weight"), deviation)

    def forward(self, responses: Tensor) -> Tensor:
        return self.after_first(self.first(responses))

    def after_first(self, hidden: Tensor) -> Tensor:
        image = self.autoencoder(self.dense(hidden))
        if image.shape[2:] != self.frame:
            image = F.interpolate(image, self.frame, mode="bilinear")
        return image[:, 0]
