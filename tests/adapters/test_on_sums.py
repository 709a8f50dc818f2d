import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from mgnam import Constraints, audit
from mgnam_adapters import Claims, Training, pairwise
from mgnam_adapters.methods.linear import Linear
from mgnam_adapters.registry import ON_SUMS, Recipe
from mgnam_bench.datasets.load import load_dataset
from mgnam_bench.run.splits import draw_split
from mgnam_bench.study.spec import DatasetSpec

# A diamond of counts, a pair of decimals with opposite directions, and a decreasing weak pair.
CONSTRAINTS = Constraints(
    decreasing=["repaid", "savings", "deposits"],
    strong=[("a", "b", "d"), ("a", "c", "d"), ("owed", "repaid")],
    weak=[("savings", "deposits")],
)
DECIMALS = ["owed", "repaid", "savings", "deposits"]


@pytest.fixture(scope="module")
def opposed():
    """Labels in which each lesser feature counts for more than the one above it."""
    random, rows = np.random.default_rng(0), 800
    X = pd.DataFrame(random.integers(0, 4, (rows, 4)), columns=list("abcd"), dtype=float)
    X[DECIMALS] = random.uniform(0, 3, (rows, 4)).round(1).astype(np.float32)
    risk = 2 * X["d"] + X["b"] - X["a"] / 2 - 3 * X["repaid"] - 2 * X["deposits"] + X["savings"]
    y = risk + random.logistic(size=rows) > risk.median()
    X = X.mask(random.random(X.shape) < 0.04)
    return Training(X, y.to_numpy(float), CONSTRAINTS.bounded_by(X))


@pytest.fixture(scope="module", params=ON_SUMS)
def model(request, opposed, quick):
    return quick(request.param).fit(opposed)


def violations(model, X, constraints):
    table = audit(model.score, X, constraints, contexts=8, budget=2_000).table
    assert table["checks"].all()
    return table.groupby("kind")["violations"].sum().to_dict()


def test_the_labels_make_a_monotone_booster_break_the_pairs(opposed, quick):
    found = violations(quick("lightgbm-monotone").fit(opposed), opposed.X, CONSTRAINTS)
    assert found["individual"] == 0
    assert min(found["weak"], found["strong"]) > 100


@pytest.mark.slow
def test_no_violation_on_opposing_labels_even_far_above_the_training_range(model, opposed):
    assert roc_auc_score(opposed.y, model.score(opposed.X)) > 0.7  # a constant breaks nothing
    far = Constraints(**CONSTRAINTS.to_dict() | {"bounds": dict.fromkeys("abcd", (0, 40))})
    for constraints in (CONSTRAINTS, far):
        assert violations(model, opposed.X, constraints) == {
            "individual": 0,
            "weak": 0,
            "strong": 0,
        }


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_decimal_steps_on_every_cell_keep_the_dominance(model, opposed, dtype):
    owed, repaid = np.array(list(itertools.product(range(30), range(1, 31)))).T

    def score(owed, repaid):
        rows = opposed.X.iloc[np.arange(len(owed)) % 50]
        return model.score(rows.assign(owed=dtype(owed / 10), repaid=dtype(repaid / 10)))

    assert (score(owed + 1, repaid) - score(owed, repaid - 1)).min() > -1e-6


@pytest.mark.parametrize("name", ["logistic-pairwise", "xgboost-pairwise"])
def test_a_group_is_one_term_named_for_the_users_features(name, opposed, quick):
    terms = quick(name).fit(opposed).contributions(opposed.X)
    assert list(terms) == ["a + b + c + d", "owed + repaid", "savings + deposits"]


def test_a_method_that_is_not_monotone_gains_no_claim():
    assert pairwise(Linear)().claims == Claims()
    assert Recipe.find("lightgbm-pairwise").create().claims.guarantee("weak") == "everywhere"
    assert Recipe.find("lightgbm-pairwise", {"linear_tree": True}).create().claims == Claims()


@pytest.mark.slow
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_on_compas_sums_remove_every_violation_and_cost_no_accuracy(library, shared_file):
    shared_file("compas-scores-two-years.csv")
    compas = load_dataset("compas", DatasetSpec(), Path())
    is_test = draw_split(compas, 0.25, 0).is_test
    twin, summed = (
        Recipe.find(f"{library}-{form}").create().fit(compas.training(~is_test, seed=0))
        for form in ("monotone", "pairwise")
    )
    aucs = [roc_auc_score(compas.y[is_test], m.score(compas.X[is_test])) for m in (twin, summed)]
    assert aucs[0] > 0.7
    assert aucs[1] == pytest.approx(aucs[0], abs=0.003)
    assert audit(twin.score, compas.X, compas.constraints).violations > 0
    assert audit(summed.score, compas.X, compas.constraints).violations == 0
