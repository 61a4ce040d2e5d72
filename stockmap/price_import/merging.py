"""Daily aggregation, merging and split adjustment of imported prices."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stockmap.model.ledger import Split
from stockmap.model.messages.message import Message
from stockmap.model.messages.price_codes import PriceCode
from stockmap.model.universe import LastClose, PriceHistory
from stockmap.stats.anomalies import compute_split_factors
from stockmap.tabular import size_limits
from stockmap.tabular.dates import TimestampArray
from stockmap.tabular.numbers import FloatArray
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr, tr_noop

_PRICE_RELATIVE_TOLERANCE = 2e-3  # maximum difference between two copies of a price


def compute_split_adjustment(
    ticker: str, days: NDArray[np.datetime64], closes: FloatArray, splits: Sequence[Split]
) -> tuple[FloatArray, tuple[Message, ...]]:
    """Compute adjustment factors for the `splits` that are still visible as jumps in `closes`.

    Returns:
        Factors of shape `(n_days,)` by which to multiply closes and divide volume, and a message
            for each applied split.
    """
    priced = np.flatnonzero(closes > 0)
    split_indices = np.searchsorted(
        days[priced], np.array([split.ex_date for split in splits], "datetime64[D]")
    )
    indexed_ratios = zip(split_indices.tolist(), (split.ratio for split in splits), strict=True)
    factors = np.ones(len(closes))
    factors[priced], applied_indices = compute_split_factors(closes[priced], indexed_ratios)
    return factors, tuple(
        PriceCode.SPLIT_APPLIED(ticker=ticker, day=str(splits[index].ex_date))
        for index in applied_indices
    )


@dataclass(frozen=True)
class PriceBlock:
    """Prices from one table, of shape `(n_timestamps, n_tickers)`.

    Timestamps may be unsorted, repeated or intraday.
    """

    name: str
    timestamps: TimestampArray
    tickers: list[str]
    values: FloatArray
    notes: tuple[Message, ...] = ()
    is_adjusted: bool = True  # True unless the heading indicates otherwise
    auxiliary: dict[str, FloatArray] = field(default_factory=dict)  # by role, shaped like `values`
    is_volume: bool = False  # True if the values come from a workbook's volume sheet

    def transform_arrays(self, transform: Callable[[FloatArray], FloatArray]) -> PriceBlock:
        """Return a copy with `transform` applied to `values` and to each auxiliary array."""
        auxiliary = {role: transform(table) for role, table in self.auxiliary.items()}
        return replace(self, values=transform(self.values), auxiliary=auxiliary)


class PriceReadResult(NamedTuple):
    """An imported price history and its warnings."""

    history: PriceHistory
    notes: tuple[Message, ...] = ()  # warnings for the user


def aggregate_by_date(block: PriceBlock) -> PriceBlock:
    """Return `block` with one row per day in ascending order, keeping each day's last price."""
    days = block.timestamps.astype("datetime64[D]")
    if (days[1:] > days[:-1]).all():
        return replace(block, timestamps=days)
    order = np.argsort(block.timestamps, kind="stable")
    days = days[order]
    ordered = block.transform_arrays(lambda table: table[order])
    if (days[1:] > days[:-1]).all():
        return replace(ordered, timestamps=days)
    notes = block.notes + _check_duplicate_dates(block)
    daily = ordered.transform_arrays(
        lambda table: pd.DataFrame(table, copy=False).groupby(days).last().to_numpy()
    )
    return replace(daily, timestamps=np.unique(days), notes=notes)


def merge_price_blocks(blocks: Sequence[PriceBlock]) -> PriceReadResult:
    """Merge daily `blocks` into one history and apply the splits that they list.

    Raises:
        InputError: Two blocks have conflicting prices, or a size limit is exceeded.
    """
    name = blocks[0].name if len({block.name for block in blocks}) == 1 else tr("The set of files")
    tickers = list(dict.fromkeys(ticker for block in blocks for ticker in block.tickers))
    days = np.unique(np.concatenate([block.timestamps for block in blocks]))
    size_limits.TICKER_LIMIT.check(len(tickers), name)
    size_limits.CELL_LIMIT.check(len(days) * len(tickers), name)
    if len(blocks) == 1 and len(tickers) == len(blocks[0].tickers):
        closes = np.require(blocks[0].values, requirements="W")  # copies a view of another frame
    else:
        closes = _combine_block_values(blocks, days, tickers, raise_on_conflict=True)
    volumes = [
        replace(block, values=block.auxiliary["volume"])
        for block in blocks
        if "volume" in block.auxiliary
    ]
    volume = (
        _combine_block_values(volumes, days, tickers, raise_on_conflict=False) if volumes else None
    )
    notes = [note for block in blocks for note in block.notes]
    splits = _collect_listed_splits(blocks)
    for column, ticker in enumerate(tickers):
        if splits.get(ticker):
            factors, applied = compute_split_adjustment(
                ticker, days, closes[:, column], splits[ticker]
            )
            closes[:, column] *= factors
            notes += applied
            if volume is not None:
                volume[:, column] /= factors

    index = pd.DatetimeIndex(days.astype("datetime64[us]"), name="Date")
    make_frame = partial(
        pd.DataFrame, index=index, columns=pd.Index(tickers, dtype=str), copy=False
    )
    history = PriceHistory(
        make_frame(closes), splits=splits, last_closes=_collect_last_closes(blocks)
    )
    if volume is not None:
        history = history.with_volume(make_frame(volume))
    return PriceReadResult(history, tuple(dict.fromkeys(notes)))


def _collect_last_closes(blocks: Sequence[PriceBlock]) -> dict[str, LastClose]:
    """Return the last closes that differ from the adjusted ones, from each ticker's last block."""
    if not any("close" in block.auxiliary for block in blocks):
        return {}
    latest: dict[str, tuple[np.datetime64, LastClose | None]] = {}
    for block in blocks:
        unadjusted_closes = block.auxiliary.get("close", block.values)
        for ticker, adjusted, unadjusted in zip(
            block.tickers, block.values.T, unadjusted_closes.T, strict=True
        ):
            rows = np.flatnonzero((adjusted > 0) & (unadjusted > 0) & np.isfinite(unadjusted))
            if not rows.size:
                continue
            day, close = block.timestamps[rows[-1]], unadjusted[rows[-1]].item()
            if ticker not in latest or day >= latest[ticker][0]:
                adjusted_close = adjusted[rows[-1]].item()
                differs = close != adjusted_close
                latest[ticker] = day, LastClose(close, adjusted_close) if differs else None
    return {ticker: last_close for ticker, (_, last_close) in latest.items() if last_close}


def add_unadjusted_closes(block: PriceBlock, unadjusted: PriceBlock) -> PriceBlock:
    """Return the daily `block` with the values of the daily `unadjusted` as its "close" array."""
    frame = pd.DataFrame(unadjusted.values, unadjusted.timestamps, unadjusted.tickers)
    frame = frame.loc[:, ~frame.columns.duplicated()]
    closes = frame.reindex(index=block.timestamps, columns=block.tickers).to_numpy()
    return replace(block, auxiliary=block.auxiliary | {"close": closes})


def _collect_listed_splits(blocks: Sequence[PriceBlock]) -> dict[str, tuple[Split, ...]]:
    """Return the splits by ticker. A ratio of 0 or 1 means no split."""
    ratios_by_ticker: dict[str, dict[date, float]] = {}
    for block in (block for block in blocks if "split" in block.auxiliary):
        for ticker, ratios in zip(block.tickers, block.auxiliary["split"].T, strict=True):
            if not np.isnan(ratios).all():
                is_split = (ratios > 0) & (ratios != 1)
                listed = zip(
                    block.timestamps[is_split].tolist(), ratios[is_split].tolist(), strict=True
                )
                ratios_by_ticker.setdefault(ticker, {}).update(listed)
    return {
        ticker: tuple(Split(*pair) for pair in sorted(days.items()))
        for ticker, days in ratios_by_ticker.items()
    }


def _check_duplicate_dates(block: PriceBlock) -> tuple[Message, ...]:
    """Warn about a few conflicting dates; raise for many, which indicate mixed stocks or tables."""
    repeated = pd.Index(block.timestamps).duplicated(keep=False)
    groups = pd.DataFrame(block.values[repeated]).groupby(block.timestamps[repeated])
    lowest = groups.min()
    mismatches = _find_price_mismatches(lowest.to_numpy(), groups.max().to_numpy())
    if not mismatches.any():
        return ()
    row, column = np.argwhere(mismatches)[0]
    ticker = block.tickers[column] or PriceCode.UNNAMED_STOCK()
    day = f"{lowest.index[row]:%Y-%m-%d}"
    count = mismatches.any(axis=1).sum()
    if count > max(1, len(block.timestamps) / 50) or groups.size().max() > 3:
        raise InputError(
            tr(
                "{file} gives {ticker} different prices on {day}. Keep one row a day or, if it "
                "holds several stocks, head their column Ticker.",
                file=block.name,
                ticker=ticker,
                day=day,
            )
        )
    days = [
        f"{timestamp:%Y-%m-%d}"
        for timestamp in lowest.index[np.flatnonzero(mismatches.any(axis=1))]
    ]
    return (PriceCode.DUPLICATE_DATES(file=block.name, ticker=ticker, days=days),)


def _combine_block_values(
    blocks: Sequence[PriceBlock], days: TimestampArray, tickers: list[str], raise_on_conflict: bool
) -> FloatArray:
    column_by_ticker = {ticker: column for column, ticker in enumerate(tickers)}
    values = np.full((len(days), len(tickers)), np.nan, order="F")
    for block in blocks:
        rows = np.searchsorted(days, block.timestamps)
        columns = np.array([column_by_ticker[ticker] for ticker in block.tickers])
        # A ticker with several columns is written in one pass per occurrence.
        occurrences = np.zeros_like(columns)
        if len(set(block.tickers)) < len(columns):
            occurrences = pd.Series(columns).groupby(columns).cumcount().to_numpy()
        for occurrence in np.unique(occurrences):
            selected = np.flatnonzero(occurrences == occurrence)
            target = np.ix_(rows, columns[selected])
            old, new = values[target], block.values[:, selected]
            mismatches = _find_price_mismatches(old, new).sum(axis=0)
            # One day may differ, because the older download may precede that day's close.
            has_conflict = (mismatches > 1) | (
                (mismatches == 1) & (np.isfinite(old + new).sum(axis=0) == 1)
            )
            if raise_on_conflict and has_conflict.any():
                raise _make_conflict_error(
                    blocks, block, block.tickers[selected[has_conflict.argmax()]]
                )
            values[target] = np.where(np.isnan(new), old, new)
    return values


def _make_conflict_error(
    blocks: Sequence[PriceBlock], block: PriceBlock, ticker: str
) -> InputError:
    first_name = next(candidate.name for candidate in blocks if ticker in candidate.tickers)
    template = (
        tr_noop("{ticker} appears twice in {file}, with different prices for a day. Keep one.")
        if first_name == block.name
        else tr_noop(
            "{ticker} appears in {file} and in {other_file}, with different prices for a day. "
            "Keep one."
        )
    )
    return InputError(tr(template, ticker=ticker, file=first_name, other_file=block.name))


def _find_price_mismatches(
    reference: FloatArray, prices: FloatArray
) -> np.typing.NDArray[np.bool_]:
    return abs(reference - prices) > _PRICE_RELATIVE_TOLERANCE * abs(reference)
