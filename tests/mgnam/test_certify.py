from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

from mgnam import Constraints, DominanceSums, InputError, MGNAMRegressor, audit, certify
from mgnam.importers.columns import Clip, Feature
from mgnam.importers.forms import Plain, Table, Tables, Weights, last_rounding_to
from mgnam.importers.inputs import Outside
from mgnam.importers.models import read_model

PAIR = Constraints(strong=[("a", "b")])
UP = Constraints(increasing=["a"])
TREES = {"n_estimators": 8, "verbose": -1, "n_jobs": 1}
slow = pytest.mark.slow  # these load the compiled search


@pytest.fixture(scope="module")
def table():
    """The labels oppose the pair."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 5, (600, 2)), columns=["a", "b"])
    X["z"] = rng.normal(size=600).round(1)
    return X, X.a + 3 * X.b + np.sin(X.z) + rng.normal(size=600) / 3 + 3


def rescored(score, example):
    return -np.diff(score(pd.DataFrame([example.lower, example.higher])))[0]


def test_a_monotone_booster_is_proved_everywhere_without_a_search(table):
    model = lightgbm.LGBMRegressor(monotone_constraints=[1, 0, 0], **TREES).fit(*table)
    certificate = certify(model, UP, table[0], time_limit=0)
    assert certificate.everywhere
    assert certificate.findings[0].worst_gap == 0


def test_sums_pass_on_the_proof_to_pairs(table):
    booster = xgboost.XGBRegressor(n_estimators=8, monotone_constraints=(1, 1, 0), n_jobs=1)
    model = make_pipeline(DominanceSums(PAIR), booster).fit(*table)
    assert certify(model, PAIR, table[0], time_limit=0).everywhere


@slow
def test_a_free_booster_on_sums_has_its_exact_gap(table):
    X, y = table
    model = make_pipeline(DominanceSums(PAIR), lightgbm.LGBMRegressor(**TREES)).fit(
        X[["a", "b"]], y
    )
    scores = model.predict(pd.DataFrame(np.ndindex(5, 5), columns=["a", "b"])).reshape(5, 5)
    pair = certify(model, PAIR, X[["a", "b"]]).findings[-1]
    assert (
        pair.worst_gap == pair.gap_bound == pytest.approx((scores[:4, 1:] - scores[1:, :4]).max())
    )


@slow
def test_a_drop_in_a_corner_that_probing_misses_is_found():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(size=(3000, 5)), columns=list("abcde"))
    corner = (X > 0.6).all(axis=1) & (X.a > 0.8)
    model = lightgbm.LGBMRegressor(
        learning_rate=1, min_child_samples=1, **TREES | {"n_estimators": 1}
    )
    model.fit(X, -20.0 * corner)
    elsewhere = X[~(X[list("bcde")] > 0.55).all(axis=1)]
    assert audit(model.predict, elsewhere, UP).violations == 0
    example = certify(model, UP, elsewhere).counterexample
    assert example.gap == rescored(model.predict, example) == pytest.approx(20)


@slow
def test_lightgbms_advanced_mode_is_refuted():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1000, 3)), columns=["a", "b", "z"])
    y = X.a + X.b * X.z + rng.normal(size=1000)
    X = X.mask(rng.random(X.shape) < 0.2)
    up, statuses = Constraints(increasing=["a", "b"]), {}
    for method in ("basic", "advanced"):
        settings = {"monotone_constraints": [1, 1, 0], "monotone_constraints_method": method}
        model = lightgbm.LGBMRegressor(**TREES | settings | {"n_estimators": 30}).fit(X, y)
        certificate = certify(model, up, X)
        statuses[method] = certificate.status
    assert statuses == {"basic": "proved", "advanced": "refuted"}
    assert rescored(model.predict, certificate.counterexample) > 1e-6


@slow
def test_an_implied_pair_is_checked_across_a_constant_feature(table):
    X = table[0].assign(z=0)
    chain = Constraints(strong=[("a", "z", "b")])
    example = certify(lightgbm.LGBMRegressor(**TREES).fit(X, table[1]), chain, X).counterexample
    assert (example.feature, example.over) == ("a", "b")


def test_without_time_the_verdict_is_unknown_with_a_true_bound(table):
    model = lightgbm.LGBMRegressor(**TREES).fit(*table)
    certificate = certify(model, PAIR, table[0], time_limit=0)
    assert certificate.status == "unknown"
    assert "time limit" in certificate.notes[-1]
    probed = audit(model.predict, table[0], PAIR).table["worst_gap"].max()
    assert 0 < probed <= certificate.findings[-1].gap_bound < np.inf


@slow
@pytest.mark.parametrize("file", ["m.json", "m.ubj", "m.txt", "m.cbm", "cat.json"])
def test_a_file_gets_the_verdict_of_its_model(table, tmp_path, file):
    X, y = (
        table[0].assign(g=pd.Categorical(np.where(table[0].z > 0, "Öl", "Zürich"))),
        table[1] > 11,
    )
    path = str(tmp_path / file)
    if file == "m.txt":
        model = lightgbm.LGBMClassifier(**TREES).fit(X, y)
        model.booster_.save_model(path)
    elif file in ("m.json", "m.ubj"):
        model = xgboost.XGBClassifier(n_estimators=5, enable_categorical=True, n_jobs=1).fit(X, y)
        model.save_model(path)
    else:
        quiet = {"logging_level": "Silent", "allow_writing_files": False, "thread_count": 1}
        model = pytest.importorskip("catboost").CatBoostClassifier(5, cat_features=["g"], **quiet)
        model.fit(X, y).save_model(path, format=file.partition(".")[2])
    loaded, live = (certify(m, PAIR, X[X.columns[::-1]]).counterexample for m in (path, model))
    assert loaded.gap == pytest.approx(live.gap)


@slow
def test_an_ebm_has_its_exact_gap(table):
    glassbox = pytest.importorskip("interpret.glassbox")
    X = table[0].assign(z=table[0].z > 0)
    quick = {"outer_bags": 1, "max_rounds": 40, "smoothing_rounds": 0, "n_jobs": 1}
    model = glassbox.ExplainableBoostingRegressor(interactions=[(0, 1), (1, 2)], **quick)
    model.fit(X, table[1] + X.a * X.b * X.z)
    grid = pd.DataFrame(np.ndindex(5, 5, 2), columns=X.columns).astype(X.dtypes)
    scores = model.predict(grid).reshape(5, 5, 2)
    pair = certify(model, PAIR, X).findings[-1]
    assert (
        pair.worst_gap == pair.gap_bound == pytest.approx((scores[:4, 1:] - scores[1:, :4]).max())
    )


@slow
def test_a_table_that_falls_only_beside_a_missing_value_is_refuted_only_there():
    values = np.array([[0.0, 0, 0], [5, 0, 1], [2, 1, 1]])
    cuts = (np.array([1.0]), np.array([0.5]))
    plain = Plain((Feature("a"), Feature("z")), Tables((Table((0, 1), cuts, values),)))
    X = pd.DataFrame({"a": [0, 1, 1], "z": [0, 1, np.nan]})
    assert certify(plain, UP, X).counterexample.gap == 3
    complete = certify(plain, UP, X.dropna())
    assert (complete.status, complete.everywhere) == ("proved", False)


@pytest.mark.parametrize("kind", [LinearRegression, PoissonRegressor, LogisticRegression])
def test_a_linear_models_gap_is_the_difference_of_its_weights(table, kind):
    X, y = table
    model = kind().fit(X, y > 11 if kind is LogisticRegression else y)
    a, b, _ = np.ravel(model.coef_)
    assert certify(model, PAIR, X).counterexample.gap == pytest.approx(b - a)
    assert certify(model, Constraints(strong=[("b", "a")]), X).everywhere
    assert certify(model, PAIR, X + 0.5).counterexample.gap == pytest.approx(4 * (b - a))


def test_a_cap_breaks_a_pair_only_beyond_it():
    columns = (Clip(Feature("a"), 0, 2.5), Feature("b"))
    plain = Plain(columns, Weights(np.array([3.0, 1]), np.zeros(2)))
    X = pd.DataFrame({"a": [0, 4.5], "b": [0, 9.5]})
    assert certify(plain, PAIR, X).counterexample.gap == 2
    assert (
        certify(plain, Constraints(strong=[("a", "b")], bounds={"a": (0, 2)}), X).status == "proved"
    )


def test_a_tiny_target_does_not_hide_under_the_tolerance(table):
    model = LinearRegression().fit(table[0], 1e-9 * table[1])
    assert certify(model, PAIR, table[0]).status == "refuted"


def test_our_own_estimator_is_put_to_other_constraints(table):
    model = MGNAMRegressor(Constraints(increasing=["a", "b"]), random_state=0).fit(*table)
    assert certify(model, UP, table[0]).status == "proved"
    assert certify(model, PAIR, table[0]).status == "refuted"
    assert certify(model, UP, table[0], special_values=[4]).status == "unknown"


@slow
@pytest.mark.parametrize("monotonicity", ["increasing", "none"])
def test_a_lattice_is_proved_or_refuted(table, monotonicity):
    tfl = pytest.importorskip("tensorflow_lattice")
    features = [
        tfl.configs.FeatureConfig(name, monotonicity=own, pwl_calibration_input_keypoints=[0, 2, 4])
        for name, own in (("b", "none"), ("a", monotonicity))
    ]
    config = tfl.configs.CalibratedLatticeConfig(features, output_initialization=[0, 1])
    model = tfl.premade.CalibratedLattice(config)
    if monotonicity == "none":
        model.layers[-1].kernel.assign([[0], [1], [0.5], [0.25]])
    certificate = certify(model, UP, table[0])
    assert certificate.status == ("refuted" if monotonicity == "none" else "proved")
    if example := certificate.counterexample:
        assert (example.lower["b"], example.gap) == (4, pytest.approx(0.25 / 4))


def test_a_form_that_differs_from_its_library_gives_no_verdict(table):
    X = table[0]
    honest = read_model(
        lightgbm.LGBMRegressor(monotone_constraints=[1, 0, 0], **TREES).fit(*table), X
    )
    plain = honest.plain()
    shifted = replace(plain, body=replace(plain.body, threshold=plain.body.threshold + 1e-9))
    certificate = certify(Outside(honest.score, lambda: shifted), UP, X)
    assert certificate.status == "unknown"
    assert "differs from its own scores" in certificate.notes[0]


def test_float32_thresholds_send_every_float64_the_same_way():
    singles = np.float32([0.1, -0.3, 1, 16777217, 0, 1.0000001])
    last = last_rounding_to(singles)
    assert (last.astype(np.float32) == singles).all()
    assert (np.nextafter(last, np.inf).astype(np.float32) > singles).all()


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (KNeighborsRegressor(), "no prover for a KNeighborsRegressor"),
        (make_pipeline(Normalizer(), LinearRegression()), "pipeline with a Normalizer"),
        (HistGradientBoostingClassifier(max_iter=1), "several scores"),
        (lightgbm.LGBMRegressor(linear_tree=True, **TREES), "linear leaves"),
    ],
)
def test_anything_else_is_unknown_with_the_reason(table, model, reason):
    certificate = certify(model.fit(table[0], table[0].b % 3), PAIR, table[0])
    assert [finding.status for finding in certificate.findings] == ["unknown"] * 3
    assert reason in str(certificate)


def test_bad_input_is_refused(table):
    X, model = table[0], LinearRegression().fit(*table)
    for arguments, message in [
        ((LinearRegression(), UP, X), "not fitted"),
        ((model, X, UP), "in that order"),
        ((model, UP, X.drop(columns="z")), "takes 'z'"),
        ((model, UP, X.head(0)), "at least one row"),
        ((model, Constraints(increasing=["A"]), X), "Did you mean 'a'"),
        ((model, UP, X, -1), "time_limit"),
        (("absent.json", UP, X), "Cannot read"),
    ]:
        with pytest.raises(InputError, match=message):
            certify(*arguments)
