"""Search of Yahoo for the exchange listings of a security."""

import re
from functools import partial
from typing import NamedTuple

from stockmap.broker_import.home_market import find_home_exchange, resolve_stated_exchange
from stockmap.broker_import.matching import select_preferred_listing
from stockmap.catalog.security_index import ListedSecurity, SecurityIndex, load_index_members
from stockmap.market_data.yahoo import endpoints
from stockmap.market_data.yahoo.client import RequestGenerator, YahooClient
from stockmap.model.exchanges import NEW_YORK, find_exchanges_by_currency, has_asynchronous_closes
from stockmap.model.instruments import ISIN_PATTERN, Security, are_names_similar, to_isins
from stockmap.model.symbols import is_ticker_like, strip_exchange_suffix
from stockmap.tabular.ticker_detection import detect_exchange_suffixes

# A description may contain a quantity, an amount or an account, which must never be sent.
_NUMERIC_TOKEN_PATTERN = re.compile(r"\S*\d\S*\d\S*|(?<!\S)\W*\d\W*(?!\S)")
_MAX_QUERY_WORDS = 6


class SearchQueries(NamedTuple):
    """The texts from a file that a search for one security may send to Yahoo."""

    identifiers: tuple[str, ...]  # An ISIN or SEDOL, and a symbol.
    free_texts: tuple[str, ...]  # May name a person, so they need the user's consent.


def build_search_queries(security: Security) -> SearchQueries:
    """Return all that `find_listings` may send, apart from names that Yahoo itself returns."""
    symbol = security.symbol
    # A number is a symbol only if the row shows an exchange; else it may be an account or amount.
    exchanges = {resolve_stated_exchange(security), *find_exchanges_by_currency(security.currency)}
    is_local_code = exchanges - {None, NEW_YORK} or detect_exchange_suffixes(security.name)
    if re.search(r"\d{7}|[A-Z]\d{6}" if is_local_code else r"\d{3}", symbol):
        symbol = ""
    is_identifier = is_ticker_like(symbol)
    identifiers = _get_code_query(security), symbol if is_identifier else ""
    free_texts = map(strip_numeric_tokens, ("" if is_identifier else symbol, security.name))
    return SearchQueries((*filter(None, identifiers),), (*filter(None, free_texts),))


def _get_code_query(security: Security) -> str:
    """Return the query for a valid code. A SEDOL's ISIN may belong to any country."""
    isin = next(iter(security.isins), "")
    return security.code if isin and len(security.code) == 7 else isin


def strip_numeric_tokens(name: str) -> str:
    """Return `name` as a short search query without numeric tokens. An ISIN is unchanged."""
    if ISIN_PATTERN.fullmatch(name) and to_isins(name):
        return name
    return " ".join(_NUMERIC_TOKEN_PATTERN.sub("", name).split()[:_MAX_QUERY_WORDS])


def search_listings(text: str, client: YahooClient) -> RequestGenerator[list[ListedSecurity]]:
    """Return the listings that Yahoo's search finds for `text`."""
    results = yield from client.send_request(partial(endpoints.search_symbols, text))
    return [ListedSecurity(symbol, name) for symbol, name in results.items()]


def find_listings(
    security: Security, client: YahooClient, allow_free_text: bool = False
) -> RequestGenerator[tuple[list[ListedSecurity], list[ListedSecurity]]]:
    """Search by code, symbol and, if `allow_free_text`, name. Return (preferred, all) listings."""
    queries = build_search_queries(security)
    results: list[ListedSecurity] = []
    for query in (*queries.identifiers, *(queries.free_texts if allow_free_text else ())):
        listings = yield from search_listings(query, client)
        if listings and query == _get_code_query(security):
            return (yield from _find_cross_listings(security, listings, client))
        is_symbol = query == security.symbol
        results += SecurityIndex(listings).find_by_symbol(query) if is_symbol else listings
    if security.symbol:
        symbol_matches = SecurityIndex(results).find_by_symbol(security.symbol)
        matches = [item for item in symbol_matches if are_names_similar(security.name, item.name)]
    else:
        matches = SecurityIndex(results).find_by_name(security.name)
    # If Yahoo does not know the code, a name match may be a different share class.
    is_certain = security.symbol or not security.code
    preferred = select_preferred_listing(security, matches if is_certain else [])
    return [preferred] if preferred else [], list(dict.fromkeys([*matches, *results]))


def _find_cross_listings(
    security: Security, results: list[ListedSecurity], client: YahooClient
) -> RequestGenerator[tuple[list[ListedSecurity], list[ListedSecurity]]]:
    """Rank a code's results, searching by name if they are all on distant exchanges."""
    home_exchange = find_home_exchange(security)
    exchanges = [home_exchange, resolve_stated_exchange(security)]
    exchanges += find_exchanges_by_currency(security.currency)
    calendars = {exchange.calendar for exchange in exchanges if exchange}
    # Stuttgart lists many securities under their ISIN, often with no prices.
    listed = [item for item in results if strip_exchange_suffix(item.ticker) not in security.isins]
    if local := [item for item in listed if item.exchange.calendar in calendars]:
        return [select_preferred_listing(security, local) or local[0]], results

    by_ticker = {item.ticker: item for item in load_index_members().find_by_code(security)}
    if (name := results[0].name) and calendars:
        name_results = yield from search_listings(name, client)
        by_ticker |= {item.ticker: item for item in SecurityIndex(name_results).find_by_name(name)}
    cross_listings = list(by_ticker.values())
    local = [item for item in cross_listings if item.exchange.calendar in calendars]
    if len({item.exchange for item in cross_listings}) < len(cross_listings):
        # Two listings on one exchange are share classes. GOOGLCL.SN is GOOGL rather than GOOG.
        by_root = {strip_exchange_suffix(item.ticker): item for item in local}
        roots = [root for root in by_root if any(item.ticker.startswith(root) for item in results)]
        local = [by_root[root] for root in sorted(roots, key=len)[-1:]]
    # Funds have no home exchange, and many companies list in New York or a nearby market instead.
    fallbacks = [
        item
        for item in listed
        if not home_exchange
        or item.exchange is NEW_YORK
        or not (
            home_exchange is NEW_YORK or has_asynchronous_closes([home_exchange, item.exchange])
        )
    ]
    fallback = select_preferred_listing(security, fallbacks) or next(iter(fallbacks), None)
    preferred = [*filter(None, (select_preferred_listing(security, local), fallback))]
    return preferred, list(dict.fromkeys([*local, *listed, *cross_listings, *results]))
