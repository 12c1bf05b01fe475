"""Conditions of the same cells, over several preparations."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from designs import conditions_run
from lab import Session, with_artefacts
from retinas import Retina
from scipy.stats import ttest_1samp

import spikesight
from spikesight import InputError, compare, read_conditions, read_recording
from spikesight.cli import main
from spikesight.simulation import make_movie

TERMS = {"decoder": "ridge", "folds": 2}


@pytest.fixture(scope="module")
def movie():
    return make_movie(450, 12)


@pytest.fixture(scope="module")
def conditions(movie):
    retinas = [Retina((12, 12), 30, seed) for seed in range(3)]
    return {
        "light": [retina.record(movie, 6) for retina in retinas],
        "weak": [retina.record(movie, 4, gain=0.3) for retina in retinas],
    }


@pytest.mark.slow
def test_six_retinas_tell_a_permuted_code_from_lost_information():
    assert {row["case"]: row["finding"] for row in conditions_run(1)} == {
        "the same": "no difference was found",
        "half the gain": "lost information",
        "permuted": "a changed code, with no loss of information found",
    }


def test_each_preparation_is_fitted_by_itself_and_is_one_replicate(conditions):
    found = compare(conditions, **TERMS)
    table = found.table.set_index(["condition", "decoder", "preparation"]).sort_index()
    assert (set(table["cells"]), set(table["trials"])) == ({30}, {2})
    alone = compare({name: own[1] for name, own in conditions.items()}, **TERMS).table
    np.testing.assert_allclose(found.table.query("preparation == '2'")["psnr"], alone["psnr"])

    changes = table.loc["weak", "refitted"]["psnr"] - table.loc["light", "reference"]["psnr"]
    expected = ttest_1samp(changes, 0)
    row = found.differences.query("decoder == 'refitted' and score == 'psnr'").iloc[0]
    assert row["p_value"] == pytest.approx(expected.pvalue, rel=1e-4)
    assert (row["low"], row["high"]) == pytest.approx(expected.confidence_interval(), rel=1e-4)


def test_the_sessions_of_a_pooled_recording_are_its_preparations(conditions):
    pooled = {name: read_recording(own) for name, own in conditions.items()}
    a, b = (compare(given, **TERMS).table["psnr"] for given in (pooled, conditions))
    np.testing.assert_allclose(a, b)


def test_a_study_fits_each_preparation_and_figures_take_them_as_replicates(conditions):
    from matplotlib.figure import Figure

    pooled = read_recording(conditions["light"])
    table = spikesight.run_study(pooled, [{"area": "all"}], preparation="each", **TERMS)
    expected = [spikesight.fit(own, **TERMS).scores["gain_db"] for own in conditions["light"]]
    np.testing.assert_allclose(table["gain_db"], expected, atol=1e-3)
    axes = spikesight.plot.scores(table, ax=Figure().subplots())
    assert axes.lines[0].get_xdata() == pytest.approx([np.mean(expected)], abs=1e-3)


def test_the_command_takes_files_of_counts(conditions, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = []
    for name, own in conditions.items():
        for number, recording in enumerate(own):
            recording.save(f"{name}{number}.npz")
            names.append(f"{name}={name}{number}.npz")
    for _ in range(2):  # its own files are replaced
        main(["compare", *names, "--decoder", "ridge", "--folds", "2", "--out", "out"])
    found = compare(conditions, **TERMS)
    assert repr(found) in capsys.readouterr().out
    expected = found.differences["difference"]
    np.testing.assert_allclose(pd.read_csv("out/differences.csv")["difference"], expected, 1e-3)
    assert json.loads((tmp_path / "out/scores.json").read_text())["simulated"]


@pytest.fixture(scope="module")
def stimulated(movie, tmp_path_factory):
    """The same counts in both conditions, but for the second one's artefacts."""
    counts, session = Retina((12, 12), 30).record(movie, 2).counts, Session()
    tables = {}
    for name in ("light", "electrical"):
        session.rng = np.random.default_rng(0)  # the same times within frames
        tables[name] = {"frame_times": session.show(counts)}
    tables["electrical"]["pulses"] = with_artefacts(
        session, tables["electrical"]["frame_times"], 30
    )
    folder = session.write(tmp_path_factory.mktemp("pulses") / "sorted")
    return tables, {"recording": folder, "movie": movie}, counts


def test_artefacts_are_blanked_equally_in_every_condition(stimulated):
    tables, shared, counts = stimulated
    read = read_conditions(tables, blank=(0.00105, 0.00405), **shared)
    light, electrical = (own["sorted"].counts for own in read.values())
    np.testing.assert_array_equal(light, electrical)
    np.testing.assert_array_equal(light[:, 1::2], counts[:, 1::2])
    lost = 1 - light[:, ::2].sum() / counts[:, ::2].sum()
    assert lost == pytest.approx(0.0051 * 30, abs=0.02)


def test_conditions_that_were_blanked_unequally_are_refused(stimulated):
    tables, shared, _ = stimulated
    folder, movie = shared.values()
    light = read_recording(folder, movie=movie, **tables["light"])
    other = read_recording(folder, movie=movie, blank="0:0.002", **tables["electrical"])
    with pytest.raises(InputError, match="differ in their blanking"):
        compare({"light": light, "electrical": other})
    with pytest.raises(InputError, match="not blanked alike"):
        spikesight.decode(spikesight.fit(light, **TERMS), other)
    with pytest.raises(InputError, match="`pulses` and `blank` go together"):
        read_conditions(tables, **shared)
    in_ms = tables | {
        "electrical": tables["electrical"] | {"pulses": 1000 * tables["electrical"]["pulses"]}
    }
    with pytest.raises(InputError, match="in seconds, on the clock of the spikes"):
        read_conditions(in_ms, blank="0:0.002", **shared)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda r: r.select(np.arange(29)),
            "3: `weak` lacks 1 of the units of `light`, such as 29",
        ),
        (lambda r: replace(r, movie=r.movie[::-1]), "differ in their frames"),
        (lambda r: replace(r, frame_rate=60.0), "differ in frame rate"),
    ],
)
def test_unequal_terms_are_refused_before_any_fit(conditions, change, message, monkeypatch):
    monkeypatch.setattr("spikesight.evaluation.compare.train", None)
    with pytest.raises(InputError, match=message):
        compare(conditions | {"weak": [*conditions["weak"][:2], change(conditions["weak"][2])]})


def test_other_mistakes_are_named(conditions):
    with pytest.raises(InputError, match="two conditions or more"):
        compare({"light": conditions["light"]})
    with pytest.raises(InputError, match="`light` has 3, `weak` has 2"):
        compare(conditions | {"weak": conditions["weak"][:2]})
    with pytest.raises(InputError, match="favours it"):
        compare(conditions, split="frames")
