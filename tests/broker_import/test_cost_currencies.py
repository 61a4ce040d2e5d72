"""Tests of the currency of costs and values, in files that have two currencies."""

import pytest

from stockmap import read_holdings
from stockmap.model.money import Money
from stockmap.utils.errors import UnresolvedRowError

POSITIONS = {
    "unit cost beside a local and a base value": (
        "Symbol,Quantity,Unit cost,Total value,Price,CCY,Total value CHF\n"
        "NESN.SW,100,70,8072,80.72,CHF,8072\nMSFT,10,300,4100,410,USD,3280",
        (3000, "USD"),
    ),
    "total cost beside a local and a base value": (
        "종목코드,보유량,현재가,매입금액,평가금액,통화,평가금액(원)\n"
        "MSFT,10,410,3000,4100,USD,5740000\nKO,20,60,1100,1200,USD,1680000",
        (3000, "USD"),
    ),
    "total cost that is converted like the value": (
        "Symbol,Currency,Quantity,Average price,Cost basis,Last price,Market value (EUR)\n"
        "SAP.DE,EUR,10,150,1500,200,2000\nMSFT,USD,10,300,2640,410,3526",
        (2640, "EUR"),
    ),
    "values that only their size shows to be converted": (
        "Kortnamn;Volym;Marknadsvärde;GAV (SEK);GAV;Valuta\n"
        "VOLV-B.ST;10;2700,00;250,00;250,00;SEK\nMSFT;10;43050,00;3100,00;300,00;USD",
        (3000, "USD"),
    ),
}
HISTORIES = {
    "one currency column, which is the account's": (
        "Date,Type,Symbol,ISIN,Quantity,Price,Amount,Currency\n"
        "2024-03-14,Buy,MSFT,US5949181045,10,300,-31550,NOK",
        (31_550, "NOK"),
    ),
    "amount in the instrument's currency beside the account's": (
        "Date,Account Currency,B/S,Symbol,Quantity,Price,Traded Value,Instrument currency\n"
        "2024-03-14,DKK,Bought,MSFT,10,300,-3000,USD\n2024-03-15,DKK,Bought,KO,20,61,-1220,USD",
        (3000, "USD"),
    ),
}


@pytest.mark.parametrize(
    ("text", "expected"), (POSITIONS | HISTORIES).values(), ids=POSITIONS | HISTORIES
)
def test_cost_has_its_own_currency(text, expected, write_file):
    lots = read_holdings(write_file(text)).tax_lots.set_index("ticker")
    assert tuple(lots.loc["MSFT", ["cost_basis", "currency"]]) == expected


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("total cost that is converted like the value", Money(3526, "EUR")),
        ("values that only their size shows to be converted", Money(43_050, "SEK")),
    ],
)
def test_converted_value_is_in_the_account_currency(case, expected, write_file):
    assert read_holdings(write_file(POSITIONS[case][0])).positions[1].amount == expected


@pytest.mark.parametrize(
    "text",
    [
        "Symbol,Quantity,Cost basis,Market value\nMSFT,10,2400,3200\nTSCO.L,100,300,380",
        "거래일자,거래구분,종목코드,거래수량,단가,거래대금\n2024-03-14,매수,MSFT,10,410000,4100000",
    ],
)
def test_cost_in_an_unstated_currency_is_unknown(text, write_file):
    assert read_holdings(write_file(text)).tax_lots["cost_basis"].isna().all()


def test_two_current_prices_for_one_security_are_unresolved(write_file):
    text = "Symbol,Quantity,Last Price,Market Value\nKO,10,60,600\nPG,2,150,300\nKO,5,410,2050"
    with pytest.raises(UnresolvedRowError, match=r"line 4.*another current price"):
        read_holdings(write_file(text))
