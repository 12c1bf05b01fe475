"""The options that say what to read, shared by every command that takes a recording."""

from argparse import ArgumentParser, Namespace
from typing import Any

KEYWORDS = (
    *("movie", "frame_times", "frame_rate", "unit_table", "behaviour", "stimulus", "labels"),
    *("latency", "sampling_rate", "still_images", "crop", "size"),
)
PER_RECORDING = ("frame_times", "unit_table", "behaviour")


def add_arguments(parser: ArgumentParser, required: bool = True) -> None:
    parser.add_argument(
        "recording",
        metavar="RECORDING",
        nargs="+" if required else "*",
        help="a Kilosort or Phy folder, an Allen cache, or a .nwb, .csv, .tsv, .mat, .npz or .npy "
        "file; several are pooled",
    )
    add = parser.add_argument_group(
        "reading the recording",
        "When pooling, give --frame-times, --unit-table and --behaviour once for all recordings, "
        "or once for each.",
    ).add_argument
    add("--movie", metavar="FILE", help="a video, TIFF stack, folder of images, .npy or .npz")
    add(
        "--frame-times",
        metavar="FILE",
        action="append",
        help="a table of frame, start and stop; or frame onsets; or repeat onsets (seconds)",
    )
    add("--frame-rate", metavar="HZ", type=float, help="default: from the frame times or video")
    add("--unit-table", metavar="FILE", action="append", help="areas and more, by unit id")
    add("--behaviour", metavar="FILE", action="append", help=".npz of (repeats, frames) arrays")
    add("--stimulus", metavar="NAME", help="which stimulus, where a file has several")
    add(
        "--label",
        metavar="NAME",
        dest="labels",
        action="append",
        help="keep units with this curation label; may be repeated (default: all but noise)",
    )
    add(
        "--latency",
        metavar="SECONDS",
        type=float,
        help="count each frame's spikes this much later (default: 0, or in `decode` the fit's)",
    )
    add(
        "--sampling-rate",
        metavar="HZ",
        type=float,
        help="spike times are sample numbers at this rate; 1000 for milliseconds",
    )
    add("--still-images", action="store_true", help="the frames are separate pictures")
    add("--crop", metavar="N", type=int, help="use the central N by N pixels")
    add("--size", metavar="N", type=int, help="scale the long side to N pixels")


def keywords(arguments: Namespace) -> dict[str, Any]:
    """The keywords of `read_recording`, whose source is `arguments.recording`."""
    given = {name: getattr(arguments, name) for name in KEYWORDS}
    for name in PER_RECORDING:
        if given[name] is not None and len(given[name]) == 1:
            given[name] = given[name][0]
    return {name: value for name, value in given.items() if value is not None}
