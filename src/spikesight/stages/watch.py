"""Notice when an input outside `data/` is replaced, without DVC having to hash it.

`ingest` switches this stage on only when there are such inputs. It then runs on every
`dvc repro`, and `ingest` follows if a size or a time of change differs.
"""

import os
from pathlib import Path

from ..errors import plain_errors
from ..files import write_json
from ..params import Params, load_params
from ..readers import source_files

DATA = Path("data")
SWITCH = Path("sources/watch.json")
LISTING = Path("sources/outside.json")


def located(path: str) -> str:
    """`dvc exp run --temp` works in a copy of the repository, which has no untracked inputs."""
    root, given = Path(os.environ.get("DVC_ROOT", ".")), Path(path).expanduser()
    if root.resolve() == Path.cwd().resolve() or (given.exists() and _is_tracked(given)):
        return str(given)
    return str(root / given)


def _is_tracked(path: Path) -> bool:
    return path.resolve().is_relative_to(Path.cwd().resolve() / DATA)


def listing(params: Params) -> dict[str, list[int] | None]:
    tables = [params.split.test_frames, params.report.hierarchy_table]
    files = source_files(params.data.with_paths(located))
    files += [Path(located(table)) for table in tables if table]
    return {
        file.as_posix(): [file.stat().st_size, file.stat().st_mtime_ns] if file.exists() else None
        for file in files
        if not _is_tracked(file)
    }


def record(outside: dict[str, list[int] | None]) -> None:
    write_json(LISTING, outside)
    write_json(SWITCH, {"watched": ["inputs"] * bool(outside)})


if __name__ == "__main__":
    with plain_errors():
        write_json(LISTING, listing(load_params()))
