from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from mgnam.fairness.decisions import DecisionRule
from mgnam.model.losses import loss_named
from mgnam.monitor.accuracy import accuracy, lorenz_gini
from mgnam.monitor.baseline import summarize
from mgnam.monitor.checks import CHANCE, Limits, Monitor
from mgnam.monitor.rows import Outcomes, ScoredRows
from mgnam.monitor.stability import population_stability
from mgnam.monitor.validation import cutoff_table, term_stability, validate

LOG = loss_named("log")


def scored(scores, y=np.nan, weights=1, exposure=1, **columns):
    ones = np.ones(len(scores))
    X = pd.DataFrame(columns, range(len(scores)))
    return ScoredRows(X, scores, weights * ones, y * ones, exposure * ones, pd.DataFrame())


def defaults(random, count, times=1):
    scores = random.normal(-3, 1, count)
    return scored(scores, random.random(count) < times * LOG.mean(scores), u=scores)


def watching(training, loss=LOG, grades=(), domain=None, **settings):
    shared = {"domain": domain or {}, "codes": {}, "grades": grades}
    baseline = summarize(
        loss, training, None, split="random", rule=DecisionRule(), references={}, **shared
    )
    return Monitor(loss, baseline, **shared, **settings)


def breaches(monitor, rows, periods=None):
    checks = monitor.run(rows, periods)
    return set(checks["check"][checks["breach"]])


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("times", "found"), [(1, set()), (2, {"calibration"}), (0.4, {"calibration"})]
)
def test_a_changed_default_rate_is_a_breach(random, times, found):
    assert breaches(watching(defaults(random, 6000)), defaults(random, 6000, times)) == found


@pytest.mark.parametrize("name", ["poisson", "gamma", "squared"])
def test_counts_and_amounts_that_grow_by_half_are_a_breach(random, name):
    loss = loss_named(name)

    def draw(times):
        means, years = random.uniform(1, 3, 2000), random.uniform(0.1, 2, 2000)
        if name == "poisson":
            y = random.poisson(times * means * years) / years
            return scored(loss.score(means), y, exposure=years)
        return scored(loss.score(means), random.gamma(1, times * means))

    monitor = watching(draw(1), loss)
    assert breaches(monitor, draw(1)) == set()
    assert "calibration" in breaches(monitor, draw(1.5))


def test_a_weighted_sample_stands_for_its_population(random):
    population = defaults(random, 30_000)
    chances = np.where(population.scores > -2.5, 1, 0.1)
    kept = np.flatnonzero(random.random(len(chances)) < chances)
    sample = population.take(kept)
    monitor = watching(replace(sample, weights=1 / chances[kept]))
    assert breaches(monitor, defaults(random, 5000)) == set()
    assert breaches(monitor, replace(sample, weights=1 / chances[kept])) == set()
    assert "feature PSI" in breaches(monitor, sample)


def test_unseen_levels_do_not_hide_among_the_rare_ones(random):
    shops = pd.Series(random.integers(0, 80, 3000)).astype(str)
    training = defaults(random, 3000)
    monitor = watching(replace(training, X=shops.to_frame("shop")), levels={"shop": set(shops)})
    rare = shops.value_counts().index[-12:]
    later = shops.mask(shops.isin(rare), "new " + shops)
    checks = monitor.run(replace(training, X=later.to_frame("shop"))).set_index("check")
    assert checks["value"]["unseen levels"] == pytest.approx(shops.isin(rare).mean())
    assert checks["breach"]["unseen levels"]


def test_new_levels_are_no_breach_where_training_promised_them(random):
    def draw():
        shops = pd.DataFrame({"shop": random.integers(0, 1000, 1000).astype(str)})
        return replace(defaults(random, 1000), X=shops)

    training = draw()
    assert breaches(watching(training, levels={"shop": set(training.X["shop"])}), draw()) == set()


@pytest.mark.parametrize("store", [np.float32, lambda values: values.round(3)])
def test_rounding_raises_no_alarm(random, store):
    values = random.choice([1 / 3, 0.7, 5 / 3], 2000)
    y = random.random(2000) < LOG.mean(values)
    monitor = watching(scored(values, y, x=values), domain={"x": (1 / 3, 5 / 3)})
    stored = store(values).astype(float)
    checks = monitor.run(scored(stored, y, x=stored)).set_index("check")["value"]
    assert checks[["score PSI", "feature PSI", "outside the domain"]].max() < 1e-9


@pytest.mark.slow
def test_periods_share_the_chance_of_a_false_alarm(random):
    monitor = watching(defaults(random, 4000), limits=Limits(max_psi=0))
    usual = random.normal(-3, 1, 200)
    for shift in np.arange(0, 1, 0.005):
        odd = scored(usual + shift, u=usual)
        if (alone := monitor.run(odd).iloc[0])["p_value"] < CHANCE:
            break
    assert alone["breach"]
    assert alone["p_value"] > CHANCE / 4
    scores = np.concatenate([odd.scores, usual, usual, usual])
    checks = monitor.run(scored(scores, u=np.tile(usual, 4)), pd.Series(np.arange(800) // 200))
    first = checks[checks["period"] == 0].iloc[0]
    assert (first["p_value"], first["breach"]) == (alone["p_value"], False)


@pytest.mark.slow
def test_grades_raise_false_alarms_at_their_rate_and_catch_a_doubled_rate(random):
    limits = Limits(grade_alarm_rate=0.1)
    monitor = watching(defaults(random, 60_000), grades=[0.02, 0.05, 0.1], limits=limits)

    def alarms(times):
        checks = monitor.checks(defaults(random, 2000, times))
        return any(check.breach for check in checks if check.check == "grade")

    assert 0.06 < np.mean([alarms(1) for _ in range(300)]) < 0.14
    assert all(alarms(2) for _ in range(10))


def test_the_index_and_the_standard_error_have_their_known_values(random):
    index, chance = population_stability(np.array([5e5, 5e5, 0]), np.array([25e4, 75e4, 0]))
    assert (index, chance) == (pytest.approx(0.25 * np.log(3), rel=1e-4), 0)
    found = []
    for _ in range(200):
        scores = random.normal(size=300)
        rows = Outcomes(scores + random.normal(size=300), scores, np.ones(300))
        found.append(accuracy(loss_named("squared"), rows))
    assert found[-1].value == pytest.approx(r2_score(rows.y, scores))
    spread = np.std([own.value for own in found])
    assert np.mean([own.error for own in found]) == pytest.approx(spread, 0.15)


def test_the_lorenz_gini_follows_exposure_and_keeps_ties_together():
    y, weights = np.array([0.0, 1, 3]), np.array([2.0, 1, 1])
    assert lorenz_gini(y, y, weights) == pytest.approx(1 - 2 * (0.25 * 0.125 + 0.25 * 0.625))
    assert lorenz_gini(y, np.zeros(3), weights) == 0


def test_a_cutoff_has_the_weighted_rates_on_each_side():
    scores = LOG.score(np.array([0.1, 0.2, 0.6, 0.7]))
    rows = Outcomes(np.array([0.0, 1, 0, 1]), scores, np.array([3.0, 1, 1, 4]))
    [line] = [line for line in cutoff_table(LOG, rows, 0.5) if line.cutoff == 0.5]
    assert (line.share_below, line.rate_below, line.rate_above) == pytest.approx((4 / 9, 0.25, 0.8))


def test_the_weakest_segment_is_the_one_that_the_model_misses(random):
    rows = defaults(random, 5000)
    region = pd.Series(random.choice(["north", "south", "east", "west"], 5000))
    y = np.where(region == "west", random.random(5000) < 2 * LOG.mean(rows.scores), rows.y)
    rows = replace(rows, X=rows.X.assign(region=region), y=y)
    found = validate(LOG, rows, {}, [], cutoff=None, grades=(), codes={})
    weakest = found.weakest[0]
    assert (weakest.band, weakest.actual) == ("west", pytest.approx(y[region == "west"].mean()))
    assert weakest.z > found.critical_z


def test_a_term_that_a_refit_lacks_moves_by_its_whole_size():
    step = np.array([-1.0, 1])
    terms = {("a",): step, ("a", "b"): 2 * step}
    pair, single = term_stability(terms, [{("a",): step + 5, ("b", "a"): 2 * step}, {("a",): step}])
    assert (single.importance, single.movement, single.refits) == (1, 0, 2)
    assert (pair.importance, pair.movement, pair.refits) == (2, 1, 1)
