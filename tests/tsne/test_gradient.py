"""Tests for the KL divergence and its exact and Barnes-Hut gradients."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist, squareform
from scipy.stats import entropy

from stockmap import tsne
from stockmap.tsne import barnes_hut, gradient
from stockmap.tsne.quadtree import LEAF_SIZE, build_quadtree
from stockmap.tsne.repulsion import compute_repulsion
from stockmap.tsne.sparse_affinities import build_symmetric_affinities
from tests.tsne.helpers import build_graph, make_blobs


def make_positions(n, scale=1.0, seed=0):
    return (scale * make_blobs(n, cluster_count=12, dimensions=2, seed=seed)[0]).astype(np.float32)


def build_tree(positions):
    return build_quadtree(positions, np.arange(len(positions), dtype=np.int32))


def compute_exact_repulsion(positions):
    offsets = positions[:, None].astype(float) - positions
    w = 1 / (1 + (offsets**2).sum(axis=2))
    return np.einsum("ij,ijk->ik", w * w, offsets) / (w.sum() - len(w))


def compute_relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def test_q_and_kl_match_independent_formulas():
    positions = make_positions(20).astype(float)
    p = tsne.joint_probabilities(build_graph(make_blobs(20)[0]), 4)
    weights = 1 / (1 + pdist(positions, "sqeuclidean"))
    assert tsne.student_q(positions) == pytest.approx(squareform(weights / weights.sum() / 2))
    assert tsne.kl_divergence(p, positions) == pytest.approx(entropy(squareform(p), weights), 1e-5)


def test_single_point_has_zero_divergence():
    p = tsne.joint_probabilities(build_graph(np.ones((1, 3))), 30)
    assert tsne.kl_divergence(p, np.zeros((1, 2))) == 0


@given(n=st.integers(3, 25), seed=st.integers(0, 99))
def test_forces_match_finite_difference_gradient(n, seed):
    graph = build_graph(make_blobs(n, seed=seed)[0], 4)
    positions = make_positions(n, seed=seed)
    p = tsne.joint_probabilities(graph, 4)
    perturbations = 1e-5 * np.eye(2 * n).reshape(-1, n, 2)
    cost_differences = [
        tsne.kl_divergence(p, positions + perturbation)
        - tsne.kl_divergence(p, positions - perturbation)
        for perturbation in perturbations
    ]
    expected_gradient = np.reshape(cost_differences, (n, 2)) / 2e-5
    with ThreadPoolExecutor(1) as executor:
        actual = gradient.ForceField(graph, 4, executor).compute_forces(positions)
    assert compute_relative_error(-4 * p.sum(axis=1)[:, None] * actual, expected_gradient) < 1e-3


@given(n=st.integers(2, 600), seed=st.integers(0, 99))
def test_zero_opening_angle_gives_exact_repulsion(n, seed):
    positions = make_positions(n, 5, seed)
    actual = compute_repulsion(build_tree(positions), opening_angle=0.0)
    assert compute_relative_error(actual, compute_exact_repulsion(positions)) < 1e-4


@pytest.mark.parametrize("scale", [0.01, 0.1, 1, 10, 100])
def test_barnes_hut_approximates_exact_repulsion(scale):
    positions = make_positions(2000, scale)
    error = compute_relative_error(
        compute_repulsion(build_tree(positions)), compute_exact_repulsion(positions)
    )
    assert 1e-6 < error < 0.03


@given(n=st.integers(1, 800), decimals=st.integers(-2, 3))
def test_leaves_partition_points_including_duplicates(n, decimals):
    positions = make_positions(n).round(decimals)
    tree = build_tree(positions)
    leaves = tree.cells[tree.cells["children"] == 0]
    members = [tree.order[leaf["first"] : leaf["stop"]] for leaf in leaves]
    assert sorted(np.concatenate(members)) == list(range(n))
    for leaf, rows in zip(leaves, members, strict=True):
        points = positions[rows]
        assert len(points) <= LEAF_SIZE or not np.ptp(points, axis=0).any()
        assert [leaf["left"], leaf["bottom"]] == points.min(axis=0).tolist()
        assert [leaf["right"], leaf["top"]] == points.max(axis=0).tolist()
        assert [leaf["x"], leaf["y"]] == pytest.approx(points.mean(axis=0), abs=1e-3)


def test_large_input_uses_barnes_hut_with_comparable_cost(monkeypatch):
    vectors, _ = make_blobs(gradient.BARNES_HUT_MIN_POINTS)
    p = tsne.joint_probabilities(build_graph(vectors, metric="cosine"), 30)
    with monkeypatch.context() as patch:
        patch.delattr(gradient, "ExactForces")
        barnes_hut_cost = tsne.kl_divergence(p, tsne.embed(vectors))
    monkeypatch.setattr(gradient, "BARNES_HUT_MIN_POINTS", np.inf)
    assert barnes_hut_cost == pytest.approx(tsne.kl_divergence(p, tsne.embed(vectors)), rel=0.03)


def test_exact_and_barnes_hut_forces_agree(monkeypatch):
    graph = build_graph(make_blobs(300)[0])
    positions = make_positions(300, 3)
    exact = gradient.ForceField(graph, 30, None).compute_forces(positions, 2)
    monkeypatch.setattr(gradient, "BARNES_HUT_MIN_POINTS", 0)
    monkeypatch.setattr(barnes_hut, "MIN_RELATIVE_AFFINITY", 0)
    assert (
        compute_relative_error(
            gradient.ForceField(graph, 30, None).compute_forces(positions, 2), exact
        )
        < 0.01
    )


def test_forces_are_translation_invariant():
    force_field = gradient.ForceField(build_graph(make_blobs(100)[0]), 30, None)
    positions = make_positions(100)
    translated = force_field.compute_forces(positions + 1000)
    assert compute_relative_error(translated, force_field.compute_forces(positions)) < 0.01


@given(
    seed=st.integers(0, 99), n=st.integers(2, 60), k=st.integers(0, 20), threshold=st.floats(0, 1)
)
def test_sparse_affinities_match_thresholded_symmetric_p(seed, n, k, threshold):
    rng = np.random.default_rng(seed)
    neighbours = rng.integers(n, size=(n, k))
    affinities = (rng.integers(8, size=(n, k)) / 8).astype(np.float32)
    dense = np.zeros((n, n))
    np.add.at(dense, (np.arange(n)[:, None], neighbours), affinities)
    dense = np.where(dense + dense.T > threshold, dense + dense.T, 0)
    dense /= dense.sum() or 1

    (row_starts, column_indices, p), row_sums = build_symmetric_affinities(
        neighbours, affinities, threshold
    )
    actual = csr_array(
        (p[: row_starts[-1]], column_indices[: row_starts[-1]], row_starts), (n, n)
    ).toarray()
    assert actual == pytest.approx(dense, abs=1e-6)
    assert row_sums == pytest.approx(dense.sum(axis=1), abs=1e-6)
