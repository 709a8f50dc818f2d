"""f(x) = mu + sum over k of gamma_k h_k(beta_k . x), with a small ReLU network for each h_k."""

from itertools import pairwise

import numpy as np
import pandas as pd
import torch
from torch.nn import Parameter, ParameterList

from mgnam_adapters.shared.torch_model import ROWS_PER_CALL, Description, Network, TorchModel

RIDGE_POINTS = 50


class RidgeNetwork(Network):
    """The subnetworks have one shape, so each of their layers is one batched product."""

    def __init__(self, description: Description) -> None:
        super().__init__()
        params, inputs = description.params, len(description.scales)
        units = min(inputs, params["max_units"])
        shapes = list(pairwise([1, *params["layers"], 1]))
        # Each unit starts near one input, and takes in others only where that lowers the loss.
        self.beta = Parameter(torch.eye(units, inputs) + 0.1 * torch.randn(units, inputs))
        self.weights = ParameterList(torch.randn(units, n, m) / m**0.5 for m, n in shapes)
        self.biases = ParameterList(0.5 * torch.randn(units, n, 1) for _, n in shapes[:-1])
        self.gamma = Parameter(torch.full((units,), 0.3))
        self.mu = Parameter(torch.zeros(()))
        self.l1, self.l2 = params["l1"], params["l2"]

    def ridges(self, z: torch.Tensor) -> torch.Tensor:
        """h_k(z_k), for `z` with a row for each unit."""
        *hidden, last = self.weights
        values = z[:, None, :]
        for weight, bias in zip(hidden, self.biases, strict=True):
            values = torch.baddbmm(bias, weight, values).relu()
        return torch.bmm(last, values)[:, 0]

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.mu + self.gamma @ self.ridges(self.beta @ inputs.T)

    def penalty(self) -> torch.Tensor:
        sparsity = self.beta.abs().sum() + self.gamma.abs().sum()
        # Without this, the subnetworks would grow to undo whatever L1 shrinks.
        size = sum(weight.square().sum() for weight in self.weights)
        return self.l1 * sparsity + self.l2 * size


class XNNModel(TorchModel):
    network_type = RidgeNetwork
    network: RidgeNetwork

    def internals(self, X: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """The same function, rescaled so that units compare, and numbered by importance.

        A projection has length 1 and its largest weight is positive. A ridge function has mean 0
        and variance 1 over `X`, so its output weight is the deviation of what it adds to the score.
        """
        network = self.network
        beta = network.beta.numpy()
        z = network.beta @ self.description.inputs(X).T
        gains = self.description.output.scale * network.gamma[:, None]
        terms = gains * torch.cat([network.ridges(part) for part in z.split(ROWS_PER_CALL, 1)], 1)
        means, deviations = terms.numpy().mean(axis=1), terms.numpy().std(axis=1)
        low, high = np.quantile(z.numpy(), [0.005, 0.995], axis=1)
        grid = np.linspace(low, high, RIDGE_POINTS).T
        curves = (gains * network.ridges(torch.from_numpy(grid))).numpy() - means[:, None]
        ridges, projections, weights = [], [], []
        alive = [k for k in np.argsort(-deviations, kind="stable") if deviations[k] > 1e-12]
        for unit, k in enumerate(alive):
            length = np.copysign(np.linalg.norm(beta[k]), max(beta[k], key=abs))
            points = sorted(zip(grid[k] / length, curves[k] / deviations[k], strict=True))
            named = zip(self.description.encoder.names, beta[k] / length, strict=True)
            ridges += [(unit, *point) for point in points]
            projections += [(unit, *pair) for pair in named]
            weights.append((unit, deviations[k]))
        return {
            "ridges": pd.DataFrame(ridges, columns=["unit", "z", "value"]),
            "projections": pd.DataFrame(projections, columns=["unit", "feature", "weight"]),
            "output_weights": pd.DataFrame(weights, columns=["unit", "weight"]),
        }
