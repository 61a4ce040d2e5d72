"""Weights of positions whose sizes are a mixture of values, weights and nothing."""

import math
from dataclasses import replace

from stockmap.model.money import Money
from stockmap.portfolio.pricing import ValuedPosition
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr

_WEIGHT_TOLERANCE = 1e-9


def allocate_total_value(
    total_value: Money, positions: list[ValuedPosition]
) -> list[ValuedPosition]:
    """Give each position without an absolute size its fraction of the user's `total_value`.

    This preserves the values of those positions when others are sized in shares or money.
    """
    weighted_positions = [
        valued
        for valued in positions
        if valued.position.weight is not None or not valued.position.has_absolute_size
    ]
    weights = _normalize_weights([valued.position.weight for valued in weighted_positions])
    values = {
        valued.position.identity: Money(weight * total_value.amount, total_value.currency)
        for valued, weight in zip(weighted_positions, weights, strict=True)
        if not (valued.position.has_absolute_size or math.isnan(weight))
    }
    return [
        replace(valued, local_value=values.get(valued.position.identity, valued.local_value))
        for valued in positions
    ]


def compute_weights(
    positions: tuple[ValuedPosition, ...], values: list[float]
) -> tuple[list[float], float]:
    """Return each position's weight, and the total value in the currency of `values`.

    The total is NaN if no position has an absolute size.
    """
    stated_weights = [
        valued.position.weight if valued.is_sized_by_weight else None for valued in positions
    ]
    if not any(valued.position.has_absolute_size for valued in positions):
        return _normalize_weights(stated_weights), math.nan
    fixed_weight = sum(filter(None, stated_weights))
    if fixed_weight > 1 - _WEIGHT_TOLERANCE:
        raise InputError(
            tr(
                "The weights add up to {weight:.0%}, which leaves no room for what is given in "
                "shares or money. Lower them, or give those holdings in shares too.",
                weight=fixed_weight,
            )
        )
    valid_values = [value for value in values if not math.isnan(value)]
    if valid_values and sum(valid_values) <= 0 and any(valid_values):
        has_shorts = any(valued.position.is_short for valued in positions)
        raise InputError(
            tr(
                "The short positions and any cash owed are more than the rest is worth. Add the "
                "account's cash, including the proceeds of the short sales."
            )
            if has_shorts
            else tr("The cash owed is more than the holdings with prices are worth.")
        )
    total_value = sum(valid_values) / (1 - fixed_weight) or math.nan
    weights = [
        value / total_value if weight is None else weight
        for value, weight in zip(values, stated_weights, strict=True)
    ]
    return weights, total_value


def _normalize_weights(weights: list[float | None]) -> list[float]:
    """Return `weights` normalised to sum to 1.

    Elements that are None divide the remainder equally, or become NaN if there is no remainder.
    """
    stated_total = sum(filter(None, weights))
    unset_count = weights.count(None)
    if unset_count and stated_total < 1 - _WEIGHT_TOLERANCE:
        default_weight = (1 - stated_total) / unset_count
        return [default_weight if weight is None else weight for weight in weights]
    return [math.nan if weight is None else weight / (stated_total or 1) for weight in weights]
