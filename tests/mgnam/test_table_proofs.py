"""The prover of the adaptive model, on terms that are written down here and not fitted."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mgnam import Constraints, MGNAMRegressor
from mgnam.model.axes import Addend, Axis, Category, Number, Total
from mgnam.model.fitted import FittedModel
from mgnam.model.restrictions import Restrictions
from mgnam.model.surfaces import KnotAxis, SurfaceTerm
from mgnam.model.tables import ShapeTerm, TableTerm
from mgnam.schema.features import Feature
from mgnam.verify.own_models import prove

UP, PAIR = Constraints(increasing=["a"]), Constraints(strong=[("a", "b")])
A, B, Z = map(Number, "abz")
BOTH = Total((Addend(A, 1, 0.0), Addend(B, 1, 0.0)))
FEATURES = (
    *(Feature(name, 1.0, 0.0, 4.0, False, restores_decimals=True) for name in "abz"),
    Feature("kind", 0, 0, 1, True, ("x", "y")),
)
NEVER = -np.inf  # a deadline that leaves no time to search


def model_of(*terms, features=FEATURES, **restrictions):
    means, stated = (0.0,) * len(terms), Restrictions(**restrictions)
    return FittedModel(features, terms, 0.0, means, "squared", 1e-9, True, restrictions=stated)


def shape(values, corners=(0, 1, 2, 4), quantity=A, states=(0.0,)):
    names = ("a", "b") if quantity is BOTH else (quantity.feature,)
    return ShapeTerm(
        names, quantity, tuple(corners), tuple(values), () if quantity is BOTH else states
    )


def axis(quantity, knots):
    if isinstance(quantity, Category):
        return KnotAxis(quantity, ("kind",), (), (0, 0, 0, 1))
    states = () if quantity is BOTH else (len(knots),)
    return KnotAxis(
        quantity, ("a", "b") if quantity is BOTH else (quantity.feature,), tuple(knots), states
    )


def surface(axes, values):
    return SurfaceTerm(sum((own.owner for own in axes), ()), axes, tuple(np.ravel(values).tolist()))


def random_model(rng, quantity):
    """Tables that take back about as much slope as the main effect gives."""

    def knots(count):
        return np.sort(rng.choice(np.arange(0, 4.5, 0.5), count, replace=False)).tolist()

    terms = [
        shape(np.cumsum(rng.uniform(1, 3, 4)), (0, 1.5, 2, 8 if quantity is BOTH else 4), quantity)
    ]
    for other in (axis(Z, knots(3)), axis(Category("kind", 2), ())):
        axes = (axis(quantity, knots(3)), other)[:: rng.choice([1, -1])]
        terms.append(surface(axes, rng.normal(0, 0.3, [own.size for own in axes])))
    return model_of(*terms)


def brute_force_gap(model, name="a"):
    """Over every pair of half-units, at every half-unit or state of the other features."""
    halves = np.arange(0, 4.5, 0.5)
    others = [*halves, np.nan]
    grid = np.meshgrid(halves, others, others, [0, 1, -1, np.nan], indexing="ij")
    names = [name, "b" if name == "a" else "a", "z", "kind"]
    scores = model.score({n: x.ravel() for n, x in zip(names, grid, strict=True)})
    scores = scores.reshape(len(halves), -1)
    return (np.maximum.accumulate(scores) - scores).max()


@pytest.mark.parametrize("quantity", [A, BOTH], ids=["feature", "sum"])
def test_random_tables_are_proved_just_where_brute_force_finds_no_gap(quantity):
    rng, proved = np.random.default_rng(0), []
    for _ in range(100):
        model = random_model(rng, quantity)
        finding, gap = prove(model, UP, NEVER).findings[0], brute_force_gap(model)
        proved.append(finding.status == "proved")
        assert proved[-1] == (gap <= 1e-9)
        assert gap <= finding.gap_bound + 1e-9
    assert 20 < sum(proved) < 80


@pytest.mark.slow
@pytest.mark.parametrize("quantity", [A, BOTH], ids=["feature", "sum"])
def test_random_tables_that_fall_are_refuted(quantity):
    rng = np.random.default_rng(1)
    models = (random_model(rng, quantity) for _ in range(30))
    broken = [(model, gap) for model in models if (gap := brute_force_gap(model)) > 0.05]
    assert len(broken) > 5
    for model, gap in broken:
        example = prove(model, UP).counterexample
        assert example.lower["a"] < example.higher["a"]
        assert example.gap == pytest.approx(gap) if quantity is A else 0 < example.gap <= gap + 1e-9


@pytest.mark.slow
def test_a_table_that_falls_only_beside_a_missing_value_is_refuted_there():
    values = [[0, 0, 0], [0, 0, -3], [0, 0, 0]]
    model = model_of(shape([0, 2], (0, 4)), surface((axis(A, (0, 4)), axis(Z, (0, 4))), values))
    finding = prove(model, UP).findings[0]
    assert finding.counterexample.lower["z"] is None
    assert finding.worst_gap == finding.gap_bound == 1


@pytest.mark.slow
def test_a_pair_holds_on_sums_and_is_refuted_on_separate_terms():
    assert prove(model_of(shape([0, 1, 2, 5], quantity=BOTH)), PAIR).everywhere
    separate = model_of(shape([0, 1, 2, 3]), shape([0, 3, 6, 9], quantity=B))
    assert [f.status for f in prove(separate, PAIR).findings] == ["proved", "proved", "refuted"]


def test_a_step_is_not_made_up_for_by_a_slope():
    step = TableTerm(("a",), (Axis(A, ("a",), (2.0,), (0,)),), (0.1, 0.0))
    assert prove(model_of(shape([0, 10, 20, 40]), step), UP, NEVER).status == "unknown"


def test_a_code_that_only_the_term_knows_is_not_proved():
    coded = shape([0, 1, 2, 3], quantity=Number("a", (3.0,)), states=(0.0, -5.0))
    assert prove(model_of(coded), UP).status == "unknown"
    declared = (replace(FEATURES[0], special=(3.0,)), *FEATURES[1:])
    assert prove(model_of(coded, features=declared), UP).everywhere


@pytest.mark.parametrize(
    "term",
    [shape([0, 1, 2, 3], corners=(0, 2, 1, 4)), shape([0, 1, np.nan, 3]), shape([0, 1, 2, np.inf])],
)
def test_a_damaged_term_is_not_proved(term):
    assert prove(model_of(term), UP).status == "unknown"


@pytest.mark.parametrize(
    ("edge", "typical", "status"),
    [(np.pi, 1.0, "proved"), (3.0, 1.0, "unknown"), (np.pi, 5e4, "unknown")],
    ids=["off the grid", "on a round number", "float32 errs by more"],
)
def test_a_stored_step_on_a_sum_is_proved_only_where_rounding_cannot_cross_it(
    edge, typical, status
):
    stored = tuple(replace(f, typical=typical, restores_decimals=False) for f in FEATURES)
    step = TableTerm(("a", "b"), (Axis(BOTH, ("a", "b"), (np.e, edge), ()),), (0.0, 1.0, 2.0))
    assert prove(model_of(step, features=stored), PAIR, NEVER).status == status


@pytest.mark.parametrize(
    ("values", "holding"),
    [
        ([3, 1, 0, 2], {"valley", "convex"}),
        ([0, 2, 3, 1], {"peak", "concave"}),
        ([0, 1, 2, 4], {"valley", "peak", "convex", "concave", "linear"}),
        ([0, 1, 2, 3], {"valley", "peak", "concave"}),
        ([3, 2.9, 0, 2], {"valley"}),
        ([0, 1, 0, 1], set()),
    ],
)
def test_shapes_are_read_from_the_stored_values(values, holding):
    for asked in ("valley", "peak", "convex", "concave", "linear"):
        [finding] = prove(model_of(shape(values), shapes={"a": asked}), Constraints()).findings
        assert (finding.kind, finding.stated) == ("shape", asked)
        assert finding.status == ("proved" if asked in holding else "refuted")


def test_a_line_that_goes_flat_inside_the_range_is_not_linear():
    model = model_of(shape([0, 1], (0, 3)), shapes={"a": "linear"})
    assert prove(model, Constraints()).status == "refuted"


@pytest.mark.parametrize(("tilt", "status"), [(0.5, "proved"), (5.0, "unknown")])
def test_a_valley_must_hold_beside_every_table(tilt, status):
    table = surface((axis(A, (0, 4)), axis(Z, (0, 4))), [[0, 0, 0], [tilt, -tilt, 0], [0, 0, 0]])
    model = model_of(shape([3, 1, 0, 2]), table, shapes={"a": "valley"})
    assert prove(model, Constraints()).status == status


def test_a_cap_covers_states_and_is_about_the_centred_contribution():
    def status(term, mean=0.0):
        model = replace(model_of(term, caps={"a": (-1, 1)}), means=(mean,))
        return prove(model, Constraints()).status

    assert status(shape([-1, 0, 0, 1])) == status(shape([0, 1, 1, 2]), mean=1) == "proved"
    assert status(shape([-1, 0, 0, 1], states=(1.5,))) == status(shape([-2, 0, 0, 1])) == "refuted"


def test_what_is_forbidden_is_judged_by_the_axes_and_not_the_label():
    table = replace(surface((axis(A, (0, 4)), axis(Z, (0, 4))), np.eye(3)), features=("b", "z"))
    forbid = (("a", "z"), ("a",), ("b", "z"), ("b",))
    found = prove(model_of(table, shape([0, 1, 2, 3], quantity=BOTH), forbid=forbid), Constraints())
    assert [finding.status for finding in found.findings] == [
        "refuted",
        "refuted",
        "proved",
        "proved",
    ]
    assert "forbid of a (a with z): refuted" in str(found)


@pytest.mark.slow
def test_a_certificate_follows_the_model_and_its_constraints():
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 5, (200, 2)), columns=["a", "b"])
    model = MGNAMRegressor(UP, structure="adaptive").fit(X, X.a + X.b)
    assert model.certificate_ is model.certificate_
    assert (
        model.set_params(constraints=Constraints(decreasing=["a"])).certificate_.status == "refuted"
    )
    assert (
        model.set_params(constraints=Constraints(increasing=["c"])).certificate_.status == "unknown"
    )
    assert model.set_params(constraints=UP).certificate_.everywhere

    model._proof = model._proof[0], replace(model.certificate_, notes=("an earlier prover's",))
    assert not pickle.loads(pickle.dumps(model)).certificate_.notes

    terms = (shape([4, 3, 2, 0]), *model.model_.terms[1:])
    model.model_ = replace(model.model_, terms=terms)
    assert model.certificate_.status == "refuted"
    assert model.fit(X, X.a).certificate_.everywhere
