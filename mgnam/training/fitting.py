"""From training rows and an architecture to a model that obeys its constraints."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from mgnam.model.fitted import FittedModel
from mgnam.model.inputs import moments
from mgnam.training.algorithm import enforce
from mgnam.training.layout import Architecture, lay_out
from mgnam.training.rows import Rows
from mgnam.training.trainer import Budget, Trainer
from mgnam.verify.proof.certificate import Finding

SLACK = 1e-9  # in score; less for a target on a smaller scale than 1
REHEARSAL_ROWS = 50_000  # a much longer table starts from a fit to this many, to save steps


@dataclass(frozen=True)
class Fit:
    model: FittedModel
    iterations: int
    rounds: int  # of Algorithm 1


def fit_model(
    rows: Rows, architecture: Architecture, budget: Budget, start: FittedModel | None = None
) -> Fit:
    """Run Algorithm 1 and, if it ends without a proof, fit by construction and say so."""
    if start is None and len(rows.y) > 4 * REHEARSAL_ROWS:
        sample = np.random.default_rng(budget.seed).integers(len(rows.y), size=REHEARSAL_ROWS)
        start = fit_model(rows.subset(sample), architecture, budget).model
    shift, scale = (0.0, 1.0) if rows.classify else moments(rows.y, rows.shares)
    scale = scale or 1.0
    layout = lay_out(rows, architecture)
    standardized = replace(rows, y=(rows.y - shift) / scale)
    trainer = Trainer(layout, standardized, architecture.constraints.bounds, budget)
    if start:
        theta = start.groves.rescaled(start.theta, 1 / scale, 0)
        trainer.resume(start.groves, theta, (start.intercept - shift) / scale)

    def model_of(theta: Tensor) -> FittedModel:
        theta = trainer.groves.rescaled(theta, scale, shift)
        return FittedModel(
            features=rows.features,
            terms=tuple(layout.terms),
            weights=tuple(theta.tolist()),
            means=trainer.objective.loss.term_means(theta),
            slack=SLACK * min(scale, 1),
            constructed=architecture.constructed,
        )

    def unproved(theta: Tensor) -> list[Finding]:
        if not trainer.sites:
            return []
        findings = model_of(theta).certify(architecture.constraints).findings
        return [finding for finding in findings if finding.status != "proved"]

    proved, rounds = enforce(trainer, unproved), len(trainer.losses) - 1
    if proved:
        return Fit(model_of(trainer.theta), trainer.iterations, rounds)
    built = fit_model(rows, replace(architecture, constructed=True), budget, start)
    note = f"Algorithm 1 had no proof by round {rounds}, so the model was finished by construction."
    return Fit(replace(built.model, notes=(note,)), trainer.iterations + built.iterations, rounds)
