"""Move a project on to the installed release, in one commit that keeps all that is the user's."""

import shutil
from io import BytesIO
from pathlib import Path

from packaging.version import Version
from ruamel.yaml import YAML

from .. import __version__
from ..util.errors import InputError
from ..util.files import atomic
from .params import load_params, read_yaml
from .project import CREATED, STAGES, commit, git, release_files, stages_digest
from .release import PIN, installed, pinned, source_digest

UPGRADED = "Upgrade spikesight to"
# Release 0.1.0 wrote no pin, and copied its code into each project.
COPIED_CODE = "src/spikesight"
FIRST_RELEASE = {"version": "0.1.0", "code": "303f6b8b1f7da4bf", "stages": "446e014514d4fdec"}


def upgrade_project(folder: Path) -> str:
    """Says what was done."""
    release = _release_of(folder)
    if installed().items() <= release.items():
        return f"{folder} is already at this release, {__version__}."
    if Version(release["version"]) > Version(__version__):
        raise InputError(
            f"{folder} was made by release {release['version']}, and {__version__} is installed. "
            "Install the later one."
        )
    load_params(folder / "params.yaml")
    files = release_files()
    files["dvc.yaml"] = _with_own_stages(folder / "dvc.yaml", files["dvc.yaml"], release)
    kept = [name for name in files if name not in ("dvc.yaml", PIN) and _is_edited(folder, name)]
    files = {name: content for name, content in files.items() if name not in kept}
    removed = [COPIED_CODE] if release is FIRST_RELEASE else []
    if git(folder, "status", "--porcelain", "--", "dvc.yaml", PIN, *removed):
        raise InputError(
            f"{folder} has changes to dvc.yaml or its code. Commit or undo them first."
        )

    paths, new = [*files, *removed], [name for name in files if not (folder / name).exists()]
    try:
        for name, content in files.items():
            with atomic(folder / name) as partial:
                partial.write_bytes(content)
        for name in removed:
            shutil.rmtree(folder / name)
        git(folder, "add", "--all", "--force", "--", *paths)
        commit(folder, f"{UPGRADED} {__version__}", *paths)
    except BaseException:
        git(folder, "reset", "--quiet", "--", *paths)
        for name in new:
            (folder / name).unlink(missing_ok=True)
        git(folder, "checkout", "--", *(name for name in paths if name not in new))
        raise
    text = f"Upgraded {folder} from {release['version']} to {__version__}, in one commit."
    if kept:
        text += f" These have your own changes, and were left alone: {', '.join(kept)}."
    return f"{text}\nThe results are still the earlier release's. `dvc repro` makes them again."


def _release_of(folder: Path) -> dict[str, str]:
    if (folder / PIN).exists():
        return pinned(folder)
    if not ((folder / COPIED_CODE).is_dir() and (folder / "requirements.txt").exists()):
        raise InputError(f"{folder} is not a project from `spikesight init`. Check the path.")
    if source_digest(folder / COPIED_CODE) != FIRST_RELEASE["code"]:
        first = git(folder, "rev-list", "--max-parents=0", "HEAD").split()[-1]
        edited = git(folder, "diff", "--name-only", first, "--", COPIED_CODE).split()
        edited += git(folder, "ls-files", "--others", "--exclude-standard", COPIED_CODE).split()
        raise InputError(
            f"The code in {folder} was edited ({', '.join(edited) or COPIED_CODE}), and an upgrade "
            "would delete it. Nothing was changed. Keep your edits elsewhere, restore the code "
            f"with `git checkout {first[:7]} -- {COPIED_CODE}`, commit, and upgrade again."
        )
    return FIRST_RELEASE


def _with_own_stages(path: Path, new: bytes, release: dict[str, str]) -> bytes:
    """The project's dvc.yaml, with spikesight's stages replaced by the `new` ones."""
    old = read_yaml(path)
    own = {name: stage for name, stage in old.get("stages", {}).items() if name not in STAGES}
    if "stages" not in old or stages_digest(old) != release["stages"]:
        raise InputError(
            f"spikesight's stages in {path} were edited, and an upgrade would replace them. "
            "Restore them, and put your changes in stages of your own."
        )
    if any(copied in str(own) for copied in (COPIED_CODE, "src.spikesight")):
        raise InputError(
            f"Your own stages in {path} use {COPIED_CODE}, which an upgrade removes. Have them "
            "import the installed `spikesight`."
        )
    yaml, text = YAML(), BytesIO()
    yaml.width = 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    pipeline, ours = yaml.load(path), yaml.load(new)
    pipeline["stages"].update(ours["stages"])
    if pipeline == ours:
        return new
    yaml.dump(pipeline, text)
    return text.getvalue()


def _is_edited(folder: Path, name: str) -> bool:
    """Whether anything but `init` or `upgrade` has changed or removed the file."""
    last = git(folder, "log", "-1", "--format=%s", "--", name)
    is_dirty = git(folder, "status", "--porcelain", "--ignored", "--", name)
    return bool(is_dirty) or not (last == "" or last.startswith((CREATED, UPGRADED)))
