"""Tests for reading the files that version 1 wrote, which fixtures/README.md describes."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from stockmap.mapping.embedding import StockEmbedding
from stockmap.market_data.download import download_prices
from stockmap.market_data.ticker_lists import load_list_members
from stockmap.model.progress import JobContext, run_to_completion
from stockmap.services.loading import (
    build_document_dataset,
    embed_document,
    value_current_portfolio,
)
from stockmap.storage.autosave import list_autosaves, open_autosave
from stockmap.storage.file_format import open_document, save_document
from tests.factories.markets import make_market

FIXTURE_DIRECTORY = Path(__file__).parent / "fixtures"
SHARES = {"AAA": 120, "SAP.DE": 40.5, "BP.L": 1000, "GONE": 7}
# The last column is the exchange rate in euros per US dollar.
PRICE_COLUMNS = ["AAA", "BBB", "SAP.DE", "BP.L", "EUR"]
PRICES = make_market(5, 90, seed=1)[0].set_axis(PRICE_COLUMNS, axis=1) * [1, 1, 1, 10, 0.02]


@pytest.fixture
def version_1_home(home_directory):
    shutil.copytree(FIXTURE_DIRECTORY / "version-1-home", home_directory)


def test_converted_map_opens_offline_with_shares_prices_and_rates(tmp_path):
    migrated_document = open_document(FIXTURE_DIRECTORY / "version-1-euros.stockmap")
    resaved_path = tmp_path / "again.stockmap"
    save_document(migrated_document, resaved_path)
    last_prices = PRICES.iloc[-1]
    expected_value = (
        120 * last_prices["AAA"] * last_prices["EUR"]
        + 40.5 * last_prices["SAP.DE"]
        + 10 * last_prices["BP.L"] / 0.8 * last_prices["EUR"]
    )
    for document in (migrated_document, open_document(resaved_path)):
        assert document.portfolio.shares == SHARES
        assert document.view_state["selected"] == "AAA"
        assert "does not know" in str(document.universe.failures["GONE"])
        np.testing.assert_allclose(
            document.universe.prices, PRICES[document.universe.prices.columns]
        )
        document, dataset = build_document_dataset(document, JobContext(offline=True))
        embedding = run_to_completion(embed_document(document, dataset), StockEmbedding)
        assert embedding.positions.equals(document.coordinates)
        valuation = value_current_portfolio(document)
        assert valuation.total_value == pytest.approx(expected_value)
        assert valuation.value_currency == "EUR"


def test_autosave_opens_with_latest_state_and_without_equal_weight_note(version_1_home):
    (autosave,) = list_autosaves()
    document = open_autosave(autosave.path)
    assert autosave.has_unsaved_changes
    assert (document.portfolio.shares, document.portfolio.notes) == (SHARES, ())
    assert document.listing_edits == {"BBB": {"name": "My name"}}


def test_cache_is_readable_and_gains_volume_on_next_download(version_1_home, yahoo):
    tickers = PRICE_COLUMNS[:4]
    *_, cached_result = download_prices(tickers, offline=True)
    np.testing.assert_allclose(cached_result.prices, PRICES[tickers])
    assert cached_result.listing.loc["AAA", "sector"] == "Information Technology"
    assert any("split on 2024-10-23" in str(note) for note in cached_result.notes)
    assert (cached_result.history.volume, cached_result.history.splits) == (None, {})
    lse_listing, _ = load_list_members("lse", offline=True)
    assert lse_listing.index.tolist() == ["BP.L"]

    yahoo.add_stock("AAA", PRICES["AAA"])
    *_, refreshed_result = download_prices(tickers, refresh=True)
    assert refreshed_result.history.volume.notna().any().tolist() == [True, False, False, False]
