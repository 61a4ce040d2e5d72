"""The panel in which the user corrects the detected format and column roles of an imported file."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QComboBox,
    QGridLayout,
    QScrollArea,
    QSizePolicy,
    QSpinBox,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

from stockmap.broker_import.histories.transaction_type import TransactionType
from stockmap.broker_import.schema import (
    ROLE_LABELS,
    TableSchema,
    get_column_labels,
)
from stockmap.broker_import.statement_loader import FileReading
from stockmap.gui.widgets.factories import (
    create_combo_box,
    create_container,
    create_hbox,
    create_label,
    create_vbox,
    set_combo_value,
    with_properties,
)
from stockmap.model.exchanges import EXCHANGE_BY_SUFFIX, SUFFIX_BY_COUNTRY
from stockmap.rendering.scene import to_single_line
from stockmap.tabular.encodings import ENCODINGS
from stockmap.tabular.parse_options import ParseOptions
from stockmap.utils.translation import tr, tr_noop

PREVIEW_ROW_COUNT = 4
MAX_COLUMN_COUNT = 60
MAX_ACTION_LABEL_COUNT = 60
TRANSACTION_TYPE_LABELS = {
    TransactionType.BUY: tr_noop("Buy"),
    TransactionType.SELL: tr_noop("Sell"),
    TransactionType.TRANSFER_IN: tr_noop("Shares in, by transfer or split"),
    TransactionType.TRANSFER_OUT: tr_noop("Shares out, no trade"),
    TransactionType.IGNORE: tr_noop("No change"),
    TransactionType.SIGNED_TRANSFER: tr_noop("In or out, by its sign"),
    TransactionType.SIGNED_TRADE: tr_noop("Buy or sell, by its sign"),
    TransactionType.BY_CASH_FLOW: tr_noop("Buy or sell, by the money"),
    TransactionType.BY_BALANCE: tr_noop("By the balance"),
    TransactionType.SPLIT_TOTAL: tr_noop("Split, to this total"),
    TransactionType.SPLIT_RATIO: tr_noop("Split, by this ratio"),
}


def _format_detected_role(role: str) -> str:
    """Return the label of a role that is detected but cannot be chosen."""
    labels = {
        "value": tr("Value"),
        "fee": tr("Fee"),
        "gain": tr("Gain"),
        "rate": tr("Exchange rate"),
        "balance": tr("Balance"),
    }
    return labels.get(role) or tr("As found")


def _build_option_choices() -> dict[str, tuple[str, Mapping[Any, str]]]:
    """Return the label and the combo box items, by `ParseOptions` field name."""
    home_markets = sorted(
        (EXCHANGE_BY_SUFFIX[suffix].display_country, suffix or "US")
        for suffix in SUFFIX_BY_COUNTRY.values()
    )
    return {
        "kind": (tr("Contents"), {"positions": tr("Positions"), "trades": tr("Trades")}),
        "day_first": (tr("Dates"), {True: "31/12/2024", False: "12/31/2024"}),
        "decimal": (tr("Numbers"), {".": "1,234.50", ",": "1.234,50"}),
        "encoding": (tr("Encoding"), {name: tr(label) for name, label in ENCODINGS.items()}),
        "exchange": (
            tr("Market of bare symbols"),
            {suffix: country for country, suffix in home_markets},
        ),
    }


class ColumnMappingPanel(QWidget):
    """Editors for the parse options, column roles and transaction types, with a file preview.

    Attributes:
        file_combo: Selects the file to edit by its index, if there are several.
        option_combos: Combo boxes by `ParseOptions` field name.
        role_combos: Combo boxes by the file's column header.
        action_combos: Combo boxes by the file's action text.
    """

    parse_options_changed = Signal(int, object)  # A file's index and its updated ParseOptions.

    def __init__(self) -> None:
        super().__init__()
        self._readings: Sequence[FileReading] = ()
        self.file_combo = create_combo_box({}, self._show_file)
        self.file_combo.setAccessibleName(tr("File"))
        self._schema: TableSchema | None = None
        self._parse_options = ParseOptions()
        self._role_by_header: dict[str, str] = {}
        self.header_line_spin_box = with_properties(
            QSpinBox(), maximum=9_999, specialValueText=tr("None"), keyboardTracking=False
        )
        self.header_line_spin_box.valueChanged.connect(self._on_header_line_changed)
        option_choices = _build_option_choices()
        self.option_combos = {
            name: create_combo_box(
                {None: tr("As found"), **options}, partial(self._on_option_selected, name)
            )
            for name, (_, options) in option_choices.items()
        }
        fields: list[tuple[str, QWidget]] = [(tr("Header line"), self.header_line_spin_box)]
        for name, (label, _) in option_choices.items():
            combo = self.option_combos[name]
            # `_show_file` replaces the first item's text. Qt then updates `sizeHint`, but not
            # `minimumSizeHint`, so the layout must use the former as the minimum width.
            combo.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
            combo.setSizePolicy(QSizePolicy.Policy.Minimum, QSizePolicy.Policy.Fixed)
            fields.append((label, combo))
        for label, widget in fields:
            widget.setAccessibleName(label)
        self.role_combos: dict[str, QComboBox] = {}
        self.action_combos: dict[str, QComboBox] = {}
        self._preview_table = with_properties(QTableWidget(), showGrid=False, wordWrap=False)
        self._preview_table.setAccessibleName(tr("The file's first rows"))
        self._preview_table.verticalHeader().hide()
        self._preview_table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self._preview_table.setSelectionMode(QTableWidget.SelectionMode.NoSelection)
        self._preview_table.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self._preview_table.horizontalHeader().setTextElideMode(Qt.TextElideMode.ElideRight)
        self._actions_scroll_area = with_properties(QScrollArea(), widgetResizable=True)
        field_layouts = [
            create_vbox(create_label(label, "small", wrap=False), widget, spacing=2)
            for label, widget in fields
        ]
        options_layout = create_hbox(*field_layouts, spacing=10)
        self.setLayout(
            create_vbox(
                create_hbox(self.file_combo, None),
                options_layout,
                self._preview_table,
                self._actions_scroll_area,
                spacing=8,
            )
        )

    def set_readings(self, readings: Sequence[FileReading], file_index: int | None) -> None:
        """Display the file at `file_index`, or the same file as before if it is None."""
        if readings is self._readings:
            return
        self._readings = readings
        if file_index is None:
            file_index = max(self.file_combo.currentIndex(), 0)
        self.file_combo.clear()
        for index, reading in enumerate(readings):
            self.file_combo.addItem(to_single_line(reading.file.name, 80), index)
        self.file_combo.setCurrentIndex(file_index)
        self.file_combo.setVisible(len(readings) > 1)
        self._show_file(file_index)

    def _emit_changes(self, **changes: Any) -> None:
        parse_options = replace(self._parse_options, **changes)
        self.parse_options_changed.emit(self.file_combo.currentIndex(), parse_options)

    def _show_file(self, file_index: int) -> None:
        reading = self._readings[file_index]
        schema, parse_options = reading.schema, reading.parse_options
        self.header_line_spin_box.setEnabled(bool(schema))
        if (schema, parse_options) == (self._schema, self._parse_options):
            return  # Rebuilding the editors would discard a selection in progress.
        self._schema = schema
        self._parse_options = parse_options
        for name, combo in self.option_combos.items():
            set_combo_value(combo, getattr(parse_options, name))
            combo.setCurrentIndex(max(combo.currentIndex(), 0))
        self._preview_table.setVisible(bool(schema))
        self._populate_action_combos(schema.transaction_types if schema else {})
        if not schema:
            return
        table = schema.primary_table
        self.option_combos["kind"].setItemText(
            0, tr("Trades, as found") if schema.is_transactions else tr("Positions, as found")
        )
        encoding = table.grid.detected_encoding.replace("-", "_")
        encoding_label = tr(ENCODINGS.get(encoding, "")).partition(" (")[0]
        self.option_combos["encoding"].setItemText(
            0,
            tr("{encoding}, as found", encoding=encoding_label)
            if encoding_label
            else tr("As found"),
        )
        header_line = int(table.grid.line_numbers[table.header_row]) if table.header else 0
        self.header_line_spin_box.blockSignals(True)
        self.header_line_spin_box.setValue(header_line)
        self.header_line_spin_box.blockSignals(False)
        self._populate_preview(schema)

    def _populate_preview(self, schema: TableSchema) -> None:
        """Fill the preview with a row of role combo boxes above the file's first rows."""
        table = schema.primary_table
        preview = self._preview_table
        headers = get_column_labels(table)[:MAX_COLUMN_COUNT]
        # Reversed, so that a column with several roles shows the first one.
        role_by_column = {column: role for role, column in reversed(table.columns.items())}
        self._role_by_header = {
            header: role_by_column.get(column, "ignore") for column, header in enumerate(headers)
        }
        scroll_position = preview.horizontalScrollBar().value()
        source_rows = table.rows[:PREVIEW_ROW_COUNT]
        preview.setColumnCount(len(headers))
        preview.setRowCount(1 + len(source_rows))
        preview.setHorizontalHeaderLabels([to_single_line(header, 24) for header in headers])
        role_labels = {role: tr(label) for role, label in ROLE_LABELS.items()}
        self.role_combos = {}
        for column, (header, role) in enumerate(self._role_by_header.items()):
            combo = create_combo_box(
                {**role_labels, role: role_labels.get(role) or _format_detected_role(role)},
                partial(self._on_role_selected, header),
            )
            set_combo_value(combo, role)
            combo.setAccessibleName(tr("What {header} holds", header=header))
            combo.setProperty("role", "unused" if role == "ignore" else "")
            self.role_combos[header] = combo
            preview.setCellWidget(0, column, combo)
            line_height = self.fontMetrics().height()
            role_width = self.fontMetrics().horizontalAdvance(combo.currentText()) + 4 * line_height
            preview.setColumnWidth(column, max(9 * line_height, role_width))
            for row, source_row in enumerate(source_rows, 1):
                text = to_single_line(table.grid.get_cell(source_row, column), 40)
                preview.setItem(row, column, QTableWidgetItem(text))
        for row in range(1 + len(source_rows)):
            preview.setRowHeight(row, self.fontMetrics().height() + (16 if row == 0 else 6))
        height = preview.verticalHeader().length() + preview.horizontalHeader().sizeHint().height()
        preview.setFixedHeight(height + 14)
        preview.horizontalScrollBar().setValue(scroll_position)

    def _populate_action_combos(self, type_by_action: Mapping[str, TransactionType | None]) -> None:
        """Lay out one combo box per action text in two columns, with unrecognised actions first."""
        grid = QGridLayout()
        self.action_combos = {}
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setHorizontalSpacing(12)
        type_options = {
            transaction_type.value: tr(label)
            for transaction_type, label in TRANSACTION_TYPE_LABELS.items()
        }
        actions = sorted(type_by_action, key=lambda action: bool(type_by_action[action]))
        for index, action in enumerate(actions[:MAX_ACTION_LABEL_COUNT]):
            selected_type = type_by_action[action]
            placeholder_option = {} if selected_type else {None: tr("Choose…")}
            combo = create_combo_box(
                {**placeholder_option, **type_options}, partial(self._on_action_selected, action)
            )
            if selected_type:
                set_combo_value(combo, selected_type.value)
            combo.setAccessibleName(tr("What {action} means", action=action))
            self.action_combos[action] = combo
            action_label = create_label(
                to_single_line(action, 40), "" if selected_type else "name", wrap=False
            )
            row, column = divmod(index, 2)
            grid.addWidget(action_label, row, 2 * column, Qt.AlignmentFlag.AlignRight)
            grid.addWidget(combo, row, 2 * column + 1)
        grid.setColumnStretch(4, 1)
        if previous_widget := self._actions_scroll_area.takeWidget():
            previous_widget.deleteLater()
        self._actions_scroll_area.setWidget(create_container(grid, "page"))
        self._actions_scroll_area.setFixedHeight(
            min(grid.rowCount(), 3) * (self.fontMetrics().height() + 20)
        )
        self._actions_scroll_area.setVisible(bool(type_by_action))
        unresolved_combos = (
            self.action_combos[action]
            for action in self.action_combos
            if not type_by_action[action]
        )
        self.setFocusProxy(next(unresolved_combos, self.header_line_spin_box))

    def _on_option_selected(self, name: str, value: Any) -> None:
        # Another encoding changes the header text, by which the column overrides are keyed.
        columns = {} if name == "encoding" else self._parse_options.columns
        self._emit_changes(columns=columns, **{name: value})

    def _on_header_line_changed(self, header_line: int) -> None:
        self._emit_changes(header_line=header_line, columns={})

    def _on_role_selected(self, selected_header: str, selected_role: str) -> None:
        header_line = self.header_line_spin_box.value()
        if header_line:
            role_by_header = self._parse_options.columns
        else:
            # Without a header no role would be detected again, so every role becomes an override.
            role_by_header = {
                header: role for header, role in self._role_by_header.items() if role in ROLE_LABELS
            }
        columns = {
            header: "ignore" if role == selected_role else role
            for header, role in role_by_header.items()
        }
        columns[selected_header] = selected_role
        self._emit_changes(columns=columns, header_line=header_line)

    def _on_action_selected(self, action: str, transaction_type: str | None) -> None:
        if transaction_type:
            actions = self._parse_options.actions | {action: transaction_type}
            self._emit_changes(actions=actions)
