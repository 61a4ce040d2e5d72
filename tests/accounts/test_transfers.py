"""Tests of tax lots that follow their shares from one account to another."""

from datetime import date

import pytest

from stockmap import read_holdings
from stockmap.model.money import Money
from stockmap.model.tax_lot import TaxLot

SOURCE_ROWS = (
    "2023-01-09,Buy,KO,100,60",
    "2024-01-08,Buy,KO,50,70",
    "2025-01-06,Transfer Out,KO,120,",
)
TARGET_ROWS = "2024-06-03,Buy,KO,10,65", "2025-01-09,Transfer In,KO,120,"


@pytest.fixture
def write_history(write_file):
    def write_rows(account, *rows):
        lines = ["Account,Date,Action,Symbol,Quantity,Price", *(f"{account},{row}" for row in rows)]
        return write_file("\n".join(lines), f"{account}.csv")

    return write_rows


def get_lots(portfolio, account):
    return next(p.lots for p in portfolio.all_positions if p.account == account)


def make_lot(shares, day, cost):
    return TaxLot(shares, date.fromisoformat(day), Money(cost, "USD"))


@pytest.mark.parametrize("step", [1, -1])
def test_oldest_lots_follow_a_transfer_and_are_sold_first(write_history, step):
    source = write_history("Joint", *SOURCE_ROWS)
    target = write_history("Individual", *TARGET_ROWS, "2025-02-03,Sell,KO,40,72")
    first, second = (source, target)[::step]
    portfolio = read_holdings(second, previous=read_holdings(first))
    assert get_lots(portfolio, "Joint") == (make_lot(30, "2024-01-08", 2100),)
    assert get_lots(portfolio, "Individual") == (
        make_lot(60, "2023-01-09", 3600),
        make_lot(20, "2024-01-08", 1400),
        make_lot(10, "2024-06-03", 650),
    )
    assert read_holdings(target, previous=portfolio).tax_lots.equals(portfolio.tax_lots)


def test_lots_pass_through_two_transfers_and_a_split(write_history):
    paths = [
        write_history("Individual", "2025-03-05,Transfer In,KO,240,"),
        write_history(
            "Brokerage",
            "2025-01-09,Transfer In,KO,120,",
            "2025-02-03,Stock Split,KO,120,",
            "2025-03-03,Transfer Out,KO,240,",
        ),
        write_history("Joint", *SOURCE_ROWS),
    ]
    assert get_lots(read_holdings(paths), "Individual") == (
        make_lot(200, "2023-01-09", 6000),
        make_lot(40, "2024-01-08", 1400),
    )


@pytest.mark.parametrize(
    ("account", "day", "shares"),
    [
        ("Individual", "2025-06-09", 120),
        ("Individual", "2025-01-09", 121),
        ("IRA", "2025-01-09", 120),
    ],
)
def test_other_receipts_keep_an_unknown_cost(write_history, account, day, shares):
    target = write_history(account, TARGET_ROWS[0], f"{day},Transfer In,KO,{shares},")
    portfolio = read_holdings([write_history("Joint", *SOURCE_ROWS), target])
    assert get_lots(portfolio, account)[0] == TaxLot(shares)
