"""Write simulated sessions in the layout of Allen's bucket, and serve it on 127.0.0.1.

sessions = write_cache(folder, n_frames=120)
with serve(folder) as server:
    ...  # server.url is the base URL
"""

import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import h5py
import numpy as np
import pandas as pd
from PIL import Image

from .planted import MOVIE_ONE, MOVIE_THREE, N_SCENES, POSITIONS, SCENES, plant_movie, plant_session

SESSIONS = (700000001, 700000002)


def write_cache(
    folder, n_frames=120, shape=(32, 48), sessions=SESSIONS, edit=None, all_stimuli=False, **design
):
    """Write a whole cache, and return its `PlantedSession`s.

    Movie three has `n_frames` and movie one a quarter of that. `all_stimuli` adds the scenes, and
    gives movie one at least 60 frames. `edit` may change each session before it is written, and
    `design` goes to `plant_session`.
    """
    movies = {
        MOVIE_THREE: plant_movie(n_frames, shape, seed=3),
        MOVIE_ONE: plant_movie(max(n_frames // 4, 60 if all_stimuli else 0), shape, seed=1),
    }
    for number, frames in zip((3, 1), movies.values(), strict=True):
        write_template(folder, number, frames)
    if all_stimuli:
        movies[SCENES] = write_scenes(folder, shape)
    planted = [plant_session(session, movies, **design) for session in sessions]
    for session in planted:
        if edit:
            edit(session)
        write_nwb(nwb_path(folder, session.id), session)
    write_tables(folder, planted)
    return planted


def nwb_path(folder, session):
    return folder / f"session_{session}" / f"session_{session}.nwb"


def template_path(folder, number):
    return folder / "natural_movie_templates" / f"natural_movie_{number}.h5"


def write_template(folder, number, frames):
    template_path(folder, number).parent.mkdir(parents=True, exist_ok=True)
    with template_path(folder, number).open("wb") as file:
        np.save(file, frames)


def scene_path(folder, number):
    return folder / "natural_scene_templates" / f"natural_scene_{number}.tiff"


def write_scenes(folder, shape):
    """Templates that are to `shape` as Allen's are to its movies. Returns what a movie's pixels
    would show of them: the scene's pixel at the same place on the screen, or grey.
    """
    size = round(shape[0] * 918 / 304), round(shape[1] * 1174 / 608)
    scenes = np.concatenate([plant_movie(1, size, seed=100 + n) for n in range(N_SCENES)])
    scene_path(folder, 0).parent.mkdir(parents=True, exist_ok=True)
    for number, scene in enumerate(scenes):
        Image.fromarray(scene).save(scene_path(folder, number))
    surrounded = np.pad(scenes, [(0, 0), (1, 1), (1, 1)], constant_values=127)
    for axis, stretch in enumerate((1080 / 918, 1920 / 1174)):
        from_middle = ((np.arange(shape[axis]) + 0.5) / shape[axis] - 0.5) * stretch
        index = np.floor((from_middle + 0.5) * size[axis]).astype(int) + 1
        surrounded = surrounded.take(index, axis + 1, mode="clip")
    return surrounded


def write_tables(folder, sessions):
    def save(table, name):
        table.to_csv(folder / f"{name}.csv", index=False)

    units = pd.concat([session.units.assign(ecephys_session_id=session.id) for session in sessions])
    types = {session.id: session.session_type for session in sessions}
    save(pd.DataFrame({"id": list(types), "session_type": list(types.values())}), "sessions")
    probes = units.drop_duplicates("probe_id").rename(columns={"probe_id": "id", "probe": "name"})
    save(probes[["id", "ecephys_session_id", "name"]], "probes")
    channels = {
        "id": units["peak_channel_id"],
        "ecephys_probe_id": units["probe_id"],
        "ecephys_structure_id": 1,
        "ecephys_structure_acronym": units["location"].str.split("-").str[0],
    }
    save(pd.DataFrame(channels).join(units[POSITIONS]), "channels")
    quality = ["quality", "amplitude_cutoff", "presence_ratio", "isi_violations"]
    save(units[quality].assign(ecephys_channel_id=units["peak_channel_id"]).reset_index(), "units")
    for session in sessions:
        tuning = session.units[["g_osi_sg", "g_osi_dg", "g_dsi_dg", "area_rf", "p_value_rf"]]
        save(
            tuning.assign(on_screen_rf=True).rename_axis("ecephys_unit_id").reset_index(),
            f"session_{session.id}/session_{session.id}_analysis_metrics",
        )


def write_nwb(path, session, **spike_storage):
    """The datasets of a real session under their real names and types, without NWB's schema."""
    units = session.units
    channels = units.sort_values("peak_channel_id")
    trains = [session.trains[unit] for unit in units.index]
    tables = {
        "units": {
            "id": units.index,
            **units[["peak_channel_id", "quality"]],
            **units[["amplitude_cutoff", "presence_ratio", "isi_violations"]],
            "spike_times_index": np.cumsum([len(train) for train in trains]),
            "spike_amplitudes": np.ones(sum(len(train) for train in trains)),
            "waveform_mean": np.ones((len(units) * 384, 82)),
        },
        "general/extracellular_ephys/electrodes": {
            "id": channels["peak_channel_id"],
            "group_name": channels["probe"],
            **channels[["location", "probe_id", "valid_data"]],
            **channels[POSITIONS].set_axis(list("xyz"), axis=1),
        },
    }
    for name, table in session.presentations.items():
        tables[f"intervals/{name}_presentations"] = table
    if session.invalid_times:
        start, stop, tags = zip(*session.invalid_times, strict=True)
        tables["intervals/invalid_times"] = {
            "start_time": start,
            "stop_time": stop,
            "tags": np.concatenate(tags),
            "tags_index": np.cumsum([len(row) for row in tags]),
        }
    if session.running is not None:
        tables["processing/running"] = {
            "running_speed/data": session.running["velocity"],
            "running_speed/timestamps": session.running["start_time"],
            "running_speed_end_times/timestamps": session.running["end_time"],
        }
    if session.pupil is not None:
        tables["processing/eye_tracking/pupil_ellipse_fits"] = session.pupil
        tables["processing/raw_gaze_mapping/eye_area"] = session.pupil[["timestamps"]]

    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.attrs["nwb_version"] = "2.2.2"
        file["identifier"], file["general/stimulus"] = str(session.id), session.session_type
        file.create_dataset("units/spike_times", data=np.concatenate(trains), **spike_storage)
        for group, table in tables.items():
            for name, column in table.items():
                values = np.asarray(column)
                is_text = values.dtype.kind in "OU"
                file[f"{group}/{name}"] = values.astype(h5py.string_dtype()) if is_text else values
    return path


class Bucket(ThreadingHTTPServer):
    """Answers range requests as S3 does, and keeps count.

    fault: called with the key and first byte of each request. It returns None, an HTTP status,
        or "drop", "stall" or "ignore range".
    latency: seconds before each reply.
    log: the key and the number of bytes of each reply.
    """

    def __init__(self, folder, fault, latency):
        super().__init__(("127.0.0.1", 0), _Reply)
        self.folder, self.fault, self.latency = folder, fault, latency
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.log = []
        self.closing = threading.Event()

    def bytes_sent(self, suffix=""):
        return sum(size for key, size in self.log if key.endswith(suffix))


class _Reply(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        key = self.path.lstrip("/")
        path = self.server.folder / key
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        fault = self.server.fault(key, int(asked[1]) if asked else 0)
        self.server.closing.wait(self.server.latency)
        if isinstance(fault, int) or not path.is_file():
            self.server.log.append((key, 0))
            self.send_error(fault if isinstance(fault, int) else 404)
            return
        status = path.stat()
        start, stop = 0, status.st_size
        if asked and fault != "ignore range":
            start, stop = int(asked[1]), min(int(asked[2]) + 1, stop)
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {start}-{stop - 1}/{status.st_size}")
        else:
            self.send_response(200)
        self.send_header("Content-Length", str(stop - start))
        self.send_header("ETag", f'"{status.st_mtime_ns}"')
        self.end_headers()
        self.close_connection = fault in ("drop", "stall")
        size = (stop - start) // 2 if self.close_connection else stop - start
        self.server.log.append((key, size))
        if size:
            with path.open("rb") as file:
                self.connection.sendfile(file, start, size)
        if fault == "stall":
            self.server.closing.wait()

    def log_message(self, *_):
        pass


@contextmanager
def serve(folder, fault=lambda key, start: None, latency=0.0):
    """Serve `folder` on 127.0.0.1, and yield the `Bucket`."""
    with Bucket(folder, fault, latency) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
