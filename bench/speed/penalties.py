"""The value and gradient of h1, h2 and h3."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch.nn.functional import linear

from mgnam.constraints import KINDS, Kind
from mgnam.training.networks.network import Network
from mgnam.training.networks.penalties import MARGIN, Part, Penalty

from .common import Benchmark, cpu_ratio

OTHER_FEATURES = 6  # as in gmsc
LAMBDAS = torch.ones(3, dtype=torch.float64)


def _random(*shape: int) -> torch.Tensor:
    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


def _chain(features: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The directions of a chain's individual and pairwise slopes."""
    individual = torch.eye(features, dtype=torch.float64)
    return individual, individual[:-1] - individual[1:]


class ClosedForm(Benchmark):
    param_names = ("penalty", "features", "points", "width")
    params = (["h1", "h2", "h3"], [3, 8], [729, 35_937], [2, 16])

    def setup(self, penalty: str, features: int, points: int, width: int) -> None:
        individual, pairs = _chain(features)
        kind = KINDS[("h1", "h2", "h3").index(penalty)]
        directions = individual if penalty == "h1" else pairs
        # A weak pair lies in separate terms, and the others in one grove.
        shares = directions.split(1, dim=1) if penalty == "h2" else [directions]
        network = Network(shares[0].shape[1], (width,))
        parts = [
            Part(network, slice(t * network.size, (t + 1) * network.size), share)
            for t, share in enumerate(shares)
        ]
        self.penalty = Penalty(parts, [kind] * len(directions), _random(network.inputs, points))
        self.theta = _random(len(parts) * network.size)

    @torch.inference_mode()
    def time_value_and_gradient(self, *_: object) -> None:
        self.penalty.value_and_gradient(self.theta, LAMBDAS)


class AgainstAutograd(Benchmark):
    """h1 and h3 together on a chain of three, at 33 points an axis and the paper's width.

    Autograd runs through `torch.nn` layers with a row per point, as most would write the model, and
    through our own networks with a row per feature, where it is faster.
    """

    param_names = ("through", "layers")
    params = (["grove", "whole model"], ["torch.nn", "ours"])
    unit = "times faster"

    def setup(self, through: str, layers: str) -> None:
        self.networks = [Network(3, (2,))] + [Network(1, (2,))] * OTHER_FEATURES * (
            through != "grove"
        )
        self.theta = _random(sum(network.size for network in self.networks))
        grid = torch.cartesian_prod(*[torch.linspace(-1, 3, 33, dtype=torch.float64)] * 3).T
        self.points = torch.cat([grid, _random(len(self.networks) - 1, grid.shape[1])])
        self.call: Callable[..., torch.Tensor] = Network.__call__
        if layers == "torch.nn":
            self.points, self.call = self.points.T.contiguous().T, _with_linear_layers
        part = Part(self.networks[0], slice(0, self.networks[0].size), torch.cat(_chain(3)))
        kinds: list[Kind] = ["individual", "individual", "individual", "strong", "strong"]
        self.penalty = Penalty([part], kinds, grid)
        torch.testing.assert_close(self._closed_form(), self._autograd())

    def track_speedup(self, *_: str) -> float:
        return cpu_ratio(self._autograd, self._closed_form, rounds=10, calls=5)

    @torch.inference_mode()  # as in training
    def _closed_form(self) -> torch.Tensor:
        return self.penalty.value_and_gradient(self.theta, LAMBDAS)[1]

    def _autograd(self) -> torch.Tensor:
        theta = self.theta.clone().requires_grad_()
        weights = theta.split([network.size for network in self.networks])

        def model(x: torch.Tensor) -> torch.Tensor:
            inputs = x.split([network.inputs for network in self.networks]) if len(x) > 3 else [x]
            first, *others = map(self.call, self.networks, weights, inputs)
            return sum(others, start=first)

        # h1 and h3 slope by slope, which suits this layout better than `mgnam.nn.reference` does.
        points = self.points.detach().requires_grad_()
        [df] = torch.autograd.grad(model(points).sum(), points, create_graph=True)
        slopes = [*(df[a] for a in range(3)), *(df[a] - df[b] for a, b in pairwise(range(3)))]
        h = torch.stack([torch.relu(MARGIN - slope).square().mean() for slope in slopes]).sum()
        return torch.autograd.grad(h, theta)[0]


def _with_linear_layers(network: Network, theta: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    [(w, b)], v = network.unpack(theta)
    return linear(linear(x.T, w, b.view(-1)).sigmoid(), v.unsqueeze(0))
