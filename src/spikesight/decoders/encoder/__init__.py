"""Reconstruct unseen footage: model what drives each cell, then invert that model."""
