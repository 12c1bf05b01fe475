"""Simulated sessions whose counts are drawn first, so that the right answer is known."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

MOVIE_THREE, MOVIE_ONE = "natural_movie_three", "natural_movie_one"
SCENES, N_SCENES = "natural_scenes", 118
SCENE_EDGES = np.arange(8) / 29.97  # of the bins, from a scene's onset
POSITIONS = [
    "anterior_posterior_ccf_coordinate",
    "dorsal_ventral_ccf_coordinate",
    "left_right_ccf_coordinate",
]
# One unit for each reason to be dropped, and the values that get it dropped.
FAULTS = [
    {"quality": "noise"},
    {"amplitude_cutoff": 0.11},
    {"presence_ratio": 0.94},
    {"isi_violations": 0.51},
    {"isi_violations": np.nan},
    {"location": ""},
    {"valid_data": False},
]


@dataclass
class PlantedSession:
    """Edit any field before writing the session, to plant a fault.

    units: by unit id, in the file's order. Each unit has a channel of its own.
    counts: for each stimulus, (repeats, frames or bins, units) in the order of `units`.
    invalid_times: rows of start, stop and three tags.
    """

    id: int
    units: pd.DataFrame
    trains: dict[int, np.ndarray]
    presentations: dict[str, pd.DataFrame]
    counts: dict[str, np.ndarray] = field(default_factory=dict)
    invalid_times: list[tuple[float, float, list[str]]] = field(default_factory=list)
    session_type: str = "brain_observatory_1.1"
    running: pd.DataFrame | None = None
    pupil: pd.DataFrame | None = None

    @property
    def good(self):
        """The ids that pass AllenSDK's default filter, ascending."""
        return sorted(self.units.index[self.units["good"]])

    def expected(self, movie=MOVIE_THREE, ids=None):
        return self.counts[movie][:, :, self.units.index.get_indexer(ids or self.good)]

    def spoil(self, first, last, label, movie=MOVIE_THREE):
        """Add an invalid interval from the middle of row `first` to the middle of row `last`."""
        middle = self.presentations[movie][["start_time", "stop_time"]].mean(axis=1)
        probes = self.units.groupby("probe")["probe_id"].first()
        owner = ("EcephysProbe", probes[label]) if label in probes else ("EcephysSession", self.id)
        self.invalid_times.append((middle[first], middle[last], [owner[0], str(owner[1]), label]))


def plant_movie(n_frames, shape=(32, 48), seed=0):
    """Smooth uint8 frames."""
    movie = gaussian_filter(np.random.default_rng(seed).normal(size=(n_frames, *shape)), (2, 4, 4))
    return np.clip(128 + 50 * movie / movie.std(), 0, 255).astype(np.uint8)


def unit_table(session, rows, rng):
    """Complete `rows` of area and faults. Ids are shuffled, as they are not row numbers."""
    passing = {"quality": "good", "valid_data": True, "probe": "probeA"}
    at_thresholds = {"amplitude_cutoff": 0.1, "presence_ratio": 0.95, "isi_violations": 0.5}
    units = pd.DataFrame([passing | at_thresholds | row for row in rows])
    first_id = session % 1000 * 100_000
    units.index = pd.Index(first_id + rng.permutation(len(units)), name="id")
    units["peak_channel_id"] = first_id + 50_000 + rng.permutation(len(units))
    units["probe_id"] = first_id + 90_000 + pd.factorize(units["probe"], sort=True)[0]
    units[POSITIONS] = rng.integers(400, 9000, (len(units), 3)).astype(float)
    for column in ("g_osi_sg", "g_osi_dg", "g_dsi_dg", "p_value_rf"):
        units[column] = rng.random(len(units)).round(4)
    return units.assign(area_rf=100.0 * rng.integers(1, 20, len(units)))


def presentation_table(onset, n_repeats, n_frames, rng):
    """Two blocks of back-to-back frames, of which a few last three times as long."""
    n = n_repeats * n_frames
    edges = onset + np.cumsum(np.where(rng.random(n + 1) < 0.01, 0.1001, 0.03336))
    second_block = np.arange(n) >= (n_repeats + 1) // 2 * n_frames
    return pd.DataFrame(
        {
            "start_time": edges[:-1] + 7 * second_block,
            "stop_time": edges[1:] + 7 * second_block,
            "frame": np.tile(np.arange(n_frames), n_repeats).astype(float),
            "stimulus_block": 3.0 + 3 * second_block,
        }
    )


def scene_table(onset, n_repeats, rng):
    """Back-to-back scenes and blanks, shuffled across repeats."""
    frame = rng.permutation(np.tile(np.arange(-1.0, N_SCENES), n_repeats))
    edges = onset + np.cumsum(rng.uniform(0.2501, 0.2503, len(frame) + 1))
    return pd.DataFrame(
        {"start_time": edges[:-1], "stop_time": edges[1:], "frame": frame, "stimulus_block": 9.0}
    )


def scene_bins(table):
    """The start and stop of every bin, by repeat, then scene, then time."""
    onsets = [table["start_time"][table["frame"] == scene] for scene in range(N_SCENES)]
    edges = np.transpose(onsets)[:, :, None] + SCENE_EDGES
    return edges[:, :, :-1].ravel(), edges[:, :, 1:].ravel()


def plant_session(session, movies, n_repeats=4, areas=("VISp", "CA1"), units_per_area=6):
    """Units in VIS areas follow one pixel each of `movies`, frames by name; others ignore them.

    With the scenes among them, a unit keeps its pixel throughout, so that a decoder transfers.
    Areas take turns on probes A and B.
    """
    rng = np.random.default_rng(session)
    rows = [
        {"location": area, "probe": f"probe{'AB'[index % 2]}", "good": True}
        for index, area in enumerate(areas)
        for _ in range(units_per_area)
    ] + [{"location": areas[0], "good": False} | fault for fault in FAULTS]
    units = unit_table(session, [rows[row] for row in rng.permutation(len(rows))], rng)
    planted = PlantedSession(session, units, {}, {})

    spikes = [[rng.uniform(0, 4, 20)] for _ in units.index]
    end, watched = 5.0, None
    for name, frames in movies.items():
        if name == SCENES:
            table = scene_table(end, n_repeats, rng)
            start, stop = scene_bins(table)
            frames = frames.repeat(len(SCENE_EDGES) - 1, axis=0)
            blanks = table[table["frame"] < 0]
            uncounted = np.concatenate([blanks["start_time"] + 0.1, table["stop_time"] - 0.005])
        else:
            table = presentation_table(end, n_repeats, len(frames), rng)
            start, stop = table["start_time"].to_numpy(), table["stop_time"].to_numpy()
            uncounted = [start[0], stop[-1] + 0.5]
        if watched is None or SCENES not in movies:
            watched = rng.integers(frames[0].size, size=len(units))
        pixels = frames.reshape(len(frames), -1)[:, watched]
        rates = np.where(units["location"].str.startswith("VIS"), 6 * (pixels / 255) ** 2, 0.5)
        counts = rng.poisson(rates, (n_repeats, *rates.shape))
        for train, count in zip(spikes, counts.reshape(len(start), -1).T, strict=True):
            row = np.repeat(np.arange(len(start)), count)
            # One spike in ten falls exactly on the edge that two frames share.
            early = rng.uniform(0.01, 0.99, len(row)) * (rng.random(len(row)) > 0.1)
            train += [stop[row] - early * (stop - start)[row], uncounted]
        planted.presentations[name], planted.counts[name] = table, counts
        end = table["stop_time"].max() + 2
    planted.trains = {
        unit: np.sort(np.concatenate(train))
        for unit, train in zip(units.index, spikes, strict=True)
    }
    plant_behaviour(planted, end)
    return planted


def plant_behaviour(session, seconds):
    """Straight lines, whose mean over a frame is their value at its middle."""
    time = np.arange(0, seconds, 1 / 60)
    session.running = pd.DataFrame(
        {"start_time": time[:-1], "end_time": time[1:], "velocity": time[:-1] + time[1:]}
    )
    session.pupil = pd.DataFrame({"timestamps": time[::2], "width": time[::2], "height": 3.0})
