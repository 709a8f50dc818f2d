"""The paper's penalty, for any differentiable function."""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from mgnam.constraints import Constraints, Kind
from mgnam.errors import InputError
from mgnam.nn.columns import positions
from mgnam.nn.reference import Function, h1, h2, h3, partials
from mgnam.order import Domain

# Each weak pair costs two calls of the function, so a long weak chain gets its nearest pairs only.
IMPLIED_PAIRS_IN_A_GROUP = 64


def monotonicity_penalty(
    f: Function,
    X: Tensor,
    constraints: Constraints,
    features: Sequence[str] | None = None,
    *,
    margin: float = 0.0,
) -> Tensor:
    """``h1 + h2 + h3``: the mean squared amount by which slopes of `f` go the wrong way.

    Add it to a loss, times a weight. It is zero where all constraints hold, but it sees only slopes
    at these rows, so zero is no proof: check the trained model with `mgnam.audit`.

    Parameters
    ----------
    f
        From a tensor like `X` to one score per row. A row's score must not depend on other rows,
        as it does under batch normalization in training mode.
    X
        The points, of shape (rows, features). Those outside stated `bounds` are moved inside, and a
        missing value is compared with nothing. A weak pair is checked with its features made equal.
    constraints
        What `f` must obey, in the units of `X`.
    features
        The name of each column of `X`. By default 'x0', 'x1' and so on.
    margin
        The least slope that costs nothing: the paper's epsilon.

    Returns
    -------
    A scalar on the device and in the type of `X`, differentiable in the parameters of `f`.

    Examples
    --------
    >>> pair = Constraints(strong=[("felonies", "misdemeanors")])
    >>> X, names = torch.rand(8, 2), ["felonies", "misdemeanors"]
    >>> float(monotonicity_penalty(lambda X: X @ torch.tensor([1.0, 3.0]), X, pair, names))
    4.0
    """
    X = torch.as_tensor(X)
    X = X.detach().to(X.dtype if X.is_floating_point() else torch.get_default_dtype(), copy=True)
    if X.ndim != 2 or not len(X) or (features is not None and len(features) != X.shape[1]):
        expected = "features" if features is None else f"{len(features)} features"
        raise InputError(f"X must have the shape (rows, {expected}), not {tuple(X.shape)}.")
    names = [f"x{at}" for at in range(X.shape[1])] if features is None else features
    column, stated = positions(names, constraints), constraints.signs
    signs = X.new_tensor([stated.get(name, 1) for name in column])
    for name, ends in constraints.bounds.items():
        X[:, column[name]].clamp_(*ends)

    df, known = signs * partials(f, X), ~X.isnan()
    required = _required(constraints)
    penalty = h1(df, [column[a] for [a] in required["individual"]], margin, known)
    penalty = penalty + h3(
        df, [(column[a], column[b]) for a, b in required["strong"]], margin, known
    )
    for a, b in required["weak"]:
        for points, shared in _diagonals(X, {name: column[name] for name in (a, b)}, constraints):
            df = signs * partials(f, points)
            penalty = penalty + h2(df, [(column[a], column[b])], margin, known & shared) / 2
    return penalty


def _required(constraints: Constraints) -> dict[Kind, list[tuple[str, ...]]]:
    """The features and pairs of each kind, less those that stated bounds leave no step."""
    domains = {
        name: Domain(*constraints.bounds.get(name, (-math.inf, math.inf)), sign)
        for name, sign in constraints.signs.items()
    }
    required: dict[Kind, list[tuple[str, ...]]] = {"individual": [], "weak": [], "strong": []}
    for group in constraints.groups:
        most = max(1, IMPLIED_PAIRS_IN_A_GROUP // len(group.features))
        for requirement in group.requirements(domains, most=most):
            if all(domains[name].room for name in requirement.names):
                required[requirement.kind].append(requirement.names)
    return required


def _diagonals(
    X: Tensor, pair: dict[str, int], constraints: Constraints
) -> Iterator[tuple[Tensor, Tensor]]:
    """`X` with both features at the first's value, then the second's; and whether ranges meet."""
    low, high = X.new_tensor(-math.inf), X.new_tensor(math.inf)
    for name, at in pair.items():
        if name in constraints.bounds:
            least, greatest = X.new_tensor(constraints.bounds[name])
        else:
            least, greatest = (
                X[:, at].nan_to_num(math.inf).min(),
                X[:, at].nan_to_num(-math.inf).max(),
            )
        low, high = low.maximum(least), high.minimum(greatest)
    for at in pair.values():
        points, both = X.clone(), list(pair.values())
        usable = (low <= high) & ~X[:, both].isnan().any(dim=1, keepdim=True)
        points[:, both] = torch.where(usable, X[:, [at]].clamp(low, high), X[:, both])
        yield points, usable
