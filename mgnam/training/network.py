"""A small network of logistic units, with its derivatives in closed form."""

from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import Tensor


class Network:
    """A function of its weights `theta` and of `points`. With no hidden layer it is linear.

    `theta` holds each hidden layer's weights (a row per unit) and biases, then the output weights.
    """

    def __init__(self, inputs: int, hidden: tuple[int, ...]) -> None:
        self.inputs, self.hidden = inputs, hidden
        self._shapes = [(after, before) for before, after in pairwise((inputs, *hidden))]
        self._sizes = [size for units, fan_in in self._shapes for size in (units * fan_in, units)]
        self._sizes.append((inputs, *hidden)[-1])
        self.size = sum(self._sizes)

    def unpack(self, theta: Tensor) -> tuple[list[tuple[Tensor, Tensor]], Tensor]:
        """Views of `theta`: each hidden layer's weights and biases, and the output weights."""
        parts = theta.split_with_sizes(self._sizes)
        layers = [
            (parts[2 * layer].view(shape), parts[2 * layer + 1].unsqueeze(1))
            for layer, shape in enumerate(self._shapes)
        ]
        return layers, parts[-1]

    def activations(self, theta: Tensor, points: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The output at each point, and what each layer received."""
        layers, output = self.unpack(theta)
        received = [points]
        for weights, biases in layers:
            received.append(torch.addmm(biases, weights, received[-1]).sigmoid_())
        return output @ received[-1], received

    def __call__(self, theta: Tensor, points: Tensor) -> Tensor:
        return self.activations(theta, points)[0]

    def gradient(self, theta: Tensor, received: list[Tensor], by_output: Tensor) -> Tensor:
        """The gradient in `theta` of ``by_output @ output``."""
        parts = [received[-1] @ by_output]
        for before, delta in self._backward(theta, received):
            delta = delta * by_output
            parts += [delta.sum(1), (delta @ before.T).view(-1)]
        return torch.cat(parts[::-1])

    def jacobian(self, theta: Tensor, received: list[Tensor]) -> Tensor:
        """The output's derivative in each weight (rows) at each point (columns)."""
        parts = [received[-1]]
        for before, delta in self._backward(theta, received):
            parts += [delta, (delta.unsqueeze(1) * before).flatten(0, 1)]
        return torch.cat(parts[::-1])

    def _backward(self, theta: Tensor, received: list[Tensor]) -> Iterator[tuple[Tensor, Tensor]]:
        """From the last hidden layer: its input, and the output's derivative in its sums."""
        layers, output = self.unpack(theta)
        upstream = output.unsqueeze(1)
        for layer in reversed(range(len(layers))):
            delta = logistic_slope(received[layer + 1]).mul_(upstream)
            yield received[layer], delta
            if layer:
                upstream = layers[layer][0].T @ delta


def logistic_slope(s: Tensor) -> Tensor:
    """The derivative of the logistic function, from its value."""
    return torch.addcmul(s, s, s, value=-1)
