"""Write the example tables from Gymnasium's environments: python examples/generate.py [FOLDER]"""

import sys
from pathlib import Path

import gymnasium
import numpy as np

import bellmap

GAMMA = 0.99


def nearness(rows: int, columns: int) -> np.ndarray:
    """Minus the number of steps from each cell to the last one."""
    row, column = np.divmod(np.arange(rows * columns), columns)
    return (row + column - (rows + columns - 2)).astype(float)


def with_shaping(model: bellmap.Model, potential: np.ndarray) -> bellmap.Model:
    """Add shaping by `potential`: once correctly, and once with the discount left out."""
    t = model.table
    here, there = potential[t["state"]], potential[t["next_state"]] * ~t["terminal"]
    model = model.with_reward("shaped", t["reward"] + GAMMA * there - here)
    return model.with_reward("no_discount", t["reward"] + there - here)


def frozen_lake() -> bellmap.Model:
    model = bellmap.Model.from_gymnasium(gymnasium.make("FrozenLake-v1"), gamma=GAMMA)
    model = with_shaping(model, nearness(4, 4))
    return model.with_reward("tiny_cost", lambda t: t["reward"] - 0.001)


def cliff_walking() -> bellmap.Model:
    model = bellmap.Model.from_gymnasium(gymnasium.make("CliffWalking-v1"), gamma=GAMMA)
    model = with_shaping(model, nearness(4, 12))
    return model.with_reward("centred", lambda t: t["reward"] - t["reward"].mean())


def frozen_lake_log(episodes: int = 100) -> bellmap.Model:
    """Episodes of a random walk, with no probabilities."""
    env = gymnasium.make("FrozenLake-v1")
    env.reset(seed=0)
    rng = np.random.default_rng(0)
    rows = []
    for episode in range(episodes):
        state, ended = env.reset()[0], False
        while not ended:
            action = int(rng.choice(4, p=[0.1, 0.4, 0.4, 0.1]))
            next_state, reward, terminal, truncated, _ = env.step(action)
            rows.append((episode, state, action, next_state, terminal, reward))
            state, ended = next_state, terminal or truncated
    headings = ("episode", "state", "action", "next_state", "terminal", "reward")
    table = dict(zip(headings, zip(*rows, strict=True), strict=True))
    return with_shaping(bellmap.Model.from_table(table, gamma=GAMMA), nearness(4, 4))


def two_states() -> bellmap.Model:
    """The model of Section 5 of Dadashi et al., The Value Function Polytope (2019)."""
    P = [[[0.7, 0.3], [0.99, 0.01]], [[0.2, 0.8], [0.99, 0.01]]]
    return bellmap.Model.from_arrays(P, [[-0.45, -0.1], [0.5, 0.5]], gamma=0.9, layout="sas")


def main(folder: Path) -> None:
    frozen_lake().save(folder / "frozen-lake.csv")
    cliff_walking().save(folder / "cliff-walking.csv")
    frozen_lake_log().save(folder / "frozen-lake-log.csv")
    two_states().save(folder / "two-states.csv")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
