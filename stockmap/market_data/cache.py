"""The on-disk market data cache, and the price records and security metadata that it stores.

The cache has one Parquet file for each symbol, exchange list, fund and unknown symbol. Files are
replaced atomically, so concurrent instances of the app need no lock. A file that cannot be read
is treated as missing. All timestamps are Unix times in seconds.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote
from zlib import crc32
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from stockmap.market_data.errors import SymbolError
from stockmap.model.instruments import LISTING_COLUMNS
from stockmap.model.ledger import Split
from stockmap.model.messages.download_codes import DownloadCode
from stockmap.model.messages.general_codes import GeneralCode
from stockmap.model.messages.message import Message
from stockmap.model.messages.price_codes import PriceCode
from stockmap.model.reference_data import FundHoldings
from stockmap.model.sectors import FUNDS_SECTOR, normalize_sector
from stockmap.model.universe import LastClose
from stockmap.utils.errors import InputError
from stockmap.utils.filesystem import atomic_write, describe_os_error, get_cache_directory
from stockmap.utils.serialization import Stored, deserialize, serialize
from stockmap.utils.translation import tr

_RECORD_FORMAT_VERSION = 3  # Before 3, a fund's prices may count a capital gain twice.
_FUND_FORMAT_VERSION = 2  # Before 2, the ticker of a nested fund may lack its suffix.
_MAX_STUB_HISTORY_DAYS = 5  # Yahoo sometimes returns only the last quote instead of a history
_PRICE_RELATIVE_TOLERANCE = 1e-5  # identical requests differ around the seventh significant digit
_COMPANY_STOP_WORDS = {
    "the",
    "inc",
    "incorporated",
    "corp",
    "corporation",
    "company",
    "plc",
    "class",
}
_CORRUPT_CACHE_ERRORS = (
    OSError,
    ValueError,
    KeyError,
    TypeError,
    pa.ArrowException,
    msgspec.ValidationError,
)


@dataclass(frozen=True)
class SecurityInfo:
    """A security's metadata: one row of a listing, plus Yahoo's exchange code."""

    name: Annotated[str, Stored("name")] = ""
    sector: Annotated[str, Stored("sector")] = ""
    industry: Annotated[str, Stored("industry")] = ""
    type: Annotated[str, Stored("type")] = ""
    market: Annotated[str, Stored("market")] = ""  # the exchange's IANA time zone
    currency: Annotated[str, Stored("currency")] = ""
    market_cap: Annotated[float | None, Stored("market_cap")] = None
    exchange: Annotated[str, Stored("exchange")] = ""

    def with_fallback(self, fallback: SecurityInfo) -> SecurityInfo:
        """Return a copy whose empty fields are filled from `fallback`."""
        return replace(fallback, **{name: value for name, value in vars(self).items() if value})

    def with_list_entry(self, entry: SecurityInfo) -> SecurityInfo:
        """Return this metadata from Yahoo, overridden by a built-in list's `entry` except the name.

        Lists map some symbols to the wrong company, so `entry` is ignored unless at least two
        thirds of the tokens of the shorter name occur in both names.
        """
        tokens = _tokenize_company_name(self.name)
        entry_tokens = _tokenize_company_name(entry.name)
        if 3 * len(tokens & entry_tokens) < 2 * min(len(tokens), len(entry_tokens)):
            return self
        return replace(entry.with_fallback(self), name=self.name or entry.name)


def _tokenize_company_name(name: str) -> set[str]:
    return set(re.findall(r"\w{3,}", name.casefold())) - _COMPANY_STOP_WORDS


@dataclass(frozen=True, eq=False)
class PriceRecord:
    """The price history and metadata of one symbol.

    Attributes:
        symbol: Yahoo's symbol.
        dates: Ascending trading dates at the exchange, as `datetime64[D]` of shape `(n_days,)`.
        closes: Closing prices of shape `(n_days,)`, adjusted unless the record is provisional.
        fetched_at: Time of the download.
        info: The security's metadata.
        volume: Shares traded, of shape `(n_days,)`. None in provisional records and in records
            from a version 1 cache.
        splits: The reported splits. None in the same cases as `volume`.
        repairs: One message for each correction that was applied to the prices.
        last_close: The last close before and after adjustment, if they differ.
        sector_checked_at: Time of Yahoo's last response to a sector lookup, even an empty one.
        version: The format version under which the prices were downloaded and repaired.
    """

    symbol: str
    dates: NDArray[np.datetime64]
    closes: NDArray[np.float64]
    fetched_at: float
    info: SecurityInfo
    volume: NDArray[np.float64] | None = None
    splits: tuple[Split, ...] | None = None
    repairs: tuple[Message, ...] = ()
    last_close: LastClose | None = None
    sector_checked_at: float = 0
    version: int = _RECORD_FORMAT_VERSION

    @property
    def is_fresh(self) -> bool:
        """Whether a new download would give the same prices."""
        lacks_repairs = self.info.type == "fund" and self.version < _RECORD_FORMAT_VERSION
        return not lacks_repairs and is_from_today(self.fetched_at, self.info.market)

    def reconcile_with_cached(self, cached: PriceRecord) -> PriceRecord:
        """Return this newly downloaded record as the replacement for `cached`.

        Splits and dividends change all earlier adjusted prices, so the two histories are never
        concatenated. If they differ only by numerical noise, the cached closes are kept, because
        the noise would shift a map that has a fixed seed.

        Raises:
            SymbolError: If this record has only a few days of prices and `cached` has more.
        """
        if len(self.dates) <= _MAX_STUB_HISTORY_DAYS < len(cached.dates):
            raise SymbolError(DownloadCode.TRUNCATED_HISTORY())
        is_unchanged = np.array_equal(self.dates, cached.dates) and np.allclose(
            self.closes, cached.closes, rtol=_PRICE_RELATIVE_TOLERANCE, atol=0
        )
        return replace(
            self,
            closes=cached.closes if is_unchanged else self.closes,
            info=self.info.with_fallback(cached.info),
            sector_checked_at=cached.sector_checked_at,
        )


@dataclass(frozen=True, kw_only=True)
class _RecordHeader:
    """The fields of a `PriceRecord` that are stored as JSON in its file's metadata."""

    symbol: Annotated[str, Stored("symbol")]
    fetched_at: Annotated[float, Stored("fetched")]
    info: Annotated[SecurityInfo, Stored("facts")]
    splits: Annotated[tuple[Split, ...] | None, Stored("splits")] = None
    repairs: Annotated[tuple[Message, ...], Stored("repairs")]
    last_close: Annotated[LastClose | None, Stored("last_close")] = None
    sector_checked_at: Annotated[float, Stored("sector_sought")] = 0


def get_utc_now() -> pd.Timestamp:
    """Return the current time. Call it as `cache.get_utc_now()`, so that tests can patch it."""
    return pd.Timestamp.now("UTC")


def is_from_today(timestamp: float, time_zone: str = "") -> bool:
    """Return whether `timestamp` is on today's date, either locally or in the IANA `time_zone`.

    While the date at an exchange is unchanged, it has no new completed trading day to download.
    """
    now = get_utc_now().timestamp()
    zones: list[ZoneInfo | None] = [None]  # None is the local time zone
    if time_zone:
        zones.append(ZoneInfo(time_zone))
    return any(
        datetime.fromtimestamp(timestamp, zone).date() == datetime.fromtimestamp(now, zone).date()
        for zone in zones
    )


def describe_age(timestamp: float) -> tuple[str, Message]:
    """Return the local ISO date of `timestamp`, and a label such as "3 days old"."""
    day = datetime.fromtimestamp(timestamp).date()
    today = datetime.fromtimestamp(get_utc_now().timestamp()).date()
    age_days = (today - day).days
    age = PriceCode.CACHE_AGE_DAYS(count=age_days) if age_days else PriceCode.CACHE_AGE_TODAY()
    return day.isoformat(), age


def read_record(symbol: str, subdirectory: str = "prices") -> PriceRecord | None:
    """Return the cached record of `symbol`, or None if its file is missing or corrupt."""
    try:
        table, raw_header = _read_cache_file(get_cache_path(subdirectory, symbol))
        _validate_columns(table, {"date", "close", "volume"})
        version = raw_header.get("version", 1)
        if version == 1:  # version 1 stored repairs as plain text
            raw_header["repairs"] = [
                {
                    "code": GeneralCode.VERBATIM.code,
                    "values": {"text": f"{symbol}: {repair}; it is now."},
                }
                for repair in raw_header["repairs"]
            ]
        header = deserialize(raw_header, _RecordHeader)
        return PriceRecord(
            symbol=header.symbol,
            dates=table["date"].to_numpy(),
            closes=table["close"].to_numpy(),
            fetched_at=header.fetched_at,
            info=header.info,
            volume=table["volume"].to_numpy() if "volume" in table.column_names else None,
            splits=header.splits,
            repairs=header.repairs,
            last_close=header.last_close,
            sector_checked_at=header.sector_checked_at,
            version=max(version, 2),  # Its repairs are now in the format of version 2.
        )
    except _CORRUPT_CACHE_ERRORS:
        return None


def write_record(record: PriceRecord, subdirectory: str = "prices") -> None:
    """Cache `record` under its symbol.

    Raises:
        InputError: If the file cannot be written.
    """
    header = _RecordHeader(
        symbol=record.symbol,
        fetched_at=record.fetched_at,
        info=record.info,
        splits=record.splits,
        repairs=record.repairs,
        last_close=record.last_close,
        sector_checked_at=record.sector_checked_at,
    )
    columns = {"date": record.dates, "close": record.closes, "volume": record.volume}
    table = pa.table({name: values for name, values in columns.items() if values is not None})
    raw_header = serialize(header) | {"version": record.version}
    _write_cache_file(get_cache_path(subdirectory, record.symbol), table, raw_header)


def read_exchange_list(name: str) -> tuple[dict[str, SecurityInfo], dict[str, Any]] | None:
    """Return a cached list's metadata by symbol and its header, or None if missing or corrupt."""
    try:
        table, header = _read_cache_file(get_cache_path("lists", name))
        _validate_columns(table, {"symbol", *serialize(SecurityInfo())})
        return {row["symbol"]: deserialize(row, SecurityInfo) for row in table.to_pylist()}, header
    except _CORRUPT_CACHE_ERRORS:
        return None


def write_exchange_list(
    name: str, info_by_symbol: dict[str, SecurityInfo], header: dict[str, Any]
) -> None:
    """Cache an exchange's stocks in order, with a JSON-serializable `header`.

    Raises:
        InputError: If the file cannot be written.
    """
    rows = [{"symbol": symbol} | serialize(info) for symbol, info in info_by_symbol.items()]
    _write_cache_file(get_cache_path("lists", name), pa.Table.from_pylist(rows), header)


def read_fund_holdings(symbol: str) -> FundHoldings | None:
    """Return the cached holdings of a fund, or None if its file is missing or corrupt."""
    try:
        _, header = _read_cache_file(get_cache_path("funds", symbol))
        holdings = deserialize(header, FundHoldings)
        is_outdated = header.get("version", 1) < _FUND_FORMAT_VERSION
        return replace(holdings, retrieved_on=None) if is_outdated else holdings
    except _CORRUPT_CACHE_ERRORS:
        return None


def write_fund_holdings(symbol: str, holdings: FundHoldings) -> None:
    """Cache the holdings of a fund.

    Raises:
        InputError: If the file cannot be written.
    """
    table = pa.table({"symbol": [symbol]})
    header = serialize(holdings) | {"version": _FUND_FORMAT_VERSION}
    _write_cache_file(get_cache_path("funds", symbol), table, header)


def read_unknown_marker(symbol: str) -> float | None:
    """Return the time when Yahoo last reported `symbol` as unknown, or None if not recorded."""
    try:
        _, header = _read_cache_file(get_cache_path("unknown", symbol))
        return float(header["asked"])
    except _CORRUPT_CACHE_ERRORS:
        return None


def write_unknown_marker(symbol: str) -> None:
    """Record that Yahoo has just reported `symbol` as unknown."""
    with suppress(InputError):  # a missing marker costs only one extra request
        _write_cache_file(
            get_cache_path("unknown", symbol),
            pa.table({"symbol": [symbol]}),
            {"asked": get_utc_now().timestamp()},
        )


def delete_unknown_marker(symbol: str) -> None:
    """Delete the record that `symbol` is unknown, if there is one."""
    with suppress(OSError):
        get_cache_path("unknown", symbol).unlink()


def get_cache_path(subdirectory: str, name: str) -> Path:
    """Return the path of the cache file for `name`, which is case-insensitive."""
    # Without the prefix, a symbol such as CON.DE would be a reserved device name on Windows.
    return get_cache_directory() / subdirectory / f"_{quote(name.upper(), safe='')}.parquet"


def _read_cache_file(path: Path) -> tuple[pa.Table, dict[str, Any]]:
    """Return the table and the JSON header of a cache file, after verifying its checksums."""
    # The file is read into memory first, because Windows cannot replace a file while it is open.
    file = pq.ParquetFile(pa.BufferReader(path.read_bytes()), page_checksum_verification=True)
    table = file.read(use_threads=False)
    metadata = file.metadata.metadata
    if metadata[b"checksum"] != _compute_checksum(table, metadata[b"header"]):
        raise ValueError(f"footer checksum mismatch in {path}")
    return table, json.loads(metadata[b"header"])


def _validate_columns(table: pa.Table, allowed_columns: set[str]) -> None:
    """Detect a corrupt column name, which no checksum covers."""
    if unknown_columns := set(table.column_names) - allowed_columns:
        raise ValueError(f"unknown columns: {sorted(unknown_columns)}")


def _compute_checksum(table: pa.Table, encoded_header: bytes) -> bytes:
    """Compute a CRC-32 of the column types, row count and header, which page checksums omit."""
    return b"%d" % crc32(f"{table.schema.types} {table.num_rows}".encode() + encoded_header)


def _write_cache_file(path: Path, table: pa.Table, header: dict[str, Any]) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            tr("Could not write {path}: {cause}.", path=path.parent, cause=describe_os_error(error))
        ) from error
    encoded_header = json.dumps(header).encode()
    table = table.replace_schema_metadata(
        {"header": encoded_header, "checksum": _compute_checksum(table, encoded_header)}
    )
    with atomic_write(path) as temp_path, temp_path.open("wb") as file:
        # Prices compress poorly, and plain encoding is the fastest to read.
        pq.write_table(
            table, file, compression="none", use_dictionary=False, write_page_checksum=True
        )


def build_listing(info_by_ticker: Mapping[str, SecurityInfo]) -> pd.DataFrame:
    """Build a listing with one row per ticker. Funds without a sector get `FUNDS_SECTOR`."""
    listing = pd.DataFrame(
        [_to_row(info) for info in info_by_ticker.values()],
        index=pd.Index(list(info_by_ticker), name="ticker", dtype=str),
        columns=list(LISTING_COLUMNS),
    ).astype(dict.fromkeys(LISTING_COLUMNS, str) | {"market_cap": float})
    listing.loc[(listing["type"] == "fund") & (listing["sector"] == ""), "sector"] = FUNDS_SECTOR
    return listing


def parse_listing(listing: pd.DataFrame) -> dict[str, SecurityInfo]:
    """Return, by ticker, the fields of `listing` that may override Yahoo's metadata.

    These are the name, sector, industry and market cap. Any of the columns may be missing. For a
    duplicated ticker, the first row is used.
    """
    listing = listing[~listing.index.duplicated()]
    overrides = listing.reindex(columns=["name", "sector", "industry", "market_cap"])
    rows: list[Any] = overrides.to_dict("records")
    return {
        ticker: replace(info, sector=normalize_sector(info.sector))
        for ticker, info in zip(listing.index, map(_from_row, rows), strict=True)
    }


def _to_row(info: SecurityInfo) -> dict[str, Any]:
    return {
        "name": info.name,
        "sector": info.sector,
        "industry": info.industry,
        "type": info.type,
        "market": info.market,
        "currency": info.currency,
        "market_cap": info.market_cap,
    }


def _from_row(row: dict[str, Any]) -> SecurityInfo:
    values = {column: value for column, value in row.items() if pd.notna(value)}
    return SecurityInfo(
        name=values.get("name", ""),
        sector=values.get("sector", ""),
        industry=values.get("industry", ""),
        market_cap=values.get("market_cap"),
    )
