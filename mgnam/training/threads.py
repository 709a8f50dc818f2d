"""Sharing a fit's work among threads. The results do not depend on how many there are."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_POOL: ContextVar[ThreadPoolExecutor | None] = ContextVar("pool", default=None)
THREADS: ContextVar[int] = ContextVar("threads", default=1)


@contextmanager
def using_threads(threads: int) -> Iterator[None]:
    with ThreadPoolExecutor(threads) as pool:  # it starts no thread until it has work
        tokens = _POOL.set(pool if threads > 1 else None), THREADS.set(threads)
        try:
            yield
        finally:
            _POOL.reset(tokens[0])
            THREADS.reset(tokens[1])


def in_parallel(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`work` on each item. It gains if it releases the interpreter's lock, as NumPy does."""
    pool = _POOL.get()
    return list(pool.map(work, items) if pool and len(items) > 1 else map(work, items))
