"""Read files, and parts of files, from a web server over a connection that may fail."""

import hashlib
import io
import re
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import requests

from ...util.errors import InputError

TIMEOUT = 60.0  # seconds of silence
PAUSES = (1.0, 2.0, 4.0, 8.0, 16.0, 32.0)  # seconds before each further attempt
CONNECTIONS = 8
PIECE_BYTES = 2**23
BLOCK_BYTES = 2**18  # HDF5 reads its metadata in crumbs, which lie close together

Span = tuple[int, int]  # the first byte, and the one after the last


class Attempts:
    """Turns a failure that may pass into a pause, until the pauses run out."""

    def __init__(self, url: str) -> None:
        self.url, self.failures = url, 0

    @contextmanager
    def another(self) -> Iterator[None]:
        try:
            yield
        except requests.RequestException as error:
            if self.failures == len(PAUSES):
                raise InputError(
                    f"Gave up on {self.url} after {self.failures + 1} attempts ({error}). Check "
                    "the connection and run again: the download resumes where it stopped."
                ) from None
            time.sleep(PAUSES[self.failures])
            self.failures += 1


@dataclass(frozen=True)
class RemoteFile:
    client: requests.Session
    url: str
    size: int
    version: str
    serves_ranges: bool

    @classmethod
    def find(cls, client: requests.Session, url: str) -> "RemoteFile":
        """Ask for the first byte, which shows the size and whether ranges are honoured."""
        attempts = Attempts(url)
        while True:
            with attempts.another(), _get(client, url, (0, 1)) as response:
                if response.status_code == 206:
                    _ = response.content  # a finished connection can be used again
                return cls(client, url, *_identity(response), response.status_code == 206)

    def stream(self, span: Span) -> Iterator[bytes]:
        """The bytes of `span`, picking up after each failure where it struck."""
        position, stop = span
        attempts = Attempts(self.url)
        while position < stop:
            with attempts.another(), _get(self.client, self.url, (position, stop)) as response:
                skip = position - self._first_byte(response, position)
                for received in response.iter_content(2**16):
                    chunk, skip = received[skip:][: stop - position], max(skip - len(received), 0)
                    if chunk:
                        position += len(chunk)
                        attempts.failures = 0
                        yield chunk
                if position < stop:
                    raise requests.ConnectionError("the reply ended early")

    def read(self, span: Span) -> bytes:
        return b"".join(self.stream(span))

    def _first_byte(self, response: requests.Response, asked: int) -> int:
        if _identity(response) != (self.size, self.version):
            raise InputError(f"{self.url} changed during the download. Run again.")
        if not self.serves_ranges and response.status_code == 200:
            return 0
        if not response.headers.get("Content-Range", "").startswith(f"bytes {asked}-"):
            raise InputError(f"{self.url} sent other bytes than were asked for. Run again.")
        return asked


def spool(
    file: RemoteFile, spans: Sequence[Span], target: Path, advance: Callable[[int], Any]
) -> Path:
    """Fetch `spans`, end to end, into a hidden file beside `target`, and return its path.

    The file only ever grows, so its length says where an interrupted download resumes.
    """
    path = spool_path(file, spans, target)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as output:
        remaining = _after(spans, output.tell())
        for chunk in _chunks(file, remaining):
            output.write(chunk)
            advance(len(chunk))
    if path.stat().st_size != sum(stop - start for start, stop in spans):
        raise InputError(f"{path} is larger than {file.url}. Delete it and run again.")
    return path


def spool_path(file: RemoteFile, spans: Sequence[Span], target: Path) -> Path:
    """Named after its contents, so that two versions of a file are never spliced."""
    key = hashlib.sha256(repr((file.size, file.version, list(spans))).encode()).hexdigest()
    return target.with_name(f".{target.name}.{key[:16]}.part")


class RangeReader(io.RawIOBase):
    """A remote file that h5py can open."""

    def __init__(self, file: RemoteFile) -> None:
        self.file, self.position = file, 0
        self.blocks: dict[int, bytes] = {}
        self.failure: BaseException | None = None

    def tell(self) -> int:
        return self.position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.position = offset + (0, self.position, self.file.size)[whence]
        return self.position

    def readinto(self, buffer: Any) -> int:
        stop = min(self.position + len(buffer), self.file.size)
        if self.failure is not None:
            raise self.failure
        try:
            content = self._read(self.position, stop) if stop > self.position else b""
        except BaseException as failure:
            self.failure = failure
            raise
        buffer[: len(content)] = content
        self.position += len(content)
        return len(content)

    def _read(self, start: int, stop: int) -> bytes:
        if stop - start > BLOCK_BYTES:
            return self.file.read((start, stop))
        first = start - start % BLOCK_BYTES
        blocks = range(first, stop, BLOCK_BYTES)
        for block in set(blocks) - set(self.blocks):
            self.blocks[block] = self.file.read((block, min(block + BLOCK_BYTES, self.file.size)))
        return b"".join(self.blocks[block] for block in blocks)[start - first : stop - first]

    @contextmanager
    def checked(self) -> Iterator["RangeReader"]:
        """HDF5 can mistake a failed read for an absent table, so failures are raised again."""
        try:
            yield self
        finally:
            # Kept here, its traceback would hold HDF5's objects until Python has shut down.
            failure, self.failure = self.failure, None
            if failure is not None:
                raise failure from None


def _get(client: requests.Session, url: str, span: Span) -> requests.Response:
    headers = {"Range": f"bytes={span[0]}-{span[1] - 1}", "Accept-Encoding": "identity"}
    response = client.get(url, headers=headers, stream=True, timeout=TIMEOUT)
    if not response.ok:
        response.close()
        status = f"{response.status_code} {response.reason}"
        if response.status_code >= 500 or response.status_code in (408, 429):
            raise requests.HTTPError(status)
        raise InputError(f"{url} answered {status}. Check the base URL and the session ids.")
    return response


def _identity(response: requests.Response) -> tuple[int, str]:
    """The size and version of the whole file."""
    headers = response.headers
    size = re.search(r"\d+$", headers.get("Content-Range") or headers.get("Content-Length", ""))
    if size is None:
        raise InputError(f"{response.url} does not state its size. Check the base URL.")
    return int(size[0]), headers.get("ETag") or headers.get("Last-Modified", "")


def _after(spans: Sequence[Span], done: int) -> Iterator[Span]:
    for start, stop in spans:
        if start + done < stop:
            yield start + done, stop
        done = max(done - (stop - start), 0)


def _chunks(file: RemoteFile, spans: Iterator[Span]) -> Iterator[bytes]:
    """The bytes in order, from several requests at a time so that their latencies overlap."""
    if not file.serves_ranges:
        for span in spans:
            yield from file.stream(span)
        return
    pool = ThreadPoolExecutor(CONNECTIONS)
    waiting: deque[Future[bytes]] = deque()
    try:
        for start, stop in spans:
            for first in range(start, stop, PIECE_BYTES):
                waiting.append(pool.submit(file.read, (first, min(first + PIECE_BYTES, stop))))
                if len(waiting) > 3 * CONNECTIONS:
                    yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
