"""Between cells and rows: the two loops on which a large fit spends most of its time.

`index` has a row for each term, holding the cell of each of the table's rows. Each loop has a plain
statement, and a compiled one that adds in the same order.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

COMPILED_FROM = 100_000  # entries of the index; fewer would not repay loading the compiler


def add_cells(values: np.ndarray, index: np.ndarray, start: int, scores: np.ndarray) -> None:
    """Add each term's value to the scores of the rows from `start` on."""
    if index.size >= COMPILED_FROM:
        _compiled(_add_cells)(values, index, start, scores)
    else:
        for cells in index[:, start : start + len(scores)]:
            scores += values.take(cells)


def add_rows(by_row: np.ndarray, index: np.ndarray, terms: range, totals: np.ndarray) -> None:
    """Add each row's value to the total of its cell, in these terms."""
    if index.size >= COMPILED_FROM:
        _compiled(_add_rows)(by_row, index, terms.start, terms.stop, totals)
    else:
        for t in terms:
            np.add.at(totals, index[t], by_row)


def load_kernels() -> None:
    """Compile them, or read them from the cache, so that no timed fit has to."""
    index, rows = np.zeros((1, COMPILED_FROM), np.uint32), np.zeros(COMPILED_FROM)
    add_cells(np.zeros(1), index, 0, rows)
    add_rows(rows, index, range(1), np.zeros(1))


def _add_cells(values: np.ndarray, index: np.ndarray, start: int, scores: np.ndarray) -> None:
    stop = start + len(scores)
    for t in range(0, len(index) - 2, 3):  # three at a time, to read and write the scores less
        a, b, c = index[t, start:stop], index[t + 1, start:stop], index[t + 2, start:stop]
        for row in range(len(scores)):
            scores[row] = scores[row] + values[a[row]] + values[b[row]] + values[c[row]]
    for t in range(len(index) - len(index) % 3, len(index)):
        cells = index[t, start:stop]
        for row in range(len(scores)):
            scores[row] += values[cells[row]]


def _add_rows(
    by_row: np.ndarray, index: np.ndarray, first: int, stop: int, totals: np.ndarray
) -> None:
    # Neighbouring rows often share a cell, and would wait for each other. Four terms need not.
    for t in range(first, stop - 3, 4):
        a, b, c, d = index[t], index[t + 1], index[t + 2], index[t + 3]
        for row in range(len(by_row)):
            value = by_row[row]
            totals[a[row]] += value
            totals[b[row]] += value
            totals[c[row]] += value
            totals[d[row]] += value
    for t in range(stop - (stop - first) % 4, stop):
        cells = index[t]
        for row in range(len(by_row)):
            totals[cells[row]] += by_row[row]


@cache
def _compiled(loop: Callable[..., None]) -> Any:
    from mgnam.compiling import compiled

    return compiled(loop, nogil=True)
