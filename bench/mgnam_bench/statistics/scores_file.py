"""`scores.csv`: a row for each dataset, method, repeat, metric and group."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from pyarrow import csv

from mgnam.csv_text import csv_text, unguard
from mgnam.errors import InputError
from mgnam.files import write_atomically

SCORES_FILE = "scores.csv"
SCORE_COLUMNS = {
    "dataset": "str",
    "method": "str",
    "repeat": "int64",
    "metric": "str",
    "group": "str",
    "value": "float64",
}
TRIAL_COLUMNS = ["dataset", "method", "repeat"]
LAST_METRIC = "predict_seconds"  # every trial has it, so it shows that the trial's rows are whole

TrialId = tuple[str, str, int]


def write_scores(scores: pd.DataFrame, file: Path) -> None:
    write_atomically(file, csv_text(scores))


def read_scores(file: Path) -> pd.DataFrame:
    if not file.is_file():
        raise InputError(f"{file.parent} has neither {SCORES_FILE} nor trials. Run the study.")
    scores = read_table(file, SCORE_COLUMNS)
    if scores.duplicated(subset=scores.columns.drop("value")).any():
        raise damaged(file, "lists a score twice")
    return scores


def read_table(file: Path, columns: dict[str, str]) -> pd.DataFrame:
    """Names come back as they were given: "NA" and "007" are names too."""
    types = csv.ConvertOptions(
        column_types={name: "string" if kind == "str" else kind for name, kind in columns.items()},
        include_columns=list(columns),
    )
    try:  # pandas would fill a short row with missing values
        table = csv.read_csv(file, None, csv.ParseOptions(newlines_in_values=True), types)
        frame = table.to_pandas().astype(columns)
    except (ValueError, KeyError) as error:
        raise damaged(file, f"is damaged ({str(error).strip()[:200]!r})") from None
    for column in (name for name, kind in columns.items() if kind == "str"):
        names = {name: unguard(name) for name in frame[column].unique() if name}
        frame[column] = frame[column].map(names).astype("str")
    return frame


def is_cut_short(file: Path, scores: pd.DataFrame, trials: Sequence[TrialId]) -> bool:
    """Whether the file lost its end: within a row, within a trial's rows, or between trials.

    `trials` are those that it should hold, in the order in which they are written.
    """
    if scores.empty or not file.read_bytes().endswith(b"\n"):
        return True
    listed = list(scores[TRIAL_COLUMNS].drop_duplicates().itertuples(index=False, name=None))
    if len(listed) < len(trials) and listed == list(trials[: len(listed)]):
        return True
    dataset, method, repeat = listed[-1]
    split = scores[(scores["dataset"] == dataset) & (scores["repeat"] == repeat)]
    last = split[split["method"] == method]
    is_timed = len(listed) == 1 or LAST_METRIC in scores["metric"].to_numpy()
    if is_timed and LAST_METRIC not in last["metric"].to_numpy():
        return True
    # The first release wrote the groups last, and ended each with this metric.
    whole_groups = last.loc[last["metric"] == "unknown_rows", "group"]
    return last["metric"].iloc[-1] != LAST_METRIC and not (
        split["group"].dropna().isin(whole_groups).all()
    )


def damaged(file: Path, problem: str) -> InputError:
    return InputError(
        f"{file} {problem}. `mgnam report {file.parent}` rewrites it, if the folder has its "
        "trials. Otherwise restore the file from where it came."
    )
