"""A module for each kind of file or object that holds spikes, and for tables."""
