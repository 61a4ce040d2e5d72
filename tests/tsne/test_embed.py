"""End-to-end tests for `tsne.embed`."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.spatial.distance import pdist
from sklearn.datasets import load_digits
from threadpoolctl import OpenBLASController, threadpool_info, threadpool_limits

from stockmap import tsne
from stockmap.tsne import barnes_hut, neighbours
from stockmap.utils.errors import InputError
from stockmap.utils.threads import limit_blas_threads
from tests.tsne.helpers import (
    build_graph,
    compute_purity,
    compute_radius,
    compute_recall,
    make_blobs,
)


@pytest.mark.parametrize(("metric", "init"), [("cosine", "pca"), ("euclidean", "random")])
def test_digits_separate_by_class(metric, init):
    vectors, labels = load_digits(return_X_y=True)
    positions = tsne.embed(vectors, metric=metric, init=init)
    graph = build_graph(vectors, metric=metric.replace("euclidean", "sqeuclidean"))
    assert compute_purity(positions, labels, k=10) > 0.97
    assert compute_recall(graph, positions) > 0.57
    assert tsne.kl_divergence(tsne.joint_probabilities(graph, 30), positions) < 0.76


def test_single_point_is_at_origin():
    assert tsne.embed([[1, 2, 3]]) == pytest.approx(np.zeros((1, 2)), abs=0.01)


@pytest.mark.parametrize("n", [2, 3, 10, 30])
def test_small_input_does_not_collapse(n):
    positions = tsne.embed(np.random.default_rng(n).normal(size=(n, 50)))
    assert 0.49 < compute_radius(positions) < 50
    assert np.median(pdist(positions)) > 0.5 * compute_radius(positions)
    assert pdist(positions).min() > 0.01 * compute_radius(positions)


def test_most_similar_pair_of_three_is_nearest():
    assert pdist(tsne.embed([[1, 0, 0], [0, 0, 1], [1, 0.1, 0]])).argmin() == 1


@pytest.mark.parametrize("perplexity", [12, 30, 1000])
def test_excessive_perplexity_preserves_clusters(perplexity):
    vectors, labels = make_blobs(12, cluster_count=3)
    assert compute_purity(tsne.embed(vectors, perplexity), labels, k=3) == 1


@pytest.mark.parametrize("copies", [2, 40, 200])
def test_duplicates_are_nearest_neighbours(copies):
    labels = np.repeat(np.arange(5), copies)
    assert compute_purity(tsne.embed(make_blobs(5)[0][labels]), labels, k=1) == 1


@pytest.mark.parametrize("n", [2, 3, 30])
def test_identical_rows_get_distinct_positions(n):
    assert pdist(tsne.embed(np.ones((n, 4)))).min() > 0.01


@pytest.mark.parametrize(
    "change",
    [
        lambda v: v + 1e12,
        lambda v: v * 1e-300,
        lambda v: v * 1e306,
        lambda v: (v + 1e5).astype(np.float32),
        lambda v: np.c_[v, np.full(len(v), 1e300)],
        lambda v: np.r_[v, np.full((1, v.shape[1]), 1e12)],
        lambda v: np.r_[v, v + 1e6],
    ],
)
def test_euclidean_metric_is_stable_at_extreme_offsets_and_scales(change):
    vectors, labels = make_blobs(100)
    positions = tsne.embed(change(vectors), metric="euclidean")[:100]
    assert compute_purity(positions, labels) == 1
    assert compute_recall(build_graph(vectors), positions) > 0.7


def test_cosine_metric_ignores_row_norms():
    vectors, _ = make_blobs(60)
    lengths = 2.0 ** np.random.default_rng(0).integers(-900, 900, (60, 1))
    assert np.array_equal(tsne.embed(vectors * lengths), tsne.embed(vectors))


def test_cosine_metric_separates_nearly_parallel_rows():
    vectors, labels = make_blobs(100)
    assert compute_purity(tsne.embed(vectors + 1e4), labels) == 1


@given(
    vectors=arrays(
        float,
        array_shapes(min_dims=2, max_dims=2, max_side=12),
        elements=st.floats(allow_nan=False, allow_infinity=False),
    ),
    metric=st.sampled_from(["cosine", "euclidean"]),
)
def test_finite_input_gives_bounded_uncollapsed_embedding(vectors, metric):
    if metric == "cosine":
        vectors[~vectors.any(axis=1)] = 1
    before = vectors.copy()
    positions = tsne.embed(vectors, metric=metric)
    assert positions.shape == (len(vectors), 2)
    assert np.abs(positions).max() < 1000
    assert len(vectors) == 1 or compute_radius(positions) > 0.49
    assert np.array_equal(vectors, before)


def test_seed_determines_random_initialization():
    vectors, _ = make_blobs(50)
    first, repeated, other = (tsne.embed(vectors, seed=seed, init="random") for seed in (1, 1, 2))
    assert np.array_equal(first, repeated)
    assert not np.allclose(first, other)


def test_embedding_is_independent_of_thread_count(monkeypatch):
    vectors, _ = make_blobs(barnes_hut.MIN_THREADED_POINTS, dimensions=777)
    embeddings = []
    for thread_count in (1, 3):
        for module in (barnes_hut, neighbours):
            monkeypatch.setattr(
                module, "get_core_count", lambda thread_count=thread_count: thread_count
            )
        with threadpool_limits(thread_count):
            embeddings.append(tsne.embed(vectors))
    assert np.array_equal(*embeddings)


def get_thread_limits():
    return {library["filepath"]: library["num_threads"] for library in threadpool_info()}


@pytest.fixture
def multithreaded_blas():
    """Give BLAS two threads, so that a limit of one is observable in a single-threaded worker."""
    tsne.warm_up()
    limits = threadpool_limits(2)
    OpenBLASController.clear_controlling_thread()  # Lets any thread change the limit.
    yield
    limits.restore_original_limits()
    OpenBLASController.clear_controlling_thread()


@pytest.mark.usefixtures("multithreaded_blas")
def test_concurrent_runs_match_serial_runs_and_restore_blas_limits():
    inputs = [make_blobs(n)[0] for n in (30, 200, 800, 200)]
    before = get_thread_limits()
    with ThreadPoolExecutor(4) as executor:
        concurrent_results = list(executor.map(tsne.embed, inputs))
    assert get_thread_limits() == before
    assert all(map(np.array_equal, concurrent_results, map(tsne.embed, inputs), strict=True))


@pytest.mark.parametrize(
    ("vectors", "options", "cause"),
    [
        ([[1, 2], [3, np.nan]], {}, "Row 1 .* NaN"),
        ([[np.inf, 2], [3, None]], {"metric": "euclidean"}, "Row 0 .* infinity.*2 rows"),
        ([[1, 2], [3, 4], [0, 0]], {}, "Row 2 .* zeros"),
        ([1, 2, 3], {}, "shape"),
        (np.empty((0, 3)), {}, "shape"),
        (np.empty((3, 0)), {}, "shape"),
        ([[1, 2], [3]], {}, "equal length"),
        ([["a", "b"]], {}, "real numbers"),
        ([[1j, 2]], {}, "real numbers"),
        (np.eye(3), {"metric": "manhattan"}, "metric"),
        (np.eye(3), {"init": "spectral"}, "init"),
        (np.eye(3), {"perplexity": 0}, "perplexity must be"),
        (np.eye(3), {"seed": -1}, "seed"),
    ],
)
def test_invalid_input_raises_error_naming_cause(vectors, options, cause):
    with pytest.raises(InputError, match=cause):
        tsne.embed(vectors, **options)


def test_euclidean_metric_accepts_zero_row():
    assert np.isfinite(tsne.embed([[1, 2], [3, 4], [0, 0]], metric="euclidean")).all()


@pytest.mark.usefixtures("multithreaded_blas")
def test_any_thread_can_limit_blas_after_cross_thread_release():
    def get_limited_thread_counts():
        with limit_blas_threads():
            return {
                library["num_threads"]
                for library in threadpool_info()
                if "numpy" in library["filepath"]
            }

    with ThreadPoolExecutor(1) as executor:
        main_limit, worker_limit = limit_blas_threads(), limit_blas_threads()
        main_limit.__enter__()
        executor.submit(worker_limit.__enter__).result()
        main_limit.__exit__(None, None, None)
        executor.submit(worker_limit.__exit__, None, None, None).result()
        assert get_limited_thread_counts() | executor.submit(
            get_limited_thread_counts
        ).result() <= {1}
