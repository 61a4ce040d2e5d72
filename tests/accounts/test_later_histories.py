"""Tests of a history that continues what an earlier file stated."""

import pytest

from stockmap import read_holdings

HEADER = "Date,Account Number,Action,Symbol,Description,Quantity,Price,Amount\n"
STATEMENT = """Positions as of 2024-05-01
Account Number,Symbol,Quantity,Last Price,Market Value
12345678,KO,20,$60,$1200
12345678,Cash,,,$5000"""
PURCHASE = ("2024-01-16", "Buy,KO,COCA COLA,20,50,-1000")


def format_history(*rows):
    return HEADER + "".join(f"{day},12345678,{cells}\n" for day, cells in rows)


@pytest.mark.parametrize("is_one_import", [False, True])
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("Deposit,,,,,10000", 6000),
        ("Dividend,KO,COCA COLA,,,4100", 100),
        ("Sweep,,,,,10000", 0),
        ("Journal,,Beginning balance,,,10000", 0),
        ("Zork,,,,,10000", 0),
    ],
)
def test_later_receipts_adjust_the_stated_cash(cells, expected, is_one_import, write_file):
    statement = write_file(STATEMENT, "positions.csv")
    text = format_history(
        ("2024-01-15", "Deposit,,,,,700"),
        PURCHASE,
        ("2024-05-16", cells),
        ("2024-05-17", "Buy,PG,PROCTER,60,150,-9000"),
    )
    history = write_file(text, "history.csv")
    if is_one_import:
        portfolio = read_holdings([statement, history])
    else:
        portfolio = read_holdings(history, read_holdings(statement))
    assert sum(portfolio.cash.values()) == expected
    assert read_holdings(history, portfolio).cash == portfolio.cash


def test_overlapping_histories_count_a_withdrawal_once(write_file):
    rows = [PURCHASE, ("2024-05-16", "Withdrawal,,,,,-1500")]
    portfolio = read_holdings(write_file(STATEMENT, "positions.csv"))
    portfolio = read_holdings(write_file(format_history(*rows)), portfolio)
    rows.append(("2024-06-17", "Withdrawal,,,,,-200"))
    assert read_holdings(write_file(format_history(*rows)), portfolio).cash == {"USD": 3300}


@pytest.mark.parametrize(
    "rows",
    [
        ["Distribution,KO,COCA COLA,60,,0"],
        ["Stock Div,KO,COCA COLA,60,,"],
        ["Sell,KO,COCA COLA,-20,60,1200", "Buy,KO,COCA COLA,80,15,-1200"],
    ],
)
def test_split_in_a_later_file_applies_to_the_earlier_lots(rows, write_file):
    previous = read_holdings(write_file(format_history(PURCHASE)))
    later_rows = [("2024-04-15", "Buy,PG,PROCTER,1,150,-150"), *(("2024-04-16", x) for x in rows)]
    lots = read_holdings(write_file(format_history(*later_rows)), previous).tax_lots
    assert lots.query("ticker == 'KO'")[["shares", "cost_basis"]].values.tolist() == [[80, 1000]]


def test_purchase_that_a_later_export_lists_under_a_new_ticker_counts_once(write_file):
    previous = read_holdings(write_file(format_history(PURCHASE)))
    text = format_history(PURCHASE, ("2024-04-16", "Buy,KO,COCA COLA,5,60,-300"))
    path = write_file(text.replace("KO", "COKE"))
    assert read_holdings(path, previous, exchange="US").shares == {"COKE": 25}


def test_histories_may_arrive_newest_first(write_file):
    portfolio = read_holdings(write_file(STATEMENT, "positions.csv"))
    for day, cells in [("2024-06-17", "Withdrawal,,,,,-4000"), ("2024-05-16", "Deposit,,,,,300")]:
        text = format_history((day, cells), (day, "Buy,KO,COCA COLA,1,60,-60"))
        portfolio = read_holdings(write_file(text), portfolio)
    assert portfolio.cash == {"USD": 1180}


def test_sale_and_repurchase_on_one_day_is_no_split(write_file):
    previous = read_holdings(write_file(format_history(PURCHASE)))
    rows = ["Sell,KO,COCA COLA,-10,66,660", "Buy,KO,COCA COLA,11,60,-660"]
    path = write_file(format_history(*(("2024-04-16", cells) for cells in rows)))
    assert read_holdings(path, previous).tax_lots["cost_basis"].tolist() == [500, 660]


@pytest.mark.parametrize(
    ("action", "expected"),
    [("Deposit", 5586), ("Outgoing Wire", 5000), ("Interest Charged", 5000)],
)
def test_history_of_only_receipts_adjusts_the_cash(action, expected, write_file):
    text = format_history(
        ("2024-05-16", "Dividend,KO,COCA COLA,,,86"), ("2024-05-17", f"{action},,,,,500")
    )
    previous = read_holdings(write_file(STATEMENT, "positions.csv"))
    assert read_holdings(write_file(text), previous).cash == {"USD": expected}


def test_split_keeps_the_stated_value(write_file):
    previous = read_holdings(write_file(STATEMENT, "positions.csv"))
    text = format_history(PURCHASE, ("2024-05-16", "Stock Split,KO,COCA COLA,20,,"))
    position = read_holdings(write_file(text), previous).positions[0]
    assert (position.shares, position.amount.amount) == (40, 1200)
