"""Read the folder that Kilosort writes and Phy curates."""

import re
from pathlib import Path

import pandas as pd

from ...util.errors import InputError
from ..sources import naming
from ..spikes import Spikes, by_unit, check_spike_count, in_seconds
from ..units import describe_units
from .arrays import read_npy
from .columns import AREA, UNIT, unit_ids
from .tables import read_table

CLUSTERS = ("spike_clusters.npy", "spike_templates.npy")
# In order of authority. Phy rewrites the first two, and Kilosort writes the last.
TABLES = ("cluster_group.tsv", "cluster_groups.csv", "cluster_info.tsv", "cluster_KSLabel.tsv")
FILES = ("spike_times.npy", *CLUSTERS, "params.py", *TABLES)
COLUMNS = {"unit_id": UNIT, "group": (), "kslabel": (), "area": AREA}


def find_folder(path: Path) -> Path | None:
    """The sorter's folder, given itself, its `params.py` or its `spike_times.npy`."""
    folder = path.parent if path.name in ("params.py", "spike_times.npy") else path
    return folder if (folder / "spike_times.npy").is_file() else None


def read_phy(folder: Path, sampling_rate: float | None) -> Spikes:
    rate = sampling_rate or _sample_rate(folder / "params.py")
    samples = read_npy(folder / "spike_times.npy")
    check_spike_count(samples.size)
    if samples.dtype.kind == "f" and (samples % 1).any():
        raise InputError(
            f"{folder / 'spike_times.npy'} holds fractions, and Phy's holds sample numbers. "
            "Restore the sorter's own file, or save these times as a table."
        )
    clusters = next((folder / name for name in CLUSTERS if (folder / name).exists()), None)
    if clusters is None:
        raise InputError(f"{folder} has no {CLUSTERS[0]}. Copy the sorter's whole output.")
    ids, trains, _ = by_unit(in_seconds(samples, rate), read_npy(clusters).ravel())
    units = describe_units(len(ids), {"unit_id": ids, **_cluster_columns(folder, ids)})
    return Spikes(trains, units, rate, provenance={"sampling_rate": float(rate)})


def _sample_rate(params: Path) -> float:
    """`params.py` is a program, so it is searched as text and never run."""
    content = params.read_text(encoding="utf-8-sig", errors="replace") if params.exists() else ""
    number = r"(\d+\.?\d*(?:[eE][-+]?\d+)?)"
    pattern = rf"^sample_rate\s*=\s*(?:(?:np\.)?float\d*\()?{number}\)?\s*(?:#.*)?$"
    rates = re.findall(pattern, content, re.MULTILINE)
    if not rates or float(rates[-1]) == 0:
        raise InputError(
            f"{params} is missing, or has no line such as `sample_rate = 30000.0`. Give the "
            "rate in Hz with --sampling-rate."
        )
    return float(rates[-1])


def _cluster_columns(folder: Path, ids: pd.Index) -> dict[str, pd.Series]:
    """What the tables say of each cluster, with `label` from the curator, or else from Kilosort."""
    columns: dict[str, pd.Series] = {}
    for path in (folder / name for name in TABLES):
        # Phy writes a header alone when nothing has been labelled.
        if not path.exists() or len(path.read_bytes().strip().splitlines()) < 2:
            continue
        with naming(path):
            table = read_table(path, COLUMNS, required=["unit_id"])
            table.index = unit_ids(table.pop("unit_id"))
            if table.index.has_duplicates:
                raise InputError("A cluster is listed twice. Save the curation in Phy again.")
        for name, column in table.reindex(ids).items():
            if column.notna().any():
                columns.setdefault(str(name), column)
    labels = columns.pop("group", columns.get("kslabel"))
    if labels is not None:
        columns["label"] = labels.astype(object).where(labels.notna(), "unsorted").str.lower()
    return columns
