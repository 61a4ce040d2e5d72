"""Recognise totals by the rows that they sum, and check the totals that a file states."""

import math
import re
from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from stockmap.broker_import.asset_class import parse_asset_class
from stockmap.broker_import.home_market import is_known_us_symbol
from stockmap.broker_import.positions.rows import Row
from stockmap.model.instruments import Security
from stockmap.model.messages.message import Message
from stockmap.model.messages.positions_codes import PositionsCode
from stockmap.model.money import get_major_currency
from stockmap.tabular.numbers import FloatArray
from stockmap.tabular.ticker_detection import has_total_word, is_total_label, is_unambiguous_ticker
from stockmap.utils.formatting import fold_text

# A label such as "Portfolio value incl. cash" mentions cash, but is a total.
_MIXED_TOTAL_PATTERN = re.compile(
    r"\b(incl|excl|including|excluding|without|securities|stocks|holdings|positions)\b"
)
_RESTATED_CASH_PATTERN = re.compile(r"\b(available|withdraw\w*|settled|buying power)\b")
_MAX_SECTION_COUNT = 50  # preceding sections that a subtotal may span
_MIN_PRECISE_DIGIT_COUNT = 5  # significant digits with which an equal sum is no coincidence
_MIN_UNLABELLED_DIGIT_COUNT = 3  # with fewer, a row that is not called a total may be a position

# The columns of a row's measures. The last counts rows.
_VALUE, _BASE_VALUE, _WEIGHT, _QUANTITY, _COST, _COUNT = range(6)


def resolve_totals(rows: Sequence[Row]) -> tuple[list[Row], bool]:
    """Ignore the rows of one table that sum adjacent rows.

    Returns:
        The rows that claim to be totals but sum no adjacent rows, and whether any row did.
    """
    _ignore_restated_cash(rows)
    cash_count = sum(row.is_cash and row.is_counted for row in rows)
    if not (candidates := [row for row in rows if row.is_counted and row.has_size]):
        return [], False
    claims = {row for row in candidates if _claims_total(row, cash_count)}
    # A subtotal may be above its rows, and a grand total is right only once those are known.
    may_have_totals = any(_get_min_summand_count(row, row in claims, True) for row in candidates)
    for ordered_rows in (rows, rows[::-1]) * 2 * may_have_totals:
        _ignore_running_totals(ordered_rows, claims)
    positions = [row for row in candidates if row.is_counted and row not in claims]
    if positions[-1:] == candidates[-1:] and _resembles_total(positions):
        claims.add(positions[-1])
    # The lines below the last total break it down or give other figures, such as the gain.
    tail = list(takewhile(lambda row: not row.is_total, reversed(candidates)))
    if len(tail) < len(candidates) and all(map(_is_incomplete, tail)):
        last_index = candidates[-len(tail) - 1].index + len(tail)
        for row in tail:
            if not (row.is_cash or _has_ticker(row) or row.index > last_index):
                if row in claims or parse_asset_class(row.label):
                    claims.add(row)
                else:
                    row.ignore(PositionsCode.ROW_IS_BELOW_TOTAL())
    has_total = any(row.is_total for row in candidates)
    unmatched = [row for row in candidates if row in claims and row.is_counted]
    for row in unmatched:
        row.ignore(PositionsCode.ROW_IS_TOTAL())
    return unmatched, has_total


def _ignore_restated_cash(rows: Sequence[Row]) -> None:
    """Ignore rows such as "Cash available to withdraw", unless one is the account's only cash."""
    cash_rows = defaultdict(list)
    for row in rows:
        if row.is_cash and row.is_counted:
            cash_rows[row.account].append(row)
    for group in cash_rows.values():
        restated = [row for row in group if _RESTATED_CASH_PATTERN.search(fold_text(row.label))]
        for row in restated[len(restated) == len(group) :]:
            row.ignore(PositionsCode.ROW_IS_RESTATED())


def _claims_total(row: Row, cash_count: int) -> bool:
    """Return whether `row` cannot be a position, so that it is a total or a question."""
    if row.is_cash:
        is_mixed = _MIXED_TOTAL_PATTERN.search(fold_text(row.label))
        is_labelled = bool(is_mixed) or (has_total_word(row.label) and cash_count > 1)
        return is_labelled and not (row.is_confirmed or is_unambiguous_ticker(row.security.symbol))
    if row.security.code or _has_ticker(row) or (row.is_confirmed and row.security.label):
        return False
    is_labelled = is_total_label(row.label) or (
        _is_incomplete(row)
        and (has_total_word(row.label) or is_total_label(row.table.grid.get_cell(row.index, 0)))
    )
    return is_labelled or not row.security.label


def _has_ticker(row: Row) -> bool:
    """Return whether the symbol of `row` cannot be a word for a total, in any language."""
    symbol = row.security.symbol
    if not symbol.isalpha():
        return is_unambiguous_ticker(symbol) and not has_total_word(symbol)
    is_short = len(symbol) < 5 and not symbol.istitle()
    return (is_short or is_known_us_symbol(Security(symbol.upper()))) and not is_total_label(symbol)


def _resembles_total(rows: Sequence[Row]) -> bool:
    """Return whether the last of `rows`, whose label is unknown, is about the sum of the others."""
    if len(rows) < 4 or rows[-1].is_cash or _has_ticker(rows[-1]) or not _is_incomplete(rows[-1]):
        return False
    *others, last = (row.position for row in rows)
    if not math.isnan(last.weight):
        return last.weight in (1, 100) and last.weight > max(other.weight for other in others)
    return 0.9 < last.value / (np.nansum([other.value for other in others]) or math.nan) < 1.3


def _is_incomplete(row: Row) -> bool:
    """Return whether `row` lacks the quantity, or else the symbol, that its table provides."""
    if row.table.has_any_role("quantity"):
        return math.isnan(row.position.quantity)
    return row.table.has_any_role("ticker") and not row.security.symbol


def _get_measures(row: Row, *, is_position: bool) -> list[float]:
    position = row.position
    value = position.value
    if is_position and math.isnan(value):
        value = position.cash_amount if row.is_cash else position.quantity * position.price
    return [value, position.base_value, position.weight, position.quantity, row.cost, 1]


def _ignore_running_totals(rows: Sequence[Row], claims: set[Row]) -> None:
    """Ignore each row that equals the sum of a run of the positions before it."""
    sums = np.zeros((2, _COUNT + 1))  # of securities and of cash
    section_starts = deque([sums], _MAX_SECTION_COUNT)
    run_starts: dict[int, tuple[object, FloatArray]] = {}
    last_row = next((row for row in reversed(rows) if row.is_counted and row.has_size), None)
    has_subtotals = any(row.is_total and row not in claims for row in rows)
    for row in rows:
        is_sized = row.is_counted and row.has_size
        min_count = _get_min_summand_count(row, row in claims, row is last_row) if is_sized else 0
        if min_count := min_count or 2 * (is_sized and row.is_cash and has_subtotals):
            starts = [0 * sums, *section_starts, *(start for _, start in run_starts.values())]
            runs = sums - np.array(starts)
            is_cash_total = row.is_cash and row not in claims
            runs = runs[:, 1] if is_cash_total else np.vstack([runs.sum(1), *runs.swapaxes(0, 1)])
            if _matches_sum(row, runs[runs[:, _COUNT] >= min_count]):
                row.ignore(PositionsCode.ROW_IS_TOTAL())
                is_named = row in claims or row.is_cash or has_total_word(row.label)
                may_be_ticker = row.security.symbol.isupper() and not _is_incomplete(row)
                is_round = _count_row_digits(row) < _MIN_UNLABELLED_DIGIT_COUNT
                if not is_named and (may_be_ticker or is_round):
                    row.reject(PositionsCode.ROW_MAY_BE_TOTAL())
        if is_sized and row.is_counted and row not in claims:
            keys = row.account, row.group, row.position.currency, row.label, _is_incomplete(row)
            for index, key in enumerate(keys):
                if index not in run_starts or run_starts[index][0] != key:
                    run_starts[index] = key, sums
            sums = sums.copy()
            sums[int(row.is_cash)] += _to_summands(row)
        elif section_starts[-1] is not sums:
            section_starts.append(sums)


def _to_summands(row: Row) -> list[float]:
    return [0 if math.isnan(size) else size for size in _get_measures(row, is_position=True)]


def _get_min_summand_count(row: Row, is_claimed: bool, is_last: bool) -> int:
    """Return how many rows `row` must sum for that to be no coincidence, or 0 if it is no total."""
    if is_claimed:
        return 1
    if not row.is_cash and _has_ticker(row):
        return 0
    if has_total_word(row.label) or (row.is_cash and re.search(r"\band\b|&", row.label)):
        return 1 if _is_precise(row) else 2
    if row.is_confirmed or row.security.code:
        return 0
    if row.is_cash:
        return 2 * _is_precise(row)
    if _is_incomplete(row) and not is_unambiguous_ticker(row.security.symbol):
        return 1 if _is_precise(row) else 2
    return (3 * is_last if row.security.symbol else 2) * _is_precise(row)


def _is_precise(row: Row) -> bool:
    return _count_row_digits(row) >= _MIN_PRECISE_DIGIT_COUNT


def _count_row_digits(row: Row) -> int:
    position = row.position
    sizes = position.value, position.base_value, position.weight
    return _count_digits(next((size for size in sizes if not math.isnan(size)), 0))


def _count_digits(number: float) -> int:
    """Return the number of significant digits in `number`, up to its second decimal."""
    return len(re.sub(r"\D", "", f"{number:.2f}").strip("0"))


def _matches_sum(row: Row, sums: FloatArray) -> bool:
    """Return whether the first measure that `row` states equals that of any of `sums`."""
    measures = _get_measures(row, is_position=False)
    measure = next(index for index, size in enumerate(measures) if not math.isnan(size))
    if row.is_confirmed:  # A security's subtotal has the total quantity too.
        sums = sums[np.isclose(sums[:, _QUANTITY], row.position.quantity)]
    return measure < _COST and _is_among(measures[measure], sums[:, measure], sums[:, _COUNT])


def _is_among(stated: float, sums: FloatArray, counts: FloatArray) -> bool:
    """Return whether `stated` is one of `sums`, allowing for the rounding of `counts` summands."""
    decimal_count = len(f"{stated:.6f}".rstrip("0").partition(".")[2])
    rounding = 0.5 * 10.0 ** -min(decimal_count, 2 if abs(stated) > 2 else 4) * (counts + 1)
    return bool((abs(sums - stated) <= np.minimum(rounding, 0.005 * abs(stated)) + 1e-9).any())


class GroupSums:
    """The sums of a file's positions, overall and by account, table, asset type and currency."""

    def __init__(self, rows: Sequence[Row]) -> None:
        groups = defaultdict[object, FloatArray](lambda: np.zeros((2, _COUNT + 1)))
        groups[None] += 0
        self._currencies = set()
        self._is_converted = False
        # A spreadsheet's sum omits the rows whose value is blank.
        self._stated_sum = float(np.nansum([row.position.value for row in rows]))
        parts_by_key = defaultdict(list)
        for row in rows:
            key = row.account, row.table, row.group, row.position.currency, row.is_cash
            parts_by_key[key].append(_get_measures(row, is_position=True))
        for (account, table, group, currency, is_cash), measures in parts_by_key.items():
            sums = np.nansum(measures, 0)
            for group_key in (None, account, table, (account, group), currency):
                groups[group_key][int(is_cash)] += sums
            self._currencies.add(get_major_currency(currency))
            self._is_converted |= bool(sums[_BASE_VALUE])
        parts = np.array(list(groups.values()))
        self._sums = np.vstack([parts.sum(1), *parts.swapaxes(0, 1)])

    @property
    def total_value(self) -> float:
        return float(self._sums[0, _VALUE])

    def contains(self, stated: float) -> bool:
        """Return whether `stated` is the total value of a group."""
        is_sum = math.isclose(stated, self._stated_sum, abs_tol=0.01)
        return stated != 0 and any(
            is_sum or _is_among(stated, self._sums[:, measure], self._sums[:, _COUNT])
            for measure in (_VALUE, _BASE_VALUE)
        )

    def matches(self, row: Row) -> bool:
        """Return whether `row` totals a group."""
        return _matches_sum(row, self._sums) or self.contains(row.position.value)

    def find_excess_row(self, totals: Sequence[Row], rows: Sequence[Row]) -> Row | None:
        """Return the row without shares by which the sum exceeds one of `totals`, if any."""
        computed, count = self.total_value, self._sums[:1, _COUNT]
        return next(
            (
                row
                for total in totals[-2:]
                for row in rows
                if _is_incomplete(row) and _is_precise(row) and not self.matches(total)
                if _is_among(total.position.value, np.array([computed - row.position.value]), count)
            ),
            None,
        )

    def describe_mismatch(
        self, stated: float, currency: str = "", measure: int = _VALUE
    ) -> Message | None:
        """Return the question about an unmatched total, or None if it cannot be checked."""
        computed = self._sums[0, measure]
        currencies = (self._currencies | {get_major_currency(currency)}) - {""}
        if measure == _VALUE and self._is_converted:
            computed = self._sums[0, _BASE_VALUE]
        elif measure == _VALUE and len(currencies) > 1:
            return None  # The file's exchange rates are unknown.
        is_estimate = _count_digits(stated) < 4 and math.isclose(stated, computed, rel_tol=0.03)
        if is_estimate or not computed:
            return None
        return PositionsCode.ROW_TOTAL_MISMATCH(stated=stated, computed=round(computed, 4))

    def reject_total(self, row: Row) -> None:
        """Mark a claimed total that matches no group as unresolved, if it can be checked."""
        measures = _get_measures(row, is_position=False)
        measure = next(index for index, size in enumerate(measures) if not math.isnan(size))
        cells = row.table.grid.get_row(row.index)
        has_label = row.security.label or row.is_cash or any(map(has_total_word, cells))
        if not has_label and not math.isnan(row.position.quantity):
            if row.position.quantity:
                row.reject(PositionsCode.ROW_NAMES_NO_SECURITY())
        elif measures[measure] and (
            reason := self.describe_mismatch(measures[measure], row.position.currency, measure)
        ):
            row.reject(reason)
