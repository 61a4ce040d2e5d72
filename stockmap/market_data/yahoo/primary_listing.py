"""Parsing of screener rows, and selection of each company's primary listing on an exchange.

The screener ranks every listing by the market cap of the whole company. Without this selection,
Toronto's largest stocks would be depositary receipts of US companies, and a company would appear
once for each share class.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from stockmap.market_data.cache import SecurityInfo
from stockmap.model.money import get_major_currency

# Turnover is the average daily volume divided by the shares outstanding, and is a few thousandths
# on a company's home exchange. A company with a small free float trades less, so low turnover
# indicates a secondary listing only if the reporting currency is foreign or it is close to zero.
_MIN_FOREIGN_DAILY_TURNOVER = 1e-4
_MIN_DAILY_TURNOVER = 1e-6
# North American preferred shares, and London listings of foreign stocks, such as 0R2V.L.
_SECONDARY_SYMBOL_PATTERN = re.compile(r".+-P[A-Z]?(-[A-Z])?(\.TO)?|0[A-Z0-9]{3}\.L")
# Canadian Depositary Receipts are detected by name, because their shares outstanding may count the
# receipts instead of the company's shares, which makes their turnover look normal.
_DEPOSITARY_RECEIPT_PATTERN = re.compile(r"\bCDR\b")


@dataclass(frozen=True)
class ScreenerRow:
    """One listing in the screener's results.

    Attributes:
        info: The security's metadata.
        daily_traded_value: Average daily volume times price, in the quote currency.
        is_secondary: Whether it is a preferred share, a depositary receipt or a cross-listing.
    """

    info: SecurityInfo
    daily_traded_value: float
    is_secondary: bool


def parse_screener_row(quote: Mapping[str, Any], sector: str = "") -> ScreenerRow:
    """Parse one screener quote. A missing volume or share count does not count as low turnover."""
    long_name = quote.get("longName") or ""
    short_name = quote.get("shortName") or ""
    info = SecurityInfo(
        name=long_name or short_name,
        sector=sector,
        type="stock",
        market=quote.get("exchangeTimezoneName") or "",
        currency=quote.get("currency") or "",
        market_cap=float(quote.get("marketCap") or 0) or None,
    )
    trading_currency = get_major_currency(info.currency)
    reporting_currency = quote.get("financialCurrency")
    if reporting_currency and reporting_currency != trading_currency:
        min_turnover = _MIN_FOREIGN_DAILY_TURNOVER
    else:
        min_turnover = _MIN_DAILY_TURNOVER
    daily_volume = quote.get("averageDailyVolume3Month")
    shares_outstanding = quote.get("sharesOutstanding")
    has_low_turnover = False
    if shares_outstanding and daily_volume is not None:
        has_low_turnover = daily_volume < min_turnover * float(shares_outstanding)
    matches_secondary_pattern = bool(
        _SECONDARY_SYMBOL_PATTERN.fullmatch(quote["symbol"])
        or _DEPOSITARY_RECEIPT_PATTERN.search(f"{long_name} {short_name}")
    )
    daily_traded_value = (daily_volume or 0) * (quote.get("regularMarketPrice") or 0)
    return ScreenerRow(info, daily_traded_value, has_low_turnover or matches_secondary_pattern)


def select_primary_listings(row_by_symbol: Mapping[str, ScreenerRow]) -> dict[str, SecurityInfo]:
    """Return each company's most traded listing that is not secondary, in the input order."""
    symbol_by_company: dict[str, str] = {}
    for symbol, row in row_by_symbol.items():
        if row.is_secondary:
            continue
        company = row.info.name or symbol  # all listings of a company have the same long name
        best_symbol = symbol_by_company.setdefault(company, symbol)
        if row.daily_traded_value > row_by_symbol[best_symbol].daily_traded_value:
            symbol_by_company[company] = symbol
    primary_symbols = set(symbol_by_company.values())
    return {symbol: row.info for symbol, row in row_by_symbol.items() if symbol in primary_symbols}
