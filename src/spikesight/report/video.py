"""The movie beside its reconstructions, as H.264 video that browsers play."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import av
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..util.files import PathLike, atomic
from .marks import Gallery
from .style import SIMULATED, shortened, split_name

TILE, MARGIN, LINE = 240, 12, 26  # pixels
COLUMNS = 4
SLIDES_PER_SECOND = 3  # for frames that do not follow one another
MAX_SLIDES = 30
FONT = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")


def write_video(
    path: PathLike, chapters: Sequence[Gallery], frame_rate: float | None, simulated: bool
) -> None:
    """One chapter after another. With no `frame_rate`, every frame is shown as a slide."""
    rate = int(np.clip(round(frame_rate or SLIDES_PER_SECOND), 1, 120))
    high, wide = chapters[0].images.shape[2:]
    tile = max(1, TILE * wide // max(high, wide)), max(1, TILE * high // max(high, wide))
    rows = math.ceil(max(len(chapter.names) for chapter in chapters) / COLUMNS)
    height = 2 * MARGIN + LINE + rows * (tile[1] + LINE)
    size = MARGIN + COLUMNS * (TILE + MARGIN), height + height % 2  # yuv420p needs even sides
    with (
        atomic(path) as partial,
        av.open(str(partial), "w", options={"movflags": "faststart"}) as file,
    ):
        # One thread, because the encoder's output follows the number of threads.
        stream = file.add_stream("libx264", rate, {"preset": "veryfast", "threads": "1"})
        assert isinstance(stream, av.VideoStream)
        (stream.width, stream.height), stream.pix_fmt = size, "yuv420p"
        for chapter in chapters:
            plays = frame_rate and np.mean(np.diff(chapter.frames, prepend=-9) == 1) > 0.5
            hold = 1 if plays else max(1, round(rate / SLIDES_PER_SECOND))
            count = len(chapter.frames) if plays else min(MAX_SLIDES, len(chapter.frames))
            for picture in _pictures(chapter, count, size, tile, simulated):
                for _ in range(hold):
                    file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "gray")))
        file.mux(stream.encode())


def _pictures(
    chapter: Gallery, count: int, size: tuple[int, int], tile: tuple[int, int], simulated: bool
) -> Iterator[np.ndarray]:
    font = ImageFont.truetype(FONT, 16)
    backdrop = Image.new("L", size, 16)
    pen = ImageDraw.Draw(backdrop)
    pen.text((MARGIN, MARGIN), split_name(chapter.split), 255, font)
    if simulated:
        pen.text((size[0] - MARGIN, MARGIN), SIMULATED, 255, font, "ra")
    corners = []
    for at, name in enumerate(chapter.names):
        row, column = divmod(at, COLUMNS)
        x, y = MARGIN + column * (TILE + MARGIN), MARGIN + 2 * LINE + row * (tile[1] + LINE)
        pen.text((x + TILE // 2, y - 6), shortened(name, 26), 220, font, "ms")
        corners.append((x + (TILE - tile[0]) // 2, y))
    for at, frame in enumerate(chapter.frames[:count]):
        picture = backdrop.copy()
        ImageDraw.Draw(picture).text((size[0] // 2, MARGIN), f"Frame {frame}", 220, font)
        for corner, image in zip(corners, chapter.images[:, at], strict=True):
            picture.paste(Image.fromarray(image).resize(tile, Image.Resampling.BICUBIC), corner)
        yield np.asarray(picture)
