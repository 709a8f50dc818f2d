"""From a fitted MGNAM, or another model's plain form, to a formula."""

import math
import re
import sys
from collections import defaultdict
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
from mgnam.model.surfaces import KnotAxis, SurfaceTerm
from mgnam.model.tables import ShapeTerm, TableTerm
from mgnam.model.terms import Term
from mgnam.phrases import listed
from mgnam.schema.columns import ColumnSchema
from mgnam.schema.features import UNSEEN

ZERO = f.Sum()
LARGEST = sys.float_info.max

Refusal = tuple[tuple[f.Node, ...], str]  # the signs and the reason of a `Guard`


def input_of(column: ColumnSchema, largest: float) -> f.Input:
    if column.levels is not None:
        return f.Category(column.name, column.known, bool(column.ordered))
    words = column.missing_words
    infinities = [float(word) for word in words if re.fullmatch("[-+]?inf(inity)?", word)]
    return f.Number(column.name, tuple(words), (*column.missing_numbers, *infinities), largest)


def to_formula(
    model: FittedModel | forms.Plain,
    inputs: Sequence[f.Input],
    link: Link,
    offset: f.Number | None = None,
    grades: Sequence[float] = (),
) -> f.Formula:
    """The model's prediction, after its link. `grades` are rising cuts of it."""
    sources: dict[str, f.Node] = {node.feature: node for node in inputs}
    refusals: list[Refusal] = []
    for x in (x for x in inputs if isinstance(x, f.Category) and x.ranked):
        sources[x.feature] = f.Lookup(x, (*map(float, range(x.unseen)), 0.0, math.nan))
        is_unseen = f.Lookup(x, (*[0.0] * x.unseen, 1.0, 0.0))
        refusals.append(((is_unseen,), f"{x.feature} is not one of its ordered levels"))
    lowering = _Terms(model, sources) if isinstance(model, FittedModel) else _Forms(model, sources)
    total = score = lowering.score()
    refusals += lowering.refusals
    if offset is not None:
        total = f.Sum(((1.0, score), (1.0, _filled(offset, 0))))
        refusals.append(((_flag(offset, None),), f"the offset {offset.feature} is missing"))
    output = total if link == "identity" else f.Call(total, "exp" if link == "log" else "sigmoid")
    for signs, reason in refusals:
        output = f.Guard(output, signs, reason)
    grade = _sum([(1.0, f.Cell(output, tuple(grades)))], 1) if len(grades) else None
    every = dict.fromkeys([*inputs, offset] if offset else inputs)
    return f.Formula(tuple(every), output, score, grade)


class _Terms:
    def __init__(self, model: FittedModel, sources: Mapping[str, f.Node]) -> None:
        self.model, self.sources = model, dict(sources)
        self.features = {feature.name: feature for feature in model.features}
        self.refusals: list[Refusal] = []
        self.input = cache(self._input)
        self.amount = cache(self._amount)
        self.cell = cache(self._cell)
        self.between = cache(self._between)
        for name in (feature.name for feature in model.features if feature.ranked):
            if isinstance(sources[name], f.Category):
                is_unseen = self._by_level(name, lambda ranks: ranks == UNSEEN)
                self.refusals.append(((is_unseen,), f"{name} is not one of its ordered levels"))
                self.sources[name] = self._by_level(name, lambda ranks: ranks.clip(min=0))

    def score(self) -> f.Node:
        terms = (f.Term(self._term(term), term.features) for term in self.model.terms)
        return f.Sum(tuple((1.0, term) for term in terms), self.model.bias)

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
            case SurfaceTerm():
                return self._surface(term)
            case TableTerm():
                return _lookup(list(map(self.cell, term.axes)), term.grid)
        raise NoPlainForm(f"A term of the kind {type(term).__name__} has no formula.")

    def _surface(self, term: SurfaceTerm) -> f.Node:
        """Blend the grid's values along each axis in turn, from the corner below the row."""
        shape = term.grid.shape
        strides = _strides(shape)
        cells, shares = zip(*map(self.between, term.axes), strict=True)
        steps = [(s, share) for s, share in zip(strides, shares, strict=True) if share is not None]
        grid = f.Grid(term.values, shape[-1])
        corner = _sum(zip(strides, cells, strict=True))

        def blended(axis: int, shift: int) -> f.Node:
            if axis == len(steps):
                return f.Pick(corner, grid, shift)
            stride, share = steps[axis]
            return f.Blend(share, blended(axis + 1, shift), blended(axis + 1, shift + stride))

        return blended(0, 0)

    def _between(self, axis: KnotAxis) -> tuple[f.Node, f.Node | None]:
        """The cell at or below a row, and its share of the way to the next, if it can have one."""
        if isinstance(quantity := axis.quantity, axes.Category):
            name = quantity.feature
            return self._by_level(name, lambda x: axis({name: x}).lower), None
        if axis.size == 1:
            return ZERO, None
        places = tuple(map(float, range(len(axis.knots))))
        line = f.BrokenLine(self.amount(quantity), axis.knots, places) if places else ZERO
        place = self._or_state(quantity, line, axis.state_cells)
        cell = f.Call(f.Clip(place, 0, axis.size - 2), "floor")  # the last has no next one
        return cell, f.Sum(((1.0, place), (-1.0, cell)))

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
        known = map(self.features[name].position, category.known.names)
        positions = [*known, UNSEEN, math.nan]
        return f.Lookup(category, tuple(map(float, function(np.array(positions)))))


class _Forms:
    def __init__(self, plain: forms.Plain, sources: Mapping[str, f.Node]) -> None:
        self.plain, self.sources = plain.unrounded(), sources
        self.refusals: list[Refusal] = []
        self.column = cache(self._column)

    def score(self) -> f.Node:
        plain = self.plain
        columns = [self.column(column) for column in plain.columns]
        parts: dict[tuple[str, ...], list[tuple[float, f.Node]]] = defaultdict(list)
        constant = plain.intercept
        match plain.body:
            case forms.Weights(weights, centres):
                for column, x, weight, centre in zip(
                    plain.columns, columns, weights, centres, strict=True
                ):
                    parts[column.features].append((weight, _centred(x, centre)))
            case forms.Tables(tables):
                for table in tables:
                    names = (name for at in table.columns for name in plain.columns[at].features)
                    parts[tuple(dict.fromkeys(names))].append((1.0, _table(table, columns)))
            case forms.Trees() as body:
                trees = [_tree(body, root, columns) for root in body.roots]
                grown = tuple(tree for tree in trees if isinstance(tree, f.Branch))
                constant += sum(tree for tree in trees if not isinstance(tree, f.Branch))
                parts[()] = [(1.0, f.Forest(grown))] * bool(grown)
            case other:
                raise NoPlainForm(f"A model made of {type(other).__name__} has no formula.")
        terms = (f.Term(_sum(own), features) for features, own in parts.items())
        total = f.Sum(tuple((1.0, term) for term in terms), float(constant))
        return f.Call(total, "exp") if plain.exponential else total

    def _column(self, column: made.Column) -> f.Node:
        match column:
            case made.Feature(name):
                return self.sources[name]
            case made.Level(name, numbers, other, missing):
                category = self.sources[name]
                assert isinstance(category, f.Category)
                known = (numbers.get(level, other) for level in category.known.names)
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
            case made.Sum():
                return self._dominance_sum(column)
        raise NoPlainForm(f"The preprocessing step {column!r} has no formula.")

    def _dominance_sum(self, column: made.Sum) -> f.Node:
        parts, rounding = list(map(self.column, column.parts)), column.rounding
        total = _sum(zip(column.signs, parts, strict=True))
        if rounding and rounding.digits is None:  # `unrounded` moved the thresholds of any other
            return f.Round(total, rounding.decimals)
        if rounding and len(parts) > 1:  # refuse the rows that `Rounding.covers` does not
            size = _sum((1.0, f.Call(part, "abs")) for part in parts)
            over_limit = _sum([(1.0, size)], -rounding.limit(len(parts)))
            over_ratio = _sum([(1.0, size), (-rounding.ratio(len(parts)), f.Call(total, "abs"))])
            reason = f"{listed(column.features)} cancel too far to be summed"
            self.refusals.append(((over_limit, over_ratio), reason))
        return total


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
    position = _sum(zip(_strides(values.shape), cells, strict=True))
    return f.Lookup(position, tuple(values.ravel().tolist()))


def _strides(shape: tuple[int, ...]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def _centred(x: f.Node, centre: float) -> f.Node:
    """A look-up stays one, so that `_sum` can join it with the others of its category."""
    if isinstance(x, f.Lookup):
        return f.Lookup(x.x, tuple(value - centre for value in x.values))
    return _sum([(1.0, x)], -centre)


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
