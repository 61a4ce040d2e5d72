"""Construction of the `TradeProblem` for a shortlist of stocks."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stockmap.rebalancing.order_options import (
    OrderOptions,
    Segments,
    list_order_options,
    split_into_segments,
)
from stockmap.rebalancing.problem import (
    COMMODITY_ROW,
    CRASH_ROW,
    FIRST_CASH_ROW,
    FIRST_TAX_ROW,
    HARD_PENALTY,
    IDLE_CASH_PENALTY,
    NO_LIMIT,
    RISK_ROW,
    VOLATILITY_ROW,
    WEIGHT_TOLERANCE,
    DiscreteRules,
    TradeProblem,
)
from stockmap.rebalancing.trade_limits import TradeLimits
from stockmap.stats.arrays import BoolArray, FloatArray, IndexArray
from stockmap.stats.risk_measures import fill_unknown_similarities

# A fee must be repaid within a year, if bearing the portfolio's risk earns 5% a year.
RISK_PER_MONEY = 1 / 0.05
# Decides between equal plans: for sheltered sales, and for the account that has the stock.
_TIE_BREAK_COST = 1e-4
# The figures shown come from single-precision correlations.
_FIGURE_TOLERANCE = 1e-7
_SIMILARITY_TOLERANCE = 1e-5
# Outweighs any gain in risk, but yields to the need to invest the money.
ASSET_CLASS_PENALTY = 5
# Each asset class gets at least this fraction of its share of the new money.
_MIN_CLASS_SHARE = 0.8


class TaxGoal(NamedTuple):
    """The role of tax in a problem.

    Attributes:
        price: The cost of a unit of tax, in units of risk.
        max_tax: The limit on all tax, as a fraction of the portfolio. Without one, only the tax on
            gains has a price, since that on transactions already counts as a cost of trading.
        max_risk: The limit on the objective's measure of risk.
        max_volatility: A further limit on the volatility shown.
        risk_margin: How far below `max_risk` the relaxation stays, to leave room for rounding.
        volatility_margin: The same for `max_volatility`.
        credits_losses: Whether losses count as offsetting gains.
    """

    price: float
    max_tax: float = NO_LIMIT
    max_risk: float = math.inf
    max_volatility: float = math.inf
    risk_margin: float = 0
    volatility_margin: float = 0
    credits_losses: bool = True


@dataclass(frozen=True, eq=False)
class Formulation:
    """The parts of the problem that do not depend on tax.

    Attributes:
        limits: What may be traded.
        stocks: The shortlist, which includes every holding, in ascending order.
        may_buy: The mask of those of `stocks` for which purchases are considered.
        covariance: The estimate for `stocks`, scaled so that the risk before trading is 1.
        risk_coefficients: The coefficients of all stocks in the denominator of the risk.
        prevents_harm: Whether the figures that the user sees must not get worse.
    """

    limits: TradeLimits
    stocks: IndexArray
    may_buy: BoolArray
    covariance: FloatArray
    risk_coefficients: FloatArray
    prevents_harm: bool

    @cached_property
    def options(self) -> OrderOptions:
        """The possible orders."""
        return list_order_options(self.limits, self.stocks[self.may_buy])

    @cached_property
    def order_stocks(self) -> IndexArray:
        """Each order's index in `stocks`."""
        return np.searchsorted(self.stocks, self.options.stocks)

    def compute_weights(self, sizes: FloatArray) -> FloatArray:
        """Return the weights of `stocks` after orders of `sizes`."""
        changes = np.bincount(self.order_stocks, self.options.signs * sizes, len(self.stocks))
        weights: FloatArray = self.limits.weights[self.stocks] + changes
        return weights

    def compute_risk(self, weights: FloatArray) -> float:
        """Return the objective's measure of risk for the `weights` of `stocks`."""
        total = float(self.risk_coefficients[self.stocks] @ weights)
        return math.sqrt(weights @ self.covariance @ weights) / total

    def compute_volatility(self, weights: FloatArray) -> float:
        """Return the volatility that is shown for the `weights` of `stocks` after a plan."""
        harm = self.limits.harm_limits
        change = float(weights.sum() - self.limits.weights.sum())
        return self._compute_shown_norm(weights) / (harm.total + harm.total_slope * change)

    @cached_property
    def reference_volatility(self) -> float:
        """The volatility before the plan, or with the user's own orders if that is higher."""
        limits = self.limits
        states = limits.weights, limits.weights + limits.fixed_changes
        volatilities = [
            self._compute_shown_norm(weights[self.stocks]) / total
            for weights, total in zip(states, limits.harm_limits.reference_totals, strict=True)
            if weights.sum() > WEIGHT_TOLERANCE and total > 0
        ]
        return max(volatilities) if volatilities and limits.weights.any() else math.inf

    def build_problem(self, tax_goal: TaxGoal | None) -> tuple[TradeProblem, DiscreteRules]:
        """Build the problem, which is blind to the tax on gains if `tax_goal` is None."""
        limits, options = self.limits, self.options
        segments = split_into_segments(limits, options, tax_goal is not None)
        rows = _Rows(options.signs[segments.orders], FIRST_CASH_ROW)
        self._add_cash_rows(rows, segments)
        self._set_harm_rows(rows, segments, tax_goal or TaxGoal(0))
        if tax_goal:
            self._set_tax_rows(rows, segments, tax_goal)
        self._add_fund_rows(rows, options.stocks[segments.orders])
        rules = self._add_stock_rows(rows, self.order_stocks[segments.orders])

        is_sale = options.signs < 0
        is_second_choice = np.where(
            is_sale, ~limits.accounts.is_sheltered[options.accounts], options.holdings < 0
        )
        order_costs = limits.constraints.min_benefit * is_sale + _TIE_BREAK_COST * is_second_choice
        costs = order_costs[segments.orders] + RISK_PER_MONEY * segments.transaction_rates
        tax_goal = tax_goal or TaxGoal(0)
        fee = limits.constraints.fee / limits.budget.value_after
        shown_covariance, cash_covariances, cash_variance = self._shown_terms
        matrix, row_limits, tolerances, excess_penalties, slack_penalties, fee_rates = rows.build()
        problem = TradeProblem(
            weights=limits.weights[self.stocks],
            covariance=self.covariance,
            risk_coefficients=self.risk_coefficients[self.stocks],
            shown_covariance=shown_covariance,
            cash_covariances=cash_covariances,
            cash_variance=cash_variance,
            segment_stocks=np.append(self.order_stocks[segments.orders], 0),
            segment_signs=np.append(rows.signs, 0),
            segment_starts=np.append(segments.starts, 0),
            segment_sizes=np.append(segments.sizes, tax_goal.max_tax),
            segment_costs=np.append(costs, tax_goal.price),
            order_offsets=np.searchsorted(segments.orders, np.arange(len(is_sale) + 1)),
            order_cash_rows=FIRST_CASH_ROW + options.accounts,
            min_sizes=options.min_sizes,
            steps=options.steps,
            max_partial_sizes=options.max_partial_sizes,
            max_sizes=options.max_sizes,
            rows=matrix,
            limits=row_limits,
            tolerances=tolerances,
            excess_penalties=excess_penalties,
            slack_penalties=slack_penalties,
            row_fees=fee * fee_rates,
            fee=fee,
            fee_cost=RISK_PER_MONEY * fee,
        )
        return problem, rules

    @cached_property
    def _shown_terms(self) -> tuple[FloatArray, FloatArray, float]:
        """The stocks' covariances, those with the foreign cash, and the variance of that cash."""
        cash, count = self.limits.harm_limits.foreign_cash, len(self.stocks)
        rows = np.append(self.stocks, len(self.limits.weights) + np.arange(len(cash)))
        matrix = self.limits.universe.shown_covariance.compute_matrix(rows)
        products = matrix[:, count:] @ cash
        stock_matrix = np.ascontiguousarray(matrix[:count, :count])
        return stock_matrix, products[:count], float(products[count:] @ cash)

    @cached_property
    def _conflicts(self) -> BoolArray:
        """The `(n_stocks, n_stocks)` mask of new stocks that may not both be bought."""
        limits, universe = self.limits, self.limits.universe
        indices = np.flatnonzero(limits.weights[self.stocks] == 0)
        stocks = self.stocks[indices]
        is_conflict = universe.covariance.detect_duplicates(stocks, stocks)
        if (limit := limits.constraints.max_purchase_similarity) < 1:
            similarities = universe.similarities.compute_block(stocks, stocks)
            is_conflict |= fill_unknown_similarities(similarities) >= limit - _SIMILARITY_TOLERANCE
        is_fixed = limits.fixed_changes[stocks] > 0
        is_conflict = (is_conflict | is_conflict.T) & ~np.outer(is_fixed, is_fixed)
        np.fill_diagonal(is_conflict, False)
        conflicts = np.zeros((len(self.stocks), len(self.stocks)), bool)
        conflicts[np.ix_(indices, indices)] = is_conflict
        return conflicts

    def _compute_shown_norm(self, weights: FloatArray) -> float:
        covariance, cash_covariances, cash_variance = self._shown_terms
        variance = weights @ (covariance @ weights + 2 * cash_covariances) + cash_variance
        return math.sqrt(max(float(variance), 0))

    def _add_cash_rows(self, rows: _Rows, segments: Segments) -> None:
        """Add each account's cash flow, and the limit on sales."""
        cash = self.limits.accounts.cash
        in_account = self.options.accounts[segments.orders] == np.arange(len(cash))[:, None]
        flows = in_account * (rows.signs + segments.transaction_rates)
        rows.add(flows, cash, slack_penalty=IDLE_CASH_PENALTY)
        rows.add((rows.signs < 0)[None], self.limits.max_sales)

    def _set_harm_rows(self, rows: _Rows, segments: Segments, goal: TaxGoal) -> None:
        limits, stocks = self.limits, self.options.stocks[segments.orders]
        harm, max_volatility, min_benefit = limits.harm_limits, goal.max_volatility, 0.0
        # The limit of a tax goal derives from a plan that has already proved its worth.
        if self.prevents_harm and max_volatility == math.inf:
            max_volatility, min_benefit = self.reference_volatility, limits.constraints.min_benefit
        if max_volatility < math.inf:
            # Sales must repay their cost in the volatility shown too. That volatility thus falls
            # with every plan, so that repeated plans come to an end.
            costs = (
                min_benefit * harm.total * ((rows.signs < 0) & (limits.fixed_changes[stocks] == 0))
            )
            slopes = costs + segments.transaction_rates - harm.total_slope * rows.signs
            margin = _FIGURE_TOLERANCE + goal.volatility_margin * harm.total
            limit = max_volatility * harm.total - margin - _FIGURE_TOLERANCE
            rows.set(VOLATILITY_ROW, max_volatility * slopes, limit, margin, max_volatility)
        if self.prevents_harm and not math.isnan(min_return := harm.min_crash_return):
            returns = limits.universe.crash_returns[stocks]
            slopes = -returns * rows.signs - min_return * segments.transaction_rates
            limit = harm.crash_sum - min_return * harm.crash_total - 2 * _FIGURE_TOLERANCE
            rows.set(CRASH_ROW, slopes, limit, _FIGURE_TOLERANCE, -min_return)

    def _set_tax_rows(self, rows: _Rows, segments: Segments, goal: TaxGoal) -> None:
        credit = self.limits.tax_model.tax_credit / self.limits.budget.value_after
        transaction_rates = segments.transaction_rates * (goal.max_tax < NO_LIMIT)
        gain_rates = np.maximum(segments.gain_rates, -np.inf if goal.credits_losses else 0)
        rows.set(FIRST_TAX_ROW, transaction_rates, 0)
        rows.set(FIRST_TAX_ROW + 1, transaction_rates + gain_rates, credit)
        rows.set(FIRST_TAX_ROW + 2, transaction_rates + segments.netted_rates, credit)
        if goal.max_risk < math.inf:
            coefficients = goal.max_risk * self.risk_coefficients
            slopes = -coefficients[self.options.stocks[segments.orders]] * rows.signs
            margin = goal.risk_margin * float(self.risk_coefficients @ self.limits.weights)
            limit = float(coefficients @ self.limits.weights) - margin
            rows.set(RISK_ROW, slopes, limit, margin + _FIGURE_TOLERANCE)

    def _add_fund_rows(self, rows: _Rows, segment_stocks: IndexArray) -> None:
        limits, rules = self.limits, self.limits.fund_rules
        is_commodity = limits.universe.fund_classes.is_commodity
        # Commodities that are over the limit need not be sold, but may not be added to.
        fixed_weight = float(limits.fixed_changes @ is_commodity)
        is_counted = (is_commodity & (limits.fixed_changes == 0))[segment_stocks]
        capacity = rules.commodity_capacity - fixed_weight
        is_counted &= (rows.signs > 0) | (capacity > 0)
        rows.set(COMMODITY_ROW, is_counted * rows.signs, max(capacity, 0))

        is_narrow = rules.is_too_narrow & (limits.fixed_changes == 0)
        rows.add(is_narrow[None, segment_stocks], 0, ASSET_CLASS_PENALTY)
        new_money = limits.accounts.cash.sum() - np.maximum(limits.fixed_changes, 0).sum()
        if len(rules.class_shares) and new_money > 0:
            fills_class = rules.fills_class[segment_stocks].T
            class_money = _MIN_CLASS_SHARE * new_money * rules.class_shares
            rows.add(-rows.signs * fills_class, -class_money, ASSET_CLASS_PENALTY)
            # Sales pay for all other purchases.
            is_other = ~fills_class.any(axis=0) & (limits.fixed_changes[segment_stocks] <= 0)
            rows.add((rows.signs * is_other)[None], 0, ASSET_CLASS_PENALTY)

    def _add_stock_rows(self, rows: _Rows, segment_stocks: IndexArray) -> DiscreteRules:
        """Add the rows that sum a stock's orders over the accounts."""
        limits, stocks = self.limits, self.stocks
        fixed_changes = limits.fixed_changes[stocks]
        fixed = np.flatnonzero(fixed_changes)
        changes = (segment_stocks == fixed[:, None]) * rows.signs
        rows.add(changes, fixed_changes[fixed])
        rows.add(-changes, -fixed_changes[fixed])

        is_purchase = rows.signs > 0
        order_counts = np.bincount(segment_stocks[is_purchase], minlength=len(stocks))
        small_weight = limits.constraints.small_position_weight
        is_capped = limits.is_capped[stocks] & (order_counts > 0) & (limits.purchase_cap < 1)
        max_purchases = limits.max_purchases[stocks]
        max_purchases[is_capped] = limits.max_capped_purchases[stocks[is_capped]]
        max_spend = limits.accounts.cash.sum() + limits.max_sales
        is_summed = (order_counts > 1) & (max_purchases < max_spend) & (fixed_changes == 0)
        is_capped &= max_purchases > small_weight
        summed, capped = np.flatnonzero(is_summed & ~is_capped), np.flatnonzero(is_capped)
        rows.add((segment_stocks == summed[:, None]) & is_purchase, max_purchases[summed])
        purchases = segment_stocks == capped[:, None]
        return DiscreteRules(
            is_new=limits.weights[stocks] == 0,
            is_fixed=fixed_changes != 0,
            max_new_positions=limits.constraints.max_new_positions,
            conflicts=self._conflicts,
            capped_stocks=capped,
            purchase_cap=limits.purchase_cap,
            small_weight=small_weight,
            weight_cap_rows=rows.add(purchases, max_purchases[capped]),
            fraction_cap_rows=rows.add(purchases - limits.purchase_cap * is_purchase, NO_LIMIT),
        )


class _Rows:
    """The rows of a problem under construction. The first `fixed_count` have fixed indices."""

    def __init__(self, signs: FloatArray, fixed_count: int) -> None:
        self.signs = signs
        self._blocks: list[FloatArray | BoolArray] = []
        self._settings: list[FloatArray] = []
        self.add(np.zeros((fixed_count, len(signs))), NO_LIMIT)

    def add(
        self,
        block: FloatArray | BoolArray,
        limits: FloatArray | float,
        excess_penalty: float = HARD_PENALTY,
        slack_penalty: float = 0,
    ) -> IndexArray:
        """Append the rows of `block`, and return their indices."""
        first_row = sum(map(len, self._blocks))
        settings = np.empty((len(block), 5))
        settings[:] = 0, 2 * WEIGHT_TOLERANCE, excess_penalty, slack_penalty, 0
        settings[:, 0] = limits
        self._blocks.append(block)
        self._settings.append(settings)
        return first_row + np.arange(len(block))

    def set(
        self,
        row: int,
        slopes: FloatArray,
        limit: float,
        tolerance: float = 2 * WEIGHT_TOLERANCE,
        fee_rate: float = 0,
    ) -> None:
        """Define one of the first rows. Each unit of money paid in fees adds `fee_rate` to it."""
        self._blocks[0][row] = slopes
        self._settings[0][row] = limit, tolerance, HARD_PENALTY, 0, fee_rate

    def build(self) -> tuple[FloatArray, ...]:
        """Return the matrix with the tax's column, and then an array for each setting."""
        settings = np.concatenate(self._settings).T.copy()
        matrix = np.zeros((settings.shape[1], len(self.signs) + 1))
        np.concatenate(self._blocks, out=matrix[:, :-1])
        matrix[FIRST_TAX_ROW:CRASH_ROW, -1] = -1
        return matrix, *settings
