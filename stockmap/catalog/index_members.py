"""Index constituents from pytickersymbols, with corrections for later ticker changes."""

from functools import cache
from typing import Any

from stockmap.model.messages.download_codes import DownloadCode
from stockmap.model.messages.message import Message
from stockmap.model.symbols import to_yahoo_symbol

MEMBERS_AS_OF_MONTH = "2026-03-01"  # When the pytickersymbols release scraped Wikipedia.

# Old ticker to current ticker. docs/lists.md gives the evidence.
RENAMED_TICKERS = {
    "AHH": "AHRT",  # Armada Hoffler, now AH Realty Trust
    "ATGE": "CVSA",  # Adtalem, now Covista
    "AXL": "DCH",  # American Axle, now Dauch
    "BK": "BNY",  # Bank of New York Mellon
    "EQR": "VMRK",  # Equity Residential, now Vivmark
    "EXPI": "AGNT",  # eXp World Holdings, now AGNT
    "FDP": "DMC",  # Fresh Del Monte, now Del Monte
    "IAC": "PPLI",  # IAC, now People
    "KOJAMO.HE": "LUMO.HE",  # Kojamo, now Lumo
    "MODG": "CALY",  # Topgolf Callaway, now Callaway Golf
    "PHNX.L": "SDLF.L",  # Phoenix Group, now Standard Life
    "PSKY": "SKYD",  # Paramount Skydance
    "ROG.SW": "ROP.SW",  # Roche
    "VSCO": "VSXY",  # Victoria's Secret
}
_SYMBOL_CORRECTIONS = {"AIR.PA.DE": "AIR.DE"}
# Each pair is disjoint, but a promoted stock may still be listed in the lower-tier index.
_HIGHER_TIER_INDEX = {"MDAX": "DAX", "S&P 600": "S&P 500"}


@cache
def load_index_stocks(index: str) -> dict[str, dict[str, Any]]:
    """Return the pytickersymbols entries of `index`, keyed by current Yahoo ticker.

    The library's Yahoo helpers are not used, because they return other exchanges' symbols.
    """
    from pytickersymbols.indices_data import INDICES  # `PyTickerSymbols` is slow to construct.

    higher_tier_stocks = (
        load_index_stocks(_HIGHER_TIER_INDEX[index]) if index in _HIGHER_TIER_INDEX else {}
    )
    stocks = {}
    for stock in INDICES[index]["companies"]:
        symbol = to_yahoo_symbol(_SYMBOL_CORRECTIONS.get(stock["symbol"], stock["symbol"]))
        if symbol not in higher_tier_stocks:
            stocks[RENAMED_TICKERS.get(symbol, symbol)] = stock
    return stocks


def explain_unknown_ticker(ticker: str) -> Message:
    """Return the message for a ticker unknown to Yahoo. A new ticker is suggested, not applied."""
    new_ticker = RENAMED_TICKERS.get(to_yahoo_symbol(ticker))
    return (
        DownloadCode.SYMBOL_RENAMED(new=new_ticker) if new_ticker else DownloadCode.UNKNOWN_SYMBOL()
    )
