"""Causes, repair, trade-offs and the gate, as Python sees them."""

import json
import subprocess
import sys

import gymnasium
import numpy as np
import pytest

import bellmap
from bellmap.testing import assert_same_behaviour


@pytest.fixture(scope="module")
def cliff():
    model = bellmap.Model.from_gymnasium(gymnasium.make("CliffWalking-v1"), gamma=0.99)
    model = model.with_reward("alive", lambda t: t["reward"] + 2)
    return model.with_reward("bonus", 1.0)


def test_a_cause_and_its_exploit_come_in_the_models_labels(cliff):
    result = cliff.compare("reward", "alive")
    (cause,) = result.causes
    assert (cause.kind, cause.size, cause.gamma) == ("step_bonus", pytest.approx(2), None)
    assert "Subtract 2" in cause.advice and cause.advice in repr(result)
    path, loop, lap = result.exploit
    assert (path + loop)[0].state == 36 and loop[-1].next_state == loop[0].state
    assert lap.candidate == pytest.approx(-lap.reference) and lap.candidate > 0


def test_the_program_and_python_give_one_diagnosis(cliff, tmp_path):
    cliff.save(tmp_path / "cliff.csv")
    arguments = ["compare", "cliff.csv", "reward", "alive", "--gamma", "0.99", "--json"]
    printed = subprocess.run(
        [sys.executable, "-m", "bellmap", *arguments], cwd=tmp_path, capture_output=True
    )
    answer = cliff.compare("reward", "alive").to_dict()
    assert json.loads(printed.stdout)["causes"] == answer["causes"] != []


def test_one_corrupted_row_is_listed(cliff):
    changed = cliff.table["reward"] + 7.0 * (np.arange(192) == 57)
    (cause,) = cliff.with_reward("x", changed).compare("reward", "x").causes
    assert cause.transitions == [(14, 1, 15, False, pytest.approx(7))]


def test_a_repair_keeps_correct_shaping_and_finds_a_free_name(cliff):
    shaped = 3 * cliff.table["reward"] + cliff.gradient(np.arange(48.0))
    repair = cliff.with_reward("repaired", shaped).compare("reward", "repaired").repair()
    assert repair.name == "repaired_repaired" and repair.scale == pytest.approx(3)
    np.testing.assert_allclose(repair.reward, shaped, atol=1e-9)
    np.testing.assert_array_equal(repair.model.table[repair.name], repair.reward)


def test_an_alive_bonus_is_safe_until_it_pays_for_a_step(cliff):
    tradeoff = cliff.tradeoff("reward", "bonus")
    assert tradeoff.safe[1] == pytest.approx(1) and tradeoff.complete
    walk = (1 - 0.99**13) / 0.01
    np.testing.assert_allclose(tradeoff.regret([0.5, 1.5]), [0, 100 - walk])
    assert tradeoff.regret(0.5) == 0 and tradeoff.frontier["bonus"][-1] == pytest.approx(100)
    assert tradeoff.switches[1][0].inside != tradeoff.switches[1][0].outside


def test_the_gate_fails_with_the_diagnosis(cliff):
    with pytest.raises(AssertionError, match=r"(?s)is different.*Regret 87.8.*bonus of 2"):
        assert_same_behaviour(cliff, "reward", "alive")
    mild = cliff.with_reward("mild", lambda t: t["reward"] + 0.5)
    assert assert_same_behaviour(mild, "reward", "mild").verdict == "same_optimum"
    with pytest.raises(AssertionError, match="equivalent is required"):
        assert_same_behaviour(mild, "reward", "mild", require="equivalent")


def test_a_grid_that_does_not_hold_the_states_is_refused(cliff, tmp_path):
    with pytest.raises(ValueError, match="state 16 is no cell of a 4x4 grid"):
        cliff.compare("reward", "alive").report(tmp_path / "r.html", grid=(4, 4))
    assert not list(tmp_path.iterdir())


def test_the_report_of_a_large_grid_stays_small():
    cell = np.arange(300 * 300)
    ahead = [np.minimum(cell + step, cell[-1]) for step in (1, 300)]
    table = {
        "state": np.tile(cell, 2),
        "action": np.repeat([0, 1], len(cell)),
        "next_state": np.concatenate(ahead),
    }
    rewards = dict(zip("ab", np.random.default_rng(0).normal(size=(2, 2 * len(cell))), strict=True))
    model = bellmap.Model.from_table(table | rewards, gamma=0.9, kind="model")
    page = bellmap.Model(model._core, grid=(300, 300)).compare("a", "b")._repr_html_()
    assert len(page.encode()) < 1_000_000 and "Rows " in page
