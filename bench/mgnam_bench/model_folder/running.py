"""Running a method in this process, with its complaints worded for a user."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from mgnam.phrases import printable
from mgnam_adapters.usercode import users_errors

logger = logging.getLogger(__name__)

MOST_WARNINGS = 5


def warn(message: str) -> None:
    logger.warning(printable(f"Warning: {message}"))


@contextmanager
def plain_complaints(use: str) -> Iterator[Callable[[], list[str]]]:
    """Give each of a method's warnings once, and an error in a user's file as one message.

    The block gets a function that lists the warnings so far.
    """

    def so_far() -> list[str]:
        told = (w for w in caught if issubclass(w.category, UserWarning | RuntimeWarning))
        return list(dict.fromkeys(str(warning.message) for warning in told))[:MOST_WARNINGS]

    with warnings.catch_warnings(record=True) as caught, users_errors(use):
        yield so_far
    for message in so_far():
        warn(message)
