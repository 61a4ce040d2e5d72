"""Rows that move no shares but change their cost: separate fees and returns of capital."""

import pandas as pd

from stockmap.model.ledger import EntryType


def add_separate_fees(entries: pd.DataFrame, frame: pd.DataFrame) -> None:
    """Add to the trades among `entries` the fees that other rows charge for them on the same day.

    Those rows of `frame` become counted.
    """
    keys = ["position", "day", "amount_currency"]
    is_fee = frame["is_cost"] & frame["cash"].lt(0) & ~(frame["is_income"] | frame["is_income_tax"])
    fees = _with_amount_currency(frame[is_fee & _find_idle_rows(frame)])
    if fees.empty:
        return
    is_trade = entries["entry_type"].eq(EntryType.TRADE) & entries["amount"].gt(0)
    trades = entries[is_trade & entries["fee"].eq(0) & ~entries["is_reinvestment"]]
    totals = trades.join(fees.groupby(keys)["cash"].sum().rename("charge"), keys)["charge"]
    fractions = trades["amount"] / trades.groupby(keys)["amount"].transform("sum")
    charges = (-totals * fractions).fillna(0)
    entries.loc[trades.index, "amount"] += charges.where(trades["change"].gt(0), -charges)
    entries["amount"] = entries["amount"].clip(lower=0)
    is_added = fees.set_index(keys).index.isin(trades.set_index(keys).index)
    frame.loc[fees.index[is_added], "is_counted"] = True


def with_capital_returns(entries: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Return one account's `entries` with an entry for each return of capital among its `rows`."""
    returns = rows[find_capital_returns(rows)]
    if returns.empty:
        return entries
    returns = _with_amount_currency(returns).assign(
        entry_type=EntryType.CAPITAL_RETURN,
        amount=returns["cash"],
        **dict.fromkeys(["change", "price", "opening_shares"], 0.0),
        is_percent=False,
    )
    return pd.concat([entries, returns]).sort_values("sequence", ignore_index=True)


def find_capital_returns(rows: pd.DataFrame) -> pd.Series[bool]:
    """Return a mask of the `rows` that pay back part of a holding's cost."""
    amounts = rows["cash"].where(rows["is_capital_return"])
    day_totals = amounts.groupby([rows["position"], rows["day"]]).transform("sum")
    is_paid = amounts.gt(0) & day_totals.gt(0)
    return is_paid & rows["is_identified"] & _find_idle_rows(rows)


def _find_idle_rows(rows: pd.DataFrame) -> pd.Series[bool]:
    """Return a mask of the valid rows about a security that move none of its shares."""
    is_valid = rows["problem"].isna() & rows["is_dated"] & ~rows["has_status"]
    return is_valid & rows["position"].ge(0) & ~(rows["is_counted"] | rows["is_cash"])


def _with_amount_currency(rows: pd.DataFrame) -> pd.DataFrame:
    stated = rows["cash_currency"]
    return rows.assign(amount_currency=stated.mask(stated.eq(""), rows["price_currency"]))
