"""Read the user's files. No later stage touches them."""

from pathlib import Path

from ..data.framing import Framing
from ..readers.allen.cache import locate
from ..readers.allen.downloading import download
from ..readers.formats.frame_list import read_frame_list
from ..readers.formats.hierarchy import read_hierarchy
from ..readers.options import DataOptions
from ..readers.read import read_options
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
    recording = read_options(options).reframed(Framing())
    for entry in recording.provenance["inputs"]:
        entry["path"] = watch.portable(entry["path"])
    recording.save(layout.RECORDING, compress=False)
    write_json(layout.TEST_FRAMES, frames)
    write_json(layout.HIERARCHY, hierarchy)
    watch.record(outside, is_on=bool(outside))
    print(recording)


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
