"""A formula as one SELECT."""

import re
from collections import Counter
from collections.abc import Sequence

from mgnam.export import digits
from mgnam.export import formula as f
from mgnam.export.dialects import Dialect
from mgnam.export.sql_cells import CellReader
from mgnam.export.steps import Step, Steps

LONGEST_SUM = 50  # SQLite and DuckDB refuse an expression that is 1,000 deep


def to_sql(formula: f.Formula, dialect: Dialect, table: str, about: str = "") -> str:
    """The table's rows, each with its `prediction`. `about` goes in as a comment."""
    writer = Writer(formula, dialect)
    return writer.select(table, writer.outputs, about)


class Writer:
    """A term, and a node that is read more than once, becomes a column.

    `others` are further nodes to make columns of. They will be compared, so no number is shortened.
    """

    def __init__(self, formula: f.Formula, dialect: Dialect, others: Sequence[f.Node] = ()) -> None:
        self.dialect, self.steps = dialect, Steps()
        self.reader = CellReader(dialect, self.steps)
        self.sql: dict[f.Node, str] = {}  # a column's name, or an expression
        results = [*formula.outputs.values(), *others]
        nodes = f.ordered(results)
        self._exact = set(nodes) if others else digits.exact_nodes([formula.prediction])
        uses = Counter([*results, *others, *(x for node in nodes for x in _mentions(node))])
        for place, node in enumerate(nodes):
            if isinstance(node, f.Input):
                self.sql[node] = self.reader.read(node, 1 + formula.inputs.index(node))
                continue
            sql = self._expression(node)
            if isinstance(node, f.Term):
                sql = self.steps.add(f"term {' x '.join(node.features) or 'trees'}", sql)
            elif isinstance(node, f.Grid) or (uses[node] > 1 and node.operands):
                sql = self.steps.add(f"{'v' if node.operands else 'grid'}{place}", sql)
            self.sql[node] = sql
        self.outputs: Step = {name: self.sql[node] for name, node in formula.outputs.items()}
        if formula.grade is not None:
            self.outputs["grade"] = f"CAST({self.outputs['grade']} AS INTEGER)"

    def select(self, table: str, outputs: Step, about: str) -> str:
        dialect = self.dialect
        # Some engines nest comments, so neither end of one may occur inside.
        remark = re.sub(r"/\*|\*/|[^\w .,:()=+-]", " ", f"{about} {dialect.advice}").strip()
        body = dialect.select(dialect.table(table), self.steps.leading_to(outputs), outputs)
        return f"SELECT {f'/* {remark} */ ' if remark else ''}{body}\n"

    def _precision(self, node: f.Node) -> float:
        return 0 if node in self._exact else digits.PRECISION

    def _short(self, node: f.Node, value: float) -> str:
        if node in self._exact:
            return self.dialect.result(value)
        return self.dialect.fitted(*digits.shortened([value], digits.PRECISION))

    def _expression(self, node: f.Node) -> str:
        match node:
            case f.Grid(values, width):
                return self.dialect.array(digits.shortened(values, self._precision(node)), width)
            case f.Sum(((1, x),), constant):  # a centre, whose last digits may be what is left
                return f"({self.sql[x]} + {self.dialect.result(constant)})"
            case f.Sum(terms, constant):
                parts = [
                    self.sql[x] if weight == 1 else f"{self._short(node, weight)} * {self.sql[x]}"
                    for weight, x in terms
                ]
                # A huge constant must not drown the terms.
                constant = digits.shortest(constant, self._precision(node) * min(abs(constant), 1))
                written = self.dialect.result if node in self._exact else self.dialect.fitted
                return _added(parts + [written(constant)] * bool(constant or not parts))
            case f.Forest(trees):
                return _added([f"\n  {self._case(node, tree)[0]}" for tree in trees])
        assert isinstance(node, f.Unary)
        return self._unary(node, self.sql[node.x])

    def _unary(self, node: f.Unary, x: str) -> str:  # noqa: C901, one case for each operation
        dialect, sql = self.dialect, self.sql
        match node:
            case f.Term():
                return x
            case f.Guard(_, signs, reason):
                # A message that depends on the row is not raised while the query is planned.
                stop = dialect.stop(reason, f"SUBSTR(CAST({sql[signs[0]]} AS TEXT), 1, 0)")
                test = " AND ".join(f"{sql[sign]} > 0" for sign in signs)
                return f"CASE WHEN {test} THEN {stop} ELSE {x} END"
            case f.Switch():
                return self._switch(node, x)
            case f.Clip(_, low, high):
                return dialect.clipped(x, low, high)
            case f.Call(_, "abs"):
                return f"ABS({x})"
            case f.Call(_, "floor"):
                return dialect.floor(x)
            case f.Call(_, function):
                x = dialect.clipped(x, -node.reach, node.reach)
                return f"EXP({x})" if function == "exp" else f"(1 / (1 + EXP(-{x})))"
            case f.Round():
                return node.spelled(x)
            case f.BrokenLine():
                return dialect.line(x, digits.short_line(node, self._precision(node)), self.steps)
            case f.Cell(_, edges, only_below):
                cells = [str(cell) for cell in range(len(edges) + 1)]
                return self._search(f"{x} <=" if only_below else f"{x} <", edges, cells)
            case f.Pick(_, grid, shift):
                return dialect.element(sql[grid], f"{x} + {shift}" if shift else x)
            case f.Blend(_, low, high):
                return f"((1 - {x}) * {sql[low]} + {x} * {sql[high]})"
        assert isinstance(node, f.Lookup)
        return dialect.lookup(x, digits.shortened(node.values, self._precision(node)))

    def _switch(self, node: f.Switch, x: str) -> str:
        def result(value: float) -> str:
            """What stands in for x is as exact as x is."""
            return (
                self.dialect.result(value) if node.otherwise is None else self._short(node, value)
            )

        if _only_fills(node):
            return f"COALESCE({x}, {result(node.missing)})"
        whens = [f"WHEN {x} IS NULL THEN {result(node.missing)}"]
        for value, outcome in node.cases.items():
            whens.append(f"WHEN {x} = {self.dialect.number(value)} THEN {result(outcome)}")
        rest = x if node.otherwise is None else self.sql[node.otherwise]
        return f"CASE {' '.join(whens)} ELSE {rest} END"

    def _search(self, test: str, edges: Sequence[float], results: list[str]) -> str:
        """The first edge to pass the test, by halving. Each upper half continues the CASE."""
        whens = []
        while edges:
            half = (len(edges) - 1) // 2
            below = self._search(test, edges[:half], results[: half + 1])
            whens.append(f"WHEN {test} {self.dialect.number(edges[half])} THEN {below}")
            edges, results = edges[half + 1 :], results[half + 1 :]
        return f"CASE {' '.join(whens)} ELSE {results[0]} END" if whens else results[0]

    def _case(self, forest: f.Forest, tree: f.Tree) -> tuple[str, int]:
        """With how deeply it nests. SQLite's parser allows little, so the deeper side continues."""
        if not isinstance(tree, f.Branch):
            return self._short(forest, tree), 0
        left, right = self._case(forest, tree.left), self._case(forest, tree.right)
        nests_left = left[1] <= right[1]
        (nested, depth), (rest, reach) = (left, right) if nests_left else (right, left)
        rest = rest.removeprefix("CASE ") if reach else f"ELSE {rest} END"
        sql = f"CASE WHEN {self._test(tree, nests_left)} THEN {nested} {rest}"
        return sql, max(depth + 1, reach)

    def _test(self, branch: f.Branch, left: bool) -> str:
        x = self.sql[branch.x]
        if isinstance(branch.test, frozenset):
            test = "NOT " * (not left) + self.dialect.is_among(x, sorted(branch.test))
        else:
            test = f"{x} {'<=' if left else '>'} {self.dialect.number(branch.test)}"
        takes_missing = branch.missing_left == left and branch.x.may_be_missing
        return f"{test} OR {x} IS NULL" if takes_missing else test


def _only_fills(node: f.Node) -> bool:
    return isinstance(node, f.Switch) and not node.cases and node.otherwise is None


def _mentions(node: f.Node) -> tuple[f.Node, ...]:
    """Its operands, with those twice that its SQL repeats."""
    if isinstance(node, f.Forest | f.Guard):
        return node.operands + (node.signs if isinstance(node, f.Guard) else node.operands)
    repeats = isinstance(node, f.Switch | f.BrokenLine | f.Cell | f.Lookup | f.Blend)
    return node.operands + node.operands[:1] * (repeats and not _only_fills(node))


def _added(parts: list[str]) -> str:
    while len(parts) > LONGEST_SUM:
        parts = [_added(parts[at : at + LONGEST_SUM]) for at in range(0, len(parts), LONGEST_SUM)]
    return f"({' + '.join(parts)})"
