"""Read the folder that Kilosort writes and Phy curates."""

import re
from pathlib import Path

import pandas as pd

from ...util.errors import InputError
from ..sources import naming, refuse_unused
from ..spikes import Spikes, by_unit, check_spike_count, in_seconds
from ..units import describe_units, with_sorter_ids
from .arrays import read_npy
from .columns import AREA, UNIT, id_text, unit_ids
from .tables import read_table
from .values import require_once

CLUSTERS = ("spike_clusters.npy", "spike_templates.npy")
# TPrime's, in seconds on the clock of another stream.
ALIGNED = ("spike_times*adj*.npy", "spike_sec*adj*.npy")
# In order of authority. Phy rewrites the first three, and sorters write a table for each measure.
TABLES = ("cluster_group.tsv", "cluster_groups.csv", "cluster_info.tsv", "cluster_*.tsv")
COLUMNS = {"unit_id": ("cluster_id", "id", *UNIT), "group": (), "area": AREA}


def find_folder(path: Path) -> Path | None:
    """The sorter's folder, given itself, its `params.py` or a file of its spike times."""
    is_inside = any(map(path.match, ("params.py", "spike_times.npy", *ALIGNED)))
    folder = path.parent if is_inside else path
    return folder if (folder / "spike_times.npy").is_file() else None


def files(folder: Path, *patterns: str) -> list[Path]:
    """Those that match, and by default all that are read."""
    patterns = patterns or ("spike_times.npy", *ALIGNED, *CLUSTERS, "params.py", *TABLES)
    return list(dict.fromkeys(path for name in patterns for path in sorted(folder.glob(name))))


def read_phy(path: Path, sampling_rate: float | None) -> Spikes:
    folder = find_folder(path) or path
    aligned = files(folder, *ALIGNED)
    if aligned and path.suffix != ".npy":
        raise InputError(
            f"The folder has spike times on two clocks: the probe's in spike_times.npy, and "
            f"TPrime's in {aligned[0].name}. Name the file on the clock of the frame times."
        )
    if path in aligned:
        refuse_unused("TPrime's times are in seconds", sampling_rate=sampling_rate)
        times, rate = read_npy(path), None
    else:
        rate = sampling_rate or _sample_rate(folder / "params.py")
        times = read_npy(folder / "spike_times.npy")
    check_spike_count(times.size)
    if rate and times.dtype.kind == "f" and (times % 1).any():
        raise InputError(
            f"{folder / 'spike_times.npy'} holds fractions, and Phy's holds sample numbers. "
            "Restore the sorter's own file, or save these times as a table."
        )
    if not (clusters := files(folder, *CLUSTERS)):
        raise InputError(f"{folder} has no {CLUSTERS[0]}. Copy the sorter's whole output.")
    ids, trains, _ = by_unit(in_seconds(times, rate), read_npy(clusters[0]).ravel())
    units = describe_units(len(ids), {"unit_id": ids, **_cluster_columns(folder, ids)})
    units = with_sorter_ids(units, "si_unit_id")
    return Spikes(trains, units, rate, provenance={"sampling_rate": rate})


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
    """What the tables say of each cluster, with the curator's `label` if there is one."""
    columns: dict[str, pd.Series] = {}
    for path in files(folder, *TABLES):
        # Phy writes a header alone when nothing has been labelled.
        if len(path.read_bytes().strip().splitlines()) < 2:
            continue
        with naming(path):
            table = read_table(path, COLUMNS)
            if "unit_id" not in table:
                raise InputError("No column is named `cluster_id`. Save it in Phy again.")
            table = table.dropna(subset="unit_id")  # merges can leave such rows
            require_once(table["unit_id"].astype(object).map(id_text))
            table.index = unit_ids(table.pop("unit_id"))
        for name, column in table.reindex(ids).items():
            if column.notna().any():
                columns.setdefault(str(name), column)
    # SpikeInterface exports every cluster as unsorted, with its labels in another table.
    if "group" in columns and (columns["group"].dropna() != "unsorted").any():
        columns["label"] = columns.pop("group").str.lower()
    return columns
