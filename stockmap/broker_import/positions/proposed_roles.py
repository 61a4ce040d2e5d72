"""The column roles of a table of positions as its headings propose them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import compress

import numpy as np

from stockmap.broker_import.column_evidence import (
    ColumnKind,
    ColumnProfile,
    profile_columns,
)
from stockmap.broker_import.schema import SIZE_ROLES
from stockmap.model.exchanges import infer_exchange
from stockmap.model.messages.message import Message
from stockmap.tabular.headers import HOLDING_HEADINGS, propose_role
from stockmap.tabular.table_detection import Table

NUMERIC_ROLES = (*SIZE_ROLES, "current price", "price", "cost", "unit cost", "rate")
TEXT_ROLES = ("ticker", "name", "exchange", "account", "account name", "account type")
# The roles that a heading's words may give a column of these kinds. "Amount" and "name" say too
# little by themselves.
_KINDS_BY_PROPOSAL = {
    **{role: [ColumnKind.NUMBER] for role in NUMERIC_ROLES if role != "amount"},
    **{role: [ColumnKind.TEXT, ColumnKind.NUMBER] for role in TEXT_ROLES if role != "name"},
    "bought": [ColumnKind.DATE],
}
_FALLBACK_ROLES = {"current price": "price", "current value": "value"}


class ProposedRoles:
    """A table's column profiles, and the roles assigned so far."""

    def __init__(self, table: Table, user_roles: Mapping[int, str]) -> None:
        self._table = table
        self._user_roles = user_roles
        self._roles = dict(table.columns)
        self._profiles = {
            profile.index: profile
            for profile in profile_columns(table)
            if user_roles.get(profile.index) != "ignore"
        }
        self._proposals = {
            index: user_roles.get(index) or propose_role(profile.heading)
            for index, profile in self._profiles.items()
        }
        fill_counts = np.sum([profile.is_filled for profile in self._profiles.values()], 0)
        self._is_complete = np.atleast_1d(fill_counts >= 0.7 * fill_counts.max())
        self.checks: list[Message] = []
        self.notes: list[Message] = []

    @property
    def table(self) -> Table:
        return replace(self._table, columns=self._roles)

    def _assign(self, role: str, column: int, *, overrules_user: bool = False) -> None:
        """Give `role` to `column` alone, unless the user chose either."""
        user_roles = set(self._user_roles.values())
        is_bound = column in self._user_roles or {role, _FALLBACK_ROLES.get(role)} & user_roles
        if overrules_user or not is_bound:
            roles = {name: index for name, index in self._roles.items() if index != column}
            self._roles = roles | {role: column}

    def _iter_profiles(self, *roles: str) -> Iterator[ColumnProfile]:
        columns = (self._roles.get(role, -1) for role in roles)
        profiles = (self._profiles[column] for column in columns if column in self._profiles)
        return (profile for profile in profiles if profile.kind is not ColumnKind.EMPTY)

    def _find_free_columns(self, kind: ColumnKind, *proposals: str) -> list[ColumnProfile]:
        """Return the columns of `kind` without a role whose headings propose one of `proposals`."""
        return [
            profile
            for index, profile in self._profiles.items()
            if profile.kind is kind and index not in self._roles.values()
            if self._proposals[index] in proposals
        ]

    def _compute_fraction(self, profile: ColumnProfile, predicate: Callable[[str], bool]) -> float:
        """Return the fraction of the complete rows, unlike totals, whose cell fits `predicate`."""
        texts = list(compress(profile.texts, self._is_complete))
        return sum(map(predicate, filter(None, texts))) / len(texts)

    def _apply_proposals(self) -> None:
        """Fill the roles that no complete heading has, or whose column is of another kind."""
        for index, profile in self._profiles.items():
            role, following = self._proposals[index], self._profiles.get(index + 1)
            if role in NUMERIC_ROLES and following and not following.heading:
                # One heading spans an amount and its currency, in either order.
                columns = {profile.kind: index, following.kind: index + 1}
                if columns.keys() == {ColumnKind.CURRENCY, ColumnKind.NUMBER}:
                    self._proposals[columns[ColumnKind.NUMBER]] = role
                    if self._roles.get(role) == index and role in ("value", "current value"):
                        self._assign("currency", columns[ColumnKind.CURRENCY])
                        self._assign(role, columns[ColumnKind.NUMBER])
        for role, kinds in _KINDS_BY_PROPOSAL.items():
            if not any(profile.kind in kinds for profile in self._iter_profiles(role)):
                free = [column for kind in kinds for column in self._find_free_columns(kind, role)]
                if role == "exchange":
                    free = [
                        item for item in free if self._compute_fraction(item, _is_exchange) > 0.5
                    ]
                if free:
                    self._assign(role, free[0].index)
        for index, profile in self._profiles.items():
            match = HOLDING_HEADINGS.match_heading(profile.heading)
            is_value = match.role in ("current value", "value") and index not in self._user_roles
            if (
                is_value
                and match.currency
                and "+/-" not in profile.heading
                and profile.kind is ColumnKind.NUMBER
            ):
                self._roles.setdefault("base value", index)
        if "currency" not in self._roles:
            for profile in self._find_free_columns(
                ColumnKind.CURRENCY, "", "other", *NUMERIC_ROLES
            )[:1]:
                self._assign("currency", profile.index)


def _is_exchange(text: str) -> bool:
    return bool(infer_exchange(text[:60]))
