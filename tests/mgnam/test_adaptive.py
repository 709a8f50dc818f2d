"""The adaptive MGNAM, as its users see it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import mgnam
from mgnam import Constraints, MGNAMClassifier, MGNAMRegressor, audit
from mgnam.model.surfaces import SurfaceTerm

RULES = Constraints(increasing=["rate"], decreasing=["income"], strong=[("late_90", "late_30")])


def regressor(constraints=None, **settings):
    return MGNAMRegressor(constraints, structure="adaptive", **settings)


def uniform(seed, rows=2000):
    return pd.DataFrame(np.random.default_rng(seed).random((rows, 5)), columns=list("abcde"))


def noisy(truth, share=0.2):
    return truth + share * np.std(truth) * np.random.default_rng(9).normal(size=len(truth))


def tables(model):
    return [t for t in model.model_.terms if isinstance(t, SurfaceTerm)]


@pytest.fixture(scope="module")
def loans():
    """Interactions with a group, a category and missing values; and labels that oppose the pair."""
    random, rows = np.random.default_rng(0), 3000
    X = pd.DataFrame(
        {
            "rate": random.uniform(0, 2, rows),
            "late_90": random.poisson(0.7, rows).astype(float),
            "late_30": random.poisson(1, rows).astype(float),
            "income": random.lognormal(size=rows),
            "kind": random.choice(["own", "rent", "other"], rows),
        }
    )
    y = X.rate * np.sqrt(X.late_90 + 2 * X.late_30) - np.log(X.income) * (X.kind == "rent")
    unknown = random.random(rows) < 0.15
    y = np.where(unknown, 3 - 2 * X.rate, y)
    X.loc[unknown, "income"] = np.nan
    X.loc[::40, "late_90"], X.loc[::55, "late_30"] = 9999, np.nan
    return X, noisy(y)


@pytest.fixture(scope="module")
def model(loans):
    return regressor(RULES, special_values={"late_90": [9999]}).fit(*loans)


@parametrize_with_checks([MGNAMClassifier(structure="adaptive", max_iter=6), regressor(max_iter=6)])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.slow
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("truth", "increasing", "least"),
    [
        (lambda X: np.floor(5 * X.a) ** 2, "a", 0.99),
        (lambda X: np.sin(6 * np.pi * X.a), "b", 0.99),
        (lambda X: X.a * X.b, "ab", 0.99),
        (lambda X: 1.0 * ((X.a > 0.5) ^ (X.b > 0.5)), "c", 0.97),
        (lambda X: np.minimum(X.a, X.b) * X.c, "abc", 0.96),
    ],
    ids=["staircase", "sine", "product", "xor", "three-way"],
)
def test_shapes_that_two_units_miss_are_learned(truth, increasing, least):
    X, new = uniform(0, rows=4000), uniform(1)
    fitted = regressor(Constraints(list(increasing)), max_order=3).fit(X, noisy(truth(X)))
    assert r2_score(truth(new), fitted.predict(new)) > least


def test_a_line_stays_a_line_and_noise_stays_flat():
    X = uniform(0)
    fitted = regressor().fit(X, noisy(3 * X.a, share=1))
    parts = fitted.contributions(X)
    assert fitted.terms_ == list("abcde")
    assert np.corrcoef(parts.a, X.a)[0, 1] > 0.998
    assert parts[list("bcde")].sum(axis=1).var() < 0.01 * (3 * X.a).var()


def test_levels_are_shrunk_by_their_evidence():
    random, rows = np.random.default_rng(0), 12_000
    effects, place = random.normal(size=600), random.integers(600, size=rows)
    X = pd.DataFrame({"place": place, "noise": random.integers(200, size=rows)}).astype(str)
    y = effects[place] + random.normal(size=rows)
    parts = regressor().fit(X, y).contributions(X)
    assert np.corrcoef(parts.place, effects[place])[0, 1] > 0.96
    assert parts.noise.std() < 0.05  # the levels' own means would spread by 0.13


def test_every_constraint_is_proved_and_the_audit_agrees(loans, model):
    assert model.certificate_.everywhere
    found = audit(model.predict, loans[0], RULES, special_values={"late_90": [9999]}, budget=4000)
    assert found.table.checks.min() > 0
    assert found.violations == 0


def test_groups_categories_and_missing_values_interact(loans, model):
    joined = [set(features) for features in model.term_features_]
    for pair in ({"rate", "late_30", "late_90"}, {"income", "kind"}, {"income", "rate"}):
        assert any(pair <= features for features in joined)
    larger = regressor(RULES, special_values={"late_90": [9999]}, max_order=3, max_interactions=40)
    assert larger.fit(*loans).score(*loans) > 0.75


def test_float32_decimals_cannot_turn_a_pair():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(0, 12, (1500, 2)) / 10, columns=["a", "b"], dtype="float32")
    fitted = regressor(Constraints(strong=[("a", "b")])).fit(X, noisy(X.a + 3 * X.b))
    a, b = np.indices((11, 11)).reshape(2, -1)

    def score(a, b):
        return fitted.predict(pd.DataFrame({"a": a / 10, "b": b / 10}, dtype="float32"))

    assert (score(a + 1, b) >= score(a, b + 1) - 1e-5).all()


def test_contributions_add_up_and_are_centred(loans, model):
    parts = model.contributions(loans[0])
    assert np.allclose(parts.sum(axis=1) + model.intercept_, model.predict(loans[0]), atol=1e-10)
    assert np.allclose(parts.mean(), 0, atol=1e-9)


def test_main_effects_are_separated_from_interactions():
    X = uniform(0)
    parts = regressor(Constraints(["a", "b"])).fit(X, noisy(4 * X.a * X.b)).contributions(X)
    assert r2_score(2 * X.a - 1, parts.a) > 0.98
    assert r2_score(4 * (X.a - 0.5) * (X.b - 0.5), parts["a + b"]) > 0.85
    assert (np.diff(parts.a[X.a.argsort()]) >= -1e-12).all()


@pytest.mark.slow
def test_the_user_can_trade_accuracy_for_simplicity():
    X = uniform(0, 1000)
    y = noisy(X.a * X.b * X.c + X.d * X.e / 2)
    orders = {o: {len(t.axes) for t in tables(regressor(max_order=o).fit(X, y))} for o in (1, 2, 3)}
    assert orders == {1: set(), 2: {2}, 3: {2, 3}}
    assert len(tables(regressor(max_interactions=1).fit(X, y))) == 1
    assert regressor(max_interactions=0, groves=[["d", "e"]]).fit(X, y).terms_[5:] == ["d + e"]


def test_each_special_value_keeps_its_own_risk():
    random = np.random.default_rng(0)
    x = random.choice([-9, -8, 0, 1, 2, 3], 9000).astype(float)
    rates = {-9: 0.5, -8: 0.05, 0: 0.1, 1: 0.2, 2: 0.3, 3: 0.4}
    y = random.random(len(x)) < pd.Series(x).map(rates)
    fitted = MGNAMClassifier(Constraints(["x0"]), structure="adaptive", special_values=[-9, -8])
    predicted = fitted.fit(x[:, None], y).predict_proba(np.array([list(rates)]).T)[:, 1]
    assert predicted == pytest.approx(list(rates.values()), abs=0.04)


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
def test_log_link_losses_recover_the_mean(loss):
    X, random = uniform(0, 4000), np.random.default_rng(1)
    log_mean, years = 2 * X.a + 2 * (X.b > 0.5) * (X.c - 0.5), random.uniform(0.5, 2, len(X))
    mean = np.exp(log_mean) * years
    y = 1000 * random.gamma(3, mean / 3) if loss == "gamma" else random.poisson(mean)
    fitted = regressor(Constraints(["a"]), loss=loss).fit(X, y, exposure=years)
    assert np.corrcoef(fitted.predict_score(X), log_mean)[0, 1] > 0.975
    assert fitted.predict(X) @ years == pytest.approx(
        y.sum(), rel=1e-6 if loss == "poisson" else 0.03
    )


def test_a_classifier_finds_xor():
    X, new = uniform(0), uniform(1)
    fitted = MGNAMClassifier(structure="adaptive").fit(X, (X.a > 0.5) ^ (X.b > 0.5))
    assert roc_auc_score((new.a > 0.5) ^ (new.b > 0.5), fitted.decision_function(new)) > 0.99


def test_it_says_when_it_was_cut_short(loans, model):
    with pytest.warns(ConvergenceWarning, match="`max_iter`"):
        assert not regressor(RULES, max_iter=2).fit(*loans).converged_
    assert model.converged_


def test_a_small_difference_between_near_copies_of_a_feature_is_found():
    X = uniform(0).assign(b=lambda X: X.a + X.b / 8)[["a", "b"]]
    y = noisy(X.b - X.a)
    assert regressor(max_order=1).fit(X, y).score(X, y) > 0.9


def test_threads_units_and_the_scale_of_weights_change_nothing():
    X = uniform(0, 600)
    y = noisy(X.a * X.b)
    plain = regressor().fit(X, y).predict(X)
    assert np.array_equal(regressor(threads=2).fit(X, y).predict(X), plain)
    assert np.allclose(regressor().fit(X, y * 2**-40).predict(X) * 2**40, plain, atol=1e-5)
    assert np.allclose(regressor().fit(X, y, np.full(600, 1 / 600)).predict(X), plain)


def test_a_file_and_a_pickle_score_alike(loans, model, tmp_path):
    X = loans[0][:200].assign(kind=lambda X: X.kind.mask(X.index < 5, "new").mask(X.index > 195))
    model.save(tmp_path / "model.json")
    loaded, expected = mgnam.load(tmp_path / "model.json"), model.predict(X)
    assert loaded.certificate_.everywhere
    assert np.array_equal(loaded.predict(X), expected)
    assert loaded.contributions(X).equals(model.contributions(X))
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(X), expected)


def test_every_term_is_plotted(model):
    assert {panel.get_title() for panel in model.plot_shapes().axes} == set(model.terms_)
    assert set(model.shapes().term) == set(model.terms_)


@pytest.mark.slow
@pytest.mark.parametrize(
    "column",
    [[0.0], [np.nan], [1.0, np.nan], [1.0, 1 + 2**-52], [-1e100, 0, 1e100], ["a"], ["a", None]],
    ids=str,
)
@pytest.mark.parametrize("rows", [2, 300])
@pytest.mark.filterwarnings("error")
def test_degenerate_columns_and_targets_are_fitted(column, rows):
    X = pd.DataFrame({"odd": (column * rows)[:rows], "x": np.linspace(0, 1, rows)})
    assert regressor(Constraints(["x"])).fit(X, X.x).score(X, X.x) > (0.99 if rows > 2 else 0)
    assert regressor().fit(X[["odd"]], np.full(rows, 7.0)).predict(X[["odd"]]) == pytest.approx(7)


def test_copies_of_a_column_share_its_curve():
    X = uniform(0)[["a"] * 10].set_axis(list("abcdefghij"), axis=1)
    truth = np.sin(4 * np.pi * X.a)
    assert r2_score(truth, regressor().fit(X, noisy(truth, share=0.5)).predict(X)) > 0.95


def test_the_seed_changes_nothing():
    X = uniform(0, 300)
    first, second = (regressor(random_state=seed).fit(X, noisy(X.a * X.b)) for seed in (0, 1))
    assert first.model_.terms == second.model_.terms


def test_a_slight_table_needs_more_evidence_unless_accuracy_comes_first():
    X = uniform(0, 6000)
    y = 5 * X.a + 0.6 * (X.b - 0.5) * (X.c - 0.5) + np.random.default_rng(1).normal(size=len(X))
    assert regressor().fit(X, y).terms_[5:] == []
    assert "b + c" in regressor(max_interactions=15).fit(X, y).terms_


def test_a_step_stays_sharp_and_a_table_makes_no_jump():
    X = uniform(0)
    fitted = regressor().fit(X, noisy((X.a > 0.4) + 4 * X.b * X.c))
    path = pd.DataFrame(0.9, range(1001), X.columns)
    along_a, along_b = (fitted.predict(path.assign(**{n: path.index / 1000})) for n in "ab")
    assert along_a[410] - along_a[390] > 0.9
    assert np.abs(np.diff(along_b)).max() < 0.01


def test_a_few_rows_without_a_claim_earn_no_great_discount():
    random = np.random.default_rng(0)
    age = np.append(random.binomial(24, 0.35, 20_000), random.integers(25, 48, 49)).astype(float)
    claims = random.poisson(0.1, len(age)) * (age < 25)
    twenty, oldest = regressor(loss="poisson").fit(age[:, None], claims).predict([[20], [47]])
    assert oldest / twenty > 0.5


@pytest.mark.slow
def test_bands_cover_an_additive_truth_which_gets_no_table():
    truths = {"a": lambda x: 1.5 * x, "b": lambda x: np.sin(6 * x) / 2, "c": lambda x: 3 * x * x}
    covered, with_tables = [], 0
    for seed in range(20):
        X = uniform(seed, 1000)
        noise = np.random.default_rng(100 + seed).normal(size=len(X))
        fitted = regressor().fit(X, noise + sum(truth(X[name]) for name, truth in truths.items()))
        with_tables += bool(tables(fitted))
        for name, curve in fitted.shapes().groupby("term"):
            if truth := truths.get(name):
                centred = truth(curve.x) - truth(X[name]).mean()
                covered.append(centred.between(curve.low, curve.high).mean())
    assert 0.9 < np.mean(covered) < 0.99
    assert with_tables < 2
