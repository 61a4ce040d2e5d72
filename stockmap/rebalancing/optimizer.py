"""Selection of a plan's orders: the shortlist, the tax-blind optimum and the trade-off with tax."""

import math
from itertools import count

import numpy as np

from stockmap.rebalancing.allocation import Solution, build_account_orders
from stockmap.rebalancing.formulation import ASSET_CLASS_PENALTY, Formulation, TaxGoal
from stockmap.rebalancing.problem import (
    COMMODITY_ROW,
    CRASH_ROW,
    NO_LIMIT,
    VOLATILITY_ROW,
    WEIGHT_TOLERANCE,
)
from stockmap.rebalancing.search import Search
from stockmap.rebalancing.trade_limits import TradeLimits
from stockmap.stats.arrays import FloatArray
from stockmap.utils.threads import limit_blas_threads

# The default plan keeps these fractions of what the tax-blind plan gains in the objective, and in
# the volatility shown.
RETAINED_IMPROVEMENT = 0.9
_RETAINED_VOLATILITY_REDUCTION = 0.855
_ROUNDING_MARGIN = 0.005  # a further fraction, which rounding to lots may use up
# Prices of tax in units of risk. The first makes tax the objective, and the second breaks ties.
_DOMINANT_TAX_PRICE = 500
_NEGLIGIBLE_TAX_PRICE = 0.01
# A plan that only rebalances must bring the benefit that selling this much would require.
_FIXED_COST_SALES = 0.08
_NEW_BATCH_SIZE = 24
_HELD_BATCH_SIZE = 12
_MAX_TAX_CORRECTIONS = 4


class Optimizer:
    """Finds the orders that `limits` allow.

    Args:
        limits: What may be traded.
        prevents_harm: Whether the figures that the user sees must not get worse.

    Attributes:
        formulation: The problem for the shortlist of stocks.
        cash_price: The penalty per unit of idle cash, which exceeds any gain from leaving it idle.
    """

    @limit_blas_threads()  # thread start-up outweighs the work on matrices this small
    def __init__(self, limits: TradeLimits, prevents_harm: bool) -> None:
        self._limits = limits
        covariance = limits.universe.covariance
        weights = limits.weights if limits.weights.any() else np.ones(len(limits.weights))
        self._start_weights = weights / weights.sum()
        coefficients = compute_risk_coefficients(limits)
        self._coefficients = coefficients / (coefficients @ self._start_weights)
        products = covariance.compute_cov_with_portfolio(self._start_weights)
        self._variance = float(products @ self._start_weights)
        gradients = products / self._variance - self._coefficients
        invested = limits.weights.sum() + limits.accounts.cash.sum()
        is_traded = (limits.weights > 0) | (limits.max_purchases > 0)
        self.cash_price = 0.5 + np.abs(gradients[is_traded]).max(initial=0) / (invested or 1)
        if limits.fund_rules.prefers_core_funds:  # a purchase may incur two of these penalties
            self.cash_price += 2 * ASSET_CLASS_PENALTY
        self.formulation, self._blind_search = self._select_shortlist(gradients, prevents_harm)

    @limit_blas_threads()
    def find_solution(self) -> Solution | None:
        """Return the best orders, or None if the user's own orders cannot be satisfied."""
        max_tax, tax_model = self._limits.constraints.max_tax, self._limits.tax_model
        if not (blind := self._find_best(self._blind_search)):
            return None
        if max_tax is not None:
            is_within = blind.estimate.upper_bound <= max_tax
            return blind if is_within else self._find_best_within_tax(max_tax)
        return self._find_cheapest(blind) if tax_model.has_known_tax and blind.gains_tax else blind

    def _select_shortlist(
        self, gradients: FloatArray, prevents_harm: bool
    ) -> tuple[Formulation, Search]:
        """Add purchases by reduced cost (column generation), until a batch receives no weight."""
        limits, universe = self._limits, self._limits.universe
        is_held = limits.weights > 0
        # A stock whose lot exceeds its cap would displace a feasible one from its batch.
        is_candidate = limits.max_purchases > 0
        is_candidate &= limits.max_capped_purchases >= limits.lot_minimums - WEIGHT_TOLERANCE
        is_candidate &= is_held | (limits.constraints.max_new_positions > 0)
        is_listed = limits.fixed_changes > 0
        is_restricted = limits.accounts.is_restricted[limits.holdings.accounts]
        is_listed[limits.holdings.stocks[is_restricted]] = True
        if limits.fund_rules.prefers_core_funds:
            is_listed |= is_candidate & ~limits.fund_rules.is_too_narrow
        is_listed[0] |= not (is_held | is_listed | is_candidate).any()  # the kernels need a stock
        for round_index in count():
            outside = np.flatnonzero(is_candidate & ~is_listed)
            outside = outside[np.argsort(gradients[outside], kind="stable")]
            # Holdings have their own batch, since they do not count towards the new stocks.
            added = np.append(
                outside[~is_held[outside]][:_NEW_BATCH_SIZE],
                outside[is_held[outside]][:_HELD_BATCH_SIZE],
            )
            is_listed[added] = True
            stocks = np.flatnonzero(is_held | is_listed)
            covariance = universe.covariance.compute_matrix(stocks) / self._variance
            formulation = Formulation(
                limits, stocks, is_listed[stocks], covariance, self._coefficients, prevents_harm
            )
            search = Search(*formulation.build_problem(None), self.cash_price)
            weights = np.zeros(len(is_listed))
            weights[stocks] = formulation.compute_weights(search.root.sizes)
            is_used = ((weights - limits.weights)[added] > WEIGHT_TOLERANCE).any()
            if len(added) == len(outside) or (round_index and not is_used):
                break
            if weights.any():
                gradients = self._compute_reduced_costs(weights, search.root.multipliers)
        return formulation, search

    def _compute_reduced_costs(self, weights: FloatArray, multipliers: FloatArray) -> FloatArray:
        """Return the cost of buying each stock. The estimate stands in for the shown covariance."""
        universe = self._limits.universe
        products = universe.covariance.compute_cov_with_portfolio(weights)
        norm, total = math.sqrt(products @ weights), self._coefficients @ weights
        risk = norm / total / math.sqrt(self._variance)
        costs: FloatArray = (
            risk * (products / norm**2 - self._coefficients / total)
            + multipliers[VOLATILITY_ROW] * products / norm
            - multipliers[CRASH_ROW] * universe.crash_returns
            + multipliers[COMMODITY_ROW] * universe.fund_classes.is_commodity
        )
        return costs

    def _find_best(self, search: Search) -> Solution | None:
        """Return the best orders, which are none at all if none beat doing nothing."""
        limits = self._limits
        if limits.fixed_changes.any():
            sizes = search.find_best_sizes()
            return None if sizes is None else self._build_solution(sizes)
        has_new_money = limits.accounts.cash.any()
        if (sizes := search.find_best_sizes(NO_LIMIT if has_new_money else 1)) is not None:
            solution = self._build_solution(sizes)
            if has_new_money or solution.is_noticeable or not self.formulation.prevents_harm:
                return solution
        return self._build_solution(None)

    def _find_cheapest(self, blind: Solution) -> Solution:
        """Return the orders with the least tax that keep most of the improvement of `blind`."""
        formulation = self.formulation
        weights = formulation.compute_weights(blind.sizes)
        if not weights.sum() > WEIGHT_TOLERANCE:
            return blind
        blind_risk = formulation.compute_risk(weights)
        goal = TaxGoal(
            _DOMINANT_TAX_PRICE,
            max_risk=self._compute_max_risk(blind_risk),
            risk_margin=_ROUNDING_MARGIN * abs(1 - blind_risk),
        )
        volatility = formulation.reference_volatility
        if 0 < (reduction := volatility - formulation.compute_volatility(weights)) < math.inf:
            goal = goal._replace(
                max_volatility=volatility - _RETAINED_VOLATILITY_REDUCTION * reduction,
                volatility_margin=_ROUNDING_MARGIN * reduction,
            )
        sizes = self._create_search(goal).find_best_sizes()
        cheapest = blind if sizes is None else self._build_solution(sizes)
        return cheapest if cheapest.gains_tax < blind.gains_tax else blind

    def _compute_max_risk(self, blind_risk: float) -> float:
        """Return the risk that keeps `RETAINED_IMPROVEMENT` of the change from 1."""
        if blind_risk < 1 and self._limits.objective == "similarity":
            # The number of bets is the inverse square of the risk.
            return 1 / math.sqrt(1 + RETAINED_IMPROVEMENT * (blind_risk**-2 - 1))
        return blind_risk + (1 - RETAINED_IMPROVEMENT) * abs(1 - blind_risk)

    def _find_best_within_tax(self, max_tax: float) -> Solution | None:
        """Return the best orders whose exact tax is at most `max_tax`.

        The rows understate the tax where losses offset only some gains. The limit is then lowered
        by the difference and the problem is solved again, the last time without any offset.
        """
        value = self._limits.budget.value_after
        limit = max_tax / value
        for attempt in range(_MAX_TAX_CORRECTIONS + 1):
            goal = TaxGoal(
                _NEGLIGIBLE_TAX_PRICE, limit, credits_losses=attempt < _MAX_TAX_CORRECTIONS
            )
            if not (solution := self._find_best(self._create_search(goal))):
                return None
            excess = (solution.estimate.upper_bound - max_tax) / value
            if excess <= 4 * WEIGHT_TOLERANCE:
                return solution
            is_last = attempt == _MAX_TAX_CORRECTIONS - 1
            limit = max_tax / value if is_last else limit - 2**attempt * excess
        return None if self._limits.fixed_changes.any() else self._build_solution(None)

    def _create_search(self, goal: TaxGoal) -> Search:
        return Search(*self.formulation.build_problem(goal), self.cash_price)

    def _build_solution(self, sizes: FloatArray | None) -> Solution:
        """Return the solution with `sizes`, or with no orders if that is None."""
        limits, formulation = self._limits, self.formulation
        sizes = np.zeros(len(formulation.order_stocks)) if sizes is None else sizes
        orders = build_account_orders(limits, formulation.options, sizes)
        min_reduction = limits.constraints.min_benefit * min(limits.max_sales, _FIXED_COST_SALES)
        weights = formulation.compute_weights(sizes)
        is_noticeable = bool(weights.sum() > WEIGHT_TOLERANCE) and (
            formulation.compute_volatility(weights)
            <= (1 - min_reduction) * formulation.reference_volatility
        )
        estimate = limits.tax_model.estimate([part.tax_order for part in orders])
        return Solution(sizes, orders, estimate, is_noticeable)


def compute_risk_coefficients(limits: TradeLimits) -> FloatArray:
    """Return the `(n_stocks,)` coefficients of the denominator of the risk.

    They are 1 for the "volatility" objective, so that cash does not count as a reduction, and
    otherwise the volatilities of the diversification ratio. That ratio favours the most volatile
    stocks, so a new stock's is capped at the holdings' mean, while its variance counts in full.
    """
    volatilities, weights = limits.universe.covariance.volatilities, limits.weights
    if limits.objective == "volatility":
        return np.ones(len(weights))
    mean = np.average(volatilities, weights=weights) if weights.any() else np.median(volatilities)
    return np.where(weights > 0, volatilities, np.minimum(volatilities, mean))
