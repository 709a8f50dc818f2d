"""How every loop is compiled: on its first call, and once on a machine where that can be kept."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import config, njit
from numba.core.caching import FunctionCache


class _DispensableCache(FunctionCache):
    """Numba's cache, except that a damaged file or a full disk only costs a compilation."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling damaged bytes can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # it first reads the index, which may be beyond repair
            super().save_overload(sig, data)


def compiled(loop: Callable[..., Any], **options: Any) -> Any:
    dispatcher: Any = njit(loop, **options)
    if not config.DISABLE_JIT:  # type: ignore[attr-defined]
        with suppress(RuntimeError):  # no folder can hold the cache, as in a read-only container
            dispatcher._cache = _DispensableCache(loop)  # what `cache=True` does
    return dispatcher
