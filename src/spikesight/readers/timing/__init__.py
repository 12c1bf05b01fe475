"""When each frame was shown, and the spikes counted during it."""
