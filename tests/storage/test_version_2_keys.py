"""Tests that every value in fixtures/version-2-all-keys/ survives migration."""

import shutil
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pytest

from stockmap.broker_import import saved_mappings
from stockmap.gui.state.view_state import ViewOptions
from stockmap.market_data import cache
from stockmap.model.messages.price_codes import PriceCode
from stockmap.storage.autosave import list_autosaves, open_autosave
from stockmap.storage.file_format import open_document, read_archive, save_document
from stockmap.utils.serialization import deserialize
from tests.storage import version_2_values as expected

FIXTURE_DIRECTORY = Path(__file__).parent / "fixtures" / "version-2-all-keys"
MAP_PATH = FIXTURE_DIRECTORY / "map.stockmap"
MESSAGE_COUNT = 167


@pytest.fixture
def populated_home(home_directory):
    return shutil.copytree(FIXTURE_DIRECTORY, home_directory)


def assert_market_data_is_complete(document):
    universe = document.universe
    assert document.source == expected.SOURCE
    assert universe.title == "Map title"
    assert universe.notes == (expected.NESTED_MESSAGE,)
    assert universe.failures["T1"] == PriceCode.NOT_IN_UNIVERSE()
    assert universe.listing[list(expected.LISTING)].to_dict("list") == expected.LISTING
    assert list(universe.history.closes.index) == list(expected.DATES)
    assert list(universe.history.closes.columns) == expected.TICKERS
    np.testing.assert_array_equal(universe.history.closes, expected.CLOSES)
    np.testing.assert_array_equal(universe.history.volume, expected.VOLUME)
    assert universe.history.splits == {"AAA": expected.SPLITS, "BBB.DE": ()}
    assert universe.history.last_closes == {}
    assert universe.listing["lot"].isna().all()
    assert document.rates.base_currency == "EUR"
    assert document.rates.series_by_currency["GBP"].tolist() == expected.EXCHANGE_RATES
    assert document.fetched_reference_data.index_prices["SPY"].tolist() == expected.INDEX_CLOSES
    assert document.fetched_reference_data.funds == {"VOO": expected.FETCHED_FUND}


def assert_user_state_is_complete(document):
    assert document.settings == expected.SETTINGS
    assert document.portfolios == expected.PORTFOLIOS
    assert document.suggestion_options == expected.SUGGESTION_OPTIONS
    assert document.listing_edits == expected.LISTING_EDITS
    assert document.removed_tickers == ("DDD",)
    assert document.user_fund_holdings == {"VTI": expected.USER_FUND}
    assert document.previous_end_date == date(2024, 12, 27)
    assert document.coordinates.to_dict() == expected.COORDINATES
    assert deserialize(document.view_state, ViewOptions) == expected.VIEW


def test_map_opens_with_every_value():
    document = open_document(MAP_PATH)
    assert_market_data_is_complete(document)
    assert_user_state_is_complete(document)


def test_map_keeps_every_value_when_saved_in_the_current_version(tmp_path):
    path = tmp_path / "copy.stockmap"
    save_document(open_document(MAP_PATH), path)
    document = open_document(path)
    assert_market_data_is_complete(document)
    assert_user_state_is_complete(document)
    saved_failures = read_archive(path)[0]["data"]["failures"]
    assert saved_failures == read_archive(MAP_PATH)[0]["data"]["failures"]


def test_saved_constraints_get_the_default_safeguards():
    constraints = open_document(MAP_PATH).portfolio.constraints
    assert constraints.prevents_harm and constraints.protects_index_funds
    assert not (constraints.ignores_tax or constraints.allows_stale_prices)
    assert constraints == expected.CONSTRAINTS  # which sets only the fields of version 2


def test_every_message_code_formats_with_its_stored_placeholders():
    messages = open_document(MAP_PATH).universe.failures.values()
    assert len({message.code for message in messages}) == MESSAGE_COUNT
    for message in messages:
        text_values = [value for value in message.arguments.values() if value == "text"]
        assert str(message).count("text") >= len(text_values), message.code


def test_autosave_opens_with_every_value(populated_home):
    (autosave,) = list_autosaves()
    assert autosave.title == "Map title"
    assert autosave.has_unsaved_changes is True
    assert autosave.map_file == expected.MAP_FILE
    # The user's state is only in the JSON file, which overrides the map beside it.
    assert open_document(autosave.path).removed_tickers == ()
    document = open_autosave(autosave.path)
    assert_market_data_is_complete(document)
    assert_user_state_is_complete(document)


def test_import_mappings_open_with_every_value(populated_home):
    fingerprint = expected.IMPORT_FINGERPRINT
    mappings = saved_mappings.SavedImportMappings.load()
    assert mappings.get_chosen_ticker(expected.SECURITY, fingerprint) == "BBB.DE"
    assert mappings.is_confirmed(expected.SECURITY, fingerprint, "BBB.F")
    assert mappings.lookup_results == {
        saved_mappings.make_security_key(expected.SECURITY_WITHOUT_CODE, fingerprint): (
            "AAA",
            "Aaa Works Inc.",
        )
    }
    (layout,) = mappings.layouts
    assert layout.header == ["Datum", "Stk"]
    assert layout.parse_options == expected.LAYOUT_OPTIONS


@pytest.mark.parametrize(("subdirectory", "symbol"), [("prices", "AAA"), ("indices", "SPY")])
def test_cached_prices_open_with_every_value(populated_home, subdirectory, symbol):
    record = cache.read_record(symbol, subdirectory)
    assert record.symbol == symbol
    np.testing.assert_array_equal(record.dates, expected.DATES)
    np.testing.assert_array_equal(record.closes, expected.CLOSES[:, 0])
    np.testing.assert_array_equal(record.volume, expected.VOLUME[:, 0])
    assert record.fetched_at == 1735700000.5
    assert record.info == expected.SECURITY_INFO
    assert record.splits == expected.SPLITS
    assert record.repairs == (PriceCode.SPLIT_APPLIED(ticker=symbol, day="2024-12-30"),)
    assert record.sector_checked_at == 1735600000.5
    assert (record.version, record.last_close) == (2, None)


def test_cached_lists_funds_and_unknown_symbols_open_with_every_value(populated_home):
    header = {"fetched": 1735500000.5, "whole": True}
    assert cache.read_exchange_list("NMS") == ({"AAA": expected.SECURITY_INFO}, header)
    # Without its date, a fund that was cached with unqualified tickers is downloaded again.
    assert cache.read_fund_holdings("VOO") == replace(expected.FETCHED_FUND, retrieved_on=None)
    assert cache.read_unknown_marker("GONE") == 1735400000
