"""Look-up tables as trees, so that one exact search serves both."""

import math
from dataclasses import replace

import numpy as np

from mgnam.importers.forms import LEAF, Table, Tables, Trees


def as_trees(tables: Tables) -> Trees:
    """A table of one axis becomes a stump for each of its steps, and any other one tree."""
    nodes: list[tuple[float, ...]] = []

    def leaf(value: float) -> int:
        nodes.append((LEAF, 0.0, False, 0, 0, value))
        return len(nodes) - 1

    def split(column: int, cut: float | None, left: int, right: int) -> int:
        """Left for a value under the cut or a missing one; with no cut, right for a missing one."""
        threshold = math.inf if cut is None else math.nextafter(cut, -math.inf)
        nodes.append((column, threshold, cut is not None, left, right, 0.0))
        return len(nodes) - 1

    def grown(table: Table, cells: tuple[range, ...]) -> int:
        values = table.values[tuple(slice(own.start, own.stop) for own in cells)]
        if values.min() == values.max():
            return leaf(values.flat[0])
        axis = int(np.argmax(values.shape))
        own = cells[axis]
        middle = len(own) // 2
        halves = (own[:middle], own[middle:]) if own.start else (own[1:], own[:1])
        left, right = (grown(table, (*cells[:axis], half, *cells[axis + 1 :])) for half in halves)
        cut = table.cuts[axis][own[middle] - 2] if own.start else None
        return split(table.columns[axis], cut, left, right)

    roots = []
    for table in tables.tables:
        if len(table.columns) > 1:
            roots.append(grown(table, tuple(map(range, table.values.shape))))
            continue
        [column], [cuts], values = table.columns, table.cuts, table.values.tolist()
        roots.append(split(column, None, leaf(values[1]), leaf(values[0])))
        rises = zip(cuts.tolist(), np.diff(values[1:]).tolist(), strict=True)
        roots += [split(column, cut, leaf(0.0), leaf(rise)) for cut, rise in rises if rise]
    roots = roots or [leaf(0.0)]
    return replace(Trees.one(*np.array(nodes).T), roots=np.array(roots))
