"""Choose the roles of a history's columns. Headings propose them, and the cells decide."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from stockmap.broker_import.action_words import (
    is_executed_status,
    propose_meaning,
    starts_with_trade_word,
)
from stockmap.broker_import.column_evidence import (
    ColumnKind,
    ColumnProfile,
    build_profile,
    compute_fraction,
    find_products,
    profile_columns,
)
from stockmap.broker_import.context import ACCOUNT_ROLES
from stockmap.broker_import.descriptions import parse_description
from stockmap.broker_import.histories.fees import select_fee_columns
from stockmap.broker_import.histories.numeric_columns import SIZE_ROLES, is_unit_rate
from stockmap.broker_import.histories.orders import select_executions
from stockmap.broker_import.histories.size_roles import SizeSelector
from stockmap.broker_import.identifier_roles import IdentifierSelector
from stockmap.model.exchanges import infer_exchange
from stockmap.tabular.dates import is_date, read_dates
from stockmap.tabular.grid import Grid
from stockmap.tabular.headers import propose_role
from stockmap.tabular.numbers import FloatArray
from stockmap.tabular.table_detection import Table
from stockmap.utils.errors import InputError

_MAX_SETTLEMENT_DAYS = 7


def infer_history_roles(table: Table, user_roles: Mapping[int, str]) -> Table:
    """Return `table` with the roles that its cells support. `user_roles` are binding."""
    return RoleInferrer(table, user_roles).table


class RoleInferrer:
    """The roles of one table's columns.

    Attributes:
        table: The table with those roles. It has no quantity if two columns fit equally well.
        profiles: The profile of each column.
        sizes: The evidence of its numeric columns.
        user_roles: The user's roles, by column.
    """

    def __init__(self, table: Table, user_roles: Mapping[int, str]) -> None:
        self.profiles = profile_columns(table)
        self.user_roles = user_roles
        self._roles = {
            role: column
            for role, column in table.columns.items()
            if column < len(self.profiles)
            and (
                column in user_roles
                or self.profiles[column].kind is not ColumnKind.DATE
                or role == "date"
            )
            # One heading may span a currency and the amount after it.
            and not (role in SIZE_ROLES[2] and self.profiles[column].kind is ColumnKind.CURRENCY)
        }
        self._proposals = [propose_role(profile.heading) for profile in self.profiles]
        for role, column in self._roles.items():
            self._proposals[column] = role
        self._withdraw_proposals()
        self._assign_by_form()
        columns = self.profiles, self._proposals, self._roles, user_roles
        self.sizes = SizeSelector(*columns, has_filled_quantity=select_executions(*columns))
        if table.rows.size:
            self._assign_identifiers()
            self._assign_sizes()
        self.table = replace(table, columns=self._roles)

    def list_balance_columns(self) -> list[int]:
        """Return the numeric columns that may hold a running balance."""
        sizes = map(self._roles.get, (*SIZE_ROLES[0], "price", *SIZE_ROLES[2][:3]))
        excluded = {*sizes, *self.user_roles}
        return [item.index for item in self.sizes.numeric if item.index not in excluded]

    def list_fee_columns(self) -> list[int]:
        """Return the columns of fees and taxes, without those that another figure includes."""
        free = self.list_unassigned_columns(ColumnKind.NUMBER)
        unknown = [item for item in free if not self._proposals[item.index]]
        columns = {role: self.profiles[column] for role, column in self._roles.items()}
        return select_fee_columns(free, unknown, columns)

    def has_settlement_dates(self, day_first: bool) -> bool:
        """Return whether, in this date order, another column's dates follow within a few days."""
        days = _parse_days(self.profiles[self._roles["date"]], day_first)
        others = self.list_unassigned_columns(ColumnKind.DATE)
        lags = (abs(_parse_days(item, day_first) - days) for item in others)
        return any(0 < np.nanmax(lag, initial=0) <= _MAX_SETTLEMENT_DAYS for lag in lags)

    def list_unassigned_columns(self, *kinds: ColumnKind) -> list[ColumnProfile]:
        """Return the columns of any of `kinds` that have no role and are not the user's."""
        assigned = {*self._roles.values(), *self.user_roles}
        return [item for item in self.profiles if item.kind in kinds and item.index not in assigned]

    def _assign(self, role: str, candidates: list[ColumnProfile], *, force: bool = False) -> None:
        """Give `role` to the first candidate, if it has no column yet or `force` is set."""
        is_open = role not in self.user_roles.values() and (force or role not in self._roles)
        if candidates and is_open:
            self._roles[role] = candidates[0].index

    def _withdraw_proposals(self) -> None:
        """Withdraw the proposals that do not apply to a history, or that the cells contradict."""
        for index, profile in enumerate(self.profiles):
            proposal = self._proposals[index]
            # A trade's volume is its quantity, unlike a day's.
            is_volume = proposal == "other" and profile.heading.lower() == "volume"
            # "Kurs" is both a price and an exchange rate.
            is_rate = proposal == "price" and self._proposals.count("price") > 1
            if is_volume or (is_rate and is_unit_rate(profile) and index not in self.user_roles):
                self._proposals[index] = ""
                self._roles = {role: item for role, item in self._roles.items() if item != index}

    def _assign_by_form(self) -> None:
        roles = self._roles
        dates = self.list_unassigned_columns(ColumnKind.DATE)
        has_dates = "date" in roles and any(
            self.profiles[roles["date"]].kind is ColumnKind.DATE
            or is_date(text, allow_numeric=True)
            for text in self.profiles[roles["date"]].texts
        )
        has_numbers = np.any([abs(item.numbers) > 0 for item in self.profiles], axis=0)
        # A trade's date precedes its settlement's.
        dates.sort(
            key=lambda item: (
                -np.sum(item.is_filled & has_numbers),
                self._proposals[item.index] != "date",
                self._proposals[item.index] in ("reference", *ACCOUNT_ROLES),  # of eight digits
                np.nansum(_parse_days(item, day_first=True)),
            )
        )
        self._assign("date", dates, force=not has_dates)
        self._assign("currency", self.list_unassigned_columns(ColumnKind.CURRENCY))
        for profile in self.list_unassigned_columns(ColumnKind.TEXT, ColumnKind.NUMBER):
            proposal = self._proposals[profile.index]
            if proposal in ("ticker", "side", "status", "reference", *ACCOUNT_ROLES) or (
                proposal == "name" and profile.kind is ColumnKind.TEXT
            ):
                self._assign(proposal, [profile])
            elif proposal in ("", "exchange") and _is_status_column(profile):
                self._assign("status", [profile])
            elif proposal == "exchange" and compute_fraction(profile, infer_exchange) > 0.5:
                self._assign("exchange", [profile])

    def _assign_identifiers(self) -> None:
        proposals = dict(enumerate(self._proposals))
        selector = IdentifierSelector(self.profiles, proposals, self._roles, self.user_roles)
        self._roles = selector.select_roles(*self.sizes.find_factors())

    def _assign_sizes(self) -> None:
        roles = self._roles
        identifier = next((roles[key] for key in ("isin", "ticker", "name") if key in roles), None)
        sizes = self.sizes.select_roles(None if identifier is None else self.profiles[identifier])
        replaced = {
            *sizes,
            *(role for names in SIZE_ROLES for role in names[:3] if role != "value"),
        }
        self._roles = sizes | {
            role: column
            for role, column in roles.items()
            if role not in replaced and column not in sizes.values()
        }
        if not (sizes.keys() & {*SIZE_ROLES[0]} and self.sizes.is_confirmed):
            self._assign_description()

    def _assign_description(self) -> None:
        """Take the quantities from the column of free text that gives the most, if any does."""
        parsed = {
            profile: list(map(parse_description, profile.texts))
            for profile in self.profiles
            if profile.kind is ColumnKind.TEXT and self.user_roles.get(profile.index) != "ignore"
        }
        counts = {key: sum(bool(item.quantity) for item in items) for key, items in parsed.items()}
        # A few descriptions may quote the figures of trades whose other rows do not.
        trade_count = max(
            (sum(map(starts_with_trade_word, key.texts)) for key in parsed), default=0
        )
        if max(counts.values(), default=0) <= trade_count / 3:
            return
        best = max(counts, key=counts.__getitem__)
        self._roles = {
            role: column
            for role, column in self._roles.items()
            if role not in SIZE_ROLES[0] and (self._proposals[column] or role not in SIZE_ROLES[1])
        } | {"described": best.index}
        factors = [
            build_profile(-index, "", [item[index] for item in parsed[best]]) for index in (1, 2)
        ]
        for product in find_products([*factors, *self.sizes.numeric])[:1]:
            amounts = [self._roles[role] for role in SIZE_ROLES[2][:3] if role in self._roles]
            is_open = not amounts or (len(amounts) == 1 and not self._proposals[amounts[0]])
            if max(product.factors) < 0 and is_open:
                self._roles["amount"] = product.result


def _parse_days(profile: ColumnProfile, day_first: bool) -> FloatArray:
    """Return the epoch day of each cell of `profile`, or NaN."""
    cells = Grid.from_lines("", [text or "-" for text in profile.texts])
    with suppress(InputError):
        return parse_epoch_days(cells, day_first)
    return np.full(len(cells), np.nan)


def parse_epoch_days(cells: Grid, day_first: bool | None) -> FloatArray:
    """Return the epoch day, or NaN, of each cell in the first column of `cells`."""
    days = read_dates(cells, np.arange(len(cells)), [0], day_first)[:, 0].astype("M8[D]")
    return np.where(np.isnat(days), np.nan, days.astype(np.int64))


def _is_status_column(profile: ColumnProfile) -> bool:
    """Return whether most cells are order statuses, or one of a few unknown words is."""
    words = {text for text in profile.texts if 0 < len(text.split()) < 3}
    # "Not advised" and "New" do not show an order's status.
    has_failures = any(
        word.isalpha() and is_executed_status(word) is False for word in words if word[6:]
    )
    if has_failures and profile.distinct_count < 4:
        return not any(any(propose_meaning(x)) for x in words if is_executed_status(x) is None)
    return (
        compute_fraction(profile, lambda x: x in words and is_executed_status(x) is not None) > 0.8
    )
