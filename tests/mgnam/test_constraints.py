import json
import pickle

import numpy as np
import pandas as pd
import pytest

from mgnam import Constraints, InputError


def test_pairs_link_features_into_groups_with_dominators_first():
    constraints = Constraints(
        increasing=["alone"], weak=[("c", "d")], strong=[("b", "c"), ("a", "c")]
    )
    alone, linked = constraints.groups
    assert alone.features == ("alone",)
    assert linked.features[2:] == ("c", "d")
    assert set(linked.dominators("d")) == {"a", "b", "c"}
    assert linked.dominators("a") == ()


def test_a_pair_declared_both_ways_is_strong():
    constraints = Constraints(weak=[("a", "b")], strong=[("a", "b")])
    assert (constraints.weak, constraints.strong) == ((), (("a", "b"),))


def test_relaxing_keeps_directions_and_drops_a_pair_with_no_diagonal():
    relaxed = Constraints(decreasing=["c"], strong=[("a", "b", "c")]).relaxed()
    assert (relaxed.weak, relaxed.strong) == ((("a", "b"),), ())
    assert relaxed.signs == {"a": 1, "b": 1, "c": -1}


def test_unstated_bounds_come_from_the_data():
    X = pd.DataFrame({"a": [1, np.nan, 4], "b": [0, 1, 2]})
    bounded = Constraints(strong=[("a", "b")], bounds={"b": (0, 9)}).bounded_by(X)
    assert bounded.bounds == {"a": (1, 4), "b": (0, 9)}


def test_survives_json_and_pickle():
    constraints = Constraints(["a"], ["b"], [("c", "d")], [("e", "f")], {"a": (0, 1)})
    assert Constraints(**json.loads(json.dumps(constraints.to_dict()))) == constraints
    assert pickle.loads(pickle.dumps(constraints)) == constraints


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"strong": [("a", "b")], "weak": [("b", "a")]}, "cycle: '.' over '.' over"),
        ({"strong": [("a", "a")]}, "cycle"),
        ({"increasing": ["a"], "decreasing": ["a"]}, "both increasing and decreasing: 'a'"),
        ({"decreasing": ["b"], "weak": [("a", "b")]}, "no diagonal"),
        ({"increasing": "age"}, "list of feature names"),
        ({"increasing": [0]}, "'x0'"),
        ({"strong": ["a", "b"]}, "list of chains"),
        ({"bounds": {"a": (2, 1)}}, "low then high"),
    ],
)
def test_a_contradiction_or_slip_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        Constraints(**arguments)


@pytest.mark.parametrize(
    ("name", "message"),
    [("Prior", "Did you mean 'priors'"), ("region", "categories"), ("empty", "no values")],
)
def test_a_constraint_needs_a_number_column(name, message):
    X = pd.DataFrame({"priors": [1], "region": ["north"], "empty": [np.nan]})
    with pytest.raises(InputError, match=message):
        Constraints(increasing=[name]).bounded_by(X)
