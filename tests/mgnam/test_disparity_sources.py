import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from mgnam.fairness.intersections import crossed_groups, crossed_references
from mgnam.fairness.sources import REMAINDER, gap_shares, group_predictability

ROWS = 3000
IS_OWN = np.arange(ROWS) % 3 == 0
GROUPS = pd.DataFrame({"g": np.where(IS_OWN, "own", "other")}), {"g": "other"}


def test_the_terms_shares_add_up_to_the_gap():
    terms = {"a": 0.5 * IS_OWN, "b": -0.2 * IS_OWN + 7, "c": np.ones(ROWS)}
    found = gap_shares(terms, sum(terms.values()), *GROUPS)
    assert found["term"].tolist() == ["a", "b", "c"]
    assert found["gap"].tolist() == pytest.approx([0.5, -0.2, 0])
    assert found["share"].sum() == pytest.approx(1)
    with_offset = gap_shares(terms, sum(terms.values()) + IS_OWN, *GROUPS).set_index("term")
    assert with_offset["gap"][REMAINDER] == pytest.approx(1)


def test_the_gap_is_between_weighted_means():
    rng = np.random.default_rng(0)
    term, weights = rng.normal(size=ROWS), rng.uniform(0, 3, ROWS)
    own, other = (np.average(term[rows], weights=weights[rows]) for rows in (IS_OWN, ~IS_OWN))
    assert gap_shares({"a": term}, term, *GROUPS, weights)["gap"][0] == pytest.approx(own - other)


def test_each_feature_gets_its_known_auc():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "shifted": rng.normal(size=ROWS) + IS_OWN,
            "noise": rng.normal(size=ROWS),
            "many levels": pd.Categorical(rng.integers(300, size=ROWS)),
            "blank for them": np.where(IS_OWN, np.nan, rng.normal(size=ROWS)),
        }
    )
    found = group_predictability(X, *GROUPS).dropna().set_index("feature")["auc"]
    assert found[X.columns].tolist() == pytest.approx([norm.cdf(0.5**0.5), 0.5, 0.5, 1], abs=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("hidden", [lambda a: a + IS_OWN / 50, lambda a: 1.0 * ((a > 0) ^ IS_OWN)])
def test_two_features_can_reveal_what_neither_does(hidden):
    a = np.random.default_rng(0).normal(size=ROWS)
    found = group_predictability(pd.DataFrame({"a": a, "b": hidden(a)}), *GROUPS)["auc"]
    assert found[0] > 0.99
    assert found[1:].max() < 0.55


def test_a_crossed_group_is_unknown_where_a_part_is():
    groups = pd.DataFrame({"sex": ["m", "f", None], "age": ["young", "old", "old"]})
    crossed = crossed_groups(groups, [["sex", "age"], ["sex", "absent"]])
    assert crossed["sex & age"].fillna("?").tolist() == ["m & young", "f & old", "?"]
    assert (
        crossed_references({"sex": "f", "age": "old"}, [["sex", "age"]])["sex & age"] == "f & old"
    )
