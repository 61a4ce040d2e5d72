"""Tests of the cost basis that files give: execution prices, fees and corporate actions."""

import math

import pytest

from stockmap import read_holdings

HEADER = "Date,Action,Symbol,Description,Quantity,Price,Amount\n"
PURCHASE = HEADER + "2024-01-16,Buy,KO,COCA COLA,20,50,-1000\n"
# Each file holds one stock, and has its expected shares and total cost.
FILES = {
    "a price that equals the cost per share of 100 shares": (
        "Symbol,Quantity,Base,Cost per share,Last price,Market value\n"
        "KO,100,41,41,60,6000\nKO,100,52,52,60,6000\nKO,100,37,37,60,6000\nKO,100,44.9,45,60,6000",
        (400, 17_500),
    ),
    "the opening price of a dated position": (
        "Symbol,Open Date,Quantity,Open Price,Current Price,Market Value\n"
        "KO,2024-01-16,10,52.5,60,600",
        (10, 525),
    ),
    "costs that are written as debits": (
        "Symbol,Quantity,Mark,Cost,Market Value\nKO,10,60,-525,600",
        (10, 525),
    ),
    "an average price beside the order's limit": (
        "Symbol,Side,Status,Filled,Price,Avg Price,Placed Time\n"
        "KO,Buy,Filled,10,55,52.5,2024-01-16\nKO,Buy,Cancelled,0,40,,2024-01-17",
        (10, 525),
    ),
    "fees beside their total": (
        "Date,Action,Symbol,Quantity,Price,Brokerage,GST,Total Charges\n"
        "2024-01-16,Buy,KO,10,50,5,1,6",
        (10, 506),
    ),
    "a commission beside a subtotal of taxes": (
        "Date,Action,Symbol,Quantity,Price,Commission,Total Tax\n2024-01-16,Buy,KO,10,50,10,1.5",
        (10, 511.5),
    ),
    "a commission that includes its tax": (
        "Date,Action,Symbol,Quantity,Price,Brokerage (inc GST),GST\n2024-01-16,Buy,KO,10,50,11,1",
        (10, 511),
    ),
    "an account number that is headed like a fee": (
        "Date,Brokerage Account,Action,Symbol,Quantity,Price\n2024-01-16,4471,Buy,KO,10,50",
        (10, 500),
    ),
    "a conversion fee that the exchange rate includes": (
        "Date,Action,Symbol,Quantity,Price,FX Rate,FX Fee,Amount (GBP)\n"
        "2024-01-16,Buy,KO,10,50,1.25,1.8,400\n2024-02-16,Buy,KO,20,51,1.2,3.8,850",
        (30, 1250),
    ),
    "a reinvested dividend without a price": (
        PURCHASE + "2024-04-16,Dividends,KO,COCA COLA,2,,-104",
        (22, 1104),
    ),
    "a split that only the description names": (
        PURCHASE + "2024-04-16,Dividend,KO,COCA COLA STK SPLIT ON 20 SHS,60,,0",
        (80, 1000),
    ),
    "a split that is called a distribution": (
        PURCHASE + "2024-04-16,Distribution,KO,COCA COLA,60,,0",
        (80, 1000),
    ),
    "a reverse split that is written as an exchange": (
        PURCHASE + "2024-04-16,Exchange,KO,COCA COLA,-20,,0\n2024-04-16,Exchange,KO,COCA COLA,6,,0",
        (6, 1000),
    ),
    "a split that has a price but no exchange": (
        "Date,Action,Symbol,Exchange,Currency,Quantity,Price,Amount\n"
        "2024-01-16,Buy,KO,NYSE,USD,20,50,-1000\n2024-04-16,Deposit,KO,,USD,80,10,",
        (100, 1000),
    ),
    "a fee in the account's currency": (
        "Date,Symbol,Quantity,Price,,Exchange rate,Fees,Total\n"
        "2024-01-16,KO,10,50,USD,1.25,-2,-402\n2024-02-16,KO,20,51,USD,1.2,-2,-852\n"
        "2024-03-18,KO,-10,60,USD,1.2,-2,498",
        (20, 1022.4),
    ),
    "a change of name": (
        HEADER + "2024-01-16,Buy,OLD,OLD CORP,20,50,-1000\n"
        "2024-04-16,Name change,OLD,OLD CORP,-20,,\n2024-04-16,Name change,KO,COCA COLA,20,,",
        (20, 1000),
    ),
    "one fill with the amount of the whole order": (
        PURCHASE + "2024-01-17,Buy,KO,COCA COLA,20,51,-1020\n"
        "2024-02-16,Buy,KO,COCA COLA,5,52,0\n2024-02-16,Buy,KO,COCA COLA,5,52,-520",
        (50, 2540),
    ),
}


@pytest.mark.parametrize(("text", "expected"), FILES.values(), ids=FILES)
def test_cost_basis(text, expected, write_file):
    lots = read_holdings(write_file(text)).tax_lots
    assert set(lots["ticker"]) == {"KO"}
    totals = lots[["shares", "cost_basis"]].sum(skipna=False)
    assert tuple(totals) == pytest.approx(expected)


def test_lots_continue_under_a_new_isin_of_equal_value(write_file):
    text = """Date,Product,ISIN,Quantity,Price,Total EUR
2022-10-18,SAP SE,DE0007164600,10,90,-900
2022-10-19,SAP SE,DE0007164600,-10,91,910
2022-11-08,TUI AG,DE000TUAG000,780,1.5,-1170
2023-02-24,TUI AG,DE000TUAG000,-780,1.83,1427.4
2023-02-24,TUI AG,DE000TUAG505,78,18.3,-1427.4"""
    lots = read_holdings(write_file(text), tickers={"DE000TUAG505": "TUI1.DE"}).tax_lots
    assert lots[["shares", "cost_basis"]].to_numpy().tolist() == [[78, 1170]]
    assert str(lots["acquired"].iloc[0].date()) == "2022-11-08"


def test_cost_that_gains_have_made_negative_is_unknown(write_file):
    text = "Symbol,Quantity,Last Price,Market Value,Cost Basis\nKO,10,60,600,-90\nPG,5,160,800,700"
    first, second = read_holdings(write_file(text)).tax_lots["cost_basis"]
    assert math.isnan(first)
    assert second == 700


def test_foreign_file_without_a_currency_gives_a_us_stock_no_cost(write_file):
    text = "Datum;Typ;ISIN;Stück;Kurs\n16.01.2024;Kauf;US1912161007;10;48,50"
    assert read_holdings(write_file(text)).tax_lots["cost_basis"].isna().tolist() == [True]


def test_partial_swap_between_share_classes_keeps_both(write_file):
    text = """Date,Symbol,Name,Quantity,Price,Amount
2024-01-16,GOOGL,Alphabet Inc,100,140,-14000
2024-01-17,KO,Coca-Cola,10,60,-600
2024-04-16,GOOGL,Alphabet Inc,-20,150,3000
2024-04-16,GOOG,Alphabet Inc,19.75,151.9,-3000"""
    assert read_holdings(write_file(text)).shares == {"GOOGL": 80, "KO": 10, "GOOG": 19.75}


def test_exchange_between_two_funds_of_one_issuer_starts_a_new_lot(write_file):
    text = """Date,Symbol,Name,Quantity,Price,Amount
2024-01-16,VTI,Vanguard Total Stock Market ETF,4,250,-1000
2024-04-16,VTI,Vanguard Total Stock Market ETF,-4,300,1200
2024-04-16,BND,Vanguard Total Bond Market ETF,16,75,-1200"""
    assert read_holdings(write_file(text)).tax_lots["cost_basis"].tolist() == [1200]


def test_foreign_stocks_without_symbols_or_currencies_have_no_cost(write_file):
    text = """Name;ISIN;Menge;Kaufwert;Aktuell;Kurswert
SAP;DE0007164600;10;900,00;120,00;1200,00
Coca-Cola;US1912161007;10;480,00;55,00;550,00"""
    lots = read_holdings(write_file(text)).tax_lots
    assert lots["shares"].tolist() == [10, 10]
    assert lots["cost_basis"].isna().all()
