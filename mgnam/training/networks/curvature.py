"""The objective's Gauss-Newton curvature in the steps that may move, and Newton's move under it.

For a few hundred steps it is a matrix. For more it is only ever multiplied by a vector, so that the
cost grows with the weights and not with their square.
"""

from __future__ import annotations

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.linalg import splu
from torch import Tensor

from mgnam.training.networks.construction import basis, in_steps, in_weights
from mgnam.training.networks.objective import Objective, Point

MAX_DENSE_STEPS = 300
MAX_DENSE_PRODUCTS = 400_000_000  # with few rows, a matrix for up to twice the steps still pays
MAX_DENSE_ENTRIES = 20_000_000  # of the Jacobian on the sample
MAX_BLOCK = 300  # of a term with more weights, the preconditioner takes the diagonal
BLOCK_CELLS = 4096
CG_TOLERANCE = 1e-3  # the share of a move's gain that may be left
MAX_CG_STEPS = 60


def curvature_at(objective: Objective, point: Point, moving: Tensor) -> Dense | Implicit:
    """`moving` holds the positions of the steps, the intercept first."""
    rows = objective.loss.sample_size(len(moving))
    weights = len(point.steps)
    # A long chain has many weights and moves few. In one grove, a product costs nearly as much as
    # the matrix; in separate terms, far less.
    is_cheap = weights <= 2 * MAX_DENSE_STEPS or (
        objective.loss.design.is_mostly_groves and weights * rows <= MAX_DENSE_ENTRIES
    )
    is_small = len(moving) <= MAX_DENSE_STEPS or len(moving) ** 2 * rows <= MAX_DENSE_PRODUCTS
    kind = Dense if is_cheap and is_small else Implicit
    return kind(objective, point, moving, rows)


class Dense:
    passes = MAX_DENSE_STEPS  # that a move may take to find its bounds: as many as it needs

    def __init__(self, objective: Objective, point: Point, moving: Tensor, rows: int) -> None:
        sample, theta = objective.loss.sample(rows, merged=False), point.forward.theta
        information = objective.loss.rows.loss.information(point.forward.scores[sample.rows])
        jacobian = sample.design.jacobian(theta, sample.design.forward(theta)[1])
        in_steps(jacobian, point.links)
        jacobian = jacobian if len(moving) == len(theta) else jacobian[moving]
        jacobian *= torch.from_numpy(np.sqrt(sample.weights * information))
        moved = in_weights((torch.arange(len(theta)).unsqueeze(1) == moving).double(), point.links)
        self.matrix = (moved.T * objective.ridges @ moved).addmm_(jacobian, jacobian.T)
        for at, block in objective.penalty_curvatures(point):
            self.matrix += moved[at].T @ block @ moved[at]

    def times(self, move: Tensor) -> Tensor:
        return self.matrix @ move

    def best_move(self, gradient: Tensor, damping: float, move: Tensor, free: Tensor) -> Tensor:
        """Newton's damped move in the `free` steps, with the others kept as in `move`."""
        system = self.matrix.clone()
        system.diagonal().add_(damping)
        if free.all():
            return -torch.linalg.solve_ex(system, gradient).result
        move = move.masked_fill(free, 0)
        slope = (gradient + system @ move)[free]
        move[free] = -torch.linalg.solve_ex(system[free][:, free], slope).result
        return move


class Implicit:
    """Solved by conjugate gradients, preconditioned by the curvature within each term."""

    passes = 4

    def __init__(self, objective: Objective, point: Point, moving: Tensor, rows: int) -> None:
        sample, theta = objective.loss.sample(rows, merged=True), point.forward.theta
        information = objective.loss.rows.loss.information(point.forward.scores[sample.rows])
        self._design, self._theta = sample.design, theta
        self._weights = sample.weights * information
        self._received = self._design.forward(theta)[1]
        self._basis = basis(len(theta), point.links, moving.tolist())
        penalties = [(at[None], block[None]) for at, block in objective.penalty_curvatures(point)]
        self._priors = _block_matrix(objective.ridges, penalties)
        self._within = (self._basis.T @ (self._term_blocks() + self._priors) @ self._basis).tocsc()
        # Every term can shift all scores, as the intercept does. The blocks leave that out, and
        # the intercept takes back each step's mean effect.
        totals = self._design.gradient(theta, self._received, self._weights).numpy()
        self._mean_effects = self._basis.T @ totals / totals[0]
        self._mean_effects[0] = 0

    def times(self, move: Tensor) -> Tensor:
        change = self._basis @ move.numpy()
        scores = self._design.tangent(self._theta, self._received, torch.from_numpy(change))
        product = self._design.gradient(self._theta, self._received, self._weights * scores)
        return torch.from_numpy(self._basis.T @ (product.numpy() + self._priors @ change))

    def best_move(self, gradient: Tensor, damping: float, move: Tensor, free: Tensor) -> Tensor:
        """As `Dense.best_move`, and starting from `move`."""
        at = np.flatnonzero(free.numpy())
        within = self._within[at][:, at] + damping * sparse.identity(len(at), format="csc")
        factors, means = splu(within, "MMD_AT_PLUS_A", diag_pivot_thresh=0), self._mean_effects[at]

        def preconditioned(slope: Tensor) -> Tensor:
            solved = factors.solve(slope.numpy()[at] - float(slope[0]) * means)
            solved[0] -= means @ solved
            return torch.zeros_like(slope).masked_scatter_(free, torch.from_numpy(solved))

        enough = CG_TOLERANCE * float(gradient @ preconditioned(gradient))
        residual = -gradient - (self.times(move) + damping * move if move.any() else 0)
        direction = preconditioned(residual)
        left = float(residual @ direction)
        for _ in range(MAX_CG_STEPS):
            if not left > enough:
                break
            product = self.times(direction) + damping * direction
            length = left / float(direction @ product)
            move, residual = move + length * direction, residual - length * product
            solved, before = preconditioned(residual), left
            left = float(residual @ solved)
            direction = solved + left / before * direction
        return move

    def _term_blocks(self) -> sparse.csr_array:
        totals = torch.from_numpy(self._design.to_cells(self._weights))
        diagonal, blocks = torch.zeros_like(self._theta), []
        diagonal[0] = self._weights.sum()
        for stack, weights, layers in self._design.each(self._theta, self._received):
            network, mass = stack.network, totals[stack.cells].view(len(weights), -1)
            if network.size > MAX_BLOCK or not network.hidden:
                diagonal.put_(stack.positions, network.squares(weights, layers, mass))
                continue
            stride = 1 + mass.shape[1] // BLOCK_CELLS
            jacobian = network.jacobian(weights, [layer[..., ::stride] for layer in layers])
            mass = stride * mass[:, ::stride].unsqueeze(1)
            jacobian -= jacobian @ mass.mT / mass.sum(2, keepdim=True).clamp(min=1e-300)
            blocks.append((stack.positions, (jacobian * mass) @ jacobian.mT))
        return _block_matrix(diagonal, blocks)


def _block_matrix(diagonal: Tensor, blocks: list[tuple[Tensor, Tensor]]) -> sparse.csr_array:
    """Each entry of `blocks` holds positions by block, and the matrices that stand there."""
    everyone = np.arange(len(diagonal))
    values, rows, columns = [diagonal.numpy()], [everyone], [everyone]
    for positions, matrices in blocks:
        at, size = positions.numpy(), positions.shape[1]
        values.append(matrices.numpy().ravel())
        rows.append(at.repeat(size))
        columns.append(np.tile(at, size).ravel())
    places = np.concatenate(rows), np.concatenate(columns)
    return sparse.csr_array((np.concatenate(values), places))
