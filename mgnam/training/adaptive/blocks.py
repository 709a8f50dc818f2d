"""A term while it is being fitted: products of its scales' functions, and their coefficients."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np

from mgnam.training.adaptive import kernels
from mgnam.training.adaptive.bases import Basis, Family
from mgnam.training.adaptive.priors import sizes_of

FAST_WAVE = 8  # half periods over a scale
NO_SIZE = 1e-14
Key = tuple[int, ...]  # a term's scales, by position


class Block:
    """Its *directions* are all products of one function from each basis.

    Only the `chosen` ones, which the prior leaves room to matter, have coefficients.
    """

    def __init__(self, key: Key, bases: Sequence[Basis]) -> None:
        self.key, self.bases = key, tuple(bases)
        self.inflation = 1.0  # of its variance, by rows that are not independent
        self.shape = tuple(len(basis.families) for basis in bases)
        frequencies = reduce(np.add.outer, [basis.log_frequencies for basis in bases]).ravel()
        self.concentrations = reduce(np.multiply.outer, [b.concentrations for b in bases]).ravel()
        # From 0 to 1: how much of a main effect's direction is detail that makes it hard to read.
        self.fineness = np.minimum(np.exp(frequencies) / FAST_WAVE, 1) ** 2 * (not self.is_table)
        self.sizes = sizes_of(frequencies)
        if len(key) > 2:  # its bases begin with a constant, which must not make a main effect
            varying = np.count_nonzero(np.indices(self.shape), axis=0).ravel()
            self.sizes[varying < 2] = NO_SIZE
        self.family_of = (
            np.full(len(frequencies), Family.TABLE) if self.is_table else bases[0].families
        )
        starts = np.diff(self.family_of, prepend=-1) != 0
        self.families, self.groups = self.family_of[starts], starts.cumsum() - 1
        self.is_surveyed = False
        self.chosen, self.coefficients = np.empty(0, np.intp), np.empty(0)
        # By direction: the likelihood's curvature and its slope at zero, and the prior's variance.
        self.information, self.score, self.variances = np.zeros((3, len(frequencies)))
        # By direction: the chi-square that the fit would lose with it, if no other took its place.
        self.loads = np.zeros(len(frequencies))

    @property
    def is_table(self) -> bool:
        return len(self.key) > 1

    def at_nodes(self, directions: np.ndarray) -> np.ndarray:
        """These directions' values, with a dimension for each basis and a last one for them."""
        functions = np.unravel_index(directions, self.shape)
        values = self.bases[0].at_nodes[:, functions[0]]
        for basis, own in zip(self.bases[1:], functions[1:], strict=True):
            values = values[..., None, :] * basis.at_nodes[:, own]
        return values

    def values(self) -> np.ndarray:
        """The term at its nodes."""
        return _transformed(self._all_coefficients(), [basis.at_nodes.T for basis in self.bases])

    def add_to(self, scores: np.ndarray) -> None:
        if not len(self.chosen):
            return
        first, *others = self.bases
        if not others:
            by_cell = self.coefficients @ first.at_cells[self.chosen]
            kernels.look_up(first.scale.cells, by_cell, scores)
            return
        matrices = [first.at_cells, *(basis.at_nodes.T for basis in others)]
        grid = _transformed(self._all_coefficients(), matrices)
        grid, last = grid.reshape(-1, grid.shape[-1]), others[-1]
        grid = np.hstack([grid, grid[:, -1:]])
        for cells, weights in self._corners():
            part = scores if weights is None else np.zeros(len(scores))
            kernels.interpolate_pair(cells, last.scale.cells, last.places, grid, part)
            if weights is not None:
                scores += weights * part

    def totals(self, residual: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The sums of these two over the first scale's cells and the other bases' nodes."""
        first, *others = self.bases
        if not others:
            totals = np.zeros((len(first.places), 2))
            kernels.add_up(first.scale.cells, residual, weight, totals)
            return totals
        shape = [len(first.places), *(len(basis.at_nodes) for basis in others)]
        totals, last = np.zeros((np.prod(shape[:-1]), shape[-1] + 1, 2)), others[-1]
        for cells, weights in self._corners():
            pair = (residual, weight) if weights is None else (weights * residual, weights * weight)
            kernels.spread_pair(cells, last.scale.cells, last.places, *pair, totals)
        return totals[:, :-1].reshape(*shape, 2)

    def survey(self, residual: np.ndarray, weight: np.ndarray) -> None:
        """Judge the directions that were not chosen, each on its own, by what the fit has left.

        A table is judged so only once: its directions overlap too much for more to help.
        """
        if self.is_surveyed and (self.is_table or len(self.chosen) == len(self.score)):
            return
        self.is_surveyed = True
        totals, held = self.totals(residual, weight), (self.information, self.score)
        matrices = [self.bases[0].at_cells.T, *(basis.at_nodes for basis in self.bases[1:])]
        self.score = _transformed(totals[..., 0], matrices).ravel()
        self.information = _transformed(totals[..., 1], [m * m for m in matrices]).ravel()
        self.information[self.chosen], self.score[self.chosen] = (a[self.chosen] for a in held)

    def _all_coefficients(self) -> np.ndarray:
        coefficients = np.zeros(len(self.score))
        coefficients[self.chosen] = self.coefficients
        return coefficients.reshape(self.shape)

    def _corners(self) -> list[tuple[np.ndarray, np.ndarray | None]]:
        """Over all axes but the last: the rows' cells at each corner, and their weights there."""
        corners: list[tuple[np.ndarray, np.ndarray | None]] = [(self.bases[0].scale.cells, None)]
        for basis in self.bases[1:-1]:
            lower, cells = basis.places.astype(np.intp), basis.scale.cells
            share = basis.places - lower
            sides = [
                (lower[cells], (1 - share)[cells]),
                ((lower + (share > 0))[cells], share[cells]),
            ]
            corners = [
                (
                    before.astype(np.intp) * len(basis.at_nodes) + node,
                    side if weights is None else weights * side,
                )
                for before, weights in corners
                for node, side in sides
            ]
        return corners


def _transformed(array: np.ndarray, matrices: Sequence[np.ndarray]) -> np.ndarray:
    """With each dimension multiplied by its matrix."""
    for matrix in matrices:
        array = (array.reshape(len(matrix), -1).T @ matrix).reshape(*array.shape[1:], -1)
    return array
