"""Background requests for the exchange rates and reference data that portfolios need."""

from collections.abc import Callable, Iterator
from functools import partial

from PySide6.QtCore import QObject, Signal

from stockmap.gui.state.job_runner import JobRunner
from stockmap.model.fx_rates import FxRateHistory
from stockmap.model.progress import JobContext
from stockmap.model.reference_data import ReferenceData
from stockmap.services.loading import ensure_fx_rates, find_portfolio_currencies
from stockmap.services.portfolio_service import PortfolioService
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr, tr_noop

_REFERENCE_DATA_UNAVAILABLE = tr_noop(
    "Some data is unavailable: you may be offline, or Yahoo may not have it. The list's average "
    "is the proxy for an index, and unknown fund holdings are stated."
)


class PortfolioDataFetcher(QObject):
    """Starts the "rates" and "reference_data" jobs without repeating a request. GUI thread only.

    Args:
        jobs: Runs the requests, and is the parent of this object.
        get_service: Returns a snapshot of the open document, or None if it has no dataset.

    Attributes:
        rates_loaded: Emitted with the `FxRateHistory` to merge when a request ends or fails.
        reference_data_changed: Emitted with the `ReferenceData` to merge, which is empty if only
            `is_missing_reference_data` has changed.
        error_occurred: Emitted with an `InputError` to show to the user.
        is_awaiting_rates: Whether exchange rates for the portfolios are being fetched.
        is_missing_reference_data: Whether reference data that Yahoo may have is missing.
    """

    rates_loaded = Signal(object)
    reference_data_changed = Signal(object)
    error_occurred = Signal(object)

    def __init__(self, jobs: JobRunner, get_service: Callable[[], PortfolioService | None]) -> None:
        super().__init__(jobs)
        self._jobs = jobs
        self._get_service = get_service
        self.is_awaiting_rates = False
        self.is_missing_reference_data = False
        # The inputs of the last requests.
        self._rates_request_key: object = None
        self._reference_request_key: object = None

    def clear_request_keys(self) -> None:
        """Allow the last requests to be repeated."""
        self._rates_request_key = None
        self._reference_request_key = None

    def fetch_rates(self, force: bool = False) -> None:
        """Start fetching the missing exchange rates of the portfolios.

        A request that is identical to the previous one is skipped unless `force` is True.
        """
        if not (service := self._get_service()):
            return
        document = service.document
        dataset = service.dataset.without_provisional
        missing_currencies = document.rates.find_missing_currencies(
            find_portfolio_currencies(document, dataset), dataset.universe.prices.index[-1]
        )
        request_key = (missing_currencies, document.universe, self._jobs.offline)
        if missing_currencies and (force or request_key != self._rates_request_key):
            self._rates_request_key = request_key
            self.is_awaiting_rates = True
            self._jobs.submit(
                "rates",
                lambda job_context: [ensure_fx_rates(document, dataset, job_context).rates],
                self._on_rates_loaded,
                self._on_rates_error,
            )

    def fetch_reference_data(self, force: bool = False) -> None:
        """Start fetching the benchmark's prices and the constituents of the funds that are held.

        Unless `force` is True, a request that is identical to the previous one is skipped, and a
        document that was read from price files uses only the cache and sends no requests.
        """
        service = self._get_service()
        if not (service and service.valuation.tickers):
            return
        request_key = (service.valuation.tickers, service.document.universe, self._jobs.offline)
        if not force and request_key == self._reference_request_key:
            return
        self._reference_request_key = request_key

        def load_reference_data(job_context: JobContext) -> Iterator[tuple[ReferenceData, bool]]:
            updated_service = service.ensure_reference_data(job_context, force)
            new_data = updated_service.document.fetched_reference_data
            if new_data is service.document.fetched_reference_data:
                new_data = ReferenceData()  # Nothing was fetched.
            yield new_data, updated_service.is_reference_data_missing()

        on_result = partial(self._on_reference_data_loaded, force=force)
        self._jobs.submit("reference_data", load_reference_data, on_result)

    def _on_reference_data_loaded(self, result: tuple[ReferenceData, bool], force: bool) -> None:
        new_data, is_missing = result
        if new_data.index_prices or new_data.funds or is_missing != self.is_missing_reference_data:
            self.is_missing_reference_data = is_missing
            self.reference_data_changed.emit(new_data)
        if is_missing and force:
            self.error_occurred.emit(InputError(tr(_REFERENCE_DATA_UNAVAILABLE)))

    def _on_rates_loaded(self, rates: FxRateHistory) -> None:
        self.is_awaiting_rates = False
        self.rates_loaded.emit(rates)

    def _on_rates_error(self, error: InputError) -> None:
        service = self._get_service()
        assert service
        self._on_rates_loaded(service.document.rates)
        self.error_occurred.emit(error)
