"""The pairs listed for checking imply all the others."""

from itertools import combinations, permutations, product

import numpy as np
import pytest
from scipy.optimize import linprog

from mgnam import Constraints, InputError
from mgnam.order import Domain

COUNT, AMOUNT = Domain(0, 8, whole=True), Domain(0, 8)


def implied(constraints, domains, **settings):
    [group] = constraints.groups
    listed = list(group.requirements(dict(zip("abcd", domains, strict=False)), **settings))
    return {(r.kind, r.feature + r.over) for r in listed[len(group.features + group.pairs) :]}


@pytest.mark.parametrize(
    ("outer", "middle", "relays"),
    [
        (COUNT, COUNT, True),
        (COUNT, AMOUNT, True),
        (AMOUNT, AMOUNT, True),
        (COUNT, Domain(3, 3, whole=True), False),
        (AMOUNT, Domain(0, 1e-9), False),
        (AMOUNT, COUNT, False),  # it cannot take half a step
        (Domain(0, 2, whole=True), Domain(0, 1.5), False),  # from 0.75 it can step neither way
        (COUNT, Domain(0, 8, whole=True, interrupted=True), False),
    ],
)
def test_a_strong_chain_is_checked_across_a_feature_that_cannot_relay(outer, middle, relays):
    found = implied(Constraints(strong=[list("abc")]), [outer, middle, outer])
    assert found == (set() if relays else {("strong", "ac")})


def test_a_weak_chain_is_relayed_only_by_an_additive_model_and_within_range():
    chain = Constraints(weak=[list("abc")])
    assert implied(chain, [COUNT] * 3) == {("weak", "ac")}
    assert implied(chain, [COUNT] * 3, additive=True) == set()
    assert implied(chain, [AMOUNT, Domain(0, 7), AMOUNT], additive=True) == {("weak", "ac")}
    assert implied(chain, [AMOUNT, AMOUNT, Domain(8, 9)]) == set()


def test_a_mixed_chain_implies_a_weak_pair_where_there_is_a_diagonal():
    chain = Constraints(decreasing=["c"], weak=[("a", "b")], strong=[list("bcd")])
    assert implied(chain, [COUNT, COUNT, Domain(0, 8, -1, True), COUNT]) == {("weak", "ad")}


def test_relaxing_keeps_the_order_across_a_link_that_it_drops():
    relaxed = Constraints(decreasing=["b", "c"], strong=[list("abcd")]).relaxed()
    assert set(relaxed.weak) == {("a", "d"), ("b", "c")}


def comparisons(kind, names, domains, cells):
    """A row for each comparison: 1 at the cell that must score higher, and -1 at the other."""
    moving = [list(domains).index(name) for name in names]
    for start, step in product(cells, (1, 2, 3)):
        ends = [(*start[:j], start[j] + step, *start[j + 1 :]) for j in moving] + [start]
        on_diagonal = kind != "weak" or start[moving[0]] == start[moving[1]]
        observed = all(np.isfinite(start[j]) for j in moving)
        if on_diagonal and observed and ends[0] in cells and ends[1] in cells:
            yield np.eye(len(cells))[[cells[ends[0]], cells[ends[1]]]].T @ [1, -1]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(30))
def test_no_table_obeys_the_listed_pairs_and_breaks_an_implied_one(seed):
    """A linear program searches all functions on the grid. Infinity stands for a missing value."""
    random, additive = np.random.default_rng(seed), seed % 2 == 1
    ends = np.sort(random.integers(0, 3, (4, 2))) + np.array([0, seed % 3 == 0])
    domains = {
        name: Domain(low, high, whole=True, interrupted=random.random() < 0.2)
        for name, (low, high) in zip("abcd", ends.tolist(), strict=True)
    }
    links = [p for p in combinations("abcd", 2) if "".join(p) in "abcd" or random.random() < 0.2]
    strong = [pair for pair in links if random.random() < 0.6]
    [group] = Constraints(weak=links, strong=strong).groups
    levels = [[*range(d.low, d.high + 1), *[np.inf] * d.interrupted] for d in domains.values()]
    cells = {cell: at for at, cell in enumerate(product(*levels))}
    terms = [[cell[j] == x for j, own in enumerate(levels) for x in own] for cell in cells]
    basis = np.array(terms) if additive else np.eye(len(cells))

    listed = group.requirements(domains, additive=additive)
    obeyed = [row for r in listed for row in comparisons(r.kind, r.names, domains, cells)]
    strongly = set(strong)
    for middle in "abcd":
        strongly |= {
            (a, c) for a, c in permutations("abcd", 2) if {(a, middle), (middle, c)} <= strongly
        }
    for pair in set(combinations("abcd", 2)) - set(strong):
        rows = list(comparisons("strong" if pair in strongly else "weak", pair, domains, cells))
        for row in random.permutation(rows)[:3]:
            least = linprog(row @ basis, -(obeyed @ basis), np.zeros(len(obeyed)), bounds=(0, 1))
            assert least.fun > -1e-9, pair


@pytest.mark.parametrize("kind", ["strong", "weak"])
def test_a_chain_at_the_limit_needs_few_checks_and_a_longer_one_is_refused(kind):
    names = [f"x{j}" for j in range(2_001)]
    highs = np.random.default_rng(0).choice([0, 4, 5, 6], len(names)).tolist()
    domains = {name: Domain(0, high, whole=True) for name, high in zip(names, highs, strict=True)}
    [chain] = Constraints(**{kind: [names[1:]]}).groups
    assert len(list(chain.requirements(domains, additive=True))) < 3 * len(names)
    with pytest.raises(InputError, match="2,001 features, more than the limit of 2,000"):
        Constraints(**{kind: [names]})
