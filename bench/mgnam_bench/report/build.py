"""Every derived file of a result folder."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from itertools import chain, tee
from pathlib import Path

from mgnam.csv_text import csv_text
from mgnam.files import write_atomically
from mgnam_bench.report import overall, tables
from mgnam_bench.report.evidence import gather
from mgnam_bench.report.latex import latex_table, wide_latex_table
from mgnam_bench.report.markdown import summary
from mgnam_bench.report.section import Section, ranking_of, sections
from mgnam_bench.report.text import slug
from mgnam_bench.spinner import working
from mgnam_bench.statistics.certificates import CERTIFICATES_FILE
from mgnam_bench.statistics.results import Results, load_results
from mgnam_bench.statistics.scores_file import SCORES_FILE, write_scores
from mgnam_bench.store.folder import ResultFolder

PAGE_FILE = "report.html"
FILES = (PAGE_FILE, "summary.md", SCORES_FILE, CERTIFICATES_FILE)
_SUFFIXES = {"tables": (".tex",), "figures": (".svg", ".pdf")}  # by folder
OUTPUTS = (*FILES, *_SUFFIXES)
_BOARDS = (overall.EVERYONE, overall.KEEPERS, overall.BY_LOSS)
RANKING_FILES = tuple(f"{board}.csv" for board in _BOARDS)  # with five datasets or more
_OVERALL_STEMS = (
    "constraints-stress",
    *(*_BOARDS, overall.BY_DATASET, overall.PRICES, overall.TRANSPARENCY),
    *(f"{overall.EVERYONE}-{figure}" for figure in ("ranks", "time")),
)
MANY_DATASETS = 4  # fewer are drawn before other processes could start

Mapper = Callable[..., Iterable]  # like `map`


@working("Writing the report")
def write_report(path: str | Path, *, figures: bool = True, mapper: Mapper = map) -> Results:
    """Score the stored trials afresh, and write all of `OUTPUTS`. Nothing is trained.

    A folder without `trials/` keeps its `scores.csv`, and gets what can be made from that.
    With `figures=False`, the page and the figures are not written. `mapper` draws the datasets'
    figures if there are many, and may do so in other processes.
    """
    results = load_results(path, rescore=True)
    parts = sections(results)
    scores_file = results.path / SCORES_FILE
    has_trials = ResultFolder(results.path).has_trials
    if has_trials and figures:  # a trial may have been lost since the last report
        remove_outputs(results.path, results.lock.datasets)
    if has_trials or not scores_file.exists():
        write_scores(results.scores, scores_file)
        write_atomically(results.path / CERTIFICATES_FILE, csv_text(results.certificates))
    write_atomically(results.path / "summary.md", summary(results, parts))
    _write_leaderboards(results)
    _fill(results.path / "tables", _latex_files(results, parts))
    if figures:
        _write_page(results, parts, mapper if len(parts) >= MANY_DATASETS else map)
    return results


def has_page(path: Path) -> bool:
    """Whether the page and the figures were written to the end."""
    page = path / PAGE_FILE
    is_whole = page.is_file() and page.read_bytes().rstrip().endswith(b"</html>")
    return is_whole and (path / "figures").is_dir()


def remove_outputs(path: Path, datasets: Iterable[str]) -> None:
    """Delete what a report on these datasets writes. A user's own files stay."""
    for name in (*FILES, *RANKING_FILES):
        (path / name).unlink(missing_ok=True)
    prefixes = tuple(f"{slug(dataset)}-" for dataset in datasets)
    for folder, suffixes in _SUFFIXES.items():
        for file in list((path / folder).glob("*")):
            is_ours = file.name.startswith(prefixes) or file.stem in _OVERALL_STEMS
            if is_ours and file.suffix in suffixes:
                file.unlink()
        with suppress(OSError):  # absent, or not empty
            (path / folder).rmdir()


def _write_leaderboards(results: Results) -> None:
    ranking = ranking_of(results)
    boards = (ranking.everyone, ranking.keepers, ranking.by_loss) if ranking else (None,) * 3
    for name, board in zip(RANKING_FILES, boards, strict=True):
        if board is None:
            (results.path / name).unlink(missing_ok=True)
        else:
            write_atomically(results.path / name, csv_text(board))


def _latex_files(results: Results, parts: list[Section]) -> dict[str, str]:
    files = {
        f"{table.name}.tex": latex_table(section.name, table)
        for section in parts
        if section.scored
        for table in (tables.overview(section), *tables.paper_tables(section))
    }
    for name, table in overall.overall_tables(parts, ranking_of(results)).items():
        write = wide_latex_table if name == overall.BY_DATASET else latex_table
        files[f"{name}.tex"] = write(results.lock.name, table)
    return files


def _write_page(results: Results, parts: list[Section], mapper: Mapper) -> None:
    # Imported here, as matplotlib is slow to load.
    from mgnam_bench.report.figures.gallery import leaderboard_pictures, pictures, stress_pictures
    from mgnam_bench.report.figures.pens import Pens
    from mgnam_bench.report.page import Chapter, page

    lock = results.lock
    pens, ranking = Pens(parts, lock.methods), ranking_of(results)
    to_draw, to_keep = tee(gather(results, section) for section in parts)
    drawn = mapper(partial(pictures, pens=pens), parts, to_draw)
    chapters = [
        Chapter(*part, lock.audit.tolerance) for part in zip(parts, to_keep, drawn, strict=True)
    ]
    opening = leaderboard_pictures(ranking, pens) if ranking else []
    opening += stress_pictures(results, pens)
    for picture in chain(opening, *(chapter.pictures for chapter in chapters)):
        files = {f"{picture.name}.svg": picture.svg, f"{picture.name}.pdf": picture.pdf}
        _fill(results.path / "figures", files)
    (results.path / "figures").mkdir(exist_ok=True)
    # Last of all, so that a page on disk means that the report is whole.
    write_atomically(results.path / PAGE_FILE, page(results, opening, chapters))


def _fill(folder: Path, files: Mapping[str, str | bytes]) -> None:
    folder.mkdir(exist_ok=True)
    for file, content in files.items():
        write_atomically(folder / file, content)
