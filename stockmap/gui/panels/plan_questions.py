"""The Plan panel's error message, with the buttons that resolve it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from stockmap.gui.actions.registry import ActionRegistry
from stockmap.gui.dialogs.board_lots import prompt_for_board_lots
from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.factories import create_button, create_label, create_vbox
from stockmap.utils.errors import (
    BoardLotError,
    InputError,
    MissingRateError,
    StalePricesError,
    TaxProfileError,
)
from stockmap.utils.translation import tr, tr_noop

REFRESHING_TEXT = tr_noop("Your statement is newer than the prices. Refreshing them…")


class PlanQuestionBar(QWidget):
    """An error, and a button for each way to resolve it.

    Attributes:
        refresh_finished: Emitted when a download that `StalePricesError` waits for has ended,
            whether or not it succeeded.
        buttons: The buttons by key. Only those that apply to the displayed error are visible.
    """

    refresh_finished = Signal()

    def __init__(self, state: AppState, action_registry: ActionRegistry) -> None:
        super().__init__()
        self._state = state
        self._error = InputError()
        self._last_refresh_key: object = None
        self._is_awaiting_refresh = False
        self.label = create_label(role="notice")
        answers: dict[str, tuple[type[InputError], str, Callable[[], object]]] = {
            "rate": (
                MissingRateError,
                tr("Enter the rate…"),
                action_registry["portfolio.exchange_rates"].trigger,
            ),
            "tax": (
                TaxProfileError,
                tr("Choose the tax rules…"),
                action_registry["portfolio.tax"].trigger,
            ),
            "board_lot": (BoardLotError, tr("Enter the board lot…"), self._prompt_for_board_lots),
            "refresh": (
                StalePricesError,
                tr("Refresh the prices"),
                partial(state.workspace.reload_prices, refresh=True),
            ),
            "stale_prices": (
                StalePricesError,
                tr("Plan with these prices"),
                self._allow_stale_prices,
            ),
        }
        self._error_types = {key: error_type for key, (error_type, _, _) in answers.items()}
        self.buttons = {
            key: create_button(text, on_clicked, "link")
            for key, (_, text, on_clicked) in answers.items()
        }
        self.setLayout(create_vbox(self.label, *self.buttons.values(), spacing=2))
        state.jobs.changed.connect(self._on_jobs_changed)
        self.hide()

    def show_error(self, error: InputError) -> None:
        """Show `error`. Stale prices of a downloaded list are first refreshed without asking."""
        if isinstance(error, StalePricesError) and self._ensure_refresh(error):
            self._is_awaiting_refresh = True
            error = InputError(tr(REFRESHING_TEXT))
        self._error = error
        self.label.setText(str(error))
        for key, button in self.buttons.items():
            button.setVisible(isinstance(error, self._error_types[key]))
        self.show()

    def _ensure_refresh(self, error: StalePricesError) -> bool:
        """Start one download for each statement date, and return whether one is under way."""
        workspace = self._state.workspace
        source = workspace.document.source
        if not source.is_downloaded or self._state.jobs.offline:
            return False
        refresh_key = source, error.statement_date
        if not workspace.is_busy and refresh_key != self._last_refresh_key:
            self._last_refresh_key = refresh_key
            workspace.reload_prices(refresh=True)
        return workspace.is_busy

    def _on_jobs_changed(self) -> None:
        if self._is_awaiting_refresh and not self._state.workspace.is_busy:
            self._is_awaiting_refresh = False
            self.refresh_finished.emit()

    def _allow_stale_prices(self) -> None:
        editor = self._state.editor
        editor.set_constraints(replace(editor.constraints, allows_stale_prices=True))

    def _prompt_for_board_lots(self) -> None:
        if isinstance(self._error, BoardLotError):
            prompt_for_board_lots(self, self._state, self._error.tickers)
