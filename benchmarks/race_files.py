"""Time `bellmap solve` from a file, beside pyarrow and QuantEcon: python race_files.py [TABLE]...

Each is a whole process, at its best of three. The peer's own clock leaves out its imports and
Numba's compilation, and the ratio is to that clock.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pyarrow.parquet
import scipy.sparse

import families
from timing import ROOT, native_program, run_program

GAMMA = 0.99
TABLES = {
    "garnet": lambda: table_of(families.garnet(500_000, 4, 5)),
    "grid": lambda: table_of(families.grid(914, gamma=GAMMA)),
    "forest": lambda: table_of(families.forest(3_333_334, gamma=GAMMA)),
    "shuffled": lambda: shuffled(TABLES["garnet"]()),
    "named": lambda: named(TABLES["garnet"]()),
}


def table_of(problem):
    P, actions = problem.P.tocoo(), problem.R.shape[1]
    state, action = np.divmod(P.row, actions)
    columns = state, action, P.col, P.data, problem.R.ravel()[P.row]
    return pa.table(columns, names=["state", "action", "next_state", "probability", "reward"])


def shuffled(table):
    return table.take(np.random.default_rng(0).permutation(len(table)))


def named(table):
    """The table with text for labels."""
    for at, prefix in enumerate("sas"):
        words = pyarrow.compute.binary_join_element_wise(prefix, table[at].cast("string"), "")
        table = table.set_column(at, table.column_names[at], words)
    return table


def numbered(table):
    """The table with integers for labels, in order of appearance."""
    if table["state"].type == pa.string():
        states, actions = (pyarrow.compute.unique(table[name]) for name in ("state", "action"))
        for at, labels in enumerate([states, actions, states]):
            codes = pyarrow.compute.index_in(table[at], labels)
            table = table.set_column(at, table.column_names[at], codes)
    return table


def peer(path):
    from quantecon.markov import DiscreteDP

    def solve(table):
        state, action, following, chance, reward = (column.to_numpy() for column in table.columns)
        states, actions = state.max() + 1, action.max() + 1
        pair = state * actions + action
        P = scipy.sparse.csr_matrix((chance, (pair, following)), (states * actions, states))
        pairs = np.divmod(np.arange(states * actions), actions)
        problem = DiscreteDP(np.bincount(pair, chance * reward), P, GAMMA, *pairs)
        return problem.solve("modified_policy_iteration", epsilon=1e-6, max_iter=10**6).v

    solve(table_of(families.garnet(10, 4, 5)))
    began = time.perf_counter()
    read = pyarrow.csv.read_csv if path.endswith(".csv") else pyarrow.parquet.read_table
    print(solve(numbered(read(path)))[0], time.perf_counter() - began)


def race(program, name, path, rows):
    runs = [run_program(program, "solve", path, "--gamma", str(GAMMA)) for _ in range(3)]
    printed, seconds, megabytes = min(runs, key=lambda run: run[1])
    runs = [run_program(sys.executable, __file__, "--peer", path) for _ in range(3)]
    value, theirs = min((list(map(float, run[0].split())) for run in runs), key=lambda run: run[1])
    first = next(
        line.split() for line in printed.splitlines() if line.startswith(("  0 ", "  s0 "))
    )
    assert np.isclose(float(first[-1]), value, rtol=1e-4, atol=1e-5), (first, value)
    print(
        f"{name:<8} {path.suffix:<9} {rows:,} rows: {seconds:.2f} s, "
        f"{megabytes * 2**20 / rows:.0f} B a row | peer {theirs:.2f} s, "
        f"{runs[0][2] * 2**20 / rows:.0f} B a row | {theirs / seconds:.1f}x",
        flush=True,
    )


def main(names):
    program = native_program()
    small = "solve", ROOT / "examples/frozen-lake.csv", "--gamma", "0.99"
    seconds = statistics.median(run_program(program, *small)[1] for _ in range(21))
    print(f"a small file: {1000 * seconds:.1f} ms")
    with tempfile.TemporaryDirectory() as folder:
        for name in names or TABLES:
            table = TABLES[name]()
            pyarrow.csv.write_csv(table, text := Path(folder, "model.csv"))
            pyarrow.parquet.write_table(table, packed := Path(folder, "model.parquet"))
            for path in text, packed:
                race(program, name, path, len(table))


if __name__ == "__main__":
    peer(sys.argv[2]) if sys.argv[1:2] == ["--peer"] else main(sys.argv[1:])
