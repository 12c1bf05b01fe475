"""Read the user's files. No later stage touches them."""

from ..errors import plain_errors
from ..files import write_json
from ..framing import Framing
from ..params import load_params
from ..readers import allen, read_options
from ..readers.frame_list import read_frame_list
from ..readers.hierarchy import read_hierarchy
from . import layout, watch


def main() -> None:
    params = load_params()
    options = params.data.with_paths(watch.located)
    frames_file, hierarchy_file = params.split.test_frames, params.report.hierarchy_table
    frames = read_frame_list(watch.located(frames_file)).tolist() if frames_file else []
    hierarchy = {}
    if hierarchy_file:
        table = read_hierarchy(watch.located(hierarchy_file))
        hierarchy = {measure: column.dropna().to_dict() for measure, column in table.items()}
    if options.allen and options.allen.download and isinstance(options.recording, str):
        allen.download(
            options.recording, options.allen, stimulus=options.stimulus, areas=options.areas
        )

    # Listed first, so that a file replaced during the reading still counts as changed.
    outside = watch.listing(params)
    recording = read_options(options).reframed(Framing())
    recording.save(layout.RECORDING, compress=False)
    write_json(layout.TEST_FRAMES, frames)
    write_json(layout.HIERARCHY, hierarchy)
    watch.record(outside)
    print(recording)


if __name__ == "__main__":
    with plain_errors():
        main()
