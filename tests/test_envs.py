"""Comparing two Gymnasium environments."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env

import bellmap
from bellmap.testing import assert_same_behaviour
from bellmap.wrappers import PotentialShaping

MISTAKES = ["wrong_gamma", "terminal_potential", "time_limit_potential"]


class Mistaken(gymnasium.Wrapper):
    def __init__(self, env, potential, mistake):
        super().__init__(env)
        self.potential, self.mistake = potential, mistake

    def reset(self, **options):
        observation, info = self.env.reset(**options)
        self.here = self.potential(observation)
        return observation, info

    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        gamma = {
            "wrong_gamma": 1 - terminated,
            "terminal_potential": 0.99,
            "time_limit_potential": 0.99 * (not (terminated or truncated)),
        }[self.mistake]
        here, self.here = self.here, self.potential(observation)
        return observation, reward + gamma * self.here - here, terminated, truncated, info


def kinds(result):
    return [cause.kind for cause in result.causes]


def pole(x):
    return 3 - 10 * abs(x[2]) - x[0] ** 2


def cell(state):
    return 2 + np.sin(state)


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_in_a_wrapper_is_named(mistake):
    env = gymnasium.make("CartPole-v1", max_episode_steps=30)
    result = bellmap.compare_envs(env, Mistaken(env, pole, mistake), gamma=0.99, steps=4000)
    assert (result.verdict, kinds(result)) == ("not_equivalent", [mistake])
    env = gymnasium.make("FrozenLake-v1")
    assert kinds(bellmap.compare_envs(env, Mistaken(env, cell, mistake), gamma=0.99)) == [mistake]


def test_the_wrapper_is_correct_and_a_proper_environment():
    env = gymnasium.make("CartPole-v1", max_episode_steps=30)
    result = assert_same_behaviour(env, PotentialShaping(env, pole, 0.99), gamma=0.99, steps=4000)
    points = np.array([[0.1, 0, 0.05, 0], [0, 0.2, -0.1, 0]])
    np.testing.assert_allclose(result.potential(points), [pole(x) for x in points], atol=1e-3)
    with pytest.raises(AssertionError, match=r"discount 0\.9\b"):
        assert_same_behaviour(env, PotentialShaping(env, pole, 0.9), gamma=0.99, steps=4000)
    with pytest.warns(UserWarning):
        check_env(PotentialShaping(env, pole, 0.99), skip_render_check=True)


@pytest.mark.parametrize(
    ("name", "options"),
    [("FrozenLake8x8-v1", {}), ("CliffWalking-v1", {"is_slippery": True})],
)
def test_regret_is_that_of_the_whole_table_and_p_is_left_as_it_was(name, options):
    env = gymnasium.make(name, **options)
    before, model = repr(env.unwrapped.P), bellmap.Model.from_gymnasium(env, gamma=0.99)
    result = bellmap.compare_envs(
        env, Mistaken(env, lambda s: 300 * cell(s), "wrong_gamma"), gamma=0.99
    )
    t = model.table
    shaped = t["reward"] + 300 * (cell(t["next_state"]) * ~t["terminal"] - cell(t["state"]))
    expected = model.with_reward("x", shaped).compare("reward", "x").regret
    assert result.regret == pytest.approx(expected) and expected > 0
    assert repr(env.unwrapped.P) == before


def test_discrete_tuples_are_a_log():
    env = gymnasium.make("Blackjack-v1")
    result = bellmap.compare_envs(env, PotentialShaping(env, sum, 0.99), gamma=0.99, steps=3000)
    assert (result.verdict, result.regret) == ("equivalent", None)


def test_rollouts_that_never_reach_the_goal_are_undecided_until_a_policy_does():
    env = gymnasium.make("MountainCar-v0")
    pair, rng = (
        (env, PotentialShaping(env, lambda x: 100 * abs(x[1]), 0.99)),
        np.random.default_rng(0),
    )
    assert "show nothing" in bellmap.compare_envs(*pair, gamma=0.99, steps=4000).reason

    def swing(x):
        return 2 * int(x[1] > 0) if rng.random() < 0.8 else 1

    assert bellmap.compare_envs(*pair, gamma=0.99, steps=4000, policy=swing).meets()


@pytest.mark.parametrize("mode", list(gymnasium.vector.AutoresetMode))
def test_vectors_of_nested_observations(mode):
    def nested(env):
        part = spaces.Box(-np.inf, np.inf, (1,))
        space = spaces.Dict(cart=spaces.Box(-np.inf, np.inf, (2,)), pole=spaces.Tuple([part, part]))
        return gymnasium.wrappers.TransformObservation(
            env, lambda x: {"cart": x[:2], "pole": (x[2:3], x[3:])}, space
        )

    def vector(*wrappers):
        return gymnasium.make_vec(
            "CartPole-v1", 3, "sync", {"autoreset_mode": mode}, [*wrappers, nested]
        )

    for wrapper, causes in [
        (lambda env: PotentialShaping(env, pole, 0.99), []),
        (lambda env: Mistaken(env, pole, "terminal_potential"), ["terminal_potential"]),
    ]:
        result = bellmap.compare_envs(vector(), vector(wrapper), gamma=0.99, steps=3000)
        assert (result.meets(), kinds(result)) == (not causes, causes)


def test_environments_that_move_otherwise_are_refused():
    pair = gymnasium.make("Pendulum-v1"), gymnasium.make("Pendulum-v1", g=9.0)
    with pytest.raises(ValueError, match="differ at step 0, in next_observations"):
        bellmap.compare_envs(*pair, gamma=0.99, steps=300)
    with pytest.raises(ValueError, match="never guessed"):
        bellmap.compare_envs(*pair)
    with pytest.raises(ValueError, match="same actions"):
        bellmap.compare_envs(pair[0], gymnasium.make("CartPole-v1"), gamma=0.99)
    with pytest.raises(ValueError, match="Gymnasium environments"):
        bellmap.compare_envs("Pendulum-v1", pair[0], gamma=0.99)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_a_mujoco_task():
    env = gymnasium.make("Hopper-v5")

    def upright(x):
        return 5 * x[0] - 10 * x[1] ** 2

    assert_same_behaviour(env, PotentialShaping(env, upright, 0.99), gamma=0.99, steps=5000)
    result = bellmap.compare_envs(
        env, Mistaken(env, upright, "wrong_gamma"), gamma=0.99, steps=5000
    )
    assert kinds(result) == ["wrong_gamma"]
