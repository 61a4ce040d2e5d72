"""Tests of the positions files that people type, whose numbers are round, stale or missing."""

import pytest

from stockmap import read_holdings
from stockmap.utils.errors import MissingTickerError, UnresolvedRowError

HEADER = "Ticker,Shares,Price,Value\nAAPL,10,190,1900\nKO,20,60,1200\n"
SHARES = {"AAPL": 10, "KO": 20, "MSFT": 5}


@pytest.mark.parametrize(
    ("text", "ticker"),
    [
        ("Ticker,Value\nAAPL,1000.25\nMSFT,2000.5\nKO,500\nVTI,3500.75", "VTI"),
        ("Ticker,Shares,Value\nAAPL,10,1000\nMSFT,5,2000\nKO,5,500\nVTI,,3600", "VTI"),
        ("Ticker,Shares,Value\naapl,10,1000\nmsft,5,2250\nvti,,3250", "VTI"),
        ("Ticker,Shares,Value\nAAPL,10,1900\nMSFT,5,2000\nTotal,,3900\nGOOGL,,3900", "GOOGL"),
        ("ticker,shares,value,currency\nNA,0.01,,\n005930,,100.01,USD\nCash,,100,USD", "005930"),
    ],
)
def test_row_with_a_ticker_is_no_total(text, ticker, write_file):
    assert read_holdings(write_file(text)).tickers[-1] == ticker


def test_unknown_word_that_sums_the_rows_is_unresolved_without_other_evidence(write_file):
    path = write_file("Ticker,Value\nAAPL,1000.25\nMSFT,2000.5\nKO,500\nKOKKU,3500.75")
    with pytest.raises(UnresolvedRowError, match="line 5: Its value equals the sum"):
        read_holdings(path)


@pytest.mark.parametrize("value", ["2100", "2400", "2093.45"])
def test_stale_value_is_noted(value, write_file):
    portfolio = read_holdings(write_file(f"{HEADER}MSFT,5,400,{value}"))
    assert portfolio.shares == SHARES
    assert "not quite the quantity times the price for MSFT" in portfolio.notes[0]


@pytest.mark.parametrize("value", ["4000", "2400.55"])
def test_value_that_is_far_off_is_unresolved(value, write_file):
    with pytest.raises(UnresolvedRowError, match="does not give the value"):
        read_holdings(write_file(f"{HEADER}MSFT,5,400,{value}"))


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}MSFT,5,400",
        f"{HEADER}MSFT,5,400,2000\nTotal,,,5000",
        f"{HEADER}MSFT,5,400,2000\nTotal,,,5100\nGain,,,400",
        "Ticker,Shares,Notes\nAAPL,10,bought in 2019\nMSFT,5,sell at 500\nKO,20,hold",
    ],
)
def test_omitted_cells_estimates_and_comments_raise_nothing(text, write_file):
    portfolio = read_holdings(write_file(text))
    assert (portfolio.shares, len(portfolio.tickers)) == (SHARES, 3)


@pytest.mark.parametrize("cells", [",400,2000", "NaN,400,2000", "#REF!,,2000", "inf,,", "n/a,400,"])
def test_missing_quantity_is_unresolved(cells, write_file):
    path = write_file(f"{HEADER}MSFT,{cells}")
    with pytest.raises(UnresolvedRowError, match="line 4: Its quantity is blank or is not a"):
        read_holdings(path)
    assert read_holdings(path, skip_lines=4).shares == {"AAPL": 10, "KO": 20}


def test_row_that_is_sized_by_value_is_noted(write_file):
    portfolio = read_holdings(write_file(f"{HEADER}MSFT,,,2000"))
    assert portfolio.tickers == ["AAPL", "KO", "MSFT"]
    assert "The quantity is blank for MSFT" in portfolio.notes[0]


def test_factor_of_a_value_is_no_quantity(write_file):
    text = "Ticker,Value,Beta,Exposure\nAAPL,5000,1.2,6000\nMSFT,3000,1.1,3300\nKO,2000,0.6,1200"
    assert not read_holdings(write_file(text)).shares


@pytest.mark.parametrize(
    "row", ["Tunai,,,500", "Dollars,,,500", "USD,500,,", "Vaba raha,500,1,500"]
)
def test_cash_in_other_words_is_cash(row, write_file):
    portfolio = read_holdings(write_file(HEADER + row))
    assert (portfolio.tickers, portfolio.cash) == (["AAPL", "KO"], {"USD": 500})


@pytest.mark.parametrize("title", ["ISA Account", "Dividend received: GBP 4.10"])
def test_title_from_another_market_makes_a_bare_symbol_a_question(title, write_file):
    with pytest.raises(MissingTickerError, match="VWRL"):
        read_holdings(write_file(f"{title}\nCode,Units held,Price\nVWRL,10,10050"))


@pytest.mark.parametrize(
    "rows",
    [
        "AAPL,10,200,2000\nMSFT,500,41,\nKO,20,60,1200\nTotal,,,3200",
        "AAPL,10,200,2000\nMSFT,500,41\nKO,20,60,1200",
    ],
    ids=["sum of the filled cells", "no whole quantity at that price"],
)
def test_row_without_a_total_is_counted(rows, write_file):
    portfolio = read_holdings(write_file(f"Ticker,Shares,Price,Total\n{rows}"))
    assert portfolio.shares == {"AAPL": 10, "MSFT": 500, "KO": 20}


def test_table_that_restates_the_holdings_is_not_added(write_file):
    text = (
        "Symbol,Quantity,Price,Value\nKO,20,60,1200\nPG,3,150,450\n\n"
        "Ticker,Shares,Market Value,Cost Basis\nKO,20,1200,900\nPG,3,450,400"
    )
    assert read_holdings(write_file(text)).shares == {"KO": 20, "PG": 3}
