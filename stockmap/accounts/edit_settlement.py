"""Settlement of the user's edits and orders against the new transactions of a history."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta
from enum import Enum, auto
from typing import Literal

import numpy as np

from stockmap.accounts.account_update import UpdateLog
from stockmap.accounts.ledger_merging import pair_entries
from stockmap.model.account import Account
from stockmap.model.ledger import LedgerEntries, from_epoch_day, to_epoch_day
from stockmap.model.messages.account_codes import AccountCode
from stockmap.model.position import Position
from stockmap.model.position_records import Edit
from stockmap.model.share_balances import compute_share_changes
from stockmap.model.tax_lot import TaxLot, fit_lots, sort_lots, sum_shares
from stockmap.utils.errors import EditConflictError
from stockmap.utils.formatting import join_truncated
from stockmap.utils.translation import tr

# What to do with typed shares that new transactions may or may not include. None asks.
type EditPolicy = Literal["keep", "replace"] | None


class _Outcome(Enum):
    KEPT = auto()
    CONFIRMED = auto()
    REPLACED = auto()
    CONFLICT = auto()  # kept until the user answers


_NOTE_CODES = {
    _Outcome.KEPT: AccountCode.EDITS_KEPT,
    _Outcome.CONFIRMED: AccountCode.EDITS_CONFIRMED,
    _Outcome.REPLACED: AccountCode.EDITS_REPLACED,
}


def settle_edits(
    changes: Sequence[tuple[Position | None, Position]],
    account: Account,
    new_end: date | None,
    policy: EditPolicy,
    log: UpdateLog,
) -> list[Position]:
    """Return the updated positions without the edits that their new transactions settle.

    Args:
        changes: Each position before the history was merged, if it existed, and after.
        account: The account before the history was merged.
        new_end: The history's last day, if that is later than any earlier history's.
        policy: The user's answer about typed shares that the transactions do not explain.
        log: Receives the notes, and the question if `policy` is needed but None.
    """
    keys_by_outcome: dict[_Outcome, dict[str, None]] = defaultdict(dict)
    positions = []
    for before, position in changes:
        outcomes: list[_Outcome] = []
        if before and (before.shares is None or (before.snapshot and not account.snapshot_date)):
            position, outcomes = _settle_typed_size(before, position, policy)
        elif before and position.edits:
            position, outcomes = _settle_position_edits(before, position, new_end, policy)
        is_sale = before and (position.shares or 0) < (before.shares or 0)
        if before and not (outcomes or is_sale) and has_lost_typed_details(before, position):
            outcomes = [_Outcome.REPLACED]
        for outcome in outcomes:
            keys_by_outcome[outcome][position.key] = None
        positions.append(position)

    if tickers := tuple(keys_by_outcome.pop(_Outcome.CONFLICT, ())):
        log.questions.append(
            EditConflictError(
                tr(
                    "The history has new trades in {tickers}, which the shares that "
                    "you typed may already include. Say whether to keep your change as well as "
                    "those trades, or to replace it with the history's count.",
                    tickers=join_truncated(tickers),
                ),
                tickers,
            )
        )
    for outcome, keys in keys_by_outcome.items():
        log.notes.append(_NOTE_CODES[outcome](account=account.name, names=keys))
    return positions


def has_lost_typed_details(before: Position, after: Position) -> bool:
    """Return whether a lot with a typed purchase date or cost is in `before` but not in `after`."""
    typed_lots = [lot for edit in before.edits if not edit.order_amount for lot in edit.added]
    if not (typed_lots and after.shares):
        return False
    lost_details = _get_details(typed_lots) & _get_details(before.lots)
    return not lost_details <= _get_details(after.lots)


def _get_details(lots: Sequence[TaxLot]) -> set[tuple[date | None, int | None]]:
    """Return the (purchase date, rounded cost) of each of `lots` that has either."""
    details = {
        (lot.acquired, round(lot.cost_basis.amount) if lot.cost_basis else None) for lot in lots
    }
    return details - {(None, None)}


def _resolve_conflict(policy: EditPolicy) -> _Outcome:
    return {"keep": _Outcome.KEPT, "replace": _Outcome.REPLACED, None: _Outcome.CONFLICT}[policy]


def _settle_typed_size(
    before: Position, position: Position, policy: EditPolicy
) -> tuple[Position, list[_Outcome]]:
    """Settle a size that is no difference in shares: a value, a weight or a migrated count."""
    if not _find_new_entries(replace(before, snapshot=None), replace(position, snapshot=None)).size:
        return position, [_Outcome.KEPT] if before.has_absolute_size or before.weight else []
    snapshot = position.snapshot if before.shares is None else None
    derived = position.with_records(snapshot=snapshot, edits=(), amount=None, weight=None)
    if not (before.has_absolute_size or before.weight) or derived.shares == before.shares:
        return derived, [_Outcome.CONFIRMED]
    outcome = _resolve_conflict(policy)
    return derived if outcome is _Outcome.REPLACED else position, [outcome]


def _settle_position_edits(
    before: Position, position: Position, new_end: date | None, policy: EditPolicy
) -> tuple[Position, list[_Outcome]]:
    new_entries = _find_new_entries(before, position)
    # Selling more than the history bought confirms that typed shares were held.
    proven_shares = position.records.oversold_shares - before.records.oversold_shares
    edits = []
    outcomes = []
    for edit in position.edits:
        if edit.directs_sale and _is_sale_restated(edit, before, position):
            continue
        same_side = new_entries[new_entries["quantity"] * edit.share_change > 0]
        edit_day = to_epoch_day(edit.day)
        outcome = _Outcome.KEPT
        if edit.order_amount:
            fills = same_side[same_side["day"] >= edit_day]
            if fills.size or (new_end and new_end > edit.day):
                outcome = _Outcome.CONFIRMED if _is_explained(edit, fills) else _Outcome.REPLACED
        elif _is_explained(edit, same_side) or _is_explained(edit, new_entries):
            outcome = _Outcome.CONFIRMED
        elif position.is_short and not before.is_short and edit.share_change < 0:
            outcome = _Outcome.REPLACED  # the broker has sold the shares that the edit removed
        elif (same_side["day"] <= edit_day).any():
            outcome = _resolve_conflict(policy)
        if edit.share_change:
            outcomes.append(outcome)
        if outcome is _Outcome.CONFIRMED and same_side.size and _skips_oldest_lots(edit, before):
            edit = _direct_sale(edit, from_epoch_day(int(same_side["day"][0])))
        elif outcome in (_Outcome.CONFIRMED, _Outcome.REPLACED):
            edit = _cancel_shares(edit, edit.share_change)
        elif proven_shares > 0 and edit.share_change > 0:
            cancelled_shares = min(proven_shares, edit.share_change)
            proven_shares -= cancelled_shares
            edit = _cancel_shares(edit, cancelled_shares)
        if edit.added != edit.removed:
            edits.append(edit)
    return position.with_records(edits=tuple(sorted(edits, key=lambda edit: edit.day))), outcomes


def _skips_oldest_lots(edit: Edit, position: Position) -> bool:
    """Return whether `edit` is a sale that leaves older lots of `position` than it takes."""
    dates = [lot.acquired or date.min for lot in position.lots]
    return (
        edit.share_change < 0 <= (position.shares or 0)
        and date.min not in dates
        and all(lot.acquired and lot.cost_basis for lot in edit.removed)
        and min(dates, default=date.max) < max(lot.acquired or date.min for lot in edit.removed)
    )


def _is_sale_restated(edit: Edit, before: Position, after: Position) -> bool:
    """Return whether the sale that `edit` directs now counts the shares of a later split."""
    old_shares, new_shares = (
        entries["quantity"][entries["day"] == to_epoch_day(edit.day) + 1].clip(max=0).sum()
        for entries in (before.records.ledger.entries, after.records.ledger.entries)
    )
    return not np.isclose(old_shares, new_shares)


def _direct_sale(edit: Edit, sale_day: date) -> Edit:
    """Return an edit after which the broker's sale on `sale_day` takes the lots of `edit`."""
    added = (TaxLot(-edit.share_change), *edit.added)
    return Edit(sale_day - timedelta(1), added, edit.removed)


def _find_new_entries(before: Position, after: Position) -> LedgerEntries:
    """Return the entries that only `after` has, with the share change of each as its quantity."""
    known_entries = before.records.ledger.transactions
    entries = after.records.ledger.transactions.copy()
    is_new = ~pair_entries(known_entries, entries, has_same_layout=False).is_imported_shared
    entries["quantity"] = compute_share_changes(entries)
    if after.snapshot:  # the statement included the earlier ones when the edit was made
        is_new &= entries["day"] > to_epoch_day(after.snapshot.day)
    return entries[is_new]


def _is_explained(edit: Edit, entries: LedgerEntries) -> bool:
    """Return whether one of `entries`, or the first several together, equal the edit's change."""
    totals = np.append(entries["quantity"], entries["quantity"].cumsum())
    return bool(edit.share_change and np.isclose(totals, edit.share_change, rtol=1e-6).any())


def _cancel_shares(edit: Edit, shares: float) -> Edit:
    """Return `edit` with its share change reduced by `shares`, keeping its other lot details."""
    if edit.order_amount and shares == edit.share_change:
        return Edit(edit.day)
    lots = edit.added if shares > 0 else edit.removed
    # New shares are undated or the newest, whereas a reduction removes the oldest.
    if shares > 0 and all(lot.acquired for lot in lots):
        lots = lots[::-1]
    remaining = sort_lots(fit_lots(lots, sum_shares(lots) - abs(shares)))
    return replace(edit, added=remaining) if shares > 0 else replace(edit, removed=remaining)
