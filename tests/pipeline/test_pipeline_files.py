"""dvc.yaml, params.yaml and the preset, checked without running anything."""

import ast
import re
import shlex
import shutil
from pathlib import Path

import pytest
from dvc.utils.hydra import apply_overrides
from pipeline_support import REPOSITORY, keys, shell_blocks
from ruamel.yaml import YAML

from spikesight.data.anatomy import AREAS
from spikesight.decoders.network.settings import NetworkSettings
from spikesight.pipeline.params import load_params
from spikesight.studies.plan import sweep
from spikesight.util.errors import InputError
from spikesight.util.fingerprint import imported_by

PACKAGE, PRESET = REPOSITORY / "src/spikesight", REPOSITORY / "presets/paper.yaml"
PAPERS_STUDIES = {"areas", "regions", "matched", "cell_counts", "kernels", "delays"}


@pytest.mark.parametrize("name", ["ingest", "prepare", "train", "evaluate", "study", "report"])
def test_a_stage_depends_on_the_folders_that_it_imports(name):
    stage = YAML().load(REPOSITORY / "dvc.yaml")["stages"][name]
    deps = {Path(path).name for path in stage.get("do", stage)["deps"] if path.startswith("src")}
    modules, pending = set(), [PACKAGE / f"pipeline/{name}.py"]
    while pending:
        module = pending.pop()
        # params.py imports every section in order to check it. A stage that uses a section
        # imports its module by another route.
        if module not in modules and module != PACKAGE / "pipeline/params.py":
            pending += imported_by(module, ast.parse(module.read_bytes()))
        modules.add(module)
    assert {module.relative_to(PACKAGE).parts[0] for module in modules} == deps


def fits(params, study):
    entries = params.studies[study].fits
    return [
        settings
        for base in params.study_bases([])
        for entry in entries
        for _, settings in sweep(entry, base, study, params.decoder_defaults)
    ]


def test_the_preset_has_the_same_keys_and_the_papers_settings():
    assert keys(YAML().load(PRESET)) == keys(YAML().load(REPOSITORY / "params.yaml"))
    params = load_params(PRESET)
    assert (params.data.areas, params.data.crop) == (list(AREAS), 256)
    networks = params.main_fits([]) + [fit for s in PAPERS_STUDIES for fit in fits(params, s)]
    assert {(fit.decoder.name, fit.options.epochs, fit.options.width) for fit in networks} == {
        ("paper", 400, 1)
    }
    assert params.network == NetworkSettings()
    for study in params.studies.keys() - PAPERS_STUDIES - {"decoders"}:
        assert all(fit.decoder.name != "paper" for fit in fits(params, study))


def test_the_documented_flags_take_the_network_out_of_the_preset(tmp_path):
    [block] = [block for block in shell_blocks("pipeline.md") if "~studies.kernels" in block]
    words = shlex.split(block.replace("\\\n", " "))
    path = shutil.copyfile(PRESET, tmp_path / "params.yaml")
    apply_overrides(path, [words[at + 1] for at, word in enumerate(words) if word == "-S"])
    params = load_params(path)
    assert params.data == load_params(PRESET).data
    assert load_params(PRESET).studies.keys() - params.studies.keys() == {"kernels"}
    every = params.main_fits([]) + [fit for study in params.studies for fit in fits(params, study)]
    assert "paper" not in {fit.decoder.name for fit in every}


def typed(tmp_path, old, new):
    text = PRESET.read_text()
    assert old in text
    (tmp_path / "params.yaml").write_text(text.replace(old, new, 1))
    return load_params(tmp_path / "params.yaml")


def test_values_mean_what_was_typed(tmp_path):
    assert typed(tmp_path, 'window: "0:0"', "window: 1:30").population.window == (1, 30)
    assert typed(tmp_path, "rate: 0.001", "rate: 1e-05").network.learning_rate == 1e-5
    assert typed(tmp_path, "area: VISp", "area: no").population.area == ("no",)
    assert (
        typed(tmp_path, "  hierarchy_table:", "  # hierarchy_table:").report.hierarchy_table is None
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("epochs: 400", "epochs: true", "`network.epochs` is True: it should be a number"),
        (
            "cells: 800",
            "width: [0.5, true]",
            "in study `matched`: `width` is True: it should be a number",
        ),
        ("cells: 800", "cels: 800", "in study `matched`: `cels` is not a setting"),
        ("seed: 0", "sead: 0", "Did you mean `seed`?"),
        ("seed: 0", "seed: 0\nseed: 1", 'duplicate key "seed"'),
        ("seed: 0", "seed: 2024-13-01", "not valid YAML"),
        ("  movie:", "\tmovie:", "Correct line 7"),
        ("  windows:", "  a;b:", "a study's name should be"),
        ("study_defaults:", "study_defaults:\n  area: [VISp, LGd]", "name them in `groups`"),
    ],
)
def test_a_slip_is_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=re.escape(message)):
        typed(tmp_path, old, new)
