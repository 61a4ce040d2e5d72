"""Workflows that open maps, price files, ticker lists and holdings, with their dialogs."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QFileDialog, QWidget

from stockmap.broker_import.currency_inference import LOCAL_CURRENCY
from stockmap.broker_import.pipeline import build_import_context, start_import
from stockmap.broker_import.reader import make_text_input, parse_tickers
from stockmap.broker_import.saved_answers import save_answers
from stockmap.gui.controllers.import_portfolio import PortfolioImportController
from stockmap.gui.dialogs.download import create_ticker_edit, prompt_for_download
from stockmap.gui.dialogs.fund_holdings import FundHoldingsImporter
from stockmap.gui.dialogs.parse_options import prompt_for_parse_options
from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.dialogs import (
    TABLE_FILE_PATTERNS,
    FormDialog,
    choose_input_file,
    choose_input_files,
)
from stockmap.model.portfolio import Portfolio
from stockmap.model.progress import Progress
from stockmap.services.import_review import ImportReview, build_review
from stockmap.services.inputs import PortfolioFiles, apply_listing_and_volume, is_file_or_directory
from stockmap.services.load_state import DocumentOrigin, LoadKind, PendingLoad
from stockmap.services.open_request import OpenRequest
from stockmap.storage.autosave import AutosaveInfo, list_autosaves, open_autosave
from stockmap.storage.document import Document, PriceSource
from stockmap.storage.file_format import MapFile, compute_fingerprint
from stockmap.tabular.input_files import find_input_files
from stockmap.tabular.parse_options import ParseOptions
from stockmap.utils.errors import InputError, ValueCurrencyError
from stockmap.utils.translation import tr

type _ReadResult = tuple[Document | PortfolioFiles, DocumentOrigin]


class OpenController(QObject):
    """Prompts for inputs, reads them in the background and opens them. GUI thread only.

    Attributes:
        ticker_list_opened: Emitted when a list of the user's tickers is put on the map.
        fund_importer: The workflow that imports a file of a fund's constituents.
    """

    ticker_list_opened = Signal()

    def __init__(self, window: QWidget, state: AppState) -> None:
        super().__init__(window)
        self._window = window
        self._state = state
        self._workspace = state.workspace
        self._import_controller = PortfolioImportController(window, state)
        self.fund_importer = FundHoldingsImporter(window, state)
        # The request to open instead if the most recent map fails to open at start-up.
        self._fallback_request: OpenRequest | None = None
        # Files to import as soon as their `price_document` is on the map.
        self._deferred_files: tuple[OpenRequest, PortfolioFiles] | None = None
        state.workspace.error_occurred.connect(self._open_fallback)
        state.workspace.load_committed.connect(self._on_load_committed)

    def open_initial_document(self, request: OpenRequest) -> None:
        """Open the inputs of `request` or, if it has none, the most recent map or the sample."""
        self._state.jobs.offline = request.offline
        autosaves = [] if request.inputs else list_autosaves()
        if not autosaves:
            self.open_request(request)
            return
        self._fallback_request = request
        latest_autosave = autosaves[0]
        map_file = latest_autosave.map_file
        if map_file and not latest_autosave.has_unsaved_changes and map_file.path.is_file():
            # Prefer the map file, which another window may have saved since the autosave.
            self.open_request(replace(request, inputs=(str(map_file.path),)))
        else:
            self.open_autosave(latest_autosave, request)

    def open_inputs(self, inputs: list[str]) -> None:
        """Open `inputs`, which are paths, list names or tickers. An empty list is ignored."""
        if inputs:
            self.open_request(OpenRequest(tuple(inputs)))

    def open_request(self, request: OpenRequest) -> None:
        """Read the inputs of `request` in the background and open them according to their type."""
        self._read_in_background(request, _read_inputs, self._on_inputs_read)

    def open_autosave(self, autosave: AutosaveInfo, request: OpenRequest | None = None) -> None:
        """Restore `autosave`, with the overrides and holdings of `request` if it is given."""
        origin = DocumentOrigin(autosave.map_file, autosave.path, autosave.has_unsaved_changes)
        self._read_in_background(
            request or OpenRequest(),
            lambda request: request.apply_overrides(open_autosave(autosave.path)),
            lambda request, document: self._open_with_holdings(request, document, origin),
        )

    def choose_files(self) -> None:
        """Prompt for input files and open them."""
        name_filter = f"{tr('Prices, lists and maps')} ({TABLE_FILE_PATTERNS} *.stockmap)"
        self.open_inputs(choose_input_files(self._window, tr("Open"), name_filter))

    def choose_ticker_list(self) -> None:
        """Prompt for a file of tickers and open it. Any other input file is accepted too."""
        name_filter = f"{tr('Ticker lists')} ({TABLE_FILE_PATTERNS})"
        self.open_inputs(choose_input_files(self._window, tr("Open My List"), name_filter))

    def choose_portfolio(self) -> None:
        """Prompt for a broker's files and open them, with a choice of the map to show them on."""
        name_filter = f"{tr('Positions or trades')} ({TABLE_FILE_PATTERNS})"
        self.open_inputs(choose_input_files(self._window, tr("Open a Broker's File"), name_filter))

    def choose_directory(self) -> None:
        """Prompt for a directory of price files and open it."""
        directory = QFileDialog.getExistingDirectory(
            self._window, tr("Open a Folder of Price Files")
        )
        if directory:
            self.open_inputs([directory])

    def choose_listing(self) -> None:
        """Prompt for a file of names and sectors and apply it to the open map."""
        name_filter = f"{tr('Listings')} ({TABLE_FILE_PATTERNS})"
        if path := choose_input_file(self._window, tr("Import Names and Sectors"), name_filter):
            self.load_listing(path)

    def load_listing(self, path: str) -> None:
        """Read the names and sectors at `path` in the background and apply them to the open map."""
        if universe := self._workspace.document.universe:
            self._state.jobs.submit_call(
                "open",
                partial(apply_listing_and_volume, universe, PriceSource(listing_path=path)),
                partial(self._workspace.set_universe, listing_path=path),
                self._workspace.error_occurred.emit,
            )

    def choose_holdings(self) -> None:
        """Prompt for files of positions or transactions and import them into the open map."""
        name_filter = f"{tr('Positions or trades')} ({TABLE_FILE_PATTERNS})"
        if paths := choose_input_files(self._window, tr("Import Holdings"), name_filter):
            self.load_holdings(*paths)

    def load_holdings(self, *paths: str) -> None:
        """Import the positions or transactions at `paths` into the open map."""
        self._import_controller.import_into_current_map(partial(find_input_files, paths))

    def prompt_for_holdings(self) -> None:
        """Open a form in which holdings can be typed or pasted, and import its text."""
        # Translators: an example that must parse. See `_normalize_words` in ticker_list_parser.py.
        holdings_edit = create_ticker_edit(tr("AAPL 120 shares\nMSFT $5,000\nCash $2,000"))
        description = tr(
            "Type tickers, with shares, amounts or weights if you like, or paste rows from a "
            "spreadsheet or your broker's page. They become a portfolio of their own."
        )

        def import_holdings() -> None:
            text = holdings_edit.toPlainText()
            if not text.strip():
                raise InputError(tr("Type or paste some holdings."))
            input_file = make_text_input(text)
            self._import_controller.import_into_current_map(lambda: [input_file])

        fields = {tr("Holdings"): holdings_edit}
        FormDialog(self._window, tr("Paste Holdings"), description, fields, import_holdings)

    def prompt_for_download(self) -> None:
        """Open a form that downloads a built-in list, typed tickers or both."""

        def on_submitted(list_name: str, ticker_text: str) -> None:
            start_download = partial(self._start_download, list_name)
            if ticker_text.strip() or not list_name:
                self._parse_ticker_text(ticker_text, start_download)
            else:
                start_download(Portfolio())

        prompt_for_download(self._window, on_submitted)

    def prompt_for_extra_tickers(self) -> None:
        """Open a form that adds tickers to the map, or the download form if it is the sample."""
        if self._workspace.document.source.is_sample:
            self.prompt_for_download()
            return
        ticker_edit = create_ticker_edit("NVDA, SAP.DE")

        def add_typed_tickers() -> None:
            self.add_tickers(parse_tickers(ticker_edit.toPlainText(), LOCAL_CURRENCY).tickers)

        FormDialog(
            self._window,
            tr("Add Tickers"),
            tr("Their prices come from Yahoo Finance, and they are added to the current map."),
            {tr("Tickers"): ticker_edit},
            add_typed_tickers,
            tr("Add"),
        )

    def fetch_missing_holdings(self) -> None:
        """Download the holdings that have no prices, or open the download form on the sample."""
        if self._workspace.document.source.is_sample:
            self.prompt_for_download()
        else:
            self.add_tickers(self._workspace.get_unpriced_holdings())

    def add_tickers(self, tickers: list[str]) -> None:
        """Download `tickers` into the open map, restoring any that the user had removed."""
        self._state.editor.restore_to_universe(tickers)
        self._workspace.add_tickers(tickers)

    def _start_download(self, list_name: str, typed_portfolio: Portfolio) -> None:
        """Download the list `list_name`, which may be empty, and the typed tickers."""
        if typed_portfolio.has_sizes:
            self._state.editor.load_portfolio(typed_portfolio)
        list_names = (list_name,) if list_name else ()
        source = PriceSource(lists=list_names, tickers=tuple(typed_portfolio.tickers))
        self._workspace.open_source(source)

    def _parse_ticker_text(
        self,
        text: str,
        on_parsed: Callable[[Portfolio], None],
        parse_options: ParseOptions | None = None,
    ) -> None:
        """Parse `text` for `on_parsed`, prompting for the currency of amounts if it is unclear."""
        parse_options = parse_options or ParseOptions()
        try:
            on_parsed(parse_tickers(text, parse_options.values_in, parse_options.cash_in))
        except ValueCurrencyError as error:
            retry = partial(self._parse_ticker_text, text, on_parsed)
            prompt_for_parse_options(self._window, error, parse_options, retry)

    def _read_in_background[T](
        self,
        request: OpenRequest,
        read: Callable[[OpenRequest], T],
        on_read: Callable[[OpenRequest, T], None],
    ) -> None:
        """Call `read` on a worker thread, and `on_read` with its result on the GUI thread.

        If a file is ambiguous, prompt for parse options and read it again with them. Both
        callbacks receive the request with the parse options that were used.
        """

        def retry_with_options(parse_options: ParseOptions) -> None:
            self._read_in_background(replace(request, parse_options=parse_options), read, on_read)

        def read_request(_: object) -> Iterator[object]:
            yield Progress(tr("Reading"))
            yield read(request)

        def on_error(error: InputError) -> None:
            has_prompted = prompt_for_parse_options(
                self._window, error, request.parse_options, retry_with_options
            )
            if not has_prompted:
                self._workspace.error_occurred.emit(error)

        self._state.jobs.submit("open", read_request, partial(on_read, request), on_error)

    def _on_inputs_read(self, request: OpenRequest, result: _ReadResult) -> None:
        content, origin = result
        self._deferred_files = None
        if isinstance(content, Document):
            self._open_document(request, content, origin)
        elif content.price_document:
            self._deferred_files = request, content
            self._open_document(request, content.price_document, origin)
        else:
            self._open_portfolio_files(request, content)

    def _open_portfolio_files(self, request: OpenRequest, content: PortfolioFiles) -> None:
        open_as_portfolio = partial(
            self._import_controller.open_portfolio_files,
            content,
            partial(self._open_portfolio_source, request),
            partial(self._show_subset, request),
            self._open_default_if_empty,
        )
        self.fund_importer.detect_fund_file(content.files, open_as_portfolio)

    def _show_subset(self, request: OpenRequest, tickers: list[str]) -> None:
        """Restrict the map of the open price files to `tickers`, and download those it lacks."""
        self._add_to_recent(request)
        universe = self._workspace.document.universe
        assert universe
        resolved_tickers = universe.resolve_tickers(tickers)
        self._state.editor.restrict_universe(list(resolved_tickers.values()))
        if missing_tickers := [ticker for ticker in tickers if ticker not in resolved_tickers]:
            self._workspace.add_tickers(missing_tickers)
        self.ticker_list_opened.emit()

    def _on_load_committed(self, load: PendingLoad) -> None:
        document = self._workspace.document
        source = document.source
        # The tickers of a portfolio that is mapped alone are a source too, but are not a watchlist.
        is_watchlist = not (source.lists or source.files) and set(source.tickers).difference(
            document.portfolio.tickers
        )
        if load.kind is not LoadKind.UPDATE and is_watchlist:
            self.ticker_list_opened.emit()
        if self._deferred_files:
            request, content = self._deferred_files
            if content.price_document and content.price_document.source.files == source.files:
                self._deferred_files = None
                self._open_portfolio_files(request, content)

    def _open_default_if_empty(self) -> None:
        if self._workspace.dataset is None and not self._workspace.is_busy:
            self.open_initial_document(OpenRequest(offline=self._state.jobs.offline))

    def _open_fallback(self, _: InputError) -> None:
        request = self._fallback_request
        self._fallback_request = None
        if request and self._workspace.dataset is None:
            self.open_request(request)

    def _open_document(
        self, request: OpenRequest, document: Document, origin: DocumentOrigin
    ) -> None:
        """Open a saved or first map as a whole document, and anything else as another list."""
        self._add_to_recent(request)
        if request.is_saved_map or self._workspace.dataset is None:
            self._open_with_holdings(request, document, origin)
        else:
            self._workspace.open_source(document.source, document.universe)

    def _open_portfolio_source(self, request: OpenRequest, source: PriceSource | None) -> None:
        """Open `source` for an imported portfolio or ticker list. None keeps the open map."""
        self._add_to_recent(request)
        if not source:
            return
        if self._workspace.dataset is None:
            document = request.apply_overrides(Document(source))
            document = replace(document, portfolios=self._state.editor.portfolios)
            self._open_with_holdings(request, document, DocumentOrigin())
        else:
            self._workspace.open_source(source)

    def _open_with_holdings(
        self, request: OpenRequest, document: Document, origin: DocumentOrigin
    ) -> None:
        """Open `document` with the holdings that were named on the command line, if any.

        The import review is shown only if the import has an error or a match warning.
        """
        if not request.holdings:
            self._workspace.open_document(document, origin)
            return

        def read_holdings(request: OpenRequest) -> ImportReview:
            files = request.find_holdings_files()
            context = build_import_context(document)
            return build_review(start_import(files, request.parse_options, context))

        def on_holdings_read(_: OpenRequest, review: ImportReview) -> None:
            if review.portfolio and not review.uncertain_count:
                save_answers(review.pending_import, review.portfolio)
                update_existing = bool(review.pending_import.portfolio_to_update)
                # The holdings are an unsaved change to a document that was stored before.
                is_stored = bool(origin.map_file or origin.autosave_path)
                self._workspace.open_document(
                    document.with_portfolio(review.portfolio, update_existing),
                    replace(origin, has_unsaved_changes=is_stored),
                )
            else:
                self._workspace.open_document(document, origin)
                self._import_controller.show_review_dialog(
                    review, validate_all_prices=document.source.is_downloaded
                )

        self._read_in_background(request, read_holdings, on_holdings_read)

    def _add_to_recent(self, request: OpenRequest) -> None:
        inputs = [
            str(Path(argument).resolve()) if is_file_or_directory(argument) else argument
            for argument in request.inputs
        ]
        if inputs:
            self._state.persistence.add_recent_inputs(inputs)


def _read_inputs(request: OpenRequest) -> _ReadResult:
    """Read the inputs of `request`. This runs on a worker thread."""
    map_file = None
    if request.is_saved_map:
        path = Path(request.inputs[0]).resolve()
        # Fingerprint before reading, so that a concurrent save is later reported as a conflict.
        map_file = MapFile(path, compute_fingerprint(path))
    content = request.identify_inputs()
    if isinstance(content, Document):
        content = request.apply_overrides(content)
    elif content.price_document:
        content = replace(content, price_document=request.apply_overrides(content.price_document))
    return content, DocumentOrigin(map_file)
