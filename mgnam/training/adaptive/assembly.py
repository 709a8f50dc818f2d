"""From a posterior to the terms and bands of a fitted model, in the target's own unit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from mgnam.model.axes import Axis, Category
from mgnam.model.bands import Band
from mgnam.model.surfaces import KnotAxis, SurfaceTerm
from mgnam.model.tables import ShapeTerm, TableTerm
from mgnam.training.adaptive import exactness
from mgnam.training.adaptive.bases import Basis
from mgnam.training.adaptive.blocks import Block
from mgnam.training.adaptive.exactness import MainEffect
from mgnam.training.adaptive.posterior import Posterior
from mgnam.training.adaptive.scales import Scale

NORMAL_95 = 1.96
UNSEEN_STATE = 1  # of a `Category`


class Assembler:
    def __init__(self, posterior: Posterior, unit: float) -> None:
        self._posterior, self._unit = posterior, unit
        self._decimals = exactness.decimals_for(unit)
        self._features = {feature.name: feature for feature in posterior.rows.features}

    def surface(self, block: Block) -> SurfaceTerm:
        axes = tuple(map(_knot_axis, block.bases))
        features = tuple(dict.fromkeys(name for axis in axes for name in axis.owner))
        return SurfaceTerm(features, axes, _tuple(self._stored(block.values().ravel())))

    def main_effect(self, block: Block, surfaces: Sequence[SurfaceTerm]) -> MainEffect:
        source, rows = block.bases[0].scale.source, self._posterior.rows
        term = self._shape(block, surfaces) if block.bases[0].scale.ordered else self._levels(block)
        if source.cap is None:
            return term
        cap = self._unit * source.cap[0], self._unit * source.cap[1]
        return exactness.capped(term, cap, rows.columns, rows.shares)

    def band(self, block: Block, columns: slice) -> Band:
        """A direction without a coefficient adds its variance, and the square of its lost mean."""
        posterior, [basis], [s] = self._posterior, block.bases, block.key
        scale, noise = basis.scale, posterior.dispersion * block.inflation
        apart = 1 / (1 / block.variances + block.information / noise)
        apart[block.chosen] = 0
        chosen, inverse = basis.at_nodes[:, block.chosen], posterior.gaussian.free_inverse
        variances = noise * (chosen @ inverse[columns, columns] * chosen).sum(1)
        variances += np.square(basis.at_nodes) @ apart
        variances += np.square(basis.at_nodes @ (apart * block.score / noise))
        of_states = variances[_state_nodes(basis)]
        state_rows = scale.counts[scale.state_cells] * (scale.state_cells >= scale.ordered)
        if levels := posterior.rare.get(s):
            of_states, state_rows = of_states + levels.variances, levels.counts
        # A level or a code without rows could be like any other value of the feature.
        spread = scale.mass @ np.square(block.coefficients @ basis.at_cells[block.chosen])
        of_states[state_rows == 0] = spread + variances.max()
        nearest = np.rint(basis.places[: scale.ordered]).astype(np.intp)
        rows = np.bincount(nearest, scale.counts[: scale.ordered], len(basis.knots))
        return Band(
            features=scale.source.owner,
            quantity=scale.source.quantity,
            amounts=_tuple(scale.centres[basis.knots]),
            half_widths=_tuple(self._stored(NORMAL_95 * np.sqrt(variances[: len(basis.knots)]))),
            rows=_tuple(rows.astype(np.int64)),
            state_half_widths=_tuple(self._stored(NORMAL_95 * np.sqrt(of_states))),
            state_rows=_tuple(state_rows.astype(np.int64)),
        )

    def _levels(self, block: Block) -> TableTerm:
        [basis], [s] = block.bases, block.key
        values = block.values()[_state_nodes(basis)]
        if levels := self._posterior.rare.get(s):
            values = (values + levels.values).clip(*basis.scale.source.cap or (None, np.inf))
        values[UNSEEN_STATE] = 0  # it is taken for an average level
        return _level_table(basis.scale, _tuple(self._stored(values)))

    def _shape(self, block: Block, surfaces: Sequence[SurfaceTerm]) -> ShapeTerm:
        [basis], [s] = block.bases, block.key
        scale, source, values = basis.scale, basis.scale.source, self._stored(block.values())
        assert not isinstance(source.quantity, Category)
        corners, line = scale.centres[basis.knots], values[: len(basis.knots)]
        if source.binds_curvature:
            is_concave, feature = source.shape == "concave", self._features[source.owner[0]]
            corners, line = exactness.with_curvature(
                corners, line, is_concave, source.direction, feature
            )
        elif (signs := self._posterior.projection.signs.get(s)) is not None:
            line = exactness.with_signs(
                corners, line, signs, source.quantity, surfaces, self._decimals
            )
        states, is_unseen = values[_state_nodes(basis)], scale.state_cells < scale.ordered
        at_median = np.interp(scale.centres[scale.state_cells[is_unseen]], corners, line)
        states[is_unseen] = np.round(at_median, self._decimals)
        moves = np.diff(line) != 0
        needed = np.append(moves, False) | np.append(False, moves)
        needed[0] |= not moves.any()
        return ShapeTerm(
            source.owner,
            source.quantity,
            _tuple(corners[needed]),
            _tuple(line[needed]),
            _tuple(states),
        )

    def _stored(self, values: np.ndarray) -> np.ndarray:
        return np.round(values * self._unit, self._decimals) + 0.0


def flat_effect(scale: Scale) -> MainEffect:
    source = scale.source
    states = (0.0,) * source.quantity.state_count
    if isinstance(source.quantity, Category):
        return _level_table(scale, states)
    return ShapeTerm(source.owner, source.quantity, _tuple(scale.centres[:1]), (0.0,), states)


def _state_nodes(basis: Basis) -> np.ndarray:
    """A state that training never saw is read as the knot nearest the median."""
    return np.rint(basis.places[basis.scale.state_cells]).astype(np.intp)


def _knot_axis(basis: Basis) -> KnotAxis:
    source, knots = basis.scale.source, basis.scale.centres[basis.knots]
    return KnotAxis(source.quantity, source.owner, _tuple(knots), _tuple(_state_nodes(basis)))


def _level_table(scale: Scale, values: tuple[float, ...]) -> TableTerm:
    source = scale.source
    axis = Axis(source.quantity, source.owner, (), tuple(range(len(values))))
    return TableTerm(source.owner, (axis,), values)


def _tuple(values: np.ndarray) -> tuple[Any, ...]:
    return tuple(values.tolist())
