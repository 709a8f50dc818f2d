"""Damped Gauss-Newton for small models and L-BFGS for wide ones, both within bounds."""

from __future__ import annotations

import numpy as np
import scipy.optimize
import torch
from torch import Tensor

from mgnam.training.objective import Objective, Point

MAX_SECOND_ORDER_WEIGHTS = 600  # the curvature's cost grows with the square of their number
FIRST_ORDER_STEPS_PER_STEP = 5
TOLERANCE = 1e-5  # a step that gains less than this share of the objective has stalled
PATIENCE = 2
FIRST_DAMPING, MIN_DAMPING, MAX_DAMPING = 1e-3, 1e-10, 1e8


def minimize(objective: Objective, theta: Tensor, max_iter: int) -> tuple[Tensor, int]:
    """The best weights found from `theta`, and the number of steps taken."""
    optimizer = gauss_newton if len(theta) <= MAX_SECOND_ORDER_WEIGHTS else l_bfgs
    steps, taken = optimizer(objective, objective.construction.steps(theta), max_iter)
    return objective.construction.weights(steps)[0], taken


def gauss_newton(objective: Objective, steps: Tensor, max_iter: int) -> tuple[Tensor, int]:
    point, damping, stalled, taken = objective.at(steps), FIRST_DAMPING, 0, 0
    while taken < max_iter and stalled < PATIENCE and damping < MAX_DAMPING:
        better, damping = _damped_step(objective, point, damping)
        stalled = stalled + 1 if point.value - better.value <= TOLERANCE * point.value else 0
        point, taken = better, taken + 1
    return point.steps, taken


def _damped_step(objective: Objective, point: Point, damping: float) -> tuple[Point, float]:
    """Raise the damping until a step lowers the objective, and set it for the next step."""
    lower, upper = objective.construction.lower, objective.construction.upper
    gradient, curvature = objective.gradient(point), objective.curvature(point)
    held = (lower == upper) | ((point.steps <= lower) & (gradient > 0))
    while damping < MAX_DAMPING:
        move = _bounded_move(gradient, curvature, damping, lower - point.steps, held)
        trial = objective.at((point.steps + move).clamp_(lower, upper))
        gain = point.value - trial.value
        if gain >= 0:
            promised = -float(move @ (gradient + curvature @ move / 2))
            kept = min(gain / promised, 1) if promised > 0 else 1
            return trial, max(damping * max(0.2, 1 - (2 * kept - 1) ** 3), MIN_DAMPING)
        damping *= 4
    return point, damping


def _bounded_move(
    gradient: Tensor, curvature: Tensor, damping: float, room: Tensor, held: Tensor
) -> Tensor:
    """Newton's move. A step that would cross its bound stops there, and the rest adjust."""
    system = curvature.clone()
    system.diagonal().add_(damping)
    move, free = torch.zeros_like(gradient), ~held
    while True:
        move[free] = 0
        slope = (gradient + system @ move)[free]
        move[free] = -torch.linalg.solve_ex(system[free][:, free], slope).result
        crossed = free & (move < room)
        if not crossed.any():
            return move
        move[crossed] = room[crossed]
        free = free & ~crossed


def l_bfgs(objective: Objective, steps: Tensor, max_iter: int) -> tuple[Tensor, int]:
    def value_and_gradient(x: np.ndarray) -> tuple[float, np.ndarray]:
        point = objective.at(torch.tensor(x))
        return point.value, objective.gradient(point).numpy()

    construction = objective.construction
    result = scipy.optimize.minimize(
        value_and_gradient,
        steps.numpy(),
        jac=True,
        method="L-BFGS-B",
        bounds=scipy.optimize.Bounds(construction.lower.numpy(), construction.upper.numpy()),
        options={"maxiter": FIRST_ORDER_STEPS_PER_STEP * max_iter, "ftol": TOLERANCE / 1000},
    )
    return torch.tensor(result.x), result.nit
