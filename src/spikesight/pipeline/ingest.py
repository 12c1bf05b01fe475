"""Read the user's files. No later stage touches them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ..data.framing import Framing
from ..data.recording import Recording
from ..readers.allen.cache import locate
from ..readers.allen.downloading import download
from ..readers.conditions import read_options
from ..readers.formats.frame_list import read_frame_list
from ..readers.formats.hierarchy import read_hierarchy
from ..readers.options import DataOptions
from ..util.files import write_json
from . import layout, watch
from .params import load_params
from .release import stage


def main() -> None:
    params = load_params()
    options = params.data.with_paths(watch.located)
    frames_file, hierarchy_file = params.split.test_frames, params.report.hierarchy_table
    frames = read_frame_list(watch.located(frames_file)).tolist() if frames_file else []
    hierarchy = {}
    if hierarchy_file:
        table = read_hierarchy(watch.located(hierarchy_file))
        hierarchy = {measure: column.dropna().to_dict() for measure, column in table.items()}
    _download(options)

    # Listed first, so that a file replaced during the reading still counts as changed.
    outside = watch.listing(params)
    recording, conditions = read_options(options)
    _portable(recording).save(layout.RECORDING, compress=False)
    layout.save_conditions(
        {name: {p: _portable(x) for p, x in own.items()} for name, own in conditions.items()}
    )
    write_json(layout.TEST_FRAMES, frames)
    write_json(layout.HIERARCHY, hierarchy)
    watch.record(outside, is_on=bool(outside))
    print(recording)


def _portable(recording: Recording) -> Recording:
    def with_short_paths(notes: Any) -> Any:
        if isinstance(notes, list):
            return list(map(with_short_paths, notes))
        if not isinstance(notes, dict):
            return notes
        own = {name: with_short_paths(value) for name, value in notes.items()}
        return own | ({"path": watch.portable(notes["path"])} if "role" in notes else {})

    return replace(recording.reframed(Framing()), provenance=with_short_paths(recording.provenance))


def _download(options: DataOptions) -> None:
    """Reading would download too, but the files must be there when they are listed."""
    if not (options.allen and options.allen.download):
        return
    for path in [options.recording] if isinstance(options.recording, str) else options.recording:
        cache, chosen = locate(Path(path), options.allen)
        if cache:
            download(cache.folder, chosen, stimulus=options.stimulus, areas=options.areas)


if __name__ == "__main__":
    with stage():
        main()
