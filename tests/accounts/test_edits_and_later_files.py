"""Tests of typed lots and cash, and of the later files that confirm or replace them."""

from dataclasses import replace
from datetime import date, timedelta
from types import SimpleNamespace

import pytest

from stockmap import read_holdings
from stockmap.model.money import Money
from stockmap.model.tax_lot import TaxLot
from stockmap.model.tax_profile import TaxProfile
from stockmap.services.account_edits import set_cash
from stockmap.tax.security_history import replay_security

PURCHASES = ["2019-03-15,Buy,KO,400,10", "2022-10-14,Buy,KO,200,20", "2024-01-16,Buy,KO,100,200"]
SALE = "2024-08-05,Sell,KO,{},205"


def list_lots(portfolio):
    return [
        (lot.acquired and lot.acquired.year, lot.shares, round(lot.cost_basis.amount, 2))
        for lot in portfolio.positions[0].lots
    ]


@pytest.fixture
def portfolio(read_history, read_statement):
    rows = "KO,700,200,140000,28000", "Cash,,,8000,"
    return read_statement("2024-07-31", *rows, previous=read_history(*PURCHASES))


@pytest.mark.parametrize("order_amount", [None, Money(-100, "USD")])
@pytest.mark.parametrize("shares", [40, 100])
def test_confirmed_sale_takes_the_chosen_lot(
    shares, order_amount, portfolio, read_history, read_statement
):
    position = portfolio.positions[0]
    *lots, newest = position.lots
    lots += [newest.resize(100 - shares)] * (shares < 100)
    portfolio = portfolio.with_positions(position.with_lots(lots, date(2024, 8, 1), order_amount))
    expected = list_lots(portfolio)
    portfolio = read_history(*PURCHASES, SALE.format(shares), previous=portfolio)
    assert list_lots(portfolio) == expected
    row = f"KO,{700 - shares},200,{200 * (700 - shares)},{28_000 - 200 * shares}"
    assert list_lots(read_statement("2024-08-30", row, previous=portfolio)) == expected


def test_statement_shows_that_the_broker_sold_the_oldest_lot(
    portfolio, read_history, read_statement
):
    position = portfolio.positions[0]
    portfolio = portfolio.with_positions(position.with_lots(position.lots[:2], date(2024, 8, 1)))
    portfolio = read_history(*PURCHASES, SALE.format(100), previous=portfolio)
    portfolio = read_statement("2024-08-30", "KO,600,200,120000,27000", previous=portfolio)
    assert list_lots(portfolio) == [(2019, 300, 3000), (2022, 200, 4000), (2024, 100, 20_000)]


def test_replaced_cost_does_not_change_the_other_lots(portfolio, read_statement):
    expected = list_lots(portfolio)
    first, second, third = portfolio.positions[0].lots
    lots = first, replace(second, cost_basis=Money(6000, "USD")), third
    portfolio = portfolio.with_positions(portfolio.positions[0].with_lots(lots, date(2024, 8, 1)))
    portfolio = read_statement("2024-08-30", "KO,700,210,147000,28000", previous=portfolio)
    assert list_lots(portfolio) == expected


@pytest.mark.parametrize(("days_later", "expected"), [(-9, 13_000), (0, 13_000), (2, 14_900)])
def test_typed_cash_includes_the_earlier_transactions(days_later, expected, portfolio, write_file):
    portfolio = set_cash(portfolio, portfolio.default_account, "13000", "USD")
    day = date.today() + timedelta(days_later)
    text = (
        "Account,Date,Action,Symbol,Quantity,Price,Amount\n"
        f"Z1234567,{day},Deposit,,,,5000\nZ1234567,{day},Buy,PG,20,155,-3100\n"
    )
    assert read_holdings(write_file(text), portfolio).cash == {"USD": expected}


def test_purchase_on_the_day_of_typed_cash_is_paid(portfolio, read_history):
    portfolio = set_cash(portfolio, portfolio.default_account, "13000", "USD")
    portfolio = read_history(f"{date.today()},Buy,PG,20,155", previous=portfolio)
    assert portfolio.cash == {"USD": 9_900}


def test_rounded_costs_keep_their_typed_dates(read_statement):
    row = "KO,700,200,140000,28000"
    portfolio = read_statement("2024-07-31", row)
    lots = [TaxLot(350, date(year, 3, 2), Money(13_995, "USD")) for year in (2020, 2021)]
    portfolio = portfolio.with_positions(portfolio.positions[0].with_lots(lots, date(2024, 8, 1)))
    portfolio = read_statement("2024-08-30", row, previous=portfolio)
    assert list_lots(portfolio) == [(2020, 350, 14_000), (2021, 350, 14_000)]


@pytest.mark.parametrize(("preset", "expected"), [("US", [4000, 4000]), ("CA", [16_000, 8000])])
def test_tax_replay_follows_the_chosen_lot(preset, expected, read_history):
    portfolio = read_history(*PURCHASES)
    position = portfolio.positions[0]
    portfolio = portfolio.with_positions(position.with_lots(position.lots[:2], date(2024, 8, 1)))
    portfolio = read_history(*PURCHASES, SALE.format(30), SALE.format(70), previous=portfolio)
    converter = SimpleNamespace(currency="USD", convert=lambda amount, *_: amount)
    result = replay_security(
        "KO", portfolio.positions, (), TaxProfile.from_preset(preset), converter
    )
    assert [lot.shares * lot.unit_cost for lot in result.lots] == pytest.approx(expected)
