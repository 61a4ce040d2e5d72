"""Buy-and-hold backtests of a portfolio's current weights over the whole price history."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.model.messages.backtest_codes import BacktestCode
from stockmap.model.messages.holdings_codes import HoldingsCode
from stockmap.model.messages.message import Message
from stockmap.model.messages.valuation_codes import ValuationCode
from stockmap.model.universe import add_ticker_names
from stockmap.portfolio.benchmark import fill_from_proxy
from stockmap.portfolio.cumulative_returns import (
    UNIVERSE_COLUMN,
    compute_cumulative_returns,
    get_first_price_dates,
    get_history_start,
    get_sector_averages,
)
from stockmap.portfolio.valuation import Valuation
from stockmap.stats.arrays import split_into_blocks
from stockmap.utils.errors import InputError
from stockmap.utils.memo import memoize
from stockmap.utils.translation import tr

# A proxy should have a similar volatility too: a factor of two costs 0.15 of similarity.
_VOLATILITY_MISMATCH_PENALTY = 0.15 / np.log(2)
_STOPPED_TRADING_GAP = pd.Timedelta(days=30)


@dataclass(frozen=True, eq=False)
class Backtest:
    """Return histories and weights from which a portfolio's value over any period follows.

    Attributes:
        weights: Weights by position key, which sum to 1.
        covered_weight: Fraction of the portfolio that `weights` represents. Positions without
            prices are not covered.
        cumulative_log_returns: Table of shape `(n_days, n_positions)` without NaN. Before a
            holding's first price, its column follows a proxy.
        proxies: By display name, the date until which a proxy is used and the proxy's display
            name, which is "" for the universe average.
        last_price_dates: Date of each holding's last price, by display name.
        possible_splits: `(display name, date, simple return)` of each split-like price change.
        warnings: Warnings that apply to every period.
    """

    weights: pd.Series
    covered_weight: float
    cumulative_log_returns: pd.DataFrame
    proxies: dict[str, tuple[pd.Timestamp, str]]
    last_price_dates: dict[str, pd.Timestamp]
    possible_splits: list[tuple[str, pd.Timestamp, float]]
    warnings: tuple[Message, ...]

    def compute_values(self, start: date | None = None, end: date | None = None) -> pd.Series:
        """Compute the value by date of the portfolio bought at `start` and held until `end`.

        The value is 1.0 on the first date of the period that has prices. A bound of None leaves
        that side of the period open.

        Raises:
            InputError: If the period has fewer than two dates with prices.
        """
        first_date = pd.Timestamp(start) if start else None
        last_date = pd.Timestamp(end) if end else None
        period = self.cumulative_log_returns.loc[first_date:last_date]
        if len(period) < 2:
            dates = self.cumulative_log_returns.index
            raise InputError(
                tr(
                    "A backtest needs two days of prices from {start:numeric} to {end:numeric}. "
                    "The prices run from {first:numeric} to {last:numeric}.",
                    start=first_date or dates[0],
                    end=last_date or dates[-1],
                    first=dates[0],
                    last=dates[-1],
                )
            )
        returns = np.expm1(period.to_numpy() - period.to_numpy()[0]) @ self.weights.to_numpy()
        return pd.Series(1 + returns, period.index, name="value")

    def with_weights_of(self, valuation: Valuation) -> Backtest:
        """Return a copy with the same holdings, weighted as in `valuation`."""
        weights = _sum_weights_by_key(valuation).reindex(self.weights.index, fill_value=0)
        return replace(self, weights=weights / weights.sum())

    def merge_warnings(self, other: Backtest) -> Backtest:
        """Return a copy whose `iter_warnings` also covers the holdings of `other`."""
        return replace(
            self,
            proxies=self.proxies | other.proxies,
            last_price_dates=self.last_price_dates | other.last_price_dates,
            possible_splits=self.possible_splits + other.possible_splits,
            warnings=tuple(dict.fromkeys(self.warnings + other.warnings)),
        )

    def iter_warnings(self, start: pd.Timestamp, end: pd.Timestamp) -> Iterator[Message]:
        """Yield the warnings that apply to a backtest from `start` to `end`."""
        events = [
            (BacktestCode.PRICE_EVENT(name=name, day=day), price_change)
            for name, day, price_change in self.possible_splits
            if start < day <= end
        ]
        if gains := [event for event, price_change in events if price_change > 0]:
            yield BacktestCode.REVERSE_SPLITS_EXCLUDED(events=gains)
        if losses := [event for event, price_change in events if price_change <= 0]:
            yield BacktestCode.POSSIBLE_SPLITS_INCLUDED(events=losses)
        proxy_messages = [
            BacktestCode.STOCK_PROXY(proxy=proxy, name=name, day=day)
            if proxy
            else BacktestCode.AVERAGE_PROXY(name=name, day=day)
            for name, (day, proxy) in self.proxies.items()
            if day > start
        ]
        if proxy_messages:
            yield BacktestCode.PROXIES_USED(proxies=proxy_messages)
        stopped_names = [
            name for name, day in self.last_price_dates.items() if day < end - _STOPPED_TRADING_GAP
        ]
        if stopped_names:
            yield BacktestCode.HELD_AT_LAST_PRICE(names=stopped_names)
        yield from self.warnings


def backtest_buy_and_hold(
    dataset: ReturnsDataset, valuation: Valuation, use_proxies: bool = True
) -> Backtest:
    """Build a buy-and-hold backtest of the current weights, in the portfolio's currency.

    Args:
        dataset: Supplies the whole price history, and the similarities that select proxies.
        valuation: The portfolio. Positions without prices or without a weight are excluded.
        use_proxies: Whether to backfill short histories from a similar stock or the universe
            average. Pass False only if every holding has prices in all periods to be evaluated.

    Raises:
        InputError: If `valuation` is invalid, or no holding has both prices and a weight.
    """
    dataset = dataset.unfiltered
    universe = dataset.universe
    first_price_series = get_first_price_dates(universe).dropna()
    requested_tickers = first_price_series.index.intersection(
        [v.key for v in valuation.valued_positions]
    )
    first_price_dates = first_price_series[requested_tickers].to_dict()
    positions = valuation.require_valid().valued_positions
    excluded_keys = [
        valued.parts[0].key
        for valued in positions
        if np.isnan(valued.weight)
        or (valued.position.ticker and valued.ticker not in first_price_dates)
    ]
    cash_keys = [valued.key for valued in positions if valued.is_cash]
    weights = {
        str(key): weight
        for key, weight in _sum_weights_by_key(valuation).items()
        if key in cash_keys or key in first_price_dates
    }
    tickers = [key for key in weights if key in first_price_dates]
    covered_weight = sum(weights.values())
    if not covered_weight > 0 or (excluded_keys and not tickers):
        raise InputError(
            tr("No holding has both prices and a size, so there is nothing to backtest.")
        )

    first_date = universe.prices.index[0]
    late_tickers = [t for t in tickers if use_proxies and first_price_dates[t] > first_date]
    proxy_by_ticker = _find_proxies(dataset, late_tickers)
    # Including the oldest stock makes the dates cover the whole history, even for cash alone.
    oldest_ticker = str(first_price_series.idxmin())
    proxy_tickers = filter(None, proxy_by_ticker.values())
    required_tickers = list(dict.fromkeys([*tickers, *proxy_tickers, oldest_ticker]))
    cash_keys = [key for key in weights if key not in first_price_dates]
    observed, missing_fx_currencies, possible_splits = compute_cumulative_returns(
        dataset, valuation, universe.prices[required_tickers], cash_keys
    )
    proxy_table = observed[[proxy or ticker for ticker, proxy in proxy_by_ticker.items()]]
    late_table = fill_from_proxy(observed[late_tickers].to_numpy(), proxy_table.to_numpy())
    if np.isnan(late_table).any():
        universe_average = get_sector_averages(dataset, valuation)[[UNIVERSE_COLUMN]]
        late_table = fill_from_proxy(late_table, universe_average.to_numpy())
    backfilled = observed[list(weights)]
    backfilled.loc[:, late_tickers] = late_table

    excluded_names = add_ticker_names(excluded_keys, valuation.imported_names)
    warnings = (
        [BacktestCode.EXCLUDED_FROM_BACKTEST(tickers=excluded_names)] if excluded_names else []
    )
    if other_names := [valued.key for valued in valuation.excluded_assets]:
        warnings.append(HoldingsCode.OTHER_ASSETS_NOT_REPLAYED(names=other_names))
    position_currencies = {valued.currency for valued in positions}
    unconverted = [code for code in missing_fx_currencies if code in position_currencies]
    if unconverted:
        warnings.append(
            ValuationCode.NO_RATE_HISTORY(currencies=unconverted, currency=valuation.currency)
        )
    names = {ticker: valuation.get_label(ticker, universe) for ticker in required_tickers} | {
        "": ""
    }
    has_price = universe.prices[tickers].to_numpy()[::-1] > 0
    last_price_dates = universe.prices.index[-1 - has_price.argmax(axis=0)]
    return Backtest(
        weights=pd.Series(weights) / covered_weight,
        covered_weight=covered_weight,
        cumulative_log_returns=backfilled,
        proxies={
            names[ticker]: (first_price_dates[ticker], names[proxy])
            for ticker, proxy in proxy_by_ticker.items()
        },
        last_price_dates={
            names[ticker]: day for ticker, day in zip(tickers, last_price_dates, strict=True)
        },
        possible_splits=[
            (names[ticker], day, price_change)
            for ticker, day, price_change in possible_splits
            if ticker in weights
        ],
        warnings=tuple(warnings),
    )


def _sum_weights_by_key(valuation: Valuation) -> pd.Series:
    """Return the total weight of each position key, omitting zero and NaN weights."""
    weights: dict[str, float] = defaultdict(float)
    for valued in valuation.valued_positions:
        if abs(valued.weight) > 0:
            weights[valued.key] += valued.weight
    return pd.Series(weights, dtype=float)


def _find_proxies(dataset: ReturnsDataset, tickers: list[str]) -> dict[str, str]:
    """Return the full-history stock that best matches each of `tickers`, or "" if there is none."""
    proxies = _get_proxy_cache(dataset)
    rows = np.array(dataset.get_present_rows([t for t in tickers if t not in proxies]), np.intp)
    if rows.size:
        first_dates = get_first_price_dates(dataset.universe)[dataset.tickers].to_numpy()
        candidates = np.flatnonzero(first_dates <= get_history_start(dataset.universe).to_numpy())
        volatilities = dataset.returns.volatility
        for block in split_into_blocks(len(rows), len(candidates)) if candidates.size else ():
            block_rows = rows[block]
            similarities = dataset.raw_similarity.compute_block(block_rows, candidates)
            mismatch = np.abs(np.log(volatilities[candidates] / volatilities[block_rows, None]))
            is_older = first_dates[candidates] < first_dates[block_rows, None]
            is_eligible = is_older & (similarities > 0)
            scores = similarities - _VOLATILITY_MISMATCH_PENALTY * mismatch
            best_rows = candidates[np.where(is_eligible, scores, -np.inf).argmax(axis=1)]
            best_tickers = np.where(is_eligible.any(axis=1), dataset.tickers[best_rows], "")
            proxies.update(zip(dataset.tickers[block_rows], best_tickers.tolist(), strict=True))
    return {ticker: proxies.get(ticker, "") for ticker in tickers}


@memoize
def _get_proxy_cache(dataset: ReturnsDataset) -> dict[str, str]:
    """Return the proxies that have been found in `dataset` so far."""
    return {}
