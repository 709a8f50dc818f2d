"""What `compare` and `select` judge by."""

import math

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


def at_cutoff(cutoff: float, approval_rate: float) -> str:
    """What stands beside a ratio. Results of earlier releases may lack either figure."""
    place = "at the base-rate cutoff" if math.isnan(cutoff) else f"at cutoff {cutoff:.3g}"
    return place + ("" if math.isnan(approval_rate) else f" with {approval_rate:.1%} approved")
