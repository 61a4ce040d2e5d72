"""Tests that every current key is read and written as in fixtures/version-5-all-keys/."""

import json
import shutil
import zipfile
from contextlib import suppress
from dataclasses import MISSING, fields, is_dataclass, replace
from pathlib import Path
from typing import get_args, get_type_hints

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from stockmap.broker_import.reader import read_holdings
from stockmap.broker_import.saved_mappings import SavedImportMappings
from stockmap.gui.state.view_state import ViewOptions
from stockmap.market_data import cache
from stockmap.model.account import TaxStatus
from stockmap.model.portfolio import Portfolio
from stockmap.storage.autosave import Autosave, list_autosaves, open_autosave
from stockmap.storage.document import PortfolioCollection, PriceSource
from stockmap.storage.file_format import open_document, save_document
from stockmap.storage.schema import MarketMetadata, UserState
from stockmap.utils.errors import InputError
from stockmap.utils.serialization import Stored, deserialize, serialize
from tests.storage import version_2_values, version_4_values, version_5_values
from tests.storage import version_3_values as expected
from tests.storage.write_fixtures import ALL_KEYS_DIRECTORY, DRAFT_PATH, write_all_keys

MAP_PATH = ALL_KEYS_DIRECTORY / "map.stockmap"
TESTS_DIRECTORY = Path(__file__).parents[1]


@pytest.fixture
def populated_home(home_directory):
    return shutil.copytree(ALL_KEYS_DIRECTORY, home_directory)


def parse_strict_json(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"JSON contains {name}."))


def read_contents(path):
    """Return the contents of a stored file, without its timestamps and library versions."""
    if path.suffix == ".json":
        return parse_strict_json(path.read_bytes())
    if path.suffix == ".parquet":
        table = pq.read_table(path)
        header = parse_strict_json(table.schema.metadata[b"header"])
        return {"types": table.schema.types, "columns": table.to_pydict(), "header": header}
    with zipfile.ZipFile(path) as archive:
        table_names = set(archive.namelist()) - {"map.json"}
        tables = {name: pq.read_table(archive.open(name)).to_pydict() for name in table_names}
        return parse_strict_json(archive.read("map.json")) | tables


def read_directory(directory):
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory): read_contents(path) for path in paths}


def assert_document_is_complete(document, original=version_5_values.DOCUMENT):
    for name in (
        "source",
        "settings",
        "portfolios",
        "suggestion_options",
        "listing_edits",
        "removed_tickers",
        "user_fund_holdings",
        "previous_end_date",
    ):
        assert getattr(document, name) == getattr(original, name), name
    assert document.coordinates.to_dict() == version_2_values.COORDINATES
    assert deserialize(document.view_state, ViewOptions) == version_2_values.VIEW
    universe = document.universe
    assert universe.history.last_closes == {"AAA": expected.LAST_CLOSE}
    pd.testing.assert_frame_equal(universe.listing, original.universe.listing)


def test_map_opens_with_every_value():
    assert_document_is_complete(open_document(MAP_PATH))


@pytest.mark.parametrize(("version", "values"), [(3, expected), (4, version_4_values)])
def test_older_map_and_autosave_open_with_every_value(version, values):
    directory = ALL_KEYS_DIRECTORY.with_name(f"version-{version}-all-keys")
    assert_document_is_complete(open_document(directory / "map.stockmap"), values.DOCUMENT)
    assert_document_is_complete(open_autosave(directory / DRAFT_PATH), values.DOCUMENT)


def test_files_are_written_with_identical_keys_and_values(home_directory):
    write_all_keys(home_directory)
    assert read_directory(home_directory) == read_directory(ALL_KEYS_DIRECTORY)


def test_reopened_map_is_saved_with_identical_keys_and_values(tmp_path):
    path = tmp_path / "copy.stockmap"
    save_document(open_document(MAP_PATH), path)
    assert read_contents(path) == read_contents(MAP_PATH)


def test_autosave_opens_with_every_value(populated_home):
    (autosave,) = list_autosaves()
    assert (autosave.title, autosave.has_unsaved_changes) == ("Map title", True)
    assert autosave.map_file == version_2_values.MAP_FILE
    # The portfolios are only in the JSON file, which overrides the map beside it.
    assert open_document(autosave.path).portfolio.is_empty
    assert_document_is_complete(open_autosave(autosave.path))


def test_reopened_autosave_is_saved_with_identical_keys_and_values(tmp_path):
    original_path = ALL_KEYS_DIRECTORY / DRAFT_PATH
    copy_path = tmp_path / "copy.stockmap"
    Autosave(copy_path).save(open_autosave(original_path), True, version_2_values.MAP_FILE)
    expected_state = read_contents(original_path.with_suffix(".json"))
    assert read_contents(copy_path.with_suffix(".json")) == expected_state


def test_import_mappings_open_with_every_value(populated_home):
    mappings = SavedImportMappings.load()
    security, fingerprint = version_2_values.SECURITY, version_2_values.IMPORT_FINGERPRINT
    assert mappings.get_chosen_ticker(security, fingerprint) == "BBB.DE"
    assert mappings.is_confirmed(security, fingerprint, "BBB.F")
    assert list(mappings.lookup_results.values()) == [("AAA", "Aaa Works Inc.")]
    assert [layout.parse_options for layout in mappings.layouts] == [
        version_2_values.LAYOUT_OPTIONS
    ]
    assert mappings.get_proxy(expected.UNLISTED_FUND.security, fingerprint) == "AAA"
    assert mappings.get_tax_status(expected.ACCOUNT) == TaxStatus.SHELTERED


def test_cache_opens_with_every_value(populated_home):
    np.testing.assert_equal(vars(cache.read_record("AAA")), vars(expected.PRICE_RECORD))
    assert cache.read_fund_holdings("VOO") == version_2_values.FETCHED_FUND


def test_cached_lists_and_unknown_symbols_are_written_as_in_version_2(home_directory, monkeypatch):
    monkeypatch.setattr(cache, "get_utc_now", lambda: pd.Timestamp(1735400000, unit="s", tz="UTC"))
    header = {"fetched": 1735500000.5, "whole": True}
    cache.write_exchange_list("NMS", {"AAA": version_2_values.SECURITY_INFO}, header)
    cache.write_unknown_marker("GONE")
    for name in ("cache/lists/_NMS.parquet", "cache/unknown/_GONE.parquet"):
        expected_path = ALL_KEYS_DIRECTORY.with_name("version-2-all-keys") / name
        assert read_contents(home_directory / name) == read_contents(expected_path)


def test_fields_without_a_key_are_not_written():
    constraints = replace(expected.CONSTRAINTS, allows_stale_prices=True)
    portfolio = replace(expected.PORTFOLIO, constraints=constraints, import_report="report")
    assert serialize(portfolio) == serialize(expected.PORTFOLIO)
    injected_values = {"import_report": "report", "brief": {"allows_stale_prices": True}}
    reopened = deserialize(injected_values, Portfolio)
    assert (reopened.import_report, reopened.constraints.allows_stale_prices) == (None, False)


def test_stored_messages_keep_their_text_and_placeholders():
    notes = open_document(MAP_PATH).portfolio.import_warnings
    assert list(map(str, notes)) == list(map(str, expected.IMPORT_NOTES))
    for note in notes:
        assert str(note).count("<text>") == repr(note).count("<text>"), note.code


def test_imported_portfolios_round_trip_as_strict_json(tmp_path):
    portfolios = []
    for pattern in ("broker_import/cases/*", "broker_import/ofx/*"):
        for path in sorted(TESTS_DIRECTORY.glob(pattern)):
            with suppress(InputError):  # some files require the user's answer
                portfolios.append(read_holdings(path, partial=True))
    assert len(portfolios) >= 20
    assert len({note.code for item in portfolios for note in item.import_warnings}) >= 3
    document = replace(expected.DOCUMENT, portfolios=PortfolioCollection(tuple(portfolios)))
    path = tmp_path / "imports.stockmap"
    save_document(document, path)
    assert len(read_contents(path)["portfolios"]["each"]) == len(portfolios)
    for reopened, original in zip(open_document(path).portfolios.items, portfolios, strict=True):
        assert reopened == original
        assert list(map(str, reopened.import_warnings)) == list(map(str, original.import_warnings))


def collect_field_names(annotation, names_by_type):
    """Add the stored field names of each dataclass within `annotation` to `names_by_type`."""
    if is_dataclass(annotation) and annotation not in names_by_type:
        hints = get_type_hints(annotation, include_extras=True)
        names = {f.name for f in fields(annotation) if Stored(None) not in get_args(hints[f.name])}
        names_by_type[annotation] = names
        for name in names:
            collect_field_names(get_args(hints[name])[0], names_by_type)
    for argument in get_args(annotation):
        collect_field_names(argument, names_by_type)


def iter_non_default_fields(value):
    """Yield (dataclass, field name) for each field within `value` that is not at its default."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, (list, tuple)):
        for item in value:
            yield from iter_non_default_fields(item)
    elif is_dataclass(value):
        for field in fields(value):
            default = field.default if field.default_factory is MISSING else field.default_factory()
            field_value = getattr(value, field.name)
            if field_value != default:
                yield type(value), field.name
            yield from iter_non_default_fields(field_value)


def test_fixtures_use_every_stored_field(populated_home):
    manifest = read_contents(MAP_PATH)
    cache_header = read_contents(ALL_KEYS_DIRECTORY / "cache/prices/_AAA.parquet")["header"]
    records = [
        deserialize(manifest["source"], PriceSource),
        deserialize(manifest["data"], MarketMetadata),
        deserialize(manifest, UserState),
        deserialize(manifest["view"], ViewOptions),
        deserialize(cache_header, cache._RecordHeader),
        SavedImportMappings.load(),
    ]
    names_by_type = {}
    for record in records:
        collect_field_names(type(record), names_by_type)
    assert set(iter_non_default_fields(records)) == {
        (record_type, name) for record_type, names in names_by_type.items() for name in names
    }
