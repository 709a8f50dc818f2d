"""Follows docs/pricing.md, block by block, in an empty folder."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mgnam_bench import load_model

PAGE = Path(__file__).parents[1] / "docs" / "pricing.md"
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
NUMBER = re.compile(r"-?\d[\d,.]*(?:e-\d+)?")


def wording(text):
    return " ".join(NUMBER.sub("0", text).split())


@pytest.mark.slow
def test_the_page_leads_from_policies_to_the_rates_that_it_shows(
    cli, shared_file, tmp_path, monkeypatch, capsys
):
    shared_file("beMTPL97.rda")
    monkeypatch.chdir(tmp_path)
    for language, text in BLOCK.findall(PAGE.read_text(encoding="utf-8")):
        if language == "toml":
            Path("study.toml").write_text(text)
        elif language == "python":
            exec(text, {})
        elif language == "text":
            printed = capsys.readouterr().out
            assert wording(printed) == wording(text)
            found, shown = (
                list(map(float, NUMBER.findall(t.replace(",", "")))) for t in (printed, text)
            )
            assert found == pytest.approx(shown, rel=0.05)
        else:
            command, _, shown = text.removeprefix("$ mgnam ").partition("\n")
            done = cli(*shlex.split(command))
            assert done.returncode == 0, done.stderr
            for passage in shown.split("...\n"):
                assert wording(passage) in wording(done.stdout + done.stderr)

    policies, rates = pd.read_csv("policies.csv"), pd.read_csv("rates.csv")
    product = np.full(len(policies), rates["relativity"][0])

    def holds(name, band, low, below):
        values = policies[name]
        if values.dtype.kind not in "if" or band == "missing":
            return values == band
        return ~(values < low) & ~(values >= below)

    for row in rates[1:].to_dict("records"):
        first, *second = row["characteristic"].split(" \N{MULTIPLICATION SIGN} ")
        rows = holds(first, row["band_1" if second else "band"], row["from"], row["below"])
        for name in second:
            rows &= holds(name, row["band_2"], row["from_2"], row["below_2"])
        product[rows] *= row["relativity"]
    assert product @ policies["expo"] == pytest.approx(policies["nclaims"].sum(), rel=0.01)
    assert np.median(np.abs(product / load_model("model").predict(policies) - 1)) < 0.05
