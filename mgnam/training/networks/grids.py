"""Where a penalty is taken: its directions, and its points in the domain."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

import numpy as np
import torch

from mgnam.constraints import Bounds, Requirement, declared
from mgnam.model.inputs import Curve, Input
from mgnam.model.networks import NetworkTerm
from mgnam.schema.features import Columns
from mgnam.training.networks.groves import Groves
from mgnam.training.networks.layout import ConstrainedTerms
from mgnam.training.networks.penalties import Part, Penalty

MAX_POINTS = 512
MAX_LEVELS = 33
MIN_LEVELS = 4  # with fewer on each axis, a grid gives way to a sample


class PenaltyGrid:
    """The penalty on some constrained terms, and the points at which it is taken."""

    def __init__(
        self, members: ConstrainedTerms, groves: Groves, bounds: Bounds, random: np.random.Generator
    ) -> None:
        self.terms = [cast(NetworkTerm, groves.terms[t]) for t in members.terms]
        slopes = list(declared(members.group.features, members.group.weak, members.group.strong))
        parts = [
            Part(groves.networks[t], groves.spans[t], _directions(term.inputs, slopes))
            for t, term in zip(members.terms, self.terms, strict=True)
        ]
        # Separate terms share their one input, so the same points put them on the diagonal.
        ends = np.array([[_ends(read, bounds) for read in term.inputs] for term in self.terms])
        low, high = ends.min(axis=(0, 2))[:, None], ends.max(axis=(0, 2))[:, None]
        points = low + (high - low) * unit_points(len(low), random)
        self.penalty = Penalty(parts, [slope.kind for slope in slopes], torch.from_numpy(points))

    def learn(self, feature: str, witnesses: Columns) -> None:
        """Add points at which a slope in `feature` was found to be negative."""
        for term in self.terms:
            if feature in term.features:
                self.penalty.add_points(torch.from_numpy(term.encode(witnesses)))


def unit_points(dimensions: int, random: np.random.Generator) -> np.ndarray:
    """An equispaced grid on the unit cube or, where that is too large, a sample."""
    levels = min(MAX_LEVELS, int(MAX_POINTS ** (1 / dimensions) + 1e-9))
    if levels >= MIN_LEVELS:
        return np.indices([levels] * dimensions).reshape(dimensions, -1) / (levels - 1)
    # Uniform points would crowd the middle. Slopes are at their worst on the edges.
    density = np.linspace(0, 1, MAX_POINTS)
    points = (random.random((dimensions, MAX_POINTS)) < density).astype(np.float64)
    points[random.integers(dimensions, size=MAX_POINTS), np.arange(MAX_POINTS)] = density
    return points


def _directions(inputs: Sequence[Input], slopes: Sequence[Requirement]) -> torch.Tensor:
    steps = [[(x.feature == up) - (x.feature == down) for x in inputs] for _, up, down in slopes]
    return torch.tensor(steps, dtype=torch.float64)


def _ends(read: Input, bounds: Bounds) -> np.ndarray:
    if isinstance(read, Curve) and read.feature not in bounds:
        return np.array([read.values[0], read.values[-1]])
    return read(np.array(bounds[read.feature]))
