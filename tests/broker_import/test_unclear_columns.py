"""Tests that columns with unfamiliar headings give the right reading or a specific question."""

import pytest

from stockmap import read_holdings
from stockmap.utils.errors import (
    ColumnDetectionError,
    MissingTickerError,
    UnknownActionError,
)


@pytest.mark.parametrize(
    "text",
    [
        "Day,Symbol,Zork No\n2024-01-15,KO,1.25\n2024-02-15,KO,2.5\n2024-03-15,KO,1.75",
        "Symbol,Name,Zork,Blip\nKO,Coca-Cola,12.345,x\nPG,Procter & Gamble,1.5,y",
    ],
)
def test_unrecognized_numbers_are_a_question(text, write_file):
    with pytest.raises(ColumnDetectionError):
        read_holdings(write_file(text))


def test_listing_with_unrecognized_numbers_is_a_ticker_list(write_file):
    text = "Symbol,Name,Sector,Founded\nKO,Coca-Cola,Staples,1886\nMMM,3M,Industrials,1902"
    assert read_holdings(write_file(text)).tickers == ["KO", "MMM"]


def test_history_without_prices_needs_evidence_of_its_market(write_file):
    text = "Date,Action,Code,Units,Amount\n2024-01-15,Buy,MQG,10,1900\n2024-02-15,Sell,MQG,2,390"
    with pytest.raises(MissingTickerError, match="MQG"):
        read_holdings(write_file(text))


def test_isins_are_found_under_any_heading(write_file):
    text = "Code Valeur;Quantité;Cours;Valorisation\nFR0000120073;20;180,5;3610"
    assert read_holdings(write_file(text), {"FR0000120073": "AI.PA"}).shares == {"AI.PA": 20}


def test_japanese_average_cost_is_per_share(write_file):
    portfolio = read_holdings(write_file("銘柄コード,保有数,発注数,取得平均\n7203,30,0,2500"))
    assert portfolio.shares == {"7203.T": 30}
    assert portfolio.positions[0].lots[0].cost_basis.amount == 75_000


def test_ungrouped_amount_does_not_make_a_comma_group_digits(write_file):
    text = "Ticker;Shares;Cost Basis\nKO;7,125;450 USD\nPG;20,500;3075.25 USD"
    assert read_holdings(write_file(text)).shares == {"KO": 7.125, "PG": 20.5}


def test_question_names_the_transaction_type(write_file):
    text = (
        "Date,Symbol,Type,Price,Quantity,Method\n"
        "2023-03-15,KO,Lapse,60.5,40,Withhold\n2024-03-15,KO,Lapse,61.5,30,Withhold"
    )
    with pytest.raises(UnknownActionError, match="'Lapse'"):
        read_holdings(write_file(text))


def test_time_may_follow_the_date_on_a_second_line(write_file):
    text = (
        "Symbol,Action,Quantity,Price,Executed\n"
        'KO,Buy,5,60,"2024-01-16\n10:15:00, US/Eastern"\nTotal,,5,,'
    )
    (lot,) = read_holdings(write_file(text)).positions[0].lots
    assert (lot.shares, str(lot.acquired)) == (5, "2024-01-16")
