"""Datasets that include provisional prices, which are available before a download completes.

Stocks with provisional prices appear on the map, but are excluded from analyses and exports.
"""

from dataclasses import replace

from stockmap.dataset.returns_dataset import ReturnsDataset, build_dataset
from stockmap.model.fx_rates import FxRateHistory
from stockmap.model.messages.price_codes import PriceCode
from stockmap.model.universe import Universe
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr


def merge_provisional(universe: Universe, provisional: Universe) -> Universe:
    """Return a universe with the tickers of both arguments, on the union of their dates.

    Volume is dropped, so that markers do not change size as full prices arrive.
    """
    dates = universe.prices.index.union(provisional.prices.index)
    without_volume = replace(
        universe, history=replace(universe.history, volume=None), provisional=None
    )
    failures = {
        ticker: message
        for ticker, message in universe.failures.items()
        if ticker not in provisional.prices
    }
    return replace(without_volume.join_tickers(provisional, dates), failures=failures)


def format_provisional_notice(dataset: ReturnsDataset) -> str:
    """Return a notice of how many stocks have full prices, or "" if none is provisional."""
    if not dataset.before_provisional_merge:
        return ""
    confirmed_count = len(dataset.without_provisional.universe.listing)
    total_count = len(dataset.universe.listing)
    return tr(
        "Only {count:,} of the {total:,} stocks have their full prices so far.",
        count=confirmed_count,
        total=total_count,
    )


def build_provisional_dataset(
    confirmed: ReturnsDataset, merged_universe: Universe, rates: FxRateHistory
) -> ReturnsDataset:
    """Build the dataset to display while some prices are provisional.

    Args:
        confirmed: The dataset of the stocks that have full prices.
        merged_universe: The result of `merge_provisional`.
        rates: The exchange rate history.

    Returns:
        The dataset of `merged_universe`, whose `without_provisional` is `confirmed` marked as
        partial. If that dataset cannot be built, `confirmed` marked as partial; if there are no
        provisional tickers, `confirmed` itself.
    """
    provisional_tickers = merged_universe.prices.columns.difference(
        confirmed.universe.prices.columns
    )
    if provisional_tickers.empty:
        return confirmed
    provisional_reasons = dict.fromkeys(
        provisional_tickers.tolist(), PriceCode.PROVISIONAL_PRICES()
    )
    title = tr(
        "{title} ({count:,} of {total:,} stocks)",
        title=merged_universe.title,
        count=len(confirmed.universe.listing),
        total=len(merged_universe.listing),
    )
    partial_universe = replace(confirmed.universe, title=title)

    def mark_as_partial(dataset: ReturnsDataset) -> ReturnsDataset:
        """Set the title and exclusions, so that derived results state that they are incomplete."""
        unfiltered = dataset.before_falling_day_filter
        return replace(
            dataset,
            universe=partial_universe,
            excluded=dataset.excluded | provisional_reasons,
            before_falling_day_filter=mark_as_partial(unfiltered) if unfiltered else None,
        )

    try:
        dataset = build_dataset(merged_universe, confirmed.settings, rates)
    except InputError:
        return mark_as_partial(confirmed)
    # A defect in provisional prices may be absent from the full ones, so it is not reported.
    excluded = {
        ticker: provisional_reasons.get(ticker, reason)
        for ticker, reason in dataset.excluded.items()
    }
    return replace(
        dataset,
        excluded=excluded,
        before_falling_day_filter=None,
        before_provisional_merge=mark_as_partial(confirmed),
    )
