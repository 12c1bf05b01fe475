"""Decode a video as a player would show it: upright, at full range and at its own times."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image

from ...util.errors import InputError
from ..timing.binning import frame_period


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        # A playlist must not be able to send FFmpeg to the network.
        with av.open(str(path.resolve()), options={"protocol_whitelist": "file"}) as container:
            if not container.streams.video:
                raise InputError("The file has no pictures. Check the path.")
            yield container
    except av.FFmpegError as error:
        raise InputError(
            f"This is not a video, or not a whole one ({error.strerror}). Give a video, a TIFF "
            "stack, a folder or zip of pictures, or a .npy, .npz, .mat, .h5 or .nwb file."
        ) from None


def video_timing(path: Path) -> tuple[int, float | None, np.ndarray | None]:
    """The number of frames, their rate, and their times in seconds if those are uneven."""
    with _opened(path) as container:
        video, starts, end = container.streams.video[0], [], 0.0
        rate = float(video.average_rate or video.guessed_rate or 0) or None
        for packet in container.demux():
            if packet.pts is not None and not packet.is_discard:
                end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
                if packet.stream.index == video.index:
                    starts.append(float(packet.pts * packet.time_base))
        stated = max((container.duration or 0) / av.time_base, video.frames / (rate or np.inf))
        if len(set(starts)) < 2:
            return video.frames, rate, None
    times = np.unique(starts) - min(starts)
    period = frame_period(np.diff(times))
    if end < stated - max(3 * period, 0.1):
        raise InputError(f"The video is truncated at {end:.4g} of {stated:.4g} s. Copy it again.")
    if rate and np.abs(times * rate - np.arange(len(times))).max() < 0.5:
        return len(times), rate, None
    return len(times), 1 / period, times


def video_frames(path: Path) -> Iterator[np.ndarray]:
    with _opened(path) as container:
        video = container.streams.video[0]
        video.thread_type = "AUTO"
        for frame in container.decode(video):
            yield np.rot90(_video_grey(frame), round(frame.rotation / 90))


_FULL_RANGE = 2  # FFmpeg's AVCOL_RANGE_JPEG
_EXPANDED = np.clip(np.rint((np.arange(256) - 16) * 255 / 219), 0, 255).astype(int).tolist()


def _video_grey(frame: Any) -> np.ndarray:
    """Most videos store black as 16 and white as 235, and a screen shows them as 0 and 255."""
    name = frame.format.name
    if not (name == "gray" or (name.startswith("yuv") and name.endswith("p"))):
        return np.asarray(frame.to_image().convert("L"))
    plane = frame.planes[0]
    luma = Image.frombuffer("L", (frame.width, frame.height), plane, "raw", "L", plane.line_size, 1)
    is_full = name.startswith(("gray", "yuvj")) or frame.color_range == _FULL_RANGE
    return np.asarray(luma if is_full else luma.point(_EXPANDED))
