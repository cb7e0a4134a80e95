"""The calculus as Python sees it."""

import contextlib
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import linprog
from scipy.sparse.linalg import spsolve

import bellmap
from bellmap import Model

LAKE = bellmap.load(Path(__file__).parent.parent / "examples/frozen-lake.csv", gamma=0.99)


def random_model(seed, states=60, gamma=0.9):
    rng = np.random.default_rng(seed)
    state, action = np.divmod(np.arange(3 * states), 3)
    rows = {"state": state, "action": action, "next_state": rng.integers(states, size=3 * states)}
    rows |= {
        "weight": np.exp(2 * rng.normal(size=3 * states)),
        "reward": rng.normal(size=3 * states),
    }
    eye = sp.eye_array(states, format="csr")
    return Model.from_table(rows, gamma=gamma), rows, gamma * eye[rows["next_state"]] - eye[state]


def test_the_laplacian_is_a_matrix_that_scipy_can_solve_with():
    model, rows, gradient = random_model(0)
    nu = np.linspace(1, 3, 60)
    expected = -sp.diags_array(1 / nu) @ gradient.T @ sp.diags_array(rows["weight"]) @ gradient
    matrix = model.laplacian_matrix(state_weights=nu)
    np.testing.assert_allclose(matrix.toarray(), expected.toarray(), atol=1e-12)
    potential = spsolve(matrix, model.divergence("reward", state_weights=nu))
    np.testing.assert_allclose(potential, model.canonicalize().potential, atol=1e-7)


@pytest.mark.parametrize("gamma", [0.5, 0.99, 1.0])
def test_the_sparse_form_solves_the_linear_programme(gamma):
    model, rows, gradient = random_model(1, 200, gamma)
    flows = (sp.diags_array(rows["weight"]) @ gradient).T
    dual = linprog(-rows["weight"] * rows["reward"], A_eq=flows, b_eq=np.zeros(200), bounds=(-1, 1))
    form = model.canonicalize(sparse=True)
    assert form.norm == pytest.approx(-dual.fun, rel=1e-7)
    np.testing.assert_allclose(form.shaping, model.gradient(form.potential), atol=1e-9)
    assert np.count_nonzero(form.reward == 0) >= 190


def test_a_witness_can_be_checked_with_the_line_integral():
    found = LAKE.check("no_discount")
    assert found.to_dict()["conservative"] is found.conservative is False

    def labels(steps):
        onward = [label for step in steps for label in (step.action, step.next_state)]
        return [steps[0].state, *onward] if steps else []

    for name in ("conservative", "curl_free", "optimality_preserving"):
        witness = found.witnesses[name]
        first, second = (
            LAKE.line_integral("no_discount", labels(path.steps), labels(path.loop))
            for path in witness.paths
        )
        assert first - second == pytest.approx(witness.difference) != 0
    assert {step.state for step in found.witnesses["diamond_complete"]} < set(LAKE.states)


def test_diamonds_come_lazily_in_the_models_own_objects():
    def outcomes(cell):
        return [(step, ((cell[0] + step) % 400,), 1, step**2) for step in range(400)]

    ring = Model.explore((0,), outcomes, gamma=0.5)
    first, second = next(islice(ring.diamonds(), 5, None)).paths
    assert first.steps[0].state == (0,) and first.steps[1].next_state == second.steps[1].next_state
    assert ring.curl("reward", [(0,), 0, (0,), 2, (2,)], [(0,), 1, (1,), 1, (2,)]) == 0.5


def test_a_lifted_model_has_tuples_for_states():
    rows = {"state": ["a", "b"], "action": ["go", "go"], "next_state": ["b", "a"], "reward": [1, 2]}
    model = Model.from_table(rows, gamma=0.5).with_start("a")
    timed = model.lift("time", horizon=2)
    assert timed.states == [("a", 0), ("b", 1), ("a", 2)]
    assert timed.solve().values.tolist() == [2, 2, 0]
    assert timed.with_start(("b", 1)).start.tolist() == [0, 1, 0]
    assert timed.evaluate({("a", 0): "go", ("b", 1): "go"})[0] == 2
    assert model.lift("transition").states[:2] == [(None, None, "a"), ("a", "go", "b")]
    with pytest.raises(ValueError, match="not one of time, action, transition"):
        model.lift("step")


def test_weights_change_the_distance_and_not_the_equivalence():
    names = "reward", "shaped", "no_discount"
    models = LAKE, LAKE.with_weights("uniform"), LAKE.with_occupancy(np.full((16, 4), 0.25))
    rows = np.array([model.distance(*names).matrix[0] for model in models])
    assert rows[:, 1].max() < 1e-9 and len(set(rows[:, 2].round(4))) == 3
    with pytest.raises(ValueError, match="no number for state 1"):
        LAKE.gradient({0: 1.0})


def test_a_log_is_compatible_with_the_model_that_made_it():
    log = bellmap.load(Path(__file__).parent.parent / "examples/frozen-lake-log.csv", gamma=0.99)
    assert log.is_compatible(LAKE) and not LAKE.is_compatible(log)
    assert (5, 0, 5) in LAKE.transitions_outside(log)


def test_no_constant_hides_in_a_canonical_form_near_discount_1():
    gamma, state, converged = 1 - 1e-7, np.repeat(np.arange(90), 3), 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        following = np.where(rng.random(270) < 0.2, 0, np.minimum(state + 1, 89))
        weight, potential = 10 ** (-3 * rng.random(270)), 1e3 * rng.normal(size=90)
        reward = 0.01 * rng.normal(size=270) + gamma * potential[following] - potential[state]
        table = dict(state=state, action=np.arange(270) % 3, next_state=following, weight=weight)
        log = bellmap.Model.from_table({**table, "reward": reward}, gamma=gamma, kind="log")
        with contextlib.suppress(bellmap.NotConverged):
            assert abs(np.average(log.canonicalize(tol=1e-7).reward, weights=weight)) < 1e-6
            converged += 1
    assert converged > 90
