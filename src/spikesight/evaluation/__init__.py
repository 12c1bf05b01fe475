"""Scores, what needs no spikes, intervals, the information test, and conditions compared."""
