"""Each compiled loop of the adaptive fit, against the plain statement in its docstring."""

import numpy as np
import pytest

from mgnam.training.adaptive import kernels


@pytest.fixture
def random():
    return np.random.default_rng(0)


def cells_of(random, size, shape=200):
    return random.integers(size, size=shape, dtype=np.uint16)


def test_adding_up_and_looking_up(random):
    cells, pair, values = cells_of(random, 7), random.normal(size=(2, 200)), random.normal(size=7)
    totals, expected, scores = np.ones((7, 2)), np.ones((7, 2)), np.ones(200)
    kernels.add_up(cells, *pair, totals)
    np.add.at(expected, cells, pair.T)
    assert totals == pytest.approx(expected)
    kernels.look_up(cells, values, scores)
    assert scores == pytest.approx(1 + values[cells])


def test_interpolating_a_pair_and_its_transpose(random):
    cells, last, places = cells_of(random, 5), cells_of(random, 9), np.linspace(0, 3, 9)
    grid, scores = random.normal(size=(5, 5)), np.zeros(200)
    kernels.interpolate_pair(cells, last, places, grid, scores)
    lower = places[last].astype(int)
    share = places[last] - lower
    assert scores == pytest.approx(
        (1 - share) * grid[cells, lower] + share * grid[cells, lower + 1]
    )
    pair, totals = random.normal(size=(2, 200)), np.zeros((5, 5, 2))
    kernels.spread_pair(cells, last, places, *pair, totals)
    assert np.tensordot(grid, totals) == pytest.approx(pair @ scores)


def test_multiplying_out(random):
    cells, scales = cells_of(random, 6, (2, 50)), np.array([0, 1, 1])
    functions, weights = random.normal(size=(3, 6)), random.random(20)
    gathered, products = np.empty((2, 3, 32))
    factors = np.array([[0, -1], [0, 2], [1, 2]])
    kernels.multiply_out(cells, 30, scales, functions, factors, weights, gathered, products)
    plain = np.vstack([np.take_along_axis(functions, cells[scales, 30:], 1), np.ones(20)])
    assert products[:, :20] == pytest.approx(weights * plain[factors].prod(axis=1))


def test_the_evidence_and_the_matched_variances(random):
    groups, variances = np.repeat([0, 2], [30, 5]), np.geomspace(1e-7, 1e3, 6)
    sizes, (precision, squared_z) = random.random((35, 3)), 1e6 * random.random((2, 35))
    evidence, expected = np.zeros((2, 3, 3, 6))
    kernels.add_log_evidence(groups, sizes * precision[:, None], squared_z, variances, evidence)
    prior = sizes[:, :, None] * variances
    ratio = prior * precision[:, None, None]
    each = squared_z[:, None, None] * ratio / (1 + ratio) - np.log1p(ratio)
    np.add.at(expected, groups, each / 2)
    assert evidence == pytest.approx(expected)
    beliefs, matched = random.random((3, 3, 6)), np.empty(35)
    kernels.match_variances(groups, sizes, precision, variances, beliefs, matched)
    assert matched == pytest.approx(np.average(prior, (1, 2), beliefs[groups] / (1 + ratio)))
