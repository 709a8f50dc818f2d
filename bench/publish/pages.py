"""Pages hold `<!-- STUDY TABLE -->`, a table, then `<!-- end -->`. This rewrites each table."""

import re
from pathlib import Path

from mgnam_bench import load_results
from publish import tables

ROOT = Path(__file__).parents[2]
PUBLISHED = ROOT / "results" / "published"
PAGES = [ROOT / "README.md", ROOT / "docs" / "results.md", ROOT / "docs" / "replication.md"]

_BLOCK = re.compile(r"<!-- (\w+) (\w+) -->\n.*?<!-- end -->", re.DOTALL)


def refreshed(page: Path) -> str:
    def block(match: re.Match[str]) -> str:
        study, name = match.groups()
        table = getattr(tables, name)(load_results(PUBLISHED / study))
        return f"<!-- {study} {name} -->\n{table}\n<!-- end -->"

    return _BLOCK.sub(block, page.read_text(encoding="utf-8"))
