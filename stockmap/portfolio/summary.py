"""A short text summary of a portfolio, with its sector weights, exposures and benchmark fit."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.model.messages.backtest_codes import BacktestCode
from stockmap.model.messages.message import Message, format_sentences
from stockmap.model.messages.summary_codes import SummaryCode
from stockmap.model.money import Money
from stockmap.model.reference_data import ReferenceData
from stockmap.model.universe import Universe
from stockmap.portfolio.backtest import Backtest, backtest_buy_and_hold
from stockmap.portfolio.benchmark import (
    Benchmark,
    iter_benchmarks,
    select_benchmark,
    select_market_indices,
)
from stockmap.portfolio.cumulative_returns import UNIVERSE_COLUMN, get_sector_averages
from stockmap.portfolio.look_through import (
    PSEUDO_SECTORS,
    UNKNOWN_SECTOR,
    LookThrough,
    compute_fund_sector_weights,
    compute_look_through,
    compute_universe_sector_weights,
)
from stockmap.portfolio.risk import NEGLIGIBLE_WEIGHT, RiskAnalysis
from stockmap.portfolio.valuation import Valuation
from stockmap.stats.returns import TRADING_DAYS_PER_WEEK
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr

# Added to an index's correlation, because an investable index is more informative than an average.
_INDEX_CORRELATION_BONUS = 0.02
# An average is skipped if the portfolio holds this fraction of its stocks or more, because the fit
# would largely compare the portfolio with itself.
_MAX_CONSTITUENT_OVERLAP = 1 / 3
_STRONG_CORRELATION = 0.9
_MODERATE_CORRELATION = 0.7
# An unknown fraction of a portfolio or a fund is ignored up to this size.
_UNKNOWN_WEIGHT_TOLERANCE = 0.02
_MAX_RISK_MESSAGES = 2

# Keyed by (some holdings have no prices, the amount of money is known).
_GAIN_CODES = {
    (False, False): SummaryCode.GAIN,
    (False, True): SummaryCode.GAIN_WITH_AMOUNT,
    (True, False): SummaryCode.GAIN_PARTIAL,
    (True, True): SummaryCode.GAIN_WITH_AMOUNT_PARTIAL,
}
_LOSS_CODES = {
    (False, False): SummaryCode.LOSS,
    (False, True): SummaryCode.LOSS_WITH_AMOUNT,
    (True, False): SummaryCode.LOSS_PARTIAL,
    (True, True): SummaryCode.LOSS_WITH_AMOUNT_PARTIAL,
}

# Keyed by (all holdings have prices, beta differs from 1.0 after rounding).
_CLOSE_FIT_CODES = {
    (True, False): SummaryCode.CLOSE_FIT,
    (True, True): SummaryCode.CLOSE_FIT_WITH_BETA,
    (False, False): SummaryCode.CLOSE_FIT_PARTIAL,
    (False, True): SummaryCode.CLOSE_FIT_WITH_BETA_PARTIAL,
}
_LOOSE_FIT_CODES = {
    (True, False): SummaryCode.LOOSE_FIT,
    (True, True): SummaryCode.LOOSE_FIT_WITH_BETA,
    (False, False): SummaryCode.LOOSE_FIT_PARTIAL,
    (False, True): SummaryCode.LOOSE_FIT_WITH_BETA_PARTIAL,
}


def describe_changes_since(
    since_date: date, universe: Universe, valuation: Valuation, backtest: Backtest
) -> Iterator[Message]:
    """Yield the return of the current holdings since `since_date`, and its top contributor.

    Nothing is yielded unless the prices start on or before `since_date` and end after it.
    """
    earlier_returns = backtest.cumulative_log_returns.loc[: pd.Timestamp(since_date)]
    if earlier_returns.empty or since_date >= universe.last_date:
        return
    growth_factors = pd.Series(
        np.exp(backtest.cumulative_log_returns.iloc[-1] - earlier_returns.iloc[-1])
    )
    # Values on `since_date`, as fractions of the current total.
    initial_values = backtest.weights / growth_factors
    initial_total = initial_values.sum()
    if not initial_total > 0:
        return
    total_return = 1 / initial_total - 1
    profit = (1 - initial_total) * valuation.total_value * backtest.covered_weight
    is_partial = backtest.covered_weight <= 1 - NEGLIGIBLE_WEIGHT
    has_amount = not math.isnan(profit)
    codes = _GAIN_CODES if total_return > 0 else _LOSS_CODES
    code = codes[is_partial, has_amount]
    if has_amount:
        amount = Money(abs(round(profit)), valuation.value_currency)
        yield code(day=since_date, change=abs(total_return), amount=amount)
    else:
        yield code(day=since_date, change=abs(total_return))

    stocks = backtest.weights.index.intersection(valuation.tickers)
    if len(stocks) < 2:
        return
    top_ticker = str((backtest.weights - initial_values)[stocks].abs().idxmax())
    weight_before = initial_values[top_ticker] / initial_total
    weight_after = backtest.weights[top_ticker]
    has_drifted = round(100 * weight_before) != round(100 * weight_after)
    code = SummaryCode.TOP_CONTRIBUTOR_WITH_DRIFT if has_drifted else SummaryCode.TOP_CONTRIBUTOR
    yield code(
        name=valuation.get_label(top_ticker, universe),
        change=growth_factors[top_ticker] - 1,
        weight_before=weight_before,
        weight_after=weight_after,
    )


@dataclass(frozen=True)
class RegressionFit:
    """A linear regression of a portfolio's returns on those of an index or an average.

    Attributes:
        name: The name of the index or average.
        correlation: The Pearson correlation, or 0 if either series is constant.
        beta: The slope, or 0 if either series is constant.
    """

    name: Message
    correlation: float
    beta: float


def compute_regression_fits(
    dataset: ReturnsDataset,
    valuation: Valuation,
    backtest: Backtest,
    benchmark: Benchmark,
    reference_data: ReferenceData,
) -> tuple[RegressionFit, RegressionFit | None]:
    """Regress the portfolio's returns, at constant current weights, over the dataset's period.

    Returns:
        The fit to `benchmark`, and the best fit among the home market's indices, the sector
        averages and the universe average. The latter is None if there is no candidate.
    """
    lag = TRADING_DAYS_PER_WEEK if dataset.weekly else 1
    dates = dataset.local_returns.price_dates
    holding_returns = np.expm1(backtest.cumulative_log_returns.loc[dates].diff(lag).iloc[lag:])
    portfolio_returns = holding_returns @ backtest.weights

    def fit_regression(name: Message, cumulative_returns: pd.Series) -> RegressionFit:
        factor_returns = np.expm1(cumulative_returns.loc[dates].diff(lag).iloc[lag:])
        covariance_matrix = np.cov(portfolio_returns, factor_returns).tolist()
        (portfolio_variance, covariance), (_, factor_variance) = covariance_matrix
        if not portfolio_variance * factor_variance > 0:
            return RegressionFit(name, 0, 0)
        correlation = covariance / (portfolio_variance * factor_variance) ** 0.5
        return RegressionFit(name, correlation, beta=covariance / factor_variance)

    indices = iter_benchmarks(
        select_market_indices(dataset, valuation), dataset, valuation, reference_data
    )
    bonus_by_fit = {
        fit_regression(index.full_name, index.cumulative_log_returns): _INDEX_CORRELATION_BONUS
        for index in indices
    }
    sectors = dataset.universe.listing["sector"]
    in_portfolio = pd.Series(sectors.index.isin(valuation.tickers), sectors.index)
    overlaps = in_portfolio.groupby(sectors).mean().to_dict()
    overlaps[UNIVERSE_COLUMN] = in_portfolio.mean()
    for sector, sector_returns in get_sector_averages(dataset, valuation).items():
        if overlaps[sector] < _MAX_CONSTITUENT_OVERLAP:
            name = (
                BacktestCode.SECTOR_AVERAGE(sector=sector)
                if sector
                else BacktestCode.UNIVERSE_AVERAGE()
            )
            bonus_by_fit[fit_regression(name, sector_returns)] = 0
    benchmark_fit = fit_regression(benchmark.full_name, benchmark.cumulative_log_returns)
    best_fit = max(bonus_by_fit, key=lambda fit: fit.correlation + bonus_by_fit[fit], default=None)
    return benchmark_fit, best_fit


@dataclass(frozen=True, eq=False)
class PortfolioSummary:
    """A description of a portfolio and its supporting tables, as returned by `StockMap.summary`.

    Attributes:
        messages: Up to three findings: at most two on the largest exposures and risks, then one on
            the index or average that fits best. `sentences` has them as text.
        change_messages: The change in value since the previous price update, if there was one.
            `changes` has them as text.
        benchmark_name: The benchmark's name. `benchmark` has it as text.
        beta: Slope of the portfolio's returns on the benchmark's over the map's period, at the
            current weights.
        sectors: Weights by sector, looking through funds, in the column `portfolio` and, if known,
            the column `benchmark`. Bonds, cash and "Not known" come last.
        sectors_source: What the `benchmark` column of `sectors` describes: the benchmark fund or
            the universe's stocks. None if there is no such column.
        look_through: The portfolio's exposures, with funds replaced by their holdings.
        unknown_messages: Notes that name the funds whose holdings are wholly or partly unknown.
    """

    messages: tuple[Message, ...]
    change_messages: tuple[Message, ...]
    benchmark_name: Message
    beta: float
    sectors: pd.DataFrame
    sectors_source: Message | None
    look_through: LookThrough
    unknown_messages: tuple[Message, ...]

    @property
    def sentences(self) -> list[str]:
        """The summary as text, with one string for each of `messages`."""
        return [str(message) for message in self.messages]

    @property
    def changes(self) -> str:
        """The change in value since the previous price update as text, or "" if there was none."""
        return format_sentences(self.change_messages)

    @property
    def benchmark(self) -> str:
        """The benchmark's name, such as "the S&P 500 (SPY)"."""
        return str(self.benchmark_name)

    @property
    def exposures(self) -> pd.DataFrame:
        """The exposure to each company as a fraction of the portfolio, by ticker, largest first.

        The columns are `name`, `total`, `direct`, and one per fund for the exposure through it.
        """
        return self.look_through.exposures

    @property
    def unknown(self) -> pd.Series:
        """The fraction of each fund whose companies are unknown, by fund ticker."""
        return self.look_through.unknown_fractions

    @property
    def labelled_sectors(self) -> pd.DataFrame:
        """`sectors` with column names for display. "Market" means weighted by market value."""
        source = self.sectors_source
        if source == SummaryCode.SECTORS_BY_MARKET_CAP():
            benchmark_label = tr("Market")
        elif source == SummaryCode.SECTORS_BY_STOCK_COUNT():
            benchmark_label = tr("Equal weight")
        else:
            benchmark_label = tr("Benchmark")  # An index may be weighted by price.
        return self.sectors.rename(
            columns={"portfolio": tr("Portfolio"), "benchmark": benchmark_label}
        )

    @property
    def has_sector_data(self) -> bool:
        """Whether the sector is known for more than half of the portfolio."""
        return bool(self.sectors["portfolio"].get(UNKNOWN_SECTOR, 0) < 0.5)

    @property
    def has_fund_holdings(self) -> bool:
        """Whether any company is known to be held through a fund."""
        return bool(self.exposures[self.look_through.fund_weights.index].to_numpy().any())

    @property
    def beta_message(self) -> Message:
        """A sentence that explains `beta`."""
        code = SummaryCode.NEGATIVE_BETA if self.beta < 0 else SummaryCode.POSITIVE_BETA
        return code(benchmark=self.benchmark_name, magnitude=abs(self.beta))


def summarize_portfolio(
    dataset: ReturnsDataset,
    valuation: Valuation,
    analysis: RiskAnalysis,
    reference_data: ReferenceData,
    since_date: date | None = None,
) -> PortfolioSummary:
    """Summarise a portfolio's largest risks, sector weights and fit to its benchmark.

    Args:
        dataset: Supplies the prices and the period.
        valuation: The portfolio.
        analysis: The result of `analyze_risk` for `dataset` and `valuation`.
        reference_data: Supplies index prices and fund holdings.
        since_date: The date from which to report the change in value, or None to omit it.

    Raises:
        InputError: If the portfolio is empty or cannot be backtested.
    """
    dataset = dataset.unfiltered
    if not valuation.valued_positions:
        raise InputError(tr("There are no holdings to describe."))
    universe = dataset.universe
    backtest = backtest_buy_and_hold(dataset, valuation)
    look_through = compute_look_through(universe, valuation, reference_data.funds)
    benchmark = select_benchmark(dataset, valuation, reference_data)
    benchmark_fit, best_fit = compute_regression_fits(
        dataset, valuation, backtest, benchmark, reference_data
    )
    benchmark_sectors, sectors_source = _compute_benchmark_sectors(
        universe, benchmark, reference_data
    )

    messages = list(_describe_risk(universe, valuation, analysis, look_through))[
        :_MAX_RISK_MESSAGES
    ]
    if best_fit:
        messages += _describe_best_fit(best_fit, analysis)
    if messages and not valuation.scope.has_sizes and len(valuation.valued_positions) > 1:
        messages[0] = SummaryCode.EQUAL_WEIGHTS_ASSUMED(sentence=messages[0])
    change_messages = (
        describe_changes_since(since_date, universe, valuation, backtest) if since_date else ()
    )
    return PortfolioSummary(
        messages=tuple(messages),
        change_messages=tuple(change_messages),
        benchmark_name=benchmark.full_name,
        beta=benchmark_fit.beta,
        sectors=_build_sector_table(look_through.sector_weights, benchmark_sectors),
        sectors_source=sectors_source,
        look_through=look_through,
        unknown_messages=tuple(look_through.describe_unknown(universe, valuation)),
    )


def _compute_benchmark_sectors(
    universe: Universe, benchmark: Benchmark, reference_data: ReferenceData
) -> tuple[dict[str, float], Message | None]:
    """Return the benchmark fund's sector weights, else the universe's, and their source."""
    fund = reference_data.funds.get(benchmark.ticker)
    if fund and fund.sector_weights:
        source = SummaryCode.SECTORS_FROM_BENCHMARK(benchmark=benchmark.full_name)
        return compute_fund_sector_weights(fund, universe), source
    return compute_universe_sector_weights(universe)


def _build_sector_table(
    portfolio_weights: pd.Series, benchmark_weights: dict[str, float]
) -> pd.DataFrame:
    """Build the table `PortfolioSummary.sectors`."""
    table = pd.DataFrame(
        {"portfolio": portfolio_weights}
        | ({"benchmark": benchmark_weights} if benchmark_weights else {})
    )
    benchmark_only_sectors = sorted(
        benchmark_weights.keys() - set(portfolio_weights.index),
        key=lambda sector: -benchmark_weights[sector],
    )
    # The unknown part of the portfolio may be in any sector, so a weight of 0 would be misleading.
    if portfolio_weights.get(UNKNOWN_SECTOR, 0) > _UNKNOWN_WEIGHT_TOLERANCE:
        benchmark_only_sectors = []
    order = sorted(
        [*portfolio_weights.index, *benchmark_only_sectors],
        key=lambda sector: sector in PSEUDO_SECTORS,
    )
    return table.loc[order].fillna(0)


def _describe_risk(
    universe: Universe, valuation: Valuation, analysis: RiskAnalysis, look_through: LookThrough
) -> Iterator[Message]:
    """Yield messages about the largest exposures and risk contributions, most important first."""

    def get_labels(tickers: list[str]) -> list[str]:
        return [valuation.get_label(ticker, universe) for ticker in tickers]

    contributions = analysis.risk_shares
    exposures = look_through.exposures
    funds = look_through.fund_weights.index.tolist()
    fund_weight = look_through.fund_weights.sum()
    if len(funds) == 1 and fund_weight > 0.5:
        yield SummaryCode.DOMINANT_FUND(weight=fund_weight, names=get_labels(funds))

    direct_tickers = exposures.query("direct > 0").index
    direct_contributions = contributions[contributions.index.isin(direct_tickers)].dropna()
    top_ticker = next(iter(exposures.index), "")
    holding_funds = look_through.find_funds_holding(top_ticker) if top_ticker else []
    if holding_funds:
        total_weight, direct_weight = exposures.loc[top_ticker, ["total", "direct"]]
        is_lower_bound = look_through.unknown_fractions.drop(holding_funds).max() > 0.5
        if direct_weight:
            code = (
                SummaryCode.EXPOSURE_MIXED_AT_LEAST
                if is_lower_bound
                else SummaryCode.EXPOSURE_MIXED
            )
        elif top_ticker in analysis.exclusion_reasons:
            code = (
                SummaryCode.EXPOSURE_UNPRICED_AT_LEAST
                if is_lower_bound
                else SummaryCode.EXPOSURE_UNPRICED
            )
        else:
            code = (
                SummaryCode.EXPOSURE_FUNDS_AT_LEAST
                if is_lower_bound
                else SummaryCode.EXPOSURE_FUNDS
            )
        yield code(
            names=get_labels([top_ticker]),
            weight=total_weight,
            direct_weight=direct_weight,
            funds=get_labels(holding_funds),
        )
    elif not direct_contributions.empty:
        top_ticker = str(direct_contributions.idxmax())
        if look_through.unknown_fractions.max() > _UNKNOWN_WEIGHT_TOLERANCE:
            code = (
                SummaryCode.TOP_RISK_BEFORE_FUNDS
                if analysis.is_complete
                else SummaryCode.TOP_RISK_BEFORE_FUNDS_PARTIAL
            )
        else:
            code = SummaryCode.TOP_RISK if analysis.is_complete else SummaryCode.TOP_RISK_PARTIAL
        yield code(
            names=get_labels([top_ticker]),
            weight=exposures["direct"][top_ticker],
            risk=direct_contributions[top_ticker],
        )

    if analysis.groups:
        top_group = analysis.groups[0]
        code = SummaryCode.GROUP_RISK if analysis.is_complete else SummaryCode.GROUP_RISK_PARTIAL
        yield code(names=get_labels(top_group), risk=np.nansum(contributions[top_group]))


def _describe_best_fit(fit: RegressionFit, analysis: RiskAnalysis) -> Iterator[Message]:
    if fit.correlation >= _MODERATE_CORRELATION:
        codes = _CLOSE_FIT_CODES if fit.correlation >= _STRONG_CORRELATION else _LOOSE_FIT_CODES
        code = codes[analysis.is_complete, round(fit.beta, 1) != 1]
        yield code(benchmark=fit.name, beta=fit.beta)
    elif len(analysis.similarities):
        yield SummaryCode.NO_FIT() if analysis.is_complete else SummaryCode.NO_FIT_PARTIAL()
