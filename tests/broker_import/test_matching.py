"""Tests of offline matching of securities to tickers."""

import pandas as pd
import pytest

from stockmap import InputError, MissingTickerError, read_holdings, read_listing
from stockmap.broker_import.pipeline import ImportContext, start_import
from stockmap.broker_import.reader import parse_tickers
from stockmap.tabular.input_files import find_input_files
from stockmap.tabular.parse_options import ParseOptions
from tests.pseudo_locale import find_untranslated_words


@pytest.mark.parametrize(
    ("text", "tickers"),
    [
        # One symbol on two exchanges, and brokers' own codes for them.
        ("Symbol,Exchange,Shares\nDTE,XETRA,1\nDTE,NYSE,1", "DTE.DE DTE"),
        ("Symbol,MIC,Shares\nAIR,XNZE,1\nAIR,XNYS,1", "AIR.NZ AIR"),
        ("Symbol,Exchange,Shares\nSAN,BM,1\nEQNR,OSE,1\n7203,OSE,1", "SAN.MC EQNR.OL 7203.T"),
        ("Symbol,Exchange,Currency,Shares\nOTP,BSE,HUF,1\nTCS,BSE,INR,1", "OTP.BD TCS.BO"),
        (
            "Symbol,Exchange,Shares\nVOLV B,Nasdaq Stockholm,1\nKO,New York Stock Exchange,1",
            "VOLV-B.ST KO",
        ),
        ("Symbol,Market,Shares\nT,CA,1\nT,US,1", "T.TO T"),
        (
            "Investment,Quantity\nTESCO PLC ORD 6 1/3P (LSE:TSCO),1\nBAE (LSE:BA.),1",
            "TSCO.L BA.L",
        ),
        # Currencies
        ("Symbol,Quantity,Price,Value\nTSCO,10,400.00p,£40", "TSCO.L"),
        ("Code,Units held,Value (£)\nLLOY,600,300", "LLOY.L"),
        ("Symbol,Currency,Shares\nRY,CAD,1\nRY,USD,1\nCBA,AUD,1", "RY.TO RY CBA.AX"),
        (
            "Symbol,Name,Shares,Price (pence)\nAAPL,Apple Inc,1,15000\nBA,BAE Systems,1,1880",
            "AAPL BA.L",
        ),
        ("Symbol,Currency,Shares\nHAL,INR,1", "HAL.NS"),
        ("Symbol,Shares,Value (EUR)\nAAPL,1,200\nMSFT,1,400", "AAPL MSFT"),
        ("Symbol,Value,Currency\nQQQ,9,EUR\nSAP.DE,9,EUR", "QQQ SAP.DE"),
        # The file's language
        ("证券代码,证券数量\n600519,1\n000001,1\n00700,1", "600519.SS 000001.SZ 0700.HK"),
        ("銘柄コード,数量\n7203,1\nQQQ,1", "7203.T QQQ"),
        ("股票代號,股數\n2330,1", "2330.TW"),
        # Codes
        ("ISIN,Shares\nNL0010273215,1\nUS0378331005,1\nDE0007164600,1", "ASML.AS AAPL SAP.DE"),
        ("Symbol/CUSIP,Shares\n037833100,1\nKO,1", "AAPL KO"),
        ("WKN,Stück\n840400,1", "ALV.DE"),
        ("SEDOL,Shares\n0263494,1", "BA.L"),
        (
            "ISIN,Currency,Price,Shares\nGB00BP6MXD84,EUR,30,1\nGB00B10RZP78,GBX,4500,1",
            "SHELL.AS ULVR.L",
        ),
        ("Ticker,ISIN,Shares\nHAL,INE066F01020,1\nGOOG,US02079K1079,1", "HAL.NS GOOG"),
        (
            "Reliance Industries Ltd.,Energy,RELIANCE,EQ,INE002A01018\n"
            "Infosys Ltd.,IT,INFY,EQ,INE009A01021",
            "RELIANCE.NS INFY.NS",
        ),
        # Names, and no sign at all
        ("Name,Shares\nAPPLE INC,1\nSiemens AG,1", "AAPL SIE.DE"),
        ("Symbol,Name,Shares\nTSCO,Tesco plc,1\nKO,Coca-Cola,1", "TSCO.L KO"),
        ("Symbol,Shares\nHAL,1\nTSCO,1", "HAL TSCO"),
    ],
)
def test_tickers_are_matched_from_file_evidence(text, tickers, write_file):
    assert read_holdings(write_file(text)).tickers == tickers.split()


@pytest.mark.parametrize(
    "text",
    [
        "Symbol,Exchange,Shares\nHAL,ZZZ,1",
        "Symbol,Exchange,Currency,Shares\nHAL,Atlantis Bourse,USD,1",
        "Symbol,Currency,Shares\nHAL,PKR,1",
        "Instrument,Qty.,LTP\nHAL,1,4400",
        "Symbol,Shares\nHAL,1\nRELIANCE,1",
        "Symbol,Name,Shares\nHAL,Hindustan Aeronautics,1",
        "Símbolo;Cantidad\nHAL;1\nZZZ;1",
        "Ticker,ISIN,Currency,Shares\nHAL,IE00BK5BQT80,USD,1",
    ],
)
def test_foreign_market_evidence_prevents_us_ticker_match(text, write_file):
    path = write_file(text)
    with pytest.raises(MissingTickerError, match=r"HAL|Hindustan") as exc_info:
        read_holdings(path)
    ticker_overrides = dict.fromkeys(exc_info.value.unnamed, "") | {
        exc_info.value.unnamed[0]: "hal.ns"
    }
    assert read_holdings(path, ticker_overrides).tickers == ["HAL.NS"]
    assert read_holdings(path, exchange="NSE").tickers[0] == "HAL.NS"
    assert read_holdings(path, exchange="US").tickers[0] == "HAL"


def test_gbp_values_do_not_match_us_stock_to_london(write_file):
    with pytest.raises(MissingTickerError, match="AAPL"):
        read_holdings(write_file("Ticker,Shares,Value (GBP)\nBA,10,1600\nAAPL,5,1200\nVOD,2,900"))


def test_plain_list_defaults_to_us_regardless_of_currency():
    assert parse_tickers("HAL ₹5000, BA £300").tickers == ["HAL", "BA"]


@pytest.mark.parametrize("isin", ["US02079K1079", "DE0007664005", "US3635761097", "US8030542042"])
def test_ambiguous_bundled_isin_raises(isin, write_file):
    with pytest.raises(MissingTickerError):
        read_holdings(write_file(f"ISIN,Shares\n{isin},1"))


def test_open_listing_takes_precedence(write_file):
    listing = read_listing(
        write_file(
            "ticker,name,isin\n005930,삼성전자,\n035420,NAVER,\nAPC.DE,Apple,US0378331005", "l.csv"
        )
    )
    portfolio = read_holdings(write_file("종목명,수량\n삼성전자,500\nNAVER,30"), listing=listing)
    assert portfolio.shares == {"005930": 500, "035420": 30}
    assert read_holdings(write_file("ISIN,Shares\nUS0378331005,1"), listing=listing).tickers == [
        "APC.DE"
    ]
    ambiguous_listing = pd.DataFrame({"name": ["Acme Inc", "Acme Corp"]}, ["ACM", "ACME"])
    with pytest.raises(MissingTickerError):
        read_holdings(write_file("Name,Shares\nAcme,1"), listing=ambiguous_listing)


def test_invalid_parse_options_raise(write_file):
    path = write_file("Name,Shares\nAcme,1")
    for parse_options, expected_message in [
        ({"tickers": {"Acme": "not a ticker"}}, "is not a ticker"),
        ({"exchange": "Atlantis"}, "Unknown exchange"),
        ({"columns": {"Name": "colour"}}, "Unknown role"),
        ({"columns": {"Colour": "name"}}, "no column Colour"),
        ({"colour": "red"}, "Unexpected keyword argument 'colour'"),
    ]:
        with pytest.raises(InputError, match=expected_message):
            read_holdings(path, **parse_options)


@pytest.mark.parametrize(
    "text",
    [
        "Account,Quantity,Price\n123456,10,200\n654321,2,30",
        "AAPL,12,150000\nKO,40,220000",
        "Aa;Bb;Cc\n123456;10;200\n123456;2;30",
        "Foo AG,847362\nBar AG,120000",
    ],
)
def test_amounts_and_account_numbers_are_not_parsed_as_asian_codes(text, write_file):
    with pytest.raises(InputError, match=r"each column|is a size"):
        read_holdings(write_file(text))


@pytest.mark.parametrize(
    ("text", "expected_key"),
    [
        (
            "Holdings at 4:10 pm Auckland time\nCode,Units,Last $,Value $\nAIR,10,0.6,6\nFBU,1,3,3",
            "AIR",
        ),
        (
            "Symbol,Exchange,Quantity,Price,Currency\nRY,TSX,1,150,CAD\nTD,TSX,2,80,CAD\nSILVER,,3,40,CAD",
            "SILVER",
        ),
    ],
    ids=["foreign time zone", "only row without an exchange"],
)
def test_doubtful_exchange_is_a_question(write_file, text, expected_key):
    with pytest.raises(MissingTickerError) as exc_info:
        read_holdings(write_file(text))
    assert expected_key in exc_info.value.unnamed


def test_depositary_receipt_is_not_the_us_stock(write_file):
    text = (
        "Symbol,Name,Quantity,Price,Currency\nAAPL,Apple CDR,5,30,CAD\nMSFT,Microsoft CDR,2,35,CAD"
    )
    assert read_holdings(write_file(text)).shares == {"AAPL.TO": 5, "MSFT.TO": 2}


def test_exchange_rate_is_not_taken_for_the_cost_per_share(write_file):
    text = "Ticker,Shares,Kurs waluty,Purchase Date\nKO,3,1.0000,2022-12-19\nPG,2,1.0000,2023-01-19"
    assert read_holdings(write_file(text)).tax_lots["cost_basis"].isna().all()


@pytest.mark.parametrize(
    "text",
    [
        "Symbol,Currency,Shares\nVEQT-C,CAD,1",
        "Symbol,Shares,Price,Value\nKO,1,60,60\nPG,2,150,300\nT,3,20,6000",
        "Symbol,Shares",
    ],
)
@pytest.mark.usefixtures("pseudo_locale")
def test_questions_are_translated(text, write_file):
    error = start_import(find_input_files(write_file(text)), ParseOptions(), ImportContext()).result
    assert isinstance(error, InputError)
    assert not find_untranslated_words(str(error), ["file.csv", "VEQT-C"])


@pytest.mark.parametrize("heading", ["Shares", "Value", "Zork"])
def test_sizes_beside_names_are_not_taken_for_numeric_codes(heading, write_file):
    text = f"Name,{heading},Weight\nFoo Works,7203,50%\nBar Mills,6758,30%\nBaz Mines,9984,20%"
    with pytest.raises(InputError, match="names or ISINs but no tickers"):
        read_holdings(write_file(text))
