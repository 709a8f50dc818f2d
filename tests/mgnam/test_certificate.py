"""The certificate agrees with the audit, which shares no code with it."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.exceptions import ConvergenceWarning

from mgnam import (
    Constraints,
    FCNNRegressor,
    MGNAMClassifier,
    MGNAMRegressor,
    MNAMRegressor,
    NAMRegressor,
    OutsideDomainWarning,
    audit,
)
from mgnam.constraints import KINDS, Requirement
from mgnam.model.fitted import FittedModel
from mgnam.model.inputs import Curve, Line
from mgnam.model.losses import loss_named
from mgnam.model.networks import NetworkTerm
from mgnam.schema.reading import read
from mgnam.training.networks.algorithm import algorithm_1
from mgnam.training.networks.groves import Groves
from mgnam.training.networks.layout import Architecture, lay_out
from mgnam.training.networks.settings import SolverSettings
from mgnam.training.networks.trainer import Trainer
from mgnam.training.rows import Rows
from mgnam.verify.networks.boxes import FeatureSpace, UnitSpace, search
from mgnam.verify.networks.slopes import Slope, Units
from mgnam.verify.own_models import prove

NAMES = list("abcde")


def random_problem(seed, rows=250):
    """A random acyclic mix of pairs and directions, on counts, flags and amounts with gaps."""
    random = np.random.default_rng(seed)
    draws = [
        lambda: random.integers(0, random.integers(3, 7), rows),
        lambda: random.integers(0, 2, rows),
        lambda: random.lognormal(size=rows).round(2),
        lambda: random.normal(size=rows) * 3,
    ]
    kinds = random.integers(len(draws), size=len(NAMES) if seed % 2 else 1)
    X = pd.DataFrame({name: draws[random.choice(kinds)]() for name in NAMES}, dtype=float)
    decreasing = [name for name in NAMES if random.random() < 0.3]
    weak, strong = [], []
    for pair in combinations(random.permutation(NAMES).tolist(), 2):
        if random.random() < 0.3:
            alike = (pair[0] in decreasing) == (pair[1] in decreasing)
            (weak if alike and random.random() < 0.6 else strong).append(pair)
    increasing = [name for name in NAMES[:2] if name not in decreasing]
    constraints = Constraints(increasing, decreasing, weak, strong).bounded_by(X)
    # The least important features count most, and every other one runs the wrong way.
    ranked = [name for group in constraints.groups for name in group.features]
    y = sum(
        (rank + 1) * (-1) ** (rank + seed) * np.tanh(X[name] - X[name].mean())
        for rank, name in enumerate(ranked)
    )
    if seed % 3 == 0:
        X = X.mask(random.random(X.shape) < 0.05)
    return X, y + random.normal(size=rows), constraints


def violations(score, X, constraints):
    return audit(score, X, constraints, tolerance=1e-8, contexts=4, budget=2_000).violations


def assert_real(found, score, constraints):
    """The two rows are a comparison that the constraints demand, and it goes the wrong way."""
    rows = pd.DataFrame([found.lower, found.higher])
    lower, higher = score(rows)
    assert lower - higher == pytest.approx(found.gap, abs=1e-12)
    assert found.gap > 1e-9
    moved = {name: found.higher[name] - found.lower[name] for name in rows}
    step = moved.pop(found.feature) * constraints.signs[found.feature]
    assert step > 0
    if found.over:
        assert moved.pop(found.over) * constraints.signs[found.over] == pytest.approx(-step)
    if found.kind == "weak":
        assert found.lower[found.feature] == found.higher[found.over]
    assert not any(moved.values())
    for name in constraints.signs:
        assert rows[name].between(*constraints.bounds[name]).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.slow
def test_penalties_end_in_a_true_proof_against_opposing_labels():
    by_penalty = 0
    for seed in range(12):
        X, y, constraints = random_problem(seed)
        model = MGNAMRegressor(constraints, max_iter=20, random_state=seed).fit(X, y)
        assert model.certificate_.status == "proved"
        assert violations(model.predict, X, constraints) == 0
        by_penalty += model.n_rounds_ > 0 and not model.model_.constructed
    assert by_penalty >= 9  # construction would prove them all, with no penalty at work


@pytest.mark.slow
@pytest.mark.parametrize("seed", [22, 37])
def test_opposing_labels_cost_penalties_no_more_than_construction(seed):
    """From a free first fit alone, these two end as constants."""
    X, y, constraints = random_problem(seed)
    penalized, constructed = (
        MGNAMRegressor(constraints, enforcement=enforcement, random_state=seed).fit(X, y)
        for enforcement in ("penalty", "construction")
    )
    assert not penalized.model_.constructed
    assert penalized.score(X, y) > constructed.score(X, y) - 0.02 > 0.1


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_construction_holds_far_outside_the_data(seed):
    X, y, constraints = random_problem(seed)
    model = MGNAMClassifier(constraints, enforcement="construction", max_iter=20, random_state=seed)
    model.fit(X, y > y.median())
    assert model.certificate_.everywhere
    for reach in (4, 300):
        bounds = dict.fromkeys(constraints.signs, (-reach, reach))
        wide = Constraints(**constraints.to_dict() | {"bounds": bounds})
        assert violations(model.decision_function, X, wide) == 0


def random_network(seed):
    """A constructed model, or a NAM, with its weights shaken by a little or a lot."""
    X, y, constraints = random_problem(seed % 20, rows=80)
    random = np.random.default_rng(seed)
    settings = {"width": int(random.integers(2, 5)), "max_iter": 1, "random_state": seed}
    if seed % 8:
        groves = [NAMES[:2]] if seed % 5 == 0 else []
        estimator = MGNAMRegressor(
            constraints, enforcement="construction", groves=groves, **settings
        )
    else:
        estimator = NAMRegressor(constraints, **settings)
    model = estimator.fit(X, y).model_
    weights = np.hstack([model.bias, *(term.weights for term in model.terms)])
    shaken = random.random(len(weights)) < 0.3
    weights += shaken * random.normal(size=len(weights)) * 10 ** random.uniform(-2, 0.3)
    return (
        replace(model, terms=Groves(model.terms).weighted(weights), constructed=False),
        X,
        constraints,
    )


@pytest.mark.slow
def test_random_networks_are_proved_or_refuted_rightly():
    outcomes = []
    for seed in range(50):
        model, X, constraints = random_network(seed)

        def score(rows, model=model):
            return model.score(read(rows, model.features))

        certificate = prove(model, constraints)
        for found in certificate.counterexamples:
            assert_real(found, score, constraints)
        table = audit(score, X, constraints, tolerance=1e-8, contexts=2, budget=1_000).table
        for finding in certificate.findings:
            outcomes.append((finding.status, finding.boxes > 0))
            lines = table[(table["kind"] == finding.kind) & (table["feature"] == finding.feature)]
            lines = lines[lines["over"] == finding.over] if finding.over else lines
            assert finding.status != "proved" or lines["violations"].sum() == 0, (seed, finding)
    assert outcomes.count(("proved", True)) > 20  # by search, and not by signs alone
    assert outcomes.count(("refuted", True)) > 20
    assert outcomes.count(("unknown", True)) < 0.05 * len(outcomes)


def random_slope(seed, features, units):
    random = np.random.default_rng(seed)
    names = tuple(f"x{j}" for j in range(features))
    term = NetworkTerm(names, tuple(Line(name, 0, 0, 1) for name in names), (units,))
    w = 0.5 + 0.2 * random.normal(size=(units, features))
    v = np.append(np.ones(units - 1), -random.random())
    term = replace(term, weights=(*w.ravel(), *random.normal(size=units), *v))
    return Slope(Units([term]), Requirement("individual", "x0"), {"x0": 1})


@pytest.mark.parametrize("units", [2, 3])
def test_searching_units_and_searching_features_agree(units, monkeypatch):
    slopes, box = [random_slope(seed, 4, units) for seed in range(25)], (-np.ones(4), np.ones(4))
    by_units = [search(slope, *box, 0, 50_000) for slope in slopes]
    monkeypatch.setattr(UnitSpace, "suits", lambda slope: False)
    by_features = [search(slope, *box, 0, 500_000) for slope in slopes]
    assert [outcome.proved for outcome in by_units] == [outcome.proved for outcome in by_features]
    assert {outcome.proved for outcome in by_units} == {True, False}
    for slope, outcome in zip(slopes, by_units, strict=True):
        c, u, _ = FeatureSpace(slope, *box).enclose(outcome.witnesses, outcome.witnesses)
        assert ((c / np.cosh((u @ slope.units.w.T + slope.units.b) / 2) ** 2).sum(axis=1) < 0).all()


def test_a_search_out_of_budget_proves_nothing():
    box = -np.ones(4), np.ones(4)
    slopes = (random_slope(seed, 4, 5) for seed in range(25))
    hard = next(s for s in slopes if (full := search(s, *box, 0, 10**5)).proved and full.boxes > 9)
    outcome = search(hard, *box, 0, budget=3)
    assert not outcome.proved
    assert len(outcome.witnesses) == 0


def planted_dip():
    """A rising term with a narrow fall between two of the penalty's points."""
    X = pd.DataFrame({"x": np.linspace(0, 1, 33)})
    constraints = Constraints(increasing=["x"]).bounded_by(X)
    rows = Rows.of(X, X["x"], None, constraints, loss_named("squared"))
    layout = lay_out(rows, Architecture(constraints, 2, 1))
    trainer = Trainer(layout, rows, constraints.bounds, SolverSettings(max_rounds=0))
    [middle] = layout.terms[0].inputs[0](np.array([20.5 / 32]))
    trainer.theta = torch.tensor([0, 1, 900, 0, -900 * middle, 1, -0.05], dtype=torch.float64)

    def certify(theta):
        model = FittedModel(
            rows.features, trainer.groves.weighted(theta), 0, (0,), "squared", 1e-9, False
        )
        return prove(model, constraints)

    return trainer, certify


def test_the_certificate_finds_a_dip_that_the_penalty_grid_misses():
    trainer, certify = planted_dip()
    assert not trainer.violated().any()

    certificate = certify(trainer.theta)

    assert certificate.status == "refuted"
    found = certificate.counterexample
    assert found.lower["x"] < 20.5 / 32 < found.higher["x"]
    x = np.array([found.lower["x"], found.higher["x"]])
    assert np.diff(trainer.groves.weighted(trainer.theta)[0]({"x": x})) < -0.03


def test_a_counterexample_joins_the_penalty_grid(monkeypatch):
    trainer, certify = planted_dip()
    monkeypatch.setattr(trainer, "train", lambda: None)
    assert not algorithm_1(trainer, lambda theta: list(certify(theta).findings))
    assert trainer.violated().tolist() == [True, False, False]
    assert (trainer.objective.lambdas > 0).tolist() == [True, False, False]


@pytest.fixture(scope="module")
def saturating():
    """Each count saturates by itself, so an additive model must break the strong pair."""
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 5, (400, 2)), columns=["a", "b"])
    return X, 2 * np.tanh(X["a"]) + np.tanh(X["b"]), Constraints(strong=[("a", "b")])


def test_mnam_is_refuted_on_the_strong_pair_alone(saturating):
    X, y, constraints = saturating
    model = MNAMRegressor(constraints, random_state=0).fit(X, y)
    assert [finding.status for finding in model.certificate_.findings] == [
        *["proved"] * 2,
        "refuted",
    ]
    found = model.certificate_.counterexample
    assert_real(found, model.predict, model.constraints_)
    assert all(value.is_integer() for value in found.lower.values())
    assert "strong monotonicity of a over b: refuted" in str(model.certificate_)


def test_nam_is_refuted_where_it_is_wrong_and_proved_where_it_is_right(saturating):
    X, y, _ = saturating
    wrong = NAMRegressor(Constraints(weak=[("b", "a")]), random_state=0).fit(X, y)
    assert wrong.certificate_.counterexample.kind == "weak"
    assert_real(wrong.certificate_.counterexample, wrong.predict, wrong.constraints_)
    right = NAMRegressor(Constraints(weak=[("a", "b")]), random_state=0).fit(X, X @ [2, 1])
    assert right.certificate_.status == "proved"


def test_out_of_rounds_the_model_is_constructed_and_says_so(saturating):
    X, y, constraints = saturating
    with pytest.warns(ConvergenceWarning, match="finished by construction"):
        model = MGNAMRegressor(constraints, max_rounds=0, random_state=0).fit(X, X["b"] - y)
    assert model.certificate_.everywhere
    assert "finished by construction" in model.certificate_.to_dict()["notes"][0]


@pytest.mark.slow
def test_a_penalty_is_abandoned_once_its_proofs_have_cost_too_much(monkeypatch):
    X = pd.DataFrame({"x": np.linspace(0, 1, 200)})
    model = MGNAMRegressor(Constraints(["x"]), random_state=0)
    y = np.sin(4 * X["x"])
    assert any(finding.boxes for finding in model.fit(X, y).certificate_.findings)
    monkeypatch.setattr("mgnam.training.networks.fitting.PROOF_BOXES", 0)
    with pytest.warns(ConvergenceWarning, match="finished by construction"):
        assert model.fit(X, y).certificate_.everywhere


@pytest.mark.filterwarnings("error")
def test_only_rows_outside_the_proved_domain_warn(saturating):
    X, y, constraints = saturating
    outside = pd.DataFrame({"a": [9, np.nan], "b": [0, 0]})
    model = MGNAMRegressor(constraints, random_state=0).fit(X, y)
    assert model.certificate_.domain == {"a": (0, 4), "b": (0, 4)}
    with pytest.warns(OutsideDomainWarning, match=r"\(a from 0 to 4\)"):
        model.predict(outside)
    model.predict(outside[1:])
    wider = Constraints(strong=[("a", "b")], bounds={"a": (0, 9)})
    MGNAMRegressor(wider, random_state=0).fit(X, y).predict(outside)
    MGNAMRegressor(constraints, enforcement="construction").fit(X, y).predict(outside)


def test_a_weak_pair_in_a_grove_is_strengthened_and_says_so(saturating):
    X, y, _ = saturating
    model = MGNAMRegressor(Constraints(weak=[("a", "b")]), groves=[("a", "b")], random_state=0)
    certificate = model.fit(X, y).certificate_
    assert certificate.findings[-1].kind == "strong"
    assert "held as a strong one" in certificate.notes[0]


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("features", [8, 48])
def test_a_long_chain_is_learnt_and_proved(features):
    """At default settings, which try no penalty on the longer one."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.poisson(0.6, (3_000, features))).add_prefix("count_")
    truth = np.log1p(X @ np.linspace(1, 0.1, features))
    noisy = truth + 0.5 * truth.std() * random.normal(size=len(X))
    model = MGNAMRegressor(Constraints(strong=[list(X)]), random_state=0)
    assert model.fit(X, noisy).score(X, truth) > 0.98
    assert model.certificate_.everywhere == (features == 48)
    assert violations(model.predict, X[:50], model.constraints_) == 0


def network_model(X, *terms):
    rows = Rows.of(X, np.arange(len(X)), None, Constraints(), loss_named("squared"))
    return FittedModel(rows.features, terms, 0, (0,) * len(terms), "squared", 1e-9, False)


def linear(name, slope):
    return NetworkTerm((name,), (Line(name, 0, 0, 1),), (), weights=(slope,))


@pytest.mark.parametrize(
    ("kind", "middle"), [("strong", [0, 0]), ("strong", [0, 1e-12]), ("weak", [7, 9])]
)
def test_a_chain_is_refuted_across_a_feature_that_cannot_relay(kind, middle):
    X = pd.DataFrame({"a": [0, 4], "b": middle, "c": [0, 4]})
    constraints = Constraints(**{kind: [list("abc")]}).bounded_by(X)
    model = network_model(X, linear("a", 1), linear("b", 2), linear("c", 3))
    found = prove(model, constraints).counterexample
    assert (found.kind, found.feature, found.over, found.gap) == (kind, "a", "c", 8)


def test_the_slack_covers_a_whole_chain_and_not_each_link():
    X = pd.DataFrame(np.outer([0, 1], np.ones(6)), columns=list("abcdef"))
    model = network_model(X, *(linear(name, 1 + 5e-10 * at) for at, name in enumerate(X)))
    assert prove(model, Constraints(strong=[list(X)]).bounded_by(X)).status != "proved"


@pytest.mark.parametrize("low", [0.1, 1.0, np.nextafter(1, 2), 1e16])
def test_a_fall_between_adjacent_floats_is_refuted(low):
    X = pd.DataFrame({"a": [low, np.nextafter(low, np.inf)]})
    falling = NetworkTerm(("a",), (Curve("a", low, tuple(X["a"]), (0, 1)),), (), weights=(-1,))
    certificate = prove(network_model(X, falling), Constraints(["a"]).bounded_by(X))
    assert certificate.counterexample.gap == certificate.findings[0].worst_gap == 1
    assert certificate.findings[0].boxes < 10


def test_a_box_that_cannot_be_split_ends_the_search():
    X = pd.DataFrame({"a": [1, np.nextafter(1, 2)]})
    read = Curve("a", 1, tuple(X["a"]), (0, 9))  # it rises at both ends, and dips between them
    dip = NetworkTerm(("a",), (read,), (2,), weights=(0.1, 5, 0, -22, 9, -1))
    [finding] = prove(network_model(X, dip), Constraints(["a"]).bounded_by(X)).findings
    assert (finding.status, finding.boxes) == ("unknown", 1)


def test_a_proof_covers_the_value_that_stands_in_for_a_missing_one():
    """The score rises in a while b is within its bounds. A missing b is scored as 9."""
    X = pd.DataFrame({"a": [0, 1], "b": [0, 1]})
    reads = Line("a", 0, 0, 1), Line("b", 9, 0, 1)
    grove = NetworkTerm(("a", "b"), reads, (2,), weights=(1, 1, 1, 1, 0, -9, 5, -1))
    assert np.diff(grove({"a": np.array([0.0, 1]), "b": np.full(2, np.nan)})) < -0.2
    assert prove(network_model(X, grove), Constraints(["a", "b"]).bounded_by(X)).status == "unknown"


@pytest.mark.filterwarnings("ignore:Training was still improving")
def test_what_the_prover_cannot_read_is_unknown(saturating):
    X, y, _ = saturating
    falling = Constraints(decreasing=["a"]).bounded_by(X)
    deep = FCNNRegressor(depth=2, max_iter=2, random_state=0).fit(X, y)
    as_levels = NAMRegressor(max_iter=2).fit(X.astype({"a": str}), y)
    assert (
        prove(deep.model_, falling).status == prove(as_levels.model_, falling).status == "unknown"
    )
    shallow = NAMRegressor(max_iter=2, random_state=0).fit(X, y).model_
    assert prove(shallow, falling).status == "refuted"
    assert prove(shallow, falling, deadline=0).status == "unknown"


def test_a_weak_pair_in_a_grove_is_not_refuted_off_its_diagonal():
    X = pd.DataFrame({"a": [0, 4], "b": [0, 4]})
    reads = Line("a", 0, 0, 1), Line("b", 0, 0, 1)
    grove = NetworkTerm(("a", "b"), reads, (2,), weights=(1, 0, 0, 1, 0, 0, 2, 1))
    weak, strong = (Constraints(**{kind: [("a", "b")]}).bounded_by(X) for kind in KINDS[1:])
    assert prove(network_model(X, grove), strong).status == "refuted"
    assert prove(network_model(X, grove), weak).status == "unknown"
