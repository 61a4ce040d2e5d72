"""Named ticker lists: index members, broad funds, and the largest stocks of an exchange."""

import re
import threading
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from stockmap.catalog.funds import BROAD_FUNDS, EUROPEAN_FUNDS, US_FUNDS
from stockmap.catalog.index_members import MEMBERS_AS_OF_MONTH, RENAMED_TICKERS, load_index_stocks
from stockmap.model.messages.message import Message
from stockmap.model.messages.price_codes import PriceCode
from stockmap.model.progress import Progress
from stockmap.model.sectors import GICS_SECTORS
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr, tr_noop

if TYPE_CHECKING:
    import pandas as pd

# Values are (title, index name in pytickersymbols). The SDAX and the CAC Mid 60 are omitted,
# because that library lacks most of their symbols.
_INDEX_LISTS = {
    "sp500": ("S&P 500", "S&P 500"),
    "sp100": ("S&P 100", "S&P 100"),
    "sp600": ("S&P SmallCap 600", "S&P 600"),
    "nasdaq100": ("Nasdaq-100", "NASDAQ 100"),
    "dow": (tr_noop("Dow Jones"), "DOW JONES"),
    "ftse100": ("FTSE 100", "FTSE 100"),
    "dax": ("DAX", "DAX"),
    "mdax": ("MDAX", "MDAX"),
    "tecdax": ("TecDAX", "TecDAX"),
    "cac40": ("CAC 40", "CAC_40"),
    "eurostoxx50": ("Euro Stoxx 50", "EURO STOXX 50"),
    "aex": ("AEX", "AEX"),
    "bel20": ("BEL 20", "BEL 20"),
    "ibex35": ("IBEX 35", "IBEX 35"),
    "smi": ("Swiss Market Index", "Switzerland 20"),
    "omxs30": ("OMX Stockholm 30", "OMX Stockholm 30"),
    "omxh25": ("OMX Helsinki 25", "OMX Helsinki 25"),
    "nikkei225": (tr_noop("Nikkei 225"), "NIKKEI 225"),
}

# Values are (title, fund names by ticker).
_FUND_LISTS = {
    "us-funds": (tr_noop("Broad US funds"), US_FUNDS),
    "eu-funds": (tr_noop("Broad European funds"), EUROPEAN_FUNDS),
}

# Values are (title, space-separated exchange codes of Yahoo's screener).
_EXCHANGE_LISTS = {
    "kospi": (tr_noop("KOSPI"), "KSC"),
    "kosdaq": (tr_noop("KOSDAQ"), "KOE"),
    "nyse": ("NYSE", "NYQ"),
    "nasdaq": (tr_noop("Nasdaq"), "NMS NGM NCM"),
    "lse": (tr_noop("London"), "LSE"),
    "paris": (tr_noop("Paris"), "PAR"),
    "tokyo": (tr_noop("Tokyo"), "JPX"),
    "hongkong": (tr_noop("Hong Kong"), "HKG"),
    "shanghai": (tr_noop("Shanghai"), "SHH"),
    "shenzhen": (tr_noop("Shenzhen"), "SHZ"),
    "taiwan": (tr_noop("Taiwan"), "TAI"),
    "india": (tr_noop("India NSE"), "NSI"),
    "toronto": (tr_noop("Toronto"), "TOR"),
    "sydney": (tr_noop("Sydney"), "ASX"),
}

INDEX_LIST_TITLES = {key: title for key, (title, _) in _INDEX_LISTS.items()}
FUND_LIST_TITLES = {key: title for key, (title, _) in _FUND_LISTS.items()}
BUILT_IN_LIST_TITLES = INDEX_LIST_TITLES | FUND_LIST_TITLES
EXCHANGE_LIST_TITLES = {key: title for key, (title, _) in _EXCHANGE_LISTS.items()}
_DEFAULT_TITLES = (tr_noop("My list"), tr_noop("Stock map"), tr_noop("S&P 500 sample"))
DEFAULT_STOCK_COUNT = 200
MAX_STOCK_COUNT = 10_000  # the screener repeats its pages beyond this offset


def get_list_title(name: str) -> str | None:
    """Return the title of a list such as `sp500`, `kospi` or `kospi:300`, or None if unknown."""
    key, stock_count = _parse_list_name(name)
    if key in EXCHANGE_LIST_TITLES:
        return f"{EXCHANGE_LIST_TITLES[key]}, largest {stock_count}"
    return BUILT_IN_LIST_TITLES.get(key)


def translate_list_title(title: str) -> str:
    """Translate the built-in names in a universe's stored `title`. Other text is unchanged."""
    built_in_titles = {*BUILT_IN_LIST_TITLES.values(), *_DEFAULT_TITLES}

    def translate_part(part: str) -> str:
        exchange, _, count = part.partition(", largest ")
        if exchange in EXCHANGE_LIST_TITLES.values() and count.isdecimal():
            # Translators: A list of the {count} largest stocks on an exchange.
            return tr("{exchange:term}, largest {count}", exchange=exchange, count=count)
        return tr(part) if part in built_in_titles else part

    # A partial download appends its stock counts in parentheses.
    names, parenthesis, suffix = title.partition(" (")
    return " + ".join(map(translate_part, names.split(" + "))) + parenthesis + suffix


def load_list_members(
    name: str,
    *,
    offline: bool = False,
    cancel: threading.Event | None = None,
    on_progress: Callable[[Progress], object] = lambda progress: None,
) -> tuple[pd.DataFrame, tuple[Message, ...]]:
    """Load the members of a named list. Only exchange lists require requests to Yahoo.

    Args:
        name: A case-insensitive list key. An exchange may have a stock count, as in `kospi:300`.
        offline: Use only the cache.
        cancel: Stops the download when set.
        on_progress: Called with the progress of the download.

    Returns:
        The listing, and a note about its age for an index or a stale exchange list.

    Raises:
        InputError: If `name` is invalid, the download is cancelled, or it fails with no cached
            list to fall back on.
    """
    from stockmap.market_data.yahoo.client import YahooClient
    from stockmap.market_data.yahoo.screener import fetch_largest_stocks

    key, stock_count = _parse_list_name(name)
    if key in _FUND_LISTS:
        return _build_fund_listing(key), ()
    if key in _INDEX_LISTS:
        return _build_index_listing(key), (
            PriceCode.INDEX_MEMBERS_AS_OF(month=MEMBERS_AS_OF_MONTH),
        )
    if key not in EXCHANGE_LIST_TITLES:
        choices = [*BUILT_IN_LIST_TITLES, *EXCHANGE_LIST_TITLES]
        raise InputError(
            tr(
                "There is no list called {name!r}. Choose from {choices:commas}.",
                name=name,
                choices=choices,
            )
        )
    if not 1 <= stock_count <= MAX_STOCK_COUNT:
        raise InputError(
            tr(
                "Choose between 1 and {max_count:,} stocks of an exchange, not {count}.",
                max_count=MAX_STOCK_COUNT,
                count=stock_count,
            )
        )
    title, exchange_codes = _EXCHANGE_LISTS[key]
    client = YahooClient(offline, cancel)
    try:
        return fetch_largest_stocks(exchange_codes.split(), stock_count, client, on_progress)
    except InputError as error:
        raise InputError(
            tr("Could not list the stocks of {exchange:term}. {cause}", exchange=title, cause=error)
        ) from error


def _parse_list_name(name: str) -> tuple[str, int]:
    """Split `name` into its list key and its stock count, which applies only to exchanges."""
    key = name.strip().lower()
    # A count has no leading zero and at most five digits, because KOSPI:005930 is a ticker.
    match = re.fullmatch(r"([a-z]+):(0|[1-9][0-9]{0,4})", key)
    if match and match[1] in EXCHANGE_LIST_TITLES:
        return match[1], int(match[2])
    return key, DEFAULT_STOCK_COUNT


def _build_fund_listing(key: str) -> pd.DataFrame:
    from stockmap.market_data.cache import SecurityInfo, build_listing

    _, name_by_ticker = _FUND_LISTS[key]
    return build_listing(
        {ticker: SecurityInfo(name=name, type="fund") for ticker, name in name_by_ticker.items()}
    )


def _build_index_listing(key: str) -> pd.DataFrame:
    from stockmap.market_data.cache import SecurityInfo, build_listing

    _, index_name = _INDEX_LISTS[key]
    has_gics_tags = key.startswith("sp")  # only the S&P lists are reliably tagged with GICS sectors
    info_by_symbol = {
        symbol: SecurityInfo(
            name=stock["name"],
            sector=_get_gics_sector(stock) if has_gics_tags else "",
            type="stock",
        )
        for symbol, stock in load_index_stocks(index_name).items()
    }
    return build_listing(info_by_symbol)


def _get_gics_sector(stock: dict[str, Any]) -> str:
    """Return the GICS sector among a stock's tags from several schemes, or "" if not unique."""
    sectors = set(stock["industries"]).intersection(GICS_SECTORS)
    if sectors == {"Financials", "Real Estate"}:  # Real Estate was part of Financials until 2016
        return "Real Estate"
    return str(sectors.pop()) if len(sectors) == 1 else ""


@cache
def compute_membership_scores() -> dict[str, float]:
    """Compute a prominence score, by ticker, for each member of a built-in list.

    The score is the sum of `1 / n_members` over the indices that contain the ticker, so smaller
    indices count for more. A broad fund scores like a member of a 100-stock index.
    """
    scores = dict.fromkeys(BROAD_FUNDS, 1 / 100)
    for _, index_name in _INDEX_LISTS.values():
        members = load_index_stocks(index_name)
        for symbol in members:
            scores[symbol] = scores.get(symbol, 0) + 1 / len(members)
    # Older price files use the tickers from before a rename.
    return scores | {
        old_ticker: scores[new_ticker] for old_ticker, new_ticker in RENAMED_TICKERS.items()
    }
