"""The map's legend, with controls to choose the colouring and to hide or isolate entries."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QGuiApplication, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QWidget

from stockmap.gui.state.view_state import ViewState
from stockmap.gui.widgets.factories import (
    create_button,
    create_combo_box,
    create_hbox,
    create_label,
    create_vbox,
    set_combo_value,
    set_text_or_hide,
)
from stockmap.gui.widgets.row_list import ListRow, RowList
from stockmap.rendering.badges import SymbolPainter, get_legend_symbols
from stockmap.rendering.colour_mapping import COLOUR_BY_TITLES, ColourMapping, LegendEntry
from stockmap.rendering.scene import to_single_line
from stockmap.rendering.text import draw_text_line, wrap_text
from stockmap.utils.formatting import format_number, join_sentences
from stockmap.utils.translation import tr, tr_noop

HINT_TEXT = tr_noop("Click to hide. Double-click to show one alone.")
_SELF_EXPLANATORY_COLOURINGS = ("sector", "industry", "cluster")
_MARGIN_PX = 10
_MIN_WIDTH_PX = 170
_MAX_FITTED_WIDTH_PX = 280  # This leaves the map half of a window that is 1366 pixels wide.
_ROW_GAP_PX = 8
_TEXT_LEFT_PX = 26
_SYMBOL_CENTRE_X_PX = 12
_SYMBOL_RADIUS_PX = 6.5


def build_legend_row(entry: LegendEntry, is_dimmed: bool = False) -> ListRow:
    """Build the list row of `entry`, keyed by its English name."""
    return ListRow(
        key=entry.name,
        text=entry.display_name,
        value=format_number(entry.count, ",.0f"),
        legend_entry=entry,
        is_dimmed=is_dimmed,
    )


class LegendPanel(QWidget):
    """The legend of the map's colours and symbols.

    A click toggles the visibility of an entry's stocks. A double-click or Shift-click isolates it.
    """

    def __init__(self, view_state: ViewState) -> None:
        super().__init__()
        self._view_state = view_state
        self.colour_by_combo = create_combo_box(
            {colour_by: tr(title) for colour_by, title in COLOUR_BY_TITLES.items()},
            lambda colour_by: view_state.set_options(colour_by=colour_by),
        )
        self.colour_by_combo.setAccessibleName(tr("Colour by"))
        self.colour_by_combo.setMinimumWidth(100)
        self._title_label = create_label(role="muted")
        self.entry_list = RowList(view_state, tr("Legend"), scrollable=True, wraps_text=True)
        self.entry_list.row_selected.connect(self._on_entry_clicked)
        self.entry_list.row_double_clicked.connect(self.isolate_entry)
        self._show_all_button = create_button(
            tr("Show all"), lambda: view_state.set_options(hidden=()), "link"
        )
        self.symbol_legend = _SymbolLegend(view_state)

        header_layout = create_hbox(
            create_label(tr("Colour by"), "muted", wrap=False), self.colour_by_combo
        )
        header_layout.setStretch(1, 1)
        self.setLayout(
            create_vbox(
                header_layout,
                self._title_label,
                self.entry_list,
                self._show_all_button,
                self.symbol_legend,
                create_label(tr(HINT_TEXT), "muted"),
                margin=_MARGIN_PX,
            )
        )
        self.setMinimumWidth(_MIN_WIDTH_PX)
        self._title_label.hide()
        self._show_all_button.hide()
        view_state.colours_changed.connect(self._update_entries)

    def isolate_entry(self, name: str) -> None:
        """Hide the stocks of every legend entry except `name`."""
        other_names = tuple(row.key for row in self.entry_list.rows if row.key != name)
        self._view_state.set_options(hidden=other_names)

    def _on_entry_clicked(self, name: str) -> None:
        if QGuiApplication.keyboardModifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.isolate_entry(name)
        else:
            hidden_names = set(self._view_state.options.hidden) ^ {name}
            self._view_state.set_options(hidden=tuple(sorted(hidden_names)))

    def _update_entries(self) -> None:
        colour_mapping = self._view_state.colour_mapping
        assert colour_mapping
        options = self._view_state.options
        set_combo_value(self.colour_by_combo, options.colour_by)
        set_text_or_hide(self._title_label, self._format_title(colour_mapping))
        rows = [
            build_legend_row(entry, is_dimmed=entry.name in options.hidden)
            for entry in colour_mapping.entries
        ]
        self.entry_list.show_rows(rows)
        self._fit_width(colour_mapping)
        self._show_all_button.setVisible(any(row.is_dimmed for row in self.entry_list.rows))

    def _fit_width(self, colour_mapping: ColourMapping) -> None:
        """Widen the panel so that each sector fits on one line. Other long names are wrapped."""
        if colour_mapping.colour_by == "sector":
            text_width = self.entry_list.compute_unwrapped_width() + 2 * _MARGIN_PX
            self.setMinimumWidth(min(max(text_width, _MIN_WIDTH_PX), _MAX_FITTED_WIDTH_PX))

    def _format_title(self, colour_mapping: ColourMapping) -> str:
        """Return the text below the combo box, or "" if it would only repeat the selection."""
        colour_by = self._view_state.options.colour_by
        if colour_by != colour_mapping.colour_by:
            # The selected colouring is unavailable, and the map has fallen back to sectors.
            weights = self._view_state.overlay_model.overlay.weights
            fallback_reasons = {
                "similarity": tr("Click a stock first."),
                "cluster": self._view_state.cluster_error,
                "portfolio": "" if any(weights.values()) else tr("Add some holdings first."),
            }
            reason = fallback_reasons.get(colour_by) or tr("Working it out…")
            return join_sentences([reason, tr("These are the sectors.")])
        return "" if colour_by in _SELF_EXPLANATORY_COLOURINGS else colour_mapping.title


class _SymbolLegend(QWidget):
    """The legend of the rings, badges and marker sizes that the map currently shows."""

    def __init__(self, view_state: ViewState) -> None:
        super().__init__()
        self._view_state = view_state
        self.symbols_by_name: dict[str, SymbolPainter] = {}
        self.setFixedHeight(0)
        view_state.changed.connect(self._update_symbols)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = self._view_state.theme
        line_height = self.fontMetrics().height()
        top = _ROW_GAP_PX / 2
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for name, draw_symbol in self.symbols_by_name.items():
                symbol_centre = QPointF(_SYMBOL_CENTRE_X_PX, top + line_height / 2)
                draw_symbol(painter, symbol_centre, _SYMBOL_RADIUS_PX, theme)
                for line in self._wrap_name(name):
                    text_rect = QRectF(_TEXT_LEFT_PX, top, self.width(), line_height)
                    draw_text_line(painter, text_rect, line, self.font(), theme.text)
                    top += line_height
                top += _ROW_GAP_PX

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_height()

    def _wrap_name(self, name: str) -> list[str]:
        return wrap_text(to_single_line(name, 60), self.font(), self.width() - _TEXT_LEFT_PX)

    def _fit_height(self) -> None:
        line_count = sum(len(self._wrap_name(name)) for name in self.symbols_by_name)
        gap_height = len(self.symbols_by_name) * _ROW_GAP_PX
        self.setFixedHeight(line_count * self.fontMetrics().height() + gap_height)

    def _update_symbols(self) -> None:
        overlay = self._view_state.overlay_model.overlay
        symbols_by_name = dict(get_legend_symbols(overlay, self._view_state.marker_size_basis))
        if list(symbols_by_name) != list(self.symbols_by_name):
            self.symbols_by_name = symbols_by_name
            self._fit_height()
            self.update()
