"""Recordings, and the spike-frame datasets that are made from them."""
