"""Tests on the workbooks that people keep themselves."""

import openpyxl
import pytest

from stockmap import read_holdings
from stockmap.utils.errors import ColumnDetectionError

HEADER = ["Ticker", "Shares", "Price"]


@pytest.fixture
def write_formatted_sheet(write_workbook):
    def write(rows, references, number_format):
        workbook = openpyxl.load_workbook(path := write_workbook({"Sheet1": rows}))
        for reference in references:
            workbook.active[reference].number_format = number_format
        workbook.save(path)
        return path

    return write


def test_summary_of_the_other_sheets_is_left_out(write_workbook):
    sheets = {
        "Overview": [HEADER, ["KO", 30, 60], ["PG", 5, 150]],
        "Brokerage": [HEADER, ["KO", 10, 60], ["PG", 5, 150]],
        "Roth IRA": [HEADER, ["KO", 20, 60]],
    }
    portfolio = read_holdings(write_workbook(sheets))
    assert portfolio.shares == {"KO": 30, "PG": 5}
    assert list(portfolio.accounts.index) == ["Brokerage", "Roth IRA"]


@pytest.mark.parametrize("names", [("June", "July"), ("Q1", "Q2"), ("2026-06", "2026-07")])
def test_sheets_of_two_periods_are_not_added(names, write_workbook):
    tables = ([HEADER, ["KO", shares, 60], ["PG", 5, 150]] for shares in (10, 11))
    with pytest.raises(ColumnDetectionError, match="two accounts or two dates"):
        read_holdings(write_workbook(dict(zip(names, tables, strict=True))))


@pytest.mark.parametrize(
    ("number_format", "currency"),
    [
        ('"£"#,##0.00', "GBP"),
        ("#,##0.00\\ [$€-407]", "EUR"),
        ("[$CHF]\\ 0.00", "CHF"),
        ("0.00", "USD"),
    ],
)
def test_cell_format_gives_the_currency(number_format, currency, write_formatted_sheet):
    rows = [[], [None, "Ticker", "Shares", "Cost Basis", "Value"], [None, "KO", 10, 450, 480.5]]
    path = write_formatted_sheet(rows, ["D3", "E3"], number_format)
    lots = read_holdings(path).tax_lots
    assert lots[["cost_basis", "currency"]].to_numpy().tolist() == [[450, currency]]


def test_trust_in_a_retirement_plan_keeps_its_balance(write_file):
    path = write_file(
        'Investment,Units,Balance\nLarge Cap Index Trust,200,"$90,000.00"\n', "401k.csv"
    )
    (position,) = read_holdings(path, tickers={"Large Cap Index Trust": "VOO"}).other_positions
    assert (position.proxy, position.amount.amount) == ("VOO", 90_000)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([["Symbol", "Shares", "Avg Cost (p)"], ["TSCO.L", 100, 250]], [250, "GBP"]),
        ([["Symbol", "Shares", "Avg Cost", "Currency"], ["KO", 10, 50, "USD"]], [500, "USD"]),
    ],
)
def test_heading_or_column_overrules_the_format(rows, expected, write_formatted_sheet):
    lots = read_holdings(write_formatted_sheet(rows, ["C2"], '"£"0.00')).tax_lots
    assert lots[["cost_basis", "currency"]].to_numpy().tolist() == [expected]


@pytest.mark.parametrize("names", [("Joint", "Roth IRA", "IRA"), ("Jan", "Eva", "May")])
def test_account_that_equals_a_sum_by_chance_is_kept(names, write_workbook):
    tables = [["KO", 100, 60], ["PG", 50, 150]], [["KO", 100, 60], ["V", 2, 300]], [["PG", 50, 150]]
    sheets = {name: [HEADER, *rows] for name, rows in zip(names, tables, strict=True)}
    assert read_holdings(write_workbook(sheets)).shares == {"KO": 200, "PG": 100, "V": 2}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Shares Bought,Shares Sold,Shares Left\nKO,100,20,80\nPG,200,0,200", [80, 200]),
        ("Quantity,Open Qty\nKO,100,0\nPG,200,50", [100, 200]),
    ],
)
def test_remaining_shares_need_evidence_of_sales(text, expected, write_file):
    assert list(read_holdings(write_file(f"Symbol,{text}")).shares.values()) == expected


@pytest.mark.parametrize(
    ("name", "cell"), [("Roth IRA", "Individual stock"), ("Brokerage", "Retirement")]
)
def test_descriptive_column_gives_no_tax_status(name, cell, write_file):
    path = write_file(f"Symbol,Shares,Type\nAAPL,10,{cell}\nKO,7,{cell}\n", f"{name}.csv")
    expected = "sheltered" if name == "Roth IRA" else "taxable"
    assert read_holdings(path).accounts["tax_status"].to_dict() == {name: expected}
