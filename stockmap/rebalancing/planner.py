"""Creation of rebalancing plans, and of the curves of risk against the amount traded and tax."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.model.board_lots import get_board_lots, require_board_lots
from stockmap.model.constraints import FRACTIONAL_LOT_SIZE, RebalanceConstraints, SweepParameter
from stockmap.model.messages.order_codes import OrderCode
from stockmap.model.money import get_major_currency
from stockmap.model.progress import Progress
from stockmap.model.reference_data import ReferenceData
from stockmap.model.settings import SuggestionOptions
from stockmap.portfolio.valuation import Valuation
from stockmap.rebalancing.allocation import AccountOrder, Solution, add_taxes
from stockmap.rebalancing.binding_constraints import describe_binding_constraints
from stockmap.rebalancing.constraints import Budget
from stockmap.rebalancing.order_rationale import explain_class_purchases
from stockmap.rebalancing.orders import sum_held_weights
from stockmap.rebalancing.plan import Plan
from stockmap.rebalancing.tradable_universe import (
    PlanInputs,
    find_quotes,
)
from stockmap.rebalancing.trade_limits import TradeLimits, build_trade_limits
from stockmap.suggestions.suggest import compute_holding_weights
from stockmap.tax.tax_model import get_tax_model
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr

RISK_CURVE_POINT_COUNT = 11
# If a plan invests at most this fraction of the new money, one board lot may exceed `purchase_cap`.
_MIN_INVESTED_FRACTION = 0.5


def create_plan(
    dataset: ReturnsDataset,
    valuation: Valuation,
    constraints: RebalanceConstraints,
    options: SuggestionOptions,
    reference_data: ReferenceData | None = None,
    history_end: pd.Timestamp | None = None,
) -> Plan:
    """Optimize the orders for `valuation`. `PlanInputs` describes the other arguments.

    Raises:
        InputError: If no holding or candidate is usable, or the fixed orders are infeasible.
        TaxProfileError: If the tax rules matter and are unknown.
        BoardLotError: If an order needs a board lot that is unknown.
    """
    dataset = dataset.unfiltered
    options = replace(  # only the filters apply
        options,
        objective=SuggestionOptions.objective,
        count=SuggestionOptions.count,
        weight=SuggestionOptions.weight,
        locked_tickers=(),
        ignores_holdings=False,
    )
    if valuation.require_valid().is_empty:
        valuation = _build_empty_valuation(dataset, valuation)
    inputs = PlanInputs(dataset, valuation, options, reference_data or ReferenceData(), history_end)
    return _create_plan(inputs, constraints)


def _create_plan(inputs: PlanInputs, constraints: RebalanceConstraints) -> Plan:
    dataset, valuation = inputs.dataset, inputs.valuation
    constraints = _resolve_constraint_tickers(dataset, constraints)
    _require_no_short_purchases(dataset, valuation, constraints)
    budget = Budget.from_valuation(valuation, constraints)
    if not budget.value_after > 0:
        compute_holding_weights(dataset, valuation)  # raises InputError if no holding is usable
        return Plan(inputs, constraints, budget, messages=(OrderCode.BUDGET_REQUIRED(),))
    limits = build_trade_limits(inputs, constraints)
    universe = limits.universe
    if not (solution := _find_solution(limits)):
        raise _build_fixed_order_error(inputs, limits)
    estimate = solution.estimate
    orders = add_taxes(solution.orders, estimate)
    needs_lot = universe.build_mask(o.order.ticker for o in orders if not o.order.closes_position)
    needs_lot &= limits.has_unknown_lot & (limits.fixed_changes == 0)
    require_board_lots(dataset.universe, universe.select_tickers(needs_lot))

    tax_model, fund_rules = limits.tax_model, limits.fund_rules
    plan = Plan(
        inputs,
        constraints,
        budget,
        tuple(orders),
        prefers_core_funds=fund_rules.prefers_core_funds,
        tax_profile=tax_model.profile,
        tax_notes=estimate.notes if tax_model.has_known_tax else (),
        offsetting_tickers=_find_offsetting_tickers(limits, orders, estimate.upper_bound),
        protected_funds=universe.select_tickers(fund_rules.is_protected),
        class_reasons=explain_class_purchases(limits),
        crash_return_by_key=universe.crash_return_by_key,
    )

    messages = describe_binding_constraints(
        plan, limits, lambda other: _find_solution(build_trade_limits(inputs, other))
    )
    return replace(plan, messages=tuple(messages))


def _find_solution(limits: TradeLimits) -> Solution | None:
    """Return the best orders, or None if the user's own orders cannot be paid for."""
    if not (limits.accounts.cash.any() or limits.max_sales or limits.fixed_changes.any()):
        return Solution(np.zeros(0), [], limits.tax_model.estimate([]))
    solution = _run_optimizer(limits)
    new_money = limits.accounts.cash.sum() * limits.budget.value_after
    if not solution or solution.total_bought > _MIN_INVESTED_FRACTION * new_money:
        return solution
    # A few board lots can rarely be sized so that each is within the purchase cap.
    is_capped_lot = limits.is_capped & limits.has_board_lot & (limits.max_purchases > 0)
    if limits.purchase_cap < 1 and is_capped_lot.any():
        relaxed = _run_optimizer(limits.with_single_lot_cap())
        if relaxed and relaxed.total_bought > solution.total_bought:
            return relaxed
    return solution


def _run_optimizer(limits: TradeLimits) -> Solution | None:
    from stockmap.rebalancing.optimizer import Optimizer  # imports numba, which is slow

    prevents_harm = limits.constraints.prevents_harm
    solution = Optimizer(limits, prevents_harm).find_solution()
    if not solution and prevents_harm:  # the user's own orders override the safeguard
        return Optimizer(limits, prevents_harm=False).find_solution()
    return solution


def _build_fixed_order_error(inputs: PlanInputs, limits: TradeLimits) -> InputError:
    budget, constraints = limits.budget, limits.constraints
    untaxed = replace(constraints, max_tax=None)
    if untaxed != constraints and _find_solution(build_trade_limits(inputs, untaxed)):
        return InputError(
            tr(
                "The orders that you set need more tax than the {max_tax} that you allow. "
                "Order less, or allow more.",
                max_tax=budget.format_amount(constraints.max_tax or 0),
            )
        )
    if not (cost := np.maximum(limits.fixed_changes, 0).sum() * budget.value_after):
        return InputError(tr("The sales that you set do not cover their fees. Sell more."))
    return InputError(
        tr(
            "The purchases that you set cost {cost}, more than the new money and the "
            "sales allowed can pay for. Order less, add money, or allow more to be sold.",
            cost=budget.format_amount(cost),
        )
    )


def _find_offsetting_tickers(
    limits: TradeLimits, orders: Sequence[AccountOrder], tax: float
) -> tuple[str, ...]:
    """Return each ticker that is sold at a taxable loss, and without which `tax` would rise."""
    accounts, gains = limits.accounts, defaultdict[str, float](float)
    for part in orders:
        if not accounts.is_sheltered[accounts.names.index(part.account)]:
            disallowed_loss = sum(sale.disallowed_loss for sale in part.lot_sales)
            gains[part.order.ticker] += part.realized_gain + disallowed_loss

    def estimate_tax_without(ticker: str) -> float:
        others = [part.tax_order for part in orders if part.order.ticker != ticker]
        return limits.tax_model.estimate(others).upper_bound

    return tuple(t for t, gain in gains.items() if gain < 0 and estimate_tax_without(t) > tax)


def add_default_fixed_order(plan: Plan, ticker: str) -> RebalanceConstraints:
    """Return the plan's constraints plus a fixed order of typical size for `ticker`.

    The order is a purchase, or a sale if the holding is already at `max_weight`.
    """
    constraints, budget, universe = plan.constraints, plan.budget, plan.dataset.universe
    min_size, step, share_cost = FRACTIONAL_LOT_SIZE, FRACTIONAL_LOT_SIZE, 1.0
    if budget.currency is not None:
        min_size = step = constraints.lot_size
        if constraints.lot_size == 1:
            require_board_lots(universe, [ticker])
            min_size, step = (float(sizes[0]) for sizes in get_board_lots(universe, [ticker]))
        share_cost = find_quotes(universe, plan.valuation, [ticker])[1][0]
    held_value = budget.value_before * sum_held_weights(plan.valuation)[ticker]
    capacity = constraints.max_weight * budget.value_after - held_value
    max_sales = constraints.max_sell_fraction * budget.value_before
    side = -1 if held_value and capacity < min_size * share_cost else 1
    tradable_amount = max_sales + (budget.cash_to_invest if side > 0 else 0)
    amount = min(
        tradable_amount / (constraints.max_new_positions + 1), capacity if side > 0 else held_value
    )
    # At least one lot, so that the InputError names the violated constraint.
    size = min_size + max(float(np.nan_to_num(amount / share_cost)) - min_size, 0) // step * step
    constraints = constraints.with_fixed_order(ticker, round(side * size, 9))
    return _create_plan(plan.inputs, constraints).constraints


def require_held_tickers(
    dataset: ReturnsDataset, valuation: Valuation, tickers: Sequence[str], keyword: str
) -> None:
    """Raise InputError if one of `tickers`, the value of `keyword`, is not held.

    A mistyped ticker would otherwise leave the intended holding unaffected.
    """
    held_tickers = {*valuation.tickers, *valuation.portfolio.tickers}
    resolved_tickers = dataset.resolve_tickers([*tickers])
    if unknown := [t for t in tickers if not {t, resolved_tickers.get(t)} & held_tickers]:
        raise InputError(
            tr("Cannot keep {tickers}: not in the portfolio.", tickers=unknown)
            if keyword == "keep"
            else tr("Cannot release {tickers}: not in the portfolio.", tickers=unknown)
        )


def _require_no_short_purchases(
    dataset: ReturnsDataset, valuation: Valuation, constraints: RebalanceConstraints
) -> None:
    for ticker in dataset.resolve_tickers(valuation.short_tickers).values():
        if constraints.fixed_orders.get(ticker, 0) > 0:
            raise InputError(
                tr(
                    "You set a purchase of {ticker}, which you hold short. Remove that order.",
                    ticker=ticker,
                )
            )


def _build_empty_valuation(dataset: ReturnsDataset, valuation: Valuation) -> Valuation:
    """Build a zero-value valuation in the currency of the cash to invest."""
    currencies = dataset.universe.currencies
    currency = valuation.portfolio.currency or get_major_currency(dataset.settings.currency or "")
    if valuation.scope.account_records:
        currency = currency or valuation.scope.account_currency
    if not currency and len(currencies) > 1:
        raise InputError(
            tr(
                "This list is priced in {currencies}. Choose the currency of the map, or add "
                "the money to the portfolio as cash.",
                currencies=sorted(currencies),
            )
        )
    currency = currency or next(iter(currencies), "")
    rates = tuple(
        rate
        for rate, _ in valuation.fx_history.find_nearest_rates(dataset.universe.prices.index[-1])
    )
    return replace(
        valuation, currency=currency, value_currency=currency, total_value=0, rates=rates
    )


def _resolve_constraint_tickers(
    dataset: ReturnsDataset, constraints: RebalanceConstraints
) -> RebalanceConstraints:
    """Resolve tickers to the universe's form. Those of nonzero orders must be in `dataset`."""
    resolved_tickers = dataset.resolve_tickers(
        [*constraints.no_sell, *constraints.released_funds, *constraints.fixed_orders]
    )
    dataset.get_rows([ticker for ticker, size in constraints.fixed_orders.items() if size])
    fixed_orders = {
        resolved_tickers.get(ticker, ticker): size
        for ticker, size in constraints.fixed_orders.items()
    }
    return replace(
        constraints,
        no_sell=tuple(resolved_tickers.get(ticker, ticker) for ticker in constraints.no_sell),
        released_funds=tuple(resolved_tickers.get(t, t) for t in constraints.released_funds),
        fixed_orders=fixed_orders,
    )


def compute_risk_curve(
    plan: Plan, parameter: SweepParameter, max_value: float
) -> Iterator[Progress | pd.DataFrame]:
    """Compute the volatility as `parameter` of the plan's constraints goes from 0 to `max_value`.

    Yields:
        Progress, then a table indexed by `parameter` with the volatility after the `plan` and with
            its purchases left in `cash`. Infeasible points are omitted.
    """
    points = {}
    for point_index, size in enumerate(np.linspace(0, max_value, RISK_CURVE_POINT_COUNT).tolist()):
        yield Progress(tr("Planning"), point_index, RISK_CURVE_POINT_COUNT)
        with suppress(InputError):
            other = _create_plan(plan.inputs, plan.constraints.with_parameter(parameter, size))
            points[size] = other.after.volatility, other.in_cash.volatility
    yield pd.DataFrame(
        points.values(), pd.Index(points, float, name=parameter), ["plan", "cash"], float
    )


def compute_tax_curve(plan: Plan) -> Iterator[Progress | pd.DataFrame]:
    """Compute the risk as `max_tax` goes from 0 to the tax of the plan that has no limit on it.

    Yields:
        Progress, then a table indexed by `max_tax` with the `tax`, which is the worst case where
            it is unknown, and the `volatility` and `bets` after the plan. Infeasible points are
            omitted. It is empty if there is nothing to trade off.
    """
    constraints, points = plan.constraints, {}
    tax_model = get_tax_model(plan.valuation, plan.dataset.universe, constraints.tax_setting)

    def compute_point(max_tax: float) -> tuple[float, float, float]:
        other = _create_plan(plan.inputs, replace(constraints, max_tax=max_tax))
        tax = tax_model.estimate([part.tax_order for part in other.account_orders]).upper_bound
        return tax, other.after.volatility, other.after.bets

    if tax_model.has_known_tax and (last_point := compute_point(plan.budget.value_after))[0]:
        # The first units of tax buy the most, so the points are closer together there.
        limits = last_point[0] * np.linspace(0, 1, RISK_CURVE_POINT_COUNT)[:-1] ** 2
        for point_index, max_tax in enumerate(limits.tolist()):
            yield Progress(tr("Planning"), point_index, len(limits))
            with suppress(InputError):
                points[max_tax] = compute_point(max_tax)
        points[last_point[0]] = last_point
    index = pd.Index(points, float, name="max_tax")
    yield pd.DataFrame(points.values(), index, ["tax", "volatility", "bets"], float)
