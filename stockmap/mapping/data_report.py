"""Reports of excluded stocks and masked returns, and descriptions of a dataset's settings."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.model.messages.message import Message
from stockmap.model.messages.price_codes import PriceCode
from stockmap.model.messages.valuation_codes import ValuationCode
from stockmap.stats.anomalies import FORWARD_FILL_WINDOW_DAYS, PriceAnomaly, is_split_like
from stockmap.stats.arrays import IndexArray
from stockmap.stats.embeddings import LAYOUT_LABELS
from stockmap.stats.returns import Returns
from stockmap.utils.formatting import join_items, join_sentences
from stockmap.utils.translation import tr, tr_plural

_MULTI_DAY_ANOMALIES = [
    PriceAnomaly.HALT,
    PriceAnomaly.FORWARD_FILLED,
    PriceAnomaly.NON_POSITIVE_PRICE,
]
_MAX_RUN_GAP_DAYS = 3  # Maximum distance between the day indices of one run of anomalies.
_ANOMALY_MESSAGES = {
    PriceAnomaly.NON_POSITIVE_PRICE: PriceCode.NON_POSITIVE_PRICE,
    PriceAnomaly.HALT: PriceCode.HALT,
    PriceAnomaly.JUMP: PriceCode.JUMP,
    PriceAnomaly.SPIKE: PriceCode.SPIKE,
    PriceAnomaly.BAD_TICK: PriceCode.BAD_TICK,
    PriceAnomaly.UNIT_FLIP: PriceCode.UNIT_FLIP,
    PriceAnomaly.FORWARD_FILLED: PriceCode.FORWARD_FILLED,
}


def build_data_report(dataset: ReturnsDataset) -> pd.DataFrame:
    """Return one row per excluded stock, skipped date and run of masked returns.

    The columns are ticker, name, from, to, move and reason.
    """
    returns = dataset.local_returns
    reasons = {anomaly: str(message()) for anomaly, message in _ANOMALY_MESSAGES.items()}
    rows, days = np.nonzero(returns.anomalies)
    anomaly_codes = returns.anomalies[rows, days]
    # A multi-day anomaly is a single entry, even across weekends and holidays.
    is_multi_day = np.isin(anomaly_codes, _MULTI_DAY_ANOMALIES)
    continues_run = np.zeros(len(rows), bool)
    is_adjacent = np.diff(days) <= np.where(
        anomaly_codes[1:] == PriceAnomaly.FORWARD_FILLED,
        FORWARD_FILL_WINDOW_DAYS,
        _MAX_RUN_GAP_DAYS,
    )
    continues_run[1:] = (
        (np.diff(rows) == 0) & (anomaly_codes[1:] == anomaly_codes[:-1]) & is_adjacent
    )
    starts_run = ~(continues_run & is_multi_day)
    ends_run = np.roll(starts_run, -1)
    is_jump = np.isin(anomaly_codes, [PriceAnomaly.JUMP, PriceAnomaly.SPIKE])
    jump_returns = np.where(is_jump, np.expm1(returns.realized[rows, days].astype(float)), np.nan)
    masked_table = pd.DataFrame(
        {
            "ticker": dataset.tickers[rows[starts_run]],
            "from": returns.dates[days[starts_run]],
            "to": returns.dates[days[ends_run]],
            "move": jump_returns[starts_run],
            "reason": [reasons[code] for code in anomaly_codes[starts_run].tolist()],
        }
    )
    excluded_table = pd.DataFrame(
        {
            "ticker": list(dataset.excluded),
            "reason": [
                join_sentences([tr("Left out."), str(reason)])
                for reason in dataset.excluded.values()
            ],
        }
    )
    skipped_dates = _find_skipped_dates(dataset)
    skipped_table = pd.DataFrame({"ticker": "", "from": skipped_dates, "to": skipped_dates})
    skipped_table["reason"] = str(PriceCode.THIN_TRADING_DAY())
    parts = [part for part in (excluded_table, skipped_table, masked_table) if len(part)]
    report = pd.concat([masked_table.iloc[:0], *parts], ignore_index=True)
    report.insert(1, "name", report["ticker"].map(dataset.universe.listing["name"]).fillna(""))
    return report


def find_possible_splits(dataset: ReturnsDataset, rows: IndexArray) -> dict[str, Message]:
    """Return a warning by ticker where an unrecorded split may distort return and drawdown."""
    returns = dataset.local_returns.select_rows(rows)
    return {
        returns.tickers[row]: ValuationCode.POSSIBLE_SPLIT(
            ticker=returns.tickers[row],
            move=np.expm1(returns.realized[row, day]),
            day=f"{returns.dates[day]:%Y-%m-%d}",
        )
        for row, day in find_split_like_days(returns, dataset.universe.history.splits)
    }


def find_split_like_days(
    returns: Returns, excluded_tickers: Collection[str]
) -> list[tuple[int, int]]:
    """Return the (row, day) of each split-like jump, except for `excluded_tickers`."""
    rows, days = np.nonzero(returns.anomalies == PriceAnomaly.JUMP)
    log_returns = returns.realized[rows, days]
    is_candidate = is_split_like(
        log_returns, np.nanstd(returns.daily[rows], axis=1) if len(rows) else log_returns
    )
    is_candidate &= ~returns.tickers[rows].isin(list(excluded_tickers))
    return list(zip(rows[is_candidate].tolist(), days[is_candidate].tolist(), strict=True))


def format_overlap_note(dataset: ReturnsDataset, days: float) -> str:
    """Return a note such as " (61 days)" if `days` is under 75% of the period."""
    if days >= 0.75 * dataset.view_similarity.day_count:
        return ""
    return " " + tr_plural("({count:,} day)", "({count:,} days)", round(days))


def format_period(dataset: ReturnsDataset) -> str:
    """Format the date range, such as "Aug 2021 to Jul 2026"."""
    return tr("{start:yMMM} to {end:yMMM}", start=dataset.start, end=dataset.end)


def describe_method(dataset: ReturnsDataset) -> list[str]:
    """Return phrases for the return frequency and for each non-default method setting."""
    settings = dataset.settings
    frequency = tr("five-day returns") if dataset.weekly else tr("daily returns")
    if dataset.weekly and settings.frequency == "auto":
        frequency = tr("five-day returns (the exchanges close hours apart)")
    phrases = {
        frequency: True,
        tr("market removed"): settings.remove_market,
        tr("down days only"): settings.falling_days,
        tr("placed by Euclidean distance"): settings.metric == "euclidean",
        tr("in {currency}", currency=settings.currency): bool(settings.currency),
        tr("{method:term} layout", method=LAYOUT_LABELS[settings.layout]): settings.layout
        != "tsne",
    }
    return [phrase for phrase, applies in phrases.items() if applies]


def format_raw_similarity_note(dataset: ReturnsDataset) -> str:
    """Return a note if the map's similarity differs from that of portfolio metrics, else ""."""
    is_adjusted = dataset.settings.remove_market or dataset.settings.falling_days
    return tr("Unlike the map, these figures use all days, market included.") if is_adjusted else ""


def format_exclusion_summary(dataset: ReturnsDataset) -> str:
    """Return text such as "6 left out, 14 daily moves set aside"; empty for clean data."""
    masked_count = np.count_nonzero(dataset.returns.anomalies) + len(_find_skipped_dates(dataset))
    phrases = {
        tr("{count:,} left out", count=len(dataset.excluded)): len(dataset.excluded),
        tr_plural(
            "{count:,} daily move set aside", "{count:,} daily moves set aside", int(masked_count)
        ): masked_count,
    }
    return join_items(phrase for phrase, count in phrases.items() if count)


def format_headline(dataset: ReturnsDataset) -> str:
    """Format a summary such as "492 stocks, Aug 2021 to Jul 2026, daily returns"."""
    return join_items(
        [
            tr_plural("{count:,} stock", "{count:,} stocks", len(dataset.tickers)),
            format_period(dataset),
            *describe_method(dataset),
        ]
    )


def _find_skipped_dates(dataset: ReturnsDataset) -> pd.Index:
    dates = dataset.universe.prices.index
    skipped_dates = dates[(dates > dataset.returns.dates[0]) & (dates < dataset.end)].difference(
        dataset.returns.dates
    )
    prices = dataset.universe.prices.to_numpy()[dates.get_indexer(skipped_dates)]
    dates_with_prices: pd.Index = skipped_dates[~np.isnan(prices).all(axis=1)]
    return dates_with_prices
