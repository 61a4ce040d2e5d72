"""Walk-forward test of a plan: optimize at past dates and evaluate on the following year."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.model.constraints import RebalanceConstraints
from stockmap.model.messages.message import Message
from stockmap.model.messages.order_codes import OrderCode
from stockmap.model.position import Position
from stockmap.model.progress import Progress
from stockmap.model.settings import SuggestionOptions
from stockmap.portfolio.backtest import Backtest, backtest_buy_and_hold
from stockmap.portfolio.valuation import Valuation
from stockmap.rebalancing.orders import with_weights_only
from stockmap.rebalancing.plan import Plan
from stockmap.rebalancing.planner import create_plan
from stockmap.rebalancing.tradable_universe import compute_settlement_rate
from stockmap.stats.arrays import TRADING_DAYS_PER_YEAR
from stockmap.stats.returns import TRADING_DAYS_PER_WEEK
from stockmap.stats.risk_measures import find_max_drawdown
from stockmap.suggestions.suggest import exclude_unbuyable_tickers
from stockmap.suggestions.walk_forward import WalkForwardResult, run_folds
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr, tr_noop

METHOD_LABELS = {
    "nothing": tr_noop("Doing nothing"),
    "plan": tr_noop("The plan"),
    "cash": tr_noop("Left in cash"),
}
METRIC_LABELS = {
    "return": tr_noop("Return"),
    "volatility": tr_noop("Volatility"),
    "worst_fall": tr_noop("Max drawdown"),
}


def run_plan_walk_forward(plan: Plan) -> Iterator[Progress | WalkForwardResult]:
    """Yield progress, then the walk-forward result. Each fold starts from the current weights.

    Raises:
        InputError: If there are no holdings or orders, or no fold can be evaluated.
    """
    if not (plan.valuation.valued_positions and plan.ticker_orders):
        raise InputError(
            tr("There is nothing to check until there are holdings and a plan for them.")
        )
    valuation = _to_weight_valuation(plan.valuation)
    constraints = _to_fractional_constraints(plan)
    options = exclude_unbuyable_tickers(_exclude_unpriced_tickers(plan), plan.valuation)

    def evaluate_fold(training_dataset: ReturnsDataset, _: pd.Timestamp) -> pd.Series:
        fold_plan = create_plan(
            training_dataset,
            _build_valuation_as_of(training_dataset, valuation),
            constraints,
            options,
            plan.inputs.reference_data,
            training_dataset.end,
        )
        backtest = backtest_buy_and_hold(
            plan.dataset, fold_plan.combined_valuation, use_proxies=False
        )
        states = zip(
            METHOD_LABELS,
            (fold_plan.valuation, fold_plan.valuation_after, fold_plan.sales_only_valuation),
            strict=True,
        )
        return pd.Series(
            {
                (metric, method): value
                for method, state in states
                for metric, value in _measure_next_year(
                    backtest.with_weights_of(state), training_dataset
                ).items()
            }
        ).sort_index(level=0, sort_remaining=False)

    results, training_months, warnings = yield from run_folds(plan.dataset, evaluate_fold)
    yield WalkForwardResult(
        results,
        (*_format_summary(plan, results, training_months), *warnings),
        _format_verdict(results),
    )


def _to_weight_valuation(valuation: Valuation) -> Valuation:
    """Convert `valuation` to weights, since current prices and lots do not apply in the past."""
    valued_positions = tuple(row for row in valuation.valued_positions if abs(row.weight) > 0)
    return with_weights_only(
        replace(valuation, valued_positions=valued_positions, total_value=math.nan)
    )


def _to_fractional_constraints(plan: Plan) -> RebalanceConstraints:
    """Convert amounts to fractions, and drop nonzero fixed orders to avoid look-ahead bias.

    Tax is ignored, since today's lots and gains did not exist at those dates.
    """
    constraints = plan.constraints
    total_value = plan.budget.value_before
    exclusions = {ticker: size for ticker, size in constraints.fixed_orders.items() if not size}
    min_order_value = constraints.min_order_value
    if min_order_value:
        min_order_value = min_order_value / total_value
    return replace(
        constraints,
        cash_to_invest=constraints.cash_to_invest / total_value,
        min_order_value=min_order_value,
        fixed_orders=exclusions,
        ignores_tax=True,
        fee=constraints.fee / total_value,
    )


def _exclude_unpriced_tickers(plan: Plan) -> SuggestionOptions:
    """Exclude from every fold the tickers that `plan` cannot buy for lack of an FX rate."""
    if plan.budget.currency is None:
        return plan.suggestion_options
    universe = plan.dataset.universe
    held_tickers = {valued_position.ticker for valued_position in plan.valuation.valued_positions}
    currencies = {instrument.currency for instrument in universe.instruments.values()}
    unpriced_currencies = {
        currency
        for currency in currencies
        if math.isnan(compute_settlement_rate(currency, universe, plan.valuation))
    }
    unpriced_tickers = {
        ticker
        for ticker, instrument in universe.instruments.items()
        if instrument.currency in unpriced_currencies
    } - held_tickers
    return replace(
        plan.suggestion_options,
        excluded_tickers=plan.suggestion_options.excluded_tickers | unpriced_tickers,
    )


def _build_valuation_as_of(training_dataset: ReturnsDataset, valuation: Valuation) -> Valuation:
    """Drop the holdings that are not in `training_dataset`, and redistribute their weight."""
    stocks = [
        valued_position
        for valued_position in valuation.valued_positions
        if valued_position.position.ticker and valued_position.weight > 0
    ]
    priced_stocks = [
        valued_position
        for valued_position in stocks
        if valued_position.ticker in training_dataset.tickers
    ]
    if stocks and not priced_stocks:
        raise InputError(tr("None of the holdings had prices yet."))
    scale = sum(valued_position.weight for valued_position in stocks) / (
        sum(valued_position.weight for valued_position in priced_stocks) or 1
    )
    cash = [
        valued_position
        for valued_position in valuation.valued_positions
        if not valued_position.position.ticker
    ]
    rows = (*(replace(row, weight=row.weight * scale) for row in priced_stocks), *cash)
    holdings = (
        replace(
            row,
            position=Position(row.position.ticker, weight=row.weight, currency=row.currency),
            merged_parts=(),
        )
        for row in rows
        if not row.is_proxy
    )
    return replace(valuation, valued_positions=rows, account_positions=tuple(holdings))


def _measure_next_year(backtest: Backtest, training_dataset: ReturnsDataset) -> dict[str, float]:
    values = backtest.compute_values(
        training_dataset.end, training_dataset.end + pd.DateOffset(years=1)
    )
    lag = TRADING_DAYS_PER_WEEK if training_dataset.weekly else 1
    volatility = values.pct_change(lag).std() * np.sqrt(TRADING_DAYS_PER_YEAR / lag)
    metrics = values.iloc[-1] - 1, volatility, find_max_drawdown(values.to_numpy())[0]
    return dict(zip(METRIC_LABELS, metrics, strict=True))


def _format_verdict(results: pd.DataFrame) -> Message:
    volatility_win_count, drawdown_win_count = (
        int((results[metric, "plan"].abs() < results[metric, "nothing"].abs() - 1e-6).sum())
        for metric in ("volatility", "worst_fall")
    )
    return OrderCode.PLAN_VERDICT(
        volatility_win_count=volatility_win_count,
        drawdown_win_count=drawdown_win_count,
        year_count=len(results),
    )


def _format_summary(plan: Plan, results: pd.DataFrame, training_months: int) -> Iterator[Message]:
    first, last = results.index[0], results.index[-1]
    code = OrderCode.WALK_FORWARD_PLAN_ONE_DATE if first == last else OrderCode.WALK_FORWARD_PLAN
    yield code(first=first, last=last, training_months=training_months)
    if any(plan.constraints.fixed_orders.values()):
        yield OrderCode.FIXED_ORDERS_EXCLUDED()
