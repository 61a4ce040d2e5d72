"""The effect of transactions and orders on an account's cash."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date

import numpy as np

from stockmap.model.asset_class import AssetClass
from stockmap.model.ledger import EntryType, to_epoch_day
from stockmap.model.money import Money, get_major_currency, get_units_per_major
from stockmap.model.position import Position

type AmountsByCurrency = Mapping[str, float]
type CashMovements = Mapping[tuple[int, str], float]  # net receipts by epoch day and currency


def sum_cash_flows(positions: Iterable[Position], after: date) -> AmountsByCurrency:
    """Return the net cash received from pending orders, and from trades later than `after`."""
    flows: dict[str, float] = defaultdict(float)
    for position in positions:
        for edit in position.edits:
            if edit.order_amount:
                flows[edit.order_amount.currency] -= edit.order_amount.amount
        if position.ledger and position.has_transactions:
            entries = position.ledger.transactions
            is_later = entries["day"] > to_epoch_day(after)
            trades = entries[
                is_later & np.isin(entries["type"], (EntryType.TRADE, EntryType.REVERSAL))
            ]
            if trades.size and position.asset_class is not AssetClass.CASH:
                currency = position.ledger.amount_currency or position.ledger.currency
                paid = float(np.nansum(np.sign(trades["quantity"]) * trades["amount"]))
                flows[get_major_currency(currency)] -= paid / get_units_per_major(currency)
    return flows


def add_movements(
    flows: AmountsByCurrency,
    movements: Iterable[tuple[int, str, float]],
    balances: Iterable[Position],
    after: date,
) -> AmountsByCurrency:
    """Return `flows` with the `movements`, such as deposits and dividends, later than `after`.

    Those in a currency that none of `balances` has may have been converted, and are left out.
    """
    currencies = {position.amount.currency for position in balances if position.amount}
    sums = defaultdict(float, flows)
    only_currency = next(iter(currencies)) if len(currencies) == 1 else ""
    for day, stated_currency, amount in movements:
        currency = stated_currency or only_currency
        if day > to_epoch_day(after) and (currency in currencies or not currencies):
            sums[currency] += amount
    return sums


def sum_money_market_funds(positions: Iterable[Position]) -> AmountsByCurrency:
    """Return the value of the money market funds that a history leaves."""
    values: dict[str, float] = defaultdict(float)
    for position in positions:
        # Reinvested interest alone, which is booked as a stock dividend, does not show a balance.
        if (
            position.asset_class is AssetClass.CASH
            and position.amount
            and (position.records.ledger.transactions["type"] != EntryType.SPLIT).any()
        ):
            values[position.amount.currency] += position.amount.amount
    return values


def add_amounts(amounts: AmountsByCurrency, other: AmountsByCurrency) -> AmountsByCurrency:
    """Return `amounts` plus `other`."""
    return {code: amounts.get(code, 0) + other.get(code, 0) for code in {**amounts, **other}}


def subtract_amounts(amounts: AmountsByCurrency, other: AmountsByCurrency) -> AmountsByCurrency:
    """Return `amounts` minus `other`."""
    return {code: amounts.get(code, 0) - other.get(code, 0) for code in {**amounts, **other}}


def add_to_cash(
    balances: Iterable[Position], flows: AmountsByCurrency, may_open_balance: bool
) -> list[Position]:
    """Return the cash positions `balances` after `flows`.

    Deposits may be unknown, so a purchase takes a balance down to zero at most. A purchase in a
    currency that has no balance was paid from another one, so only debts are still known.

    Args:
        balances: The account's cash positions.
        flows: The cash received, or paid if negative.
        may_open_balance: Whether a receipt creates a balance, because the cash is known to be 0.
    """
    by_key = {position.key: position for position in balances}
    for currency, flow in flows.items():
        if not round(flow, 2):
            continue
        key = Position(currency=currency).key
        amount = by_key[key].amount if key in by_key else None
        if amount:
            balance = round(amount.amount + flow, 2)
            balance = balance if amount.amount < 0 else max(balance, 0)
            by_key[key] = Position(amount=Money(balance, currency))
        elif flow < 0:
            return [p for p in by_key.values() if p.amount and p.amount.amount < 0]
        elif may_open_balance:
            by_key[key] = Position(amount=Money(round(flow, 2), currency))
    return [
        position for position in by_key.values() if not position.amount or position.amount.amount
    ]
