"""What can be varied about the network. The defaults are the paper's."""

import math
from dataclasses import dataclass

from ...util.errors import InputError
from ...util.validation import Number, Section, Whole, option

UPSAMPLING_KERNELS = (3, 3, 3, 3, 5, 7)
SIZE_STEP = 2 ** len(UPSAMPLING_KERNELS)


@dataclass(frozen=True)
class NetworkSettings(Section):
    """the paper's network"""

    width: Number = option(1.0, "X", "multiplies its hidden units and channels (default: 1)")
    output_size: Whole | None = option(None, "N", "the long side of the image that it draws")
    last_kernels: tuple[Whole, ...] = option((5, 7), "N", "of the last layers; one option for each")
    epochs: Whole = option(400, "N", "default: 400")
    batch_size: Whole = option(16, "N", "default: 16")
    learning_rate: Number = option(1e-3, "X", "default: 0.001")

    def __post_init__(self) -> None:
        size, kernels = self.output_size, self.last_kernels
        for name, valid, remedy in (
            ("width", 0 < self.width <= 16, "a number above 0 and up to 16; the paper's is 1"),
            (
                "output_size",
                size is None or (0 < size <= 4096 and size % SIZE_STEP == 0),
                f"a multiple of {SIZE_STEP} up to 4096, or null to follow the frames",
            ),
            (
                "last_kernels",
                1 <= len(kernels) <= len(UPSAMPLING_KERNELS)
                and all(0 < kernel < 64 and kernel % 2 == 1 for kernel in kernels),
                "one to six odd sizes below 64; the paper's are [5, 7]",
            ),
            ("epochs", self.epochs >= 1, "1 or more"),
            ("batch_size", self.batch_size >= 2, "2 or more, which batch normalisation needs"),
            (
                "learning_rate",
                0 < self.learning_rate < math.inf,
                "a number above 0; the paper's is 0.001",
            ),
        ):
            if not valid:
                raise InputError(f"The network's `{name}` is {getattr(self, name)}. Give {remedy}.")
