"""Progress: a bar in a terminal, and an occasional line in a log."""

import sys
from typing import Any

from tqdm import tqdm

LOG_SECONDS = 60.0


class _Lines:
    def write(self, text: str) -> None:
        if text := text.strip():
            print(text, file=sys.stderr, flush=True)

    def flush(self) -> None:
        pass


def progress(description: str, total: float, quiet: bool = False) -> tqdm:
    style: dict[str, Any] = {"bar_format": "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"}
    if not sys.stderr.isatty():
        line = "{desc}: {percentage:.0f}% after {elapsed}, {remaining} to go{postfix}"
        style = {"bar_format": line, "file": _Lines(), "miniters": 0}
        style |= dict.fromkeys(("delay", "mininterval", "maxinterval"), LOG_SECONDS)
    return tqdm(desc=description, total=total, disable=quiet, **style)
