import math

import numpy as np
import pytest

import relaxc
from relaxc.llm._sampling import Sampler

pytestmark = pytest.mark.filterwarnings("error")


def vector(*values):
    return np.array(values, np.float32)


def exact(logits, temperature, top_k=None, top_p=1.0):
    scaled = logits.astype(np.float64) / temperature
    if top_k:
        scaled[scaled < np.sort(scaled)[-top_k:][0]] = -np.inf
    p = np.exp(scaled - scaled.max())
    p /= p.sum()
    order = np.argsort(-p, kind="stable")
    p[order[np.cumsum(p[order]) - p[order] >= top_p]] = 0
    return p / p.sum()


def assert_distribution(logits, draws, **settings):
    logits.flags.writeable = False
    sampler, p = Sampler(seed=0, **settings), exact(logits, **settings)
    counts = np.bincount([sampler(logits) for _ in range(draws)], minlength=logits.size)
    assert not counts[p == 0].any()
    # Each likely token, and the others in eight groups by position, to within 4.5 standard deviations.
    groups = np.where(p * draws >= 50, np.arange(p.size) + 8, np.arange(p.size) * 8 // p.size)
    seen, share = np.bincount(groups, counts), np.bincount(groups, p)
    assert (abs(seen - share * draws) <= 4.5 * np.sqrt(draws * share * abs(1 - share)) + 1).all()


@pytest.mark.parametrize(
    "settings",
    [
        {"temperature": 1},
        {"temperature": 2.5},
        {"temperature": 0.7, "top_k": 5},
        {"temperature": 2, "top_k": 700},
        {"temperature": 1, "top_k": 10**6},
        {"temperature": 1, "top_p": 0.8},
        {"temperature": 2, "top_p": 0.6},
        {"temperature": 1.5, "top_k": 8, "top_p": 0.7},
    ],
    ids=str,
)
def test_draws_follow_the_exact_probabilities(settings):
    logits = np.random.default_rng(0).normal(size=4500).astype(np.float32)
    logits[[4499, 0, 255, 256, 1024, 2048, 77, 1300]] = [9, 8.5, 8.2, 8, 7.4, 7, 6.1, 6]
    logits[300:900] = -np.inf
    assert_distribution(logits, 4000, **settings)


def test_draws_follow_the_weights_and_not_their_bounds():
    # The second weight is where its bound is loosest.
    assert_distribution(vector(0, -0.557 * math.log(2)), 60000, temperature=1)


@pytest.mark.parametrize(("top_p", "kept"), [(1e-9, {1}), (0.599, {1}), (0.601, {1, 2}), (0.901, {0, 1, 2})])
def test_the_edge_of_the_nucleus(top_p, kept):
    sampler = Sampler(1, top_p=top_p, seed=0)
    assert {sampler(np.log(vector(0.1, 0.6, 0.3))) for _ in range(200)} == kept


def test_ties():
    by_k, by_p = Sampler(1, top_k=2, seed=0), Sampler(1, top_p=0.5, seed=0)
    assert {by_k(vector(1, 0, 1, 2)) for _ in range(200)} == {0, 2, 3}
    assert {by_p(vector(3, 3, 3, 3)) for _ in range(200)} == {0, 1}


@pytest.mark.parametrize("temperature", [0, 1e-320, 1e-6])
def test_a_cold_sampler_takes_the_largest(temperature):
    token = Sampler(temperature)(vector(-3e38, 2, -np.inf, 2.01, 1))
    assert (token, type(token)) == (3, int)


def test_a_hot_sampler_takes_any_that_is_possible():
    sampler = Sampler(1e300, top_k=3, seed=0)
    assert {sampler(vector(-50, -np.inf, 50, -np.inf)) for _ in range(100)} == {0, 2}


def test_the_seed_decides():
    logits = np.zeros(1000, np.float32)
    samplers = [Sampler(1, top_p=0.9, seed=seed) for seed in (5, 5, 6)]
    first, again, other = ([sampler(logits) for _ in range(20)] for sampler in samplers)
    assert first == again != other


@pytest.mark.parametrize(
    ("name", "value"),
    [("temperature", value) for value in (-1, math.nan, math.inf, "1", None)]
    + [("top_k", value) for value in (0, 1.5, True)]
    + [("top_p", value) for value in (0, 1.1, math.nan)]
    + [("seed", value) for value in (-1, 0.5)],
)
def test_bad_settings(name, value):
    with pytest.raises(relaxc.Error, match=rf"error\[invalid-argument\]: `{name}` must be"):
        Sampler(**{name: value})


@pytest.mark.parametrize("temperature", [0, 1])
@pytest.mark.parametrize(
    ("logits", "message"),
    [
        (vector(9, np.nan, 1), "token 1 is nan"),
        (vector(np.inf, 1), "token 0 is inf"),
        (vector(-np.inf, -np.inf), "all of the logits are -inf"),
        (vector(), "float32 NumPy vector"),
        (np.zeros((1, 3), np.float32), "float32 NumPy vector"),
    ],
)
def test_bad_logits(temperature, logits, message):
    with pytest.raises(relaxc.Error, match=message):
        Sampler(temperature)(logits)
