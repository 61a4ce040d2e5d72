"""The pane in which the user says which stock or fund a row of the import review is."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QWidget

from stockmap.broker_import.pipeline import PendingImport
from stockmap.gui.dialogs.import_session import ImportSession
from stockmap.gui.dialogs.security_search import SecuritySearchWidget
from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.factories import create_button, create_vbox
from stockmap.model.instruments import Security
from stockmap.rendering.scene import to_single_line
from stockmap.services.review_rows import ReviewRow, RowKind
from stockmap.utils.formatting import join_sentences
from stockmap.utils.translation import tr


class MatchEditor(QWidget):
    """A search for a row's ticker or, if the row is an unlisted fund, for its proxy.

    Attributes:
        securities: The securities of the row that is being edited, or () if there is none.
        answered: Emitted after an answer has been passed to the session.
    """

    answered = Signal()

    def __init__(self, state: AppState, session: ImportSession) -> None:
        super().__init__()
        self.securities: Sequence[Security] = ()
        self._session = session
        self._row: ReviewRow | None = None
        self._selects_proxy = False
        self.unlisted_button = create_button("", partial(self._apply_answer, "", is_proxy=True))
        self.unlisted_button.setToolTip(tr("It counts at the value that your file states."))
        self.listed_button = create_button(tr("It has a ticker"), self._ask_for_ticker)
        self.search = SecuritySearchWidget(state, [self.listed_button, self.unlisted_button])
        self.search.ticker_selected.connect(self._on_selected, Qt.ConnectionType.QueuedConnection)
        self.search.match_confirmed.connect(partial(self._apply_answer, None, is_proxy=False))
        self.setLayout(create_vbox(self.search))
        self.setFocusProxy(self.search)

    def set_row(self, row: ReviewRow | None) -> None:
        """Edit `row`, keeping any typed text if it has the same security as before."""
        self._row = row
        securities = row.securities if row else ()
        review = self._session.review
        matched = review.pending_import.matched
        if securities[:1] != self.securities[:1]:
            self.search.cancel_search()
            self.search.search_edit.clear()
            self._selects_proxy = bool(securities) and securities[0] in matched.proxies
        self.securities = securities
        if not (row and securities):
            return
        security = securities[0]
        label = to_single_line(security.label, 60)
        warning = review.pending_import.match_warnings.get(security)
        if self._selects_proxy:
            prompt = tr(
                "Which listed fund moves like {name}? It keeps its stated value.", name=label
            )
        else:
            reason = warning or (row.note if row.kind is RowKind.NEEDS_REVIEW else "")
            prompt = join_sentences([str(reason), tr("Which stock is {name}?", name=label)])
        self.search.set_security(
            prompt, security, matched.matches[security].candidates, bool(warning)
        )
        self.listed_button.setVisible(self._selects_proxy)
        proxy = matched.proxies.get(security)
        self.unlisted_button.setText(tr("No proxy") if proxy else tr("Keep as unlisted fund"))
        self.unlisted_button.setVisible(proxy != "" and review.outcomes is not None)

    def _ask_for_ticker(self) -> None:
        self._selects_proxy = False
        self.set_row(self._row)
        self.setFocus()

    def _on_selected(self, ticker: str) -> None:
        self._apply_answer(ticker, is_proxy=self._selects_proxy and bool(ticker))

    def _apply_answer(self, ticker: str | None, is_proxy: bool) -> None:
        answer = PendingImport.with_proxy if is_proxy else PendingImport.with_user_ticker
        for security in self.securities:
            self._session.apply_answer(answer, security, ticker)  # type: ignore[arg-type]
        self.set_row(None)
        self.answered.emit()
