"""Edits of a portfolio's journal: fill prices, and the deletion of an entry."""

import math
from dataclasses import replace

from stockmap.model.journal import JournalEntry, JournalOrder
from stockmap.model.money import Money
from stockmap.model.portfolio import Portfolio
from stockmap.model.position import Position
from stockmap.model.position_records import Edit
from stockmap.utils.errors import InputError
from stockmap.utils.formatting import add_currency, format_quantity
from stockmap.utils.translation import tr

# A fill further than this factor from the planned price is in other units, or follows a split.
_MAX_FILL_PRICE_RATIO = 1.8
_ROUNDING_TOLERANCE = 0.02  # in currency units


def delete_entry(portfolio: Portfolio, entry_index: int) -> Portfolio:
    """Return `portfolio` without `journal[entry_index]`. The holdings keep its orders."""
    journal = list(portfolio.journal)
    del journal[entry_index]
    return replace(portfolio, journal=tuple(journal))


def set_fill_price(
    portfolio: Portfolio, entry_index: int, order_index: int, price: float | None
) -> Portfolio:
    """Return `portfolio` with an order's fill price changed.

    While no statement or history has settled the order, the cost of the lot that it bought and the
    cash of its account change too.

    Args:
        portfolio: The portfolio.
        entry_index: The index of the entry in `portfolio.journal`.
        order_index: The index of the order in that entry's `orders`.
        price: The price per share in the quote's currency. None restores the planned price.

    Raises:
        InputError: If the order has no price, or `price` is implausibly far from it.
    """
    journal = list(portfolio.journal)
    entry = journal[entry_index]
    orders = list(entry.orders)
    order = orders[order_index]
    _validate_fill_price(order, price)
    orders[order_index] = filled = replace(order, fill_price=price)
    journal[entry_index] = replace(entry, orders=tuple(orders))

    change = round(filled.filled_amount, 2) - round(order.filled_amount, 2)
    if change and (pending := find_pending_edit(portfolio, entry_index, order_index)):
        position, edit_index = pending
        edits = list(position.edits)
        edits[edit_index] = _add_to_order_amount(edits[edit_index], change)
        cash = _add_to_cash(portfolio, position.account, -change, entry.amount_currency or "")
        portfolio = portfolio.with_positions(position.with_records(edits=tuple(edits)), cash)
    return replace(portfolio, journal=tuple(journal))


def find_pending_edit(
    portfolio: Portfolio, entry_index: int, order_index: int
) -> tuple[Position, int] | None:
    """Return the position that records an order and the index of its edit, or None if settled."""
    entry, *later_entries = portfolio.journal[entry_index:]
    order = entry.orders[order_index]
    for position in portfolio.all_positions:
        indices = [
            n for n, edit in enumerate(position.edits) if _is_record(position, edit, entry, order)
        ]
        if not indices:
            continue
        # Equal orders are settled oldest first, so the latest edits are those of later entries.
        later_count = sum(
            _is_record(position, position.edits[indices[-1]], later_entry, later_order)
            for later_entry in later_entries
            for later_order in later_entry.orders
        )
        if later_count < len(indices):
            return position, indices[-1 - later_count]
    return None


def _is_record(position: Position, edit: Edit, entry: JournalEntry, order: JournalOrder) -> bool:
    """Return whether `edit` has the details of `order`. An order without an account fits any."""
    return bool(
        position.ticker == order.ticker
        and order.account in ("", position.account)
        and edit.order_amount
        and order.shares
        and edit.day >= (order.quote.price_date if order.quote else entry.price_date)
        and math.isclose(edit.share_change, order.shares, rel_tol=1e-6)
        and abs(edit.order_amount.amount - order.filled_amount) <= order.costs + _ROUNDING_TOLERANCE
    )


def _validate_fill_price(order: JournalOrder, price: float | None) -> None:
    if not order.quote:
        raise InputError(
            tr("The order for {ticker} has no planned price to replace.", ticker=order.ticker)
        )
    planned = order.quote.price
    if price is not None and not (
        1 / _MAX_FILL_PRICE_RATIO < price / planned.amount < _MAX_FILL_PRICE_RATIO
    ):
        raise InputError(
            tr(
                "A fill price of {price:,g} is too far from the planned {planned_price}. Give "
                "the price of one share in the same unit, as it was before any later split.",
                price=price,
                planned_price=add_currency(format_quantity(planned.amount), planned.currency),
            )
        )


def _add_to_order_amount(edit: Edit, change: float) -> Edit:
    """Return `edit` with `change` added to its amount, and to the cost of a lot that it buys."""

    def add_change(money: Money) -> Money:
        return Money(round(money.amount + change, 2), money.currency)

    assert edit.order_amount
    added = edit.added
    if edit.share_change > 0 and (cost := added[-1].cost_basis):
        added = (*added[:-1], replace(added[-1], cost_basis=add_change(cost)))
    return replace(edit, added=added, order_amount=add_change(edit.order_amount))


def _add_to_cash(portfolio: Portfolio, account: str, change: float, currency: str) -> Position:
    """Return the cash of `account` in `currency` after `change`. It may become negative."""
    cash = portfolio.find_position(account, Position(currency=currency).key)
    balance = cash.amount.amount if cash and cash.amount else 0
    return Position(amount=Money(round(balance + change, 2), currency), account=account)
