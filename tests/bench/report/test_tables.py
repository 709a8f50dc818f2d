import shutil
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from mgnam.phrases import printable
from mgnam_adapters.claims import Enforcement
from mgnam_bench import load_results
from mgnam_bench.report import text
from mgnam_bench.report.build import write_report
from mgnam_bench.report.terminal import print_results


@pytest.fixture
def printed(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")

    def run(results):
        print_results(results)
        return capsys.readouterr().out

    return run


def test_the_terminal_fits_80_columns_and_cuts_no_name(crowded, printed, hostile_names):
    output, files = printed(crowded).split("Written:")
    assert files.split()[0] == str(crowded.path / "report.html")
    assert max(map(cell_len, output.splitlines())) <= 80
    assert "\x1b" not in output
    for name in hostile_names:
        assert output.count(f"\n{printable(name)}") >= 2


def test_the_terminal_sets_figures_beside_claims(result_folder, printed):
    results = load_results(result_folder())
    lines = [" ".join(line.split()) for line in printed(results).splitlines()]
    auc = results.sample("loans", "blunt", "auc").estimate()
    assert any(line.startswith(f"blunt {auc.mean:.3f} ±{auc.margin:.3f} worse") for line in lines)
    assert "sharp 0 construction 0 construction 0 construction" in lines
    assert "twin 0 ignored 0 ignored 17.0% ignored" in lines


def test_a_violation_on_test_rows_alone_is_not_shown_as_zero(result_folder, printed):
    method = {"claim": Enforcement.PROVED, "rows_affected": 0.0001}
    assert "<0.1% rows! proved" in printed(load_results(result_folder(methods={"a": method})))


def test_a_failure_names_its_log_and_warnings_are_gathered(result_folder, printed):
    results = load_results(result_folder(methods={"a": {"status": {1: "failed"}}}, repeats=3))
    (results.path / "trials" / "trial1" / "log.txt").touch()
    for name in ("trial0", "trial2"):
        results.records[name].warnings.append("did not converge")
    output = " ".join(printed(results).split())
    assert (
        "Failed: a on loans (repeat 1): it ran out of memory. Log: trials/trial1/log.txt" in output
    )
    assert "Warning: a on loans (repeats 0, 2): did not converge." in output


def test_every_table_shows_that_a_method_has_missing_repeats(crowded, printed):
    assert printed(crowded).count("method-5 (2/3)") == 2
    tables = [file.read_text(encoding="utf-8") for file in crowded.path.glob("tables/*.tex")]
    assert len(tables) == 7
    assert all(r"method-5 {\scriptsize (2/3)}" in table for table in tables)


@pytest.mark.slow
def test_printing_imports_nothing_heavy(result_folder):
    path = write_report(result_folder(), figures=False).path
    script = (
        "import sys, mgnam_bench, mgnam_bench.report.terminal as terminal\n"
        "terminal.print_results(mgnam_bench.load_results(sys.argv[1]))\n"
        "sys.exit(str({'matplotlib', 'sklearn', 'torch', 'scipy.stats'} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert done.stderr.strip() == "set()"


def test_names_stay_text_in_markdown(crowded, hostile_names):
    summary = (crowded.path / "summary.md").read_text(encoding="utf-8")
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(summary)
    inline = [child for token in tokens for child in token.children or []]
    kinds = {token.type for token in (*tokens, *inline)}
    assert not kinds & {
        "html_inline",
        "html_block",
        "code_inline",
        "link_open",
        "ordered_list_open",
    }
    assert set(map(printable, hostile_names)) <= {token.content for token in inline}


def test_the_best_and_its_ties_are_marked_alike_in_markdown_and_latex(result_folder):
    results = write_report(result_folder(), figures=False)
    means = results.scores.query("metric == 'auc'").groupby("method").value.mean()
    worst, tie, best = (f"{mean:.3f}" for mean in sorted(means))
    summary = (results.path / "summary.md").read_text(encoding="utf-8")
    latex = (results.path / "tables" / "loans-accuracy.tex").read_text(encoding="utf-8")
    assert all(f"| {cell} ±" in summary for cell in (f"**{best}**", f"*{tie}*", worst))
    assert all(
        f"& {cell} " in latex for cell in (rf"\textbf{{{best}}}", rf"\underline{{{tie}}}", worst)
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_pdflatex_compiles_every_table_and_figure(crowded, tmp_path):
    parts = [rf"\input{{tables/{file.name}}}" for file in crowded.path.glob("tables/*.tex")]
    parts += [rf"\includegraphics{{figures/{f.name}}}" for f in crowded.path.glob("figures/*.pdf")]
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text("\n\n".join([preamble, *parts, r"\end{document}"]))
    options = ["-halt-on-error", "-interaction=nonstopmode", f"-output-directory={tmp_path}"]
    done = subprocess.run(
        ["pdflatex", *options, tmp_path / "paper.tex"], cwd=crowded.path, capture_output=True
    )
    assert done.returncode == 0, done.stdout.decode(errors="replace")[-2000:]


def test_different_names_get_different_files():
    names = ["loans", "Loans", "loans ", "a/b", "a-b", "模型", "数据", "..", "x" * 300, "x" * 301]
    slugs = list(map(text.slug, names))
    assert slugs[0] == "loans"
    assert len(set(slugs)) == len(names)
    assert max(map(len, slugs)) < 50
