"""Fetch a session of macaque V4 responses to photographs, and save it as a recording.

The data are those of Cowley, Stan, Pillow and Smith 2023, "Compact deep neural network models of
visual cortex", from their repository at a fixed commit.
"""

import hashlib
import io
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import requests
from PIL import Image

from ..data.recording import Recording
from ..data.validity import Validity
from ..util.errors import InputError
from .allen.remote import RemoteFile

REPOSITORY = (
    "https://raw.githubusercontent.com/cowleygroup/V4_compact_models/"
    "f4552ad9d34a466ebc66658f72a08a8e5038f1cf/"
)
# Each session's folder of responses, and the SHA-256 of its pictures and of its responses.
SESSIONS = {
    201025: (
        "responses_repeat_averaged",
        "3abb63679107665eab7220bdeaf7863832a1df943bf3d7792501f5082a55b2e8",
        "f729f3dc0d29aa38bd380c0da9e39aba916f9e2580949929b65d1714e7217a8a",
    ),
    190923: (
        "responses_repeat_averaged",
        "e99a4df1c7476bdc4d565ff4408bc421976ecc3a22c41af6bfd0cfbddb508c0c",
        "741672d36541ce39930c8a3b5bd1cfd33c187aa47b1549c9c5569bc21aa97a28",
    ),
    210325: (
        "responses_raw",
        "992774eca3508a2ad01accb1a31f5f3e3d90248c49f4eec314f2a915a263e454",
        "4008dbbf31a47d9b1b8d8da609f4a7a3433c7071f0e45c611c220b217dd75b76",
    ),
}
DEFAULT_SESSION = 201025
MAX_BYTES = 2**26


def download_v4(folder: Path, session: int = DEFAULT_SESSION, base_url: str = REPOSITORY) -> Path:
    """Write `v4_<session>.npz` to `folder`, unless it is there, and return its path."""
    if session not in SESSIONS:
        raise InputError(f"There is no V4 session {session}. Choose from {sorted(SESSIONS)}.")
    path = folder / f"v4_{session}.npz"
    if path.exists():
        Recording.load(path)  # so that a damaged file is not called complete
        return path
    kind, *digests = SESSIONS[session]
    names = f"images/images_{session}.zip", f"{kind}/responses_{session}.npy"
    with requests.Session() as client:
        pictures, responses = (
            _fetch(client, f"{base_url.rstrip('/')}/data_V4_responses/{name}", digest)
            for name, digest in zip(names, digests, strict=True)
        )
    with zipfile.ZipFile(pictures) as archive:
        files = sorted(name for name in archive.namelist() if name.endswith(".jpg"))
        images = (Image.open(archive.open(name)) for name in files)
        movie = np.stack([np.asarray(image.convert("L")) for image in images])
    # Stored as (units, pictures), or with a last axis of trials that is padded with NaN.
    counts = np.atleast_3d(np.load(responses)).T.astype(np.float32, order="C")
    recorded = ~np.isnan(counts)
    Recording(
        np.nan_to_num(counts),
        pd.DataFrame({"area": ["V4"] * counts.shape[2]}).rename_axis("unit_id"),
        movie,
        None if recorded.all() else Validity.per_unit(recorded),
        still_images=True,
        provenance={"source": f"Cowley et al. 2023, session {session}", "repository": REPOSITORY},
    ).save(path)
    return path


def _fetch(client: requests.Session, url: str, digest: str) -> io.BytesIO:
    file = RemoteFile.find(client, url)
    content = file.read((0, min(file.size, MAX_BYTES)))
    if hashlib.sha256(content).hexdigest() != digest:
        raise InputError(f"{url} is not the file that was published. Check the base URL.")
    return io.BytesIO(content)
