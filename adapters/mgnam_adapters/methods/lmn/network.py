"""A network whose slope in each input is at most 1, plus a slope of 1 in each monotone input."""

from itertools import pairwise

import torch
from monotonicnetworks import GroupSort, LipschitzLinear, MonotonicWrapper

from mgnam_adapters.shared.torch_model import Description, Network, TorchModel


class LipschitzNetwork(Network):
    def __init__(self, description: Description) -> None:
        super().__init__()
        inputs, widths = len(description.signs), description.params["layers"]
        # The bound holds only with these norms. The package's default, "one-inf" in every layer,
        # lets slopes add up over the units of a layer, and is not monotone.
        layers = [LipschitzLinear(inputs, widths[0], kind="one-inf")]
        for width, next_width in pairwise([*widths, 1]):
            layers += [GroupSort(width // 2), LipschitzLinear(width, next_width, kind="inf")]
        self.monotone = MonotonicWrapper(
            torch.nn.Sequential(*layers), monotonic_constraints=description.signs
        )
        # Positive gains on each input and on the output learn the Lipschitz constants.
        self.log_gains = torch.nn.Parameter(torch.full((inputs,), -1.0))
        self.log_scale = torch.nn.Parameter(torch.zeros(()))
        self.l2 = description.params["l2"]

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.log_scale.exp() * self.monotone(inputs * self.log_gains.exp())[:, 0]

    def penalty(self) -> torch.Tensor:
        return self.l2 * (self.log_scale + self.log_gains).exp().square().sum()


class LMNModel(TorchModel):
    network_type = LipschitzNetwork
