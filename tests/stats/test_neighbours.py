"""Tests for neighbour queries and connected components."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from stockmap.stats import neighbours


@given(n=st.integers(2, 80), seed=st.integers(0, 99))
def test_brute_force_matches_kd_tree(n, seed):
    points = np.random.default_rng(seed).random((n, 2))
    count = 1 + seed % n
    results = []
    for kd_tree_min_points in (0, np.inf):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(neighbours, "_KD_TREE_MIN_POINTS", kd_tree_min_points)
            distances, rows = neighbours.find_nearest_points(points, count)
            pairs = set(zip(*neighbours.find_pairs_within(points, 0.2), strict=True))
        results.append((distances.round(9).tolist(), rows.tolist(), pairs))
    assert results[0] == results[1]


@given(n=st.integers(1, 60), edge_count=st.integers(0, 70), seed=st.integers(0, 99))
def test_connected_components_match_scipy(n, edge_count, seed):
    first, second = np.random.default_rng(seed).integers(n, size=(2, edge_count))
    graph = coo_array((np.ones(edge_count), (first, second)), (n, n))
    labels = neighbours.find_connected_components(n, first, second)
    actual = np.unique(labels, return_inverse=True)[1]
    assert actual.tolist() == connected_components(graph, directed=False)[1].tolist()
