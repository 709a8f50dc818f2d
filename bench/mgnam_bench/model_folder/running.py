"""Running a method in this process, with its complaints worded for a user."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from mgnam_adapters.usercode import users_errors
from mgnam_bench.report.text import printable

logger = logging.getLogger(__name__)

MOST_WARNINGS = 5


def warn(message: str) -> None:
    logger.warning(printable(f"Warning: {message}"))


@contextmanager
def plain_complaints(use: str) -> Iterator[None]:
    """Give each of a method's warnings once, and an error in a user's file as one message."""
    with warnings.catch_warnings(record=True) as caught, users_errors(use):
        yield
    told = (w for w in caught if issubclass(w.category, UserWarning | RuntimeWarning))
    for message in list(dict.fromkeys(str(warning.message) for warning in told))[:MOST_WARNINGS]:
        warn(message)
