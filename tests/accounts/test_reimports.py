"""Tests that importing the same rows again, even if they are read differently, adds nothing."""

import pytest

from stockmap import read_holdings

HEADER = "Date,Account Number,Action,Symbol,Quantity,Price\n"
PURCHASES = HEADER + "2024-01-16,12345678,Buy,KO,30,50\n2024-09-16,12345678,Buy,PG,5,150\n"


def format_rows(*rows):
    return PURCHASES + "".join(f"{day},12345678,{cells}\n" for day, cells in rows)


@pytest.mark.parametrize(
    ("first_rows", "second_rows", "expected"),
    [
        (
            [("2024-04-16", "Transfer out,KO,-30,"), ("2024-04-17", "Transfer in,KO,120,")],
            [("2024-04-16", "Split,KO,90,")],
            120,
        ),
        ([("2024-04-16", "Buy,KO,10,52.5")], [("2024-04-18", "Buy,KO,10,52.1")], 40),
        # These differ in their date or their quantity, so they are two trades.
        ([("2024-04-16", "Buy,KO,10,52.5")], [("2024-06-18", "Buy,KO,10,53")], 50),
        ([("2024-04-16", "Buy,KO,10,52.5")], [("2024-04-18", "Buy,KO,11,52.1")], 51),
    ],
)
def test_two_readings_of_one_period_count_once(first_rows, second_rows, expected, write_file):
    previous = read_holdings(write_file(format_rows(*first_rows)))
    assert read_holdings(write_file(format_rows(*second_rows)), previous).shares["KO"] == expected


def test_named_account_beside_numbered_ones_is_recognised(write_file):
    path = write_file(
        "Date,Account,Action,Symbol,Quantity,Price\n"
        "2019-04-16,8346000,Buy,KO,30,50\n2022-09-19,Savings,Buy,PG,5,150"
    )
    previous = read_holdings(path)
    assert read_holdings(path, previous).tax_lots.equals(previous.tax_lots)
