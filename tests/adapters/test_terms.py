import numpy as np
import pandas as pd
import pytest

from mgnam import Constraints
from mgnam_adapters import Training
from mgnam_adapters.terms import term_named


@pytest.mark.parametrize("name", ["logistic-pairwise", "lightgbm-pairwise"])
def test_a_feature_named_like_a_term_stays_apart_from_it(name, quick):
    values = np.random.default_rng(0).integers(0, 4, (200, 3))
    X = pd.DataFrame(values, columns=["a", "b", "a + b"], dtype=float)
    constraints = Constraints(strong=[("a", "b")]).bounded_by(X)
    model = quick(name).fit(Training(X, values @ [2.0, 1, -3], constraints, "regression"))

    terms = model.terms(X)

    assert list(terms) == [("a", "b"), ("a + b",)]
    assert np.corrcoef(terms["a + b",], X["a + b"])[0, 1] < -0.95
    assert list(model.contributions(X)) == ["(a + b)", "a + b"]


@pytest.mark.parametrize(
    ("name", "term"),
    [("a + b", ("a + b",)), ("c + a + b", ("c", "a + b")), ("a + b + d", ("a", "b + d"))],
)
def test_a_users_column_name_is_read_against_the_features(name, term):
    assert term_named(name, ["a", "c", "a + b", "b + d"]) == term
