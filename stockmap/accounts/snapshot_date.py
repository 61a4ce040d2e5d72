"""Inference of the last day whose transactions a statement of positions includes."""

from dataclasses import replace
from datetime import date

import numpy as np

from stockmap.accounts.account_update import AccountState
from stockmap.model.ledger import from_epoch_day, to_epoch_day
from stockmap.model.share_balances import compute_share_changes
from stockmap.model.tax_lot import sum_shares


def with_inferred_snapshot_date(state: AccountState, today: date) -> AccountState:
    """Return `state` with its snapshots dated where the transactions reproduce them exactly.

    A dated statement may have been made before that day's trades, and an undated one on any day up
    to its import. Without such evidence, the date stays as it is.
    """
    account = state.account
    traded = [position for position in state.positions if position.has_transactions]
    if not (account.snapshot_date and traded):
        return state
    latest_day = to_epoch_day(account.snapshot_date)
    earliest_day = to_epoch_day(account.statement_date) - 1 if account.statement_date else 0
    trade_days = [position.records.ledger.transactions["day"] for position in traded]
    days = np.unique(np.concatenate([*trade_days, [latest_day, earliest_day]]))
    days = days[(days >= earliest_day) & (days <= latest_day)]
    is_consistent = np.ones(len(days), bool)
    is_possible = np.ones(len(days), bool)
    has_stated_shares = False
    for position in traded:
        entries = position.records.ledger.transactions
        balances = np.append(0, compute_share_changes(entries).cumsum())
        stated_shares = sum_shares(position.snapshot.lots) if position.snapshot else 0
        closing_balances = balances[np.searchsorted(entries["day"], days, "right")]
        is_equal = np.isclose(closing_balances, stated_shares, rtol=1e-4)
        is_consistent &= is_equal
        is_possible &= is_equal | (closing_balances < stated_shares)
        has_stated_shares |= stated_shares != 0
    if not (has_stated_shares and is_consistent.any()):
        # A partial history can still show a purchase on the statement's date that it lacks.
        is_consistent = is_possible & bool(account.statement_date)
    if is_consistent[-1] or not is_consistent.any():
        return state
    day = min(from_epoch_day(int(days[is_consistent][-1])), today)
    positions = (
        position.with_records(snapshot=replace(position.snapshot, day=day))
        if position.snapshot and position.has_transactions
        else position
        for position in state.positions
    )
    return AccountState(replace(account, snapshot_date=day), tuple(positions))
