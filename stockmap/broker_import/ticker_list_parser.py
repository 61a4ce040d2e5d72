"""Parse tickers without a header: typed, pasted, or saved as a plain list."""

import math
import re
import unicodedata
from dataclasses import replace
from itertools import compress, pairwise

import numpy as np

from stockmap.broker_import.schema import SIZE_ROLES
from stockmap.model.instruments import ISIN_PATTERN
from stockmap.model.messages.import_codes import ImportCode
from stockmap.model.messages.message import Message
from stockmap.model.symbols import get_exchange_suffix, is_ticker_like
from stockmap.tabular.currency_symbols import APPROXIMATE_USD_RATES, CURRENCY_SIGN_REGEX
from stockmap.tabular.grid import Grid, quote_cell
from stockmap.tabular.headers import HOLDING_HEADINGS
from stockmap.tabular.myriads import MYRIAD_REGEX, expand_myriads
from stockmap.tabular.numbers import is_missing_value, parse_number
from stockmap.tabular.table_detection import Table
from stockmap.tabular.ticker_detection import (
    is_generic_word,
    is_natural_word,
    is_total_label,
    is_unambiguous_ticker,
    restore_leading_zeros,
)
from stockmap.utils.errors import ColumnDetectionError
from stockmap.utils.formatting import join_truncated
from stockmap.utils.translation import tr

_TOKEN_PATTERN = re.compile(
    r"[^\s,;]{1,20} [A-Z]{2} (?i:equity)\b"  # a Bloomberg ticker, as in "VOD LN Equity"
    r"|(?i:\b(?:BRK|BF) [AB])(?![^\s,;])"
    # A comma after a space and digits belongs to the number.
    r"|(?<=[ \t;])-?[$€£¥₩₹]?\d{1,3}(?:\.\d{3})*(?:,\d{1,3})+(?:\.\d+)?(?!\w)(?: ?[%€$£](?!\w))?"
    r"|[\d.]{1,20} [%€£]"
    r"|[^\s,;|、]+"
)
_COMPANY_SUFFIXES = ("INC", "CORP", "LTD", "PLC", "ETF", "CORPORATION", "COMPANY", "GROUP", "TRUST")
_CASH_WORD_PATTERN = re.compile(r"\b(현금|예수금|現金|預か?り金|Bargeld|Guthaben)(?![^\W\d]):?")
_QUANTITY_LABEL_PATTERN = re.compile("수량|数量")
_LABELLED_QUANTITY_PATTERN = re.compile(r"(?:수량|数量):? *(\d(?:[\d.,]*\d)?[만万]?)[주株]?")
_BULLET_PATTERN = re.compile(r"^\s*([-*•]|\d{1,3}[.)])\s+")


def parse_headerless_table(grid: Grid) -> tuple[Table, list[Message]]:
    """Return `grid` as a table of tickers and optional amounts, with any warnings."""
    notes: list[Message] = []
    table = _parse_as_columns(grid)
    if table is None:
        table, notes = _parse_as_tokens(grid)
    if table.has_any_role("weight") and not _has_plausible_weights(table):
        notes.append(ImportCode.NUMBERS_AS_WEIGHTS())
    return table, notes


def _parse_as_columns(grid: Grid) -> Table | None:
    """Parse spreadsheet cells with a ticker column and a name column, or return None."""
    rows = [row for row in range(len(grid)) if not grid.get_cell(row, 0).startswith(("#", "```"))]
    if grid.separator == " " or not 1 < grid.width < 30 or len(set(grid.row_widths[rows])) != 1:
        return None
    columns = [grid.get_cells(rows, [column]).to_pylist() for column in range(grid.width)]
    ticker_columns = [
        column for column, cells in enumerate(columns) if all(map(is_unambiguous_ticker, cells))
    ]
    # Prefer the column with the most distinct values, over a series code such as EQ.
    ticker_columns.sort(key=lambda column: -len(set(columns[column])))
    name_columns = [
        column
        for column, cells in enumerate(columns)
        if 2 * sum(map(_is_company_name, cells)) >= len(cells)
    ]
    if not ticker_columns or not name_columns or (len(rows) == 1 and grid.separator == ","):
        return None
    roles = {"ticker": ticker_columns[0], "name": name_columns[0]}
    isin_columns = [
        column for column, cells in enumerate(columns) if all(map(ISIN_PATTERN.fullmatch, cells))
    ]
    if isin_columns:
        roles["isin"] = isin_columns[0]
    # A column of row numbers (1, 2, 3, ...) does not hold amounts.
    numeric_columns = [
        column
        for column, cells in enumerate(columns)
        if column != ticker_columns[0]
        and all(parse_number(cell) or is_missing_value(cell) for cell in cells)
        if any(map(parse_number, cells)) and cells != [str(n + 1) for n in range(len(cells))]
    ]
    if len(numeric_columns) > 1:
        raise _make_ambiguous_columns_error(grid)
    if numeric_columns:
        roles[_infer_amount_role(columns[numeric_columns[0]])] = numeric_columns[0]
    return Table(grid, [], roles, np.array(rows))


def _is_company_name(cell: str) -> bool:
    if not re.search(r"[^\W\d]{2}", cell) or parse_number(cell) or "#" in cell:
        return False
    tokens = cell.split()
    has_only_tickers = all(
        parse_number(token) or (is_ticker_like(token) and not is_natural_word(token))
        for token in tokens
    )
    return (
        cell.istitle() or not has_only_tickers or not set(tokens[1:]).isdisjoint(_COMPANY_SUFFIXES)
    )


def _parse_as_tokens(grid: Grid) -> tuple[Table, list[Message]]:
    lines = []
    line_numbers = []  # of each token
    invalid_texts = []
    for row in range(len(grid)):
        line = _tokenize_row(grid, row)
        # Reject a title or sentence as a whole, because its short words look like tickers.
        may_be_prose = sum(map(str.isalpha, line)) > 1 and not any(map(is_unambiguous_ticker, line))
        if may_be_prose and (any(map(is_natural_word, line)) or _is_sentence(line)):
            invalid_texts.append(" ".join(line))
        elif line and not is_total_label(line[0]):
            lines.append(_strip_company_name(line, is_multiline=len(grid) > 1))
            line_numbers += [grid.line_numbers[row]] * len(lines[-1])
    tokens = [token for line in lines for token in line]
    # Remove each "shares" token, recording the resulting index of the number before it.
    marker_indices = [
        index
        for index, token in enumerate(tokens)
        if token == "shares" and parse_number(tokens[index - 1])
    ]
    quantity_indices = {
        index - 1 - removed_count for removed_count, index in enumerate(marker_indices)
    }
    for index in reversed(marker_indices):
        del tokens[index], line_numbers[index]
    # Codes such as 5930 660 are paired only if the line structure indicates it.
    may_pair = (
        quantity_indices
        or all(len(line) == 2 for line in lines)
        or not all(map(str.isdecimal, tokens))
    )
    pairs = _pair_tickers_with_amounts(tokens, bool(quantity_indices)) if may_pair else []
    if not pairs:
        _reject_unpaired_sizes(grid, lines, [tokens[index] for index in sorted(quantity_indices)])
        tokens = restore_leading_zeros(tokens)
    tickers = list(filter(_is_ticker, tokens))
    if not pairs:
        non_tickers = [token for token in tokens if not _is_ticker(token)]
        if amount := next(filter(parse_number, non_tickers), None):
            raise grid.make_error(
                tr(
                    "{amount} is not a ticker. If it is a weight, give every ticker one.",
                    amount=quote_cell(amount),
                )
            )
        invalid_texts += non_tickers
        if len(tickers) < max(1, len(invalid_texts)):
            cause = (
                tr("these are not tickers: {texts}.", texts=join_truncated(invalid_texts))
                if invalid_texts
                else tr("it has no tickers.")
            )
            raise grid.make_error(cause)
    notes = [ImportCode.INVALID_TICKERS(names=invalid_texts)] if invalid_texts else []
    default_role = (
        "quantity" if quantity_indices else _infer_amount_role([size for _, size in pairs])
    )
    row_roles = [
        "quantity"
        if 2 * row + 1 in quantity_indices
        else _infer_role_from_unit(size) or default_role
        for row, (_, size) in enumerate(pairs)
    ]
    roles = list(dict.fromkeys(row_roles))
    rows = [
        [ticker, *(size if role == row_role else "" for role in roles)]
        for (ticker, size), row_role in zip(pairs, row_roles, strict=True)
    ]
    cells = Grid.from_rows(grid.name, rows or [[token] for token in tickers], grid.separator)
    row_lines = line_numbers[::2] if pairs else compress(line_numbers, map(_is_ticker, tokens))
    cells = replace(cells, line_numbers=np.array([*row_lines]), sheet_name=grid.sheet_name)
    columns = {role: column for column, role in enumerate(["ticker", *roles])}
    return Table(cells, [], columns, np.arange(len(cells))), notes


def _reject_unpaired_sizes(grid: Grid, lines: list[list[str]], quantities: list[str]) -> None:
    """Raise for sizes or account numbers that could be sent to Yahoo as numeric Asian tickers."""
    roles = {
        HOLDING_HEADINGS.get_role(cell)
        for cell in grid.get_row(0)
        if not is_unambiguous_ticker(cell)
    }
    has_size_heading = bool(roles & {*SIZE_ROLES, "account"})
    # The rows of a table have equal lengths, and end in numbers below any header.
    is_table = (
        len(grid) > 1 and len(set(grid.row_widths)) == 1 and not grid.get_cell(0, 0).isdecimal()
    )
    is_table &= grid.width > 2 and all(
        parse_number(token) for line in lines[1:] for token in line[-2:]
    )
    ends_in_number = [bool(parse_number(line[-1])) for line in lines]
    is_table |= sum(_has_several_numbers(line) for line in lines) > max(len(lines) / 2, 1)
    if any(ends_in_number) and (has_size_heading or is_table):
        raise _make_ambiguous_columns_error(grid)
    text_lines = [line for line in lines if len(line) > 1 and all(map(str.isalpha, line[:-1]))]
    has_size_column = len(text_lines) == len(lines) and all(ends_in_number)
    last_tokens = [
        line[-1] for line in text_lines if len(lines) > 1 and (has_size_column or len(line) == 2)
    ]
    sizes = [*quantities, *(token for token in last_tokens if token[0] in "123456789")]
    if size := next(filter(parse_number, sizes), None):
        raise grid.make_error(
            tr("{size} is a size. Give every ticker one, or none.", size=quote_cell(size))
        )


def _has_several_numbers(line: list[str]) -> bool:
    """Return whether `line` has two numbers, of which one cannot be a ticker."""
    numbers = list(filter(parse_number, line))
    return len(numbers) > 1 and not all(map(_is_ticker, numbers))


def _make_ambiguous_columns_error(grid: Grid) -> ColumnDetectionError:
    return ColumnDetectionError(
        tr(
            "{file_name}: it is not clear what its columns of numbers are. Say what each "
            "column holds, or add a header, as in ticker,shares.",
            file_name=grid.name,
        )
    )


def _is_ticker(token: str) -> bool:
    return (
        is_ticker_like(token)
        and not is_natural_word(token)
        and not (len(token) > 5 and is_generic_word(token))
    )


def _tokenize_row(grid: Grid, row: int) -> list[str]:
    cells = grid.get_row(row)
    if len(cells) == 1 and cells[0].isascii() and cells[0].isalpha() and cells[0].isupper():
        return cells  # a fast path for large lists
    # TradingView saves one line, in which ### starts the name of a section.
    cells = [cell for cell in cells if not re.match("###[^# ]", cell)]
    if any(grid.separator in cell for cell in cells):
        line = "\t".join(cells)
    else:
        line = grid.separator.join(cells)
    line = re.sub(r"(#|//|```).*", "", unicodedata.normalize("NFKC", line))
    line = _normalize_words(line)
    if len(grid) > 1 and re.fullmatch("[A-Z]{2,5} [AB]", line):  # a share class, as in VOLV B
        return [line]
    line = re.sub(r"\b(\w+): +(?=[A-Za-z])", _replace_colon_prefix, line)
    line = line.rstrip(". ") if " " in line.strip() else line  # the end of a sentence
    line = re.sub(
        rf"[:=] ?(?=(?:{CURRENCY_SIGN_REGEX})?[\d.,]+ ?%|\d{{1,3}}\b|[$€£])|: | - ", " ", line
    )
    tokens = (
        token.strip("\"'“”‘’[]()= ")
        for token in _TOKEN_PATTERN.findall(_BULLET_PATTERN.sub("", line))
    )
    return _join_currency_codes([token for token in tokens if token and token not in ("and", "&")])


def _normalize_words(line: str) -> str:
    """Rewrite Korean, Japanese and German sizes in English, whichever language is active."""
    line = _CASH_WORD_PATTERN.sub("Cash ", line)
    # "7203 数量 100" is 100 shares of 7203. The labels are suffixes if any lacks a number after it.
    rewritten_line = _LABELLED_QUANTITY_PATTERN.sub(r" \1株", line)
    if not _QUANTITY_LABEL_PATTERN.search(rewritten_line):
        line = rewritten_line
    line = re.sub(rf"(?<![\w.,])(?=\d){MYRIAD_REGEX}(?=[원円주株])", expand_myriads, line)
    line = re.sub(r"(?<=\d) ?([원円])", lambda match: " KRW" if match[1] == "원" else " JPY", line)
    # Before a German unit, "1.500" is grouped. A value has no third decimal in any language.
    line = re.sub(
        r"(?<![\d.,])[1-9]\d{0,2}(\.\d{3})+(?= ?(Stück|Stk|[€$£]|EUR|CHF|USD)(?![\w]))",
        lambda match: match[0].replace(".", ""),
        line,
    )
    line = re.sub(r",(\d+)(?= ?(Stück|Stk)\b)", r".\g<1>000", line)  # too long for a group
    return re.sub(r"(?<=\d) ?(주|株|수량|数量|Stück|Stk|Shares)\b\.?", " shares", line)


def _join_currency_codes(line: list[str]) -> list[str]:
    """Join "5000 USD" into one token, unless a number follows: USD and NOK are also tickers."""
    if len(line) == 3 and line[1] in APPROXIMATE_USD_RATES and not re.match(r"0\d|\d*$", line[0]):
        # Reorder "AAPL USD 5000" to "AAPL 5000 USD".
        line = [line[0], line[2], line[1]] if parse_number(line[2]) else line
    tokens: list[str] = []
    for token, next_token in pairwise([*line, ""]):
        amount = len(tokens) > 1 and not re.match(r"0\d", tokens[-1]) and parse_number(tokens[-1])
        if (
            amount
            and not amount.unit
            and token in APPROXIMATE_USD_RATES
            and not parse_number(next_token)
        ):
            tokens[-1] += f" {token}"
        else:
            tokens.append(token)
    return tokens


def _replace_colon_prefix(match: re.Match[str]) -> str:
    """Keep an exchange or ticker prefix, and drop a heading, as in "Tech: AAPL"."""
    if get_exchange_suffix(match[1]) is not None:
        return f"{match[1]}:"
    return f"{match[1]} " if is_unambiguous_ticker(match[1]) else ""


def _is_sentence(line: list[str]) -> bool:
    return line[0].istitle() and any(word.islower() for word in line[1:])


def _strip_company_name(line: list[str], is_multiline: bool) -> list[str]:
    """Remove the company name from a line such as "AAPL Apple Inc. 30%"."""
    amount_tokens = list(filter(parse_number, line[1:][-1:]))
    name_tokens = line[1 : len(line) - len(amount_tokens)]
    if not 0 < len(name_tokens) < 8 or not is_unambiguous_ticker(line[0]):
        return line
    is_title_case = name_tokens[0].istitle() and not any(map(is_unambiguous_ticker, name_tokens))
    has_company_suffix = name_tokens[-1].upper().rstrip(".") in _COMPANY_SUFFIXES
    indicator_count = [is_title_case, has_company_suffix, is_multiline].count(True)
    return [line[0], *amount_tokens] if indicator_count >= 2 else line


def _pair_tickers_with_amounts(tokens: list[str], has_quantities: bool) -> list[tuple[str, str]]:
    """Pair alternating tickers and amounts. 7203 could be either, unless `has_quantities`."""
    if len(tokens) % 2 or not tokens:
        return []
    for tickers, amounts in ((tokens[::2], tokens[1::2]), (tokens[1::2], tokens[::2])):
        if not all(parse_number(token) and not re.match(r"0\d", token) for token in amounts):
            continue
        if not all(is_ticker_like(token) or token.isdecimal() for token in tickers):
            continue
        clearly_paired = len(amounts) > 1 and tickers[0] == tokens[0]
        is_ambiguous = not has_quantities and (tickers[0].isdecimal() or not clearly_paired)
        if is_ambiguous and all(map(is_ticker_like, amounts)):
            continue
        return list(zip(tickers, amounts, strict=True))
    return []


def _infer_amount_role(amounts: list[str]) -> str:
    return "value" if "value" in map(_infer_role_from_unit, amounts) else "weight"


def _infer_role_from_unit(amount: str) -> str:
    number = parse_number(amount)
    if not number or not number.unit:
        return ""
    return "weight" if number.unit == "%" else "value"


def _has_plausible_weights(table: Table) -> bool:
    total = sum(table.parse_numbers("weight").tolist())
    is_normalized = any(math.isclose(total, expected, rel_tol=0.02) for expected in (1, 100))
    return is_normalized or any("%" in text for text in table.get_texts("weight"))
