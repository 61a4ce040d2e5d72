"""Tests of the evidence that decides a symbol's market, from parsed securities."""

import numpy as np
import pytest

from stockmap import MissingTickerError, read_holdings
from stockmap.broker_import.home_market import infer_home_market
from stockmap.broker_import.matching import match_security
from stockmap.broker_import.reader import parse_tickers
from stockmap.catalog.security_index import ListedSecurity, SecurityIndex
from stockmap.model.instruments import Security
from stockmap.tabular.grid import Grid
from stockmap.tabular.headers import HOLDING_HEADINGS
from stockmap.tabular.table_detection import Table

PLAIN = "Symbol|Quantity"


def match_all(text, securities, currencies=(), listings=()):
    """Return the tickers, with "?" for a question. `text` is a table with | between cells."""
    rows = [line.split("|") for line in text.splitlines()]
    columns = HOLDING_HEADINGS.find_role_columns(rows[0])
    table = Table(Grid.from_rows("file.csv", rows), rows[0], columns, np.arange(1, len(rows)), 0)
    if isinstance(securities, str):
        securities = [*map(Security, securities.split())]
    market = infer_home_market(table, securities, currencies)
    matches = [match_security(item, market, SecurityIndex(listings), None) for item in securities]
    return " ".join("?" if match.is_unresolved else match.ticker for match in matches)


@pytest.mark.parametrize(
    ("text", "others", "currencies"),
    [
        (PLAIN, [Security("VOD", code="BH4HKS3")], ()),
        (PLAIN, [Security("VOD", code="GB00BH4HKS39")], ()),
        (PLAIN, [], ("USD", "CAD")),
        ("Symbol|Quantity|Exchange rate", [], ()),
        ("Symbol|Anzahl", [], ()),
        ("Symbol|Quantity|Σημείωση", [], ()),
        ("Symbol|Quantity|Price\nXYZQ|10|1.234,50", [], ()),
        ("Symbol|Quantity|Details\nXYZQ|10|Dividend @ GBP 0.41", [], ()),
        (PLAIN, [Security("LLOY"), Security("ULVR")], ()),
        (PLAIN, [Security("LSE:LLOY"), Security("LSE:ULVR")], ()),
    ],
)
def test_sign_of_another_market_makes_unknown_symbol_a_question(text, others, currencies):
    assert match_all(PLAIN, "XYZQ") == "XYZQ"
    assert match_all(text, [Security("XYZQ"), *others], currencies).split()[0] == "?"


@pytest.mark.parametrize(
    ("security", "expected"),
    [
        (Security("XYZQ", currency="USD"), "XYZQ"),
        (Security("XYZQ", code="US26740W1099"), "XYZQ"),
        (Security("TL0", code="US88160R1014"), "TSLA"),
        (Security("XYZQ", exchange="NASDAQ"), "XYZQ"),
        (Security("XYZQ", "Xylo Quartz Inc"), "XYZQ"),
        (Security("XYZQ", "Another Company"), "?"),
        (Security("BA", "Boeing"), "BA"),
        (Security("BA", "BAE Systems"), "BA.L"),
        (Security("BA"), "?"),
        (Security("BA", code="0263494"), "BA.L"),
        (Security("VUSD", code="B7NLLS3", currency="USD"), "?"),
    ],
)
def test_row_evidence_decides_in_a_foreign_file(security, expected):
    listings = [ListedSecurity("XYZQ", "Xylo Quartz")]
    assert match_all("Symbol|Anzahl", [security], listings=listings) == expected


def test_european_file_of_us_stocks_is_matched():
    text = "Symbol|Anzahl|Kurs\nAAPL|10|200,50"
    assert match_all(text, "AAPL XYZQ BA", ["USD"]) == "AAPL XYZQ BA"
    assert match_all(text, "AAPL VTI SPY MSFT MRK") == "AAPL VTI SPY MSFT ?"


@pytest.mark.parametrize(
    ("text", "securities", "currencies", "expected"),
    [
        ("Produto|Quantidade", "WEGE3 B3SA3 PETR4F", (), "WEGE3.SA B3SA3.SA PETR4.SA"),
        (
            "证券代码|成交数量|汇率\n600036|1|0\n333|1|1\n941|1|0.92",
            [Security(code, currency="CNY") for code in ("600036", "000333", "000941")],
            ["CNY"],
            "600036.SS 000333.SZ 0941.HK",
        ),
        ("证券代码|成交数量|汇率\n941|1|0", "941", (), "?"),
        (
            PLAIN,
            [
                Security("GOLDBEES-E", code="INF204KB17I5"),
                Security("TOTAL", code="INE336X01012"),
                Security("MCDOWELL-N", code="INE854D01024"),
            ],
            (),
            "GOLDBEES.NS TOTAL.NS MCDOWELL-N.NS",
        ),
        (
            "证券代码|股票余额",
            [Security("000078", exchange="深圳Ａ股"), Security("00700", exchange="沪港通")],
            (),
            "000078.SZ 0700.HK",
        ),
        ("종목코드|보유수량", "'005930 '035420 A069500", (), "005930 035420 069500"),
        (
            "Description|Quantity|Value (£)",
            [Security(name="Tesco plc Ordinary 6.333p"), Security(name="Unilever plc Ordinary")],
            (),
            "TSCO.L ULVR.L",
        ),
        (
            "Market|Quantity",
            [Security(name=name, currency="AUD") for name in ("BHP Group Ltd", "Rio Tinto Ltd")],
            ["AUD"],
            "? ?",
        ),
        ("종목명|수량", [Security(name="삼성전자"), Security(name="NAVER")], (), "? ?"),
        ("Name|Quantity", [Security(name="Merck & Co", currency="EUR")], ["EUR"], "?"),
        ("Name|Quantity", [Security(name="Shell plc", currency="EUR")], ["EUR"], "SHELL.AS"),
        ("Symbol|Value (CAD)", "RY.CA T AAPL", (), "? ? ?"),
        ("Name|Quantity", [Security(name="Vanguard S&P 500 ETF")], (), "?"),
    ],
)
def test_local_symbols_and_names(text, securities, currencies, expected):
    assert match_all(text, securities, currencies) == expected


@pytest.mark.parametrize(
    ("securities", "expected"),
    [
        ("RY.CA ABI.BE OMV.AT D05.SG", "? ? ? ?"),
        ("RY.CA ABI.BE AAPL.US", "RY.TO ABI.BR AAPL"),
        ("COMI.CA ECOPETROL.CL AIR.PA", "COMI.CA ECOPETROL.CL AIR.PA"),
        ("RY.CA SAP.DE", "? SAP.DE"),
        ("PETR4.SA ABI.BR NOVO-B.CO", "PETR4.SA ABI.BR NOVO-B.CO"),  # Invalid in the country.
        ([Security("RY.CA", currency="CAD"), Security("COMI.CA", currency="EGP")], "RY.TO COMI.CA"),
        ([Security("ABI.BE", code="BE0974293251"), Security("UCB.BE", currency="EUR")], "ABI.BR ?"),
        ([Security("QQC.F", currency="CAD"), Security("BMW.F", currency="EUR")], "? BMW.F"),
    ],
)
def test_suffix_that_is_also_a_country_code_needs_evidence(securities, expected):
    assert match_all(PLAIN, securities) == expected


def test_only_a_typed_list_keeps_an_ambiguous_suffix(write_file):
    assert parse_tickers("COMI.CA, ECOPETROL.CL").tickers == ["COMI.CA", "ECOPETROL.CL"]
    with pytest.raises(MissingTickerError, match=r"RY\.CA"):
        read_holdings(write_file("Symbol,Quantity\nRY.CA,10"))


@pytest.mark.parametrize("currencies", [(), ["$"], ["USD"]])
def test_mutual_fund_is_matched_and_plan_trust_is_not(currencies):
    name = "VANG TARGET RET 2045 TR II"
    securities = [
        Security("FXAIX", "FIDELITY 500 INDEX FUND"),
        Security(name=name, code="92202V351"),
        Security("92202V351", name),
        Security("NON40OJFC", name),
    ]
    assert match_all(PLAIN, securities, currencies) == "FXAIX ? ? ?"


def test_file_without_a_table_uses_its_currencies():
    security = Security("LLOY")
    market = infer_home_market(None, [security], ["GBP"])
    assert match_security(security, market, SecurityIndex(), None).ticker == "LLOY.L"


@pytest.mark.parametrize(
    "text",
    [
        "Ticker;Cantidad;Precio\nYPF;3;$ 41.000,50\nLOMA;20;$ 2.900,25",
        "TFSA\nSymbol,Quantity,Price\nXEQT,30,$31.20",
    ],
)
def test_dollar_sign_in_a_foreign_locale_does_not_imply_us_listings(text, write_file):
    with pytest.raises(MissingTickerError, match=r"YPF|XEQT"):
        read_holdings(write_file(text))


def test_dollar_sign_in_a_foreign_locale_keeps_known_us_stocks(write_file):
    path = write_file("Ticker;Cantidad;Precio\nAAPL;3;$ 190,50\nMSFT;2;$ 410,25")
    assert read_holdings(path).tickers == ["AAPL", "MSFT"]
