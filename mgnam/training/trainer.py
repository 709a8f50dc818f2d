"""A laid-out model in training."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mgnam.constraints import KINDS, Bounds
from mgnam.training.cells import Cells
from mgnam.training.construction import Construction
from mgnam.training.groves import Groves
from mgnam.training.layout import Layout
from mgnam.training.loss import Loss
from mgnam.training.network import Network
from mgnam.training.objective import Objective
from mgnam.training.optimizers import minimize
from mgnam.training.rows import Rows
from mgnam.training.sites import Site
from mgnam.verify.proof.certificate import Finding

NEGLIGIBLE_SLOPE = 1e-12


@dataclass(frozen=True)
class Budget:
    ridge: float = 0.1
    max_iter: int = 100
    max_rounds: int = 12
    seed: int = 0


class Trainer:
    """A model in training: its weights `theta`, and the objective that they minimize."""

    def __init__(self, layout: Layout, rows: Rows, bounds: Bounds, budget: Budget) -> None:
        starting, sampling = np.random.default_rng(budget.seed).spawn(2)
        self.groves, self.budget = Groves(layout.terms), budget
        loss = Loss(self.groves, rows, sampling)
        penalized = [duty for duty in layout.duties if not duty.constructed]
        self.sites = [Site(duty, self.groves, bounds, starting) for duty in penalized]
        construction = Construction(self.groves, layout)
        penalties = [site.penalty for site in self.sites]
        self.objective = Objective(loss, penalties, construction, budget.ridge)
        self.theta = _first_weights(layout, loss, starting)
        self.iterations = 0
        self.losses: list[float] = []  # after each training

    def train(self) -> None:
        self.theta, taken = minimize(self.objective, self.theta, self.budget.max_iter)
        self.iterations += taken
        self.losses.append(self.objective.loss.at(self.theta).value)

    def resume(self, earlier: Groves, theta: Tensor, mean_score: float) -> None:
        """Start from an earlier model's weights, in each term that has the same form."""
        spans = {term.form: span for term, span in zip(earlier.terms, earlier.spans, strict=True)}
        for term, span in zip(self.groves.terms, self.groves.spans, strict=True):
            if term.form in spans:
                self.theta[span] = theta[spans[term.form]]
        self.theta[0] = mean_score - sum(self.objective.loss.term_means(self.theta))

    def violated(self) -> Tensor:
        """For h1, h2 and h3: whether a slope is negative at one of the penalty's points."""
        violated = torch.zeros(len(KINDS), dtype=torch.bool)
        for site in self.sites:
            violated |= site.penalty.violated(self.theta, NEGLIGIBLE_SLOPE)
        return violated

    def learn(self, unproved: list[Finding]) -> Tensor:
        """Add the certificate's points to the penalties, and return the kinds that failed."""
        for finding in unproved:
            for site in self.sites:
                site.learn(finding.feature, finding.witnesses)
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


def _first_weights(layout: Layout, loss: Loss, random: np.random.Generator) -> Tensor:
    groves = loss.groves
    theta = torch.zeros(groves.size, dtype=torch.float64)
    mean = float(loss.shares @ loss.y)
    theta[0] = math.log(mean / (1 - mean)) if loss.classify and 0 < mean < 1 else mean
    monotone = {t: duty.group.features for duty in layout.duties for t in duty.terms}
    for t, (term, network, span) in enumerate(
        zip(groves.terms, groves.networks, groves.spans, strict=True)
    ):
        if term.hidden:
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
