import numpy as np
import pandas as pd
import pytest

from mgnam import Constraints, MGNAMClassifier
from mgnam.errors import InputError, validated
from mgnam.explain.reason_rules import ReasonRules
from mgnam.explain.reasons import reason_frame
from mgnam.explain.scorer import Scorer, describe_frame, undescribed
from mgnam.explain.spelling import spelled
from mgnam.explain.wording import ReasonSettings
from mgnam.model.losses import Link
from mgnam.schema.columns import ColumnSchema


def reasons(score, rows, count=4, favorable=0, labels=None, typical=None):
    """Of a function whose typical row is all zeros."""
    X = pd.DataFrame(rows)
    features, columns = describe_frame(X)
    scorer = Scorer.of_function(lambda X: np.asarray(score(X), float), features)
    scorer = scorer.with_typical(dict.fromkeys(X, 0) | (typical or {}))
    rules = ReasonRules.plain(list(X), favorable, Link.LOGIT, labels or {})
    return reason_frame(scorer, columns, X, rules, count)


def named(frame):
    return [row.dropna().tolist() for _, row in frame.filter(regex=r"^reason_\d+$").iterrows()]


def test_reasons_are_the_adverse_features_from_the_largest_down():
    found = reasons(
        lambda X: X.a + 2 * X.b - X.c, {"a": [1, 3, -1], "b": [1, 1, 0], "c": [1, -4, 0]}
    )
    assert named(found) == [["b", "a"], ["c", "a", "b"], []]
    assert found.filter(like="_effect").iloc[1].tolist()[:3] == [4, 3, 2]
    assert found.iloc[2].isna().all()


def test_where_a_high_score_is_wanted_the_reasons_are_what_lowers_it():
    rows = {"a": [1], "b": [-2]}
    assert named(reasons(lambda X: X.a + X.b, rows, favorable=0)) == [["a"]]
    found = reasons(lambda X: X.a + X.b, rows, favorable=1)
    assert (named(found), found["reason_1_effect"][0]) == ([["b"]], 2)


def test_an_effect_must_pass_the_least_one_and_ties_go_by_position():
    rows = {"a": [0.01, 0.011], "b": [0.3, 0.1 + 0.2], "c": [0.1 + 0.2, 0.3]}
    assert named(reasons(lambda X: X.sum(axis=1), rows)) == [["b", "c"], ["b", "c", "a"]]


def test_a_feature_that_harms_others_is_no_reason_where_it_helps_this_row():
    assert named(reasons(lambda X: X.a + X.b - 2 * X.a * X.b, {"a": [1], "b": [0.6]})) == [
        ["a + b"]
    ]
    assert named(reasons(lambda X: X.a * (1 - X.b) + X.c, {"a": [1], "b": [2], "c": [1]})) == [
        ["c"]
    ]


@pytest.mark.parametrize("favorable", [0, 1])
def test_features_that_mask_each_other_make_one_reason(favorable):
    def score(X):
        return (np.minimum(X.a + 2 * X.b + X.c, 2) - X.d) * (-1 if favorable else 1)

    rows = {"a": [1, 1, 1], "b": [0, 1, 1], "c": [0, 1, 1], "d": [0, 1, -1]}
    found = reasons(score, rows, favorable=favorable, labels={"a": "Late"})
    assert named(found) == [["Late: 1"], ["Late: 1 + b: 1 + c: 1"], ["d: -1"]]
    assert found.loc[1, ["reason_1_effect", "reason_1_feature"]].tolist() == [2, "b"]


def test_values_are_spelled_as_the_record_has_them():
    plan = pd.Categorical(["Saver 2.0", "Saver 2", None, "Saver 2"])
    rows = {"plan": plan, "debt": [12_345_678_901.0, 2.5, 3.0, np.nan]}
    found = reasons(
        lambda X: 2 * (X.plan != "Saver 2") + (X.debt != 0), rows, typical={"plan": "Saver 2"}
    )
    assert found["reason_1_value"].tolist() == ["Saver 2.0", "2.5", "missing", "missing"]
    assert found["reason_2_value"].dropna().tolist() == ["12345678901", "3"]


@pytest.fixture(scope="module")
def loans():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.poisson(0.5, (1500, 2)), columns=["late_90", "late_30"])
    X = X.assign(debt=random.normal(size=1500), use=random.normal(size=1500))
    X["region"] = random.choice(["north", "south", "west"], 1500, p=[0.5, 0.3, 0.2])
    risk = np.minimum(2 * X.late_90 + X.late_30, 2) + 2 * X.debt * X.use + (X.region == "west")
    constraints = Constraints(strong=[("late_90", "late_30")])
    model = MGNAMClassifier(constraints, structure="adaptive", random_state=0)
    return model.fit(X, risk + random.logistic(size=1500) > 1.5), X.set_axis(X.index + 7)


def test_an_estimators_reasons_are_true_of_its_own_scores(loans):
    model, X = loans
    assert any(len(term) > 1 and "debt" in term for term in model.term_features_)
    typical = {name: X[name].sort_values().iloc[749] for name in X} | {"region": "north"}
    scores = model.predict_score(X)
    falls = pd.DataFrame(
        {name: scores - model.predict_score(X.assign(**{name: typical[name]})) for name in X},
        X.index,
    )
    found = model.reasons(X, 1, favorable=0)
    single = falls.max(axis=1) > 0.0101
    assert found["reason_1"][single].tolist() == falls.idxmax(axis=1)[single].tolist()
    assert np.allclose(found["reason_1_effect"][single], falls.max(axis=1)[single], atol=1e-6)


def test_an_estimator_takes_one_row_no_rows_and_an_unseen_level(loans):
    model, X = loans
    row = {"late_90": 2, "late_30": 0, "debt": 0, "use": 0, "region": "moon"}
    found = model.reasons(row, 6, favorable=0).iloc[0]
    assert found[["reason_1", "reason_1_value"]].tolist() == ["late_90", "2"]
    assert "moon" in found.filter(like="_value").tolist()
    assert model.reasons(X[:0], 2, favorable=0).shape == (0, 8)
    assert model.reasons(X, 0, favorable=0).shape == (len(X), 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "which outcome a person wants"),
        ({"favorable": "good"}, "0 or 1"),
        ({"favorable": 0, "count": -1}, "between 0 and 100"),
        ({"favorable": 0, "count": 1.5}, "between 0 and 100"),
    ],
)
def test_reasons_wait_for_a_direction_and_a_count(loans, arguments, message):
    model, X = loans
    with pytest.raises(InputError, match=message):
        model.reasons(X, **arguments)


def test_numbers_have_fifteen_digits_and_a_written_unit_stays():
    random = np.random.default_rng(0)
    numbers = random.normal(size=500) * 10.0 ** random.integers(-9, 18, 500)
    numbers = np.append(numbers, [0.1 + 0.2, 0.0, 36, 1e-4, 999_999_999.999_999_9])
    found = reasons(lambda X: X.a != 1, {"a": numbers}, 1, typical={"a": 1})
    assert found["reason_1_value"].tolist() == [f"{number:.15g}" for number in numbers]
    cells, held = pd.Series(["$1,200", "36.50", "n/a"]), np.array([1200, 36.5, np.nan])
    texts = spelled(undescribed("a", None), held, cells, np.arange(3))
    assert texts.to_pylist() == ["$1,200", "36.5", "missing"]


COLUMNS = [
    ColumnSchema(name="late", special_values=[-9, -8]),
    ColumnSchema(name="debt", special_values=[-9]),
    ColumnSchema(name="slow"),
]
HISTORY = {"R1": {"wording": "Late payments", "features": ["late", "slow"]}}


def worded(score, rows, **settings):
    X = pd.DataFrame(rows, columns=["late", "debt", "slow"], dtype=float)
    features, columns = describe_frame(X)
    scorer = Scorer.of_function(score, features).with_typical(dict.fromkeys(X, 0))
    return reason_frame(
        scorer,
        columns,
        X,
        validated(ReasonSettings, settings, "`{}`".format).rules(COLUMNS, 0, Link.LOGIT),
        2,
    )


def test_a_group_is_one_reason_with_its_code_and_its_leading_feature():
    rows = [[1, 3, 3], [0.5, 0, 0.25], [5, 0, 9], [1, 0, -2]]
    found = worded(lambda X: np.minimum(X.late + X.slow, 4) + X.debt, rows, groups=HISTORY)
    assert named(found) == [["Late payments", "debt"], ["Late payments"], ["Late payments"], []]
    assert found["reason_1_effect"].tolist()[:3] == [4, 0.75, 4]
    assert found["reason_1_feature"].tolist()[:2] == ["slow", "late"]
    assert found["reason_1_code"].dropna().tolist() == ["R1"] * 3
    assert found["reason_2_code"].isna().all()


def test_a_worded_value_never_shows_its_code():
    values = {"late": {-9: "no history"}, -9: "no credit file", "missing": "not given"}
    rows = [[-9, 0, 0], [0, -9, 0], [0, 0, np.nan], [-8, 0, 0], [0, 0, -9]]
    found = worded(lambda X: (X != 0).sum(axis=1), rows, groups=HISTORY, values=values)
    assert found["reason_1"].tolist() == [
        "Late payments: no history",
        "debt: no credit file",
        "Late payments: not given",
        "Late payments",
        "Late payments",
    ]
    assert found["reason_1_value"].tolist() == [
        "no history",
        "no credit file",
        "not given",
        "-8",
        "-9",
    ]


def test_the_least_effect_can_be_stated():
    found = worded(lambda X: X.sum(axis=1), [[0.6, 0.4, 0]], least_effect=0.5)
    assert named(found) == [["late"]]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"groups": {"R1": {"wording": "A", "features": ["latee"]}}}, "Did you mean 'late'"),
        ({"groups": HISTORY | {"R2": HISTORY["R1"]}}, "under both R1 and R2"),
        ({"groups": {"R1": {"wording": " ", "features": ["late"]}}}, "groups.R1.wording"),
        ({"groups": {"R1": {"wording": "A", "features": []}}}, "groups.R1.features"),
        ({"values": {"-7": "none"}}, "no special value of any feature"),
        ({"values": {"debt": {"-8": "none"}}}, "no special value of 'debt'"),
        ({"values": {"dept": {"-9": "none"}}}, "Did you mean 'debt'"),
        ({"least_effect": -1}, "least_effect"),
        ({"least": 1}, "`least`"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        validated(ReasonSettings, settings, "`{}`".format).rules(COLUMNS, 0, Link.LOGIT)


@pytest.mark.parametrize("favorable", [0, 1])
def test_a_cutoff_keeps_the_reasons_of_declined_rows_only(loans, favorable):
    model, X = loans
    is_declined = (model.predict_proba(X)[:, 1] >= 0.6) != favorable
    found = model.reasons(X, favorable=favorable, cutoff=0.6, labels={"debt": "Debt"})
    everyone = model.reasons(X, favorable=favorable, labels={"debt": "Debt"})
    assert found[is_declined].equals(everyone[is_declined])
    assert found[~is_declined].isna().all(axis=None)
    assert everyone["reason_1"][~is_declined].str.startswith("Debt: ").any()
    with pytest.raises(InputError, match="between 0 and 1"):
        model.reasons(X, favorable=favorable, cutoff=60)


def test_small_effects_make_a_joint_reason_only_if_together_they_pass_the_least():
    rows = {"a": [0.004, 0.008], "b": [0.004, 0.008]}
    assert named(reasons(lambda X: X.a + X.b, rows)) == [[], ["a + b"]]


def test_a_masked_groups_leading_feature_is_the_one_that_would_weigh_most_alone():
    groups = {"R1": {"wording": "History", "features": ["late", "slow", "debt"]}}
    found = worded(
        lambda X: np.minimum(X.late + 2 * X.slow + X.debt, 2), [[1, 1, 1]], groups=groups
    )
    assert found.loc[0, ["reason_1_effect", "reason_1_feature"]].tolist() == [2, "slow"]


def test_a_prediction_at_the_cutoff_counts_as_positive():
    for favorable, declined in ((0, [False, True, True]), (1, [True, False, False])):
        rules = ReasonSettings().rules(COLUMNS, favorable, Link.LOGIT, cutoff=0.5)
        assert rules.declines(np.array([0.4, 0.5, 0.6])).tolist() == declined
