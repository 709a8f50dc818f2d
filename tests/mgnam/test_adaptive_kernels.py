"""The adaptive model's compiled kernels, against plain statements of what they compute."""

import numpy as np
import pytest
from sklearn.isotonic import isotonic_regression

from mgnam.model.axes import Axis, Number
from mgnam.training.adaptive import kernels
from mgnam.training.adaptive.scales import Cutting
from mgnam.training.adaptive.trees import Grower, Rules


@pytest.fixture
def random():
    return np.random.default_rng(0)


def grower(ordered, states, directions, depth):
    sizes = np.add(ordered, states)
    axes = [
        Axis(Number("x"), ("x",), tuple(range(max(m - 1, 0))), tuple(range(m, size)))
        for m, size in zip(ordered, sizes, strict=True)
    ]
    cuttings = [Cutting(a, np.arange(a.size), m) for a, m in zip(axes, ordered, strict=True)]
    points = np.indices(sizes, np.uint8).reshape(len(sizes), -1).T.copy()
    return Grower(points, cuttings, directions, depth), sizes


def test_rows_are_added_up_and_moved(random):
    cells, change = random.integers(5, size=50).astype(np.uint16), random.normal(size=5)
    residual, weight, totals = random.normal(size=50), random.random(50), np.zeros((5, 2))
    held = (np.arange(50) >= 10) & (np.arange(50) < 30)
    kernels.add_up(cells, residual, weight, 10, 30, totals)
    assert np.allclose(totals.T, [np.bincount(cells, x * ~held) for x in (residual, weight)])
    after = residual - weight * change[cells]
    gain = ((residual**2 - after**2) / weight)[held].sum() / 2
    assert kernels.move(cells, change, residual, weight, 10, 30) == pytest.approx(gain)
    assert np.allclose(residual, after)


def test_sweeps_reach_the_ridge_fit(random):
    basis, ridges, found = random.normal(size=(3, 40)), random.random(3), np.zeros(3)
    residual, weight = random.normal(size=40), random.random(40)
    for _ in range(30):
        kernels.ridge_sweep(basis, ridges, found, residual, weight, line := np.zeros(40))
    best = np.linalg.solve(basis * weight @ basis.T + np.diag(ridges), basis @ residual)
    assert np.allclose(line, best @ basis)


def test_pooling_is_isotonic_regression(random):
    values, weight = random.normal(size=60) + np.linspace(0, 3, 60), random.random(60)
    expected = isotonic_regression(values, sample_weight=weight)
    kernels.pool_violators(values, weight, np.empty((60, 3)))
    assert np.allclose(values, expected)


def test_a_stump_takes_the_best_of_all_cuts(random):
    stump, sizes = grower([6, 5], [0, 0], [0, 0], depth=1)
    for _ in range(20):
        residual, weight = random.normal(size=30), random.random(30) + 0.1
        sides = [stump.points[:, at] > cut for at in (0, 1) for cut in range(sizes[at] - 1)]
        fits = [(np.bincount(s, residual) / (np.bincount(s, weight) + 2))[1 * s] for s in sides]
        values = stump.grow(np.column_stack([residual, weight]), Rules(2.0, 0.0), -1, 0.5)
        assert np.allclose(values, max(fits, key=lambda fit: fit @ residual))


def test_every_tree_is_monotone_where_it_must_be(random):
    varied = 0
    for _ in range(300):
        ordered, states = random.integers(2, 12, 3), random.integers(0, 3, 3)
        directions = random.integers(-1, 2, 3)
        trees, sizes = grower(ordered, states, directions, depth=5)
        weight = random.random(sizes.prod()) * (random.random(sizes.prod()) < 0.7)
        totals = np.column_stack([random.normal(size=len(weight)) * weight, weight])
        values = trees.grow(totals, Rules(0.1, 0.2), int(random.integers(-1, 3)), random.random())
        for at in np.flatnonzero(directions):
            steps = np.diff(values.reshape(sizes).take(range(ordered[at]), at), axis=at)
            assert (directions[at] * steps >= 0).all()
            varied += steps.any()
    assert varied > 400
