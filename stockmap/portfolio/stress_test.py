"""Historical stress test: portfolios compared with a benchmark in its largest drawdowns."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.model.messages.backtest_codes import BacktestCode
from stockmap.model.messages.message import Message, format_sentences
from stockmap.model.reference_data import ReferenceData
from stockmap.portfolio.backtest import Backtest, backtest_buy_and_hold
from stockmap.portfolio.benchmark import Benchmark, select_benchmark
from stockmap.portfolio.cumulative_returns import get_history_start
from stockmap.portfolio.valuation import Valuation
from stockmap.stats.risk_measures import find_largest_drawdowns, find_max_drawdown
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr, tr_noop

HOLDINGS_LABEL = tr_noop("What you hold")
PLAN_LABEL = tr_noop("The plan")
MAX_DRAWDOWN_COUNT = 5
MIN_DRAWDOWN_DEPTH = 0.1
# A proxy that covers only the first few days of a long history is not reported.
_MIN_REPORTED_PROXY_DURATION = pd.Timedelta(weeks=2)
_MAX_PORTFOLIO_NAME_LENGTH = 40

# (earliest peak, earliest trough, latest trough) of each crisis, across all markets. The table only
# names drawdowns, which are detected from the prices.
_CRISIS_MONTHS = {
    tr_noop("Crash of 1987"): ("1987-07", "1987-10", "1987-12"),
    tr_noop("Asian and Russian crises"): ("1997-01", "1997-10", "1998-10"),
    tr_noop("Dot-com bust"): ("1999-12", "2001-03", "2003-04"),
    tr_noop("Financial crisis"): ("2007-02", "2008-10", "2009-03"),
    tr_noop("Greek debt scare"): ("2010-01", "2010-05", "2010-07"),
    tr_noop("Euro debt crisis"): ("2010-11", "2011-08", "2012-07"),
    tr_noop("China and oil scare"): ("2015-03", "2015-08", "2016-02"),
    tr_noop("Trade war and rate rises"): ("2018-01", "2018-10", "2019-01"),
    tr_noop("Covid crash"): ("2019-12", "2020-03", "2020-04"),
    tr_noop("Inflation and rate rises"): ("2021-06", "2022-06", "2022-12"),
    tr_noop("Tariff shock"): ("2024-11", "2025-04", "2025-04"),
}


def find_crisis_name(peak: date, trough: date) -> Message | None:
    """Return the name of the crisis in which `trough` lies, or None if there is none.

    If `peak` precedes the crisis, the name says that the drawdown extends beyond it.
    """
    for name, (earliest_peak, earliest_trough, latest_trough) in _CRISIS_MONTHS.items():
        if earliest_trough <= f"{trough:%Y-%m}" <= latest_trough:
            if f"{peak:%Y-%m}" >= earliest_peak:
                return BacktestCode.CRISIS(name=name)
            return BacktestCode.EXTENDED_CRISIS(name=name)
    return None


class Drawdown(NamedTuple):
    """A decline of the benchmark, from `peak` to `trough`."""

    name: Message
    peak: pd.Timestamp
    trough: pd.Timestamp


@dataclass(frozen=True, eq=False)
class StressTestResult:
    """Historical performance of portfolios and a benchmark, as returned by `StockMap.look_back`.

    Each portfolio is bought at its current weights and held without rebalancing. The tables
    `values`, `drawdown_returns`, `losses` and `money` have a column per portfolio and a last one
    for the benchmark. The series are indexed by the same labels.

    Attributes:
        values: Value by date over the whole price history, starting at 1.0.
        drawdowns: The benchmark's largest drawdowns, in date order: the deepest one, and up to four
            more of at least 10%.
        drawdown_returns: Simple return from peak to trough when bought at the peak, with a row for
            each of `drawdowns`.
        current_values: Current value of the positions that have prices, or NaN for a portfolio that
            has only weights. The benchmark is assigned the first portfolio's value.
        currencies: The currency of each of `current_values`.
        benchmark: The market index or universe average that the portfolios are compared with.
        messages: Limitations of the portfolios' backtests, such as proxies and possible splits.
        backtests: Each portfolio's backtest, by column label.
    """

    values: pd.DataFrame
    drawdowns: tuple[Drawdown, ...]
    drawdown_returns: pd.DataFrame
    current_values: pd.Series
    currencies: pd.Series
    benchmark: Benchmark
    messages: tuple[Message, ...]
    backtests: Mapping[str, Backtest]

    @cached_property
    def daily_drawdowns(self) -> pd.DataFrame:
        """Each portfolio's decline from its previous peak by date, at constant weights.

        Unlike `values`, it does not drift towards the best performers of the following years.
        """
        columns = {}
        for label, backtest in self.backtests.items():
            log_returns = backtest.cumulative_log_returns.loc[self.values.index].diff().fillna(0)
            returns = np.expm1(log_returns.to_numpy()) @ backtest.weights.to_numpy()
            values = np.maximum(1 + returns, 0).cumprod()
            columns[label] = values / np.maximum.accumulate(values) - 1
        return pd.DataFrame(columns, self.values.index)

    @property
    def notes(self) -> tuple[str, ...]:
        """`messages` as text, followed by one note for all of the benchmark's messages."""
        notes = [*map(str, self.messages), format_sentences(self.benchmark.messages)]
        return tuple(filter(None, notes))

    @property
    def falls(self) -> pd.DataFrame:
        """The dates of `drawdowns`, indexed by name, in the columns `peak` and `low`."""
        names = pd.Index([str(drawdown.name) for drawdown in self.drawdowns], name="fall")
        dates = [(drawdown.peak, drawdown.trough) for drawdown in self.drawdowns]
        return pd.DataFrame(dates, names, ["peak", "low"])

    @property
    def losses(self) -> pd.DataFrame:
        """`drawdown_returns` indexed by drawdown name; -0.2 is a loss of 20%."""
        return self.drawdown_returns.set_axis(self.falls.index)

    @property
    def money(self) -> pd.DataFrame:
        """`losses` multiplied by `current_values`, as amounts in `currencies`."""
        return self.losses * self.current_values

    @property
    def worst(self) -> pd.Series:
        """The maximum drawdown of each column of `values`, as a fraction <= 0."""
        return self.values.apply(lambda values: find_max_drawdown(values.to_numpy())[0])


def label_valuations(
    current: Valuation, planned: Valuation | None = None, other: Valuation | None = None
) -> dict[str, Valuation]:
    """Return the valuations by column label, omitting `current` and `other` if they are empty.

    Raises:
        InputError: If no valuation remains.
    """
    valuations = {HOLDINGS_LABEL: current} if current.valued_positions else {}
    if planned:
        valuations[PLAN_LABEL] = planned
    if other and other.valued_positions:
        valuations[f"“{other.title[:_MAX_PORTFOLIO_NAME_LENGTH]}”"] = other
    if not valuations:
        raise InputError(tr("There are no holdings and no plan to backtest."))
    return valuations


def run_stress_test(
    dataset: ReturnsDataset, valuations: Mapping[str, Valuation], reference_data: ReferenceData
) -> StressTestResult:
    """Backtest each portfolio over the whole history and in the benchmark's largest drawdowns.

    Args:
        dataset: Supplies the price history.
        valuations: At least one portfolio, by column label. The first determines the benchmark.
        reference_data: Supplies index prices that the universe lacks.

    Raises:
        InputError: If a portfolio cannot be backtested.
    """
    dataset = dataset.unfiltered
    first_valuation = next(iter(valuations.values()))
    benchmark = select_benchmark(dataset, first_valuation, reference_data)
    start = get_history_start(dataset.universe)
    end = pd.Timestamp(dataset.universe.last_date)
    backtests = {
        label: backtest_buy_and_hold(dataset, valuation) for label, valuation in valuations.items()
    }
    benchmark_values = np.exp(
        benchmark.cumulative_log_returns.loc[start:end] - benchmark.cumulative_log_returns[start]
    )
    values = {label: backtest.compute_values(start, end) for label, backtest in backtests.items()}

    drawdowns = find_drawdowns(benchmark_values)
    drawdown_returns = {
        label: [backtest.compute_values(peak, trough).iloc[-1] - 1 for _, peak, trough in drawdowns]
        for label, backtest in backtests.items()
    }
    drawdown_returns[benchmark.label] = [
        benchmark_values[trough] / benchmark_values[peak] - 1 for _, peak, trough in drawdowns
    ]

    # The benchmark's losses are applied to the value of the first portfolio.
    column_valuations = {**valuations, benchmark.label: first_valuation}
    covered_weights = {label: backtest.covered_weight for label, backtest in backtests.items()}
    covered_weights[benchmark.label] = next(iter(covered_weights.values()))
    current_values = {
        label: valuation.total_value * covered_weights[label]
        for label, valuation in column_valuations.items()
    }
    currencies = {label: valuation.value_currency for label, valuation in column_valuations.items()}

    merged_backtest = reduce(Backtest.merge_warnings, backtests.values())
    messages = list(merged_backtest.iter_warnings(start + _MIN_REPORTED_PROXY_DURATION, end))
    if len({valuation.currency for valuation in valuations.values()}) > 1:
        messages.append(BacktestCode.MIXED_CURRENCIES())
    return StressTestResult(
        values=pd.DataFrame(values | {benchmark.label: benchmark_values}),
        drawdowns=drawdowns,
        drawdown_returns=pd.DataFrame(drawdown_returns, dtype=float),
        current_values=pd.Series(current_values, dtype=float),
        currencies=pd.Series(currencies),
        benchmark=benchmark,
        messages=tuple(messages),
        backtests=backtests,
    )


def find_drawdowns(values: pd.Series) -> tuple[Drawdown, ...]:
    """Return the largest drawdowns of the price series `values`, uniquely named, in date order."""
    drawdowns: dict[Message, Drawdown] = {}
    for peak_index, trough_index in find_largest_drawdowns(
        values.to_numpy(), MAX_DRAWDOWN_COUNT, MIN_DRAWDOWN_DEPTH
    ):
        peak, trough = values.index[peak_index], values.index[trough_index]
        name = find_crisis_name(peak, trough)
        is_severe = values[trough] / values[peak] < 1 - MIN_DRAWDOWN_DEPTH
        if name is None or name in drawdowns or not is_severe:
            name = BacktestCode.SELL_OFF(month=trough.date().replace(day=1))
        drawdowns[name] = Drawdown(name, peak, trough)
    return tuple(sorted(drawdowns.values(), key=lambda drawdown: drawdown.peak))
