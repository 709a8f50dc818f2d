"""What `compare` and `select` judge by."""

from mgnam_adapters.contract import Task

# Both are free of units and higher when better, so one margin serves either task.
ACCURACY: dict[Task, str] = {"classification": "auc", "regression": "r2"}
LABELS = {
    "auc": "AUC",
    "r2": "R2",
    "air": "AIR",
    "four_fifths_ratio": "four-fifths ratio",
    "fpr_ratio": "FPR ratio",
    "fnr_ratio": "FNR ratio",
}
