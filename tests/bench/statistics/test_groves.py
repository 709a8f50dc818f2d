import json
from collections import Counter

import numpy as np

from mgnam.constraints import KINDS, Constraints
from mgnam_bench.statistics.groves import violations


def test_the_papers_tables_give_the_audits_counts(shared_file):
    for table in json.loads(shared_file("paper-tables.json").read_text()).values():
        scores = dict(np.ndenumerate(table["values"]))
        found = violations(scores, table["axes"], Constraints(strong=table["strong"]), 1e-6)
        counts = Counter(kind for kind, _ in found)
        assert [counts[kind] for kind in KINDS] == [
            table["expected"][k]["violations"] for k in KINDS
        ]


def test_the_marked_cell_is_the_one_that_scores_too_low():
    scores = {(0, 0): 0.0, (1, 0): 1.0, (0, 1): 2.0, (1, 1): 3.0}
    found = violations(scores, ["a", "b"], Constraints(strong=[("a", "b")]), 1e-6)
    assert sorted(found) == [("strong", (1, 0)), ("weak", (1, 0))]


def test_a_decreasing_feature_steps_downwards():
    constraints = Constraints(decreasing=["b"], strong=[("a", "b")])
    cells = [(a, b) for a in range(3) for b in range(3)]
    assert not violations({(a, b): 2 * a - b for a, b in cells}, "ab", constraints, 1e-6)
    found = violations({(a, b): a - 2 * b for a, b in cells}, "ab", constraints, 1e-6)
    assert [kind for kind, _ in found] == ["strong"] * 4


def test_a_chain_is_checked_across_a_constant_feature():
    scores = {(a, 0, c): a + 3 * c for a in (0, 1) for c in (0, 1)}
    found = violations(scores, list("abc"), Constraints(strong=[list("abc")]), 1e-6)
    assert set(found) == {("strong", (1, 0, 0)), ("weak", (1, 0, 0))}
