"""The universe: a set of securities with their price history and metadata."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd

from stockmap.model.instruments import (
    LISTING_COLUMNS,
    NUMERIC_LISTING_COLUMNS,
    Instrument,
    InstrumentArray,
    resolve_instrument,
)
from stockmap.model.ledger import Split
from stockmap.model.messages.message import Message
from stockmap.model.messages.price_codes import PriceCode
from stockmap.model.money import get_major_currency
from stockmap.model.sectors import FUNDS_SECTOR, format_sector, normalize_sector
from stockmap.model.symbols import TickerResolver, match_tickers
from stockmap.utils.formatting import strip_name_suffix
from stockmap.utils.memo import Memo
from stockmap.utils.serialization import Stored

ListingEdits = dict[str, dict[str, str | float]]  # ticker -> listing column -> user-entered value


@dataclass(frozen=True)
class LastClose:
    """A security's last close as it traded, and as it is in the adjusted history."""

    unadjusted: Annotated[float, Stored("unadjusted")]
    adjusted: Annotated[float, Stored("adjusted")]

    def __post_init__(self) -> None:
        if not (0 < self.unadjusted < math.inf and 0 < self.adjusted < math.inf):
            raise ValueError(f"Both closes must be positive, got {self}.")


@dataclass(frozen=True, eq=False)
class PriceHistory:
    """Daily closing prices, with the corresponding volume and splits."""

    closes: pd.DataFrame  # (n_days, n_stocks), in local currencies
    volume: pd.DataFrame | None = None  # shares traded, shaped like `closes`
    # A missing ticker has unknown splits. An empty tuple means that it had none.
    splits: dict[str, tuple[Split, ...]] = field(default_factory=dict)
    # Only for the tickers whose last adjusted close is not the price at which they traded.
    last_closes: dict[str, LastClose] = field(default_factory=dict)

    def to_traded_price[T: (float, np.ndarray)](self, ticker: str, adjusted: T) -> T:
        """Rescale `adjusted` closes of `ticker` so that the last is the unadjusted close."""
        last_close = self.last_closes.get(ticker)
        return adjusted / last_close.adjusted * last_close.unadjusted if last_close else adjusted

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The DataFrame fields that are set, by field name."""
        return {
            name: value for name, value in vars(self).items() if isinstance(value, pd.DataFrame)
        }

    def with_volume(self, volume: pd.DataFrame) -> PriceHistory:
        """Return a copy with `volume` aligned to `closes`, or self if none of it matches."""
        tickers = self.closes.columns
        matches = match_tickers(tickers.tolist(), volume.columns.tolist())
        aligned = volume.reindex(index=self.closes.index, columns=[matches.get(t) for t in tickers])
        aligned = aligned.where(aligned >= 0).set_axis(tickers, axis=1)
        return replace(self, volume=aligned) if aligned.notna().to_numpy().any() else self

    def select_tickers(self, tickers: Sequence[str]) -> PriceHistory:
        """Return the history of `tickers`, in that order."""
        splits = {ticker: self.splits[ticker] for ticker in tickers if ticker in self.splits}
        tables = {name: table[list(tickers)] for name, table in self.tables.items()}
        last_closes = {t: self.last_closes[t] for t in tickers if t in self.last_closes}
        return PriceHistory(**tables, splits=splits, last_closes=last_closes)

    def join_tickers(self, other: PriceHistory, dates: pd.Index) -> PriceHistory:
        """Return this history with the columns of `other` appended, reindexed to `dates`."""
        tickers = self.closes.columns.append(other.closes.columns)
        histories = (self, other)
        tables = {
            name: pd.concat(
                [
                    history.tables[name].reindex(dates)
                    for history in histories
                    if name in history.tables
                ],
                axis=1,
            ).reindex(columns=tickers)
            for name in self.tables | other.tables
        }
        return PriceHistory(
            **tables,
            splits=self.splits | other.splits,
            last_closes=self.last_closes | other.last_closes,
        )


class SecurityDescription(NamedTuple):
    """The descriptive columns of one listing row."""

    name: str = ""
    sector: str = ""
    industry: str = ""
    type: str = ""


@dataclass(frozen=True, eq=False)
class Universe:
    """An immutable set of securities with their prices and metadata."""

    history: PriceHistory
    listing: pd.DataFrame  # a row for each column of `prices`, in the same order
    title: str = "Stock map"
    notes: tuple[Message, ...] = ()  # user-facing notes about the data
    failures: dict[str, Message] = field(default_factory=dict)  # cause by unpriced ticker
    # Stocks whose full prices are still downloading. They are kept out of `history`, so that
    # valuation, suggestions, saving and export never use them. Only the displayed map does.
    provisional: Universe | None = None
    renamed_tickers: frozenset[str] = frozenset()  # those whose name the user edited
    memo: Memo = field(default_factory=Memo, init=False, repr=False)  # `replace` resets it

    @property
    def prices(self) -> pd.DataFrame:
        return self.history.closes

    @cached_property
    def last_date(self) -> date:
        """The last date with at least half the recent peak price count, ignoring outlier dates."""
        counts = self.prices.iloc[-60:].count(axis=1)
        return pd.DatetimeIndex(counts.index)[counts >= counts.max() / 2][-1].date()

    @cached_property
    def epoch_days(self) -> np.typing.NDArray[np.int64]:
        """The price dates as days since 1970-01-01."""
        return self.prices.index.to_numpy().astype("datetime64[D]").astype(np.int64)

    @cached_property
    def instruments(self) -> dict[str, Instrument]:
        """The exchange and currency of each ticker."""
        tickers = self.listing.index.tolist()
        columns = (self.listing[column].tolist() for column in ("market", "currency"))
        return dict(
            zip(tickers, map(resolve_instrument, tickers, *columns, strict=True), strict=True)
        )

    @cached_property
    def instrument_array(self) -> InstrumentArray:
        """`instruments` in the order of the price columns."""
        return InstrumentArray.from_instruments(self.instruments.values())

    def get_description(self, ticker: str) -> SecurityDescription:
        """Return the description, blank if unknown. Much faster than indexing `listing`."""
        return self._descriptions.get(ticker) or SecurityDescription()

    @cached_property
    def _descriptions(self) -> dict[str, SecurityDescription]:
        columns = (self.listing[column].tolist() for column in SecurityDescription._fields)
        return dict(
            zip(
                self.listing.index.tolist(),
                map(SecurityDescription, *columns, strict=True),
                strict=True,
            )
        )

    @cached_property
    def currencies(self) -> frozenset[str]:
        """The known major currencies of the prices."""
        return frozenset(
            get_major_currency(instrument.currency) for instrument in self.instrument_array.unique
        ) - {""}

    def resolve_tickers(self, tickers: Iterable[str]) -> dict[str, str]:
        """Map each of `tickers` to its form in this universe, omitting those with no match."""
        requested = list(tickers)
        matches = self._ticker_resolver.resolve(requested)
        unsuffixed = {
            t: t.rpartition(".")[0]
            for t in requested
            if t not in matches and self._has_unsuffixed_ticker(t)
        }
        return {t: match for t in requested if (match := matches.get(t) or unsuffixed.get(t))}

    @cached_property
    def _ticker_resolver(self) -> TickerResolver:
        return TickerResolver(list(self.instruments), accepts_bare_codes=True)

    def _has_unsuffixed_ticker(self, ticker: str) -> bool:
        """Return whether the universe has `ticker` without its suffix, such as HAL for HAL.NS.

        The listing's market decides. Without one, over a fifth of the symbols must have an unknown
        currency, which indicates a non-US list.
        """
        root, _, suffix = ticker.rpartition(".")
        if root not in self.instruments:
            return False
        if self.listing.at[root, "market"]:
            return self.instruments[root].exchange.suffix == suffix
        unknown_currency_count = sum(
            not instrument.currency for instrument in self.instruments.values()
        )
        return unknown_currency_count > len(self.instruments) / 5

    def select_tickers(self, tickers: list[str]) -> Universe:
        """Return a copy with only `tickers`, in that order."""
        return replace(
            self, history=self.history.select_tickers(tickers), listing=self.listing.loc[tickers]
        )

    def with_prices(self, history: PriceHistory, notes: tuple[Message, ...]) -> Universe:
        """Return a universe with other prices for the same tickers, reusing `instruments`."""
        universe = Universe(history, self.listing, self.title, notes)
        vars(universe).update(instruments=self.instruments, instrument_array=self.instrument_array)
        return universe

    def without_tickers(self, removed: tuple[str, ...]) -> Universe:
        """Return a copy without the `removed` tickers, which are recorded in `failures`."""
        is_removed = self.listing.index.isin(removed)
        if not is_removed.any():
            return self
        failures = dict.fromkeys(self.listing.index[is_removed], PriceCode.REMOVED_BY_USER())
        return replace(
            self.select_tickers(self.listing.index[~is_removed].tolist()),
            failures=self.failures | failures,
        )

    def join_tickers(self, other: Universe, dates: pd.Index) -> Universe:
        """Return a copy with the securities of `other` appended, reindexed to `dates`."""
        history = self.history.join_tickers(other.history, dates)
        return replace(self, history=history, listing=pd.concat([self.listing, other.listing]))

    def with_listing(self, listing: pd.DataFrame) -> Universe:
        """Return a copy whose metadata is overridden by the non-empty cells of `listing`."""
        overrides = align_listing(listing, self.prices.columns)
        return replace(
            self, listing=overrides.where(overrides.notna() & (overrides != ""), self.listing)
        )

    def with_edits(self, edits: ListingEdits) -> Universe:
        """Return a copy with the user's edits to names, sectors, currencies and lots applied."""
        if not (tickers := [ticker for ticker in edits if ticker in self.listing.index]):
            return self
        listing = self.listing.copy()
        for ticker in tickers:
            for column, value in edits[ticker].items():
                listing.loc[ticker, column] = value
        return replace(
            self,
            listing=align_listing(listing, listing.index),
            renamed_tickers=frozenset(ticker for ticker in tickers if edits[ticker].get("name")),
        )

    def search_names(self, text: str, max_count: int, matches_sectors: bool = False) -> pd.Series:
        """Return up to `max_count` names by ticker: exact, then prefix, then substring matches.

        With `matches_sectors`, the stocks of the sector whose English or translated name is `text`
        follow.
        """
        text = text.strip().lower()
        names = self.listing["name"]
        tickers = names.index.str.lower()
        lowercase_names = names.str.lower()
        match_masks = [
            tickers == text.replace(".", "-"),
            tickers == text,
            lowercase_names == text,
            tickers.str.startswith(text),
            lowercase_names.str.startswith(text),
            lowercase_names.str.contains(text, regex=False),
        ]
        if matches_sectors:
            sectors = self.listing["sector"]
            matching_sectors = [
                sector
                for sector in sectors.unique()
                if text in (sector.lower(), format_sector(sector).lower())
            ]
            match_masks.append(sectors.isin(matching_sectors))
        rank = np.select(
            [np.asarray(mask) for mask in match_masks], range(len(match_masks)), len(match_masks)
        )
        # Break ties by larger market cap, then by shorter ticker.
        market_caps = np.nan_to_num(self.listing["market_cap"].to_numpy(dtype=float))
        order = np.lexsort((np.asarray(tickers.str.len()), -market_caps, rank))[:max_count]
        return names.iloc[order[rank[order] < len(match_masks)]]


def build_universe(
    history: PriceHistory, listing: pd.DataFrame | None = None, **details: Any
) -> Universe:
    """Create a universe from normalized prices and the matching rows of `listing`."""
    return Universe(history, align_listing(listing, history.closes.columns), **details)


def merge_listing_edits(edits: ListingEdits, changes: ListingEdits) -> ListingEdits:
    """Return `edits` with the columns of `changes` added or replaced."""
    return edits | {ticker: edits.get(ticker, {}) | values for ticker, values in changes.items()}


def align_listing(listing: pd.DataFrame | None, tickers: pd.Index) -> pd.DataFrame:
    """Reindex `listing` to `tickers` and the standard columns, and normalize its sectors."""
    source = pd.DataFrame() if listing is None else listing
    columns = [*LISTING_COLUMNS, "isin", "lot"]
    if not source.index.equals(tickers):
        requested = tickers.tolist()
        rows = match_tickers(requested, source.index.tolist())
        source = source.reindex(list(map(rows.get, requested)))
    aligned = source.reindex(columns=columns)
    aligned.index = tickers.rename("ticker")
    text_columns = [column for column in columns if column not in NUMERIC_LISTING_COLUMNS]
    aligned[text_columns] = aligned[text_columns].astype(str).fillna("")
    sectors = aligned["sector"].map(
        {name: normalize_sector(name) for name in aligned["sector"].unique()}
    )
    aligned["sector"] = np.where(
        (sectors == "") & (aligned["type"] == "fund"), FUNDS_SECTOR, sectors
    )
    return aligned


def get_ticker_label(universe: Universe, ticker: str) -> str:
    """Return the ticker, or the short company name if the ticker is a numeric code."""
    return format_ticker_label(ticker, universe.get_description(ticker).name)


def format_ticker_label(ticker: str, name: str) -> str:
    """Return `ticker`, or the short form of `name` if `ticker` is a numeric code."""
    return (strip_name_suffix(name) or ticker) if ticker[:3].isdigit() else ticker


def add_ticker_names(tickers: Sequence[str], names: Mapping[str, str]) -> list[str]:
    """Append its name in `names`, if any, to each numeric ticker: "005935 삼성전자우"."""
    labels = [format_ticker_label(ticker, names.get(ticker, "")) for ticker in tickers]
    return [
        ticker if label == ticker else f"{ticker} {label}"
        for ticker, label in zip(tickers, labels, strict=True)
    ]
