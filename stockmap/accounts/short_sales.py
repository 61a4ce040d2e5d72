"""Recognition of short sales in a history that labels them as plain sales."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stockmap.model.position import Position
from stockmap.model.share_balances import compute_share_changes

# One sale that is bought back in full may be an earlier holding that was sold for its tax loss.
_MIN_COVERED_SECURITY_COUNT = 2


def with_short_sales(positions: Sequence[Position], is_certain: bool) -> list[Position]:
    """Return `positions` with sales beyond the shares held read as short sales, if they are.

    Unless the user has said so (`is_certain`), every such sale must be bought back to exactly zero.
    """
    oversold = [position for position in positions if position.records.oversold_shares]
    if not is_certain and (
        len(oversold) < _MIN_COVERED_SECURITY_COUNT or not all(map(_is_covered_exactly, oversold))
    ):
        return list(positions)
    return [
        position.with_records(ledger=replace(position.records.ledger, has_short_sales=True))
        if position.records.oversold_shares
        else position
        for position in positions
    ]


def _is_covered_exactly(position: Position) -> bool:
    """Return whether every negative balance of `position` returns to zero without crossing it."""
    changes = compute_share_changes(position.records.ledger.transactions)
    signs = np.sign(changes.cumsum().round(6))
    return signs.min() < 0 <= signs[-1] and not (abs(np.diff(signs)) > 1).any()
