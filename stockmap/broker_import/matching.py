"""Offline matching of a file's securities to tickers."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from stockmap.broker_import.home_market import (
    HomeMarket,
    compare_us_name,
    find_home_exchange,
    have_numeric_symbols,
    is_known_us_symbol,
    resolve_stated_exchange,
)
from stockmap.catalog.security_index import ListedSecurity, SecurityIndex, load_index_members
from stockmap.catalog.well_known_symbols import COIN_SYMBOLS, find_symbol_markets, is_unlisted_in_us
from stockmap.model.exchanges import (
    CRYPTO_EXCHANGE,
    EXCHANGE_BY_SUFFIX,
    NEW_YORK,
    find_exchanges_by_currency,
)
from stockmap.model.instruments import Security, are_names_similar, resolve_instrument
from stockmap.model.messages.import_codes import ImportCode
from stockmap.model.messages.message import Message
from stockmap.model.symbols import (
    build_exchange_ticker,
    get_suffix_readings,
    has_exchange_qualifier,
    has_valid_form,
    is_ticker_like,
    to_yahoo_symbol,
)
from stockmap.tabular.grid import quote_cell
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr

_MAX_SUFFIXED_CANDIDATES = 3
# A pension plan's own code for a trust has the form of a CUSIP, but no valid check digit.
_PLAN_CODE_PATTERN = re.compile(r"(?=.*\d)[A-Z0-9]{9}")
_RECEIPT_PATTERN = re.compile(r"\b((?i:cedear)|[BC]DR)\b")  # depositary receipts outside the US
_RECEIPT_SUFFIXES = ("BA", "TO")  # Their receipts have the symbols of the US stocks.
_US_LEGAL_FORM_PATTERN = re.compile(r"\b(inc|corp|corporation|co|company)\b", re.IGNORECASE)
_FUND_DOMICILES = ("IE", "LU")  # Their funds trade across Europe, also in USD.


@dataclass(frozen=True)
class TickerMatch:
    """A ticker with the evidence for it, or an empty ticker with the reason that there is none."""

    ticker: str
    reason: Message
    name: str = ""
    candidates: tuple[ListedSecurity, ...] = ()  # To offer or to validate against prices.

    @property
    def is_unresolved(self) -> bool:
        return not self.ticker and self.reason not in (
            ImportCode.EXCLUDED_BY_USER(),
            ImportCode.PREVIOUSLY_EXCLUDED(),
        )

    @property
    def is_user_choice(self) -> bool:
        return self.reason in (
            ImportCode.BY_USER(),
            ImportCode.BY_SAVED_MAPPING(),
            ImportCode.BY_USER_EXCHANGE(),
        )


def make_user_match(security: Security, ticker: str, is_saved: bool = False) -> TickerMatch:
    """Return the match for a user-supplied ticker. A blank ticker excludes the security."""
    ticker = ticker.strip()
    if not ticker:
        return TickerMatch(
            "", ImportCode.PREVIOUSLY_EXCLUDED() if is_saved else ImportCode.EXCLUDED_BY_USER()
        )
    if not is_ticker_like(ticker):
        raise InputError(
            tr(
                "{ticker}, given for {label}, is not a ticker.",
                ticker=quote_cell(ticker),
                label=security.label,
            )
        )
    return TickerMatch(
        to_yahoo_symbol(ticker),
        ImportCode.BY_SAVED_MAPPING() if is_saved else ImportCode.BY_USER(),
    )


def match_security(
    security: Security, market: HomeMarket, security_index: SecurityIndex, exchange: str | None
) -> TickerMatch:
    """Match `security` to a ticker by its exchange, code, symbol or name.

    The given `SecurityIndex` is that of the open listing. `exchange` is the user's exchange
    suffix for symbols that have none.
    """
    if market.has_private_symbols and security.code and exchange is None:
        security = replace(security, symbol="")
    symbol = security.symbol
    stated_exchange = resolve_stated_exchange(security)
    if symbol and has_exchange_qualifier(symbol) and not (stated_exchange and symbol.endswith(".")):
        return _match_by_suffix(security, market)
    ticker = build_exchange_ticker(symbol, stated_exchange.suffix) if stated_exchange else ""
    if symbol and ticker and has_valid_form(ticker):
        ticker = _strip_assumed_suffix(ticker, security.exchange)
        return TickerMatch(ticker, ImportCode.BY_EXCHANGE(exchange=security.exchange))
    if symbol and exchange is not None and (ticker := build_exchange_ticker(symbol, exchange)):
        return TickerMatch(_strip_assumed_suffix(ticker), ImportCode.BY_USER_EXCHANGE())
    if preferred := security.code and _find_by_code(security, security_index):
        return TickerMatch(preferred.ticker, ImportCode.BY_CODE(), preferred.name)
    if security.symbol and not _PLAN_CODE_PATTERN.fullmatch(symbol):
        return _match_by_symbol(security, market, security_index)
    return _match_by_name(security, market, security_index)


def select_preferred_listing(
    security: Security, listed: Sequence[ListedSecurity]
) -> ListedSecurity | None:
    """Return the best listing, or None if there is none or the best two tie.

    The order of preference is the stated exchange, the currency, the home exchange and the name.
    """
    if len(listed) < 2:
        return next(iter(listed), None)
    stated_exchange = resolve_stated_exchange(security)
    home_exchange = find_home_exchange(security)
    currency_calendars = [
        exchange.calendar for exchange in find_exchanges_by_currency(security.currency)
    ]

    def score_listing(candidate: ListedSecurity) -> tuple[bool, ...]:
        return (
            candidate.exchange is stated_exchange,
            stated_exchange is not None and candidate.exchange.calendar == stated_exchange.calendar,
            candidate.exchange.calendar in currency_calendars,
            candidate.exchange is home_exchange,
            are_names_similar(security.name, candidate.name),
        )

    unique = {candidate.ticker: candidate for candidate in listed}.values()
    best, *others = sorted(unique, key=score_listing, reverse=True)
    return None if score_listing(best) in map(score_listing, others) else best


def _find_by_code(security: Security, security_index: SecurityIndex) -> ListedSecurity | None:
    """Find the code in `security_index`, or in the index members, whose ISINs are less reliable."""
    listings = security_index.find_by_code(security)
    symbol_matches = SecurityIndex(listings).find_by_symbol(security.symbol)
    if preferred := select_preferred_listing(security, symbol_matches or listings):
        return preferred
    listings = load_index_members().find_by_code(security)
    if security.symbol:
        listings = SecurityIndex(listings).find_by_symbol(security.symbol)
    if not (preferred := select_preferred_listing(security, listings)):
        return None
    # SHEL in USD is not SHEL in London, although the bundled data gives both one ISIN.
    fits_currency = (
        not security.currency
        or preferred.exchange in find_exchanges_by_currency(security.currency)
        or (preferred.exchange is find_home_exchange(security) and security.currency == "EUR")
    )
    return preferred if (fits_currency if security.symbol else preferred.is_certain) else None


def _match_by_name(
    security: Security, market: HomeMarket, security_index: SecurityIndex
) -> TickerMatch:
    """Match a security that has no symbol, and whose code is absent or unknown."""
    indexes = security_index, load_index_members()
    open_listings, members = (index.find_by_name(security.name) for index in indexes)
    listings = candidates = open_listings or members
    suffixes, _ = _find_implied_suffixes(security, market)
    local = [listed for listed in listings if listed.exchange.suffix in suffixes]
    if not open_listings and suffixes != [""]:
        if len({listed.isins for listed in members}) > 1 and not security.exchange:
            candidates = []  # Both Mercks trade in EUR, so a currency cannot tell them apart.
        elif security.currency and set(suffixes).intersection(_RECEIPT_SUFFIXES):
            candidates = local  # A US namesake may have a receipt or a second listing there.
        elif local or not market.is_covered_by_indices:
            # Rio Tinto in AUD and Pfizer Ltd in INR are local companies that the indices lack.
            us_members = [listed for listed in members if listed.exchange is NEW_YORK]
            candidates = local or (
                us_members if _US_LEGAL_FORM_PATTERN.search(security.name) else []
            )
    preferred = select_preferred_listing(security, candidates)
    # Another share class has the same name but a different ISIN, so a code rules out a name match.
    if preferred and preferred.is_certain and not security.code:
        return TickerMatch(preferred.ticker, ImportCode.BY_NAME(), preferred.name)
    code_matches = [listed for index in indexes for listed in index.find_by_code(security)]
    return _make_unresolved_match(ImportCode.TICKER_NOT_FOUND(), [*code_matches, *listings])


def _find_implied_suffixes(security: Security, market: HomeMarket) -> tuple[list[str], Message]:
    """Return the exchange suffixes that the row, or else the file, implies, and the evidence."""
    home_exchange = find_home_exchange(security)
    suffixes = [exchange.suffix for exchange in find_exchanges_by_currency(security.currency)]
    if stated_exchange := resolve_stated_exchange(security):
        return [stated_exchange.suffix], ImportCode.BY_EXCHANGE(exchange=security.exchange)
    if security.symbol.isdecimal() and int(security.symbol) in market.hong_kong_codes:
        return ["HK"], ImportCode.BY_CURRENCY(currency="HKD")
    if home_exchange and (not suffixes or home_exchange.suffix in suffixes):
        return [home_exchange.suffix], ImportCode.BY_CODE()
    if security.currency:
        return suffixes, ImportCode.BY_CURRENCY(currency=security.currency)
    return list(market.exchange_suffixes), ImportCode.BY_MARKET()


def _match_by_symbol(
    security: Security, market: HomeMarket, security_index: SecurityIndex
) -> TickerMatch:
    """Match a bare symbol if there is evidence of its exchange, and otherwise propose tickers."""
    symbol, us_ticker = security.symbol, to_yahoo_symbol(security.symbol)
    suffixes, reason = _find_implied_suffixes(security, market)
    if others := _find_named_companies(security):
        named = replace(security, symbol="", name=security.name or symbol)
        if (match := _match_by_name(named, market, security_index)).ticker:
            return match
    if others := others or _find_successors(security):
        candidates = [*others, ListedSecurity(us_ticker)]
        return _make_unresolved_match(ImportCode.TICKER_NOT_FOUND(), candidates)
    if _is_us_symbol(security, market, suffixes, security_index):
        return TickerMatch(us_ticker, reason if security.code else ImportCode.BY_SYMBOL())

    members = load_index_members().find_by_symbol(symbol)
    open_listings = security_index.find_by_symbol(symbol)
    calendars = {EXCHANGE_BY_SUFFIX[suffix].calendar for suffix in suffixes}
    local_listings = [
        *(listed for listed in open_listings if listed.exchange.calendar in calendars),
        *(listed for listed in members if listed.exchange.suffix in suffixes),
    ]
    is_one_market = len(suffixes) == 1 and suffixes != [""]  # One exchange outside the US.
    may_be_receipt = is_one_market and (
        suffixes[0] in (*_RECEIPT_SUFFIXES, *find_symbol_markets(symbol))
        or _RECEIPT_PATTERN.search(security.name)
    )
    foreign_members = [
        listed
        for listed in members
        if not is_one_market or (listed.exchange is NEW_YORK and not may_be_receipt)
    ]
    # The open listing may contain a company's ADRs, so it comes last unless its exchange fits.
    for listings in (local_listings, foreign_members, [] if suffixes else open_listings):
        name_matches = [item for item in listings if are_names_similar(security.name, item.name)]
        if preferred := select_preferred_listing(security, name_matches):
            return TickerMatch(preferred.ticker, ImportCode.BY_SYMBOL_AND_NAME(), preferred.name)

    if security.exchange and not resolve_stated_exchange(security) and not is_one_market:
        question = ImportCode.UNKNOWN_EXCHANGE(exchange=security.exchange)
    else:
        question = ImportCode.AMBIGUOUS_EXCHANGE()
        ticker = build_exchange_ticker(symbol, suffixes[0]) if is_one_market else ""
        if ticker and has_valid_form(ticker) and _is_local_symbol(security, market, suffixes[0]):
            # The open listing knows whether a stock is on a country's second exchange.
            ticker = local_listings[0].ticker if len(local_listings) == 1 else ticker
            return TickerMatch(_strip_assumed_suffix(ticker), reason)
        if len(suffixes) > 1 and len(members) == 1 and local_listings and not security.name:
            return TickerMatch(members[0].ticker, reason, members[0].name)
    known_listings = [*load_index_members().find_by_code(security), *local_listings, *members]
    return _make_unresolved_match(question, [*known_listings, *_propose_listings(symbol, suffixes)])


def _find_successors(security: Security) -> list[ListedSecurity]:
    """Return the US stocks that have the code of `security` under an unrelated symbol.

    A former symbol may since have gone to another issuer, as FB has.
    """
    members = load_index_members()
    if find_home_exchange(security) is not NEW_YORK or members.find_by_symbol(security.symbol):
        return []
    root = re.split(r"\W", security.symbol)[0]  # Share classes may be listed with one code.
    return [
        listed
        for listed in members.find_by_code(security)
        if listed.exchange is NEW_YORK and listed.is_certain and root[:3] != listed.ticker[:3]
    ]


def _find_named_companies(security: Security) -> list[ListedSecurity]:
    """Return the US companies that a capitalised symbol may name. Ford is F, and FORD another."""
    symbol, members = security.symbol, load_index_members()
    if not (symbol.istitle() and symbol[2:].islower()) or members.find_by_symbol(symbol):
        return []
    # A foreign company's name may be the symbol of its US listing, as Sony is.
    return [listed for listed in members.find_by_first_word(symbol) if listed.exchange is NEW_YORK]


def _is_us_symbol(
    security: Security, market: HomeMarket, suffixes: list[str], security_index: SecurityIndex
) -> bool:
    """Return whether a bare symbol is Yahoo's ticker, as that of a US stock is."""
    ticker, home_exchange = to_yahoo_symbol(security.symbol), find_home_exchange(security)
    if not has_valid_form(ticker):
        is_loaded = any(item.ticker == ticker for item in security_index.find_by_symbol(ticker))
        # A list gives a Korean code bare, whatever the currency of its amounts.
        is_korean = re.fullmatch(r"0\d{5}", ticker) and not have_numeric_symbols(suffixes)
        is_listed = (market.is_list or is_loaded) and not security.exchange
        is_listed &= suffixes == [""] or bool(is_korean)
        return is_listed or resolve_instrument(ticker).exchange is CRYPTO_EXCHANGE
    if home_exchange is NEW_YORK:
        return suffixes == [""] or have_numeric_symbols(suffixes)
    # Funds trade in USD across Europe too, and a SEDOL does not show its country.
    may_be_european = security.code[:2] in _FUND_DOMICILES or (
        len(security.code) == 7 and not market.has_mostly_us_symbols
    )
    if security.exchange or may_be_european or _is_foreign_namesake(security):
        return False
    if "UCITS" in security.name.upper() or (not market.is_list and is_unlisted_in_us(ticker)):
        return False
    if market.has_coins and ticker in COIN_SYMBOLS and len(security.name.split()) < 3:
        return False  # A fund with a coin's symbol has a longer name.
    if suffixes == [""] or have_numeric_symbols(suffixes):
        return True
    # Amounts may be in the account's currency, whatever the stock's is.
    is_us_file = market.has_mostly_us_symbols and market.is_covered_by_indices
    return is_us_file and not home_exchange and is_known_us_symbol(security)


def _is_local_symbol(security: Security, market: HomeMarket, suffix: str) -> bool:
    """Return whether there is evidence that a symbol of valid form is on the exchange `suffix`."""
    if find_home_exchange(security) is EXCHANGE_BY_SUFFIX[suffix]:
        # If the indices have this code there, they have it under another symbol.
        listings = load_index_members().find_by_code(security)
        is_other_symbol = any(listed.exchange.suffix == suffix for listed in listings)
        return not (is_other_symbol or market.has_suffixed_symbols)
    if find_home_exchange(security) is NEW_YORK:
        return False
    if _RECEIPT_PATTERN.search(security.name) or (suffix == "HK" and market.hong_kong_codes):
        return True
    if market.states_exchanges and not security.exchange and security.symbol.isalpha():
        return False
    if security.exchange and not security.currency:
        return False  # The file's market is no evidence for a row on an unknown exchange.
    markets = find_symbol_markets(security.symbol)
    is_confirmed = market.is_confirmed and market.exchange_suffixes == (suffix,)
    # "Rs" also denotes the rupees of Nepal, Pakistan and Sri Lanka.
    has_currency = security.currency not in ("", "INR")
    if "" in markets:
        name_agrees = compare_us_name(security)
        is_plausible = suffix in markets if name_agrees is None else not name_agrees
        return is_plausible and (has_currency or (is_confirmed and not market.has_us_symbols))
    if suffix in markets or not has_valid_form(to_yahoo_symbol(security.symbol)):
        return has_currency or is_confirmed
    return (has_currency or is_confirmed) and not market.has_us_symbols


def _propose_listings(symbol: str, suffixes: list[str]) -> list[ListedSecurity]:
    """Return the valid tickers that `symbol` may mean, also without a broker's own affix."""
    roots = dict.fromkeys([symbol, max(re.split(r"[\W_]", symbol), key=len)])
    likely_suffixes = suffixes if len(suffixes) <= _MAX_SUFFIXED_CANDIDATES else []
    tickers = [
        build_exchange_ticker(root, suffix)
        for root in roots
        for suffix in (*likely_suffixes, *sorted(find_symbol_markets(root)), "")
    ]
    coins = [f"{root}-USD" for root in roots if root in COIN_SYMBOLS]
    valid_tickers = [*filter(has_valid_form, tickers)] or [to_yahoo_symbol(symbol)]
    return [*map(ListedSecurity, (*coins, *valid_tickers))]


def _match_by_suffix(security: Security, market: HomeMarket) -> TickerMatch:
    """Match a symbol that names its exchange, unless its form or its currency contradicts that."""
    readings = [*map(ListedSecurity, get_suffix_readings(security.symbol))]
    by_notation = {"yahoo": readings[0], "country": readings[-1]}.get(market.suffix_notation)
    preferred = by_notation or select_preferred_listing(security, readings)
    exchanges = find_exchanges_by_currency(security.currency)
    local_exchange = exchanges[0] if len(exchanges) == 1 and exchanges != [NEW_YORK] else None
    if preferred and (
        market.is_list or "." not in preferred.ticker or has_valid_form(preferred.ticker)
    ):
        # QQC.F in CAD is a share class in Toronto. Elsewhere, the currency may be the account's.
        is_elsewhere = local_exchange and local_exchange.calendar != preferred.exchange.calendar
        if not (is_elsewhere and security.symbol.upper().endswith((".F", ".V", ".VN"))):
            return TickerMatch(preferred.ticker, ImportCode.BY_SYMBOL())
    proposals = (
        _propose_listings(security.symbol, [local_exchange.suffix]) if local_exchange else []
    )
    return _make_unresolved_match(ImportCode.AMBIGUOUS_EXCHANGE(), [*proposals, *readings[::-1]])


def _is_foreign_namesake(security: Security) -> bool:
    """Return whether the name matches a non-US stock with this symbol, and not the US stock."""
    members = load_index_members().find_by_symbol(security.symbol) if security.name else []
    agreements = {
        listed.exchange is NEW_YORK: are_names_similar(security.name, listed.name)
        for listed in members
    }
    may_be_us_listed = security.currency == "USD" or "" in find_symbol_markets(security.symbol)
    return agreements.get(False, False) and not agreements.get(True, may_be_us_listed)


def _strip_assumed_suffix(ticker: str, exchange_name: str = "") -> str:
    """Return a Korean code bare, for Yahoo to resolve, unless `exchange_name` gives its market."""
    return ticker.removesuffix(".KS") if exchange_name.upper() in ("", "KRX", "XKRX") else ticker


def _make_unresolved_match(reason: Message, candidates: Iterable[ListedSecurity]) -> TickerMatch:
    unique: dict[str, ListedSecurity] = {}
    for candidate in candidates:
        if is_ticker_like(candidate.ticker):
            unique.setdefault(candidate.ticker, candidate)
    return TickerMatch("", reason, candidates=tuple(unique.values()))
