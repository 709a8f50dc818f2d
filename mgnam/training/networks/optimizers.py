"""Damped Gauss-Newton within bounds, for any number of weights."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from mgnam.training.networks.curvature import Dense, Implicit, curvature_at
from mgnam.training.networks.objective import Objective, Point

TOLERANCE = 5e-5  # a step that gains less than this share of the objective has stalled
TOLERANCE_WEIGHTS = 1000  # with more moving weights it grows, and asks the same of each
PATIENCE = 2
UNFINISHED = (
    10  # tolerances that the last steps must still gain, for the limit to have cut it short
)
FIRST_DAMPING, MIN_DAMPING, MAX_DAMPING = 1e-3, 1e-10, 1e8


class Minimum(NamedTuple):
    theta: Tensor
    steps_taken: int
    converged: bool


def minimize(objective: Objective, theta: Tensor, max_iter: int) -> Minimum:
    """The best weights found from `theta`."""
    point, damping = objective.at(objective.construction.steps(theta)), FIRST_DAMPING
    gains: list[float] = []  # of each step, in tolerances
    for taken in range(1, max_iter + 1):
        gradient = objective.gradient(point)
        moving = objective.construction.moving(point.steps, gradient, point.links)
        better, damping = _damped_step(objective, point, gradient[moving], moving, damping)
        tolerance = TOLERANCE * max(1, len(moving) / TOLERANCE_WEIGHTS) * point.value
        gains.append((point.value - better.value) / tolerance if tolerance > 0 else 0)
        point = better
        if damping >= MAX_DAMPING or (taken >= PATIENCE and max(gains[-PATIENCE:]) <= 1):
            return Minimum(point.forward.theta, taken, True)
    return Minimum(point.forward.theta, max_iter, max(gains[-PATIENCE:]) <= UNFINISHED)


def _damped_step(
    objective: Objective, point: Point, gradient: Tensor, moving: Tensor, damping: float
) -> tuple[Point, float]:
    """Raise the damping until a step lowers the objective, and set it for the next step."""
    lower, curvature = objective.construction.lower, curvature_at(objective, point, moving)
    while damping < MAX_DAMPING:
        move = _bounded_move(gradient, curvature, damping, (lower - point.steps)[moving])
        trial = objective.at(point.steps.index_add(0, moving, move).clamp_(min=lower))
        gain = point.value - trial.value
        if gain >= 0:
            promised = -float(move @ (gradient + curvature.times(move) / 2))
            kept = min(gain / promised, 1) if promised > 0 else 1
            return trial, max(damping * max(0.2, 1 - (2 * kept - 1) ** 3), MIN_DAMPING)
        damping *= 4
    return point, damping


def _bounded_move(
    gradient: Tensor, curvature: Dense | Implicit, damping: float, room: Tensor
) -> Tensor:
    """Newton's move. A step that would cross its bound stops there, and the rest adjust."""
    move, free = torch.zeros_like(gradient), torch.ones_like(gradient, dtype=torch.bool)
    for _ in range(curvature.passes):
        move = curvature.best_move(gradient, damping, move, free)
        crossed = free & (move < room)
        if not crossed.any():
            break
        move, free = move.maximum(room), free & ~crossed
    return move
