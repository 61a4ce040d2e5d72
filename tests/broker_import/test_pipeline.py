"""Tests of online lookups, saved mappings and portfolio updates through the API and the CLI."""

import pytest

from stockmap import IncompleteHistoryError, MissingTickerError, look_up_holdings, read_holdings
from stockmap.cli import main
from stockmap.storage.file_format import open_document
from tests.factories.markets import make_market
from tests.mock_yahoo import make_random_closes

FUND_ISIN, ALPHABET_ISIN = "IE00BK5BQT80", "US02079K3059"
HEADER = "Date,Action,Symbol,Quantity,Price\n"
LONDON = {"currency": "USD", "time_zone": "Europe/London"}
XETRA = {"currency": "EUR", "time_zone": "Europe/Berlin"}


def make_closes_near(level, seed=0):
    return (make_random_closes(seed) / 100) ** 0.1 * level


def format_trading_day(days_back):
    return f"{make_closes_near(1).index[-days_back]:%Y-%m-%d}"


@pytest.fixture
def write(tmp_path):
    def write(text, name="held.csv"):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def run_cli(capsys, tmp_path):
    """Return a function that runs a command on a small price file: (exit code, output)."""
    prices = tmp_path / "prices.csv"
    make_market(12, 300)[0].to_csv(prices)

    def run_cli(command, *arguments, input_path=prices):
        with pytest.raises(SystemExit) as exc_info:
            main([command, str(input_path), *map(str, arguments)])
        return exc_info.value.code, "".join(capsys.readouterr())

    return run_cli


def test_isin_lookup_prefers_file_currency_and_is_saved(yahoo, write):
    yahoo.add_stock(
        f"{FUND_ISIN}.SG", make_closes_near(120), isin=FUND_ISIN, name="All-World", **XETRA
    )
    yahoo.add_stock("VWRA.L", make_closes_near(130), isin=FUND_ISIN, name="All-World", **LONDON)
    yahoo.add_stock("VWCE.DE", make_closes_near(120), isin=FUND_ISIN, name="All-World", **XETRA)
    path = write(f"ISIN,Name,Quantity,Price,Currency\n{FUND_ISIN},Fund 987654,4321,120,EUR")
    with pytest.raises(MissingTickerError):
        read_holdings(path)
    assert not yahoo.request_log
    assert look_up_holdings(path).shares == {"VWCE.DE": 4321}
    assert not any(number in str(yahoo.request_log) for number in ("'4321", "987654"))
    yahoo.request_log.clear()
    assert (read_holdings(path).tickers, yahoo.request_log) == (["VWCE.DE"], [])


def test_isin_lookup_prefers_home_exchange_to_first_result(yahoo, write):
    yahoo.add_stock("GOOGLCL.SN", isin=ALPHABET_ISIN, name="Alphabet Inc.", currency="CLP")
    for ticker in ("GOOG", "GOOGL"):
        yahoo.add_stock(ticker, name="Alphabet Inc.")
    assert look_up_holdings(write(f"ISIN,Quantity\n{ALPHABET_ISIN},3")).tickers == ["GOOGL"]


def test_numeric_tokens_are_stripped_from_search_query(yahoo, write):
    with pytest.raises(MissingTickerError):
        look_up_holdings(write("Name,Quantity\nAcme plan 12-345678 $5000.10 of 7,3"))
    assert yahoo.get_requested_symbols("search") == ["Acme plan of"]


def test_price_mismatch_selects_listing_with_matching_price(yahoo, write):
    yahoo.add_stock("HAL", make_closes_near(30), name="Halliburton")
    yahoo.add_stock("HAL.AS", make_closes_near(120), name="HAL Trust", **XETRA)
    yahoo.add_stock(
        "HAL.NS",
        make_closes_near(4400),
        name="Hindustan Aeronautics",
        currency="INR",
        time_zone="Asia/Kolkata",
    )
    assert look_up_holdings(
        write(HEADER + f"{format_trading_day(50)},Buy,HAL,12,4400")
    ).tickers == ["HAL.NS"]


def test_lookup_error_is_included_in_missing_ticker_error(yahoo, write):
    yahoo.inject_outage()
    with pytest.raises(MissingTickerError, match="outage"):
        look_up_holdings(write(f"ISIN,Quantity\n{FUND_ISIN},3"))


@pytest.mark.parametrize(("sold_shares", "expected_shares"), [(15, 25), (4, 36)])
def test_missing_split_is_fetched_from_yahoo(sold_shares, expected_shares, yahoo, write):
    yahoo.add_stock("NVDA", make_closes_near(100), splits={format_trading_day(100): 10})
    path = write(
        HEADER + f"{format_trading_day(200)},Buy,NVDA,4,1000\n"
        f"{format_trading_day(50)},Sell,NVDA,{sold_shares},100"
    )
    assert look_up_holdings(path).shares == {"NVDA": expected_shares}
    with pytest.raises(IncompleteHistoryError):
        look_up_holdings(
            write(
                HEADER + f"{format_trading_day(200)},Buy,NVDA,4,1000\n"
                f"{format_trading_day(50)},Sell,NVDA,41,100"
            )
        )


@pytest.mark.parametrize(
    ("text", "option", "option_values"),
    [
        ("Name,Shares\nAcme,1", "--ticker", ["Acme=AAX"]),
        ("Symbol,Exchange,Shares,Foo,Bar\nAAX,ZZZ,1,,", "--exchange", ["US"]),
        ("Date,Action,Symbol,Qty\n2024-01-02,Foo,AAX,1", "--action", ["foo=buy"]),
        ("Date,Action,Symbol,Qty\n01/02/2024,Buy,AAX,1", "--day-first", []),
        ("Symbol;Shares\nAAX;1.000", "--decimal", ["."]),
        ("Aa,Bb,Cc\n2024-01-02,aax,1", "--column", ["Bb=ticker", "--column", "Cc=quantity"]),
    ],
)
def test_error_names_resolving_option_and_override_is_saved(
    text, option, option_values, run_cli, write
):
    arguments = "--offline", "--holdings", write(text)
    exit_code, output = run_cli("suggest", *arguments)
    assert exit_code == 1 and option in output
    assert run_cli("suggest", *arguments, option, *option_values)[0] == 0
    assert "Portfolio of 1" in run_cli("suggest", *arguments)[1]


def test_symbol_override_is_scoped_to_layout(run_cli, write):
    run_cli("suggest", "--offline", "--holdings", write("Scrip,Qty\nHAL,1"), "--ticker", "HAL=AAX")
    assert read_holdings(write("Scrip,Qty\nHAL,2")).tickers == ["AAX"]
    assert read_holdings(write("Symbol,Qty\nHAL,2")).tickers == ["HAL"]


def test_price_mismatch_can_be_confirmed_and_forgotten(run_cli, write):
    path = write("Symbol,Qty,Last\nAAX,1,100\nABX,1,100\nACX,1,90000")
    output = run_cli("suggest", "--offline", "--holdings", path)[1]
    assert "Portfolio of 2" in output and "--confirm ACX" in output
    for options, expected_count in [(["--confirm", "acx"], 3), ([], 3), (["--forget"], 2), ([], 2)]:
        output = run_cli("suggest", "--offline", "--holdings", path, *options)[1]
        assert f"Portfolio of {expected_count}" in output


def test_exclusion_is_scoped_to_account(run_cli, write):
    text = "Account,Symbol,Qty\n{0},AAX,1\n{0},ABX,1"
    for number, options, expected_count in [
        (111, ["--ticker", "ABX="], 1),
        (111, [], 1),
        (222, [], 2),
    ]:
        output = run_cli(
            "suggest", "--offline", "--holdings", write(text.format(number)), *options
        )[1]
        assert f"Portfolio of {expected_count}" in output


def test_reimport_updates_account_and_new_account_adds_portfolio(run_cli, write, tmp_path):
    document_path = tmp_path / "map.stockmap"
    header = "Account,Date,Action,Symbol,Qty\n"

    def import_rows(rows, **kwargs):
        assert (
            run_cli(
                "map",
                "--offline",
                "--holdings",
                write(header + rows),
                "--out",
                document_path,
                **kwargs,
            )[0]
            == 0
        )
        return [portfolio.shares for portfolio in open_document(document_path).portfolios.items]

    initial_rows = "111,2023-05-02,Buy,AAX,10\n111,2023-06-01,Buy,ABX,5\n"
    assert import_rows(initial_rows) == [{"AAX": 10, "ABX": 5}]
    assert import_rows(initial_rows, input_path=document_path) == [{"AAX": 10, "ABX": 5}]
    assert import_rows("111,2024-01-02,Sell,AAX,4", input_path=document_path) == [
        {"AAX": 6, "ABX": 5}
    ]
    # A later file of a few days neither doubles nor drops what the earlier ones held.
    assert import_rows("111,2023-06-01,Buy,ABX,5", input_path=document_path) == [
        {"AAX": 6, "ABX": 5}
    ]
    assert import_rows("222,2024-01-02,Buy,AAX,1", input_path=document_path) == [
        {"AAX": 6, "ABX": 5},
        {"AAX": 1},
    ]
