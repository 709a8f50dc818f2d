"""A grove whose weights cannot break its constraints."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import linear, softplus

from mgnam.constraints import Constraints
from mgnam.errors import InputError
from mgnam.nn.columns import positions
from mgnam.order import Order
from mgnam.parameters import check_params, whole


class MonotonicGrove(torch.nn.Module):
    """``bias + sum_k v_k sigmoid(w_k . x + b_k)``, which obeys its constraints on all real inputs.

    Whatever values its parameters take, each `v_k` is positive, and each `w_k` has the features'
    directions and their order. Weak pairs are held as strong ones. It maps a tensor of shape
    (rows, features) to one of shape (rows,). Scale the two features of a pair by the same factor.

    Parameters
    ----------
    features
        The name of each input column, in order. One that no constraint names is free.
    constraints
        What the output must obey. Their `bounds` play no part.
    width
        The number of hidden units.
    device, dtype
        Of the parameters, as in `torch.nn.Linear`.

    Examples
    --------
    >>> constraints = Constraints(strong=[("felonies", "misdemeanors")])
    >>> grove = MonotonicGrove(["age", "felonies", "misdemeanors"], constraints)
    >>> felony, misdemeanor = grove(torch.tensor([[0.3, 1, 0], [0.3, 0, 1]]))
    >>> bool(felony >= misdemeanor)
    True
    """

    def __init__(
        self,
        features: Sequence[str],
        constraints: Constraints,
        width: int = 4,
        *,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        check_params("MonotonicGrove", {"width": width}, {"width": whole(1)})
        self.features, self.constraints = list(positions(features, constraints)), constraints
        self._next_below: dict[str, list[str]] = {}  # lesser features come first
        for group in constraints.groups:
            order = Order(group.features, group.pairs)
            self._next_below |= {name: order.next_below[name] for name in group.features[::-1]}

        def parameter(*shape: int) -> torch.nn.Parameter:
            return torch.nn.Parameter(torch.empty(shape, device=device, dtype=dtype))

        self.raw_w, self.b = parameter(width, len(self.features)), parameter(width)
        self.raw_v, self.bias = parameter(width), parameter()
        self.reset_parameters()

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[-1:] != (len(self.features),):
            raise InputError(
                f"The grove takes (rows, {len(self.features)} features), not {tuple(x.shape)}."
            )
        return self.bias + torch.sigmoid(linear(x, self.w, self.b)) @ self.v

    @property
    def w(self) -> Tensor:
        """A monotone feature's weight exceeds in size every weight that it must dominate."""
        w = dict(zip(self.features, self.raw_w.unbind(1), strict=True))
        for name, lesser in self._next_below.items():
            floor = torch.stack([w[other] for other in lesser]).amax(0) if lesser else 0
            w[name] = floor + softplus(w[name])
        w |= {name: -w[name] for name in self.constraints.decreasing}
        return torch.stack(list(w.values()), dim=1)

    @property
    def v(self) -> Tensor:
        """The output weights."""
        return softplus(self.raw_v)

    @torch.no_grad()
    def reset_parameters(self) -> None:
        """Small weights and spread units, which suit inputs of about unit scale."""
        scale = 1 / math.sqrt(len(self.features))
        self.raw_w.normal_(std=scale)
        for group in self.constraints.groups:
            # Steps add up along a chain. Where it is small, softplus is about exp.
            columns = [self.features.index(name) for name in group.features]
            self.raw_w[:, columns] += math.log(scale / len(columns))
        self.b.uniform_(-1, 1)
        self.raw_v.fill_(-math.log(len(self.b)) / 2)
        self.bias.copy_(-self.v.sum() / 2)

    def extra_repr(self) -> str:
        return f"{self.features}, {self.constraints}, width={len(self.b)}"
