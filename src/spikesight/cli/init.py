"""Create a DVC project, with the example or with your own files."""

import shlex
from argparse import ArgumentParser, Namespace

from ..util.errors import InputError
from . import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a new or empty folder")
    parser.add_argument(
        "--preset", choices=["paper", "v4"], help="the paper on Allen's data, or macaque V4"
    )
    options.add_recording(parser, required=False)


def run(arguments: Namespace) -> None:
    from ..pipeline.project import create_project, has_git_identity

    keywords, paths = options.recording_keywords(arguments), arguments.recording
    if arguments.preset and (paths or any(keywords.values())):
        raise InputError("The preset names its own data. Leave out either it or the recording.")
    if paths:
        data = {"recording": paths[0] if len(paths) == 1 else paths, **keywords}
        contents = "your recording, which stays where it is"
    elif any(keywords.values()):
        raise InputError("The options describe a recording, but none is named. Name it after DIR.")
    else:
        data, contents = (
            None,
            f"the preset `{arguments.preset}`" if arguments.preset else "the simulated example",
        )
    folder = create_project(arguments.folder, data, arguments.preset)

    print(f"Created a project for {contents}. Look over params.yaml, and run:\n")
    print(f"  cd {shlex.quote(str(folder))}")
    if arguments.preset == "v4":
        print("  spikesight download --v4 downloads")
    print("  dvc repro\n\nThen open report/index.html.")
    if not has_git_identity(folder):
        print(
            "\nGit needs to know you before you commit:\n\n"
            '  git config --global user.name "Your Name"\n'
            "  git config --global user.email you@example.org"
        )
