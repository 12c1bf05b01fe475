"""Faults that the user can put right, and how entry points show them."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A file or setting is wrong. The message names it, the cause and the remedy."""


class UnsupportedFit(InputError):
    """The recording cannot support this fit. A study leaves it out and says why."""


class TrainingError(RuntimeError):
    """Training had to stop. The message says what to change."""


@contextmanager
def plain_errors() -> Iterator[None]:
    """End the process with one message, and no traceback, on a fault that is not a bug."""
    try:
        yield
    except (InputError, TrainingError, OSError) as error:
        sys.exit(f"spikesight: {error}")
    except MemoryError:
        sys.exit("spikesight: out of memory. Use fewer cells, a shorter window or a smaller size.")
    except KeyboardInterrupt:
        sys.exit(130)
