"""Parse each row of a table of positions, before its relation to the other rows is known."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from itertools import compress

import numpy as np

from stockmap.broker_import.action_words import is_fee_heading, propose_meaning
from stockmap.broker_import.asset_class import (
    classify_asset,
    is_account_type_column,
    is_cash_label,
    is_debt_code,
    parse_asset_class,
)
from stockmap.broker_import.currency_columns import (
    find_price_currency_column,
    find_value_currency,
    get_heading_currency,
    infer_row_currencies,
    parse_cell_units,
)
from stockmap.broker_import.currency_inference import PositionRow
from stockmap.broker_import.schema import SIZE_ROLES
from stockmap.broker_import.security_parser import extract_symbols, parse_security
from stockmap.broker_import.statement import AccountText
from stockmap.model.asset_class import AssetClass
from stockmap.model.instruments import Security
from stockmap.model.messages.import_codes import ImportCode
from stockmap.model.messages.message import Message
from stockmap.model.messages.positions_codes import PositionsCode
from stockmap.model.reconciliation import RowStatus
from stockmap.model.symbols import is_ticker_like
from stockmap.tabular.currency_symbols import (
    APPROXIMATE_USD_RATES,
    CURRENCY_CODE_REGEX,
    parse_currency,
)
from stockmap.tabular.dates import is_date
from stockmap.tabular.grid import quote_cell
from stockmap.tabular.numbers import FloatArray, is_missing_value, parse_number
from stockmap.tabular.table_detection import Table
from stockmap.tabular.ticker_detection import is_total_label, is_unambiguous_ticker
from stockmap.utils.formatting import fold_text

_LOT_LABEL_PATTERN = re.compile(r"(tax )?lots?\b.*\d|(long|short).term\b.{0,12}$", re.IGNORECASE)
_CURRENCY_CODE_PATTERN = re.compile(rf"(?<![A-Z])({CURRENCY_CODE_REGEX})(?![A-Z])")
_MAX_WORDS_PER_COLUMN = 6  # A row with more words on average is prose.
_UNNAMED_ACCOUNT = AccountText()
_DERIVATIVE_CLASSES = (AssetClass.OPTION, AssetClass.FUTURE)
_CLOSED_STATUSES = ("sold", "closed")
_TEXT_ROLES = ("ticker", "name", "isin", "exchange", "type", "side", "sold", "status")


@dataclass(eq=False, slots=True)
class Row:
    """A row of a table of positions, and its outcome so far.

    Attributes:
        index: Its index in the table's grid.
        label: Its symbol, or else its name or code, as written.
        group: The text of its asset type, by which a file may subtotal.
        cost: The total cost, if it is stated or follows from the stated gain.
        is_confirmed: Whether its quantity times its price gives its value.
    """

    table: Table
    index: int
    label: str
    source_text: str
    security: Security
    asset_class: AssetClass
    group: str
    position: PositionRow
    price_currency: str = ""
    unit_cost: float = math.nan
    cost: float = math.nan
    cost_currency: str = ""
    acquired: date | None = None
    account: AccountText = _UNNAMED_ACCOUNT
    status: RowStatus = RowStatus.COUNTED
    reason: Message | None = None
    is_confirmed: bool = False

    @property
    def is_counted(self) -> bool:
        return self.status is RowStatus.COUNTED

    @property
    def is_cash(self) -> bool:
        return self.asset_class is AssetClass.CASH

    @property
    def is_note(self) -> bool:
        return self.reason is not None and self.reason == PositionsCode.ROW_IS_NOTE()

    @property
    def is_total(self) -> bool:
        return self.reason is not None and self.reason == PositionsCode.ROW_IS_TOTAL()

    @property
    def has_size(self) -> bool:
        return self.position.has_size if self.is_cash else _has_security_size(self.position)

    def get_text(self, role: str) -> str:
        """Return the cell in the `role` column, or "" if there is no such column."""
        column = self.table.columns.get(role)
        return "" if column is None else self.table.grid.get_cell(self.index, column)

    def has_number(self, value: float, tolerance: float) -> bool:
        """Return whether any cell is within `tolerance` of `value`, with either decimal mark."""
        numbers = filter(None, map(parse_number, self.table.grid.get_row(self.index)))
        readings = (reading for number in numbers for reading in number[:2])
        return any(math.isclose(reading, value, abs_tol=tolerance) for reading in readings)

    def ignore(self, reason: Message) -> None:
        self.status, self.reason = RowStatus.IGNORED, reason

    def reject(self, reason: Message) -> None:
        self.status, self.reason = RowStatus.UNRESOLVED, reason


def parse_rows(
    table: Table, details_by_symbol: Mapping[str, Security], purchase_dates: list[date | None]
) -> list[Row]:
    """Return a `Row` for each of `table.rows`, with notes and unreadable rows marked.

    `details_by_symbol` holds the securities of the file's reference tables.
    """
    texts = {role: table.get_texts(role) for role in _TEXT_ROLES}
    is_short = [
        type_text.lower() == "short" or (bool(side) and propose_meaning(side).direction < 0)
        for type_text, side in zip(texts["type"], texts["side"], strict=True)
    ]
    if is_account_type_column(texts["type"]):
        texts["type"] = ["" if is_account_type_column([text]) else text for text in texts["type"]]
    numbers = {role: table.parse_numbers(role, strict=False) for role in SIZE_ROLES}
    positions = _parse_sizes(table, numbers, is_short)
    price_role = "current price" if table.has_any_role("current price") else "price"
    cost_role = "cost" if table.has_any_role("cost") else "unit cost"
    costs = table.parse_numbers("cost", strict=False)
    if not table.has_any_role(cost_role):
        costs = [row.value for row in positions] - table.parse_numbers("gain", strict=False)
    has_sizes = any(map(_has_security_size, positions))
    symbols = extract_symbols(table, texts["ticker"], texts["name"])
    unit_costs = table.parse_numbers("unit cost", strict=False)
    if table.has_any_role("bought") and is_fee_heading(table.get_heading("fee")):
        # A lot's purchase price, unlike its cost per share, leaves out its commission.
        fees = abs(table.parse_numbers("fee", strict=False))
        is_price = "cost" not in fold_text(table.get_heading("unit cost"))
        unit_costs += (
            np.nan_to_num(fees / numbers["quantity"], posinf=0) * (unit_costs > 0) * is_price
        )
    # A broker that deducts realised gains from the cost may state a negative one.
    is_long = numbers["quantity"] > 0
    for values in (costs, unit_costs):
        values[is_long & (values < 0) & (values[is_long] > 0).any()] = np.nan
    has_prices = any(price > 0 for price in [*unit_costs, *(row.price for row in positions)])
    stock_symbols = filter(is_ticker_like, compress(symbols, numbers["quantity"] > 0))
    has_upper_case_stocks = "".join(stock_symbols).isupper()
    priced_table = replace(table, columns=find_price_currency_column(table) | table.columns)
    columns = zip(
        table.rows.tolist(),
        zip(*texts.values(), strict=True),
        symbols,
        _infer_trading_currencies(table, price_role),
        positions,
        infer_row_currencies(priced_table, price_role),
        unit_costs.tolist(),
        costs.tolist(),
        _get_cost_currencies(table, cost_role),
        purchase_dates,
        strict=True,
    )
    rows = []
    for index, cells, symbol, currency, position, *fields in columns:
        ticker_cell, name, code, exchange, type_text, _, sale_date, status = cells
        if details := details_by_symbol.get(symbol):
            name, code = name or details.name, code or details.code
            exchange = exchange or details.exchange
        if math.isnan(position.quantity) and not (name or code):
            if has_upper_case_stocks and symbol.istitle() and symbol.isalpha() and len(symbol) > 3:
                name, symbol = symbol, ""  # a word such as "House"
            elif not symbol:
                name = next(filter(is_cash_label, table.grid.get_row(index)), "")  # in any column
        label = symbol or name or ("" if is_missing_value(code) else code)
        if _is_lot_label(label):
            symbol = name = ""
        security = parse_security(symbol, name, code, exchange, currency)
        text = "  ".join(filter(None, dict.fromkeys([ticker_cell, name, code, exchange])))
        row = Row(
            table, index, label, text, security, AssetClass.STOCK, type_text, position, *fields
        )
        if has_sizes or not security.symbol:  # A list of tickers holds only stocks.
            row.asset_class = _classify_row(row, symbol, name, has_prices, has_upper_case_stocks)
            _label_other_asset(row, symbol, name)
        is_empty = position.value == 0 and math.isnan(position.quantity)
        if (sale_date or status) and (is_date(sale_date) or fold_text(status) in _CLOSED_STATUSES):
            row.ignore(ImportCode.POSITION_CLOSED())
        elif fold_text(status) == "unvested":
            row.ignore(PositionsCode.ROW_IS_UNVESTED())
        elif is_empty and name and not (symbol or code or row.is_cash):
            row.ignore(PositionsCode.ROW_HAS_NO_SIZE())
        elif _is_summary_line(row) if row.has_size else _is_note(row, has_sizes):
            row.ignore(PositionsCode.ROW_IS_NOTE())
        rows.append(row)
    for role in filter(table.has_any_role, SIZE_ROLES):
        for index in np.flatnonzero(np.isnan(numbers[role])):
            _reject_unreadable_size(rows[index], role)
    return rows


def _classify_row(
    row: Row, symbol: str, name: str, has_prices: bool, has_upper_case_stocks: bool
) -> AssetClass:
    """Return the asset class that the texts of `row` state, unless its numbers contradict it."""
    position, type_text = row.position, row.group
    has_ticker = bool(row.security.symbol) and not is_debt_code(row.security.symbol)
    # A ticker with a price per share is no cash, even if its type is "Cash Equivalents".
    is_quoted = has_ticker and 0 < position.price != 1 and symbol not in APPROXIMATE_USD_RATES
    if is_quoted and type_text and parse_asset_class(type_text) is AssetClass.CASH:
        type_text = ""
    has_maturity = not is_missing_value(row.get_text("maturity"))
    asset_class = classify_asset(
        symbol, name, type_text, has_ticker=has_ticker, has_maturity=has_maturity
    )
    if asset_class is not AssetClass.STOCK:
        return asset_class
    if has_maturity and not is_missing_value(row.get_text("strike").strip("0.")):
        return AssetClass.OPTION
    if not has_ticker and is_debt_code(row.security.code):
        return AssetClass.BOND
    if is_date(row.get_text("maturity")) and re.fullmatch(r"(?=.*\d)\w{9,}", symbol):
        return AssetClass.BOND  # `symbol` is the code of an issue.
    if position.price == 1 and (symbol in APPROXIMATE_USD_RATES or is_cash_label(name)):
        return AssetClass.CASH
    if symbol in ("CASH", "USD") and "quantity" in row.table.columns:
        is_unpriced = has_prices and all(map(math.isnan, (position.price, row.unit_cost, row.cost)))
        is_cash = math.isnan(position.quantity) or position.price == 1 or is_unpriced
    else:  # Units at a price of 1 are money, whatever their label.
        is_listed = has_ticker or row.security.isins
        # A deposit may have a code, but unlike a security it has no cost and no gain.
        has_no_cost = row.table.has_any_role("cost", "gain") and math.isnan(row.cost)
        is_identified = has_ticker or type_text or (row.security.code and not has_no_cost)
        is_cash = position.price == 1 and has_upper_case_stocks and not is_identified
        # So are units that equal their value, unless that is round, as a face value is.
        is_unpriced = has_prices and not (position.price > 0 and position.price != 1)
        is_balance = position.quantity == position.value != round(position.value, 0)
        is_cash |= is_unpriced and is_balance and not is_listed
    return AssetClass.CASH if is_cash else asset_class


def _label_other_asset(row: Row, symbol: str, name: str) -> None:
    """Label cash, and a derivative that has the symbol of its underlying, which may be held too."""
    if row.is_cash:
        row.source_text = row.label = f"{symbol} {name}".strip()
        code_match = _CURRENCY_CODE_PATTERN.search(row.label)
        row.position = replace(row.position, cash_currency=code_match[0] if code_match else "")
    elif row.asset_class in _DERIVATIVE_CLASSES and row.security.symbol.isalpha():
        terms = map(row.get_text, ("maturity", "strike"))
        row.label = " ".join(filter(None, [symbol, name or row.asset_class.value, *terms]))
        row.security = Security(name=row.label, currency=row.security.currency)


def _has_security_size(position: PositionRow) -> bool:
    sizes = position.quantity, position.value, position.base_value, position.weight
    return not all(map(math.isnan, sizes))


def _is_lot_label(text: str) -> bool:
    """Return whether `text` labels a tax lot, which may have a date instead of a name."""
    if len(text) < 6 or parse_number(text):  # '035420 is a stock code, not a date's serial number
        return False
    return is_date(text) or is_date(text.split()[0]) or bool(_LOT_LABEL_PATTERN.match(text))


def _is_summary_line(row: Row) -> bool:
    """Return whether `row` is pairs of a label and an amount, which ignore the table's columns."""
    if row.security.symbol or row.security.code or row.position.price > 0 or row.position.value > 0:
        return False
    if (quantity := parse_number(row.get_text("quantity"))) and quantity.unit and not row.is_cash:
        return True  # a section's title with its total
    cells = list(filter(None, row.table.grid.get_row(row.index)))
    is_number = [bool(parse_number(cell)) for cell in cells]
    is_narrow = 4 <= len(cells) <= len(row.table.header) / 2
    return is_narrow and not row.is_cash and is_number == [False, True] * (len(cells) // 2)


def _is_note(row: Row, table_has_sizes: bool) -> bool:
    """Return whether a row without a size is a subheading, a comment or a label."""
    security = row.security
    if not security.label or row.is_cash or (is_total_label(row.label) and not security.code):
        return True
    if table_has_sizes and re.fullmatch(r"[\d,]+\.\d+", row.label):
        return True  # a line of another table, such as an exchange rate
    is_identified = security.code or is_unambiguous_ticker(security.symbol)
    if is_identified and not table_has_sizes:
        return False
    cells = list(filter(None, row.table.grid.get_row(row.index)))
    if is_identified:  # A lone long number above positions is that of their account.
        return len(cells) == 1 and bool(re.search(r"\d{7}", cells[0]))
    max_word_count = _MAX_WORDS_PER_COLUMN * max(len(row.table.header), len(row.table.columns))
    is_subheading = len(cells) == 1 and sum(map(bool, row.table.header)) > 1
    return (
        cells[0].startswith(("#", "```"))
        or len(" ".join(cells).split()) > max_word_count
        or (is_subheading and (not security.symbol or cells[0].istitle()))
        or (table_has_sizes and (not security.symbol or security.symbol.istitle()))
    )


def _reject_unreadable_size(row: Row, role: str) -> None:
    """Mark `row` as unresolved if it is a position whose `role` cell holds other text."""
    text = row.get_text(role)
    if is_missing_value(text) or parse_number(text):
        return
    has_digit = bool(re.search(r"\d", text))
    if row.is_counted and row.security.label:
        # A word such as "unavailable" in the value column is a missing value.
        is_unreadable = has_digit or role == "quantity" or not row.has_size
        is_unreadable &= not (row.is_cash and row.has_size)
    else:
        is_unreadable = row.is_note and bool(row.label and re.fullmatch(r"\W?\d[\w.,' ]*", text))
    if is_unreadable:
        row.reject(PositionsCode.ROW_NOT_A_NUMBER(text=quote_cell(text)))


def _parse_sizes(
    table: Table, numbers: Mapping[str, FloatArray], is_short: list[bool]
) -> list[PositionRow]:
    value_role = "current value" if table.has_any_role("current value") else "value"
    price_role = "current price" if table.has_any_role("current price") else "price"
    weights = numbers["weight"]
    is_percent = np.array(parse_cell_units(table, "weight")) == "%"
    if is_percent.any():  # Only some weights may have a percent sign.
        are_all_percent = (abs(weights[~is_percent]) > 1).any()
        weights = np.where(is_percent | are_all_percent, weights / 100, weights)
    quantities = numbers["quantity"]

    def apply_sign(amounts: FloatArray) -> list[float]:
        return list(np.where(is_short | (quantities < 0), -abs(amounts), amounts).tolist())

    columns = (
        apply_sign(quantities),
        table.parse_numbers(price_role, strict=False).tolist(),
        apply_sign(numbers[value_role]),
        apply_sign(numbers["base value"]),
        apply_sign(weights),
        infer_row_currencies(table, value_role if table.has_any_role(value_role) else price_role),
        [find_value_currency(table, value_role, numbers[value_role])] * len(table.rows),
        table.parse_numbers("rate", strict=False).tolist(),
    )
    return [PositionRow("", *fields) for fields in zip(*columns, strict=True)]


def _get_cost_currencies(table: Table, role: str) -> list[str]:
    """Return the unambiguous currency in each cell or the heading of the `role` column, or ""."""
    heading_currency = get_heading_currency(table, role)
    cells = zip(table.get_texts("cost currency"), parse_cell_units(table, role), strict=True)
    codes = (parse_currency(text or unit) or heading_currency for text, unit in cells)
    return [code if len(code) == 3 else "" for code in codes]


def _infer_trading_currencies(table: Table, price_role: str) -> list[str]:
    """Return each row's trading currency, or "" if the stated one may be the account's."""
    currency_column = find_price_currency_column(table)
    table = replace(table, columns=table.columns | currency_column)
    if "trading currency" in table.columns or not table.has_any_role(price_role):
        codes = list(map(parse_currency, table.get_texts("currency")))
    else:
        codes = infer_row_currencies(table, price_role)
    codes = [code if len(code) == 3 else "" for code in codes]
    is_reliable = any(table.header) and (
        currency_column
        or table.has_any_role(price_role)
        or len(set(codes) - {""}) > 1
        or "USD" in codes
    )
    return codes if is_reliable else [""] * len(codes)
