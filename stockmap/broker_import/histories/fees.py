"""Find the columns of a history that hold fees and taxes."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from stockmap.broker_import.action_words import is_fee_heading
from stockmap.broker_import.column_evidence import ColumnProfile, is_row_numbering
from stockmap.tabular.ticker_detection import has_total_word

_MAX_FEE_FRACTION = 0.05  # of the amount
_MAX_COLUMN_COUNT = 12  # bounds the search among pairs


def select_fee_columns(
    free: Sequence[ColumnProfile],
    unknown: Sequence[ColumnProfile],
    columns: Mapping[str, ColumnProfile],
) -> list[int]:
    """Return the indices of the columns whose sum is a row's fees.

    Args:
        free: The numeric columns without a role.
        unknown: Those of `free` whose headings propose none.
        columns: The columns that have a role, by role.
    """
    # STT is a tax in India, and heads the row numbers in Vietnam.
    fees = [item for item in free if is_fee_heading(item.heading) and not is_row_numbering(item)]
    fees += [columns["fee"]] if "fee" in columns else []
    # An exchange rate includes its fee, and "Brokerage (inc GST)" includes "GST".
    included = {"fx"} if "rate" in columns else set()
    included.update(*(re.findall(r"\binc\W+(\w+)", item.heading.lower()) for item in fees))
    fees = [item for item in fees if item.heading.lower().split(" ")[0] not in included]
    sizes = np.nan_to_num(np.abs([item.numbers for item in fees]))
    for item, size in zip(fees, sizes, strict=True):
        is_sum = np.isclose(2 * size, sizes.sum(0), 0.05, 0.03)[size > 0]
        if has_total_word(item.heading) and is_sum.sum() > 0.6 * len(is_sum):
            return [item.index]
    for item in unknown[:_MAX_COLUMN_COUNT] if "amount" in columns else ():
        if item not in fees and any(
            _completes_fees(item, fees, columns["amount"], other)
            for other in free[:_MAX_COLUMN_COUNT]
        ):
            fees.append(item)
    return [item.index for item in fees]


def _completes_fees(
    column: ColumnProfile,
    fees: Sequence[ColumnProfile],
    first: ColumnProfile,
    second: ColumnProfile,
) -> bool:
    """Return whether `column` and `fees` add up to the difference between two amounts."""
    rows = column.is_filled & first.is_filled & second.is_filled
    total = np.nansum([abs(item.numbers[rows]) for item in (column, *fees)], axis=0)
    amounts = abs(first.numbers[rows])
    is_difference = np.isclose(abs(abs(second.numbers[rows]) - amounts), total, 1e-3, 0.011)
    is_fee = is_difference & (total < _MAX_FEE_FRACTION * amounts)
    has_one_sign = len({*np.sign(column.numbers[rows])}) == 1  # unlike a gain
    return has_one_sign and bool(is_fee.sum() > max(0.8 * rows.sum(), 1))
