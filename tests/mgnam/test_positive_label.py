import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import get_scorer

from mgnam import (
    Constraints,
    InputError,
    MGNAMClassifier,
    audit,
    certify,
    diminishing_effects,
    load,
)

RISK = Constraints(increasing=["late"], decreasing=["income"])


@pytest.fixture(scope="module")
def loans():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"late": random.poisson(1, 300), "income": random.normal(size=300)})
    return X, (X["late"] - X["income"] + random.logistic(size=300) > 1).to_numpy()


@pytest.fixture(scope="module")
def models(loans):
    X, is_bad = loans
    named = MGNAMClassifier(RISK, positive="bad", random_state=0)
    plain = MGNAMClassifier(RISK, random_state=0)
    return named.fit(X, np.where(is_bad, "bad", "good")), plain.fit(X, is_bad)


def test_a_positive_label_that_sorts_first_gives_the_same_model(loans, models):
    (X, is_bad), (named, plain) = loans, models
    assert (named.classes_.tolist(), named.positive_) == (["bad", "good"], "bad")
    assert np.array_equal(named.predict_score(X), plain.decision_function(X))
    assert np.array_equal(named.predict_proba(X)[:, 0], plain.predict_proba(X)[:, 1])
    assert np.array_equal(named.predict(X) == "bad", plain.predict(X))
    for scorer in map(get_scorer, ["roc_auc", "neg_log_loss", "accuracy"]):
        by_name = scorer(named, X, np.where(is_bad, "bad", "good"))
        assert by_name == pytest.approx(scorer(plain, X, is_bad))


def test_judges_and_files_keep_the_positive_label(loans, models, tmp_path):
    (X, _), (named, _) = loans, models
    named.save(tmp_path / "model.json")
    for model in (named, load(tmp_path / "model.json"), pickle.loads(pickle.dumps(named))):
        assert model.positive_ == "bad"
        assert np.array_equal(model.predict_proba(X), named.predict_proba(X))
        assert certify(model, RISK, X).status == "proved"
        assert not audit(model.decision_function, X, RISK, budget=200).violations


@pytest.mark.parametrize("labels", [("bad", "good"), ("default", "paid"), (1, 2)])
def test_labels_whose_order_turns_the_constraints_over_are_refused(loans, labels):
    X, is_bad = loans
    y = np.where(is_bad, *labels)
    with pytest.raises(InputError, match=f"positive={labels[0]!r}"):
        MGNAMClassifier(RISK).fit(X, y)
    assert MGNAMClassifier(RISK, positive=labels[1]).fit(X, y).positive_ == labels[1]


def test_rates_are_of_the_positive_label(loans):
    X, is_bad = loans
    y = np.where(is_bad, "bad", "good")
    with pytest.raises(InputError, match="positive='bad'"):
        diminishing_effects(X, y, RISK)
    named = diminishing_effects(X, y, RISK, positive="bad")
    assert named.rates.equals(diminishing_effects(X, is_bad, RISK).rates)


def test_a_label_that_the_target_lacks_is_refused(loans):
    X, is_bad = loans
    with pytest.raises(InputError, match="holds 'bad' and 'good'"):
        MGNAMClassifier(RISK, positive="Bad").fit(X, np.where(is_bad, "bad", "good"))
