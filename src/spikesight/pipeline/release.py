"""Which release of spikesight a project is pinned to, and the check that it is the one running."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .. import __version__
from ..util.errors import InputError, plain_errors
from ..util.fingerprint import PACKAGE
from ..util.workers import all_threads

PIN = "spikesight.json"


def source_digest(package: Path) -> str:
    """Tells apart two commits that have one version number, whatever their line endings."""
    files = [*package.rglob("*.py"), *package.glob("*/*.html"), *package.glob("*/*.jinja")]
    digest = hashlib.sha256()
    for name in sorted(path.relative_to(package).as_posix() for path in files):
        digest.update(name.encode() + (package / name).read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:16]


def installed() -> dict[str, str]:
    return {"version": __version__, "code": source_digest(PACKAGE)}


def pinned(project: Path) -> dict[str, str]:
    try:
        pin = json.loads((project / PIN).read_bytes())
        return {name: pin[name] for name in ("version", "code", "stages")}
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{project / PIN} is damaged. Restore it with `git checkout {PIN}`."
        ) from None


@contextmanager
def stage() -> Iterator[None]:
    """Run a stage, unless it would mix another release's results into a project's."""
    with plain_errors(), all_threads():
        if Path(PIN).exists() and not installed().items() <= (pin := pinned(Path())).items():
            made, running = (
                "{version} ({code})".format(**release) for release in (pin, installed())
            )
            raise InputError(
                f"This project was made by release {made}, and {running} is installed. Install "
                "that release, or move the project on with `spikesight upgrade .`"
            )
        yield
