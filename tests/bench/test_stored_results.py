"""`results-v1` was written by the first release. Never remake it: every release must read it."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

STORED = Path(__file__).parents[1] / "fixtures" / "results-v1"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED, tmp_path / "results")


@pytest.mark.slow
def test_report_scores_and_draws_it(folder, cli):
    finished = cli("report", folder)
    assert finished.returncode == 0
    assert "logistic-pairwise 0.813 ±0.055 best" in " ".join(finished.stdout.split())

    scores = pd.read_csv(folder / "scores.csv")
    means = scores.pivot_table("value", "metric", "method", sort=False)
    assert list(means) == ["logistic-pairwise", "lightgbm-monotone", "mgnam"]
    assert means.loc["auc"].tolist() == pytest.approx([0.8131597, 0.8021701, 0.8050694])
    assert means.loc["air"].tolist()[:2] == pytest.approx([0.7592519, 0.8615866])
    assert means.loc["strong_violations"].tolist() == pytest.approx([0, 539 / 3, 0])
    assert set(scores["group"].dropna()) == {"sex=female"}

    page = (folder / "report.html").read_text(encoding="utf-8")
    for text in ("proved in 3 of 3 fits: mgnam", "A case with late_90 = ", "cells too low"):
        assert text in page
    drawn = {file.stem.removeprefix("loans-") for file in folder.glob("figures/*.svg")}
    assert {"roc-calibration", "importance", "shapes", "dependence", "marginal-rates"} <= drawn


def test_compare_passes_it_against_itself_and_misses_no_lost_trial(folder, tmp_path, cli):
    new = shutil.copytree(STORED, tmp_path / "new")
    same = cli("compare", folder, new)
    assert same.returncode == 0
    assert (
        "| loans | lightgbm-monotone | 0.8022 | +0.0000 | 0.862 | 0.459 | 0.603 | 883 |"
        in same.stdout
    )

    shutil.rmtree(next(new.glob("trials/loans_mgnam_1_*")))
    assert cli("compare", folder, new).returncode == 1


def test_select_recommends_the_same_method(folder, cli):
    assert cli("select", folder).returncode == 0
    selection = json.loads((folder / "selection.json").read_text())["loans"]
    assert selection["recommended"] == "logistic-pairwise"
    assert selection["methods"]["lightgbm-monotone"]["reasons"] == [
        "has violations: weak in 344 of 576 checks, strong in 539 of 864 checks"
    ]
