"""Validation that imported tables contain daily prices or volume."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from stockmap.model.messages.message import Message
from stockmap.model.messages.price_codes import PriceCode
from stockmap.price_import.merging import PriceBlock
from stockmap.tabular.ticker_detection import is_unambiguous_ticker
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr

_SAMPLE_COLUMN_COUNT = 50
_MIN_SPLIT_RATIO = 1.8  # a 2:1 split, with a margin for that day's return


def validate_prices(block: PriceBlock) -> None:
    """Raise InputError if `block` contains monthly or sparser prices, or returns."""
    if len(block.timestamps) > 2 and _compute_median_gap_days(block) > 20:
        raise InputError(
            tr(
                "{file} has monthly prices or sparser ones, too few to compare stocks by. "
                "Download daily prices.",
                file=block.name,
            )
        )
    signs = np.sign(block.values[:, :_SAMPLE_COLUMN_COUNT])
    sign_products = signs[1:] * signs[:-1]
    if (sign_products < 0).sum() > max(5, np.isfinite(sign_products).sum() / 4):
        raise InputError(
            tr("{file} seems to hold returns or changes, not prices.", file=block.name)
        )


def reject_unlabelled_ohlc(block: PriceBlock, headings: Sequence[str]) -> None:
    """Raise InputError if `block` is one stock's OHLC data under unrecognised `headings`."""
    if (
        len(block.tickers) > 12
        or len(block.timestamps) < 10
        or all(map(is_unambiguous_ticker, headings))
    ):
        return
    for columns in combinations(block.values[:200].T, 4):
        prices = np.array(columns)
        prices = prices[:, (prices > 0).all(axis=0)]
        if prices.shape[1] < 10:
            continue
        high, low = prices.max(axis=0), prices.min(axis=0)
        has_high_and_low = (prices == high).all(axis=1).any() and (prices == low).all(axis=1).any()
        if has_high_and_low and 1 < np.median(high / low) < 1.1:
            raise InputError(
                tr(
                    "{file} seems to hold one stock's open, high, low and close. "
                    "Head the column of closing prices Close.",
                    file=block.name,
                )
            )


def validate_volume(name: str, volume: pd.DataFrame) -> None:
    """Raise InputError if `volume` resembles prices: fractional, with small daily changes."""
    sample = volume.iloc[:, :_SAMPLE_COLUMN_COUNT].to_numpy()
    changes = np.abs(np.diff(np.log(np.where(sample > 0, sample, np.nan)), axis=0))
    is_fractional = (sample % 1 > 0).sum() > (sample > 0).sum() / 2
    if is_fractional and (changes < 0.05).sum() > 2 * (changes > 0.05).sum():
        raise InputError(PriceCode.PRICES_INSTEAD_OF_VOLUME(file=name))


def collect_price_warnings(blocks: Sequence[PriceBlock]) -> list[Message]:
    """Return warnings about weekly data and about split-like jumps in unadjusted prices."""
    notes = []
    if weekly_files := [
        block.name
        for block in blocks
        if len(block.timestamps) > 5 and _compute_median_gap_days(block) > 5
    ]:
        notes.append(PriceCode.WEEKLY_FILES(files=weekly_files))
    unadjusted_blocks = [
        block for block in blocks if not (block.is_adjusted or "split" in block.auxiliary)
    ]
    if tickers_with_jumps := [
        ticker for block in unadjusted_blocks for ticker in _find_tickers_with_jumps(block)
    ]:
        notes.append(PriceCode.UNADJUSTED_PRICES(tickers=tickers_with_jumps))
    return notes


def _compute_median_gap_days(block: PriceBlock) -> float:
    """Return the median interval between consecutive rows, in days."""
    return float(np.median(np.diff(block.timestamps).astype(np.int64)))


def _find_tickers_with_jumps(block: PriceBlock) -> list[str]:
    before, after = block.values[:-1], block.values[1:]
    jumps = (np.minimum(before, after) > 0) & (
        np.maximum(before, after) / _MIN_SPLIT_RATIO > np.minimum(before, after)
    )
    return [block.tickers[column] for column in np.flatnonzero(jumps.any(axis=0))]
