"""Make a git and DVC project from the same files as spikesight's own repository."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import requires, version
from pathlib import Path
from typing import Any

from ..data.framing import Framing
from ..readers import read_options
from ..readers.options import DataOptions
from ..util.errors import InputError
from ..util.files import PathLike
from ..util.validation import validated
from . import watch
from .new_params import adapted_params

PACKAGE = Path(__file__).parent
# A wheel carries the repository's files inside the package; pyproject.toml lists them.
PACKED = PACKAGE / "template"
TEMPLATE = PACKED if PACKED.is_dir() else PACKAGE.parents[1]
PIPELINE_FILES = (
    *("dvc.yaml", "params.yaml", "presets", "docs"),
    *(".dvc/config", ".dvc/plots", ".dvc/.gitignore", ".dvcignore", ".gitattributes", ".gitignore"),
)

README = """\
# Movie reconstruction from spikes

Made by `spikesight init`, release {release}. `src/spikesight` is a copy of that release. The
pipeline runs this copy, so the code is versioned with its results.

```sh
pip install -r requirements.txt  # on another machine, with Python 3.11 or later
dvc repro                        # then open report/index.html
git add -A && git commit -m "Record the results"
```

`params.yaml` names the inputs and holds every setting. [docs/pipeline.md](docs/pipeline.md)
explains the stages, and how to run and compare experiments.
"""
DATA_README = """\
DVC tracks the contents of every file in this folder. Inputs elsewhere are only watched, by size
and time of change. [Versioning your data](../docs/guides/versioning-your-data.md) moves them here.
"""
DATA_DVC = "outs:\n- path: data\n  hash: md5\n  cache: false\n"


def create_project(folder: PathLike, data: Mapping[str, Any] | None = None) -> Path:
    """Fill a new or empty folder. `data` is that section of params.yaml; None is the example."""
    folder = Path(folder).expanduser()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder. Name a new one.")
    if not shutil.which("git"):
        raise InputError("A DVC project needs git, which is not on the PATH. Install it.")

    copied, written = [*PIPELINE_FILES], {"data.dvc": DATA_DVC}
    if data is None:
        copied.append("data")
    else:
        options = validated(DataOptions, data)
        recording = read_options(options).reframed(Framing())
        written["data/README.md"] = DATA_README
        written["params.yaml"] = adapted_params(
            (TEMPLATE / "params.yaml").read_text(encoding="utf-8"),
            options.with_paths(lambda path: _seen_from(folder, Path(path))),
            recording,
        )
    written["README.md"] = README.format(release=version("spikesight"))
    written["requirements.txt"] = _requirements()

    with _all_or_nothing(folder):
        _copy(PACKAGE, folder / "src" / "spikesight")
        for name in copied:
            _copy(TEMPLATE / name, folder / name)
        for name, text in written.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8", newline="\n")
        watch.record({}, is_on=data is not None, project=folder)
        _commit(folder)
    return folder


def has_git_identity(folder: Path) -> bool:
    return all(
        subprocess.run(["git", "config", name], cwd=folder, capture_output=True).stdout.strip()
        for name in ("user.name", "user.email")
    )


def _seen_from(folder: Path, path: Path) -> str:
    """A relative path stays relative, so that the project and its inputs can move together."""
    if path.is_absolute():
        return path.as_posix()
    # The last name is kept even if it is a link, because its suffix tells the format.
    return Path(os.path.relpath(path.parent.resolve() / path.name, folder.resolve())).as_posix()


def _requirements() -> str:
    needed = [line for line in requires("spikesight") or [] if "extra ==" not in line]
    names = [re.split(r"[^\w.-]", line)[0] for line in needed]
    pins = [f"{name}=={version(name).partition('+')[0]}\n" for name in names]
    return "".join(["# The versions installed when this project was made.\n", *pins])


@contextmanager
def _all_or_nothing(folder: Path) -> Iterator[None]:
    """Create the folder if need be, and undo everything on failure."""
    whole = folder.resolve()
    new = [path for path in (whole, *whole.parents) if not path.exists()]
    try:
        whole.mkdir(parents=True, exist_ok=True)
        yield
    except BaseException:
        for path in new[-1:] or list(whole.iterdir()):
            if path.is_dir():
                shutil.rmtree(path)
            elif path.exists():
                path.unlink()
        raise


def _copy(source: Path, target: Path) -> None:
    """Contents only: an installation may be read-only, and the project must not be."""
    if source.is_dir():
        for child in source.iterdir():
            if child != PACKED and child.name != "__pycache__":
                _copy(child, target / child.name)
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)


def _commit(folder: Path) -> None:
    """Experiments need a commit to start from."""

    def git(*arguments: str) -> None:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise InputError(f"git could not set up {folder}. It said: {done.stderr.strip()}")

    git("init")
    git("add", "--all", "--force")  # whatever the user's own ignore rules say
    author = [] if has_git_identity(folder) else ["-c", "user.name=spikesight", "-c", "user.email="]
    git(*author, "commit", "--message", "Create the project")
