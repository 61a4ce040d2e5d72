"""Tests of file prices validated against market prices, and of splits missing from a file."""

from datetime import date

import pandas as pd
import pytest

from stockmap import InputError, build_map, read_holdings
from stockmap.model.fx_rates import FxRateHistory
from stockmap.model.ledger import Split
from stockmap.model.universe import PriceHistory, build_universe
from stockmap.portfolio.valuation import value_portfolio
from tests.mock_yahoo import make_random_closes

DATES = pd.bdate_range("2023-01-02", "2024-12-31")
PRICE_LEVELS = {"HAL": 30, "KO": 60, "NVDA": 100, "BA": 200, "BA.L": 1800, "7203.T": 3000}
PRICES = pd.DataFrame(
    {
        ticker: (make_random_closes(seed, len(DATES)).to_numpy() / 100) ** 0.1 * level
        for seed, (ticker, level) in enumerate(PRICE_LEVELS.items())
    },
    DATES,
)
LISTING = pd.DataFrame({"name": ["Nvidia"]}, ["NVDA"])
HEADER = "Date,Action,Symbol,Name,Quantity,Price\n"
TEN_FOR_ONE_SPLITS = {"NVDA": (Split(date(2024, 6, 10), 10),)}


@pytest.fixture
def read_portfolio(tmp_path):
    """Return a function that reads a portfolio from CSV text."""

    def read_csv_text(text, **parse_options):
        path = tmp_path / "held.csv"
        path.write_text(text, "utf-8")
        return read_holdings(path, **parse_options)

    return read_csv_text


def value_positions(portfolio, splits=None):
    """Return the valued positions of `portfolio`, by key."""
    universe = build_universe(PriceHistory(PRICES, splits=splits or {}), LISTING)
    return {
        valued.key: valued
        for valued in value_portfolio(portfolio, universe, FxRateHistory()).valued_positions
    }


def test_mismatched_security_is_excluded_from_metrics_and_suggestions(read_portfolio):
    stock_map = build_map(PRICES[["HAL", "KO", "NVDA", "BA"]], offline=True)
    text = "Symbol,Quantity,Last Price\nKO,10,61\nNVDA,5,99\n"
    with_mismatch = read_portfolio(text + "HAL,12,4400")
    without_mismatch = read_portfolio(text)
    analysis = stock_map.portfolio(with_mismatch)
    assert "4,400" in analysis.missing["HAL"]
    assert analysis.figures == stock_map.portfolio(without_mismatch).figures
    pd.testing.assert_frame_equal(
        stock_map.suggest(2, with_mismatch, screens=False),
        stock_map.suggest(2, without_mismatch, screens=False),
    )
    assert not stock_map.portfolio(read_portfolio(text + "HAL,12,4400", confirm="hal")).missing
    with pytest.raises(InputError, match="another security"):
        stock_map.suggest(1, read_portfolio(HEADER + "2024-01-17,Buy,HAL,,12,4400", exchange="US"))


def test_user_ticker_override_is_validated(read_portfolio):
    text = "Date,Action,ISIN,Quantity,Price\n2024-01-17,Buy,US0378331005,1,180"
    assert value_positions(read_portfolio(text, tickers={"US0378331005": "KO"}))[
        "KO"
    ].price_mismatch


def test_mismatch_message_suggests_matching_listing(read_portfolio):
    portfolio = read_portfolio(HEADER + "2024-01-17,Buy,BA,,5,1790", exchange="US")
    assert "such as BA.L" in str(value_positions(portfolio)["BA"].price_mismatch)


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "2024-01-17,Buy,BA.L,,5,17.90",  # pounds for pence
        "Date,Action,Symbol,Quantity,Price,Currency\n2024-01-17,Buy,7203.T,5,19,EUR",
        HEADER + "2023-01-17,Buy,KO,,5,82",  # as traded, before two years of dividends
        HEADER + "2015-01-16,Buy,KO,,5,55",  # before the prices begin
        HEADER + "2024-01-17,Buy,KO,,5,60\n2024-02-16,Buy,KO,,5,61\n2024-03-15,Buy,KO,,5,5",
        "Symbol,Quantity,Purchase Price\nKO,5,3",
    ],
)
def test_validation_tolerates_units_currencies_dividends_and_outliers(text, read_portfolio):
    assert not any(
        valued.price_mismatch for valued in value_positions(read_portfolio(text)).values()
    )


PRE_SPLIT_CSV = HEADER + "2024-02-14,Buy,NVDA,NVIDIA CORP,4,1000\n"


@pytest.mark.parametrize("splits", [TEN_FOR_ONE_SPLITS, None], ids=["listed", "only in the prices"])
@pytest.mark.parametrize(
    ("text", "expected_shares"),
    [
        (PRE_SPLIT_CSV, 40),
        (PRE_SPLIT_CSV + "2024-08-20,Buy,NVDA,NVIDIA CORP,5,100", 45),
        (PRE_SPLIT_CSV + "2024-06-07,Stock Split,NVDA,NVIDIA CORP,36,", 40),
        (
            PRE_SPLIT_CSV
            + "2024-06-10,Sell,NVDA,NVIDIA CORP,4,1000\n2024-06-10,Buy,NVDA,NVIDIA CORP,40,100",
            40,
        ),
        (HEADER + "2024-02-14,Buy,NVDA,NVIDIA CORP,40,100", 40),  # restated by the broker
        ("As of 2024-03-28\nSymbol,Name,Quantity,Last Price\nNVDA,NVIDIA,4,1000", 40),
    ],
)
def test_split_is_applied_once_whether_or_not_booked(text, expected_shares, splits, read_portfolio):
    valued = value_positions(read_portfolio(text), splits)["NVDA"]
    assert (valued.price_mismatch, valued.shares) == (None, expected_shares)


def test_tenfold_price_is_mismatch_without_name_match_or_later_trade(read_portfolio):
    assert value_positions(read_portfolio(HEADER + "2024-02-14,Buy,KO,,4,600"))["KO"].price_mismatch


def test_spin_off_listed_as_split_adds_no_shares(read_portfolio):
    spin_off_splits = {"KO": (Split(date(2024, 4, 1), 1.196),)}
    assert (
        value_positions(read_portfolio(HEADER + "2024-01-17,Buy,KO,,100,70"), spin_off_splits)[
            "KO"
        ].shares
        == 100
    )


def test_split_booked_in_one_account_is_applied_to_the_other(read_portfolio):
    rows = "2024-03-14,Buy,NVDA,NVIDIA CORP,1,1000\n2024-06-10,Stock Split,NVDA,NVIDIA CORP,36,"
    assert (
        value_positions(
            read_portfolio(PRE_SPLIT_CSV + rows, actions={"Stock Split": "in"}), TEN_FOR_ONE_SPLITS
        )["NVDA"].shares
        == 50
    )
