"""Tests of the rows that correct a lot or its cost: reversals, fees and returns of capital."""

from dataclasses import replace
from random import Random

import pytest

from stockmap import read_holdings
from stockmap.model.ledger import EntryType, Ledger, build_entries
from stockmap.model.position_records import PositionRecords
from stockmap.storage.document import PortfolioCollection
from stockmap.storage.file_format import open_document, save_document
from stockmap.utils.errors import ColumnDetectionError, InputError
from tests.storage import version_5_values

HEADER = "Account,Date,Action,Symbol,Quantity,Price,Amount\n"
STATEMENT_HEADER = "Account,Symbol,Quantity,Last Price,Market Value,Cost Basis\n"
PURCHASES = ["2024-02-15,Buy,KO,100,60,-6000", "2024-04-15,Buy,KO,50,58,-2900"]


@pytest.fixture
def write_history(write_file):
    def write(rows, name="history.csv"):
        return write_file(HEADER + "".join(f"Z12345678,{row}\n" for row in rows), name)

    return write


@pytest.fixture
def write_statement(write_file):
    def write(rows, day):
        text = STATEMENT_HEADER + "".join(f"Z12345678,{row}\n" for row in rows)
        return write_file(text, f"positions {day}.csv")

    return write


def list_lots(portfolio):
    lots = portfolio.tax_lots
    days = lots["acquired"].dt.strftime("%F").fillna("")
    return list(zip(days, lots["shares"], lots["cost_basis"].round(2), strict=True))


@pytest.mark.parametrize("is_later_file", [False, True])
def test_cancelled_purchase_leaves_the_older_lot(is_later_file, write_history):
    cancellation = "2024-04-16,Cancel Buy,KO,50,58,2900"
    previous = read_holdings(write_history(PURCHASES)) if is_later_file else None
    portfolio = read_holdings(write_history([*PURCHASES, cancellation]), previous)
    assert list_lots(portfolio) == [("2024-02-15", 100, 6000)]


def test_cancelled_sale_restores_its_lot(write_history):
    rows = [PURCHASES[0], "2024-04-15,Sell,KO,-50,58,2900", "2024-04-16,Sell Cancel,KO,50,58,-2900"]
    assert list_lots(read_holdings(write_history(rows))) == [("2024-02-15", 100, 6000)]


def test_reversal_after_a_statement_removes_the_stated_shares(write_history, write_statement):
    history = write_history([*PURCHASES, "2024-04-18,Cancel Buy,KO,50,58,2900"])
    statement = write_statement(["KO,150,60,9000,8900", "Cash,,,100,"], "2024-04-16")
    portfolio = read_holdings([history, statement])
    assert (portfolio.shares, portfolio.cash) == ({"KO": 100}, {"USD": 3000})


@pytest.mark.parametrize("seed", range(20))
def test_reversed_trades_never_change_the_lots(seed):
    rng = Random(seed)
    trades = [(day, rng.randint(1, 9), 50 + day, EntryType.TRADE) for day in range(1, 30, 3)]
    trades += [(day, -rng.randint(1, 3), 60, EntryType.TRADE) for day in (11, 20)]
    cancelled = []
    for day in rng.sample(range(1, 30), 4):
        quantity = rng.choice([-5, 7])
        cancelled += [
            (day, quantity, 10 + day, EntryType.TRADE),
            (day + rng.randint(0, 5), -quantity, 10 + day, EntryType.REVERSAL),
        ]

    def compute_lots(rows):
        days, quantities, prices, types = zip(*sorted(rows), strict=True)
        entries = build_entries(days, quantities, prices, amounts=prices, types=types)
        return PositionRecords(Ledger(entries.tobytes(), currency="USD")).lots

    assert compute_lots(trades + cancelled) == compute_lots(trades)


@pytest.mark.parametrize("is_later_file", [False, True])
def test_return_of_capital_reduces_each_share_equally(is_later_file, write_history):
    rows = ["2024-06-14,Return Of Capital,KO,,,300", "2024-07-15,Buy,KO,10,62,-620"]
    previous = read_holdings(write_history(PURCHASES)) if is_later_file else None
    path = write_history(rows if is_later_file else PURCHASES + rows)
    portfolio = read_holdings(path, read_holdings(path, previous))
    assert [cost for *_, cost in list_lots(portfolio)] == [5800, 2800, 620]


def test_fee_in_its_own_row_adds_to_the_cost_and_is_paid_once(write_history, write_statement):
    rows = ["2024-04-15,Buy,KO,50,58,-2900", "2024-04-15,Commission,KO,,,-9.95"]
    statement = write_statement(["PG,10,150,1500,1400", "Cash,,,5000,"], "2024-03-28")
    portfolio = read_holdings([write_history(rows), statement])
    assert ("2024-04-15", 50, 2909.95) in list_lots(portfolio)
    assert portfolio.cash == {"USD": 2090.05}


def test_withholding_tax_is_no_fee_of_that_days_purchase(write_history):
    rows = [*PURCHASES, "2024-04-15,Dividend,KO,,,48.50", "2024-04-15,Tax,KO,,,-7.28"]
    assert list_lots(read_holdings(write_history(rows)))[-1] == ("2024-04-15", 50, 2900)


def test_fee_in_another_currency_is_converted(write_file):
    text = "Date,Type,Ticker,Quantity,Price,Currency,Commission (JPY)\n"
    portfolio = read_holdings(write_file(text + "2024-03-12,Buy,KO,10,60,USD,1500\n", "t.csv"))
    assert portfolio.tax_lots["cost_basis"].tolist() == [pytest.approx(610, abs=2)]


def test_commission_of_a_lot_adds_to_its_purchase_price(write_file):
    text = "Ticker,Shares,Purchase Date,Purchase Price,Commission\nKO,60,2019-03-15,45,9.95\n"
    assert list_lots(read_holdings(write_file(text, "lots.csv"))) == [("2019-03-15", 60, 2709.95)]


def test_statement_that_shows_another_lot_was_sold_drops_the_date(write_history, write_statement):
    history = write_history(
        ["2021-03-15,Buy,KO,100,51,-5100", PURCHASES[0], "2024-06-14,Sell,KO,100,62,6200"]
    )
    portfolio = read_holdings([history, write_statement(["KO,100,63,6300,5100"], "2024-06-28")])
    assert list_lots(portfolio) == [("", 100, 5100)]


def test_partly_sold_lot_has_its_remaining_shares(write_file):
    text = "Symbol,Purchase Date,Original Quantity,Remaining Quantity,Cost Per Share\n"
    path = write_file(text + "KO,2019-03-15,60,60,45\nPG,2020-05-01,10,4,72\n", "lots.csv")
    assert list_lots(read_holdings(path)) == [("2019-03-15", 60, 2700), ("2020-05-01", 4, 288)]


def test_lots_with_sold_shares_and_no_remainder_are_a_question(write_file):
    text = "Ticker,Purchase Date,Shares,Shares Sold,Cost Per Share\nKO,2019-03-15,60,0,45\n"
    with pytest.raises(ColumnDetectionError, match="Shares and Shares Sold"):
        read_holdings(write_file(text + "PG,2020-05-01,10,6,72\n", "lots.csv"))


def test_unvested_shares_are_not_held(write_file):
    text = "Symbol,Status,Quantity,Price\nMSFT,Vested,20,420\nMSFT,Unvested,30,420\n"
    assert read_holdings(write_file(text, "awards.csv")).shares == {"MSFT": 20}


def test_report_of_realised_gains_does_not_replace_the_holdings(write_file, write_statement):
    previous = read_holdings(write_statement(["KO,100,63,6300,6000"], "2024-06-28"))
    text = "Account,Symbol,Closed Date,Quantity,Closing Price,Proceeds,Cost Basis\n"
    path = write_file(text + "Z12345678,PFE,03/14/2024,50,28,1400,1950\n", "gains.csv")
    with pytest.raises(InputError, match=r"Everything in gains\.csv has been sold"):
        read_holdings(path, previous)


def test_saved_withdrawal_applies_to_an_earlier_statement(write_history, write_statement, tmp_path):
    portfolio = read_holdings(write_history([*PURCHASES, "2024-05-02,Withdrawal,,,,-4000"]))
    document = version_5_values.DOCUMENT
    document = replace(document, portfolios=PortfolioCollection((portfolio,)))
    save_document(document, tmp_path / "map.stockmap")
    previous = open_document(tmp_path / "map.stockmap").portfolio
    statement = write_statement(["KO,100,61,6100,6000", "Cash,,,10000,"], "2024-03-28")
    assert read_holdings(statement, previous).cash == {"USD": 3100}


def test_reinvested_interest_is_not_the_cash_balance(write_history):
    rows = ["2024-03-28,Dividend,SPAXX,,,41.20", "2024-03-28,Reinvestment,SPAXX,41.2,1,-41.20"]
    assert read_holdings(write_history(PURCHASES + rows)).accounts["cash"].isna().all()


def test_fee_row_that_repeats_the_fee_column_counts_once(write_file):
    text = "Date,Action,Symbol,Quantity,Price,Commission,Amount\n"
    text += "2024-01-16,Buy,KO,10,60,9.95,-609.95\n2024-01-16,Commission,KO,,,,-9.95\n"
    assert list_lots(read_holdings(write_file(text))) == [("2024-01-16", 10, 609.95)]


def test_return_of_capital_follows_a_split(write_history):
    rows = [
        PURCHASES[0],
        "2024-03-14,Return Of Capital,KO,,,100",
        "2024-04-01,Stock Split,KO,100,,",
    ]
    rows += ["2024-04-15,Buy,KO,50,30,-1500", "2024-06-14,Return Of Capital,KO,,,250"]
    assert [cost for *_, cost in list_lots(read_holdings(write_history(rows)))] == [5700, 1450]


def test_reinvestment_that_two_exports_round_differently_counts_once(write_history):
    rows = [PURCHASES[0], "2024-04-01,Reinvestment,KO,{},71.72,-97.00"]
    previous = read_holdings(write_history(row.format(1.3525) for row in rows))
    portfolio = read_holdings(write_history(row.format(1.352) for row in rows), previous)
    assert portfolio.shares == {"KO": pytest.approx(101.352, abs=1e-3)}


def test_cusip_in_a_description_joins_a_renamed_ticker(write_file):
    text = (
        "Date,Instrument,Description,Trans Code,Quantity,Price\n"
        '2021-03-01,FB,"Facebook\nCUSIP: 30303M102",Buy,10,$264.91\n'
        '2023-03-01,META,"Meta Platforms\nCUSIP: 30303M102",Buy,5,$173.42\n'
    )
    assert read_holdings(write_file(text)).shares == {"META": 15}
