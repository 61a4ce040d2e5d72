"""The stages that load a document: prices, exchange rates, dataset, embedding and valuation."""

from collections.abc import Iterator
from dataclasses import replace
from threading import Event
from typing import TYPE_CHECKING

import pandas as pd

from stockmap.dataset.provisional import build_provisional_dataset, merge_provisional
from stockmap.dataset.returns_dataset import ReturnsDataset, build_dataset
from stockmap.mapping.embedding import (
    StockEmbedding,
    compute_embedding,
)
from stockmap.market_data import sample
from stockmap.market_data.fx_rates import fetch_missing_rates
from stockmap.model.messages.price_codes import PriceCode
from stockmap.model.portfolio import Portfolio
from stockmap.model.progress import JobContext, Progress
from stockmap.model.universe import Universe, build_universe
from stockmap.portfolio.valuation import Valuation, find_required_currencies, value_portfolio
from stockmap.price_import.reader import read_price_history
from stockmap.services.inputs import apply_listing_and_volume, build_file_universe
from stockmap.storage.document import Document
from stockmap.tsne import Frame
from stockmap.utils.threads import yield_to_gui
from stockmap.utils.translation import tr

if TYPE_CHECKING:
    from stockmap.market_data.download import DownloadPriority
    from stockmap.services.download import PartialDownload


def load_universe(
    document: Document,
    job_context: JobContext,
    refresh: bool = False,
    retry_unknown: bool = False,
    priority: DownloadPriority | None = None,
) -> Iterator[Progress | PartialDownload | Universe]:
    """Load the prices of `document.source` from Yahoo, from files or from the sample.

    Args:
        document: The document whose source to load.
        job_context: Supplies offline mode and cancellation.
        refresh: Whether to reread the files, or to download prices already fetched today.
        retry_unknown: Whether to retry symbols that Yahoo recently reported as unknown.
        priority: The download order. If given, a download yields partial results too.

    Yields:
        Progress, any partial downloads, and finally the universe.
    """
    from stockmap.services.download import DownloadJob

    source = document.source
    download_job = DownloadJob(document, job_context, refresh, retry_unknown, priority)
    if source.is_downloaded:
        yield from download_job.download_universe()
    elif source.files:
        universe = document.universe
        if universe is None or refresh:
            yield Progress(tr("Reading prices"))
            read_result = read_price_history(source.files, source.parse_options)
            universe = build_file_universe(source, read_result)
        download_job = replace(download_job, refresh=False, retry_unknown=refresh or retry_unknown)
        yield from download_job.download_added_tickers(universe)
    else:
        history, listing = sample.read_sample()
        notes = (PriceCode.SAMPLE_DATA(),)
        universe = build_universe(history, listing, title=sample.SAMPLE_TITLE, notes=notes)
        yield apply_listing_and_volume(universe, source)


def build_document_dataset(
    document: Document, job_context: JobContext
) -> tuple[Document, ReturnsDataset]:
    """Build the dataset for the document's universe and settings, with the user's edits applied.

    Returns:
        `document` with any exchange rates that were fetched, and the dataset.

    Raises:
        InputError: If the prices in the period do not form a usable dataset.
    """
    assert document.universe is not None
    removed_tickers = document.removed_tickers
    universe = document.universe.with_edits(document.listing_edits).without_tickers(removed_tickers)
    provisional = universe.provisional
    combined_universe = universe
    if provisional:
        merged = merge_provisional(universe, provisional.with_edits(document.listing_edits))
        combined_universe = merged.without_tickers(removed_tickers)
        universe = replace(universe, provisional=None)
    currencies = find_required_currencies(combined_universe, document.settings.currency, [])
    rates = fetch_missing_rates(document.rates, currencies, universe, job_context)
    dataset = build_dataset(universe, document.settings, rates)
    if provisional:
        dataset = build_provisional_dataset(dataset, combined_universe, rates)
    return replace(document, rates=rates), dataset


def find_portfolio_currencies(document: Document, dataset: ReturnsDataset) -> frozenset[str]:
    """Return the currencies whose exchange rates the map and the document's portfolios need."""
    return find_required_currencies(
        dataset.universe, dataset.settings.currency, document.portfolios.items
    )


def ensure_fx_rates(
    document: Document, dataset: ReturnsDataset, job_context: JobContext
) -> Document:
    """Return `document` with the exchange rates that its portfolios need, where obtainable."""
    currencies = find_portfolio_currencies(document, dataset)
    rates = fetch_missing_rates(document.rates, currencies, dataset.universe, job_context)
    return replace(document, rates=rates)


def value_current_portfolio(document: Document, index: int | None = None) -> Valuation:
    """Value the portfolio at `index`, by default the current one.

    A holding that was removed from the map still has its price.
    """
    portfolio = document.portfolio if index is None else document.portfolios.items[index]
    universe = _build_holdings_universe(document)
    return value_portfolio(portfolio, universe, document.rates, document.settings.currency)


def warm_valuation_caches(document: Document, portfolio: Portfolio) -> None:
    """Validate the prices and replay the lots of `portfolio`, so that the GUI thread need not."""
    if document.universe:
        portfolios = document.portfolios.with_current(replace(portfolio, selected_account=""))
        valuation = value_current_portfolio(replace(document, portfolios=portfolios))
        _ = [valued.position.lots for valued in yield_to_gui(valuation.account_positions)]


def embed_document(
    document: Document,
    dataset: ReturnsDataset,
    previous_coordinates: pd.DataFrame | None = None,
    cancel_event: Event | None = None,
) -> Iterator[Progress | Frame | StockEmbedding]:
    """Embed `dataset`, reusing `document.coordinates` if they cover all of its tickers.

    Args:
        document: Supplies the saved coordinates. Incomplete ones serve as a warm start.
        dataset: The stocks to embed.
        previous_coordinates: Warm-start coordinates by ticker, used if the document has none.
        cancel_event: If set, the computation is cut short and its result must be discarded.

    Yields:
        Progress, intermediate frames, and finally the embedding.
    """
    saved = document.coordinates
    if saved is not None and (saved.index.get_indexer(dataset.tickers) >= 0).all():
        coordinates = saved.loc[dataset.tickers].to_numpy()
        yield Frame(1, 1, coordinates)
        yield StockEmbedding(dataset, coordinates.astype(float))
    else:
        yield from compute_embedding(
            dataset, previous_coordinates if saved is None else saved, cancel_event
        )


def _build_holdings_universe(document: Document) -> Universe:
    """Return a universe for valuation. Of the listing edits, only currencies affect values."""
    universe = document.universe
    assert universe is not None
    if not any("currency" in edit for edit in document.listing_edits.values()):
        return universe
    held_tickers = universe.resolve_tickers(document.portfolios.tickers).values()
    return universe.select_tickers(list(dict.fromkeys(held_tickers))).with_edits(
        document.listing_edits
    )
