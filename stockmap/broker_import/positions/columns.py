"""Infer the column roles of a table of positions. Headings propose them, and the cells decide."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from stockmap.broker_import.column_evidence import (
    ColumnKind,
    ColumnProfile,
    find_products,
    is_one_to_one,
    mask_texts,
    sample_rows,
)
from stockmap.broker_import.currency_columns import parse_cell_units
from stockmap.broker_import.histories.keywords import has_trade_words
from stockmap.broker_import.identifier_roles import IdentifierSelector
from stockmap.broker_import.positions.proposed_roles import NUMERIC_ROLES, TEXT_ROLES, ProposedRoles
from stockmap.broker_import.positions.quantities import (
    check_quantity_column,
    find_remaining_quantity,
    find_restricted_columns,
    has_row_numbers,
)
from stockmap.broker_import.positions.size_columns import AmbiguousColumnsError, SizeColumnSolver
from stockmap.broker_import.positions.unused_columns import (
    report_unused_columns,
    require_no_quantity,
)
from stockmap.broker_import.schema import SIZE_ROLES, get_column_labels
from stockmap.model.messages.import_codes import ImportCode
from stockmap.model.messages.message import Message
from stockmap.model.messages.positions_codes import PositionsCode
from stockmap.tabular.headers import HOLDING_HEADINGS, IDENTIFIER_ROLES
from stockmap.tabular.numbers import parse_number
from stockmap.tabular.table_detection import Table
from stockmap.utils.errors import ColumnDetectionError
from stockmap.utils.formatting import fold_text, join_with_and
from stockmap.utils.translation import tr, tr_noop

_BALANCE_PATTERN = re.compile("((total|current|ending|closing|account|fund) )?balance")
_AMBIGUITY_TEMPLATE_BY_ROLE = {
    "ticker": tr_noop("{file_name}: {labels} could each be the ticker. Say which it is."),
    "quantity": tr_noop("{file_name}: {labels} could each be the quantity. Say which it is."),
    "current value": tr_noop(
        "{file_name}: {labels} could each be the current value. Say which it is."
    ),
}


class PositionsTable(NamedTuple):
    """A table with its inferred roles, and the evidence or the question that came with them."""

    table: Table
    checks: list[Message]
    notes: list[Message]
    error: ColumnDetectionError | None


def infer_position_roles(table: Table, user_roles: Mapping[int, str]) -> PositionsTable:
    """Return `table` with the roles that its cells support. `user_roles` are binding."""
    if not any(table.header) and not user_roles:
        return PositionsTable(table, [], [], None)
    inferrer = _RoleInferrer(table, user_roles)
    error = None
    try:
        inferrer.infer_roles()
    except AmbiguousColumnsError as ambiguity:
        role, columns = ambiguity.args
        labels = join_with_and([get_column_labels(table)[column] for column in sorted(columns)])
        template = _AMBIGUITY_TEMPLATE_BY_ROLE[role]
        error = ColumnDetectionError(tr(template, file_name=table.grid.name, labels=labels))
    except ColumnDetectionError as column_error:
        error = column_error
    return PositionsTable(inferrer.table, inferrer.checks, inferrer.notes, error)


def lists_quoted_lots(table: Table, user_roles: Mapping[int, str]) -> bool:
    """Return whether the dated rows of `table` are tax lots at today's prices, and not trades.

    They are if each security has one price on all its dates, and either a cost that varies or
    too many such dates for a coincidence.
    """
    inferrer = _RoleInferrer(table, user_roles)
    with suppress(AmbiguousColumnsError, ColumnDetectionError):
        if quotes := inferrer.find_quote_columns():
            inferrer.infer_roles()
            roles = inferrer.table.columns
            quote = next(
                (item for item in quotes if item.index == roles.get("current price")), None
            )
            has_cost = {"cost", "unit cost"} & roles.keys()
            dates = sample_rows(inferrer.table).get_texts("bought" if "bought" in roles else "date")
            pairs = {*zip(quote.texts, dates, strict=True)} if quote else ()
            return bool(quote and (has_cost or len(pairs) - 2 > quote.distinct_count > 2))
    return False


class _RoleInferrer(ProposedRoles):
    """The inference that confirms, completes or overrules the proposed roles by the cells."""

    def infer_roles(self) -> None:
        if self._roles == {"ticker": 0} and self._table.header[1:3] == self._profiles[0].texts[:2]:
            return  # a ticker-by-ticker matrix
        for profile in self._iter_profiles("name"):  # "Holding" may head a number of shares.
            is_named_otherwise = self._table.has_any_role("ticker", "isin")
            if profile.kind is ColumnKind.NUMBER and is_named_otherwise:
                self._proposals[self._roles.pop("name")] = ""
        for profile in self._iter_profiles("quantity"):
            if has_row_numbers(profile) and profile.index not in self._user_roles:
                self._proposals[self._roles.pop("quantity")] = ""
        self._apply_proposals()
        is_reduced = self._select_remaining_quantity()
        self._infer_identifiers()
        identifier = next(self._iter_profiles(*IDENTIFIER_ROLES), None)
        if not identifier:
            return
        self._infer_account(identifier)
        self._infer_purchase_date(identifier)
        identifier_columns = {self._roles.get(role) for role in (*TEXT_ROLES, "isin")}
        solver = SizeColumnSolver(
            [
                profile
                for profile in self._profiles.values()
                if profile.index not in identifier_columns
            ],
            self._proposals,
            identifier.codes,
        )
        with np.errstate(all="ignore"):
            solved = solver.solve(
                self._roles, is_reduced or "quantity" in self._user_roles.values()
            )
        for role, column in solved.items():
            self._assign(role, column)
        self.checks += [PositionsCode.CHECK_POSITION_GAINS()] * solver.has_gains
        self.checks += [PositionsCode.CHECK_POSITION_WEIGHTS()] * solver.has_weights
        self._infer_entry_price()
        # Words alone, as in "Enterprise Value" or "Exercise Price", do not size a position.
        for role in {"value", "price"} & (self._roles.keys() - self._table.columns.keys()):
            if not HOLDING_HEADINGS.get_role(self._profiles[self._roles[role]].heading):
                del self._roles[role]
        self._infer_balance()
        if "bought" in self._roles and "price" in self._roles and "unit cost" not in self._roles:
            self._assign("unit cost", self._roles["price"], overrules_user=True)
        if not solved.keys() & {"cost", "unit cost"}:
            self._infer_cost_scale()
        if is_reduced and "cost" not in {*solved, *self._user_roles.values()}:
            self._roles.pop("cost", None)  # It may be that of the original quantity.
        for cost in self._iter_profiles("cost", "unit cost"):
            for profile in self._find_free_columns(ColumnKind.CURRENCY, "cost", "unit cost"):
                if profile.index == cost.index + 1:
                    self._roles.setdefault("cost currency", profile.index)
        self._resolve_amount()
        self._check_quantity()
        self._check_unused_columns(identifier)

    def _check_unused_columns(self, identifier: ColumnProfile) -> None:
        """Ask about the unrecognised numbers that could size the positions, or else note them."""
        unused = self._find_free_columns(ColumnKind.NUMBER, "", "amount", "value", "reference")
        if unused and not self.table.has_any_role(*SIZE_ROLES):
            counts = [x for x in unused if self._compute_fraction(x, _is_share_count) > 0.3]
            profiles = self._profiles.values()
            self.notes += report_unused_columns(self.table, profiles, identifier, unused, counts)
        if "quantity" not in self._roles:
            require_no_quantity(
                self.table,
                self._iter_profiles("current price", "price", "unit cost"),
                self._iter_profiles("current value", "value"),
                self._find_free_columns(ColumnKind.NUMBER, ""),
            )

    def find_quote_columns(self) -> list[ColumnProfile]:
        """Return the columns with one number for each security, unless any has trade words."""
        self._infer_identifiers()
        identifier = next(self._iter_profiles(*IDENTIFIER_ROLES), None)
        profiles = self._profiles.values()
        if not identifier or any(has_trade_words(profile, 0.05) for profile in profiles):
            return []
        return [
            profile
            for profile in profiles
            if profile.kind is ColumnKind.NUMBER and is_one_to_one(profile, identifier)
            if profile.distinct_count < profile.is_filled.sum() - 1
        ]

    def _select_remaining_quantity(self) -> bool:
        """Prefer what remains of each lot to its original size. Return whether the two differ."""
        has_product = self._table.has_any_role("value") and self._table.has_any_role("price")
        has_product |= self._table.has_any_role("current value")
        if has_product or "quantity" in self._user_roles.values():
            return False
        numeric = (item for item in self._profiles.values() if item.kind is ColumnKind.NUMBER)
        has_lots = any(item.kind is ColumnKind.DATE for item in self._profiles.values())
        proposals = {item: self._proposals[item.index] for item in numeric}
        column = find_remaining_quantity(proposals, has_lots)
        if column is not None:
            self._assign("quantity", column)
            for index, role in self._proposals.items():
                if role.endswith("quantity") and index != column:
                    self._proposals[index] = "other"
        return column is not None

    def _infer_identifiers(self) -> None:
        profiles = list(self._profiles.values())
        prices = list(self._iter_profiles("current price", "price", "unit cost"))[:1] or [
            self._profiles[column]
            for product in find_products(profiles)[:1]
            for column in product.factors
        ]
        selector = IdentifierSelector(profiles, self._proposals, self._roles, self._user_roles)
        self._roles = selector.select_roles(prices, self._is_complete)

    def _infer_account(self, identifier: ColumnProfile) -> None:
        """Find a column of a few long numbers, each of which heads a run of several securities."""
        proposals = ("", "reference", "other", *NUMERIC_ROLES)
        for profile in self._find_free_columns(ColumnKind.TEXT, *proposals):
            profile = mask_texts(profile, self._is_complete)
            codes = profile.codes[profile.is_filled]
            is_grouped = (np.diff(codes) >= 0).all() and 1 < profile.distinct_count <= len(
                codes
            ) / 2
            has_numbers = all(re.search(r"\d{4}", text) for text in filter(None, profile.texts))
            is_account = is_grouped and has_numbers and not is_one_to_one(profile, identifier)
            if is_account and "account" not in self._roles:
                self._assign("account", profile.index)

    def _infer_purchase_date(self, identifier: ColumnProfile) -> None:
        """Take a date that varies for the purchase date, if its heading or repeated lots say so."""
        if "bought" in self._roles:
            return
        for index, profile in self._profiles.items():
            lots = {pair for pair in zip(identifier.texts, profile.texts, strict=True) if all(pair)}
            has_lots = len(lots) > len(dict(lots))
            is_trade_date = "trade" in fold_text(profile.heading).split()
            is_proposed = self._proposals[index] == "date" and is_trade_date
            is_lot_date = self._proposals[index] in ("", "date", "other") and has_lots
            if profile.kind is ColumnKind.DATE and (is_proposed or is_lot_date):
                self._roles.setdefault("bought", index)

    def _infer_balance(self) -> None:
        """Take a balance for the value if it has a currency sign. Otherwise it may count shares."""
        for profile in self._find_free_columns(ColumnKind.NUMBER, ""):
            has_signs = self._compute_fraction(profile, _has_currency_sign) > 0.5
            if has_signs and _BALANCE_PATTERN.fullmatch(fold_text(profile.heading)):
                self._roles.setdefault("value", profile.index)

    def _infer_entry_price(self) -> None:
        """Take "Trade Price", or "Open Price" beside "Open Date", for the cost per share."""
        if "current price" not in self._roles or self._roles.keys() & {"cost", "unit cost"}:
            return
        words = {"trade", *fold_text(self.table.get_heading("bought")).split()}
        for index, profile in self._profiles.items():
            is_price = self._proposals[index] == "price" and index != self._roles["current price"]
            if is_price and words.intersection(fold_text(profile.heading).split()):
                self._assign("unit cost", index)

    def _infer_cost_scale(self) -> None:
        """Tell a total cost from a cost per share by its size, where no product or gain does."""
        costs = list(self._iter_profiles("cost", "unit cost"))
        quantity = next(self._iter_profiles("quantity"), None)
        if len(costs) != 1 or not quantity or costs[0].index in self._user_roles:
            return
        cost = costs[0]
        values = [item.numbers for item in self._iter_profiles("current value", "value")]
        prices = [item.numbers for item in self._iter_profiles("current price", "price")]
        with np.errstate(all="ignore"):
            value = next(iter(values), prices[0] * quantity.numbers if prices else np.nan)
            price = next(iter(prices), value / quantity.numbers)
            distances = abs(np.log10(np.abs([cost.numbers / value, cost.numbers / price])))
        distances = distances[:, np.isfinite(distances).all(0)]
        is_vague = fold_text(cost.heading).strip(" ($)") in ("cost", "costs", "paid")
        total_distance, unit_distance = np.median(distances, 1) if distances.size else (0, 0)
        # A stock may well have risen tenfold, so only a larger difference overrules a heading.
        min_difference = 1.2 if HOLDING_HEADINGS.get_role(cost.heading) else 0.6
        if abs(total_distance - unit_distance) > (0.3 if is_vague else min_difference):
            is_total = total_distance < unit_distance
            if min(total_distance, unit_distance) < 0.7 and (is_vague or distances.shape[1] > 1):
                self._assign("cost" if is_total else "unit cost", cost.index)
        elif is_vague:
            del self._roles["cost"]
            self.notes.append(PositionsCode.COST_COLUMN_AMBIGUOUS(heading=cost.heading))

    def _resolve_amount(self) -> None:
        """Treat Amount as a quantity if there is a value column, and otherwise as a value."""
        table = self.table
        if "amount" not in self._roles:
            return
        column = self._roles.pop("amount")
        if table.has_any_role("current value", "value", "base value"):
            self._roles.setdefault("quantity", column)
            return
        if not table.has_any_role("quantity") and not any(parse_cell_units(table, "amount")):
            if table.has_any_role("price", "current price"):
                raise ColumnDetectionError(
                    tr(
                        "{file_name}: Amount could be shares or money. Say which.",
                        file_name=table.grid.name,
                    )
                )
            is_plain = not table.has_any_role("weight", "currency")
            self.notes += [ImportCode.AMOUNT_AS_MONEY()] * is_plain
        self._roles["value"] = column

    def _check_quantity(self) -> None:
        """Check a quantity column that neither the user nor a price and a value can confirm."""
        table = self.table
        is_priced = table.has_any_role("current price", "price")
        has_product = is_priced and table.has_any_role("current value", "value")
        has_product |= {"cost", "unit cost"} <= self._roles.keys()
        for profile in self._iter_profiles("quantity"):
            if profile.index in self._user_roles:
                continue
            alternatives = self._find_free_columns(ColumnKind.NUMBER, "quantity")
            # A report of gains has the shares that were sold beside those that remain.
            rivals = [item for item in alternatives if item.is_filled[profile.numbers == 0].any()]
            is_partial = bool(find_restricted_columns(table))  # It is 0 if all shares are pledged.
            if rivals and not (is_partial or (profile.numbers < 0).any()):
                raise AmbiguousColumnsError("quantity", [item.index for item in (profile, *rivals)])
            if not has_product:
                check_quantity_column(table, profile, alternatives)


def _has_currency_sign(text: str) -> bool:
    return bool((number := parse_number(text)) and number.unit.strip("%"))


def _is_share_count(text: str) -> bool:
    return text.isdecimal() and len(text) < 4
