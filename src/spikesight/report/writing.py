"""Write the report's figures, tables, video and page."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed
from tqdm import tqdm

from ..data.recording import Recording
from ..util.files import atomic
from ..util.tables import write_table
from ..util.workers import worker_count
from .contents import Contents
from .page import render_page
from .style import plot_to
from .video import write_video


def write_report(
    contents: Contents, parameters: dict[str, Any], recording: Recording, plots: Path, report: Path
) -> None:
    """PNG and CSV files go under `plots`, and the rest under `report`."""
    plots, report = plots.absolute(), report.absolute()  # a worker keeps the folder it began in
    page, video = report / "index.html", report / "reconstructions.mp4"
    simulated = recording.simulated
    tables = {name: table.rows for name, table in contents.tables.items()}
    tables["left_out"] = contents.left_out()
    for name, rows in tables.items():
        write_table(plots / "tables" / f"{name}.csv", rows.assign(simulated=simulated))

    jobs = [
        delayed(plot_to)(
            figure.plot,
            re.sub(r"^(Fig \d|S\d)\. ", "", figure.title),  # a manuscript numbers its own
            simulated,
            plots / "figures" / f"{figure.name}.png",
            report / "figures" / f"{figure.name}.pdf",
        )
        for figure in contents.figures
    ]
    if contents.chapters:
        rate = None if recording.still_images else recording.frame_rate
        jobs.insert(0, delayed(write_video)(video, contents.chapters, rate, simulated))
    else:
        video.unlink(missing_ok=True)
    parallel = Parallel(worker_count(), "loky", return_as="generator_unordered", batch_size=1)
    list(tqdm(parallel(jobs), "report", len(jobs), unit="figure", disable=None))

    drawn = [figure.name for figure in contents.figures]
    _remove_others(plots / "tables", "csv", tables)
    _remove_others(plots / "figures", "png", drawn)
    _remove_others(report / "figures", "pdf", drawn)
    with atomic(page) as partial:
        text = render_page(contents, parameters, recording, plots / "figures", video)
        partial.write_text(text, "utf-8", newline="\n")


def _remove_others(folder: Path, suffix: str, stems: Collection[str]) -> None:
    """An earlier run's figure must not pass for one of this run."""
    for path in folder.glob(f"*.{suffix}"):
        if path.stem not in stems:
            path.unlink()
