import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from mgnam import Constraints
from mgnam_adapters import Training
from mgnam_adapters.shared.scores import training_cutoffs
from mgnam_bench.run.trial import _timed


def flagged(scores, y, weights=None):
    training = Training(pd.DataFrame({"a": scores}), np.array(y), Constraints(), weights=weights)
    cutoffs = training_cutoffs(SimpleNamespace(score=lambda X: X["a"]), training)
    cutoff = cutoffs.flagging(np.average(y, weights=weights))
    return (expit(scores) >= cutoff).tolist()


def test_the_base_rate_cutoff_flags_as_many_rows_as_are_positive():
    rng = np.random.default_rng(0)
    for positives in range(1, 50):
        assert sum(flagged(rng.normal(scale=5, size=50), np.arange(50) < positives)) == positives


@pytest.mark.parametrize("positives", [2, 3, 4])
def test_among_tied_scores_it_comes_as_near_as_it_can(positives):
    assert flagged([1.5] * 3 + [-1] * 7, np.arange(10) < positives) == [True] * 3 + [False] * 7


def test_it_counts_rows_by_their_weights():
    assert flagged([3, 2, 1, 0], [0, 0, 0, 1], np.array([1, 1, 1, 2])) == [True, True, False, False]


def test_a_child_that_waits_for_more_work_counts_in_cpu_time():
    busy = "import time\nwhile time.process_time() < 0.1: pass\nprint(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with _timed("fit") as seconds:
        child = subprocess.Popen([sys.executable, "-S", "-c", busy], **pipes)
        child.stdout.readline()
    child.communicate(b"\n")
    assert seconds["fit_cpu_seconds"] > 0.07
