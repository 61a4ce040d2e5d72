"""Per-security screening features computed from prices.

Returns have shape (n_stocks, n_days), and features have shape (n_stocks,) unless stated otherwise.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from stockmap.stats.anomalies import PriceAnomaly
from stockmap.stats.arrays import (
    TRADING_DAYS_PER_YEAR,
    BoolArray,
    FloatArray,
    IndexArray,
    apply_blockwise,
    count_by_row,
    find_end_indices,
)
from stockmap.stats.returns import Returns
from stockmap.stats.similarity import SimilarityMatrix
from stockmap.utils.threads import limit_blas_threads, parallel_map

PEER_WINDOW_DAYS = 2 * TRADING_DAYS_PER_YEAR
NEAR_DUPLICATE_SIMILARITY = 0.95  # At or above this, two series track the same underlying asset.
PEER_BLOCK_ROWS = 224
_CUMSUM_CHUNK_DAYS = 16


@dataclass(frozen=True, eq=False)
class PeerStatistics:
    """Each series' recent similarity to the others; zero for series that were not compared."""

    closest_rows: IndexArray
    closest_similarity: FloatArray
    # The lower of the similarity to the market and, for an inverse product, to its underlying.
    inverse_similarity: FloatArray
    # Row indices of each pair, in both orders, sorted by the first array.
    near_duplicates: tuple[IndexArray, IndexArray]


def find_peers(log_returns: FloatArray, mask: BoolArray) -> PeerStatistics:
    """Compare the rows in `mask` by block-wise cosine similarity over `PEER_WINDOW_DAYS` days."""
    rows = np.flatnonzero(mask)
    vectors = SimilarityMatrix(log_returns[rows, -PEER_WINDOW_DAYS:]).imputed_vectors
    best_similarity = np.zeros(len(log_returns), np.float32)
    closest = np.arange(len(log_returns))
    inverse_similarity = np.zeros(len(log_returns))
    duplicate_pairs = [np.empty((2, 0), int)]
    with limit_blas_threads():
        block_results = parallel_map(
            partial(_find_block_pairs, vectors), range(0, len(rows), PEER_BLOCK_ROWS)
        )
        inverse_similarity[rows] = _compute_inverse_similarity(vectors)
    for pairs, values in block_results:
        pairs = rows[pairs]
        duplicate_pairs.append(pairs[:, values >= NEAR_DUPLICATE_SIMILARITY])
        for first_rows, second_rows in (pairs, pairs[::-1]):
            improved = np.flatnonzero(values > best_similarity[first_rows])
            np.maximum.at(best_similarity, first_rows[improved], values[improved])
            best_pairs = improved[values[improved] == best_similarity[first_rows[improved]]]
            closest[first_rows[best_pairs]] = second_rows[best_pairs]
    first_rows, second_rows = np.hstack(
        [*duplicate_pairs, *(pairs[::-1] for pairs in duplicate_pairs)]
    )
    order = first_rows.argsort(kind="stable")
    return PeerStatistics(
        closest, best_similarity, inverse_similarity, (first_rows[order], second_rows[order])
    )


def _find_block_pairs(vectors: FloatArray, start: int) -> tuple[IndexArray, FloatArray]:
    """Compare the block at `start` with all later rows.

    Returns:
        The (2, n_pairs) near-duplicate or best-match pairs, and their (n_pairs,) similarities.
    """
    similarities = vectors[start : start + PEER_BLOCK_ROWS] @ vectors[start:].T
    similarities[:, : len(similarities)] *= ~np.tri(len(similarities), dtype=bool)
    is_selected = similarities >= np.clip(similarities.max(axis=0), 1e-9, NEAR_DUPLICATE_SIMILARITY)
    is_selected[np.arange(len(similarities)), similarities.argmax(axis=1)] = True
    cells = np.flatnonzero(is_selected)
    return start + np.array(np.divmod(cells, similarities.shape[1])), similarities.ravel()[cells]


def _compute_inverse_similarity(vectors: FloatArray) -> FloatArray:
    """Return similarities <= 0; of two opposite series, the more anti-market is the inverse."""
    market = compute_market_similarity(vectors)
    lowest = market.copy()
    negative_rows = np.flatnonzero(market < 0)
    for first in range(0, len(negative_rows), PEER_BLOCK_ROWS):
        rows = negative_rows[first : first + PEER_BLOCK_ROWS]
        similarities = vectors[rows] @ vectors.T
        is_copy = market[rows] < market[similarities.argmin(axis=1)]
        lowest[rows] = np.minimum(market[rows], similarities.min(axis=1) * is_copy)
    return np.minimum(lowest, 0)


def compute_market_similarity(vectors: FloatArray) -> FloatArray:
    """Return the cosine similarity of each of the (n, d) unit `vectors` to their sum."""
    market_vector = vectors.sum(axis=0)
    market: FloatArray = vectors @ market_vector / max(float(np.linalg.norm(market_vector)), 1e-30)
    return market


def estimate_leverage(volatility: FloatArray, peers: PeerStatistics) -> FloatArray:
    """Return each series' volatility divided by the lowest among it and its near-duplicates."""
    first_rows, second_rows = peers.near_duplicates
    min_volatility = volatility.copy()
    np.minimum.at(min_volatility, first_rows, volatility[second_rows])
    return volatility / np.maximum(min_volatility, 1e-30)


def find_representatives(
    duplicate_pairs: tuple[IndexArray, IndexArray], order: IndexArray, count: int
) -> IndexArray:
    """Return (count,) representative rows, assigning near-duplicates greedily in `order`."""
    first_rows, second_rows = duplicate_pairs
    starts = np.searchsorted(first_rows, np.arange(count + 1))
    representatives = np.arange(count)
    is_unassigned = np.isin(np.arange(count), order)
    for row in order.tolist():
        if is_unassigned[row]:
            duplicates = second_rows[starts[row] : starts[row + 1]]
            representatives[duplicates[is_unassigned[duplicates]]] = row
            is_unassigned[duplicates] = is_unassigned[row] = False
    return representatives


def compute_residual_jump_size(log_returns: FloatArray, peers: PeerStatistics) -> FloatArray:
    """Return the mean of the largest 2% of absolute residuals, divided by the RMS return.

    Residuals come from a regression on the closest peer. Company news, such as earnings, causes
    jumps that average out in a fund.
    """
    stock_returns = np.nan_to_num(log_returns[:, -PEER_WINDOW_DAYS:])
    peer_returns = np.where(stock_returns == 0, 0, stock_returns[peers.closest_rows])
    betas = (stock_returns * peer_returns).sum(axis=1) / np.maximum(
        np.square(peer_returns).sum(axis=1), 1e-30
    )
    tail_count = max(stock_returns.shape[1] // 50, 1)
    tail_mean = np.sort(np.abs(stock_returns - betas[:, None] * peer_returns), axis=1)[
        :, -tail_count:
    ].mean(axis=1)
    jump_size: FloatArray = tail_mean / np.maximum(
        np.sqrt(np.square(stock_returns).mean(axis=1)), 1e-30
    )
    return jump_size


@apply_blockwise
def count_unchanged_days(returns: Returns) -> tuple[IndexArray, FloatArray]:
    """Return the count and the fraction of days on which each price was unchanged."""
    filled = count_by_row(returns.anomalies == np.uint8(PriceAnomaly.FORWARD_FILLED))
    days: IndexArray = count_by_row(returns.daily == 0) + filled
    observation_counts = count_by_row(~np.isnan(returns.daily))
    return days, days / np.maximum(observation_counts + filled, 1)


@apply_blockwise
def compute_mean_abs_over_rms(returns: Returns) -> FloatArray:
    """Return mean absolute return over RMS return, which is low for stale prices with jumps."""
    abs_returns = np.abs(returns.daily)
    missing = np.isnan(abs_returns)
    abs_returns[missing] = 0
    squares = np.einsum("ij,ij->i", abs_returns, abs_returns) * (
        abs_returns.shape[1] - count_by_row(missing)
    )
    ratio: FloatArray = np.einsum("ij->i", abs_returns) / np.sqrt(
        np.where(squares, squares, np.nan)
    )
    return np.nan_to_num(ratio, nan=1)


@apply_blockwise
def find_last_price_change(returns: Returns) -> IndexArray:
    """Return the index of the last day on which each price changed, or 0 if it never did."""
    is_changed = np.abs(returns.realized) > 0
    is_changed[:, 0] = True
    return find_end_indices(is_changed) - 1


@apply_blockwise
def count_non_trading_days(returns: Returns) -> IndexArray:
    """Count the sessions since each stock's first return on which it was halted or had no price."""
    missing = np.isnan(returns.realized)
    first = (~missing | (returns.anomalies != 0)).argmax(axis=1).astype(np.int32)
    is_listed = np.arange(missing.shape[1], dtype=np.int32) >= first[:, None]
    days: IndexArray = count_by_row(missing & is_listed & ~returns.is_holiday)
    return days


@apply_blockwise
def compute_recent_volatility(returns: Returns) -> FloatArray:
    """Return the annualised RMS return over the last year; NaN if there are no returns."""
    volatility: FloatArray = np.sqrt(
        TRADING_DAYS_PER_YEAR
        * _compute_row_means(np.square(returns.realized[:, -TRADING_DAYS_PER_YEAR:]))
    )
    return volatility


@apply_blockwise
def compute_recent_abs_return_ratio(returns: Returns, *, windows: list[int]) -> FloatArray:
    """Return trailing over full-period mean absolute returns, shape (n_stocks, len(windows))."""
    abs_returns = np.abs(returns.daily)
    recent = np.array([_compute_row_means(abs_returns[:, -days:]) for days in windows])
    ratios: FloatArray = np.nan_to_num(
        recent / np.maximum(_compute_row_means(abs_returns), 1e-30), nan=1
    )
    return ratios.T


@apply_blockwise
def compute_current_drawdown(returns: Returns) -> FloatArray:
    """Return the last price's drawdown from the period's peak, as a non-negative fraction."""
    # np.cumsum is slow, so sum within chunks by a matrix product, then across chunks.
    stocks, days = returns.shape
    log_returns = np.zeros(
        (stocks, -(-days // _CUMSUM_CHUNK_DAYS) * _CUMSUM_CHUNK_DAYS), np.float32
    )
    log_returns[:, :days] = returns.daily
    log_returns[np.isnan(log_returns)] = 0
    suffix_sums = (
        np.tri(_CUMSUM_CHUNK_DAYS, dtype=np.float32).T
        @ log_returns.reshape(-1, _CUMSUM_CHUNK_DAYS).T
    )
    chunk_sums = suffix_sums[0].reshape(stocks, -1)
    chunk_minima = suffix_sums.min(axis=0).reshape(stocks, -1)
    later_sums = chunk_sums[:, ::-1].cumsum(axis=1)[:, ::-1] - chunk_sums
    drawdown: FloatArray = -np.expm1((chunk_minima + later_sums).min(axis=1, initial=0))
    return drawdown


def compute_annualized_return(returns: Returns) -> FloatArray:
    """Return the compound annual growth rate from each stock's first price to its last."""
    is_observed = ~np.isnan(returns.realized)
    first = is_observed.argmax(axis=1)
    last = find_end_indices(is_observed)
    dates = returns.price_dates.to_numpy()
    years = (dates[last] - dates[first]) / np.timedelta64(1, "D") / 365.25
    annualized_return: FloatArray = np.expm1(
        np.nansum(returns.realized, axis=1, dtype=float) / years
    )
    return annualized_return


@apply_blockwise
def compute_typical_daily_value(values: FloatArray) -> FloatArray:
    """Return the lower of each row's full-period and last-year medians.

    The result is NaN for a row with no positive value, because data sources report zero volume for
    securities that have none, such as mutual funds.
    """
    typical_value = np.fmin(
        _compute_row_medians(values), _compute_row_medians(values[:, -TRADING_DAYS_PER_YEAR:])
    )
    return np.where((values > 0).any(axis=1), typical_value, np.nan)


def compute_group_quantile(values: FloatArray, groups: IndexArray, quantile: float) -> FloatArray:
    """Return the `quantile` of each value's group. `groups` holds (n,) zero-based labels."""
    quantiles = [
        np.quantile(values[groups == group], quantile) for group in range(groups.max() + 1)
    ]
    return np.array(quantiles)[groups]


def _compute_row_medians(values: FloatArray) -> FloatArray:
    middle = count_by_row(~np.isnan(values)) // 2
    median: FloatArray = np.sort(values, axis=1)[np.arange(len(values)), middle]  # NaN sorts last
    return median


def _compute_row_means(abs_returns: FloatArray) -> FloatArray:
    """Return row means, ignoring NaN. The values must be non-negative."""
    days = abs_returns.shape[1] - count_by_row(np.isnan(abs_returns))
    mean: FloatArray = np.einsum(
        "ij->i", np.fmax(abs_returns, np.zeros(abs_returns.shape[1], abs_returns.dtype))
    ) / np.where(days, days, np.nan)
    return mean
