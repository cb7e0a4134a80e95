"""Time every command and its Python call at three sizes: python every_command.py [MODEL [JOB]...]

A command's time runs from a CSV to its printed answer. A call's starts from a built model.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import bellmap
import families
from more_families import walk_to_goal
from timing import native_program, run_program

SIZES = 1_000, 500_000, 5_000_000
MODELS = {
    "garnet": lambda rows: families.garnet(rows // 18, 3, 6, seed=7),
    "cube": lambda rows: walk_to_goal((round((rows / 36) ** (1 / 3)),) * 3, 0.2, 0.99, seed=7),
}
# Each job's command line and its call. `policy` is the optimal one.
JOBS = {
    "convert": ("convert {file} {folder}/out.parquet", lambda m: m.save(m.folder / "out.parquet")),
    "solve": ("solve {file} -o {folder}/policy.csv", lambda m: m.solve().values),
    "solve --horizon 50": ("solve {file} --horizon 50", lambda m: m.solve_horizon(50)),
    "solve --average": ("solve {file} --average", lambda m: m.solve_average()),
    "evaluate": ("evaluate {file} {folder}/policy.csv", lambda m: m.evaluation(m.policy)),
    "compare, equivalent": (
        "compare {file} reward shaped",
        lambda m: m.compare("reward", "shaped"),
    ),
    "compare, with causes": (
        "compare {file} reward no_discount",
        lambda m: m.compare("reward", "no_discount").causes,
    ),
    "compare --report": (
        "compare {file} reward no_discount --report {folder}/out.html",
        lambda m: m.compare("reward", "no_discount").report(m.folder / "out.html"),
    ),
    "tradeoff": (
        "tradeoff {file} reward no_discount",
        lambda m: m.tradeoff("reward", "no_discount"),
    ),
    "canonicalize": (
        "canonicalize {file} --reward shaped",
        lambda m: m.canonicalize("shaped").reward,
    ),
    "check": ("check {file} --reward shaped", lambda m: m.check("shaped")),
    "shaping": ("shaping {file} --reward shaped", lambda m: m.find_potential("shaped")),
    "distance": ("distance {file}", lambda m: m.distance()),
    "polytope": ("polytope {file} --free 0,1", lambda m: m.polytope(free=[0, 1]).area),
    "dynamics": (
        "dynamics {file} --free 0,1 --method natural-gradient",
        lambda m: m.polytope(free=[0, 1]).learn("natural-gradient"),
    ),
}


def prepare(name, rows, folder):
    problem, rng = MODELS[name](rows), np.random.default_rng(7)
    model = bellmap.Model.from_arrays(problem.P, problem.R, gamma=0.99, layout="pairs")
    t, potential = model.table, 10 * rng.normal(size=len(model.states))
    shaped = 2 * t["reward"] + model.gradient(potential)
    mistaken = t["reward"] + potential[t["next_state"]] - potential[t["state"]]
    model = model.with_reward("shaped", shaped).with_reward("no_discount", mistaken)
    model.save(folder / "model.csv")
    model.folder, model.policy = folder, model.solve().policy
    return model


def main(name="garnet", *jobs):
    program, cells = native_program(), {job: [] for job in jobs or JOBS}
    for rows in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            model = prepare(name, rows, Path(folder))
            for job, own in cells.items():
                line, call = JOBS[job]
                words = line.format(file=f"{folder}/model.csv", folder=folder).split()
                words += [] if "--average" in words else ["--gamma", "0.99"]
                _, seconds, megabytes = run_program(program, *words)
                began = time.perf_counter()
                call(model)
                own.append(f"{seconds:.2g} / {time.perf_counter() - began:.2g}")
                own += [f"{megabytes:.0f}"] * (rows == SIZES[-1])
                print(rows, job, own, file=sys.stderr)
    for job, own in cells.items():
        print(f"| `{job}` | {' | '.join(own)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
