"""The portfolio import workflow: parse the files, review the result and show it on a map."""

# Launch does not need the review. `_start_import` loads it on a worker, so that nothing stalls.
__lazy_modules__ = ["stockmap.gui.dialogs.import_review"]

from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib import import_module

from PySide6.QtWidgets import QWidget

from stockmap.broker_import.pipeline import build_import_context, start_import
from stockmap.broker_import.schema import NoHoldingsError
from stockmap.gui.dialogs.import_review import ImportReviewDialog
from stockmap.gui.state.app_state import AppState
from stockmap.market_data.ticker_lists import BUILT_IN_LIST_TITLES, translate_list_title
from stockmap.model.portfolio import Portfolio
from stockmap.model.progress import Progress
from stockmap.rendering.scene import to_single_line
from stockmap.services.import_review import ImportReview, build_review
from stockmap.services.inputs import PortfolioFiles
from stockmap.storage.document import PriceSource
from stockmap.tabular.input_files import InputFile
from stockmap.tabular.parse_options import ParseOptions
from stockmap.utils.errors import DateOrderError, EncodingError
from stockmap.utils.translation import tr

# Where an imported portfolio is shown. Any other target is the name of a built-in list.
TARGET_CURRENT_MAP = "here"
TARGET_STANDALONE = "alone"
_MAX_MAP_TITLE_LENGTH = 24


class PortfolioImportController:
    """Parses portfolio files in the background and opens the import review. GUI thread only."""

    def __init__(self, window: QWidget, state: AppState) -> None:
        self._window = window
        self._state = state
        self._workspace = state.workspace

    def import_into_current_map(self, get_files: Callable[[], list[InputFile]]) -> None:
        """Import a portfolio into the open map. `get_files` is called on a worker thread."""
        is_downloaded = self._workspace.document.source.is_downloaded
        self._start_import(
            get_files,
            ParseOptions(),
            lambda review: self.show_review_dialog(review, is_downloaded),
        )

    def show_review_dialog(self, review: ImportReview, validate_all_prices: bool) -> None:
        """Open `review`, which adds its portfolio to the open map if accepted.

        Args:
            review: The parsed files and their ticker matches.
            validate_all_prices: Whether the online lookup validates the price of every security.
        """

        def on_accepted(portfolio: Portfolio, update_existing: bool, _target: str) -> None:
            self._apply_portfolio(portfolio, update_existing)

        ImportReviewDialog(self._window, self._state, review, on_accepted, {}, validate_all_prices)

    def open_portfolio_files(
        self,
        portfolio_files: PortfolioFiles,
        open_source: Callable[[PriceSource | None], object],
        show_subset: Callable[[list[str]], object],
        on_cancelled: Callable[[], object],
    ) -> None:
        """Import opened files that have no prices, as either a portfolio or a ticker list.

        A ticker list is mapped without a review. For a portfolio, the review also asks whether to
        show it on the open map, alone or inside a built-in list.

        Args:
            portfolio_files: The files, with any lists and tickers that were named beside them.
            open_source: Called with the price source to show, or with None to keep the open map.
            show_subset: Called with the tickers of a list that the open price files mostly cover,
                or that was opened together with them.
            on_cancelled: Called if the user cancels the review.
        """

        def on_accepted(portfolio: Portfolio, update_existing: bool, target: str) -> None:
            if target == TARGET_CURRENT_MAP:
                self._apply_portfolio(portfolio, update_existing)
                open_source(None)
                return
            if portfolio.has_sizes or target != TARGET_STANDALONE:
                self._state.editor.load_portfolio(portfolio, update_existing=update_existing)
            source = portfolio_files.build_document(portfolio).source
            if target != TARGET_STANDALONE:
                source = replace(source, lists=(target,), tickers=(), title="")
            open_source(source)

        def on_parsed(review: ImportReview) -> None:
            result = review.pending_import.result
            if isinstance(result, Portfolio) and not result.has_sizes:
                if portfolio_files.price_document or self._has_prices_for_most(result):
                    show_subset(result.tickers)
                else:
                    on_accepted(result, update_existing=False, target=TARGET_STANDALONE)
                self._workspace.list_parsed.emit(result.notes)
                return
            targets = self._build_target_choices(portfolio_files)
            if isinstance(result, NoHoldingsError):
                review = replace(review, question=portfolio_files.unrecognized_file_error)
            validate_all_prices = (
                TARGET_CURRENT_MAP not in targets or self._workspace.document.source.is_downloaded
            )
            dialog = ImportReviewDialog(
                self._window, self._state, review, on_accepted, targets, validate_all_prices
            )
            dialog.rejected.connect(on_cancelled)

        self._start_import(lambda: portfolio_files.files, portfolio_files.parse_options, on_parsed)

    def _start_import(
        self,
        get_files: Callable[[], list[InputFile]],
        parse_options: ParseOptions,
        on_parsed: Callable[[ImportReview], object],
    ) -> None:
        document = self._workspace.document

        def parse_files(_: object) -> Iterator[object]:
            yield Progress(tr("Reading"))
            pending_import = start_import(
                get_files(), parse_options, build_import_context(document)
            )
            parsed_files = pending_import.parsed_files
            # Without a table there is nothing to review, unless an option could yield one.
            if parsed_files.error and not (
                parsed_files.statements
                or isinstance(parsed_files.error, EncodingError | DateOrderError)
                or any(reading.schema for reading in parsed_files.readings)
            ):
                raise parsed_files.error
            import_module("stockmap.gui.dialogs.import_review")
            yield build_review(pending_import)

        self._state.jobs.submit("open", parse_files, on_parsed, self._workspace.error_occurred.emit)

    def _build_target_choices(self, portfolio_files: PortfolioFiles) -> dict[str, str]:
        """Return the label of each target that the review offers, in display order."""
        dataset = self._workspace.dataset
        list_choices = [
            (name, tr("Inside {title:term}", title=title))
            for name, title in BUILT_IN_LIST_TITLES.items()
        ]
        standalone_label = tr("With the rest") if portfolio_files.source.lists else tr("Alone")
        standalone_choice = (TARGET_STANDALONE, standalone_label)
        if dataset is None:
            return dict([standalone_choice, *list_choices])
        choices = [list_choices[0], standalone_choice, *list_choices[1:]]
        if not self._workspace.document.source.is_sample:
            map_title = to_single_line(
                translate_list_title(dataset.universe.title), _MAX_MAP_TITLE_LENGTH
            )
            choices.insert(
                0, (TARGET_CURRENT_MAP, tr("Inside this map ({title})", title=map_title))
            )
        return dict(choices)

    def _has_prices_for_most(self, portfolio: Portfolio) -> bool:
        """Return whether the open map comes from price files that cover most of `portfolio`."""
        document = self._workspace.document
        if not (document.source.files and document.universe):
            return False
        return 2 * len(document.universe.resolve_tickers(portfolio.tickers)) > len(
            portfolio.tickers
        )

    def _apply_portfolio(self, portfolio: Portfolio, update_existing: bool) -> None:
        self._state.editor.load_portfolio(portfolio, update_existing=update_existing)
        # Missing prices are downloaded automatically only if the list itself came from Yahoo.
        if (
            self._workspace.document.source.is_downloaded
            and self._workspace.get_unpriced_holdings()
        ):
            self._workspace.reload_prices()
