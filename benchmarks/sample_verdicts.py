"""Count the verdicts of `compare_samples` over many seeds, and its interval's coverage.

Usage: python sample_verdicts.py [SEEDS [STEPS]]

An interval covers if it holds the distance that all the seeds' steps give together.
"""

import sys
from collections import Counter

import numpy as np

import bellmap
from tasks import GAMMA, TASKS, changes, record

COVERED = ("closer", "action cost")


def pooled(runs, name):
    def joined(field):
        return np.concatenate([getattr(rollouts, field) for rollouts, _ in runs])

    episode = np.concatenate([own.episode * len(runs) + at for at, (own, _) in enumerate(runs)])
    steps = map(joined, ("observations", "next_observations", "rewards"))
    candidate = np.concatenate([rewards[name] for _, rewards in runs])
    return bellmap.compare_samples(
        *steps, candidate, gamma=GAMMA, terminal=joined("terminal"), episode=episode
    ).distance


def main(seeds=10, steps=50_000):
    for task in TASKS:
        runs, intervals, counts = [], {name: [] for name in COVERED}, Counter()
        for seed in range(100, 100 + seeds):
            rollouts, rewards = record(task, steps, seed), {}
            for name, candidate, cause in changes(task, rollouts, seed):
                result, rewards[name] = rollouts.compare(candidate, gamma=GAMMA), candidate
                right = "not_equivalent" if cause else "indistinguishable"
                outcome = {right: "right", "undecided": "undecided"}.get(result.verdict, "FALSE")
                if (
                    outcome == "right"
                    and [own.kind for own in result.causes] != [cause][: bool(cause)]
                ):
                    outcome = "right, with another cause"
                counts[
                    f"{name if outcome != 'right' or not cause else 'a mistake'}: {outcome}"
                ] += 1
                intervals.get(name, []).append(result.interval)
            runs.append((rollouts, rewards))
        truths = {name: pooled(runs, name) for name in COVERED}
        covers = [low <= truths[name] <= high for name in COVERED for low, high in intervals[name]]
        print(
            f"{task}: {dict(sorted(counts.items()))}; covered {sum(covers)} of {len(covers)}",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
