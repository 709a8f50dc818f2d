"""What a lattice model looks like, as plain data, and how raw features enter it."""

import math
from collections.abc import Mapping
from itertools import chain
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from mgnam.constraints import Group
from mgnam.importers.columns import Column, Curve, Feature, Fill, Level
from mgnam_adapters.contract import Training, Unsupported
from mgnam_adapters.shared.encoding import Encoder

# Where pairs are enforced: on raw values, after each feature's calibrator, or nowhere.
Dominance = Literal["raw", "calibrated", "none"]

MISSING = -1
MAX_RANK = 10  # a lattice doubles with each feature
MAX_VERTICES = 2**MAX_RANK


class Number(BaseModel):
    """A feature with a piecewise-linear calibrator."""

    name: str
    sign: int
    keypoints: list[float]
    # The stand-in for a missing value; None where training rows teach the calibrator its own.
    fill: float | None

    def encode(self, X: pd.DataFrame) -> np.ndarray:
        """The position among the keypoints, so that every calibrator has the same scale."""
        return np.nan_to_num(self.plain().values(X), nan=MISSING)

    def plain(self) -> Column:
        """What `encode` gives, with NaN for a missing value."""
        positions = range(len(self.keypoints))[:: -1 if self.sign < 0 else 1]
        filled = Feature(self.name) if self.fill is None else Fill(Feature(self.name), self.fill)
        return Curve(filled, tuple(self.keypoints), tuple(positions))


class Category(BaseModel):
    name: str
    levels: int

    def encode(self, X: pd.DataFrame) -> np.ndarray:
        """The level's number. Missing and unseen levels share a last bucket."""
        return _numbers(X, self.name, self.levels)

    def plain(self, encoder: Encoder, table: np.ndarray) -> Column:
        """The entry of `table` for what `encode` gives."""
        numbers = dict(zip(encoder.levels[self.name], table.tolist(), strict=False))
        return Level(self.name, numbers, other=table[-1], missing=table[-1])


class Absence(BaseModel):
    """Whether a member of a grid is missing: free, since constraints bind observed values."""

    of: str

    def encode(self, X: pd.DataFrame) -> np.ndarray:
        return X[self.of].isna().to_numpy()


class Axis(BaseModel):
    name: str
    sign: int
    origin: float
    size: int
    fill: float


class Grid(BaseModel):
    """A group in a lattice of its own. All axes share one raw step, so dominance is raw too."""

    axes: list[Axis]
    step: float
    dominances: tuple[tuple[int, int], ...]
    projections: int

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(axis.size for axis in self.axes)

    def encode(self, X: pd.DataFrame) -> np.ndarray:
        shifted = [a.sign * (_numbers(X, a.name, a.fill) - a.origin) for a in self.axes]
        return np.clip(np.column_stack(shifted) / self.step, 0, np.array(self.sizes) - 1)

    def plain(self) -> tuple[Column, ...]:
        """The columns of `encode`."""

        def position(axis: Axis) -> Column:
            ends = (axis.origin, axis.origin + axis.sign * self.step * (axis.size - 1))
            filled, heights = Fill(Feature(axis.name), axis.fill), (0, axis.size - 1)
            return Curve(filled, ends[:: axis.sign], heights[:: axis.sign])

        return tuple(map(position, self.axes))


Input = Number | Category | Absence | Grid


class Layout(BaseModel):
    """The inputs, and by their positions the members of each lattice and the dominant pairs."""

    encoder: Encoder
    inputs: list[Input]
    lattices: list[list[int]]
    dominances: list[tuple[int, int]]

    def encode(self, X: pd.DataFrame) -> list[np.ndarray]:
        codes = pd.DataFrame(self.encoder.codes(X), columns=self.encoder.features)
        return [np.column_stack([part.encode(codes)]).astype(np.float64) for part in self.inputs]


def plan_layout(training: Training, dominance: Dominance, params: Mapping[str, Any]) -> Layout:
    X, encoder = training.X, Encoder.fit(training.X)
    groups = [group for group in training.constraints.groups if group.pairs and dominance != "none"]
    for group in groups:
        _refuse_large(group)
    gridded = groups if dominance == "raw" else []
    in_grids = [name for group in gridded for name in group.features]
    names = [name for name in X.columns if name not in in_grids]
    inputs = [
        *(calibrated(name, training, encoder, params["keypoints"]) for name in names),
        *(_grid(group, training, encoder, params) for group in gridded),
        *(Absence(of=name) for name in in_grids if X[name].hasnans),
    ]
    linked = groups if dominance == "calibrated" else []
    blocks = [[names.index(name) for name in group.features] for group in linked]
    blocks += [[position] for position in sorted(set(range(len(inputs))) - set(chain(*blocks)))]
    return Layout(
        encoder=encoder,
        inputs=inputs,
        lattices=_deal(blocks, params["lattice_rank"], params["rounds"], training.seed),
        dominances=[(names.index(a), names.index(b)) for group in linked for a, b in group.pairs],
    )


def _numbers(X: pd.DataFrame, name: str, fill: float | None) -> np.ndarray:
    return X[name].to_numpy(np.float64, na_value=np.nan if fill is None else fill)


def _refuse_large(group: Group) -> None:
    if len(group.features) > MAX_RANK:
        raise Unsupported(
            f"The group of {group.features[0]!r} links {len(group.features)} features. Dominance "
            f"needs them in one lattice, which doubles with each, and the limit is "
            f"{MAX_RANK}. lattice-pairwise has no such limit."
        )


def calibrated(
    name: str, training: Training, encoder: Encoder, keypoints: int
) -> Number | Category:
    column = training.X[name]
    if name in encoder.levels:
        return Category(name=name, levels=len(encoder.levels[name]))
    # Quantiles of the distinct values, as the library takes them: a count that is mostly zero
    # still gets keypoints in its tail.
    distinct = np.unique(column.dropna().to_numpy(np.float64))
    if len(distinct) < 2:
        distinct = np.array([0.0, 1.0])
    shares = np.linspace(0, 1, keypoints)
    return Number(
        name=name,
        sign=training.constraints.signs.get(name, 0),
        keypoints=np.unique(np.quantile(distinct, shares, method="nearest")).tolist(),
        fill=None if column.hasnans else encoder.medians[name],
    )


def _grid(group: Group, training: Training, encoder: Encoder, params: Mapping[str, Any]) -> Grid:
    """The finest grid within the limits. Counts get whole steps, and a vertex each if they fit."""
    signs, bounds = training.constraints.signs, training.constraints.bounds
    spans = {name: bounds[name][1] - bounds[name][0] for name in group.features}
    whole = all((training.X[name].dropna() % 1 == 0).all() for name in group.features)
    for cells in range(params["vertices"] - 1, 0, -1):
        step = max(spans.values()) / cells or 1.0
        step = math.ceil(step) if whole else step
        sizes = {name: min(cells, math.ceil(span / step) or 1) + 1 for name, span in spans.items()}
        if math.prod(sizes.values()) <= MAX_VERTICES:
            break
    axes = [
        Axis(
            name=name,
            sign=signs[name],
            origin=bounds[name][signs[name] < 0],
            size=sizes[name],
            fill=encoder.medians[name],
        )
        for name in group.features
    ]
    position = group.features.index
    return Grid(
        axes=axes,
        step=step,
        dominances=tuple((position(a), position(b)) for a, b in group.pairs),
        projections=params["projections"],
    )


def _deal(blocks: list[list[int]], rank: int, rounds: int, seed: int) -> list[list[int]]:
    """Deal the inputs into lattices of about `rank`, each input once a round.

    A block stays together, because the library drops a pair that falls in different lattices.
    """
    count = min(len(blocks), math.ceil(sum(map(len, blocks)) / rank))
    if count == 1:
        return [sorted(chain(*blocks))]
    random = np.random.default_rng(seed)
    lattices: list[list[int]] = []
    for _ in range(rounds):
        hands: list[list[int]] = [[] for _ in range(count)]
        shuffled = [blocks[index] for index in random.permutation(len(blocks))]
        for block in sorted(shuffled, key=len, reverse=True):
            min(hands, key=len).extend(block)
        lattices += map(sorted, hands)
    return lattices
