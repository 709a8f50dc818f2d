"""Numbers, lists and names as the reports write them."""

import math
import re

from mgnam.phrases import counted
from mgnam_bench.store.files import sha256

NO_VALUE = "-"
METRIC_LABELS = {
    "auc": "AUC",
    "accuracy": "Accuracy",
    "log_loss": "Log loss",
    "brier": "Brier",
    "gini": "Gini",
    "ks": "KS",
    "d2": "D2",
    "deviance": "Deviance",
    "predicted_over_observed": "Predicted / observed",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R2",
}


def number(value: float, decimals: int = 3, sign: str = "") -> str:
    return NO_VALUE if math.isnan(value) else f"{value:{sign}z,.{decimals}f}"


def plain(value: float, digits: int = 6) -> str:
    """To that many significant digits, but a large number whole and with no exponent."""
    if math.isnan(value):
        return NO_VALUE
    is_long = 10.0 ** min(digits, 4) <= abs(value) < 1e15
    return f"{value:z,.0f}" if is_long else f"{value:z,.{digits}g}"


def significant(value: float) -> str:
    """Three digits, with their trailing zeros, so that a column lines up."""
    return number(value, decimals_for(value, 3))


def decimals_for(value: float, digits: int) -> int:
    """How many decimals show that many significant digits of `value`."""
    if not value or not math.isfinite(value):
        return digits - 1
    return max(digits - 1 - math.floor(math.log10(abs(value))), 0)


def seconds(value: float) -> str:
    return "<0.01" if value < 0.005 else number(value, min(decimals_for(value, 3), 2))


def percent(share: float) -> str:
    """Never rounds a share that is not zero down to zero."""
    if math.isnan(share):
        return NO_VALUE
    return "0" if not share else "<0.1%" if share < 0.001 else f"{share:.1%}"


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else number(value)


def sentence(text: str) -> str:
    text = " ".join(text.split())
    return text if text.endswith((".", "?", "!")) else f"{text}."


def slug(name: str) -> str:
    """A file name that is safe everywhere. Different names get different ones, in any case."""
    safe = re.sub(r"[^a-z0-9_]+", "-", name.lower())[:40].strip("-")
    return name if safe == name else f"{safe}-{sha256(name.encode())[:6]}".lstrip("-")


def repeats(counts: list[int]) -> str:
    """How often the datasets were split."""
    least, most = min(counts, default=0), max(counts, default=0)
    return counted(most, "repeat") if least == most else f"{least} to {most} repeats"
