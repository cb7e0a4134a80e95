"""Samples as arrays, rewards as functions, and logs on a Dask cluster."""

import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bellmap

GAMMA = 0.9
LOG = Path(__file__).parents[1] / "examples/frozen-lake-log.csv"


def potential(x):
    return 4 * x[:, 0] * x[:, 1]


def reward(x, action, following):
    return -(x**2).sum(1) - action[:, 0] ** 2


def shaped(x, action, following):
    return 3 * reward(x, action, following) + GAMMA * potential(following) - potential(x)


def moved(x, action):
    return 0.9 * x + 0.4 * action


@pytest.fixture(scope="module")
def log():
    x, actions = np.zeros((100, 41, 2)), np.random.default_rng(0).normal(size=(100, 40, 2))
    for step in range(40):
        x[:, step + 1] = moved(x[:, step], actions[:, step])
    steps = tuple(part.reshape(-1, 2) for part in (x[:, :-1], actions, x[:, 1:]))
    return steps, np.repeat(np.arange(100), 40)


def arguments(log, bonus=0):
    (here, action, there), _ = log
    return here, there, reward(*log[0]), shaped(*log[0]) + bonus * abs(action[:, 1])


def test_scale_order_and_labels_do_not_matter(log):
    here, there, *rewards = arguments(log, 1)
    plain = bellmap.compare_samples(here, there, *rewards, gamma=GAMMA, episode=log[1])
    by_step = np.arange(4000).reshape(100, 40).T.ravel()
    changed = (own[by_step] for own in (1e6 * here + 1e9, 1e6 * there + 1e9, *rewards))
    other = bellmap.compare_samples(*changed, gamma=GAMMA, episode=log[1][by_step].astype(str))
    assert plain.verdict == other.verdict == "not_equivalent"
    # Another order draws other features, so the distances agree only to their stated uncertainty.
    assert plain.interval[0] < other.distance < plain.interval[1] < 1.5 * plain.interval[0]


def test_own_features_hold_a_potential_that_the_default_misses(log):
    def features(x):
        return np.c_[x, np.sin(40 * x[:, 0] * x[:, 1])]

    here, there, given, _ = arguments(log)
    rough = given + GAMMA * features(there)[:, 2] - features(here)[:, 2]
    assert bellmap.compare_samples(here, there, given, rough, gamma=GAMMA).verdict == "undecided"
    result = bellmap.compare_samples(here, there, given, rough, gamma=GAMMA, features=features)
    assert result.verdict == "indistinguishable"
    np.testing.assert_allclose(result.potential(here), features(here)[:, 2], atol=1e-4)


def test_the_canonical_form_is_the_reward_less_its_potentials_shaping(log):
    here, there, _, candidate = arguments(log)
    form = bellmap.canonicalize_samples(here, there, candidate, gamma=GAMMA)
    found = pickle.loads(pickle.dumps(form.potential))
    np.testing.assert_allclose(
        form.reward + GAMMA * found(there) - found(here), candidate, atol=1e-8
    )


def test_faults_name_their_row(log):
    here, there, given, candidate = arguments(log)
    for changed, words in [
        ({"candidate": candidate[:-1]}, "4,000 rows but the candidate has 3999, so row 3999"),
        ({"reference": np.where(np.arange(4000) == 7, np.nan, given)}, "row 7: the reference"),
        ({"episode": np.arange(4000) // 80}, "row 40: the observation is not the next"),
        ({"terminal": np.arange(4000)}, "row 2: terminal is 2"),
        ({"next_observations": there[:, :1]}, r"shape \(4000, 2\)"),
    ]:
        fine = {
            "observations": here,
            "next_observations": there,
            "reference": given,
            "candidate": candidate,
        }
        with pytest.raises(ValueError, match=words):
            bellmap.compare_samples(**fine | changed, gamma=GAMMA)


@pytest.mark.parametrize("metric", ["epic", "dard"])
def test_sampled_distances_ignore_shaping_and_match_a_closed_form(log, metric):
    rewards = {
        "reward": reward,
        "shaped": shaped,
        "first": lambda x, action, following: action[:, 0],
        "both": lambda x, action, following: action[:, 0] + action[:, 1],
    }
    found = bellmap.sampled_distance(
        rewards,
        *log[0],
        gamma=GAMMA,
        metric=metric,
        dynamics=moved,
        episode=log[1],
        samples=1000,
        draws=16,
    )
    low, high = found.intervals[2, 3]
    assert found.matrix[0, 1] < 1e-6 and low < np.sin(np.pi / 8) < high < low + 0.06


def test_a_functions_own_faults_come_through(log):
    with pytest.raises(ZeroDivisionError):
        bellmap.sampled_distance({"a": reward, "b": lambda *_: 1 / 0}, *log[0], gamma=GAMMA)
    with pytest.raises(ValueError, match="DARD needs dynamics"):
        bellmap.sampled_distance({"a": reward, "b": shaped}, *log[0], gamma=GAMMA, metric="dard")


@pytest.mark.slow
def test_a_pytorch_model(log):
    import torch

    class Learned(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.scale = torch.nn.Parameter(torch.tensor(2.0))

        def forward(self, x, action, following):
            return (self.scale * shaped(x, action, following)).unsqueeze(1)

    found = bellmap.sampled_distance({"true": reward, "learned": Learned()}, *log[0], gamma=GAMMA)
    assert found.intervals[0, 1, 1] < 1e-4
    here, there, *rewards = arguments(log)
    layer = torch.nn.Linear(2, 8)
    assert bellmap.compare_samples(here, there, *rewards, gamma=GAMMA, features=layer).meets()


def test_a_log_may_come_in_parts():
    frame = pd.read_csv(LOG)
    whole = bellmap.Model.from_table(frame, gamma=0.99).compare("reward", "no_discount")
    parts = pd.read_csv(LOG, chunksize=100)
    summed = bellmap.Model.from_table(parts, gamma=0.99)
    assert len(summed.table["weight"]) < 150 and summed.table["weight"].sum() == len(frame)
    assert summed.compare("reward", "no_discount").distance == pytest.approx(whole.distance)


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_same_answers(log, tmp_path):
    import dask.array as da
    import dask.dataframe as dd
    from dask.distributed import Client, LocalCluster

    def dies_once(name, when):
        def passes_on(part):
            with open(tmp_path / name, "a") as calls:
                calls.write(".")
            if len(part) and (tmp_path / name).stat().st_size >= when:
                try:
                    (tmp_path / f"{name} died").mkdir()
                except FileExistsError:
                    return part
                os._exit(1)
            return part

        return passes_on

    local = bellmap.compare_samples(*arguments(log, 1), gamma=GAMMA, episode=log[1])
    frame = pd.read_csv(LOG)
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "dashboard_address": None,
        "host": "127.0.0.1",
    }
    with LocalCluster(**options) as cluster, Client(cluster):
        here, there, given, candidate = arguments(log, 1)
        spread = bellmap.compare_samples(
            da.from_array(here, chunks=(700, 1)),
            dd.from_pandas(pd.DataFrame(there), npartitions=3),
            da.from_array(given, chunks=900),
            candidate,
            gamma=GAMMA,
            episode=log[1],
            features=dies_once("samples", 18),
        )
        parts = dd.from_pandas(frame, npartitions=7).map_partitions(
            dies_once("table", 4), meta=frame[:0]
        )
        summed = bellmap.Model.from_table(parts, gamma=0.99)
    assert (tmp_path / "samples died").exists() and (tmp_path / "table died").exists()
    assert spread.interval == pytest.approx(local.interval, rel=1e-5)
    assert spread.worst[0].row == local.worst[0].row and summed.table["weight"].sum() == len(frame)
    assert summed.compare("reward", "no_discount").causes[0].gamma == 1
