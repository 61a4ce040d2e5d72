"""The dialog that asks for a report's title, names and notes."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QLineEdit, QPlainTextEdit, QWidget

from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.dialogs import FormDialog
from stockmap.model.messages.journal_codes import JournalCode
from stockmap.model.report_details import ReportDetails
from stockmap.utils.translation import tr, tr_context, tr_noop

_HINT = tr_noop(
    "These appear on the first page. All are optional, and are remembered with this portfolio."
)
_NOTES_HEIGHT_PX = 110


def prompt_for_report_details(
    parent: QWidget, state: AppState, on_accepted: Callable[[], object]
) -> None:
    """Open a form that stores the current portfolio's report details, then call `on_accepted`."""
    details = state.editor.portfolio.report_details
    default_title = JournalCode.REPORT_TITLE(name=state.workspace.valuation.title)
    line_edits = {
        tr("Title"): QLineEdit(details.title, placeholderText=str(default_title)),
        tr("Client"): QLineEdit(details.client),
        tr("Adviser"): QLineEdit(details.adviser),
    }
    notes_edit = QPlainTextEdit(details.notes)
    notes_edit.setTabChangesFocus(True)
    notes_edit.setMaximumHeight(_NOTES_HEIGHT_PX)

    def store_details() -> None:
        texts = *(edit.text() for edit in line_edits.values()), notes_edit.toPlainText()
        new_details = ReportDetails(*(text.strip() for text in texts))
        state.editor.edit_portfolio(
            tr("Change Report Details"),
            lambda current: replace(current.portfolio, report_details=new_details),
        )
        # Deferred, so that the form has closed before the file chooser opens.
        QTimer.singleShot(0, parent, on_accepted)

    fields = {**line_edits, tr_context("free text in a report", "Notes"): notes_edit}
    FormDialog(parent, tr("Export Report"), tr(_HINT), fields, store_details, tr("Export…"))
