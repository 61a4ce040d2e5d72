"""The outcome of a journal entry, compared with having done nothing.

Both portfolios start from recorded values, which then follow the returns of adjusted closes. Share
counts are never multiplied by later prices, so splits and dividends need no treatment. A fill price
enters only through its ratio to the planned price, which is unadjusted too.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.model.asset_class import AssetClass
from stockmap.model.fx_rates import FxRateHistory
from stockmap.model.journal import JournalEntry
from stockmap.model.messages.backtest_codes import BacktestCode
from stockmap.model.messages.journal_codes import JournalCode
from stockmap.model.messages.message import Message
from stockmap.model.money import Money, get_major_currency
from stockmap.model.position import Position
from stockmap.model.universe import Universe
from stockmap.portfolio.cumulative_returns import compute_cumulative_returns, get_first_price_dates
from stockmap.portfolio.pricing import ValuedPosition
from stockmap.portfolio.valuation import Valuation
from stockmap.stats.arrays import TRADING_DAYS_PER_YEAR
from stockmap.stats.returns import TRADING_DAYS_PER_WEEK
from stockmap.stats.risk_measures import find_max_drawdown

MIN_DAY_COUNT = 20  # trading days before a volatility is measured
_SIGNIFICANT_T_STATISTIC = 2
_STOPPED_TRADING_GAP = pd.Timedelta(days=10)


class Performance(NamedTuple):
    """Realised metrics of one portfolio, as fractions. NaN means not measurable."""

    total_return: float = math.nan
    volatility: float = math.nan  # annualised
    max_drawdown: float = math.nan  # <= 0


@dataclass(frozen=True, eq=False)
class JournalComparison:
    """An entry's plan and the holdings before it, both held until the latest price.

    Attributes:
        entry: The journal entry.
        verdict: What the comparison shows, or why there is none.
        values: By date, the value of 1.0 invested in "nothing" and in "plan". The plan's first
            value is after its trading costs. Empty if there is no comparison.
        nothing: The metrics of the holdings before the orders.
        plan: The metrics of the holdings after the orders.
        notes: The method and the limits of the comparison.
    """

    entry: JournalEntry
    verdict: tuple[Message, ...]
    values: pd.DataFrame = field(default_factory=pd.DataFrame)
    nothing: Performance = field(default_factory=Performance)
    plan: Performance = field(default_factory=Performance)
    notes: tuple[Message, ...] = ()

    @property
    def day_count(self) -> int:
        """The number of trading days that are compared."""
        return max(len(self.values) - 1, 0)


class _Exposure(NamedTuple):
    """A value that follows a ticker from `price_date`, or cash in `currency` if it has none."""

    name: str
    ticker: str
    currency: str
    value: float
    price_date: date

    @property
    def column(self) -> str:
        return self.ticker or Position(currency=self.currency).key


def compare_entry(
    entry: JournalEntry, dataset: ReturnsDataset, fx_history: FxRateHistory
) -> JournalComparison:
    """Compare the plan of `entry` with doing nothing, on the whole history of `dataset`."""
    dataset = dataset.unfiltered
    universe = dataset.universe
    if universe.last_date <= entry.price_date:
        return JournalComparison(
            entry, (JournalCode.JOURNAL_NO_LATER_PRICES(day=entry.price_date),)
        )
    holdings, trades, excluded_names = _list_exposures(entry, universe)
    growth, split_events = _compute_growth(entry, [*holdings, *trades], dataset, fx_history)
    unpriced = {e.name for e in (*holdings, *trades) if e not in growth}
    if names := [order.ticker for order in entry.orders if order.ticker in unpriced]:
        cause = JournalCode.JOURNAL_ORDERS_UNPRICED(
            names=dict.fromkeys(names), day=entry.price_date
        )
        return JournalComparison(entry, (cause,))

    excluded_names += [holding.name for holding in holdings if holding not in growth]
    holdings = [holding for holding in holdings if holding in growth]
    value_before = sum(holding.value for holding in holdings)
    had_stocks = any(holding.ticker for holding in holdings)
    if value_before < 0 or value_before + entry.deposit <= 0:
        return JournalComparison(entry, (JournalCode.JOURNAL_HOLDINGS_UNPRICED(),))
    zeros = 0 * growth[trades[-1]]
    held_values = sum((e.value * growth[e] for e in holdings), zeros)
    traded_values = sum((e.value * growth[e] for e in trades), zeros)
    values = pd.DataFrame(
        {
            "nothing": held_values / value_before if value_before else zeros + 1,
            "plan": (held_values + traded_values) / (value_before + entry.deposit),
        }
    )
    lag = TRADING_DAYS_PER_WEEK if dataset.weekly else 1
    notes = (
        JournalCode.JOURNAL_METHOD(start=entry.price_date, end=universe.last_date),
        *_iter_scope_notes(entry, excluded_names, had_stocks),
        *_iter_data_notes(entry, [*holdings, *trades], universe, fx_history),
    )
    verdict = tuple(_iter_verdict(entry, values, lag))
    # As in a backtest, a split-like rise has been removed, whereas a fall may be a real crash.
    if rises := [event for event, price_change in split_events if price_change > 0]:
        notes = (*notes, BacktestCode.REVERSE_SPLITS_EXCLUDED(events=rises))
    if falls := [event for event, price_change in split_events if price_change <= 0]:
        traded_tickers = {trade.ticker for trade in trades}
        affects_difference = any(fall.arguments["name"] in traded_tickers for fall in falls)
        warning = JournalCode.JOURNAL_POSSIBLE_SPLITS(events=falls)
        verdict = (warning,) if affects_difference else (*verdict, warning)
    nothing, plan = (_measure_performance(values[name], lag) for name in values.columns)
    return JournalComparison(entry, verdict, values, nothing, plan, notes)


def _list_exposures(
    entry: JournalEntry, universe: Universe
) -> tuple[list[_Exposure], list[_Exposure], list[str]]:
    """Return the holdings, the trades followed by their net cash, and the assets with no ticker."""
    resolved = universe.resolve_tickers(entry.tickers)
    holdings, excluded_names = [], []
    for holding in entry.holdings:
        if holding.value is None or not (holding.ticker or holding.asset_class is AssetClass.CASH):
            excluded_names.append(holding.name)
            continue
        ticker = resolved.get(holding.ticker, holding.ticker)
        price_date = holding.price_date or entry.price_date
        holdings.append(
            _Exposure(holding.name, ticker, holding.currency, holding.value, price_date)
        )
    trades = [
        _Exposure(
            order.ticker,
            resolved.get(order.ticker, order.ticker),
            get_major_currency(order.quote.price.currency) if order.quote else "",
            order.amount,
            order.quote.price_date if order.quote else entry.price_date,
        )
        for order in entry.orders
    ]
    cash = entry.deposit - sum(order.filled_amount + order.costs for order in entry.orders)
    trades.append(
        _Exposure("", "", entry.amount_currency or entry.currency, cash, entry.price_date)
    )
    return holdings, trades, excluded_names


def _compute_growth(
    entry: JournalEntry,
    exposures: list[_Exposure],
    dataset: ReturnsDataset,
    fx_history: FxRateHistory,
) -> tuple[dict[_Exposure, pd.Series], list[tuple[Message, float]]]:
    """Return the growth of 1.0 in each exposure that has prices, from the entry's price date.

    The second result has the description and the return of each split-like price change since.
    """
    universe = dataset.universe
    first_price_dates = get_first_price_dates(universe).dropna()
    priced = [
        e
        for e in exposures
        if not e.ticker
        or first_price_dates.get(e.ticker, pd.Timestamp.max) <= pd.Timestamp(e.price_date)
    ]
    rows = {e.column: _build_valued_position(e, universe) for e in priced}
    valuation = Valuation(
        valued_positions=tuple(rows.values()), currency=entry.currency, fx_history=fx_history
    )
    # The oldest stock supplies the dates if there is only cash.
    tickers = [e.ticker for e in priced if e.ticker] or [str(first_price_dates.idxmin())]
    table, _, possible_splits = compute_cumulative_returns(
        dataset,
        valuation,
        universe.prices[list(dict.fromkeys(tickers))],
        [key for key, row in rows.items() if row.is_cash],
    )

    def find_row(day: date) -> int:
        return max(int(table.index.searchsorted(pd.Timestamp(day), "right")) - 1, 0)

    period = table.iloc[find_row(entry.price_date) : find_row(universe.last_date) + 1]
    split_events = [
        (BacktestCode.PRICE_EVENT(name=ticker, day=day), price_change)
        for ticker, day, price_change in possible_splits
        if ticker in rows and day > period.index[0]
    ]
    growth = {
        e: np.exp(period[e.column] - table[e.column].iloc[find_row(e.price_date)]) for e in priced
    }
    return growth, split_events


def _build_valued_position(exposure: _Exposure, universe: Universe) -> ValuedPosition:
    if not exposure.ticker:
        return ValuedPosition(Position(currency=exposure.currency))
    instrument = universe.instruments[exposure.ticker]
    # The plan may have inferred a currency that the listing does not give.
    if exposure.currency not in ("", get_major_currency(instrument.currency)):
        instrument = replace(instrument, currency=exposure.currency)
    return ValuedPosition(Position(exposure.ticker), exposure.ticker, instrument)


def _measure_performance(values: pd.Series, lag: int) -> Performance:
    volatility = math.nan
    if len(values) > MIN_DAY_COUNT:
        volatility = values.pct_change(lag).std() * math.sqrt(TRADING_DAYS_PER_YEAR / lag)
    return Performance(
        float(values.iloc[-1] - 1), float(volatility), find_max_drawdown(np.append(1, values))[0]
    )


def _iter_verdict(entry: JournalEntry, values: pd.DataFrame, lag: int) -> Iterator[Message]:
    """Yield which differences are significant, by paired t-tests on the returns."""
    day_count = len(values) - 1
    if day_count < MIN_DAY_COUNT:
        code = JournalCode.JOURNAL_ONE_DAY if day_count == 1 else JournalCode.JOURNAL_TOO_FEW_DAYS
        yield code(day_count=day_count)
        return
    returns = values.pct_change(lag).dropna()
    sample_count = day_count / lag  # overlapping returns are not independent

    squares = (returns - returns.mean()) ** 2
    variance_changes = squares["plan"] - squares["nothing"]
    standard_error = variance_changes.std() / math.sqrt(sample_count)
    # Without holdings before, the forecast for doing nothing is that of cash.
    forecast_change = (entry.forecast_after.volatility or 0) - (
        entry.forecast_before.volatility or 0
    )
    is_as_forecast = forecast_change * variance_changes.mean() > 0
    if abs(variance_changes.mean()) <= _SIGNIFICANT_T_STATISTIC * standard_error:
        yield JournalCode.JOURNAL_VOLATILITY_UNCLEAR(day_count=day_count)
    elif variance_changes.mean() < 0:
        yield (
            JournalCode.JOURNAL_LOWER_AS_FORECAST if is_as_forecast else JournalCode.JOURNAL_LOWER
        )()
    else:
        yield (
            JournalCode.JOURNAL_HIGHER_AS_FORECAST if is_as_forecast else JournalCode.JOURNAL_HIGHER
        )()

    excess_return = values["plan"].iloc[-1] / values["nothing"].iloc[-1] - 1
    tracking_error = (returns["plan"] - returns["nothing"]).std() * math.sqrt(sample_count)
    if abs(excess_return) <= _SIGNIFICANT_T_STATISTIC * tracking_error:
        yield JournalCode.JOURNAL_RETURN_WITHIN_CHANCE()
    elif excess_return > 0:
        yield JournalCode.JOURNAL_RETURN_AHEAD()
    else:
        yield JournalCode.JOURNAL_RETURN_BEHIND()


def _iter_scope_notes(
    entry: JournalEntry, excluded_names: list[str], had_stocks: bool
) -> Iterator[Message]:
    if not (had_stocks or excluded_names):
        yield JournalCode.JOURNAL_FIRST_INVESTMENT()
    if entry.deposit:
        currency = entry.amount_currency
        amount = entry.deposit if currency is None else Money(entry.deposit, currency)
        yield JournalCode.JOURNAL_DEPOSIT(amount=amount)
    if excluded_names:
        yield JournalCode.JOURNAL_EXCLUDED(names=excluded_names)


def _iter_data_notes(
    entry: JournalEntry, exposures: list[_Exposure], universe: Universe, fx_history: FxRateHistory
) -> Iterator[Message]:
    """Yield the notes about prices and exchange rates that end before the period does."""
    bounds = pd.DatetimeIndex([entry.price_date, universe.last_date])
    recent_prices = universe.prices.loc[bounds[1] - _STOPPED_TRADING_GAP :]
    if names := [e.name for e in exposures if e.ticker and not (recent_prices[e.ticker] > 0).any()]:
        yield BacktestCode.HELD_AT_LAST_PRICE(names=names)
    currencies = [
        currency
        for currency in sorted({e.currency for e in exposures} - {"", entry.currency})
        if np.isnan(
            fx_history.compute_rates_at_close(currency, entry.currency, bounds, False)
        ).any()
    ]
    if currencies and entry.currency:
        yield JournalCode.JOURNAL_NO_RATES(currencies=currencies, currency=entry.currency)
