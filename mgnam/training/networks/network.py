"""A small network of logistic units, with its derivatives in closed form."""

from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn.functional import pad


class Network:
    """A function of its weights `theta` and of `points`. With no hidden layer it is linear.

    `theta` holds each hidden layer's weights (a row per unit) and biases, then the output weights.
    With one more axis in front of every argument, a call serves many networks of this shape.
    """

    def __init__(self, inputs: int, hidden: tuple[int, ...]) -> None:
        self.inputs, self.hidden = inputs, hidden
        self._shapes = [(after, before) for before, after in pairwise((inputs, *hidden))]
        self._sizes = [size for units, fan_in in self._shapes for size in (units * fan_in, units)]
        self._sizes.append((inputs, *hidden)[-1])
        self.size = sum(self._sizes)

    def unpack(self, theta: Tensor) -> tuple[list[tuple[Tensor, Tensor]], Tensor]:
        """Views of `theta`: each hidden layer's weights and biases, and the output weights."""
        parts, batch = theta.split_with_sizes(self._sizes, -1), theta.shape[:-1]
        layers = [
            (parts[2 * layer].view(*batch, *shape), parts[2 * layer + 1].unsqueeze(-1))
            for layer, shape in enumerate(self._shapes)
        ]
        return layers, parts[-1]

    def activations(self, theta: Tensor, points: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The output at each point, and what each layer received."""
        layers, output = self.unpack(theta)
        received = [points]
        for weights, biases in layers:
            received.append(_affine(biases, weights, received[-1]).sigmoid_())
        return _weighted(output, received[-1]), received

    def __call__(self, theta: Tensor, points: Tensor) -> Tensor:
        return self.activations(theta, points)[0]

    def tangent(self, theta: Tensor, received: list[Tensor], move: Tensor) -> Tensor:
        """The output's derivative at each point, along a move of the weights."""
        (layers, output), (moves, output_move) = self.unpack(theta), self.unpack(move)
        change = None
        for at, ((weights, _), (weight_move, bias_move)) in enumerate(
            zip(layers, moves, strict=True)
        ):
            sums = _affine(bias_move, weight_move, received[at])
            change = sums if change is None else sums.add_(weights @ change)
            change *= logistic_slope(received[at + 1])
        direct = _weighted(output_move, received[-1])
        return direct if change is None else direct.add_(_weighted(output, change))

    def gradient(self, theta: Tensor, received: list[Tensor], by_output: Tensor) -> Tensor:
        """``jacobian @ by_output``: the gradient in `theta` of ``by_output @ output``."""
        return _contracted(received[-1], self._backward(theta, received), by_output)

    def squares(self, theta: Tensor, received: list[Tensor], by_output: Tensor) -> Tensor:
        """``jacobian ** 2 @ by_output``: the diagonal of a curvature."""
        layers = ((x.square(), delta.square()) for x, delta in self._backward(theta, received))
        return _contracted(received[-1].square(), layers, by_output)

    def jacobian(self, theta: Tensor, received: list[Tensor]) -> Tensor:
        """The output's derivative in each weight (rows) at each point (columns)."""
        parts = [received[-1]]
        for before, delta in self._backward(theta, received):
            parts += [delta, (delta.unsqueeze(-2) * before.unsqueeze(-3)).flatten(-3, -2)]
        return torch.cat(parts[::-1], -2)

    def _backward(self, theta: Tensor, received: list[Tensor]) -> Iterator[tuple[Tensor, Tensor]]:
        """From the last hidden layer: its input, and the output's derivative in its sums."""
        layers, output = self.unpack(theta)
        upstream = output.unsqueeze(-1)
        for layer in reversed(range(len(layers))):
            delta = logistic_slope(received[layer + 1]).mul_(upstream)
            yield received[layer], delta
            if layer:
                upstream = layers[layer][0].mT @ delta


class Lookup(Network):
    """A linear network on a category's indicators, which are never formed.

    A point is the position of a level. The position after the last has the weight zero.
    """

    def __init__(self, levels: int) -> None:
        super().__init__(levels, hidden=())

    def activations(self, theta: Tensor, points: Tensor) -> tuple[Tensor, list[Tensor]]:
        received = [points.long()]
        return self.tangent(theta, received, theta), received

    def tangent(self, theta: Tensor, received: list[Tensor], move: Tensor) -> Tensor:
        return pad(move, (0, 1)).gather(-1, received[0].squeeze(-2))

    def gradient(self, theta: Tensor, received: list[Tensor], by_output: Tensor) -> Tensor:
        totals = pad(torch.zeros_like(theta), (0, 1))
        return totals.scatter_add_(-1, received[0].squeeze(-2), by_output)[..., :-1]

    squares = gradient

    def jacobian(self, theta: Tensor, received: list[Tensor]) -> Tensor:
        return (torch.arange(self.size).unsqueeze(1) == received[0]).to(theta.dtype)


def logistic_slope(s: Tensor) -> Tensor:
    """The derivative of the logistic function, from its value."""
    return torch.addcmul(s, s, s, value=-1)


def _affine(biases: Tensor, weights: Tensor, x: Tensor) -> Tensor:
    if weights.shape[-1] == 1:
        return torch.addcmul(biases, weights, x)
    return (torch.addmm if x.ndim == 2 else torch.baddbmm)(biases, weights, x)


def _weighted(weights: Tensor, x: Tensor) -> Tensor:
    return weights @ x if x.ndim == 2 else torch.bmm(weights.unsqueeze(1), x).squeeze(1)


def _contracted(last: Tensor, layers: Iterator[tuple[Tensor, Tensor]], by_output: Tensor) -> Tensor:
    parts = [(last @ by_output.unsqueeze(-1)).squeeze(-1)]
    for before, delta in layers:
        delta = delta * by_output.unsqueeze(-2)
        parts += [delta.sum(-1), (delta @ before.mT).flatten(-2)]
    return torch.cat(parts[::-1], -1)
