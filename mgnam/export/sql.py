"""A formula as one SELECT."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from mgnam.export import formula as f
from mgnam.export.dialects import Dialect, Step

LONGEST_SUM = 50  # SQLite and DuckDB refuse an expression that is 1,000 deep
TRUTH = {"true": 1.0, "false": 0.0}


def to_sql(formula: f.Formula, dialect: Dialect, table: str, about: str = "") -> str:
    """The table's rows, each with its `prediction`. `about` goes in as a comment."""
    writer = _Writer(formula, dialect)
    # Some engines nest comments, so neither end of one may occur inside.
    remark = re.sub(r"/\*|\*/|[^\w .,:()=+-]", " ", f"{about} {dialect.advice}").strip()
    body = dialect.select(dialect.table(table), writer.steps(), writer.sql[formula.output])
    return f"SELECT {f'/* {remark} */ ' if remark else ''}{body}\n"


class _Writer:
    """A node that is read more than once becomes a column, in the earliest possible step."""

    def __init__(self, formula: f.Formula, dialect: Dialect) -> None:
        self.dialect, self.output = dialect, formula.output
        self.sql: dict[f.Node, str] = {}  # a column's name, or an expression
        self._columns: dict[f.Node, str] = {}
        self._step: dict[f.Node, int] = {}  # after which it can be read
        self._reads: dict[f.Node, set[f.Node]] = {}  # the columns in its expression
        nodes = formula.nodes
        uses = Counter(x for node in nodes for x in _mentions(node))
        for node in nodes:
            reads = ({x} if x in self._columns else self._reads[x] for x in node.operands)
            self._reads[node] = set().union(*reads)
            self._step[node] = max((self._step[x] for x in self._reads[node]), default=0)
            self.sql[node] = self._expression(node)
            if isinstance(node, f.Input) or (uses[node] > 1 and node.operands):
                self._columns[node], self.sql[node] = self.sql[node], f"v{len(self._columns) + 1}"
                self._step[node] += 1

    def steps(self) -> list[Step]:
        """Each passes on only the columns that are still needed: engines limit their number."""
        needed = {self.output} if self.output in self._columns else self._reads[self.output]
        steps: list[Step] = []
        for at in range(self._step[self.output], 0, -1):
            new = {node for node in needed if self._step[node] == at}
            kept = ((node, sql) for node, sql in self._columns.items() if node in needed)
            steps.insert(0, {self.sql[n]: sql if n in new else self.sql[n] for n, sql in kept})
            needed = (needed - new).union(*(self._reads[node] for node in new))
        return steps

    def _expression(self, node: f.Node) -> str:
        match node:
            case f.Number(feature, absent):
                words = dict.fromkeys(("", *map(str.lower, absent)), math.nan)
                return self.dialect.read_number(feature, TRUTH | words)
            case f.Category():
                return self._position(node)
            case f.Sum(terms, constant):
                parts = [self._weighted(*term) for term in terms]
                return _added(parts + [self.dialect.result(constant)] * bool(constant or not parts))
            case f.Forest(trees):
                return _added([f"\n  {self._case(tree)[0]}" for tree in trees])
        assert isinstance(node, f.Unary)
        return self._unary(node, self.sql[node.x])

    def _unary(self, node: f.Unary, x: str) -> str:
        dialect = self.dialect
        match node:
            case f.Switch():
                return self._switch(node, x)
            case f.Clip(_, low, high):
                return dialect.clipped(x, low, high)
            case f.Call(_, function):
                x = dialect.clipped(x, -node.reach, node.reach)
                return f"EXP({x})" if function == "exp" else f"(1 / (1 + EXP(-{x})))"
            case f.Round():
                return node.spelled(x)
            case f.BrokenLine(_, knots):
                return self._search(f"{x} <", knots, [self._piece(x, *p) for p in node.pieces])
            case f.Cell(_, edges, only_below):
                cells = [str(cell) for cell in range(len(edges) + 1)]
                return self._search(f"{x} <=" if only_below else f"{x} <", edges, cells)
        assert isinstance(node, f.Lookup)
        return dialect.lookup(x, node.values)

    def _position(self, node: f.Category) -> str:
        """The engine folds both sides, so a level matches itself whatever LOWER does to it."""
        dialect = self.dialect
        whens = (
            f"WHEN LOWER({dialect.string(text)}) THEN {position}"
            for text, position in reversed(node.spellings.items())
        )
        text = f"COALESCE({dialect.folded(dialect.column(node.feature))}, '')"
        return f"CASE {text} {' '.join(whens)} ELSE {node.unseen} END"

    def _switch(self, node: f.Switch, x: str) -> str:
        number, result = self.dialect.number, self.dialect.result
        if _only_fills(node):
            return f"COALESCE({x}, {result(node.missing)})"
        whens = [f"WHEN {x} IS NULL THEN {result(node.missing)}"]
        whens += [f"WHEN {x} = {number(v)} THEN {result(to)}" for v, to in node.cases.items()]
        rest = x if node.otherwise is None else self.sql[node.otherwise]
        return f"CASE {' '.join(whens)} ELSE {rest} END"

    def _weighted(self, weight: float, node: f.Node) -> str:
        sql = self.sql[node]
        return sql if weight == 1 else f"{self.dialect.result(weight)} * {sql}"

    def _piece(self, x: str, start: float, value: float, slope: float) -> str:
        number, level = self.dialect.number, self.dialect.result(value)
        return f"{level} + {number(slope)} * ({x} - {number(start)})" if slope else level

    def _search(self, test: str, edges: Sequence[float], results: list[str]) -> str:
        """The first edge to pass the test, by halving. Each upper half continues the CASE."""
        whens = []
        while edges:
            half = (len(edges) - 1) // 2
            below = self._search(test, edges[:half], results[: half + 1])
            whens.append(f"WHEN {test} {self.dialect.number(edges[half])} THEN {below}")
            edges, results = edges[half + 1 :], results[half + 1 :]
        return f"CASE {' '.join(whens)} ELSE {results[0]} END" if whens else results[0]

    def _case(self, tree: f.Tree) -> tuple[str, int]:
        """With how deeply it nests. SQLite's parser allows little, so the deeper side continues."""
        if not isinstance(tree, f.Branch):
            return self.dialect.result(tree), 0
        left, right = self._case(tree.left), self._case(tree.right)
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
    once = isinstance(node, f.Sum | f.Clip | f.Call | f.Round) or _only_fills(node)
    repeated = () if once else node.operands[:1] if isinstance(node, f.Unary) else node.operands
    return node.operands + repeated


def _added(parts: list[str]) -> str:
    while len(parts) > LONGEST_SUM:
        parts = [_added(parts[at : at + LONGEST_SUM]) for at in range(0, len(parts), LONGEST_SUM)]
    return f"({' + '.join(parts)})"
