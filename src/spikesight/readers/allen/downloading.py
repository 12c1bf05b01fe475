"""Fetch what a cache lacks from Allen's public bucket. Files already there are left alone."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import requests
from filelock import FileLock
from tqdm import tqdm

from ...util.errors import InputError
from ...util.files import PathLike, atomic
from . import nwb
from .cache import Cache, Stimulus, check_stimulus, read_tuning
from .counting import choose_stimuli
from .options import AllenOptions
from .remote import PIECE_BYTES, RangeReader, RemoteFile, Span, spool, spool_path
from .templates import read_template
from .units import check_areas, choose_units


@dataclass(eq=False)
class _WholeFile:
    file: RemoteFile
    target: Path

    @property
    def spans(self) -> list[Span]:
        return [(0, self.file.size)]

    @property
    def remaining(self) -> int:
        """Bytes still to fetch."""
        path = spool_path(self.file, self.spans, self.target)
        done = path.stat().st_size if path.exists() else 0
        return sum(stop - start for start, stop in self.spans) - done

    def finish(self, spooled: Path, advance: Callable[[int], Any]) -> None:
        spooled.replace(self.target)


@dataclass(eq=False)
class _Tables(_WholeFile):
    """The tables of a session that its extract lacks. The spike times there are kept."""

    reader: RangeReader
    tables: dict[str, int]  # the bytes of each dataset

    @property
    def spans(self) -> list[Span]:
        return []

    @property
    def remaining(self) -> int:
        return super().remaining + sum(self.tables.values())

    def finish(self, spooled: Path, advance: Callable[[int], Any]) -> None:
        with _opened(self.reader) as session:
            tables = {name: _load(session[name]) for name in self.tables}
        with atomic(self.target) as partial:
            self.write_spikes(spooled, partial)
            with h5py.File(partial, "r+") as extract:
                extract.update(tables)
        self.reader.blocks.clear()
        advance(sum(self.tables.values()))

    def write_spikes(self, spooled: Path, partial: Path) -> None:
        shutil.copyfile(self.target, partial)


@dataclass(eq=False)
class _Extract(_Tables):
    """A session's tables and some units' spike times, without amplitudes or waveforms."""

    wanted: np.ndarray  # for each row of the unit table
    offsets: np.ndarray  # see `nwb.spike_offsets`
    address: int  # of the first spike time
    dtype: np.dtype

    @property
    def spans(self) -> list[Span]:
        """One for each run of wanted units."""
        edges = np.flatnonzero(np.diff(self.wanted, prepend=False, append=False))
        places = (self.address + self.offsets[edges] * self.dtype.itemsize).tolist()
        return list(zip(places[::2], places[1::2], strict=True))

    def write_spikes(self, spooled: Path, partial: Path) -> None:
        with h5py.File(partial, "w") as extract:
            ends = np.cumsum(np.diff(self.offsets) * self.wanted)
            extract[nwb.SPIKE_INDEX], extract[nwb.FETCHED] = ends, self.wanted
            times = extract.create_dataset(nwb.SPIKE_TIMES, (ends[-1],), self.dtype)
            with spooled.open("rb") as source:
                for first in range(0, len(times), PIECE_BYTES):
                    piece = np.fromfile(source, self.dtype, min(PIECE_BYTES, len(times) - first))
                    times[first : first + len(piece)] = piece


def download(
    folder: PathLike,
    options: AllenOptions,
    *,
    stimulus: Stimulus = None,
    areas: Sequence[str] | None = None,
) -> None:
    """Complete the cache in `folder` for these sessions, units and stimuli.

    A cache that is already complete is not written to, and the server is not contacted.
    """
    stimuli = check_stimulus(stimulus)
    cache = Cache(Path(folder))
    if all(table.exists() for table in cache.tables):
        needs = _Needs(cache, options, stimuli, areas)
        if not needs.files and not needs.sessions:
            return
    cache.folder.mkdir(parents=True, exist_ok=True)
    # Experiments that run side by side share the cache.
    with FileLock(cache.folder / ".download.lock"), requests.Session() as client:

        def find(path: Path) -> _WholeFile:
            key = path.relative_to(cache.folder).as_posix()
            return _WholeFile(
                RemoteFile.find(client, f"{options.base_url.rstrip('/')}/{key}"), path
            )

        _fetch([find(path) for path in cache.tables if not path.exists()], "Allen's tables", cache)
        needs = _Needs(cache, options, stimuli, areas)
        transfers = [find(path) for path in needs.files]
        for session in tqdm(needs.sessions, "Looking into sessions", unit="session", disable=None):
            transfers.append(needs.narrow(find(cache.whole_file(session)), session))
        purpose = f"{', '.join(needs.stimuli)} in {len(needs.sessions)} new session(s)"
        _fetch(transfers, purpose, cache)


class _Needs:
    """The small files and the sessions that a cache with its tables still lacks."""

    def __init__(
        self,
        cache: Cache,
        options: AllenOptions,
        stimuli: Sequence[str],
        areas: Sequence[str] | None,
    ) -> None:
        self.cache, self.options, self.areas = cache, options, areas
        self.channels = cache.channels()
        if self.channels is not None:
            check_areas(areas, set(self.channels["area"].dropna()))
        chosen = cache.sessions(options)
        only_movie_one = set(chosen.values()) == {"functional_connectivity"}
        default = "natural_movie_one_more_repeats" if only_movie_one else "natural_movie_three"
        self.stimuli = stimuli or [default]
        files = [path for stimulus in self.stimuli for path in cache.templates(stimulus)]
        files += map(cache.metrics_file, chosen, chosen.values())
        self.files = [path for path in files if not path.exists()]
        # Opening a file shows whether an earlier download of it was cut short.
        for path in set(files) - set(self.files):
            (read_tuning if path.suffix == ".csv" else read_template)(path)
        self.held: dict[int, pd.Index] = {}
        self.without_scenes: set[int] = set()  # extracts that lack nothing else
        self.sessions = [session for session in chosen if not self._is_complete(session)]

    def _units(self, file: h5py.File) -> pd.DataFrame:
        return choose_units(nwb.units(file), self.channels, self.options, self.areas)[0]

    def _is_complete(self, session: int) -> bool:
        if self.cache.whole_file(session).exists():
            with nwb.opened(self.cache.whole_file(session)):
                return True
        if self.options.whole_files or not self.cache.extract(session).exists():
            return False
        with nwb.opened(self.cache.extract(session)) as file:
            units = self._units(file)
            lacks_scenes = nwb.SCENES in self.stimuli and nwb.lacks_scenes(file)
        self.held[session] = units.index[units["fetched"]]
        has_units = bool(units.loc[units["chosen"], "fetched"].all())
        if has_units and lacks_scenes:
            self.without_scenes.add(session)
        return has_units and not lacks_scenes

    def narrow(self, whole: _WholeFile, session: int) -> _WholeFile:
        """Only the wanted part of a session, if the server and the file allow it."""
        if self.options.whole_files:
            return whole
        if not whole.file.serves_ranges:
            tqdm.write(f"The server ignores ranges, so all of {whole.target.name} is needed.")
            return whole
        reader = RangeReader(whole.file)
        with _opened(reader) as file:
            choose_stimuli(whole.file.url, nwb.stimuli(file), self.stimuli)
            tables = {name: file[name].nbytes for name in nwb.datasets_used(file)}
            if session in self.without_scenes:
                tables = {name: size for name, size in tables.items() if nwb.SCENES in name}
                return _Tables(whole.file, self.cache.extract(session), reader, tables)
            times = file[nwb.SPIKE_TIMES]
            if (address := times.id.get_offset()) is None:
                tqdm.write(f"{whole.target.name} stores spikes in chunks, so all of it is needed.")
                return whole
            units = self._units(file)
            # Units fetched for earlier settings stay, so that going back needs no download.
            wanted = units["chosen"].to_numpy() | units.index.isin(self.held.get(session, []))
            return _Extract(
                file=whole.file,
                target=self.cache.extract(session),
                reader=reader,
                tables=tables,
                wanted=wanted,
                offsets=nwb.spike_offsets(file),
                address=address,
                dtype=times.dtype,
            )


@contextmanager
def _opened(reader: RangeReader) -> Iterator[h5py.File]:
    with reader.checked(), nwb.opened(reader, reader.file.url) as file:
        yield file


def _load(dataset: h5py.Dataset) -> np.ndarray:
    """With the type's metadata, by which h5py knows text from other objects."""
    return np.asarray(dataset[()], dataset.dtype)


def _fetch(transfers: Sequence[_WholeFile], purpose: str, cache: Cache) -> None:
    if not transfers:
        return
    sizes = [transfer.remaining for transfer in transfers]
    total = tqdm.format_sizeof(sum(sizes), "B")
    # An extract is on disk twice while it is being finished.
    if sum(sizes) + max(sizes) > (free := shutil.disk_usage(cache.folder).free):
        raise InputError(
            f"The download is {total}, and {cache.folder} has {tqdm.format_sizeof(free, 'B')} "
            "free. Choose another folder, or fewer sessions or areas."
        )
    print(f"Fetching {total} into {cache.folder}: {purpose}.", flush=True)
    with tqdm(total=sum(sizes), unit="B", unit_scale=True, disable=None) as bar:
        for transfer in transfers:
            target = transfer.target
            transfer.finish(spool(transfer.file, transfer.spans, target, bar.update), bar.update)
            for leftover in target.parent.glob(f".{target.name}.*.part"):
                leftover.unlink()
