"""Tests of the fund lists that a download adds for portfolios that consist mostly of funds."""

from dataclasses import replace

import pytest

from stockmap.market_data.ticker_lists import load_list_members
from stockmap.model.progress import JobContext, run_to_completion
from stockmap.model.settings import SuggestionOptions
from stockmap.model.universe import Universe
from stockmap.services.loading import build_document_dataset, load_universe, value_current_portfolio
from stockmap.storage.document import Document, PriceSource
from stockmap.suggestions.suggest import suggest_securities
from tests.factories.returns import make_weighted_portfolio
from tests.mock_yahoo import make_random_closes

GERMAN_LISTING = {"currency": "EUR", "time_zone": "Europe/Berlin", "exchange": "GER"}
BUILT_IN_FUNDS = {"BND", "GLD", "EUNH.DE"}
DOW_SOURCE = PriceSource(lists=("dow",))


@pytest.fixture(autouse=True)
def mock_securities(yahoo):
    for seed, ticker in enumerate([*load_list_members("dow")[0].index, "MINE", "BND", "GLD"]):
        yahoo.add_stock(ticker, make_random_closes(seed), type="ETF" if seed >= 30 else "EQUITY")
    for seed, ticker in enumerate(["MINE.DE", "EUNH.DE"], 50):
        yahoo.add_stock(ticker, make_random_closes(seed), type="ETF", **GERMAN_LISTING)


def download_with_holdings(weights, source=DOW_SOURCE):
    document = Document(source).with_portfolio(make_weighted_portfolio(weights))
    return document, run_to_completion(load_universe(document, JobContext()), Universe)


@pytest.mark.parametrize(
    ("weights", "expected_funds"),
    [
        ({"MINE": 0.6, "KO": 0.2, "MCD": 0.2}, {"BND", "GLD"}),
        ({"MINE": 0.4, "KO": 0.6}, set()),
        ({"MINE.DE": 0.7, "MINE": 0.3}, {"EUNH.DE"}),
    ],
)
def test_regional_fund_list_is_added_if_holdings_are_mostly_funds(weights, expected_funds):
    _, universe = download_with_holdings(weights)
    assert BUILT_IN_FUNDS & set(universe.prices) == expected_funds
    assert not universe.failures
    assert any("mostly hold funds" in str(note) for note in universe.notes) == bool(expected_funds)


def test_added_funds_are_suggested_and_held_fund_is_downloaded_once(yahoo):
    document, universe = download_with_holdings({"MINE": 0.5, "BND": 0.5})
    document, dataset = build_document_dataset(replace(document, universe=universe), JobContext())
    valuation = value_current_portfolio(document)
    suggestions = suggest_securities(dataset, valuation, SuggestionOptions(apply_screens=False))
    assert suggestions.index[0] == "GLD"
    assert yahoo.get_requested_symbols("chart").count("BND") == 1


def test_no_funds_are_added_to_source_without_lists():
    _, universe = download_with_holdings({"MINE": 1}, PriceSource(tickers=("MINE", "KO")))
    assert list(universe.prices) == ["MINE", "KO"]
