"""Keys for saved work. They cover settings, data and code, so stale work is never reused."""

import hashlib
import json
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

# All that can change a fit's result. A test holds this list to what a study's job imports.
FITTING_CODE = (
    *(
        "anatomy",
        "checkpoint",
        "choices",
        "dataset",
        "decoders",
        "evaluation",
        "fitting",
        "footage",
    ),
    *("framing", "population", "recording", "scores", "settings", "significance", "splits"),
    *("interruption", "likeness", "metrics", "no_spikes", "trials"),
    *("statistics", "studies/jobs", "studies/outcome", "training"),
)
LIBRARIES = ("numpy", "pandas", "scikit-image", "scipy", "torch")


def fingerprint(*parts: Any) -> str:
    """A digest of arrays and JSON values, and of the code that fits."""
    digest = hashlib.sha256(_code_digest())
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"{part.dtype}{part.shape}".encode())
            digest.update(np.ascontiguousarray(part).data)
        else:
            digest.update(json.dumps(part, sort_keys=True).encode())
    return digest.hexdigest()[:32]


@cache
def _code_digest() -> bytes:
    package = Path(__file__).parent
    digest = hashlib.sha256(" ".join(map(version, LIBRARIES)).encode())
    for name in FITTING_CODE:
        for path in sorted((package / name).rglob("*.py")) or [package / f"{name}.py"]:
            digest.update(path.read_bytes())
    return digest.digest()
