"""Tests of reading histories by their arithmetic: columns, keywords, splits, rows and ledgers."""

import math
from random import Random

import pytest

from stockmap import read_holdings
from stockmap.broker_import.action_words import Meaning, propose_meaning
from stockmap.broker_import.saved_mappings import SavedImportMappings
from stockmap.broker_import.statement_loader import parse_holdings_files
from stockmap.model.asset_class import AssetClass
from stockmap.model.ledger import EntryType
from stockmap.tabular.input_files import find_input_files
from stockmap.tabular.parse_options import ParseOptions
from stockmap.utils.errors import (
    ColumnDetectionError,
    IncompleteHistoryError,
    UnknownActionError,
    UnresolvedRowError,
)

HEADER = "Date,Action,Symbol,Description,Quantity,Price,Amount\n"
PURCHASE = HEADER + "2024-01-02,Buy,KO,COCA COLA,200,50,-10000\n"
TRADES = PURCHASE + "2024-01-03,Buy,KO,COCA COLA,5,51,-255\n2024-01-04,Buy,PEP,PEPSI,5,161,-805\n"


@pytest.fixture
def parse_text(write_file):
    def parse(text):
        options = ParseOptions()
        files = find_input_files(write_file(text))
        parsed_files = parse_holdings_files(files, options, SavedImportMappings.load(options), {})
        assert parsed_files.error is None
        return parsed_files

    return parse


def list_entries(parsed_files, *fields):
    return parsed_files.statements[0].holdings[0].ledger.entries[list(fields)].tolist()


@pytest.mark.parametrize("seed", range(6))
def test_unknown_shuffled_and_decoy_columns_are_read_by_arithmetic(seed, write_file):
    random = Random(seed)
    prices = {"KO": 61.3, "PEP": 172.4, "V": 268.9}
    shares = dict.fromkeys(prices, 0)
    rows = []
    for day in range(1, 29):
        ticker = random.choice(list(prices))
        price = round(prices[ticker] * random.uniform(0.97, 1.03), 2)
        if shares[ticker] and day % 5 == 0:
            word, quantity, price = "Plim", shares[ticker], 0.42
            amount = quantity * price
        else:
            change = random.randint(2, 40) if day % 4 or not shares[ticker] else -1
            word, quantity, amount = (
                "Zork" if change > 0 else "Quux",
                abs(change),
                -change * price - 1,
            )
            shares[ticker] += change
        decoys = [random.choice("YN"), 7_100_000 + 13 * day, round(random.uniform(1, 500), 2)]
        rows.append([f"2024-03-{day:02}", word, ticker, quantity, price, round(amount, 2), *decoys])
    header = ["Aleph", "Beth", "Gimel", "Daleth", "Waw", "Zayin", "Heth", "Teth", "Yodh"]
    order = random.sample(range(len(header)), len(header))
    lines = [header, *rows[:: random.choice([1, -1])]]
    text = "\n".join(",".join(str(line[index]) for index in order) for line in lines)
    assert read_holdings(write_file(text)).shares == shares


# Each leaves six shares of KO.
SHAPES = {
    "bought and sold in one row": "Date,Symbol,Buy Quantity,Buy Amount,Sell Quantity,Sell Amount\n"
    "2024-01-02,KO,10,600,0,0\n2024-01-03,KO,5,305,3,186\n2024-01-04,KO,0,0,6,372",
    "debit and credit of shares": "Direction,Date,Kind,Symbol,Quantity,Price,Amount\n"
    "Credit,2024-01-02,Settlement,KO,10,60,600\nCredit,2024-02-01,Dividend,KO,10,0.4,4\n"
    "Debit,2024-03-01,Settlement,KO,4,61,244",
    "security in a sentence": "Date,Description,Amount\n2024-01-02,Bought 10 KO @ 60.5,-605\n"
    "2024-02-01,Sold 4 KO @ 61,244\n2024-02-02,Deposit,100",
    "direction by fees": "Date,Action,Symbol,Quantity,Price,Fee,Amount\n"
    "2024-01-02,Foo,KO,10,60,5,605\n2024-02-01,Bar,KO,4,61,5,239",
    "filled quantity": "Date,Side,Status,Symbol,Filled,Total Qty\n2024-01-02,Buy,Filled,KO,4,4\n"
    "2024-01-03,Buy,Cancelled,KO,2,9",
    "unknown status without an amount": "Date,Side,Foo,Symbol,Quantity,Price,Amount\n"
    "2024-01-02,Buy,Bar,KO,2,60,-120\n2024-01-03,Buy,Baz,KO,9,60,\n2024-01-04,Buy,Bar,KO,4,61,-244",
    "word overruled by the balance": "Date,Action,Symbol,Quantity,Price,Amount,Foo\n"
    "2024-01-02,Buy,KO,3,60,-180,3\n2024-01-03,Buy,KO,7,60,-420,10\n"
    "2024-01-04,Transfer In,KO,5,,,10\n2024-01-05,Sell,KO,4,61,244,6",
    "heading overruled by the product": "Date,Action,Symbol,Quantity,Foo,Price,Amount\n"
    "2024-01-02,Buy,KO,20,3,60.5,-181.5\n2024-01-03,Buy,KO,30,7,61.5,-430.5\n"
    "2024-01-05,Sell,KO,9,4,62.5,250",
    "order and fill": HEADER + "2024-01-02,Buy,KO,,6,60,-360\n2024-01-02,Buy,KO,,,,-360",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_shape_gives_expected_shares(shape, write_file):
    assert read_holdings(write_file(SHAPES[shape])).shares == {"KO": 6}


@pytest.mark.parametrize("text", ["FONDAVGIFTER", "Kosellnok", "Transferable", "Splitter"])
def test_substring_proposes_nothing(text):
    assert propose_meaning(text) == Meaning()


@pytest.mark.parametrize(
    ("rows", "expected_shares"),
    [
        ("2024-03-01,Stock Split,KO,,50,40,", 250),
        ("2024-03-01,Stock Split,KO,,40,,", 240),
        ("2024-03-01,Stock Split,KO,,20,,", 220),
        ("2024-03-01,Stock Split,KO,,10,,", 210),
        ("2024-03-01,Stock Split,KO,,250,40,", 250),
        ("2024-03-01,Stock Split,KO,,4,12.5,", 800),
        ("2024-03-01,Stock Split,KO,4 for 1 split,,,", 800),
        ("2024-03-01,Stock Split,KO,4:1,800,,", 800),
        ("2024-03-01,Split 3:2,KO,,,,", 300),
        ("2024-03-01,Split,KO,,3:1,,", 600),
        ("2024-03-01,Reverse Split,KO,1:10,,,", 20),
        ("2024-03-01,Reverse Split,191216100,OLD,-200,,\n2024-03-01,Reverse Split,KO,,20,,", 20),
        ("2024-03-01,Sell,KO,,200,80,16000\n2024-03-01,Buy,KO,,800,20,-16000", 800),
    ],
)
def test_split_changes_shares_and_keeps_the_lot(rows, expected_shares, write_file):
    lots = read_holdings(write_file(PURCHASE + rows)).tax_lots
    assert lots[["ticker", "shares", "cost_basis"]].values.tolist() == [
        ["KO", expected_shares, 10_000]
    ]


@pytest.mark.parametrize(("price", "expected_shares"), [(12.5, 801), (16.7, 601)])
def test_later_price_tells_added_shares_from_a_total(price, expected_shares, write_file):
    rows = "".join(
        f"2024-01-{day:02},Buy,V,,1,{250 + day / 10},-{250 + day / 10}\n" for day in range(3, 13)
    )
    rows += f"2024-01-15,Zork,KO,,600,,\n2024-01-16,Buy,KO,,1,{price},-{price}"
    assert read_holdings(write_file(PURCHASE + rows)).shares["KO"] == expected_shares


@pytest.mark.parametrize(
    "rows",
    [
        "2024-03-01,Zork,KO,,600,,",  # added shares, a new total or a transfer
        "2024-02-01,Sell,KO,,-4,61,244\n2024-03-01,Zork,PEP,,6,0,0",  # or a lottery number
    ],
)
def test_two_readings_that_fit_raise(rows, write_file):
    with pytest.raises(UnknownActionError) as exc_info:
        read_holdings(write_file(PURCHASE + rows))
    assert exc_info.value.keywords == ("Zork",)


def test_two_possible_quantity_columns_raise(write_file):
    path = write_file("Date,Action,Symbol,Foo,Bar\n2024-01-02,Buy,KO,10,35\n2024-01-03,Buy,KO,4,8")
    with pytest.raises(ColumnDetectionError):
        read_holdings(path)
    assert read_holdings(path, columns={"Bar": "quantity"}).shares == {"KO": 43}


@pytest.mark.parametrize(
    ("row", "expected_message"),
    [
        ("2024-01-05,Buy,KO,COCA COLA,52,-260", "more or fewer cells"),
        ("2024-01-05,Buy,KO,COCA COLA,1,000,52,-52000", "more or fewer cells"),
        ("2024-01-05,Buy,KO,COCA COLA,50,52,-260", "does not give its amount"),
        ("2024-01-05,Buy,KO,COCA COLA,500,52,-260", "does not give its amount"),
        ("2024-01-05,Buy,KO,COCA COLA,5,52,260", "sign of its amount"),
        ("2024-01-05,Buy,KO,COCA COLA,,52,-260", "does not say how many"),
        ("2024-01-05,Security Transfer,V,VISA,n/a,,", "does not say how many"),
        ("2024-01-05,Zork,KO,COCA COLA,,,", "does not say how many"),
        ("2024-01-05,Zork,,,5,52,-260", "names no security"),
        ("2024-01-05,Buy,,,5,52,-260", "names no security"),
        ("2024-01-05,Split,KO,1:4,,,", "or of a reverse split"),
    ],
)
def test_contradicting_row_is_unresolved_until_skipped(row, expected_message, write_file):
    path = write_file(TRADES + row)
    with pytest.raises(UnresolvedRowError, match=expected_message) as exc_info:
        read_holdings(path)
    assert exc_info.value.lines == (5,)
    assert read_holdings(path, skip_lines=[5]).shares == {"KO": 205, "PEP": 5}


def test_row_that_breaks_the_share_balance_is_unresolved(write_file):
    changes = [(10, 10), (5, 15), (7, 22), (3, 31), (4, 35), (2, 37)]
    rows = (f"2024-01-{day},Buy,KO,{size},{held}\n" for day, (size, held) in enumerate(changes, 10))
    with pytest.raises(UnresolvedRowError, match="running share balance") as exc_info:
        read_holdings(write_file("Date,Action,Symbol,Quantity,Foo\n" + "".join(rows)))
    assert exc_info.value.lines == (5,)


def test_each_row_has_an_outcome_and_checks_name_the_arithmetic(parse_text):
    (reconciliation,) = parse_text(
        "Date,Action,Status,Symbol,Quantity,Price,Amount,Foo\n"
        "2024-01-01,Deposit,Filled,,,,1000,1000\n2024-01-02,Buy,Filled,KO,10,60,-600,400\n"
        "2024-01-03,Buy,Cancelled,KO,5,60,,400\n2024-01-04,Dividend,Filled,KO,10,0.5,5,405\n"
        "2024-01-05,Sell,Filled,KO,10,61,610,1015"
    ).reconciliations
    assert [
        (row.status, row.reason and str(row.reason)) for row in reconciliation.rows.itertuples()
    ] == [
        ("ignored", "It is about no security."),
        ("counted", None),
        ("ignored", "The order was not executed."),
        ("ignored", "It moves no shares."),
        ("counted", None),
    ]
    assert [check.code for check in reconciliation.checks] == [
        "CHECK_TRADE_AMOUNTS",
        "CHECK_CASH_BALANCE",
        "CHECK_CLOSED_POSITIONS",
    ]


def test_plain_file_is_read_without_checks(parse_text):
    parsed_files = parse_text("Date,Action,Symbol,Quantity\n2024-01-02,Buy,KO,10")
    assert parsed_files.reconciliations[0].checks == ()
    ((quantity, amount),) = list_entries(parsed_files, "quantity", "amount")
    assert quantity == 10
    assert math.isnan(amount)


@pytest.mark.parametrize(
    ("columns", "purchase", "sale"),
    [
        ("Commission", "5", "5"),
        ("Amount", "-605", "239"),
        ("Fees,Amount", "5,-600", "5,244"),
        ("Foo,Bar", "600,605", "244,239"),
    ],
)
def test_amounts_include_fees(columns, purchase, sale, parse_text):
    parsed_files = parse_text(
        f"Date,Action,Symbol,Quantity,Price,{columns}\n"
        f"2024-01-02,Buy,KO,10,60,{purchase}\n2024-01-03,Sell,KO,4,61,{sale}"
    )
    assert list_entries(parsed_files, "quantity", "amount") == [(10, 605), (-4, 239)]


@pytest.mark.parametrize(
    ("heading", "expected_amount", "expected_currency"),
    [("Amount (CHF)", 570, "CHF"), ("Amount", 600, "USD")],
)
def test_converted_amount_needs_its_currency(
    heading, expected_amount, expected_currency, parse_text
):
    parsed_files = parse_text(
        f"Date,Action,Symbol,Quantity,Price,Currency,FX Rate,{heading}\n"
        "2024-01-02,Buy,KO,10,60,USD,0.95,-570\n2024-01-03,Buy,PEP,4,160,USD,0.94,-601.6"
    )
    assert list_entries(parsed_files, "amount") == [(expected_amount,)]
    assert parsed_files.statements[0].holdings[0].ledger.amount_currency == expected_currency


@pytest.mark.parametrize(("ids", "expected_count"), [(("A81", "A95"), 2), (("1", "2"), 0)])
def test_reference_is_a_digest_of_an_id_but_not_of_a_row_number(ids, expected_count, parse_text):
    rows = "".join(f"2024-01-02,Buy,KO,10,{order_id}\n" for order_id in ids)
    references = list_entries(parse_text("Date,Action,Symbol,Quantity,ID\n" + rows), "reference")
    assert len(set(references) - {(0,)}) == expected_count


def test_share_balance_gives_the_opening_shares(parse_text):
    parsed_files = parse_text(
        "Date,Action,Symbol,Quantity,Foo\n2024-01-02,Buy,KO,10,30\n2024-01-03,Sell,KO,4,26\n"
        "2024-01-04,Buy,KO,7,33\n2024-01-05,Buy,KO,2,35"
    )
    assert list_entries(parsed_files, "type", "quantity")[:2] == [
        (EntryType.BALANCE, 20),
        (EntryType.TRADE, 10),
    ]


def test_closing_cash_balance_is_cash(write_file):
    path = write_file(
        "Date,Action,Symbol,Quantity,Price,Amount,Balance\n2024-01-03,Sell,KO,4,61,244,644\n"
        "2024-01-02,Buy,KO,10,60,-600,400\n2024-01-01,Deposit,,,,1000,1000"
    )
    assert read_holdings(path).cash == {"USD": 644}


def test_words_that_only_open_and_cover_show_short_sales(write_file):
    rows = "2024-02-01,Zork,PEP,,5,160,800\n2024-02-09,{},PEP,,5,150,-750"
    assert read_holdings(write_file(PURCHASE + rows.format("Quux"))).shares == {"KO": 200}
    with pytest.raises(IncompleteHistoryError):
        read_holdings(write_file(PURCHASE + rows.format("Buy")))


def test_money_market_fund_is_cash(write_file):
    row = "2024-05-20,Buy,SWVXX,SCHWAB VALUE ADVANTAGE MONEY INV,50000,$1.00,-$50000.00"
    portfolio = read_holdings(write_file(PURCHASE + row))
    assert (portfolio.shares, portfolio.cash) == ({"KO": 200}, {"USD": 50_000})


@pytest.mark.parametrize(
    ("rows", "expected_class", "expected_entries"),
    [
        ("2024-02-01,Buy,T25XYZ,,10000,98.5,-9850", AssetClass.BOND, [(10_000, 9850)]),
        ("2024-02-01,BTO,KO,,2,1.5,-300", AssetClass.OPTION, [(2, 300)]),
        (
            "2024-02-01,STO,KO,KO 6/21/2024 Put $55.00,1,1,100\n"
            "2024-06-21,OEXP,KO,Option Expiration for KO 6/21/2024 Put $55.00,1,,",
            AssetClass.OPTION,
            [(-1, 100), (1, pytest.approx(math.nan, nan_ok=True))],
        ),
    ],
)
def test_bond_or_option_is_not_shares(rows, expected_class, expected_entries, parse_text):
    stock, other = parse_text(PURCHASE + rows).statements[0].holdings
    assert stock.ledger.entries["quantity"].tolist() == [200]
    assert (other.asset_class, other.security.symbol) == (expected_class, "")
    assert other.ledger.entries[["quantity", "amount"]].tolist() == expected_entries


def test_each_account_has_its_own_statement(parse_text):
    statements = parse_text(
        "Account,Date,Action,Symbol,Quantity\nA111,2024-01-02,Buy,KO,10\n"
        "B222,2024-01-02,Buy,KO,10\nB222,2024-02-01,Sell,KO,4"
    ).statements
    assert [item.holdings[0].ledger.entries["quantity"].tolist() for item in statements] == [
        [10],
        [10, -4],
    ]


def test_share_class_is_not_a_trade_word(parse_text):
    (statement,) = parse_text(
        "Symbol,Class,Date Acquired,Quantity\nKO,A,2023-01-03,4\nKO,A,2024-01-02,2"
    ).statements
    assert statement.date_range is None


def test_alternating_transactions_under_a_two_row_header_are_not_joined(write_file):
    deposit, purchase = "202401{:02},Deposit,,,,600\n", "202401{:02},Buy,KO,10,60,-600\n"
    rows = [deposit, purchase] * 4 + [purchase] + [deposit, purchase] * 2
    text = "Date,Action,Symbol,Quantity,Price,Amount\nof trade,Type,Name,of shares,paid,net\n"
    text += "".join(row.format(day) for day, row in enumerate(rows, 10))
    assert read_holdings(write_file(text)).shares == {"KO": 70}


def test_reinvestment_at_a_small_price_is_a_purchase(write_file):
    rows = (
        "2024-01-03,Sell,KO,COLA,-50,900,45000\n2024-02-05,Dividend reinvestment,KO,COLA,1,50,-50"
    )
    assert read_holdings(write_file(PURCHASE + rows)).shares == {"KO": 151}


def test_dividend_that_spends_another_rows_income_is_reinvested(write_file):
    rows = "2024-02-05,Dividend,KO,COLA,1.5,0,-81.33\n2024-02-05,Dividend,KO,COLA,0,0,81.33\n"
    assert read_holdings(write_file(HEADER + rows)).shares == {"KO": 1.5}


def test_transfer_within_one_broker_must_repeat_the_shares_held(write_file):
    row = "2024-02-05,TRANSFER FROM ACME TRADING LTD TO ACME EUROPE UAB,KO,COCA COLA,{},,0\n"
    assert read_holdings(write_file(TRADES + row.format(205))).shares == {"KO": 205, "PEP": 5}
    for unclear_row in (row.format(77), row.format(205).replace("TO ACME", "TO OTHER")):
        with pytest.raises(UnknownActionError):
            read_holdings(write_file(TRADES + unclear_row))


def test_option_that_moves_without_a_word_has_expired(write_file):
    rows = (
        "2024-01-05,Sell to Open,KO    240216C00060000,Sold 1 KO Call 60 @ 0.95,1,0.95,95\n"
        "2024-02-16,Zork,KO    240216C00060000,Plim of 1.0 KO Call 60,1,,0\n"
    )
    portfolio = read_holdings(write_file(TRADES + rows))
    assert (portfolio.shares, len(portfolio.other_assets)) == ({"KO": 205, "PEP": 5}, 0)


def test_quantities_that_cancel_on_one_day_change_the_identifier(write_file):
    rows = "2024-02-05,Zork,MO,ALTRIA,3.25,,\n2024-02-05,Zork,PM,PHILIP MORRIS,-3.25,,\n"
    portfolio = read_holdings(write_file(TRADES + rows), partial=True)
    assert portfolio.shares == {"KO": 205, "PEP": 5, "MO": 3.25}


@pytest.mark.parametrize("dates", ["06/02/2023,08/02/2023", "02/06/2023,02/08/2023"])
def test_settlement_date_gives_the_date_order(write_file, dates):
    text = f"Trade Date,Settlement Date,Action,Symbol,Quantity,Price\n{dates},Buy,KO,3,60\n"
    (position,) = read_holdings(write_file(text)).positions
    assert str(position.lots[0].acquired) == "2023-02-06"


def test_blank_account_repeats_the_one_above(write_file):
    text = "Account,Date,Action,Symbol,Quantity,Price\nIRA,2024-01-05,Buy,KO,10,60\n"
    portfolio = read_holdings(write_file(text + ",2024-02-15,Sell,KO,2,61\n"))
    assert portfolio.in_account("IRA").shares == {"KO": 8}


def test_named_and_numbered_accounts_of_one_file_are_separate(write_file):
    text = "Account,Date,Action,Symbol,Quantity,Price\nSavings,2024-01-05,Buy,KO,10,60\n"
    portfolio = read_holdings(write_file(text + "8346000,2024-02-15,Buy,KO,2,61\n"))
    assert [position.shares for position in portfolio.positions] == [10, 2]
