import itertools
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from mgnam import Constraints, DominanceSums, InputError, audit, certify
from mgnam.importers.models import read_model
from mgnam.sums.arithmetic import Rounding
from mgnam.sums.float32 import as_decimals
from mgnam.sums.plan import SumPlan

PAIR = Constraints(strong=[("a", "b")])


def test_a_chain_becomes_cumulative_sums_and_other_columns_pass_through():
    X = pd.DataFrame({"c": [100, 0], "kind": ["x", "y"], "a": [1, 0], "b": [10, 0], "z": [5, 6]})
    sums = DominanceSums(Constraints(decreasing=["z"], strong=[("a", "b", "c")])).fit(X)
    first = sums.transform(X).iloc[0].to_dict()
    assert first == {"c_sum": 111, "kind": "x", "a_sum": 1, "b_sum": 11, "z": 5}
    assert list(sums.get_feature_names_out()) == list(first)
    assert sums.signs_ == (1, 0, 1, 1, -1)


def test_a_diamond_counts_each_dominator_once_and_negates_decreasing_features():
    X = pd.DataFrame({"a": [1.0], "b": [10.0], "c": [100.0], "d": [1000.0]})
    constraints = Constraints(decreasing=["c"], strong=[("a", "b", "d"), ("a", "c", "d")])
    assert DominanceSums(constraints).fit_transform(X).iloc[0].tolist() == [1, 11, -99, 911]


def test_a_missing_value_is_filled_before_summing_and_marked_in_a_free_column():
    X = pd.DataFrame({"a": [np.nan, 1, 2, 5, 7], "b": [3, 0, 0, 0, 0]})
    sums = DominanceSums(PAIR).fit(X)
    assert sums.transform(X).iloc[0].to_dict() == {"a_sum": 2, "b_sum": 5, "a_missing": 1}
    assert sums.signs_ == (1, 1, 0)


def test_new_names_avoid_the_users_own():
    X = pd.DataFrame({"a": [1.0], "b": [2.0], "b_sum": [50.0]})
    summed = DominanceSums(PAIR).fit_transform(X)
    assert summed.iloc[0].to_dict() == {"a_sum": 1, "b_sum_": 3, "b_sum": 50}


@pytest.mark.parametrize("dtype", ["float64", "float32", "Float32"])
@pytest.mark.parametrize("sign", [1, -1])
def test_sums_that_are_equal_on_paper_are_equal(dtype, sign):
    tenths = pd.DataFrame(itertools.product(range(60), repeat=2), columns=["a", "b"])
    X = (tenths / 10).astype(dtype)
    constraints = Constraints(decreasing=["b"] if sign < 0 else [], strong=[("a", "b")])
    summed = DominanceSums(constraints).fit_transform(X)
    assert summed["b_sum"].tolist() == ((tenths["a"] + sign * tenths["b"]) / 10).tolist()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_step_gives_one_sum_whichever_feature_takes_it(dtype):
    X = pd.DataFrame(
        np.random.default_rng(0).uniform(0, 50, (5000, 2)).round(2), columns=["a", "b"]
    )
    X, step = X.astype(dtype), dtype(0.07)
    sums = DominanceSums(PAIR).fit(X)
    first, second = X.assign(a=X["a"] + step), X.assign(b=X["b"] + step)
    assert (first["a"] + first["b"] != second["a"] + second["b"]).any()
    assert sums.transform(first)["b_sum"].equals(sums.transform(second)["b_sum"])


@pytest.mark.parametrize("unit", [1e-15, 1e15])
def test_rounding_keeps_the_digits_of_any_unit(unit):
    X = pd.DataFrame({"a": [1.234567 * unit, 0], "b": [2 * unit, 0]})
    assert DominanceSums(PAIR).fit_transform(X)["b_sum"][0] / unit == pytest.approx(3.234567, 1e-10)


def test_restoring_decimals_keeps_order_and_whole_numbers():
    neighbours = (np.float32(0.25).view(np.int32) + np.arange(-3000, 3000, dtype=np.int32)).view(
        "f"
    )
    assert (np.diff(as_decimals(pd.Series(neighbours), True)) >= 0).all()
    values = [16_777_215, 12_345.67, 89_999.99, 0, np.nan, -1e-7]
    np.testing.assert_array_equal(as_decimals(pd.Series(values, dtype="float32"), True), values)


def test_a_pipeline_on_an_array_obeys_pairs_that_the_labels_oppose():
    X = np.random.default_rng(0).integers(0, 5, (300, 2)).astype(float)
    constraints = Constraints(strong=[("x0", "x1")])
    sums = DominanceSums(constraints).fit(X)
    booster = HistGradientBoostingRegressor(monotonic_cst=sums.signs_, max_iter=10)
    assert audit(booster.fit(X, X[:, 1]).predict, X, constraints).violations > 0
    assert (
        audit(make_pipeline(sums, booster).fit(X, X[:, 1]).predict, X, constraints).violations == 0
    )


def test_it_is_a_scikit_learn_transformer():
    results = check_estimator(DominanceSums(Constraints(increasing=["x0"])), on_skip=None)
    assert len(results) > 30


def test_the_plan_survives_json_and_bounds_its_sums():
    X = pd.DataFrame({"a": [0, 2, np.nan], "b": [1, 5, 2]})
    plan = SumPlan.learn(
        X, Constraints(decreasing=["b"], strong=[("a", "b")], bounds={"a": (0, 9)})
    )
    assert plan.constraints.bounds == {"a_sum": (0, 9), "b_sum": (-5, 8)}
    assert [total.formula for total in plan.sums] == ["a", "a - b"]
    assert SumPlan.from_dict(json.loads(json.dumps(plan.to_dict()))) == plan


def test_an_infinite_value_is_refused_by_name():
    sums = DominanceSums(PAIR).fit(pd.DataFrame({"a": [0.0], "b": [1.0]}))
    with pytest.raises(InputError, match="'b' holds an infinite value"):
        sums.transform(pd.DataFrame({"a": [0.0], "b": [np.inf]}))


def test_a_code_is_summed_as_the_median_and_marked_in_a_free_column():
    X = pd.DataFrame({"a": [98, 1, 2, 5], "b": [3, 0, 96, 0], "z": [98, 7, 8, 9]})
    constraints = Constraints(decreasing=["z"], strong=[("a", "b")])
    sums = DominanceSums(constraints, special_values=[96, 98]).fit(X)
    first = sums.transform(X).iloc[0].to_dict()
    assert first == {"a_sum": 2, "b_sum": 5, "z": 8, "a_is_98": 1, "b_is_96": 0, "z_is_98": 1}
    assert sums.signs_ == (1, 1, -1, 0, 0, 0)
    assert sums.plan_.constraints.bounds == {"z": (7, 9), "a_sum": (1, 5), "b_sum": (1, 8)}
    assert sums.transform(X.assign(a=96))["a_sum"].tolist() == [2] * 4  # a code that was not seen
    assert SumPlan.from_dict(json.loads(json.dumps(sums.plan_.to_dict()))) == sums.plan_


def test_a_code_keeps_a_risk_of_its_own_in_a_monotone_model():
    X = pd.DataFrame(np.random.default_rng(0).choice([-9, 0, 1, 2], (400, 2)), columns=["a", "b"])
    y = np.where(X["a"] == -9, 20, X["b"].clip(lower=0))
    sums = DominanceSums(PAIR, special_values=[-9]).fit(X)
    booster = HistGradientBoostingRegressor(monotonic_cst=sums.signs_, max_iter=40)
    model = make_pipeline(sums, booster).fit(X, y)
    assert model.predict(X[X["a"] == -9]).min() > 15
    assert audit(model.predict, X, PAIR, special_values=[-9]).violations == 0


def test_a_polars_frame_gives_the_sums_of_a_pandas_one():
    X = pd.DataFrame({"a": [1, 0], "b": [10, 0], "town": ["x", "y"]})
    expected = DominanceSums(PAIR).fit_transform(X)
    pd.testing.assert_frame_equal(DominanceSums(PAIR).fit_transform(pl.from_pandas(X)), expected)


def test_a_long_chain_is_stored_in_proportion_to_its_length():
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 4, (5, 300))).add_prefix("x")
    plan = SumPlan.learn(X, Constraints(strong=[list(X)]))
    stored = json.dumps(plan.to_dict())
    assert len(stored) < 300 * X.shape[1]
    assert SumPlan.from_dict(json.loads(stored)) == plan
    np.testing.assert_array_equal(plan.apply(X), X.cumsum(axis=1))


OPPOSED = Constraints(decreasing=["b"], strong=[("a", "b")])


@pytest.mark.parametrize("exponent", [-14, -2, 0, 9])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("trouble", ["bounds", "outlier", "heavy tail"])
def test_equal_sums_stay_equal_and_others_apart(exponent, sign, trouble):
    rng = np.random.default_rng(0)
    a, b, step = rng.integers(1, 1000, (3, 3000))
    if trouble == "heavy tail":
        a = a * 10 ** rng.choice([0, 0, 0, 0, 3, 6, 8], len(a)) + step

    def frame(a, b):
        return pd.DataFrame({"a": a, "b": b}).map(lambda digits: float(f"{digits}e{exponent}"))

    training = frame(a, b)
    if trouble == "outlier":
        training.loc[0, "a"] = 1e30
    bounds = dict.fromkeys("ab", (0, 1e25)) if trouble == "bounds" else {}
    decreasing = ["b"] if sign < 0 else []
    sums = DominanceSums(Constraints(decreasing=decreasing, strong=[("a", "b")], bounds=bounds))
    first = sums.fit(training).transform(frame(a + step, b))["b_sum"]
    assert first.equals(sums.transform(frame(a, b + sign * step))["b_sum"])
    assert (sums.transform(frame(a + step + 1, b))["b_sum"] > first).all()


def test_rounding_keeps_order_across_powers_of_ten():
    near = 1 + np.arange(-3000, 3000) * 1e-15
    totals = np.sort(np.outer([-1e9, -1e3, -1e-12, 1e-3, 1e2, 1e3, 1e4, 1e20], near).ravel())
    assert (np.diff(Rounding(10)(totals)) >= 0).all()


def bills(low, high):
    rng = np.random.default_rng(0)
    due = rng.integers(100 * low, 100 * high, 2000)
    left = rng.integers(-300, 300, 2000)
    return pd.DataFrame({"a": due / 100, "b": (due - left) / 100}), left / 100


def test_float32_cents_are_restored_or_refused():
    X, left = bills(20_000, 130_000)
    assert (DominanceSums(OPPOSED).fit_transform(X.astype("float32"))["b_sum"] == left).all()
    X, left = bills(200_000, 900_000)
    sums = DominanceSums(OPPOSED).fit(X)
    assert (sums.transform(X)["b_sum"] == left).all()
    with pytest.raises(InputError, match="stored as float32"):
        sums.transform(X.astype("float32"))


def test_amounts_that_cancel_beyond_float64_are_refused_unless_the_model_is_continuous():
    X, _ = bills(10, 100)
    huge = pd.DataFrame({"a": [1.0, 1e13 + 0.31], "b": [1.0, 1e13]})
    with pytest.raises(InputError, match=r"In row 2, .* cancel in a - b"):
        DominanceSums(OPPOSED).fit(X).transform(huge)
    summed = SumPlan.learn(X, OPPOSED, continuous=True).apply(huge)
    assert summed["b_sum"].equals(huge["a"] - huge["b"])


def test_moved_thresholds_decide_on_the_plain_sum_as_the_model_does_on_the_rounded_one():
    X = pd.DataFrame(np.ndindex(30, 30), columns=["a", "b"]) / 10
    booster = HistGradientBoostingRegressor(max_iter=5)
    model = make_pipeline(DominanceSums(PAIR), booster).fit(X[::2], (X.a + X.b)[::2])
    plain = read_model(model, X).plain()
    plain = replace(plain, body=replace(plain.body, threshold=plain.body.threshold.round(1)))
    unrounded = np.column_stack([X.a, X.a + X.b])
    expected = plain.body.scores(plain.matrix(X))
    assert (plain.body.scores(unrounded) != expected).any()
    assert (plain.unrounded().body.scores(unrounded) == expected).all()


@pytest.mark.parametrize(("decimals", "is_fine"), [(11, True), (1, False)])
def test_sums_stored_with_a_fixed_rounding_are_proved_only_if_it_is_fine(decimals, is_fine):
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 100, (300, 2)) / 100, columns=["a", "b"])
    sums = DominanceSums(PAIR).fit(X)
    stored = json.loads(json.dumps(sums.plan_.to_dict()))
    del stored["keeps_cents"]
    for total in stored["sums"]:
        del total["digits"], total["spread"]
        total["decimals"] = decimals
    sums.plan_ = SumPlan.from_dict(stored)
    summed = sums.transform(X)
    assert summed["b_sum"].equals((X.a + X.b).round(decimals))
    model = make_pipeline(sums, LinearRegression().fit(summed, summed["b_sum"]))
    assert (certify(model, PAIR, X).status == "proved") == is_fine
