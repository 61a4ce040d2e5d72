"""Portfolio risk: volatility, diversification, risk contributions and correlated holdings."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from stockmap.dataset.currency_conversion import convert_returns_best_effort
from stockmap.dataset.returns_dataset import ReturnsDataset, compute_comparable_returns
from stockmap.mapping.data_report import find_possible_splits
from stockmap.model.exchanges import NEW_YORK
from stockmap.model.instruments import Instrument, resolve_instrument
from stockmap.model.messages.message import Message, format_messages
from stockmap.model.messages.valuation_codes import ValuationCode
from stockmap.portfolio.look_through import find_held_funds
from stockmap.portfolio.usable_weights import build_exclusion_warning, compute_usable_weights
from stockmap.portfolio.valuation import Valuation
from stockmap.stats import risk_measures
from stockmap.stats.arrays import FloatArray, IndexArray
from stockmap.stats.returns import Returns
from stockmap.stats.similarity import SimilarityMatrix
from stockmap.utils.translation import tr_noop

MAX_NEAR_DUPLICATE_PAIRS = 100
# Omitting less than this fraction of a portfolio changes no rounded percentage.
NEGLIGIBLE_WEIGHT = 0.005
# A stock with no price in this many trading days is reported as having stopped trading.
STOPPED_TRADING_DAYS = 20
_MAX_SPLIT_WARNINGS = 3

METRIC_HELP = {
    "similarity": tr_noop(
        "How closely two of your holdings move together on average, with larger holdings "
        "counting more: 1 is in lockstep and 0 is unrelated."
    ),
    "bets": tr_noop(
        "How many equally risky, unrelated stocks would spread your risk as well as your "
        "holdings do."
    ),
    "volatility": tr_noop(
        "How far the value of the whole portfolio, cash included, typically swings in a year, "
        "up or down."
    ),
}


class PortfolioRiskModel:
    """Returns of a set of assets in a portfolio's currency, for evaluating many weight vectors.

    All arrays are ordered like `keys`.

    Args:
        dataset: Supplies the stocks' returns.
        keys: Tickers in `dataset` and cash keys of `valuation`, in any order.
        valuation: Supplies the currency and the exchange rates.

    Attributes:
        is_stock: Mask of shape `(n_assets,)`, False for cash.
        weekly: Whether overlapping five-day returns are compared instead of daily ones.
        returns: The assets' returns in the portfolio's currency.
        missing_fx_currencies: Currencies whose exchange rates do not cover the period.
    """

    def __init__(self, dataset: ReturnsDataset, keys: list[str], valuation: Valuation) -> None:
        cash_currencies = _get_cash_currencies(valuation)
        self.is_stock = np.array([key not in cash_currencies for key in keys], bool)
        self.weekly = dataset.weekly
        rows = dataset.get_rows([key for key in keys if key not in cash_currencies])
        self.returns, self.missing_fx_currencies = convert_to_portfolio_currency(
            dataset.local_returns.select_rows(rows), keys, valuation, dataset
        )

    def build_similarity_matrix(self) -> SimilarityMatrix:
        """Return the cosine similarities, to be computed in blocks."""
        return SimilarityMatrix(compute_comparable_returns(self.returns, self.weekly))

    def build_correlation_matrix(self) -> SimilarityMatrix:
        """Return the correlations, with crashes included, to be computed in blocks."""
        returns = self.returns
        # A return that spans a gap is not comparable with another stock's single-day return.
        log_returns = np.where(returns.is_single_session, returns.realized, np.float32(np.nan))
        if self.weekly:
            log_returns = returns.sum_five_day_windows(log_returns)
        return risk_measures.build_correlation_matrix(log_returns)

    @cached_property
    def similarities(self) -> FloatArray:
        """Cosine similarities of shape `(n_assets, n_assets)`; NaN for cash."""
        similarities = self.build_similarity_matrix().compute_block()
        similarities[~self.is_stock] = np.nan
        similarities[:, ~self.is_stock] = np.nan
        return similarities

    @cached_property
    def correlations_and_volatilities(self) -> tuple[FloatArray, FloatArray]:
        """The correlation matrix and the annualised volatilities, with crashes included."""
        return self.build_correlation_matrix().compute_block(), self.returns.volatility

    def compute_metrics(self, weights: FloatArray) -> dict[str, FloatArray]:
        """Compute the risk metrics for `weights` of shape `(n_portfolios, n_assets)`.

        Returns:
            An array of shape `(n_portfolios,)` for each field of `RiskMetrics`, in field order.
        """
        correlations, volatilities = self.correlations_and_volatilities
        effective_bets = risk_measures.compute_effective_bets(
            weights * self.is_stock, self.similarities, volatilities
        )
        return {
            "similarity": risk_measures.compute_weighted_mean_similarity(
                weights, self.similarities
            ),
            "bets": effective_bets,
            "volatility": risk_measures.compute_portfolio_volatility(
                weights, correlations, volatilities
            ),
        }


def convert_to_portfolio_currency(
    returns: Returns, keys: list[str], valuation: Valuation, dataset: ReturnsDataset
) -> tuple[Returns, list[str]]:
    """Add rows for cash to `returns`, and convert all rows to the portfolio's currency.

    Args:
        returns: Local-currency returns of the stocks in `keys`, in the same order.
        keys: Tickers and cash keys of `valuation`, in any order.
        valuation: Supplies the currency and the exchange rates.
        dataset: Supplies the currency and the exchange rates if `valuation` has no currency.

    Returns:
        The returns with one row per key, and the currencies whose rates do not cover the period.
    """
    cash_currencies = _get_cash_currencies(valuation)
    tickers = [key for key in keys if key not in cash_currencies]
    cash_keys = [key for key in keys if key in cash_currencies]
    position_instruments = {
        valued.ticker: valued.instrument for valued in valuation.valued_positions
    }
    instruments = [
        position_instruments.get(ticker)
        or dataset.universe.instruments.get(ticker)
        or resolve_instrument(ticker)
        for ticker in tickers
    ]
    if cash_keys:
        # Cash is valued at the closing time of the first stock's exchange.
        exchange = instruments[0].exchange if instruments else NEW_YORK
        instruments += [Instrument(exchange, cash_currencies[key]) for key in cash_keys]
        # Cash rows are appended after the stocks, so restore the order of `keys`.
        order = np.argsort(np.argsort([key in cash_currencies for key in keys], kind="stable"))
        returns = returns.with_cash(cash_keys).select_rows(order)
        instruments = [instruments[index] for index in order]
    currency = valuation.currency or dataset.settings.currency or ""
    rates = valuation.fx_history if valuation.currency else dataset.rates
    return convert_returns_best_effort(returns, instruments, currency, rates)


def _get_cash_currencies(valuation: Valuation) -> dict[str, str]:
    """Return the currency of each cash position, by key."""
    return {
        valued.key: valued.currency
        for valued in valuation.valued_positions
        if not valued.position.ticker
    }


@dataclass(frozen=True)
class RiskMetrics:
    """Summary risk metrics of a portfolio. Each is NaN if the data is insufficient.

    Attributes:
        similarity: Weighted mean cosine similarity between pairs of holdings: 1 if they move
            identically and 0 if they are unrelated. Cash is ignored, and one holding gives NaN.
        bets: Effective number of independent bets: the squared diversification ratio, capped at
            the number of holdings. Cash is ignored.
        volatility: Annualised standard deviation of the portfolio's log returns, cash included,
            as a fraction (0.2 is 20%).
    """

    similarity: float = math.nan
    bets: float = math.nan
    volatility: float = math.nan


@dataclass(frozen=True, eq=False)
class RiskAnalysis:
    """A portfolio's risk over the map's period, as returned by `StockMap.portfolio`.

    If no holding is usable, the series and tables are empty and the metrics are NaN.

    Attributes:
        weights: Weights of the usable holdings, by their ticker on the map, and of cash, by keys
            such as "Cash USD". They sum to 1.
        exclusion_reasons: The reason why each other holding is excluded, by ticker. `missing` has
            the same reasons as text.
        missing_share: Fraction of the portfolio that is excluded, or NaN if unknown.
        currency: The currency in which returns are measured.
        figures: Mean similarity, effective number of bets and volatility.
        twins: `(ticker, ticker, similarity)` of the pairs of holdings with a similarity of at least
            0.8, most similar first; at most 100 pairs.
        risk_shares: Each position's fraction of the portfolio's variance, indexed like `weights`.
            They sum to 1, and that of a hedge is negative.
        similarities: Square table of the cosine similarities between holdings, without cash, in
            the leaf order of a hierarchical clustering.
        data_warnings: Problems with the valuation or the prices that may distort the metrics.
        fx_risk_warning: Set if the metrics omit the risk of an exchange rate.
        groups: Clusters of two or more correlated holdings, as lists of tickers. The groups, and
            the tickers within each, are sorted by descending risk contribution.
        fund_tickers: The holdings that are funds.
        imported_names: The holdings' names in the broker's file, by ticker.
    """

    weights: pd.Series
    exclusion_reasons: dict[str, Message]
    missing_share: float
    currency: str
    figures: RiskMetrics
    twins: list[tuple[str, str, float]]
    risk_shares: pd.Series
    similarities: pd.DataFrame
    data_warnings: tuple[Message, ...] = ()
    fx_risk_warning: Message | None = None
    groups: list[list[str]] = field(default_factory=list)
    fund_tickers: tuple[str, ...] = ()
    imported_names: dict[str, str] = field(default_factory=dict)

    @property
    def is_complete(self) -> bool:
        """Whether the excluded holdings are known to be under 0.5% of the portfolio."""
        return self.missing_share < NEGLIGIBLE_WEIGHT

    @property
    def has_meaningful_bets(self) -> bool:
        """Whether `figures.bets` is meaningful: funds are at most half of the non-cash weight."""
        return is_bet_count_meaningful(self.weights[self.similarities.index], self.fund_tickers)

    @property
    def missing(self) -> dict[str, str]:
        """The reason why each excluded holding is excluded, as text by ticker."""
        return format_messages(self.exclusion_reasons)

    @property
    def warnings(self) -> list[str]:
        """All warnings as text: excluded holdings, omitted currency risk and data problems."""
        messages = [
            build_exclusion_warning(
                self.exclusion_reasons, self.missing_share, self.imported_names
            ),
            self.fx_risk_warning,
            *self.data_warnings,
        ]
        return [str(message) for message in messages if message]


def analyze_risk(dataset: ReturnsDataset, valuation: Valuation) -> RiskAnalysis:
    """Analyse a portfolio's risk over the dataset's period, ignoring the map's view settings.

    Raises:
        InputError: If `valuation` is invalid.
    """
    dataset = dataset.unfiltered
    weights, exclusion_reasons, excluded_weight = compute_usable_weights(dataset, valuation)
    if weights.empty:
        return RiskAnalysis(
            weights=weights,
            exclusion_reasons=exclusion_reasons,
            missing_share=excluded_weight,
            currency=valuation.currency,
            figures=RiskMetrics(),
            twins=[],
            risk_shares=weights,
            similarities=pd.DataFrame(),
            data_warnings=valuation.warnings,
            imported_names=valuation.imported_names,
        )
    model = PortfolioRiskModel(dataset, weights.index.tolist(), valuation)
    tickers = weights.index[model.is_stock]
    weight_vector = weights.to_numpy()
    similarities = model.similarities[np.ix_(model.is_stock, model.is_stock)]
    near_duplicates = zip(
        *risk_measures.find_near_duplicates(similarities, MAX_NEAR_DUPLICATE_PAIRS), strict=True
    )
    order = risk_measures.compute_leaf_order(similarities)
    contributions = pd.Series(
        risk_measures.compute_risk_contributions(
            weight_vector, *model.correlations_and_volatilities
        ),
        weights.index,
    )
    groups = (
        contributions[tickers[rows]].sort_values(ascending=False)
        for rows in risk_measures.find_correlated_groups(similarities)
    )
    metrics = model.compute_metrics(weight_vector[None])
    return RiskAnalysis(
        weights=weights,
        exclusion_reasons=exclusion_reasons,
        missing_share=excluded_weight,
        currency=valuation.currency,
        figures=RiskMetrics(**{name: float(values[0]) for name, values in metrics.items()}),
        twins=[(tickers[i], tickers[j], float(similarities[i, j])) for i, j in near_duplicates],
        risk_shares=contributions,
        imported_names=valuation.imported_names,
        similarities=pd.DataFrame(
            similarities[np.ix_(order, order)], tickers[order], tickers[order]
        ),
        data_warnings=(
            *valuation.warnings,
            *_iter_data_warnings(dataset, dataset.get_rows(tickers.tolist())),
        ),
        fx_risk_warning=build_fx_risk_warning(model, valuation),
        groups=[group.index.tolist() for group in sorted(groups, key=pd.Series.sum, reverse=True)],
        fund_tickers=tuple(find_held_funds(dataset.universe, valuation)),
    )


def is_bet_count_meaningful(weights: pd.Series, funds: Collection[str]) -> bool:
    """Return whether the tickers in `funds` make up at most half of `weights`.

    A fund contains more independent bets than its price series shows, so the effective number of
    bets is misleading for a portfolio that consists mostly of funds.
    """
    return bool(weights[weights.index.isin(funds)].sum() <= weights.sum() / 2)


def build_fx_risk_warning(model: PortfolioRiskModel, valuation: Valuation) -> Message | None:
    """Return a warning if `model` omits the risk of an exchange rate, else None."""
    if currencies := model.missing_fx_currencies:
        return ValuationCode.NO_RATE_HISTORY(currencies=currencies, currency=valuation.currency)
    # If no stock's currency is known, all are assumed to share one, so there is no currency risk.
    stocks = [valued for valued in valuation.valued_positions if valued.ticker]
    tickers_without_currency = [stock.ticker for stock in stocks if not stock.currency]
    if tickers_without_currency and any(stock.currency for stock in stocks):
        return ValuationCode.UNKNOWN_CURRENCY(tickers=tickers_without_currency)
    return None


def _iter_data_warnings(dataset: ReturnsDataset, rows: IndexArray) -> Iterator[Message]:
    """Yield warnings about possible splits and stopped trading among `rows`."""
    for cause in list(find_possible_splits(dataset, rows).values())[:_MAX_SPLIT_WARNINGS]:
        yield ValuationCode.SPLIT_AFFECTS_VOLATILITY(cause=cause)
    has_stopped = np.isnan(dataset.local_returns.realized[rows, -STOPPED_TRADING_DAYS:]).all(axis=1)
    if has_stopped.any():
        yield ValuationCode.NO_RECENT_TRADING(tickers=dataset.tickers[rows[has_stopped]])
