"""What a broker file says outside its tables: accounts, dates, currencies and security details."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date

import numpy as np

from stockmap.accounts.tax_status import infer_tax_status
from stockmap.broker_import.asset_class import parse_asset_class
from stockmap.broker_import.security_parser import parse_security
from stockmap.broker_import.statement import AccountText
from stockmap.model.account import TaxStatus
from stockmap.model.exchanges import infer_exchange
from stockmap.model.instruments import Security
from stockmap.tabular.currency_symbols import parse_currency, resolve_currency_sign
from stockmap.tabular.dates import is_date, read_dates
from stockmap.tabular.grid import Grid
from stockmap.tabular.headers import HOLDING_HEADINGS, propose_role
from stockmap.tabular.table_detection import Table
from stockmap.tabular.ticker_detection import has_total_word
from stockmap.utils.errors import InputError
from stockmap.utils.formatting import fold_text

_MAX_CONTEXT_ROW_COUNT = 200  # from each end of a sheet
_MAX_COLUMN_COUNT = 100
_MAX_TITLE_LENGTH = 120
ACCOUNT_ROLES = ("account", "account name", "account type")
_VAGUE_TYPE_PATTERN = re.compile(r"(?i)(individual|retirement|pension)( (stock|fund|bond)s?)?")
_MAX_NAME_LENGTH = 50  # of a title that serves as an account's name
_BASE_CURRENCY_LABEL_PATTERN = re.compile(
    r"(base|account|reporting) currency|(divisa|moneda|devise|valuta|moeda) (de |di )?base"
    r"|basiswahrung|kontowahrung|basisvaluta|기준통화|基準通貨|基础货币"
)
_ACCOUNT_NUMBER_PATTERN = re.compile(
    r"(\b(account|acct|client|konto|depot|cont[oa]|cuenta|compte|rekening)|계좌|口座|账户|帳號)"
    r"(?!.*\b(value|balance))(\D{0,40}\d[\d-]{2,}+|\W{0,3}\d++)(?![.,]\d)"
    r"|(\.\.\.|[x*]{2})\d{3}"
)
_DATE_PATTERN = re.compile(
    r"(?<!\d)\d{1,4}[-/.]\d\d?[-/.]\d{2,4}(?![\d-])|[^\W\d]{3,9}[ -]\d\d?(?:, |[ -])\d{4}(?!\d)"
    r"|\d\d?[ -][^\W\d]{3,9}[ -]\d{4}|\d{4}[年년] ?\d\d?[月월] ?\d\d?"
)
_OPENING_DATE_PATTERN = re.compile(rf"(?i:since|incep|opened).*?({_DATE_PATTERN.pattern})")
_MAX_DATE_SPREAD_DAYS = 5  # between the price dates of one statement


def get_line(grid: Grid, row: int) -> str:
    """Return the filled cells of `row` as one text."""
    return " ".join(filter(None, grid.get_row(row)))


def find_context_rows(
    grid: Grid, tables: Iterable[Table], read_tables: Iterable[Table]
) -> list[int]:
    """Return the rows of `grid` that are in no table of securities, such as its titles."""
    is_context = np.ones(len(grid), bool)
    # "Name" also starts a block of details about the account.
    tables = (item for item in tables if item.has_any_role("ticker", "isin", "quantity"))
    for table in (*tables, *read_tables):
        if table.grid is grid:
            is_context[table.rows] = False
            is_context[table.header_row] &= table.header_row < 0
    return np.flatnonzero(is_context).tolist()


def limit_rows(rows: list[int]) -> list[int]:
    """Return the first and the last of a sheet's context `rows`."""
    return sorted({*rows[:_MAX_CONTEXT_ROW_COUNT], *rows[-_MAX_CONTEXT_ROW_COUNT:]})


def is_account_title(line: str) -> bool:
    """Return whether `line` gives an account's number or type."""
    if len(line) > _MAX_TITLE_LENGTH or has_total_word(line):
        return False
    has_number = _ACCOUNT_NUMBER_PATTERN.search(fold_text(_DATE_PATTERN.sub("", line)))
    return bool(has_number) or (
        len(line.split()) < 9 and infer_tax_status([line]) is not TaxStatus.UNKNOWN
    )


def find_title_accounts(
    grid: Grid,
    context_rows: Iterable[int],
    anchor_rows: Sequence[int],
    section_rows: Iterable[int],
    *,
    is_period: bool = False,
) -> dict[int, AccountText]:
    """Return the account that starts at each of the sorted `anchor_rows`, where a title gives one.

    Args:
        grid: The sheet, whose name is a title above its first row.
        context_rows: The rows that may be titles.
        anchor_rows: The rows that the titles above them apply to.
        section_rows: Header rows whose title, whatever it says, is known to name an account.
        is_period: Whether the sheet's name gives a period, and no account.
    """
    sheet_name = "" if is_period else grid.sheet_name
    lines_by_anchor = defaultdict(list, {0: [sheet_name]})
    section_titles = {}
    section_rows = set(section_rows)
    for row in context_rows:
        anchor = bisect(anchor_rows, row)
        lines_by_anchor[anchor].append(get_line(grid, row))
        if row + 1 in section_rows and sum(map(bool, grid.get_row(row))) == 1:
            section_titles[anchor] = get_line(grid, row)
    if section_rows and sheet_name:
        section_titles[0] = sheet_name
    accounts = {}
    for anchor, lines in lines_by_anchor.items():
        titles = list(filter(is_account_title, lines))
        title = section_titles.get(anchor, "")
        if title and not (titles or parse_asset_class(title) or infer_exchange(title)):
            titles = [title]
        if titles and anchor < len(anchor_rows):
            names = [title.replace("_", " ") for title in titles if len(title) < _MAX_NAME_LENGTH]
            name = "" if any(map(_is_labelled_number, titles)) else next(reversed(names), "")
            accounts[anchor_rows[anchor]] = AccountText(name=name, context_lines=tuple(titles))
    return accounts


def _is_labelled_number(line: str) -> bool:
    match = _ACCOUNT_NUMBER_PATTERN.search(fold_text(line))
    return bool(match and match[1] and re.search(r"\d{3}", line))


def add_account_columns(table: Table) -> Table:
    """Return `table` with roles for the columns that name or classify each of its accounts."""
    sample, roles = table.select_rows(slice(_MAX_CONTEXT_ROW_COUNT)), dict(table.columns)
    numbers = sample.get_texts("account") if "account" in roles else ["-"] * len(sample.rows)
    has_numbers = any(build_account_text(cell).number for cell in set(numbers))
    is_record = table.grid.row_widths[sample.rows] > len(table.header) / 2
    for column, heading in enumerate(table.header[:_MAX_COLUMN_COUNT]):
        texts = table.grid.get_cells(sample.rows, [column]).to_pylist()
        pairs = {pair for pair in zip(numbers, texts, strict=True) if all(pair) and pair[1] != "-"}
        # Without numbers, each type is an account. A fund's name has more words than a type.
        is_typed = not re.search(r"\d", "".join(numbers)) and all(
            text.count(" ") < 2 for _, text in pairs
        )
        is_constant = len(pairs) == len(dict(pairs))
        is_taken = column in roles.values() and column != roles.get("type")
        if is_taken or not pairs or sum(map(bool, texts)) < max(0.8 * is_record.sum(), 2):
            continue  # A sparse column describes single rows, as the source of a deposit does.
        if is_constant and HOLDING_HEADINGS.get_role(heading) == "account":
            if has_numbers:
                roles.setdefault("account name", column)
            elif "account" in roles and all(build_account_text(text).number for _, text in pairs):
                roles = {"account name": roles["account"]} | roles | {"account": column}
        elif (is_constant or is_typed) and _lists_account_types(heading, texts, has_numbers):
            roles.setdefault("account type", column)
    return replace(table, columns=roles)


def _lists_account_types(heading: str, texts: Iterable[str], has_numbers: bool) -> bool:
    """Return whether `texts` are types of account, and not goals or types of asset."""
    types = set(texts) - {"", "-"}
    is_vague = all(map(_VAGUE_TYPE_PATTERN.fullmatch, types))
    return (
        propose_role(heading) not in ("remark", "ticker")
        and (not is_vague or (has_numbers and "individual" in map(str.lower, types)))
        and max(map(len, types)) < _MAX_NAME_LENGTH
        and all(infer_tax_status([text]) is not TaxStatus.UNKNOWN for text in types)
    )


def build_account_text(cell: str, name: str = "", type_text: str = "") -> AccountText:
    """Return the description of an account whose Account `cell` is a number or a name."""
    cell = re.sub("^'(?=[-=+@])", "", cell)  # escaped so that a spreadsheet sees no formula
    if re.search(r"\d{3}", cell) and (name or not re.search(r"[^\W\d]{3}|\b40[13]\D", cell)):
        return AccountText(cell, name, type_text)
    return AccountText("", name or cell, type_text)


def parse_dates(grid: Grid, texts: Sequence[str], day_first: bool | None) -> list[date | None]:
    """Parse `texts`, with None for one that is no date. Raises InputError if they are ambiguous."""
    cells = Grid.from_rows(grid.name, ([text or "-"] for text in texts))
    timestamps = read_dates(cells, np.arange(len(cells)), [0], day_first)
    return list(timestamps[:, 0].astype("datetime64[D]").tolist())


def find_column_date(table: Table, day_first: bool | None) -> date | None:
    """Return the date of the positions if a column repeats it, allowing for stale prices."""
    is_purchase = table.columns.get("date") == table.columns.get("bought")
    texts = [] if is_purchase else list(filter(None, table.get_texts("date")))[:200]
    is_as_of = len(texts) > 1 or "as of" in fold_text(" ".join(table.header))
    return _find_common_date(table.grid, texts if is_as_of else [], day_first)


def find_title_date(grid: Grid, lines: Iterable[str], day_first: bool | None) -> date | None:
    """Return the last date in the first of `lines` that has one, such as the end of a period."""
    # Neither an opening date nor a row of another table, which starts with its date, is a title.
    lines = (_OPENING_DATE_PATTERN.sub("", line) for line in lines)
    lines = (line for line in lines if not (_DATE_PATTERN.match(line) and len(line.split()) > 4))
    matches = (list(filter(is_date, _DATE_PATTERN.findall(line))) for line in lines)
    return _find_common_date(grid, next(filter(None, matches), [])[-1:], day_first)


def _find_common_date(grid: Grid, texts: Sequence[str], day_first: bool | None) -> date | None:
    try:
        days = list(filter(None, parse_dates(grid, texts, day_first))) if texts else []
    except InputError:  # An ambiguous date stays unknown.
        return None
    return max(days) if days and (max(days) - min(days)).days <= _MAX_DATE_SPREAD_DAYS else None


def iter_labelled_rows(grid: Grid, rows: Iterable[int]) -> Iterator[tuple[int, str, list[str]]]:
    """Yield each row with its folded first filled cell, and its cells with those so far blank."""
    for row in rows:
        cells = grid.get_row(row)
        # In a sectioned statement, each row starts with the section name and "Data".
        start = 2 if len(cells) > 3 and cells[1].lower() == "data" else 0
        column = next((index for index in range(start, len(cells)) if cells[index]), start)
        yield row, fold_text(cells[column]).strip(" :"), [""] * (column + 1) + cells[column + 1 :]


def find_base_currency(grid: Grid, rows: Iterable[int]) -> str:
    """Return the base currency declared in `rows`, or "" if there is none."""
    for _, label, cells in iter_labelled_rows(grid, rows):
        currency = next(filter(None, map(parse_currency, cells)), "")
        if currency and _BASE_CURRENCY_LABEL_PATTERN.fullmatch(label):
            return resolve_currency_sign(currency, ())
    return ""


def collect_security_details(tables: Iterable[Table]) -> dict[str, Security]:
    """Return the unambiguous listing of each symbol in the reference tables among `tables`."""
    by_symbol = defaultdict(set)
    for table in tables:
        if table.has_any_role("exchange") and not table.has_any_role("quantity"):
            columns = map(table.get_texts, ("ticker", "name", "isin", "exchange"))
            for symbol, name, code, exchange in zip(*columns, strict=True):
                by_symbol[symbol].add(parse_security(symbol, name, code, exchange, ""))
    return {
        symbol: items.pop() for symbol, items in by_symbol.items() if symbol and len(items) == 1
    }
