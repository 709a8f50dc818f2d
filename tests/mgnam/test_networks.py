"""Every closed form equals autograd."""

import numpy as np
import pandas as pd
import pytest
import torch

from mgnam import Constraints
from mgnam.model.levels import LevelTerm
from mgnam.model.losses import loss_named
from mgnam.nn import reference
from mgnam.training.networks.grids import MAX_POINTS, unit_points
from mgnam.training.networks.layout import Architecture, lay_out
from mgnam.training.networks.network import Network
from mgnam.training.networks.penalties import MARGIN, Part, Penalty
from mgnam.training.networks.settings import SolverSettings
from mgnam.training.networks.trainer import Trainer
from mgnam.training.rows import Rows

LAMBDAS = torch.tensor([0.7, 3.0, 11.0], dtype=torch.float64)
PAIRS = [(0, 1), (1, 2)]
EYE = torch.eye(3, dtype=torch.float64)
DIRECTIONS = torch.cat([EYE, EYE[:-1] - EYE[1:]])


def normal(*shape, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).normal(size=shape))


def grove_case(width):
    network, points = Network(3, (width,)), normal(3, 200)
    part = Part(network, slice(0, network.size), DIRECTIONS)
    penalty = Penalty([part], ["individual"] * 3 + ["strong"] * 2, points)

    def partials(theta):
        return reference.partials(lambda x: network(theta, x.T), points.T)

    return penalty, network.size, partials, reference.h3, LAMBDAS[2]


def separate_case(width):
    network, points = Network(1, (width,)), normal(1, 200)
    spans = [slice(t * network.size, (t + 1) * network.size) for t in range(3)]
    parts = [Part(network, span, DIRECTIONS[:, [t]]) for t, span in enumerate(spans)]
    penalty = Penalty(parts, ["individual"] * 3 + ["weak"] * 2, points)

    def partials(theta):
        def f(x):
            return sum(network(theta[span], x.T[[t]]) for t, span in enumerate(spans))

        return reference.partials(f, points.repeat(3, 1).T)

    return penalty, 3 * network.size, partials, reference.h2, LAMBDAS[1]


@pytest.mark.slow
@pytest.mark.parametrize("case", [grove_case, separate_case])
@pytest.mark.parametrize("width", [1, 2, 5])
@pytest.mark.parametrize("seed", [0, 2, 3])
def test_penalties_and_their_gradients_equal_autograd(case, width, seed):
    penalty, size, partials, pairwise, pair_lambda = case(width)
    theta = normal(size, seed=seed).requires_grad_()
    df = partials(theta)
    h = LAMBDAS[0] * reference.h1(df, range(3), MARGIN) + pair_lambda * pairwise(df, PAIRS, MARGIN)

    value, gradient = penalty.value_and_gradient(theta.detach(), LAMBDAS)

    assert value > 0
    assert value == pytest.approx(h.item(), rel=1e-12)
    torch.testing.assert_close(gradient, torch.autograd.grad(h, theta)[0], rtol=1e-10, atol=1e-14)


@pytest.mark.slow
@pytest.mark.parametrize("case", [grove_case, separate_case])
@pytest.mark.parametrize(("width", "size"), [(1, 1), (2, 1), (5, 0.01), (5, 30), (3, 1e3)])
def test_the_compiled_penalty_equals_the_plain_one(case, width, size, monkeypatch):
    """With more points than fill a block, and units from nearly linear to saturated."""
    monkeypatch.setattr("mgnam.training.networks.penalties.COMPILED_FROM", 0)
    penalty, weights, *_ = case(width)
    penalty.value_and_gradient(normal(weights), LAMBDAS)
    penalty.add_points(normal(3 if case is grove_case else 1, 333, seed=4))
    theta = size * normal(weights, seed=2)
    value, gradient = penalty.value_and_gradient(theta, LAMBDAS)
    expected, by_plain = penalty.plain_value_and_gradient(theta, LAMBDAS)
    assert value == pytest.approx(expected, rel=1e-9)
    assert (gradient - by_plain).norm() < 1e-9 * by_plain.norm()
    assert np.isnan(penalty.value_and_gradient(theta * np.nan, LAMBDAS)[0])


@pytest.mark.parametrize("case", [grove_case, separate_case])
def test_penalty_curvature_is_the_gram_matrix_of_the_shortfalls(case):
    penalty, size, partials, _, pair_lambda = case(2)
    theta = normal(size, seed=1)
    roots = torch.stack([LAMBDAS[0]] * 3 + [pair_lambda] * 2).mul(2 / 200).sqrt().unsqueeze(1)
    jacobian = torch.autograd.functional.jacobian(
        lambda t: (roots * torch.relu(MARGIN - DIRECTIONS @ partials(t).T)).flatten(),
        theta,
        vectorize=True,
    )[:, penalty.positions.flatten()]
    torch.testing.assert_close(penalty.curvature(theta, LAMBDAS), jacobian.T @ jacobian)


def test_only_the_broken_kind_is_violated():
    penalty, *_ = grove_case(1)
    ordered, swapped, falling = (
        torch.tensor([*w, 0, 1], dtype=torch.float64) for w in ([3, 2, 1], [2, 3, 1], [3, 2, -1])
    )
    assert penalty.violated(ordered, 0).tolist() == [False, False, False]
    assert penalty.violated(swapped, 0).tolist() == [False, False, True]
    assert penalty.violated(falling, 0).tolist() == [True, False, False]


@pytest.mark.parametrize("hidden", [(), (2,), (4, 3), (2, 3, 2)])
def test_network_derivatives_equal_autograd(hidden):
    network = Network(3, hidden)
    theta, points, by_output = normal(network.size), normal(3, 20, seed=1), normal(20, seed=2)
    expected = torch.autograd.functional.jacobian(lambda t: network(t, points), theta).T
    _, received = network.activations(theta, points)
    torch.testing.assert_close(network.jacobian(theta, received), expected)
    torch.testing.assert_close(network.gradient(theta, received, by_output), expected @ by_output)
    torch.testing.assert_close(network.squares(theta, received, by_output), expected**2 @ by_output)
    move = normal(network.size, seed=3)
    torch.testing.assert_close(network.tangent(theta, received, move), move @ expected)


def trainer_on_counts(rows, classify, constructed):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(0, 5, (rows, 6)).astype(float), columns=list("abcdef"))
    X["kind"] = random.choice(["x", "y", None], rows)
    X.loc[::7, "a"] = np.nan
    constraints = Constraints(strong=[("a", "b"), ("a", "c")], weak=[("d", "e")]).bounded_by(X)
    data = Rows.of(
        X,
        random.integers(0, 2, rows),
        random.random(rows),
        constraints,
        loss_named("log" if classify else "squared"),
    )
    layout = lay_out(data, Architecture(constraints, 2, 2, constructed))
    return Trainer(layout, data, constraints.bounds, SolverSettings()), data


def by_autograd(groves, t, theta, rows):
    term, weights = groves.terms[t], theta[groves.spans[t]]
    if isinstance(term, LevelTerm):
        values = torch.cat([weights, weights.new_zeros(1)])[term.codes(rows.columns)]
    else:
        values = groves.networks[t](weights, torch.from_numpy(term.encode(rows.columns)))
    assert groves.weighted(theta)[t](rows.columns) == pytest.approx(values.detach().numpy())
    return values


@pytest.mark.parametrize("classify", [True, False])
def test_the_loss_on_cells_equals_the_loss_on_rows(classify):
    trainer, rows = trainer_on_counts(300, classify, constructed=False)
    theta = normal(len(trainer.theta)).requires_grad_()
    scores = theta[0] + sum(
        by_autograd(trainer.groves, t, theta, rows) for t in range(len(trainer.groves.terms))
    )
    y, shares = torch.tensor(rows.y), torch.tensor(rows.shares)
    by_row = (
        torch.nn.functional.binary_cross_entropy_with_logits(scores, y, reduction="none")
        if classify
        else (scores - y) ** 2 / 2
    )
    forward = trainer.objective.loss.at(theta.detach())
    assert forward.value == pytest.approx((shares @ by_row).item())
    [expected] = torch.autograd.grad(shares @ by_row, theta)
    torch.testing.assert_close(trainer.objective.loss.gradient(forward), expected)


@pytest.mark.parametrize("constructed", [True, False])
def test_the_objective_gradient_matches_differences(constructed):
    objective = trainer_on_counts(300, True, constructed)[0].objective
    objective.lambdas += LAMBDAS
    steps, direction = (normal(len(objective.construction.lower), seed=seed) for seed in (0, 1))
    ahead, behind = (objective.at(steps + h * direction).value for h in (1e-6, -1e-6))
    slope = objective.gradient(objective.at(steps)) @ direction
    assert (ahead - behind) / 2e-6 == pytest.approx(slope.item(), rel=1e-6)


def test_a_large_group_gets_a_sample_that_reaches_its_corners():
    points = unit_points(8, np.random.default_rng(0))
    assert points.shape == (8, MAX_POINTS)
    assert {0, 8} <= set(points.sum(axis=0))
