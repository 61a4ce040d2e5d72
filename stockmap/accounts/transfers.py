"""Transfers of shares between two accounts of a portfolio, which keep their tax lots."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from stockmap.model.account import Account, TaxStatus
from stockmap.model.ledger import EntryType, from_epoch_day
from stockmap.model.position import Position
from stockmap.model.position_records import ReceivedLots

# Calendar days from the delivery to the receipt. The receiving broker may book it first.
_TRANSIT_DAYS = range(-5, 31)


class _Transfer(NamedTuple):
    day: int
    shares: float
    position_index: int


def with_transferred_lots(
    positions: Sequence[Position], accounts: Sequence[Account]
) -> list[Position]:
    """Return `positions` with the lots of the shares that each received from another account.

    A receipt and a delivery are one transfer if they have the same security and quantity, and
    neither has another such partner. Shares that enter or leave a sheltered account get a new cost
    basis, so their lots do not follow.
    """
    sheltered = {account.name for account in accounts if account.tax_status is TaxStatus.SHELTERED}
    groups = defaultdict(list)
    for index, position in enumerate(positions):
        if position.ledger and position.has_records:
            entries = position.ledger.transactions
            transfers = entries[entries["type"] == EntryType.TRANSFER]
            for day, shares in transfers[["day", "quantity"]].tolist():
                key = position.key, round(abs(shares), 4), position.account in sheltered
                groups[key].append(_Transfer(day, shares, index))
    updated = list(positions)
    # In date order, so that lots can pass through several accounts.
    for receipt, delivery in sorted(
        pair for group in groups.values() for pair in _pair_legs(group)
    ):
        source, target = updated[delivery.position_index], updated[receipt.position_index]
        if lots := source.records.find_delivered_lots(delivery.day, -delivery.shares):
            received = ReceivedLots(from_epoch_day(receipt.day), receipt.shares, lots)
            others = [item for item in target.received_lots if item.key != received.key]
            updated[receipt.position_index] = target.with_records(received_lots=(*others, received))
    return updated


def _pair_legs(transfers: Sequence[_Transfer]) -> list[tuple[_Transfer, _Transfer]]:
    """Return the (receipt, delivery) pairs among `transfers` in which both legs are unique."""
    deliveries = [transfer for transfer in transfers if transfer.shares < 0]
    pairs = [
        (receipt, delivery)
        for receipt in transfers
        for delivery in (deliveries if receipt.shares > 0 else ())
        if receipt.position_index != delivery.position_index
        and receipt.day - delivery.day in _TRANSIT_DAYS
    ]
    counts = Counter(leg for pair in pairs for leg in pair)
    return [pair for pair in pairs if all(counts[leg] == 1 for leg in pair)]
