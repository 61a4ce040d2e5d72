"""Text and tables for plans and stress tests, shared by the window, the terminal and the report."""

import math
from collections.abc import Iterator

import pandas as pd

from stockmap.model.messages.backtest_codes import BacktestCode
from stockmap.model.messages.general_codes import GeneralCode
from stockmap.model.messages.holdings_codes import HoldingsCode
from stockmap.model.messages.journal_codes import JournalCode
from stockmap.model.messages.message import Message, format_sentences
from stockmap.model.messages.order_codes import OrderCode
from stockmap.model.messages.planning_codes import PlanningCode
from stockmap.model.messages.report_codes import ReportCode
from stockmap.model.money import Money
from stockmap.model.settings import SuggestionOptions
from stockmap.portfolio.stress_test import HOLDINGS_LABEL, PLAN_LABEL, StressTestResult
from stockmap.rebalancing.orders import Order
from stockmap.rebalancing.plan import Plan
from stockmap.rebalancing.walk_forward import METHOD_LABELS, METRIC_LABELS
from stockmap.suggestions.walk_forward import WalkForwardResult
from stockmap.utils.formatting import format_number, format_price, get_unknown_text
from stockmap.utils.translation import tr, tr_noop

NOW_LABEL = tr_noop("Now")
WITH_PLAN_LABEL = tr_noop("With the plan")
IN_CASH_LABEL = tr_noop("Left in cash")
IN_CASH_HELP = tr_noop("The same sales and new money, with nothing bought.")
CRASH_LOSS_LABEL = tr_noop("Loss in crashes")
CRASH_LOSS_HELP = tr_noop(
    "The mean return of these weights in the market's worst drawdowns, from peak to trough."
)


def format_totals(plan: Plan) -> str:
    """Format the totals sold, bought and left in cash; empty if there are no orders."""
    if not plan.ticker_orders:
        return ""
    dates, to_amount = plan.price_dates, plan.budget.to_amount
    if plan.total_sold and plan.total_bought:
        code = OrderCode.SELL_AND_BUY_TOTAL if dates else OrderCode.SELL_AND_BUY_FRACTION
    elif plan.total_sold:
        code = OrderCode.SELL_TOTAL if dates else OrderCode.SELL_FRACTION
    else:
        code = OrderCode.BUY_TOTAL if dates else OrderCode.BUY_FRACTION
    sold, bought = to_amount(plan.total_sold), to_amount(plan.total_bought)
    if dates:
        price_date = (
            GeneralCode.DATE_RANGE(first=dates[0], last=dates[-1]) if len(dates) > 1 else dates[0]
        )
        messages = [code(sold=sold, bought=bought, price_date=price_date)]
    else:
        messages = [code(sold=sold, bought=bought)]
    if plan.total_fees:
        messages.append(PlanningCode.FEES_TOTAL(fees=to_amount(plan.total_fees)))
    if plan.cash_left:
        messages.append(OrderCode.CASH_REMAINING(cash=to_amount(plan.cash_left)))
    return format_sentences(messages)


def format_metric_comparison(plan: Plan) -> pd.DataFrame:
    """Format the risk figures before the plan, after it and with sales only."""
    metrics_by_label = {
        NOW_LABEL: plan.before,
        WITH_PLAN_LABEL: plan.after,
        IN_CASH_LABEL: plan.in_cash,
    }
    diversification_metric = (
        (tr_noop("Independent bets"), "bets", ".1f")
        if plan.has_meaningful_bets
        else (tr_noop("Similarity"), "similarity", ".2f")
    )
    title, name, format_spec = diversification_metric
    figures = {
        tr_noop("Volatility"): (
            [metrics.volatility for metrics in metrics_by_label.values()],
            ".1%",
        ),
        CRASH_LOSS_LABEL: (list(plan.crash_losses), ".1%"),
        title: ([getattr(metrics, name) for metrics in metrics_by_label.values()], format_spec),
    }
    if all(map(math.isnan, plan.crash_losses)):
        del figures[CRASH_LOSS_LABEL]
    rows = {
        tr(label): [format_number(value, spec).replace(get_unknown_text(), "–") for value in values]
        for label, (values, spec) in figures.items()
    }
    return pd.DataFrame.from_dict(rows, "index", columns=list(map(tr, metrics_by_label)))


def describe_cash_comparison(plan: Plan) -> str:
    """Describe how much the purchases reduce volatility, compared with holding cash."""
    before, after, in_cash = (
        metrics.volatility for metrics in (plan.before, plan.after, plan.in_cash)
    )
    if not plan.total_bought or not before > 0 or math.isnan(after + in_cash):
        return ""
    if after > before:
        return str(OrderCode.VOLATILITY_NOT_REDUCED())
    if after >= in_cash:
        return str(OrderCode.CASH_REDUCES_AS_MUCH())
    if before - in_cash > in_cash - after:
        return str(OrderCode.CASH_REDUCES_MOST())
    return str(OrderCode.PURCHASES_REDUCE_MOST())


def format_order_size(order: Order, plan: Plan) -> str:
    """Format quantity and price, such as "120 at 57.74"; empty in a plan of weights."""
    if math.isnan(order.shares) or not order.quote:
        return ""
    code = OrderCode.CLOSING_ORDER_SIZE if order.closes_position else OrderCode.ORDER_SIZE
    return str(code(shares=abs(order.shares), price=_format_price(order.quote.price, plan)))


def format_order_value(order: Order, plan: Plan) -> str:
    """Format the price and the amount of `order` on two lines; empty in a plan of weights."""
    if math.isnan(order.shares) or not order.quote:
        return ""
    code = OrderCode.CLOSING_ORDER_PRICE if order.closes_position else OrderCode.ORDER_PRICE
    price = code(price=_format_price(order.quote.price, plan))
    return f"{price}\n{plan.budget.format_amount(abs(order.amount))}"


def format_order_accounts(order: Order, plan: Plan) -> str:
    """Format the accounts in which to place `order`; empty unless the plan covers several."""
    if not plan.valuation.scope.is_household:
        return ""
    parts = [part for part in plan.account_orders if part.order.ticker == order.ticker]
    if len(parts) == 1:
        return str(HoldingsCode.ORDER_IN_ACCOUNT(account=parts[0].account))
    code = (
        HoldingsCode.FRACTION_IN_ACCOUNT
        if math.isnan(order.shares)
        else HoldingsCode.SHARES_IN_ACCOUNT
    )
    sizes = [code(size=abs(part.order.size), account=part.account) for part in parts]
    return str(HoldingsCode.ORDER_IN_ACCOUNTS(parts=sizes))


def _format_price(price: Money, plan: Plan) -> str:
    return format_price(price.currency, plan.currency, price.amount)


def format_method(plan: Plan) -> str:
    """Format the paragraph that states the returns, objective and constraints behind `plan`."""
    dataset, currency = plan.dataset, plan.valuation.currency
    if dataset.weekly:
        returns = ReportCode.WEEKLY_RETURNS_IN_CURRENCY if currency else ReportCode.WEEKLY_RETURNS
    else:
        returns = ReportCode.DAILY_RETURNS_IN_CURRENCY if currency else ReportCode.DAILY_RETURNS
    constraints = plan.constraints
    has_gains = any(part.realized_gain > 0 for part in plan.account_orders)
    is_cheapest = plan.tax_profile and has_gains and constraints.max_tax is None
    by_similarity = constraints.objective == "similarity" and not plan.prefers_core_funds
    objective = (
        ReportCode.OBJECTIVE_SIMILARITY if by_similarity else ReportCode.OBJECTIVE_VOLATILITY
    )
    return format_sentences(
        [
            returns(start=dataset.start, end=dataset.end, currency=currency),
            objective(),
            *_describe_constraints(plan),
            PlanningCode.CHEAPEST_PLAN() if is_cheapest else None,
            ReportCode.ESTIMATE_CAVEAT(),
            PlanningCode.TAX_IGNORED_CAVEAT()
            if constraints.ignores_tax
            else PlanningCode.TAX_ESTIMATE_CAVEAT(),
        ]
    )


def _describe_constraints(plan: Plan) -> Iterator[Message]:
    constraints = plan.constraints
    if constraints.cash_to_invest:
        yield OrderCode.LIMIT_INVEST(invest=plan.budget.to_amount(constraints.cash_to_invest))
    if constraints.max_sell_fraction:
        yield OrderCode.LIMIT_SELL(max_sell_fraction=constraints.max_sell_fraction)
    yield OrderCode.LIMIT_NEW_POSITIONS(max_new_positions=constraints.max_new_positions)
    yield OrderCode.LIMIT_WEIGHT(max_weight=constraints.max_weight)
    if constraints.max_tax is not None and not constraints.ignores_tax:
        yield PlanningCode.LIMIT_TAX(max_tax=plan.budget.to_amount(constraints.max_tax))
    if constraints.no_sell:
        yield OrderCode.LIMIT_NO_SELL(tickers=constraints.no_sell)
    yield from _describe_filters(plan.suggestion_options)


def format_filters(options: SuggestionOptions) -> str:
    """Format the active candidate filters as sentences; empty if no filter is set."""
    return format_sentences(_describe_filters(options))


def _describe_filters(options: SuggestionOptions) -> Iterator[Message]:
    if options.sectors:
        yield OrderCode.FILTER_SECTORS(sectors=options.sectors)
    if options.include_funds is not None:
        yield (
            OrderCode.FILTER_WITH_FUNDS()
            if options.include_funds
            else OrderCode.FILTER_STOCKS_ONLY()
        )
    if options.include_niche:
        yield OrderCode.FILTER_WITH_NICHE_FUNDS()
    if options.excluded_tickers:
        yield OrderCode.FILTER_EXCLUDED(tickers=sorted(options.excluded_tickers))
    if not options.apply_screens:
        yield OrderCode.FILTER_NO_SCREENS()


def format_mean_table(result: WalkForwardResult) -> pd.DataFrame:
    """Format the means of a plan's walk-forward test: a row per measure, a column per method."""
    means = result.results.mean().unstack().loc[list(METRIC_LABELS), list(METHOD_LABELS)]
    return (
        pd.DataFrame(means)
        .rename(index=METRIC_LABELS, columns=METHOD_LABELS)
        .rename(index=tr, columns=tr)
        .map(format_number, format_spec=".1%")
    )


def format_loss_table(result: StressTestResult) -> pd.DataFrame:
    """Format the loss in each drawdown, and then each column's own maximum drawdown.

    Dates and amounts of money are on a second line of their cells.
    """
    rows = {}
    for drawdown, losses in zip(
        result.drawdowns, result.drawdown_returns.to_numpy().tolist(), strict=True
    ):
        header = BacktestCode.DRAWDOWN_HEADER(
            name=drawdown.name, peak=drawdown.peak, trough=drawdown.trough
        )
        rows[str(header)] = list(
            map(_format_loss, losses, result.current_values, result.currencies, strict=False)
        )
    header = BacktestCode.MAX_DRAWDOWN_HEADER(start=result.values.index[0])
    rows[str(header)] = [format_number(loss, ".1%") for loss in result.worst]
    columns = list(
        map(
            _format_portfolio_header,
            result.values.columns,
            result.current_values,
            result.currencies,
            strict=False,
        )
    )
    return pd.DataFrame.from_dict(rows, "index", columns=columns)


def _format_portfolio_header(name: str, value: float, currency: str) -> str:
    name = tr(name) if name in (HOLDINGS_LABEL, PLAN_LABEL) else name
    if math.isnan(value):
        return name
    return str(BacktestCode.PORTFOLIO_HEADER(name=name, value=Money(round(value), currency)))


def _format_loss(loss: float, value: float, currency: str) -> str:
    percentage = format_number(loss, "+.1%")
    amount = loss * value
    if math.isnan(amount):
        return percentage
    # Past returns do not justify more than three significant digits.
    rounded = Money(float(f"{amount:.3g}"), currency)
    sign = "+" if amount > 0 else ""
    return f"{percentage}\n{sign}{rounded}"


def format_loss_notes(result: StressTestResult) -> str:
    """Format the paragraph that explains the loss table, with the warnings that apply to it."""
    explanation = BacktestCode.STRESS_TEST_EXPLANATION(benchmark=result.benchmark.full_name)
    return format_sentences([explanation, *result.messages, *result.benchmark.messages])


def format_backtest_caption(result: StressTestResult) -> str:
    """Format the caption of the chart of `result.daily_drawdowns`."""
    return str(JournalCode.DRAWDOWN_CHART_CAPTION(start=result.values.index[0]))
