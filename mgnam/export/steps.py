"""The columns that a query works out for each row, and the steps in which it can."""

import re

Step = dict[str, str]  # the columns that one step gives, each with its expression

LONGEST_NAME = 50  # PostgreSQL cuts names at 63 bytes


class Steps:
    """Each column is worked out in the first step after those of the columns that it reads."""

    def __init__(self) -> None:
        self._sql: dict[str, str] = {}
        self._step: dict[str, int] = {}

    def add(self, name: str, sql: str) -> str:
        """The new column's name: this one in plain letters, with a number if that is taken."""
        name = stem = re.sub("[^a-z0-9]+", "_", name.lower())[:LONGEST_NAME].strip("_")
        copies = 1
        while name in self._sql:
            copies += 1
            name = f"{stem}_{copies}"
        self._step[name] = 1 + max((self._step[read] for read in self._reads(sql)), default=0)
        self._sql[name] = sql
        return name

    def leading_to(self, outputs: Step) -> list[Step]:
        """Each passes on only the columns that are still needed: engines limit their number."""
        needed = set().union(*map(self._reads, outputs.values()))
        steps: list[Step] = []
        for at in range(max((self._step[name] for name in needed), default=0), 0, -1):
            new = {name: sql for name, sql in self._sql.items() if name in needed}
            kept = {name: name for name in new if self._step[name] < at}
            new = {name: sql for name, sql in new.items() if name not in kept}
            steps.insert(0, kept | new)
            needed = set(kept).union(*map(self._reads, new.values()))
        return steps

    def _reads(self, sql: str) -> set[str]:
        unquoted = re.sub("""'[^']*'|"[^"]*\"""", " ", sql)
        return self._sql.keys() & re.findall(r"\b[a-z]\w*", unquoted)
