"""What can be varied about the network. The defaults are the paper's."""

from dataclasses import dataclass
from typing import Annotated, Any

from annotated_types import Ge, Interval, Len, MultipleOf

from ...util.validation import Count, Number, Parsed, Section, Whole, option

UPSAMPLING_KERNELS = (3, 3, 3, 3, 5, 7)
SIZE_STEP = 2 ** len(UPSAMPLING_KERNELS)


def _odd(size: Any) -> Any:
    if size in range(0, 64, 2):
        raise ValueError("it should be odd; the paper's are 5 and 7")
    return size


Kernel = Annotated[Whole, Interval(gt=0, lt=64), Parsed(_odd)]
Size = Annotated[int, Interval(gt=0, le=4096), MultipleOf(SIZE_STEP)]


@dataclass(frozen=True)
class NetworkSettings(Section):
    """the paper's network"""

    width: Annotated[Number, Interval(gt=0, le=16)] = option(1.0, "X", "default: 1")
    output_size: Size | None = option(None, "N", "the long side of the image that it draws")
    last_kernels: Annotated[tuple[Kernel, ...], Len(1, len(UPSAMPLING_KERNELS))] = option(
        (5, 7), "N", "of the last layers", repeats=True
    )
    epochs: Count = option(400, "N", "default: 400")
    batch_size: Annotated[Whole, Ge(2)] = option(16, "N", "default: 16")
    learning_rate: Annotated[Number, Interval(gt=0, lt=1e38)] = option(1e-3, "X", "default: 0.001")
