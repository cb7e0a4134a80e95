"""The answers as Python sees them."""

import multiprocessing
import os
import signal
import threading
from fractions import Fraction
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

import bellmap
from bellmap import Model

LAKE = bellmap.load(Path(__file__).parent.parent / "examples/frozen-lake.csv", gamma=0.99)


def test_a_comparison_carries_evidence_that_can_be_checked():
    result = LAKE.compare("reward", "no_discount")
    assert (result.verdict, result.meets(), result.scale) == ("different", False, None)
    best, worst = (LAKE.evaluate(policy)[0] for policy in result.witness.policies)
    assert (best, worst) == pytest.approx(result.witness.reference_returns)
    assert best - worst == pytest.approx(result.regret) == pytest.approx(0.4706218511628528)
    assert sum(change.cost for change in result.changes) == pytest.approx(result.regret)
    assert result.to_dict()["regret"] == result.regret
    assert "earns 0.071 where 0.542 is possible" in str(result)


def test_a_stochastic_witness_can_be_evaluated():
    result = LAKE.compare("reward", "tiny_cost")
    assert result.meets("same_optimum") and not result.meets("same_order")
    first, second = result.witness.policies
    assert LAKE.evaluate(first)[0] > LAKE.evaluate(second)[0]
    assert LAKE.evaluate(first, "tiny_cost")[0] < LAKE.evaluate(second, "tiny_cost")[0]


def test_policies_come_in_every_shape():
    solution = LAKE.solve()
    chances = np.eye(4)[solution.policy]
    for policy in (solution.policy, chances, dict(enumerate(solution.policy))):
        np.testing.assert_allclose(LAKE.evaluate(policy), solution.values, atol=1e-8)
    assert LAKE.evaluate(np.stack([chances] * 3)).shape == (3, 16)
    assert LAKE.evaluate(np.empty((0, 16, 4))).shape == (0, 16)
    assert LAKE.evaluation(chances).occupancy.sum() == pytest.approx(1)
    with pytest.raises(ValueError, match=r"shape \(16, 4\)"):
        LAKE.evaluate(chances.T)


def test_the_operators_agree_with_the_canonical_form():
    form = LAKE.canonicalize("shaped")
    shaped = LAKE.table["shaped"]
    np.testing.assert_allclose(form.reward + LAKE.gradient(form.potential), shaped, atol=1e-12)
    np.testing.assert_allclose(LAKE.laplacian(form.potential), LAKE.divergence(shaped), atol=1e-9)


def exact_values(P, R, gamma, policy):
    """Cramer's rule on two states, in rationals."""
    gamma = Fraction(gamma)
    rows = [[Fraction(p) for p in P[s, policy[s]]] for s in (0, 1)]
    (a, b), (c, d) = ([int(s == to) - gamma * rows[s][to] for to in (0, 1)] for s in (0, 1))
    x, y = (Fraction(R[s, policy[s]]) for s in (0, 1))
    return np.array([x * d - b * y, a * y - x * c]) / (a * d - b * c)


@pytest.mark.parametrize("gamma", [0.5, 0.99, 1 - 1e-6, 1 - 1e-11])
def test_the_bound_holds_in_exact_arithmetic_when_doubles_run_out(gamma):
    rng = np.random.default_rng(0)
    for _ in range(50):
        P, R = rng.dirichlet([1, 1], size=(2, 2)), rng.normal(size=(2, 2))
        with pytest.raises(bellmap.NotConverged) as caught:
            Model.from_arrays(P, R, gamma=gamma, layout="sas").solve(tol=1e-300)
        found = caught.value.best
        best = np.max([exact_values(P, R, gamma, p) for p in product((0, 1), repeat=2)], axis=0)
        assert max(abs(best - [Fraction(v) for v in found.values])) <= found.error_bound
        assert max(best - exact_values(P, R, gamma, found.policy)) <= found.error_bound
        assert found.error_bound < 1e-13 / (1 - gamma) ** 2


def ring(states):
    P = sp.csr_array((np.ones(states), (np.arange(states), np.roll(np.arange(states), 1))))
    return Model.from_arrays(P, np.arange(states) % 7, gamma=0.999, layout="pairs")


def ring_value(_):
    return ring(100_000).solve().values[0]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_solve_after_its_parent_has():
    mine = ring_value(None)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map_async(ring_value, [None]).get(timeout=120) == [mine]


def test_ctrl_c_reaches_a_long_call():
    model, policies = ring(3000), np.ones((20_000, 3000, 1))
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    # The last policy is bad, so a call that ran to its end would raise ValueError.
    policies[-1] = 2
    with pytest.raises(KeyboardInterrupt) as caught:
        model.evaluate(policies)
    assert caught.value.__context__ is None


def test_action_values_are_dense_with_nan_for_missing_actions():
    rows = {"state": [0, 0, 1], "action": [0, 1, 1], "next_state": [0, 1, 1], "reward": [1, 0, 2]}
    solution = Model.from_table(rows, gamma=0.5).solve()
    np.testing.assert_allclose(solution.action_values, [[2, 2], [np.nan, 4]])
    assert solution.optimal_actions.tolist() == [[True, True], [False, True]]


def test_a_horizon_gives_its_schedule_and_an_average_its_bias():
    rows = {"state": [0, 0, 1], "action": [0, 1, 0], "next_state": [0, 1, 1], "reward": [1, 0, 3]}
    model = Model.from_table(rows, gamma=1)
    schedule = model.solve_horizon(2, final_values=[0.5, 0]).schedule
    assert (schedule.values.tolist(), schedule.policy.tolist()) == (
        [[3, 6], [1.5, 3]],
        [[1, 0], [0, 0]],
    )
    average = model.solve_average()
    np.testing.assert_allclose([average.gain, average.bias], [[3, 3], [-3, 0]], atol=1e-9)
    np.testing.assert_allclose(model.solve_average(minimize=True).gain, [1, 3])
    with pytest.raises(ValueError, match="pays for ever"):
        model.solve()
    with pytest.raises(ValueError, match="horizon must be"):
        model.solve_horizon(-1)
