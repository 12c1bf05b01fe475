"""Choose units as AllenSDK does."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from ...data.anatomy import AREAS, in_order
from ...data.recording import UNKNOWN_AREA
from ...util.errors import InputError
from .options import AllenOptions


def quality_tests(units: pd.DataFrame, options: AllenOptions) -> dict[str, pd.Series]:
    """Which units pass each test. Thresholds are inclusive, and NaN fails even a lifted one."""

    def maximum(limit: float | None) -> float:
        return np.inf if limit is None else limit

    return {
        "noise": units["quality"] == "good",
        "amplitude_cutoff": units["amplitude_cutoff"] <= maximum(options.amplitude_cutoff_maximum),
        "presence_ratio": units["presence_ratio"] >= (options.presence_ratio_minimum or 0),
        "isi_violations": units["isi_violations"] <= maximum(options.isi_violations_maximum),
    }


def choose_units(
    units: pd.DataFrame,
    channels: pd.DataFrame | None,
    options: AllenOptions,
    areas: Sequence[str] | None,
) -> tuple[pd.DataFrame, dict[str, int]]:
    """Mark the wanted rows of `nwb.units` in a `chosen` column, and count the others by reason.

    Areas and positions come from the cache's `channels` if given. Whether a channel is in the
    brain is still the NWB's word, as in AllenSDK. A unit counts under the first test it fails.
    """
    tests = {
        "invalid_channel": units["valid_data"].eq(True),
        "outside_brain": units["in_brain"].eq(True),
        **quality_tests(units, options),
    }
    if channels is not None:
        tests["not_in_channels_csv"] = units["peak_channel_id"].isin(channels.index)
        units = units.drop(columns=channels.columns).join(channels, on="peak_channel_id")
    units = units.assign(area=units["area"].astype(object).fillna(UNKNOWN_AREA))
    if areas:
        tests["other_area"] = units["area"].isin(areas)

    chosen = np.ones(len(units), bool)
    dropped = {}
    for reason, passed in tests.items():
        dropped[reason] = int((chosen & ~passed.to_numpy()).sum())
        chosen &= passed.to_numpy()
    return units.assign(chosen=chosen), dropped


def check_areas(areas: Sequence[str] | None, labels: Collection[str]) -> None:
    """Refuse misspelt areas. One of the paper's may simply be absent from these sessions."""
    if unknown := [area for area in areas or () if area not in labels and area not in AREAS]:
        raise InputError(
            f"No unit is in area {unknown[0]!r}. Use Allen's acronyms, in which V1 is VISp and "
            f"LGN is LGd: {', '.join(in_order(set(labels) - {'', 'None'}))}."
        )
