"""Tests for PCA and random initialisation."""

import numpy as np
import pytest
from sklearn.decomposition import PCA

from stockmap import tsne
from stockmap.tsne.initialization import INITIAL_RADIUS
from tests.tsne.helpers import compute_radius, make_blobs


def make_anisotropic_vectors(n):
    return np.random.default_rng(0).normal(size=(n, 30)) ** 2 * np.r_[8, 4, np.ones(28)]


@pytest.mark.parametrize("n", [20, 5000])
def test_pca_start_matches_principal_components(n):
    vectors = make_anisotropic_vectors(n)
    start = tsne.pca_start(vectors)
    scores = PCA(2).fit_transform(vectors)
    for axis in range(2):
        assert abs(np.corrcoef(start[:, axis], scores[:, axis])[0, 1]) > 0.99


@pytest.mark.parametrize(
    "change", [np.negative, np.fliplr, lambda v: v * 1e-200, lambda v: v + 1e8]
)
def test_pca_start_is_invariant_to_sign_order_scale_and_origin(change):
    vectors = make_anisotropic_vectors(200)
    assert tsne.pca_start(change(vectors)) == pytest.approx(tsne.pca_start(vectors), abs=1e-3)


@pytest.mark.parametrize(
    "vectors",
    [
        np.ones((6, 4)),
        np.arange(6.0)[:, None],
        np.outer(np.arange(6), [1, 2, 3]),
        np.repeat(make_blobs(2)[0], 3, axis=0),
    ],
)
def test_degenerate_input_gives_distinct_points_of_rank_two(vectors):
    start = tsne.pca_start(vectors)
    assert len(np.unique(start, axis=0)) == 6
    assert np.linalg.matrix_rank(start - start.mean(axis=0), tol=1e-5) == 2


def test_random_start_has_initial_radius_and_is_seeded():
    assert compute_radius(tsne.random_start(1000, 1)) == pytest.approx(INITIAL_RADIUS, rel=0.1)
    assert np.array_equal(tsne.random_start(5, 1), tsne.random_start(5, 1))
    assert not np.array_equal(tsne.random_start(5, 1), tsne.random_start(5, 2))
