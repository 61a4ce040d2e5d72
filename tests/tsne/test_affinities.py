"""Tests for perplexity calibration and the input affinities P."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.spatial.distance import cdist
from scipy.special import entr, softmax

from stockmap import tsne
from stockmap.tsne.affinities import compute_affinities
from stockmap.utils.errors import InputError
from tests.tsne.helpers import build_graph, build_graph_from_distances, make_blobs


def compute_reference_p(matrix, perplexity):
    def calibrate_row(distances):
        def compute_entropy_error(log_beta):
            return entr(softmax(-np.exp(log_beta) * distances)).sum() - np.log(perplexity)

        return softmax(-np.exp(brentq(compute_entropy_error, -40, 40)) * distances)

    n = len(matrix)
    conditional = np.array(
        [np.insert(calibrate_row(np.delete(matrix[i], i)), i, 0) for i in range(n)]
    )
    return (conditional + conditional.T) / (2 * n)


@given(perplexity=st.floats(1.5, 6), seed=st.integers(0, 99), power=st.integers(-8, 8))
def test_p_matches_reference_at_any_scale(perplexity, seed, power):
    vectors, _ = make_blobs(20, seed=seed)
    matrix = cdist(vectors, vectors, "sqeuclidean") * 10.0**power
    p = tsne.joint_probabilities(build_graph_from_distances(matrix, 19), perplexity)
    assert p == pytest.approx(compute_reference_p(matrix, perplexity), rel=5e-3, abs=1e-6)


@given(seed=st.integers(0, 999), perplexity=st.floats(1.5, 40), spread=st.floats(0.01, 3))
def test_each_row_reaches_target_perplexity(seed, perplexity, spread):
    rng = np.random.default_rng(seed)
    distances = np.exp(rng.normal(scale=spread, size=(200, 60))).cumsum(axis=1)
    graph = tsne.NeighbourGraph(np.zeros((200, 60), int), distances)
    conditional_p = 400 * compute_affinities(graph, perplexity)
    assert np.exp(entr(conditional_p).sum(axis=1)) == pytest.approx(perplexity, rel=2e-3)


def test_sparse_p_is_symmetric_and_normalized():
    p = tsne.joint_probabilities(build_graph(make_blobs(700)[0], 10), 10)
    assert np.array_equal(p, p.T)
    assert p.sum() == pytest.approx(1, abs=1e-5)
    assert p.min() == 0
    assert not p.diagonal().any()
    assert p.sum(axis=1).min() >= 0.499 / 700


def test_unknown_pairs_have_zero_affinity():
    vectors, _ = make_blobs(12)
    matrix = cdist(vectors, vectors)
    matrix[0] = matrix[:, 0] = matrix[1, 6] = matrix[6, 1] = np.nan
    p = tsne.joint_probabilities(build_graph_from_distances(matrix, 11), 3)
    assert not p[np.isnan(matrix)].any()
    assert p.sum() == pytest.approx(1, abs=1e-5)


def test_equal_distances_give_equal_affinities():
    p = tsne.joint_probabilities(build_graph_from_distances(np.zeros((5, 5)), 4), 2)
    assert p == pytest.approx((1 - np.eye(5)) / 20)


@given(n=st.integers(1, 10_000), perplexity=st.floats(1, 1e6))
def test_perplexity_and_neighbour_count_are_bounded_by_point_count(n, perplexity):
    clamped_perplexity = tsne.clamp_perplexity(n, perplexity)
    k = tsne.neighbour_count(n, perplexity)
    assert 1 <= clamped_perplexity <= perplexity
    assert 0 <= k < n
    assert n < 3 or clamped_perplexity < k


def test_perplexity_is_not_clamped_for_large_input():
    assert (tsne.clamp_perplexity(500, 30), tsne.neighbour_count(500, 30)) == (30, 90)


@pytest.mark.parametrize("perplexity", [0, 0.5, -3, np.nan, np.inf])
def test_invalid_perplexity_raises_input_error(perplexity):
    with pytest.raises(InputError, match="perplexity must be"):
        tsne.clamp_perplexity(100, perplexity)
