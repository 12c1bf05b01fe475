"""Notice when an input outside `data/` is replaced, without DVC having to hash it.

`ingest` switches this stage on only when there are such inputs. It then runs on every
`dvc repro`, and `ingest` follows if a size or a time of change differs. The switch is among
`ingest`'s dependencies, so no result made from outside inputs is restored while it is off.
"""

import os
from dataclasses import replace
from pathlib import Path

from ..readers.options import PATHS
from ..readers.read import source_files
from ..util.files import write_json
from .params import Params, load_params
from .release import stage

DATA = Path("data")
SWITCH = Path("sources/watch.json")
LISTING = Path("sources/outside.json")

Listing = dict[str, list[int] | None]


def located(path: str) -> str:
    """`dvc exp run --temp` works in a copy of the repository, which has no untracked inputs."""
    given = Path(path).expanduser()
    if _repository() == Path.cwd() or (given.exists() and _is_tracked(given)):
        return str(given)
    return str(_repository() / given)


def portable(path: str | Path) -> str:
    """The same name in the workspace, a temporary experiment and a project that has moved."""
    path, root = Path(path), _repository()
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def listing(params: Params) -> Listing:
    """The size and time of change of each outside input; None if it does not exist."""
    tables = [params.split.test_frames, params.report.hierarchy_table]
    data = params.data.with_paths(located)
    files = source_files(data)
    for own in (data.conditions or {}).values():
        files += source_files(replace(data, **{k: v for k, v in (own or {}).items() if k in PATHS}))
    files += [Path(located(table)) for table in tables if table]
    return {
        portable(file): [file.stat().st_size, file.stat().st_mtime_ns] if file.exists() else None
        for file in files
        if not _is_tracked(file)
    }


def record(outside: Listing, is_on: bool, project: Path = Path()) -> None:
    write_json(project / LISTING, outside)
    write_json(project / SWITCH, {"watched": ["inputs"] * is_on})


def _repository() -> Path:
    return Path(os.environ.get("DVC_ROOT", ".")).resolve()


def _is_tracked(path: Path) -> bool:
    return path.resolve().is_relative_to(Path.cwd() / DATA)


if __name__ == "__main__":
    with stage():
        write_json(LISTING, listing(load_params()))
