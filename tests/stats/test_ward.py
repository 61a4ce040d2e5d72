"""Tests for Ward linkage."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, is_monotonic, is_valid_linkage, ward

from stockmap.stats.clustering import compute_ward_linkage


@given(seed=st.integers(0, 999), n=st.integers(2, 80), dimensions=st.integers(1, 20))
def test_ward_linkage_matches_scipy(seed, n, dimensions):
    points = np.random.default_rng(seed).normal(size=(n, dimensions))
    assert compute_ward_linkage(points) == pytest.approx(ward(points))


@given(seed=st.integers(0, 999), n=st.integers(2, 60))
def test_coincident_points_merge_first(seed, n):
    rng = np.random.default_rng(seed)
    expected_labels = rng.integers(5, size=n)
    linkage = compute_ward_linkage(rng.normal(size=(5, 4))[expected_labels])
    assert is_valid_linkage(linkage)
    assert is_monotonic(linkage)
    labels = fcluster(linkage, 1e-6, "distance")
    assert np.array_equal(labels[:, None] == labels, expected_labels[:, None] == expected_labels)
