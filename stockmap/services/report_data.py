"""Computation of the contents of a plan's PDF report, separately from its rendering."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

import pandas as pd

from stockmap.model.messages.journal_codes import JournalCode
from stockmap.model.messages.message import Message
from stockmap.model.money import Money
from stockmap.model.progress import Progress
from stockmap.model.reference_data import ReferenceData
from stockmap.model.report_details import ReportDetails
from stockmap.model.tax_profile import TaxProfile
from stockmap.portfolio.look_through import compute_look_through
from stockmap.portfolio.risk import analyze_risk
from stockmap.portfolio.stress_test import StressTestResult, label_valuations, run_stress_test
from stockmap.portfolio.summary import PortfolioSummary, summarize_portfolio
from stockmap.portfolio.usable_weights import compute_usable_weights
from stockmap.rebalancing.plan import Plan
from stockmap.rebalancing.walk_forward import run_plan_walk_forward
from stockmap.suggestions.walk_forward import WalkForwardResult
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr


@dataclass(frozen=True, eq=False)
class PlanReport:
    """The precomputed contents of a plan's report.

    Attributes:
        plan: The plan, with its cached properties computed.
        summary: The summary of the current holdings, or of the planned ones if nothing is held.
        sectors_after: The look-through sector weights after the orders.
        stress_test: The losses of the current and planned holdings in market drawdowns.
        walk_forward: None if the test cannot run, for example because the history is too short.
        report_date: The date on which the report was prepared.
        details: The user's title, names and notes.
        exclusion_reasons: Why the risk metrics omit a holding, by its key.
        excluded_weight: The fraction of the portfolio that they omit, or NaN if unknown.
    """

    plan: Plan
    summary: PortfolioSummary
    sectors_after: pd.Series
    stress_test: StressTestResult
    walk_forward: WalkForwardResult | None
    report_date: date
    details: ReportDetails
    exclusion_reasons: dict[str, Message]
    excluded_weight: float


def prepare_report(
    plan: Plan, reference_data: ReferenceData, details: ReportDetails
) -> Iterator[Progress | PlanReport]:
    """Compute the report for `plan`, yielding progress and then the result."""
    yield Progress(tr("Preparing the report"))
    dataset = plan.dataset
    valuation = plan.report_valuation
    risk_analysis = analyze_risk(dataset, valuation)
    summary = summarize_portfolio(dataset, valuation, risk_analysis, reference_data)
    valuations = label_valuations(plan.valuation, plan.valuation_if_changed)
    stress_test = run_stress_test(dataset, valuations, reference_data)
    walk_forward = None
    with suppress(InputError):
        for step in run_plan_walk_forward(plan):
            if isinstance(step, WalkForwardResult):
                walk_forward = step
            else:
                yield step
    new_tickers = set(plan.valuation_after.tickers) - set(plan.valuation.tickers)
    look_through = compute_look_through(
        dataset.universe, plan.valuation_after, reference_data.funds
    )
    sectors_after = look_through.compute_sectors_with_fund_rows(new_tickers)
    yield PlanReport(
        plan.populate_caches(),
        summary,
        sectors_after,
        stress_test,
        walk_forward,
        date.today(),
        details,
        *compute_usable_weights(dataset, plan.valuation)[1:],
    )


def iter_tax_notes(plan: Plan) -> Iterator[Message]:
    """Yield the rules behind the tax and what they do not model, or why there is no estimate."""
    profile = plan.tax_profile
    if plan.constraints.ignores_tax:
        yield JournalCode.REPORT_TAX_IGNORED()
    elif math.isnan(plan.estimated_tax) and not plan.tax_notes:
        yield JournalCode.REPORT_TAX_UNKNOWN()
    elif profile and (plan.total_sold or plan.estimated_tax):
        yield from _describe_tax_profile(profile)


def _describe_tax_profile(profile: TaxProfile) -> Iterator[Message]:
    code = JournalCode.REPORT_TAX_PRESET if profile.as_of else JournalCode.REPORT_TAX_PROFILE
    yield code(name=profile.label, day=profile.as_of or "")
    code = JournalCode.REPORT_TAX_RATES if profile.holding_months else JournalCode.REPORT_TAX_RATE
    yield code(long_rate=profile.long_rate, short_rate=profile.short_rate)
    if profile.allowance:
        yield JournalCode.REPORT_TAX_ALLOWANCE(amount=Money(profile.allowance, profile.currency))
    if profile.exempts_domestic_stocks:
        yield JournalCode.REPORT_TAX_DOMESTIC_EXEMPT()
    if profile.purchase_tax_rate:
        yield JournalCode.REPORT_PURCHASE_TAX(rate=profile.purchase_tax_rate)
    if profile.sale_tax_rate:
        yield JournalCode.REPORT_SALE_TAX(rate=profile.sale_tax_rate)
    if profile.limitations:
        yield JournalCode.REPORT_TAX_LIMITATIONS(text=profile.limitations)
