"""What can be varied about the network. The defaults are the paper's."""

import math
from dataclasses import dataclass
from typing import ClassVar

from ...util.errors import InputError

UPSAMPLING_KERNELS = (3, 3, 3, 3, 5, 7)
SIZE_STEP = 2 ** len(UPSAMPLING_KERNELS)


@dataclass(frozen=True)
class NetworkSettings:
    """The network's size, and how it is trained.

    width: multiplies the number of hidden units and channels.
    output_size: the long side of the image that the network draws, which is then scaled to the
        frames. None rounds the frames' long side up to a multiple of 64.
    last_kernels: kernel sizes of the last layers, in order.
    """

    __pydantic_config__: ClassVar[dict[str, str]] = {"extra": "forbid"}

    width: float = 1.0
    output_size: int | None = None
    last_kernels: tuple[int, ...] = (5, 7)
    epochs: int = 400
    batch_size: int = 16
    learning_rate: float = 1e-3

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
