"""The value polytope as Python sees it."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import scipy.sparse as sp

import bellmap
from bellmap import Model

EXAMPLES = Path(__file__).parent.parent / "examples"
TWO = bellmap.load(EXAMPLES / "two-states.csv", gamma=0.9)
LAKE = bellmap.load(EXAMPLES / "frozen-lake.csv", gamma=0.99)


def random_model(rng, states, actions, gamma):
    P = rng.dirichlet(np.full(states, 0.3), size=(states, actions))
    return Model.from_arrays(P, rng.normal(size=(states, actions)), gamma=gamma, layout="sas")


@pytest.mark.parametrize("states", [2, 3])
def test_the_measure_is_the_share_of_a_box_that_is_inside(states):
    rng = np.random.default_rng(states)
    model = random_model(rng, states, 4, 0.6)
    region = model.polytope()
    vertices = np.concatenate([piece.vertices for piece in region.pieces])
    low, high = vertices.min(axis=0), vertices.max(axis=0)
    share = region.contains(rng.uniform(low, high, size=(400_000, states))).mean()
    measure = region.area if states == 2 else region.volume
    assert measure == pytest.approx(share * np.prod(high - low), rel=0.02)
    np.testing.assert_allclose([high, region.best], [model.solve().values] * 2)
    with pytest.raises(ValueError, match="and no"):
        _ = region.volume if states == 2 else region.area


@pytest.mark.parametrize("gamma", [0.5, 0.99, 0.9999])
@pytest.mark.parametrize("states", [2, 30, 3000])
def test_whatever_evaluate_and_solve_return_is_inside(states, gamma):
    rng = np.random.default_rng(0)
    pairs = np.repeat(np.arange(3 * states), 2)
    nearby = (pairs // 3 + rng.integers(-2, 3, size=len(pairs))).clip(0, states - 1)
    P = sp.csr_array((np.full(len(pairs), 0.5), (pairs, nearby)), shape=(3 * states, states))
    model = Model.from_arrays(P, rng.normal(size=(states, 3)), gamma=gamma, layout="pairs")
    corners = np.eye(3)[rng.integers(3, size=(5, states))]
    values = np.vstack([model.evaluate(corners), model.solve().values])
    region = model.polytope()
    assert region.contains(values).all()
    assert not region.contains(values[-1] + 1e-6 * abs(values[-1]).max())
    again = model.evaluate(region.policy_for(values[0]))
    np.testing.assert_allclose(again, values[0], atol=5e-8 * abs(values[0]).max())


def test_a_fault_names_its_state():
    with pytest.raises(ValueError, match="state 0 is worth at least"):
        TWO.polytope().policy_for([-0.8, 1.5])
    with pytest.raises(ValueError, match=r"(?s)policy 1:.*state 1: they add up to 0\.9"):
        TWO.evaluate([[[1, 0], [1, 0]], [[1, 0], [0.5, 0.4]]])
    with pytest.raises(ValueError, match="--free"):
        _ = LAKE.polytope().area
    with pytest.raises(ValueError, match="list of states"):
        LAKE.polytope(free="10,14")
    with pytest.raises(ValueError, match="not negative"):
        TWO.polytope().learn("value-iteration", steps=-1)


def test_results_show_themselves_when_they_can_be_drawn():
    region = TWO.polytope()
    for shown in (region, region.learn("cross-entropy"), region.figure("title").points([0, 0])):
        assert ElementTree.fromstring(shown._repr_svg_()).tag.endswith("svg")
    assert "area of 0.938806" in repr(region) and region.to_dict()["area"] == region.area
    large = LAKE.polytope()
    assert large._repr_svg_() is None is large.learn("value-iteration")._repr_svg_()
    assert "16 free states" in repr(large)


def test_the_geometry_speaks_in_labels():
    region = TWO.polytope()
    assert region.faces_at(region.best) == [(0, 0), (1, 0)]
    assert {side.state for piece in region.pieces for side in piece.sides} == {0, 1}
    worst, best = region.deterministic_values()[[1, 0]]
    path = region.staircase(worst, best)
    assert path.states == [1] and path.policies.shape == (2, 2, 2)
    line = region.segment({0: 0, 1: 0}, 1)
    along = line.ends[0] + np.outer(line.rho([0, 0.5, 1]), line.ends[1] - line.ends[0])
    np.testing.assert_allclose(along, region.curve([0, 1], [0, 0], points=3))
    assert region.sample(0).shape == (0, 2) and region.contains(region.sample(99, seed=1)).all()
