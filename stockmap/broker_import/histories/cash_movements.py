"""Sum a history's receipts and payments that are no trades, such as deposits and dividends."""

import re

import pandas as pd

from stockmap.accounts.cash import CashMovements
from stockmap.broker_import.histories.checks import find_cash_legs
from stockmap.broker_import.histories.transactions import Transactions

# These move cash within the account, or restate it.
_INTERNAL_PATTERN = re.compile(
    r"(?i)sweep|deposit progr|money market|cash alternative|balance|saldo|solde|total|forward"
)
_RECEIPT_PATTERN = re.compile(
    r"(?i)^((cash|(non.)?qualified|ordinary|bank|credit|ach|wire) )*(dividend|interest|deposit)s?$"
)
_DEPOSIT_PATTERN = re.compile(
    r"(?i)\b(deposit\w*|contrib\w*|funds received|wire|ach|top.?up|einzahlung|insättning|versement"
    r"|storting|ingreso)\b|入金|입금"
)


def sum_cash_movements(
    rows: pd.DataFrame, entries: pd.DataFrame, transactions: Transactions
) -> CashMovements:
    """Return the movements among one account's `rows`, if their signs show their direction.

    `entries` are the rows that move shares. A receipt counts only if a word explains it, since too
    much cash would fund orders that cannot be paid.
    """
    purchases = entries["cash"][entries["change"].gt(0) & entries["price"].gt(0)]
    labels = [item.label for item in transactions.keywords]
    # A row without a security has its description as its name.
    names = ["" if x.symbol or x.code else x.name for x, *_ in transactions.assets]

    def match_rows(pattern: re.Pattern[str]) -> pd.Series[bool]:
        by_label, by_name = ([bool(pattern.search(x)) for x in texts] for texts in (labels, names))
        return rows["keyword"].map(pd.Series(by_label)) | rows["asset"].map(pd.Series(by_name))

    is_explained = rows["is_payment"] | rows["is_transfer"] | match_rows(_DEPOSIT_PATTERN)
    if len(purchases):
        has_signs = bool(purchases.lt(0).mean() > 0.5)
    else:
        # A file of receipts has no signs to show. Its words must then leave no room for a payment.
        has_only_receipts = match_rows(_RECEIPT_PATTERN)[rows["cash"].gt(0)].all()
        has_signs = bool(rows["cash"].lt(0).any() or has_only_receipts)
    is_movement = rows["cash"].lt(0) | (rows["cash"].gt(0) & is_explained)
    is_movement &= rows["is_dated"] & ~(rows["has_status"] | rows["is_counted"]) & has_signs
    is_movement &= ~(match_rows(_INTERNAL_PATTERN) | (rows["is_cash"] & rows["position"].ge(0)))
    is_movement &= ~find_cash_legs(rows, rows["is_counted"])
    sums = rows[is_movement].groupby(["day", "cash_currency"])["cash"].sum()
    return dict(zip(sums.index.tolist(), sums.tolist(), strict=True))
