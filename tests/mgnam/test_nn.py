"""The layer and the penalty, in other people's networks."""

import numpy as np
import pandas as pd
import pytest
import torch

from mgnam import Constraints, InputError, audit
from mgnam.nn import MonotonicGrove, monotonicity_penalty

NAMES = ["d", "free", "b", "a", "c"]
DIAMOND = Constraints(decreasing=["c"], weak=[("b", "d")], strong=[("a", "b"), ("a", "c", "d")])
X = torch.rand(64, 5, generator=torch.Generator().manual_seed(0), dtype=torch.float64)


def weighing(**weights):
    return lambda x: x @ x.new_tensor([weights.get(name, 0) for name in NAMES])


@pytest.mark.parametrize("seed", range(4))
def test_a_grove_obeys_its_constraints_whatever_its_parameters(seed):
    torch.manual_seed(seed)
    grove = MonotonicGrove(NAMES, DIAMOND, dtype=torch.float64).requires_grad_(False)
    for parameter in grove.parameters():
        parameter.normal_(std=2)
    frame = pd.DataFrame(6 * X.numpy() - 3, columns=NAMES)
    found = audit(lambda rows: grove(torch.tensor(rows.to_numpy())), frame, DIAMOND, budget=1_000)
    assert found.violations == 0
    assert monotonicity_penalty(grove, 6 * X - 3, DIAMOND, NAMES) < 1e-30


@pytest.mark.slow
def test_a_grove_learns_any_weights_that_the_order_allows():
    """The top of the diamond need not outweigh its two sides together."""
    torch.manual_seed(0)
    grove, y = MonotonicGrove(NAMES, DIAMOND), weighing(a=1, b=1, c=-1, free=-1)(X.float())
    optimizer = torch.optim.LBFGS(grove.parameters(), max_iter=80, line_search_fn="strong_wolfe")

    def loss():
        optimizer.zero_grad()
        (value := (grove(X.float()) - y).square().mean()).backward()
        return value

    optimizer.step(loss)
    assert loss() < 0.005 * y.var()


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16, torch.float16])
def test_both_keep_the_device_and_type(device, dtype):
    x = X.to(device, dtype)
    moved = MonotonicGrove(NAMES, DIAMOND).to(device, dtype)
    for grove in (moved, MonotonicGrove(NAMES, DIAMOND, device=device, dtype=dtype)):
        scores, penalty = grove(x), monotonicity_penalty(grove, x, DIAMOND, NAMES, margin=1)
        assert (scores.shape, penalty.shape) == ((64,), ())
        assert {(t.device.type, t.dtype) for t in (scores, penalty)} == {(device, dtype)}
        penalty.backward()
        assert device == "meta" or grove.raw_w.grad.abs().sum() > 0


def test_a_grove_is_rebuilt_from_its_state_alone():
    grove = MonotonicGrove(NAMES, DIAMOND)
    empty = MonotonicGrove(NAMES, DIAMOND, device="meta").to_empty(device="cpu")
    empty.load_state_dict(grove.state_dict())
    assert torch.equal(empty(X.float()), grove(X.float()))


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        ({"a": 3, "b": 2, "c": -2, "d": 1, "free": -9}, 0),
        ({}, 0),
        ({"a": 3, "b": 2, "c": -2, "d": -2}, 4),  # h1
        ({"a": 3, "b": 1, "c": -3, "d": 3}, 4),  # h2
        ({"a": 3, "b": 2, "c": -6, "d": 1}, 9),  # h3
    ],
)
def test_the_penalty_is_the_squared_shortfall(weights, expected):
    assert monotonicity_penalty(weighing(**weights), X, DIAMOND, NAMES) == expected
    with torch.inference_mode():
        assert monotonicity_penalty(weighing(**weights), X, DIAMOND, NAMES) == expected


def test_a_weak_pair_is_penalized_on_its_diagonal_only():
    def f(x):
        return (1 + x).log() @ x.new_tensor([1.1, 1])

    weak, strong = (Constraints(**{kind: [("x0", "x1")]}) for kind in ("weak", "strong"))
    assert monotonicity_penalty(f, X[:, :2], weak) == 0 < monotonicity_penalty(f, X[:, :2], strong)


def test_the_penalty_follows_the_domain_and_the_implied_pairs():
    pinned = Constraints(strong=[("a", "b", "c")], bounds={"b": (0, 0)})
    assert monotonicity_penalty(weighing(a=1, b=-5, c=3), X, pinned, NAMES) == 4
    apart = X + X.new_tensor([0, 0, 10, 0, 0])
    chain = Constraints(weak=[("a", "b", "c")])
    assert monotonicity_penalty(weighing(a=1, b=9, c=3), apart, chain, NAMES) == 4
    bounded = Constraints(["a"], bounds={"a": (2, 3)})
    assert monotonicity_penalty(lambda x: (x[:, 3] - 2) ** 2, X, bounded, NAMES) == 0


def test_a_missing_value_is_compared_with_nothing():
    gaps, f = X.clone(), weighing(a=3, b=2, c=-2, d=1)
    gaps[::2, 3] = gaps[::3, 2] = np.nan
    assert monotonicity_penalty(lambda x: f(x.nan_to_num()), gaps, DIAMOND, NAMES) == 0


@pytest.mark.slow
def test_the_penalty_trains_a_network_against_its_labels():
    pair, y = Constraints(strong=[("a", "b")]), weighing(a=1, b=3)(X)
    gaps = []
    for weight in (0, 30):
        torch.manual_seed(0)
        layers = torch.nn.Linear(5, 8), torch.nn.Tanh(), torch.nn.Linear(8, 1)
        net = torch.nn.Sequential(*layers).double()
        optimizer = torch.optim.Adam(net.parameters(), lr=0.05)
        for _ in range(100):
            optimizer.zero_grad()
            loss = (net(X)[:, 0] - y).square().mean()
            (loss + weight * monotonicity_penalty(net, X, pair, features=NAMES)).backward()
            optimizer.step()
        step_a, step_b = (net(X + 0.1 * torch.eye(5)[at]) for at in (3, 2))
        gaps.append((step_b - step_a).max().item())
    assert gaps[1] < 0.1 * gaps[0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MonotonicGrove(["A", "b"], Constraints(["a"])), "Did you mean 'A'"),
        (lambda: MonotonicGrove(["a", "a"], Constraints()), "Two features are called 'a'"),
        (lambda: MonotonicGrove(NAMES, DIAMOND, width=0), "width"),
        (lambda: MonotonicGrove(NAMES, DIAMOND)(X.T), r"\(rows, 5 features\), not \(5, 64\)"),
        (lambda: monotonicity_penalty(weighing(), X.T, DIAMOND, NAMES), r"not \(5, 64\)"),
        (lambda: monotonicity_penalty(lambda x: x, X, DIAMOND, NAMES), "one score per row"),
        (lambda: monotonicity_penalty(lambda x: x[:, 0].detach(), X, DIAMOND, NAMES), "gradient"),
    ],
)
def test_a_slip_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
