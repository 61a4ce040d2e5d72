"""Updating of an account from a statement of positions, which replaces what it held."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from stockmap.accounts.account_update import AccountState, AccountUpdate, PositionPair, UpdateLog
from stockmap.accounts.cash import (
    AmountsByCurrency,
    add_movements,
    add_to_cash,
    sum_cash_flows,
)
from stockmap.accounts.edit_settlement import has_lost_typed_details
from stockmap.accounts.snapshot_date import with_inferred_snapshot_date
from stockmap.model.ledger import to_epoch_day
from stockmap.model.messages.account_codes import AccountCode
from stockmap.model.money import Money, get_major_currency
from stockmap.model.position import Position
from stockmap.model.position_records import Snapshot
from stockmap.model.tax_lot import refine_lots, split_lots, sum_cost_basis, sum_shares

_MIN_SPLIT_RATIO = 1.5
_SPLIT_VALUE_TOLERANCE = 0.2  # relative change in a holding's value between two statements


def apply_statement(state: AccountState, update: AccountUpdate, log: UpdateLog) -> AccountState:
    """Return `state` with the positions of `update`, keeping the lot details that it lacks.

    The statement replaces the user's edits, and the orders that it is late enough to include. A
    statement that the account already has, or an earlier one, changes nothing.
    """
    account = state.account
    stated_date = update.account.statement_date
    if stated_date and account.statement_date and stated_date < account.statement_date:
        log.superseded.append(update)
        log.notes.append(
            AccountCode.OLDER_STATEMENT(
                account=account.name, day=stated_date, latest=account.statement_date
            )
        )
        return state
    if account.statement_digest == update.account.statement_digest:
        return state

    day = stated_date or log.today
    pairs = state.pair_positions(update)
    positions = [_replace_position(current, stated, day, stated_date) for current, stated in pairs]
    _log_replaced_edits(account.name, pairs, positions, log)
    account = replace(
        account,
        statement_date=stated_date,
        snapshot_date=day,
        typed_cash_date=None,
        statement_digest=update.account.statement_digest,
        # Once a statement has listed cash, one without a cash row means that there is none.
        has_stated_cash=update.account.has_stated_cash
        or bool(account.has_stated_cash and account.snapshot_date),
    )
    updated = with_inferred_snapshot_date(
        AccountState(account, tuple(filter(None, positions))), log.today
    )
    cash = _compute_cash(state, updated, update, pairs)
    return replace(updated, positions=(*updated.positions, *cash))


def _compute_cash(
    before: AccountState,
    after: AccountState,
    update: AccountUpdate,
    pairs: Sequence[PositionPair],
) -> list[Position]:
    """Return the cash positions of `after`, which has none yet."""
    day = after.account.snapshot_date
    assert day
    known_cash = [position for position in before.positions if position.is_cash]
    history_range = before.account.history_range
    has_later_history = history_range and history_range[1] > day
    has_running_balance = before.account.has_stated_cash and not before.account.snapshot_date
    if has_later_history and (has_running_balance or not after.account.has_stated_cash):
        return known_cash
    if after.account.has_stated_cash:
        cash = _list_stated_cash(before, update)
        flows = sum_cash_flows(after.positions, day)
        flows = add_movements(flows, after.account.cash_movements, cash, day)
        return add_to_cash(cash, flows, may_open_balance=True)
    return add_to_cash(known_cash, _estimate_spending(pairs), may_open_balance=False)


def _list_stated_cash(state: AccountState, update: AccountUpdate) -> list[Position]:
    """Return the cash positions of `update`. A statement of only cash may show no currency."""
    currencies = {position.amount.currency for position in state.positions if position.amount}
    default_currency = state.account.currency or (currencies.pop() if len(currencies) == 1 else "")
    return [
        Position(amount=Money(p.amount.amount, default_currency))
        if p.amount and not p.amount.currency
        else p
        for p in update.positions
        if p.is_cash
    ]


def _replace_position(
    current: Position | None, stated: Position | None, day: date, stated_date: date | None
) -> Position | None:
    """Return the position after a statement of `day`, or None if no record of it remains."""
    if stated and not current:
        return stated
    assert current
    later_orders = tuple(
        edit for edit in current.edits if edit.order_amount and stated_date and edit.day > day
    )
    if not stated:
        if not (current.has_transactions or later_orders):
            return None
        stated = replace(current, shares=0, amount=None, snapshot=Snapshot(day))
    position = replace(
        stated,
        ledger=current.ledger if current.has_transactions else stated.ledger,
        is_ticker_confirmed=stated.is_ticker_confirmed
        or (current.is_ticker_confirmed and current.ticker == stated.ticker),
        proxy=stated.proxy or current.proxy,
        quote=current.quote,
        split_answers=current.split_answers,
        received_lots=current.received_lots,
    )
    if not stated.snapshot:
        return position
    snapshot = stated.snapshot
    if current.edits and current.has_records:
        unedited = current.with_records(edits=())
        errors = [_compute_cost_error(item, snapshot) for item in (unedited, current)]
        if errors[0] < errors[1] and all(lot.acquired for lot in unedited.lots):
            current = unedited
    # The replay takes lots from the ledger, which later files may still extend or correct.
    if not current.has_transactions or _has_details_beyond_ledger(current, snapshot):
        known_lots = split_lots(current.lots, _infer_split_ratio(current, stated))
        snapshot = replace(snapshot, lots=refine_lots(snapshot.lots, known_lots))
    return position.with_records(snapshot=snapshot, edits=later_orders)


def _compute_cost_error(position: Position, snapshot: Snapshot) -> float:
    """Return how far the cost of `position` is from the stated cost of the same shares, or NaN."""
    known, stated = sum_cost_basis(position.lots), sum_cost_basis(snapshot.lots)
    if not (known and stated and known.currency == stated.currency):
        return math.nan
    has_same_shares = math.isclose(position.shares or 0, sum_shares(snapshot.lots))
    return round(abs(known.amount - stated.amount), 2) if has_same_shares else math.nan


def _has_details_beyond_ledger(current: Position, snapshot: Snapshot) -> bool:
    """Return whether an earlier statement or the user gave a date, or a cost `snapshot` lacks."""
    edits = [edit for edit in current.edits if not edit.order_amount]
    lots = [lot for edit in edits if not edit.directs_sale for lot in edit.added]
    # Only a statement of the same shares, after all known trades, can confirm a sale's lots.
    is_latest = (current.records.ledger.entries["day"] <= to_epoch_day(snapshot.day)).all()
    if is_latest and math.isclose(current.shares or 0, sum_shares(snapshot.lots)):
        lots += [lot for edit in edits for lot in edit.removed]
    lots += current.snapshot.lots if current.snapshot else ()
    lacks_cost = not sum_cost_basis(snapshot.lots)
    return any(lot.acquired or (lot.cost_basis and lacks_cost) for lot in lots)


def _infer_split_ratio(current: Position, stated: Position) -> float:
    """Return the ratio of the share counts if the price moved inversely to it, or else 1."""
    if not (current.shares and stated.shares and current.amount and stated.amount):
        return 1
    ratio = stated.shares / current.shares
    is_split = max(ratio, 1 / ratio) >= _MIN_SPLIT_RATIO and math.isclose(
        current.amount.amount, stated.amount.amount, rel_tol=_SPLIT_VALUE_TOLERANCE
    )
    return ratio if is_split else 1


def _log_replaced_edits(
    account_name: str,
    pairs: Sequence[PositionPair],
    positions: Sequence[Position | None],
    log: UpdateLog,
) -> None:
    keys_by_code = defaultdict(list)
    for (current, _), position in zip(pairs, positions, strict=True):
        if not current:
            continue
        pending_orders = position.edits if position else ()
        has_typed_size = not (current.has_records or current.security) or (
            current.snapshot and current.shares is None
        )
        if position and has_lost_typed_details(current, position):
            keys_by_code[AccountCode.EDITS_REPLACED].append(current.key)
        elif has_typed_size or any(
            e.share_change for e in current.edits if e not in pending_orders
        ):
            is_confirmed = (position.shares if position else 0) == current.shares
            code = AccountCode.EDITS_CONFIRMED if is_confirmed else AccountCode.EDITS_REPLACED
            keys_by_code[code].append(current.key)
    log.notes += [code(account=account_name, names=keys) for code, keys in keys_by_code.items()]


def _estimate_spending(pairs: Sequence[PositionPair]) -> AmountsByCurrency:
    """Return minus the stated value by which the account's purchases exceed its sales."""
    flows: dict[str, float] = defaultdict(float)
    for current, stated in pairs:
        valued = stated or current
        if not (valued and valued.shares and valued.amount):
            continue
        old_shares, new_shares = ((p and p.shares) or 0 for p in (current, stated))
        if current and stated:
            old_shares *= _infer_split_ratio(current, stated)
        currency = get_major_currency(valued.amount.currency)
        flows[currency] -= (new_shares - old_shares) * valued.amount.amount / valued.shares
    return {currency: min(flow, 0) for currency, flow in flows.items()}
