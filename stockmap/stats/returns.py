"""Conversion of prices to cleaned log returns, with a record of the masked anomalies."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stockmap.stats import anomalies
from stockmap.stats.anomalies import PriceAnomaly
from stockmap.stats.arrays import (
    TRADING_DAYS_PER_YEAR,
    BoolArray,
    FloatArray,
    IndexArray,
    RowSelector,
    apply_blockwise,
    compact_rows_in_place,
    count_by_row,
    fill_nan_with_zero,
    find_end_indices,
)
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr

TRADING_DAYS_PER_WEEK = 5
MAX_HOLIDAY_GAP = np.timedelta64(12, "D")
_SESSIONS_PER_YEAR_RANGE = (235, 266)  # From a market with many holidays to one with none.

# The array fields of `Returns`, each with its value for a constant price.
_CASH_ROW_VALUES = {
    "realized": 0,
    "daily": 0,
    "is_single_session": True,
    "is_holiday": False,
    "anomalies": 0,
}


@dataclass(frozen=True, eq=False)
class Returns:
    """Daily log returns and their masks, each of shape (n_stocks, n_days); NaN where missing."""

    tickers: pd.Index
    dates: pd.DatetimeIndex
    start: pd.Timestamp  # Date of the prices on which the first returns are based.
    # A holder's returns: crashes are included, and a return across a gap is dated at its end.
    realized: FloatArray
    # The subset of `realized` that is comparable between stocks: single-session, with no anomaly.
    daily: FloatArray
    is_single_session: BoolArray  # The return spans no gap.
    is_holiday: BoolArray  # The stock's exchange was closed.
    anomalies: NDArray[np.uint8]  # A `PriceAnomaly` value, or 0.

    @property
    def price_dates(self) -> pd.DatetimeIndex:
        """The n_days + 1 price dates: `start`, followed by `dates`."""
        return self.dates.insert(0, self.start)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.realized.shape

    def select_rows(self, rows: RowSelector) -> Returns:
        """Return the subset of stocks in `rows`."""
        arrays = {name: getattr(self, name)[rows] for name in _CASH_ROW_VALUES}
        # Slicing the index itself would build a hash table for each slice.
        tickers = pd.Index(self.tickers.array[rows], name=self.tickers.name)
        return replace(self, tickers=tickers, **arrays)

    __getitem__ = select_rows

    def select_rows_in_place(self, rows: IndexArray) -> Returns:
        """Select ascending `rows` without copying. This instance must not be used afterwards."""
        arrays: dict[str, Any] = {
            name: compact_rows_in_place(getattr(self, name), rows) for name in _CASH_ROW_VALUES
        }
        return replace(self, tickers=self.tickers[rows], **arrays)

    def with_cash(self, names: list[str]) -> Returns:
        """Return a copy with a constant-price row appended for each of `names`."""
        padding = ((0, len(names)), (0, 0))
        arrays = {
            field_name: np.pad(getattr(self, field_name), padding, constant_values=fill_value)
            for field_name, fill_value in _CASH_ROW_VALUES.items()
        }
        return replace(self, tickers=self.tickers.append(pd.Index(names)), **arrays)  # type: ignore[arg-type]

    def convert_currency(self, rates: list[tuple[IndexArray, FloatArray]]) -> Returns:
        """Convert to another currency, given pairs of row indices and (n_days + 1,) FX rates."""
        if not rates:
            return self
        realized, daily = self.realized.copy(), self.daily.copy()
        for rows, rate in rates:
            log_rates = np.log(rate)
            shift = (
                log_rates[1:] - log_rates[_find_start_price_indices(~np.isnan(realized[rows]))]
            ).astype(np.float32)
            realized[rows] += shift
            daily[rows] += shift
        return replace(self, realized=realized, daily=daily)

    def sum_five_day_windows(self, log_returns: FloatArray) -> FloatArray:
        """Return rolling five-day sums of (n_stocks, n_days) `log_returns`.

        A holiday contributes zero to a sum, and a window that ends on one is NaN.
        """
        increments = np.where(self.is_holiday, np.float32(0), log_returns)
        sums = np.full_like(log_returns, np.nan)
        window_count = max(log_returns.shape[1] - TRADING_DAYS_PER_WEEK + 1, 0)
        sums[:, TRADING_DAYS_PER_WEEK - 1 :] = sum(
            increments[:, lag : lag + window_count] for lag in range(TRADING_DAYS_PER_WEEK)
        )
        sums[self.is_holiday] = np.nan
        return sums

    @cached_property
    def observation_counts(self) -> IndexArray:
        """The number of non-NaN `daily` returns of each stock, shape (n_stocks,)."""
        days: IndexArray = count_by_row(~np.isnan(self.daily))
        return days

    @cached_property
    def volatility(self) -> FloatArray:
        """Annualised volatility, based on the time that the returns span, shape (n_stocks,)."""
        return _compute_annualized_volatility(self)

    def compute_session_scaling(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Compute the terms that annualise volatility.

        A single return is a noisy estimate for a long gap, so it is scaled down to
        `MAX_HOLIDAY_GAP`.

        Returns:
            The scaled returns (n_stocks, n_days), the number of sessions that they span outside
                halts (n_stocks,), and the number of sessions per year (n_stocks,).
        """
        is_observed = ~np.isnan(self.realized)
        halted = self.anomalies == np.uint8(PriceAnomaly.HALT)
        first = is_observed.argmax(axis=1)
        last = find_end_indices(is_observed)
        steps = np.diff(self.price_dates.to_numpy()) / np.timedelta64(1, "D")
        elapsed_days = np.append(0, steps.cumsum())
        sessions = (last - first).astype(float)
        days = elapsed_days[last] - elapsed_days[first]

        rows = np.flatnonzero(
            (self.is_holiday | halted | (is_observed & ~self.is_single_session)).any(axis=1)
        )
        is_active = ~halted[rows]
        cumulative_sessions = _compute_cumulative_sums(is_active & ~self.is_holiday[rows])
        cumulative_days = _compute_cumulative_sums(is_active * steps.astype(np.float32))
        indices = np.arange(len(rows))
        sessions[rows] = (
            cumulative_sessions[indices, last[rows]] - cumulative_sessions[indices, first[rows]]
        )
        days[rows] = cumulative_days[indices, last[rows]] - cumulative_days[indices, first[rows]]

        indices, end_indices = np.nonzero(is_observed[rows] & ~self.is_single_session[rows])
        start_indices = _find_start_price_indices(is_observed[rows])[indices, end_indices]
        gap = cumulative_days[indices, end_indices + 1] - cumulative_days[indices, start_indices]
        gap_scale = np.minimum(MAX_HOLIDAY_GAP / np.timedelta64(1, "D") / gap, 1)
        gap_sessions = (
            cumulative_sessions[indices, end_indices + 1]
            - cumulative_sessions[indices, start_indices]
        )
        np.subtract.at(sessions, rows[indices], gap_sessions * (1 - gap_scale))
        np.subtract.at(days, rows[indices], gap * (1 - gap_scale))
        scaled_returns = self.realized.copy() if (gap_scale < 1).any() else self.realized
        if scaled_returns is not self.realized:
            scaled_returns[rows[indices], end_indices] *= np.sqrt(gap_scale)

        sessions_per_year = 365 * sessions / np.maximum(days, 1)
        # For a normal exchange calendar, use the conventional 252 sessions per year.
        is_standard_calendar = (sessions_per_year > _SESSIONS_PER_YEAR_RANGE[0]) & (
            sessions_per_year < _SESSIONS_PER_YEAR_RANGE[1]
        )
        return (
            scaled_returns,
            np.maximum(sessions, 2),
            np.where(is_standard_calendar, TRADING_DAYS_PER_YEAR, sessions_per_year),
        )

    def compute_cumulative_log_returns(self, rows: RowSelector) -> FloatArray:
        """Return the cumulative sums of `realized`, shape (n_rows, n_days)."""
        cumulative_returns: FloatArray = np.nancumsum(self.realized[rows], axis=1, dtype=float)
        return cumulative_returns

    def compute_total_return(self, rows: RowSelector) -> FloatArray:
        """Return the simple return over the period as a fraction, shape (n_rows,)."""
        total_return: FloatArray = np.expm1(self.compute_cumulative_log_returns(rows)[:, -1])
        return total_return

    def compute_max_drawdown(self, rows: RowSelector) -> FloatArray:
        """Return the maximum drawdown as a non-positive fraction, shape (n_rows,)."""
        cumulative_returns = self.compute_cumulative_log_returns(rows)
        peak = np.maximum.accumulate(np.maximum(cumulative_returns, 0), axis=1)
        drawdown: FloatArray = np.expm1((cumulative_returns - peak).min(axis=1))
        return drawdown


@apply_blockwise
def _compute_annualized_volatility(returns: Returns) -> FloatArray:
    scaled_returns, sessions, sessions_per_year = returns.compute_session_scaling()
    log_returns = fill_nan_with_zero(scaled_returns)
    total = np.einsum("ij->i", log_returns)
    squares = np.einsum("ij,ij->i", log_returns, log_returns)
    squared_deviations = np.maximum(squares - total.astype(float) ** 2 / sessions, 0)
    volatility: FloatArray = np.sqrt(squared_deviations / (sessions - 1) * sessions_per_year)
    return volatility


def compute_clean_returns(
    prices: pd.DataFrame,
    calendar_codes: IndexArray | None = None,
    has_subunit: BoolArray | None = None,
) -> Returns:
    """Compute log returns, masking non-trading days and price anomalies.

    Args:
        prices: Prices of shape (n_dates, n_stocks), indexed by date.
        calendar_codes: Codes of shape (n_stocks,); stocks with equal codes share holidays.
        has_subunit: Mask of shape (n_stocks,) of stocks whose currency has a quoted subunit.

    Raises:
        InputError: If fewer than two days have usable prices.
    """
    price_matrix = prices.to_numpy(dtype=float).T
    dates = pd.DatetimeIndex(prices.index)
    traded = _is_valid_price(price_matrix)
    traded &= ~anomalies.detect_non_trading_days(
        price_matrix, traded, np.asarray(dates.day_of_week >= 5)
    )
    is_holiday = _detect_holidays(
        traded, np.zeros(len(price_matrix), int) if calendar_codes is None else calendar_codes
    )
    traded &= ~is_holiday
    is_trading_day = np.asarray(traded.any(axis=0))
    if is_trading_day.sum() < 2:
        raise InputError(tr("The period has no two days with usable prices."))
    day_selector = slice(None) if is_trading_day.all() else is_trading_day
    price_matrix = price_matrix[:, day_selector]
    traded = traded[:, day_selector]
    is_holiday = is_holiday[:, day_selector]
    dates = dates[day_selector]

    log_returns, anomaly_codes, is_single_session = _compute_marked_returns(
        price_matrix, traded, is_holiday
    )
    is_single_session &= np.diff(dates.to_numpy()) <= MAX_HOLIDAY_GAP
    has_subunit = np.zeros(len(log_returns), bool) if has_subunit is None else has_subunit
    daily = _mask_anomalies(
        log_returns,
        anomaly_codes,
        is_single_session,
        has_subunit,
        market_sums=anomalies.sum_market_returns(log_returns),
    )
    is_holiday = np.ascontiguousarray(is_holiday[:, 1:])
    return Returns(
        prices.columns,
        dates[1:],
        dates[0],
        log_returns,
        daily,
        is_single_session,
        is_holiday,
        anomaly_codes,
    )


@apply_blockwise
def _is_valid_price(price_matrix: FloatArray) -> BoolArray:
    return (price_matrix > 0) & (price_matrix < np.inf)


@apply_blockwise
def _compute_marked_returns(
    price_matrix: FloatArray, traded: BoolArray, is_holiday: BoolArray
) -> tuple[FloatArray, NDArray[np.uint8], BoolArray]:
    """Return log returns, single-stock anomaly codes and the single-session mask."""
    traded, is_holiday = np.ascontiguousarray(traded), np.ascontiguousarray(is_holiday)
    log_returns = _compute_log_returns(price_matrix, traded)
    anomaly_codes = np.zeros(log_returns.shape, np.uint8)
    halted = anomalies.detect_halts(log_returns)
    log_returns[halted], anomaly_codes[halted] = np.nan, PriceAnomaly.HALT
    is_stale = anomalies.detect_forward_fills(log_returns)
    filled = is_stale & (log_returns == 0)
    log_returns[filled], anomaly_codes[filled] = np.nan, PriceAnomaly.FORWARD_FILLED
    is_single_session = _has_previous_session_price(traded, is_holiday, halted) & ~is_stale
    rows = np.flatnonzero(~traded.all(axis=1))
    indices, days = anomalies.find_nonzero_cells(price_matrix[rows] <= 0)
    anomaly_codes[rows[indices], np.maximum(days - 1, 0)] = PriceAnomaly.NON_POSITIVE_PRICE
    return log_returns, anomaly_codes, is_single_session


def _find_start_price_indices(is_observed: BoolArray) -> IndexArray:
    """Return the index in `price_dates` of the price on which each return is based."""
    last_price_indices = np.maximum.accumulate(
        is_observed * np.arange(1, is_observed.shape[1] + 1, dtype=np.int32), axis=1
    )
    previous_indices = np.pad(last_price_indices[:, :-1], ((0, 0), (1, 0)))
    return np.where(
        previous_indices > 0, previous_indices, np.arange(is_observed.shape[1], dtype=np.int32)
    )


def _compute_cumulative_sums(steps: np.ndarray) -> FloatArray:
    """Return row-wise cumulative sums with a leading zero, aligned with `price_dates`."""
    totals: FloatArray = np.pad(steps.cumsum(axis=1, dtype=np.float32), ((0, 0), (1, 0)))
    return totals


def _detect_holidays(traded: BoolArray, calendar_codes: IndexArray) -> BoolArray:
    is_holiday = np.zeros_like(traded)
    for calendar_code in np.unique(calendar_codes):
        members = calendar_codes == calendar_code
        is_active = ~anomalies.detect_thin_days(traded[members])
        # Trailing days on which only a few stocks have prices are not holidays.
        is_holiday[members] = ~is_active & np.logical_or.accumulate(is_active[::-1])[::-1]
    return is_holiday


def _compute_log_returns(price_matrix: FloatArray, traded: BoolArray) -> FloatArray:
    """Return the log of each price over the previous valid price, across any gap."""
    with np.errstate(divide="ignore", invalid="ignore"):
        log_prices = np.log(price_matrix, order="C")
    log_prices[~traded] = np.nan
    log_returns = np.subtract(
        log_prices[:, 1:], log_prices[:, :-1], out=np.empty_like(log_prices[:, 1:], np.float32)
    )
    rows_with_gaps = np.flatnonzero((traded[:, 1:] & ~traded[:, :-1]).any(axis=1))
    last = np.take_along_axis(
        log_prices[rows_with_gaps],
        anomalies.find_last_valid_indices(traded[rows_with_gaps]),
        axis=1,
    )
    log_returns[rows_with_gaps] = log_prices[rows_with_gaps, 1:] - last[:, :-1]
    return log_returns


def _has_previous_session_price(
    traded: BoolArray, is_holiday: BoolArray, halted: BoolArray
) -> BoolArray:
    has_price = traded.copy()
    has_price[:, 1:] &= ~halted
    if is_holiday.any():
        has_price = np.take_along_axis(
            has_price, anomalies.find_last_valid_indices(~is_holiday), axis=1
        )
    return has_price[:, :-1]


@apply_blockwise
def _mask_anomalies(
    log_returns: FloatArray,
    anomaly_codes: NDArray[np.uint8],
    is_single_session: BoolArray,
    has_subunit: BoolArray,
    *,
    market_sums: anomalies.MarketReturnSums,
) -> FloatArray:
    """Return a copy of `log_returns` with NaN for outliers and multi-session returns.

    Also updates `anomaly_codes`, and corrects unit flips and bad ticks in `log_returns`, in place.
    """
    is_outlier = anomalies.detect_jumps(log_returns, market_sums)
    anomaly_codes[is_outlier] = PriceAnomaly.JUMP

    flips = anomalies.detect_unit_flips(log_returns, has_subunit)
    anomaly_codes[flips] = PriceAnomaly.UNIT_FLIP
    log_returns[flips] -= np.copysign(anomalies.UNIT_FLIP_LOG_RETURN, log_returns[flips])

    rows, start_days, end_days, is_bad_tick = anomalies.detect_spikes(log_returns, market_sums)
    for anomaly, indices in (
        (PriceAnomaly.SPIKE, ~is_bad_tick),
        (PriceAnomaly.BAD_TICK, is_bad_tick),
    ):
        for days in (start_days, end_days):
            is_outlier[rows, days] = True
            anomaly_codes[rows[indices], days[indices]] = anomaly
    for row, start_day, end_day in zip(
        rows[is_bad_tick], start_days[is_bad_tick], end_days[is_bad_tick], strict=True
    ):
        # Skip a return that was already corrected as the end of the previous spike.
        if abs(log_returns[row, start_day]) > anomalies.JUMP_LOG_RETURN:
            log_returns[row, end_day] += log_returns[row, start_day]
            log_returns[row, start_day] = np.nan
    daily = log_returns.copy()
    daily[is_outlier | ~is_single_session] = np.nan
    return daily
