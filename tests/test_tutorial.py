"""Follows docs/tutorial.md, block by block, in an empty folder."""

import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

TUTORIAL = Path(__file__).parents[1] / "docs" / "tutorial.md"
BLOCK = re.compile(r"(?:`([\w.]+)`:\n\n)?^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
QUICKER = "repeats = 3\nexplain = false\nfigures = false"
# What these print depends on the repeats, so their results are checked instead.
UNCOMPARED = ("run", "select")


def wording(text):
    """Without its figures, which move with the libraries' versions."""
    return " ".join(re.sub(r"-?\d[\d,.]*(e-\d+)?", "0", text).split())


def assert_shows(printed, shown):
    for passage in shown.split("...\n"):
        assert wording(passage) in wording(printed)


@pytest.mark.slow
def test_the_tutorial_leads_from_a_table_to_the_same_scores_in_sql(
    cli, shared_file, tmp_path, monkeypatch, capsys, without_workers
):
    shared_file("heloc_dataset_v1.csv")
    monkeypatch.chdir(tmp_path)
    commands, variables = [], {}
    for name, language, text in BLOCK.findall(TUTORIAL.read_text(encoding="utf-8")):
        if name:
            Path(name).write_text(text.replace("repeats = 5", QUICKER))
        elif language == "python":
            exec(text, variables)
        elif language == "text":
            # Reasons that are close may change places, so only each line's start is compared.
            printed = capsys.readouterr().out
            assert re.findall(r"(?m)^ *(\S+)", printed) == re.findall(r"(?m)^ *(\S+)", text)
        elif language == "console":
            for line, shown in re.findall(r"(?ms)^\$ mgnam (.*?)\n(.*?)(?=^\$|\Z)", text):
                with without_workers():
                    done = cli(*shlex.split(line))
                assert done.returncode == 0, done.stdout + done.stderr
                commands.append(line.split()[0])
                if commands[-1] not in UNCOMPARED:
                    assert_shows(done.stdout + done.stderr, shown)
    assert commands == ["dataset", "init", "check", "run", "select", "fit", "predict", "export"]

    selection = json.loads(Path("results/study/selection.json").read_text())["loans"]
    assert selection["recommended"] == "mgnam-adaptive"
    assert selection["methods"]["mgnam-adaptive"]["accuracy"] > 0.77
    assert not selection["methods"]["lightgbm-monotone"]["passes_gates"]

    scored = pd.read_csv("scored.csv")
    assert scored["applicant"].tolist() == pd.read_csv("applicants.csv")["applicant"].tolist()
    assert scored["prediction"][0] < scored["prediction"][1] <= scored["prediction"][2]
    assert scored["reason_1"][2] == "Bureau score: 68"
    assert pd.isna(scored["reason_1"][0])
    assert variables["from_sql"]["prediction"].tolist() == pytest.approx(scored["prediction"])

    assert cli("predict", "model", "loans.csv", "--out", "all.csv").returncode == 0
    everyone = pd.read_csv("all.csv")
    bad_rate = (everyone["RiskPerformance"] == "Bad").mean()
    assert everyone["prediction"].mean() == pytest.approx(bad_rate, abs=0.01)
