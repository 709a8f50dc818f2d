"""The scores that reasons compare, as formulas: a row's, with some features made typical."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from mgnam.errors import InputError
from mgnam.explain.reason_rules import DECIMALS, ReasonRules
from mgnam.explain.scorer import TypicalRow
from mgnam.export import formula as f
from mgnam.export.python import to_function

Features = frozenset[str]


class Counterfactuals:
    """Each method gives what its namesake in `explain.reasons` does: a rounded change in risk.

    Only the terms that hold a feature are copied, and what is constant in a copy is worked out.
    """

    def __init__(self, formula: f.Formula, typical: TypicalRow, rules: ReasonRules) -> None:
        score = formula.score
        if not isinstance(score, f.Sum) or any(isinstance(n, f.Forest) for n in f.ordered([score])):
            raise InputError(
                "Reasons in SQL are for the MGNAMs and the linear models, whose score is a sum of "
                "terms. Export this one without --reasons, and take them from `mgnam predict`."
            )
        self.terms, self.inputs, self.sign = score.operands, formula.inputs, rules.sign
        self.typical = {x.feature: _value(x, typical.get(x.feature)) for x in self.inputs}
        self.every = frozenset(self.typical)
        self._read = cache(self._features_read)
        self._copy = cache(self._copy_with_typical)
        self._fall = cache(self._term_fall)

    def excess(self, names: Sequence[str]) -> f.Node:
        """How far the row's risk falls when these features are made typical."""
        own = ((term, self._read(term) & {*names}) for term in self.terms)
        return self._risk([self._fall(term, changed) for term, changed in own if changed])

    def alone(self, names: Sequence[str]) -> f.Node:
        """How far the typical row's risk rises when it takes these features from the row."""
        rises = []
        for term in (term for term in self.terms if self._read(term) & {*names}):
            if others := self._read(term) - {*names}:
                rises.append(_less(self._typical(term, others), self._typical(term, self.every)))
            else:
                rises.append(self._fall(term, self._read(term)))
        return self._risk(rises)

    def joint(self, alone: Mapping[tuple[str, ...], f.Node]) -> f.Node:
        """How far the risk falls when each cause whose `alone` is positive is made typical."""
        harms = {names: f.Cell(own, (0.0,), only_below=True) for names, own in alone.items()}
        cause_of = {name: harms[names] for names in harms for name in names}

        @cache
        def changed(node: f.Node) -> f.Node:
            if isinstance(node, f.Input):
                typical = {1.0: self.typical[node.feature]}
                return f.Switch(cause_of[node.feature], 0, typical, otherwise=node)
            return _rebuilt(node, changed) if self._read(node) else node

        falls: list[f.Node] = []
        for term in (term for term in self.terms if self._read(term)):
            first, *others = {cause_of[name] for name in self._read(term)}
            if others:
                falls.append(_less(term, changed(term)))
            else:
                falls.append(f.Switch(first, 0, {0.0: 0.0}, self._fall(term, self._read(term))))
        return self._risk(falls)

    def _risk(self, parts: list[f.Node]) -> f.Node:
        return f.Round(f.Sum(tuple((self.sign, part) for part in parts)), DECIMALS)

    def _term_fall(self, term: f.Node, names: Features) -> f.Node:
        return _less(term, self._typical(term, names))

    def _typical(self, node: f.Node, names: Features) -> f.Node:
        changed = self._read(node) & names
        return self._copy(node, changed) if changed else node

    def _copy_with_typical(self, node: f.Node, names: Features) -> f.Node:
        if names == self._read(node):
            function = to_function(f.Formula(self.inputs, node))
            return f.Sum((), float(function(list(self.typical.values()))))
        return _rebuilt(node, lambda operand: self._typical(operand, names))

    def _features_read(self, node: f.Node) -> Features:
        if isinstance(node, f.Input):
            return frozenset([node.feature])
        return frozenset().union(*map(self._read, node.operands))


def _value(node: f.Input, typical: float | str | None) -> float:
    if isinstance(node, f.Category):
        return node.value(node.known.position(typical))
    return math.nan if typical is None else float(typical)


def _less(first: f.Node, second: f.Node) -> f.Node:
    return f.Sum(((1.0, first), (-1.0, second)))


def _rebuilt(node: f.Node, change: Callable[[f.Node], f.Node]) -> f.Node:
    """With each operand changed. A changed term is no longer the model's, so it has no name."""
    if isinstance(node, f.Term):
        return change(node.x)
    if isinstance(node, f.Sum):
        return replace(node, terms=tuple((weight, change(x)) for weight, x in node.terms))
    operands = {name: x for name, x in vars(node).items() if isinstance(x, f.Node)}
    return replace(node, **{name: change(x) for name, x in operands.items()})
