"""The indices and index funds that serve as portfolio benchmarks."""

from dataclasses import dataclass

from stockmap.utils.translation import tr_noop

WORLD_MARKET = "world"

# A market's first row is its benchmark. The others are used to find a portfolio's closest index.
# Columns: home market calendar, name, and tickers with funds before the index symbol.
_INDEX_TABLE = (
    # Translators: Each index name is used both in sentences and as a heading, so omit the article.
    ("-", tr_noop("the S&P 500"), "SPY IVV VOO ^GSPC"),
    ("-", tr_noop("the Nasdaq-100"), "QQQ QQQM ^NDX"),
    ("-", tr_noop("the whole US market"), "VTI ITOT"),
    ("-", tr_noop("small US companies"), "IWM ^RUT"),
    ("-", tr_noop("US dividend payers"), "VYM SCHD"),
    ("-", tr_noop("US technology stocks"), "XLK VGT"),
    ("-", tr_noop("chip makers"), "SMH SOXX"),
    ("-", tr_noop("US financial stocks"), "XLF"),
    ("-", tr_noop("US health care stocks"), "XLV"),
    ("-", tr_noop("US energy stocks"), "XLE"),
    ("-", tr_noop("US utilities"), "XLU"),
    ("-", tr_noop("US property"), "VNQ"),
    ("-", tr_noop("US bonds"), "AGG BND"),
    ("-", tr_noop("stocks outside the US"), "VXUS VEU"),
    ("-", tr_noop("emerging markets"), "VWO EEM"),
    ("-", tr_noop("gold"), "GLD IAU"),
    ("world", tr_noop("world stocks"), "ACWI VT"),
    ("TO", tr_noop("Canada's market"), "XIC.TO XIU.TO ^GSPTSE"),
    ("SA", tr_noop("the Ibovespa"), "BOVA11.SA ^BVSP"),
    ("L", tr_noop("the FTSE 100"), "ISF.L ^FTSE"),
    ("DE", tr_noop("the DAX"), "EXS1.DE ^GDAXI"),
    ("PA", tr_noop("the Euro Stoxx 50"), "EXW1.DE ^STOXX50E"),
    ("MI", tr_noop("the Euro Stoxx 50"), "EXW1.DE ^STOXX50E"),
    ("MC", tr_noop("the Euro Stoxx 50"), "EXW1.DE ^STOXX50E"),
    ("HE", tr_noop("the Euro Stoxx 50"), "EXW1.DE ^STOXX50E"),
    ("SW", tr_noop("the SMI"), "CSSMI.SW ^SSMI"),
    ("ST", tr_noop("the OMX Stockholm 30"), "XACT-OMXS30.ST ^OMX"),
    ("NS", tr_noop("the Nifty 50"), "NIFTYBEES.NS ^NSEI"),
    ("HK", tr_noop("the Hang Seng"), "2800.HK ^HSI"),
    ("SS", tr_noop("the CSI 300"), "510300.SS"),
    ("KS", tr_noop("the KOSPI 200"), "069500.KS ^KS200"),
    ("T", tr_noop("the Nikkei 225"), "1321.T ^N225"),
    ("TW", tr_noop("the Taiwan 50"), "0050.TW"),
    ("AX", tr_noop("the ASX 200"), "STW.AX ^AXJO"),
)


@dataclass(frozen=True)
class MarketIndex:
    """An index and the tickers that track it, in order of preference."""

    home_market: str
    name: str
    tickers: tuple[str, ...]


MARKET_INDICES = tuple(
    MarketIndex(home_market, name, tuple(tickers.split()))
    for home_market, name, tickers in _INDEX_TABLE
)
INDEX_FUND_TICKERS = frozenset(
    ticker for index in MARKET_INDICES for ticker in index.tickers if not ticker.startswith("^")
)


def get_market_indices(home_market: str) -> list[MarketIndex]:
    """Return the indices of `home_market`, with its benchmark first; by default the world's."""
    indices = [index for index in MARKET_INDICES if index.home_market == home_market]
    return indices or get_market_indices(WORLD_MARKET)
