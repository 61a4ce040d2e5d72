"""Tests of k-means, the silhouette coefficient and PCA against scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_score

from stockmap.stats.clustering import compute_silhouette, run_kmeans
from stockmap.stats.embeddings import compute_principal_components
from tests.tsne.helpers import make_blobs


@pytest.mark.parametrize(("n", "count"), [(300, 2), (300, 7), (300, 15), (2500, 9)])
def test_kmeans_inertia_is_close_to_sklearn(n, count):
    points = make_blobs(n, cluster_count=9)[0]
    labels = run_kmeans(points, count, restart_count=10, seed=0)
    groups = [points[labels == label] for label in range(count)]
    inertia = sum(np.square(group - group.mean(axis=0)).sum() for group in groups)
    assert inertia <= 1.03 * KMeans(count, n_init=10, random_state=0).fit(points).inertia_


def test_excess_clusters_do_not_split_duplicates():
    assert len(set(run_kmeans(np.repeat(np.eye(3), 4, axis=0), 5, restart_count=3, seed=0))) == 3


@given(n=st.integers(4, 40), seed=st.integers(0, 99))
def test_silhouette_matches_sklearn(n, seed):
    rng = np.random.default_rng(seed)
    points = rng.random((n, 3))
    labels = np.append(7, rng.integers(n // 2, size=n - 1))
    expected = silhouette_score(points, labels) if len(set(labels)) > 1 else 0
    assert compute_silhouette(cdist(points, points), labels) == pytest.approx(expected, abs=1e-9)


def test_principal_components_match_sklearn():
    points = make_blobs(200, cluster_count=6)[0]
    expected = PCA(3, svd_solver="full").fit_transform(points)
    assert np.abs(compute_principal_components(points, 3, seed=0)) == pytest.approx(
        np.abs(expected), abs=0.01
    )
