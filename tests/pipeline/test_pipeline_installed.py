"""The guides' commands, run from a wheel in an environment outside the checkout."""

import re
import shlex
import sys
import sysconfig
import venv
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pytest
from lab import Session, with_artefacts
from pipeline_support import REPOSITORY, Project, isolated, small_recording, stages_run
from retinas import Retina
from ruamel.yaml import YAML

from spikesight.pipeline.release import source_digest
from spikesight.simulation import make_movie

pytestmark = pytest.mark.slow
# Does what a guide asks of its reader when it shows lines of params.yaml.
EDIT = """
import pathlib, sys
from ruamel.yaml import YAML
path = pathlib.Path("params.yaml")
params = YAML().load(path)
for section, lines in YAML().load(sys.argv[1]).items():
    assert section == "studies" or set(lines) <= set(params[section])
    params[section].update(lines)
YAML().dump(params, path)
"""


def write_lab_files(folder):
    """Simulated cells under light, and then under stimulation that carries no signal."""
    recording, rng = small_recording(), np.random.default_rng(0)
    light = recording.counts.reshape(-1, len(recording.units))
    counts = np.concatenate([light, rng.permutation(light)])
    start = 1 + np.arange(len(counts)) / 30
    shown = pd.DataFrame(
        {
            "frame": np.arange(len(counts)) % recording.n_frames,
            "start": start,
            "stop": start + 1 / 30,
        }
    )
    for name in ("frames", "light"):
        shown[: len(light)].to_csv(folder / f"{name}.csv", index=False)
    shown[len(light) :].to_csv(folder / "electrical.csv", index=False)

    row, cluster = (np.repeat(index, counts[counts > 0]) for index in np.nonzero(counts))
    samples = 30_000 * start[row] + rng.integers(10, 990, len(row))
    order, phy = np.argsort(samples), folder / "sorted"
    phy.mkdir()
    np.save(phy / "spike_times.npy", samples[order].astype(np.uint64))
    np.save(phy / "spike_clusters.npy", cluster[order].astype(np.int32))
    (phy / "params.py").write_text("sample_rate = 30000.0\n")
    clusters = pd.DataFrame({"cluster_id": range(counts.shape[1])})
    clusters.assign(group="good").to_csv(phy / "cluster_group.tsv", sep="\t", index=False)
    areas = np.where(recording.units["area"] == "CA1", "deep layers", "upper layers")
    clusters.assign(area=areas).to_csv(folder / "areas.csv", index=False)

    write_video(folder / "stimulus.mp4", recording.movie)


def write_video(path, movie):
    with av.open(str(path), "w") as video:
        stream = video.add_stream("mpeg4", rate=30)
        stream.height, stream.width = movie.shape[1:]
        for frame in movie:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="gray")))
        video.mux(stream.encode())


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    root = tmp_path_factory.mktemp("installed")
    lab = Project(root / "lab", isolated(root / "home"))
    lab.folder.mkdir()
    write_lab_files(lab.folder)

    # The wheel is built from the sdist, so a file that either lacks is missed here.
    lab.run("python", "-m", "build", "--no-isolation", "--outdir", root / "dist", REPOSITORY)
    [wheel] = (root / "dist").glob("*.whl")
    venv.create(root / "environment", symlinks=True)
    python = root / "environment/bin/python"
    lab.run("python", "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", wheel)
    # The dependencies are borrowed. A folder named in a .pth file brings no editable install along.
    [packages] = (root / "environment").glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    lab.environment["PATH"] = f"{python.parent}:{lab.environment['PATH']}"
    imported = lab.run("python", "-c", "import spikesight; print(spikesight.__file__)")
    assert Path(imported.strip()).is_relative_to(packages)
    return lab


def follow(lab, guide):
    text = (REPOSITORY / "docs/guides" / guide).read_text(encoding="utf-8")
    script = [
        block if language == "sh" else shlex.join([sys.executable, "-c", EDIT, block])
        for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    ]
    return lab.run("bash", "-euc", "\n".join(script))


def files_in(folder):
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path: (folder / path).read_bytes() for path in paths if path.parts[0] != ".git"}


def test_the_wheel_makes_a_project_with_this_repositorys_files(lab):
    lab.run("spikesight", "init", "example")
    made = files_in(lab / "example")
    own = {"README.md", "requirements.txt", "data.dvc", "sources", "dvc.yaml", "spikesight.json"}
    copied = {path: content for path, content in made.items() if path.parts[0] not in own}
    assert copied == {path: (REPOSITORY / path).read_bytes() for path in copied}
    expected = ["params.yaml", "data/recording.npz", "presets/paper.yaml", ".dvc/plots/scores.json"]
    assert set(copied) >= set(map(Path, expected))
    assert lab.json("example/spikesight.json")["code"] == source_digest(
        REPOSITORY / "src/spikesight"
    )


def test_from_a_phy_folder_to_a_figure(lab):
    follow(lab, "phy-to-figure.md")
    for name in ("look.png", "first-fit/reconstruction.png", "my-study/report/index.html"):
        assert (lab / name).stat().st_size > 1000
    project = replace(lab, folder=lab / "my-study")
    areas = project.study("areas").query("split == 'frames'").set_index("population")["psnr"]
    assert areas["upper layers"] > areas["deep layers"] + 1
    assert stages_run(project.dvc("repro")) == ["watch@inputs"]
    assert project.run("git", "status", "--short") == ""


def test_comparing_conditions(lab):
    follow(lab, "comparing-conditions.md")
    scores = lab.json("electrical/scores.json")
    light = lab.json("light/scores.json")
    assert scores["training_condition"]["psnr"] == pytest.approx(light["psnr"], abs=1e-4)
    assert (scores["recognition"], scores["compared_trials"]) == (False, 2)


def test_judging_a_prosthesis(lab):
    bench = replace(lab, folder=lab / "bench")
    movie = make_movie(1200, 16)
    for number in (1, 2, 3):
        retina, session = Retina((16, 16), 30, number, (2, 12, 3, 14)), Session()
        light = session.show(retina.record(movie, 4).counts)
        electrical = session.show(retina.record(movie, 4, gain=0.1).counts)
        pulses = with_artefacts(session, electrical, 30)
        folder = session.write(bench / f"retina{number}")
        tables = {
            "light": light,
            "electrical": electrical,
            "pulses": pd.DataFrame({"time": pulses}),
        }
        for name, table in tables.items():
            table.to_csv(folder / f"{name}.csv", index=False)
    write_video(bench / "stimulus.mp4", movie)

    assert "`electrical`: lost information" in follow(bench, "prosthesis.md")
    assert (bench / "compared/conditions.png").stat().st_size > 1000
    project = replace(lab, folder=bench / "implant")
    by_command = pd.read_csv(bench / "compared/conditions.csv")
    assert project.study("implant")["preparation"].unique().tolist() == [
        "retina1",
        "retina2",
        "retina3",
    ]
    np.testing.assert_allclose(project.study("implant")["psnr"], by_command["psnr"], atol=0.5)

    studies = YAML().load(project / "params.yaml")["studies"]
    project.set({"studies": {name: studies[name] for name in ("implant", "trials")}})
    project.dvc("repro", "report")
    assert set(project.study("trials")["cells"]) == {30}  # not pooled
    page = (project / "report/index.html").read_text()
    assert "lost information" in page
    assert "means over up to 3 preparations" in page


def test_versioning_your_data(lab):
    follow(lab, "versioning-your-data.md")
    colleague = replace(lab, folder=lab / "colleague")
    assert colleague.run("git", "ls-files", "data") == ""
    for name in ("data", "work/checkpoints"):
        assert files_in(colleague / name) == files_in(lab / "shared-study" / name) != {}
    assert colleague.json("sources/watch.json") == {"watched": []}
