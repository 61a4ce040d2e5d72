"""The journal window: each placed plan against having done nothing, with its fill prices."""

import math
from functools import partial
from typing import cast

import pandas as pd
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QWidget

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.gui.state.app_state import AppState
from stockmap.gui.views.base import ToolWindow
from stockmap.gui.widgets.chart import ChartWidget
from stockmap.gui.widgets.dataframe_table import FrameTable, NumericCell
from stockmap.gui.widgets.factories import (
    create_button,
    create_combo_box,
    create_container,
    create_hbox,
    create_label,
    create_vbox,
    set_text_or_hide,
)
from stockmap.gui.widgets.metric_grid import TextGrid
from stockmap.model.default_names import format_stored_name
from stockmap.model.journal import JournalEntry, JournalOrder
from stockmap.model.messages.journal_codes import JournalCode
from stockmap.model.messages.message import format_sentences
from stockmap.model.money import Money
from stockmap.portfolio.journal_comparison import JournalComparison
from stockmap.rebalancing.walk_forward import METHOD_LABELS
from stockmap.rendering.portfolio_charts import build_journal_chart
from stockmap.services import journal_edits
from stockmap.services.journal import compare_journal_entry, format_comparison_table
from stockmap.services.typed_input import parse_typed_number
from stockmap.utils.errors import InputError
from stockmap.utils.formatting import (
    add_currency,
    format_quantity,
    format_unit_price,
)
from stockmap.utils.template_format import format_amount
from stockmap.utils.translation import tr, tr_noop

_HEADERS = {
    "order": tr_noop("Order"),
    "account": tr_noop("Account"),
    "shares": tr_noop("Shares"),
    "planned_price": tr_noop("Planned price"),
    "fill_price": tr_noop("Fill price"),
    "amount": tr_noop("Amount"),
}
_NUMERIC_COLUMNS = ["shares", "planned_price", "fill_price", "amount"]
_MIN_COLUMN_WIDTH_PX = 100
_OUTCOME_HEIGHT_PX = 175


class JournalView(ToolWindow):
    """One entry of the current portfolio's journal, by default the latest.

    Attributes:
        comparison: The displayed comparison, or None until it has been computed.
    """

    def __init__(self, parent: QWidget, state: AppState) -> None:
        super().__init__(parent, state, tr("Journal"), (820, 620))
        self.comparison: JournalComparison | None = None
        self.heading_label = create_label(role="title", wrap=False)
        self.entry_combo = create_combo_box({}, lambda _index: self.invalidate())
        self.entry_combo.setAccessibleName(tr("Journal entry"))
        self.verdict_label = create_label(role="lead")

        self.return_chart = ChartWidget(state, tr("Return since the orders"))
        self.metrics_table = TextGrid(tr(METHOD_LABELS["plan"]), show_row_lines=True)
        outcome_layout = create_hbox(
            self.return_chart, create_vbox(self.metrics_table, None), spacing=24
        )
        outcome_layout.setStretch(0, 1)
        self._outcome_section = create_container(outcome_layout)
        self._outcome_section.setFixedHeight(_OUTCOME_HEIGHT_PX)
        self.notes_label = create_label(role="small")

        self.order_table = FrameTable(
            tr("Orders"), stretch_columns=0, format_header=lambda name: tr(_HEADERS[name])
        )
        self.order_table.horizontalHeader().setMinimumSectionSize(_MIN_COLUMN_WIDTH_PX)
        self.order_table.cell_edited.connect(self._edit_fill_price)
        self._hint_label = create_label(role="small")
        self.error_label = create_label(role="notice")
        self.delete_button = create_button(tr("Delete Entry"), self._delete_entry)
        self._entry_section = create_container(
            create_vbox(
                create_hbox(self.heading_label, None, self.entry_combo),
                self.verdict_label,
                self._outcome_section,
                self.notes_label,
                self.order_table,
                self._hint_label,
                self.error_label,
                spacing=8,
            )
        )
        buttons = create_hbox(self.delete_button, None, create_button(tr("Close"), self.accept))
        self.set_content(self._entry_section, buttons)

        # A dialog does not receive the shortcuts of the main window's menus.
        undo_stack = state.editor.undo_stack
        QShortcut(QKeySequence.StandardKey.Undo, self).activated.connect(undo_stack.undo)
        QShortcut(QKeySequence.StandardKey.Redo, self).activated.connect(undo_stack.redo)
        self.invalidate_on(state.workspace.dataset_changed, state.workspace.edited)

    @property
    def _entry_index(self) -> int:
        return cast(int, self.entry_combo.currentData())

    def refresh(self, dataset: ReturnsDataset) -> None:
        """Show the selected entry's orders, and compare it in the background."""
        journal = self.state.editor.portfolio.journal
        self._populate_entry_combo(journal)
        set_text_or_hide(self.message_label, "" if journal else str(JournalCode.JOURNAL_EMPTY()))
        self._entry_section.setVisible(bool(journal))
        self.delete_button.setVisible(bool(journal))
        self.error_label.hide()
        self.comparison = None
        if not journal:
            return
        entry = journal[self._entry_index]
        self.heading_label.setText(str(JournalCode.JOURNAL_ENTRY_HEADING(day=entry.placed_on)))
        self._show_orders(entry)
        # The previous comparison stays until this one arrives, so that the table does not move.
        compare = partial(compare_journal_entry, self.state.workspace.service, entry)
        self.state.jobs.submit_call(self.job_key, compare, self._show_comparison, self.show_error)

    def show_error(self, error: InputError) -> None:
        """Show `error` in place of the comparison."""
        self.verdict_label.setText(str(error))
        self._outcome_section.hide()
        self.notes_label.hide()

    def _populate_entry_combo(self, journal: tuple[JournalEntry, ...]) -> None:
        """List the entries, latest first. The selection is kept unless their number changed."""
        combo = self.entry_combo
        selected_row = combo.currentIndex() if combo.count() == len(journal) else 0
        combo.clear()
        for index, entry in reversed(list(enumerate(journal))):
            combo.addItem(
                tr(
                    "Plan {number} of {total}: {day}",
                    number=index + 1,
                    total=len(journal),
                    day=entry.placed_on,
                ),
                index,
            )
        combo.setCurrentIndex(selected_row)
        combo.setVisible(len(journal) > 1)

    def _show_orders(self, entry: JournalEntry) -> None:
        frame = pd.DataFrame([_build_order_cells(order, entry) for order in entry.orders])
        frame = frame.sort_values("account", kind="stable")
        portfolio = self.state.editor.portfolio
        if not portfolio.is_household and frame["account"].nunique() == 1:
            frame = frame.drop(columns="account")
        if entry.amount_currency is None:
            frame = frame.drop(columns="shares")
        self.order_table.show_frame(frame, dict.fromkeys(_NUMERIC_COLUMNS, str))
        is_pending = any(
            journal_edits.find_pending_edit(portfolio, self._entry_index, order_index)
            for order_index in range(len(entry.orders))
        )
        code = JournalCode.JOURNAL_PENDING_HINT if is_pending else JournalCode.JOURNAL_SETTLED_HINT
        self._hint_label.setText(str(code()))

    def _show_comparison(self, comparison: JournalComparison) -> None:
        self.comparison = comparison
        self.verdict_label.setText(format_sentences(comparison.verdict))
        self.metrics_table.show_table(format_comparison_table(comparison))
        self.return_chart.show_chart(
            partial(build_journal_chart, comparison.values) if comparison.day_count else None
        )
        self._outcome_section.setVisible(bool(comparison.day_count))
        set_text_or_hide(self.notes_label, format_sentences(comparison.notes))

    def _edit_fill_price(self, order_index: object, _column: str, text: str) -> None:
        indices = self._entry_index, cast(int, order_index)
        try:
            price = parse_typed_number(text) if text.strip() else None
            self.state.editor.edit_portfolio(
                tr("Change Fill Price"),
                lambda current: journal_edits.set_fill_price(current.portfolio, *indices, price),
            )
        except InputError as error:
            set_text_or_hide(self.error_label, str(error))

    def _delete_entry(self) -> None:
        self.state.editor.edit_portfolio(
            tr("Delete Journal Entry"),
            lambda current: journal_edits.delete_entry(current.portfolio, self._entry_index),
        )


def _build_order_cells(order: JournalOrder, entry: JournalEntry) -> dict[str, object]:
    """Build the cells of `order` by column name. Only the fill price is editable."""
    quote, price = order.quote, order.price
    price_currency = price.currency if price and price.currency != entry.amount_currency else ""
    create_read_only_cell = partial(NumericCell, is_editable=False)

    def format_price(amount: float) -> str:
        if amount == order.fill_price and amount != round(amount, 2):
            return format_quantity(amount)
        return format_unit_price(amount, price.currency if price else "")

    def format_order_amount(amount: float) -> str:
        currency = entry.amount_currency
        return format_amount(amount if currency is None else Money(round(amount), currency))

    order_template = tr_noop("Buy {ticker}") if order.amount > 0 else tr_noop("Sell {ticker}")
    return {
        "order": tr(order_template, ticker=order.ticker),
        "account": format_stored_name(order.account),
        "shares": create_read_only_cell(abs(order.shares or math.nan), format_quantity),
        "planned_price": create_read_only_cell(
            quote.price.amount if quote else math.nan,
            lambda amount: add_currency(format_price(amount), price_currency),
        ),
        "fill_price": NumericCell(
            price.amount if price else math.nan,
            format_price,
            is_muted=order.fill_price is None,
            is_editable=price is not None,
        ),
        "amount": create_read_only_cell(abs(order.filled_amount), format_order_amount),
    }
