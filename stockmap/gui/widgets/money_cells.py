"""Table cells for the value and the unrealised gain of a position."""

import math
from functools import partial

from stockmap.gui.widgets.dataframe_table import NumericCell
from stockmap.model.money import get_units_per_major
from stockmap.portfolio.gains import UnrealisedGain
from stockmap.portfolio.pricing import ValuedPosition
from stockmap.portfolio.valuation import Valuation
from stockmap.rendering.palette import uses_red_for_gains
from stockmap.services.position_edits import get_display_currency
from stockmap.utils.formatting import (
    add_currency,
    format_exact_amount,
    format_number,
    get_unknown_text,
)
from stockmap.utils.translation import tr, tr_noop

PARTIAL_GAIN_MARK = "*"
_HEADERS = {
    "holding": tr_noop("Holding"),
    "other_asset": tr_noop("Other asset"),
    "shares": tr_noop("Shares"),
    "price": tr_noop("Price"),
    "value": tr_noop("Value"),
    "weight": tr_noop("Weight"),
    "gain": tr_noop("Gain"),
    "share_of_risk": tr_noop("Share of risk"),
}


def format_position_header(column: str) -> str:
    """Return the header of `column` in a table of positions."""
    return tr(_HEADERS[column])


def build_value_cell(valued: ValuedPosition, valuation: Valuation) -> NumericCell:
    """Build a cell with the entered value, else the base value, else the local value."""
    currency = get_display_currency(valued, valuation)
    formatter = partial(_format_amount, currency, valuation.value_currency)
    entered_value = valued.position.amount
    is_entered = valued.position.shares is None or not valued.quote
    if entered_value and is_entered and entered_value.currency == currency:
        return NumericCell(entered_value.amount, formatter)

    amount = valued.base_value
    if math.isnan(amount) and (local_value := valued.local_value):
        amount = local_value.amount / get_units_per_major(local_value.currency)
    return NumericCell(amount, formatter, is_muted=True)


def build_gain_cell(gain: UnrealisedGain) -> NumericCell:
    """Build a read-only cell for `gain`, which is marked if it omits some lots."""
    mark = PARTIAL_GAIN_MARK if gain.is_partial else ""
    return NumericCell(
        gain.amount,
        lambda amount: format_gain(amount) + mark,
        is_muted=True,
        is_editable=False,
        placeholder=get_unknown_text(),
        # Brokers in these markets always colour a gain.
        is_coloured_by_sign=uses_red_for_gains() and abs(gain.amount) > 0.5,
    )


def format_gain(amount: float) -> str:
    """Format `amount` with its sign, in whole currency units."""
    return format_number(amount, "+,.0f") if round(amount) else "0"


def _format_amount(currency: str, default_currency: str, amount: float) -> str:
    """Format `amount`, rounded from 100 up, and with `currency` unless that is the default."""
    has_decimals = abs(amount) < 100 and amount % 1
    digits = (
        format_exact_amount(amount, currency) if has_decimals else format_number(amount, ",.0f")
    )
    return add_currency(digits, "" if currency == default_currency else currency)
