"""Inference of the market that a broker file's bare symbols belong to."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from stockmap.broker_import.currency_columns import find_heading_currencies
from stockmap.catalog.security_index import load_index_members
from stockmap.catalog.well_known_symbols import COIN_SYMBOLS, find_symbol_markets, has_known_symbols
from stockmap.model.exchanges import (
    EXCHANGE_BY_SUFFIX,
    NEW_YORK,
    SUFFIX_BY_COUNTRY,
    Exchange,
    find_exchanges_by_currency,
    infer_exchange,
)
from stockmap.model.instruments import Security, are_names_similar, resolve_instrument
from stockmap.model.symbols import (
    BRAZILIAN_SYMBOL_PATTERN,
    NUMERIC_CODE_SUFFIXES,
    US_MUTUAL_FUND_PATTERN,
    SuffixNotation,
    build_exchange_ticker,
    get_suffix_readings,
    has_exchange_qualifier,
    has_valid_form,
    infer_suffix_notation,
)
from stockmap.tabular.currency_symbols import AMBIGUOUS_SIGNS, APPROXIMATE_USD_RATES
from stockmap.tabular.headers import HOLDING_HEADINGS
from stockmap.tabular.table_detection import Table
from stockmap.tabular.ticker_detection import detect_exchange_suffixes

_MAX_US_SYMBOL_LENGTH = 5
# Distinguishes a company name from a free-text comment.
_COMPANY_NAME_PATTERN = re.compile(r"[A-Z][A-Za-z&.'-]{2,}($|,? ([A-Z&(]|plc))")
_FOREIGN_CURRENCY_REGEX = "|".join(
    {*APPROXIMATE_USD_RATES, *(exchange.currency for exchange in EXCHANGE_BY_SUFFIX.values())}
    - {"USD"}
    | {"BDT", "GHS", "JMD", "KES", "KZT", "NGN", "NPR", "UAH"}  # of markets that Yahoo lacks
)
# A number with a decimal comma, another currency's sign, or its code before an amount or as a unit.
_FOREIGN_CELL_PATTERN = re.compile(
    r"^\W*\d[\d.\s]*,(\d\d?|\d{4,})\D{0,4}$|[£¥฿৳₠-₿]"
    rf"|\b({_FOREIGN_CURRENCY_REGEX})( ?\d|\))"
)
_FOREIGN_ACCOUNT_PATTERN = re.compile(r"\b(N?ISA|SIPP|TFSA|RRSP|RESP|FHSA|PEA|ISK|SMSF)\b")
_MONTH_FIRST_DATE_PATTERN = re.compile(r"\b(0?[1-9]|1[0-2])/(1[3-9]|2\d|3[01])/\d\d")
_LOCAL_TIME_PATTERN = re.compile(r"(\w+ \w+) time\b", re.IGNORECASE)  # "8:21 pm Sydney Time"
# Codes that confirm the market which a file's script suggests. Hong Kong's brokers write Chinese
# too, and its codes have up to five digits.
_CODE_REGEX_BY_SUFFIX = {
    "KS": r"\W*A?\d{4}\w\w\W*",
    "T": r"\d\w\d\w",
    "TW": r"[1-9]\d{3}|005\d|00\d{3}\w",
    "SS": r"\d{5,6}",
    "SA": BRAZILIAN_SYMBOL_PATTERN.pattern,
}
_SAMPLE_ROW_COUNT = 50
MAX_TYPICAL_US_PRICE = 3_000
_MAX_SYMBOLS_PER_US_SYMBOL = 8  # The others may be small US companies, which the catalogue lacks.
_RATE_TOLERANCE = 0.2  # Relative, between a file's exchange rate and the approximate rate.


@dataclass(frozen=True)
class HomeMarket:
    """The default market for symbols whose rows do not identify an exchange.

    Attributes:
        exchange_suffixes: Suffixes of the exchanges that the file suggests. `("",)` if it shows no
            sign of a market outside the US, and empty if its signs do not identify the market.
        is_confirmed: Whether the file's symbols confirm its only suggested exchange. Otherwise the
            suggestion only proposes answers.
        is_list: Whether the file is a user's own list, in which any form of ticker is valid.
        has_coins: Whether a position has the symbol of a coin and of no known US stock.
        has_us_symbols: Whether enough bare symbols are known only in the US that an unknown one
            may be American too. It is not computed for a file without a sign of another market.
        has_mostly_us_symbols: Whether most bare symbols are those of bundled US stocks.
        is_covered_by_indices: Whether the bundled indices cover the suggested exchanges.
        suffix_notation: What the suffixes of the file's symbols denote.
        hong_kong_codes: The numeric codes whose exchange rate is that of the Hong Kong dollar.
        has_private_symbols: Whether the symbols are not those of the securities' home exchanges.
        states_exchanges: Whether a column gives the exchange, so that a blank may mean none.
        is_foreign: Whether the file's language or notation is that of a country other than the US.
        has_suffixed_symbols: Whether the file is in Yahoo's notation, where a symbol without a
            suffix is a US ticker.
    """

    exchange_suffixes: tuple[str, ...] = ("",)
    is_confirmed: bool = False
    is_list: bool = False
    has_coins: bool = False
    has_us_symbols: bool = False
    has_mostly_us_symbols: bool = False
    is_covered_by_indices: bool = True
    suffix_notation: SuffixNotation = "yahoo"
    hong_kong_codes: frozenset[int] = frozenset()
    has_private_symbols: bool = False
    states_exchanges: bool = False
    is_foreign: bool = False
    has_suffixed_symbols: bool = False


def infer_home_market(
    table: Table | None, securities: Sequence[Security], amount_currencies: Iterable[str]
) -> HomeMarket:
    """Infer the home market from `table` (None for OFX or XML), `securities` and currencies."""
    if table and not (any(table.header) or table.has_any_role("date")):
        return HomeMarket(is_list=True)  # A list without a header is in Yahoo's notation.
    securities = list(dict.fromkeys(securities))
    symbols = [security.symbol.upper() for security in securities]
    market = HomeMarket(
        is_list=bool(table and _is_list(table)),
        has_coins=bool(table and table.has_any_role("quantity"))
        and any("" not in find_symbol_markets(coin) for coin in COIN_SYMBOLS.intersection(symbols)),
        suffix_notation=infer_suffix_notation(symbols),
        has_private_symbols=3 * sum(map(_has_private_symbol, securities)) > len(securities),
        states_exchanges=bool(table and table.has_any_role("exchange")),
        is_foreign=bool(table and _has_foreign_locale(table)),
    )
    if any(
        get_suffix_readings(symbol) == [symbol] and has_valid_form(symbol)
        for symbol in symbols
        if "." in symbol
    ):
        return replace(market, has_suffixed_symbols=True)
    header = table.header if table else []
    units = {*amount_currencies, *find_heading_currencies(header)} - {""}
    bare = [
        security
        for security in securities
        if security.symbol and not has_exchange_qualifier(security.symbol) and not security.exchange
    ]
    currency_suffixes = _find_currency_suffixes(securities, units)
    suffixes = _find_hinted_suffix(header, bare, currency_suffixes) or currency_suffixes
    if not (suffixes or (bare and _has_foreign_sign(market, table, securities, bare, units))):
        return market
    votes = Counter(map(_find_only_suffix, securities))
    us_count = sum(find_symbol_markets(s.symbol) == {""} and s.currency != "USD" for s in bare)
    is_covered = suffixes == currency_suffixes and "GBp" not in units
    return replace(
        market,
        exchange_suffixes=suffixes,
        is_confirmed=len(suffixes) == 1
        and _is_confirmed(suffixes[0], bare, votes[suffixes[0]], suffixes == currency_suffixes),
        has_us_symbols=4 * us_count > sum(votes[suffix] for suffix in suffixes),
        has_mostly_us_symbols=2 * sum(map(is_known_us_symbol, bare)) > len(bare)
        and not (table and _has_large_prices(table)),
        is_covered_by_indices=not suffixes
        or (is_covered and any(map(load_index_members().has_exchange_suffix, suffixes))),
        hong_kong_codes=_find_hong_kong_codes(table) if table else frozenset(),
    )


def _is_list(table: Table) -> bool:
    """Return whether `table` has no prices, or starts as stockmap's own exports do."""
    has_values = table.has_any_role("current value", "value", "amount", "debit")
    has_values &= table.has_any_role("quantity", "bought quantity", "described")
    has_prices = has_values or table.has_any_role("current price", "price", "sold quantity")
    return not has_prices or table.header[:1] == ["ticker"]


def _find_currency_suffixes(securities: Sequence[Security], units: set[str]) -> tuple[str, ...]:
    """Return the exchanges of the rows and of the currency `units`, unless the US competes."""
    exchanges = {*filter(None, map(resolve_stated_exchange, securities))}
    for unit in units:
        exchanges.update(*map(find_exchanges_by_currency, AMBIGUOUS_SIGNS.get(unit, [unit])))
    suffixes = tuple(sorted(exchange.suffix for exchange in exchanges - {NEW_YORK}))
    return suffixes if NEW_YORK not in exchanges or have_numeric_symbols(suffixes) else ()


def _find_hinted_suffix(
    header: Sequence[str], bare: Sequence[Security], currency_suffixes: tuple[str, ...]
) -> tuple[str, ...]:
    """Return the exchange that the headings, the names or the symbols' form suggest."""
    if 2 * sum(bool(BRAZILIAN_SYMBOL_PATTERN.fullmatch(s.symbol)) for s in bare) > len(bare):
        return ("SA",)
    if any("cedear" in security.name.lower() for security in bare):
        return ("BA",)  # Its depositary receipts have the symbols of US stocks.
    names = " ".join(security.name for security in bare if not security.symbol.isalpha())
    # Unlike Chinese characters, the Korean and Japanese scripts are those of one market.
    hints = detect_exchange_suffixes(" ".join(header)) or [
        suffix for suffix in detect_exchange_suffixes(names) if suffix in ("KS", "T")
    ]
    return () if len(currency_suffixes) == 1 else tuple(hints[:1])


def _is_confirmed(
    suffix: str, bare: Sequence[Security], vote_count: int, has_currency: bool
) -> bool:
    """Return whether the file's symbols confirm the exchange `suffix`.

    `vote_count` of them are known only there. `has_currency` is whether the amounts are in its
    currency. One known symbol then suffices, and none is needed if the catalogue lacks it.
    """
    if regex := _CODE_REGEX_BY_SUFFIX.get(suffix):
        tickers = [build_exchange_ticker(security.symbol, suffix) for security in bare]
        has_code = any(re.fullmatch(regex, security.symbol) for security in bare)
        return (has_code or has_currency) and all(map(has_valid_form, filter(None, tickers)))
    if not has_known_symbols(suffix):
        return has_currency
    if has_currency:
        return any(suffix in find_symbol_markets(security.symbol) for security in bare)
    return vote_count > 0 and 5 * vote_count >= len(bare)


def _has_private_symbol(security: Security) -> bool:
    """Return whether the symbol contradicts its ISIN, or abbreviates the name as RELIND does."""
    if security.symbol and security.code and not has_exchange_qualifier(security.symbol):
        members = load_index_members()
        if listings := members.find_by_code(security):
            namesakes = members.find_by_symbol(security.symbol)
            return not any(are_names_similar(listings[0].name, item.name) for item in namesakes)
    words = security.name.upper().split()[:2] if len(security.symbol) == 6 else []
    return "".join(word[:3] for word in words if len(word) > 3) == security.symbol != ""


def _has_foreign_sign(
    market: HomeMarket,
    table: Table | None,
    securities: Sequence[Security],
    bare: Sequence[Security],
    units: set[str],
) -> bool:
    """Return whether anything suggests that the `bare` symbols are not all US tickers."""
    lengths = [len(item.symbol.removesuffix("USD")) for item in bare if item.symbol.isalpha()]
    long_symbol_count = sum(length > _MAX_US_SYMBOL_LENGTH for length in lengths)
    has_long_symbols = len(bare) / _MAX_SYMBOLS_PER_US_SYMBOL <= long_symbol_count < len(bare)
    if (
        units - {"USD", "$"}
        or any(len(security.code) == 7 for security in bare)  # a SEDOL
        or (table and table.has_any_role("rate", "rate to base"))
        or (table and table.has_any_role("quantity") and has_long_symbols)
    ):
        return True
    if "USD" in units:  # It outweighs the remaining signs, unlike "$", which has other uses.
        return False
    if market.is_foreign:
        return True
    if table and market.is_list and not table.has_any_role("quantity", "name"):
        return False
    name_agreements = [agrees for agrees in map(compare_us_name, bare) if agrees is not None]
    votes = Counter(filter(None, map(_find_only_suffix, securities)))
    return bool(
        any(security.isins and security.isins[0][:2] != "US" for security in securities)
        or (not units and 4 * name_agreements.count(False) > len(name_agreements))
        or 3 * max(votes.values(), default=0) > max(len(securities), 3)
        or not (market.is_list or _has_us_evidence(table, bare))
    )


def _has_us_evidence(table: Table | None, bare: Sequence[Security]) -> bool:
    """Return whether known US listings, or a US broker's notation, account for `bare`."""
    markets = [find_symbol_markets(security.symbol) for security in bare]
    # If another exchange has every known symbol, as Sydney has BHP, only a code or a name decides.
    is_ambiguous = any(frozenset().union(*markets).intersection(*filter(None, markets)))
    us_count = sum(
        bool(security.code or compare_us_name(security)) or ("" in suffixes and not is_ambiguous)
        for security, suffixes in zip(bare, markets, strict=True)
    )
    text = " ".join(_sample_cells(table)) if table and not is_ambiguous else ""
    has_us_notation = "$" in text and bool(_MONTH_FIRST_DATE_PATTERN.search(text))
    # The notation is weaker evidence than a symbol, as some Canadian brokers use it too.
    return len(bare) <= _MAX_SYMBOLS_PER_US_SYMBOL * max(us_count, has_us_notation / 2)


def _has_large_prices(table: Table) -> bool:
    """Return whether most prices are too large to be those of US stocks in a major currency."""
    role = "current price" if table.has_any_role("current price") else "price"
    prices = table.parse_numbers(role, strict=False)
    return bool(2 * (prices > MAX_TYPICAL_US_PRICE).sum() > (prices > 0).sum())


def _sample_cells(table: Table) -> list[str]:
    return [cell for row in table.rows[:_SAMPLE_ROW_COUNT] for cell in table.grid.get_row(row)]


def _has_foreign_locale(table: Table) -> bool:
    """Return whether a heading, a number, an amount, the account type or the time is foreign."""
    headings = [text for index, text in enumerate(table.header) if index in table.columns.values()]
    is_english = [HOLDING_HEADINGS.match_heading(text).is_english for text in headings]
    title_rows = range(min(table.header_row, _SAMPLE_ROW_COUNT))
    titles = [cell for row in title_rows for cell in table.grid.get_row(row)]
    # A US broker's list may have one foreign company with its par value, as in "ORD TWD10".
    phrases = {cell for cell in _sample_cells(table) if cell.count(" ") > 2}
    cells = {*titles, *table.header, *_sample_cells(table)} - phrases
    return (
        3 * is_english.count(False) > len(is_english)
        or any(letter.isalpha() and not letter.isascii() for letter in "".join(table.header))
        or any(map(_FOREIGN_CELL_PATTERN.search, cells))
        or 4 * sum(bool(_FOREIGN_CELL_PATTERN.search(text)) for text in phrases) > len(phrases)
        or any(map(_FOREIGN_ACCOUNT_PATTERN.search, titles))
        or any(
            infer_exchange(location) not in (None, NEW_YORK)
            for location in _LOCAL_TIME_PATTERN.findall(" ".join(titles))
        )
    )


def _find_only_suffix(security: Security) -> str:
    """Return the suffix of the only exchange that the row or the catalogue gives, or ""."""
    if exchange := resolve_stated_exchange(security):
        return exchange.suffix
    if has_exchange_qualifier(security.symbol):
        return resolve_instrument(security.symbol).exchange.suffix
    suffixes = find_symbol_markets(security.symbol)
    return min(suffixes) if len(suffixes) == 1 and not security.symbol.isdecimal() else ""


def _find_hong_kong_codes(table: Table) -> frozenset[int]:
    """Return the numeric codes whose exchange rate converts Hong Kong dollars to yuan."""
    expected_rate = APPROXIMATE_USD_RATES["HKD"] / APPROXIMATE_USD_RATES["CNY"]
    rates = table.parse_numbers("rate", strict=False).tolist()
    return frozenset(
        int(code)
        for code, rate in set(zip(table.get_texts("ticker"), rates, strict=True))
        if code.isdecimal() and rate != 1
        if math.isclose(rate, expected_rate, rel_tol=_RATE_TOLERANCE)
    )


def have_numeric_symbols(suffixes: Sequence[str]) -> bool:
    """Return whether all symbols of these exchanges have digits, so that none is a US symbol."""
    return bool(suffixes) and set(suffixes) <= {*NUMERIC_CODE_SUFFIXES, "SA"}


def is_known_us_symbol(security: Security) -> bool:
    """Return whether the symbol is only that of a bundled US stock or fund of the same name."""
    symbol, members = security.symbol, load_index_members().find_by_symbol(security.symbol)
    is_known = members or US_MUTUAL_FUND_PATTERN.fullmatch(symbol)
    is_only_us = bool(is_known) and find_symbol_markets(symbol) == {""}
    return is_only_us and compare_us_name(security) is not False


def compare_us_name(security: Security) -> bool | None:
    """Return whether the name is that of the US stock with this symbol; None if either has none."""
    if _COMPANY_NAME_PATTERN.match(security.name) and security.name != security.symbol:
        for member in load_index_members().find_by_symbol(security.symbol):
            if member.exchange is NEW_YORK and member.name:
                return are_names_similar(security.name, member.name)
    return None


def resolve_stated_exchange(security: Security) -> Exchange | None:
    """Return the exchange that the security's row states, or None if absent or unknown."""
    if not security.exchange:
        return None
    # Any broker may trade over the counter. A foreign stock's US symbol there has five letters.
    is_foreign = find_home_exchange(security) not in (None, NEW_YORK)
    if security.exchange.upper() == "OTC" and is_foreign and len(security.symbol) < 5:
        return None
    if security.exchange.upper() in ("TSE", "OSE") and security.symbol[:1].isdigit():
        return infer_exchange("Tokyo")
    exchange = infer_exchange("Toronto" if security.exchange == "TSE" else security.exchange)
    # The currency disambiguates abbreviations such as BSE (Bombay, Budapest or Bucharest).
    if exchange and re.fullmatch("[^L]SE", security.exchange):
        currency_exchanges = find_exchanges_by_currency(security.currency)
        return (
            currency_exchanges[0]
            if len(currency_exchanges) == 1
            and currency_exchanges[0].calendar not in ("-", exchange.calendar)
            else exchange
        )
    return exchange


def find_home_exchange(security: Security) -> Exchange | None:
    """Return the main exchange of the country that issued the security's ISIN or CUSIP."""
    # The US and Canada both use CUSIPs (9 characters); the US ISIN is the first candidate.
    is_canadian = len(security.code) == 9 and security.currency == "CAD"
    country = security.isins[is_canadian][:2] if len(security.code) > 8 and security.isins else ""
    return EXCHANGE_BY_SUFFIX.get(SUFFIX_BY_COUNTRY.get(country, "?"))
