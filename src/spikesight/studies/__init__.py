"""Experiments as lists of fits, and the runner that fits each only once."""
