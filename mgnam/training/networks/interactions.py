"""Finding groves to add, each over two terms.

The training rows nominate pairs, and validation rows decide. An added grove is constructed, and
takes a group whole or not at all, so it obeys every constraint by itself and cannot spoil a proof.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy import special

from mgnam.model.fitted import FittedModel
from mgnam.model.losses import moments
from mgnam.model.terms import Names
from mgnam.order import linked
from mgnam.training.networks.fitting import fit_model
from mgnam.training.networks.layout import Architecture
from mgnam.training.networks.settings import SolverSettings
from mgnam.training.rows import Rows

MAX_ADDED = 5
MAX_REFUSED = 3
MIN_ROWS = 100
VALIDATION_SHARE = 0.25
NOMINATION_LEVEL = 0.01  # the chance that additive data nominate any pair
ACCEPTANCE_Z = 2.0  # standard errors by which the validation loss must fall
COARSE_CUTS = np.array([0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97])
FINE_CUTS = np.arange(1, 32) / 32


def find_interactions(
    rows: Rows, architecture: Architecture, solver: SolverSettings
) -> tuple[Architecture, FittedModel | None]:
    """The architecture with its added groves and, if there are any, weights to start from."""
    if len(rows.y) < MIN_ROWS or not (
        fold := rows.splitter.validation(VALIDATION_SHARE, solver.seed)
    ):
        return architecture, None
    training, validation = map(rows.subset, fold)
    best = replace(architecture, constructed=True)  # which spares each trial Algorithm 1
    model = fit_model(training, best, solver).model
    groups = (group.features for group in architecture.constraints.groups)
    terms = linked(rows.columns, [*groups, *architecture.groves])
    untried, refused = list(combinations(terms, 2)), 0
    while len(best.interactions) < MAX_ADDED and refused < MAX_REFUSED:
        if not (pair := _nominee(model, training, untried)):
            break
        untried.remove(pair)
        trial = replace(best, interactions=(*best.interactions, pair[0] + pair[1]))
        candidate = fit_model(training, trial, solver, start=model).model
        if _is_better(candidate, model, validation):
            best, model = trial, candidate
        else:
            refused += 1
    found = replace(architecture, interactions=best.interactions)
    return found, model if best.interactions else None


def _is_better(candidate: FittedModel, model: FittedModel, rows: Rows) -> bool:
    scores = (rows.with_offset(each.score(rows.columns)) for each in (model, candidate))
    old, new = (rows.loss.value(rows.y, each) for each in scores)
    gain, spread = moments(old - new, rows.shares)
    return gain > ACCEPTANCE_Z * spread * np.sqrt(np.square(rows.shares).sum())


def _nominee(
    model: FittedModel, rows: Rows, pairs: list[tuple[Names, Names]]
) -> tuple[Names, Names] | None:
    """The pair whose two-way table of residuals is furthest from additive, if beyond chance."""
    summaries = {term: _summary(model, rows, term) for pair in pairs for term in pair}
    residual, curvature = _residuals(model, rows, [_bins(x, FINE_CUTS) for x in summaries.values()])
    dispersion = 1 if rows.loss.classifies else (residual**2 / curvature).sum()
    variances = (residual**2, dispersion * curvature * rows.shares)
    bins = {term: _bins(x, COARSE_CUTS) for term, x in summaries.items()}
    tests = {
        pair: _misfit(bins[pair[0]], bins[pair[1]], residual, curvature, variances)
        for pair in pairs
    }
    level = NOMINATION_LEVEL / max(len(pairs), 1)
    excess = {
        pair: chi_square - freedom
        for pair, (chi_square, freedom) in tests.items()
        if freedom and special.chdtrc(freedom, chi_square) < level
    }
    return max(excess, key=excess.__getitem__, default=None)


def _summary(model: FittedModel, rows: Rows, term: Names) -> np.ndarray:
    """One number for each row: a feature's value, or what a set of features contributes."""
    if len(term) == 1:
        return rows.ordinary[term[0]]
    parts = (part for part in model.parts if set(part) <= set(term))
    return np.sum([model.contribution(part, rows.columns) for part in parts], axis=0)


def _bins(x: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Bins at these quantiles, or one for each value where there are few. Missing comes last."""
    ordered = np.sort(x)
    edges = np.unique(ordered)
    if len(edges) > len(cuts) + 1:
        edges = np.unique(ordered[(cuts * len(x)).astype(int)])
    return np.searchsorted(np.union1d(edges, [np.inf]), x)


def _residuals(model: FittedModel, rows: Rows, bins: list[np.ndarray]) -> tuple[np.ndarray, ...]:
    """Each row's weighted residual and curvature, once what single terms missed is taken out.

    Otherwise a term too narrow for its own feature would pass for an interaction.
    """
    y, shift, scale, _ = rows.loss.standardized(rows.y, rows.shares)
    scores = rows.with_offset((model.score(rows.columns) - shift) / scale)

    def derivatives() -> tuple[np.ndarray, np.ndarray]:
        curvature = rows.loss.information(scores).clip(min=1e-6)
        return -rows.shares * rows.loss.gradient(y, scores), rows.shares * curvature

    for index in [*bins, *bins]:  # two sweeps of backfitting
        residual, curvature = derivatives()
        scores += (
            np.bincount(index, residual) / (np.bincount(index, curvature) + 1 / len(residual))
        )[index]
    return derivatives()


def _misfit(
    first: np.ndarray,
    second: np.ndarray,
    residual: np.ndarray,
    curvature: np.ndarray,
    variances: tuple[np.ndarray, ...],
) -> tuple[float, int]:
    """Chi-square and its degrees of freedom, for cell residuals against row and column effects."""
    height, width = first.max() + 1, second.max() + 1
    cell = first * width + second
    # The larger of the observed and the modelled variance, as either can be too small in a cell.
    variance = np.max([np.bincount(cell, each) for each in variances], axis=0)
    used = np.flatnonzero(variance)
    deviation = np.sqrt(variance[used])
    z = np.bincount(cell, residual)[used] / deviation
    effects = np.hstack([np.eye(height)[used // width], np.eye(width)[used % width]])
    effects *= (np.bincount(cell, curvature)[used] / deviation)[:, None]
    fitted, _, rank, _ = np.linalg.lstsq(effects, z)
    return float(np.square(z - effects @ fitted).sum()), len(used) - int(rank)
