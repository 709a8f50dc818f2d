"""From training rows to an adaptive MGNAM."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from mgnam.constraints import Constraints
from mgnam.model.fitted import Fit, FittedModel
from mgnam.model.terms import Names
from mgnam.training.adaptive.assembly import Assembler
from mgnam.training.adaptive.bags import Bag, Folds, Problem
from mgnam.training.adaptive.effects import Tuner
from mgnam.training.adaptive.growth import Growth, Limits, has_settled
from mgnam.training.adaptive.interaction import Interaction
from mgnam.training.adaptive.scales import Scale, sources_of
from mgnam.training.adaptive.scouting import Key
from mgnam.training.rows import Rows
from mgnam.training.threads import in_parallel, using_threads

SLACK = 1e-9  # in score; less for a target on a smaller scale than 1
TUNING_SWEEPS = (0, 2, 5, 9)
SWEEPS_PER_ITER = 0.4  # the main effects' share of `max_iter`
SETTLED, SETTLED_PER_ROW = 0.05, 1e-5  # a sweep whose changes have a lower chi-square is the last
FIRST_RIDGE = 8.0  # keeps the first features of the first sweep from taking all


@dataclass(frozen=True)
class AdaptiveSettings:
    max_order: int
    max_interactions: int
    max_iter: int
    groves: Sequence[Names]
    threads: int
    seed: int


def fit_adaptive(rows: Rows, constraints: Constraints, settings: AdaptiveSettings) -> Fit:
    """The same model comes of any number of threads."""
    random = np.random.default_rng(settings.seed)
    y, shift, unit, _ = rows.loss.standardized(rows.y, rows.shares)
    folds = Folds.of(rows, random)
    rows = replace(rows, y=y).subset(folds.order)
    with using_threads(settings.threads):
        every_scale = in_parallel(lambda source: source.scale(rows), sources_of(rows, constraints))
        scales = [scale for scale in every_scale if np.count_nonzero(scale.mass) > 1]
        whole = Bag(Problem(rows, scales))
        sweeps, converged = _fit_main_effects(whole, settings.max_iter)
        limits = _limits(settings, scales)
        interactions, cycles = [], 0
        if folds.stretches and len(scales) > 1 and (limits.groves or limits.max_interactions):
            growth = Growth(whole, folds, limits, random)
            growth.run()
            interactions, cycles = growth.interactions, growth.cycles
            if interactions:  # their cycles carried the main effects on
                converged = growth.converged
                _adopt_mean(whole, growth)
        model = _model(whole, every_scale, interactions, shift, unit)
    return Fit(model, sweeps + cycles, converged=converged)


def _fit_main_effects(bag: Bag, max_iter: int) -> tuple[int, bool]:
    """Backfitting on all rows. Each effect's smoother is chosen on what the others leave.

    Returns the sweeps taken, and whether they converged.
    """
    scales = bag.problem.scales
    tuners = [Tuner(scale) for scale in scales]
    smoothers = bag.smoothers
    for sweep in range(max(round(SWEEPS_PER_ITER * max_iter), TUNING_SWEEPS[-1] + 2)):
        moved = 0.0
        for s, scale in enumerate(scales):
            if sweep in TUNING_SWEEPS:
                noise = bag.noise()
                residual, weight = bag.totals(scale.cells, len(scale.mass), bag.evidence(noise)).T
                smoothers[s] = tuners[s](residual + weight * bag.effects[s], weight, noise)
                if sweep == 0:
                    smoothers[s] = smoothers[s].damped(FIRST_RIDGE, weight)
            moved += bag.refit([s])
        bag.refresh()
        chi_square, count = moved / bag.noise(), len(bag.weight)
        if sweep > TUNING_SWEEPS[-1] and chi_square < SETTLED + SETTLED_PER_ROW * count:
            break
    return sweep + 1, has_settled(chi_square / 2, count)


def _adopt_mean(whole: Bag, growth: Growth) -> None:
    """Take the bags' mean, and fit the main effects to all rows beside its tables."""
    by_bag = (bag.effects for bag in growth.bags)
    whole.bias = float(np.mean([bag.bias for bag in growth.bags]))
    whole.effects = [np.mean(each, 0) for each in zip(*by_bag, strict=True)]
    scores = np.full(len(whole.weight), whole.bias)
    for scale, effect in zip(whole.problem.scales, whole.effects, strict=True):
        scores += effect.take(scale.cells)
    for found in growth.interactions:
        scores += found.tables.mean(0).take(found.cells)
    whole.stand_at(scores)
    for _ in range(2):
        whole.refit(range(len(whole.effects)))
        whole.refresh()


def _model(
    bag: Bag, every_scale: Sequence[Scale], found: Sequence[Interaction], shift: float, unit: float
) -> FittedModel:
    rows, scales, assembler = bag.problem.rows, bag.problem.scales, Assembler(unit)
    effects = dict(zip(scales, bag.effects, strict=True))
    terms = [assembler.main_effect(s, effects.get(s, np.zeros(len(s.mass)))) for s in every_scale]
    scores, means = np.zeros(len(rows.y)), []
    for value in in_parallel(lambda term: term(rows.columns), terms):
        scores += value
        means.append(float(rows.shares @ value))
    found = sorted(found, key=lambda interaction: -interaction.gain)
    masses = in_parallel(lambda i: np.bincount(i.cells, rows.shares, i.tables.shape[1]), found)
    for interaction, mass in zip(found, masses, strict=True):
        table = interaction.tables.mean(0)
        terms.append(assembler.interaction([c.axis for c in interaction.cuttings], table, mass))
        stored = assembler.stored(table)
        scores += stored[interaction.cells]
        means.append(float(mass @ stored))
    return FittedModel(
        features=rows.features,
        terms=tuple(terms),
        bias=shift + unit * _best_bias(rows, scores / unit, bag.bias),
        means=tuple(means),
        loss_name=rows.loss.name,
        slack=SLACK * min(unit, 1),
        constructed=True,
    )


def _best_bias(rows: Rows, scores: np.ndarray, bias: float) -> float:
    """Newton's steps, after which a Poisson model's predictions total the rows' counts."""
    for _ in range(3):
        slope = rows.shares @ rows.loss.gradient(rows.y, scores + bias)
        curvature = rows.shares @ rows.loss.curvature(rows.y, scores + bias)
        bias -= float(np.clip(slope / (curvature + 1e-12), -1, 1))
    return bias


def _limits(settings: AdaptiveSettings, scales: Sequence[Scale]) -> Limits:
    """A declared grove is a table, or a table for each pair if it spans more than `max_order`."""
    groves: list[Key] = []
    for names in settings.groves:
        key = tuple(s for s, scale in enumerate(scales) if set(scale.axis.owner) & set(names))
        groves += [key] if 2 <= len(key) <= settings.max_order else combinations(key, 2)
    most = settings.max_interactions if settings.max_order > 1 else 0
    return Limits(settings.max_order, most, settings.max_iter, list(dict.fromkeys(groves)))
