"""Tests on files that have a heading or a transaction type which the importer does not know."""

from random import Random

import pytest

from stockmap import read_holdings
from stockmap.utils.errors import ColumnDetectionError, InputError, MissingTickerError
from tests.broker_import.labelled_files import evaluate_file
from tests.broker_import.test_dialects import PATHS
from tests.broker_import.unknown_words import iter_variants, write_variant


@pytest.fixture
def read_text(write_file):
    return lambda text, **options: read_holdings(write_file(text, "file.csv"), **options)


def sum_costs(portfolio):
    return portfolio.tax_lots.groupby("ticker")["cost_basis"].sum(min_count=1).to_dict()


@pytest.mark.parametrize("seed", range(30))
def test_unknown_word_gives_no_wrong_result(seed, tmp_path):
    rng = Random(seed)
    path = rng.choice(PATHS)
    word, text = rng.choice(list(iter_variants(path)))
    status, detail = evaluate_file(write_variant(path, text, tmp_path))
    assert status != "wrong", f"{path.name} without {word!r}: {detail}"


def test_variant_replaces_only_whole_cells(write_file):
    path = write_file("Date,Action,Symbol,Quantity\n2024-01-16,Buy,KO,5\n", "file.csv")
    variants = dict(iter_variants(path))
    assert variants.keys() == {"Date", "Action", "Symbol", "Quantity", "Buy"}
    assert variants["Buy"] == "Date,Action,Symbol,Quantity\n2024-01-16,Blenk,KO,5\n"


def test_cash_signs_that_contradict_the_only_known_word_are_no_evidence(read_text):
    portfolio = read_text(
        "Date,Action,Symbol,Quantity,Price,Amount\n2024-01-16,Buy,KO,10,60,600\n"
        "2024-01-17,Buy,PG,7,150,1050\n2024-02-15,Buy,KO,3,62,186\n"
        "2024-03-15,Blenk,KO,13,61,-793\n"
    )
    assert portfolio.shares == {"PG": 7}


def test_debit_heading_orients_an_unknown_credit_column(read_text):
    portfolio = read_text(
        "Date,Symbol,Quantity,Price,Debit,Zorvat\n2024-01-16,KO,10,60.10,601.00,\n"
        "2024-01-17,PG,2,150.50,301.00,\n2024-06-17,KO,9,160.20,,1441.80\n"
    )
    assert portfolio.shares == {"KO": 1, "PG": 2}


@pytest.mark.parametrize(
    "text",
    [
        "Symbol,Zorvat,Price Paid,Market Value\nKO,10,50,650\nPG,20,120,3100\n",
        "Date,Name,Zorvat,Buy Value,Sell Qty,Sell Value,Amount\n"
        "2024-01-16,Coca-Cola,10,601,0,0,-601\n2024-01-17,Pfizer,20,560,20,570,10\n"
        "2024-01-18,Coca-Cola,0,0,4,244,244\n",
    ],
)
def test_unknown_quantity_heading_is_a_question(text, read_text):
    with pytest.raises(ColumnDetectionError):
        read_text(text)


def test_one_unit_with_an_unknown_word_is_not_taken_for_a_sale(read_text):
    with pytest.raises(InputError, match="Blenk"):
        read_text(
            "Date,Action,Symbol,Quantity,Price,Amount\n2024-01-16,Buy,KO,100,60,-6000\n"
            "2024-02-16,Sell,KO,20,61,1220\n2024-04-01,Blenk,KO,1,38.80,38.80\n"
        )


def test_known_symbols_identify_rows_whose_descriptions_vary(read_text):
    portfolio = read_text(
        "Date,Action,Zorvat,Description,Quantity,Price,Amount\n"
        "2024-01-16,Buy,KO,COCA-COLA CO WE ACTED AS AGENT,10,60,-600\n"
        "2024-01-17,Buy,PG,PROCTER & GAMBLE UNSOLICITED,2,150,-300\n"
        "2024-01-18,Buy,JNJ,JOHNSON & JOHNSON,3,160,-480\n"
        "2024-02-15,Sell,KO,COCA-COLA CO AVERAGE PRICE,4,61,244\n"
    )
    assert portfolio.shares == {"KO": 6, "PG": 2, "JNJ": 3}


def test_unknown_word_before_a_name_is_an_action(read_text):
    portfolio = read_text(
        "Date,Description,Quantity,Price,Amount\n2024-01-16,Bought Coca-Cola,10,60,-600\n"
        "2024-01-17,Bought Pfizer,20,28,-560\n2024-02-15,Blenk Coca-Cola,4,61,244\n"
    )
    assert portfolio.shares == {"KO": 6, "PFE": 20}


def test_long_and_short_term_lots_are_not_trades(read_text):
    portfolio = read_text(
        "Symbol,Zorvat,Quantity,Cost Basis,Term,Unrealized Gain/Loss\n"
        "KO,2024-02-15,50,2800,Long,575\nPG,2024-03-01,5,700,Long,60\n"
        "KO,2025-11-20,25,1800,Short,10\nKO,2026-04-07,5,300,Short,-10\n"
    )
    assert portfolio.shares == {"KO": 80, "PG": 5}


def test_fee_column_is_not_taken_for_the_price(read_text):
    portfolio = read_text(
        "Date,Action,Symbol,Quantity,Brokerage\n2024-01-16,Buy,KO,10,4.95\n"
        "2024-02-15,Buy,KO,20,4.95\n2024-02-16,Buy,PG,5,1.25\n"
    )
    assert portfolio.shares == {"KO": 30, "PG": 5}
    assert portfolio.tax_lots["cost_basis"].isna().all()


def test_history_without_a_header_is_read(read_text):
    portfolio = read_text(
        "2024-01-16;Köp;Coca-Cola;3;60,10;-1811,00;SEK;US1912161007\n"
        "2024-01-17;Köp;Volvo B;20;245,30;-4906,00;SEK;SE0000115446\n"
        "2024-02-15;Köp;Volvo B;15;251,10;-3766,50;SEK;SE0000115446\n"
        "2024-03-15;Sälj;Volvo B;5;280,70;1403,50;SEK;SE0000115446\n",
        tickers={"SE0000115446": "VOLV-B.ST"},
    )
    assert portfolio.shares == {"KO": 3, "VOLV-B.ST": 30}
    assert sum_costs(portfolio)["KO"] == 1811


def test_amounts_give_the_size_of_a_board_lot(read_text):
    portfolio = read_text(
        "Date,Action,Symbol,Lot,Price,Amount\n2024-01-16,Buy,BBCA.JK,8,8125,6500000\n"
        "2024-02-15,Sell,BBCA.JK,3,8200,2460000\n"
    )
    assert portfolio.shares == {"BBCA.JK": 500}


def test_stock_with_an_exchange_is_not_taken_for_an_unlisted_fund(read_text):
    with pytest.raises(MissingTickerError, match="Example Holdings"):
        read_text(
            "Symbol,Name,Exchange,Quantity\nKO,Coca-Cola,NYSE,5\nPG,Procter & Gamble,NYSE,3\n"
            ",Example Holdings,SEHK,200\n"
        )


def test_decimal_commas_and_foreign_headings_put_the_day_first(read_text):
    portfolio = read_text(
        "Data;Operação;Código;Quantidade;Preço\n03/04/2025;C;BBAS3;16;28,44\n"
        "03/04/2025;C;ITSA4;100;9,67\n"
    )
    assert set(portfolio.tax_lots["acquired"].dt.strftime("%F")) == {"2025-04-03"}


def test_difference_of_two_amounts_identifies_a_fee(read_text):
    portfolio = read_text(
        "STT,Date,Symbol,Action,Quantity,Price,Amount,Zorvat,Tax,Blenk\n"
        "1,2025-07-08,KO,Buy,300,60.00,18000.00,27.00,0,18027.00\n"
        "2,2025-07-09,PEP,Buy,40,150.00,6000.00,9.00,0,6009.00\n"
        "3,2025-07-10,PG,Buy,10,160.00,1600.00,2.40,0,1602.40\n"
        "4,2025-07-11,PG,Sell,10,170.00,1700.00,2.55,1.70,1695.75\n"
        "Total,,,,,,27300.00,40.95,1.70,\n"
    )
    assert sum_costs(portfolio) == pytest.approx({"KO": 18_027, "PEP": 6_009})


def test_client_number_of_eight_digits_is_no_date(read_text):
    portfolio = read_text(
        "ID client,Zorvat,Symbol,Action,Quantity,Price\n"
        "18840213,2025-11-13,KO,Buy,10,70\n18840213,2025-10-16,KO,Sell,5,65\n"
        "18840213,2025-07-17,KO,Buy,10,60\n"
    )
    assert portfolio.tax_lots["cost_basis"].tolist() == [300, 700]


def test_fund_of_treasury_bonds_is_no_bond(read_text):
    portfolio = read_text(
        "Date,Action,ISIN,Name,Quantity,Price,Currency\n"
        "2025-06-02,Buy,IE00BSKRJZ44,USD Treasury Bond 20+yr U.E.,1485,2.80,EUR\n",
        tickers={"IE00BSKRJZ44": "IS04.DE"},
    )
    assert portfolio.tax_lots["ticker"].tolist() == ["IS04.DE"]


def test_bond_with_a_wrong_check_digit_is_no_ticker(read_text):
    portfolio = read_text(
        "Symbol/CUSIP,Description,Quantity,Price,Value\nKO,COCA COLA CO,10,60,600\n"
        "942792RU5,UNITED STATES TREAS BILLS,10000,98.901,9890.10\n"
    )
    assert [position.asset_class for position in portfolio.other_positions] == ["bond"]


@pytest.mark.parametrize(
    "summary",
    [
        "Currency,Account Type,Settled Cash,Trade Cash\nUSD,CASH,900,418.5",
        "Cash,418.5,Assets,1018.5",
    ],
)
def test_summary_above_the_positions_gives_the_cash(summary, read_text):
    portfolio = read_text(
        f"{summary}\n\nSymbol,Quantity,Price,Value (USD),Name\nKO,10,60,600,Coca-Cola\n"
    )
    assert portfolio.cash == {"USD": 418.5}


def test_shares_held_beside_bought_and_sold_are_a_balance(read_text):
    rows = ["Buy,KO,10,,10", "Buy,KO,30,,40", "Sell,KO,,5,35", "Buy,PG,8,,8"]
    text = "Date,Type,Symbol,Shares Bought,Shares Sold,Shares Held,Price\n"
    text += "".join(f"2024-0{month}-15,{row},6{month}\n" for month, row in enumerate(rows, 1))
    assert read_text(text).shares == {"KO": 35, "PG": 8}
