"""The dialog that shows what an import will do, before it changes the document."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import pandas as pd
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QComboBox, QDialog, QWidget

from stockmap.broker_import.saved_answers import save_answers
from stockmap.gui.dialogs.column_mapping import ColumnMappingPanel
from stockmap.gui.dialogs.import_match_editor import MatchEditor
from stockmap.gui.dialogs.import_questions import QuestionBar, TaxStatusPanel
from stockmap.gui.dialogs.import_session import ImportSession
from stockmap.gui.dialogs.import_tables import HoldingsReviewTable, RowOutcomeTable
from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.dataframe_table import FrameTable
from stockmap.gui.widgets.factories import (
    create_button,
    create_combo_box,
    create_hbox,
    create_label,
    create_vbox,
    set_text_or_hide,
)
from stockmap.model.default_names import format_stored_name
from stockmap.model.messages.import_codes import ImportCode
from stockmap.model.portfolio import Portfolio
from stockmap.rendering.scene import to_single_line
from stockmap.services import import_answers
from stockmap.services.import_review import ImportReview
from stockmap.services.review_rows import ReviewRow, RowKind
from stockmap.tabular.parse_options import ParseOptions
from stockmap.utils import errors
from stockmap.utils.translation import tr, tr_noop

_COLUMN_ERROR_TYPES = (
    errors.ColumnDetectionError,
    errors.DateOrderError,
    errors.DecimalMarkError,
    errors.EncodingError,
    errors.UnknownActionError,
)
# The number of changes that are visible without scrolling, with and without the match editor.
_MIN_CHANGE_COUNT, _MAX_CHANGE_COUNT = 2, 5
_MAX_NOTE_COUNT = 4
# Receives the portfolio, whether it replaces the open one of its name, and the selected target key.
ImportCallback = Callable[[Portfolio, bool, str], object]


class ImportReviewDialog(QDialog):
    """The result of an import, with controls that correct it.

    The dialog opens by itself and runs the online lookup in the background.

    Args:
        parent: Any widget of the parent window.
        state: The application state.
        review: The import to review.
        on_import: Called after the user accepts the dialog.
        targets: Labels by key of the choices for where to show the portfolio. May be empty.
        validate_all_prices: Whether the lookup fetches and validates the prices of every holding.

    Attributes:
        review: The displayed state.
    """

    def __init__(
        self,
        parent: QWidget,
        state: AppState,
        review: ImportReview,
        on_import: ImportCallback,
        targets: Mapping[str, str],
        validate_all_prices: bool,
    ) -> None:
        super().__init__(parent.window())
        self.setWindowTitle(tr("Import Portfolio"))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.review = review
        self._on_import = on_import
        self._session = session = ImportSession(self, state.jobs, review, validate_all_prices)
        # The state that the user accepted while it was provisional.
        self._accepted_review: ImportReview | None = None
        # A row that the user selected stays selected after the lookup resolves it.
        self._is_user_selection = False
        self._is_done = False
        self._destinations: list[Portfolio | None] = []

        self.title_label = create_label(role="title")
        self.summary_label = create_label(role="muted")
        self.question_bar = QuestionBar(session, state.jobs.offline)
        self.column_mapping_panel = ColumnMappingPanel()
        self.table = HoldingsReviewTable()
        self.outcome_table = RowOutcomeTable()
        self.changes_table = FrameTable(tr("Changes"))
        self.changes_table.setObjectName("roomy")
        self.match_editor = MatchEditor(state, session)
        self.tax_status_panel = TaxStatusPanel(session)
        self._notes_label = create_label(role="small")
        self._progress_label = create_label(role="small", wrap=False)

        self.rows_button = create_button(tr("Rows…"), self._update_panes)
        self.rows_button.setToolTip(tr("Shows what became of each row of your files."))
        self.columns_button = create_button(tr("Columns…"), self._update_panes)
        for button in (self.rows_button, self.columns_button):
            button.setCheckable(True)
        forget_answers = partial(session.apply_answer, import_answers.forget_answers)
        self.forget_button = create_button(tr("Forget my earlier answers"), forget_answers, "link")
        self.forget_button.setToolTip(str(ImportCode.SAVED_MAPPINGS_APPLIED()))
        self.destination_combo = create_combo_box({}, self._on_destination_selected)
        self.destination_combo.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.destination_combo.setAccessibleName(tr("Import it as"))
        self.target_combo = create_combo_box(targets)
        self.target_combo.setAccessibleName(tr("Show it"))
        self.import_button = create_button(tr("Import"), self.accept)
        self._build_layout()
        self.target_combo.setVisible(bool(targets))
        window_size = parent.window().size()
        self.resize(min(1020, window_size.width() - 40), min(680, window_size.height() - 40))

        self.column_mapping_panel.parse_options_changed.connect(
            self._on_layout_changed, Qt.ConnectionType.QueuedConnection
        )
        self.table.row_selected.connect(self._on_row_selected)
        self.table.row_navigated.connect(self._on_row_selected)
        self.match_editor.answered.connect(self._on_match_answered)
        self.question_bar.columns_requested.connect(self._show_columns)
        session.failed.connect(self._on_error)
        state.jobs.changed.connect(self._on_jobs_changed)
        # Building the widgets and filling them would together stall the window.
        state.jobs.run_when_idle(self._open_filled)
        session.start_lookup()

    @property
    def rows(self) -> Sequence[ReviewRow]:
        """The rows of the displayed table."""
        return self.review.rows

    def accept(self) -> None:
        """Import the displayed portfolio.

        While that is provisional, wait for the final one, and import it if its holdings are equal.
        """
        review = self.review
        if not review.portfolio:
            return
        if self._session.is_provisional or review is not self._session.review:
            self._accepted_review = review
            return
        save_answers(review.pending_import, review.portfolio)
        super().accept()
        is_update = bool(review.pending_import.portfolio_to_update)
        self._on_import(review.portfolio, is_update, self.target_combo.currentData() or "")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        # Enter in the table moves to the input for the selected row and must not accept the dialog.
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.table.hasFocus():
            self._focus_next_input()
        else:
            super().keyPressEvent(event)

    def done(self, result: int) -> None:
        self._is_done = True
        self._accepted_review = None
        self.match_editor.search.cancel_search()
        self._session.cancel()
        super().done(result)

    def _open_filled(self) -> None:
        if not self._is_done:
            self._refresh_view(None)
            self._focus_next_input()
            self.open()

    def _build_layout(self) -> None:
        button_layout = create_hbox(
            self.rows_button,
            self.columns_button,
            None,
            self.destination_combo,
            self.target_combo,
            create_button(tr("Cancel"), self.reject),
            self.import_button,
            spacing=8,
        )
        summary_layout = create_hbox(self.summary_label, self._progress_label, self.forget_button)
        summary_layout.setStretch(0, 1)
        layout = create_vbox(
            create_vbox(self.title_label, summary_layout, spacing=2),
            self.question_bar,
            self.column_mapping_panel,
            self.changes_table,
            self.table,
            self.outcome_table,
            self.match_editor,
            self._notes_label,
            self.tax_status_panel,
            button_layout,
            margin=18,
            spacing=10,
        )
        for table in (self.table, self.outcome_table):
            layout.setStretchFactor(table, 1)
        self.setLayout(layout)

    def _on_jobs_changed(self) -> None:
        # Results can arrive faster than a long table is drawn, so only the latest is displayed.
        if self.review is not self._session.review:
            previous_review, self.review = self.review, self._session.review
            previous_subject = self.match_editor.securities, type(previous_review.question)
            self._refresh_view(previous_review)
            subject = self.match_editor.securities, type(self.review.question)
            if subject != previous_subject and self.column_mapping_panel.isHidden():
                self._focus_next_input()
        progress = self._session.get_progress()
        self._progress_label.setText(f"{to_single_line(progress.message, 36)}…" if progress else "")
        if self._accepted_review and not self._session.is_provisional:
            accepted_review, self._accepted_review = self._accepted_review, None
            if accepted_review.has_same_holdings(self.review):
                self.accept()
            elif self.question_bar.isHidden():
                self.question_bar.show_text(tr("The holdings have just changed. Check them first."))

    def _refresh_view(self, previous_review: ImportReview | None) -> None:
        review = self.review
        self.title_label.setText(review.title)
        self.summary_label.setText(review.summary)
        self.question_bar.refresh()
        self.table.show_rows(review.rows)
        self.changes_table.show_frame(pd.DataFrame({tr("What changes"): list(review.changes)}))
        self.tax_status_panel.set_questions(review.tax_questions)
        self.forget_button.setVisible(review.pending_import.uses_saved_mappings)
        self._show_destinations()
        self.import_button.setEnabled(bool(review.portfolio))
        omits_rows = review.portfolio and review.uncertain_count
        self.import_button.setText(tr("Import the rest") if omits_rows else tr("Import"))
        self.import_button.setDefault(not review.uncertain_count)

        has_unread_rows = _has_unread_rows(review)
        if has_unread_rows != _has_unread_rows(previous_review):
            self.rows_button.setChecked(has_unread_rows)
        self.rows_button.setVisible(review.outcomes is not None)
        if isinstance(review.question, _COLUMN_ERROR_TYPES):
            self.columns_button.setChecked(True)
        self._select_row(self._find_row_to_edit())

    def _show_destinations(self) -> None:
        """Offer the recognised portfolio, a new one, and the others that can take accounts."""
        review = self.review
        pending_import = review.pending_import
        recognised, current = review.recognised_portfolio, pending_import.portfolio_to_update
        others = [
            portfolio
            for portfolio in pending_import.context.portfolios
            if portfolio is not recognised
            and (portfolio.has_absolute_sizes or portfolio is current)
        ]
        self._destinations = [*filter(None, [recognised]), None, *others]
        combo = self.destination_combo
        combo.clear()
        for index, portfolio in enumerate(self._destinations):
            label = tr("As a new portfolio")
            if portfolio:
                template = (
                    tr_noop("Update {name}")
                    if portfolio is recognised
                    else tr_noop("Add to {name}")
                )
                label = tr(template, name=to_single_line(format_stored_name(portfolio.name), 30))
            combo.addItem(label, index)
            if portfolio is current:
                combo.setCurrentIndex(index)
        combo.setVisible(combo.count() > 1 and (review.outcomes is not None or bool(current)))

    def _find_row_to_edit(self) -> int | None:
        """Return the index of the row that is being edited, or else of the first uncertain one."""
        editor = self.match_editor
        is_kept = self._is_user_selection or editor.search.search_edit.text()
        uncertain_indices = [
            index
            for index, row in enumerate(self.rows)
            if row.kind is RowKind.NEEDS_REVIEW and not self.review.question
        ]
        selected_keys = self.table.get_selected_keys()
        # Several accounts may hold the security, so the selected row is tried first.
        for index in (*selected_keys, *range(len(self.rows))) if is_kept else uncertain_indices:
            if editor.securities and editor.securities[0] in self.rows[index].securities:
                return int(index)
        self._is_user_selection = False
        return next(iter(uncertain_indices), None)

    def _select_row(self, row_index: int | None) -> None:
        self.match_editor.set_row(None if row_index is None else self.rows[row_index])
        if row_index is None:
            self.table.clearSelection()
        elif row_index not in self.table.get_selected_keys():
            self.table.select_key(row_index)
        self._update_panes()

    def _update_panes(self) -> None:
        """Show one table and at most one of the panes, as they do not all fit at once."""
        review = self.review
        parsed_files = review.pending_import.parsed_files
        shows_columns = self.columns_button.isChecked() and bool(parsed_files.readings)
        outcomes = review.outcomes if self.rows_button.isChecked() else None
        shows_editor = bool(self.match_editor.securities) and not (shows_columns or outcomes)
        is_overview = not (shows_columns or outcomes or review.question)
        notes = [] if shows_columns else review.notes[:_MAX_NOTE_COUNT]
        if shows_columns:
            self.column_mapping_panel.set_readings(parsed_files.readings, parsed_files.error_index)
        if outcomes:
            self.outcome_table.show_outcomes(outcomes)
            notes = [outcomes.format_checks()]
        set_text_or_hide(self._notes_label, "\n".join(notes))
        self.changes_table.fit_height(_MIN_CHANGE_COUNT if shows_editor else _MAX_CHANGE_COUNT)
        visibility = {
            self.column_mapping_panel: shows_columns,
            self.table: not outcomes,
            self.outcome_table: bool(outcomes),
            self.match_editor: shows_editor,
            self.changes_table: is_overview and bool(review.changes),
            self.tax_status_panel: is_overview and bool(review.tax_questions),
        }
        # Hiding comes first, or the dialog would grow to fit both panes.
        for widget in sorted(visibility, key=visibility.__getitem__):
            widget.setVisible(visibility[widget])

    def _focus_next_input(self) -> None:
        tables = self.table, self.outcome_table
        for widget in (self.column_mapping_panel, self.match_editor, self.import_button, *tables):
            if widget.isEnabled() and widget.isVisibleTo(self):
                widget.setFocus()
                return

    def _show_columns(self) -> None:
        self.columns_button.setChecked(True)
        self._update_panes()
        self._focus_next_input()

    def _on_row_selected(self, row_index: int) -> None:
        self._is_user_selection = True
        self.columns_button.setChecked(False)
        self._select_row(row_index)

    def _on_match_answered(self) -> None:
        self._is_user_selection = False
        self._select_row(None)
        self.import_button.setFocus()

    def _on_layout_changed(self, file_index: int, parse_options: ParseOptions) -> None:
        self._session.apply_answer(import_answers.change_layout, file_index, parse_options)

    def _on_destination_selected(self, index: int) -> None:
        self._session.apply_answer(import_answers.change_destination, self._destinations[index])

    def _on_error(self, error: errors.InputError) -> None:
        self._accepted_review = None
        previous_review, self.review = self.review, self._session.review
        self._refresh_view(previous_review)
        self.question_bar.show_text(str(error))


def _has_unread_rows(review: ImportReview | None) -> bool:
    return bool(review and isinstance(review.question, errors.UnresolvedRowError))
