"""The three penalties as the paper states them, by autograd.

`df` holds the `partials` of a function: a row for each point, and a column for each feature.
Integrals are means over the points. Our own training uses the closed forms in
`mgnam.training.networks.penalties`, which tests and benchmarks hold against these.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from mgnam.errors import InputError

Function = Callable[[Tensor], Tensor]
Pairs = Sequence[tuple[int, int]]  # the more important feature first


def partials(f: Function, points: Tensor) -> Tensor:
    """The derivative of `f` in each feature at each point, itself differentiable."""
    differentiable = torch.is_grad_enabled()
    with torch.inference_mode(False), torch.enable_grad():
        points = points.detach().clone().requires_grad_()
        scores = f(points)
        if scores.shape not in ((len(points),), (len(points), 1)):
            raise InputError(
                f"The function must give one score per row, and gave shape {tuple(scores.shape)} "
                f"for {len(points)} rows."
            )
        if not scores.requires_grad:
            raise InputError("The function's scores have no gradient. Does it detach them?")
        return torch.autograd.grad(
            scores.sum(), points, create_graph=differentiable, materialize_grads=True
        )[0]


def h1(df: Tensor, increasing: Sequence[int], margin: float, known: Tensor | None = None) -> Tensor:
    """Individual monotonicity (Equation 4). `known` marks the values that are not missing."""
    a = list(increasing)
    return _shortfall(df[:, a], margin, None if known is None else known[:, a])


def h2(df_on_diagonal: Tensor, weak: Pairs, margin: float, known: Tensor | None = None) -> Tensor:
    """Weak pairwise monotonicity (Equation 6): h3, at points where a pair's features are equal."""
    return h3(df_on_diagonal, weak, margin, known)


def h3(df: Tensor, strong: Pairs, margin: float, known: Tensor | None = None) -> Tensor:
    """Strong pairwise monotonicity (Equation 8)."""
    y, z = [pair[0] for pair in strong], [pair[1] for pair in strong]
    both = None if known is None else known[:, y] & known[:, z]
    return _shortfall(df[:, y] - df[:, z], margin, both)


def _shortfall(slopes: Tensor, margin: float, counted: Tensor | None) -> Tensor:
    shortfalls = torch.relu(margin - slopes)
    return (shortfalls if counted is None else shortfalls * counted).square().mean(0).sum()
