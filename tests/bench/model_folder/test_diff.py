from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from mgnam.monitor.difference import moved_terms
from mgnam_bench import load_model

pytestmark = pytest.mark.usefixtures("scratch")


@pytest.fixture
def new(book):
    return load_model(book("logistic-pairwise"))


def swaps(found, group="all"):
    return found.swaps[found.swaps["group"] == group].set_index("decision")


def test_the_swap_sets_are_those_of_the_two_predictions(book, new, draw):
    rows, old = draw(1000, 1), load_model(book("lightgbm"))
    before, after = old.predict(rows), new.predict(rows)
    found = new.diff(old, rows)
    gained, lost = (before >= 0.4) & (after < 0.4), (before < 0.4) & (after >= 0.4)
    assert swaps(found)["rows"][["newly approved", "newly declined"]].tolist() == [
        gained.sum(),
        lost.sum(),
    ]
    assert swaps(found)["actual"]["newly approved"] == pytest.approx(rows["bad"][gained].mean())
    young = swaps(found, "under 25")["share"]["newly declined"]
    assert young == pytest.approx(lost[rows["age"] < 25].mean())
    aucs = [roc_auc_score(rows["bad"], own) for own in (before, after)]
    assert found.gain == pytest.approx(aucs[1] - aucs[0])
    top = np.argsort(after / (1 - after) * (1 - before) / before)[-100:]
    last = found.double_lift.iloc[-1][["old", "new", "actual"]].tolist()
    assert last == pytest.approx([before[top].mean(), after[top].mean(), rows["bad"][top].mean()])
    equal = new.diff(old, rows, approval_rate=0.7).models["approval_rate"]
    assert equal.tolist() == pytest.approx([0.7, 0.7], abs=0.01)


def test_nothing_changes_from_a_model_to_itself_or_to_its_own_points(new, draw):
    rows = draw(300, 2)
    rows = rows.assign(points=600 - 20 * new.score(rows), pd=new.predict(rows))
    assert new.diff(new, rows).terms["moved"].max() == 0
    for old in (new, "points", "pd"):
        found = new.diff(old, rows)
        assert swaps(found)["rows"][["newly approved", "newly declined"]].sum() == 0
        assert (found.gain, found.gain_error) == pytest.approx((0, 0), abs=1e-6)
    stricter = new.diff("points", rows, old_threshold=640)
    assert stricter.models["approval_rate"]["old"] == pytest.approx((rows["points"] >= 640).mean())


def test_terms_are_matched_by_their_features_whatever_their_level():
    step = np.array([-1.0, 1])
    old, new = {("a", "b"): step, ("c",): 3 * step}, {("b", "a"): step + 9, ("d",): 2 * step}
    moved = moved_terms(old, new).set_index("term")["moved"]
    assert list(moved.items()) == [("c", 3), ("d", 2), ("b + a", 0)]


@pytest.mark.slow
def test_the_command_prints_and_replaces_only_its_own_page(cli, refusal, book, new, draw):
    draw(300, 3).to_csv("new.csv", index=False)
    command = "diff", book("lightgbm"), book("logistic-pairwise"), "new.csv"
    for out in ("diff.html", "diff.html", "swaps.csv", "swaps.csv"):
        done = cli(*command, "--out", out)
        assert done.returncode == 0, done.stderr
    crossed = pd.read_csv("swaps.csv")["rows"][1:3].sum()
    assert f"Of 300 rows, {crossed} cross the cutoff" in done.stdout
    assert 'alt="Double lift"' in Path("diff.html").read_text("utf-8")
    new.document("model.html")
    assert "--force" in refusal(*command, "--out=model.html")
    assert "would replace the input" in refusal(*command, "--out=new.csv", "--force")


@pytest.mark.parametrize(
    ("old", "options", "message"),
    [
        ("absent", [], "neither a model folder nor a column"),
        ("age", [], "nothing shows which way"),
        ("late", ["--threshold=5"], "a probability"),
        ("late", ["--threshold=0.5", "--approval-rate=0.5"], "Keep --approval-rate or"),
    ],
)
def test_bad_input_is_refused(refusal, book, draw, old, options, message):
    draw(600, 4).to_csv("new.csv", index=False)
    assert message in refusal("diff", old, book("logistic-pairwise"), "new.csv", *options)


@pytest.mark.slow
def test_the_terms_of_an_mgnam_and_of_another_kind_of_model_compare(book, new, draw):
    old, rows = load_model(book("mgnam-adaptive")), draw(1000, 1)
    terms = new.diff(old, rows).terms.set_index("term")
    assert terms["old"]["income"] > terms["moved"]["income"] > 0
