"""Detection of price anomalies and correction of stock splits.

An undetected anomaly makes a stock appear uncorrelated. Unless stated otherwise, prices, log
returns and masks have shape (n_stocks, n_days), with NaN for a missing value.
"""

import math
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stockmap.stats.arrays import (
    BoolArray,
    FloatArray,
    IndexArray,
    count_by_day,
    count_by_row,
    find_end_indices,
    split_into_blocks,
)
from stockmap.utils.threads import parallel_map

# Just above a 30% loss, Korea's daily limit, and below the 33% of a 3-for-2 split.
JUMP_LOG_RETURN = -np.log(0.695)
# A larger gain is treated as an anomaly if there is a second indication of one.
SUSPECT_GAIN_LOG_RETURN = np.log(1.35)
MIN_HALT_DAYS = 15  # The byte-wise prefilter in `detect_halts` requires at least 15.
# Coarse tick sizes leave a liquid stock unchanged on at most a quarter of days.
MIN_FORWARD_FILLED_DAYS = 21
FORWARD_FILL_WINDOW_DAYS = 60
CASH_LIKE_MEAN_ABS_RETURN = 5e-4
MAX_SPIKE_DAYS = 10  # Maximum duration of an erroneous price.
SPIKE_SIGMAS = 8
MARKET_RETURN_CLIP = 0.15  # Maximum absolute log return that a stock contributes to the market.
UNIT_FLIP_LOG_RETURN = np.log(100)
_UNIT_FLIP_TOLERANCE = 0.15  # Maximum deviation from `UNIT_FLIP_LOG_RETURN`.
_MEDIAN_WINDOW_DAYS = 15  # Centred window for the typical number of traded stocks.
# A loss is treated as a 3-for-2 split below both of these log returns.
_SPLIT_RAW_LOG_RETURN = -0.25
_SPLIT_EXCESS_LOG_RETURN = -0.385  # Relative to the market.
_SIGMA_PER_MEAN_ABS_RETURN = 1.25  # About sqrt(pi / 2), the ratio for a normal distribution.
_MIN_SPIKE_LOG_RETURN = 0.01
_MAX_BAD_TICK_NET_LOG_RETURN = 0.12

SPLIT_SEARCH_RADIUS_DAYS = 10  # Prices searched for a jump on each side of a reported split.
_MIN_SPLIT_LOG_RATIO = math.log(1.2)  # Smaller splits are indistinguishable from normal returns.
_MIN_MISDATED_SPLIT_LOG_RATIO = math.log(1.4)
_MAX_RESIDUAL_TO_MEDIAN_RATIO = 10
_FORWARD_SPLIT_RATIOS = np.array([1.5, 2, 3, 4, 5, 6, 7, 8, 10, 15, 20, 25, 30, 40, 50])
_COMMON_SPLIT_LOG_RETURNS = np.log([*1 / _FORWARD_SPLIT_RATIOS, 2, 3, 4])
_REVERSE_SPLIT_LOG_RETURN = math.log(4.5)  # Above this, reverse splits occur in any ratio.


class PriceAnomaly(IntEnum):
    """The reason that a daily return is masked."""

    NON_POSITIVE_PRICE = 1
    HALT = 2
    JUMP = 3
    SPIKE = 4
    BAD_TICK = 5
    UNIT_FLIP = 6
    FORWARD_FILLED = 7


def detect_thin_days(traded: BoolArray) -> BoolArray:
    """Return the (n_days,) mask of days with at most a third of the rolling median stock count."""
    traded_counts = count_by_day(traded)
    median_counts = _compute_rolling_median(traded_counts)
    is_thin: BoolArray = (3 * traded_counts <= median_counts) & (median_counts > 0)
    return is_thin


def detect_non_trading_days(prices: FloatArray, traded: BoolArray, weekend: BoolArray) -> BoolArray:
    """Return the (n_days,) mask of partially traded weekends and forward-filled dates."""
    traded_counts = count_by_day(traded)
    unchanged_counts = np.zeros(len(weekend), int)
    # A sample of 50 stocks rules out nearly every weekday.
    has_changed = traded[:50, 1:] & (prices[:50, 1:] != prices[:50, :-1])
    candidate_days = 1 + np.flatnonzero(weekend[1:] | ~has_changed.any(axis=0))
    unchanged_counts[candidate_days] = count_by_day(
        traded[:, candidate_days] & (prices[:, candidate_days] == prices[:, candidate_days - 1])
    )
    is_partial_weekend = weekend & (
        (traded_counts < 0.9 * _compute_rolling_median(traded_counts))
        | (2 * unchanged_counts > traded_counts)
    )
    is_non_trading: BoolArray = is_partial_weekend | (
        (unchanged_counts >= traded_counts) & (traded_counts >= 5)
    )
    return is_non_trading


def _compute_rolling_median(counts: IndexArray) -> FloatArray:
    median_counts: FloatArray = np.median(
        sliding_window_view(
            np.pad(counts, _MEDIAN_WINDOW_DAYS // 2, mode="reflect"), _MEDIAN_WINDOW_DAYS
        ),
        axis=1,
    )
    return median_counts


def find_last_valid_indices(is_valid: BoolArray) -> IndexArray:
    """Return the index of the last true value at or before each day, or 0 if there is none."""
    days = np.arange(is_valid.shape[-1], dtype=np.int32)
    return np.maximum.accumulate(is_valid * days, axis=-1)


def detect_halts(log_returns: FloatArray) -> BoolArray:
    """Mask runs of at least `MIN_HALT_DAYS` zero returns. Missing days do not end a run."""
    unchanged = log_returns == 0
    halts: BoolArray = np.zeros_like(unchanged)
    candidate_rows = np.flatnonzero(count_by_row(unchanged) >= MIN_HALT_DAYS)
    # Prefilter: any run of 15 days covers a full byte of the packed mask with no price change.
    candidate_rows = candidate_rows[
        (np.packbits(np.abs(log_returns[candidate_rows]) > 0, axis=1) == 0).any(axis=1)
    ]
    candidate_unchanged = unchanged[candidate_rows]
    is_run_start = np.abs(log_returns[candidate_rows]) > 0
    is_run_start[:, 0] = True
    run_ids = np.cumsum(is_run_start, dtype=np.int32)
    run_lengths = np.bincount(run_ids[candidate_unchanged.ravel()], minlength=len(run_ids) + 1)
    halts[candidate_rows] = candidate_unchanged & (run_lengths[run_ids] >= MIN_HALT_DAYS).reshape(
        candidate_unchanged.shape
    )
    return halts


def detect_forward_fills(log_returns: FloatArray) -> BoolArray:
    """Mask windows with so many zero returns that prices must have been forward-filled.

    Non-zero returns in such a window are masked too, because they span several days.
    """
    unchanged = log_returns == 0
    is_anomaly: BoolArray = np.zeros_like(unchanged)
    candidate_rows = np.flatnonzero(count_by_row(unchanged) >= MIN_FORWARD_FILLED_DAYS)
    # Cash-like securities have legitimately unchanged prices.
    candidate_rows = candidate_rows[
        np.nanmean(np.abs(log_returns[candidate_rows]), axis=1) > CASH_LIKE_MEAN_ABS_RETURN
    ]
    exceeds_threshold = _compute_rolling_count(unchanged[candidate_rows]) >= MIN_FORWARD_FILLED_DAYS
    is_anomaly[candidate_rows] = _compute_rolling_count(exceeds_threshold[:, ::-1])[:, ::-1] > 0
    return is_anomaly


def _compute_rolling_count(mask: BoolArray) -> IndexArray:
    """Count true values in a trailing window of `FORWARD_FILL_WINDOW_DAYS` days."""
    counts: IndexArray = np.cumsum(mask, axis=1, dtype=np.int32)
    counts[:, FORWARD_FILL_WINDOW_DAYS:] -= counts[:, :-FORWARD_FILL_WINDOW_DAYS].copy()
    return counts


class MarketReturnSums(NamedTuple):
    """Daily sums and counts of clipped log returns, each of shape (n_days,)."""

    return_sums: FloatArray
    stock_counts: IndexArray

    def compute_mean_excluding(self, stock_returns: FloatArray, days: IndexArray) -> FloatArray:
        """Return the leave-one-out mean on `days`, excluding `stock_returns` (same shape)."""
        total = self.return_sums[days] - np.nan_to_num(
            np.clip(stock_returns, -MARKET_RETURN_CLIP, MARKET_RETURN_CLIP)
        )
        mean: FloatArray = total / np.maximum(self.stock_counts[days] - 1, 1)
        return mean


def sum_market_returns(log_returns: FloatArray) -> MarketReturnSums:
    """Sum the log returns over stocks, after clipping them to ±`MARKET_RETURN_CLIP`."""

    def sum_block(rows: slice) -> tuple[FloatArray, IndexArray]:
        clipped = np.clip(log_returns[rows], -MARKET_RETURN_CLIP, MARKET_RETURN_CLIP)
        missing = np.isnan(clipped)
        clipped[missing] = 0
        return clipped.sum(axis=0), len(missing) - count_by_day(missing)

    return MarketReturnSums(
        *np.sum(parallel_map(sum_block, split_into_blocks(*log_returns.shape)), axis=0)
    )


def detect_jumps(log_returns: FloatArray, market: MarketReturnSums) -> BoolArray:
    """Mask returns that are too large to distinguish from a split or an erroneous price."""
    is_anomaly: BoolArray = np.abs(log_returns) > np.float32(JUMP_LOG_RETURN)
    # A rally can mask a 3-for-2 split, which is still a loss of a third relative to the market.
    rows, days = find_nonzero_cells((log_returns < _SPLIT_RAW_LOG_RETURN) & ~is_anomaly)
    is_anomaly[rows, days] = (
        log_returns[rows, days] - market.compute_mean_excluding(log_returns[rows, days], days)
        < _SPLIT_EXCESS_LOG_RETURN
    )
    # An erroneous first or last price has no reversal by which to detect it.
    rows = np.arange(len(log_returns))
    is_observed = ~np.isnan(log_returns)
    for days in (is_observed.argmax(axis=1), find_end_indices(is_observed) - 1):
        is_anomaly[rows, days] |= log_returns[rows, days] > SUSPECT_GAIN_LOG_RETURN
    return is_anomaly


class PriceSpikes(NamedTuple):
    """Large returns that are subsequently reversed. Each array has shape (n_spikes,)."""

    rows: IndexArray
    start_days: IndexArray  # Day of the initial return.
    end_days: IndexArray  # Day of the reversal.
    is_bad_tick: BoolArray  # The spike is certainly a data error.


def detect_spikes(log_returns: FloatArray, market: MarketReturnSums) -> PriceSpikes:
    """Find pairs of large returns that cancel each other.

    The returns must be consecutive, or, if extreme, at most `MAX_SPIKE_DAYS` days apart.
    """
    magnitudes = np.abs(log_returns)
    # Estimate sigma from the mean absolute return, which a spike inflates less than the variance.
    capped_magnitudes = np.clip(magnitudes, 0, np.float32(JUMP_LOG_RETURN))
    missing = np.isnan(magnitudes)
    capped_magnitudes[missing] = 0
    sigma = (
        _SIGMA_PER_MEAN_ABS_RETURN
        * np.einsum("ij->i", capped_magnitudes)
        / np.maximum(magnitudes.shape[1] - count_by_row(missing), 1)
    )
    thresholds = np.clip(
        SPIKE_SIGMAS * sigma, _MIN_SPIKE_LOG_RETURN, SUSPECT_GAIN_LOG_RETURN
    ).astype(np.float32)
    rows, days = find_nonzero_cells(magnitudes > thresholds[:, None])
    is_close_pair = (np.diff(rows) == 0) & (np.diff(days) <= MAX_SPIKE_DAYS)
    pair_indices = np.flatnonzero(
        is_close_pair & (log_returns[rows[:-1], days[:-1]] * log_returns[rows[1:], days[1:]] < 0)
    )
    rows, start_days, end_days = rows[pair_indices], days[pair_indices], days[pair_indices + 1]
    leg_returns = log_returns[rows, [start_days, end_days]]
    market_returns = market.compute_mean_excluding(leg_returns, np.array([start_days, end_days]))
    amplitude = np.abs(leg_returns).min(axis=0)
    net_return = np.minimum(
        np.abs(leg_returns.sum(axis=0)), np.abs((leg_returns - market_returns).sum(axis=0))
    )

    # Valid prices also reverse in a market panic, so compare with nearby days and other stocks.
    window_days = np.clip(
        start_days[:, None] + np.arange(-5, MAX_SPIKE_DAYS), 0, log_returns.shape[1] - 1
    )
    window_magnitudes = magnitudes[rows[:, None], window_days]
    median_indices = (count_by_row(~np.isnan(window_magnitudes))[:, None] + np.arange(-1, 1)) // 2
    local_median = np.take_along_axis(np.sort(window_magnitudes), median_indices, axis=1).mean(
        axis=1
    )
    excess_return = np.abs(leg_returns - market_returns).min(axis=0)
    is_idiosyncratic = excess_return > np.maximum(
        4 * local_median, np.maximum(0.75 * thresholds[rows], 1.5 * np.abs(market_returns).max(0))
    )
    is_between_legs = (
        (window_days > start_days[:, None])
        & (window_days < end_days[:, None])
        & ~np.isnan(window_magnitudes)
    )
    is_reversed_next_day = ~is_between_legs.any(axis=1)
    is_anomaly = np.where(
        is_reversed_next_day,
        is_idiosyncratic | (amplitude > JUMP_LOG_RETURN),
        is_idiosyncratic & (amplitude > SUSPECT_GAIN_LOG_RETURN),
    )
    is_anomaly &= net_return < amplitude / 3

    # A real pump and dump has other large returns nearby.
    is_isolated = ~(
        (window_magnitudes > amplitude[:, None] / 4)
        & (window_magnitudes < 0.8 * amplitude[:, None])
    ).any(axis=1)
    is_bad_tick = (
        is_isolated
        & (amplitude > np.log(2))
        & (net_return < np.minimum(6 * sigma[rows], _MAX_BAD_TICK_NET_LOG_RETURN))
    )
    return PriceSpikes(
        rows[is_anomaly], start_days[is_anomaly], end_days[is_anomaly], is_bad_tick[is_anomaly]
    )


def find_nonzero_cells(mask: BoolArray) -> tuple[IndexArray, IndexArray]:
    """Return `np.nonzero(mask)` for a 2-D mask, about ten times faster."""
    return np.divmod(np.flatnonzero(mask), mask.shape[1])


def detect_unit_flips(
    log_returns: FloatArray, has_subunit: BoolArray
) -> tuple[IndexArray, IndexArray]:
    """Return the row and day indices of roughly 100-fold price changes, as from pounds to pence.

    A real 99% loss is possible, so a change counts only if it is reversed or if the (n_stocks,)
    mask `has_subunit` is true.
    """
    rows, days = find_nonzero_cells(np.abs(log_returns) > 4)
    is_flip = np.abs(np.abs(log_returns[rows, days]) - UNIT_FLIP_LOG_RETURN) < _UNIT_FLIP_TOLERANCE
    net_flip_counts = np.bincount(
        rows, is_flip * np.sign(log_returns[rows, days]), len(log_returns)
    )
    is_flip &= (has_subunit | (net_flip_counts == 0))[rows]
    return rows[is_flip], days[is_flip]


def compute_split_factors(
    closes: FloatArray, splits: Iterable[tuple[int, float]]
) -> tuple[FloatArray, list[int]]:
    """Compute the factors that correct wrongly applied splits in one price series.

    Data sources apply a split late, twice, not at all or to a single day. Each error leaves a jump
    by the split ratio, in either direction, near the split date.

    Args:
        closes: Closing prices without gaps, shape (n_days,).
        splits: Pairs of the index of the first post-split price and the split ratio.

    Returns:
        Multipliers for `closes`, shape (n_days,), and the indices of the corrected splits.
    """
    factors = np.ones(len(closes))
    corrected_splits = []
    for split_index, (price_index, ratio) in enumerate(splits):
        log_ratio = abs(math.log(ratio))
        window_start = max(price_index - SPLIT_SEARCH_RADIUS_DAYS, 1)
        log_returns = np.diff(
            np.log((closes * factors)[window_start - 1 : price_index + SPLIT_SEARCH_RADIUS_DAYS])
        )
        # A real return is less likely to match a larger ratio, so the tolerance grows with it.
        tolerance = (
            min(log_ratio / 3, 0.1 + log_ratio**2 / 8)
            if log_ratio >= _MIN_MISDATED_SPLIT_LOG_RATIO
            else 0
        )
        # The residual return must also be plausible for this stock.
        median_abs_return = float(np.median(np.abs(log_returns))) if log_returns.size else 0
        max_residual = max(_MAX_RESIDUAL_TO_MEDIAN_RATIO * median_abs_return, 0.04)
        tolerance = min(tolerance, max_residual * max(log_ratio, 1))
        is_jump = np.abs(np.abs(log_returns) - log_ratio) < tolerance
        # On the reported date itself, a looser match indicates an unapplied split.
        split_offset = price_index - window_start
        if log_ratio >= _MIN_SPLIT_LOG_RATIO and 0 <= split_offset < len(log_returns):
            is_jump[split_offset] |= (
                abs(log_returns[split_offset] + math.log(ratio)) < log_ratio / 3
            )
        for jump_index in np.flatnonzero(is_jump).tolist():
            factors[: window_start + jump_index] *= math.exp(
                math.copysign(log_ratio, log_returns[jump_index])
            )
        if is_jump.any():
            corrected_splits.append(split_index)
    return factors, corrected_splits


def is_split_like(log_returns: FloatArray, typical_magnitudes: FloatArray) -> BoolArray:
    """Mask the large (n,) `log_returns` that match a split ratio.

    A match is within 2.5 times `typical_magnitudes` of a common ratio, or any reverse split above
    4.5.
    """
    deviation = np.abs(log_returns[:, None] - _COMMON_SPLIT_LOG_RETURNS).min(axis=1)
    matches_split: BoolArray = (deviation < 2.5 * typical_magnitudes) | (
        log_returns > _REVERSE_SPLIT_LOG_RETURN
    )
    return matches_split
