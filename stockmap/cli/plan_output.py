"""Terminal output of `stockmap plan`, and loading of the portfolio that `--against` names."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import pandas as pd

from stockmap.cli.output import (
    print_line,
    print_notes,
    print_table,
    print_verdict,
    run_job,
    show_progress_bar,
)
from stockmap.cli.wrapping import truncate_text
from stockmap.model.default_names import format_stored_name
from stockmap.model.messages.backtest_codes import BacktestCode
from stockmap.model.messages.journal_codes import JournalCode
from stockmap.model.messages.message import format_sentences
from stockmap.model.messages.report_codes import ReportCode
from stockmap.model.money import Money
from stockmap.model.progress import JobContext, run_to_completion
from stockmap.model.universe import add_ticker_names
from stockmap.portfolio.look_through import format_sector_row
from stockmap.portfolio.stress_test import StressTestResult
from stockmap.portfolio.valuation import Valuation
from stockmap.rebalancing import formatting
from stockmap.rebalancing.allocation import AccountOrder
from stockmap.rebalancing.order_sheet import build_order_sheet
from stockmap.rebalancing.plan import Plan
from stockmap.rebalancing.planner import compute_risk_curve, compute_tax_curve
from stockmap.rebalancing.tax_formatting import (
    format_cost_caveat,
    format_sale_tax,
    format_tax_total,
)
from stockmap.rebalancing.walk_forward import run_plan_walk_forward
from stockmap.services.journal import compare_journal, format_comparison_table
from stockmap.services.open_request import OpenRequest
from stockmap.services.portfolio_service import PortfolioService
from stockmap.suggestions.walk_forward import WalkForwardResult
from stockmap.tax.estimate import LotSale
from stockmap.utils.formatting import (
    format_number,
    format_quantity,
    get_unknown_text,
    join_sentences,
    join_with_and,
    strip_name_suffix,
)
from stockmap.utils.translation import tr, tr_noop

MAX_ROW_COUNT = 6
_MAX_GROUP_TICKER_COUNT = 8
_MAX_NAME_WIDTH = 22
_MIN_SECTOR_WEIGHT = 0.005  # A smaller weight would be printed as 0%.
_MIN_CURVE_SELL_FRACTION = 0.5  # The risk curve extends at least to this fraction.


def print_summary(service: PortfolioService, could_ask_yahoo: bool) -> None:
    """Print the portfolio's summary, groups, sector weights and look-through exposures.

    If `could_ask_yahoo` is true and reference data is missing, also recommend --ask-yahoo.
    """
    valuation = service.valuation
    if not valuation.tickers:
        print_notes(valuation)
        return
    risk_analysis = service.analyze_risk()
    summary = service.summarize_portfolio(risk_analysis)
    sentences = list(summary.sentences)
    if valuation.total_value > 0:
        sentences.append(
            tr("It is worth {value}.", value=Money(valuation.total_value, valuation.value_currency))
        )
    print_line("\n" + join_sentences([*sentences, summary.changes]))
    print_line(
        tr(
            "Beta {beta:number:.2f}: {explanation}",
            beta=summary.beta,
            explanation=summary.beta_message,
        )
    )
    for group in risk_analysis.groups[1:MAX_ROW_COUNT]:
        labels = add_ticker_names(group, risk_analysis.imported_names)
        tickers = join_with_and(labels, _MAX_GROUP_TICKER_COUNT)
        print_line(tr("Largely one bet: {tickers}.", tickers=tickers))
    if summary.has_sector_data:
        sectors = summary.labelled_sectors
        sectors = sectors[sectors.max(axis=1) >= _MIN_SECTOR_WEIGHT].rename(index=format_sector_row)
        _print_indexed_table(sectors.map(format_number, format_spec=".0%"), tr("Sector"))
        print_line(format_sentences([summary.sectors_source]))
    if summary.has_fund_holdings:
        exposures = summary.exposures.head(MAX_ROW_COUNT)
        weights = pd.DataFrame(
            {tr("In all"): exposures["total"], tr("Directly"): exposures["direct"]}
        )
        _print_indexed_table(
            weights.map(format_number, format_spec=".1%"), tr("Through your funds")
        )
    notes = [format_sentences(summary.unknown_messages), *valuation.portfolio.notes]
    for note in filter(None, notes):
        print_line(note)
    if could_ask_yahoo and service.is_reference_data_missing():
        print_line(tr("--ask-yahoo gets an index fund to compare with, and what your funds hold."))


def print_journal(service: PortfolioService) -> None:
    """Print how each plan that was placed has fared against doing nothing."""
    for comparison in compare_journal(service):
        heading = JournalCode.JOURNAL_ENTRY_HEADING(day=comparison.entry.placed_on)
        print_line(f"\n{heading}\n{format_sentences(comparison.verdict)}")
        if comparison.day_count:
            _print_indexed_table(format_comparison_table(comparison), "")
            print_line(format_sentences(comparison.notes))


def print_plan(plan: Plan, include_risk_curve: bool) -> None:
    """Print the orders, the warnings and, optionally, the volatility by amount sold and by tax."""
    if plan.ticker_orders:
        _print_orders(plan)
    for warning in plan.warnings:
        print_line(warning)
    if not plan.constraints.has_budget:
        print_line(tr("Use --invest, --sell or both."))
    if include_risk_curve:
        _print_risk_curve(plan)
        _print_tax_curve(plan)


def print_stress_test(result: StressTestResult) -> None:
    """Print each portfolio's loss in each market drawdown."""
    _print_indexed_table(formatting.format_loss_table(result), tr("Loss in"))
    print_line(formatting.format_loss_notes(result))


def print_caveat(plan: Plan, has_walk_forward: bool) -> None:
    """Print the warning about in-sample results, and recommend --hold-up unless it was given."""
    hint = "" if has_walk_forward else tr("--hold-up is the honest check.")
    print_line(join_sentences([format_cost_caveat(plan), str(BacktestCode.HINDSIGHT_BIAS()), hint]))


def print_walk_forward(plan: Plan) -> None:
    """Repeat `plan` at past dates, and print the mean out-of-sample results."""
    result = run_job(run_plan_walk_forward(plan), WalkForwardResult)
    _print_indexed_table(formatting.format_mean_table(result), tr("In the year that followed"))
    print_verdict(result)


def load_comparison_portfolio(
    name: str | None, service: PortfolioService, offline: bool
) -> Valuation | None:
    """Load and value the portfolio that --against names, or return None if `name` is empty.

    `name` is the name of one of the document's portfolios, or else a path or tickers.
    """
    if not name:
        return None
    document = service.document
    portfolio = next((saved for saved in document.portfolios.items if saved.name == name), None)
    if portfolio is None:
        with show_progress_bar() as job_context:
            request = OpenRequest(holdings=(name,), offline=offline)
            portfolio = request.import_holdings(document, replace(job_context, offline=offline))
    return service.value_portfolio(portfolio, JobContext(offline))


def _print_orders(plan: Plan) -> None:
    sheet = build_order_sheet(plan)
    sheet["why"] = sheet["ticker"].map(plan.format_rationales())
    for account, rows in sheet.groupby("account", sort=False):
        if plan.valuation.scope.is_household:
            print_line("\n" + tr("In {account}:", account=format_stored_name(str(account))))
        parts = [plan.account_orders[index] for index in rows.index]
        _print_nonempty_columns(
            map(partial(_format_order, plan), parts, rows["name"], rows["why"], strict=True)
        )
        lot_sales = [lot for part in parts for lot in part.lot_sales if _is_identified(lot)]
        if lot_sales:
            _print_nonempty_columns(map(partial(_format_lot_sale, plan), lot_sales))
    print_line(join_sentences([formatting.format_totals(plan), format_tax_total(plan)]))
    _print_indexed_table(formatting.format_metric_comparison(plan), "")
    print_line(
        join_sentences(
            [str(ReportCode.CASH_SCENARIO_LEGEND()), formatting.describe_cash_comparison(plan)]
        )
    )


def _format_order(plan: Plan, part: AccountOrder, name: str, rationale: str) -> dict[str, str]:
    order = part.order
    template = tr_noop("Buy {ticker}") if order.amount > 0 else tr_noop("Sell {ticker}")
    return {
        tr("Order"): tr(template, ticker=order.ticker),
        tr("Name"): truncate_text(strip_name_suffix(name), _MAX_NAME_WIDTH),
        tr("Shares"): formatting.format_order_size(order, plan),
        tr("Amount"): plan.budget.format_amount(abs(order.amount)),
        tr("Tax"): format_sale_tax([part], plan) if order.amount < 0 or part.tax else "",
        tr("Why"): rationale,
    }


def _is_identified(lot_sale: LotSale) -> bool:
    return lot_sale.acquired is not None or not math.isnan(lot_sale.cost_basis)


def _format_lot_sale(plan: Plan, lot_sale: LotSale) -> dict[str, str]:
    def format_amount(amount: float) -> str:
        return get_unknown_text() if math.isnan(amount) else plan.budget.format_amount(amount)

    (label,) = add_ticker_names([lot_sale.ticker], plan.valuation.imported_names)
    return {
        tr("Lot to sell"): label,
        tr("Bought"): str(lot_sale.acquired or get_unknown_text()),
        tr("Shares"): "" if math.isnan(lot_sale.shares) else format_quantity(lot_sale.shares),
        tr("Cost basis"): format_amount(lot_sale.cost_basis),
        tr("Gain"): format_amount(lot_sale.realized_gain),
    }


def _print_nonempty_columns(rows: Iterable[dict[str, str]]) -> None:
    table = pd.DataFrame(rows)
    print_table(table.loc[:, (table != "").any()])


def _print_tax_curve(plan: Plan) -> None:
    curve = run_to_completion(compute_tax_curve(plan), pd.DataFrame)
    if len(curve) > 1:
        columns = {
            tr("Volatility"): curve["volatility"].map(partial(format_number, format_spec=".1%")),
            tr("Independent bets"): curve["bets"].map(partial(format_number, format_spec=".1f")),
        }
        table = pd.DataFrame(columns).rename(index=plan.budget.format_amount)
        _print_indexed_table(table, tr("With --max-tax"))


def _print_risk_curve(plan: Plan) -> None:
    max_fraction = max(plan.constraints.max_sell_fraction, _MIN_CURVE_SELL_FRACTION)
    steps = compute_risk_curve(plan, "sell", max_fraction)
    labels = [tr(formatting.WITH_PLAN_LABEL), tr(formatting.IN_CASH_LABEL)]
    curve = run_to_completion(steps, pd.DataFrame).set_axis(labels, axis=1)
    table = curve.map(format_number, format_spec=".1%")
    table = table.rename(index=partial(format_number, format_spec=".0%"))
    _print_indexed_table(table, tr("Volatility, selling"))


def _print_indexed_table(table: pd.DataFrame, index_heading: str) -> None:
    print_table(table.rename_axis(index_heading or " ").reset_index())
