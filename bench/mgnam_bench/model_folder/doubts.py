"""The warnings of a fit, made fit for a page that others will read."""

import re
from collections.abc import Iterable

from mgnam.monitor.stability import LEAST_NAMED
from mgnam_bench.datasets.dataset import Dataset

# Messages quote names and cells with `repr`. What follows "Column" is a name.
_QUOTED = re.compile(r"""(Columns? )?(?<!\w)('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?!\w)""")


def without_cells(warnings: Iterable[str], dataset: Dataset) -> list[str]:
    """A quoted cell may be a customer's name. Columns, labels and common levels stay."""
    public = {dataset.name, dataset.target, dataset.positive, *dataset.X, *dataset.groups}
    for frame in (dataset.X.select_dtypes("category"), dataset.groups):
        for _, column in frame.items():
            counts = column.value_counts()
            public.update(counts.index[counts >= LEAST_NAMED])
    kept = set(map(repr, public))

    def shown(found: re.Match[str]) -> str:
        return found[0] if found[1] or found[2] in kept else "(withheld)"

    return [_QUOTED.sub(shown, warning) for warning in warnings]
