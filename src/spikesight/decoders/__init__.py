"""Decoders: arrays in, arrays out. This package needs only torch and numpy."""
