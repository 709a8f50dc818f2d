"""The weights from which training starts."""

import math

import numpy as np
import torch
from torch import Tensor

from mgnam.model.networks import NetworkTerm
from mgnam.training.networks.construction import MANY_LINKS
from mgnam.training.networks.layout import Layout
from mgnam.training.networks.loss import TrainingLoss
from mgnam.training.networks.network import Network

LONG_CHAIN = MANY_LINKS // 2
FIRST_RUNS = 8  # of equal weights, in a long chain


def first_weights(layout: Layout, loss: TrainingLoss, random: np.random.Generator) -> Tensor:
    groves, design, rows = loss.groves, loss.design, loss.rows
    theta = torch.zeros(groves.size, dtype=torch.float64)
    theta[0] = rows.loss.best_constant(rows.y, rows.shares, rows.offset) if np.ptp(rows.y) else 0
    monotone = {t: members.group.features for members in layout.constrained for t in members.terms}
    for t, term in enumerate(groves.terms):
        if isinstance(term, NetworkTerm) and term.hidden:
            rising = [term.positions[n] for n in monotone.get(t, ()) if n in term.positions]
            points, mass = map(torch.from_numpy, (design.points[t], loss.mass[design.spans[t]]))
            _start_network(groves.networks[t], theta[groves.spans[t]], points, mass, rising, random)
    for members in layout.constrained:
        if members.constructed and len(members.terms) > FIRST_RUNS:
            # Equal terms are in order as they are. Others would pile up along the chain.
            first, *rest = (theta[groves.spans[t]] for t in members.terms)
            groves.networks[members.terms[0]].unpack(first)[1].div_(math.sqrt(len(members.terms)))
            for weights in rest:
                weights.copy_(first)
    theta[0] -= sum(loss.term_means(theta))
    return theta


def _start_network(
    network: Network,
    theta: Tensor,
    points: Tensor,
    mass: Tensor,
    rising: list[int],
    random: np.random.Generator,
) -> None:
    """Spread the units over the data, already rising and ordered where they must be."""
    theta.copy_(torch.from_numpy(random.normal(size=network.size)))
    [(w, b), *deeper], v = network.unpack(theta)
    falling = torch.linspace(1, 0.5, len(rising))
    if len(rising) > LONG_CHAIN:
        falling = (2 * FIRST_RUNS * falling).round() / (2 * FIRST_RUNS)
    w[:, rising] = falling * (1 + 0.1 * w[:, :1].tanh())
    z = w @ points
    centres = (z @ mass).unsqueeze(1)
    spreads = ((z - centres).square() @ mass).sqrt().clamp(min=0.1).unsqueeze(1)
    w *= 1.5 / spreads
    offsets = torch.linspace(-2, 2, len(b) + 2, dtype=b.dtype)[1:-1].unsqueeze(1)
    b.copy_(1.5 * (offsets + 0.1 * b - centres / spreads))
    for weights, biases in deeper:
        weights *= 4 / math.sqrt(weights.shape[1])
        biases.copy_(-weights.sum(1, keepdim=True) / 2)
    v.copy_((0.5 + 0.1 * v.tanh() if rising else 0.2 * v) / math.sqrt(len(v)))
