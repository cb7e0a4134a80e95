"""Time `bellmap compare` from CSV to verdict, with its peak memory: python compare.py [SCALE]

At scale 1 each model has about a million transitions.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

import bellmap
import families
from timing import PROGRAM, run_program

MODELS = {
    "garnet": lambda scale: families.garnet(int(50_000 * scale), 4, 5),
    "grid": lambda scale: families.grid(int(289 * scale**0.5), gamma=0.99),
    "tandem": lambda scale: families.tandem(int(251 * scale**0.5), gamma=0.99),
    "forest": lambda scale: families.forest(int(333_334 * scale), gamma=0.99),
}
CANDIDATES = ("shaped", "float32", "averaged", "no_discount")


def write(name: str, scale: float, path: Path) -> None:
    problem, rng = MODELS[name](scale), np.random.default_rng(0)
    model = bellmap.Model.from_arrays(problem.P, problem.R, gamma=0.99, layout="pairs")
    t, potential = dict(model.table), 10 * rng.normal(size=len(problem.R))
    pair = t["state"] * problem.R.shape[1] + t["action"]
    reward = t["reward"] + 0.1 * rng.normal(size=len(pair))
    shaped = 2 * reward + model.gradient(potential)
    rewards = {
        "reward": reward,
        "shaped": shaped,
        "float32": shaped.astype(np.float32),
        "averaged": np.bincount(pair, t["probability"] * reward)[pair],
        "no_discount": reward + potential[t["next_state"]] - potential[t["state"]],
    }
    for heading, values in rewards.items():
        model = model.with_reward(heading, values)
    model.save(path)


def measure(path: Path, candidate: str) -> str:
    arguments = "compare", path, "reward", candidate, "--gamma", "0.99", "--json"
    printed, seconds, megabytes = run_program(PROGRAM, *arguments)
    answer = json.loads(printed)
    size = answer["input"]["transitions"]
    return f"{size:>10,} {answer['verdict']:<13} {seconds:6.2f} s {megabytes:6.0f} MB"


def main(scale: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.csv")
        for name in MODELS:
            write(name, scale, path)
            for candidate in CANDIDATES:
                print(f"{name:<8} {candidate:<12} {measure(path, candidate)}", flush=True)


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 1.0)
