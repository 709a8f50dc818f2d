"""The reasons of a saved model."""

import pandas as pd

from mgnam.explain.reason_rules import ReasonRules
from mgnam.explain.reasons import reason_frame
from mgnam_adapters.contract import Model
from mgnam_bench.files.table import Table
from mgnam_bench.model_folder.manifest import Manifest
from mgnam_bench.model_folder.terms import scorer_of


def reason_columns(
    manifest: Manifest, model: Model, X: pd.DataFrame, table: Table, rules: ReasonRules, count: int
) -> pd.DataFrame:
    """`table` has the same rows as `X`, as the applicant's record spells them."""
    cells = {name: table.cells[table.find(name, "The model")] for name in X}
    scorer, columns = scorer_of(model, X, manifest.typical)
    return reason_frame(scorer, columns, pd.DataFrame(cells, copy=False), rules, count)
