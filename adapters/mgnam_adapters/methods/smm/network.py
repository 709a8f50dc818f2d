"""A smooth minimum over groups of the smooth maximum of each group's rising linear units.

Inputs without a constraint enter the units with any sign, and a small network of their own.
"""

import math

import numpy as np
import torch
from torch.nn import Parameter

from mgnam.importers.forms import Plain
from mgnam.importers.lattice import summed
from mgnam.importers.minmax import Perceptron, SmoothMinMax
from mgnam_adapters.shared.torch_model import Description, Network, TorchModel

FIRST_SLOPE = 0.3  # of a unit, along all of its inputs together


class MinMaxNetwork(Network):
    def __init__(self, description: Description) -> None:
        super().__init__()
        params, self.signs = description.params, torch.tensor(description.signs)
        self.free = (self.signs == 0).nonzero()[:, 0]
        shape, width = (params["groups"], params["units"]), params["free_width"]
        size, noise = FIRST_SLOPE / math.sqrt(len(self.signs)), torch.randn(*shape, len(self.signs))
        # For a constrained input, this is the logarithm of the weight's size.
        self.raw = Parameter(torch.where(self.signs == 0, size * noise, math.log(size) + noise / 2))
        self.biases = Parameter(0.3 * torch.randn(shape))
        self.log_sharpness = Parameter(torch.zeros(()))
        inputs = len(self.free)
        self.hidden = Parameter(torch.randn(width, inputs) / math.sqrt(max(inputs, 1)) / 2)
        self.hidden_biases = Parameter(0.5 * torch.randn(width))
        self.output = Parameter(0.02 * torch.randn(width))
        self.l2 = params["l2"]

    @property
    def weights(self) -> torch.Tensor:
        """By group, unit and input."""
        return torch.where(self.signs == 0, self.raw, self.signs * self.raw.exp())

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        sharpness = self.log_sharpness.exp()
        units = sharpness * (self.weights @ inputs.T + self.biases[:, :, None])
        smallest = -(-units.logsumexp(dim=1)).logsumexp(dim=0) / sharpness
        hidden = torch.addmm(self.hidden_biases, inputs[:, self.free], self.hidden.T).relu()
        return smallest + hidden @ self.output

    def penalty(self) -> torch.Tensor:
        slopes = self.weights.square().sum() / self.biases.numel()
        return self.l2 * (slopes + (self.hidden.square().sum() + self.output.square().sum()) / 2)


class SMMModel(TorchModel):
    network_type = MinMaxNetwork
    network: MinMaxNetwork

    def plain(self) -> Plain:
        network, inputs = self.network, self.description.plain_inputs()
        sharpness = float(np.exp(network.log_sharpness.item()))
        monotone = SmoothMinMax(inputs, network.weights.numpy(), network.biases.numpy(), sharpness)
        layers = (own.numpy() for own in (network.hidden, network.hidden_biases, network.output))
        free = Perceptron(tuple(inputs[at] for at in network.free.tolist()), *layers)
        output = self.description.output
        return summed([monotone, free]).scaled(output.scale, output.offset)
