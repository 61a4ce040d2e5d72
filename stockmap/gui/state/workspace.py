"""The open document, and the background jobs that load its prices and compute its map."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from PySide6.QtCore import QObject, Signal

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.gui.state.animation import AnimationPlayer
from stockmap.gui.state.job_runner import JobRunner
from stockmap.gui.state.map_jobs import (
    DatasetResult,
    EmbeddingResult,
    iter_embedding_results,
    iter_neighbour_counts,
)
from stockmap.gui.state.portfolio_data_fetcher import PortfolioDataFetcher
from stockmap.mapping.embedding import StockEmbedding
from stockmap.mapping.neighbour_search import get_true_neighbours
from stockmap.market_data.download import FIRST_RESULT_TICKER_COUNT, DownloadPriority
from stockmap.model.fx_rates import FxRateHistory
from stockmap.model.reference_data import ReferenceData
from stockmap.model.settings import COLD_START_SETTINGS, Settings
from stockmap.model.universe import Universe
from stockmap.portfolio.valuation import Valuation, build_unpriced_valuation
from stockmap.services.download import PartialDownload
from stockmap.services.load_state import DocumentOrigin, LoadKind, LoadState
from stockmap.services.loading import (
    load_universe,
    value_current_portfolio,
)
from stockmap.services.portfolio_service import PortfolioService
from stockmap.storage.document import Document, PriceSource
from stockmap.tsne import Frame
from stockmap.utils.errors import InputError

# The jobs that read input files, load prices, and compute the dataset and the embedding.
MAP_JOB_KEYS = ("open", "load", "map")


class Workspace(QObject):
    """Owns the open document and runs the jobs that advance its `LoadState`. GUI thread only.

    A requested change stays pending until it has produced a dataset and a first frame. Only then
    are `document` and `dataset` replaced, together, so an error or a cancellation keeps the
    displayed map.

    Attributes:
        open_requested: Emitted when another list or document is requested, before it loads.
        load_committed: Emitted with the `PendingLoad` that was committed. It precedes
            `dataset_changed`, so that the other state objects are updated before the widgets.
        dataset_changed: Emitted after `dataset` has been replaced.
        embedding_ready: Emitted when the layout of `dataset` is complete.
        neighbours_ready: Emitted when the search that `request_neighbours` started has finished.
        edited: Emitted when the user's data, the exchange rates or the reference data change.
        error_occurred: Emitted with an `InputError` to show to the user.
        list_parsed: Emitted with the import warnings of a ticker list, which has no review.
        dataset: The returns of the displayed period, or None until a load has been committed.
        embedding: The layout of `dataset`, or None while it is incomplete.
        exportable_embedding: `embedding` without provisional stocks.
        download_priority: The order of the running download, which its worker thread also reads.
        valuation: The valuation of the current portfolio.
        fetcher: Fetches the portfolios' exchange rates and reference data.
    """

    open_requested = Signal()
    load_committed = Signal(object)
    dataset_changed = Signal()
    embedding_ready = Signal()
    neighbours_ready = Signal()
    edited = Signal()
    error_occurred = Signal(object)
    list_parsed = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.jobs = JobRunner(self)
        self.player = AnimationPlayer(self)
        self.dataset: ReturnsDataset | None = None
        self.embedding: StockEmbedding | None = None
        self.exportable_embedding: StockEmbedding | None = None
        self.download_priority = DownloadPriority()
        self.valuation = Valuation()
        self._load_state = LoadState()
        # The starting points for the next layout. A t-SNE run continues only from a t-SNE layout.
        self._last_tsne_coordinates: pd.DataFrame | None = None
        self._last_coordinates: pd.DataFrame | None = None
        self.fetcher = PortfolioDataFetcher(
            self.jobs, lambda: self.service if self.dataset else None
        )
        self.fetcher.rates_loaded.connect(self._store_rates)
        self.fetcher.reference_data_changed.connect(self._store_reference_data)
        self.fetcher.error_occurred.connect(self.error_occurred)
        self.jobs.changed.connect(self._report_deferred_error)

    @property
    def document(self) -> Document:
        """The displayed document with the user's latest edits, excluding any pending load."""
        return self._load_state.document

    @property
    def service(self) -> PortfolioService:
        """An immutable snapshot that can be passed to a worker thread. It requires a dataset."""
        assert self.dataset
        return PortfolioService(self.document, self.dataset, self.valuation)

    @property
    def settings(self) -> Settings:
        """The most recently requested settings, which the displayed map may not reflect yet."""
        return self._load_state.latest_document.settings

    @property
    def is_busy(self) -> bool:
        """Whether an "open", "load" or "map" job is running."""
        return self.jobs.is_busy(*MAP_JOB_KEYS)

    @property
    def is_building_map(self) -> bool:
        """Whether an "open" or "map" job is running, or another list or document is loading.

        A download that only refreshes the prices of the displayed map does not count.
        """
        return self.jobs.is_busy("open", "map") or (self.is_switching_universe and self.is_busy)

    @property
    def is_downloading(self) -> bool:
        """Whether the prices of a list that comes from Yahoo are being loaded."""
        return self.jobs.is_busy("load") and self._load_state.latest_document.source.is_downloaded

    @property
    def is_switching_universe(self) -> bool:
        """Whether the pending load is another list or document."""
        return self._load_state.load_kind is not LoadKind.UPDATE

    def open_document(self, document: Document, origin: DocumentOrigin) -> None:
        """Start loading `document`, which replaces the open document and its user data."""
        self.open_requested.emit()
        self._begin_load(self._load_state.request_document(document, origin))

    def open_source(self, source: PriceSource, universe: Universe | None = None) -> None:
        """Start loading another list, keeping the portfolios, edits and general settings.

        Args:
            source: Where the prices come from.
            universe: The prices of `source`, if they have already been read.
        """
        self.open_requested.emit()
        self._begin_load(self._load_state.request_list(source, universe))

    def reload_prices(self, refresh: bool = False, retry_unknown: bool = True) -> None:
        """Load the prices again and update the map, starting from its current layout.

        Args:
            refresh: Whether to read or download prices again even if they are already available.
            retry_unknown: Whether to request tickers that Yahoo did not recognize before.
        """
        self.fetcher.clear_request_keys()
        document = self._load_state.build_target_document()
        settings = document.settings
        priority = self.download_priority
        priority.displayed_tickers = _get_priced_tickers(document.universe)
        priority.prioritize(document.portfolios.tickers)
        priority.provisional_years = math.inf if settings.start or settings.end else settings.years
        load_prices = partial(
            load_universe, document, refresh=refresh, retry_unknown=retry_unknown, priority=priority
        )
        self.jobs.submit("load", load_prices, self._on_prices_loaded, self._on_prices_error)

    def add_tickers(self, tickers: list[str]) -> None:
        """Add `tickers` to the price source and start downloading them."""
        source = self._load_state.latest_document.source
        source = replace(source, tickers=tuple(dict.fromkeys([*source.tickers, *tickers])))
        self._load_state = self._load_state.request_update(source=source)
        self.download_priority.prioritize(tickers[:FIRST_RESULT_TICKER_COUNT])
        self.reload_prices()

    def update_settings(self, **changes: Any) -> None:
        """Replace fields of `settings` and update the map. Invalid values emit `error_occurred`."""
        try:
            self.apply_settings(
                replace(self.settings, **changes),
                from_scratch=bool(COLD_START_SETTINGS & set(changes)),
            )
        except InputError as error:
            self.error_occurred.emit(error)

    def apply_settings(
        self,
        settings: Settings,
        coordinates: pd.DataFrame | None = None,
        from_scratch: bool = False,
    ) -> None:
        """Start computing the map for `settings`, provided that a document is open or loading.

        Args:
            settings: The settings to use.
            coordinates: A finished layout for these settings, to reuse instead of computing one.
            from_scratch: Whether t-SNE starts cold instead of continuing from its last layout.
        """
        if from_scratch:
            self._last_tsne_coordinates = None
        if self._load_state.pending_load or self.dataset:
            self._start_map_job(settings=settings, coordinates=coordinates)

    def request_neighbours(self) -> StockEmbedding | None:
        """Return `embedding` if its true neighbours are known, so that reading them cannot stall.

        Otherwise return None, and search for them in the background until `neighbours_ready`.
        """
        embedding = self.embedding
        if not embedding or get_true_neighbours(embedding.dataset) is not None:
            return embedding
        if not self.jobs.is_busy("neighbours"):
            self.jobs.submit(
                "neighbours",
                partial(iter_neighbour_counts, embedding),
                lambda _: self.neighbours_ready.emit(),
            )
        return None

    def restart_layout(self) -> None:
        """Compute the layout again from a cold start."""
        self.apply_settings(self.settings, from_scratch=True)

    def edit_document(self, **changes: Any) -> None:
        """Replace the user's fields of the document, such as `portfolios` or `listing_edits`.

        The change takes effect immediately. A change to `listing_edits` or `removed_tickers` also
        starts a job that rebuilds the dataset. `DocumentEditor` wraps this method with undo.
        """
        old_document = self.document
        self._load_state = self._load_state.apply_edits(**changes)
        if changes.keys() != {"suggestion_options"}:
            self._update_valuation()
        self.edited.emit()
        if "listing_edits" in changes or "removed_tickers" in changes:
            # An edited sector changes an LDA layout, and an edited currency changes converted
            # returns. Other listing edits leave the coordinates valid.
            needs_layout = (
                self.settings.layout == "lda"
                or self.settings.currency
                or "removed_tickers" in changes
                or self._load_state.pending_load
            )
            self.apply_settings(self.settings, None if needs_layout else old_document.coordinates)

    def update_suggestion_options(self, **changes: Any) -> None:
        """Replace fields of the document's suggestion options. This cannot be undone."""
        self.edit_document(suggestion_options=replace(self.document.suggestion_options, **changes))

    def set_universe(self, universe: Universe, **source_changes: Any) -> None:
        """Update the map to `universe`, which was loaded with `source_changes` to the source."""
        source = replace(self._load_state.latest_document.source, **source_changes)
        self._start_map_job(source=source, universe=universe, coordinates=None)

    def value_all_accounts(self) -> Valuation:
        """Value the current portfolio as if no account were selected."""
        portfolio = replace(self.document.portfolio, selected_account="")
        if not self.dataset:
            return build_unpriced_valuation(portfolio)
        portfolios = self.document.portfolios.with_current(portfolio)
        return value_current_portfolio(replace(self.document, portfolios=portfolios))

    def get_unpriced_holdings(self) -> list[str]:
        """Return the keys of the held securities that are not in the universe.

        Cash and positions with a price mismatch are not included.
        """
        return [
            valued_position.key
            for valued_position in (*self.valuation.valued_positions, *self.valuation.other_assets)
            if valued_position.position.ticker
            and not valued_position.price_mismatch
            and not valued_position.ticker
        ]

    def toggle_offline(self) -> None:
        """Toggle offline mode, and request missing rates and reference data in the new mode."""
        self.jobs.offline = not self.jobs.offline
        self.fetcher.fetch_rates()
        self.fetcher.fetch_reference_data()

    def toggle_playback(self) -> None:
        """Pause or resume the layout animation, or rerun a layout that was cancelled."""
        if self.player.is_playing:
            self.player.pause()
        elif self.embedding or self.is_busy:
            self.player.resume()
        else:
            self.apply_settings(self.settings)

    def cancel(self) -> None:
        """Cancel the pending load and its jobs, keeping the displayed map and the user's edits."""
        self.jobs.cancel(*MAP_JOB_KEYS)
        if not self.player.is_finished:
            self.player.pause()
        self._revert_to_state(self._load_state.cancel_load())

    def _begin_load(self, load_state: LoadState) -> None:
        self._load_state = load_state
        self.download_priority = DownloadPriority()
        self.jobs.cancel(*MAP_JOB_KEYS)
        if load_state.latest_document.universe:
            self._start_map_job()
        else:
            self.reload_prices(retry_unknown=False)

    def _on_prices_loaded(self, result: PartialDownload | Universe) -> None:
        if isinstance(result, PartialDownload):
            load_state = self._load_state.request_price_update(result.universe, is_final=False)
        else:
            load_state = self._load_state.request_price_update(result, is_final=True)
        self._load_state = load_state
        self._start_map_job()

    def _start_map_job(self, **changes: Any) -> None:
        """Add `changes` to the pending load, and start computing its dataset and embedding."""
        if changes:
            self._load_state = self._load_state.request_update(**changes)
        document = self._load_state.build_target_document()
        if document.universe is None:
            return  # The job is started again when the prices arrive.
        previous_coordinates: pd.DataFrame | None
        if self.is_switching_universe:
            previous_coordinates = None
        elif document.settings.layout == "tsne":
            previous_coordinates = self._last_tsne_coordinates
        else:
            previous_coordinates = self._last_coordinates
        compute_map = partial(iter_embedding_results, document, previous_coordinates)
        self.jobs.submit("map", compute_map, self._on_map_result, self._on_map_error)

    def _on_map_result(self, result: DatasetResult | Frame | EmbeddingResult) -> None:
        if isinstance(result, Frame):
            self.player.add_frame(result)
        elif isinstance(result, EmbeddingResult):
            self._commit_embedding(result)
        else:
            self._commit_load(result)

    def _commit_load(self, result: DatasetResult) -> None:
        load = self._load_state.pending_load
        is_same_universe = not self.is_switching_universe
        self._load_state = self._load_state.commit_load(result.document)
        if not is_same_universe:
            self._last_tsne_coordinates = None
            self._last_coordinates = None
        self.jobs.cancel("neighbours")
        self.dataset = result.dataset
        self.embedding = None
        self.exportable_embedding = None
        self.player.begin_run(self.dataset.tickers, keep_coordinates=is_same_universe)
        self._update_valuation()
        self.load_committed.emit(load)
        self.dataset_changed.emit()

    def _commit_embedding(self, result: EmbeddingResult) -> None:
        self.embedding = result.displayed
        self.exportable_embedding = result.without_provisional
        self._last_coordinates = result.displayed.positions
        if result.displayed.settings.layout == "tsne":
            self._last_tsne_coordinates = self._last_coordinates
        self._load_state = self._load_state.apply_edits(coordinates=self._last_coordinates)
        self.embedding_ready.emit()

    def _update_valuation(self) -> None:
        if self.dataset:
            self.valuation = value_current_portfolio(self.document)
            self.fetcher.fetch_rates()
            self.fetcher.fetch_reference_data()
        else:
            self.valuation = build_unpriced_valuation(self.document.portfolio)

    def _store_rates(self, rates: FxRateHistory) -> None:
        merged_rates = self.document.rates.merge_newer(rates)
        self._load_state = self._load_state.apply_edits(rates=merged_rates)
        self.valuation = value_current_portfolio(self.document)
        self.edited.emit()

    def _store_reference_data(self, new_data: ReferenceData) -> None:
        merged_data = self.document.fetched_reference_data.merge_newer(new_data)
        self._load_state = self._load_state.apply_edits(fetched_reference_data=merged_data)
        self.edited.emit()

    def _on_prices_error(self, error: InputError) -> None:
        if self._load_state.pending_load:
            self.jobs.cancel("map")
            self._revert_to_state(self._load_state.cancel_load())
        self.error_occurred.emit(error)

    def _on_map_error(self, error: InputError) -> None:
        displayed_document = self._load_state.displayed_document
        requested_universe = self._load_state.latest_document.universe
        has_same_prices = displayed_document and displayed_document.universe is requested_universe
        if self.jobs.is_busy("load") and not has_same_prices:
            # The first stocks of a download can fail to produce a map where the whole list will
            # succeed, so the error is deferred until the download ends.
            self._load_state = self._load_state.with_pending_error(error)
        else:
            self._revert_to_state(self._load_state.fail_load())
            self.error_occurred.emit(error)

    def _report_deferred_error(self) -> None:
        load = self._load_state.pending_load
        if load and load.error and not self.is_busy:
            self._on_map_error(load.error)

    def _revert_to_state(self, load_state: LoadState) -> None:
        """Adopt `load_state` after a cancellation or failure, and apply any edits that remain."""
        has_document_changed = load_state.document is not self.document
        self._load_state = load_state
        if has_document_changed:
            self._update_valuation()
            self.edited.emit()
        if load_state.pending_load:
            self._start_map_job()


def _get_priced_tickers(universe: Universe | None) -> list[str]:
    """Return the tickers of `universe`, followed by those that have only provisional prices."""
    if not universe:
        return []
    tickers: list[str] = universe.listing.index.tolist()
    if universe.provisional:
        tickers += universe.provisional.listing.index.tolist()
    return tickers
