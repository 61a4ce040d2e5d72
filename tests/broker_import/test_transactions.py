"""Tests of parsing transaction histories."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stockmap import (
    DateOrderError,
    IncompleteHistoryError,
    InputError,
    UnknownActionError,
    read_holdings,
)

HEADER = "Date,Action,Symbol,Quantity,Price,Amount\n"
BUY_ROW = "2024-01-02,Buy,KO,10,60,-600\n"

# Each leaves six shares of KO.
HISTORIES = {
    "words": HEADER + BUY_ROW + "2024-02-01,Sell,KO,4,61,244",
    "newest first": HEADER + "2024-02-01,Sell,KO,-4,61,244\n" + BUY_ROW,
    "signs alone": "Date,Symbol,Quantity,Price\n2024-01-02,KO,10,60\n2024-02-01,KO,-4,61",
    "unknown words, by the money": HEADER + "2024-01-02,Foo,KO,10,60,-600\n"
    "2024-02-01,Bar,KO,4,61,244\n2024-03-01,Baz,KO,6,0.5,3",
    "one word both ways": HEADER + "2024-01-02,Trade,KO,10,60,-600\n2024-02-01,Trade,KO,4,61,244",
    "costs are positive": HEADER + "2024-01-02,Buy,KO,10,60,600\n2024-02-01,Sell,KO,4,61,-244",
    "sales signed or not": HEADER
    + BUY_ROW
    + "2024-02-01,Sell,KO,-2,61,122\n2024-02-02,Sell,KO,2,61,122",
    "options' words for shares": HEADER
    + "2024-01-02,BTO,KO,10,60,-600\n2024-02-01,STC,KO,4,61,244\n"
    "2024-02-02,BTO,KO,1,2,-200",
    "options by their strike": "Date,Action,Symbol,Quantity,Price,Strike\n2024-01-02,Buy,KO,6,60,\n"
    "2024-01-03,Buy,KO,2,1.5,65",
    "not executed": "Date,Side,Status,Symbol,Qty\n2024-01-02,Buy,Executed,KO,6\n"
    "2024-01-03,Buy,Not executed,KO,9",
    "balance of cash": "Date,Action,Symbol,Quantity,Price,Amount,Foo\n"
    "2024-01-02,Bar,KO,5,60,300,700\n"
    "2024-01-03,Bar,KO,5,60,300,400\n2024-02-01,Baz,KO,4,61,244,644",
    "balance of shares": "Date,Action,Symbol,Quantity,Foo\n2024-01-02,Bar,KO,5,5\n"
    "2024-01-03,Bar,KO,5,10\n2024-02-01,Baz,KO,4,6",
    "no known heading": "Aa;Bb;Cc;Dd;Ee;Ff\n2024-01-02;Xx;US1912161007;10;60,5;-605\n"
    "2024-02-01;Yy;US1912161007;4;61,5;246",
    "debit and credit": "Date,Symbol,Quantity,Debit,Credit\n2024-01-02,KO,10,600,\n"
    "2024-02-01,KO,4,,244",
    "two quantities": "Date,Symbol,Buy Quantity,Sell Quantity\n2024-01-02,KO,10,\n2024-02-01,KO,,4",
    "in a sentence": "Date,Symbol,Description,Amount\n2024-01-02,KO,Bought 10 KO @ 60.5,-605\n"
    "2024-02-01,KO,Sold 4 KO @ 61,244\n2024-03-01,KO,Dividend,3",
    "reinvested": HEADER + "2024-01-02,Buy,KO,5.5,60,-330\n2024-03-01,Dividend,KO,,,30\n"
    "2024-03-01,Dividend Reinvestment,KO,0.5,60,-30",
    "reinvested, called a dividend": HEADER + "2024-01-02,Buy,KO,5.5,60,-330\n"
    "2024-03-01,Dividend,KO,0.5,60,-30",
    "a dividend as one unit": HEADER
    + "2024-01-02,Buy,KO,6,60,-360\n2024-03-01,Dividend,KO,1,45,45",
    "a split adds": HEADER + "2024-01-02,Buy,KO,2,180,-360\n2024-03-01,Stock Split,KO,4,,",
    "a reverse split": HEADER + "2024-01-02,Buy,KO,60,6,-360\n2024-03-01,Reverse Split,KO,60S,,\n"
    "2024-03-01,Reverse Split,KO,6,,",
    "a split's total": HEADER + "2024-01-02,Buy,KO,0.6,600,-360\n2024-03-01,Split,KO,6,,",
    "transfers": HEADER + "2024-01-02,Transfer In,KO,10,,\n2024-03-01,Transfer Out,KO,4,,",
    "words run together": HEADER + "2024-01-02,BuyX,KO,5,60,300\n2024-02-01,ShrsIn,KO,4,,\n"
    "2024-03-01,TransferOut,KO,3,,",
    "taken back": HEADER + "2024-01-02,Buy,KO,3,60,-180\n2024-01-03,Buy,KO,3,60,-180\n"
    "2024-01-04,Buy,KO,9,60,-540\n2024-01-05,Buy,KO,-9,60,540",
    "a short sale": HEADER + "2024-01-02,Buy,KO,6,60,-360\n2024-01-02,Sell Short,PEP,5,160,800\n"
    "2024-01-09,Buy,PEP,3,150,-450",
    "cancelled": "Date,Side,Status,Symbol,Qty\n2024-01-02,Buy,Filled,KO,6\n"
    "2024-01-03,Buy,Cancelled,KO,9",
    "currency and options": HEADER
    + "2024-01-02,Buy,KO,6,60,-360\n2024-01-03,Buy,EUR.USD,900,1.1,-990\n"
    "2024-01-04,Buy,KO240621C60,1,2,-200",
    "bought on one venue, sold on another": "Date,Side,Symbol,Exchange,Qty\n"
    "2024-01-02,B,KO,NYSE,10\n2024-02-01,S,KO,ARCA,4",
    "a total": HEADER + "2024-01-02,Buy,KO,6,60,-360\nTotal,,,6,,-360",
    "no dates": "Action,Symbol,Quantity\nBuy,KO,10\nSell,KO,4",
    "order shown by weekends": HEADER + "03/06/2024,Buy,KO,10,60,-600\n09/06/2024,Sell,KO,4,61,244",
    "Portfolio Performance": "Datum;Typ;Wert;Buchungswährung;Gebühren;Steuern;Stück;ISIN;WKN;"
    "Ticker-Symbol;Wertpapiername\n"
    "2024-01-02T00:00;Kauf;-1.601,00;EUR;1,00;;10;US1912161007;850663;;"
    "Coca-Cola\n2024-02-01T00:00;Verkauf;244,00;EUR;;;4;US1912161007;850663;;Coca-Cola\n"
    "2024-03-01T00:00;Dividende;3,00;EUR;;;6;US1912161007;850663;;Coca-Cola",
}


@pytest.mark.parametrize("layout", HISTORIES)
def test_history_layouts_give_expected_shares(layout, write_file):
    portfolio = read_holdings(write_file(HISTORIES[layout]))
    assert (portfolio.shares, portfolio.cash) == ({"KO": pytest.approx(6)}, {})


@pytest.mark.parametrize(
    ("text", "action"),
    [
        (HEADER + BUY_ROW + "2024-02-01,Frobnicate,KO,4,,", "Frobnicate"),
        (HEADER + BUY_ROW + "2024-02-01,Gift,KO,4,,", "Gift"),
        (HEADER + BUY_ROW + "2024-02-01,Transfer,KO,4,,", "Transfer"),
        (HEADER + BUY_ROW + "2024-02-01,Cancel Buy,KO,4,,", "Cancel Buy"),
        ("Date,Symbol,Quantity,Price\n2024-01-02,KO,10,60\n2024-02-01,KO,4,61", "(no word)"),
        (
            "Date,Side,Status,Symbol,Qty\n2024-01-02,Buy,Filled,KO,10\n2024-01-03,Buy,Foo,KO,4",
            "Buy · Foo",
        ),
    ],
)
def test_unknown_action_with_quantity_raises(text, action, write_file):
    path = write_file(text)
    with pytest.raises(UnknownActionError, match=r"line \d.*KO") as exc_info:
        read_holdings(path)
    assert exc_info.value.keywords == (action,)
    assert read_holdings(path, actions={action: "in"}).shares == {"KO": 14}


def test_oversold_history_raises_unless_partial_or_completed(write_file):
    rows = (
        "2024-02-01,Sell,PEP,4,160,640\n2024-03-01,Buy,PEP,5,160,-800\n2024-03-04,Sell,V,1,250,250"
    )
    path = write_file(HEADER + BUY_ROW + rows)
    with pytest.raises(IncompleteHistoryError, match="PEP, V") as exc_info:
        read_holdings(path)
    assert exc_info.value.stocks == ("PEP", "V")
    portfolio = read_holdings(path, partial=True)
    assert portfolio.shares == {"KO": 10, "PEP": 5}
    assert "Earlier trades of PEP, V are missing" in portfolio.notes[0]
    earlier_path = write_file(
        HEADER + "2023-01-03,Buy,PEP,7,150,-1050\n2023-01-03,Buy,V,1,200,-200", "2023.csv"
    )
    assert read_holdings([path, earlier_path]).shares == {"PEP": 8, "KO": 10}


def test_dividend_without_trades_adds_note(write_file):
    assert (
        "no trades of PEP"
        in read_holdings(write_file(HEADER + BUY_ROW + "2024-03-01,Dividend,PEP,,,9")).notes[0]
    )


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (HEADER + BUY_ROW + "2024-02-01,Buy,KO,,60,-240", "line 3: It should move shares"),
        (
            HEADER + BUY_ROW + "2024-02-01,Transfer In,KO,#N/A,,",
            "line 3: It should move shares",
        ),
        (HEADER + BUY_ROW + "2024-02-01,Buy,KO,four,60,-240", "line 3: 'four' is not a number"),
        (HEADER + BUY_ROW + "soon,Buy,KO,4,60,-240", "line 3: 'soon' is not a date"),
        (HEADER + BUY_ROW + "2024-02-01,Sell,KO,10,60,600", "has been sold"),
        ("Date,Action,Symbol,Amount\n2024-01-02,Buy,KO,600", "no column has their quantities"),
        (
            "Date,Symbol,Shares,Market Value\n2024-01-31,KO,5,300\n2024-02-29,KO,5,310",
            "past positions",
        ),
    ],
)
def test_invalid_file_raises_with_cause(text, expected_message, write_file):
    with pytest.raises(InputError, match=expected_message):
        read_holdings(write_file(text))


def test_ambiguous_date_order_raises(write_file):
    path = write_file(HEADER + "01/02/2024,Buy,KO,10,60,-600")
    with pytest.raises(DateOrderError):
        read_holdings(path)
    assert read_holdings(path, day_first=True).shares == {"KO": 10}


def test_trades_are_deduplicated_only_across_files_of_one_account(write_file):
    duplicate_path = write_file(HEADER + BUY_ROW + BUY_ROW, "a.csv")
    single_path = write_file(HEADER + BUY_ROW, "b.csv")
    assert read_holdings([duplicate_path, single_path]).shares == {"KO": 20}
    accounts = [
        write_file(f"Account,{HEADER}{number},{BUY_ROW}", f"{number}.csv") for number in (111, 222)
    ]
    assert read_holdings(accounts).shares == {"KO": 20}


@given(
    trades=st.lists(
        st.tuples(st.sampled_from(["KO", "NA", "BRK.B"]), st.integers(-9, 20)),
        min_size=2,
        max_size=25,
    ),
    cuts=st.tuples(st.integers(1, 25), st.integers(0, 25)),
    backwards=st.booleans(),
)
def test_overlapping_files_give_same_share_counts(write_file, trades, cuts, backwards):
    expected_shares = {"V": 1}
    lines = ["2023-01-02,Buy,V,1,9,-9\n"]
    for day, (symbol, change) in zip(
        pd.bdate_range("2024-01-02", periods=25), trades, strict=False
    ):
        ticker = symbol.replace(".", "-")
        change = max(change, -expected_shares.get(ticker, 0))
        if change:
            expected_shares[ticker] = expected_shares.get(ticker, 0) + change
            side = "Buy" if change > 0 else "Sell"
            lines.append(f"{day:%Y-%m-%d},{side},{symbol},{abs(change)},9,{-9 * change}\n")
    parts = lines[: cuts[0]], lines[min(*cuts, len(lines) - 1) :]
    files = [
        write_file(HEADER + "".join(part[::-1] if backwards else part), f"{n}.csv")
        for n, part in enumerate(parts)
    ]
    assert read_holdings(files, tickers={"NA": "NA"}).shares == {
        ticker: count for ticker, count in expected_shares.items() if count
    }


@pytest.mark.parametrize(
    "irregular_row", ["", ",,,,,\n", "\n", '2024-01-02,Fee,"two\nlines",,,-1\n', "2024-01-02,Fee\n"]
)
def test_large_file_tolerates_irregular_rows_and_reports_line_numbers(irregular_row, write_file):
    sizes = np.random.default_rng(0).integers(1, 2000, 20_000)
    rows = [f'2024-01-02 09:{n % 60:02}:00,Buy,KO,"{n:,}",$60.00,-{60 * n}\n' for n in sizes]
    rows[9_000] += irregular_row
    text = "My trades\n\n" + HEADER + "".join(rows) + "\nThe end\n"
    assert read_holdings(write_file(text)).shares == {"KO": sizes.sum()}
    rows[15_000] = "2024-01-02,Buy,KO,four,60,-240\n"
    with pytest.raises(InputError, match=f"line {15_004 + irregular_row.count(chr(10))}:"):
        read_holdings(write_file("My trades\n\n" + HEADER + "".join(rows)))
