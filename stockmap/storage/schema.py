"""The stored names of a saved map: its top-level JSON keys and its price columns.

Nested types declare their keys on their own fields. docs/saved-maps.md describes the format.
"""

from dataclasses import dataclass, field
from datetime import date
from typing import Annotated, Any

import pandas as pd
import pyarrow as pa

from stockmap.market_data.parquet import pack_frames, unpack_frame
from stockmap.model.ledger import Split
from stockmap.model.messages.message import Message
from stockmap.model.reference_data import FundHoldings
from stockmap.model.settings import Settings, SuggestionOptions
from stockmap.model.universe import LastClose, ListingEdits, PriceHistory
from stockmap.price_import.dataframes import normalize_prices
from stockmap.storage.document import PortfolioCollection
from stockmap.utils.serialization import Stored


@dataclass(frozen=True, kw_only=True)
class MarketMetadata:
    """The `data` object: the market data that is not in the Parquet tables."""

    title: Annotated[str, Stored("title")]
    dates: Annotated[list[date], Stored("dates")]
    notes: Annotated[tuple[Message, ...], Stored("notes")]
    failures: Annotated[dict[str, Message], Stored("failures")]
    splits: Annotated[dict[str, tuple[Split, ...]], Stored("splits")]
    base_currency: Annotated[str, Stored("rate_anchor")]
    funds: Annotated[dict[str, FundHoldings], Stored("funds")] = field(default_factory=dict)
    last_closes: Annotated[dict[str, LastClose], Stored("last_closes")] = field(
        default_factory=dict
    )


@dataclass(frozen=True, kw_only=True)
class UserState:
    """The user-editable part of a document, which is small and is autosaved after every edit."""

    settings: Annotated[Settings, Stored("settings")]
    portfolios: Annotated[PortfolioCollection, Stored("portfolios")]
    suggestion_options: Annotated[SuggestionOptions, Stored("wishes")]
    listing_edits: Annotated[ListingEdits, Stored("edits")]
    removed_tickers: Annotated[tuple[str, ...], Stored("removed")]
    view: Annotated[dict[str, Any], Stored("view")]
    funds: Annotated[dict[str, FundHoldings], Stored("funds")] = field(default_factory=dict)
    previous_end_date: Annotated[date | None, Stored("since")] = None
    coordinates: Annotated[dict[str, tuple[float, float]] | None, Stored("positions")]


def to_price_table(history: PriceHistory) -> pa.Table:
    """Convert closes and volume to a table with one row per ticker."""
    columns = {"closes": history.closes}
    if history.volume is not None:
        columns["volume"] = history.volume
    return pack_frames(columns)


def from_price_table(table: pa.Table, dates: pd.Index, metadata: MarketMetadata) -> PriceHistory:
    """Convert the result of `to_price_table` back, with the splits from `metadata`."""
    closes = normalize_prices(unpack_frame(table, "closes", dates))
    volume = None
    if "volume" in table.column_names:
        volume = normalize_prices(unpack_frame(table, "volume", dates))
    return PriceHistory(closes, volume, metadata.splits, metadata.last_closes)
