import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from mgnam_bench import leaderboard, load_results
from mgnam_bench.decisions.ranking import mean_transparency
from mgnam_bench.report.build import remove_outputs, write_report
from mgnam_bench.report.figures.leaderboard import tied_runs
from mgnam_bench.report.figures.pens import BACKGROUND, Pens
from mgnam_bench.report.section import ranking_of, sections
from mgnam_bench.report.terminal import print_results


def test_the_file_is_what_the_function_makes_of_the_scores(arena):
    stored = pd.read_csv(arena.path / "leaderboard.csv")
    expected = leaderboard(pd.read_csv(arena.path / "scores.csv"))
    pd.testing.assert_frame_equal(stored, expected, check_dtype=False)
    assert stored.method.tolist() == ["tree", "tree-monotone", "tree-pairwise", "50% & <b>"]
    assert stored.missing_trials.tolist() == [0, 0, 0, 11]


def test_the_second_board_has_only_those_without_violations(arena):
    kept = pd.read_csv(arena.path / "leaderboard-constrained.csv")
    assert (kept.method.tolist(), kept.mean_rank.tolist()) == (
        ["tree-pairwise", "50% & <b>"],
        [1, 2],
    )


def test_the_price_is_the_mean_loss_at_each_step(arena):
    means = arena.scores.query("metric == 'auc'").groupby("method").value.mean()
    (price,) = ranking_of(arena).prices
    assert price.monotone.mean == pytest.approx(means["tree"] - means["tree-monotone"])
    assert price.pairwise.mean == pytest.approx(means["tree-monotone"] - means["tree-pairwise"])
    assert 0 < price.both.low < price.both.mean < price.both.high


def test_the_summary_opens_with_sentences_and_the_terminal_ends_with_them(arena, capsys):
    print_results(arena)
    summary = (arena.path / "summary.md").read_text()
    for text in (summary[: summary.index("|")], " ".join(capsys.readouterr().out.split())[-1500:]):
        assert "Over 11 datasets, tree ranks first of 4 methods, winning 100%" in text
        assert "2 methods kept every constraint, and tree-pairwise leads them." in text
        assert re.search(
            r"pairs changes accuracy by -0\.\d+ \(95% interval .*?, 11 datasets\)", text
        )
        assert "11 failed or did not run" in text


def test_a_rerun_leaves_no_stale_leaderboard(arena, tmp_path):
    copy = shutil.copytree(arena.path, tmp_path / "copy", ignore=shutil.ignore_patterns("trials"))
    remove_outputs(copy, arena.lock.datasets)
    assert not [file for file in copy.rglob("*") if file.suffix in (".csv", ".tex")]


def test_four_datasets_get_a_table_and_no_leaderboard(result_folder):
    path = result_folder(datasets=tuple("abcd"), repeats=1, rows=80, groups=())
    write_report(path, figures=False)
    assert (path / "tables" / "methods-by-datasets.tex").is_file()
    assert not list(path.rglob("leaderboard*"))


def test_every_method_has_a_colour_of_its_own_in_any_company(result_folder):
    methods = {f"m{number}": {} for number in range(28)}
    results = load_results(result_folder(methods=methods, repeats=1, rows=40, groups=()))
    pens = Pens(sections(results), results.lock.methods)
    assert len({pens.colour(method) for method in methods}) == 28
    for company in (list(methods), list(methods)[::5]):
        named = {m: pen for m, pen in pens.among(company).items() if pen is not BACKGROUND}
        assert [pen["color"] for pen in named.values()] == list(map(pens.colour, named))
        assert len(named) == 6


def test_a_bar_joins_each_longest_run_within_the_critical_difference():
    assert tied_runs(np.array([1, 1.5, 2, 2.4, 5, 8, 8.5]), 1) == [(0, 2), (1, 3), (5, 6)]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_overall_tables_fit_a_page_with_only_booktabs(arena, tmp_path):
    names = ("leaderboard", "methods-by-datasets", "price-of-monotonicity")
    body = "".join(rf"\begin{{table}}\input{{tables/{name}.tex}}\end{{table}}" for name in names)
    preamble = r"\documentclass{article}\usepackage{booktabs}\textwidth=6.5in"
    (tmp_path / "paper.tex").write_text(rf"{preamble}\begin{{document}}{body}\end{{document}}")
    command = [
        "pdflatex",
        "-halt-on-error",
        f"-output-directory={tmp_path}",
        tmp_path / "paper.tex",
    ]
    done = subprocess.run(command, cwd=arena.path, capture_output=True, text=True, input="")
    assert (done.returncode, "Overfull" in done.stdout) == (0, False), done.stdout[-2000:]
    wide = (arena.path / "tables" / "methods-by-datasets.tex").read_text()
    assert [wide.count(f" {name} ") for name in arena.lock.datasets] == [1] * 11


def test_transparency_is_averaged_over_the_datasets_that_measured_every_method():
    turns = {("d1", "a"): 2, ("d1", "b"): 10, ("d2", "a"): 4, ("d2", "b"): 20, ("d3", "a"): 99}
    rows = [(*key, "turns", value) for key, value in turns.items()]
    scores = pd.DataFrame(rows, columns=["dataset", "method", "metric", "value"])
    assert mean_transparency(scores).to_dict() == {"turns": {"a": 3, "b": 15}}
