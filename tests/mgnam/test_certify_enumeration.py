"""Verdicts and worst gaps of random small ensembles, against the library's scores on a full grid.

MGNAM_ENSEMBLES=2000 runs that many for each library.
"""

import os

import numpy as np
import pandas as pd
import pytest

from mgnam import Constraints, certify

ENSEMBLES = int(os.environ.get("MGNAM_ENSEMBLES", "20"))
NUMBERS = ["a", "b", "c"]
LEVELS = pd.CategoricalDtype(["west", "Öland", "01", "1"])


def draw_table(rng):
    """Counts, or multiples of 1/4 whose splits fall on multiples of 1/8."""
    units = rng.choice([1, 0.25], 3, p=[0.65, 0.35])
    lows, sizes = rng.integers(-2, 2, 3), rng.integers(2, np.where(units < 1, 4, 6))
    steps = rng.integers(lows, lows + sizes, (120, 3))
    X = pd.DataFrame(steps * units, columns=NUMBERS)
    X["g"] = pd.Categorical.from_codes(rng.integers(4, size=120), dtype=LEVELS)
    signs = rng.choice([1, -1], 3, p=[0.7, 0.3])
    y = X[NUMBERS] @ (signs * [3, 1, 0.3]) + X.g.cat.codes % 2 * (1 + X.b * rng.normal())
    y += rng.normal(size=120) * rng.choice([0, 0.3, 2])
    X = X.mask(rng.random(X.shape) < 0.15 * (rng.random(4) < 0.4))
    return X, y + X.a.isna(), dict(zip(NUMBERS, signs.tolist(), strict=True))


def draw_constraints(rng, signs):
    links = {"weak": [], "strong": []}
    for pair in [("a", "b"), ("b", "c")][: rng.integers(3)]:
        may_be_weak = signs[pair[0]] == signs[pair[1]] and rng.random() < 0.5
        links["weak" if may_be_weak else "strong"].append(pair)
    up, down = ([name for name in signs if signs[name] == way] for way in (1, -1))
    return Constraints(up, down, **links)


def fit(library, X, y, monotone, rng):
    """The model, and its score as the library gives it."""
    trees, depth = int(rng.integers(1, 7)), int(rng.integers(1, 5))
    if library == "xgboost":
        import xgboost

        missing = rng.choice([np.nan, 0.0], p=[0.85, 0.15])
        model = xgboost.XGBRegressor(
            n_estimators=trees,
            max_depth=depth,
            monotone_constraints=monotone,
            missing=missing,
            enable_categorical=True,
            max_cat_to_onehot=rng.choice([1, 8]),
            n_jobs=1,
        )
    elif library == "lightgbm":
        import lightgbm

        model = lightgbm.LGBMRegressor(
            n_estimators=trees,
            max_depth=depth,
            monotone_constraints=monotone,
            learning_rate=0.4,
            min_child_samples=2,
            min_data_per_group=2,
            cat_smooth=1,
            max_cat_to_onehot=rng.choice([1, 8]),
            zero_as_missing=rng.random() < 0.15,
            verbose=-1,
            n_jobs=1,
        )
    elif library == "sklearn":
        from sklearn.ensemble import HistGradientBoostingRegressor

        model = HistGradientBoostingRegressor(
            max_iter=trees, max_depth=depth, monotonic_cst=monotone, min_samples_leaf=2
        )
    else:
        catboost = pytest.importorskip("catboost")
        policy = "SymmetricTree" if any(monotone) else rng.choice(["SymmetricTree", "Depthwise"])
        model = catboost.CatBoostRegressor(
            iterations=trees,
            depth=depth,
            monotone_constraints=list(monotone) if any(monotone) else None,
            cat_features=["g"],
            one_hot_max_size=int(rng.choice([1, 8])),
            grow_policy=str(policy),
            nan_mode=str(rng.choice(["Min", "Max"])),
            learning_rate=0.4,
            random_seed=int(rng.integers(99)),
            logging_level="Silent",
            allow_writing_files=False,
            thread_count=1,
        )
    return model.fit(X, y)


def grid(column, fine):
    """Every whole value; or enough fractions to stand in, and step between, any two cells."""
    low, high = column.min(), column.max()
    if not fine:
        return np.arange(low, high + 1)
    eighths = np.arange(low, high + 1 / 16, 1 / 8)
    return np.unique(np.add.outer(eighths, np.array([-2, -1, 0, 1, 2]) / 4096).clip(low, high))


def worst_gap(model, X, constraints, finding, special):
    """Over the library's own scores of every row in the domain."""
    names = [name for name in (finding.feature, finding.over) if name]
    ordinary = X[NUMBERS].mask(X[NUMBERS].isin(special))
    whole = {name: (ordinary[name].dropna() % 1 == 0).all() for name in NUMBERS}
    room = ordinary.max() - ordinary.min()
    whole_steps = any(whole[name] for name in names) and room[names].min() >= 1
    axes = {}
    for name in names + [name for name in NUMBERS if name not in names]:
        fine = not (whole[name] and whole_steps) if name in names else not whole[name]
        axes[name] = np.setdiff1d(grid(ordinary[name], fine), special.get(name, []))
        if name not in names:
            axes[name] = axes[name][(axes[name] * 4096 % 512 == 1) | (axes[name] * 8 % 1 == 0)]
            axes[name] = [*axes[name], *special.get(name, []), *[np.nan] * X[name].hasnans]
    axes["g"] = [*range(4), *[-1] * X.g.hasnans]
    rows = pd.DataFrame(
        dict(
            zip(axes, (m.ravel() for m in np.meshgrid(*axes.values(), indexing="ij")), strict=True)
        )
    )
    rows = rows.assign(g=pd.Categorical.from_codes(rows.g, dtype=LEVELS))[X.columns]
    first, second = (axes[n] * constraints.signs[n] for n in (names[0], names[-1]))
    scores = model.predict(rows).reshape(len(first), len(second) if finding.over else 1, -1)
    has_code = any(
        ordinary[n].min() < code < ordinary[n].max() for n in names for code in special.get(n, [])
    )
    unit = whole_steps and finding.kind != "weak" and not has_code
    lengths, other_lengths = (own - own[:, None] for own in (first, second))
    worst = 0.0
    for length in np.unique(lengths[lengths > 0]):
        if (unit and length != 1) or (whole_steps and length % 1):
            continue
        start, end = np.nonzero(lengths == length)
        if not finding.over:
            worst = max(worst, (scores[start] - scores[end]).max())
            continue
        other_start, other_end = np.nonzero(other_lengths == length)
        gaps = scores[start][:, other_end] - scores[end][:, other_start]
        if finding.kind == "weak":
            gaps = gaps[first[start, None] == second[other_start]]
        worst = max(worst, gaps.max(initial=0))
    return worst


def assert_is_a_comparison(example, constraints, domain):
    names = [name for name in (example.feature, example.over) if name]
    lower, higher = pd.Series(example.lower), pd.Series(example.higher)
    assert lower.drop(names).equals(higher.drop(names))
    steps = [(higher[n] - lower[n]) * constraints.signs[n] for n in names]
    assert steps[0] > 0
    assert all(domain[n][0] <= row[n] <= domain[n][1] for n in names for row in (lower, higher))
    if example.over:
        assert steps[0] == pytest.approx(-steps[1])
    if example.kind == "weak":
        assert lower[example.feature] == higher[example.over]


def is_a_sliver(example):
    """Whether it lies between two thresholds that differ by rounding, where no grid can go."""
    names = (example.feature, example.over)
    values = [row[name] for name in names for row in (example.lower, example.higher)]
    values.append(values[0] - values[1])
    return any(0 < abs(value - round(8 * value) / 8) < 1e-6 for value in values)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost", "sklearn"])
def test_verdicts_and_worst_gaps_equal_enumeration(library):
    seen = set()
    for seed in range(ENSEMBLES):
        rng = np.random.default_rng([seed, len(library), ord(library[0])])
        X, y, signs = draw_table(rng)
        if library == "catboost":  # it takes no missing level
            X["g"] = X.g.fillna("west")
        constraints = draw_constraints(rng, signs)
        special = {"b": [0.0]} if rng.random() < 0.15 and X.b.nunique() > 2 else {}
        model = fit(library, X, y, (*signs.values(), 0) if rng.random() < 0.5 else (0,) * 4, rng)
        certificate = certify(model, constraints, X, special_values=special)
        for finding in certificate.findings:
            expected = worst_gap(model, X, constraints, finding, special)
            case = (seed, str(finding), certificate.notes)
            example = finding.counterexample
            if example:
                assert_is_a_comparison(example, constraints, certificate.domain)
                rows = pd.DataFrame([example.lower, example.higher]).astype(X.dtypes)
                assert -np.diff(model.predict(rows)) == pytest.approx(example.gap, abs=1e-5), case
                if example.over and is_a_sliver(example):
                    expected = max(expected, example.gap)
            assert finding.status == ("refuted" if expected > 1e-6 else "proved"), case
            assert finding.worst_gap == finding.gap_bound == pytest.approx(expected, abs=1e-5), case
            seen.add((finding.kind, finding.status))
    assert len(seen) >= 5
