"""A fitted model as plain data: columns made from raw features, then trees, tables or weights."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mgnam.bisection import last_at_most
from mgnam.importers.columns import Blank, Clip, Column, Feature, Fill, Sum

if TYPE_CHECKING:
    from mgnam.schema.special import Codes
    from mgnam.sums.arithmetic import Rounding

LEAF = -1
NODES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Trees:
    """A sum of binary trees, with the nodes of all of them in one set of arrays.

    A row goes left where its value in the node's `column` is at most the `threshold`, in float64,
    or for a node in `members` where it is one of those. A missing value follows `missing_left`.
    A library that compares in float32 gets the thresholds that send every float64 the same way.
    """

    roots: np.ndarray
    column: np.ndarray  # LEAF at a leaf
    threshold: np.ndarray
    missing_left: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray  # of a leaf; 0 elsewhere
    members: Mapping[int, tuple[float, ...]] = field(default_factory=dict)

    @classmethod
    def one(
        cls,
        column: np.ndarray,
        threshold: np.ndarray,
        missing_left: np.ndarray,
        left: np.ndarray,
        right: np.ndarray,
        value: np.ndarray,
        members: Mapping[int, tuple[float, ...]] | None = None,
    ) -> Trees:
        """A single tree, whose root is node 0."""
        is_leaf = np.asarray(column) == LEAF
        return cls(
            roots=np.zeros(1, np.int64),
            column=np.asarray(column, np.int64),
            threshold=np.where(is_leaf, 0.0, np.asarray(threshold, np.float64)),
            missing_left=np.asarray(missing_left, bool),
            left=np.where(is_leaf, 0, np.asarray(left, np.int64)),
            right=np.where(is_leaf, 0, np.asarray(right, np.int64)),
            value=np.where(is_leaf, np.asarray(value, np.float64), 0.0),
            members=members or {},
        )

    @classmethod
    def joined(cls, parts: Sequence[Trees]) -> Trees:
        parts = parts or [cls.one(np.array([LEAF]), *np.zeros((5, 1)))]
        starts = np.cumsum([0, *(len(part.column) for part in parts[:-1])]).tolist()
        placed = list(zip(starts, parts, strict=True))
        return cls(
            **{
                name: np.concatenate([getattr(part, name) + start for start, part in placed])
                for name in ("roots", "left", "right")
            },
            **{
                name: np.concatenate([getattr(part, name) for part in parts])
                for name in ("column", "threshold", "missing_left", "value")
            },
            members={start + n: own for start, part in placed for n, own in part.members.items()},
        )

    def goes_left(self, nodes: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Where each value goes at its node. The two arrays broadcast together."""
        left = values <= self.threshold[nodes]
        if self.members:
            codes, table, row = self.membership
            at = np.searchsorted(codes, values).clip(max=len(codes) - 1)
            left = np.where(row[nodes] > 0, table[row[nodes], at] & (codes[at] == values), left)
        return np.where(np.isnan(values), self.missing_left[nodes], left)

    def leaves(self, matrix: np.ndarray) -> np.ndarray:
        """The leaf that each row reaches in each tree."""
        nodes = np.tile(self.roots, len(matrix))
        moving = np.flatnonzero(self.column[nodes] != LEAF)
        while len(moving):
            at = nodes[moving]
            left = self.goes_left(at, matrix[moving // len(self.roots), self.column[at]])
            nodes[moving] = at = np.where(left, self.left[at], self.right[at])
            moving = moving[self.column[at] != LEAF]
        return nodes.reshape(len(matrix), len(self.roots))

    def scores(self, matrix: np.ndarray) -> np.ndarray:
        chunks = np.array_split(matrix, len(matrix) * len(self.roots) // NODES_AT_ONCE + 1)
        return np.concatenate([self.value[self.leaves(chunk)].sum(axis=1) for chunk in chunks])

    def times(self, factor: float) -> Trees:
        return replace(self, value=factor * self.value)

    def below(self, roots: np.ndarray) -> list[np.ndarray]:
        """The splits at each depth, from these roots down."""
        layers, nodes = [], roots
        while len(splits := nodes[self.column[nodes] != LEAF]):
            layers.append(splits)
            nodes = np.concatenate([self.left[splits], self.right[splits]])
        return layers

    @cached_property
    def layers(self) -> list[np.ndarray]:
        return self.below(self.roots)

    @cached_property
    def membership(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """All codes, a table of which belong to each set, and each node's row in it (or 0)."""
        codes = np.array(sorted({0.0}.union(*self.members.values())))
        table = np.zeros((len(self.members) + 1, len(codes)), bool)
        row = np.zeros(len(self.column), np.int64)
        for position, (node, own) in enumerate(self.members.items(), start=1):
            row[node] = position
            table[position, np.searchsorted(codes, own)] = True
        return codes, table, row


@dataclass(frozen=True)
class Table:
    """A look-up table with an axis for each of `columns`.

    Along an axis, cell 0 is for a missing value, and cell 1 + k for a value that is at least k of
    that axis's `cuts`.
    """

    columns: tuple[int, ...]
    cuts: tuple[np.ndarray, ...]
    values: np.ndarray

    def scores(self, matrix: np.ndarray) -> np.ndarray:
        cells = (
            np.where(np.isnan(x), 0, 1 + np.searchsorted(cuts, x, side="right"))
            for x, cuts in zip(matrix.T[list(self.columns)], self.cuts, strict=True)
        )
        return self.values[tuple(cells)]


@dataclass(frozen=True)
class Tables:
    """A sum of look-up tables."""

    tables: tuple[Table, ...]

    def scores(self, matrix: np.ndarray) -> np.ndarray:
        return sum((table.scores(matrix) for table in self.tables), np.zeros(len(matrix)))

    def times(self, factor: float) -> Tables:
        return Tables(tuple(replace(table, values=factor * table.values) for table in self.tables))


@dataclass(frozen=True)
class Weights:
    """The sum of each column, less its centre, times its weight."""

    weights: np.ndarray
    centres: np.ndarray  # apart from the intercept, so that a large mean costs no digits

    def scores(self, matrix: np.ndarray) -> np.ndarray:
        return (matrix - self.centres) @ self.weights

    def times(self, factor: float) -> Weights:
        return replace(self, weights=factor * self.weights)


@dataclass(frozen=True)
class Plain:
    """A whole model: `body` reads `columns` by position, and `intercept` is added."""

    columns: tuple[Column, ...]
    body: Trees | Tables | Weights
    intercept: float = 0.0
    exponential: bool = False  # the model's own score is the exponential of that sum
    float32: bool = False  # its library adds in float32, so their scores differ in the 7th digit
    special_values: Codes = field(default_factory=dict)  # those that the model was told of

    def matrix(self, X: pd.DataFrame) -> np.ndarray:
        return matrix_of(self.columns, X)

    def sums(self, X: pd.DataFrame) -> np.ndarray:
        return self.body.scores(self.matrix(X)) + self.intercept

    def scores(self, X: pd.DataFrame) -> np.ndarray:
        """What the model that this form stands for gives as its scores."""
        return np.exp(self.sums(X)) if self.exponential else self.sums(X)

    def scaled(self, factor: float, offset: float = 0.0) -> Plain:
        """The model whose sums are `offset` plus `factor` times these."""
        intercept = offset + factor * self.intercept
        return replace(self, body=self.body.times(factor), intercept=intercept)

    def unrounded(self) -> Plain:
        """The same model, with its thresholds moved so that they need no sum to be rounded.

        Sums keep their `rounding`, which still says what rows are refused. One without `digits`
        is left as it is.
        """
        roundings = {at: own for at, c in enumerate(self.columns) if (own := _rounding_of(c))}
        body, columns = self.body, list(self.columns)
        if isinstance(body, Trees):
            threshold = body.threshold.copy()
            for at, rounding in roundings.items():
                threshold[body.column == at] = last_at_most(rounding, threshold[body.column == at])
            body = replace(body, threshold=threshold)
        elif isinstance(body, Tables):
            body = Tables(tuple(_with_moved_cuts(table, roundings) for table in body.tables))
        for at, rounding in roundings.items():
            if isinstance(blank := columns[at], Blank) and blank.codes == (0.0,):
                within = last_at_most(rounding, np.array([blank.within])).item()
                columns[at] = replace(blank, within=within)
        return replace(self, columns=tuple(columns), body=body)

    def renamed(self, names: Mapping[str, str]) -> Plain:
        special = {names.get(name, name): own for name, own in self.special_values.items()}
        made = {old: Feature(new) for old, new in names.items()}
        return replace(self.after(made), special_values=special)

    def after(self, made: Mapping[str, Column]) -> Plain:
        """The model behind a step of preprocessing, which makes the features named in `made`."""
        return replace(self, columns=tuple(column.after(made) for column in self.columns))


def _rounding_of(column: Column) -> Rounding | None:
    while isinstance(column, Blank | Clip | Fill):
        column = column.source
    rounding = column.rounding if isinstance(column, Sum) else None
    return rounding if rounding and rounding.digits else None


def _with_moved_cuts(table: Table, roundings: Mapping[int, Rounding]) -> Table:
    """A cut is the first value of its cell."""
    cuts = (
        np.nextafter(last_at_most(roundings[at], np.nextafter(own, -np.inf)), np.inf)
        if at in roundings
        else own
        for at, own in zip(table.columns, table.cuts, strict=True)
    )
    return replace(table, cuts=tuple(cuts))


def matrix_of(columns: Sequence[Column], X: pd.DataFrame) -> np.ndarray:
    matrix = np.empty((len(X), len(columns)))
    once = cache(lambda part: part.values(X))  # the sums of a chain share most of their parts
    for position, column in enumerate(columns):
        if isinstance(column, Sum):
            matrix[:, position] = column.total(map(once, column.parts))
        else:
            matrix[:, position] = column.values(X)
    return matrix


def last_rounding_to(single: np.ndarray) -> np.ndarray:
    """The largest float64 that float32 rounds to each of these float32 values, or below."""
    with np.errstate(over="ignore", invalid="ignore"):
        above = np.nextafter(single, np.float32(np.inf)).astype(np.float64)
        halfway = (single.astype(np.float64) + above) / 2
        return np.where(
            halfway.astype(np.float32) > single, np.nextafter(halfway, -np.inf), halfway
        )


def bits_of(words: np.ndarray) -> tuple[float, ...]:
    """The members of a set that is stored as words of 32 bits."""
    return tuple(map(float, np.flatnonzero(words[:, None].astype(np.int64) >> np.arange(32) & 1)))
