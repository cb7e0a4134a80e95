"""Time `compare_samples` beside a fit in NumPy, and on a long log: python race_samples.py

NumPy does less: one class of random waves and one discount, with no interval and no causes.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.linalg

import bellmap
from timing import PROGRAM, race, run_program

GAMMA = 0.99


def rollouts(episodes, width, seed=0):
    """A noisy linear system, in episodes of 200 steps, with a reward and a shaped one."""
    rng = np.random.default_rng(seed)
    x, pushes = np.zeros((episodes, 201, width)), rng.normal(size=(episodes, 200, width))
    for step in range(200):
        x[:, step + 1] = 0.95 * x[:, step] + 0.3 * pushes[:, step]
    here, there = x[:, :-1].reshape(-1, width), x[:, 1:].reshape(-1, width)
    reward = -(here**2).mean(1) - (pushes.reshape(-1, width) ** 2).mean(1)
    return here, there, reward, reward + GAMMA * there[:, 0] ** 2 - here[:, 0] ** 2


def in_numpy(here, there, reference, candidate, count):
    rng, mean, deviation = np.random.default_rng(0), here.mean(0), here.std(0)
    frequencies = rng.normal(size=(here.shape[1], count)) / here.shape[1] ** 0.5
    phases = rng.uniform(0, 2 * np.pi, count)
    first, second = (np.cos((x - mean) / deviation @ frequencies + phases) for x in (here, there))
    design, rewards, cut = GAMMA * second - first, np.c_[reference, candidate], len(here) * 7 // 10
    gram = design[:cut].T @ design[:cut] + 1e-6 * np.eye(count)
    fitted = scipy.linalg.cho_solve(scipy.linalg.cho_factor(gram), design[:cut].T @ rewards[:cut])
    forms = rewards[cut:] - design[cut:] @ fitted
    return 0.5 * np.linalg.norm(np.diff(forms / np.linalg.norm(forms, axis=0)))


def stream(millions):
    with tempfile.TemporaryDirectory() as folder:
        path, names = (
            Path(folder, "log.parquet"),
            ["x", "y", "z", "next_x", "next_y", "next_z", "reward", "shaped"],
        )
        schema = pa.schema([(name, pa.float64()) for name in names] + [("episode", pa.int64())])
        with pq.ParquetWriter(path, schema) as writer:
            for part in range(2 * millions):
                episode = 2500 * part + np.repeat(np.arange(2500), 200)
                writer.write_table(
                    pa.table([*np.column_stack(rollouts(2500, 3, part)).T, episode], schema=schema)
                )
        options = "--gamma 0.99 --observation x,y,z --next-observation next_x,next_y,next_z"
        arguments = "compare", path, "reward", "shaped", *options.split()
        printed, seconds, megabytes = run_program(PROGRAM, *arguments)
        print(f"{millions} million steps: {printed.split()[0]} {seconds:.1f} s, {megabytes:.0f} MB")


def main():
    for episodes, width in (25, 3), (250, 3), (250, 17), (250, 30), (1000, 3):
        log = rollouts(episodes, width)
        ours = partial(bellmap.compare_samples, *log, gamma=GAMMA)
        count = ours().to_dict()["levels"][-1]["features"]
        peers = {
            f"numpy, {count} features": lambda log=log, count=count: partial(in_numpy, *log, count)
        }
        race(
            f"{200 * episodes:,} x {width}",
            lambda ours=ours: lambda: ours().distance,
            peers,
            np.isfinite,
        )
    stream(1)
    stream(10)


if __name__ == "__main__":
    main()
