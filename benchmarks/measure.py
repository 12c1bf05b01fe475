"""Wall time and peak memory of a command and all that it starts. Linux only."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def measure(label, command, folder):
    """Run `command` and print its cost. Pages that processes share count once."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    start, peak = time.perf_counter(), 0
    with psutil.Popen(
        command, cwd=folder, env=os.environ | {"PATH": path}, stdout=subprocess.DEVNULL
    ) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
            # Reading memory use takes time, so long commands are sampled less often.
            with suppress(psutil.TimeoutExpired):
                process.wait(min(0.5, 0.01 + (time.perf_counter() - start) / 20))
    cost = Cost(time.perf_counter() - start, peak / 1e9)
    if process.returncode:
        sys.exit(f"{label} failed")
    print(f"{label:52} {cost.seconds:7.1f} s {cost.gigabytes:6.2f} GB", flush=True)
    return cost
