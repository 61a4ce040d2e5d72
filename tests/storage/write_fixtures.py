"""Writes the fixtures of format version 5. Run it only while that version is unreleased.

Usage: python -m tests.storage.write_fixtures
"""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from stockmap.broker_import import saved_mappings
from stockmap.market_data import cache
from stockmap.storage.autosave import Autosave
from stockmap.storage.document import PortfolioCollection
from stockmap.storage.file_format import FORMAT_VERSION, open_document, save_document
from tests.storage import version_2_values as v2
from tests.storage import version_3_values as v3
from tests.storage import version_5_values as v5

FIXTURE_DIRECTORY = Path(__file__).parent / "fixtures"
ALL_KEYS_DIRECTORY = FIXTURE_DIRECTORY / "version-5-all-keys"
DRAFT_PATH = Path("settings/drafts/draft.stockmap")


def write_all_keys(home_directory):
    """Write a map, a draft, imports.json and a cache to `home_directory`, the `STOCKMAP_HOME`."""
    autosave = Autosave(home_directory / DRAFT_PATH)
    # The second save rewrites only the state file, so the draft's map has no portfolios.
    autosave.save(replace(v5.DOCUMENT, portfolios=PortfolioCollection()), True, None)
    autosave.save(v5.DOCUMENT, True, v2.MAP_FILE)
    save_document(v5.DOCUMENT, home_directory / "map.stockmap")

    fingerprint = v2.IMPORT_FINGERPRINT
    saved_mappings.save_chosen_tickers(fingerprint, {v2.SECURITY: "BBB.DE"}, {v2.SECURITY: "BBB.F"})
    saved_mappings.save_lookup_result(
        v2.SECURITY_WITHOUT_CODE, fingerprint, "AAA", "Aaa Works Inc."
    )
    saved_mappings.save_layout_options(["Datum", "Stk"], v3.PARSE_OPTIONS, fingerprint)
    saved_mappings.save_proxies(fingerprint, {v3.UNLISTED_FUND.security: "AAA"})
    saved_mappings.save_tax_statuses({v3.ACCOUNT: v3.ACCOUNT.tax_status})

    cache.write_record(v3.PRICE_RECORD)
    cache.write_fund_holdings("VOO", v2.FETCHED_FUND)


def write_fixtures():
    assert FORMAT_VERSION == 5, "The fixtures of an earlier FORMAT_VERSION must not change."
    shutil.rmtree(ALL_KEYS_DIRECTORY, ignore_errors=True)
    os.environ["STOCKMAP_HOME"] = str(ALL_KEYS_DIRECTORY)
    write_all_keys(ALL_KEYS_DIRECTORY)
    document = open_document(FIXTURE_DIRECTORY / "version-2.stockmap")
    save_document(document, FIXTURE_DIRECTORY / "version-5.stockmap")


if __name__ == "__main__":
    write_fixtures()
