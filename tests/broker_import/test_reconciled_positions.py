"""Tests that positions are read by their own arithmetic, with every row accounted for."""

import math
from datetime import date
from pathlib import Path
from random import Random

import pytest

from stockmap import read_holdings
from stockmap.broker_import.saved_mappings import SavedImportMappings, _SavedLayout
from stockmap.broker_import.statement_loader import parse_holdings_files
from stockmap.model.ledger import EntryType, to_epoch_day
from stockmap.tabular.input_files import find_input_files
from stockmap.tabular.parse_options import ParseOptions
from stockmap.utils.errors import ColumnDetectionError, MissingTickerError, UnresolvedRowError

CASES_DIRECTORY = Path(__file__).parent / "cases"
HEADER = "Symbol,Quantity,Last Price,Market Value\n"
ROWS = "AAPL,30,201.37,6041.10\nMSFT,12,410.25,4923.00\nKO,55,61.18,3364.90\n"
SHARES = {"AAPL": 30, "MSFT": 12, "KO": 55}


def parse_files(paths, **parse_options):
    return parse_holdings_files(
        find_input_files(paths), ParseOptions(**parse_options), SavedImportMappings(), {}
    )


def get_statuses(parsed_files):
    rows = parsed_files.reconciliations[0].rows
    return dict(zip(rows["line"], rows["status"], strict=True))


def get_checks(parsed_files):
    return [str(check) for check in parsed_files.reconciliations[0].checks]


def get_lots(parsed_files):
    """Return each holding's label, quantity, purchase date and cost basis, or None if unknown."""
    assert parsed_files.error is None
    return [
        (
            holding.security.symbol or holding.security.label,
            holding.position_row.quantity,
            holding.acquired and holding.acquired.isoformat(),
            None if math.isnan(holding.cost_basis) else round(holding.cost_basis, 2),
        )
        for statement in parsed_files.statements
        for holding in statement.holdings
        if holding.security
    ]


def get_shares_by_account(parsed_files):
    assert parsed_files.error is None
    return [
        {
            holding.security.symbol: holding.position_row.quantity
            for holding in statement.holdings
            if holding.security
        }
        for statement in parsed_files.statements
    ]


@pytest.mark.parametrize("seed", range(8))
def test_unknown_shuffled_and_decoy_columns_are_read_by_arithmetic(seed, write_file):
    rng = Random(seed)
    rows, expected = [], []
    for ticker in ("AAPL", "MSFT", "KO", "PEP", "XOM"):
        quantity, price = rng.randint(2, 400), round(rng.uniform(20, 400), 2)
        unit_cost = round(price * rng.uniform(0.4, 1.5), 2)
        value, cost = quantity * price, quantity * unit_cost
        decoys = [rng.choice("YN"), rng.randint(1, 500), round(rng.uniform(20, 400), 2)]
        amounts = [f"{amount:.2f}" for amount in (price, unit_cost, value, cost, value - cost)]
        rows.append([ticker, quantity, *amounts, *decoys])
        expected.append((ticker, quantity, None, round(cost, 2)))
    order = rng.sample(range(10), 10)
    lines = [
        [f"Col{letter}" for letter in "abcdefghij"],
        *([row[i] for i in order] for row in rows),
    ]
    parsed_files = parse_files(write_file("\n".join(",".join(map(str, line)) for line in lines)))
    assert get_lots(parsed_files) == expected
    assert get_checks(parsed_files) == [
        "quantity times price matches the value",
        "cost plus gain matches the value",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Symbol,Quantity,Held,Price,Value\nAAPL,7,30,201.37,6041.10\nMSFT,9,12,410.25,4923.00\n"
        "KO,3,55,61.18,3364.90",
        "Symbol,Amount,Price,Position\n" + ROWS,
    ],
)
def test_arithmetic_overrules_a_heading(text, write_file):
    assert read_holdings(write_file(text)).shares == SHARES


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Aa,Bb,Cc,Dd\nAAPL,3.5,201.5,705.25\nKO,7.5,61.2,459\nV,1.25,300.4,375.5", "quantity"),
        (
            "Aa,Bb,Cc,Dd,Ee,Ff\nAAPL,3,201.5,604.5,90.1,270.3\nKO,7,61.2,428.4,70.3,492.1\n"
            "V,2,300.4,600.8,250.2,500.4",
            "current value",
        ),
    ],
)
def test_two_readings_that_fit_raise_until_a_role_is_given(text, answer, write_file):
    path = write_file(text)
    with pytest.raises(ColumnDetectionError, match=f"could each be the {answer}"):
        read_holdings(path)
    heading = "Bb" if answer == "quantity" else "Dd"
    first_row = text.split("\n")[1].split(",")
    assert read_holdings(path, columns={heading: answer}).shares["AAPL"] == float(first_row[1])


def test_words_of_a_screener_give_no_sizes_or_exchanges(write_file):
    text = "Symbol,Price,Market Cap,Enterprise Value,P/E\nAAPL,200,3T,3.1T,31\nKO,60,250B,280B,24"
    portfolio = read_holdings(write_file(text))
    assert (portfolio.tickers, portfolio.weights) == (["AAPL", "KO"], None)


def test_plain_file_has_no_checks(write_file):
    for text in ("Ticker,Shares\nAAPL,3\nKO,5", "# mine\nAAPL\nKO"):
        parsed_files = parse_files(write_file(text))
        assert get_checks(parsed_files) == []
        assert [get_statuses(parsed_files)[line] for line in (2, 3)] == ["counted"] * 2


@pytest.mark.parametrize(
    "text",
    [
        HEADER + ROWS + "Total,,,14329.00",
        HEADER + ROWS + ",97,,14329.00",
        HEADER + ROWS + "Kokku,,,14329.00",
        HEADER + ROWS + "KOKKU,,,14329.00",
        HEADER + "Total,,,14329.00\n" + ROWS,
        HEADER + "Aktsiad,,,14329.00\n" + ROWS + "Cash,,,100\nKokku,,,14429.00",
        HEADER + ROWS + "Total,,,14329",
        HEADER + ROWS + "Cash,,,100\nTotal,,,14329.00",
        "Total value,14329.00\n" + HEADER + ROWS,
        "Cash,71\n" + HEADER + ROWS + "Total,,,14400.00",
    ],
)
def test_total_is_recognised_by_its_sum(text, write_file):
    path = write_file(text)
    parsed_files = parse_files(path)
    assert get_shares_by_account(parsed_files) == [SHARES]
    assert "total matches the statement" in get_checks(parsed_files)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (HEADER + ROWS + "Total,,,19329.00", 5, "total of 19,329, but the rows add up to 14,329"),
        (HEADER + ROWS + "Kokku,,,15329.00", 5, "total of 15,329"),
        ("Total value,19329.00\n" + HEADER + ROWS, 1, "total of 19,329"),
        (HEADER + ROWS + "PEP,150.10,1501.00", 5, "fewer cells"),
        (HEADER + ROWS + "PEP,100,150.10,1501.00", 5, "does not give the value of 1,501"),
        (HEADER + ROWS + "PEP,1O,150.10,1501.00", 5, "'1O' is not a number"),
        (HEADER + ROWS + ",10,150.10,1501.00", 5, "names no security"),
    ],
)
def test_contradicting_row_is_unresolved_until_skipped(text, line, cause, write_file):
    path = write_file(text)
    with pytest.raises(UnresolvedRowError, match=rf"file\.csv, line {line}: .*{cause}") as exc_info:
        read_holdings(path)
    assert exc_info.value.lines == (line,)
    parsed_files = parse_files(path)
    assert get_statuses(parsed_files)[line] == "unresolved"
    assert len(parsed_files.statements[0].holdings) == 3
    assert read_holdings(path, skip_lines=[line]).shares == SHARES


def test_equal_sum_of_positions_is_no_total(write_file):
    text = "Ticker,Value\nAAPL,1000\nKO,1500\nPEP,2500\nMSFT,5000"
    assert read_holdings(write_file(text)).tickers == ["AAPL", "KO", "PEP", "MSFT"]


def test_round_sum_with_an_unknown_label_is_unresolved(write_file):
    path = write_file("Ticker,Value\nAAPL,10000\nKO,10000\nPension fund,20000")
    with pytest.raises(UnresolvedRowError, match="line 4: Its value equals the sum"):
        read_holdings(path)


@pytest.mark.parametrize(
    "rows",
    [
        "KO,2020-01-02,10,500\nKO,2020-01-02,4,200\nKO,2020-01-02,6,300",
        "KO,,10,400\nKO,2020-01-02,4,200\nKO,2021-03-04,6,330",
    ],
)
def test_lot_that_equals_the_sum_of_others_is_counted(rows, write_file):
    path = write_file(f"Symbol,Acquired,Quantity,Cost Basis\n{rows}")
    assert read_holdings(path).shares == {"KO": 20}


def test_company_called_total_is_a_position(write_file):
    parsed_files = parse_files(write_file(HEADER + ROWS + "TOTAL,10,76.25,762.50"))
    assert get_shares_by_account(parsed_files) == [SHARES | {"TOTAL": 10}]


def test_quantity_in_board_lots_is_unresolved(write_file):
    text = HEADER + "BBCA.JK,3,9500,2850000\nTLKM.JK,12,2700,3240000"
    with pytest.raises(UnresolvedRowError, match="does not give the value"):
        read_holdings(write_file(text))


@pytest.mark.parametrize(
    "text",
    [
        ",,Market,\nSymbol,Quantity,Price,Value\n" + ROWS,
        "Symbol,Holding,Market,\n,Shares,Price,Value\n" + ROWS,
        "Name,Quantity,Market Value\nSymbol,Last Price,Gain\nApple,30,6041.10\nAAPL,201.37,\n"
        "Microsoft,12,4923.00\nMSFT,410.25,\nCoca-Cola,55,3364.90\nKO,61.18,",
        "Name,Quantity,Market Value\nSymbol,Last Price,Gain\nApple,30,6041.10\nAAPL,201.37,5\n"
        "Microsoft,12,4923.00\nMSFT,410.25,7\nCoca-Cola,55,3364.90\nKO,61.18,-3\nTotal,,14329.00",
        HEADER
        + "AAPL,,,\n,30,201.37,6041.10\nMSFT,,,\n,12,410.25,4923.00\nKO,,,\n,55,61.18,3364.90",
        "Name,Quantity,Value\nApple,30,6041.10\nUS0378331005,,\nMicrosoft,12,4923.00\n"
        "US5949181045,,\nCoca-Cola,55,3364.90\nUS1912161007,,",
        "Symbol,Quantity,Price,Beta,Value\nAAPL,30,201.37,1.2,6041.10\nMSFT,12,410.25,4923.00\n"
        "KO,55,61.18,0.6,3364.90",
        "Symbol,Name,Quantity,Price,Value\nAAPL,Apple,30,201.37,6041.10\nMSFT,12,410.25,4923.00\n"
        "KO,Coca-Cola,55,61.18,3364.90",
        "Symbol,Name,Quantity,Price,Value\nAAPL,Apple,30,201.37,6041.10\nMSFT,12,410.25,4923.00,\n"
        "KO,Coca-Cola,55,61.18,3364.90",
    ],
)
def test_shapes_are_normalised(text, write_file):
    portfolio = read_holdings(write_file(text))
    assert portfolio.shares == SHARES
    assert (portfolio.reconciliation["status"] == "counted").sum() in (3, 6)


def test_row_that_omits_its_last_cell_is_not_shifted(write_file):
    text = "Symbol,Quantity,Price,Gain\nAAPL,30,201.37,5.25\nKO,1.5,61.18\nMSFT,12,410.25,7.75"
    assert read_holdings(write_file(text)).shares == {"AAPL": 30, "KO": 1.5, "MSFT": 12}


def test_sheets_of_one_portfolio_are_added(write_workbook):
    header = ["Symbol", "Quantity", "Last Price"]
    sheets = {"Stocks": [header, ["AAPL", 3, 200]], "ETFs": [header, ["VTI", 5, 300]]}
    parsed_files = parse_files(write_workbook(sheets))
    assert get_shares_by_account(parsed_files) == [{"AAPL": 3, "VTI": 5}]
    assert parsed_files.reconciliations[0].rows["sheet"].tolist() == ["Stocks", "ETFs"]


def test_sheet_that_is_not_read_is_named(write_workbook):
    sheets = {
        "Stocks": [["Symbol", "Quantity"], ["AAPL", 3]],
        "Funds": [["ISIN", "Units"], ["US5949181045", 5]],
        "Sectors": [["Name", "Value"], ["Technology", 900]],
    }
    portfolio = read_holdings(write_workbook(sheets))
    assert portfolio.shares == {"AAPL": 3, "MSFT": 5}
    assert portfolio.notes[0].endswith("are not read: Sectors.")


def test_sheets_that_share_a_security_at_one_price_are_accounts(write_workbook):
    header = ["Symbol", "Quantity", "Last Price"]
    sheets = {"Mine": [header, ["AAPL", 3, 200]], "Ours": [header, ["AAPL", 3, 200]]}
    assert get_shares_by_account(parse_files(write_workbook(sheets))) == [{"AAPL": 3}] * 2


def test_only_the_latest_of_dated_sheets_is_read(write_workbook):
    header = ["Symbol", "Quantity", "Last Price"]
    sheets = {"2024-01-31": [header, ["KO", 3, 50]], "2024-02-29": [header, ["KO", 4, 60]]}
    portfolio = read_holdings(write_workbook(sheets))
    assert portfolio.shares == {"KO": 4}
    assert "Only the sheet 2024-02-29 is read" in portfolio.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "Roth IRA\nSymbol,Quantity\nAAPL,3\n\nHousehold\nSymbol,Quantity\nAAPL,3\nKO,5",
        "Symbol,Quantity\nRoth IRA ...123,\nAAPL,3\nIndividual ...456,\nAAPL,3\nKO,5",
        "Account,Symbol,Quantity\nRoth IRA,AAPL,3\nHousehold,AAPL,3\n,KO,5",
    ],
)
def test_each_account_has_its_own_statement(text, write_file):
    path = write_file(text)
    assert get_shares_by_account(parse_files(path)) == [{"AAPL": 3}, {"AAPL": 3, "KO": 5}]
    assert [status == "sheltered" for status in read_holdings(path).accounts["tax_status"]] == [
        True,
        False,
    ]


def test_typed_lots_are_read(write_file):
    parsed_files = parse_files(
        write_file(
            "Account,Account Type,Ticker,Shares,Purchase Date,Cost Per Share\n"
            "Main,taxable,KO,10,2020-01-02,50\nMain,,KO,4,2021-03-04,55\nMain,,KO,6,,\n"
            "Nest egg,sheltered,PEP,2,2022-05-06,150"
        )
    )
    assert get_lots(parsed_files) == [
        ("KO", 10, "2020-01-02", 500),
        ("KO", 4, "2021-03-04", 220),
        ("KO", 6, None, None),
        ("PEP", 2, "2022-05-06", 300),
    ]
    texts = [statement.account_text for statement in parsed_files.statements]
    assert [(text.name, text.type_text) for text in texts] == [
        ("Main", "taxable"),
        ("Nest egg", "sheltered"),
    ]
    entries = parsed_files.statements[0].holdings[0].ledger.entries
    assert entries[["day", "price", "type"]].tolist() == [
        (to_epoch_day(date(2020, 1, 2)), 50, EntryType.QUOTE)
    ]


@pytest.mark.parametrize(
    ("text", "costs"),
    [
        ("Ticker,Shares,Cost Basis\nKO,100,5000\nPEP,40,0", [5000, None]),
        ("Ticker,Shares,Cost\nKO,100,50\nPEP,40,120", [None, None]),
        ("Ticker,Shares,Cost,Last\nKO,100,50,60\nPEP,40,120,150", [5000, 4800]),
        ("Ticker,Shares,Cost,Last\nKO,100,5000,60\nPEP,40,4800,150", [5000, 4800]),
        ("Ticker,Shares,Cost Basis,Value,Gain\nKO,3,50,180,30\nPEP,2,120,300,60", [150, 240]),
        ("Ticker,Shares,Value,Unrealized Gain\nKO,3,180,30\nPEP,2,300,--", [150, None]),
        ("Ticker,Shares,Avg Price,Price,Value\nBP.L,100,400,450,450\nRR.L,10,90,700,70", [400, 9]),
    ],
)
def test_cost_is_a_total_or_per_share_by_arithmetic(text, costs, write_file):
    assert [lot[3] for lot in get_lots(parse_files(write_file(text)))] == costs


def test_lots_replace_the_summary_that_they_add_up_to():
    parsed_files = parse_files(CASES_DIRECTORY / "etrade_lots_date_added.csv")
    assert get_lots(parsed_files) == [
        ("KO", 40, "2019-03-14", 1832),
        ("KO", 20, "2021-06-17", 1102),
        ("PFE", 100, "2019-03-14", 3760),
        ("PFE", 50, "2022-08-16", 2485),
        ("MSFT", 12, "2021-02-18", 2925.6),
    ]
    assert parsed_files.statements[0].statement_date == date(2024, 3, 18)


LOTS_HEADER = "Symbol,Acquired,Quantity,Cost Basis\n"


@pytest.mark.parametrize(
    "text",
    [
        LOTS_HEADER + "KO,Various,10,530\nKO,2020-01-02,4,200\nKO,2021-03-04,6,330",
        LOTS_HEADER + "KO,2020-01-02,4,200\nKO,2021-03-04,6,330\nKO,,10,530",
        LOTS_HEADER + "KO,2020-01-02,4,200\nKO,2021-03-04,6,330\nKO Total,,10,530",
        LOTS_HEADER + "KO,,10,530\n,2020-01-02,4,200\n,2021-03-04,6,330",
        LOTS_HEADER + "KO,,,\n,2020-01-02,4,200\n,2021-03-04,6,330",
        LOTS_HEADER + "KO,2020-01-02,4,200\n,2021-03-04,6,330",
        f"Symbol,Quantity,Market Value\nKO,10,600\n\n{LOTS_HEADER}KO,2020-01-02,4,200\n"
        "KO,2021-03-04,6,330",
    ],
)
def test_lots_are_counted_once(text, write_file):
    assert get_lots(parse_files(write_file(text))) == [
        ("KO", 4, "2020-01-02", 200),
        ("KO", 6, "2021-03-04", 330),
    ]


def test_dated_rows_at_one_price_are_lots_whatever_their_headings(write_file):
    text = (
        "Aa,Bb,Cc,Dd,Ee,Ff\nKO,2020-01-02,4,45.25,60.50,61.00\nKO,2021-03-04,6,51.75,60.50,52.50\n"
        "PEP,2019-05-06,3,120.10,150.30,90.60\nPEP,2022-07-08,7,170.40,150.30,-140.70"
    )
    assert get_lots(parse_files(write_file(text))) == [
        ("KO", 4, "2020-01-02", 181),
        ("KO", 6, "2021-03-04", 310.5),
        ("PEP", 3, "2019-05-06", 360.3),
        ("PEP", 7, "2022-07-08", 1192.8),
    ]


def test_summary_is_kept_if_its_lots_do_not_add_up(write_file):
    text = "Symbol,Quantity,Value\nKO,10,600\n01/15/2020,4,240\nPEP,1,150"
    assert get_shares_by_account(parse_files(write_file(text))) == [{"KO": 10, "PEP": 1}]


def test_ambiguous_purchase_dates_stay_unknown_until_their_order_is_given(write_file):
    path = write_file("Ticker,Shares,Purchase Date\nKO,4,01/02/2020")
    assert get_lots(parse_files(path)) == [("KO", 4, None, None)]
    assert "day first or month first" in read_holdings(path).notes[0]
    assert get_lots(parse_files(path, day_first=True)) == [("KO", 4, "2020-02-01", None)]


def test_title_gives_the_statement_date(write_file):
    path = write_file("Positions as of 2024-03-28\nSymbol,Quantity\nNVDA,10\nKO,10")
    assert parse_files(path).statements[0].statement_date == date(2024, 3, 28)


def test_other_assets_keep_their_class_and_signed_size(write_file):
    text = (
        f"{HEADER}AAPL,100,308.91,30891\nJNJ,-200,256.35,-51270\nAAPL260918P300,-5,10,-5000\n"
        "US Treasury 4.25% 2030,200000,99,198000\nEmployer Plan 2050,5,100,500\nCash,,,0.00"
    )
    holdings = parse_files(write_file(text)).statements[0].holdings
    assert [(holding.asset_class, holding.position_row.value) for holding in holdings] == [
        ("stock", 30891),
        ("stock", -51270),
        ("option", -5000),
        ("bond", 198000),
        ("stock", 500),
        ("cash", 0),
    ]


@pytest.mark.parametrize(("action", "statement_count"), [("Buy", 2), ("Zorp", 1)])
def test_history_beside_positions_is_read_if_it_reconciles(action, statement_count, write_file):
    text = f"{HEADER}{ROWS}\nDate,Action,Symbol,Quantity,Price\n2024-01-02,Buy,KO,5,60\n"
    parsed_files = parse_files(write_file(f"{text}2024-02-20,{action},KO,7,61"))
    assert (parsed_files.error, len(parsed_files.statements)) == (None, statement_count)
    assert get_statuses(parsed_files)[8] == ("counted" if action == "Buy" else "ignored")


def test_positions_and_histories_are_parsed_together(write_file):
    history = "Date,Action,Symbol,Quantity,Price\n2024-01-02,Buy,KO,5,60"
    parsed_files = parse_files([write_file(HEADER + ROWS), write_file(history, "trades.csv")])
    assert [
        (statement.file_index, bool(statement.date_range)) for statement in parsed_files.statements
    ] == [(0, False), (1, True)]


@pytest.mark.parametrize(
    ("text", "shares"),
    [
        ("Symbol,Position,Last,Unrealized P&L\nINTC,100,12.5,40", {"INTC": 100}),
        ("Symbol,Type,Qty\nKO,Stocks / Options,5", {"KO": 5}),
        ("Symbol,Qty\nNOVOb:xcse,5", {"NOVO-B.CO": 5}),
        (
            "Symbol,Free Qty,Locked Qty,Last,Value\nKO,5,3,60.5,484\nV,3,0,300.1,900.3",
            {"KO": 8, "V": 3},
        ),
        (HEADER + "KO,5,60.13,300.65\nV,3,300.1,900.3\nAktsiad,8,,1200.95", {"KO": 5, "V": 3}),
        ("Symbol,Asset Class,Qty,Price\nSGOV,Cash & Equivalents,5,100.4", {"SGOV": 5}),
        ("Symbol,Name,Type,Qty\nIBIT,iShares Bitcoin Trust,Crypto,5", {"IBIT": 5}),
        ("Symbol,Name,Qty\nPUTW,WISDOMTREE CBOE S&P 500 PUT,5", {"PUTW": 5}),
        ("Symbol,Qty,Expiry,Strike\nKO,5,,\nKO,1,2026-06-19,70", {"KO": 5}),
        ("Account,Symbol,Qty\nAll accounts,KO,15\nIRA,KO,10\nJoint,KO,5", {"KO": 15}),
        (HEADER + "KO,5,60,300\nOpen Orders\nSymbol,Action,Qty,Price\nV,Buy,5,150", {"KO": 5}),
        (HEADER + "KO,5,60,300\nClosed positions\nSymbol,Qty,Close Price\nV,5,150", {"KO": 5}),
        ("Symbol,Type,Qty\nKO,Stock,5\nKO,Option,1", {"KO": 5}),
        ("Symbol,Qty,LTP\nNSE:TCS-EQ,3,3600", {"TCS.NS": 3}),
        (
            "ticker,shares,currency,exchange\nNA,2,,US\n005930,3,KRW,",
            {"NA": 2, "005930": 3},
        ),
        (HEADER + "KO,5,60,300\nUS-T Govt Note 1.5 Jan30'30,2,98.5,1975.4", {"KO": 5}),
        (HEADER + "KO,5,60,300\nPEP,,,450\n100 16 OCT 26 165 CALL,1,4.5,450", {"KO": 5}),
        ("Kind,Name,Symbol,Shares,Value\nETF,Coca-Cola,KO,5,300\nTotal,Drinks,,,300", {"KO": 5}),
        (
            "Name,Shares,Gain,Sector,Price,Value,Cost,Return\nApple,3,90,IT,200,600,510,17%\n"
            "Kasum,90,Tootlus,17%",
            {"AAPL": 3},
        ),
        (
            "コード,銘柄名,保有株数,現在値,評価額\n7203,トヨタ,100,2500,250000\n"
            "評価額合計,損益合計\n250000,+1500",
            {"7203.T": 100},
        ),
    ],
)
def test_headings_and_summaries_add_or_change_no_ticker(text, shares, write_file):
    portfolio = read_holdings(write_file(text))
    assert (portfolio.shares, portfolio.tickers) == (shares, list(shares))
    assert set(portfolio.other_assets["asset_class"]) <= {"bond", "option"}


def test_line_below_the_total_is_named_but_not_counted(write_file):
    portfolio = read_holdings(write_file(f"{HEADER}{ROWS}Total,,,14329.00\nBuying power,,,241.00"))
    assert (portfolio.shares, len(portfolio.other_assets)) == (SHARES, 0)
    assert portfolio.notes == ("These lines below the total are not counted: Buying power.",)


def test_summary_with_a_cash_column_gives_the_cash_of_each_currency(write_file):
    text = "Currency,Cash,Investments,Total\nCAD,100,0,100\nUSD,10,14329,14339\n\n" + HEADER + ROWS
    assert read_holdings(write_file(text), exchange="US").cash == {"CAD": 100, "USD": 10}


def test_symbol_that_abbreviates_the_name_is_no_ticker(write_file):
    text = "Symbol,Name,ISIN,Qty\nRELIND,RELIANCE INDUSTRIES LTD,INE002A01018,10"
    with pytest.raises(MissingTickerError, match="RELIANCE INDUSTRIES"):
        read_holdings(write_file(text))


def test_saved_roles_apply_to_a_header_of_two_rows(write_file):
    path = write_file("Symbol,Holding,Market,\n,Shares,Price,Value\n" + ROWS)
    header = parse_files(path).readings[0].schema.tables[0].header
    assert header[1] == "Holding Shares"
    options = ParseOptions(columns={"Holding Shares": "ignore"})
    saved_mappings = SavedImportMappings(layouts=[_SavedLayout(header, options)])
    applied = saved_mappings.apply_saved_options(find_input_files(path)[0], ParseOptions())
    assert applied.columns == options.columns
