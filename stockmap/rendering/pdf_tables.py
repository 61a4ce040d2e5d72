"""The rows of the PDF report's tables of orders, holdings and exclusions."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence

from stockmap.model.account import Account, TaxStatus
from stockmap.model.asset_class import AssetClass
from stockmap.model.default_names import format_stored_name
from stockmap.model.messages.journal_codes import JournalCode
from stockmap.model.messages.message import Message, group_tickers_by_message
from stockmap.model.messages.price_codes import PriceCode
from stockmap.model.money import Money
from stockmap.portfolio.gains import UnrealisedGain, compute_gain, sum_gains
from stockmap.portfolio.pricing import ValuedPosition
from stockmap.rebalancing.allocation import AccountOrder
from stockmap.rebalancing.plan import Plan
from stockmap.rendering.palette import LIGHT_THEME, get_direction_colour
from stockmap.rendering.pdf_layout import TableRow
from stockmap.tax.estimate import LotSale
from stockmap.utils.formatting import (
    add_currency,
    format_exact_amount,
    format_number,
    format_quantity,
    format_unit_price,
    join_items,
    join_sentences,
    strip_name_suffix,
)
from stockmap.utils.translation import tr, tr_noop

ORDER_HEADERS = (
    tr_noop("Order"),
    tr_noop("Shares"),
    tr_noop("Price"),
    tr_noop("Amount"),
    tr_noop("Gain"),
    tr_noop("Tax"),
    tr_noop("Fee"),
)
HOLDING_HEADERS = (
    tr_noop("Holding"),
    tr_noop("Shares"),
    tr_noop("Value"),
    tr_noop("Weight"),
    tr_noop("Unrealised gain"),
)
EXCLUSION_HEADERS = (tr_noop("Holding"), tr_noop("Value"))
PARTIAL_GAIN_MARK = "*"
_TAX_STATUS_LABELS = {
    TaxStatus.TAXABLE: tr_noop("taxable"),
    TaxStatus.SHELTERED: tr_noop("tax-sheltered"),
}
_MAX_STRIPPED_NAME_LENGTH = 200  # `strip_name_suffix` truncates a longer name


def build_order_rows(plan: Plan) -> list[TableRow]:
    """Build a row for each order with its reason and lots, by account, and one for the totals."""
    reasons = plan.format_rationales()
    notes = {
        ticker: join_sentences(
            [str(JournalCode.REPORT_WEIGHT_CHANGE(before=before, after=after)), reasons[ticker]]
        )
        for ticker, before, after in plan.trades[["weight_before", "weight_after"]].itertuples()
    }
    # A tax that is unknown for lack of any cost basis is stated once, below the table.
    shows_tax = (
        not plan.constraints.ignores_tax
        and plan.budget.currency is not None
        and bool(plan.tax_notes or not math.isnan(plan.estimated_tax))
    )
    rows = []
    for account, parts in _group_by_account(plan, plan.account_orders, lambda part: part.account):
        if account:
            note = ""
            if plan.budget.deposit and account.name == plan.deposit_account:
                note = str(
                    JournalCode.REPORT_DEPOSIT(amount=plan.budget.to_amount(plan.budget.deposit))
                )
            rows.append(TableRow([_format_account(account)], is_group=True, note=note))
        is_sheltered = _is_sheltered(account)
        rows += [
            _build_order_row(plan, part, notes[part.order.ticker], shows_tax, is_sheltered)
            for part in sorted(parts, key=lambda part: part.order.amount > 0)
        ]
    if not (plan.total_fees or (shows_tax and (plan.total_sold or plan.estimated_tax))):
        return rows
    sheltered_names = {a.name for a in plan.valuation.scope.account_records if _is_sheltered(a)}
    gains = [
        part.realized_gain
        for part in plan.account_orders
        if part.order.amount < 0 and part.account not in sheltered_names
    ]
    total_cells = [
        _format_gain(math.fsum(gains)) if shows_tax and gains else "",
        _format_amount(plan, plan.estimated_tax) if shows_tax else "",
        _format_fee(plan.total_fees, plan.currency),
    ]
    return [*rows, TableRow([tr("Total"), "", "", "", *total_cells], is_bold=True)]


def _is_sheltered(account: Account | None) -> bool:
    return account is not None and account.tax_status is TaxStatus.SHELTERED


def _build_order_row(
    plan: Plan, part: AccountOrder, note: str, shows_tax: bool, is_sheltered: bool
) -> TableRow:
    order = part.order
    is_sale = order.amount < 0
    price = order.quote.price if order.quote and not math.isnan(order.shares) else None
    # A sheltered account's gain and lots have no effect on tax.
    shows_gain = is_sale and shows_tax and not is_sheltered
    cells = [
        _format_security(plan, order.ticker),
        _format_shares(abs(order.shares)),
        _format_price(price, plan.currency) if price else "",
        _format_amount(plan, abs(order.amount)),
        _format_gain(part.realized_gain) if shows_gain else "",
        _format_amount(plan, part.tax) if shows_tax and (is_sale or part.transaction_tax) else "",
        _format_fee(part.fee, plan.currency),
    ]
    lots = [lot for lot in part.lot_sales if lot.acquired or not math.isnan(lot.cost_basis)]
    return TableRow(
        cells,
        note=note,
        details=list(map(_format_lot, lots if shows_gain else ())),
        tag=tr("Sell") if is_sale else tr("Buy"),
        tag_colour=get_direction_colour(not is_sale, LIGHT_THEME),
    )


def _format_price(price: Money, default_currency: str) -> str:
    amount = price.amount
    is_whole = amount >= 1_000 and round(amount, 2) % 1 == 0
    digits = (
        format_number(amount, ",.0f") if is_whole else format_unit_price(amount, price.currency)
    )
    currency = "" if price.currency == default_currency else price.currency
    return add_currency(digits, currency)


def _format_lot(lot: LotSale) -> list[str]:
    code = JournalCode.REPORT_LOT if lot.acquired else JournalCode.REPORT_UNDATED_LOT
    description = code(day=lot.acquired or "", cost=lot.cost_basis)
    return [str(description), _format_shares(lot.shares), "", "", _format_gain(lot.realized_gain)]


def build_holding_rows(plan: Plan) -> list[TableRow]:
    """Build a row for each position, largest first, under a heading with its account's totals."""
    valuation = plan.valuation
    gains = {
        id(valued): compute_gain(valuation, valued)
        for valued in valuation.account_positions
        if not valued.is_cash
    }
    shows_gains = not math.isnan(sum_gains(gains.values()).amount)

    def format_sizes(positions: Sequence[ValuedPosition]) -> list[str]:
        weights = [valued.weight for valued in positions if valued.has_weight] or [math.nan]
        weight = math.fsum(weights)
        position_gains = [gains[id(valued)] for valued in positions if not valued.is_cash]
        return [
            _format_value(plan, weight) if plan.budget.currency is not None else "",
            format_number(weight, ".1%") if not math.isnan(weight) else "",
            _format_total_gain(sum_gains(position_gains)) if shows_gains and position_gains else "",
        ]

    rows = []
    groups = _group_by_account(plan, valuation.account_positions, lambda v: v.position.account)
    for account, positions in groups:
        if account:
            totals = format_sizes(positions) if len(groups) > 1 else []
            rows.append(TableRow([_format_account(account), "", *totals], is_group=True))
        positions.sort(key=lambda v: (v.is_cash, -abs(v.weight) if v.has_weight else 0))
        for valued in positions:
            shares = "" if valued.position.shares is None else _format_shares(valued.shares)
            rows.append(TableRow([_format_holding(plan, valued), shares, *format_sizes([valued])]))
    return [*rows, TableRow([tr("Total"), "", *format_sizes(valuation.account_positions)], True)]


def build_exclusion_rows(plan: Plan, reasons: dict[str, Message]) -> list[TableRow]:
    """Build a row for each key of `reasons` with its value, under a heading for each reason."""
    weights = defaultdict(list)
    for valued in plan.valuation.account_positions:
        # A short position is excluded although another account's long one is not.
        if valued.position.is_short or valued.key not in plan.valuation.short_tickers:
            weights[valued.position.key].append(valued.weight)
    rows = []
    for reason, keys in group_tickers_by_message(reasons).items():
        # The reader of a report does not know which list the map was made from.
        is_unlisted = reason.code == PriceCode.NOT_IN_UNIVERSE.code
        heading = JournalCode.REPORT_NO_PRICES() if is_unlisted else reason
        rows.append(TableRow([str(heading)], is_group=True))
        for key in keys:
            value = _format_value(plan, math.fsum(weights.get(key, [math.nan])))
            rows.append(TableRow([_format_security(plan, key), value]))
    return rows


def _group_by_account[T](
    plan: Plan, items: Sequence[T], get_account: Callable[[T], str]
) -> list[tuple[Account | None, list[T]]]:
    """Group `items` in the order of the accounts. The account is None if it needs no heading."""
    portfolio = plan.valuation.portfolio
    accounts = {
        account.name: account
        for account in portfolio.account_records
        if portfolio.is_household or account.tax_status is not TaxStatus.UNKNOWN
    }
    groups: dict[str, list[T]] = {name: [] for name in accounts}
    for item in items:
        groups.setdefault(get_account(item), []).append(item)
    return [(accounts.get(name), group) for name, group in groups.items() if group]


def _format_account(account: Account) -> str:
    status = _TAX_STATUS_LABELS.get(account.tax_status)
    name = format_stored_name(account.name)
    return join_items([name, tr(status)]) if status else name


def _format_holding(plan: Plan, valued: ValuedPosition) -> str:
    position = valued.position
    name = _format_security(plan, valued.key) if position.ticker else position.display_name
    if position.is_short:
        return tr("{name} (short)", name=name)
    if position.is_other_asset and position.asset_class is not AssetClass.STOCK:
        return tr("{name} ({asset_class:term})", name=name, asset_class=position.asset_class.value)
    return tr("{name} (as {proxy})", name=name, proxy=valued.proxy) if valued.proxy else name


def _format_security(plan: Plan, ticker: str) -> str:
    name = plan.valuation.get_name(ticker, plan.dataset.universe)
    if len(name) <= _MAX_STRIPPED_NAME_LENGTH:
        name = strip_name_suffix(name)
    return f"{ticker} · {name}" if name and name not in ticker else ticker


def _format_shares(shares: float) -> str:
    return "" if math.isnan(shares) else format_quantity(shares)


def _format_value(plan: Plan, weight: float) -> str:
    return _format_amount(plan, weight * plan.budget.value_before)


def _format_amount(plan: Plan, amount: float) -> str:
    return format_number(amount, ".1%" if plan.budget.currency is None else ",.0f")


def _format_fee(fee: float, currency: str) -> str:
    if not fee:
        return ""
    return format_exact_amount(fee, currency) if fee % 1 else format_number(fee, ",.0f")


def _format_gain(amount: float) -> str:
    return format_number(amount, ",.0f" if abs(amount) <= 0.5 else "+,.0f")


def _format_total_gain(gain: UnrealisedGain) -> str:
    return _format_gain(gain.amount) + PARTIAL_GAIN_MARK * gain.is_partial
