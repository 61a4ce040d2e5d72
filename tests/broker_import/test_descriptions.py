"""Tests of trades that are described in free text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stockmap import read_holdings
from stockmap.broker_import.descriptions import extract_name, parse_description


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Bought 5 Apple @ 180.50", ("Apple", "5", "180.50")),
        ("Bought Satrix 40 ETF 21.07 @ 7,118.00", ("Satrix 40 ETF", "21.07", "7,118.00")),
        ("Bought 6 S&P 500 UCITS ETF (VUSA)", ("S&P 500 UCITS ETF (VUSA)", "6", "")),
        ("B 20 VAS @ 102.87", ("VAS", "20", "102.87")),
        ("SELL BHP.ASX 45 AUD 40.79 72474543", ("BHP.ASX", "45", "40.79")),
        ("Venda de 2,11 AAPL a $ 232,64 cada", ("AAPL", "2,11", "232,64")),
        ("Compra(PAMP)", ("PAMP", "", "")),
        (
            "Account Fee for the period 09-Apr-2024",
            ("Account Fee for the period 09-Apr-2024", "", ""),
        ),
    ],
)
def test_description_is_split_into_name_quantity_and_price(text, expected):
    assert (extract_name(text, is_described=True), *parse_description(text)[1:]) == expected


@given(
    st.sampled_from(["Bought {0} {1} @ {2}", "Sold {1} {0} at {2}", "Achat {0} {1}@{2} EUR"]),
    st.integers(1, 99_999),
    st.sampled_from(["Apple Inc", "3M Company", "Tesco plc", "KO"]),
    st.decimals("0.01", "9999", places=2),
)
def test_quantity_and_price_are_parsed_from_any_template(template, quantity, name, price):
    text = template.format(quantity, name, price)
    assert parse_description(text)[1:] == (str(quantity), str(price))
    assert extract_name(text, is_described=True) == name


def test_number_in_a_name_is_not_the_quantity():
    text = "VFV - Vanguard S&P 500 Index ETF: Bought 1.8274 shares (executed at 2024-07-15)"
    assert parse_description(text)[1:] == ("1.8274", "")


def test_amounts_give_the_decimal_mark_of_a_description(write_file):
    text = "Datum;Text;Betrag;Währung\n17.10.2024;Kauf 13 SAP.DE zu 201,050 EUR;-2.623,60;EUR"
    lots = read_holdings(write_file(text)).tax_lots
    assert lots[["shares", "cost_basis", "currency"]].to_numpy().tolist() == [[13, 2623.6, "EUR"]]
