"""A laid-out model in training."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from mgnam.constraints import KINDS, Bounds
from mgnam.model.fitted import FittedModel
from mgnam.model.levels import LevelTerm
from mgnam.model.networks import NetworkTerm
from mgnam.training.cells import Cells
from mgnam.training.construction import Construction
from mgnam.training.grids import PenaltyGrid
from mgnam.training.groves import Groves
from mgnam.training.layout import Layout
from mgnam.training.loss import TrainingLoss
from mgnam.training.network import Network
from mgnam.training.objective import Objective
from mgnam.training.optimizers import minimize
from mgnam.training.rows import Rows
from mgnam.training.settings import SolverSettings
from mgnam.verify.proof.certificate import Finding

NEGLIGIBLE_SLOPE = 1e-12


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
        self.theta = _first_weights(layout, loss, starting)
        self.iterations = 0
        self.losses: list[float] = []  # after each training

    def train(self) -> None:
        self.theta, taken = minimize(self.objective, self.theta, self.solver.max_iter)
        self.iterations += taken
        self.losses.append(self.objective.loss.at(self.theta).value)

    def resume(self, earlier: FittedModel, scale: float, shift: float) -> None:
        """Start from ``(earlier - shift) / scale``, in each term that has the same form."""
        weights = {_form(term): term.weights for term in earlier.terms}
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
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with torch.inference_mode():
            yield
    finally:
        torch.set_num_threads(before)


def _form(term: object) -> object:
    """What stays the same when a term is laid out again on other rows."""
    if isinstance(term, LevelTerm):
        return term.category, term.size
    assert isinstance(term, NetworkTerm)
    return tuple((read.kind, read.feature) for read in term.inputs), term.hidden, term.added


def _first_weights(layout: Layout, loss: TrainingLoss, random: np.random.Generator) -> Tensor:
    groves = loss.groves
    theta = torch.zeros(groves.size, dtype=torch.float64)
    theta[0] = loss.loss.best_constant(loss.y, loss.shares.numpy()) if np.ptp(loss.y) else 0
    monotone = {t: members.group.features for members in layout.constrained for t in members.terms}
    for t, (term, network, span) in enumerate(
        zip(groves.terms, groves.networks, groves.spans, strict=True)
    ):
        if isinstance(term, NetworkTerm) and term.hidden:
            rising = [term.positions[n] for n in monotone.get(t, ()) if n in term.positions]
            _start_network(network, theta[span], loss.cells[t], rising, random)
    theta[0] -= sum(loss.term_means(theta))
    return theta


def _start_network(
    network: Network, theta: Tensor, cells: Cells, rising: list[int], random: np.random.Generator
) -> None:
    """Spread the units over the data, already rising and ordered where they must be."""
    theta.copy_(torch.from_numpy(random.normal(size=network.size)))
    [(w, b), *deeper], v = network.unpack(theta)
    w[:, rising] = torch.linspace(1, 0.5, len(rising)) * (1 + 0.1 * w[:, :1].tanh())
    z = w @ cells.points
    centres = (z @ cells.mass).unsqueeze(1)
    spreads = ((z - centres).square() @ cells.mass).sqrt().clamp(min=0.1).unsqueeze(1)
    w *= 1.5 / spreads
    offsets = torch.linspace(-2, 2, len(b) + 2, dtype=b.dtype)[1:-1].unsqueeze(1)
    b.copy_(1.5 * (offsets + 0.1 * b - centres / spreads))
    for weights, biases in deeper:
        weights *= 4 / math.sqrt(weights.shape[1])
        biases.copy_(-weights.sum(1, keepdim=True) / 2)
    v.copy_((0.5 + 0.1 * v.tanh() if rising else 0.2 * v) / math.sqrt(len(v)))
