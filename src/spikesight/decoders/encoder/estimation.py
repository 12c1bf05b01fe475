"""Find each cell's receptive field: a search over a grid, then maximum likelihood from there."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...util.interruption import stop_if_interrupted
from .cells import Cells, drive, filtered, rates, spatial_filters

GRID_SIZES = (1.5, 2.2, 3.2, 4.6)  # thumbnail pixels
GRID_FREQUENCIES = (1.1, 2.0)
GRID_ORIENTATIONS = 6
BATCH_FRAMES = 1024
RUN_FRAMES = 128
STEPS = 40
LEARNING_RATE = 0.12
# Penalties, in log likelihood over this many frames. A short movie shows few scenes, and a cell
# left entirely free explains them by coincidence.
REFERENCE_FRAMES = 600
COURSE_PENALTY = 1000.0
SIZE_PENALTY = 16.0
SURROUND_PENALTY = 8.0


@dataclass(frozen=True, eq=False)
class Timeline:
    """Training frames in order of time, with the responses during each.

    movie: (time, height, width), with the mean grey level removed.
    counts: (cells, time), as multiples of each cell's mean.
    usable: (cells, time), 1 where a count was recorded and the frames before it are known.
    """

    movie: Tensor
    counts: Tensor
    usable: Tensor
    history: int

    def batch(self, rng: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
        """The movie, counts and mask, the last two aligned with `cells.rates`."""
        movie, counts, usable = self.movie, self.counts, self.usable
        if len(movie) > BATCH_FRAMES:
            starts = rng.integers(len(movie) - RUN_FRAMES + 1, size=BATCH_FRAMES // RUN_FRAMES)
            rows = torch.from_numpy(starts[:, None] + np.arange(RUN_FRAMES)).flatten()
            settled = torch.arange(BATCH_FRAMES) % RUN_FRAMES >= self.history - 1
            movie, counts, usable = movie[rows], counts[:, rows], usable[:, rows] * settled
        return movie, counts[:, self.history - 1 :], usable[:, self.history - 1 :]


def estimate(timeline: Timeline, thorough: bool) -> Cells:
    """Fit every cell. A `thorough` fit searches again once the time course is known."""
    rng = np.random.default_rng(0)
    guess = torch.tensor([-0.1, -0.1, -0.1, 0.1, 0.3, 0.4, 0.3, 0.1][-timeline.history :])
    guess = functional.pad(guess, (timeline.history - len(guess), 0))
    cells = _refine(_search(timeline, guess, 0.5, rng), timeline, LEARNING_RATE, rng)
    if not thorough:
        return cells
    typical = functional.normalize(cells.course).mean(0)
    rival = _refine(_search(timeline, typical, 0.0, rng), timeline, LEARNING_RATE, rng)
    batch = timeline.batch(rng)
    better = (_loss(rival, *batch) < _loss(cells, *batch))[:, None]
    cells = Cells(*(torch.where(better, new, old) for new, old in zip(rival, cells, strict=True)))
    return _refine(cells, timeline, 0.6 * LEARNING_RATE, rng)


def _grid(shape: tuple[int, ...]) -> Tensor:
    fields = []
    for size in GRID_SIZES:
        ys, xs = (np.linspace(1, n - 2, max(2, round((n - 3) / (1.2 * size)) + 1)) for n in shape)
        angles = np.arange(GRID_ORIENTATIONS) * np.pi / GRID_ORIENTATIONS
        fields += [
            (y, x, math.log(size), frequency * math.sin(angle), frequency * math.cos(angle), 0)
            for y, x, frequency, angle in product(ys, xs, GRID_FREQUENCIES, angles)
        ]
    return torch.from_numpy(np.array(fields, np.float32))


def _search(timeline: Timeline, course: Tensor, whiten: float, rng: np.random.Generator) -> Cells:
    """Give each cell the grid's field whose phases and energy explain most of its response."""
    movie, counts, usable = timeline.batch(rng)
    frames = usable.any(0)
    smooth = functional.avg_pool1d(counts[None], 3, 1, 1)[0] if timeline.history > 1 else counts

    def changes(series: Tensor) -> Tensor:
        # Discounting the recent past weighs each new view, not how long the camera lingers.
        if timeline.history > 1 and series.shape[-1] > 6:
            series = series[..., 3::2] - whiten * series[..., :-3:2]
        return series - series.mean(-1, keepdim=True)

    grid = _grid(movie.shape[1:])
    stimulus = (movie.flatten(1).unfold(0, timeline.history, 1) @ course)[frames]
    phases = (spatial_filters(grid, movie.shape[1:]) @ stimulus.T).view(len(grid), 2, -1)
    energy = (phases[:, :1].square() + phases[:, 1:].square()).sqrt()
    spread = energy.square().mean(2).sqrt() + 1e-4
    features = changes(torch.cat([phases, energy], 1))
    gram = features @ features.mT
    gram += (0.01 * gram.diagonal(0, 1, 2).mean(1) + 1e-6)[:, None, None] * torch.eye(3)
    whitening = torch.linalg.inv(torch.linalg.cholesky(gram))
    fit = (whitening @ features).flatten(0, 1) @ changes(smooth.sqrt()[:, frames]).T
    fit = fit.view(len(grid), 3, -1)
    # Contrast seldom silences a cell, so such a match is more likely a coincidence.
    best = (fit.square().sum(1) * torch.where(fit[:, 2] < 0, 0.5, 1.0)).argmax(0)

    weights = (whitening[best].mT @ fit[best, :, torch.arange(len(best))][:, :, None])[:, :, 0]
    output = functional.pad(3 * weights * spread[best], (0, 3))
    cells = Cells(grid[best], course / spread[best], output)
    output[:, 3] = -drive(output, filtered(cells, movie)).mean(1)
    output[:, 5] = -2
    return cells


def _loss(cells: Cells, movie: Tensor, counts: Tensor, usable: Tensor) -> Tensor:
    """Each cell's Poisson loss, with penalties for differing from the rest of the population."""
    predicted = rates(cells, movie)
    poisson = ((predicted - counts * predicted.log()) * usable).mean(1) * REFERENCE_FRAMES
    course, size = functional.normalize(cells.course), cells.field[:, 2]
    oddness = (course - course.mean(0).detach()).square().sum(1)
    return (
        poisson
        + COURSE_PENALTY * 0.1 * torch.log1p(oddness / 0.1)  # lets a clearly different cell go
        + SIZE_PENALTY * (size - size.mean().detach()).square()
        + SURROUND_PENALTY * cells.field[:, 5].square()
    )


def _refine(start: Cells, timeline: Timeline, rate: float, rng: np.random.Generator) -> Cells:
    # Steps are in each parameter's natural unit, so one learning rate suits large and small fields.
    field_unit = torch.tensor([1.2, 1.2, 0.6, 1, 1, 0.4]).repeat(len(start.field), 1)
    field_unit[:, :2] *= start.field[:, 2:3].exp()
    course_unit = 0.5 * start.course.norm(dim=1, keepdim=True)
    units: list[Tensor | float] = [field_unit, course_unit, 2.0]
    moves = [torch.zeros_like(part, requires_grad=True) for part in start]

    def moved() -> Cells:
        return Cells(*(p + m * unit for p, m, unit in zip(start, moves, units, strict=True)))

    optimiser = torch.optim.Adam(moves, betas=(0.8, 0.9))
    with torch.enable_grad():
        for step in range(STEPS):
            stop_if_interrupted()
            optimiser.param_groups[0]["lr"] = rate * (1 - step / STEPS)
            optimiser.zero_grad()
            _loss(moved(), *timeline.batch(rng)).sum().backward()
            optimiser.step()
    return Cells(*(part.detach() for part in moved()))
