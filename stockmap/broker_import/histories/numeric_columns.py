"""The numeric columns of a history, and the arithmetic that relates them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations, filterfalse

import numpy as np

from stockmap.broker_import.action_words import is_fee_heading
from stockmap.broker_import.column_evidence import (
    ColumnKind,
    ColumnProfile,
    Product,
    compute_fraction,
    find_products,
    match_running_sum,
)
from stockmap.tabular.grid import IndexArray
from stockmap.tabular.numbers import BoolArray, FloatArray

# The roles that headings may propose for the quantity, the price and the amount, best first.
SIZE_ROLES = (
    ("quantity", "bought quantity", "sold quantity"),
    ("price", "current price", "unit cost", "sold price"),
    ("amount", "debit", "credit", "value", "current value", "base value", "cost"),
)
# The roles of two columns that hold one size: that for purchases, then that for sales.
PAIR_ROLES = (("bought quantity", "sold quantity"), ("price", "sold price"), ("debit", "credit"))
_MAX_PAIR_COUNT = 8


class NumericColumns:
    """The columns that may hold sizes, with their products and running sums.

    Two columns that are seldom filled in the same row, such as debit and credit, are also tried
    as one merged column.

    Attributes:
        numeric: The table's own columns.
        products: The products among all of them, best first.
        has_filled_quantity: Whether the quantity is the executed part of each order.
    """

    def __init__(
        self,
        profiles: Sequence[ColumnProfile],
        proposals: Sequence[str],
        roles: Mapping[str, int],
        user_roles: Mapping[int, str],
        has_filled_quantity: bool,
    ) -> None:
        """`proposals` has the role that each heading suggests, and `roles` the best of each."""
        self._columns, self._proposals, self._roles = list(profiles), list(proposals), dict(roles)
        self._user_roles, self.has_filled_quantity = user_roles, has_filled_quantity
        self.numeric = [
            profile
            for profile in profiles
            if profile.kind is ColumnKind.NUMBER
            and profile.is_filled.any()
            and any(user_roles.get(profile.index, "price") in names for names in SIZE_ROLES)
            and proposals[profile.index] not in ("ticker", "date", "account", "ordered quantity")
            and not (proposals[profile.index] in ("", "rate") and is_unit_rate(profile))
            and (
                proposals[profile.index] not in ("", "reference") or not _is_serial_number(profile)
            )
        ]
        self._pairs: dict[int | None, tuple[ColumnProfile, ColumnProfile]] = {}
        # A column of both signs, such as a realised gain, is not one side of a size.
        sides = [
            item
            for item in self.numeric
            if any(proposals[item.index] in names for names in PAIR_ROLES)
            or not ((item.numbers < 0).any() and (item.numbers > 0).any())
            if not (self.has_filled_quantity and item.index == self._roles["quantity"])
        ]
        pairs = [pair for pair in combinations(sides, 2) if self._is_pair(*pair)]
        # The price and amount of a side are filled where its quantity is.
        masks = {(first.is_filled.tobytes(), second.is_filled.tobytes()) for first, second in pairs}
        pairs += [
            pair
            for pair in combinations(sides, 2)
            if pair not in pairs and tuple(item.is_filled.tobytes() for item in pair) in masks
        ]
        pairs.sort(key=lambda pair: -np.count_nonzero(pair[0].is_filled | pair[1].is_filled))
        for first, second in pairs[:_MAX_PAIR_COUNT]:
            texts = np.where(first.is_filled, first.texts, second.texts).tolist()
            numbers: FloatArray = np.abs(np.where(first.is_filled, first.numbers, second.numbers))
            self._pairs[len(self._columns)] = first, second
            self._proposals.append(proposals[first.index] and proposals[second.index])
            self._columns.append(
                replace(first, index=len(self._columns), texts=texts, numbers=numbers)
            )
        self._candidates = self._columns[len(profiles) :] + self.numeric
        self.products = list(filterfalse(self._is_fee, find_products(self._candidates)))
        no_groups = np.zeros(len(profiles[0].texts) if profiles else 0, np.intp)
        # By column: the number of rows in which another is its running sum, and that other.
        self._cash_sums: dict[int | None, tuple[int, int | None]] = {
            item.index: self._find_running_sum(item.index, no_groups)
            for item in self._candidates
            if self._proposals[item.index] not in SIZE_ROLES[0]
        }

    @property
    def has_two_prices(self) -> bool:
        """Whether one quantity has two unrelated prices and values, as a lot's cost and value."""
        products = [
            item for item in self.products if item.rate is None and item.matches.mean() > 0.6
        ]
        for first, second in combinations(products, 2):
            prices = list({*first.factors} ^ {*second.factors})
            if len(prices) == 2 and len({*prices, first.result, second.result}) == 4:
                ratios = self._columns[prices[0]].numbers / self._columns[prices[1]].numbers
                logs = np.log(abs(ratios))[first.matches & second.matches]
                return bool(logs.size and np.ptp(logs) > 0.05)
        return False

    def find_factors(self) -> tuple[list[ColumnProfile], BoolArray]:
        """Return the columns of which one is the price, and a mask of the likely trades."""
        if self.products:
            best = self.products[0]
            factors = [self._columns[index] for index in best.factors]
            prices = [item for item in factors if self._proposals[item.index] not in SIZE_ROLES[0]]
            return prices, best.matches
        counts = np.sum([item.is_filled for item in self.numeric], axis=0) + np.zeros(
            len(self._columns[0].texts)
        )
        prices = [item for item in self.numeric if self._proposals[item.index] in SIZE_ROLES[1]]
        return prices or self._candidates, counts >= counts.max(initial=0) - 1

    def _is_fee(self, product: Product) -> bool:
        """Return whether the result is a fee of 1%, which equals the amount of a price in pence."""
        first, second, result = (self._columns[x] for x in (*product.factors, product.result))
        is_small = abs(result.numbers) < 0.1 * abs(first.numbers * second.numbers)
        return is_fee_heading(result.heading) and bool(is_small[product.matches].all())

    def _is_pair(self, first: ColumnProfile, second: ColumnProfile) -> bool:
        proposals = {self._proposals[first.index], self._proposals[second.index]} - {""}
        overlap = int(np.sum(first.is_filled & second.is_filled))
        max_overlap = min(int(item.is_filled.sum()) for item in (first, second)) / 4
        is_named_pair = proposals in map(set, PAIR_ROLES)
        return is_named_pair or (
            overlap <= max_overlap and any(proposals <= {*names} for names in SIZE_ROLES)
        )

    def _list_parts(self, column: int | None) -> list[int]:
        """Return the table's columns that make up `column`."""
        if column in self._pairs:
            return [item.index for item in self._pairs[column]]
        return [] if column is None else [column]

    def _find_running_sum(self, column: int, groups: IndexArray) -> tuple[int, int | None]:
        """Return the number of rows that another column sums `column` in, and that column."""
        changes = np.where(self._columns[column].is_filled, self._columns[column].numbers, np.nan)
        row_count = np.isfinite(changes).sum()
        fits = [
            (
                int(match_running_sum(item.numbers[order], changes[order], groups[order]).sum()),
                item.index,
            )
            for item in self.numeric
            if item.index not in self._list_parts(column)
            and np.count_nonzero(abs(item.numbers) == abs(changes)) <= 0.8 * row_count
            for order in (slice(None), slice(None, None, -1))
        ]
        return max((fit for fit in fits if fit[0] > row_count / 4), default=(0, None))


def is_unit_rate(profile: ColumnProfile) -> bool:
    """Return whether every cell is 1 with decimals, as the rate of an account's own currency is."""
    return bool((profile.numbers[profile.is_filled] == 1).all()) and "1" not in profile.texts


def _is_serial_number(profile: ColumnProfile) -> bool:
    """Return whether the cells are integers that only rise or only fall, or are mostly long."""
    steps = np.diff(profile.numbers)
    is_monotonic = len(steps) > 5 and ((steps > 0).all() or (steps < 0).all())
    is_long = compute_fraction(profile, lambda text: len(text) > 7) > 0.8
    return all(
        text.removesuffix(".0").isdecimal() for text in filter(None, profile.texts)
    ) and bool(is_monotonic or is_long)
