"""Find the running balances of shares and cash among a table's unused columns."""

from contextlib import suppress

import numpy as np
import pandas as pd

from stockmap.broker_import.column_evidence import compute_differences, match_running_sum
from stockmap.tabular.grid import Grid, IndexArray
from stockmap.tabular.numbers import FloatArray, read_numbers
from stockmap.utils.errors import DecimalMarkError

_SAMPLE_ROW_COUNT = 3_000


def sort_and_add_balances(frame: pd.DataFrame, grid: Grid, columns: list[int]) -> pd.DataFrame:
    """Return `frame` in chronological order, with the balances that any of `columns` hold.

    The order within a day is the one in which more balances follow from the rows.
    """
    days = frame["day"].to_numpy()
    orders = [np.argsort(days, stable=True), len(days) - 1 - np.argsort(days[::-1], stable=True)]
    if np.sign(np.diff(days)).sum() < 0:  # The newest row is first.
        orders.reverse()
    fits = [
        _find_balances(frame.iloc[order[:_SAMPLE_ROW_COUNT]], grid, columns) for order in orders
    ]
    best = np.argmax([sum(count for count, _ in fit.values()) for fit in fits])
    frame = frame.iloc[orders[best]].assign(share_balance=np.nan, cash_balance=np.nan)
    for name, (_, column) in fits[best].items():
        frame[name] = read_numbers(grid, frame["grid_row"], [column])[0][:, 0]
    # A sweep to a bank account is undone by a row that has only the previous balance.
    is_paid, stated = abs(frame["cash"]) > 0, frame["cash_balance"]
    is_undone = stated.shift(-1).eq(stated.shift()) & ~is_paid.shift(-1, fill_value=True)
    frame["cash_balance"] = stated.where(is_paid & ~(is_undone & stated.shift().ne(0)))
    balances = frame["cash_balance"].to_numpy()
    ledgers = max(_list_ledgers(frame), key=lambda ids: _count_steps(frame, balances, ids)[0])
    return frame.assign(ledger=ledgers, cash_change=compute_differences(balances, ledgers))


def find_closing_cash(rows: pd.DataFrame, entries: pd.DataFrame) -> dict[str, float]:
    """Return the last running balance in each currency of one account's `rows`.

    `entries` are those of them that move shares.
    """
    stated = rows[rows["cash_balance"].notna()]
    # A column that sums only the trades, from zero or not, or that rises with purchases is no cash.
    purchase_signs = np.sign(entries.loc[entries["change"] > 0, "cash_change"])
    is_entry = stated["sequence"].isin(entries["sequence"]).to_numpy()
    is_own_amount = np.isclose(abs(stated["cash_balance"]), abs(stated["cash"]))
    if is_entry.all() or (is_entry[0] and is_own_amount[0]) or purchase_signs.sum() > 0:
        return {}
    closing = {}
    for _, ledger in stated.groupby("ledger"):
        last = ledger.iloc[-1]
        # A last row that does not continue the balance may belong to that of another currency.
        if len(ledger) > 1 and not np.isclose(abs(last["cash_change"]), abs(last["cash"]), 0.03):
            return {}
        is_own = ledger["position"].lt(0) | (stated["ledger"].nunique() > 1)
        currencies = ledger["cash_currency"][is_own & ledger["cash_currency"].ne("")]
        closing[currencies.mode().get(0, "")] = float(last["cash_balance"])
    return closing


def _list_ledgers(rows: pd.DataFrame) -> list[IndexArray]:
    """Return the IDs of the rows' cash balances, if each account has one, or one per currency."""
    accounts = pd.factorize(rows["account"])[0]
    return [accounts, accounts + len(rows) * rows["currency_id"].to_numpy()]


def _count_steps(rows: pd.DataFrame, values: FloatArray, ledgers: IndexArray) -> tuple[int, int]:
    """Return how often `values` change by the rows' amounts, and how often they change at all."""
    cash = abs(rows["cash"].to_numpy())
    steps = abs(compute_differences(np.where(cash > 0, values, np.nan), ledgers))
    return int(np.isclose(steps, cash, rtol=0.03).sum()), int(np.sum(steps > 0))


def _find_balances(
    rows: pd.DataFrame, grid: Grid, columns: list[int]
) -> dict[str, tuple[int, int]]:
    """Return the number of confirming rows and the column of each kind of balance that is found."""
    found: dict[str, tuple[int, int]] = {}
    counters = {"share_balance": _count_share_matches, "cash_balance": _count_cash_matches}
    for column in columns:
        with suppress(DecimalMarkError):
            values = read_numbers(grid, rows["grid_row"], [column])[0][:, 0]
            for name, count_matches in counters.items():
                if (count := count_matches(rows, values)) > found.get(name, (0, 0))[0]:
                    found[name] = count, column
    return found


def _count_share_matches(rows: pd.DataFrame, values: FloatArray) -> int:
    """Return the number of rows whose quantity `values` sums, or 0 if too few."""
    quantities = rows["quantity"].abs().to_numpy(float)
    positions = rows["position"].to_numpy()
    groups = positions + (positions.max() + 2) * pd.factorize(rows["account"])[0]
    balances = np.where((quantities > 0) & (positions >= 0), values, np.nan)
    steps = compute_differences(balances, groups)
    step_count = int(match_running_sum(balances, quantities, groups).sum())
    count = step_count + int(np.sum(np.isnan(steps) & (balances == quantities)))
    # Some brokers write 0 as the balance of each row that moves no shares.
    is_stated = abs(balances) > 0
    is_comparable = is_stated & (abs(steps) > 0) & (balances != steps)
    is_copy = np.sum(abs(balances) == quantities) > 0.8 * is_stated.sum()
    is_balance = step_count > is_comparable.sum() / 2 and count > max(2, is_stated.sum() / 3)
    return count if is_balance and not is_copy else 0


def _count_cash_matches(rows: pd.DataFrame, values: FloatArray) -> int:
    """Return the number of rows whose amount, give or take fees, `values` sums, or 0 if too few."""
    count, step_count = max(_count_steps(rows, values, ids) for ids in _list_ledgers(rows))
    return count if count > max(0.6 * step_count, 1) else 0
