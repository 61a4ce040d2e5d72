"""The input and the output of an update of one account."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from datetime import date

import numpy as np
from numpy.typing import NDArray

from stockmap.accounts.cash import CashMovements
from stockmap.model.account import Account, AccountFingerprint
from stockmap.model.ledger import to_epoch_day
from stockmap.model.messages.message import Message
from stockmap.model.position import Position
from stockmap.utils.errors import InputError

type PositionPair = tuple[Position | None, Position | None]  # (current, imported)


@dataclass(frozen=True, eq=False)
class AccountUpdate:
    """What one file says about one account, with its securities matched to tickers.

    Attributes:
        file_name: The file's name, for questions and for the user's answers.
        file_index: The index of the file among those imported together.
        account: The account as the file alone describes it. It has a `history_range` if the file
            is a transaction history, and otherwise the file is a statement of positions.
        positions: The holdings and cash balances, each with a unique key.
        cash_movements: A history's receipts and payments other than those of its trades.
    """

    file_name: str
    file_index: int
    account: Account
    positions: tuple[Position, ...]
    cash_movements: CashMovements = field(default_factory=dict)

    @property
    def is_history(self) -> bool:
        return self.account.history_range is not None

    @property
    def fingerprint(self) -> AccountFingerprint:
        return self.account.fingerprints[0]


@dataclass(frozen=True, eq=False)
class AccountState:
    """An account with all of its positions, open or closed."""

    account: Account
    positions: tuple[Position, ...] = ()

    @property
    def held_shares(self) -> dict[str, float]:
        """The share count of each open position by key, or NaN if it is sized in another way."""
        return {
            position.key: np.nan if position.shares is None else position.shares
            for position in self.positions
            if not (position.is_cash or position.is_closed)
        }

    def pair_positions(self, update: AccountUpdate) -> list[PositionPair]:
        """Return (current, imported) pairs of the same security, with None if one side lacks it.

        Positions without an equal key are paired by their identifiers or trades, so that a
        corrected or renamed ticker stays one position.
        """
        unpaired = {position.key: position for position in self.positions if not position.is_cash}
        order = {key: index for index, key in enumerate(unpaired)}
        imported = [position for position in update.positions if not position.is_cash]
        partners = [unpaired.pop(position.key, None) for position in imported]
        if unpaired and not all(partners):
            keys_by_feature = {
                feature: key
                for key, position in unpaired.items()
                for feature in _list_features(position, update)
            }
            for index, position in enumerate(imported):
                features = [] if partners[index] else _list_features(position, update)
                if key := next(filter(None, map(keys_by_feature.get, features)), None):
                    partners[index] = unpaired.pop(key, None)
        pairs: list[PositionPair] = [*zip(partners, imported, strict=True)]
        pairs += [(position, None) for position in unpaired.values()]
        if update.is_history:  # a history extends the list, whereas a statement replaces it
            pairs.sort(key=lambda pair: order[pair[0].key] if pair[0] else len(order))
        return pairs


def _list_features(position: Position, update: AccountUpdate) -> list[Hashable]:
    """Return the values by which `position` is recognised under another ticker."""
    security = position.security
    features: list[Hashable] = [security, security.code] if security else []
    if update.account.history_range and position.ledger:
        first_day, last_day = map(to_epoch_day, update.account.history_range)
        entries = position.ledger.transactions
        is_covered = (entries["day"] >= first_day) & (entries["day"] <= last_day)
        # Two securities may well trade at the same round price, as money market funds do.
        trades = entries[["day", "quantity", "price"]][is_covered & (entries["price"] > 0)]
        features += trades[trades["price"] % 1 != 0][:1].tolist()
        if security and security.name:
            features += [(security.name, trade) for trade in trades[:1].tolist()]
    return list(filter(None, features))


@dataclass(eq=False)
class UpdateLog:
    """Collects the side results of updates.

    Attributes:
        today: The date of the import.
        notes: What became of the user's edits and orders, and similar remarks.
        questions: Errors that the user must resolve. The update continues with a provisional
            result, so that the review can show it.
        duplicate_masks: For each history and position key, the entries that were already known.
        superseded: The statements that do not count, because the account has a later one.
    """

    today: date
    notes: list[Message] = field(default_factory=list)
    questions: list[InputError] = field(default_factory=list)
    duplicate_masks: dict[tuple[AccountUpdate, str], NDArray[np.bool_]] = field(
        default_factory=dict
    )
    superseded: list[AccountUpdate] = field(default_factory=list)
