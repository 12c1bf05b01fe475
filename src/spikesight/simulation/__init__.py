"""Model cells with known properties, for the example, for benchmarks and for tests."""

from .areas import AREA_MODELS, AreaModel
from .datasets import example, paper_size
from .experiment import simulate
from .movie import make_movie

__all__ = ["AREA_MODELS", "AreaModel", "example", "make_movie", "paper_size", "simulate"]
