"""From a fitted MGNAM, or another model's plain form, to a formula."""

import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache

import numpy as np

from mgnam.export import formula as f
from mgnam.importers import columns as made
from mgnam.importers import forms
from mgnam.importers.columns import NoPlainForm
from mgnam.model import axes
from mgnam.model import inputs as reads
from mgnam.model.fitted import FittedModel
from mgnam.model.levels import LevelTerm
from mgnam.model.losses import Link
from mgnam.model.networks import NetworkTerm
from mgnam.model.tables import ShapeTerm, TableTerm
from mgnam.model.terms import Term
from mgnam.schema.features import UNSEEN

ZERO = f.Sum()
LARGEST = sys.float_info.max


def to_formula(
    model: FittedModel | forms.Plain,
    inputs: Sequence[f.Input],
    link: Link,
    missing_codes: Mapping[str, Sequence[float]] | None = None,
) -> f.Formula:
    """The model's prediction, after its link. `missing_codes` are numbers that mean missing."""
    sources: dict[str, f.Node] = {node.feature: node for node in inputs}
    for name, codes in (missing_codes or {}).items():
        sources[name] = _blank(sources[name], codes)
    if isinstance(model, FittedModel):
        score = _Terms(model, sources).score()
    else:
        score = _Forms(model.unrounded(), sources).score()
    output = score if link == "identity" else f.Call(score, "exp" if link == "log" else "sigmoid")
    return f.Formula(tuple(inputs), output)


class _Terms:
    def __init__(self, model: FittedModel, sources: Mapping[str, f.Node]) -> None:
        self.model, self.sources = model, sources
        self.features = {feature.name: feature for feature in model.features}
        self.input = cache(self._input)
        self.amount = cache(self._amount)
        self.cell = cache(self._cell)

    def score(self) -> f.Node:
        return _sum(((1.0, self._term(term)) for term in self.model.terms), self.model.bias)

    def _term(self, term: Term) -> f.Node:
        match term:
            case NetworkTerm():
                values = [self.input(x, term.codes.get(x.feature, ())) for x in term.inputs]
                for weights, biases in term.layers:
                    sums = (
                        _sum(zip(w, values, strict=True), b)
                        for w, b in zip(weights, biases, strict=True)
                    )
                    values = [f.Call(total, "sigmoid") for total in sums]
                return _sum(zip(term.output, values, strict=True))
            case LevelTerm(features=(name,)):
                return self._by_level(name, lambda positions: term({name: positions}))
            case ShapeTerm(_, quantity, corners, values, state_values):
                line = f.BrokenLine(self.amount(quantity), corners, values)
                return self._or_state(quantity, line, state_values)
            case TableTerm():
                return _lookup(list(map(self.cell, term.axes)), term.grid)
        raise NoPlainForm(f"A term of the kind {type(term).__name__} has no formula.")

    def _cell(self, axis: axes.Axis) -> f.Node:
        if isinstance(quantity := axis.quantity, axes.Category):
            return self._by_level(quantity.feature, lambda x: axis({quantity.feature: x}))
        cell = f.Cell(self.amount(quantity), axis.edges, only_below=True)
        return self._or_state(quantity, cell, axis.state_cells)

    def _amount(self, quantity: axes.Number | axes.Total) -> f.Node:
        if isinstance(quantity, axes.Number):
            return _filled(self.sources[quantity.feature], 0)  # `_or_state` overrules the fill
        return _sum(
            (a.sign, _filled(self.sources[a.number.feature], a.fill, a.number.codes))
            for a in quantity.addends
        )

    def _or_state(
        self, quantity: axes.Number | axes.Total, ordinary: f.Node, by_state: Sequence[float]
    ) -> f.Node:
        if isinstance(quantity, axes.Total):
            return ordinary
        missing, *special = by_state
        cases = dict(zip(quantity.codes, special, strict=True))
        return f.Switch(self.sources[quantity.feature], missing, cases, ordinary)

    def _input(self, read: reads.Input, codes: tuple[float, ...]) -> f.Node:
        x = self.sources[read.feature]
        if isinstance(x, f.Category):
            return self._by_level(read.feature, read)
        match read:
            case reads.Line(_, fill, centre, rate):
                return _sum([(rate, _sum([(1.0, _filled(x, fill, codes))], -centre))])
            case reads.Curve(_, fill, knots, values):
                return f.BrokenLine(_filled(x, fill, codes), knots, values)
            case reads.Special(_, code):
                return _flag(x, code)
        assert isinstance(read, reads.Missing)
        return _flag(x, None)

    def _by_level(self, name: str, function: Callable[[np.ndarray], np.ndarray]) -> f.Node:
        """Any function of one category is a look-up."""
        category = self.sources[name]
        assert isinstance(category, f.Category)
        positions = [*map(self.features[name].position, category.levels), UNSEEN, math.nan]
        return f.Lookup(category, tuple(map(float, function(np.array(positions)))))


class _Forms:
    def __init__(self, plain: forms.Plain, sources: Mapping[str, f.Node]) -> None:
        self.plain, self.sources = plain, sources
        self.column = cache(self._column)

    def score(self) -> f.Node:
        plain = self.plain
        columns = [self.column(column) for column in plain.columns]
        match plain.body:
            case forms.Weights(weights, centres):
                centred = (_sum([(1.0, x)], -c) for x, c in zip(columns, centres, strict=True))
                total = _sum(zip(weights, centred, strict=True), plain.intercept)
            case forms.Tables(tables):
                total = _sum(((1.0, _table(table, columns)) for table in tables), plain.intercept)
            case forms.Trees() as body:
                trees = [_tree(body, root, columns) for root in body.roots]
                grown = tuple(tree for tree in trees if isinstance(tree, f.Branch))
                stumps = sum(tree for tree in trees if not isinstance(tree, f.Branch))
                total = _sum([(1.0, f.Forest(grown))] * bool(grown), plain.intercept + stumps)
            case other:
                raise NoPlainForm(f"A model made of {type(other).__name__} has no formula.")
        return f.Call(total, "exp") if plain.exponential else total

    def _column(self, column: made.Column) -> f.Node:
        match column:
            case made.Feature(name):
                return self.sources[name]
            case made.Level(name, numbers, other, missing):
                category = self.sources[name]
                assert isinstance(category, f.Category)
                known = (numbers.get(level, other) for level in category.levels)
                return f.Lookup(category, (*known, other, missing))
            case made.Blank(source, codes, within=0):
                return _blank(self.column(source), codes)
            case made.Blank(source, (code,), within):
                x, ends = (
                    self.column(source),
                    (code - within, math.nextafter(code + within, math.inf)),
                )
                side = f.Cell(_filled(x, code), ends)
                return f.Switch(side, cases={1.0: math.nan}, otherwise=x)
            case made.Flag(source, code):
                return _flag(self.column(source), code)
            case made.Fill(made.Clip(source, low, high), value) if low <= value <= high:
                return f.Clip(_filled(self.column(source), value), low, high)
            case made.Fill(source, value):
                return _filled(self.column(source), value)
            case made.Clip(source, low, high):
                x = self.column(source)
                clipped = f.Clip(_filled(x, low), max(low, -LARGEST), min(high, LARGEST))
                return f.Switch(x, otherwise=clipped) if x.may_be_missing else clipped
            case made.Sum(parts, signs, rounding):
                total = _sum(zip(signs, map(self.column, parts), strict=True))
                is_stored = rounding and rounding.digits is None  # `unrounded` leaves those
                return f.Round(total, rounding.decimals) if rounding and is_stored else total
        raise NoPlainForm(f"The preprocessing step {column!r} has no formula.")


def _tree(trees: forms.Trees, node: int, columns: list[f.Node]) -> f.Tree:
    if trees.column[node] == forms.LEAF:
        return float(trees.value[node])
    members = trees.members.get(node)
    # A split of the missing values from all others has an infinite threshold, which SQL lacks.
    threshold = float(np.clip(trees.threshold[node], -LARGEST, LARGEST))
    left, right = (_tree(trees, int(side[node]), columns) for side in (trees.left, trees.right))
    test = threshold if members is None else frozenset(map(int, members)) or frozenset([-1])
    return f.Branch(columns[trees.column[node]], test, bool(trees.missing_left[node]), left, right)


def _table(table: forms.Table, columns: list[f.Node]) -> f.Node:
    cells = []
    for at, cuts in zip(table.columns, table.cuts, strict=True):
        cell = _sum([(1.0, f.Cell(_filled(columns[at], 0), tuple(cuts.tolist())))], 1)
        cells.append(f.Switch(columns[at], 0, otherwise=cell))
    return _lookup(cells, table.values)


def _lookup(cells: Sequence[f.Node], values: np.ndarray) -> f.Node:
    strides = [math.prod(values.shape[axis + 1 :]) for axis in range(values.ndim)]
    return f.Lookup(_sum(zip(strides, cells, strict=True)), tuple(values.ravel().tolist()))


def _sum(terms: Iterable[tuple[float, f.Node]], constant: float = 0.0) -> f.Node:
    """Look-ups in one category become one, or a model would have one for each of its levels."""
    kept: list[tuple[float, f.Node]] = []
    by_category: dict[f.Node, list[tuple[float, f.Lookup]]] = {}
    for weight, node in (term for term in terms if term[0]):
        if isinstance(node, f.Lookup) and isinstance(node.x, f.Category):
            by_category.setdefault(node.x, []).append((float(weight), node))
        else:
            kept.append((float(weight), node))
    for category, own in by_category.items():
        merged = np.sum([np.multiply(weight, node.values) for weight, node in own], axis=0)
        kept += own if len(own) == 1 else [(1.0, f.Lookup(category, tuple(merged.tolist())))]
    if len(kept) == 1 and kept[0][0] == 1 and not constant:
        return kept[0][1]
    return f.Sum(tuple(kept), float(constant))


def _blank(x: f.Node, codes: Sequence[float]) -> f.Node:
    return f.Switch(x, cases=dict.fromkeys(codes, math.nan)) if codes else x


def _filled(x: f.Node, value: float, codes: Sequence[float] = ()) -> f.Node:
    return f.Switch(x, value, dict.fromkeys(codes, value)) if codes or x.may_be_missing else x


def _flag(x: f.Node, code: float | None) -> f.Node:
    return f.Switch(x, float(code is None), {} if code is None else {code: 1.0}, ZERO)
