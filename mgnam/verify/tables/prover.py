"""Proving a sum of shapes and tables, on all real inputs.

Each runs along quantities that are linear in the features. A step that a constraint describes
moves each quantity up, down or not at all, wherever it starts. So the constraint holds if every
term runs the same way along every quantity that moves. Such slopes keep the order's transitivity,
which spares the implied pairs a check of their own.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mgnam.constraints import Constraints, Requirement
from mgnam.model.axes import Number, Quantity, Total
from mgnam.model.fitted import FittedModel
from mgnam.model.tables import ShapeTerm, TableTerm
from mgnam.model.terms import Term
from mgnam.verify.certificate import Certificate, Finding


@dataclass(frozen=True, eq=False)
class _Run:
    """How one term behaves along one quantity, whatever its other quantities hold."""

    rates: dict[str, float]  # of the quantity, in each feature that it reads
    never_falls: bool
    never_rises: bool


def prove_lookups(model: FittedModel, constraints: Constraints) -> Certificate:
    """What the terms do not show one by one is "unknown"."""
    runs = defaultdict(list)
    for term in model.terms:
        for run in _runs(term, model):
            for name in run.rates:
                runs[name].append(run)
    signs = constraints.signs

    def decide(requirement: Requirement) -> Finding:
        step = {
            name: way * signs[name] for name, way in zip(requirement.names, (1, -1), strict=False)
        }
        moves = (
            (run, sum(run.rates.get(name, 0) * size for name, size in step.items()))
            for run in {run for name in step for run in runs[name]}
        )
        holds = all(
            move == 0 or (move > 0 and run.never_falls) or (move < 0 and run.never_rises)
            for run, move in moves
        )
        return Finding(*requirement, "proved" if holds else "unknown")

    requirements = [
        *(Requirement("individual", name) for name in signs),
        *(Requirement("weak", *pair) for pair in constraints.weak),
        *(Requirement("strong", *pair) for pair in constraints.strong),
    ]
    domain = dict.fromkeys(signs, (-np.inf, np.inf))
    notes = ("Weak pairs are held as strong ones.",) if constraints.weak else ()
    return Certificate(tuple(map(decide, requirements)), domain, model.slack, model.notes + notes)


def _runs(term: Term, model: FittedModel) -> Iterator[_Run]:
    if isinstance(term, ShapeTerm):
        yield _run(term.quantity, term.corners, np.diff(term.values), model)
    elif isinstance(term, TableTerm):
        for at, axis in enumerate(term.axes):
            ordered = term.grid.take(range(len(axis.edges) + 1), axis=at)
            yield _run(axis.quantity, axis.edges, np.diff(ordered, axis=at), model)
    else:
        yield from (_unreadable((name,)) for name in term.features)


def _run(
    quantity: Quantity, cuts: tuple[float, ...], steps: np.ndarray, model: FittedModel
) -> _Run:
    if not isinstance(quantity, Number | Total):
        return _unreadable((quantity.feature,))
    addends = [(quantity, 1)] if isinstance(quantity, Number) else []
    addends += [(a.number, a.sign) for a in quantity.addends] if isinstance(quantity, Total) else []
    rates: dict[str, float] = defaultdict(float)
    for number, sign in addends:
        rates[number.feature] += sign
    # A value that the term takes for a code, and the model for an amount, would break the line.
    coded = {(number.feature, code) for number, _ in addends for code in number.codes}
    if coded and not coded <= {(f.name, code) for f in model.features for code in f.special}:
        return _unreadable(tuple(rates))
    in_order = bool((np.diff(cuts) > 0).all())
    never_falls, never_rises = bool((steps >= 0).all()), bool((steps <= 0).all())
    return _Run(dict(rates), in_order and never_falls, in_order and never_rises)


def _unreadable(features: tuple[str, ...]) -> _Run:
    """No step in these features can be shown to be harmless, since NaN equals nothing."""
    return _Run(dict.fromkeys(features, np.nan), never_falls=False, never_rises=False)
