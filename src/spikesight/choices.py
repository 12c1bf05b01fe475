"""The names that users choose between. Kept apart so that `--help` need import nothing else."""

from typing import Literal

SplitKind = Literal["frames", "clips", "repeats", "clips+repeats"]
DecoderName = Literal[
    "auto", "quick", "paper", "template", "ridge", "kernel-ridge", "receptive-field"
]
