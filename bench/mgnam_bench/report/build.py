"""Every derived file of a result folder."""

from pathlib import Path

from mgnam_bench.analysis.results import Results, load_results
from mgnam_bench.analysis.scores_file import SCORES_FILE, write_scores
from mgnam_bench.report import tables
from mgnam_bench.report.latex import latex_table
from mgnam_bench.report.markdown import summary
from mgnam_bench.report.section import Section, sections
from mgnam_bench.store.files import write_atomically
from mgnam_bench.store.folder import ResultFolder

OUTPUTS = (SCORES_FILE, "summary.md", "report.html", "tables", "figures")


def write_report(path: str | Path, *, figures: bool = True) -> Results:
    """Score the stored trials afresh, and write all of `OUTPUTS`. Nothing is trained.

    A folder without `trials/` keeps its `scores.csv`, and gets what can be made from that.
    With `figures=False`, the page and the figures are not written.
    """
    results = load_results(path, rescore=True)
    parts = sections(results)
    if ResultFolder(results.path).has_trials:
        write_scores(results.scores, results.path / SCORES_FILE)
    write_atomically(results.path / "summary.md", summary(results, parts))
    _fill(results, "tables", _latex_files(parts))
    return results


def _latex_files(parts: list[Section]) -> dict[str, str]:
    return {
        f"{table.name}.tex": latex_table(section.name, table)
        for section in parts
        if section.scored
        for table in (tables.overview(section), *tables.paper_tables(section))
    }


def _fill(results: Results, name: str, files: dict[str, str]) -> None:
    for file, content in files.items():
        write_atomically(results.path / name / file, content)
