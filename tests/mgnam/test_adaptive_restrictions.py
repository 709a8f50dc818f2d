"""`shapes`, `caps` and `forbid`, in fits and in blends, held against the scores themselves."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import mgnam
from mgnam import Constraints, InputError, MGNAMRegressor
from mgnam.estimators.blending import blended, fit_part
from mgnam.model.restrictions import SHAPES

SLACK = 1e-8


def problem(seed, rows=600):
    """Waves and interactions in every feature, so that no restriction holds by luck."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.random((rows, 4)), columns=list("abcd"))
    y = np.sin(random.uniform(6, 12, 4) * X + random.uniform(0, 6, 4)).sum(axis=1)
    y += 8 * (X.a - 0.5) * (X.b - 0.5) + 8 * (X.c - 0.5) * (X.d - 0.5)
    y += random.normal(0, 0.3, rows)
    return X.mask(random.random(X.shape) < 0.03), y.to_numpy()


def adaptive(constraints=None, **settings):
    return MGNAMRegressor(constraints, structure="adaptive", **settings)


def blend_of(model, X, y):
    parts = [np.arange(len(y)) % 3 != fold for fold in range(3)]
    members = [fit_part(clone(model), part, X, y) for part in parts]
    return members, blended(members, [0.5, 0.3, 0.2], X, np.full(len(y), 1 / len(y)))


def along(model, X, name):
    """Scores over the feature's range, as (contexts, amounts)."""
    amounts = np.linspace(X[name].min(), X[name].max(), 101)
    rows = X[:60].loc[X.index[:60].repeat(101)].assign(**{name: np.tile(amounts, 60)})
    return model.predict(rows).reshape(60, 101)


def has_shape(scores, shape):
    rises, bends = np.diff(scores), np.diff(scores, 2)
    if shape in ("valley", "peak"):
        rises = rises if shape == "valley" else -rises
        falls, climbs = (np.flatnonzero((sign * rises > SLACK).any(0)) for sign in (-1, 1))
        return falls.max(initial=0) <= climbs.min(initial=100)
    is_convex, is_concave = bends.min() > -SLACK, bends.max() < SLACK
    return {"convex": is_convex, "concave": is_concave, "linear": is_convex and is_concave}[shape]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2 * len(SHAPES)))
def test_random_restrictions_hold_in_the_scores_and_are_proved(seed):
    (X, y), shape = problem(seed), SHAPES[seed % len(SHAPES)]
    model = adaptive(
        Constraints(increasing=["b"]),
        shapes={"a": shape},
        caps={"c": (-0.2, 0.3)},
        forbid=[("b", "d")],
        max_order=2 + seed % 2,
    )
    model = model.fit(X, y) if seed < len(SHAPES) else blend_of(model, X, y)[1]
    assert model.certificate_.status == "proved"
    assert {"shape", "cap", "forbid"} <= {finding.kind for finding in model.certificate_.findings}
    assert has_shape(along(model, X, "a"), shape)
    assert np.diff(along(model, X, "b")).min() > -SLACK
    assert np.ptp(along(model, X, "c"), axis=1).max() < 0.5 + SLACK
    assert model.contributions(X)["c"].between(-0.2 - SLACK, 0.3 + SLACK).all()
    assert not any({"b", "d"} <= set(features) for features in model.term_features_)


def test_a_free_fit_has_none_of_the_shapes():
    X, y = problem(0)
    scores = along(adaptive().fit(X, y), X, "a")
    assert not any(has_shape(scores, shape) for shape in SHAPES)


@pytest.mark.parametrize(("shape", "sign"), [("valley", 1), ("convex", 1), ("concave", -1)])
def test_a_true_shape_costs_nothing(shape, sign):
    X = problem(0)[0].fillna(0.5)
    y = sign * (X.a - 0.3) ** 2
    assert adaptive(shapes={"a": shape}).fit(X, y).score(X, y) > 0.999


@pytest.mark.parametrize("entry", [("a", "b"), "a"])
def test_only_the_forbidden_interaction_goes(entry):
    terms = adaptive(forbid=[entry]).fit(*problem(0)).terms_
    assert "c + d" in terms
    assert "a + b" not in terms


def test_restrictions_survive_a_file_and_a_refit(tmp_path):
    adaptive(shapes={"a": "peak"}, caps={"c": (-0.2, 0.3)}).fit(*problem(0)).save(tmp_path / "m")
    X, y = problem(1)
    refitted = clone(mgnam.load(tmp_path / "m")).fit(X, y)
    assert has_shape(along(refitted, X, "a"), "peak")
    assert refitted.contributions(X)["c"].max() < 0.3 + SLACK


def test_a_blend_is_one_model_with_bands_that_scores_as_the_mean_of_its_members():
    X, y = problem(0)
    members, blend = blend_of(adaptive(Constraints(["b"])), X, y)
    mean = np.dot([0.5, 0.3, 0.2], [member.predict(X) for member in members])
    assert blend.predict(X) == pytest.approx(mean, abs=1e-9)
    curves = blend.shapes().query("feature2 == ''")
    assert (curves.low < curves.high).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"shapes": {"e": "peak"}}, "not a feature"),
        ({"shapes": {"kind": "peak"}}, "no order"),
        ({"caps": {"a": (-1, 1)}}, "in a pair"),
        ({"caps": {"c": (0.1, 1)}}, "below 0"),
        ({"forbid": [("a", "b")]}, "join in one term"),
        ({"forbid": ["c"], "groves": [["c", "d"]]}, "rules out"),
        ({"shapes": {"c": "convex"}, "groves": [["c", "d"]]}, "no interaction"),
    ],
)
def test_a_restriction_that_cannot_be_met_is_refused(settings, message):
    X, y = problem(0, rows=20)
    with pytest.raises(InputError, match=message):
        adaptive(Constraints(strong=[("a", "b")]), **settings).fit(
            X.assign(kind=["x", "y"] * 10), y
        )
