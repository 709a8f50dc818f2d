"""The few operations that every exportable model is made of, preprocessing included.

A formula is a graph of these nodes. Each gives one float64 per row, and NaN is a missing value.
Only `Switch` and `Forest` may be given one. A node that is used twice is computed once.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from mgnam.schema.levels import MISSING, UNSEEN, Levels

SIGMOID_REACH = 100.0  # further out it is flat to 43 digits, and some engines refuse to underflow
EXP_REACH = 700.0
# Adding this and taking it off again rounds to a whole number as NumPy does: ties go to even.
ROUNDER = 1.5 * 2**52

Piece = tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class Node:
    @property
    def operands(self) -> tuple[Node, ...]:
        return ()

    @property
    def may_be_missing(self) -> bool:
        return False


@dataclass(frozen=True, eq=False)
class Number(Node):
    """A column of numbers. One beyond `largest` is refused, unless it is one of `missing_codes`."""

    feature: str
    missing_words: tuple[str, ...] = ("",)  # folded, for a table that holds the column as text
    missing_codes: tuple[float, ...] = ()
    largest: float = 1e100

    @property
    def may_be_missing(self) -> bool:
        return True


@dataclass(frozen=True, eq=False)
class Category(Node):
    """A column of levels, as its position among them, then `unseen`, then `missing`."""

    feature: str
    known: Levels
    ranked: bool = False  # the model takes the position as a number, and knows no other level

    @property
    def unseen(self) -> int:
        return len(self.known.names)

    @property
    def missing(self) -> int:
        return len(self.known.names) + 1

    def value(self, position: int) -> int:
        """For a position that `known` gave."""
        return {UNSEEN: self.unseen, MISSING: self.missing}.get(position, position)


@dataclass(frozen=True, eq=False)
class Unary(Node):
    x: Node

    @property
    def operands(self) -> tuple[Node, ...]:
        return (self.x,)


@dataclass(frozen=True, eq=False)
class Switch(Unary):
    """`missing` where x is, the result of a case that x equals, else `otherwise`, or x itself."""

    missing: float = math.nan
    cases: Mapping[float, float] = field(default_factory=dict)
    otherwise: Node | None = None

    @property
    def operands(self) -> tuple[Node, ...]:
        return (self.x,) if self.otherwise is None else (self.x, self.otherwise)

    @property
    def may_be_missing(self) -> bool:
        passes_one = self.otherwise is not None and self.otherwise.may_be_missing
        return passes_one or any(map(math.isnan, (self.missing, *self.cases.values())))


@dataclass(frozen=True, eq=False)
class Term(Unary):
    """x, which a reader of the export knows as the model's term in these features."""

    features: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Guard(Unary):
    """x, unless all of `signs` are positive: the model refuses such a row, for this `reason`."""

    signs: tuple[Node, ...]
    reason: str

    @property
    def operands(self) -> tuple[Node, ...]:
        return (self.x, *self.signs)


@dataclass(frozen=True, eq=False)
class Clip(Unary):
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Call(Unary):
    function: Literal["sigmoid", "exp", "abs", "floor"]  # floor is of what is not negative

    @property
    def reach(self) -> float:
        return SIGMOID_REACH if self.function == "sigmoid" else EXP_REACH


@dataclass(frozen=True, eq=False)
class Round(Unary):
    """`numpy.round`, to the last bit: a tree would turn any difference into a jump."""

    decimals: int

    def spelled(self, x: str) -> str:
        """As arithmetic that SQL and Python read alike."""
        there, back = "*/" if self.decimals >= 0 else "/*"
        power = f"1e{abs(self.decimals)}"
        return f"((({x} {there} {power} + {ROUNDER:.0f}e0) - {ROUNDER:.0f}e0) {back} {power})"


@dataclass(frozen=True, eq=False)
class BrokenLine(Unary):
    """Straight between the knots, and flat beyond them."""

    knots: tuple[float, ...]
    values: tuple[float, ...]

    @property
    def pieces(self) -> list[Piece]:
        """Start, value there and slope, for each number of knots that are at or below x."""
        x, y = self.knots, self.values
        sloped = [(x[k], y[k], (y[k + 1] - y[k]) / (x[k + 1] - x[k])) for k in range(len(x) - 1)]
        return [(x[0], y[0], 0.0), *sloped, (x[-1], y[-1], 0.0)]


@dataclass(frozen=True, eq=False)
class Cell(Unary):
    """How many of the sorted `edges` are at or below x, or only below it."""

    edges: tuple[float, ...]
    only_below: bool = False


@dataclass(frozen=True, eq=False)
class Lookup(Unary):
    """The value at the position x."""

    values: tuple[float, ...]

    @property
    def may_be_missing(self) -> bool:
        return any(map(math.isnan, self.values))


@dataclass(frozen=True, eq=False)
class Grid(Node):
    """A table that several `Pick`s read, as one run of values. Its rows are `width` long."""

    values: tuple[float, ...]
    width: int


@dataclass(frozen=True, eq=False)
class Pick(Unary):
    """The grid's value at the position x + `shift`."""

    grid: Grid
    shift: int

    @property
    def operands(self) -> tuple[Node, ...]:
        return (self.x, self.grid)


@dataclass(frozen=True, eq=False)
class Blend(Unary):
    """The share x of the way from `low` to `high`."""

    low: Node
    high: Node

    @property
    def operands(self) -> tuple[Node, ...]:
        return (self.x, self.low, self.high)


@dataclass(frozen=True, eq=False)
class Sum(Node):
    """Weighted nodes, added from left to right, and then the constant."""

    terms: tuple[tuple[float, Node], ...] = ()
    constant: float = 0.0

    @property
    def operands(self) -> tuple[Node, ...]:
        return tuple(node for _, node in self.terms)


@dataclass(frozen=True, eq=False)
class Branch:
    """A row goes left if x is at most the number `test`, or is in the set `test`."""

    x: Node
    test: float | frozenset[int]
    missing_left: bool
    left: Tree
    right: Tree


Tree = Branch | float


@dataclass(frozen=True, eq=False)
class Forest(Node):
    """The sum of the leaves that a row reaches."""

    trees: tuple[Branch, ...]

    @property
    def branches(self) -> Iterator[Branch]:
        pending = list(self.trees)
        while pending:
            yield (branch := pending.pop())
            pending += [side for side in (branch.left, branch.right) if isinstance(side, Branch)]

    @property
    def operands(self) -> tuple[Node, ...]:
        return tuple(dict.fromkeys(branch.x for branch in self.branches))


Input = Number | Category


@dataclass(frozen=True)
class Formula:
    inputs: tuple[Input, ...]  # one for each feature, used or not
    prediction: Node
    score: Node | None = None  # before the link, and without an offset
    grade: Node | None = None

    @property
    def outputs(self) -> dict[str, Node]:
        return {"prediction": self.prediction} | ({"grade": self.grade} if self.grade else {})

    @property
    def breaks(self) -> dict[str, list[float]]:
        """The values at which it jumps or bends in a single feature."""
        found: dict[str, set[float]] = {x.feature: set() for x in self.inputs}
        for x, values in (pair for node in ordered([self.prediction]) for pair in _breaks(node)):
            while isinstance(x, Switch) and x.otherwise is None:
                x = x.x
            if isinstance(x, Number):
                found[x.feature].update(values)
        return {feature: sorted(values) for feature, values in found.items()}


def ordered(outputs: Iterable[Node]) -> list[Node]:
    """Every node that the outputs need, each after its operands."""
    found: dict[Node, None] = {}

    def visit(node: Node) -> None:
        if node not in found:
            for operand in node.operands:
                visit(operand)
            found[node] = None

    for output in outputs:
        visit(output)
    return list(found)


def _breaks(node: Node) -> list[tuple[Node, tuple[float, ...]]]:
    match node:
        case Cell(x, values) | BrokenLine(x, values):
            return [(x, values)]
        case Clip(x, low, high):
            return [(x, (low, high))]
        case Forest():
            return [(b.x, (b.test,)) for b in node.branches if isinstance(b.test, float)]
    return []
