"""Pages hold `<!-- STUDY TABLE -->`, a table, then `<!-- end -->`. This rewrites each table."""

import os
import re
from functools import cache
from pathlib import Path

from mgnam_bench import load_results
from publish import arena, proofs, tables

ROOT = Path(__file__).parents[2]
PUBLISHED = ROOT / "results" / "published"
PAGES = [
    ROOT / "README.md",
    *(ROOT / "docs" / f"{n}.md" for n in ("results", "replication", "proofs")),
]

_BLOCK = re.compile(r"<!-- ([\w-]+) (\w+) -->\n.*?<!-- end -->", re.DOTALL)


def refreshed(page: Path, published: Path = PUBLISHED) -> str:
    load = cache(load_results)

    def block(match: re.Match[str]) -> str:
        study, name = match.groups()
        if (folder := published / study).is_dir():
            text = next(getattr(m, name) for m in (arena, proofs, tables) if hasattr(m, name))(
                load(folder)
            )
            text = text.replace(arena.FOLDER, Path(os.path.relpath(folder, page.parent)).as_posix())
        else:
            text = f"Not published yet: `mgnam run {study}` makes these results."
        return f"<!-- {study} {name} -->\n{text}\n<!-- end -->"

    return _BLOCK.sub(block, page.read_text(encoding="utf-8"))
