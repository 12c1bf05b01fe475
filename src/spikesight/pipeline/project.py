"""Make a git and DVC project, which holds data, parameters and results but no code."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import distribution, requires, version
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from .. import __version__
from ..data.framing import Framing
from ..readers.conditions import read_options
from ..readers.options import DataOptions
from ..util.errors import InputError
from ..util.files import PathLike
from ..util.fingerprint import PACKAGE, fingerprint
from ..util.validation import validated
from . import watch
from .new_params import adapted_params
from .release import PIN, installed

# A wheel carries the repository's files inside the package; pyproject.toml lists them.
TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parents[1]
REFERENCE_FILES = ("presets", "docs", ".dvc/plots")
SETUP_FILES = (".dvc/config", ".dvc/.gitignore", ".dvcignore", ".gitattributes", ".gitignore")
STAGES = ("watch", "ingest", "prepare", "train", "evaluate", "study", "report")
CREATED = "Create the project"

README = f"""\
# Movie reconstruction from spikes

Made by `spikesight init`. `{PIN}` names the release of spikesight that makes the results. The
pipeline stops if another is installed, until `spikesight upgrade .` moves the project on.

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


def create_project(
    folder: PathLike, data: Mapping[str, Any] | None = None, preset: str | None = None
) -> Path:
    """Fill a new or empty folder. `data` is that section of params.yaml; None is the example."""
    folder = Path(folder).expanduser()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder. Name a new one.")

    files = release_files() | _from_template(*SETUP_FILES) | {"data.dvc": DATA_DVC.encode()}
    if preset:
        files["params.yaml"] = files[f"presets/{preset}.yaml"]
    elif data is None:
        files |= _from_template("params.yaml", "data")
    else:
        options = validated(DataOptions, data)
        recording = read_options(options)[0].reframed(Framing())
        paths = options.with_paths(lambda path: _seen_from(folder, Path(path)))
        files["params.yaml"] = adapted_params(paths, recording).encode()
    files.setdefault("data/README.md", DATA_README.encode())

    with _all_or_nothing(folder):
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        watch.record({}, is_on=data is not None, project=folder)
        git(folder, "init")
        git(folder, "add", "--all", "--force")  # whatever the user's own ignore rules say
        commit(folder, CREATED)  # experiments need a commit to start from
    return folder


def release_files() -> dict[str, bytes]:
    """The files of a project that belong to the installed release, by their paths."""
    pipeline = (TEMPLATE / "dvc.yaml").read_text(encoding="utf-8")
    pipeline = re.sub(r"\A(#.*\n)+", "", pipeline).replace("-m src.spikesight", "-m spikesight")
    pipeline = re.sub(r"(?m)^( +- )src/.*\n(?: +- src/.*\n)*", rf"\1{PIN}\n", pipeline)
    pin = installed() | {"stages": stages_digest(YAML(typ="safe").load(pipeline))}
    texts = {
        "dvc.yaml": pipeline,
        PIN: json.dumps(pin, indent=2) + "\n",
        "README.md": README,
        "requirements.txt": _requirements(),
    }
    return _from_template(*REFERENCE_FILES) | {name: text.encode() for name, text in texts.items()}


def stages_digest(pipeline: Mapping[str, Any]) -> str:
    """Of spikesight's stages in dvc.yaml, so that an upgrade can tell if they were edited."""
    return fingerprint([pipeline["stages"].get(name) for name in STAGES])[:16]


def git(folder: Path, *arguments: str) -> str:
    if not shutil.which("git"):
        raise InputError("A DVC project needs git, which is not on the PATH. Install it.")
    done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise InputError(f"git failed in {folder}. It said: {done.stderr.strip()}")
    return done.stdout


def commit(folder: Path, message: str, *paths: str) -> None:
    author = [] if has_git_identity(folder) else ["-c", "user.name=spikesight", "-c", "user.email="]
    git(folder, *author, "commit", "--message", message, "--", *paths)


def has_git_identity(folder: Path) -> bool:
    names = ("user.name", "user.email")
    return all(git(folder, "config", "--default=", name).strip() for name in names)


def _from_template(*names: str) -> dict[str, bytes]:
    paths = (path for name in names for path in (TEMPLATE / name, *(TEMPLATE / name).rglob("*")))
    return {p.relative_to(TEMPLATE).as_posix(): p.read_bytes() for p in paths if p.is_file()}


def _seen_from(folder: Path, path: Path) -> str:
    """A relative path stays relative, so that the project and its inputs can move together."""
    if path.is_absolute():
        return path.as_posix()
    # The last name is kept even if it is a link, because its suffix tells the format.
    return Path(os.path.relpath(path.parent.resolve() / path.name, folder.resolve())).as_posix()


def _requirements() -> str:
    """spikesight is not on PyPI, so it is named only if it came from a git repository."""
    origin = json.loads(distribution("spikesight").read_text("direct_url.json") or "{}")
    own = f"# Also install spikesight {__version__}, from a copy of its repository."
    if "vcs_info" in origin:
        own = f"spikesight @ git+{origin['url']}@{origin['vcs_info']['commit_id']}"
    needed = [line for line in requires("spikesight") or [] if "extra ==" not in line]
    names = [re.split(r"[^\w.-]", line)[0] for line in needed]
    pins = [f"{name}=={version(name).partition('+')[0]}" for name in names]
    return "\n".join(["# The versions that this project was made with.", own, *pins, ""])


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
