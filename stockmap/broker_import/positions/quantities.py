"""Detect a quantity column that holds row numbers, board lots or only part of each position."""

import re
from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from stockmap.broker_import.column_evidence import (
    ColumnKind,
    ColumnProfile,
    is_row_numbering,
    profile_columns,
)
from stockmap.broker_import.positions.size_columns import AmbiguousColumnsError
from stockmap.tabular.headers import HOLDING_HEADINGS
from stockmap.tabular.numbers import FloatArray, read_numbers
from stockmap.tabular.table_detection import Table
from stockmap.utils.errors import ColumnDetectionError
from stockmap.utils.formatting import fold_text
from stockmap.utils.translation import tr

_MIN_POSITION_ID = 10**7
_IMPLIED_TOLERANCE = 5e-5  # relative; the rounding of a value of 100
_AVAILABLE_PATTERN = re.compile(r"\b(avail|free|settled|disponi|verfugbar)|可用|可卖")
_RESTRICTED_PATTERN = re.compile(r"\b(pledged|b?locked|frozen|unsettled|indisponi|gesperrt)|冻结")
_REMAINING_PATTERN = re.compile(
    r"(remaining|open|unsold|current) \w+|\w+ (remaining|restantes?|held)|verbleibende \w+"
)
_QUANTITY_PATTERN = re.compile(r"qty|quant|shares|units|cantidad|stuck|数量")
_MULTIPLE_PATTERN = re.compile(r"[(\[](in )?(lots?|'?000s?|thousands|[手張张])[)\]]")


def has_row_numbers(profile: ColumnProfile) -> bool:
    """Return whether a column headed "Position" has row numbers or IDs instead of shares."""
    numbers = profile.numbers[np.isfinite(profile.numbers)]
    is_id = len(numbers) > 0 and numbers.min() >= _MIN_POSITION_ID
    return bool(is_row_numbering(profile) or is_id) and fold_text(profile.heading) == "position"


def find_remaining_quantity(proposals: Mapping[ColumnProfile, str], has_lots: bool) -> int | None:
    """Return the column of what sales have left, if another has the original size.

    Args:
        proposals: The role that the heading of each numeric column suggests.
        has_lots: Whether the rows have purchase dates. Otherwise "open" may describe orders.

    Raises:
        AmbiguousColumnsError: A column of sold shares may or may not be deducted from the quantity.
    """
    sold, held = (
        [item for item, role in proposals.items() if role in roles and item.is_filled.any()]
        for roles in (["sold quantity"], ["quantity", "bought quantity"])
    )
    for sale, purchase, item in product(sold, held, proposals):
        remainders = purchase.numbers - np.nan_to_num(abs(sale.numbers))
        if np.allclose(np.nan_to_num(remainders), np.nan_to_num(item.numbers)):
            return item.index
    for item in held if has_lots or sold else ():
        if _REMAINING_PATTERN.fullmatch(fold_text(item.heading)):
            return item.index if any((x.numbers > item.numbers).any() for x in held) else None
    if sold and held:
        raise AmbiguousColumnsError("quantity", [item.index for item in (*held, *sold)])
    return None


def check_quantity_column(
    table: Table, quantity: ColumnProfile, alternatives: Sequence[ColumnProfile]
) -> None:
    """Raise if `quantity`, which no arithmetic confirms, may understate the positions.

    Raises:
        ColumnDetectionError: Its heading states a unit of several shares.
        AmbiguousColumnsError: Its heading is qualified, and one of `alternatives` exceeds it.
    """
    heading = fold_text(quantity.heading)
    if _MULTIPLE_PATTERN.search(heading):
        raise ColumnDetectionError(
            tr(
                "{file_name}: {heading} does not count single shares. Convert it to shares, "
                "or say which column holds the shares or the values.",
                file_name=table.grid.name,
                heading=quantity.heading,
            )
        )
    if _AVAILABLE_PATTERN.search(heading) or not HOLDING_HEADINGS.get_role(quantity.heading):
        restricted = find_restricted_columns(table)
        shares = abs(quantity.numbers) + sum(
            np.nan_to_num(item.numbers) for item in alternatives if item.index in restricted
        )
        larger = [
            profile.index
            for profile in alternatives
            if profile.index not in restricted and (profile.numbers > shares + 0.5).any()
        ]
        if larger:
            raise AmbiguousColumnsError("quantity", [quantity.index, *larger])


def find_additional_shares(table: Table, quantities: FloatArray, implied: FloatArray) -> FloatArray:
    """Return the shares in other columns, such as pledged or fractional ones, or zeros.

    `implied` is each row's value over its price. Headings decide only if that shows no such column.
    """
    is_known = np.isfinite(quantities + implied)
    is_mismatch = ~np.isclose(quantities, implied, _IMPLIED_TOLERANCE, 0) & is_known
    for profile in profile_columns(table) if is_mismatch.any() else ():
        if profile.kind is ColumnKind.NUMBER and profile.index not in table.columns.values():
            shares = np.nan_to_num(read_numbers(table.grid, table.rows, [profile.index])[0][:, 0])
            fits = np.isclose(quantities + shares, implied, _IMPLIED_TOLERANCE, 0)
            if fits[is_known].all() and (shares >= 0).all():
                return shares * is_known
    if not (columns := find_restricted_columns(table)):
        return np.zeros(len(table.rows))
    return np.asarray(np.nansum(read_numbers(table.grid, table.rows, columns)[0], axis=1))


def find_restricted_columns(table: Table) -> list[int]:
    """Return the columns of the shares that a quantity headed "available" leaves out."""
    headings = dict(enumerate(map(fold_text, table.header)))
    if not _AVAILABLE_PATTERN.search(headings.get(table.columns.get("quantity", -1), "")):
        return []
    return [
        column
        for column, heading in headings.items()
        if _RESTRICTED_PATTERN.search(heading) and _QUANTITY_PATTERN.search(heading)
        if column not in table.columns.values()
    ]
