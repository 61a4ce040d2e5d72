"""The safeguards of a plan, as data from which the problem's rows and bounds are built."""

import math
from typing import NamedTuple

import numpy as np

from stockmap.catalog.fund_classes import BroadAssetClass
from stockmap.model.asset_class import AssetClass
from stockmap.model.constraints import RebalanceConstraints
from stockmap.portfolio.valuation import Valuation
from stockmap.rebalancing.constraints import Budget
from stockmap.rebalancing.crash_returns import sum_crash_returns
from stockmap.rebalancing.tradable_universe import TradableUniverse
from stockmap.stats.arrays import BoolArray, FloatArray
from stockmap.stats.risk_measures import fill_unknown_similarities
from stockmap.utils.threads import limit_blas_threads

# The purchase cap relaxes if fewer new stocks than this are allowed.
_MIN_CAPPED_STOCK_COUNT = 3
# The relaxed caps add up to this, like three of 35%, since whole shares cannot fill them exactly.
_RELAXED_CAP_TOTAL = 1.05
# An asset class is lacking if it is less than this fraction of the invested money.
_MIN_CLASS_FRACTION = 0.05
# The fraction of the invested money that rounding may at most leave in cash, for `HarmLimits`.
_MAX_ROUNDING_CASH = 0.02


class FundRules(NamedTuple):
    """The safeguards for funds. Masks have shape `(n_stocks,)`.

    Attributes:
        prefers_core_funds: Whether the portfolio is mostly funds, and so buys broad ones.
        is_protected: The broad index funds that are held and may not be sold.
        is_too_narrow: The new stocks and narrow funds that it buys only as a last resort.
        max_weights: The weight to which each stock may be bought.
        missing_classes: The broad asset classes that it lacks and can buy.
        fills_class: The funds for the new money, shape `(n_stocks, n_classes)`. The classes are
            `missing_classes` or, if there are none, those that are held.
        class_shares: The fraction of the new money for each of those classes.
        commodity_capacity: The limit on commodities and gold, less their weight.
    """

    prefers_core_funds: bool
    is_protected: BoolArray
    is_too_narrow: BoolArray
    max_weights: FloatArray
    missing_classes: list[BroadAssetClass]
    fills_class: BoolArray
    class_shares: FloatArray
    commodity_capacity: float


class HarmLimits(NamedTuple):
    """The figures that the user sees, as functions of the weight changes `x`.

    The volatility shown is that of the weights divided by `total + total_slope * sum(x)`, since
    holdings without prices are left out. Costs that are paid reduce both totals.

    Attributes:
        foreign_cash: The weights of the cash in foreign currencies.
        total: See above.
        total_slope: See above.
        reference_totals: The divisors before the plan, without and with the user's own orders.
        min_crash_return: The lowest acceptable mean return in the crashes, or NaN for none.
        crash_sum: The weighted sum of the holdings' mean returns in the crashes.
        crash_total: The weight, after the new money, by which that sum is divided.
    """

    foreign_cash: FloatArray
    total: float
    total_slope: float
    reference_totals: tuple[float, float]
    min_crash_return: float
    crash_sum: float
    crash_total: float


def compute_purchase_cap(
    constraints: RebalanceConstraints,
    weights: FloatArray,
    fixed_changes: FloatArray,
    is_buyable: BoolArray,
    max_spend: float,
) -> float:
    """Return the fraction of the purchases that one new stock may take, relaxed to fit."""
    fixed_count = np.count_nonzero((fixed_changes > 0) & (weights == 0))
    candidate_count = np.count_nonzero(is_buyable & (weights == 0))
    stock_count = min(constraints.max_new_positions - fixed_count, candidate_count)
    if not (0 < stock_count < _MIN_CAPPED_STOCK_COUNT and max_spend):
        return constraints.max_purchase_fraction
    free_fraction = 1 - np.maximum(fixed_changes, 0).sum() / max_spend
    relaxed_cap = min(_RELAXED_CAP_TOTAL * free_fraction / stock_count, 1)
    return max(constraints.max_purchase_fraction, float(relaxed_cap))


@limit_blas_threads()  # thread start-up outweighs the work on matrices this small
def can_spread_purchases(
    universe: TradableUniverse,
    constraints: RebalanceConstraints,
    is_candidate: BoolArray,
    is_affordable: BoolArray,
) -> bool:
    """Return whether as many dissimilar candidates are affordable as the purchase cap needs."""
    stocks = np.flatnonzero(is_candidate & is_affordable)
    limit = constraints.max_purchase_similarity
    required_count = 1 if constraints.max_purchase_fraction == 1 else _MIN_CAPPED_STOCK_COUNT
    for _ in range(min(required_count, constraints.max_new_positions, int(is_candidate.sum()))):
        if not len(stocks):
            return False
        similarities = universe.similarities.compute_block(stocks[:1], stocks[1:])[0]
        stocks = stocks[1:][fill_unknown_similarities(similarities) < limit]
    return True


def build_fund_rules(
    universe: TradableUniverse,
    valuation: Valuation,
    constraints: RebalanceConstraints,
    weights: FloatArray,
    is_allowed: BoolArray,
    is_free: BoolArray,
) -> FundRules:
    """Build the rules, given the stocks that the filters allow and those with no fixed order."""
    classes = universe.fund_classes
    is_held = weights > 0
    is_protected = is_held & classes.is_broad & constraints.protects_index_funds
    is_protected &= ~universe.build_mask(constraints.released_funds)
    is_core = classes.is_core & is_allowed
    holds_funds = weights @ classes.is_fund > weights.sum() / 2
    buys_core_funds = bool(constraints.fills_asset_classes and holds_funds and is_core.any())

    class_weights = weights @ classes.exposures
    class_weights[BroadAssetClass.BONDS] += sum(
        valued.weight
        for valued in valuation.excluded_assets
        if valued.position.asset_class is AssetClass.BOND and valued.weight > 0
    )
    is_missing = class_weights < _MIN_CLASS_FRACTION * weights.sum()
    exposures = classes.exposures & (is_core & is_free & buys_core_funds)[:, None]
    # A world fund would mostly add to the class that is already held.
    fills_class = exposures & ~classes.exposures[:, ~is_missing].any(axis=1, keepdims=True)
    missing_classes = [
        BroadAssetClass(index) for index in np.flatnonzero(fills_class.any(axis=0)).tolist()
    ]
    class_shares = fills_class.any(axis=0) / max(len(missing_classes), 1)
    if not missing_classes:  # the new money keeps the mix
        fills_class = exposures & is_held[:, None]
        class_shares = fills_class.any(axis=0) * class_weights / (class_weights.sum() or 1)
    elif (home_bonds := fills_class[:, BroadAssetClass.BONDS] & classes.is_home).any():
        fills_class[:, BroadAssetClass.BONDS] = home_bonds
    # Foreign bonds are no substitute for home bonds that are missing.
    is_preferred = classes.is_core & (fills_class | ~exposures | ~is_missing).all(axis=1)
    is_default = constraints.max_weight == RebalanceConstraints.max_weight
    is_unlimited = buys_core_funds and is_default and not constraints.has_stated_max_weight
    return FundRules(
        buys_core_funds,
        is_protected,
        ~is_held & ~is_preferred & buys_core_funds,
        np.where(classes.is_core & is_unlimited, 1, constraints.max_weight),
        missing_classes,
        fills_class[:, class_shares > 0],
        class_shares[class_shares > 0],
        float(constraints.max_commodity_weight - weights @ classes.is_commodity),
    )


def build_harm_limits(
    universe: TradableUniverse,
    valuation: Valuation,
    budget: Budget,
    weights: FloatArray,
    fixed_changes: FloatArray,
) -> HarmLimits:
    """Build the limits that keep the volatility shown and the loss in the crashes from rising.

    Existing cash that is to be invested counts as new money, and so is not part of the portfolio
    before the plan. Whatever harm the user's own orders do is accepted.
    """
    scale = budget.value_before / budget.value_after
    cash_to_invest = budget.cash_to_invest / budget.value_after
    deposit = budget.deposit / budget.value_after
    rows = [row for row in valuation.valued_positions if row.has_weight]
    cash_weights = {row.key: row.weight * scale for row in rows if row.is_cash}
    invested = float(weights.sum())
    excluded = scale * math.fsum(
        row.weight
        for row in (*rows, *valuation.excluded_assets)
        if row.weight > 0 and not row.is_cash and row.ticker not in universe.index_by_ticker
    )
    cash = math.fsum(cash_weights.values()) + deposit

    def compute_total(stock_weight: float, cash_weight: float) -> float:
        """Return the divisor of `compute_usable_weights`."""
        return stock_weight + cash_weight * (stock_weight / (stock_weight + excluded or 1) or 1)

    # The divisor is concave in the money invested, so its chord errs on the safe side.
    low, high = -_MAX_ROUNDING_CASH * invested, cash_to_invest
    low_total, high_total = (compute_total(invested + x, cash - x) for x in (low, high))
    slope = (high_total - low_total) / (high - low or 1)
    fixed_total = float(fixed_changes.sum())
    crash_sum, crash_total = sum_crash_returns(valuation, universe.crash_return_by_key)
    crash_sum, crash_total = crash_sum * scale, crash_total * scale + deposit
    min_crash_return = math.nan
    if universe.crash_return_by_key and invested:
        reference_total = crash_total - cash_to_invest
        min_crash_return = min(crash_sum / reference_total, 0)  # a gain need not be kept
        if reference_total + fixed_total > _MAX_ROUNDING_CASH * invested:
            fixed_sum = crash_sum + float(fixed_changes @ universe.crash_returns)
            min_crash_return = min(min_crash_return, fixed_sum / (reference_total + fixed_total))
    return HarmLimits(
        np.array([cash_weights[key] for key in universe.foreign_cash_keys], float),
        low_total - slope * low,
        slope,
        (
            compute_total(invested, cash - cash_to_invest),
            compute_total(invested + fixed_total, cash - cash_to_invest),
        ),
        min_crash_return,
        crash_sum,
        crash_total,
    )
