"""From training rows and an architecture to a model that obeys its constraints."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from torch import Tensor

from mgnam.model.fitted import Fit, FittedModel
from mgnam.training.networks.algorithm import enforce
from mgnam.training.networks.layout import Architecture, lay_out
from mgnam.training.networks.settings import SolverSettings
from mgnam.training.networks.trainer import Trainer
from mgnam.training.rows import Rows
from mgnam.verify.certificate import Finding
from mgnam.verify.networks.prover import NetworkProver

SLACK = 1e-9  # in score; less for a target on a smaller scale than 1
REHEARSAL_ROWS = 50_000  # a much longer table starts from a fit to this many, to save steps
# A penalty's cost grows with the square of the features under it, and so do the places where it
# can fail. With more than this, construction is as accurate and many times faster.
MAX_PENALIZED = 16
PROOF_BOXES = 2_000_000  # over all rounds; a penalty whose proofs need more seldom ends in one


def fit_model(
    rows: Rows, architecture: Architecture, solver: SolverSettings, start: FittedModel | None = None
) -> Fit:
    """Run Algorithm 1 and, if it ends without a proof, fit by construction and say so."""
    if start is None and len(rows.y) > 4 * REHEARSAL_ROWS:
        sample = np.random.default_rng(solver.seed).integers(len(rows.y), size=REHEARSAL_ROWS)
        start = fit_model(rows.subset(sample), architecture, solver).model
    y, shift, scale, dispersion = rows.loss.standardized(rows.y, rows.shares)
    layout = lay_out(rows, architecture)
    if any(len(m.group.features) > MAX_PENALIZED for m in layout.constrained if not m.constructed):
        return fit_model(rows, replace(architecture, constructed=True), solver, start)
    bounds = architecture.constraints.bounds
    trainer = Trainer(layout, replace(rows, y=y), bounds, solver, dispersion)
    if start:
        trainer.resume(start, scale, shift)

    def model_of(theta: Tensor) -> FittedModel:
        theta = trainer.groves.rescaled(theta, scale, shift)
        return FittedModel(
            features=rows.features,
            terms=trainer.groves.weighted(theta),
            bias=float(theta[0]),
            loss_name=rows.loss.name,
            means=trainer.objective.loss.term_means(theta),
            slack=SLACK * min(scale, 1),
            constructed=architecture.constructed,
        )

    boxes_left: float = PROOF_BOXES

    def unproved(theta: Tensor) -> list[Finding]:
        nonlocal boxes_left
        if not trainer.grids:
            return []
        prover = NetworkProver(model_of(theta), architecture.constraints, boxes=boxes_left)
        findings, boxes_left = prover.certify().findings, prover.boxes_left
        return [finding for finding in findings if finding.status != "proved"]

    proved, rounds = enforce(trainer, unproved), len(trainer.losses) - 1
    if proved:
        return Fit(model_of(trainer.theta), trainer.iterations, rounds, trainer.converged)
    built = fit_model(rows, replace(architecture, constructed=True), solver, start)
    note = f"Algorithm 1 had no proof by round {rounds}, so the model was finished by construction."
    return Fit(
        replace(built.model, notes=(note,)),
        trainer.iterations + built.iterations,
        rounds,
        built.converged,
    )
