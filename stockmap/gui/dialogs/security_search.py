"""A widget that searches local data and Yahoo for the listing that matches a holding."""

from collections.abc import Iterator, Sequence
from functools import partial

import pandas as pd
from PySide6.QtCore import QModelIndex, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget

from stockmap.broker_import.listing_search import build_search_queries, search_listings
from stockmap.catalog.security_index import ListedSecurity, SecurityIndex, load_index_members
from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.dataframe_table import FrameTable
from stockmap.gui.widgets.factories import (
    create_button,
    create_hbox,
    create_label,
    create_vbox,
    escape_mnemonics,
    set_text_or_hide,
)
from stockmap.gui.widgets.line_edit import LineEdit
from stockmap.market_data.yahoo.client import YahooClient
from stockmap.model.instruments import Security
from stockmap.model.progress import JobContext
from stockmap.model.symbols import is_ticker_like, to_yahoo_symbol
from stockmap.utils.formatting import join_sentences
from stockmap.utils.translation import tr

JOB_KEY = "find"
VISIBLE_ROW_COUNT = 4
MAX_RESULT_COUNT = 12


class SecuritySearchWidget(QWidget):
    """A search field with a result table.

    Local matches appear on every keystroke. Yahoo is queried in the background once typing pauses.
    The holding's name is sent only when the user presses the button that quotes it.

    Args:
        state: The application state.
        extra_buttons: Shown beside the search field.
    """

    ticker_selected = Signal(object)  # A ticker, or "" to exclude the holding.
    match_confirmed = Signal()

    def __init__(self, state: AppState, extra_buttons: Sequence[QWidget] = ()) -> None:
        super().__init__()
        self._state = state
        self._candidates: Sequence[ListedSecurity] = ()
        self._name_query = ""
        self.prompt_label = create_label()
        self.search_name_button = create_button("", self._search_name, "link")
        self._lookup_error_label = create_label(role="small")
        self.search_edit = LineEdit(
            placeholderText=tr("Search by name, ticker or ISIN"), clearButtonEnabled=True
        )
        self.search_edit.setAccessibleName(tr("Search for the right stock"))
        self.search_edit.textEdited.connect(self._on_query_changed)
        self.results_table = FrameTable(tr("Listings"), stretch_columns=1)
        self.results_table.horizontalHeader().hide()
        # `row_selected` is emitted twice for a double click, which would resolve the next row too.
        self.results_table.clicked.connect(self._on_result_activated)
        self.confirm_button = create_button(tr("It is the right one"), self.match_confirmed.emit)
        self.exclude_button = create_button(
            tr("Leave it out"), partial(self.ticker_selected.emit, "")
        )
        self._debounce_timer = QTimer(self, singleShot=True, interval=400)
        self._debounce_timer.timeout.connect(self._search_yahoo)
        self.setLayout(
            create_vbox(
                self.prompt_label,
                create_hbox(
                    self.search_edit, self.confirm_button, *extra_buttons, self.exclude_button
                ),
                create_hbox(self.search_name_button, None),
                self.results_table,
                self._lookup_error_label,
            )
        )
        self.setFocusProxy(self.search_edit)

    def set_security(
        self,
        prompt: str,
        security: Security,
        candidates: Sequence[ListedSecurity],
        can_confirm: bool,
    ) -> None:
        """Set up the widget for one holding.

        Args:
            prompt: Text above the search field.
            security: The holding as its file names it.
            candidates: Listings to show while the search field is empty.
            can_confirm: Whether to show the button that confirms the current match.
        """
        set_text_or_hide(self.prompt_label, prompt)
        self._candidates = candidates
        self._name_query = next(reversed(build_search_queries(security).free_texts), "")
        self.search_name_button.setText(
            escape_mnemonics(tr("Search Yahoo for “{name}”", name=self._name_query))
        )
        self.search_name_button.setVisible(bool(self._name_query) and not self._state.jobs.offline)
        self.confirm_button.setVisible(can_confirm)
        if not self.search_edit.text():
            self._on_query_changed("")

    def search_for(self, query: str) -> None:
        """Search for `query` as if the user had typed it."""
        self.search_edit.setText(query)
        self._on_query_changed(query)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        # Enter selects a result, and must not propagate to the dialog's default button.
        if event.key() == Qt.Key.Key_Down and len(self.results_table.frame_model.frame):
            self.results_table.setFocus()
            self.results_table.selectRow(0)
        elif event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)
        elif self.results_table.hasFocus():
            self._on_result_activated(self.results_table.currentIndex())
        elif self.search_edit.text():
            self._on_result_activated(self.results_table.frame_model.index(0, 0))

    def _search_name(self) -> None:
        self.search_for(self._name_query)

    def _on_result_activated(self, index: QModelIndex) -> None:
        if index.isValid():
            self.ticker_selected.emit(self.results_table.frame_model.frame.index[index.row()])

    def _on_query_changed(self, query: str) -> None:
        self._state.jobs.cancel(JOB_KEY)
        set_text_or_hide(self._lookup_error_label, "")
        self._show_results(self._find_local_matches(query) if query.strip() else self._candidates)
        if len(query.strip()) > 1:
            self._debounce_timer.start()
        else:
            self._debounce_timer.stop()

    def _find_local_matches(
        self, query: str, extra_listings: Sequence[ListedSecurity] = ()
    ) -> list[ListedSecurity]:
        """Return `extra_listings` and the local matches for `query`, possibly with duplicates.

        Listings of the typed symbol come first, so that Enter never selects another symbol.
        """
        dataset = self._state.workspace.dataset
        universe_matches = (
            dataset.universe.search_names(query, VISIBLE_ROW_COUNT).items() if dataset else ()
        )
        listings = [
            *extra_listings,
            *load_index_members().find_by_name(query),
            *load_index_members().find_by_symbol(query),
        ]
        listings += [ListedSecurity(str(ticker), name) for ticker, name in universe_matches]
        typed_ticker = to_yahoo_symbol(query) if is_ticker_like(query.strip()) else ""
        matches = [listing for listing in listings if listing.ticker == typed_ticker]
        matches.extend(SecurityIndex(listings).find_by_symbol(query))
        if typed_ticker and (query.isupper() or "." in query or not listings):
            matches.append(ListedSecurity(typed_ticker))
        return matches + listings

    def _search_yahoo(self) -> None:
        query = self.search_edit.text().strip()

        def run_search(job_context: JobContext) -> Iterator[object]:
            client = YahooClient(job_context.offline, job_context.cancel_event)
            client.retry_on_rate_limit = False
            listings = yield from search_listings(query, client)
            yield listings

        self._state.jobs.submit(
            JOB_KEY, run_search, partial(self._on_search_result, query), self._on_lookup_error
        )

    def _on_search_result(self, query: str, listings: list[ListedSecurity]) -> None:
        self._show_results(self._find_local_matches(query, listings))

    def _on_lookup_error(self, error: Exception) -> None:
        set_text_or_hide(
            self._lookup_error_label,
            join_sentences([str(error), tr("You can still type Yahoo's ticker, such as SAP.DE.")]),
        )

    def _show_results(self, listings: Sequence[ListedSecurity]) -> None:
        rows = [
            (listing.ticker, listing.name, listing.exchange.display_country) for listing in listings
        ]
        tickers = [listing.ticker for listing in listings]
        frame = pd.DataFrame(rows, index=tickers, columns=["ticker", "name", "country"])
        self.results_table.show_frame(frame[~frame.index.duplicated()].head(MAX_RESULT_COUNT))
        self.results_table.fit_height(VISIBLE_ROW_COUNT)
        self.results_table.setVisible(bool(rows))

    def cancel_search(self) -> None:
        """Cancel any scheduled or running Yahoo search."""
        self._debounce_timer.stop()
        self._state.jobs.cancel(JOB_KEY)
