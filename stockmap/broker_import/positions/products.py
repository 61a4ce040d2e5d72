"""Check each position's quantity times its price against its value."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from stockmap.broker_import.positions.quantities import find_additional_shares
from stockmap.broker_import.positions.rows import Row
from stockmap.model.asset_class import AssetClass
from stockmap.model.messages.message import Message
from stockmap.model.messages.positions_codes import PositionsCode

_TOLERANCE = 0.02  # relative; a price may be a little older than the value
_RATE_TOLERANCE = 0.005  # relative, between rows that were converted at one exchange rate
# A larger difference is noted up to these limits, and is a question beyond them.
_STALE_TOLERANCE = 0.08
_ESTIMATE_TOLERANCE = 0.25  # for a value without decimals, which may have been typed
_SAMPLE_ROW_COUNT = 50
_POWERS = (1e-3, 100, 1e3)


def confirm_products(rows: Sequence[Row]) -> None:
    """Set `is_confirmed` for the rows of one table whose value its own numbers explain."""
    table = rows[0].table
    multipliers = table.parse_numbers("multiplier", strict=False).tolist()
    quantities = np.array([row.position.quantity for row in rows])
    implied = np.array(list(map(_compute_scale, rows))) * quantities
    restricted_counts = find_additional_shares(table, quantities, implied).tolist()
    for row, multiplier, restricted_count in zip(rows, multipliers, restricted_counts, strict=True):
        if restricted_count:
            quantity = float(np.nansum([row.position.quantity, restricted_count]))
            row.position = replace(row.position, quantity=quantity)
        position = row.position
        if not (product := abs(position.quantity * position.price)) > 0:
            continue
        scales = [1, 0.01, multiplier]  # 0.01 is for minor units and percent of face value
        if row.asset_class is not AssetClass.STOCK or not row.security.symbol:
            scales += [100, 10, 1e-3, 1e-4]  # contracts, bonds in thousands, funds per 10,000 units
        rates = (1, position.rate, 1 / (position.rate or math.nan))
        rounding = 0.005 * abs(position.quantity)
        row.is_confirmed = any(
            abs(product * scale * rate - abs(position.value))
            <= scale * rate * max(_TOLERANCE * product, min(rounding, product / 2)) + 0.01
            for scale in scales
            for rate in rates
        )


def check_products(rows: Sequence[Row]) -> tuple[list[Message], list[Message]]:
    """Reject the stocks of one table that contradict the others. Return the checks and the notes.

    If most rows do not fit, the price is not the one that gives the value, and nothing is checked.
    """
    stocks = [
        row
        for row in rows
        if row.is_counted and row.asset_class is AssetClass.STOCK and _compute_scale(row) >= 0
    ]
    by_scale = sorted((row for row in stocks if not row.is_confirmed), key=_compute_scale)
    converted = set()
    for pair in pairwise(by_scale):
        if math.isclose(*map(_compute_scale, pair), rel_tol=_RATE_TOLERANCE):
            converted |= set(pair)
    counts_by_market = defaultdict[object, Counter[bool]](Counter)
    for row in stocks:
        counts_by_market[_get_market(row)][row.is_confirmed or row in converted] += 1
    fit_count = len(stocks) - len(by_scale) + len(converted)
    if 2 * fit_count < max(len(stocks), 1):
        return [], []
    is_exact = any(math.isclose(_compute_scale(row), 1, rel_tol=1e-4) for row in stocks)
    if by_scale and not (is_exact or stocks[0].table.has_any_role("current price")):
        return [], []  # Recent purchase prices are close to today's.
    stale_labels = []
    for row in by_scale:
        # A value of exactly 100 or 1,000 times the product means board lots or a misread number.
        is_power_of_ten = any(math.isclose(_compute_scale(row), n, rel_tol=1e-4) for n in _POWERS)
        has_peers = counts_by_market[_get_market(row)][True] > 0
        if is_power_of_ten or (has_peers and row not in converted and row.position.value):
            position = row.position
            tolerance = _STALE_TOLERANCE if position.value % 1 else _ESTIMATE_TOLERANCE
            if math.isclose(_compute_scale(row), 1, rel_tol=tolerance):
                stale_labels.append(row.label)
                continue
            row.reject(
                PositionsCode.ROW_PRODUCT_MISMATCH(
                    quantity=position.quantity, price=position.price, value=position.value
                )
            )
    _reject_conflicting_prices(stocks)
    width = stocks[0].table.grid.row_widths[stocks[0].index]
    for row in rows:
        is_short = row.table.grid.row_widths[row.index] < width and math.isnan(row.position.value)
        if is_short and row.is_counted and not row.is_cash and row.position.price > 0:
            _resolve_short_row(row, stocks[:_SAMPLE_ROW_COUNT])
    if stale_labels:
        return [], [PositionsCode.VALUE_DIFFERS(labels=stale_labels)]
    return [PositionsCode.CHECK_POSITION_VALUES()], []


def _reject_conflicting_prices(rows: Sequence[Row]) -> None:
    """Reject the rows that give one security different current prices, as two companies have."""
    first_rows: dict[object, Row] = {}
    for row in rows:
        first = first_rows.setdefault((row.account, row.security), row)
        prices = first.position.price, row.position.price
        is_current = row.table.has_any_role("current price") and not row.table.has_any_role("date")
        if is_current and not math.isclose(*prices, rel_tol=_ESTIMATE_TOLERANCE):
            row.reject(PositionsCode.ROW_PRICE_CONFLICT(label=row.label))


def _resolve_short_row(row: Row, full_rows: Sequence[Row]) -> None:
    """Accept a row that ends before its value, unless its quantity may be its price."""
    value = row.position.quantity * row.position.price
    if row.has_number(value, tolerance=0.01):
        row.position = replace(row.position, value=value)
        return
    factors = np.abs([(item.position.quantity, item.position.price) for item in full_rows])
    distances = abs(np.median(np.log(factors), 0) - math.log(abs(row.position.quantity) or 1))
    # If the two numbers were a price and a value, their ratio would be the quantity.
    implied_quantity = row.position.price / (row.position.quantity or math.nan)
    is_possible = (factors[:, 0] % 1).any() or abs(math.remainder(implied_quantity, 1)) < 0.01
    if is_possible and (row.position.quantity % 1 or distances[0] >= distances[1]):
        row.reject(PositionsCode.ROW_IS_SHORT())


def _compute_scale(row: Row) -> float:
    position = row.position
    return abs(position.value / (position.quantity * position.price or math.nan))


def _get_market(row: Row) -> tuple[str, ...]:
    """Return a key that is equal for rows which show no sign of trading in different currencies."""
    security = row.security
    country = security.code[:2] if len(security.code) == 12 else ""
    return row.price_currency, security.exchange, security.symbol.partition(".")[2], country
