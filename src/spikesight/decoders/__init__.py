"""Decoders, and how they are trained and stored. Each needs only numpy and torch."""
