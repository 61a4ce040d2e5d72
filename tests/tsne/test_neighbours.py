"""Tests for the tiled nearest-neighbour search."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from stockmap import tsne
from stockmap.tsne import neighbours
from stockmap.utils.errors import InputError
from tests.tsne.helpers import build_graph_from_distances, make_blobs


@given(n=st.integers(1, 40), k=st.integers(0, 45), tile=st.integers(3, 50), seed=st.integers(0, 99))
def test_search_matches_full_sort_with_ties_and_unknown_pairs(n, k, tile, seed):
    values = [0, 0.5, 1, 2, 3e30, np.inf, -np.inf, np.nan, -np.nan]
    matrix = np.random.default_rng(seed).choice(values, (n, n))
    matrix = np.where(np.tri(n, dtype=bool), matrix, matrix.T).astype(np.float32)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(neighbours, "MAX_TILE_SIZE", tile)
        graph = build_graph_from_distances(matrix, k)
    matrix[~np.isfinite(matrix)] = np.inf
    np.fill_diagonal(matrix, np.nan)  # NaN sorts last.
    expected = matrix.argsort(axis=1, kind="stable")[:, : min(k, n - 1)]
    assert np.array_equal(graph.indices, expected)
    assert np.array_equal(graph.distances, np.take_along_axis(matrix, expected, axis=1))


def test_each_upper_tile_is_requested_once_and_not_modified(monkeypatch):
    monkeypatch.setattr(neighbours, "MAX_TILE_SIZE", 25)
    vectors, _ = make_blobs(100)
    matrix = cdist(vectors, vectors).astype(np.float32)
    matrix.flags.writeable = False
    requested_tiles = []

    def get_distances(rows, columns):
        requested_tiles.append((rows.start, columns.start))
        assert matrix[rows, columns].shape == (25, 25)
        return matrix[rows, columns]

    tsne.nearest_neighbours(get_distances, 100, 7)
    assert sorted(requested_tiles) == [(a, b) for a in range(0, 100, 25) for b in range(a, 100, 25)]


def test_negative_distance_is_clamped_to_zero():
    graph = build_graph_from_distances([[0, -1e-7, 1], [-1e-7, 0, 2], [1, 2, 0]], 1)
    assert graph.indices.ravel().tolist() == [1, 0, 0]
    assert graph.distances.ravel().tolist() == [0, 0, 1]


def test_callback_exception_propagates():
    def get_distances(rows, columns):
        raise LookupError

    with pytest.raises(LookupError):
        tsne.nearest_neighbours(get_distances, 5000, 3)


@pytest.mark.parametrize("indices", [[[1], [2]], [[-1], [0]], [[1.0], [0.0]], [[1, 1], [0, 0]]])
def test_malformed_graph_raises_input_error(indices):
    with pytest.raises(InputError, match="indices"):
        tsne.NeighbourGraph(np.array(indices), np.ones((2, 1)))
