"""Tax lots: the rows that detail a position's summary row, and each lot's cost."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from stockmap.broker_import.positions.costs import compute_cost_basis
from stockmap.broker_import.positions.rows import Row
from stockmap.model.asset_class import AssetClass
from stockmap.model.messages.message import Message
from stockmap.model.messages.positions_codes import PositionsCode
from stockmap.tabular.ticker_detection import has_total_word


def resolve_lots(rows: Sequence[Row]) -> list[Message]:
    """Count either a summary row or its lots, and return the checks that held."""
    checks: list[Message] = []
    if not rows[0].table.has_any_role("quantity"):
        return checks
    _name_rows_below_headings(rows)
    for block in _iter_blocks(rows):
        for summary, *lots in (block, block[-1:] + block[:-1]):
            if not (summary.security.label and lots):
                continue
            is_marked = all(_is_marked_as_lot(lot, summary) for lot in lots)
            if _adds_up([lot.position.quantity for lot in lots], summary.position.quantity):
                if is_marked or _is_summary(summary, lots):
                    replace_summary(summary, lots)
                    checks = [PositionsCode.CHECK_POSITION_LOTS()]
                    break
            elif is_marked and all(lot.label for lot in lots):
                for lot in lots:
                    lot.ignore(PositionsCode.ROW_IS_LOT_DETAIL())
                break
        else:
            _name_continued_lots(block)
    return checks


def _name_rows_below_headings(rows: Sequence[Row]) -> None:
    """Give the security of a row without a size to the lots below it."""
    rows = [row for row in rows if row.is_counted and not row.is_cash]
    heading = None
    for row, next_row in pairwise(rows + rows[-1:]):
        # An option that does not name its underlying is below a heading that does.
        heads_option = next_row.asset_class is AssetClass.OPTION and next_row.label[:1].isdigit()
        if heads_option and row.security.symbol and math.isnan(row.position.quantity):
            row.ignore(PositionsCode.ROW_IS_TOTAL())
        is_lot = row.security.label == "" and (row.label or _has_lot_fields(row))
        if not row.has_size:
            heading = row
        elif heading and abs(row.position.quantity) > 0 and is_lot:
            if row.asset_class is AssetClass.STOCK:
                _copy_identity(heading, row)
                heading.ignore(PositionsCode.ROW_IS_LOT_SUMMARY())
        elif row.security.label:
            heading = None


def _iter_blocks(rows: Sequence[Row]) -> Iterator[list[Row]]:
    """Yield each run of one account's rows that name the same security or, after it, none."""
    block: list[Row] = []
    for row in rows:
        if not row.is_counted or math.isnan(row.position.quantity) or row.is_cash:
            continue
        if row.security.label:
            is_continued = bool(block) and _continues_block(row, block)
        else:
            cells = row.table.grid.get_row(row.index)
            if any(map(has_total_word, cells)) or not (row.label or _has_lot_fields(row)):
                continue
            is_continued = bool(block)
        if not is_continued:
            yield from [block] if len(block) > 1 else []
            block = []
        block.append(row)
    yield from [block] if len(block) > 1 else []


def _continues_block(row: Row, block: Sequence[Row]) -> bool:
    first = block[0]
    is_next_summary = _is_marked_as_lot(block[-1], first) and not _is_marked_as_lot(row, first)
    return (row.label, row.account) == (first.label, first.account) and not is_next_summary


def _is_summary(summary: Row, lots: Sequence[Row]) -> bool:
    """Tell a summary of 10 shares above lots of 4 and 6 from three separate lots."""
    total, *costs = (compute_cost_basis(row)[0] for row in (summary, *lots))
    is_undated = not summary.acquired and all(lot.acquired for lot in lots)
    if math.isnan(total + sum(costs)):
        return is_undated and len(lots) > 1
    unit_costs = [
        cost / (lot.position.quantity or 1) for cost, lot in zip(costs, lots, strict=True)
    ]
    has_several_prices = max(unit_costs) > 1.01 * min(unit_costs) > 0
    return math.isclose(sum(costs), total, rel_tol=2e-4) and (is_undated or has_several_prices)


def _has_lot_fields(row: Row) -> bool:
    return bool(row.acquired) or row.unit_cost > 0 or row.position.price > 0


def _is_marked_as_lot(lot: Row, summary: Row) -> bool:
    return not lot.security.label or (
        lot.get_text("detail").lower().endswith("lot")
        and lot.get_text("detail") != summary.get_text("detail")
    )


def _adds_up(parts: Sequence[float], total: float) -> bool:
    return math.isclose(math.fsum(parts), total, rel_tol=1e-5, abs_tol=1e-3)


def replace_summary(summary: Row, lots: Sequence[Row]) -> None:
    """Give each lot the summary's security and its share of the summary's value."""
    position = summary.position
    for lot in lots:
        fraction = lot.position.quantity / (position.quantity or 1)
        _copy_identity(summary, lot)
        lot.position = replace(
            position,
            quantity=lot.position.quantity,
            value=position.value * fraction,
            base_value=position.base_value * fraction,
            weight=position.weight * fraction,
        )
    summary.ignore(PositionsCode.ROW_IS_LOT_SUMMARY())


def _name_continued_lots(block: Sequence[Row]) -> None:
    """Name the dated rows that leave the security blank below a lot with the same price."""
    first = block[0]
    for row in block[1:]:
        has_other_price = abs(row.position.price - first.position.price) > 0
        if not row.security.label and first.acquired and row.acquired and not has_other_price:
            _copy_identity(first, row)


def _copy_identity(source: Row, row: Row) -> None:
    row.label, row.source_text, row.security = source.label, source.source_text, source.security
    row.asset_class, row.group, row.account = source.asset_class, source.group, source.account
    row.price_currency = source.price_currency
