"""What making features typical does to a sum of trees, in one pass over the trees.

Scoring every row again for each feature would take as many passes as there are features. But a
tree's leaf changes only if a split on the row's own path turns the other way, and few do.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mgnam.compiling import compiled
from mgnam.explain.scorer import Scorer, repeated, to_frame
from mgnam.importers.forms import LEAF, Plain, Trees, matrix_of
from mgnam.model.terms import Names
from mgnam.schema.features import Columns


@dataclass(frozen=True)
class TreeScorer(Scorer):
    """`plain` gives the same scores as the summands. `Scorer.excess` is the plain statement."""

    plain: Plain

    def excess(self, columns: Columns, sets: Sequence[Names]) -> np.ndarray:
        trees, inputs = self.plain.body, self.plain.columns
        assert isinstance(trees, Trees)
        X = to_frame(columns, self.features)
        typical = to_frame(repeated(self.typical, len(X)), self.features)
        # The trees' inputs, and after them each input again for each set that changes it.
        blocks, width = [self.plain.matrix(X)], len(inputs)
        source = np.tile(np.arange(width), (len(sets), 1))
        for at, names in enumerate(sets):
            changed = [n for n, own in enumerate(inputs) if not set(names).isdisjoint(own.features)]
            read = {name for n in changed for name in inputs[n].features}
            if changed:
                rows = pd.DataFrame(
                    {n: (typical if n in names else X)[n] for n in read}, copy=False
                )
                blocks.append(matrix_of([inputs[n] for n in changed], rows))
                source[at, changed] = width + np.arange(len(changed))
                width += len(changed)
        input_of, set_of = np.nonzero(len(inputs) <= source.T)
        starts = np.searchsorted(input_of, np.arange(len(inputs) + 1))
        splits = (trees.column, trees.threshold, trees.missing_left, *trees.membership)
        children = np.column_stack([trees.right, trees.left])
        values = np.hstack(blocks)
        return _falls(values, source, starts, set_of, trees.roots, children, trees.value, splits).T


@compiled
def _falls(  # noqa: C901
    values: np.ndarray,  # (rows, inputs and their changed copies)
    source: np.ndarray,  # (sets, inputs): where an input stands in `values` when a set is typical
    starts: np.ndarray,  # by input, where the sets that change it start in `set_of`
    set_of: np.ndarray,
    roots: np.ndarray,
    children: np.ndarray,  # (nodes, 2): right, then left
    leaf_value: np.ndarray,
    splits: tuple[np.ndarray, ...],
) -> np.ndarray:
    column, threshold, missing_left, codes, is_member, member_row = splits

    def goes_left(node: int, value: float) -> int:
        """As `Trees.goes_left`."""
        left = value <= threshold[node]
        if np.isnan(value):
            left = missing_left[node]
        elif member_row[node] > 0:
            at = min(int(np.searchsorted(codes, value)), len(codes) - 1)
            left = codes[at] == value and is_member[member_row[node], at]
        return 1 if left else 0

    falls = np.zeros((len(values), len(source)))
    left_path_in = np.full(len(source), -1)  # the last walk in which each set took another turn
    turned, walk = np.empty(len(source), np.int64), 0
    for row in range(len(values)):
        for root in roots:
            node, walk, turns = root, walk + 1, 0
            while column[node] != LEAF:
                tested = column[node]
                side = goes_left(node, values[row, tested])
                for at in range(starts[tested], starts[tested + 1]):
                    own = set_of[at]
                    if left_path_in[own] == walk:
                        continue
                    if goes_left(node, values[row, source[own, tested]]) != side:
                        other = children[node, 1 - side]
                        while column[other] != LEAF:
                            value = values[row, source[own, column[other]]]
                            other = children[other, goes_left(other, value)]
                        falls[row, own] -= leaf_value[other]
                        left_path_in[own], turned[turns] = walk, own
                        turns += 1
                node = children[node, side]
            for at in range(turns):
                falls[row, turned[at]] += leaf_value[node]
    return falls
