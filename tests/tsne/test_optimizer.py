"""Tests for the frames, convergence and cancellation of `tsne.unfold`."""

import threading

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from stockmap import tsne
from stockmap.tsne import barnes_hut, gradient
from stockmap.utils.errors import InputError
from tests.tsne.helpers import (
    build_graph,
    build_graph_from_distances,
    compute_purity,
    compute_radius,
    make_blobs,
    run_embedding,
)


@pytest.mark.parametrize("n", [2, 10, 200])
def test_frames_cover_all_steps_from_start(n):
    vectors, _ = make_blobs(n)
    start = tsne.pca_start(vectors)
    frames = list(tsne.unfold(build_graph(vectors), start))
    assert 75 <= len(frames) <= 151
    assert [frame.step for frame in frames] == list(range(0, frames[0].steps + 1, 2))
    assert {frame.steps for frame in frames} == {frames[-1].step}
    assert np.array_equal(frames[0].positions, start)
    assert np.array_equal(start, tsne.pca_start(vectors))


def test_mutating_frame_does_not_affect_run():
    graph = build_graph(make_blobs(40)[0])
    for frame in tsne.unfold(graph, None):
        last = frame.positions.copy()
        frame.positions[:] = np.nan
    assert np.array_equal(last, run_embedding(graph))


def test_optimization_lowers_cost_and_separates_clusters():
    vectors, labels = make_blobs(200)
    graph = build_graph(vectors)
    p = tsne.joint_probabilities(graph, 30)
    first, *_, before_last, last = (frame.positions for frame in tsne.unfold(graph, None))
    assert compute_purity(first, labels) < 0.3
    assert compute_purity(last, labels) == 1
    assert tsne.kl_divergence(p, last) < tsne.kl_divergence(p, first) / 4
    assert np.abs(last - before_last).mean() < 0.005 * compute_radius(last)


@pytest.mark.parametrize("start", [np.zeros((60, 2)), 1e30 * tsne.random_start(60, 0)])
def test_degenerate_start_converges(start):
    vectors, labels = make_blobs(60)
    assert compute_purity(run_embedding(build_graph(vectors), start), labels) == 1


def test_isolated_point_is_clamped_to_boundary():
    vectors, labels = make_blobs(50)
    matrix = cdist(vectors, vectors, "sqeuclidean")
    matrix[0] = matrix[:, 0] = np.nan
    positions = run_embedding(build_graph_from_distances(matrix, 49))
    assert compute_purity(positions[1:], labels[1:]) == 1
    assert (
        1
        < np.linalg.norm(positions[0] - positions[1:].mean(axis=0)) / compute_radius(positions[1:])
        < 2
    )


@pytest.mark.parametrize("k", [0, 9])
def test_graph_without_known_pairs_does_not_collapse(k):
    assert (
        0.4
        < compute_radius(run_embedding(build_graph_from_distances(np.full((10, 10), np.nan), k)))
        < 1000
    )


def test_cancelled_run_leaks_no_thread(monkeypatch):
    monkeypatch.setattr(gradient, "BARNES_HUT_MIN_POINTS", 0)
    monkeypatch.setattr(barnes_hut, "MIN_THREADED_POINTS", 0)
    monkeypatch.setattr(barnes_hut, "get_core_count", lambda: 2)
    frames = tsne.unfold(build_graph(make_blobs(30)[0]), None)
    before = set(threading.enumerate())
    next(frames)
    assert set(threading.enumerate()) - before
    frames.close()
    assert not set(threading.enumerate()) - before


@pytest.mark.parametrize(
    ("start", "continued", "cause"),
    [
        (np.zeros((9, 2)), False, "shape"),
        (np.full((10, 2), np.nan), False, "NaN"),
        (np.full((10, 2), np.inf), True, "too large"),
    ],
)
def test_invalid_start_raises_input_error(start, continued, cause):
    with pytest.raises(InputError, match=cause):
        run_embedding(build_graph(make_blobs(10)[0]), start, continued=continued)
