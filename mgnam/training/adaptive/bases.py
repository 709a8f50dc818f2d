"""The functions of one scale that its terms are made of.

Each is a broken line on the scale's knots, with a mean of zero over the training rows. Their sizes
are those that the prior expects: the faster a wave, the smaller it is.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np

from mgnam.training.adaptive.scales import Scale

JUMP = 1.5  # the size of a step, a state or a level, beside a line that rises by 2
WAVE = 1.5  # and of the slowest wave
RANK_SHARE = 0.75
LEAST_BEND = 0.03  # of the line's size
NEGLIGIBLE = 1e-10  # of a variance


class Family(IntEnum):
    """A term's functions of one family share a prior variance."""

    LINE = 0  # in a blend of the amounts and their ranks
    BEND = 1  # what turns that into a line in either alone
    WAVES = 2
    STEPS = 3
    STATES = 4
    LEVELS = 5
    TABLE = 6


@dataclass(frozen=True, eq=False)
class Basis:
    """A *node* is a knot or a state's cell: a place where a term stores a value."""

    scale: Scale
    segments: int  # between its knots, before any steps and if the scale has enough cells
    steps: tuple[int, ...]  # the cell before each
    knots: np.ndarray  # as cells of the scale
    places: np.ndarray  # of each cell among the nodes: 2.5 is halfway from the third to the fourth
    at_nodes: np.ndarray  # (nodes, functions)
    at_cells: np.ndarray  # (functions, cells)
    families: np.ndarray
    log_frequencies: np.ndarray  # zero but for waves

    @cached_property
    def concentrations(self) -> np.ndarray:
        """Each function's kurtosis: the rows in all, over those that it rests on."""
        squares = np.square(self.at_cells)
        variances = np.maximum(squares @ self.scale.mass, 1e-150)
        return np.square(squares) @ self.scale.mass / variances**2

    @cached_property
    def with_constant(self) -> Basis:
        """With a first function that is 1 everywhere."""
        return replace(
            self,
            at_nodes=np.insert(self.at_nodes, 0, 1, axis=1),
            at_cells=np.insert(self.at_cells, 0, 1, axis=0),
            families=np.insert(self.families, 0, Family.LINE),
            log_frequencies=np.insert(self.log_frequencies, 0, 0),
        )

    @property
    def can_be_refined(self) -> bool:
        return len(self.at_nodes) < len(self.scale.mass)


def basis_of(scale: Scale, segments: int, steps: tuple[int, ...] = ()) -> Basis:
    """Doubling `segments` keeps all the knots."""
    if not scale.ordered:
        return _of_levels(scale, segments)
    count, states = scale.ordered, len(scale.mass) - scale.ordered
    raw, rank, position = _coordinates(scale)
    knots = _knots(scale, position, segments, steps)
    along = np.interp(scale.centres, scale.centres[knots], np.arange(len(knots)))
    places = np.concatenate([along, len(knots) + np.arange(states)])
    hats = np.maximum(1 - np.abs(places[:, None] - np.arange(len(knots) + states)), 0)

    parts = [(Family.STATES, JUMP * np.eye(len(knots) + states)[:, len(knots) :], np.zeros(states))]
    if count > 1:
        ordered = hats[:count, : len(knots)]
        gram = ordered.T * (scale.mass[:count] / scale.mass[:count].sum()) @ ordered
        *lines, waves = _curves(scale, raw[knots], rank[knots], position[knots], gram, segments)
        jumps = JUMP * np.greater.outer(knots, np.array(steps, dtype=np.intp))
        curves = [*lines, (Family.STEPS, jumps - gram.sum(0) @ jumps, np.zeros(len(steps))), waves]
        below = np.zeros((states, 1))
        curves = [(kind, np.vstack([f, below.repeat(f.shape[1], 1)]), k) for kind, f, k in curves]
        parts = [curves[0], *parts, *curves[1:]]
    at_nodes = np.hstack([functions for _, functions, _ in parts])
    at_nodes -= scale.mass @ hats @ at_nodes
    families = np.repeat([family for family, _, _ in parts], [len(k) for _, _, k in parts])
    frequencies = np.concatenate([log_frequencies for _, _, log_frequencies in parts])
    at_cells = at_nodes.T @ hats.T
    return Basis(scale, segments, steps, knots, places, at_nodes, at_cells, families, frequencies)


def _of_levels(scale: Scale, segments: int) -> Basis:
    """Uncorrelated contrasts of the commonest levels. A rotation leaves their prior as it was."""
    nodes = min(len(scale.mass), 2 * segments + 1)
    places = np.minimum(np.arange(len(scale.mass)), nodes - 1)
    mass = np.bincount(places, scale.mass)
    variances, rotation = np.linalg.eigh(np.diag(mass) - np.outer(mass, mass))
    contrasts = rotation[:, variances > 1e-14][:, ::-1]
    at_nodes, count = JUMP * (contrasts - mass @ contrasts), contrasts.shape[1]
    return Basis(
        scale,
        segments,
        steps=(),
        knots=np.empty(0, np.intp),
        places=places.astype(np.float64),
        at_nodes=at_nodes,
        at_cells=np.ascontiguousarray(at_nodes[places].T),
        families=np.full(count, Family.LEVELS),
        log_frequencies=np.zeros(count),
    )


def _coordinates(scale: Scale) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each ordered cell's amount, its rank, and its position along the waves, all from 0 to 1."""
    if scale.ordered == 1:
        return np.zeros(1), np.zeros(1), np.zeros(1)
    mass = scale.mass[: scale.ordered]
    raw, rank = _from_0_to_1(scale.centres), _from_0_to_1(mass.cumsum() - mass / 2)
    order = np.arange(scale.ordered) / (scale.ordered - 1)
    position = (raw + rank + order) / 3
    return raw, raw if scale.source.binds_curvature else rank, position


def _knots(scale: Scale, position: np.ndarray, segments: int, steps: tuple[int, ...]) -> np.ndarray:
    count = scale.ordered
    if scale.source.shape == "linear":
        return np.unique([0, count - 1])
    if count <= segments + 1:
        return np.arange(count)
    nearest = np.searchsorted((position[1:] + position[:-1]) / 2, np.arange(1, segments) / segments)
    return np.array(sorted({0, count - 1, *nearest.tolist(), *steps, *(at + 1 for at in steps)}))


def _curves(
    scale: Scale,
    raw: np.ndarray,
    rank: np.ndarray,
    position: np.ndarray,
    gram: np.ndarray,
    segments: int,
) -> list[tuple[Family, np.ndarray, np.ndarray]]:
    """A line, a bend and waves at the knots, uncorrelated under `gram`, the rows' inner product.

    The waves' prior is a Gaussian process like Matérn's of order 3/2, which levels off at the ends.
    They are its principal components under the rows' distribution.
    """
    mean = gram.sum(0)
    raw, rank = raw - mean @ raw, rank - mean @ rank
    line = RANK_SHARE * rank / np.sqrt(rank @ gram @ rank)
    line += (1 - RANK_SHARE) * raw / np.sqrt(raw @ gram @ raw)
    line *= 2 / (line[-1] - line[0])
    variance = line @ gram @ line
    bend = 2 * (raw - rank)
    bend -= line * (line @ gram @ bend) / variance
    bends = bend @ gram @ bend > LEAST_BEND**2 * variance
    lines = np.stack([line, bend] if bends else [line], axis=1)

    frequencies = np.arange(1, min(len(raw), segments + 1))
    waves = WAVE * np.cos(np.pi * np.outer(position, frequencies)) / frequencies**2
    if scale.source.binds_curvature:
        waves = _integrated_waves(raw, position, frequencies)
    waves -= mean @ waves
    weighted = gram @ lines
    waves -= lines @ (weighted.T @ waves / (weighted * lines).sum(0)[:, None])
    variances, rotation = np.linalg.eigh(waves.T @ gram @ waves)
    rotation = rotation[:, variances > NEGLIGIBLE * variance][:, ::-1]
    if scale.source.binds_curvature and rotation.size:  # mixed, the first would not stay convex
        waves *= np.sqrt(variance / variances[-1])
        rotation = np.eye(len(frequencies))[:, : len(raw) - 2]
    return [
        (Family.LINE, lines[:, :1], np.zeros(1)),
        (Family.BEND, lines[:, 1:], np.zeros(int(bends))),
        (Family.WAVES, waves @ rotation, np.log(frequencies) @ rotation**2),
    ]


def _integrated_waves(raw: np.ndarray, position: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Curves whose slopes are waves. The first is strictly convex, as no few cosines can be."""
    middles = (position[1:] + position[:-1]) / 2
    slopes = np.cos(np.pi * np.outer(middles, frequencies)) / frequencies
    slopes[:, 0] = 2 * middles - 1
    return np.insert(np.cumsum(slopes * np.diff(raw)[:, None], axis=0), 0, 0, axis=0)


def _from_0_to_1(rising: np.ndarray) -> np.ndarray:
    return (rising - rising[0]) / (rising[-1] - rising[0])
