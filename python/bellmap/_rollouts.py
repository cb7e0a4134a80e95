"""Datasets of other libraries, as steps that never span two episodes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._batches import arrays_of, as_array, call, column, each, flags, flat, take
from ._functions import Reward
from ._parts import Features
from ._samples import SampleComparison, compare_samples
from ._types import Array


@dataclass(frozen=True, eq=False, repr=False)
class Rollouts:
    """Recorded steps, a row each. Observations and actions may be dicts or tuples of arrays."""

    observations: Any
    actions: Any
    next_observations: Any
    rewards: Array
    terminal: Array
    truncated: Array
    episode: Array
    source: Array | None = field(default=None)
    """Each row's place in the arrays that it came from, if rows were dropped or moved."""

    def __len__(self) -> int:
        return len(self.rewards)

    def __repr__(self) -> str:
        return f"<bellmap.Rollouts: {len(self)} steps of {len(np.unique(self.episode))} episodes>"

    def compare(
        self,
        candidate: Reward | ArrayLike,
        *,
        gamma: float | None = None,
        reference: Reward | ArrayLike | None = None,
        features: Features = None,
        resolution: float = 0.01,
    ) -> SampleComparison:
        """`compare_samples`, with the recorded rewards for the reference unless one is given.

        A reward has an entry a row, or is a function of observations, actions and next ones.
        """
        steps = self.observations, self.actions, self.next_observations
        rewards = self.rewards if reference is None else reference, candidate
        first, second = (call(own, *steps) if callable(own) else own for own in rewards)
        return compare_samples(
            self.observations,
            self.next_observations,
            first,
            second,
            gamma=gamma,
            terminal=self.terminal,
            truncated=self.truncated,
            episode=self.episode,
            features=features,
            resolution=resolution,
        )

    @classmethod
    def from_minari(cls, dataset: Any) -> "Rollouts":
        """From a Minari dataset, or some of its episodes."""
        episodes: Iterable[Any] = (
            dataset.iterate_episodes() if hasattr(dataset, "iterate_episodes") else dataset
        )
        parts = [
            (
                take(own.observations, slice(-1)),
                own.actions,
                take(own.observations, slice(1, None)),
                own.rewards,
                own.terminations,
                own.truncations,
                np.full(len(own.rewards), number),
            )
            for number, own in enumerate(episodes)
        ]
        if not parts:
            raise ValueError("the dataset has no episodes")
        return cls(*each(lambda *arrays: np.concatenate(arrays), *parts))

    @classmethod
    def from_d4rl(cls, dataset: Mapping[str, Any]) -> "Rollouts":
        """From D4RL's arrays, or its HDF5 file.

        Without `next_observations`, a step whose next one was not recorded is dropped. A terminal
        one is kept, with its own observation standing in.
        """
        needed = "observations", "actions", "rewards", "terminals"
        has_next = "next_observations" in dataset
        if missing := [
            key for key in needed + ("timeouts",) * (not has_next) if key not in dataset
        ]:
            raise ValueError(
                f"the dataset has no '{missing[0]}'; D4RL's layout needs {', '.join(needed)}, "
                "and timeouts or next_observations"
            )
        data = {
            key: as_array(dataset[key])
            for key in (*needed, "timeouts", "next_observations")
            if key in dataset
        }
        _core.check_lengths([(key, len(array)) for key, array in data.items()])
        terminal, rows = flags(data["terminals"], "terminals"), np.arange(len(data["rewards"]))
        timeout = flags(data.get("timeouts", np.zeros_like(terminal)), "timeouts")
        last = terminal | timeout | (rows == len(rows) - 1)
        following = data["next_observations"] if has_next else data["observations"][rows + ~last]
        steps = (
            data["observations"],
            data["actions"],
            following,
            column(data["rewards"], "rewards"),
            terminal,
            timeout & ~terminal,
        )
        return cls._cut(steps, last, rows, has_next | terminal | ~last)

    @classmethod
    def from_replay_buffer(cls, buffer: Any, *, no_time_limit: bool = False) -> "Rollouts":
        """From a Stable-Baselines3 `ReplayBuffer` or `DictReplayBuffer`, the oldest steps first.

        A buffer that does not record timeouts is refused, unless `no_time_limit` is set.
        """
        if not buffer.handle_timeout_termination and not no_time_limit:
            raise ValueError(
                "this buffer's dones may include time limits, which are not terminal; record with "
                "handle_timeout_termination=True, or pass no_time_limit=True if there are none"
            )
        size, shares = buffer.buffer_size, buffer.optimize_memory_usage
        # In a shared array, the newest next observation has overwritten the oldest step.
        slots = (
            (buffer.pos + np.arange(shares, size)) % size if buffer.full else np.arange(buffer.pos)
        )
        env, slot = np.repeat(np.arange(buffer.n_envs), len(slots)), np.tile(slots, buffer.n_envs)
        done, timeout = buffer.dones[slot, env] > 0, buffer.timeouts[slot, env] > 0
        if shares:
            following = take(buffer.observations, ((slot + ~done) % size, env))
        else:
            following = take(buffer.next_observations, (slot, env))
        here, action, reward = take(
            (buffer.observations, buffer.actions, buffer.rewards), (slot, env)
        )
        steps = here, action, following, reward, done & ~timeout, done & timeout
        return cls._cut(
            steps,
            done | (np.diff(env, append=-1) != 0),
            slot * buffer.n_envs + env,
            np.ones_like(done),
        )

    @classmethod
    def _cut(cls, steps: tuple[Any, ...], last: Array, source: Array, kept: Array) -> "Rollouts":
        """Numbers the episodes. One also ends where recording started afresh with no mark."""
        if not len(arrays_of(steps)[0]):
            raise ValueError("there are no steps")
        breaks = last[:-1] | (flat(steps[2])[:-1] != flat(steps[0])[1:]).any(axis=1)
        return cls(*take((*steps, np.cumsum(np.append(0, breaks)), source), kept))
