"""`scores.csv`: a row for each dataset, method, repeat, metric and group."""

from pathlib import Path

import pandas as pd

from mgnam.errors import InputError
from mgnam_bench.store.files import write_atomically
from mgnam_bench.tables.writing import csv_text, unguard

SCORES_FILE = "scores.csv"
SCORE_COLUMNS = {
    "dataset": "str",
    "method": "str",
    "repeat": "int64",
    "metric": "str",
    "group": "str",
    "value": "float64",
}


def write_scores(scores: pd.DataFrame, file: Path) -> None:
    write_atomically(file, csv_text(scores))


def ends_in_a_whole_row(file: Path) -> bool:
    return file.read_bytes().endswith(b"\n")


def read_scores(file: Path) -> pd.DataFrame:
    """Names come back as they were given: "NA" and "007" are names too."""
    remedy = f"`mgnam report {file.parent}` rewrites it, if the folder has its trials."
    if not file.is_file():
        raise InputError(f"{file.parent} has neither {SCORES_FILE} nor trials. Run the study.")
    try:
        scores = pd.read_csv(
            file,
            usecols=list(SCORE_COLUMNS),
            dtype="str",  # converted below, where no digit of a value is lost
            keep_default_na=False,
            na_values={"group": [""], "value": [""]},
        ).astype(SCORE_COLUMNS)
    except ValueError as error:
        raise InputError(f"{file} is damaged ({str(error).strip()}). {remedy}") from None
    for column in ("dataset", "method", "group"):
        names = {name: unguard(name) for name in scores[column].dropna().unique()}
        scores[column] = scores[column].map(names).astype("str")
    if scores.duplicated(subset=scores.columns.drop("value")).any():
        raise InputError(f"{file} lists a score twice. {remedy}")
    return scores[list(SCORE_COLUMNS)]
