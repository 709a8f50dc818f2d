"""A laid-out model in training."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from mgnam.constraints import KINDS, Bounds
from mgnam.model.fitted import FittedModel
from mgnam.model.levels import LevelTerm
from mgnam.training.networks.construction import Construction
from mgnam.training.networks.grids import PenaltyGrid
from mgnam.training.networks.groves import Groves
from mgnam.training.networks.layout import Layout, PaperTerm
from mgnam.training.networks.loss import TrainingLoss
from mgnam.training.networks.objective import Objective
from mgnam.training.networks.optimizers import minimize
from mgnam.training.networks.settings import SolverSettings
from mgnam.training.networks.shrinkage import shrink_categories
from mgnam.training.networks.start import first_weights
from mgnam.training.rows import Rows
from mgnam.training.threads import THREADS, using_threads
from mgnam.verify.certificate import Finding

NEGLIGIBLE_SLOPE = 1e-12
SHRINKAGE_UPDATES = 3


class Trainer:
    """A model in training: its weights `theta`, and the objective that they minimize."""

    def __init__(
        self,
        layout: Layout,
        rows: Rows,
        bounds: Bounds,
        solver: SolverSettings,
        dispersion: float = 1,
    ) -> None:
        starting, sampling = np.random.default_rng(solver.seed).spawn(2)
        self.groves, self.solver = Groves(layout.terms), solver
        loss = TrainingLoss(self.groves, rows, sampling, dispersion)
        penalized = [members for members in layout.constrained if not members.constructed]
        self.grids = [PenaltyGrid(members, self.groves, bounds, starting) for members in penalized]
        construction = Construction(self.groves, layout)
        penalties = [grid.penalty for grid in self.grids]
        self.objective = Objective(loss, penalties, construction, solver.ridge)
        self.theta = first_weights(layout, loss, starting)
        self.iterations, self.converged = 0, True
        self.losses: list[float] = []  # after each training

    def train(self) -> None:
        """Minimize the objective. The first training also settles how far categories shrink."""
        least = self.solver.ridge / self.objective.loss.rows.count
        updates = 0 if self.losses else SHRINKAGE_UPDATES
        if updates:
            shrink_categories(self.objective, self.theta, least)
        for left in reversed(range(1 + updates)):
            self._minimize()
            if not (left and shrink_categories(self.objective, self.theta, least)):
                break
        self.losses.append(self.objective.loss.at(self.theta).value)

    def _minimize(self) -> None:
        # Torch's idle threads spin, and would take the cores from those that share the rows.
        is_torch_busy = self.objective.loss.design.is_mostly_groves
        with _torch_threads(THREADS.get() if is_torch_busy else 1):
            minimum = minimize(self.objective, self.theta, self.solver.max_iter)
        self.theta, self.converged = minimum.theta, minimum.converged
        self.iterations += minimum.steps_taken

    def resume(self, earlier: FittedModel, scale: float, shift: float) -> None:
        """Start from ``(earlier - shift) / scale``, in each term that has the same form."""
        weights = {
            _form(term): term.weights for term in earlier.terms if isinstance(term, PaperTerm)
        }
        theta = self.groves.rescaled(self.theta, scale, 0)
        for term, span in zip(self.groves.terms, self.groves.spans, strict=True):
            if (form := _form(term)) in weights:
                theta[span] = theta.new_tensor(weights[form])
        self.theta = self.groves.rescaled(theta, 1 / scale, 0)
        means = self.objective.loss.term_means(self.theta)
        self.theta[0] = (earlier.intercept - shift) / scale - sum(means)

    def violated(self) -> Tensor:
        """For h1, h2 and h3: whether a slope is negative at one of the penalty's points."""
        violated = torch.zeros(len(KINDS), dtype=torch.bool)
        for grid in self.grids:
            violated |= grid.penalty.violated(self.theta, NEGLIGIBLE_SLOPE)
        return violated

    def learn(self, unproved: list[Finding]) -> Tensor:
        """Add the certificate's points to the penalties, and return the kinds that failed."""
        for finding in unproved:
            for grid in self.grids:
                grid.learn(finding.feature, finding.witnesses)
        return torch.tensor([any(f.kind == kind for f in unproved) for kind in KINDS])


@contextmanager
def computing(threads: int) -> Iterator[None]:
    """Use this many threads and no autograd, and leave torch as it was."""
    with _torch_threads(1), torch.inference_mode(), using_threads(threads):
        yield


@contextmanager
def _torch_threads(threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _form(term: PaperTerm) -> object:
    """What stays the same when a term is laid out again on other rows."""
    if isinstance(term, LevelTerm):
        return term.category, term.size
    reads = tuple((read.kind, read.feature, getattr(read, "code", None)) for read in term.inputs)
    return reads, term.hidden, term.added
