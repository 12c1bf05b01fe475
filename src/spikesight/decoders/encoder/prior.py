"""A prior over natural movies, made from the training frames alone."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...data.images import cosine_basis

MAX_FREQUENCY = 0.6  # of the thumbnails' highest; cells say next to nothing about finer detail


def synthetic_clips(
    movie: Tensor, n_clips: int, length: int, rng: np.random.Generator, natural: bool = False
) -> Tensor:
    """Runs of the movie that are moved, turned, mirrored, panned, reversed or made negative.

    They keep its statistics but put every kind of content everywhere, which a short movie does
    not. `natural` ones move less, and stay upright and positive.
    The result is (clips × length, height, width).
    """
    rows = rng.integers(len(movie), size=(n_clips, 1)) + np.arange(length) - length // 2
    backwards = rng.random(n_clips) < 0.5
    rows[backwards] = rows[backwards, ::-1]

    quarter_turns = rng.integers(4, size=n_clips) * (rng.random(n_clips) < 0.3) * (not natural)
    angle = rng.normal(0, 0.15, n_clips) + quarter_turns * np.pi / 2
    zoom, mirror = np.exp(rng.uniform(-0.4, 0.15, n_clips)), rng.choice([-1, 1], n_clips)
    cos, sin = zoom * np.cos(angle), zoom * np.sin(angle)
    velocity = rng.normal(0, 0.04, (n_clips, 1, 2)) * rng.random((n_clips, 1, 1))
    transform = np.empty((n_clips, length, 2, 3), np.float32)
    transform[..., :2] = np.stack([cos * mirror, -sin, sin * mirror, cos], 1).reshape(-1, 1, 2, 2)
    transform[..., 2] = rng.uniform(-0.6, 0.6, (n_clips, 1, 2)) / (2 if natural else 1)
    transform[..., 2] += velocity * (np.arange(length) - length / 2)[:, None]

    frames = movie[torch.from_numpy(rows.clip(0, len(movie) - 1).ravel())][:, None]
    y, x = np.meshgrid(*((2 * np.arange(n) + 1) / n - 1 for n in movie.shape[1:]), indexing="ij")
    pixels = np.stack([x, y, np.ones_like(x)], 2).reshape(-1, 3).astype(np.float32)
    grid = torch.from_numpy(transform.reshape(-1, 3) @ pixels.T).view(-1, 2, *x.shape).movedim(1, 3)
    frames = functional.grid_sample(frames, grid, padding_mode="reflection", align_corners=False)
    if natural:
        return frames[:, 0]
    polarity = np.repeat(np.where(rng.random(n_clips) < 0.3, -1, 1), length).astype(np.float32)
    return frames[:, 0] * torch.from_numpy(polarity)[:, None, None]


def spectral_basis(movie: Tensor, max_frequency: float) -> tuple[Tensor, np.ndarray]:
    """Cosine images (modes, pixels), each scaled to how much its frequency varies in the movie,
    and the ring of frequency that each is in.
    """
    height, width = movie.shape[1:]
    frequency = np.hypot(*np.meshgrid(np.arange(width) / width, np.arange(height) / height)).ravel()
    kept = frequency < max_frequency
    basis = np.kron(cosine_basis(height), cosine_basis(width))[kept]
    ring = np.unique(np.rint(frequency[kept] * (height * width) ** 0.5), return_inverse=True)[1]
    sample = movie[:: max(1, len(movie) // 4096)].flatten(1)
    variance = (sample @ torch.from_numpy(basis).T).var(0, correction=0).numpy()
    spread = np.sqrt(np.bincount(ring, variance) / np.bincount(ring))[ring]
    return torch.from_numpy((spread[:, None] * basis).astype(np.float32)), ring
