"""Tests of positions whose columns resemble a quantity or a ticker without being one."""

import pytest

from stockmap import read_holdings
from stockmap.utils.errors import ColumnDetectionError, MissingTickerError


@pytest.mark.parametrize("heading", ["Stück", "Anteile", "Anzahl Anteile"])
def test_row_numbers_are_not_shares(heading, write_file):
    path = write_file(f"Position;Ticker;{heading};Kurs\n1;AAPL;12;190,5\n2;KO;7;60,1")
    assert read_holdings(path).shares == {"AAPL": 12, "KO": 7}


def test_row_numbers_beside_values_are_not_shares(write_file):
    path = write_file("Position,Ticker,Value\n1,AAPL,5000\n2,MSFT,3000\n3,KO,1200")
    assert not read_holdings(path).shares


def test_consecutive_positions_that_give_the_values_are_shares(write_file):
    path = write_file("Ticker,Position,Price,Value\nAAPL,1,190.5,190.5\nKO,2,60.1,120.2")
    assert read_holdings(path).shares == {"AAPL": 1, "KO": 2}


def test_position_in_a_currency_is_not_shares(write_file):
    assert not read_holdings(write_file("Ticker,Position in USD\nAAPL,5000\nKO,300")).shares


@pytest.mark.parametrize(
    ("headings", "expected"),
    [
        ("Quantity Available,Quantity Pledged", 15),
        ("Free Qty,Locked Qty", 15),
        ("Settled Quantity,Unsettled Quantity", 15),
        ("Quantity,Quantity Pledged", 10),
        ("Quantity Available,Quantity Long Term", 10),
    ],
)
def test_restricted_shares_are_added_only_to_available_shares(headings, expected, write_file):
    path = write_file(f"Symbol,{headings},Price\nAAPL,10,5,190\nKO,4,0,60")
    assert read_holdings(path).shares == {"AAPL": expected, "KO": 4}


def test_larger_quantity_column_is_a_question(write_file):
    path = write_file("Symbol,Available Units,Total Units,Price\nAAPL,10,15,190\nKO,4,4,60")
    with pytest.raises(ColumnDetectionError, match="could each be the quantity"):
        read_holdings(path)
    assert read_holdings(path, columns={"Total Units": "quantity"}).shares == {"AAPL": 15, "KO": 4}


@pytest.mark.parametrize("headings", ["Quantity (lots),Price", "Shares (000s),Price", "Lot,Harga"])
def test_multiples_of_shares_are_a_question(headings, write_file):
    with pytest.raises(ColumnDetectionError, match="the shares or the values"):
        read_holdings(write_file(f"Symbol,{headings}\nTLKM.JK,25,3000\nASII.JK,8,5100"))


def test_indonesian_heading_excludes_the_us_listing(write_file):
    path = write_file("Symbol,Shares,Harga\nBBCA,300,9100")
    with pytest.raises(MissingTickerError):
        read_holdings(path)
    assert read_holdings(path, exchange="IDX").shares == {"BBCA.JK": 300}


def test_hebrew_headings_are_recognized(write_file):
    path = write_file("שם נייר,כמות,שער\nטבע,30,6100")
    with pytest.raises(MissingTickerError):
        read_holdings(path)
    assert read_holdings(path, tickers={"טבע": "TEVA.TA"}).shares == {"TEVA.TA": 30}


def test_deposit_with_a_code_and_no_gain_is_cash(write_file):
    text = (
        "Symbol,CUSIP,Description,Quantity,Price,Value,Unrealized Gain\n"
        "AAPL,037833100,APPLE INC,10,190,1900,250\n,990156937,BANK DEPOSIT,320,1.00,320,"
    )
    assert read_holdings(write_file(text)).cash == {"USD": 320}


@pytest.mark.parametrize(
    "bonds",
    [
        "Name,ISIN,Index,Vencimento,Quantity,Value\nNote A,BRSTNCNTB6A3,IPCA,2031-05-15,2,900",
        "Name,Code,Vencimento,Quantity,Value\nNote A,CDB5512XY01,2031-05-15,2,900",
    ],
)
def test_text_of_a_bond_is_not_a_ticker(bonds, write_file):
    portfolio = read_holdings(write_file(f"Ticker,Shares,Value\nVALE3.SA,10,600\n\n{bonds}"))
    assert (portfolio.tickers, len(portfolio.other_assets)) == (["VALE3.SA"], 1)
