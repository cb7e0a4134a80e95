"""Takes an environment through every transition of its `P`, to see a wrapper's reward on each."""

from collections.abc import Iterator, MutableMapping, MutableSequence
from contextlib import contextmanager
from typing import Any

from . import _core
from ._model import Model
from ._play import Step

# Episodes in a row that may find nothing new. Some starts are rare.
_PATIENCE = 3000
Route = list[tuple[int, list[int]]]
"""Each episode's seed, and the rows that it aims at."""


class Guide:
    def __init__(self, model: Model) -> None:
        self.model, self.tour = model, _core.Tour(model._core)
        headings = "state", "action", "next_state", "reward", "terminal"
        self.rows = list(zip(*(model.table[heading].tolist() for heading in headings), strict=True))
        self.states = {label: at for at, label in enumerate(model.states)}
        self.actions = {label: at for at, label in enumerate(model.actions)}

    @contextmanager
    def _steered(self, env: Any, row: int) -> Iterator[None]:
        """Makes a row's outcome certain for one step, if the environment draws from `P`."""
        state, action, *outcome = self.rows[row]
        outcomes = env.unwrapped.P[state]
        if not isinstance(outcomes, MutableMapping | MutableSequence):
            yield
            return
        usual, outcomes[action] = outcomes[action], [(1.0, *outcome)]
        try:
            yield
        finally:
            outcomes[action] = usual

    def _step(self, env: Any, state: Any, row: int, episode: int) -> Step:
        with self._steered(env, row):
            following, reward, terminal, truncated, _ = env.step(self.rows[row][1])
        return Step(state, self.rows[row][1], following, reward, terminal, truncated, episode)

    def _index(self, state: Any) -> int:
        return self.states.get(int(state), len(self.states))

    def note(self, step: Step, aim: int | None = None) -> None:
        action = self.actions.get(int(step.action), len(self.actions))
        places = self._index(step.observation), action, self._index(step.next_observation)
        self.tour.visit(places, (bool(step.terminal), bool(step.truncated)), aim)

    def explore(self, env: Any, seed: int) -> tuple[list[Step], Route]:
        """Goes wherever something is unseen, and once on to the time limit."""
        steps: list[Step] = []
        route: Route = []
        limit = min(getattr(env.spec, "max_episode_steps", None) or 0, 100_000)
        budget, idle = 100 * len(self.rows) + limit, 0
        while (left := self.tour.remaining()) or limit:
            if idle >= _PATIENCE or len(steps) >= budget:
                break
            seed, aims, lingers = seed + 1, [], not left
            state = env.reset(seed=seed)[0]
            while (
                len(steps) < budget
                and (row := self.tour.next(self._index(state), lingers)) is not None
            ):
                steps.append(step := self._step(env, state, row, -1 - len(route)))
                aims.append(row)
                self.note(step, row)
                if step.terminal or step.truncated:
                    break
                state = step.next_observation
            route += [(seed, aims)] * bool(aims)
            idle, limit = (idle + 1) * (self.tour.remaining() == left), limit * (not lingers)
        return steps, route

    def follow(self, env: Any, route: Route) -> list[Step]:
        steps = []
        for number, (seed, aims) in enumerate(route):
            state = env.reset(seed=seed)[0]
            for row in aims:
                steps.append(step := self._step(env, state, row, -1 - number))
                if step.terminal or step.truncated:
                    break
                state = step.next_observation
        return steps
