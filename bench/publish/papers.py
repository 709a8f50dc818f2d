"""The figures that the two papers report."""

# Tables 2, 5 and 7 of the groves paper: AUC, then classification error.
GROVES_ACCURACY = {
    "gmsc": {
        "fcnn": (0.795, 0.066),
        "nam": (0.798, 0.066),
        "mnam": (0.800, 0.066),
        "mgnam": (0.802, 0.065),
    },
    "compas": {
        "fcnn": (0.719, 0.338),
        "nam": (0.718, 0.341),
        "mnam": (0.717, 0.335),
        "mgnam": (0.719, 0.343),
    },
    "heart": {"fcnn": (0.870, 0.203), "nam": (0.898, 0.189), "mgnam": (0.906, 0.176)},
}

# Tables 3 and 4, at (90+, 60-89, 30-59) days past due. MNAM's is a sum of three terms.
LATE_PAYMENTS = [(0, 0, 1), (0, 0, 2), (0, 1, 0), (0, 1, 1), (0, 2, 0), (1, 0, 0), (1, 0, 1)]
LATE_PAYMENTS += [(1, 1, 0), (2, 0, 0), (1, 1, 1), (2, 2, 2)]
GMSC_FUNCTIONS = {
    "mnam": [0.8, 1.0, 1.4, 2.2, 1.7, 1.7, 2.5, 3.1, 2.2, 3.9, 4.9],
    "mgnam": [1.7, 2.3, 1.7, 2.3, 2.3, 2.2, 2.7, 2.7, 3.1, 3.1, 3.9],
}

# Table 6, at (felonies, misdemeanors).
OFFENCES = [(0, 1), (1, 0), (0, 2), (1, 1), (2, 0), (0, 3), (1, 2), (2, 1), (3, 0), (3, 3)]
COMPAS_FUNCTIONS = {
    "nam": [0.24, 0.41, 0.32, 0.65, 0.40, 0.33, 0.72, 0.65, 0.37, 0.70],
    "mnam": [0.17, 0.33, 0.19, 0.50, 0.37, 0.20, 0.53, 0.54, 0.37, 0.57],
    "mgnam": [0.21, 0.35, 0.49, 0.53, 0.54, 0.55, 0.55, 0.56, 0.56, 0.56],
}

# The workflow paper's GBM, MGBM, ANN and XNN.
WORKFLOW_AUC = {
    "friedman": {"xgboost": 0.847, "xgboost-monotone": 0.842, "fcnn": 0.850, "xnn": 0.851},
    "hmda": {"xgboost": 0.828, "xgboost-monotone": 0.814, "fcnn": 0.871, "xnn": 0.868},
}

# AIR, then FPR ratio.
WORKFLOW_FAIRNESS = {
    ("friedman", "class_1=protected"): {"xgboost-monotone": (0.752, 1.161), "xnn": (0.727, 1.030)},
    ("friedman", "class_2=protected"): {"xgboost-monotone": (1.101, 1.861), "xnn": (0.976, 1.355)},
    ("hmda", "race=black"): {"xgboost-monotone": (0.776, 2.102), "xnn": (0.743, 2.451)},
    ("hmda", "sex=female"): {"xgboost-monotone": (0.948, 1.146), "xnn": (0.955, 1.212)},
}

# On the splits of Sivaraman et al. (2020): Auto MPG's MSE, then heart accuracy. Second-hand.
FIXED_SPLITS = [
    ["**Published: monotonic-network papers**", "5.8 to 8.8", "0.86 to 0.91"],
    ["**Published: mononet, choosing on validation rows**", "9.6 to 9.8", "-"],
]
