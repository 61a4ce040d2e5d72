"""The stocks that a plan may trade, with their covariances, prices, board lots and classes."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import timedelta

import numpy as np
import pandas as pd

from stockmap.catalog.fund_classes import FundClasses, classify_funds
from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.model.board_lots import BoardLots, get_board_lots
from stockmap.model.instruments import Instrument
from stockmap.model.money import Money, compute_fx_factor
from stockmap.model.position import Quote
from stockmap.model.reference_data import ReferenceData
from stockmap.model.settings import SuggestionOptions
from stockmap.model.universe import Universe
from stockmap.portfolio.pricing import find_latest_prices
from stockmap.portfolio.risk import PortfolioRiskModel
from stockmap.portfolio.valuation import Valuation
from stockmap.rebalancing.covariance import FactoredCovariance, ShownCovariance
from stockmap.rebalancing.crash_returns import compute_crash_returns
from stockmap.stats.arrays import BoolArray, FloatArray
from stockmap.stats.covariance import CovarianceEstimator
from stockmap.stats.similarity import ALL_ROWS, SimilarityMatrix
from stockmap.suggestions.suggest import (
    compute_holding_weights,
    compute_similarity_screen,
    exclude_unbuyable_tickers,
    find_buyable_holding_rows,
    find_candidate_rows,
)
from stockmap.utils.errors import InputError
from stockmap.utils.memo import MemoKey
from stockmap.utils.translation import tr

MAX_PRICE_AGE = timedelta(days=12)  # before the universe's last date; exceeds any holiday


@dataclass(frozen=True, eq=False)
class PlanInputs:
    """What a plan depends on besides its constraints.

    Attributes:
        dataset: The returns.
        valuation: The portfolio.
        options: The filters that determine what may be bought.
        reference_data: The benchmark's prices, which date the crashes.
        history_end: The last date that the plan may know, if the universe has later prices.
    """

    dataset: ReturnsDataset
    valuation: Valuation
    options: SuggestionOptions
    reference_data: ReferenceData = field(default_factory=ReferenceData)
    history_end: pd.Timestamp | None = None


@dataclass(frozen=True, eq=False)
class TradableUniverse:
    """Per-stock data for the optimizer. Arrays have shape `(n_stocks,)` and follow `tickers`."""

    tickers: list[str]
    index_by_ticker: dict[str, int]
    foreign_cash_keys: list[str]  # the last rows of `shown_covariance`
    covariance: FactoredCovariance
    shown_covariance: ShownCovariance
    similarities: SimilarityMatrix
    crash_return_by_key: dict[str, float]  # also of cash, and of holdings that are not on the map
    crash_returns: FloatArray
    fund_classes: FundClasses
    board_lots: BoardLots
    instruments: list[Instrument]
    quotes: list[Quote | None]
    share_costs: FloatArray  # in the value currency; NaN if the rate or currency is unknown
    has_recent_price: BoolArray  # the last price is within MAX_PRICE_AGE
    is_active: BoolArray  # neither halted nor delisted at the end of the period
    is_allowed: BoolArray  # by the screens and filters, and not a duplicate of a holding
    is_too_similar: BoolArray  # a candidate that is more like the portfolio than the median stock

    def get_tradable_mask(self, require_recent_price: bool) -> BoolArray:
        """Return the mask of active stocks, optionally only those with a recent price."""
        return self.is_active & (self.has_recent_price | (not require_recent_price))

    def build_mask(self, tickers: Iterable[str]) -> BoolArray:
        """Return the mask of those of `tickers` that are in this universe."""
        mask = np.zeros(len(self.tickers), bool)
        mask[[self.index_by_ticker[t] for t in tickers if t in self.index_by_ticker]] = True
        return mask

    def select_tickers(self, mask: BoolArray) -> tuple[str, ...]:
        """Return the tickers in `mask`."""
        return tuple(self.tickers[index] for index in np.flatnonzero(mask))


@dataclass(frozen=True, eq=False)
class _CacheEntry:
    key: object
    tradable_universe: TradableUniverse
    fixed_only_tickers: set[str]  # included only because of a fixed order

    def is_valid_for(self, key: object, fixed_tickers: list[str]) -> bool:
        """Return whether a rebuild would give exactly the same stocks.

        Each stock affects the covariance estimate, and a plan must not depend on earlier plans.
        """
        return (
            key == self.key
            and self.fixed_only_tickers
            <= set(fixed_tickers)
            <= self.tradable_universe.index_by_ticker.keys()
        )


# Building the universe dominates planning time, and dragging a slider changes only constraints.
_TRADABLE_UNIVERSE_CACHE = MemoKey[_CacheEntry]()


def get_tradable_universe(inputs: PlanInputs, fixed_tickers: list[str]) -> TradableUniverse:
    """Return the held stocks, the candidates and `fixed_tickers`. The latest result is cached.

    Raises:
        InputError: If no holding is usable, or no stock qualifies.
    """
    dataset, valuation = inputs.dataset, inputs.valuation
    weights = compute_holding_weights(dataset, valuation)
    options = exclude_unbuyable_tickers(inputs.options, valuation)
    key = (
        [(valued.key, valued.instrument, valued.quote) for valued in valuation.valued_positions],
        weights.to_dict(),
        (valuation.currency, valuation.value_currency, valuation.rates),
        valuation.fx_history if valuation.fx_history.series_by_currency else None,
        options,
        {t: (len(p), p.index.max()) for t, p in inputs.reference_data.index_prices.items()},
        inputs.history_end,
    )
    entry = dataset.memo.get(_TRADABLE_UNIVERSE_CACHE)
    if entry is None or not entry.is_valid_for(key, fixed_tickers):
        entry = _CacheEntry(key, *_build_tradable_universe(inputs, weights, options, fixed_tickers))
        dataset.memo.set(_TRADABLE_UNIVERSE_CACHE, entry)
    return entry.tradable_universe


def _build_tradable_universe(
    inputs: PlanInputs, weights: pd.Series, options: SuggestionOptions, fixed_tickers: list[str]
) -> tuple[TradableUniverse, set[str]]:
    """Return the universe, and the tickers that are in it only because of a fixed order."""
    dataset, valuation = inputs.dataset, inputs.valuation
    candidate_rows = find_candidate_rows(dataset, weights, options)
    held_rows = dataset.get_present_rows(weights.index.tolist())
    base_rows = np.union1d(candidate_rows, held_rows).astype(int)
    rows = np.union1d(base_rows, dataset.get_rows(fixed_tickers))
    if not len(rows):
        raise InputError(tr("No stock qualifies. Open a longer list, or loosen the filters."))
    rows = rows[dataset.tickers[rows].argsort()]  # makes ties independent of column order
    tickers = dataset.tickers[rows].tolist()
    is_held = np.isin(rows, held_rows)

    cash_keys = [
        valued.key
        for valued in valuation.valued_positions
        if valued.is_cash and valued.has_weight and valued.currency not in (valuation.currency, "")
    ]
    risk_model = PortfolioRiskModel(dataset, [*tickers, *cash_keys], valuation)
    returns = risk_model.returns.select_rows(np.arange(len(rows)))
    estimator = CovarianceEstimator(returns, dataset.weekly)
    covariance = FactoredCovariance(estimator.factors, estimator.volatilities.astype(float))
    is_duplicate = covariance.detect_duplicates(ALL_ROWS, np.flatnonzero(is_held)).any(axis=1)
    allowed_rows = np.append(candidate_rows, find_buyable_holding_rows(dataset, weights, options))
    similarities, max_similarity = compute_similarity_screen(dataset, valuation, weights, options)
    crash_returns = compute_crash_returns(
        dataset, valuation, tickers, inputs.reference_data, inputs.history_end
    )
    quotes, share_costs = find_quotes(dataset.universe, valuation, tickers)
    held_instruments = {valued.ticker: valued.instrument for valued in valuation.valued_positions}
    is_recent = returns.dates > dataset.end - MAX_PRICE_AGE
    earliest = dataset.universe.last_date - MAX_PRICE_AGE
    universe = TradableUniverse(
        tickers=tickers,
        index_by_ticker={ticker: index for index, ticker in enumerate(tickers)},
        foreign_cash_keys=cash_keys,
        covariance=covariance,
        shown_covariance=ShownCovariance(
            risk_model.build_correlation_matrix(), risk_model.returns.volatility.astype(float)
        ),
        similarities=risk_model.build_similarity_matrix(),
        crash_return_by_key=crash_returns,
        crash_returns=np.array([crash_returns.get(ticker, 0.0) for ticker in tickers]),
        fund_classes=classify_funds(dataset.universe, tickers, valuation.currency),
        board_lots=get_board_lots(dataset.universe, tickers),
        instruments=[held_instruments.get(t) or dataset.universe.instruments[t] for t in tickers],
        quotes=quotes,
        share_costs=share_costs,
        has_recent_price=np.array([bool(q and q.price_date >= earliest) for q in quotes]),
        is_active=np.count_nonzero(~np.isnan(returns.realized[:, is_recent]), axis=1) > 0,
        is_allowed=np.isin(rows, allowed_rows) & (is_held | ~is_duplicate),
        is_too_similar=~is_held & (similarities[rows] > max_similarity),
    )
    return universe, set(dataset.tickers[np.setdiff1d(rows, base_rows)])


def find_quotes(
    universe: Universe, valuation: Valuation, tickers: list[str]
) -> tuple[list[Quote | None], FloatArray]:
    """Return the quotes of `tickers`, and the cost of one share in the value currency or NaN."""
    latest_quotes = {
        ticker: Quote(
            Money(latest.price, latest.inferred_currency or universe.instruments[ticker].currency),
            latest.price_date,
        )
        for ticker, latest in find_latest_prices(universe, tickers).items()
    }
    held_quotes = {
        valued.ticker: valued.quote for valued in valuation.valued_positions if valued.quote
    }
    quotes = [held_quotes.get(ticker) or latest_quotes.get(ticker) for ticker in tickers]

    def compute_share_cost(ticker: str, quote: Quote | None) -> float:
        if not quote:
            return math.nan
        is_held = ticker in held_quotes
        price = quote.price
        return price.amount * compute_settlement_rate(price.currency, universe, valuation, is_held)

    return quotes, np.array(list(map(compute_share_cost, tickers, quotes, strict=True)))


def compute_settlement_rate(
    currency: str, universe: Universe, valuation: Valuation, is_held: bool = False
) -> float:
    """Return the rate from `currency` to the portfolio's value currency; NaN if unknown.

    An empty `currency` is taken as the value currency if the stock is held, or if the universe has
    no currencies.
    """
    value_currency = valuation.value_currency
    if not currency and value_currency and universe.currencies and not is_held:
        return math.nan
    return compute_fx_factor(currency or value_currency, value_currency, valuation.rates)
