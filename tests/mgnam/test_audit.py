import itertools
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from mgnam import Constraints, InputError, audit

A_OVER_B = Constraints(strong=[("a", "b")])


def full_grid(**levels):
    return pd.DataFrame(itertools.product(*map(range, levels.values())), columns=list(levels))


def totals(result, probe="grid"):
    lines = result.table[result.table["probe"] == probe]
    return lines.groupby("kind")[["violations", "checks"]].sum().to_dict("index")


def broken_kinds(result):
    return set(result.table.loc[result.table["violations"] > 0, "kind"])


def test_counts_equal_those_of_the_papers_tables(shared_file):
    tables = json.loads(shared_file("paper-tables.json").read_text())
    assert len(tables) == 5
    for name, table in tables.items():
        values = np.array(table["values"])
        X = full_grid(**dict(zip(table["axes"], values.shape, strict=True)))
        constraints = Constraints(strong=table["strong"])
        result = audit(lambda X, values=values: values[tuple(X.to_numpy().T)], X, constraints)
        assert totals(result) == table["expected"], name


def test_finds_the_fault_of_example_3_3():
    first, second = np.array([0, 0.3, 0.4]), np.array([0, 0.2, 0.3])
    result = audit(lambda X: first[X["a"]] + second[X["b"]], full_grid(a=3, b=3), A_OVER_B)
    assert broken_kinds(result) == {"strong"}
    worst = result.counterexamples[0]
    assert (worst.higher, worst.lower) == ({"a": 2, "b": 0}, {"a": 1, "b": 1})
    assert str(worst) == (
        "A case with a = 2 and b = 0 scores 0.1 lower than the same case with a = 1 and b = 1."
    )


def test_weak_checks_take_every_step_size():
    # From any point of the diagonal, one step favours a; only the step of three favours b.
    def score(X):
        return X["a"] + 0.5 * X["b"] + 9 * ((X["b"] == 3) & (X["a"] == 0))

    result = audit(score, full_grid(a=4, b=4), Constraints(weak=[("a", "b")]))
    assert totals(result)["weak"] == {"violations": 1, "checks": 6}


def test_each_feature_steps_in_its_own_direction():
    constraints = Constraints(decreasing=["b"], strong=[("a", "b")])
    X = full_grid(a=3, b=3)
    assert audit(lambda X: 2 * X["a"] - X["b"], X, constraints).violations == 0
    result = audit(lambda X: X["a"] - 2 * X["b"], X, constraints)
    assert totals(result) == {
        "individual": {"violations": 0, "checks": 12},
        "strong": {"violations": 4, "checks": 4},
    }


def test_rows_affected_is_the_share_of_rows_that_the_step_harms():
    X = pd.DataFrame({"a": [0, 1, 1, 2, 3]})
    heights = np.array([0, 2, 1, 3])
    result = audit(lambda X: heights[X["a"]], X, Constraints(increasing=["a"]))
    assert totals(result, "rows") == {"individual": {"violations": 2, "checks": 4}}
    assert result.rows_affected == {"individual": 0.4}
    only_safe_rows = audit(
        lambda X: heights[X["a"]], X, Constraints(increasing=["a"]), rows=X.iloc[[0, 3]]
    )
    assert only_safe_rows.rows_affected == {"individual": 0}


def test_counterexamples_score_again_to_their_gap():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "a": rng.uniform(size=200).astype("float32"),
            "b": rng.integers(0, 200, 200) / 100,
            "region": pd.Categorical(rng.choice(["north", "NA"], 200)),
        }
    )

    def score(X):
        return np.sin(9 * X["a"]) + X["b"] * (X["region"] == "NA")

    result = audit(score, X, A_OVER_B)
    assert {example.kind for example in result.counterexamples} == {"individual", "weak", "strong"}
    for example in result.counterexamples:
        low, high = score(pd.DataFrame([example.lower, example.higher]))
        assert low - high == pytest.approx(example.gap)
    assert result.counterexamples[0].gap == result.table["worst_gap"].max()


def test_no_point_leaves_the_domain():
    X = full_grid(a=9, b=9, c=9)
    constraints = Constraints(
        increasing=["c"], strong=[("a", "b")], bounds={"a": (2, 5), "b": (0, 20), "c": (1, 3)}
    )
    seen = []
    audit(lambda X: seen.append(X) or np.zeros(len(X)), X, constraints)
    seen = pd.concat(seen)
    assert (seen.min().tolist(), seen.max().tolist()) == ([2, 0, 1], [5, 20, 3])


@pytest.mark.parametrize("incomplete", ["b", "other"])
def test_finds_a_fault_that_needs_a_rare_missing_value(incomplete):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 4, (5000, 2)), columns=["a", "b"], dtype=float)
    X["other"] = rng.normal(size=len(X))
    X.loc[7, incomplete] = np.nan
    result = audit(lambda X: np.where(X[incomplete].isna(), -X["a"], X["a"]), X, A_OVER_B)
    assert totals(result)["individual"]["violations"] > 0


def test_finds_a_dip_in_the_bulk_of_a_long_tailed_feature():
    X = pd.DataFrame({"a": [*np.linspace(0, 1, 500), 50_000]})
    result = audit(
        lambda X: X["a"] - 0.5 * X["a"].between(0.4, 0.6), X, Constraints(increasing=["a"])
    )
    assert totals(result)["individual"]["violations"] > 0


def test_a_long_chain_is_sampled_within_budget_and_on_the_diagonal():
    names = [f"x{index}" for index in range(48)]
    X = np.random.default_rng(0).integers(0, 6, (50, 48))
    weights = np.arange(48.0, 0, -1)
    weights[[20, 21]] = weights[[21, 20]]
    result = audit(lambda X: X @ weights, X, Constraints(strong=[names]), budget=4700)
    assert totals(result)["weak"] == totals(result)["strong"] == {"violations": 100, "checks": 4700}
    assert {(c.feature, c.over) for c in result.counterexamples} == {("x20", "x21")}


def test_the_same_seed_gives_the_same_table():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=["a", "b", "c"])
    tables = [
        audit(lambda X: X["a"] * X["c"], X, A_OVER_B, budget=500, seed=seed).table
        for seed in (1, 1, 2)
    ]
    assert tables[0].equals(tables[1])
    assert not tables[0].equals(tables[2])


def test_a_constant_feature_is_not_checked():
    result = audit(lambda X: -X["a"], pd.DataFrame({"a": [0.5, 0.5]}), Constraints(["a"]))
    assert result.table["checks"].tolist() == [0, 0]
    assert result.table["worst_gap"].isna().all()
    assert result.rows_affected == {}


def test_no_constraints_give_an_empty_table():
    assert audit(lambda X: X["a"], full_grid(a=2), Constraints()).table.empty


def test_small_integer_types_do_not_overflow():
    X = pd.DataFrame({"a": np.array([100, 127], dtype="int8"), "b": [True, False]})
    constraints = Constraints(increasing=["a", "b"], bounds={"a": (100, 140)})
    result = audit(lambda X: X["a"] + X["b"], X, constraints)
    assert result.violations == 0
    assert totals(result)["individual"]["checks"] == 40 * 2 + 2


def test_a_fall_within_the_tolerance_is_no_violation():
    X, constraints = full_grid(a=3), Constraints(increasing=["a"])
    assert audit(lambda X: -1e-7 * X["a"], X, constraints).violations == 0
    assert audit(lambda X: -1e-7 * X["a"], X, constraints, tolerance=0).violations == 4


@pytest.mark.parametrize(
    ("score", "message"),
    [
        (lambda X: np.where(X["a"] == 2, np.nan, 0), "scores nan.*'a': 2"),
        (lambda X: np.full(len(X), np.inf), "scores inf"),
        (lambda X: np.zeros((len(X), 2)), "one score per row"),
        (lambda X: ["good"] * len(X), "scores, not labels"),
    ],
)
def test_an_unusable_score_is_an_error(score, message):
    with pytest.raises(InputError, match=message):
        audit(score, full_grid(a=3, b=3), A_OVER_B)


@pytest.mark.parametrize("sign", [1, -1])
def test_finds_a_fall_at_the_far_end_of_the_range(sign):
    X = pd.DataFrame({"a": sign * np.linspace(0.3, 1.7, 200)})
    constraints = Constraints(**{"increasing" if sign > 0 else "decreasing": ["a"]})
    result = audit(lambda X: X["a"].abs() - (X["a"].abs() > 1.699), X, constraints)
    assert totals(result)["individual"]["violations"] == 3  # once for each step


def test_finds_a_pair_that_swaps_at_the_far_end_of_the_range():
    X = pd.DataFrame({"a": np.linspace(0, 2.5, 200), "b": np.linspace(1.5, 0, 200)})
    result = audit(lambda X: 2 * X["a"] + X["b"] + (X["b"] > 1.499), X, A_OVER_B)
    assert totals(result)["weak"]["violations"] > 0
    assert totals(result)["strong"]["violations"] > 0


def test_wide_bounds_hide_no_rare_level_of_a_count():
    X = pd.DataFrame({"a": [0] * 500 + [1, 2, 3, 4]})
    constraints = Constraints(increasing=["a"], bounds={"a": (0, 1000)})
    result = audit(lambda X: X["a"] - 2 * (X["a"] == 3), X, constraints)
    assert totals(result)["individual"]["violations"] == 1


@pytest.mark.parametrize("pair", [("count", "amount"), ("amount", "count")])
def test_a_count_paired_with_an_amount_stays_whole(pair):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"count": rng.integers(0, 5, 99), "amount": rng.uniform(0, 9, 99)})

    def weighing(first, second):
        def score(X):
            assert X["count"].dtype == "int64"
            return first * X[pair[0]] + second * X[pair[1]]

        return audit(score, X, Constraints(strong=[pair]))

    assert broken_kinds(weighing(1, 1)) == set()
    assert broken_kinds(weighing(1, 1.01)) == {"weak", "strong"}


def test_an_ordered_category_steps_from_level_to_level():
    grade = pd.CategoricalDtype(["low", "middle", "high"], ordered=True)
    X = pd.DataFrame({"grade": pd.Series(["high", None, "low"], dtype=grade), "b": [0, 1, 2]})

    def score(X):
        assert X["grade"].dtype == grade
        return X["b"] + (X["grade"] == "middle")

    result = audit(score, X, Constraints(increasing=["grade", "b"]), rows=X.astype({"grade": str}))
    assert totals(result)["individual"] == {"violations": 3, "checks": 6 + 6}
    assert [str(example) for example in result.counterexamples] == [
        "A case with grade = high scores 1 lower than the same case with grade = middle."
    ]


@pytest.mark.parametrize("dtype", ["Int8", "UInt64", "Float32", "boolean", "int64[pyarrow]"])
def test_nullable_types_give_the_table_of_plain_ones(dtype):
    X = pd.DataFrame({"a": [0, 1, None, 1], "b": [1, 0, 1, 1], "c": [0, None, 1, 1]})
    plain, nullable = (
        audit(lambda X: X["a"].fillna(0) + 2 * X["b"], table, A_OVER_B)
        for table in (X, X.astype(dtype))
    )
    assert plain.violations > 0
    pd.testing.assert_frame_equal(plain.table, nullable.table)


def test_rounding_in_huge_scores_is_no_violation():
    X = pd.DataFrame(np.random.default_rng(0).uniform(0, 1e12, (200, 2)), columns=["a", "b"])
    assert audit(lambda X: X["a"] + X["b"], X, A_OVER_B).violations == 0
    assert audit(lambda X: X["a"] + (1 + 1e-9) * X["b"], X, A_OVER_B).violations > 0


def broken_pairs(result):
    return {(found.kind, found.feature, found.over) for found in result.counterexamples}


@pytest.mark.parametrize("middle", [[0, 0], [0, 1e-9], [0, 0.5]])
def test_a_chain_is_checked_across_a_feature_with_no_room(middle):
    X = pd.DataFrame({"a": [0, 4], "b": middle, "c": [0, 4]})
    result = audit(lambda X: X["a"] + 3 * X["c"], X, Constraints(strong=[list("abc")]))
    assert ("strong", "a", "c") in broken_pairs(result)


def test_a_chain_is_checked_across_a_feature_of_coarser_steps():
    """Every whole step in a gains 2, so neither link breaks. Half a step may gain nothing."""
    X = pd.DataFrame({"a": [0, 4.5], "b": [0, 4], "c": [0, 4.5]})
    chain = Constraints(strong=[list("abc")])
    result = audit(lambda X: 2 * np.floor(X["a"] + 1e-9) + X["b"] + X["c"], X, chain)
    assert {pair[1:] for pair in broken_pairs(result)} == {("a", "c")}


@pytest.mark.parametrize("absent", [np.nan, -9])
def test_a_chain_is_checked_where_its_middle_is_missing_or_a_code(absent):
    X = pd.DataFrame({"a": [0, 4, 1], "b": [0, 4, absent], "c": [0, 4, 1]})

    def score(X):
        return np.where(X["b"] >= 0, X @ [3, 2, 1], X["a"] + 3 * X["c"])

    result = audit(score, X, Constraints(strong=[list("abc")]), special_values=[-9])
    assert {pair[1:] for pair in broken_pairs(result)} == {("a", "c")}


def test_a_weak_chain_is_checked_end_to_end():
    X = pd.DataFrame({"a": [0, 3], "b": [10, 13], "c": [0, 3]})
    result = audit(lambda X: X @ [1, 2, 3], X, Constraints(weak=[list("abc")]))
    assert broken_pairs(result) == {("weak", "a", "c")}


def test_a_long_chain_is_checked_across_a_long_constant_stretch():
    X = np.zeros((3, 150))
    X[1, [0, 1, 148, 149]] = 2
    X[2] = np.nan
    chain = Constraints(weak=[[f"x{j}" for j in range(150)]])
    result = audit(lambda X: np.nansum(X[:, [0, 1, 148, 148]], axis=1), X, chain, budget=500)
    assert ("weak", "x1", "x148") in broken_pairs(result)


@pytest.mark.parametrize("kind", ["weak", "strong"])
@pytest.mark.parametrize("pair", [("count", "share"), ("share", "count")])
def test_a_count_takes_the_steps_of_a_partner_with_no_room_for_a_whole_one(kind, pair):
    X, constraints = (
        pd.DataFrame({"count": [0, 4], "share": [0, 0.3]}),
        Constraints(**{kind: [pair]}),
    )
    assert audit(lambda X: X[pair[0]] + X[pair[1]], X, constraints).violations == 0
    assert kind in broken_kinds(audit(lambda X: X[pair[0]] + 2 * X[pair[1]], X, constraints))


def test_a_weak_pair_is_checked_on_a_short_diagonal_and_by_long_steps():
    weak = Constraints(weak=[("a", "b")])
    X = pd.DataFrame({"a": [0, 100.001], "b": [100, 200.5]})
    assert broken_kinds(audit(lambda X: X @ [1, 2], X, weak)) == {"weak"}
    X = pd.DataFrame({"a": [0, 9.5], "b": [0, 9.5]})
    far = audit(lambda X: X @ [2, 1] + (X["b"] - X["a"] > 4) * 9, X, weak)
    assert ("weak", "a", "b") in broken_pairs(far)


def test_adjacent_floats_are_compared_and_a_swallowed_step_is_no_check():
    X = pd.DataFrame({"a": [0.1, np.nextafter(0.1, 1)]})
    result = audit(lambda X: -1.0 * (X["a"] > 0.1), X, Constraints(["a"]))
    assert result.table["checks"].tolist() == result.table["violations"].tolist()
    assert result.violations > 0
    X = pd.DataFrame({"a": [1e15, 1e15 + 0.5], "b": [0, 0.5]})
    assert audit(lambda X: (X["a"] - 1e15) + X["b"], X, A_OVER_B).violations == 0


def test_a_small_grid_leaves_its_budget_to_a_large_one():
    X, constraints = full_grid(a=2, b=40), Constraints(strong=[("a", "b")])
    result = audit(lambda X: X["a"], X, constraints, budget=40 + 78)
    assert totals(result)["individual"]["checks"] == 40 + 78


@pytest.mark.parametrize(("dtype", "code"), [("int64", 98), ("Int16", -9), ("float32", 999.99)])
def test_a_code_is_never_stepped_and_widens_no_range_but_is_a_context(dtype, code):
    X = pd.DataFrame({"a": [0, 3, code], "b": [0, 3, 1], "c": [1, code, 2]}, dtype=dtype)

    def ordinary(X):
        assert ((X["a"] == code) | X["a"].between(0, 3)).all()
        return np.where(X["a"] == code, -50, 2 * X["a"]) + X["b"]

    assert audit(ordinary, X, A_OVER_B, special_values=[code]).violations == 0
    for name in "ac":

        def turned(X, name=name):
            return ordinary(X) - 2 * X["b"] * ~X[name].between(0, 3)

        result = audit(turned, X, A_OVER_B, special_values={"a": [code], "c": [code]})
        assert broken_pairs(result) == {("individual", "b", None)}
        assert result.rows_affected["individual"] == (1 / 3 if name == "a" else 0)


@pytest.mark.parametrize("high", [9, 900])
def test_a_code_inside_the_range_is_stepped_across(high):
    X, rising = pd.DataFrame({"a": range(high)}), Constraints(["a"])
    assert not audit(lambda X: X["a"] * (X["a"] != 5), X, rising, special_values=[5]).violations
    result = audit(lambda X: X["a"] - 3 * (X["a"] > 5), X, rising, special_values=[5])
    assert (result.counterexamples[0].lower, result.counterexamples[0].higher) == (
        {"a": 4},
        {"a": 6},
    )


def test_the_model_gets_the_kind_of_table_that_the_audit_got():
    X = full_grid(a=3, b=3).assign(town="Genève")
    expected = audit(lambda X: X["a"] + 2 * X["b"], X, A_OVER_B)
    polars = pl.from_pandas(X)
    found = audit(lambda X: X.select(pl.col("a") + 2 * pl.col("b")), polars, A_OVER_B, rows=polars)
    assert found.table.equals(expected.table)
    assert found.counterexamples == expected.counterexamples
    numbered, pair = X.set_axis([7, 0, 3], axis=1), Constraints(strong=[("x0", "x1")])
    found = audit(lambda X: X[7] + 2 * X[0], numbered, pair, rows=numbered[[3, 0, 7]])
    assert found.table["violations"].equals(expected.table["violations"])
