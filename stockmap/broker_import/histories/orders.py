"""Tell the columns that describe a log's executions from those that describe its orders."""

from collections.abc import Mapping, Sequence
from itertools import permutations

import numpy as np

from stockmap.broker_import.action_words import (
    is_executed_status,
    is_execution_heading,
    is_trade_word,
    propose_meaning,
)
from stockmap.broker_import.column_evidence import ColumnKind, ColumnProfile, compute_fraction

_MAX_COLUMN_COUNT = 12  # bounds the search among pairs, which runs for each text column
# The proposals of the columns among which an execution's heading decides. The first is the role.
_FAMILIES = (
    (ColumnKind.NUMBER, ("quantity",)),
    (ColumnKind.NUMBER, ("price", "current price", "unit cost")),
    (ColumnKind.DATE, ("date", "other", "")),
)


def select_executions(
    profiles: Sequence[ColumnProfile],
    proposals: list[str],
    roles: dict[str, int],
    user_roles: Mapping[int, str],
) -> bool:
    """Update `proposals` and `roles` to favour the executions' status, date, price and quantity.

    Returns:
        Whether the quantity is the executed part of each order, whatever the order's status.
    """

    def list_columns(kind: ColumnKind, *names: str) -> list[ColumnProfile]:
        return [item for item in profiles if item.kind is kind and proposals[item.index] in names]

    quantities = list_columns(ColumnKind.NUMBER, "", "quantity")[:_MAX_COLUMN_COUNT]
    unknown = list_columns(ColumnKind.TEXT, "")
    has_sides = "side" in roles or any(compute_fraction(x, is_trade_word) > 0.8 for x in unknown)
    for item in unknown if has_sides else ():
        is_free = item.index not in (*roles.values(), *user_roles) and "status" not in roles
        if is_free and _is_status_column(item, quantities):
            roles["status"] = item.index
    # Without orders, an average price may be that of the whole holding.
    for kind, names in _FAMILIES if "status" in roles else _FAMILIES[:1]:
        family = {item.index: item.heading for item in list_columns(kind, *names)}
        executed = [index for index, heading in family.items() if is_execution_heading(heading)]
        executed = [index for index in executed if "cost" not in family[index].lower()]
        if len(executed) == 1 and family.keys().isdisjoint(user_roles):
            for index in family:
                proposals[index] = names[0] * (index in executed)
            if kind is ColumnKind.DATE and "date" in roles:
                roles["order date"] = roles["date"]  # Its time identifies a row that has no ID.
            for name in names:
                roles.pop(name, None)
            roles[names[0]] = executed[0]
    if "status" not in roles:
        return False
    for ordered, filled in permutations(quantities, 2):
        is_proposed = proposals[ordered.index] or proposals[filled.index]
        is_open = is_proposed and ordered.index not in user_roles
        if is_open and _is_executed_part(filled, ordered, profiles[roles["status"]].texts):
            proposals[ordered.index], proposals[filled.index] = "ordered quantity", "quantity"
            roles["quantity"] = filled.index
            return True
    return "quantity" in roles and bool(is_executed_status(profiles[roles["quantity"]].heading))


def _is_executed_part(filled: ColumnProfile, ordered: ColumnProfile, statuses: list[str]) -> bool:
    """Return whether `filled` equals `ordered` in most executed orders, and in no cancelled one."""
    if not (ordered.is_filled.any() and filled.is_filled.any()):
        return False
    parts = np.nan_to_num(filled.numbers[ordered.is_filled] / ordered.numbers[ordered.is_filled])
    outcomes = np.array(list(map(is_executed_status, statuses)))[ordered.is_filled]
    is_whole, is_cancelled = parts == 1, np.equal(outcomes, False)
    return bool(
        ((parts >= 0) & (parts <= 1)).all()
        and not (is_whole.all() or is_whole[is_cancelled].any())
        and 2 * is_whole.sum() > np.sum(~is_cancelled)
        and len(set(statuses)) > 1
    )


def _is_status_column(column: ColumnProfile, quantities: Sequence[ColumnProfile]) -> bool:
    """Return whether the unknown words of `column` separate orders that were not executed.

    In those, one of `quantities` is zero, and in most others it equals another.
    """
    if 2 * column.distinct_count > len(column.texts) + 1:
        return False
    if any(any(propose_meaning(text)) for text in set(column.texts)):
        return False
    for ordered, filled in permutations(quantities, 2):
        is_unfilled = ordered.is_filled & (filled.numbers == 0)
        executed_codes = column.codes[ordered.is_filled & ~is_unfilled]
        if (
            is_unfilled.any()
            and not np.isin(column.codes[is_unfilled], executed_codes).any()
            and _is_executed_part(filled, ordered, column.texts)
        ):
            return True
    return False
