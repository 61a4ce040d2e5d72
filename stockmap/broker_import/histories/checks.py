"""Find the rows that contradict the arithmetic that the rest of a history satisfies."""

import pandas as pd

from stockmap.broker_import.histories.malformed_rows import flag_rows
from stockmap.broker_import.histories.row_evidence import RowKind
from stockmap.model.messages.history_codes import HistoryCode
from stockmap.model.messages.message import Message

# A row that breaks a relation is unresolved if at least this fraction of its peers satisfy it.
_MIN_AGREEING_FRACTION = 0.7
_MAX_DELIVERY_DAYS = 5
_PRODUCT_TOLERANCE = 0.03  # relative, beyond the fees


def check_arithmetic(rows: pd.DataFrame) -> list[Message]:
    """Flag the solved `rows` that contradict the rest, and return the checks that apply."""
    is_trade = rows["kind"].eq(RowKind.TRADE)
    is_match, is_mismatch = _match_products(rows, is_trade)
    has_products = is_match.sum() >= max(_MIN_AGREEING_FRACTION * (is_match | is_mismatch).sum(), 1)
    if has_products and is_match.sum() > 1:
        flag_rows(rows, is_mismatch, HistoryCode.HISTORY_PRODUCT_MISMATCH())
    # A fee may exceed the proceeds of a small sale.
    is_reversed = is_trade & (rows["by_cash"] * rows["change"] < 0) & ~rows["is_user_type"]
    is_reversed &= ~(rows["gross"] < rows["fee"])
    is_exception = is_reversed.groupby(rows["label"]).transform("mean") < 1
    flag_rows(rows, is_reversed & is_exception, HistoryCode.HISTORY_SIGN_MISMATCH())
    is_unbooked = is_trade & rows["cash_change"].eq(0) & ~rows["is_transfer"]
    has_cash_balance = rows["cash_change"].notna().any()
    if has_cash_balance and is_unbooked.sum() <= (1 - _MIN_AGREEING_FRACTION) * is_trade.sum():
        flag_rows(rows, is_unbooked, HistoryCode.HISTORY_CASH_MISMATCH())
    flag_rows(rows, rows["is_mismatch"], HistoryCode.HISTORY_BALANCE_MISMATCH())
    lacks_ratio = rows["kind"].eq(RowKind.RATIO) & rows["stated_ratio"].isna()
    flag_rows(rows, lacks_ratio, HistoryCode.HISTORY_UNCLEAR_RATIO())
    checks = {
        HistoryCode.CHECK_TRADE_AMOUNTS: has_products,
        HistoryCode.CHECK_SHARE_BALANCE: rows["share_balance"].notna().any(),
        HistoryCode.CHECK_CASH_BALANCE: has_cash_balance,
        HistoryCode.CHECK_CLOSED_POSITIONS: rows["is_closing"].any(),
    }
    return [code() for code, applies in checks.items() if applies]


def _match_products(
    rows: pd.DataFrame, is_trade: pd.Series[bool]
) -> tuple[pd.Series[bool], pd.Series[bool]]:
    """Return masks of the trades whose quantity times price gives the amount, and does not."""
    cash, gross, positions = abs(rows["cash"]), rows["gross"], rows["position"]
    errors = abs(cash - gross).where(is_trade & cash.gt(0))
    is_match = errors <= _PRODUCT_TOLERANCE * gross + rows["fee"] + 0.01
    # Fees that have no column are about as large as those of other rows.
    is_match |= errors <= 2 * errors[is_match].max()
    # A sale may be booked as its cost, with its gain in another row.
    is_match |= abs(abs(rows["day_cash"]) / gross - 1) < 1e-3
    # A factor of 100, as between pence and pounds, applies to all rows of an asset or to none.
    scales = (cash / abs(rows["quantity"]) / rows["price"]).where(is_match)
    is_match &= (scales / scales.groupby(rows["asset"]).transform("median")).between(1 / 30, 30)
    is_mismatch = errors.notna() & ~is_match
    # An exchange rate that has no column affects most rows of a position.
    mismatch_counts = is_mismatch.groupby(positions).transform("sum")
    is_converted = mismatch_counts > is_match.groupby(positions).transform("sum")
    is_foreign = ~rows["market"].isin(rows["market"][is_match].mode())
    return is_match, is_mismatch & ~(is_converted & (mismatch_counts.gt(1) | is_foreign))


def find_cash_legs(frame: pd.DataFrame, is_moving: pd.Series[bool]) -> pd.Series[bool]:
    """Return a mask of the payments for shares that a row without an amount soon delivers."""
    is_paid = abs(frame["cash"]) > 0
    days = frame["day"].where(is_moving & ~is_paid).groupby(frame["position"])
    is_near = (days.bfill() - frame["day"]).le(_MAX_DELIVERY_DAYS) | days.ffill().eq(frame["day"])
    return is_paid & is_near


def flag_incomplete_rows(frame: pd.DataFrame, is_moving: pd.Series[bool]) -> None:
    """Flag the rows that should move shares, as those of `is_moving` do, but lack a cell."""
    is_paid, has_quantity = abs(frame["cash"]) > 0, abs(frame["quantity"]) > 0
    # A row without a quantity may be the cash leg of another row of the same day.
    has_partner = is_moving.groupby([frame["position"], frame["day"]]).transform("any")
    has_partner |= find_cash_legs(frame, is_moving)
    is_usual = is_moving.groupby(frame["keyword"]).transform("mean").ge(0.5)
    is_usual &= frame["is_trade"] | frame["quantity"].ne(0)  # A stated 0 is not a missing cell.
    is_trade = is_paid & frame["is_trade"] & (frame["is_one_word"] | is_usual) & ~has_partner
    is_trade |= is_paid & (is_usual | frame["is_trade"]) & frame["price"].notna()
    # A reward that a later purchase spends may be named like one, but it brings cash in.
    is_purchase = frame["direction"].gt(0)
    if frame["cash"][is_purchase & is_moving].max() < 0:
        is_trade &= ~(is_purchase & frame["cash"].gt(0))
    # Whatever its word, whole shares at the price of the neighbouring trades are a trade too.
    quotes = frame["price"].where(is_moving).groupby(frame["position"])
    is_quoted = (frame["price"] / quotes.ffill().fillna(quotes.bfill())).between(0.8, 1.25)
    implied_shares = abs(frame["cash"]) / frame["price"]
    is_whole = abs(implied_shares - implied_shares.round().clip(lower=1)) < 0.01
    is_trade |= is_quoted & frame["price"].ne(1) & is_whole
    is_transfer = frame["is_transfer"] | frame["is_split"] | is_usual
    if is_paid.any():  # A row that has no number at all is no payment either.
        is_transfer |= frame["cash"].isna() & ~frame["moves_nothing"]
    is_transfer &= ~is_paid & ~has_partner & (frame["quantity"].isna() | frame["is_split"])
    is_held = frame["is_identified"] | is_moving.groupby(frame["position"]).transform("any")
    is_held &= frame["position"].ge(0) & ~frame["is_cash"]
    is_open = frame["problem"].isna() & (frame["is_dated"] | (is_trade & frame["is_identified"]))
    is_open &= ~(is_moving | frame["is_payment"] | frame["is_cancelled"])
    is_open &= ~(frame["has_status"] & frame["quantity"].eq(0))
    lacks_quantity = is_open & is_held & ~has_quantity & (is_trade | is_transfer)
    flag_rows(frame, lacks_quantity, HistoryCode.HISTORY_NO_QUANTITY())
    # Some brokers write a cash movement as one unit, or at a price of 1.
    is_priced = abs(abs(frame["cash"]) / frame["gross"] - 1) < 0.1
    is_priced &= frame["price"].ne(1) & abs(frame["quantity"]).ne(1)
    is_open |= is_priced & frame["problem"].isna() & ~frame["is_dated"]  # a further fill
    lacks_security = is_open & ~frame["is_named"] & has_quantity
    lacks_security &= frame["is_trade"] | is_usual | is_priced
    flag_rows(frame, lacks_security, HistoryCode.HISTORY_NO_SECURITY())
