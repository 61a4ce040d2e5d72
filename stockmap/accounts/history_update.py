"""Updating of an account from a transaction history, which adds the transactions that are new."""

import math
from dataclasses import replace
from datetime import date, timedelta

import numpy as np

from stockmap.accounts.account_update import AccountState, AccountUpdate, UpdateLog
from stockmap.accounts.cash import (
    AmountsByCurrency,
    add_amounts,
    add_movements,
    add_to_cash,
    subtract_amounts,
    sum_cash_flows,
    sum_money_market_funds,
)
from stockmap.accounts.edit_settlement import settle_edits
from stockmap.accounts.ledger_merging import merge_ledgers
from stockmap.accounts.snapshot_date import with_inferred_snapshot_date
from stockmap.model.asset_class import AssetClass
from stockmap.model.ledger import EntryType, Ledger, from_epoch_day, to_epoch_day
from stockmap.model.messages.account_codes import AccountCode
from stockmap.model.money import Money, get_major_currency, get_units_per_major
from stockmap.model.position import Position
from stockmap.model.position_records import Snapshot
from stockmap.tabular.parse_options import ParseOptions
from stockmap.utils.errors import SimilarTradesError
from stockmap.utils.formatting import format_date, join_truncated
from stockmap.utils.translation import tr


def apply_history(
    state: AccountState, update: AccountUpdate, options: ParseOptions, log: UpdateLog
) -> AccountState:
    """Return `state` with the transactions of `update` that it lacks."""
    account = state.account
    assert update.account.history_range
    start, end = update.account.history_range
    known_start, known_end = account.history_range or (start, date.min)
    has_same_layout = account.has_only_history_layout_of(update.account)
    is_older = end < known_end
    overlap_start, overlap_end = max(start, known_start), min(end, known_end)
    has_seam = overlap_start == overlap_end and options.similar_trades != "one"
    seam_day = to_epoch_day(overlap_end) if has_seam else None
    overlap = range(to_epoch_day(overlap_start), to_epoch_day(overlap_end) + 1)
    doubtful_keys = []
    changes: list[tuple[Position | None, Position]] = []
    for current, imported in state.pair_positions(update):
        current = current and current.with_typed_shares_recorded(log.today)
        if not imported:
            assert current
            changes.append((current, current))
            continue
        known_ledger = current.records.ledger if current else Ledger()
        merge = merge_ledgers(
            known_ledger, imported.records.ledger, has_same_layout, is_older, seam_day, overlap
        )
        log.duplicate_masks[update, imported.key] = merge.is_duplicate
        log.notes += [
            code(account=account.name, name=imported.key, day=from_epoch_day(day))
            for code, days in (
                (AccountCode.PRICE_CORRECTED, merge.corrected_days),
                (AccountCode.SIMILAR_TRADES_COUNTED, merge.doubtful_days),
            )
            for day in days
        ]
        if merge.doubtful_days and not options.similar_trades:
            doubtful_keys.append(imported.key)
        if current and is_older and current.security not in (None, imported.security):
            # The ticker may have been renamed since.
            imported = replace(imported, ticker=current.ticker, security=current.security)
        changes.append(
            (current, _extend_position(current, imported, merge.ledger, account.snapshot_date))
        )
    if doubtful_keys:
        log.questions.append(_build_similar_trades_error(tuple(doubtful_keys), overlap_end))
    positions = settle_edits(changes, account, end if end > known_end else None, options.edits, log)
    positions = [p for p in positions if p.shares != 0 or p.has_records]  # without unfilled orders
    known_days = range(to_epoch_day(known_start), to_epoch_day(known_end) + 1)
    movements = [
        (day, currency, round(amount, 2))
        for (day, currency), amount in update.cash_movements.items()
        if day not in known_days
    ]
    account = replace(
        account,
        history_range=(min(start, known_start), max(end, known_end)),
        cash_movements=tuple(sorted([*account.cash_movements, *movements])),
    )
    updated = with_inferred_snapshot_date(
        AccountState(account, tuple(map(_value_at_last_trade, positions))), log.today
    )
    return _update_cash(state, updated, update)


def _build_similar_trades_error(keys: tuple[str, ...], day: date) -> SimilarTradesError:
    message = tr(
        "One file ends and the next begins on {day}, each with a trade of the same size in "
        "{tickers} at its own price. Say whether these are two trades, or one whose price was "
        "corrected.",
        day=format_date(day),
        tickers=join_truncated(keys),
    )
    return SimilarTradesError(message, keys)


def _extend_position(
    current: Position | None, imported: Position, ledger: Ledger, snapshot_date: date | None
) -> Position:
    """Return `current`, or else `imported`, with the merged `ledger`."""
    if not current:
        # The account's statement does not list the security, so none of it was held on that day.
        return (
            imported.with_records(snapshot=Snapshot(snapshot_date)) if snapshot_date else imported
        )
    if current.shares is None:  # the user sized it by value or weight
        return replace(current, security=imported.security, ledger=ledger)
    snapshot = current.snapshot
    if snapshot_date and not snapshot:
        snapshot = Snapshot(snapshot_date)
    return current.with_records(
        ticker=imported.ticker,
        security=imported.security,
        ledger=ledger,
        snapshot=snapshot,
        is_ticker_confirmed=current.is_ticker_confirmed or imported.is_ticker_confirmed,
    )


def _value_at_last_trade(position: Position) -> Position:
    """Give an asset that has no market price and no stated value the value of its last trade."""
    has_market_price = position.ticker and not position.is_short
    if has_market_price or not position.has_transactions or (position.snapshot and position.amount):
        return position
    ledger = position.records.ledger
    entries = ledger.transactions
    trades = entries[(entries["type"] == EntryType.TRADE) & (entries["amount"] > 0)]
    currency = ledger.amount_currency or ledger.currency
    # An amount, unlike a price, allows for a contract's multiplier and for percent of face value.
    unit_values = trades["amount"] / np.abs(trades["quantity"])
    unit_value = float(unit_values[-1]) if trades.size else math.nan
    if position.asset_class is AssetClass.CASH and not trades.size:
        unit_value = 1
    value = (position.shares or 0) * unit_value / get_units_per_major(currency)
    if not math.isfinite(value):
        return position
    return replace(position, amount=Money(round(value, 2), get_major_currency(currency)))


def _count_transactions(state: AccountState) -> int:
    return sum(len(p.ledger.transactions) for p in state.positions if p.ledger)


def _update_cash(before: AccountState, after: AccountState, update: AccountUpdate) -> AccountState:
    """Return `after`, which has no cash positions, with the cash that the history implies."""
    assert update.account.history_range
    account = after.account
    end = update.account.history_range[1]
    funds = sum_money_market_funds(after.positions)
    cash = [position for position in before.positions if position.is_cash]
    known_end = before.account.history_range[1] if before.account.history_range else end
    is_latest = end >= known_end and end > (account.snapshot_date or date.min)
    is_new = account != before.account or _count_transactions(after) > _count_transactions(before)
    if update.account.has_stated_cash and is_latest and is_new:
        # The running balance includes every trade, but neither money market funds nor orders.
        account = replace(
            account, has_stated_cash=account.has_stated_cash or not account.snapshot_date
        )
        cash = [position for position in update.positions if position.is_cash]
        cash = add_to_cash(cash, funds, may_open_balance=True)
        flows = sum_cash_flows(after.positions, date.max)
    elif funds and not account.snapshot_date:
        # Trades are paid from the money market fund, whose own transactions show it.
        fund_flows = subtract_amounts(funds, sum_money_market_funds(before.positions))
        cash = add_to_cash(cash, fund_flows, may_open_balance=True)
        flows = subtract_amounts(
            sum_cash_flows(after.positions, date.max), sum_cash_flows(before.positions, date.max)
        )
    else:
        # Typed cash may or may not include the transactions of its own day.
        day = account.typed_cash_date
        days = (day, day - timedelta(1)) if day else (date.min,)
        estimates = [_sum_new_flows(before, after, known_end, item) for item in days]
        flows = {code: min(x.get(code, 0) for x in estimates) for code in estimates[-1]}
    cash = add_to_cash(cash, flows, may_open_balance=account.has_stated_cash)
    return AccountState(account, (*after.positions, *cash))


def _sum_new_flows(
    before: AccountState, after: AccountState, known_end: date, typed_date: date
) -> AmountsByCurrency:
    """Return the cash received from what only `after` has, except on days up to `typed_date`."""
    # A fill replaces its order's estimate, whenever the cash was typed.
    ordered = {p.key for p in before.positions if any(edit.order_amount for edit in p.edits)}

    def sum_flows(state: AccountState) -> AmountsByCurrency:
        day = state.account.snapshot_date or known_end
        others = (p for p in state.positions if p.key not in ordered)
        return add_amounts(
            sum_cash_flows((p for p in state.positions if p.key in ordered), day),
            sum_cash_flows(others, max(day, typed_date)),
        )

    flows = subtract_amounts(sum_flows(after), sum_flows(before))
    movements = sorted({*after.account.cash_movements} - {*before.account.cash_movements})
    cash = [position for position in before.positions if position.is_cash]
    last_day = max(after.account.snapshot_date or known_end, typed_date)
    return add_movements(flows, movements, cash, last_day)
