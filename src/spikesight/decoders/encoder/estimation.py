"""Find each cell's receptive field: a search over a grid, then maximum likelihood from there."""

import math
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...data.training_set import TrainingSet, filled, is_fast
from .cells import Cells, poisson_gradient, poisson_loss, rates, seen_by, spatial_filters
from .drive import drive
from .optimising import descent, products

GRID_SIZES = (1.5, 2.2, 3.2, 4.6)  # thumbnail pixels
GRID_FREQUENCIES = (1.1, 2.0)
GRID_ORIENTATIONS = 6
NOISE_SIZES, NOISE_FREQUENCIES = (0.8, 1.5, 2.6), (1.6,)  # beside blobs, which noise can map
HISTORY, MAX_HISTORY = 15, 48  # frames that a cell may remember
USUAL_LATENCY = 2  # frames
BATCH_FRAMES, NOISE_BATCH_FRAMES, NOISE_SEARCH_FRAMES = 1024, 2048, 12288
RUN_FRAMES = 128
STEPS = 40
FIELDS_AT_A_TIME = 128  # so that their outputs stay in the processor's cache
LEARNING_RATE = 0.12
# Penalties, in log likelihood over this many frames. A short movie shows few scenes, and a cell
# left entirely free explains them by coincidence.
REFERENCE_FRAMES = 600
FILTER_PENALTY = 1000.0
SIZE_PENALTY = 16.0
SURROUND_PENALTY = 8.0


@dataclass(frozen=True, eq=False)
class Timeline:
    """Training frames in order of time, with the responses during each.

    movie: thumbnails (time, height, width), with the mean grey level removed.
    counts: (cells, time), as multiples of each cell's mean.
    usable: (cells, time), 1 where a count was recorded and the frames before it are known.
    first_guess: of the temporal filter, the current frame last.
    source: each moment's row of the training set. rows: where each of the rows given falls.
    """

    movie: Tensor
    counts: Tensor
    usable: Tensor
    first_guess: Tensor
    is_fast: bool
    source: np.ndarray
    rows: Tensor

    @classmethod
    def of(cls, data: TrainingSet, responses: np.ndarray, rows: np.ndarray, grey: float) -> Self:
        """From some `rows` of the training set, and their `responses` over the mean.

        A lone missing frame is bridged by its neighbour. Longer gaps are cut out, and the counts
        that follow them are masked, since the frames which drove them are held out.
        """
        fast = data.time is not None and is_fast(data.lazy_thumbnails)
        guess = _first_guess(data, fast)
        history, time = len(guess), np.arange(len(rows)) if data.time is None else data.time[rows]
        frames = np.union1d(time, time[:-1][np.diff(time) == 2] + 1)
        source = rows[np.searchsorted(time, frames, "right") - 1]
        counts = np.full((len(frames), responses.shape[2]), np.nan, np.float32)
        for column in range(responses.shape[1]):
            counted = time + data.first_lag + column
            present = np.isin(counted, frames)
            counts[np.searchsorted(frames, counted[present])] = responses[present, column]
        settled = np.zeros(len(frames), bool)
        settled[history - 1 :] = frames[history - 1 :] - frames[: 1 - history or None] < history
        usable = ~np.isnan(counts) & settled[:, None]
        usable[-1] |= ~usable.any()
        return cls(
            torch.from_numpy(data.lazy_thumbnails[source] - np.float32(grey)),
            torch.from_numpy(np.ascontiguousarray(filled(counts, np.float32(1)).T)),
            torch.from_numpy(np.ascontiguousarray(usable.T, np.float32)),
            guess,
            fast,
            source,
            torch.from_numpy(np.searchsorted(frames, time)),
        )

    @property
    def history(self) -> int:
        return len(self.first_guess)

    def of_cells(self, cells: slice) -> Self:
        return replace(self, counts=self.counts[cells], usable=self.usable[cells])

    def head(self, n: int) -> Self:
        counts, usable = self.counts[:, :n], self.usable[:, :n]
        return replace(
            self, movie=self.movie[:n], counts=counts, usable=usable, source=self.source[:n]
        )

    def correlation(self, predicted: np.ndarray) -> np.ndarray:
        """Of counts (time, cells) with each cell's usable counts."""
        seen = self.usable.sum(1, keepdim=True).clamp(min=1)
        a, b = (
            (x - (x * self.usable).sum(1, keepdim=True) / seen) * self.usable
            for x in (torch.from_numpy(predicted).T, self.counts)
        )
        return functional.cosine_similarity(a, b).numpy()

    def batch(self, rng: np.random.Generator, size: int = 0) -> tuple[Tensor, Tensor, Tensor]:
        """The movie, counts and mask, the last two aligned with `cells.rates`."""
        movie, counts, usable = self.movie, self.counts, self.usable
        size = size or (NOISE_BATCH_FRAMES if self.is_fast else BATCH_FRAMES)
        if len(movie) > size:
            starts = rng.integers(len(movie) - RUN_FRAMES + 1, size=size // RUN_FRAMES)
            runs = [slice(start, start + RUN_FRAMES) for start in starts]
            movie = torch.cat([movie[run] for run in runs])
            counts, usable = (torch.cat([x[:, run] for run in runs], 1) for x in (counts, usable))
            usable *= torch.arange(size) % RUN_FRAMES >= self.history - 1
        return movie, counts[:, self.history - 1 :], usable[:, self.history - 1 :]


def _first_guess(data: TrainingSet, fast: bool) -> Tensor:
    """A single lobe at the population's latency or, in a slow movie, a biphasic filter."""
    if data.time is None:
        return torch.ones(1)
    longest = data.first_lag + data.lazy_responses.shape[1] + 2
    rows = min(
        len(data.time), 10 * len(data.validation.folds[0][0]), 10 * len(data.validation.folds[0][1])
    )
    history = int(np.clip(rows // 20, 1, np.clip(longest, HISTORY, MAX_HISTORY)))
    peak = min(max(data.latency, 0) or USUAL_LATENCY, history - 1)
    lag = torch.arange(history - 1, -1, -1.0)
    if fast:
        return torch.exp(-0.5 * ((lag - peak) / (0.5 + peak / 8)).square())
    width = max(1.1, peak / 3)
    lobe, rebound = (
        torch.exp(-0.5 * ((lag - peak - n * width) / width).square()) for n in (0, 3.5)
    )
    return 0.4 * lobe - 0.13 * rebound


def estimate(timeline: Timeline) -> Cells:
    """A first fit of every cell."""
    rng, whiten = np.random.default_rng(0), 0.0 if timeline.is_fast else 0.5
    start = _search(timeline, timeline.first_guess, whiten, rng)
    return _refine(start, timeline, LEARNING_RATE, rng)


def improve(cells: Cells, timeline: Timeline) -> Cells:
    """Go on from a first fit. In a film, search again now that the temporal filter is known."""
    rng = np.random.default_rng(1)
    if not timeline.is_fast:
        typical = functional.normalize(cells.temporal_filter).mean(0)
        rival = _refine(_search(timeline, typical, 0.0, rng), timeline, LEARNING_RATE, rng)
        movie, *counted = _weighted(timeline, rng)
        losses = [poisson_loss(rates(c, movie), *counted) + _penalty(c) for c in (rival, cells)]
        better = (losses[0] < losses[1])[:, None]
        cells = Cells(*(torch.where(better, *pair) for pair in zip(rival, cells, strict=True)))
    return _refine(cells, timeline, 0.6 * LEARNING_RATE, rng)


def _grid(shape: tuple[int, ...], is_noise: bool) -> Tensor:
    fields = []
    for size in NOISE_SIZES if is_noise else GRID_SIZES:
        ys, xs = (np.linspace(1, n - 2, max(2, round((n - 3) / (1.2 * size)) + 1)) for n in shape)
        angles = np.arange(GRID_ORIENTATIONS) * np.pi / GRID_ORIENTATIONS
        frequencies: tuple[float, ...] = GRID_FREQUENCIES
        if is_noise:
            fields += [(y, x, math.log(size), 0.1, 0.1, 1) for y, x in product(ys, xs)]
            frequencies = NOISE_FREQUENCIES if size > 1 else ()
        fields += [
            (y, x, math.log(size), frequency * math.sin(angle), frequency * math.cos(angle), 0)
            for y, x, frequency, angle in product(ys, xs, frequencies, angles)
        ]
    return torch.from_numpy(np.array(fields, np.float32))


def _search(timeline: Timeline, temporal: Tensor, whiten: float, rng: np.random.Generator) -> Cells:
    """Give each cell the grid's field whose phases and energy explain most of its response."""
    movie, counts, usable = timeline.batch(rng, NOISE_SEARCH_FRAMES * timeline.is_fast)
    is_slow = timeline.history > 1 and not timeline.is_fast
    frames = usable.any(0)
    smooth = functional.avg_pool1d(counts[None], 3, 1, 1)[0] if is_slow else counts

    def changes(series: Tensor) -> Tensor:
        # Discounting the recent past weighs each new view, not how long the camera lingers.
        if is_slow and series.shape[-1] > 6:
            series = series[..., 3::2] - whiten * series[..., :-3:2]
        return series - series.mean(-1, keepdim=True)

    stimulus = (movie.flatten(1).unfold(0, timeline.history, 1) @ temporal)[frames]
    responses = changes(smooth.sqrt()[:, frames])

    def matched(fields: Tensor) -> tuple[Tensor, ...]:
        """For each cell, the best one's score, itself, its weights and its output's spread."""
        phases = products(spatial_filters(fields, movie.shape[1:]), stimulus)
        phases = phases.view(len(fields), 2, -1)
        energy = (phases[:, :1].square() + phases[:, 1:].square()).sqrt()
        features = changes(torch.cat([phases, energy], 1))
        gram = features @ features.mT
        gram += (0.01 * gram.diagonal(0, 1, 2).mean(1) + 1e-6)[:, None, None] * torch.eye(3)
        whitening = torch.linalg.inv(torch.linalg.cholesky(gram))
        fit = whitening @ products(features.flatten(0, 1), responses).view(len(fields), 3, -1)
        # Contrast seldom silences a cell, so such a match is more likely a coincidence.
        score, best = (fit.square().sum(1) * torch.where(fit[:, 2] < 0, 0.5, 1.0)).max(0)
        weights = (fit[best, None, :, every_cell] @ whitening[best])[:, 0]
        return score, fields[best], weights, energy.square().mean(2).sqrt()[best] + 1e-4

    grid, every_cell = _grid(movie.shape[1:], timeline.is_fast), torch.arange(len(counts))
    score, *parts = map(torch.stack, zip(*map(matched, grid.split(FIELDS_AT_A_TIME)), strict=True))
    field, weights, spread = (part[score.argmax(0), every_cell] for part in parts)
    output = functional.pad(3 * weights * spread, (0, 3))
    cells = Cells(field, temporal / spread, output)
    output[:, 3] = -drive(seen_by(cells, movie), cells.temporal_filter, output).mean(1)
    output[:, 5] = -2
    return cells


def _weighted(timeline: Timeline, rng: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
    """A batch, with the weight of each count against the penalties in place of its mask."""
    movie, counts, usable = timeline.batch(rng)
    # Each frame of noise is a new view, so there all of them count.
    evidence = 10 * len(timeline.movie) if timeline.is_fast else REFERENCE_FRAMES
    return movie, counts, usable * (evidence / usable.shape[1])


def _penalty(cells: Cells) -> Tensor:
    """Each cell's, for differing from the rest of the population."""
    temporal, size = functional.normalize(cells.temporal_filter), cells.field[:, 2]
    oddness = (temporal - temporal.mean(0).detach()).square().sum(1)
    return (
        FILTER_PENALTY * 0.1 * torch.log1p(oddness / 0.1)  # lets a clearly different cell go
        + SIZE_PENALTY * (size - size.mean().detach()).square()
        + SURROUND_PENALTY * cells.field[:, 5].square()
    )


def _refine(start: Cells, timeline: Timeline, rate: float, rng: np.random.Generator) -> Cells:
    # Steps are in each parameter's natural unit, so one learning rate suits large and small fields.
    field_unit = torch.tensor([1.2, 1.2, 0.6, 1, 1, 0.4]).repeat(len(start.field), 1)
    field_unit[:, :2] *= start.field[:, 2:3].exp()
    temporal_unit = 0.5 * start.temporal_filter.norm(dim=1, keepdim=True)
    units: list[Tensor | float] = [field_unit, temporal_unit, 2.0]
    moves = [torch.zeros_like(part, requires_grad=True) for part in start]

    def moved() -> Cells:
        return Cells(*(p + m * unit for p, m, unit in zip(start, moves, units, strict=True)))

    optimiser = torch.optim.Adam(moves, betas=(0.8, 0.9), fused=True)
    for _ in descent(optimiser, rate, STEPS):
        movie, counts, weight = _weighted(timeline, rng)
        _penalty(moved()).sum().backward()
        for some in start.groups():
            poisson_gradient(rates(moved().take(some), movie), counts[some], weight[some])
    return Cells(*(part.detach() for part in moved()))
