"""Tests for saving, opening and autosaving documents."""

import json
import stat
import subprocess
import sys
import zipfile
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from stockmap import InputError, Settings
from stockmap.mapping.embedding import StockEmbedding
from stockmap.model.fx_rates import FxRateHistory
from stockmap.model.ledger import Split
from stockmap.model.messages.download_codes import DownloadCode
from stockmap.model.messages.import_codes import ImportCode
from stockmap.model.messages.price_codes import PriceCode
from stockmap.model.money import FxRate, Money
from stockmap.model.portfolio import Portfolio
from stockmap.model.position import Position, Quote
from stockmap.model.progress import JobContext, run_to_completion
from stockmap.model.settings import SuggestionOptions
from stockmap.model.universe import PriceHistory, build_universe
from stockmap.services.loading import build_document_dataset, embed_document
from stockmap.storage.autosave import (
    MAX_CLEAN_AUTOSAVE_COUNT,
    Autosave,
    list_autosaves,
    open_autosave,
)
from stockmap.storage.document import Document, PortfolioCollection, PriceSource
from stockmap.storage.file_format import (
    FORMAT_VERSION,
    open_document,
    save_document,
    serialize_user_state,
)
from stockmap.tabular.parse_options import ParseOptions
from tests.factories.markets import make_market

FIXTURE_DIRECTORY = Path(__file__).parent / "fixtures"


def make_document():
    """Return a document with market data, two portfolios, edits and a finished layout."""
    prices, listing = make_market(8, 90)
    history = PriceHistory(prices, prices.round() * 1e4, {"AAX": (Split(date(2020, 8, 31), 4),)})
    notes = (
        PriceCode.STALE_CACHED_PRICES(cause=DownloadCode.CANCELLED(), age="today", tickers=["AAX"]),
    )
    failures = {"ZZZ": DownloadCode.UNKNOWN_SYMBOL()}
    share_portfolio = Portfolio(
        positions=(
            Position("AAX", 120.5, Money(6000, "USD"), shares_as_of=date(2024, 12, 1)),
            Position("ZZZ", 3, quote=Quote(Money(450, "GBp"), date(2024, 12, 2))),
            Position(amount=Money(-1500, "EUR")),
        ),
        name="연금",
        account_currency="USD",
        currency="EUR",
        rates=(FxRate("GBP", "USD", 1.25),),
        import_warnings=(ImportCode.AMOUNT_AS_MONEY(),),
    )
    weight_portfolio = Portfolio(
        (Position("AAX", weight=0.7), Position("ABX", weight=0.3)), total_value=Money(9, "USD")
    )
    document = Document(
        source=PriceSource(
            files=("gone/prices.csv",),
            title="내 지도",
            parse_options=ParseOptions({"a": "B"}, True),
        ),
        universe=build_universe(history, listing, title="내 지도", notes=notes, failures=failures),
        settings=Settings(start=date(2024, 9, 2), remove_market=True, perplexity=5, seed=3),
        portfolios=PortfolioCollection((share_portfolio, weight_portfolio), current_index=1),
        suggestion_options=SuggestionOptions(
            "volatility", 3, 0.1, ("Energy",), True, frozenset({"ACX"}), False
        ),
        listing_edits={"ADX": {"sector": "My own"}},
        removed_tickers=("AHX",),
        rates=FxRateHistory({"EUR": prices["AGX"].iloc[5:] / 50, "JPY": prices["AFX"] * 3}),
        view_state={"colour_by": "volatility"},
    )
    return replace(document, coordinates=compute_embedding(document).positions)


def compute_embedding(document):
    document, dataset = build_document_dataset(document, JobContext(offline=True))
    return run_to_completion(embed_document(document, dataset), StockEmbedding)


def test_document_round_trips_without_its_price_file(tmp_path):
    original = make_document()
    path = tmp_path / "a.stockmap"
    save_document(original, path)
    reopened = open_document(path)
    assert reopened.source == original.source
    assert reopened.settings == original.settings
    assert reopened.suggestion_options == original.suggestion_options
    assert serialize_user_state(reopened) == serialize_user_state(original)
    assert reopened.portfolios == original.portfolios
    assert (
        reopened.rates.series_by_currency["EUR"].to_dict()
        == original.rates.series_by_currency["EUR"].to_dict()
    )
    universe = reopened.universe
    expected_universe = original.universe
    assert universe.notes == expected_universe.notes
    assert universe.failures == expected_universe.failures
    assert universe.history.splits == expected_universe.history.splits
    np.testing.assert_array_equal(universe.history.volume, expected_universe.history.volume)
    assert universe.prices.to_numpy().tolist() == expected_universe.prices.to_numpy().tolist()
    pd.testing.assert_frame_equal(universe.listing, expected_universe.listing)
    pd.testing.assert_frame_equal(compute_embedding(reopened).positions, original.coordinates)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_format_version_opens(version):
    document = open_document(FIXTURE_DIRECTORY / f"version-{version}.stockmap")
    embedding = compute_embedding(document)
    assert document.portfolio.weights == {"AAX": 0.7, "ABX": 0.3}
    assert document.suggestion_options.excluded_tickers == {"ACX"}
    assert embedding.dataset.listing.loc["ADX", "sector"] == "My own"
    assert set(embedding.dataset.excluded) == {"ZZZ", "AHX"}
    assert embedding.positions.equals(document.coordinates)
    expected_prices, _ = make_market(8, 90)
    assert document.universe.prices.iloc[-1, 0] == pytest.approx(expected_prices.iloc[-1, 0])


def test_newer_format_version_is_rejected_and_not_overwritten(tmp_path):
    path = tmp_path / "new.stockmap"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(
            "map.json", json.dumps({"format": "stockmap", "version": FORMAT_VERSION + 1})
        )
    original_bytes = path.read_bytes()
    with pytest.raises(InputError, match="newer stockmap"):
        open_document(path)
    with pytest.raises(InputError, match="newer stockmap"):
        save_document(make_document(), path)
    assert path.read_bytes() == original_bytes


@pytest.mark.parametrize("offset_from_end", range(0, 20_000, 700))
def test_corrupt_byte_is_detected_or_harmless(offset_from_end, tmp_path):
    original_path = FIXTURE_DIRECTORY / "version-1.stockmap"
    corrupt_bytes = bytearray(original_path.read_bytes())
    corrupt_bytes[-1 - offset_from_end % len(corrupt_bytes)] ^= 0x55
    corrupt_path = tmp_path / "bad.stockmap"
    corrupt_path.write_bytes(corrupt_bytes)
    try:
        document = open_document(corrupt_path)
    except InputError as error:
        assert "bad.stockmap" in str(error)
    else:
        assert serialize_user_state(document) == serialize_user_state(open_document(original_path))


def test_process_killed_during_save_keeps_old_file(tmp_path):
    original_bytes = (FIXTURE_DIRECTORY / "version-1.stockmap").read_bytes()
    path = tmp_path / "a.stockmap"
    path.write_bytes(original_bytes)
    script = """
import pathlib, sys, time, pyarrow.parquet as pq
from stockmap.storage.file_format import open_document, save_document
def write_partially_and_sleep(table, member, **_):
    member.write(b"half" * 50_000)
    print("writing", flush=True)
    time.sleep(60)
pq.write_table = write_partially_and_sleep
path = pathlib.Path(sys.argv[1])
save_document(open_document(path), path)
"""
    with subprocess.Popen([sys.executable, "-c", script, path], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == b"writing"
        process.kill()
    assert path.read_bytes() == original_bytes


def test_autosave_stores_latest_user_state_and_rates():
    document = make_document()
    document_without_rates = replace(document, rates=FxRateHistory())
    edited_document = document.with_portfolio(Portfolio.from_tickers(["AEX"]))
    autosave = Autosave()
    autosave.save(document_without_rates, has_unsaved_changes=False, map_file=None)
    autosave.save(edited_document, has_unsaved_changes=True, map_file=None)
    reopened = open_autosave(list_autosaves()[0].path)
    assert reopened.portfolio.tickers == ["AEX"]
    assert set(reopened.rates.series_by_currency) == {"EUR", "JPY"}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no POSIX permission bits")
@pytest.mark.parametrize("directory_exists", [False, True])
def test_autosave_is_readable_only_by_its_owner(directory_exists):
    autosave = Autosave()
    directory = autosave.path.parent
    if directory_exists:
        directory.mkdir(mode=0o755, parents=True)
    autosave.save(make_document(), has_unsaved_changes=True, map_file=None)
    assert stat.S_IMODE(directory.stat().st_mode) == 0o700
    assert [stat.S_IMODE(path.stat().st_mode) for path in directory.iterdir()] == [0o600, 0o600]


def test_old_autosaves_are_pruned_unless_they_have_unsaved_changes():
    document = make_document()
    for has_unsaved_changes in [True, False, False, False, False, False]:
        Autosave().save(document, has_unsaved_changes, map_file=None)
    unsaved_flags = sorted(autosave.has_unsaved_changes for autosave in list_autosaves())
    assert unsaved_flags == [False] * MAX_CLEAN_AUTOSAVE_COUNT + [True]


@pytest.mark.parametrize("edit", [{"market_cap": "large"}, {"name": 3}, {"colour": "red"}])
def test_invalid_listing_edit_is_rejected_with_its_ticker(edit, tmp_path):
    path = tmp_path / "a.stockmap"
    save_document(replace(make_document(), listing_edits={"AAX": edit}), path)
    with pytest.raises(InputError, match=r"a\.stockmap is damaged.*of AAX"):
        open_document(path)
