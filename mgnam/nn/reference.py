"""The three penalties as the paper states them, by autograd.

Training uses the closed forms in `penalties`, which tests and benchmarks hold against these.
`f` maps points, one row per feature, to scores. Integrals are means over the points.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

Function = Callable[[Tensor], Tensor]
Pairs = Sequence[tuple[int, int]]  # the more important feature first


def partials(f: Function, points: Tensor) -> Tensor:
    """The derivative of `f` in each feature at each point."""
    points = points.detach().requires_grad_()
    return torch.autograd.grad(f(points).sum(), points, create_graph=True)[0]


def h1(df: Tensor, increasing: Sequence[int], margin: float) -> Tensor:
    """Individual monotonicity (Equation 4), from the `partials` at any points."""
    return _total([_shortfall(df[a], margin) for a in increasing])


def h2(df_on_diagonal: Tensor, weak: Pairs, margin: float) -> Tensor:
    """Weak pairwise monotonicity (Equation 6), from the `partials` where a pair is equal."""
    return _total([_shortfall(df_on_diagonal[u] - df_on_diagonal[v], margin) for u, v in weak])


def h3(df: Tensor, strong: Pairs, margin: float) -> Tensor:
    """Strong pairwise monotonicity (Equation 8), from the `partials` at any points."""
    return _total([_shortfall(df[y] - df[z], margin) for y, z in strong])


def _shortfall(slope: Tensor, margin: float) -> Tensor:
    return torch.relu(margin - slope).square().mean()


def _total(terms: list[Tensor]) -> Tensor:
    return sum(terms, start=torch.zeros((), dtype=torch.float64))
