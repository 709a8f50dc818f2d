"""A formula as one Python function. For a single row, that is far quicker than arrays are.

The source that is compiled holds only positions and numbers, never a name or a level.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from typing import Any

from mgnam.export import formula as f

LONGEST_SUM = 200  # the compiler recurses once for each term


def to_function(formula: f.Formula) -> Callable[[Sequence[float]], float]:
    """It takes a value for each input: a number or NaN, or a category's position.

    It gives NaN for a row that the model refuses.
    """
    writer = _Writer(formula)
    lines = [f"    {writer.names[node]} = {writer.code(node)}" for node in writer.nodes]
    source = "\n".join(
        ["def predict(row):", *lines, f"    return {writer.names[formula.prediction]}"]
    )
    exec(source, writer.scope)
    return writer.scope["predict"]


class _Writer:
    def __init__(self, formula: f.Formula) -> None:
        self.inputs, self.nodes = formula.inputs, f.ordered([formula.prediction])
        self.names = {node: f"v{at}" for at, node in enumerate(self.nodes)}
        self.scope: dict[str, Any] = {
            "nan": math.nan,
            "inf": math.inf,
            "exp": math.exp,
            "floor": math.floor,
            "cell": bisect_right,
            "cell_below": bisect_left,
            "walk": _walk,
        }

    def code(self, node: f.Node) -> str:
        match node:
            case f.Number(missing_codes=codes) if codes:
                x = f"row[{self.inputs.index(node)}]"
                return f"nan if {x} in {self._held(frozenset(codes))} else {x}"
            case f.Grid(values):
                return self._held(values)
            case f.Number() | f.Category():
                return f"row[{self.inputs.index(node)}]"
            case f.Sum(terms, constant):
                parts = [self._weighted(*term) for term in terms] + [_number(constant)]
                short = len(parts) <= LONGEST_SUM
                return " + ".join(parts) if short else f"sum(({', '.join(parts)}))"
            case f.Forest(trees):
                places = {operand: at for at, operand in enumerate(node.operands)}
                packed = self._held([_packed(tree, places) for tree in trees])
                return f"walk({packed}, [{', '.join(self.names[x] for x in places)}])"
        assert isinstance(node, f.Unary)
        return self._unary(node, self.names[node.x])

    def _unary(self, node: f.Unary, x: str) -> str:  # noqa: C901, one case for each operation
        match node:
            case f.Switch(_, missing, cases, otherwise):
                rest = x if otherwise is None else self.names[otherwise]
                rest = f"{self._held(dict(cases))}.get({x}, {rest})" if cases else rest
                return f"{_number(missing)} if {x} != {x} else {rest}"
            case f.Clip(_, low, high):
                return _clipped(x, low, high)
            case f.Term():
                return x
            case f.Guard(_, signs):
                return f"nan if {' and '.join(f'{self.names[s]} > 0' for s in signs)} else {x}"
            case f.Pick(_, grid, shift):
                return f"{self.names[grid]}[int({x}) + {shift}]"
            case f.Blend(_, low, high):
                return f"(1 - {x}) * {self.names[low]} + {x} * {self.names[high]}"
            case f.Call(_, "abs" | "floor" as function):
                return f"{function}({x})"
            case f.Call(_, function):
                x = _clipped(x, -node.reach, node.reach)
                return f"exp({x})" if function == "exp" else f"1 / (1 + exp(-{x}))"
            case f.Round():
                return node.spelled(x)
            case f.BrokenLine(_, knots):
                piece = f"{self._held(node.pieces)}[cell({self._held(knots)}, {x})]"
                return f"(piece := {piece})[1] + piece[2] * ({x} - piece[0])"
            case f.Cell(_, edges, only_below):
                return f"{'cell_below' if only_below else 'cell'}({self._held(edges)}, {x})"
        assert isinstance(node, f.Lookup)
        return f"{self._held(node.values)}[int({x})]"

    def _weighted(self, weight: float, node: f.Node) -> str:
        return self.names[node] if weight == 1 else f"{_number(weight)} * {self.names[node]}"

    def _held(self, data: object) -> str:
        self.scope[name := f"data{len(self.scope)}"] = data
        return name


def _number(value: float) -> str:
    return repr(float(value))


def _clipped(x: str, low: float, high: float) -> str:
    least, most = _number(low), _number(high)
    return f"({least} if {x} < {least} else {most} if {x} > {most} else {x})"


def _packed(tree: f.Tree, places: dict[f.Node, int]) -> Any:
    if not isinstance(tree, f.Branch):
        return float(tree)
    sides = _packed(tree.left, places), _packed(tree.right, places)
    return places[tree.x], tree.test, tree.missing_left, *sides


def _walk(trees: list[Any], values: list[float]) -> float:
    total = 0.0
    for tree in trees:
        while type(tree) is tuple:
            place, test, goes_left, left, right = tree
            if (x := values[place]) == x:
                goes_left = x in test if type(test) is frozenset else x <= test
            tree = left if goes_left else right
        total += tree
    return total
