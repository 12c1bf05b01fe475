"""Take spike times from Python objects, without importing the packages that made them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...util.errors import InputError
from ..sources import refuse_unused
from ..spikes import Spikes, from_trains


def from_object(source: Any, sampling_rate: float | None) -> Spikes:
    is_sorting = hasattr(source, "get_unit_spike_train")
    if is_sorting or hasattr(source, "time_support"):
        refuse_unused("The object knows its times in seconds", sampling_rate=sampling_rate)
        if is_sorting:
            return _from_sorting(source)
        is_group = hasattr(source, "keys")
        return _from_ts_group(source) if is_group else from_trains([source], {}, None)
    if isinstance(source, Mapping):
        return from_trains(list(source.values()), {"unit_id": list(source)}, sampling_rate)
    if isinstance(source, list | tuple):
        return from_trains(source, {}, sampling_rate)
    raise InputError(
        f"Cannot read spikes from a {type(source).__name__}. Give a path, an array of counts, a "
        "dict of spike times, a pynapple TsGroup or a SpikeInterface sorting."
    )


def _from_ts_group(group: Any) -> Spikes:
    ids = list(group.keys())
    columns = {name: np.asarray(group.get_info(name)) for name in group.metadata_columns}
    spikes = from_trains([group[unit] for unit in ids], {"unit_id": ids, **columns}, None)
    support = np.column_stack([group.time_support.start, group.time_support.end])
    # Unless told otherwise, pynapple ends the support at the first and last spike. Whether
    # frames beyond those were recorded is judged as for any other format.
    firing = [train for train in spikes.trains if len(train)]
    if firing and support[0, 0] == min(train[0] for train in firing):
        support[0, 0] = -np.inf
    if firing and support[-1, 1] == max(train[-1] for train in firing):
        support[-1, 1] = np.inf
    return replace(spikes, observed=[support] * len(ids))


def _from_sorting(sorting: Any) -> Spikes:
    if (n_segments := sorting.get_num_segments()) != 1:
        raise InputError(
            f"The sorting has {n_segments} segments, each with its own clock. Choose the one with "
            "the stimulus: `spikeinterface.select_segment_sorting(sorting, index)`."
        )
    ids = list(sorting.get_unit_ids())
    columns = {name: sorting.get_property(name) for name in sorting.get_property_keys()}
    # Times, unlike sample numbers, follow the clock of an attached recording.
    trains = [sorting.get_unit_spike_train(unit, return_times=True) for unit in ids]
    spikes = from_trains(trains, {"unit_id": ids, **columns}, None)
    return replace(spikes, sampling_rate=float(sorting.get_sampling_frequency()))
