"""Time causes beside the plain verdict, at a million transitions: python causes.py [MODEL]..."""

import sys
import time

import numpy as np

import bellmap
from compare import MODELS


def candidates(model, rng):
    """Each mistake's name and reward."""
    t, potential = model.table, 10 * rng.normal(size=len(model.states))
    reward, here, there = t["reward"], potential[t["state"]], potential[t["next_state"]]
    shaped = 2 * reward + model.gradient(potential)
    corrupted = shaped.copy()
    corrupted[len(reward) // 3] += 500
    yield "no discount", reward + there - here
    yield "sign", -shaped
    yield "sign, discount", 0.9 * there - here - reward
    yield "clipping", np.clip(shaped, *np.quantile(shaped, [0.02, 0.98]))
    yield "one row", corrupted
    yield "unrelated", rng.normal(size=len(reward))


def timed(job):
    began = time.perf_counter()
    return job(), time.perf_counter() - began


def main(names):
    for name in names or MODELS:
        problem, rng = MODELS[name](1.0), np.random.default_rng(0)
        model = bellmap.Model.from_arrays(problem.P, problem.R, gamma=0.99, layout="pairs")
        noise = 0.1 * rng.normal(size=len(model.table["reward"]))
        model = model.with_reward("reward", model.table["reward"] + noise)
        for mistake, reward in candidates(model, rng):
            changed = model.with_reward("candidate", reward)
            result, verdict = timed(lambda m=changed: m.compare("reward", "candidate"))
            causes, extra = timed(lambda r=result: r.causes)
            kinds = ", ".join(f"{cause.kind} {cause.count or ''}".strip() for cause in causes)
            times = f"verdict {verdict:5.2f} s, causes {extra:5.2f} s, {extra / verdict:4.1f}x"
            print(f"{name:<7} {mistake:<15} {times} | {result.verdict}: {kinds}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
