import argparse
import itertools
import os
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from spikesight.cli import download as command
from spikesight.readers.allen import remote
from spikesight.readers.allen.cache import is_allen
from spikesight.readers.allen.downloading import download
from spikesight.readers.allen.options import AllenOptions
from spikesight.readers.allen.reading import read_allen
from spikesight.util.errors import InputError

from .bucket import SESSIONS, nwb_path, serve, write_cache, write_nwb
from .planted import MOVIE_ONE


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(remote, "PAUSES", (0, 0, 0))
    monkeypatch.setattr(remote, "BLOCK_BYTES", 2**13)
    monkeypatch.setattr(remote, "PIECE_BYTES", 2**18)


@pytest.fixture
def sessions(folder):
    return write_cache(folder, n_frames=24, edit=lambda session: session.spoil(5, 9, "probeB"))


@pytest.fixture
def local(tmp_path):
    return tmp_path / "local"


def options(server, **changes):
    return AllenOptions(download=True, base_url=server.url, **changes)


def assert_reads_like(local, folder, **settings):
    fetched, original = (read_allen(path, AllenOptions(), **settings) for path in (local, folder))
    np.testing.assert_array_equal(fetched.counts, original.counts)
    np.testing.assert_array_equal(fetched.mean_counts(), original.mean_counts())
    np.testing.assert_array_equal(fetched.movie, original.movie)
    np.testing.assert_equal(fetched.behaviour, original.behaviour)
    pd.testing.assert_frame_equal(fetched.units, original.units)
    assert not list(local.rglob("*.part"))


def after(n, fault, suffix=".nwb"):
    """A fault that strikes every request for such files but the first `n`."""
    counter = itertools.count()
    return lambda key, start: fault if key.endswith(suffix) and next(counter) >= n else None


def test_ranges_fetch_a_fraction_and_then_no_server_is_needed(folder, sessions, local, capsys):
    with serve(folder) as server:
        recording = read_allen(local, options(server))
        requests = len(server.log)
        np.testing.assert_array_equal(read_allen(local, options(server)).counts, recording.counts)
        assert len(server.log) == requests
    assert is_allen(local)
    assert_reads_like(local, folder)
    assert server.bytes_sent(".nwb") < nwb_path(folder, SESSIONS[0]).stat().st_size / 10
    assert not {"units.csv", "natural_movie_templates/natural_movie_1.h5"} & dict(server.log).keys()
    assert re.search(r"Fetching [\d.]+kB .*movie_three in 2 new", capsys.readouterr().out)


def test_whole_files_are_identical_and_their_size_is_announced(folder, sessions, local, capsys):
    with serve(folder) as server:
        download(local, options(server, whole_files=True))
    for path in local.rglob("[!.]*.*"):
        assert path.read_bytes() == (folder / path.relative_to(local)).read_bytes()
    announced = re.search(r"Fetching ([\d.]+)MB", capsys.readouterr().out)
    assert float(announced[1]) * 1e6 == pytest.approx(server.bytes_sent(), rel=0.01)
    assert_reads_like(local, folder)


def test_other_units_are_fetched_when_wanted_and_never_read_as_silent(folder, sessions, local):
    with serve(folder) as server:
        download(local, options(server), areas=["VISp"])
        with pytest.raises(InputError, match=r"lacks 6 of the units.*download: true"):
            read_allen(local, AllenOptions(), areas=["CA1"])
        download(local, options(server), areas=["CA1"])
        assert_reads_like(local, folder)
        server.log.clear()
        download(local, options(server), stimulus=MOVIE_ONE)
    assert set(dict(server.log)) == {"natural_movie_templates/natural_movie_1.h5"}
    assert_reads_like(local, folder, stimulus=MOVIE_ONE)


@pytest.mark.parametrize("fault", ["drop", "stall", 503])
@pytest.mark.parametrize("whole_files", [False, True])
def test_passing_faults_are_ridden_out(folder, sessions, local, monkeypatch, fault, whole_files):
    monkeypatch.setattr(remote, "TIMEOUT", 0.2)
    counter = itertools.count()
    every = 23 if fault == "stall" else 5
    with serve(folder, lambda *_: None if next(counter) % every else fault) as server:
        download(local, options(server, whole_files=whole_files))
    assert next(counter) > 2 * every
    assert_reads_like(local, folder)


@pytest.mark.parametrize("drops", [False, True])
def test_a_server_that_ignores_ranges_gives_whole_files(folder, sessions, local, capsys, drops):
    def fault(key, start):
        # The second request for a file is the first after its size is known.
        second = [name for name, _ in server.log].count(key) == 1
        return "drop" if drops and second and key.endswith(".nwb") else "ignore range"

    with serve(folder, fault) as server:
        download(local, options(server))
    assert "ignores ranges" in capsys.readouterr().out
    assert nwb_path(local, SESSIONS[0]).read_bytes() == nwb_path(folder, SESSIONS[0]).read_bytes()
    assert_reads_like(local, folder)


def test_chunked_spike_times_are_fetched_as_a_whole_file(folder, sessions, local):
    write_nwb(nwb_path(folder, SESSIONS[0]), sessions[0], compression="gzip")
    with serve(folder) as server:
        download(local, options(server))
    assert [path.name for path in local.rglob("*.nwb")] == ["session_700000001.nwb"]
    assert_reads_like(local, folder)


@pytest.mark.parametrize("replaced", [False, True])
def test_a_broken_download_resumes_unless_the_file_changed(folder, sessions, local, replaced):
    source, target = nwb_path(folder, SESSIONS[0]), nwb_path(local, SESSIONS[0])
    settings = {"whole_files": True, "sessions": [SESSIONS[0]]}
    with (
        serve(folder, lambda key, start: 503 if start >= 2**21 else None) as server,
        pytest.raises(InputError, match=r"Gave up on .*700000001.nwb after 4 attempts \(503"),
    ):
        download(local, options(server, **settings))
    assert not target.exists()
    if replaced:
        sessions[0].trains[sessions[0].good[0]] += 0.01
        write_nwb(source, sessions[0])
    with serve(folder) as server:
        download(local, options(server, **settings))
    assert server.bytes_sent() == 1 + source.stat().st_size - (0 if replaced else 2**21)
    assert target.read_bytes() == source.read_bytes()
    assert not list(local.rglob("*.part"))


def test_an_outage_at_any_request_is_an_error_and_the_next_run_finishes(folder, tmp_path):
    write_cache(folder, 24, sessions=SESSIONS[:1], edit=lambda s: s.spoil(5, 9, "probeB"))
    with serve(folder) as server:
        download(tmp_path / "unbroken", options(server))
        n_requests = sum(key.endswith(".nwb") for key, _ in server.log)
    for n in range(n_requests):
        local = tmp_path / f"broken-{n}"
        with serve(folder, after(n, 503)) as server, pytest.raises(InputError, match="Gave up"):
            download(local, options(server))
        with serve(folder) as server:
            download(local, options(server))
        assert_reads_like(local, folder)


def test_a_missing_file_is_named_at_once(folder, sessions, local):
    nwb_path(folder, SESSIONS[1]).unlink()
    with serve(folder) as server, pytest.raises(InputError, match=r"700000002.nwb answered 404"):
        download(local, options(server))
    assert sum(key.endswith("700000002.nwb") for key, _ in server.log) == 1


def test_a_server_that_stops_honouring_ranges_is_not_believed(folder, sessions, local):
    with (
        serve(folder, after(3, "ignore range")) as server,
        pytest.raises(InputError, match="other bytes"),
    ):
        download(local, options(server))


def test_truncated_sessions_are_errors_and_nothing_is_deleted(folder, sessions, local):
    shutil.copytree(folder, local)
    os.truncate(nwb_path(local, SESSIONS[0]), 5000)
    os.truncate(nwb_path(folder, SESSIONS[1]), 5000)
    with serve(folder) as server:
        with pytest.raises(InputError, match=r"local.*700000001.nwb is truncated"):
            read_allen(local, options(server))
        with pytest.raises(InputError, match=r"http.*700000002.nwb is truncated"):
            read_allen(local / "new", options(server))
    assert nwb_path(local, SESSIONS[0]).stat().st_size == 5000


def test_mistakes_are_caught_before_any_spike_is_fetched(folder, sessions, local, monkeypatch):
    with serve(folder) as server:
        with pytest.raises(InputError, match="'V1'"):
            download(local, options(server), areas=["V1"])
        with pytest.raises(InputError, match="has no natural_movie_one_more_repeats"):
            download(local, options(server), stimulus="natural_movie_one_more_repeats")
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
        with pytest.raises(InputError, match=r"1.00kB free"):
            download(local, options(server))
    assert not list(local.glob("session_*"))


def test_the_command_passes_its_options_on(folder, sessions, local):
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    with serve(folder) as server:
        words = (
            f"--base-url {server.url} --session {SESSIONS[1]} --area VISp --stimulus {MOVIE_ONE}"
        )
        looser = ["--amplitude-cutoff-maximum", "0.2"]
        command.run(parser.parse_args([str(local), *words.split(), *looser]))
    chosen = AllenOptions(sessions=[SESSIONS[1]], amplitude_cutoff_maximum=0.2)
    recording = read_allen(local, chosen, stimulus=MOVIE_ONE, areas=["VISp"])
    assert recording.counts.shape == (4, 6, 7)
    assert [path.name for path in local.glob("session_*")] == ["session_700000002"]


@pytest.mark.parametrize("pattern", ["session_*/*.nwb", "natural_movie_templates/*3.h5"])
def test_a_cache_with_a_truncated_file_is_not_complete(folder, sessions, local, pattern):
    shutil.copytree(folder, local)
    path = min(local.glob(pattern))
    os.truncate(path, path.stat().st_size // 2)
    with serve(folder) as server, pytest.raises(InputError, match=f"{path.name} is truncated"):
        download(local, options(server))
