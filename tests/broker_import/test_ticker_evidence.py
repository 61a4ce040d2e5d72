"""Tests that a symbol becomes a ticker only on evidence, in the notations of many brokers."""

import pytest

from stockmap.broker_import.pipeline import ImportContext, start_import
from stockmap.broker_import.reader import make_text_input
from stockmap.catalog.security_index import ListedSecurity, SecurityIndex
from stockmap.tabular.parse_options import ParseOptions

PRICED = "Symbol,Quantity,Price"


def match_rows(header, rows, listings=()):
    """Return the match of each of `rows`, which are separated by "; " and followed by sizes."""
    lines = (f"{row},{7 + 3 * n},{31.17 + 9 * n}" for n, row in enumerate(rows.split("; ")))
    text = "\n".join([header, *lines])
    context = ImportContext(security_index=SecurityIndex(listings))
    pending_import = start_import([make_text_input(text)], ParseOptions(), context)
    assert pending_import.parsed_files.error is None
    return list(pending_import.matched.matches.values())


def get_tickers(header, rows, listings=()):
    return " ".join(match.ticker or "?" for match in match_rows(header, rows, listings))


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        # A broker's own affixes and codes
        ("Symbol,Currency,Quantity,Price", "VEQT-C,CAD; ZAG-C,CAD; RY-T,CAD; AAPL-U,USD"),
        ("Symbol,Exchange,Quantity,Price", "PKNORLEN,GPW; MAYBANK,KLSE; 1084128,TASE"),
        ("Symbol,Currency,Quantity,Price", "TDB900,CAD; RBF556,CAD; AL30,ARS; TCD,TRY"),
        ("Symbol,Currency,Quantity,Price", "500325,INR; CDPROJEKT,PLN; VVLSRE,GBP"),
        (PRICED, "VWCE.EU; KSPI.KZ; JKH.N0000; AAPL_US_EQ; VUSAl_EQ"),
        ("Symbol,Currency,Quantity,Price", "NVX.VN,CAD; QQC.F,CAD"),
        # Coins
        ("Symbol,Currency,Quantity,Price", "BTC,USD; ETH,USD; SOL,USD; BTCUSD,USD"),
        ("Symbol,Name,Quantity,Price", "BTC,Bitcoin; LTC,Litecoin; LINK,Chainlink"),
        # Markets that Yahoo lacks, and headings that several countries use
        ("Scrip,Quantity,LTP", "NABIL; ADBL; NICA"),
        ("Scrip,Quantity,Price (Rs)", "NABIL; ADBL; NICA"),
        ("Trading Code,Quantity,LTP", "GP; SQURPHARMA; BRACBANK"),
        ("Symbol,Quantity,Price (NGN)", "UBA; GTCO; MTNN"),
        ("Symbol,Quantity,Price ₱", "SM; BDO; ALI"),
        ("Symbol,Currency,Quantity,Price", "KCB,KES; SCOM,KES"),
        (PRICED, "UBA; GTCO; MTNN; FBNH; WAPCO; OANDO"),
        ("Symbol,Quantity,Harga", "TENAGA; CIMB"),
        ("股票代號,股數,市價", "00700; 00941"),
        ("股票代號,股數,市價", "9988; 00005"),
        ("证券代码,证券数量,市价", "700; 9988"),
        # Dollars of other countries, and numeric codes without a market
        ("Code,Units,Price $", "CBA; WES; VAS; BHP; ALL"),
        ("Symbol,Quantity,Price $", "VFV; XEQT; ENB"),
        (PRICED, "600519; 000001"),
        (PRICED, "7203; 1155"),
        (PRICED, "XEQT"),
        # No evidence of a US listing, however few the symbols are
        (PRICED, "XYZQ"),
        ("Code,Name,Units,Price", "MQG,MACQUARIE GROUP LTD"),
        (PRICED, "BHP; MQG"),
        ("Symbol,As of,Fee,Quantity,Last", "XYZQ,19/03/2024,$5"),
        ("Symbol,As of,Fee,Quantity,Last", "TD,03/19/2024,$5; ENB,03/19/2024,$5"),
        # Funds that trade in USD outside the US, and local receipts or namesakes of US stocks
        ("Symbol,Currency,Quantity,Price", "CSPX,USD; VWRA,USD"),
        ("Symbol,Name,Currency,Quantity,Price", "XYZQ,Xylo World UCITS ETF,USD"),
        ("Symbol,Name,Currency,Quantity,Price", "AAPL,Apple Inc,ARS; RMD,ResMed Inc,AUD"),
        ("Name,Quantity,LTP", "Siemens Ltd; Pfizer Ltd"),
        ("Name,Currency,Quantity,Price", "Apple Inc,CAD; Shopify Inc,CAD"),
        # The account's currency is not the stock's.
        ("Symbol,Quantity,Price (GBP)", "SOFI; RIVN; XYZQ"),
    ],
)
def test_symbol_without_evidence_is_a_question(header, rows):
    assert set(get_tickers(header, rows).split()) == {"?"}


@pytest.mark.parametrize(
    ("header", "rows", "expected"),
    [
        (PRICED, "SCHB; SCHF; AVUV; XYZQ; BRK.B; JEPI", "SCHB SCHF AVUV XYZQ BRK-B JEPI"),
        (PRICED, "XYZA; XYZB; KO; BTC-USD", "XYZA XYZB KO BTC-USD"),
        (PRICED, "TD; ENB; BHP; RIO; SHOP; INFY", "TD ENB BHP RIO SHOP INFY"),
        ("Symbol,Name,Quantity,Price (USD)", "BTC,Grayscale Bitcoin Mini Trust", "BTC"),
        ("Symbol,As of,Fee,Quantity,Last", "XYZQ,03/19/2024,$5", "XYZQ"),
        ("Symbol,Shares,Price", "KO; Ford; Nike; Schd; Meta; PG", "KO ? NKE SCHD META PG"),
        (PRICED, "LTC; SUI; NA", "LTC SUI NA"),
        ("Symbol,Quantity,LTP", "RELIANCE; HAL; XYZQ", "RELIANCE.NS HAL.NS XYZQ.NS"),
        ("Symbol,Quantity,Value (CAD)", "XEQT; T; XYZQ", "XEQT.TO T.TO XYZQ.TO"),
        ("Symbol,Quantity,Value (CAD)", "XEQT; AAPL; XYZQ", "XEQT.TO ? ?"),
        ("Symbol,Currency,Quantity,Price", "REI.UN,CAD; BBD.B,CAD", "REI-UN.TO BBD-B.TO"),
        ("Symbol,Currency,Quantity,Price", "THYAO,TRY; AAPL,USD; PKN,PLN", "THYAO.IS AAPL PKN.WA"),
        ("Symbol,Name,Quantity,Price", "7203,トヨタ自動車; 8058,三菱商事", "7203.T 8058.T"),
        ("股票代號,股數,市價", "2330; 00878", "2330.TW 00878.TW"),
        (
            "Symbol,Name,Currency,Quantity,Price",
            "@XEQT,Core Equity,CAD; @AAPL,Apple,USD",
            "XEQT.TO AAPL",
        ),
        (PRICED, "SHOP:CA; RY:CA; DE:US", "SHOP.TO RY.TO DE"),
        (PRICED, "US.AAPL; HK.00700; SH.600519", "AAPL 0700.HK 600519.SS"),
        (
            "Symbol,ISIN,Currency,Quantity,Price",
            "MOH,FR0000121014,EUR; APC,US0378331005,EUR; 7XY,FR0000000010,EUR",
            "MC.PA AAPL ?",
        ),
    ],
)
def test_evidence_gives_the_ticker(header, rows, expected):
    assert get_tickers(header, rows) == expected


def test_open_listing_gives_a_countrys_second_exchange():
    listings = [ListedSecurity("3131.TWO", "Grand Process Technology")]
    assert get_tickers("股票代號,股數,市價", "2330; 3131", listings) == "2330.TW 3131.TWO"


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("Symbol,Currency,Quantity,Price", "VEQT-C,CAD", "VEQT.TO"),
        ("Symbol,Currency,Quantity,Price", "AAPL-U,USD", "AAPL"),
        ("Symbol,Currency,Quantity,Price", "ETH,USD", "ETH-USD"),
        ("Scrip,Quantity,LTP", "ADBL", "ADBL.NS"),
    ],
)
def test_weak_hint_proposes_an_answer(header, row, expected):
    (match,) = match_rows(header, row)
    assert (match.ticker, match.candidates[0].ticker) == ("", expected)
