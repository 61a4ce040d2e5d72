"""The widgets in which the import review asks its questions."""

from collections.abc import Mapping
from functools import partial
from itertools import islice

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QGridLayout, QListWidget, QListWidgetItem, QWidget

from stockmap.broker_import.online_lookup import approve_names
from stockmap.broker_import.pipeline import PendingImport
from stockmap.gui.dialogs.import_session import ImportSession
from stockmap.gui.dialogs.parse_options import prompt_for_parse_options
from stockmap.gui.widgets.dialogs import TABLE_FILE_PATTERNS, FormDialog, choose_input_files
from stockmap.gui.widgets.factories import (
    create_button,
    create_combo_box,
    create_container,
    create_hbox,
    create_label,
    create_vbox,
    set_combo_value,
)
from stockmap.model.account import TaxStatus
from stockmap.model.default_names import format_stored_name
from stockmap.rendering.scene import to_single_line
from stockmap.services import import_answers
from stockmap.tabular.parse_options import ParseOptions
from stockmap.utils import errors
from stockmap.utils.formatting import join_sentences
from stockmap.utils.translation import tr, tr_noop, tr_plural

_TAX_STATUS_LABELS = {
    TaxStatus.UNKNOWN.value: tr_noop("Not sure"),
    TaxStatus.TAXABLE.value: tr_noop("Taxable"),
    TaxStatus.SHELTERED.value: tr_noop("Tax-sheltered"),
}
_TAX_COLUMN_COUNT = 2
_MAX_TAX_QUESTION_COUNT = 6  # The others can be set in the Portfolio tab.


class QuestionBar(QWidget):
    """The review's open question, with the controls that answer it.

    Attributes:
        buttons: The buttons by ID.
        account_combo: Chooses a file's account. The value "" stands for a separate account.
        columns_requested: Emitted when the user asks to correct how the file is read.
    """

    columns_requested = Signal()

    def __init__(self, session: ImportSession, is_offline: bool) -> None:
        super().__init__()
        self._session = session
        self._is_offline = is_offline
        self.label = create_label()
        self.account_combo = create_combo_box({}, self._on_account_selected)
        self.account_combo.setPlaceholderText(tr("Choose the account…"))
        self.account_combo.setAccessibleName(tr("The file's account"))
        self.account_combo.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        change_options = partial(session.apply_answer, import_answers.change_options)
        skip_rows = partial(session.apply_answer, import_answers.skip_unresolved_rows)
        self.buttons = {
            "add_files": create_button(tr("Add earlier files…"), self._choose_earlier_files),
            "partial": create_button(
                tr("Go on without them"), partial(change_options, partial=True)
            ),
            "short_sales": create_button(
                tr("Short sales"), partial(change_options, short_sales=True)
            ),
            "keep_edits": create_button(
                tr("Keep my change"), partial(change_options, edits="keep")
            ),
            "replace_edits": create_button(
                tr("Replace it"), partial(change_options, edits="replace")
            ),
            "both_trades": create_button(
                tr("Two trades"), partial(change_options, similar_trades="both")
            ),
            "one_trade": create_button(
                tr("One trade"), partial(change_options, similar_trades="one")
            ),
            "columns": create_button(tr("Correct the columns…"), self.columns_requested.emit),
            "skip_rows": create_button(tr("Ignore unresolved rows"), skip_rows),
            "currency": create_button(tr("Choose the currency…"), self._prompt_for_currency),
            "search_names": create_button(tr("Search by name…"), self._prompt_for_name_search),
            "retry": create_button(tr("Try again"), session.start_lookup),
        }
        layout = create_hbox(self.label, self.account_combo, *self.buttons.values(), margin=9)
        layout.setStretch(0, 1)
        self.setLayout(create_vbox(create_container(layout, "question")))

    def refresh(self) -> None:
        """Show the session's question, or else the number of uncertain matches, or hide."""
        review = self._session.review
        lookup_error = review.pending_import.lookup_error
        text = str(review.question or "")
        button_ids = _get_button_ids(review.question)
        if not text and (count := review.uncertain_count):
            request = tr_plural(
                "{count:,} holding needs a look.", "{count:,} holdings need a look.", count
            )
            text = join_sentences([request, str(lookup_error or "")])
            if lookup_error and not self._is_offline:
                button_ids = ("retry",)
            elif review.unsearched_names and not self._is_offline:
                button_ids = ("search_names",)
        for button_id, button in self.buttons.items():
            button.setVisible(button_id in button_ids)
        self._show_accounts(review.question)
        self.show_text(text)

    def show_text(self, text: str) -> None:
        """Show `text` beside the present controls, or hide the bar if it is empty."""
        self.label.setText(text)
        self.setVisible(bool(text))

    def _show_accounts(self, question: errors.InputError | None) -> None:
        combo = self.account_combo
        combo.setVisible(isinstance(question, errors.AmbiguousAccountError))
        if isinstance(question, errors.AmbiguousAccountError):
            combo.clear()
            for name in question.account_names:
                combo.addItem(to_single_line(name, 30), name)
            combo.addItem(tr("Another account"), "")

    def _on_account_selected(self, name: str) -> None:
        question = self._session.review.question
        if isinstance(question, errors.AmbiguousAccountError):
            self._session.apply_answer(import_answers.assign_account, question.file_name, name)

    def _choose_earlier_files(self) -> None:
        name_filter = f"{tr('Trade histories')} ({TABLE_FILE_PATTERNS})"
        if paths := choose_input_files(self, tr("Add Earlier Files"), name_filter):
            self._session.apply_answer(import_answers.add_files, paths)

    def _prompt_for_currency(self) -> None:
        def apply_currency(options: ParseOptions) -> None:
            self._session.apply_answer(
                import_answers.change_options, values_in=options.values_in, cash_in=options.cash_in
            )

        review = self._session.review
        if review.question:
            options = review.pending_import.matched.parse_options
            prompt_for_parse_options(self, review.question, options, apply_currency)

    def _prompt_for_name_search(self) -> None:
        """Open a form that lists the names, and search those that the user leaves ticked."""
        name_list = QListWidget()
        items = [QListWidgetItem(name, name_list) for name in self._session.review.unsearched_names]
        for item in items:
            item.setCheckState(Qt.CheckState.Checked)

        def search_names() -> None:
            names = {item.text() for item in items if item.checkState() is Qt.CheckState.Checked}
            self._session.apply_answer(approve_names, names)

        text = tr("These names will be sent to Yahoo's search. Untick any that is private.")
        FormDialog(
            self,
            tr("Search by Name"),
            text,
            {tr("Names"): name_list},
            search_names,
            tr("Search Yahoo"),
        )


def _get_button_ids(question: errors.InputError | None) -> tuple[str, ...]:
    match question:
        case errors.IncompleteHistoryError():
            return "add_files", "partial", "short_sales"
        case errors.EditConflictError():
            return "keep_edits", "replace_edits"
        case errors.SimilarTradesError():
            return "both_trades", "one_trade"
        case errors.UnresolvedRowError():
            return "columns", "skip_rows"
        case errors.ValueCurrencyError():
            return ("currency",)
    return ()


class TaxStatusPanel(QWidget):
    """A choice of tax status for each new account whose files give none. It can be left unset.

    Attributes:
        combos: The combo boxes by account name.
    """

    def __init__(self, session: ImportSession) -> None:
        super().__init__()
        self._session = session
        self.combos: dict[str, QComboBox] = {}
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setColumnStretch(2 * _TAX_COLUMN_COUNT, 1)

    def set_questions(self, statuses: Mapping[str, TaxStatus]) -> None:
        """Ask about the accounts in `statuses`, keeping the choices if they are the same ones."""
        names = list(islice(statuses, _MAX_TAX_QUESTION_COUNT))
        if names == list(self.combos):
            return
        while item := self._grid.takeAt(0):
            if widget := item.widget():
                widget.hide()
                widget.deleteLater()
        self.combos = {}
        status_labels = {status: tr(label) for status, label in _TAX_STATUS_LABELS.items()}
        for index, name in enumerate(names):
            on_selected = partial(self._on_status_selected, name)
            combo = self.combos[name] = create_combo_box(status_labels, on_selected)
            set_combo_value(combo, statuses[name].value)
            text = tr(
                "Tax status of {account}", account=to_single_line(format_stored_name(name), 32)
            )
            combo.setAccessibleName(text)
            combo.setToolTip(tr("An IRA, a 401(k), an ISA or a TFSA is tax-sheltered."))
            row, column = divmod(index, _TAX_COLUMN_COUNT)
            self._grid.addWidget(create_label(text, wrap=False), row, 2 * column)
            self._grid.addWidget(combo, row, 2 * column + 1)

    def _on_status_selected(self, name: str, status: str) -> None:
        self._session.apply_answer(_set_tax_status, name, status)


def _set_tax_status(pending_import: PendingImport, name: str, status: str) -> PendingImport:
    account_types = pending_import.matched.parse_options.account_types
    return pending_import.with_options(account_types=account_types | {name: status})
