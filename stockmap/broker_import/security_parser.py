"""Parse a security from the symbol, name and code cells of a row."""

import re

from stockmap.model.exchanges import infer_exchange
from stockmap.model.instruments import ISIN_PATTERN, Security, is_security_code, to_isins
from stockmap.model.symbols import has_exchange_qualifier, is_ticker_like
from stockmap.tabular.currency_symbols import CURRENCY_CODE_REGEX, parse_currency
from stockmap.tabular.numbers import is_missing_value
from stockmap.tabular.table_detection import Table
from stockmap.tabular.ticker_detection import (
    LEADING_CODE_PATTERN,
    extract_bracketed_ticker,
    is_natural_word,
    is_unambiguous_ticker,
    restore_leading_zeros,
)

# A four-character Japanese stock code after a non-ASCII name.
_TRAILING_CODE_PATTERN = re.compile(r"[^\x00-\x7f]\s+(\d{3}[\dA-Z])$")
# The security that a corporate action moves, as in "... Split 3 for 1 (WMT, WALMART INC, US93...)".
_LISTING_PATTERN = re.compile(r"\(([A-Z\d. ]{1,10}?)(?:\.OLD)?, ([^()]+), [A-Z]{2}[A-Z\d]{9}\d\)$")
# Matches "KO (Coca-Cola Co)" and "00700(騰訊控股)". In "YPF (YPFD)", the symbol comes second.
_SYMBOL_BEFORE_NAME_PATTERN = re.compile(
    r"([A-Z][A-Z.]{0,5}|\d{4,6}) ?"
    r"\((?:(\1[A-Z\d]{0,2})|.+ (?i:inc|corp|co|plc|ltd|etf)\.?|[^\x00-\x7f].+)\)"
)
_LOCAL_SYMBOL_PATTERN = re.compile(r"[A-Z0-9&]{1,12}([. /-][A-Z0-9]{1,6})?([./-]\w{1,6})? ?\*?")
_SYMBOL_WITH_CURRENCY_PATTERN = re.compile(rf"([A-Z.]{{1,8}})/({CURRENCY_CODE_REGEX})")  # NKE/USD


def extract_symbols(table: Table, cells: list[str], names: list[str]) -> list[str]:
    """Return each row's symbol, from the ticker column or from names like "Apple Inc. (AAPL)"."""
    texts = list(map(extract_symbol, cells if table.has_any_role("ticker") else names))
    if any(names) and all(text.startswith("@") for text in filter(None, texts)):
        texts = [text[1:] for text in texts]  # Beside other symbols, @ES is a future.
    if not table.has_any_role("ticker"):
        qualified_tickers = {text for text in texts if is_ticker_like(text) and ":" in text}
        short_tickers = [
            text for text in texts if is_ticker_like(text) and len(text.split(".")[0]) < 6
        ]
        numeric_tickers = [
            text for text in texts if re.search(r"\d{3}", text) and is_ticker_like(text)
        ]
        tickers = {
            text for text in short_tickers + numeric_tickers if not _is_capitalized(text)
        } | qualified_tickers
        # Unless most names look like tickers, trust only those with an exchange prefix.
        if (
            table.has_any_role("isin")
            or sum(text in tickers for text in texts) <= sum(map(bool, texts)) / 2
        ):
            return [text if text in qualified_tickers else "" for text in texts]
        # "Ford" among tickers is a name, and FORD is another company.
        texts = [text * (text in tickers or not _is_capitalized(text)) for text in texts]
    return restore_leading_zeros(texts, " ".join([*table.header, *names[:50]]))


def _is_capitalized(text: str) -> bool:
    """Return whether `text` is written as a name is. "V" and "408A" have no lower case."""
    return text.istitle() and not text.isupper()


def extract_symbol(cell: str) -> str:
    """Return the symbol in a cell that may also have a name, or else the cell's text."""
    if cell.isalpha():
        return cell
    if code_match := LEADING_CODE_PATTERN.match(cell) or _TRAILING_CODE_PATTERN.search(cell):
        return code_match[1]
    if prefix_match := re.match(r"([A-Z][A-Z0-9.]{0,5}) - \w", cell):
        return prefix_match[1]
    if listing_match := _LISTING_PATTERN.search(cell):
        return listing_match[1]
    venue_match = re.search(r" ([A-Z][A-Z.]{0,5}) / (.{4,40})$", cell)  # Coca-Cola KO / NYSE
    if venue_match and (exchange := infer_exchange(venue_match[2])):
        return f"{exchange.codes[0]}:{venue_match[1]}"
    text = extract_bracketed_ticker(cell)
    if match := _SYMBOL_BEFORE_NAME_PATTERN.fullmatch(text):
        return match[2] or match[1]
    return "" if re.fullmatch("-*|N/A|n/a", text) else re.sub(r"\s#.*| \d+:\d+$", "", text).strip()


def parse_security(symbol: str, name: str, code: str, exchange: str, currency: str) -> Security:
    """Build a Security, reassigning misplaced values such as an ISIN in the symbol column."""
    if symbol.isalpha() and not (name or code or exchange) and is_unambiguous_ticker(symbol):
        return Security(symbol, currency=currency)  # a fast path for large lists
    code = code.upper().strip('="')
    if not code and (code_match := re.search(r"\nCUSIP: (\w{9})\b", name)):
        code = code_match[1]
    name = " ".join(name.split("\n")[0].split())
    if listing_match := _LISTING_PATTERN.search(name):
        name = listing_match[2]
    pair_match = _SYMBOL_WITH_CURRENCY_PATTERN.fullmatch(symbol or name)
    if pair_match and not code:
        symbol = pair_match[1]
        name = ""
        currency = parse_currency(pair_match[2])
    if symbol and name.startswith(f"{symbol} - "):
        name = name.removeprefix(f"{symbol} - ").partition(":")[0]
    isin_match = ISIN_PATTERN.search(f"{code} {symbol} {name}")
    if not ISIN_PATTERN.fullmatch(code) and isin_match and to_isins(isin_match[0]):
        code = isin_match[0]
        name = re.sub(rf"\W*(ISIN)?\W*{isin_match[0]}\W*", " ", name).strip()
    if is_security_code(symbol):
        if not is_security_code(code):
            code = symbol
        symbol = ""
    elif not is_symbol(symbol, has_market=bool(exchange or currency or name)):
        name = name or symbol
        symbol = ""
    bracketed_ticker = extract_bracketed_ticker(name)
    if bracketed_ticker != name and has_exchange_qualifier(bracketed_ticker):
        symbol = bracketed_ticker  # as in "Tesco (LSE:TSCO)"
    if code and not (to_isins(code) or ISIN_PATTERN.fullmatch(code)):
        # An invalid code serves as the name if nothing else identifies the security.
        if not (name or symbol or is_missing_value(code)):
            name = code
        code = ""
    return Security(symbol, name, code, "" if is_missing_value(exchange) else exchange, currency)


def is_symbol(text: str, has_market: bool) -> bool:
    """Return whether `text` is a symbol. `has_market` also admits 700, WALMEX* and BAJAJ.AUTO."""
    local_match = has_market and _LOCAL_SYMBOL_PATTERN.fullmatch(text)
    return bool(local_match) or (is_ticker_like(text) and not is_natural_word(text))
