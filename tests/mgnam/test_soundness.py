"""Certificates and audits against brute force, on random orders and degenerate domains.

`MGNAM_RANDOM_MODELS=10000 pytest -s tests/mgnam/test_soundness.py` tries more, and prints counts.
"""

import os
from collections import Counter
from functools import partial
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest

from mgnam import Constraints, MGNAMClassifier, MGNAMRegressor, MNAMRegressor, NAMRegressor, audit
from mgnam.verify.own_models import prove

MODELS = int(os.environ.get("MGNAM_RANDOM_MODELS", "40"))
ROWS, CODE = 150, -9
QUICK = {"max_iter": 4, "max_rounds": 3}
# Each takes constraints, `special_values` and `random_state`. To test another, add a line.
ALWAYS_PROVED = {
    "penalty": partial(MGNAMRegressor, **QUICK),
    "construction": partial(MGNAMClassifier, enforcement="construction", **QUICK),
    "adaptive": partial(MGNAMRegressor, structure="adaptive"),
}
MAY_BE_REFUTED = {
    "mnam": partial(MNAMRegressor, **QUICK),
    "nam": partial(NAMRegressor, max_iter=4),
}
VARIANTS = ALWAYS_PROVED | MAY_BE_REFUTED
# A feature's values. Sums of these are exact, so that two features can take the very same step.
COUNTS = [[0, 1], [0, 1, 2, 3], [0, 1, 2, 3], [2, 3, 4], [5, 6], [0], [2]]
AMOUNTS = [[0, 0.5, 1, 1.5, 2.5], [0, 0.75, 1.5], [0, 0.25, 0.5], [0, 2**-30], [1, 1 + 2**-52]]


def random_order(names, bounds, random):
    decreasing = [name for name in names if random.random() < 0.15]
    weak, strong, share_weak = [], [], random.choice([0, 0.5, 1])
    for (at, a), (later, b) in combinations(enumerate(random.permutation(names).tolist()), 2):
        if random.random() < (0.85 if later == at + 1 else 0.2):
            alike = (a in decreasing) == (b in decreasing)
            (weak if alike and random.random() < share_weak else strong).append((a, b))
    increasing = [name for name in names if name not in decreasing]
    return Constraints(increasing, decreasing, weak, strong, bounds)


def random_problem(random):
    """Features, labels that mostly oppose the order, the order, and each feature's values."""
    names, kinds = list("abcd")[: random.integers(3, 5)], COUNTS + AMOUNTS * random.integers(2)
    levels = {name: kinds[random.integers(len(kinds))] for name in names}
    X = pd.DataFrame(
        {n: random.permutation(np.resize(levels[n], ROWS)) for n in names}, dtype=float
    )
    bounds = {}
    for name in names:
        if random.random() < 0.15:  # pinned, or narrower than the data
            levels[name] = levels[name][-random.integers(1, 3) :]
            bounds[name] = (levels[name][0], levels[name][-1])
    constraints = random_order(names, bounds, random)
    ranked = [name for group in constraints.groups for name in group.features]
    units = ((X - X.min()) / (X.max() - X.min())).fillna(0)[ranked].to_numpy()
    weights = np.sort(random.uniform(-0.5, 3, len(names)))[:: random.choice([1, 1, -1])]
    y = units ** random.choice([0.5, 1, 2]) @ (weights * [constraints.signs[n] for n in ranked])
    X["free"] = np.resize([0, 1], ROWS)
    y += 2 * random.normal() * units[:, 0] * X["free"] + 0.1 * random.normal(size=ROWS)
    for name in names:
        if random.random() < 0.15:
            X.loc[random.choice(ROWS, 5), name] = random.choice([np.nan, CODE])
    return X, y, constraints, levels


def closure(links):
    pairs = set(links)
    while wider := {(a, d) for a, b in pairs for c, d in pairs if b == c} - pairs:
        pairs |= wider
    return pairs


def implied(constraints):
    """Every requirement, straight from the definitions."""
    signs, any_path = constraints.signs, closure(constraints.weak + constraints.strong)
    yield from (("individual", name, None) for name in signs)
    yield from (("weak", a, b) for a, b in any_path if signs[a] == signs[b])
    yield from (("strong", a, b) for a, b in closure(constraints.strong))


def worst_gaps(score, X, constraints, levels):
    """For each requirement, the worst of all comparisons on the full grid."""
    axes = {n: [*levels[n], *{CODE} & set(X[n]), *[np.nan] * X[n].hasnans] for n in levels}
    grid = pd.DataFrame(product(*axes.values(), [0, 1]), columns=list(X))
    scores = score(grid).reshape([*map(len, axes.values()), 2])

    def steps(name):
        ends = product(enumerate(levels[name]), repeat=2)
        found = ((i, j, x, constraints.signs[name] * (y - x)) for (i, x), (j, y) in ends)
        return [step for step in found if step[-1] > 0]

    gaps = {}
    for kind, a, b in implied(constraints):
        names = [name for name in (a, b) if name]
        table = np.moveaxis(scores, [list(axes).index(name) for name in names], range(len(names)))
        if b is None:
            falls = [table[i] - table[j] for i, j, *_ in steps(a)]
        else:
            falls = [
                table[i, m] - table[j, k]
                for (i, j, x, step), (k, m, y, same) in product(steps(a), steps(b))
                if step == same and (kind == "strong" or x == y)
            ]
        gaps[kind, a, b] = np.max(falls, initial=0)
    return gaps


def assert_real(examples, score, constraints, levels):
    """Each is a comparison that the order demands, inside the domain, and it goes the wrong way."""
    if not examples:
        return
    rows = pd.DataFrame([row for found in examples for row in (found.lower, found.higher)])
    for found, (lower, higher) in zip(examples, score(rows).reshape(-1, 2), strict=True):
        assert (found.kind, found.feature, found.over) in set(implied(constraints))
        assert lower - higher == pytest.approx(found.gap, abs=1e-12)
        assert found.gap > 0
        moved = (pd.Series(found.higher) - pd.Series(found.lower)).fillna(0).to_dict()
        step = moved.pop(found.feature) * constraints.signs[found.feature]
        assert step > 0
        if found.over:
            assert moved.pop(found.over) * constraints.signs[found.over] == pytest.approx(-step)
        assert found.kind != "weak" or found.lower[found.feature] == found.higher[found.over]
        assert not any(moved.values())
    for name, own in levels.items():
        assert rows[name].replace(CODE, np.nan).dropna().between(own[0], own[-1]).all()


def judge(seed):
    """Fit a model, hold both verdicts against brute force, and say what each one found."""
    random, variant = np.random.default_rng(seed), list(VARIANTS)[seed % len(VARIANTS)]
    X, y, constraints, levels = random_problem(random)
    model = VARIANTS[variant](constraints, special_values=[CODE], random_state=seed)
    classifies = hasattr(model, "decision_function")
    model.fit(X, y > y.median() if classifies else y)
    score, certificate = (
        model.decision_function if classifies else model.predict,
        model.certificate_,
    )
    assert certificate.status == "proved" or variant not in ALWAYS_PROVED
    if random.random() < 0.25:  # judged by an order that it was not fitted to
        constraints = random_order(list(levels), model.constraints_.bounds, random)
        certificate, variant = prove(model.model_, constraints), f"{variant}, another order"

    # A certificate also covers the values between whole ones.
    finer = {n: np.union1d(x, np.add(x[1:], x[:-1]) / 2).tolist() for n, x in levels.items()}
    gaps = worst_gaps(score, X, constraints, finer)
    allowed = certificate.slack + 1e-12
    assert certificate.status != "proved" or max(gaps.values()) <= allowed
    for finding in certificate.findings:
        gap = gaps.get((finding.kind, finding.feature, finding.over), 0)
        assert finding.status != "proved" or gap <= allowed
    assert_real(certificate.counterexamples, score, constraints, levels)

    found = audit(score, X, constraints, special_values=[CODE], budget=4_000, tolerance=1e-8)
    assert_real(found.counterexamples[:3], score, constraints, levels)
    broken = max(worst_gaps(score, X, constraints, levels).values()) > 1e-6
    assert found.violations > 0 or not broken
    assert found.violations == 0 or certificate.status != "proved"
    audited = "audit finds" if found.violations else "audit finds none"
    return variant, certificate.status, audited, "grid broken" if broken else "grid holds"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore::mgnam.OutsideDomainWarning")
def test_no_verdict_contradicts_brute_force():
    outcomes, failures = Counter(), {}
    for seed in range(MODELS):
        try:
            outcomes[judge(seed)] += 1
        except Exception as error:
            failures[seed] = error
    print(*(f"\n{count:6} {', '.join(outcome)}" for outcome, count in sorted(outcomes.items())))
    if failures:
        raise AssertionError(f"These seeds fail: {list(failures)}") from failures.popitem()[1]
    assert {"proved", "refuted"} <= {status for _, status, *_ in outcomes}
