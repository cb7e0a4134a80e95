"""Other libraries' datasets. Each must give steps that really happened."""

import gymnasium
import numpy as np
import pytest

from bellmap import Rollouts

STEPS = 600


def pole():
    return gymnasium.make("CartPole-v1", max_episode_steps=20)


def assert_true_steps(rollouts, has_final=True):
    """Each step follows from the physics, ends as it should, and chains within its episode."""
    env = pole().unwrapped
    for row in range(len(rollouts)):
        env.reset()
        env.state = rollouts.observations[row].astype(float)
        following, _, terminal, *_ = env.step(int(np.ravel(rollouts.actions[row])[0]))
        assert terminal == rollouts.terminal[row]
        if has_final or not terminal:
            np.testing.assert_allclose(rollouts.next_observations[row], following, atol=1e-5)
    same = np.diff(rollouts.episode) == 0
    np.testing.assert_array_equal(
        rollouts.next_observations[:-1][same], rollouts.observations[1:][same]
    )
    assert rollouts.terminal.any() and not (rollouts.terminal | rollouts.truncated)[:-1][same].any()


def d4rl(steps):
    env, rng, rows = pole(), np.random.default_rng(0), []
    observation = env.reset(seed=0)[0]
    for action in rng.integers(2, size=steps):
        following, reward, terminal, timeout, _ = env.step(action)
        rows.append((observation, action, reward, float(terminal), timeout, following))
        observation = env.reset()[0] if terminal or timeout else following
    keys = "observations", "actions", "rewards", "terminals", "timeouts", "next_observations"
    return dict(zip(keys, map(np.array, zip(*rows, strict=True)), strict=True))


def test_d4rl_with_and_without_next_observations():
    data = d4rl(STEPS)
    whole = Rollouts.from_d4rl(data)
    assert len(whole) == STEPS
    assert_true_steps(whole)
    del data["next_observations"]
    assert_true_steps(fewer := Rollouts.from_d4rl(data), has_final=False)
    np.testing.assert_array_equal(fewer.observations, data["observations"][fewer.source])
    assert STEPS - len(fewer) in (whole.truncated.sum(), whole.truncated.sum() + 1)
    del data["timeouts"]
    with pytest.raises(ValueError, match="no 'timeouts'"):
        Rollouts.from_d4rl(data)


def test_a_candidate_may_be_a_function():
    result = Rollouts.from_d4rl(d4rl(3000)).compare(
        lambda x, action, following: 1 + 0.99 * following[:, 0] - x[:, 0], gamma=0.99
    )
    assert result.causes[0].kind == "terminal_potential"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_minari(tmp_path, monkeypatch):
    import minari

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env, total = minari.DataCollector(pole()), 0
    env.action_space.seed(0)
    for seed in range(30):
        env.reset(seed=seed)
        total += 1
        while not any(env.step(env.action_space.sample())[2:4]):
            total += 1
    rollouts = Rollouts.from_minari(env.create_dataset("pole/random-v0"))
    assert len(rollouts) == total and len(set(rollouts.episode)) == 30
    assert_true_steps(rollouts)


@pytest.mark.slow
@pytest.mark.parametrize("size", [400, 1000])
def test_a_replay_buffer_that_has_or_has_not_gone_round(size):
    from stable_baselines3 import DQN
    from stable_baselines3.common.vec_env import DummyVecEnv

    learner = DQN(
        "MlpPolicy", DummyVecEnv([pole] * 2), buffer_size=size, learning_starts=10**6, seed=0
    )
    rollouts = Rollouts.from_replay_buffer(
        learner.learn(STEPS // 2).learn(STEPS // 2).replay_buffer
    )
    assert min(size, STEPS) <= len(rollouts) <= min(size, STEPS + 16) and rollouts.truncated.any()
    assert_true_steps(rollouts)


@pytest.mark.slow
def test_a_replay_buffer_that_shares_its_observations():
    from stable_baselines3 import DQN

    options = {
        "optimize_memory_usage": True,
        "replay_buffer_kwargs": {"handle_timeout_termination": False},
    }
    learner = DQN(
        "MlpPolicy",
        gymnasium.make("CartPole-v1"),
        buffer_size=250,
        learning_starts=10**6,
        seed=0,
        **options,
    )
    buffer = learner.learn(STEPS).replay_buffer
    with pytest.raises(ValueError, match="may include time limits"):
        Rollouts.from_replay_buffer(buffer)
    assert_true_steps(Rollouts.from_replay_buffer(buffer, no_time_limit=True), has_final=False)
