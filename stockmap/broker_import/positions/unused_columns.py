"""Decide whether a table that has unrecognised numbers and lacks a size is a question."""

from collections.abc import Iterable
from itertools import product

import numpy as np

from stockmap.broker_import.column_evidence import ColumnProfile
from stockmap.model.messages.import_codes import ImportCode
from stockmap.model.messages.message import Message
from stockmap.tabular.headers import HOLDING_HEADINGS, LISTING_HEADINGS, PRICE_HEADINGS
from stockmap.tabular.table_detection import Table
from stockmap.utils.errors import ColumnDetectionError
from stockmap.utils.translation import tr


def report_unused_columns(
    table: Table,
    profiles: Iterable[ColumnProfile],
    identifier: ColumnProfile,
    unused: list[ColumnProfile],
    counts: list[ColumnProfile],
) -> list[Message]:
    """Return the notes about the `unused` columns of a list, or else raise ColumnDetectionError.

    `counts` are those of `unused` that could be numbers of shares.
    """
    is_recognized = any(map(HOLDING_HEADINGS.get_role, table.header))
    is_priced = table.has_any_role("current price", "price")
    # A watchlist or a listing has other numbers, such as ranks. A broker gives sectors too.
    list_roles = {"high", "volume", "market_cap"}
    list_roles |= set() if counts and is_priced else {"sector", "industry", "lot"}
    others = [item.heading for item in profiles if item not in counts]
    watchlist_roles = list_roles & {
        matcher.get_role(heading)
        for matcher in (PRICE_HEADINGS, LISTING_HEADINGS)
        for heading in others
    }
    is_short = len(table.header) < 4
    # stockmap's own exports start with this heading.
    is_typed = (is_short or table.header[0] == "ticker") and not (counts and is_priced)
    has_repeats = identifier.distinct_count < identifier.is_filled.sum()
    is_history = has_repeats and table.has_any_role("bought") and "high" not in watchlist_roles
    is_list = is_recognized and (watchlist_roles or is_typed) and not is_history
    if not is_list or table.has_any_role("cost", "unit cost"):
        raise _make_error(table)
    unused = unused if is_short else counts[:1]
    headings = [profile.heading for profile in unused if len(profile.heading) > 1]
    return [ImportCode.UNUSED_COLUMN(heading=heading) for heading in headings]


@np.errstate(all="ignore")
def require_no_quantity(table: Table, *factors: Iterable[ColumnProfile]) -> None:
    """Raise ColumnDetectionError if an unknown column times a price is roughly the value.

    `factors` are the columns of prices, those of values, and the unknown ones. A gain or an
    exchange rate may keep the product from being exact.
    """
    for price, value, unknown in product(*factors):
        errors = abs(np.log(abs(unknown.numbers * price.numbers / value.numbers)))
        if 2 * np.sum(errors < 0.7) > value.is_filled.sum():
            raise _make_error(table)


def _make_error(table: Table) -> ColumnDetectionError:
    return ColumnDetectionError(
        tr(
            "{file_name}: it is not clear what its columns of numbers are. Say which "
            "holds the shares or the values.",
            file_name=table.grid.name,
        )
    )
