"""Cores: features of a frame, (channels, grid positions), that every cell's readout shares."""

import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...util.errors import InputError
from ...util.interruption import stop_if_interrupted
from ..network.hardware import best_device
from .settings import RESNET_FILE, EncoderSettings

GRID_POSITIONS = 49
MAX_SIDE = 112  # pixels that a core is shown
BATCH_PIXELS = 2**17
SCALES, ORIENTATIONS = 4, 6
WAVELENGTH, ENVELOPE, CENTRE = 4.5, 1.8, 0.8  # pixels, at each scale
RESNET = "timm/resnet18.a1_in1k"
RESNET_REVISION = "491b427b45c94c7fb0e78b5474cc919aff584bbf"
RESNET_LAYERS = ("conv1", "bn1", "layer1", "layer2")
IMAGENET_MEAN, IMAGENET_SD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def grid_shape(shape: tuple[int, ...]) -> tuple[int, int]:
    scale = min(1.0, (GRID_POSITIONS / (shape[0] * shape[1])) ** 0.5)
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))


def core_input(frames: np.ndarray) -> Tensor:
    """uint8 frames as floats from 0 to 1, no larger than a core needs."""
    scale = min(1.0, MAX_SIDE / max(frames.shape[1:]))
    size = [max(2, round(side * scale)) for side in frames.shape[1:]]
    parts = []
    for part in np.array_split(frames, min(len(frames), math.ceil(frames.size / 2**21))):
        images = torch.from_numpy(part / np.float32(255))[:, None]
        parts.append(functional.interpolate(images, size, mode="bilinear", antialias=True)[:, 0])
    return torch.cat(parts)


def core_features(images: Tensor, resnet: dict[str, np.ndarray]) -> Tensor:
    """(images, channels, positions), from the filter bank unless there are `resnet` weights."""
    grid, parts = grid_shape(images.shape[1:]), []
    weights = {name: torch.tensor(array, device=best_device()) for name, array in resnet.items()}
    for batch in images.split(max(1, BATCH_PIXELS // images[0].numel())):
        stop_if_interrupted()
        batch = batch[:, None].to(best_device())
        maps = [batch, batch**2, *(_resnet(batch, weights) if resnet else _filter_bank(batch))]
        pooled = torch.cat([functional.adaptive_avg_pool2d(part, grid) for part in maps], 1)
        parts.append(pooled.flatten(2).clamp(min=0).sqrt().cpu())
    return torch.cat(parts)


def _filter_bank(images: Tensor) -> list[Tensor]:
    """At each scale: Gabor energy, raw and normalised, and ON and OFF centre-surround. The two
    coarse scales also keep each Gabor phase.
    """
    kernels, maps = _kernels().to(images.device), []
    for scale in range(SCALES):
        outputs = functional.conv2d(functional.pad(images, (4,) * 4, "replicate"), kernels)
        even, odd, centre = outputs.split(ORIENTATIONS, 1)
        energy = (even * even + odd * odd).sqrt()
        maps += [energy, energy / (energy.mean(1, keepdim=True) + 0.005)]
        signed = outputs if scale >= SCALES - 2 else centre
        maps += [signed.relu(), (-signed).relu()]
        half = [max(1, side // 2) for side in images.shape[2:]]
        images = functional.interpolate(images, half, mode="bilinear", antialias=True)
    return maps


def _kernels() -> Tensor:
    y, x = torch.meshgrid(torch.arange(-4.0, 5), torch.arange(-4.0, 5), indexing="ij")
    envelope, centre = (torch.exp(-(x * x + y * y) / (2 * sd**2)) for sd in (ENVELOPE, CENTRE))
    envelope, kernels = envelope / envelope.sum(), []
    for phase in (0, math.pi / 2):
        for angle in np.arange(ORIENTATIONS) * math.pi / ORIENTATIONS:
            along = x * math.cos(angle) + y * math.sin(angle)
            gabor = envelope * torch.cos(2 * math.pi * along / WAVELENGTH + phase)
            kernels.append(gabor - envelope * gabor.sum())
    return torch.stack([*kernels, centre / centre.sum() - envelope])[:, None]


def _resnet(images: Tensor, weights: dict[str, Tensor]) -> list[Tensor]:
    """The outputs of ResNet-18's stem and its first two stages."""

    def layer(x: Tensor, conv: str, norm: str, stride: int) -> Tensor:
        kernel = weights[f"{conv}.weight"]
        x = functional.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        names = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(x, *(weights[f"{norm}.{name}"] for name in names))  # type: ignore[arg-type]

    mean, sd = (images.new_tensor(x)[:, None, None] for x in (IMAGENET_MEAN, IMAGENET_SD))
    x = ((images - mean) / sd).contiguous(memory_format=torch.channels_last)
    x = functional.max_pool2d(layer(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    maps = [x]
    for stage in ("layer1", "layer2"):
        for block in (f"{stage}.0", f"{stage}.1"):
            stride = 2 if f"{block}.downsample.0.weight" in weights else 1
            change = layer(x, f"{block}.conv1", f"{block}.bn1", stride).relu()
            change = layer(change, f"{block}.conv2", f"{block}.bn2", 1)
            if stride == 2:
                x = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
            x = (x + change).relu()
        maps.append(x)
    return maps


def resnet_weights(settings: EncoderSettings) -> dict[str, np.ndarray]:
    """Those of the layers that are used; none for the filter bank."""
    if settings.core == "filters":
        if settings.core_weights:
            raise InputError("`core_weights` is for resnet18. Choose that core, or leave it out.")
        return {}
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    path = settings.weights_file or Path(_downloaded())
    try:
        weights = {name: w for name, w in load_file(path).items() if name.startswith(RESNET_LAYERS)}
        _resnet(torch.zeros(1, 1, 8, 8), {name: torch.tensor(w) for name, w in weights.items()})
    except (OSError, SafetensorError, KeyError, RuntimeError) as error:
        raise InputError(
            f"{path} does not hold ResNet-18's weights ({error}). Name the folder with "
            f"{RESNET_FILE} from https://huggingface.co/{RESNET}."
        ) from None
    return weights


def _downloaded() -> str:
    from huggingface_hub import hf_hub_download

    try:
        return hf_hub_download(RESNET, RESNET_FILE, revision=RESNET_REVISION)
    except Exception as error:  # the hub's client raises those of whichever HTTP library it uses
        raise InputError(
            f"Cannot download {RESNET} ({type(error).__name__}). Without a connection, fetch "
            f"{RESNET_FILE} from https://huggingface.co/{RESNET} elsewhere, and name its folder "
            "with --core-weights. The default core needs no download."
        ) from None
