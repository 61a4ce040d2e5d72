"""Selection of the market's splits that change a position's share count."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from stockmap.model.instruments import resolve_instrument
from stockmap.model.ledger import Ledger, Split, from_epoch_day
from stockmap.model.position import Position
from stockmap.model.share_balances import compute_share_changes
from stockmap.stats.arrays import FloatArray
from stockmap.utils.errors import AmbiguousSplitError
from stockmap.utils.translation import tr

COMMON_SPLIT_RATIOS: FloatArray = np.array(
    [1.5, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 100]
)
_MAX_BOOKED_SPLIT_COUNT = 10


@dataclass(frozen=True)
class SplitSelection:
    """The market's splits for one position, by their effect on it.

    Attributes:
        applied: Those that change its share count, unless its ledger books them.
        assumed_spin_offs: Those that are taken to change only the price.
        ambiguous: Those that the user must say one or the other about.
    """

    applied: tuple[Split, ...] = ()
    assumed_spin_offs: tuple[Split, ...] = ()
    ambiguous: tuple[Split, ...] = ()


def select_splits(
    position: Position, market_splits: Sequence[Split], unapplied_splits: Sequence[Split]
) -> SplitSelection:
    """Classify the splits of the stock of `position`.

    Args:
        position: The position.
        market_splits: The stock's listed splits.
        unapplied_splits: Those for which price validation found the file not to be restated.
    """
    ledger = position.ledger
    splits = list(unapplied_splits)
    if not (ledger and ledger.packed_entries) or ledger.is_cost_basis:
        # No price shows what the share count includes, so its date decides.
        dates = [record.day for record in (position.snapshot, *position.edits) if record]
        as_of = min(dates, default=position.shares_as_of or date.max)
        splits = [*dict.fromkeys([*splits, *(s for s in market_splits if s.ex_date > as_of)])]

    applied = [split for split in splits if split.changes_share_count]
    assumed_spin_offs: list[Split] = []
    ambiguous: list[Split] = []
    for split in (split for split in splits if not split.changes_share_count):
        answers = (a.adds_shares for a in position.split_answers if split.ex_date <= a.until)
        adds_shares = next(answers, None)
        if adds_shares:
            applied.append(split)
        elif adds_shares is None and _would_change_shares(position, applied, split):
            is_ambiguous = _may_be_stock_dividend(position.ticker, split)
            (ambiguous if is_ambiguous else assumed_spin_offs).append(split)
    applied.sort(key=lambda split: split.ex_date)
    return SplitSelection(tuple(applied), tuple(assumed_spin_offs), tuple(ambiguous))


def _would_change_shares(position: Position, applied: Sequence[Split], split: Split) -> bool:
    """Return whether `split` matters, which it does not once the user has typed a later count."""
    if any(edit.day >= split.ex_date and not edit.order_amount for edit in position.edits):
        return False
    return position.with_splits([*applied, split]).shares != position.with_splits(applied).shares


def _may_be_stock_dividend(ticker: str, split: Split) -> bool:
    """Return whether the ratio could be a stock dividend's, which in the US is a whole percent."""
    is_whole_percent = math.isclose(split.ratio, round(split.ratio, 2), rel_tol=1e-6)
    return is_whole_percent or resolve_instrument(ticker).currency != "USD"


def require_unambiguous_splits(position: Position, selection: SplitSelection) -> None:
    """Raise `AmbiguousSplitError` for the first ambiguous split of `position`, if it has one."""
    if not selection.ambiguous:
        return
    split = selection.ambiguous[0]
    raise AmbiguousSplitError(
        tr(
            "{ticker} has a listed split of {ratio:quantity} on {day} that your file does not "
            "show. Say whether you received more shares, as in a stock dividend, or none, as in a "
            "spin-off.",
            ticker=position.ticker,
            ratio=split.ratio,
            day=split.ex_date,
        ),
        position.ticker,
        tuple(split.ex_date for split in selection.ambiguous),
    )


def find_booked_splits(ledger: Ledger) -> list[Split]:
    """Return the latest days whose share changes cost nothing, as a booked split does."""
    entries = ledger.transactions
    if not entries.size:
        return []
    # A day's priced and unpriced entries are separate groups.
    group_keys = 2 * entries["day"] + (entries["price"] > 0)
    starts = np.flatnonzero(np.append(True, group_keys[1:] != group_keys[:-1]))
    entry_changes = compute_share_changes(entries)
    changes = np.add.reduceat(entry_changes, starts)
    amounts = entry_changes * entries["price"]
    is_free = abs(np.add.reduceat(amounts, starts)) <= 0.01 * np.add.reduceat(abs(amounts), starts)
    balances = changes.cumsum()
    with np.errstate(all="ignore"):
        ratios = balances / (balances - changes)
    indices = np.flatnonzero((ratios > 0) & (ratios != 1) & np.isfinite(ratios) & is_free)
    return [
        Split(from_epoch_day(int(entries["day"][starts[index]])), float(ratios[index]))
        for index in indices[-_MAX_BOOKED_SPLIT_COUNT:]
    ]
