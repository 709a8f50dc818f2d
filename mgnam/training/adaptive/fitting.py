"""From training rows to an adaptive MGNAM."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np
from threadpoolctl import ThreadpoolController

from mgnam.constraints import Constraints
from mgnam.model.bands import Band
from mgnam.model.fitted import Fit, FittedModel, StoredTerm
from mgnam.model.surfaces import SurfaceTerm
from mgnam.training.adaptive.assembly import Assembler, flat_effect
from mgnam.training.adaptive.blocks import Key
from mgnam.training.adaptive.evidence import Evidence
from mgnam.training.adaptive.levels import RareLevels
from mgnam.training.adaptive.posterior import Posterior
from mgnam.training.adaptive.scales import Scale, scale_of, sources_of
from mgnam.training.adaptive.search import Limits, Search
from mgnam.training.adaptive.settings import AdaptiveSettings
from mgnam.training.rows import Rows
from mgnam.training.threads import in_parallel, using_threads

SLACK = 1e-9  # in score; less for a target on a smaller scale than 1


def fit_adaptive(rows: Rows, constraints: Constraints, settings: AdaptiveSettings) -> Fit:
    """Nothing in it is random, and the same model comes of any number of threads."""
    # The threads of NumPy's and SciPy's BLAS would take turns on small matrices, and change sums.
    with using_threads(settings.threads), _blas().limit(limits=1):
        return _fit(rows, constraints, settings)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _fit(rows: Rows, constraints: Constraints, settings: AdaptiveSettings) -> Fit:
    counts = _counts(rows)
    y, shift, unit, _ = rows.loss.standardized(rows.y, rows.shares)
    distributions, rows = rows.distributions, replace(rows, y=y)
    vars(rows)["distributions"] = distributions  # spares a second sort
    sources = sources_of(rows, constraints, settings.restrictions, unit)
    every_scale = in_parallel(lambda source: scale_of(source, rows), sources)
    scales = [scale for scale in every_scale if scale.varies]
    mains = {scale: flat_effect(scale) for scale in every_scale}
    surfaces: list[SurfaceTerm] = []
    bands: list[Band] = []
    steps, converged, bias = 0, True, rows.loss.best_constant(y, rows.shares, rows.offset)
    if scales and np.ptp(y):
        posterior = _posterior(rows, scales, counts)
        converged = Search(posterior, scales, _limits(settings, scales)).run()
        steps, bias = posterior.steps, float(posterior.gaussian.coefficients[0])
        assembler = Assembler(posterior, unit)
        surfaces = [assembler.surface(b) for b in posterior.blocks.values() if b.is_table]
        for block, columns in posterior.placed[: len(scales)]:
            mains[block.bases[0].scale] = assembler.main_effect(block, surfaces)
            bands.append(assembler.band(block, columns))

    terms: list[StoredTerm] = [*mains.values(), *surfaces]
    scores, means, spreads = np.zeros(len(y)), [], []
    for term in terms:
        values = term(rows.columns)
        scores += values
        means.append(float(rows.shares @ values))
        spreads.append(rows.shares @ np.square(values / unit))
    order = [*range(len(mains)), *sorted(range(len(mains), len(terms)), key=lambda t: -spreads[t])]
    model = FittedModel(
        features=rows.features,
        terms=tuple(terms[at] for at in order),
        bias=shift + unit * _best_bias(rows, scores / unit, bias),
        means=tuple(means[at] for at in order),
        loss_name=rows.loss.name,
        slack=SLACK * min(unit, 1),
        constructed=True,
        bands=tuple(bands),
        restrictions=settings.restrictions,
    )
    return Fit(model, steps, converged=converged)


def _counts(rows: Rows) -> np.ndarray | None:
    """Each row's claims, if a Poisson target holds whole numbers of them."""
    if rows.loss.name != "poisson":
        return None
    totals = rows.y if rows.exposure is None else rows.y * rows.exposure
    return np.rint(totals) if np.abs(totals - np.rint(totals)).max() < 1e-6 else None


def _posterior(rows: Rows, scales: Sequence[Scale], counts: np.ndarray | None) -> Posterior:
    cells = np.stack([scale.cells for scale in scales])
    rare = {
        s: RareLevels(scale, rows)
        for s, scale in enumerate(scales)
        if not scale.ordered and scale.mass[-1] > 0
    }
    return Posterior(rows, cells, Evidence(rows, counts), rare)


def _best_bias(rows: Rows, scores: np.ndarray, bias: float) -> float:
    """Newton's steps, after which a Poisson model's predictions total the rows' counts."""
    scores = rows.with_offset(scores)
    for _ in range(3):
        slope = rows.shares @ rows.loss.gradient(rows.y, scores + bias)
        curvature = rows.shares @ rows.loss.curvature(rows.y, scores + bias)
        bias -= float(np.clip(slope / (curvature + 1e-12), -1, 1))
    return bias


def _limits(settings: AdaptiveSettings, scales: Sequence[Scale]) -> Limits:
    """A declared grove is a table, or a table for each pair if it spans more than `max_order`."""
    groves: list[Key] = []
    for names in settings.groves:
        key = tuple(s for s, scale in enumerate(scales) if set(scale.source.owner) & set(names))
        groves += [key] if 2 <= len(key) <= settings.max_order else combinations(key, 2)
    limits = settings.max_order, settings.max_interactions, settings.max_iter
    return Limits(*limits, list(dict.fromkeys(groves)), settings.restrictions)
