"""Wrappers for Yahoo's endpoints.

Each function makes at most one request, and raises a `YahooError` if it fails. They are not
throttled, so call them through `YahooClient.send_request`.
"""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from stockmap.market_data import cache
from stockmap.market_data.cache import PriceRecord, SecurityInfo
from stockmap.market_data.errors import SymbolError, UnknownSymbolError
from stockmap.market_data.yahoo.bars import build_price_record
from stockmap.market_data.yahoo.connection import YahooConnection, open_connection
from stockmap.market_data.yahoo.primary_listing import ScreenerRow, parse_screener_row
from stockmap.model.instruments import FX_SYMBOL_PATTERN
from stockmap.model.messages.download_codes import DownloadCode
from stockmap.model.position import CASH
from stockmap.model.reference_data import BONDS, FundHoldings
from stockmap.model.sectors import normalize_sector

HISTORY_YEARS = 11  # covers a ten-year period even if it ended some months ago
MAX_HISTORY_YEARS = 40  # all available history, since a price file can be of any age
SCREENER_PAGE_SIZE = 250  # the screener's maximum

_EMPTY_HISTORY_MESSAGE = DownloadCode.EMPTY_HISTORY(years=HISTORY_YEARS)
_SECURITY_TYPE_BY_QUOTE_TYPE = {
    "EQUITY": "stock",
    "ETF": "fund",
    "MUTUALFUND": "fund",
    "INDEX": "index",
}
_ISIN_PATTERN = re.compile(r"[A-Z]{2}[A-Z0-9]{9}[0-9]")


def fetch_chart(symbol: str, full_history: bool = False) -> PriceRecord:
    """Fetch the adjusted closes of `symbol`, and the metadata in the same response.

    Args:
        symbol: Yahoo's symbol.
        full_history: Request `MAX_HISTORY_YEARS` instead of `HISTORY_YEARS`. Exchange rates always
            get the full history.

    Raises:
        SymbolError: If the symbol is unknown or has no valid prices.
    """
    now = cache.get_utc_now()
    if full_history or FX_SYMBOL_PATTERN.fullmatch(symbol):
        start = now - pd.DateOffset(years=MAX_HISTORY_YEARS)
    else:
        start = now - pd.DateOffset(years=HISTORY_YEARS)
    with open_connection() as connection:
        yfinance_ticker = _create_yfinance_ticker(connection, symbol)
        connection.internals.skip_timezone_request(yfinance_ticker)
        try:
            bars = yfinance_ticker.history(start=start, auto_adjust=False)
        except connection.yfinance.exceptions.YFPricesMissingError as error:
            if connection.session.request_trace.is_access_denied:
                raise
            if cause := getattr(error, "yahoo_reason", None):
                raise SymbolError(DownloadCode.HISTORY_REJECTED(cause=cause)) from error
            if "instrumentType" in yfinance_ticker.get_history_metadata():
                raise SymbolError(_EMPTY_HISTORY_MESSAGE) from error
            raise
        info = parse_chart_metadata(symbol, yfinance_ticker.get_history_metadata())
        record = build_price_record(symbol, bars, info, now)
    if len(record.dates) == 0:
        raise SymbolError(_EMPTY_HISTORY_MESSAGE)
    return record


def _create_yfinance_ticker(connection: YahooConnection, symbol: str) -> Any:
    # yfinance would resolve an ISIN to the first search result, which may be the wrong company.
    if _ISIN_PATTERN.fullmatch(symbol):
        raise UnknownSymbolError
    return connection.yfinance.Ticker(symbol, session=connection.session)


def parse_chart_metadata(symbol: str, metadata: Any) -> SecurityInfo:
    """Parse the `meta` object of a chart or spark response.

    Raises:
        UnknownSymbolError: If `symbol` is a Korean code with the wrong exchange suffix.
    """
    security_type = _SECURITY_TYPE_BY_QUOTE_TYPE.get(metadata["instrumentType"], "other")
    short_name = metadata.get("shortName") or ""
    # Yahoo reports a delisted stock, or a Korean code with the wrong suffix, as a mutual fund.
    if metadata["instrumentType"] == "MUTUALFUND":
        if symbol.endswith((".KS", ".KQ")):
            raise UnknownSymbolError
        if short_name.startswith(f"{symbol},"):
            security_type = "other"
            short_name = ""
    return SecurityInfo(
        name=metadata.get("longName") or short_name,
        type=security_type,
        market=metadata["exchangeTimezoneName"],
        currency=metadata["currency"] or "",
        exchange=metadata.get("exchangeName") or "",
    )


def fetch_sector_info(symbol: str) -> SecurityInfo:
    """Fetch a stock's sector and industry, which are empty if Yahoo has none."""
    quote: Any = next((quote for quote in _search_quotes(symbol) if quote["symbol"] == symbol), {})
    sector = normalize_sector(quote.get("sector") or "")
    return SecurityInfo(sector=sector, industry=quote.get("industry") or "")


def search_symbols(query: str) -> dict[str, str]:
    """Return the names, by symbol, of the stocks and funds that match `query`, in Yahoo's order."""
    return {
        quote["symbol"]: quote.get("longname") or quote.get("shortname") or ""
        for quote in _search_quotes(query)
        if quote.get("quoteType", "EQUITY") in ("EQUITY", "ETF", "MUTUALFUND")
    }


def _search_quotes(query: str) -> list[Any]:
    with open_connection() as connection:
        connection.internals.clear_response_cache()
        search = connection.yfinance.Search(
            query, news_count=0, lists_count=0, recommended=0, session=connection.session
        )
        if "quotes" not in search.response:
            raise ValueError("The search response has no 'quotes' key.")
        return list(search.quotes)


def get_screener_choices() -> tuple[set[str], list[str]]:
    """Return the exchange codes and sector names that the screener accepts, without a request."""
    with open_connection() as connection:
        valid_values = connection.yfinance.EquityQuery("eq", ["region", "us"]).valid_values
        return set().union(*valid_values["exchange"].values()), sorted(valid_values["sector"])


def fetch_screener_page(
    exchange_codes: Sequence[str], offset: int, sector: str = ""
) -> tuple[dict[str, ScreenerRow], bool]:
    """Fetch one page of stocks in descending order of market cap.

    Args:
        exchange_codes: Yahoo's codes of the exchanges to include.
        offset: The number of rows to skip.
        sector: Yahoo's name of the only sector to include, or "" for all sectors.

    Returns:
        The rows by symbol, and whether there is a next page.
    """
    with open_connection() as connection:
        yfinance = connection.yfinance
        operator = "is-in" if len(exchange_codes) > 1 else "eq"
        query = yfinance.EquityQuery(operator, ["exchange", *exchange_codes])
        if sector:
            sector_query = yfinance.EquityQuery("eq", ["sector", sector])
            query = yfinance.EquityQuery("and", [query, sector_query])
        page = yfinance.screen(
            query,
            offset,
            SCREENER_PAGE_SIZE,
            sortField="intradaymarketcap",
            sortAsc=False,
            session=connection.session,
        )
        row_by_symbol = {
            quote["symbol"]: parse_screener_row(quote, normalize_sector(sector))
            for quote in page["quotes"]
        }
        has_next_page = bool(row_by_symbol) and offset + SCREENER_PAGE_SIZE < page["total"]
        return row_by_symbol, has_next_page


def fetch_fund_holdings(symbol: str) -> FundHoldings:
    """Fetch a fund's top holdings and sector weights, which are empty if Yahoo has no such fund."""
    today = cache.get_utc_now().date()
    with open_connection() as connection:
        try:
            fund_data = _create_yfinance_ticker(connection, symbol).funds_data
            top_holdings = fund_data.top_holdings
            stock_sector_weights = fund_data.sector_weightings
            asset_classes = fund_data.asset_classes
        except KeyError, UnknownSymbolError:  # the response is incomplete, or there is none
            return FundHoldings(retrieved_on=today)
        stock_weight = asset_classes["stockPosition"] or 0
        bond_weight = asset_classes["bondPosition"] or 0
        cash_weight = asset_classes["cashPosition"] or 0
        weights = top_holdings["Holding Percent"].astype(float).groupby(level=0, sort=False).sum()
        # Yahoo's sector weights are fractions of the fund's stocks, not of the whole fund.
        sector_weights = {
            normalize_sector(sector): stock_weight * (weight or 0)
            for sector, weight in stock_sector_weights.items()
        }
        sector_weights |= {BONDS: bond_weight, CASH: cash_weight}
        return FundHoldings(
            weights={ticker: weight for ticker, weight in weights.items() if ticker and weight > 0},
            names={
                ticker: name for ticker, name in top_holdings["Name"].items() if ticker and name
            },
            sector_weights={
                sector: weight for sector, weight in sector_weights.items() if weight > 0
            },
            retrieved_on=today,
        )
