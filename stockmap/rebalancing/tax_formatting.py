"""Text for the tax of a plan and of its sales. An unknown tax is never formatted as zero."""

import math
from collections.abc import Sequence

from stockmap.model.messages.message import format_sentences
from stockmap.model.messages.plan_ui_codes import PlanUiCode
from stockmap.model.messages.planning_codes import PlanningCode
from stockmap.rebalancing.allocation import AccountOrder
from stockmap.rebalancing.plan import Plan
from stockmap.utils.translation import tr


def has_cost_basis(plan: Plan) -> bool:
    """Return whether the cost of any lot in the plan's accounts is known."""
    return any(lot.cost_basis for p in plan.valuation.scope.positions for lot in p.lots)


def format_tax_figure(plan: Plan) -> str:
    """Format the total tax with the name of its rules; empty if no order can be taxed."""
    tax = plan.estimated_tax
    if not (plan.total_sold or tax):
        return ""
    if plan.constraints.ignores_tax:
        return str(PlanUiCode.TAX_FIGURE_IGNORED())
    if math.isnan(tax):
        return str(PlanUiCode.TAX_FIGURE_UNKNOWN())
    amount = plan.budget.to_amount(tax)
    if plan.tax_profile is None:  # Every sale is in a sheltered account.
        return str(PlanUiCode.SALE_TAX_ONLY(tax=amount))
    is_transaction_tax = _has_only_transaction_tax(plan.account_orders)
    code = PlanUiCode.TRANSACTION_TAX_FIGURE if is_transaction_tax else PlanUiCode.TAX_FIGURE
    return str(code(tax=amount, rules=plan.tax_profile.label))


def _has_only_transaction_tax(orders: Sequence[AccountOrder]) -> bool:
    """Return whether `orders` pay a transaction tax and no tax on gains."""
    transaction_tax = sum(order.transaction_tax for order in orders)
    return transaction_tax > 0 and math.isclose(transaction_tax, sum(o.tax for o in orders))


def format_tax_total(plan: Plan) -> str:
    """Format `format_tax_figure` as a sentence."""
    if not (figure := format_tax_figure(plan)):
        return ""
    if plan.tax_profile is None or math.isnan(plan.estimated_tax):
        return tr("{sentence}.", sentence=figure)
    amount = plan.budget.to_amount(plan.estimated_tax)
    return str(PlanUiCode.TAX_TOTAL(tax=amount, rules=plan.tax_profile.label))


def format_sale_tax(sales: Sequence[AccountOrder], plan: Plan) -> str:
    """Format the total realised gain and tax of `sales`; empty if there is nothing to state."""
    gain = sum(sale.realized_gain for sale in sales)
    tax = sum(sale.tax for sale in sales)
    to_amount = plan.budget.to_amount
    is_transaction_tax = _has_only_transaction_tax(sales)
    if math.isnan(gain):
        if plan.constraints.ignores_tax or not has_cost_basis(plan):
            return ""  # The plan's tax figure says it all.
        if math.isnan(tax):
            return str(PlanUiCode.TAX_FIGURE_UNKNOWN())
        code = (
            PlanUiCode.SALE_TRANSACTION_TAX_ONLY if is_transaction_tax else PlanUiCode.SALE_TAX_ONLY
        )
        return str(code(tax=to_amount(tax)))
    size = to_amount(abs(gain))
    if plan.constraints.ignores_tax:
        code = PlanUiCode.SALE_LOSS_TAX_IGNORED if gain < 0 else PlanUiCode.SALE_GAIN_TAX_IGNORED
        return str(code(gain=size))
    if math.isnan(tax):
        code = PlanUiCode.SALE_LOSS_TAX_UNKNOWN if gain < 0 else PlanUiCode.SALE_GAIN_TAX_UNKNOWN
        return str(code(gain=size))
    if is_transaction_tax:
        code = (
            PlanUiCode.SALE_LOSS_AND_TRANSACTION_TAX
            if gain < 0
            else PlanUiCode.SALE_GAIN_AND_TRANSACTION_TAX
        )
    else:
        code = PlanUiCode.SALE_LOSS_AND_TAX if gain < 0 else PlanUiCode.SALE_GAIN_AND_TAX
    return str(code(gain=size, tax=to_amount(tax)))


def format_cost_caveat(plan: Plan) -> str:
    """Format any tax limit that the user set, and what the figures of `plan` leave out."""
    messages = []
    if (max_tax := plan.constraints.max_tax) is not None and plan.tax_profile:
        messages.append(PlanUiCode.TAX_LIMIT_SET(max_tax=plan.budget.to_amount(max_tax)))
    if not format_tax_figure(plan):
        messages.append(PlanUiCode.RETURNS_CAVEAT())
    elif plan.constraints.ignores_tax:
        messages.append(PlanningCode.TAX_IGNORED_CAVEAT())
    elif math.isnan(plan.estimated_tax):
        messages.append(PlanUiCode.TAX_UNKNOWN_CAVEAT())
    else:
        messages.append(PlanningCode.TAX_ESTIMATE_CAVEAT())
    return format_sentences(messages) if plan.ticker_orders or len(messages) > 1 else ""
