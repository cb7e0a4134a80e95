"""Compares the rewards of two Gymnasium environments."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _core
from ._answers import wrap
from ._batches import flat
from ._comparison import Comparison
from ._model import Model
from ._parts import Features
from ._play import play, random_policy, stacked
from ._rollouts import Rollouts
from ._samples import SampleComparison
from ._tables import plain
from ._tour import Guide
from ._types import Array


def _is_discrete(space: Any) -> bool:
    if hasattr(space, "spaces"):
        return all(map(_is_discrete, getattr(space.spaces, "values", lambda: space.spaces)()))
    # An image is integers too, but never recurs.
    return bool(np.dtype(space.dtype).kind in "iub" and np.prod(space.shape) <= 64)


def _check_alike(first: Rollouts, second: Rollouts) -> None:
    rows = min(len(first), len(second))
    faults = [(rows, "length")] * (len(first) != len(second))
    for field in "observations", "next_observations", "terminal", "truncated":
        a, b = (flat(getattr(own, field))[:rows] for own in (first, second))
        alike = a.shape == b.shape and np.isclose(a, b, 1e-6, 1e-12, equal_nan=True).all(axis=1)
        faults += [(row, field) for row in np.flatnonzero(np.logical_not(alike))[:1]]
    if faults:
        row, field = min(faults, key=lambda fault: fault[0])
        raise ValueError(
            f"the two environments did not move alike: with the same seeds and actions, they first "
            f"differ at step {row}, in {field}. Only their rewards may differ, and all their "
            "randomness must follow reset's seed"
        )


def _labels(batch: Any) -> Array:
    distinct, codes = np.unique(flat(batch), axis=0, return_inverse=True)
    if distinct.shape[1] == 1:
        return np.take(distinct[:, 0], codes.ravel())
    names = [f"({', '.join(f'{x:.15g}' for x in row)})" for row in distinct]
    return np.array(names)[codes.ravel()]


def _compare_log(first: Rollouts, second: Rollouts, gamma: float, note: str | None) -> Comparison:
    table = {
        "state": _labels(first.observations),
        "action": _labels(first.actions),
        "next_state": _labels(first.next_observations),
        "terminal": first.terminal,
        "truncated": first.truncated,
        "episode": first.episode,
        "reference": plain(first.rewards).ravel(),
        "candidate": plain(second.rewards).ravel(),
    }
    log = Model.from_table(table, gamma=gamma, kind="log")
    why = note and f"P was not used, since {note}."
    return wrap(Comparison, log._core.compare("reference", "candidate", False, why), _model=log)


def compare_envs(
    env: Any,
    shaped_env: Any,
    *,
    gamma: float | None = None,
    policy: Callable[[Any], Any] | None = None,
    steps: int | None = None,
    seed: int = 0,
    features: Features = None,
    resolution: float = 0.01,
) -> Comparison | SampleComparison:
    """Say whether the reward of `shaped_env` asks for the same behaviour as that of `env`.

    Both take the same seeds and `steps` actions, which are random unless `policy(observation)`
    gives them, and must move alike. One may wrap the other. Discrete observations are compared as
    a table, with regret if the environment has `P`. Others go to `compare_samples`.
    """
    gamma = _core.discount(gamma)
    if (steps is not None and steps < 1) or seed < 0:
        raise ValueError("steps must be positive, and the seed must not be negative")
    if not all(hasattr(own, "action_space") for own in (env, shaped_env)):
        raise ValueError("both must be Gymnasium environments, as gymnasium.make gives them")
    if getattr(env, "num_envs", None) != getattr(shaped_env, "num_envs", None):
        raise ValueError("both must be single environments, or vectors of the same number")
    if env.action_space != shaped_env.action_space:
        spaces = f"{env.action_space} and {shaped_env.action_space}"
        raise ValueError(f"both must take the same actions, but they take {spaces}")
    is_table = features is None and _is_discrete(
        getattr(env, "single_observation_space", env.observation_space)
    )
    inner = env.unwrapped
    has_model = (
        is_table
        and hasattr(inner, "P")
        and env.observation_space.shape == env.action_space.shape == ()
    )
    guide = (
        Guide(Model.from_gymnasium(env, gamma=gamma))
        if has_model and not getattr(inner, "fickle_passenger", False)
        else None
    )

    choose, actions = policy or random_policy(env, seed), []

    def recorded(observation: Any) -> Any:
        actions.append(copy.deepcopy(choose(observation)))
        return actions[-1]

    played = play(env, recorded, steps or (2_000 if guide else 50_000), seed)
    script = iter(actions)
    replayed = play(shaped_env, lambda _: next(script, actions[-1]), len(played), seed)
    if guide is not None:
        for step in played:
            guide.note(step)
        toured, route = guide.explore(env, seed * 2**20 + 2**19)
        played, replayed = played + toured, replayed + guide.follow(shaped_env, route)
    first, second = stacked(played), stacked(replayed)
    _check_alike(first, second)
    if not is_table:
        return first.compare(second.rewards, gamma=gamma, features=features, resolution=resolution)
    note = None
    if guide is not None:
        core, note = guide.tour.finish(plain(first.rewards).ravel(), plain(second.rewards).ravel())
        if core is not None:
            return guide.model._with(core).compare("reference", "candidate")
    return _compare_log(first, second, gamma, note)
