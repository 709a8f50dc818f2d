"""What `compare` and `select` judge by."""

from mgnam.model.metrics import metrics_of
from mgnam_bench.store.records import DatasetRecord

LABELS = {
    "auc": "AUC",
    "r2": "R2",
    "d2": "D2",
    "air": "AIR",
    "four_fifths_ratio": "four-fifths ratio",
    "fpr_ratio": "FPR ratio",
    "fnr_ratio": "FNR ratio",
}


def accuracy_metric(dataset: DatasetRecord) -> str:
    return metrics_of(dataset.objective).accuracy
