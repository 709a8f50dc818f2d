"""How every loop is compiled: on its first call, and once on a machine where that can be kept."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(loop: Callable[..., Any], **options: Any) -> Any:
    try:
        return njit(loop, cache=True, **options)
    except RuntimeError:  # no folder can hold the cache, as in a read-only container
        return njit(loop, **options)
