import pytest

from .bucket import write_cache


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.setenv("SPIKESIGHT_SCRATCH", str(tmp_path / "scratch"))
    monkeypatch.setenv("SPIKESIGHT_WORKERS", "1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "scratch"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "bucket"


@pytest.fixture
def sessions(folder):
    """Two flawless sessions of four repeats of 24 frames, written to `folder`."""
    return write_cache(folder, n_frames=24)
