"""Reading and writing of documents as `.stockmap` files.

A file is a zip archive of one JSON manifest and several Parquet tables. docs/saved-maps.md
describes the format.
"""

import json
import shutil
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from stockmap.model.fx_rates import FxRateHistory
from stockmap.model.instruments import LISTING_COLUMNS, NUMERIC_LISTING_COLUMNS
from stockmap.model.reference_data import ReferenceData
from stockmap.model.universe import ListingEdits, build_universe
from stockmap.storage.document import Document, PriceSource
from stockmap.storage.migration import migrate_archive
from stockmap.storage.schema import MarketMetadata, UserState, from_price_table, to_price_table
from stockmap.utils.errors import InputError
from stockmap.utils.filesystem import atomic_write, describe_os_error
from stockmap.utils.serialization import deserialize, serialize
from stockmap.utils.translation import tr

MAP_FILE_EXTENSION = ".stockmap"
FORMAT_VERSION = 5
MAX_UNPACKED_BYTES = 4 * 2**30

# Raised when the JSON or the tables are readable but have an invalid structure or value.
MALFORMED_DATA_ERRORS = (
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
    msgspec.ValidationError,
)

_MANIFEST_NAME = "map.json"
_CORRUPT_ARCHIVE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    RuntimeError,
    EOFError,
    pa.ArrowException,
    KeyError,
    TypeError,
    ValueError,
)


class ChangedOnDiskError(InputError):
    """Saving would overwrite the changes of another window or program."""


@dataclass
class MapFile:
    """A saved map on disk, with detection of external changes.

    Attributes:
        path: The path of the file.
        fingerprint: The result of `compute_fingerprint` when the file was last opened or saved.
            None skips the check, for when the user has chosen to overwrite the file.
    """

    path: Path
    fingerprint: str | None = None

    def save(self, document: Document) -> None:
        """Save `document` and update `fingerprint`. Not thread-safe.

        Raises:
            ChangedOnDiskError: If the file is a readable archive with a different fingerprint.
            InputError: If the file cannot be written.
        """
        if self.fingerprint is not None:
            disk_fingerprint = compute_fingerprint(self.path)
            if disk_fingerprint and disk_fingerprint != self.fingerprint:
                raise ChangedOnDiskError(
                    tr(
                        "{file} has changed on disk since you opened it, "
                        "perhaps in another window.",
                        file=self.path.name,
                    )
                )
        save_document(document, self.path)
        self.fingerprint = compute_fingerprint(self.path)


def save_document(document: Document, path: Path) -> None:
    """Atomically save `document`, which must have a universe. Provisional prices are omitted.

    Raises:
        InputError: If the file cannot be written, or `path` has a newer format version.
    """
    universe = document.universe
    assert universe is not None
    tables = {
        "listing": pa.Table.from_pandas(universe.listing),
        "prices": to_price_table(universe.history),
    }
    series_by_table = {
        "rates": document.rates.series_by_currency,
        "indices": document.fetched_reference_data.index_prices,
    }
    for table_name, series_by_column in series_by_table.items():
        if series_by_column:
            frame = pd.DataFrame(series_by_column).rename_axis("Date")
            tables[table_name] = pa.Table.from_pandas(frame)
    metadata = MarketMetadata(
        title=universe.title,
        dates=pd.DatetimeIndex(universe.prices.index).date.tolist(),
        notes=universe.notes,
        failures=universe.failures,
        splits=universe.history.splits,
        last_closes=universe.history.last_closes,
        base_currency=document.rates.base_currency,
        funds=document.fetched_reference_data.funds,
    )
    manifest = {"source": serialize(document.source), "data": serialize(metadata)}
    write_archive(path, manifest | serialize_user_state(document), tables)


def open_document(path: Path) -> Document:
    """Open a saved map of the current or an earlier format version.

    Raises:
        InputError: If the file is unreadable, corrupt, too large or of a newer format version.
    """
    manifest, tables = read_archive(path)
    try:
        manifest, tables = migrate_archive(manifest, tables)
        metadata = deserialize(manifest["data"], MarketMetadata)
        dates = pd.DatetimeIndex(np.array(metadata.dates, "datetime64[D]"), name="Date")
        universe = build_universe(
            from_price_table(tables["prices"], dates, metadata),
            tables["listing"].to_pandas(),
            title=metadata.title,
            notes=metadata.notes,
            failures=metadata.failures,
        )
        rates = FxRateHistory(_read_series(tables, "rates"), metadata.base_currency)
        reference_data = ReferenceData(_read_series(tables, "indices"), metadata.funds)
        source = deserialize(manifest["source"], PriceSource)
        document = Document(source, universe, rates=rates, fetched_reference_data=reference_data)
        return restore_user_state(document, manifest)
    except MALFORMED_DATA_ERRORS as error:
        raise make_corrupt_file_error(path, error) from error


def _read_series(tables: dict[str, pa.Table], table_name: str) -> dict[str, pd.Series]:
    """Return the columns of an optional table by name, without their missing values."""
    if table_name not in tables:
        return {}
    frame = tables[table_name].to_pandas()
    return {column: frame[column].dropna() for column in frame}


def serialize_user_state(document: Document) -> dict[str, Any]:
    """Return the `UserState` of `document` as JSON values under their stored keys."""
    state = UserState(
        settings=document.settings,
        portfolios=document.portfolios,
        suggestion_options=document.suggestion_options,
        listing_edits=document.listing_edits,
        removed_tickers=document.removed_tickers,
        view=document.view_state,
        funds=document.user_fund_holdings,
        previous_end_date=document.previous_end_date,
        coordinates=None,  # added below, because they need no conversion
    )
    raw_state = serialize(state)
    coordinates = document.coordinates
    if coordinates is not None:
        if document.universe and document.universe.provisional:
            has_full_prices = document.universe.prices.columns.get_indexer(coordinates.index) >= 0
            coordinates = coordinates[has_full_prices]
        raw_state["positions"] = dict(
            zip(coordinates.index.tolist(), coordinates.to_numpy().tolist(), strict=True)
        )
    # The set is sorted to make the output deterministic.
    raw_state["wishes"]["never"] = sorted(document.suggestion_options.excluded_tickers)
    return raw_state


def restore_user_state(document: Document, raw_state: dict[str, Any]) -> Document:
    """Return a copy of `document` with the state that `serialize_user_state` produced.

    The coordinates are discarded if any of them is not finite.

    Raises:
        ValueError: If a listing edit has an unknown column or a value of the wrong type.
        msgspec.ValidationError: If `raw_state` does not match `UserState`.
    """
    state = deserialize(raw_state, UserState)
    _validate_listing_edits(state.listing_edits)
    point_by_ticker = state.coordinates or {}
    coordinates = pd.DataFrame(
        list(point_by_ticker.values()), index=list(point_by_ticker), columns=["x", "y"], dtype=float
    )
    has_valid_coordinates = bool(point_by_ticker) and np.isfinite(coordinates.to_numpy()).all()
    return replace(
        document,
        settings=state.settings,
        portfolios=state.portfolios,
        suggestion_options=state.suggestion_options,
        listing_edits=state.listing_edits,
        removed_tickers=state.removed_tickers,
        view_state=state.view,
        user_fund_holdings=state.funds,
        previous_end_date=state.previous_end_date,
        coordinates=coordinates if has_valid_coordinates else None,
    )


def _validate_listing_edits(edits: ListingEdits) -> None:
    for ticker, value_by_column in edits.items():
        for column, value in value_by_column.items():
            is_text_column = column not in NUMERIC_LISTING_COLUMNS
            is_known_column = column in (*LISTING_COLUMNS, *NUMERIC_LISTING_COLUMNS)
            if not is_known_column or isinstance(value, str) != is_text_column:
                raise ValueError(f"{value!r} cannot be the {column} of {ticker}")


def write_archive(path: Path, manifest: dict[str, Any], tables: dict[str, pa.Table]) -> None:
    """Atomically write an archive of `tables` and `manifest`, adding the format and version keys.

    Raises:
        InputError: If the file cannot be written, or `path` has a newer format version.
    """
    if _has_newer_format(path):
        raise InputError(
            tr("{file} was saved by a newer stockmap. Choose another name.", file=path.name)
        )
    manifest = {"format": "stockmap", "version": FORMAT_VERSION, **manifest}
    with atomic_write(path) as temp_path, zipfile.ZipFile(temp_path, "w") as archive:
        archive.writestr(_MANIFEST_NAME, json.dumps(manifest, ensure_ascii=False, indent=1))
        for table_name, table in tables.items():
            with archive.open(f"{table_name}.parquet", "w", force_zip64=True) as member:
                pq.write_table(table, member, compression="zstd", use_dictionary=False)


def _has_newer_format(path: Path) -> bool:
    with suppress(*_CORRUPT_ARCHIVE_ERRORS, OSError), zipfile.ZipFile(path) as archive:
        return bool(json.loads(archive.read(_MANIFEST_NAME))["version"] > FORMAT_VERSION)
    return False


def read_archive(path: Path) -> tuple[dict[str, Any], dict[str, pa.Table]]:
    """Return the manifest and the tables by name, without migrating them.

    Raises:
        InputError: If the file is unreadable, corrupt, too large or of a newer format version.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(
                    tr(
                        "{file} unpacks to more than {size} GB.",
                        file=path.name,
                        size=MAX_UNPACKED_BYTES // 2**30,
                    )
                )
            manifest = json.loads(archive.read(_MANIFEST_NAME))
            if manifest["version"] > FORMAT_VERSION:
                raise InputError(
                    tr(
                        "{file} was saved by a newer stockmap (format {version}; "
                        "this one reads up to {max_version}). Update stockmap to open it.",
                        file=path.name,
                        version=manifest["version"],
                        max_version=FORMAT_VERSION,
                    )
                )
            tables = {
                member_name.removesuffix(".parquet"): _read_parquet_member(archive, member_name)
                for member_name in archive.namelist()
                if member_name.endswith(".parquet")
            }
    except InputError:
        raise
    except OSError as error:
        raise InputError(
            tr("Could not read {path}: {cause}.", path=path, cause=describe_os_error(error))
        ) from error
    except _CORRUPT_ARCHIVE_ERRORS as error:
        raise make_corrupt_file_error(path, error) from error
    return manifest, tables


def _read_parquet_member(archive: zipfile.ZipFile, member_name: str) -> pa.Table:
    # The member is copied in chunks, because one read of a large table would stall other threads.
    with archive.open(member_name) as member, pa.BufferOutputStream() as buffer:
        shutil.copyfileobj(member, buffer)
        return pq.ParquetFile(buffer.getvalue()).read()


def compute_fingerprint(path: Path) -> str:
    """Return the concatenated CRC-32s of an archive's members, or "" if it cannot be read."""
    with suppress(*_CORRUPT_ARCHIVE_ERRORS, OSError), zipfile.ZipFile(path) as archive:
        return "".join(f"{member.CRC:08x}" for member in archive.infolist())
    return ""


def make_corrupt_file_error(path: Path, cause: Exception) -> InputError:
    """Return the error for a file that is corrupt or is not a saved map."""
    return InputError(
        tr("{file} is damaged, or is not a saved map ({cause}).", file=path.name, cause=cause)
    )
