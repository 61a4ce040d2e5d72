"""Messages that name the constraint that left cash unspent or prevented all orders."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from stockmap.model.constraints import FRACTIONAL_LOT_SIZE, RebalanceConstraints
from stockmap.model.messages.message import Message
from stockmap.model.messages.order_codes import OrderCode
from stockmap.model.messages.planning_codes import PlanningCode
from stockmap.model.money import Money
from stockmap.rebalancing.allocation import Solution
from stockmap.rebalancing.plan import Plan
from stockmap.rebalancing.problem import WEIGHT_TOLERANCE
from stockmap.rebalancing.trade_limits import TradeLimits

_MIN_REPORTED_CASH_FRACTION = 0.1  # fraction of the new cash plus the sale proceeds
_CAP_TOLERANCE = 100 * WEIGHT_TOLERANCE  # exceeds the tolerances of the search

type _Solver = Callable[[RebalanceConstraints], Solution | None]
# Takes changes to the constraints, and returns their solution if it buys materially more.
type _Relaxer = Callable[..., Solution | None]


def describe_binding_constraints(
    plan: Plan, limits: TradeLimits, solve: _Solver
) -> Iterator[Message]:
    """Yield warnings about untradable stocks and odd lots, then the binding constraint, if any."""
    budget, constraints, universe = plan.budget, plan.constraints, limits.universe
    if not (constraints.cash_to_invest or constraints.max_sell_fraction):
        yield OrderCode.NO_TRADING_ALLOWED()
        return
    is_untradable = (limits.weights > 0) & ~universe.get_tradable_mask(budget.currency is not None)
    if is_untradable.any():
        yield OrderCode.NO_RECENT_PRICE(tickers=universe.select_tickers(is_untradable))
    unpriced_count = np.count_nonzero(
        universe.is_allowed & universe.has_recent_price & np.isnan(universe.share_costs)
    )
    if unpriced_count and budget.currency is not None:
        code = (
            OrderCode.UNPRICED_STOCKS
            if budget.currency
            else OrderCode.UNPRICED_STOCKS_UNKNOWN_CURRENCY
        )
        yield code(stock_count=unpriced_count, currency=budget.currency)
    if odd_lot_tickers := _find_odd_lot_tickers(plan, limits):
        yield PlanningCode.FIXED_ORDER_ODD_LOT(tickers=odd_lot_tickers)
    if tickers_above_cap := _find_tickers_above_cap(plan, limits):
        yield PlanningCode.PURCHASE_CAP_EXCEEDED(tickers=tickers_above_cap)
    min_cash = _MIN_REPORTED_CASH_FRACTION * (budget.cash_to_invest + plan.total_sold)

    def try_relaxing(**changes: Any) -> Solution | None:
        relaxed = replace(constraints, **changes)
        other = solve(relaxed) if relaxed != constraints else None
        return other if other and other.total_bought > plan.total_bought + min_cash else None

    if not plan.account_orders and (message := _explain_oversized_lots(limits, try_relaxing)):
        yield message
    elif plan.cash_left > min_cash:
        yield _explain_idle_cash(plan, limits, try_relaxing)
    elif not plan.account_orders:
        yield _explain_no_orders(plan, limits, try_relaxing)


def _find_odd_lot_tickers(plan: Plan, limits: TradeLimits) -> tuple[str, ...]:
    """Return the tickers whose fixed order is neither in board lots nor a whole holding."""
    universe, tickers = limits.universe, []
    for order in (part.order for part in plan.account_orders if not part.order.closes_position):
        stock, shares = universe.index_by_ticker[order.ticker], abs(order.shares)
        minimum, step = (sizes[stock] for sizes in universe.board_lots)
        has_board_lot = minimum > 1 and plan.constraints.lot_size == 1
        if has_board_lot and (shares < minimum or (shares - minimum) % step > 0):
            tickers.append(order.ticker)
    return tuple(ticker for ticker in plan.constraints.fixed_orders if ticker in tickers)


def _find_tickers_above_cap(plan: Plan, limits: TradeLimits) -> tuple[str, ...]:
    """Return the new stocks whose purchase exceeds `purchase_cap`, as a single board lot may."""
    value = plan.budget.value_after
    cap = max(
        limits.purchase_cap * plan.total_bought, plan.constraints.small_position_weight * value
    )
    is_above_cap = limits.universe.build_mask(
        order.ticker for order in plan.ticker_orders if order.amount > cap + _CAP_TOLERANCE * value
    )
    return limits.universe.select_tickers(is_above_cap & limits.is_capped)


def _explain_oversized_lots(limits: TradeLimits, try_relaxing: _Relaxer) -> Message | None:
    """Return the limit that prevents all orders because board lots exceed it, if there is one."""
    budget, holdings, tickers = limits.budget, limits.holdings, limits.universe.tickers
    max_weights = limits.fund_rules.max_weights

    def to_amount(weight: float) -> Money | float:
        return budget.to_amount(weight * budget.value_after)

    # A holding of less than one lot can be sold in full.
    sale_sizes = np.minimum(limits.lot_minimums[holdings.stocks], holdings.weights)
    sale_sizes[~limits.is_sellable[holdings.stocks]] = np.inf
    is_possible_sale = sale_sizes <= limits.max_sales + WEIGHT_TOLERANCE
    max_proceeds = min(limits.max_sales, float(holdings.weights[is_possible_sale].sum()))
    if not (max_spend := float(limits.accounts.cash.sum()) + max_proceeds):
        if not np.isfinite(sale_sizes).any():
            return None
        stock, size = holdings.stocks[sale_sizes.argmin()], sale_sizes.min()
        if not limits.has_board_lot[stock]:
            return None
        return PlanningCode.LOT_ABOVE_SALES_LIMIT(
            max_sales=to_amount(limits.max_sales),
            ticker=tickers[stock],
            amount=to_amount(size),
            fraction=math.ceil(100 * (size - WEIGHT_TOLERANCE)) / 100,
        )

    may_buy = (limits.weights > 0) | (limits.constraints.max_new_positions > 0)
    stocks = np.flatnonzero(limits.is_buyable & may_buy & (limits.weights < max_weights))
    if not (len(stocks) and limits.has_board_lot[stocks].all()):
        return None
    costs = limits.lot_minimums[stocks]
    if costs.min() > max_spend + WEIGHT_TOLERANCE:
        return PlanningCode.LOT_ABOVE_BUDGET(
            budget=to_amount(max_spend),
            ticker=tickers[stocks[costs.argmin()]],
            cost=to_amount(float(costs.min())),
        )
    weights_after = limits.weights[stocks] + costs
    is_above_max_weight = weights_after > max_weights[stocks] + WEIGHT_TOLERANCE
    if is_above_max_weight.all():
        return PlanningCode.LOT_ABOVE_MAX_WEIGHT(
            max_weight=limits.constraints.max_weight,
            ticker=tickers[stocks[weights_after.argmin()]],
            weight=weights_after.min(),
        )
    is_restricted = limits.accounts.is_restricted.all()  # has its own message
    if is_above_max_weight.any() and not is_restricted and try_relaxing(max_weight=1):
        return PlanningCode.USEFUL_LOTS_ABOVE_MAX_WEIGHT(max_weight=limits.constraints.max_weight)
    return None


def _explain_idle_cash(plan: Plan, limits: TradeLimits, try_relaxing: _Relaxer) -> Message:
    constraints, accounts = plan.constraints, limits.accounts
    cash = plan.budget.to_amount(plan.cash_left)
    if not _has_capacity(limits):
        return OrderCode.CASH_LEFT_FILTERS(cash=cash)
    if _compute_capacity(limits) < accounts.cash.sum() + plan.total_sold / plan.budget.value_after:
        return OrderCode.CASH_LEFT_CAPACITY(
            cash=cash,
            max_new_positions=constraints.max_new_positions,
            max_weight=constraints.max_weight,
        )
    if (is_restricted := accounts.is_restricted & (accounts.cash > 0)).any():
        account = accounts.names[is_restricted.argmax()]
        return PlanningCode.CASH_LEFT_RESTRICTED(
            cash=cash, account=account, max_weight=constraints.max_weight
        )
    if try_relaxing(max_tax=None):
        return PlanningCode.CASH_LEFT_TAX(cash=cash)
    if try_relaxing(prevents_harm=False):
        return PlanningCode.CASH_LEFT_HARM(cash=cash)
    if try_relaxing(**vars(constraints.without_safeguards())):
        return PlanningCode.CASH_LEFT_SAFEGUARDS(cash=cash)
    return OrderCode.CASH_LEFT_LOT_SIZE(cash=cash)


def _explain_no_orders(plan: Plan, limits: TradeLimits, try_relaxing: _Relaxer) -> Message:
    constraints = plan.constraints
    selling_accounts = limits.holdings.accounts[limits.is_sellable[limits.holdings.stocks]]
    if not len(selling_accounts):
        if plan.protected_funds:
            code = (
                PlanningCode.NO_TRADES_CLASSES_MISSING
                if limits.fund_rules.missing_classes
                else PlanningCode.NO_TRADES_INDEX_FUNDS
            )
            return code(funds=plan.protected_funds)
        return OrderCode.NO_ORDERS_BUDGET()
    if not _has_capacity(limits):
        return OrderCode.NO_ORDERS_FILTERS()
    if not _compute_capacity(limits):
        return OrderCode.NO_ORDERS_CAPACITY(
            max_new_positions=constraints.max_new_positions, max_weight=constraints.max_weight
        )
    if not limits.max_purchases.any():
        return OrderCode.NO_ORDERS_LOT_SIZE()
    if try_relaxing(max_tax=None):
        return PlanningCode.NO_TRADES_TAX()
    if try_relaxing(fee=0):
        return PlanningCode.NO_TRADES_FEES()
    if limits.lot_steps.any() and try_relaxing(lot_size=FRACTIONAL_LOT_SIZE, min_order_value=None):
        return PlanningCode.NO_TRADES_LOT_SIZE()
    if plan.protected_funds:
        return PlanningCode.NO_TRADES_BESIDES_INDEX_FUNDS(funds=plan.protected_funds)
    if limits.accounts.is_restricted[selling_accounts].all():
        return PlanningCode.NO_TRADES_RESTRICTED(
            account=limits.accounts.names[selling_accounts[0]], max_weight=constraints.max_weight
        )
    if (harmful := try_relaxing(prevents_harm=False)) and harmful.is_noticeable:
        return PlanningCode.NO_TRADES_HARM()
    return PlanningCode.NO_TRADES_SMALL_GAIN()


def _has_capacity(limits: TradeLimits) -> bool:
    """Return whether some stock passes the filters and is below the largest weight."""
    return bool((limits.is_buyable & (limits.weights < limits.fund_rules.max_weights)).any())


def _compute_capacity(limits: TradeLimits) -> float:
    """Return what the largest weight and the number of new stocks allow to be bought."""
    constraints, is_new = limits.constraints, limits.weights == 0
    new_count = constraints.max_new_positions - np.count_nonzero(
        is_new & (limits.fixed_changes > 0)
    )
    capacities = np.maximum(limits.fund_rules.max_weights - limits.weights, 0) * limits.is_buyable
    new_capacity = np.sort(capacities[is_new])[::-1][:new_count].sum()
    fixed_purchases = np.maximum(limits.fixed_changes, 0).sum()
    return float(new_capacity + capacities[~is_new].sum() + fixed_purchases)
