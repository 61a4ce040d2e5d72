"""Tests of recognising a file's account and its tax status."""

import pytest

from stockmap import read_holdings
from stockmap.accounts.tax_status import infer_tax_status
from stockmap.utils.errors import AmbiguousAccountError

HISTORY_HEADER = "Date,Action,Symbol,Quantity,Price"


@pytest.fixture
def read_in_sequence(write_file):
    """Return a function that imports (file name, text) pairs, each as an update."""

    def read_files(*files, **keywords):
        portfolio = None
        for index, (name, text) in enumerate(files, 1):
            answers = keywords if index == len(files) else {}
            portfolio = read_holdings(write_file(text, name), previous=portfolio, **answers)
        return portfolio

    return read_files


@pytest.mark.parametrize(
    ("first", "second", "expected_shares"),
    [
        (
            ("history.csv", f"{HISTORY_HEADER}\n2024-03-05,Buy,KO,10,60\n2024-06-05,Buy,PG,1,150"),
            (
                "history (1).csv",
                f"{HISTORY_HEADER}\n2024-03-05,Buy,KO,10,60\n2024-07-05,Buy,PG,2,160",
            ),
            {"KO": 20, "PG": 3},
        ),
        (
            ("a.csv", "Account Name,Symbol,Quantity\nRoth IRA,KO,10"),
            ("b.csv", "Account,Ticker,Shares\nRoth IRA,KO,5"),
            {"KO": 15},
        ),
        (
            ("a.csv", "Account Number,Symbol,Quantity\nZ1234567,KO,100"),
            ("b.csv", "Ticker,Shares\nKO,7\nPG,3"),
            {"KO": 107, "PG": 3},
        ),
        (("a.csv", "Ticker,Shares\nKO,7"), ("a.csv", "Ticker,Shares\nPG,7"), {"KO": 7, "PG": 7}),
    ],
)
def test_weak_resemblance_is_a_question(read_in_sequence, first, second, expected_shares):
    with pytest.raises(AmbiguousAccountError):
        read_in_sequence(first, second)
    assert read_in_sequence(first, second, accounts={second[0]: "Other"}).shares == expected_shares


@pytest.mark.parametrize(
    "texts",
    [
        [f"Account Number,Symbol,Quantity\nZ1234567,{ticker},5" for ticker in ("KO", "PG")],
        [f"Positions as of 2025-0{month}-28\nSymbol,Quantity\nKO,{month}" for month in (1, 2)],
    ],
)
def test_statements_of_one_import_that_may_replace_each_other_are_a_question(write_file, texts):
    paths = [write_file(text, f"{name}.csv") for text, name in zip(texts, "ab", strict=True)]
    with pytest.raises(AmbiguousAccountError):
        read_holdings(paths)
    assert len(read_holdings(paths, accounts={"b.csv": "Other"}).accounts) == 2


def test_files_with_one_name_in_two_directories_can_be_separate_accounts(tmp_path):
    paths = [tmp_path / name / "positions.csv" for name in ("first", "second")]
    for shares, path in enumerate(paths, 7):
        path.parent.mkdir()
        path.write_text(f"Ticker,Shares\nKO,{shares}")
    assert read_holdings(paths, accounts={"positions.csv": "Other"}).shares == {"KO": 15}


@pytest.mark.parametrize("accounts", [{}, {"positions.csv": "Main"}])
def test_accounts_of_one_file_stay_separate(read_in_sequence, accounts):
    file = "positions.csv", "Account Number,Symbol,Quantity\nXXXX1234,KO,10\nXXXX9234,KO,5"
    assert read_in_sequence(file, file, accounts=accounts).shares == {"KO": 15}


def test_punctuation_and_padding_do_not_change_a_number(read_in_sequence):
    files = [
        ("a.csv", f"Account Number,Symbol,Quantity\n{number},KO,{shares}")
        for shares, number in enumerate(["1234-5678", "12345678", "0012345678"], 1)
    ]
    assert read_in_sequence(*files).shares == {"KO": 3}


def test_anonymous_history_fills_a_gap(read_in_sequence):
    portfolio = read_in_sequence(
        ("jan.csv", f"{HISTORY_HEADER}\n2024-01-08,Buy,KO,100,50"),
        ("mar.csv", f"{HISTORY_HEADER}\n2024-03-18,Buy,KO,10,50"),
        ("feb.csv", f"{HISTORY_HEADER}\n2024-02-08,Sell,KO,1,50\n2024-02-19,Buy,PG,1,150"),
    )
    assert (portfolio.shares, len(portfolio.accounts)) == ({"KO": 109, "PG": 1}, 1)


def test_history_of_another_broker_does_not_join_a_named_account(read_in_sequence):
    portfolio = read_in_sequence(
        ("a.csv", f"Account Name,{HISTORY_HEADER}\nRoth IRA,2023-01-05,Buy,KO,10,60"),
        ("b.csv", "Trade Date,Type,Ticker,Shares,Price\n2024-01-05,Buy,PG,10,150"),
    )
    assert portfolio.accounts["tax_status"].to_dict() == {"Roth IRA": "sheltered", "b": "unknown"}


def test_bare_symbol_follows_the_market_of_its_own_file(read_in_sequence, write_file):
    files = [
        ("canada.csv", "Symbol,Quantity,Market Value (CAD)\nT,10,220\nBCE,1,30"),
        ("us.csv", "Ticker,Shares\nT,5"),
    ]
    together = read_holdings([write_file(text, name) for name, text in files])
    assert together.shares == read_in_sequence(*files).shares == {"T.TO": 10, "BCE.TO": 1, "T": 5}


@pytest.mark.parametrize(
    ("expected_status", "names"),
    [
        ("sheltered", "Individual 401k|Roth IRA Brokerage Account|Säule 3a|Non-taxable|isa"),
        ("taxable", "Non-retirement|Non-ISA|Non-registered|Roth Family Joint|Retirement (taxable)"),
        ("unknown", "Ira|Values in Turkish lira|Currency: ISK|Pension Growth Fund|Margin"),
    ],
)
def test_tax_status_allows_for_negations_and_homonyms(expected_status, names):
    assert {infer_tax_status([name]) for name in names.split("|")} == {expected_status}


def test_legal_notice_gives_no_tax_status(write_file):
    notice = "Services are provided by the firm. IRA accounts are not insured."
    portfolio = read_holdings(write_file(f"Symbol,Quantity\nKO,1\n\n{notice}"))
    assert portfolio.accounts["tax_status"].tolist() == ["unknown"]
