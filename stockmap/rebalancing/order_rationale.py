"""The main reason for each order, derived from the risk metrics that the user sees."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from stockmap.catalog.fund_classes import BroadAssetClass
from stockmap.model.constraints import RebalanceConstraints
from stockmap.model.messages.message import Message, MessageCode
from stockmap.model.messages.order_codes import OrderCode
from stockmap.model.messages.planning_codes import PlanningCode
from stockmap.model.universe import Universe
from stockmap.portfolio.risk import PortfolioRiskModel
from stockmap.portfolio.valuation import Valuation
from stockmap.rebalancing.orders import Order
from stockmap.rebalancing.trade_limits import TradeLimits
from stockmap.stats.risk_measures import (
    CORRELATED_GROUP_SIMILARITY,
    compute_risk_contributions,
    compute_similarity_to_portfolio,
)

_SIGNIFICANT_RISK_RATIO = 1.1  # minimum ratio between risk contribution and weight
_SIGNIFICANT_RISK_MARGIN = 0.005  # absolute difference required in addition to the ratio
_LOW_VOLATILITY_RATIO = 0.75  # relative to the holdings' mean volatility
_NEGATIVE_SIMILARITY_THRESHOLD = -0.05


class _SimilarityBand(NamedTuple):
    """The message codes for a purchase whose similarity to the portfolio is below `limit`."""

    limit: float
    default: MessageCode
    new_sector: MessageCode
    low_volatility: MessageCode


_SIMILARITY_BANDS = (
    _SimilarityBand(
        0.2,
        OrderCode.MINIMAL_SIMILARITY,
        OrderCode.MINIMAL_SIMILARITY_NEW_SECTOR,
        OrderCode.MINIMAL_SIMILARITY_LOW_VOLATILITY,
    ),
    _SimilarityBand(
        0.4,
        OrderCode.LOW_SIMILARITY,
        OrderCode.LOW_SIMILARITY_NEW_SECTOR,
        OrderCode.LOW_SIMILARITY_LOW_VOLATILITY,
    ),
    _SimilarityBand(
        CORRELATED_GROUP_SIMILARITY,
        OrderCode.MODERATE_SIMILARITY,
        OrderCode.MODERATE_SIMILARITY_NEW_SECTOR,
        OrderCode.MODERATE_SIMILARITY_LOW_VOLATILITY,
    ),
)


_ASSET_CLASS_CODES = {
    BroadAssetClass.HOME_STOCKS: PlanningCode.ADDS_HOME_STOCKS,
    BroadAssetClass.FOREIGN_STOCKS: PlanningCode.ADDS_FOREIGN_STOCKS,
    BroadAssetClass.BONDS: PlanningCode.ADDS_BONDS,
}


def explain_class_purchases(limits: TradeLimits) -> dict[str, Message]:
    """Return the reason to buy each fund to which the rules for a holder of funds direct money."""
    rules, tickers = limits.fund_rules, limits.universe.tickers
    if not (rules.missing_classes or limits.accounts.cash.any()):
        return {}
    return {
        tickers[stock]: _ASSET_CLASS_CODES[rules.missing_classes[index]]()
        if rules.missing_classes
        else PlanningCode.KEEPS_MIX()
        for stock, index in np.argwhere(rules.fills_class)
    }


class OrderExplainer:
    """Chooses each order's reason. A reason must hold with the plan's other orders filled too.

    Args:
        orders: The plan's orders, summed over the accounts.
        offsetting_tickers: The sales whose losses lower the tax on the others.
        constraints: The plan's constraints.
        universe: Supplies names and sectors.
        valuation: Supplies the names from brokers' files.
        fund_tickers: The funds among the positions.
        class_reasons: The result of `explain_class_purchases`.
        risk_model: The model of the columns of `weight_table`.
        weight_table: The weights, whose first two rows are those before and after the plan.
        covers_portfolio: Whether the model omits nothing, so that risk contributions need no
            qualification and missing sectors may be mentioned.
    """

    def __init__(
        self,
        orders: Sequence[Order],
        offsetting_tickers: Collection[str],
        constraints: RebalanceConstraints,
        universe: Universe,
        valuation: Valuation,
        fund_tickers: Collection[str],
        class_reasons: Mapping[str, Message],
        risk_model: PortfolioRiskModel,
        weight_table: pd.DataFrame,
        covers_portfolio: bool,
    ) -> None:
        self._offsetting_tickers, self._constraints = offsetting_tickers, constraints
        self._universe, self._fund_tickers = universe, fund_tickers
        self._valuation = valuation
        self._class_reasons, self._covers_portfolio = class_reasons, covers_portfolio
        self._keys = keys = weight_table.columns.tolist()
        self._weights = weight_table.to_numpy()[:2]
        before, after = self._weights * risk_model.is_stock
        self._is_held = before > 0
        stock_weights = before if before.any() else after
        correlations, volatilities = risk_model.correlations_and_volatilities
        self._risk_contributions = np.array(
            [compute_risk_contributions(w, correlations, volatilities) for w in self._weights]
        )
        self._relative_volatilities = volatilities / np.average(volatilities, weights=stock_weights)
        self._pair_similarities = np.where(
            np.eye(len(keys), dtype=bool), np.nan, risk_model.similarities
        )
        self._similarities = np.array(
            [compute_similarity_to_portfolio(w, self._pair_similarities) for w in (before, after)]
        )
        self._sectors = np.array([universe.get_description(key).sector for key in keys])
        self._amounts = np.zeros(len(keys))
        for order in orders:
            self._amounts[keys.index(order.ticker)] = order.amount

    def explain_order(self, order: Order) -> Message:
        """Return the main reason for `order`, which is summed over the accounts."""
        if order.ticker in self._constraints.fixed_orders:
            return OrderCode.FIXED_ORDER()
        index = self._keys.index(order.ticker)
        return self._explain_sale(index) if order.amount < 0 else self._explain_purchase(index)

    def _explain_sale(self, index: int) -> Message:
        risks, weight = self._risk_contributions[0], self._weights[0, index]
        if risks[index] > _SIGNIFICANT_RISK_RATIO * weight + _SIGNIFICANT_RISK_MARGIN:
            if self._covers_portfolio:
                return OrderCode.HIGH_RISK_CONTRIBUTION(risk=risks[index], weight=weight)
            return PlanningCode.HIGH_MEASURED_RISK_CONTRIBUTION(risk=risks[index], weight=weight)
        if self._covers_portfolio and index == np.nan_to_num(risks).argmax():
            return OrderCode.LARGEST_RISK_CONTRIBUTION(risk=risks[index])
        if self._keys[index] in self._offsetting_tickers:
            return PlanningCode.LOSS_OFFSETS_GAINS()
        if self._relative_volatilities[index] > 1 / _LOW_VOLATILITY_RATIO:
            return OrderCode.HIGH_RELATIVE_VOLATILITY(times=self._relative_volatilities[index])
        is_kept = self._is_held & (self._amounts >= 0)
        kept_similarities = np.nan_to_num(self._pair_similarities[index] * is_kept)
        if kept_similarities.max() >= CORRELATED_GROUP_SIMILARITY:
            other = self._valuation.get_label(
                self._keys[kept_similarities.argmax()], self._universe
            )
            return OrderCode.SIMILAR_TO_HOLDING(other=other)
        similarities = self._similarities[0]
        if 2 * np.sum(similarities[self._is_held] < similarities[index]) >= self._is_held.sum():
            return OrderCode.HIGH_PORTFOLIO_SIMILARITY()
        purchases = np.maximum(self._amounts, 0)
        if similarities[index] * purchases.sum() > np.nan_to_num(similarities) @ purchases:
            return OrderCode.LOW_DIVERSIFICATION_BENEFIT()
        return PlanningCode.PAYS_FOR_PURCHASES()

    def _explain_purchase(self, index: int) -> Message:
        ticker = self._keys[index]
        if ticker in self._class_reasons:
            return self._class_reasons[ticker]
        risks, weights = self._risk_contributions[:, index], self._weights[:, index]
        is_light = _SIGNIFICANT_RISK_RATIO * risks < weights - _SIGNIFICANT_RISK_MARGIN
        if self._covers_portfolio and weights[0] and risks[0] >= 0 and is_light.all():
            return OrderCode.LOW_RISK_CONTRIBUTION(risk=risks[0], weight=weights[0])
        similarity = np.fmax(*self._similarities[:, index])
        if similarity < _NEGATIVE_SIMILARITY_THRESHOLD:
            return OrderCode.NEGATIVE_PORTFOLIO_SIMILARITY()
        band = next((band for band in _SIMILARITY_BANDS if similarity < band.limit), None)
        if band is None:
            return PlanningCode.BEST_WITH_OTHER_ORDERS()
        volatility = self._relative_volatilities[index]
        if self._constraints.objective == "volatility" and volatility < _LOW_VOLATILITY_RATIO:
            return band.low_volatility(share=volatility)
        if self._adds_sector(index):
            return band.new_sector(sector=str(self._sectors[index]))
        return band.default()

    def _adds_sector(self, index: int) -> bool:
        """Return whether no holding and no other purchase is, or may be, in the stock's sector."""
        others = np.flatnonzero(self._is_held | (self._amounts > 0))
        return bool(
            self._covers_portfolio
            and self._is_held.any()
            and not self._is_held[index]
            and all(self._sectors[n] and self._keys[n] not in self._fund_tickers for n in others)
            and np.count_nonzero(self._sectors[others] == self._sectors[index]) == 1
        )
