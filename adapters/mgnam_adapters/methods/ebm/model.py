"""A fitted EBM as its look-up tables, since the library itself loads only from a pickle."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from mgnam.explain.shapes import frame_shapes
from mgnam.explain.terms import Terms
from mgnam.importers.columns import Column, Feature, Level
from mgnam.importers.ebm import plain_tables
from mgnam.importers.forms import Plain
from mgnam.model.terms import Names
from mgnam_adapters.contract import TermModel
from mgnam_adapters.shared.encoding import Encoder
from mgnam_adapters.shared.files import read_arrays, write_arrays
from mgnam_adapters.shared.targets import OutputScale

FILE_STEM = "ebm"
MISSING_BIN = 0


class Binning(BaseModel):
    """One axis of a table. A number has `cuts`, and a category has the bin of each level."""

    position: int
    cuts: list[float] = []
    level_bins: list[int] | None = None

    @classmethod
    def of(cls, position: int, bins: np.ndarray | dict[str, int]) -> Binning:
        if not isinstance(bins, dict):
            return cls(position=position, cuts=bins.tolist())
        return cls(position=position, level_bins=[bins[code] for code in sorted(bins, key=float)])

    def bins(self, codes: np.ndarray) -> np.ndarray:
        bins = np.full(len(codes), MISSING_BIN)
        known = ~np.isnan(codes)
        if self.level_bins is None:
            bins[known] = 1 + np.searchsorted(self.cuts, codes[known], side="right")
        else:
            bins[known] = np.take(self.level_bins, codes[known].astype(int))
        return bins


class Description(BaseModel):
    format: Literal[1] = 1
    encoder: Encoder
    intercept: float
    terms: list[list[Binning]]


@dataclass(frozen=True)
class EBMModel(TermModel):
    description: Description
    tables: list[np.ndarray]

    @classmethod
    def of(cls, ebm: Any, encoder: Encoder, unit: OutputScale) -> EBMModel:
        # A feature lists its bins for single terms, then its coarser ones for pairs, if it has any.
        terms = [
            [Binning.of(position, ebm.bins_[position][: len(term)][-1]) for position in term]
            for term in ebm.term_features_
        ]
        intercept = unit.score(np.asarray(ebm.intercept_).item())
        tables = [np.ascontiguousarray(unit.scale * table) for table in ebm.term_scores_]
        return cls(Description(encoder=encoder, intercept=intercept, terms=terms), tables)

    @classmethod
    def load(cls, folder: Path) -> EBMModel:
        description, tables = read_arrays(folder / FILE_STEM, Description)
        return cls(description, [tables[str(term)] for term in range(len(description.terms))])

    def save(self, folder: Path) -> None:
        write_arrays(
            folder / FILE_STEM,
            self.description,
            {str(i): table for i, table in enumerate(self.tables)},
        )

    def score(self, X: pd.DataFrame) -> np.ndarray:
        start = np.full(len(X), self.description.intercept)
        return sum((values for _, values in self._terms(X)), start)

    @property
    def parameters(self) -> int:
        return 1 + sum(int(np.count_nonzero(table)) for table in self.tables)

    def plain(self) -> Plain:
        encoder, intercept = self.description.encoder, self.description.intercept

        def named(axis: Binning) -> tuple[Column, list[float] | None]:
            name = encoder.features[axis.position]
            if axis.level_bins is None:
                return Feature(name), axis.cuts
            return Level(name, dict(zip(encoder.levels[name], axis.level_bins, strict=True))), None

        terms = [list(map(named, axes)) for axes in self.description.terms]
        return plain_tables(terms, self.tables, intercept)

    def terms(self, X: pd.DataFrame) -> Terms:
        return dict(self._terms(X))

    def internals(self, X: pd.DataFrame) -> dict[str, pd.DataFrame]:
        return {"shapes": frame_shapes(self.score, self.terms, X)}

    def _terms(self, X: pd.DataFrame) -> Iterator[tuple[Names, np.ndarray]]:
        encoder = self.description.encoder
        codes = encoder.codes(X)
        for axes, table in zip(self.description.terms, self.tables, strict=True):
            term = tuple(encoder.features[axis.position] for axis in axes)
            yield term, table[tuple(axis.bins(codes[:, axis.position]) for axis in axes)]
