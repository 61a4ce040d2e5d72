"""Choose which of a file's tables list positions, and the account of each row."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from itertools import combinations
from typing import NamedTuple

from stockmap.accounts.periods import is_period_name
from stockmap.accounts.tax_status import infer_tax_status
from stockmap.broker_import.action_words import propose_meaning
from stockmap.broker_import.column_evidence import ColumnKind, profile_columns
from stockmap.broker_import.context import ACCOUNT_ROLES, build_account_text, find_title_accounts
from stockmap.broker_import.positions.columns import PositionsTable
from stockmap.broker_import.positions.lots import replace_summary
from stockmap.broker_import.positions.rows import Row
from stockmap.broker_import.schema import SIZE_ROLES, NoHoldingsError
from stockmap.broker_import.statement import AccountText
from stockmap.model.account import TaxStatus
from stockmap.model.messages.import_codes import ImportCode
from stockmap.model.messages.message import Message
from stockmap.model.messages.positions_codes import PositionsCode
from stockmap.tabular.currency_symbols import CURRENCY_CODE_REGEX
from stockmap.tabular.grid import Grid
from stockmap.tabular.headers import propose_role
from stockmap.tabular.numbers import is_missing_value
from stockmap.tabular.table_detection import Table, is_section_header
from stockmap.utils.errors import ColumnDetectionError
from stockmap.utils.translation import tr

_PRICE_TOLERANCE = 2e-3  # relative, between the current prices of one security's rows
_COMBINED_ACCOUNT_PATTERN = re.compile("all( accounts)?|combined|consolidated|total", re.IGNORECASE)
_CURRENCY_PART_PATTERN = re.compile(rf"(?:{CURRENCY_CODE_REGEX}) Holdings")
_VALUE_ROLES = ("current value", "value", "base value", "weight")


class Section(NamedTuple):
    """The rows between one header and the next, and the date of their prices if it is stated."""

    rows: list[Row]
    date: date | None

    @property
    def table(self) -> Table:
        return self.rows[0].table


def lists_positions(table: Table) -> bool:
    """Distinguish positions from gains or dividends, which also have securities and quantities."""
    roles = {*map(propose_role, table.header)}
    if roles & {"current value", "current price", "weight"}:
        return True
    is_sized = table.has_any_role("quantity", "base value")
    date_count = sum(profile.kind is ColumnKind.DATE for profile in profile_columns(table))
    # Closed lots have two dates. A dividend has one, and multiplies out like a value.
    is_income = any(propose_meaning(heading).is_income for heading in table.header)
    is_paid = (is_income or "current price" in table.columns) and "bought" not in table.columns
    has_events = date_count > 1 - is_paid and "maturity" not in table.columns
    return is_sized and not (has_events or roles & {"amount", "date", "fee", "sold"})


def select_tables(candidates: Sequence[PositionsTable]) -> list[PositionsTable]:
    """Return the table most likely to list the positions, and each that may list more of them."""
    best = max(candidates, key=lambda candidate: _score_table(candidate.table))

    best_shares = _list_shares(best.table)

    def is_selected(candidate: PositionsTable) -> bool:
        table = candidate.table
        if is_section_header(table.header):
            return table.header[0] == best.table.header[0]
        if table.header == best.table.header:
            return True
        if propose_role(table.get_heading("current price")) == "sold price":
            return False
        if table.has_any_role("ticker", "isin") and "date" not in table.columns and candidate.error:
            return True  # It must not be dropped only because its columns are unclear.
        # Names with values but no shares may be those of sectors or accounts.
        is_identified = table.has_any_role("ticker", "isin", "quantity")
        is_sized = table.has_any_role(*SIZE_ROLES) and "sold" not in table.columns
        # The same shares without their values are those of dividends or loans.
        is_repeated = set() < _list_shares(table) < best_shares
        is_repeated &= not table.has_any_role(*_VALUE_ROLES)
        return is_identified and is_sized and lists_positions(table) and not is_repeated

    selected = list(filter(is_selected, candidates))
    sheets = {
        item.table.grid.sheet_name for item in candidates if item.table.has_any_role(*SIZE_ROLES)
    }
    if others := sorted(sheets - {item.table.grid.sheet_name for item in selected}):
        best.notes.append(PositionsCode.SHEETS_NOT_READ(sheets=others))
    return selected


def _list_shares(table: Table) -> set[tuple[str, str]]:
    labels = table.get_texts("ticker" if table.has_any_role("ticker") else "name")
    return {pair for pair in zip(labels, table.get_texts("quantity"), strict=True) if all(pair)}


def _score_table(table: Table) -> tuple[bool, ...]:
    return (
        table.has_any_role(*SIZE_ROLES) and lists_positions(table),
        table.has_any_role("ticker", "isin"),
        table.has_any_role(*_VALUE_ROLES),
        table.has_any_role("quantity"),
        table.has_any_role("current price"),
    )


def assign_accounts(sections: Sequence[Section], context_rows: Mapping[Grid, list[int]]) -> None:
    """Set each row's account from its cells, or else from the last title or row above it."""
    anchors = defaultdict[Grid, list[int]](list)
    header_rows = defaultdict[Grid, list[int]](list)
    for section in sections:
        grid = section.table.grid
        anchors[grid] += [row.index for row in section.rows if not row.is_note]
        header_rows[grid] += [section.rows[0].index - 1] * ("account" not in section.table.columns)

    is_period = _are_period_sheets(sections)

    def find_titles(uses_every_title: bool) -> dict[Grid, dict[int, AccountText]]:
        return {
            grid: find_title_accounts(
                grid, rows, anchors[grid], header_rows[grid] * uses_every_title, is_period=is_period
            )
            for grid, rows in context_rows.items()
        }

    titles = find_titles(uses_every_title=False)
    # Once one section is an account, or two hold one security, every section's title names one.
    if len(sections) > 1 and (any(titles.values()) or _are_parallel(sections)):
        titles = find_titles(uses_every_title=True)
    account = AccountText()
    types_by_account: dict[tuple[str, str], str] = {}
    tables = {section.table for section in sections}
    cells_by_table = {table: _get_account_cells(table) for table in tables}
    for row in (row for section in sections for row in section.rows):
        number, name, type_text = cells_by_table[row.table][row.index]
        if (number or name or type_text) and not row.is_note and row.label:
            type_text = type_text or types_by_account.get((number, name), "")
            types_by_account[number, name] = type_text
            account = build_account_text(number, name, type_text)
        else:
            account = titles[row.table.grid].get(row.index, account)
        row.account = account


def _are_period_sheets(sections: Sequence[Section]) -> bool:
    """Return whether `sections` are statements on sheets such as "May" and "June"."""
    tables = {section.table for section in sections}
    names = {table.grid.sheet_name for table in tables}
    has_lots = any(table.has_any_role("bought") for table in tables)  # of each year's purchases
    return len(names) > 1 and all(map(is_period_name, names)) and not has_lots


def _get_account_cells(table: Table) -> dict[int, tuple[str, ...]]:
    """Return the account's number, name and type in each row of `table`."""
    numbers, names, types = (
        ["" if is_missing_value(text) else text for text in table.get_texts(role)]
        for role in ACCOUNT_ROLES
    )
    # The parts of one account in each currency, such as "CAD Holdings".
    numbers = ["" if _CURRENCY_PART_PATTERN.fullmatch(text) else text for text in numbers]
    if infer_tax_status(set(types)) is TaxStatus.UNKNOWN:  # as for Cash and Margin
        types = [""] * len(types)
    return dict(zip(table.rows.tolist(), zip(numbers, names, types, strict=True), strict=True))


def _are_parallel(sections: Sequence[Section]) -> bool:
    """Return whether two sections with one header share a security and can be of the same date."""
    items = [(section, _index_holdings(section.rows)) for section in sections[:50]]
    return any(
        (first.table.header, first.date) == (second.table.header, second.date)
        and first_holdings.keys() & second_holdings.keys()
        and not _is_other_version(first_holdings, second_holdings)
        for (first, first_holdings), (second, second_holdings) in combinations(items, 2)
    )


def _index_holdings(rows: Sequence[Row]) -> dict[str, list[Row]]:
    holdings = defaultdict(list)
    for row in rows:
        if row.is_counted and row.security.label and not row.is_cash and row.has_size:
            holdings[row.label].append(row)
    return holdings


def _get_unit_value(row: Row) -> float:
    position = row.position
    is_current = row.table.has_any_role("current price") and position.price > 0
    return position.price if is_current else position.value / (position.quantity or math.nan)


def _is_other_version(first: Mapping[str, list[Row]], second: Mapping[str, list[Row]]) -> bool:
    """Return whether two tables' prices differ or, without prices, most of their holdings agree."""
    shared = first.keys() & second.keys()
    ratios = [
        _get_unit_value(first[label][0]) / (_get_unit_value(second[label][0]) or math.nan)
        for label in shared
    ]
    if differences := [abs(ratio - 1) > _PRICE_TOLERANCE for ratio in ratios if ratio > 0]:
        return 2 * sum(differences) > len(differences)
    return 2 * len(shared) > max(len(first), len(second))


def ignore_restated_sections(sections: Sequence[Section]) -> list[Message]:
    """Ignore the sections that repeat an account's holdings, and return the notes about them.

    Of several versions the latest is kept, and of a summary and its lots, the lots.
    """
    kept = defaultdict[AccountText, dict[str, list[Row]]](dict)
    sections = sorted(sections, key=lambda section: "bought" in section.table.columns)
    sections.sort(key=lambda section: section.date or date.min, reverse=True)
    latest = sections[0]
    skipped_sheets = []
    for section in sections:
        rows_by_account = defaultdict(list)
        for row in section.rows:
            rows_by_account[row.account].append(row)
        for account, rows in rows_by_account.items():
            known, holdings = kept[account], _index_holdings(rows)
            if not (shared := [label for label in holdings if label in known]):
                known |= holdings
                continue
            table, known_table = section.table, known[shared[0]][0].table
            is_period = section.date == latest.date and _are_period_sheets([section, latest])
            is_equal = all(_have_equal_size(known[label], holdings[label]) for label in shared)
            is_other_version = (
                is_period or _is_other_version(known, holdings) or _has_other_date(section, latest)
            )
            is_copy = known.keys() == holdings.keys() and not is_other_version
            if is_equal and "bought" in table.columns.keys() - known_table.columns.keys():
                for label in shared:
                    _replace_by_lots(known[label], holdings[label])
            elif is_equal and (is_copy or table.header != known_table.header):
                repeated = [row for label in shared for row in holdings.pop(label)]
                for row in repeated if holdings else rows:
                    row.ignore(PositionsCode.ROW_IS_RESTATED())
            elif is_other_version:
                if is_period or (table.grid, section.date) == (latest.table.grid, latest.date):
                    raise ColumnDetectionError(
                        tr(
                            "{file_name} lists {label} in two tables, which may be two "
                            "accounts or two dates. Title each with its account, or keep only"
                            " one.",
                            file_name=table.grid.name,
                            label=shared[0],
                        )
                    )
                skipped_sheets.append(table.grid.sheet_name)
                for row in rows:
                    row.ignore(PositionsCode.TABLE_OF_OTHER_DATE())
                continue
            known |= holdings
    sheet = latest.table.grid.sheet_name
    others = [name for name in dict.fromkeys(skipped_sheets) if name != sheet]
    return [ImportCode.OTHER_SHEETS_IGNORED(sheet=sheet, others=others)] if others else []


def ignore_combined_accounts(rows: Sequence[Row]) -> None:
    """Ignore each row of a summary that sums the other accounts' rows.

    A summary has a name such as "All accounts". Otherwise it has no number or type, and has the
    sum of every holding of several accounts.
    """
    rows_by_account = defaultdict[AccountText, list[Row]](list)
    for row in rows:
        rows_by_account[row.account] += [row] * (row.is_counted and row.has_size)
    if len(rows_by_account) < 2:
        return
    largest = max(rows_by_account, key=lambda key: len(_index_holdings(rows_by_account[key])))
    for account, combined in rows_by_account.items():
        is_named = _COMBINED_ACCOUNT_PATTERN.fullmatch(account.name)
        is_typed = infer_tax_status([account.type_text, account.name]) is not TaxStatus.UNKNOWN
        if not (is_named or (account == largest and not (account.number or is_typed))):
            continue
        parts = defaultdict[str, list[Row]](list)
        for row in rows:
            parts[row.label] += [row] * (row.is_counted and row.account != account)
        sums = {
            row
            for row in combined
            if parts[row.label] and _have_equal_size([row], parts[row.label])
        }
        sources = {part.account for row in sums for part in parts[row.label]}
        is_complete = all(row in sums or row.is_cash for row in combined) and len(sources) > 1
        labels = {row.label for items in parts.values() for row in items if not row.is_cash}
        is_complete &= labels <= {row.label for row in sums}
        for row in sums if is_named or is_complete else ():
            row.ignore(PositionsCode.ROW_IS_RESTATED())


def _has_other_date(section: Section, latest: Section) -> bool:
    return bool(section.date and latest.date and (latest.date - section.date).days > 5)


def _have_equal_size(first: Sequence[Row], second: Sequence[Row]) -> bool:
    for measure in ("quantity", "value", "weight"):
        sums = [sum(getattr(row.position, measure) for row in rows) for rows in (first, second)]
        if not math.isnan(sum(sums)):
            return math.isclose(*sums, rel_tol=1e-5)
    return True  # Sizes of different kinds cannot be added either.


def _replace_by_lots(summaries: Sequence[Row], lots: Sequence[Row]) -> None:
    if len(summaries) == 1 and not any(math.isnan(lot.position.quantity) for lot in lots):
        replace_summary(summaries[0], lots)
    for summary in summaries:
        summary.ignore(PositionsCode.ROW_IS_LOT_SUMMARY())


def reject_time_series(rows: Sequence[Row]) -> None:
    """Raise if a security repeats across dates, unless equal prices show the rows to be lots."""
    table = rows[0].table
    if "date" not in table.columns or table.columns.get("bought", -1) not in (
        -1,
        table.columns["date"],
    ):
        return
    first_rows: dict[object, tuple[Row, str]] = {}
    for row, text in zip(rows, table.get_texts("date"), strict=True):
        day = text.replace("T", " ").split(" ")[0] if ":" in text else text
        if not (row.is_counted and day and row.label):
            continue
        first, first_day = first_rows.setdefault((row.account, row.label), (row, day))
        if day == first_day:
            continue
        if not table.has_any_role(*SIZE_ROLES):
            raise NoHoldingsError(
                tr("{file_name} holds prices, not a portfolio.", file_name=table.grid.name)
            )
        if not math.isclose(*map(_get_unit_value, (first, row)), rel_tol=_PRICE_TOLERANCE):
            raise ColumnDetectionError(
                tr(
                    "{file_name} lists past positions on several dates, not what is held now."
                    " Keep the latest date's rows or, if they are trades, say which column "
                    "tells buy from sell.",
                    file_name=table.grid.name,
                )
            )
