"""Write planted counts as a lab would have them: a Phy folder, and tables of frames."""

import numpy as np
import pandas as pd

RATE, FRAME = 30_000, 1000  # samples in a second, and in a frame


class Session:
    """Stimuli shown one after another, on one clock."""

    def __init__(self, seed=0):
        self.rng, self.now = np.random.default_rng(seed), 2 * RATE
        self.samples, self.clusters = [], []

    def show(self, counts, stimulus=None, pause=RATE):
        """Plant counts (repeats, frames, units), and return their rows of the frame table."""
        tables = []
        for repeat in counts:
            start = self.now + FRAME * np.arange(len(repeat))
            row, unit = (np.repeat(index, repeat[repeat > 0]) for index in np.nonzero(repeat))
            self.add(start[row] + self.rng.integers(10, FRAME - 10, len(row)), unit)
            times = {"start": start / RATE, "stop": (start + FRAME) / RATE}
            tables.append(pd.DataFrame({"frame": range(len(repeat)), **times}))
            self.now = start[-1] + FRAME + pause
        table = pd.concat(tables, ignore_index=True)
        return table.assign(stimulus=stimulus) if stimulus else table

    def add(self, samples, units):
        self.samples.append(samples)
        self.clusters.append(units)

    def write(self, folder):
        samples, clusters = np.concatenate(self.samples), np.concatenate(self.clusters)
        order = np.argsort(samples)
        folder.mkdir(parents=True)
        np.save(folder / "spike_times.npy", samples[order].astype(np.uint64))
        np.save(folder / "spike_clusters.npy", clusters[order].astype(np.int32))
        (folder / "params.py").write_text(f"sample_rate = {RATE}.0\n")
        return folder


def with_artefacts(session, frames, n_units):
    """A pulse early in every other frame, each of which is sorted as every unit."""
    pulses = frames["start"][frames["frame"] % 2 == 0].to_numpy() + 0.005
    samples = np.rint(pulses * RATE).astype(int) + 15
    session.add(samples.repeat(n_units), np.tile(np.arange(n_units), len(samples)))
    return pulses
