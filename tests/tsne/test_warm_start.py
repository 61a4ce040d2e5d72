"""Tests for warm-starting from an earlier embedding."""

import numpy as np
import pytest

from stockmap import tsne
from tests.tsne.helpers import (
    build_graph,
    compute_purity,
    compute_radius,
    compute_recall,
    find_embedding_neighbours,
    run_embedding,
)

STOCK_COUNT, MONTH_DAYS, WINDOW_DAYS = 300, 21, 750
SECTORS = np.arange(STOCK_COUNT) % 10


@pytest.fixture(scope="module")
def returns():
    """Simulate returns from sector factors and style factors whose loadings drift monthly."""
    rng = np.random.default_rng(0)
    loadings = rng.normal(size=(STOCK_COUNT, 6))
    months = []
    for _ in range(75):
        loadings = 0.98 * loadings + 0.2 * rng.normal(size=loadings.shape)
        factor_returns = rng.normal(size=(10, MONTH_DAYS))[SECTORS] + 0.3 * loadings @ rng.normal(
            size=(6, MONTH_DAYS)
        )
        months.append(factor_returns + rng.normal(size=(STOCK_COUNT, MONTH_DAYS)))
    return np.hstack(months)


def build_window_graph(returns, month, rows=slice(None)):
    return build_graph(returns[rows, month * MONTH_DAYS :][:, :WINDOW_DAYS], metric="cosine")


@pytest.fixture(scope="module")
def previous_positions(returns):
    # Rotated and translated, so that a cold start cannot match it by chance.
    return run_embedding(build_window_graph(returns, 0)) @ [[0.6, 0.8], [-0.8, 0.6]] + [40, -10]


def compute_relative_drift(before, after):
    return np.linalg.norm(after - before, axis=1).mean() / compute_radius(before)


def pad_with_new_points(positions, n):
    return np.vstack([positions, np.full((n - len(positions), 2), np.nan)])


def test_unchanged_data_preserves_embedding(returns, previous_positions):
    graph = build_window_graph(returns, 0)
    positions = previous_positions
    for _ in range(5):
        positions = run_embedding(graph, positions, continued=True)
    assert compute_relative_drift(previous_positions, positions) < 0.02


def test_monthly_updates_limit_drift_and_preserve_recall(returns, previous_positions):
    positions = previous_positions
    for month in range(1, 13):
        graph = build_window_graph(returns, month)
        before = positions
        positions = run_embedding(graph, positions, continued=True)
        assert compute_relative_drift(before, positions) <= 0.03
    assert compute_recall(graph, positions) > max(
        compute_recall(graph, previous_positions),
        compute_recall(graph, run_embedding(graph)) - 0.03,
    )


def test_new_points_start_near_neighbours_without_displacing_others(returns):
    previous_positions = run_embedding(build_window_graph(returns, 0, slice(STOCK_COUNT - 10)))
    frames = list(
        tsne.unfold(
            build_window_graph(returns, 0),
            pad_with_new_points(previous_positions, STOCK_COUNT),
            continued=True,
        )
    )
    assert np.array_equal(frames[0].positions[:-10], previous_positions)
    assert compute_relative_drift(previous_positions, frames[-1].positions[:-10]) <= 0.03
    for frame in (frames[0], frames[-1]):
        assert (
            SECTORS[find_embedding_neighbours(frame.positions, 5)[-10:]] == SECTORS[-10:, None]
        ).all()


def test_three_year_shift_matches_cold_start_recall(returns, previous_positions):
    graph = build_window_graph(returns, 36)
    cold_start_recall = compute_recall(graph, run_embedding(graph))
    assert compute_recall(graph, previous_positions) < cold_start_recall - 0.1
    assert (
        compute_recall(graph, run_embedding(graph, previous_positions, continued=True))
        >= cold_start_recall - 0.02
    )


def test_outdated_embedding_is_reoptimized_and_aligned(returns, previous_positions):
    shuffled = np.arange(STOCK_COUNT)
    shuffled[:60] = np.roll(shuffled[:60], 1)  # A fifth of the points change sector.
    frames = list(
        tsne.unfold(build_window_graph(returns, 0, shuffled), previous_positions, continued=True)
    )
    assert compute_purity(frames[-1].positions, SECTORS[shuffled]) > 0.99
    assert compute_relative_drift(previous_positions[60:], frames[-1].positions[60:]) < 0.5
    assert all(
        0.5 < compute_radius(frame.positions) / compute_radius(previous_positions) < 1.5
        for frame in frames
    )


@pytest.mark.parametrize("existing_count", [0, 1, 2, 30])
def test_mostly_new_points_match_cold_start_recall(returns, previous_positions, existing_count):
    graph = build_window_graph(returns, 0)
    positions = run_embedding(
        graph, pad_with_new_points(previous_positions[:existing_count], STOCK_COUNT), continued=True
    )
    assert compute_recall(graph, positions) >= compute_recall(graph, previous_positions) - 0.03


def test_small_subset_preserves_clusters(returns, previous_positions):
    positions = run_embedding(
        build_window_graph(returns, 0, slice(30)), previous_positions[:30], continued=True
    )
    assert compute_purity(positions, SECTORS[:30], k=2) > 0.9


@pytest.mark.parametrize("n", [1, 2, 3, 10])
@pytest.mark.parametrize("existing_count", [1, 10])
def test_coincident_start_expands(returns, n, existing_count):
    start = pad_with_new_points(np.ones((min(existing_count, n), 2)), n)
    positions = run_embedding(build_window_graph(returns, 0, slice(n)), start, continued=True)
    assert np.isfinite(positions).all()
    assert n == 1 or compute_radius(positions) > 0.4
