"""The built-in datasets: each is a table, and the settings that a study file would give it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from mgnam_bench.datasets import published, simulated


@dataclass(frozen=True)
class BuiltIn:
    description: str
    table: Callable[[bool], pd.DataFrame]  # takes whether downloads are off
    settings: dict[str, Any]
    notes: tuple[str, ...]


_HEART_SETTINGS = {
    "target": "death",
    "features": list(published.HEART_FEATURES),
    "constraints": {
        "strong": [[name, "smoking"] for name in ("anaemia", "high_blood_pressure", "diabetes")]
    },
    "fairness": {"groups": {"sex": 1}},
}
_HEART_NOTES = (
    "Heart failure clinical records: Ahmad et al. 2017, and Chicco and Jurman 2020 "
    "(UCI dataset 519, CC BY 4.0). Sex is 0 for women and 1 for men.",
    "With 299 patients, AUC varies widely from split to split, and groups are small.",
)

BUILT_IN_DATASETS = {
    "gmsc": BuiltIn(
        "Give Me Some Credit: serious delinquency of 120,269 borrowers",
        published.gmsc,
        {
            "target": "serious_delinquency",
            "constraints": {"strong": [["late_90", "late_60", "late_30"]]},
            "fairness": {"threshold": "base-rate", "groups": {"age": "35-61"}},
        },
        (
            "Give Me Some Credit: Credit Fusion and Will Cukierski, Kaggle 2011. "
            "Its terms of use have not been verified.",
            "As in the groves paper: complete rows only (120,269 of 150,000; the paper's 120,969 "
            "is a misprint), no age among the features, and past-due counts clipped at 4. "
            "Clipping also turns the codes 96 and 98, in 148 rows, into 4.",
            "Outliers are kept: utilization reaches 50,708 and monthly income 3 million.",
        ),
    ),
    "compas": BuiltIn(
        "COMPAS: two-year recidivism of 7,214 defendants",
        published.compas,
        {
            "target": "two_year_recid",
            "constraints": {"strong": [["juvenile_felonies", "juvenile_misdemeanors"]]},
            "fairness": {"groups": {"race": "Caucasian", "sex": "Male"}},
        },
        (
            "COMPAS: Angwin, Larson, Mattu and Kirchner, ProPublica 2016. No licence is stated.",
            "The label records a new arrest, which reflects policing as well as conduct. 3,251 "
            "rows are positive; the groves paper's 3,051 is a misprint.",
            "Juvenile counts are clipped at 3. The charge code is the alphabetical rank of the "
            "charge's description, so its order means nothing.",
        ),
    ),
    "heart": BuiltIn(
        "Heart failure: death of 299 patients, with the leaking follow-up time",
        published.heart,
        _HEART_SETTINGS,
        (
            *_HEART_NOTES,
            "The feature time leaks the outcome, since follow-up ends at death. It is kept to "
            "match the groves paper; heart-no-leak leaves it out.",
        ),
    ),
    "heart-no-leak": BuiltIn(
        "Heart failure, without the follow-up time",
        published.heart,
        _HEART_SETTINGS | {"features": [n for n in published.HEART_FEATURES if n != "time"]},
        (*_HEART_NOTES, "The follow-up time, which leaks the outcome, is left out."),
    ),
    "hmda": BuiltIn(
        "HMDA 2018: whether each of 160,338 mortgages is high-priced",
        published.hmda,
        {
            "target": "high_priced",
            "constraints": {
                "increasing": ["loan_to_value", "debt_to_income"],
                "decreasing": ["income", "term_360"],
            },
            "fairness": {"threshold": 0.2, "groups": {"race": "white", "sex": "male"}},
        },
        (
            "The 2018 HMDA sample of Gill, Hall, Montgomery and Schmidt 2020: the training part, "
            "with amounts standardized by its authors. Its terms of use have not been verified.",
            "Race is unknown in 14% of rows and sex in 46%. Such rows train, and are left out of "
            "that comparison.",
        ),
    ),
    "friedman": BuiltIn(
        "Simulated: the workflow paper's 100,000 rows with a known signal",
        simulated.friedman,
        {
            "target": "outcome",
            "constraints": {"increasing": ["x4", "x5", "b1"], "decreasing": ["b2"]},
            "fairness": {
                "favorable": 1,
                "threshold": 0.6,
                "groups": {"class_1": "control", "class_2": "control"},
            },
        },
        (
            "Simulated after Gill, Hall, Montgomery and Schmidt 2020, with our own draw of the "
            "covariance, so AUCs are not comparable with theirs.",
            "That paper also constrains x1 and x2. The true signal is not monotone in them, so "
            "they are free here.",
        ),
    ),
    "diabetes": BuiltIn(
        "Regression: progression of diabetes in 442 patients",
        published.diabetes,
        {
            "target": "progression",
            "task": "regression",
            "constraints": {"increasing": ["bmi", "bp", "s5"]},
        },
        ("Efron, Hastie, Johnstone and Tibshirani 2004, in raw units, from scikit-learn.",),
    ),
    "demo": BuiltIn(
        "Simulated: 4,000 loans with a dominance chain; needs no download",
        simulated.demo,
        {
            "target": "default",
            "constraints": {
                "increasing": ["utilization"],
                "decreasing": ["income"],
                "strong": [["late_90", "late_60", "late_30"]],
            },
            "fairness": {"threshold": "base-rate", "groups": {"sex": "male"}},
        },
        ("Simulated loans. They show how the tools work, and say nothing about real lending.",),
    ),
}
