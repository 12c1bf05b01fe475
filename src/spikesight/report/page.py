"""One HTML file that opens offline, with its pictures and video inside."""

import json
import re
from base64 import b64encode
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..data.recording import Recording
from .contents import Contents
from .marks import by_split
from .style import SIMULATED, on_pictures, split_name
from .video import MAX_SLIDES

CODE = re.compile(r"`([\w .+-]+)`")
STUDY_COLUMNS = [
    *("split", "label", "cells", "decoder", "gain_db", "gain_db_low", "gain_db_high", "psnr"),
    *("no_spikes_psnr", "mean_frame_psnr", "ssim", "no_spikes_ssim", "scaled_score"),
    *("identification", "p_value"),
]
SPLIT_MEANINGS = {
    "frames": "Single frames are held out, and their neighbours are trained on. A high score "
    "shows that the moment in a known movie is recognised, not that anything new is seen.",
    "repeats": "Whole trials are held out. Every test frame is also a training frame, so a "
    "high score shows that the code is reliable. Frames are often exact, so figures give the "
    "scaled score in place of PSNR.",
    "clips": "Whole clips are held out, with a gap beside them. A gain over no spikes "
    "shows that footage never seen in training is reconstructed.",
    "clips+repeats": "Whole clips are held out, and tested in trials that were not trained on.",
    "stimuli": "A whole stimulus is held out, and the others are trained on. A gain over no "
    "spikes shows that the code carries over to it.",
    "pictures": "Pictures are held out. A gain over no spikes shows that they are decoded.",
    "pictures+repeats": "Pictures are held out, and tested in trials that were not trained on.",
}


def render_page(
    contents: Contents,
    parameters: dict[str, Any],
    recording: Recording,
    pictures: Path,
    video: Path,
) -> str:
    """`pictures` is the folder of the figures' PNG files."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"base64": _base64, "cell": _cell, "spans": CODE.split}
    tables = {
        name: table.assign(
            split=[on_pictures(kind, recording.still_images) for kind in table["split"]]
        )
        for name, table in contents.study_tables.items()
    }
    splits = dict.fromkeys(split for table in tables.values() for split in by_split(table))
    left_out = contents.left_out()
    is_fit = left_out["study"] != ""
    return environment.get_template("page.html").render(
        simulated=SIMULATED if recording.simulated else "",
        recording=recording,
        splits={split_name(split): SPLIT_MEANINGS[split] for split in splits},
        figures=[(figure, pictures / f"{figure.name}.png") for figure in contents.figures],
        video=video if contents.chapters else None,
        max_slides=MAX_SLIDES,
        tables=contents.tables,
        studies={name: table.filter(STUDY_COLUMNS) for name, table in tables.items()},
        parts_left_out=left_out.loc[~is_fit, ["what", "reason"]],
        fits_left_out=list(left_out[is_fit].groupby("study", sort=False)),
        parameters=_as_text(parameters),
        provenance=_as_text(recording.provenance),
    )


def _base64(path: Path) -> str:
    return b64encode(path.read_bytes()).decode()


def _cell(value: Any) -> str:
    if pd.isna(value):
        return ""
    return f"{value:.4g}".replace("-", "−") if isinstance(value, float) else str(value)


def _as_text(sections: dict[str, Any]) -> dict[str, dict[str, str]]:
    """Two levels of names, with anything deeper written as JSON."""
    return {
        section: {
            name: json.dumps(value, ensure_ascii=False)
            for name, value in (values if isinstance(values, dict) else {"": values}).items()
        }
        for section, values in sections.items()
    }
