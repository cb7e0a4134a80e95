"""Files as pandas, Polars, Arrow and NumPy write them, through Python and the program."""

import gzip
import json
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import bellmap

KILN = pd.DataFrame(
    {
        "state": ["cold"] * 3 + ["hot"] * 3,
        "action": ["rest", "fire", "fire", "rest", "rest", "fire"],
        "next_state": ["cold", "cold", "hot", "cold", "hot", "hot"],
        "probability": [1, 0.5, 0.5, 0.25, 0.75, 1],
        "reward": [0, -1, -1, 0, 4, -1],
    }
)
VALUES = [410 / 31, 570 / 31]
P = np.array([[[1, 0], [0.5, 0.5], [1, 0]], [[0.25, 0.75], [0, 1], [0, 1]]])
R = np.array([[0, -1, -5], [3, -1, -5]])
LAKE = Path(__file__).parents[1] / "examples/frozen-lake.csv"


def run(*arguments, **options):
    command = [Path(sys.executable).with_name("bellmap"), *arguments]
    return subprocess.run(command, capture_output=True, **options)


def arrow_stream(path):
    table = pa.Table.from_pandas(KILN)
    with pa.ipc.new_stream(str(path), table.schema) as writer:
        writer.write_table(table, max_chunksize=4)


WRITERS = {
    "pandas.csv": KILN.to_csv,
    "pandas.csv.gz": KILN.to_csv,
    "floats.csv": KILN.assign(state=[0, 0, 0, 1, 1, 1], next_state=[0, 0, 1.0, 0, 1, 1]).to_csv,
    "aligned.txt": KILN.to_string,
    "pandas.parquet": KILN.to_parquet,
    "groups.parquet": lambda path: KILN.to_parquet(path, row_group_size=2, compression="gzip"),
    "indexed.parquet": KILN.set_index(["state", "action"]).to_parquet,
    "filtered.parquet": KILN.set_axis([9, 4, 7, 1, 0, 3]).to_parquet,
    "narrow.parquet": KILN.astype(
        {"state": "category", "probability": "f4", "reward": "i1"}
    ).to_parquet,
    "pandas.feather": KILN.to_feather,
    "polars.parquet": pl.from_pandas(KILN).write_parquet,
    "polars.arrow": pl.from_pandas(KILN).cast({"action": pl.Categorical}).write_ipc,
    "stream.arrows": arrow_stream,
    "columns.npz": lambda path: np.savez(path, **{k: np.array(list(v)) for k, v in KILN.items()}),
    "sas.npz": lambda path: np.savez_compressed(path, P=np.asfortranarray(P), R=R),
    "ass.npz": lambda path: np.savez(path, P=P.transpose(1, 0, 2).astype(">f4"), R=R),
    "words.npz": lambda path: np.savez(path, transitions=P, r=R, seed=3, gamma=[0.9]),
    "pairs.npz": lambda path: np.savez(path, P=P.reshape(6, 2), R=R.ravel()),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_writer_gives_the_one_model(name, tmp_path):
    WRITERS[name](path := tmp_path / name)
    model = bellmap.load(path, gamma=0.9)
    assert model.rewards == ["reward"]
    np.testing.assert_allclose(model.solve().values, VALUES)
    piped = run(
        "solve",
        "-",
        "--gamma",
        "0.9",
        "--json",
        input=gzip.compress(path.read_bytes()) if path.suffix != ".gz" else path.read_bytes(),
    )
    np.testing.assert_allclose(list(json.loads(piped.stdout)["values"].values()), VALUES)


@pytest.mark.parametrize(
    "name", ["pandas.parquet", "polars.arrow", "stream.arrows", "sas.npz", "pandas.csv.gz"]
)
def test_a_damaged_file_is_an_error_and_no_panic(name, tmp_path, capfd):
    WRITERS[name](path := tmp_path / name)
    clean, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for _ in range(300):
        damaged = bytearray(clean)
        damaged[rng.integers(len(clean))] = rng.integers(256)
        path.write_bytes(damaged)
        try:
            bellmap.load(path, gamma=0.9)
        except ValueError:
            refused += 1
    assert refused > 10 and not capfd.readouterr().err


def test_a_folder_of_parquet_files_is_one_table(tmp_path):
    (parts := tmp_path / "parts").mkdir()
    (parts / "_SUCCESS").touch()
    indexed = KILN.rename_axis("__null_dask_index__")
    for row in range(6):
        indexed[row : row + 1].to_parquet(parts / f"part.{row + 7}.parquet", index=True)
    model = bellmap.load(parts, gamma=0.9)
    assert model.rewards == ["reward"] and list(model.table["reward"]) == list(KILN.reward)

    table = KILN.replace({"hot": "very hot/50%"}).rename(columns={"state": "from"})
    table.to_parquet(tmp_path / "pandas", partition_cols=["from", "action"])
    pl.from_pandas(table).write_parquet(tmp_path / "polars", partition_by="from")
    for name in "pandas", "polars":
        model = bellmap.load(tmp_path / name, gamma=0.9, columns={"state": "from"})
        assert model.states == ["cold", "very hot/50%"]
        np.testing.assert_allclose(model.solve().values, VALUES)

    KILN.to_csv(parts / "notes.csv")
    with pytest.raises(ValueError, match=r"notes\.csv is none"):
        bellmap.load(parts, gamma=0.9)


def test_a_state_named_as_a_comment_begins_keeps_its_rows_between_blanks(tmp_path):
    KILN.replace({"hot": "#"}).to_csv(path := tmp_path / "a.txt", sep=" ", index=False)
    np.testing.assert_allclose(bellmap.load(path, gamma=0.9).solve().values, VALUES)


def test_what_an_archive_leaves_open_is_never_guessed(tmp_path):
    np.savez(path := tmp_path / "a.npz", P=P[:, :2], R=R[:, :2], gamma=0.9)
    with pytest.raises(ValueError, match="layout"):
        bellmap.load(path)
    np.savez(path, P=P[:, :2], R=R[:, :2], gamma=0.9, layout="sas", start=1)
    np.testing.assert_allclose(bellmap.load(path).solve().values, VALUES)
    assert list(bellmap.load(path).start) == [0, 1]
    np.savez(path, P=P, R=R, gamma=0.9, terminal=[False, True])
    with pytest.raises(ValueError, match="into a state or out of it"):
        bellmap.load(path)


def test_converted_files_open_in_pandas_unchanged(tmp_path):
    table = KILN.replace({"hot": "=1+1", "cold": "007"}).assign(reward=np.pi * KILN.reward)
    table.to_parquet(tmp_path / "a.parquet")
    assert run("convert", "a.parquet", "b.csv", cwd=tmp_path).returncode == 0
    assert "'=1+1" in (tmp_path / "b.csv").read_text()
    assert run("convert", "b.csv", "c.parquet", cwd=tmp_path).returncode == 0
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "c.parquet"), table, check_exact=True)


def test_headings_are_mapped_and_rewards_found_in_any_spacing(tmp_path):
    KILN.rename(columns={"state": "from", "reward": "Pots Made"}).to_csv(path := tmp_path / "a.csv")
    model = bellmap.load(path, gamma=0.9, columns={"state": "from"})
    np.testing.assert_allclose(model.solve("pots_made").values, VALUES)
    assert run("solve", path, "--gamma", "0.9", "--column", "state=from").returncode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="sets Linux's limits")
@pytest.mark.parametrize("states", [4000, 100_000, 4_000_000, 3_000_000_000])
def test_a_tiny_file_that_would_fill_the_memory_is_refused(states):
    done = run(
        "solve",
        "-",
        input=f"discount: 0.9\nstates: {states}\nactions: 1\nT: * uniform".encode(),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30)),
    )
    assert done.returncode == 2 and (b"limit" in done.stderr or b"memory" in done.stderr)


@pytest.mark.parametrize("name", ["old.csv", "old.parquet", "old.csv.gz"])
def test_a_write_that_runs_out_of_room_leaves_the_old_file(name, tmp_path):
    (old := tmp_path / name).write_text("kept")
    done = run(
        "convert",
        LAKE,
        old,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
    )
    assert done.returncode == 2 and b"cannot write" in done.stderr
    assert old.read_text() == "kept" and list(tmp_path.iterdir()) == [old]


@pytest.mark.parametrize("form", ["columns.csv", "lists.parquet", "lists.csv", "arrays.npz"])
def test_a_log_of_observations_on_the_command_line(form, tmp_path):
    walks = np.random.default_rng(0).normal(size=(100, 41, 2)).cumsum(axis=1) / 5
    here, there = walks[:, :-1].reshape(-1, 2), walks[:, 1:].reshape(-1, 2)
    reward, phi = np.sin(3 * here[:, 0] * there[:, 1]), lambda x: (x**2).sum(axis=1)
    log = {
        "episode": np.repeat(np.arange(100), 40),
        "reward": reward,
        "shaped": reward + 0.9 * phi(there) - phi(here),
        "no_discount": reward + phi(there) - phi(here),
    }
    path, names = tmp_path / form, ["obs", "next_obs"]
    lists = pd.DataFrame(log).assign(obs=here.tolist(), next_obs=there.tolist())
    if form == "columns.csv":
        pd.DataFrame(log).assign(
            x=here[:, 0], y=here[:, 1], next_x=there[:, 0], next_y=there[:, 1]
        ).rename(columns=lambda name: name.upper().replace("_", " ")).to_csv(path)
        names = ["x,y", "next_*"]
    elif form == "arrays.npz":
        np.savez(path, obs=here, next_obs=there, **log)
    else:
        (lists.to_csv if form == "lists.csv" else lists.to_parquet)(path)
    options = [
        "--gamma",
        "0.9",
        "--observation",
        names[0],
        "--next-observation",
        names[1],
        "--json",
    ]
    right, wrong = (
        run("compare", path, "reward", name, *options) for name in ["shaped", "no_discount"]
    )
    assert (right.returncode, json.loads(right.stdout)["verdict"]) == (0, "indistinguishable")
    assert (wrong.returncode, json.loads(wrong.stdout)["causes"][0]["kind"]) == (1, "wrong_gamma")
