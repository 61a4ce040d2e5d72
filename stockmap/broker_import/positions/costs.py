"""A position's total cost, and its currency if the file converts the position's value."""

import math

from stockmap.broker_import.currency_inference import LOCAL_CURRENCY
from stockmap.broker_import.positions.rows import Row

_SCALE_TOLERANCE = 0.02  # relative; a total may include fees, and a price may be a little stale
_MIN_DECISIVE_RATIO = 5  # Gains seldom make a cost this much closer to another currency's value.


def compute_cost_basis(row: Row) -> tuple[float, str]:
    """Return a row's total cost, or NaN, and its currency.

    The currency is "" for that of the account's values, and `LOCAL_CURRENCY` for that of the price.
    """
    position = row.position
    product = position.quantity * position.price or math.nan
    value = position.value if math.isnan(position.base_value) else position.base_value
    # A cost per share is quoted as the price is: in pence, percent or per contract.
    multiplier = _find_power_of_ten(value / product)
    local_multiplier = multiplier or _find_power_of_ten(position.value / product)
    is_converted = abs(value / product) > 0 and not multiplier
    is_converted |= math.isnan(product) and "" != position.base_currency != position.currency != ""
    if abs(row.cost) > 0:
        cost = math.copysign(row.cost, -1 if position.quantity < 0 else 1)
        is_local = is_converted and _is_local_cost(row, value, bool(local_multiplier))
        return cost, row.cost_currency or LOCAL_CURRENCY * is_local
    cost = position.quantity * abs(row.unit_cost)
    if not abs(cost) > 0:
        return math.nan, ""
    if position.price == 0 and len(row.price_currency) == 3:  # Its value shows no currency.
        return cost, row.cost_currency or row.price_currency
    if row.cost_currency not in ("", row.price_currency) or not (multiplier or is_converted):
        return cost, row.cost_currency
    if local_multiplier:
        return cost * local_multiplier, LOCAL_CURRENCY * is_converted
    return (cost, row.price_currency) if len(row.price_currency) == 3 else (math.nan, "")


def _find_power_of_ten(scale: float) -> float | None:
    """Return the power of ten that is about as large as `scale`, or None."""
    if not 0 < abs(scale) < math.inf:
        return None
    power = 10.0 ** round(math.log10(abs(scale)))
    return power if math.isclose(abs(scale), power, rel_tol=_SCALE_TOLERANCE) else None


def _is_local_cost(row: Row, converted_value: float, has_local_value: bool) -> bool:
    """Return whether the total cost is in the price's currency, unlike `converted_value`."""
    position, cost = row.position, abs(row.cost)
    gain = converted_value - cost
    if row.has_number(gain, tolerance=0.02):
        return False
    if abs(row.unit_cost * position.quantity) > 0:
        return bool(_find_power_of_ten(cost / (row.unit_cost * position.quantity)))
    local_value = position.value if has_local_value else position.quantity * position.price
    local_distance, converted_distance = (
        abs(math.log(abs(cost / value))) for value in (local_value, converted_value)
    )
    if abs(local_distance - converted_distance) > math.log(_MIN_DECISIVE_RATIO):
        return local_distance < converted_distance
    return has_local_value
