"""Every kind of input gives the same model."""

from types import SimpleNamespace

import gymnasium
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp

import bellmap
from bellmap import Model

TABLE = {
    "state": ["état", "état", "007", "7"],
    "action": ["wait"] * 4,
    "next_state": ["état", "007", "7", "7"],
    "probability": [0.5, 0.5, 1.0, 1.0],
    "terminal": [False] * 4,
    "reward": [1.5, 1.5, 0.0, 1.0],
}
FRAMES = {
    "dict": dict,
    "arrays": lambda table: {name: np.array(column) for name, column in table.items()},
    "pandas": pd.DataFrame,
    "nullable": lambda table: pd.DataFrame(table).convert_dtypes(),
    "categories": lambda table: pd.DataFrame(table).astype({"state": "category"}),
    "records": lambda table: pd.DataFrame(table).to_records(index=False),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "batch": pa.record_batch,
}


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_each_kind_of_table_gives_the_same_values(frame):
    model = Model.from_table(frame(TABLE), gamma=0.5)
    assert model.states == ["état", "007", "7"]
    np.testing.assert_allclose(model.solve().values, [7 / 3, 1, 2])


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
@pytest.mark.parametrize("heading", ["state", "probability", "terminal", "reward"])
def test_a_missing_cell_is_named(frame, heading):
    with pytest.raises(ValueError, match=f"row 3.*{heading} is empty"):
        Model.from_table(frame({**TABLE, heading: [*TABLE[heading][:3], None]}), gamma=0.5)


def test_labels_may_be_whole_floats_or_tuples():
    rest = {"action": [0, 0], "reward": [1, 2]}
    floats = Model.from_table({"state": [5.0, 2.0], "next_state": [2, 5], **rest}, gamma=0)
    cells = [(0, 0), (0, 1)]
    tuples = Model.from_table({"state": cells, "next_state": cells, **rest}, gamma=0)
    assert (floats.states, tuples.states) == ([2, 5], ["(0, 0)", "(0, 1)"])


def optimal_values(P, R, gamma):
    values = np.zeros(len(R))
    for _ in range(4000):
        values = (R + gamma * P @ values).max(axis=1)
    return values


LAYOUTS = [
    ("sas", lambda P: P),
    ("sas", lambda P: P.tolist()),
    ("sas", sp.coo_array),
    ("ass", lambda P: sp.coo_array(P.transpose(1, 0, 2))),
    ("sas", lambda P: [sp.csr_array(part) for part in P]),
    ("ass", lambda P: P.transpose(1, 0, 2)),
    ("ass", lambda P: [sp.csc_matrix(part) for part in P.transpose(1, 0, 2)]),
    ("pairs", lambda P: np.asfortranarray(P.reshape(-1, 5))),
    ("pairs", lambda P: sp.coo_array(P.reshape(-1, 5))),
    ("pairs", lambda P: sp.csr_matrix(P.reshape(-1, 5))),
]


@pytest.mark.parametrize(("layout", "arrange"), LAYOUTS)
def test_each_layout_gives_the_same_values(layout, arrange):
    rng = np.random.default_rng(0)
    P = rng.random((5, 3, 5)) * (rng.random((5, 3, 5)) < 0.6) + 0.1 * np.eye(5)[:, None]
    P /= P.sum(axis=2, keepdims=True)
    R = rng.normal(size=P.shape)
    expected = (P * R).sum(axis=2)
    for reward in (expected, expected.ravel(), arrange(R)):
        model = Model.from_arrays(arrange(P), reward, gamma=0.9, layout=layout)
        np.testing.assert_allclose(model.solve().values, optimal_values(P, expected, 0.9))
        np.testing.assert_allclose(model.table["probability"], P[P > 0])


def test_a_sparse_array_is_never_made_dense():
    states = 300_000
    P = sp.eye_array(states, format="csr")
    model = Model.from_arrays(P, 2 * P, gamma=0.5, layout="pairs")
    np.testing.assert_allclose(model.solve().values, 4)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"layout": None}, "never guessed"),
        ({"gamma": None}, "gamma=0.99"),
        ({"gamma": 1.1}, "from 0 to 1"),
        ({"layout": "ass"}, r"not the shape \(2, 3, 2\)"),
        ({"R": np.zeros((3, 2))}, r"must be \(2, 3\)"),
        ({"R": np.full((2, 3), np.nan)}, "state 0, action 0: the reward is NaN"),
        ({"P": np.full((2, 3, 2), 0.9)}, "state 1, action 2: they add up to 1.8"),
        ({"P": np.tile([1.5, -0.5], (2, 3, 1))}, "-0.5"),
    ],
)
def test_bad_arrays_are_named(changes, words):
    good = {"P": np.full((2, 3, 2), 0.5), "R": np.zeros((2, 3)), "gamma": 0.9, "layout": "sas"}
    with pytest.raises(ValueError, match=words):
        Model.from_arrays(**{**good, **changes})


def toy_text(name):
    return gymnasium.make(max(env for env in gymnasium.registry if env.startswith(f"{name}-")))


@pytest.mark.parametrize("name", ["FrozenLake", "CliffWalking", "CliffWalkingSlippery", "Taxi"])
def test_gymnasium_values_and_verdicts(name):
    env = toy_text(name)
    model = Model.from_gymnasium(env, gamma=0.99)
    np.testing.assert_array_equal(model.start, env.unwrapped.initial_state_distrib)

    values = model.solve(tol=1e-9).values
    for state, actions in env.unwrapped.P.items():
        backups = [
            sum(p * (r + 0.99 * values[to] * (not ended)) for p, to, r, ended in outcomes)
            for outcomes in actions.values()
        ]
        assert max(backups) == pytest.approx(values[state], abs=1e-8)

    phi = 10 * np.random.default_rng(0).normal(size=len(model.states))
    model = model.with_reward(
        "shaped",
        lambda t: t["reward"] + 0.99 * phi[t["next_state"]] * ~t["terminal"] - phi[t["state"]],
    )
    assert model.compare("reward", "shaped").verdict == "equivalent"
    assert model.with_reward("zero", 0).compare("reward", "zero").verdict == "different"


def test_tied_routes_on_taxi_raise_no_alarm():
    model = Model.from_gymnasium(toy_text("Taxi"), gamma=0.99)
    model = model.with_reward("nudged", lambda t: t["reward"] - 0.001 * (t["action"] == 1))
    assert model.compare("reward", "nudged").verdict == "same_optimum"


def test_a_tiny_step_cost_on_the_cliff_is_seen():
    model = Model.from_gymnasium(toy_text("CliffWalking"), gamma=0.99)
    model = model.with_reward("cost", lambda t: t["reward"] - 0.001)
    assert model.compare("reward", "cost").verdict == "same_optimum"


def test_gymnasium_quirks():
    one = np.int64(1)
    P = {
        0: {0: [(0.25, one, 4, True), (0.75, one, 0, True), (0.0, 0, 99, False)]},
        1: {0: [(1.0, one, -5, False)]},
    }
    model = Model.from_gymnasium(SimpleNamespace(P=P), gamma=0.5)
    np.testing.assert_allclose(model.solve().values, [1, -10])
    assert len(model.canonicalize().reward) == 4
    with pytest.raises(ValueError, match="no transition table"):
        Model.from_gymnasium(gymnasium.make("CartPole-v1"), gamma=0.9)


def test_a_saved_model_loads_with_its_start_and_every_digit(tmp_path):
    model = Model.from_gymnasium(toy_text("FrozenLake"), gamma=0.9)
    model = model.with_reward("noise", np.random.default_rng(0).normal(size=152))
    model.save(tmp_path / "lake.csv")
    again = bellmap.load(tmp_path / "lake.csv", gamma=0.9)
    np.testing.assert_equal(dict(again.table), dict(model.table))


def corner_walk(cell):
    for move in ((0, 1), (1, 0)):
        to = tuple(min(at + by, 2) for at, by in zip(cell, move, strict=True))
        yield move, to, 1.0, -1, to == (2, 2)


def test_an_explored_model_keeps_the_rule_s_own_objects():
    model = Model.explore((0, 0), corner_walk, gamma=1).with_reward("twice", -2)
    values = dict(zip(model.states, model.solve().values, strict=True))
    assert values == pytest.approx({(y, x): y + x - 4 for y in range(3) for x in range(3)})
    assert model.actions == [(0, 1), (1, 0)]
    assert model.with_start((1, 2)).start[model.states.index((1, 2))] == 1


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (lambda n: [("up", n + 1, 1, 0)], "more than 50 states"),
        (lambda n: [("up", [n], 1, 0)], "hashable"),
        (lambda n: [("up", n)], "state 0: each outcome must be"),
        (lambda n: [("up", n, 0.5, 0)], "state 0, action up.*0.5"),
        (lambda n: [("up", "0", 1, 0)], "both written as '0'"),
    ],
)
def test_a_bad_rule_is_named(rule, words):
    with pytest.raises(ValueError, match=words):
        Model.explore(0, rule, gamma=0.9, max_states=50)
