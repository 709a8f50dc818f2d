"""The solvers agree with each other, and the kernels with their plain statements."""

import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.exceptions import ConvergenceWarning

from mgnam import Constraints, FCNNRegressor, MGNAMClassifier, MGNAMRegressor, NAMRegressor
from mgnam.model.losses import loss_named
from mgnam.training.networks import construction, curvature, design, kernels, layout
from mgnam.training.networks.layout import Architecture, lay_out
from mgnam.training.networks.settings import SolverSettings
from mgnam.training.networks.trainer import Trainer
from mgnam.training.rows import Rows

MIXED = Constraints(strong=[("a", "b"), ("a", "c")], weak=[("d", "e")])


def mixed_table(rows):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(0, 5, (rows, 5)).astype(float), columns=list("abcde"))
    y = np.tanh(X["b"] / 2 + X["a"] / 4) + X["e"] / 5 + random.normal(size=rows) / 4
    X = X.assign(f=random.normal(size=rows), kind=random.choice(["x", "y", None], rows))
    X.loc[::7, "a"] = np.nan
    return X, y + np.sin(X["f"]) + (X["kind"] == "x")


def curvatures(rows, constructed, *cases):
    X, y = mixed_table(rows)
    constraints = MIXED.bounded_by(X)
    data = Rows.of(X, y > 1.5, None, constraints, loss_named("log"))
    terms = lay_out(data, Architecture(constraints, 2, 2, constructed))
    trainer = Trainer(terms, data, constraints.bounds, SolverSettings())
    objective = trainer.objective
    objective.lambdas += 3
    point = objective.at(
        objective.construction.steps(-trainer.theta if not constructed else trainer.theta)
    )
    moving = (objective.construction.lower < objective.construction.upper).nonzero().view(-1)
    found = [kind(objective, point, moving, size) for kind, size in cases]
    return objective.gradient(point)[moving], *found


@pytest.mark.parametrize("constructed", [True, False])
def test_conjugate_gradients_find_the_move_of_the_matrix(constructed, monkeypatch):
    monkeypatch.setattr(curvature, "CG_TOLERANCE", 1e-20)
    cases = (curvature.Dense, 300), (curvature.Implicit, 300)
    gradient, dense, implicit = curvatures(300, constructed, *cases)
    torch.testing.assert_close(implicit.times(gradient), dense.times(gradient))
    arguments = gradient, 1e-3, gradient.sin(), torch.arange(len(gradient)) % 5 != 2
    expected = dense.best_move(*arguments)
    torch.testing.assert_close(implicit.best_move(*arguments), expected, atol=1e-5, rtol=0)


def test_sampled_curvature_is_near_the_full_one():
    cases = (curvature.Dense, 2048), (curvature.Dense, 12_000)
    _, near, exact = curvatures(12_000, True, *cases)
    assert 0 < (near.matrix - exact.matrix).norm() < 0.1 * exact.matrix.norm()


@pytest.mark.slow
@pytest.mark.parametrize("enforcement", ["penalty", "construction"])
def test_both_solvers_reach_the_same_fit(enforcement, monkeypatch):
    X, y = mixed_table(500)
    model = MGNAMRegressor(MIXED, enforcement=enforcement, random_state=0)
    by_matrix = model.fit(X, y).score(X, y)
    monkeypatch.setattr(curvature, "MAX_DENSE_STEPS", 0)
    assert model.fit(X, y).score(X, y) == pytest.approx(by_matrix, abs=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["strong", "weak"])
def test_a_long_chain_split_run_by_run_fits_as_well(kind, monkeypatch):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.poisson(1, (600, 24))).add_prefix("c")
    y = X @ np.linspace(1, 0, 24) ** 2 + random.normal(size=600)
    model = MGNAMRegressor(Constraints(**{kind: [list(X)]}), enforcement="construction")
    scores = []
    for many in (10**6, 0):
        monkeypatch.setattr(construction, "MANY_LINKS", many)
        scores.append(model.set_params(random_state=0).fit(X, y).score(X, y))
    assert scores[1] == pytest.approx(scores[0], abs=3e-3)


def test_a_fit_that_is_cut_short_says_so():
    X, y = mixed_table(300)
    with pytest.warns(ConvergenceWarning, match="Raise `max_iter`"):
        assert not NAMRegressor(max_iter=2, random_state=0).fit(X, y).converged_
    with warnings.catch_warnings(action="error"):
        assert NAMRegressor(random_state=0).fit(X, y).converged_


@pytest.mark.slow
def test_compiled_kernels_and_threads_change_no_digit(monkeypatch):
    X, y = mixed_table(700)
    monkeypatch.setattr(design, "CHUNK_ROWS", 100)
    model = MGNAMRegressor(MIXED, enforcement="construction", max_iter=8, random_state=0)
    plain = model.fit(X, y).predict(X)
    monkeypatch.setattr(kernels, "COMPILED_FROM", 0)
    assert np.array_equal(model.fit(X, y).predict(X), plain)
    assert np.array_equal(model.set_params(threads=2).fit(X, y).predict(X), plain)


def levels_table(levels, spread, seed):
    effects = spread * np.random.default_rng(0).normal(size=levels)
    random = np.random.default_rng(seed)
    x, level = random.normal(size=4000), random.integers(levels, size=4000)
    X = pd.DataFrame({"x": x, "level": level.astype(str)})
    return X, x + effects[level] + random.normal(size=4000)


def test_levels_of_noise_are_shrunk_away():
    X, y = levels_table(200, spread=0, seed=1)
    model = MGNAMClassifier(random_state=0).fit(X, y > 0)
    assert model.contributions(X)["level"].std() < 0.06  # left alone, 0.5


def test_each_of_many_levels_keeps_its_effect():
    model = NAMRegressor(random_state=0).fit(*levels_table(700, spread=1, seed=1))
    assert model.score(*levels_table(700, spread=1, seed=2)) > 0.57  # the best possible is 0.61


def test_levels_too_rare_for_a_grove_get_a_weight_beside_it(monkeypatch):
    monkeypatch.setattr(layout, "MAX_GROVE_LEVELS", 3)
    X, y = levels_table(10, spread=1, seed=1)
    model = FCNNRegressor(max_iter=10, random_state=0).fit(X, y)
    assert model.terms_ == ["x + level"]
    assert pd.Series(model.predict(X) - y).groupby(X["level"]).mean().abs().max() < 0.05
