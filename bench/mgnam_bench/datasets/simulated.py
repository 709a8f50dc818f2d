"""Datasets that are drawn, not downloaded.

They use NumPy's `RandomState`, whose streams are frozen, so every release draws the same rows.
"""

import numpy as np
import pandas as pd

FRIEDMAN_ROWS = 100_000
DEMO_ROWS = 4_000
_CATEGORY_EFFECTS = {"A": 0.0, "B": 2.0, "C": -2.5, "D": 1.25, "E": -3.0}


def friedman_signal(X: pd.DataFrame) -> np.ndarray:
    """The function that generates `friedman`, up to a constant. No model can rank rows better."""
    smooth = (
        10 * np.sin(np.pi * X["x1"] * X["x2"])
        + 20 * (X["x3"] - 0.5) ** 2
        + 10 * X["x4"]
        + 5 * X["x5"]
    )
    steps = X["b1"] - 1.5 * X["b2"] + X["category"].map(_CATEGORY_EFFECTS).astype(float)
    return ((smooth + steps) / 5).to_numpy()


def friedman() -> pd.DataFrame:
    from scipy.special import ndtr

    random = np.random.RandomState(0)
    mixing = random.standard_normal((10, 10))  # gives the covariance mixing.T @ mixing
    normal = random.standard_normal((FRIEDMAN_ROWS, 10)) @ mixing
    # Rounded, because the last bits of a matrix product differ between machines.
    uniform = ndtr((normal - normal.mean(axis=0)) / normal.std(axis=0)).round(6).T
    category = np.digitize(uniform[7], [0.2, 0.35, 0.6, 0.975])
    table = pd.DataFrame({f"x{i + 1}": uniform[i] for i in range(5)}).assign(
        b1=(uniform[5] >= 0.5).astype(float),
        b2=(uniform[6] >= 0.2).astype(float),
        category=np.array(list(_CATEGORY_EFFECTS))[category],
    )
    signal = friedman_signal(table)
    y = signal - signal.mean() + random.logistic(scale=0.5, size=FRIEDMAN_ROWS) > 0
    return table.assign(
        class_1=np.where(uniform[8] <= np.where(y, 0.10, 0.20), "protected", "control"),
        class_2=np.where(uniform[9] > np.where(y, 0.58, 0.42), "protected", "control"),
        outcome=y.astype(float),
    )


def demo() -> pd.DataFrame:
    """Loans whose true risk obeys the constraints, and flattens as late payments add up."""
    random = np.random.RandomState(0)
    strain = random.gamma(shape=1.2, scale=0.8, size=DEMO_ROWS)
    female = random.random_sample(DEMO_ROWS) < 0.45
    table = pd.DataFrame(
        {
            "late_90": random.poisson(0.2 * strain).clip(max=4),
            "late_60": random.poisson(0.3 * strain).clip(max=4),
            "late_30": random.poisson(0.6 * strain).clip(max=4),
            "utilization": random.beta(1.2 + 0.5 * strain, 3).round(3),
            "income": random.lognormal(10.9 - 0.15 * female, 0.45).round(-2),
            "years_employed": random.gamma(shape=2, scale=4, size=DEMO_ROWS).round(1),
            "purpose": random.choice(["car", "education", "home", "other"], size=DEMO_ROWS),
            "sex": np.where(female, "female", "male"),
        }
    )
    lateness = table["late_90"] + 0.7 * table["late_60"] + 0.45 * table["late_30"]
    log_odds = (
        -3.6
        + 3 * np.tanh(lateness / 2)
        + 3 * table["utilization"] ** 2
        - 0.9 * np.log(table["income"] / 50_000)
        + 0.8 * np.exp(-table["years_employed"] / 3)
        + table["purpose"].map({"car": 0.0, "education": 0.2, "home": -0.4, "other": 0.5})
    )
    return table.assign(default=(log_odds + random.logistic(size=DEMO_ROWS) > 0).astype(float))
