"""Base class of the tabbed side panels."""

from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt, Signal, SignalInstance
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QAbstractSpinBox, QComboBox, QScrollArea, QSlider

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.factories import LayoutItem, create_container, create_vbox
from stockmap.gui.widgets.line_edit import is_undo_shortcut_override
from stockmap.gui.widgets.panel_footer import PanelFooter
from stockmap.gui.widgets.row_list import ListRow, RowList
from stockmap.utils.formatting import strip_name_suffix

# This keeps the user's own text, such as a long account name, from displacing the map.
_MAX_REQUIRED_WIDTH_PX = 540


class SidePanel(QScrollArea):
    """A scrollable panel that refreshes lazily.

    `invalidate` marks the content as stale. A visible panel then refreshes in an idle task, and a
    hidden one when it is next shown. Subclasses call `set_content` and implement `refresh`.

    Attributes:
        width_required: Signal with the width in pixels at which no text is clipped.
    """

    width_required = Signal(int)

    def __init__(self, state: AppState) -> None:
        super().__init__(widgetResizable=True)
        self.state = state
        self._is_stale = True
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)

    def set_content(self, *items: LayoutItem) -> None:
        """Lay out `items` vertically, and set up scrolling and event filtering for their children.

        Row lists and input widgets that are added to the panel later are not set up.
        """
        self.setWidget(create_container(create_vbox(*items, None, margin=12), "page"))
        for row_list in self.findChildren(RowList):
            row_list.row_navigated.connect(partial(self._scroll_to_current_row, row_list))
        for input_widget in (
            *self.findChildren(QAbstractSpinBox),
            *self.findChildren(QComboBox),
            *self.findChildren(QSlider),
        ):
            input_widget.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
            input_widget.installEventFilter(_InputEventFilter(input_widget))

    def _scroll_to_current_row(self, row_list: RowList, _key: str) -> None:
        row_rect = row_list.visualRect(row_list.currentIndex())
        viewport_y = row_list.mapTo(self.viewport(), row_rect.center()).y()
        content_y = viewport_y + self.verticalScrollBar().value()
        self.ensureVisible(0, content_y, 0, row_rect.height() // 2 + 8)

    def invalidate_on(self, *signals: SignalInstance) -> None:
        """Connect each of `signals` to `invalidate`."""
        for signal in signals:
            signal.connect(self.invalidate)

    def invalidate(self) -> None:
        """Mark the content as stale, and schedule a refresh if the panel is visible."""
        self._is_stale = True
        if self.isVisible():
            self.state.jobs.run_when_idle(self._refresh_if_stale)

    def _refresh_if_stale(self) -> None:
        if not (self._is_stale and self.isVisible()):
            return
        if dataset := self.state.workspace.dataset:
            self._is_stale = False
            self.refresh(dataset)

    def refresh(self, dataset: ReturnsDataset) -> None:
        """Update the content for `dataset`. Called only while the panel is visible."""
        raise NotImplementedError

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if self._is_stale:
            self.invalidate()
            # Refresh synchronously, so that stale content is never painted.
            self._refresh_if_stale()

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest and (content := self.widget()):
            scroll_bar_width = self.verticalScrollBar().sizeHint().width()
            widths = [footer.minimumSizeHint().width() for footer in self.findChildren(PanelFooter)]
            widths.append(content.minimumSizeHint().width() + scroll_bar_width)
            self.width_required.emit(min(max(widths), _MAX_REQUIRED_WIDTH_PX))
        return super().viewportEvent(event)

    def build_stock_row(self, dataset: ReturnsDataset, ticker: str, value: str = "") -> ListRow:
        """Build a list row with a stock's ticker, name and, if it is on the map, its marker.

        Args:
            dataset: The dataset whose universe contains `ticker`.
            ticker: The row's key and main text.
            value: Right-aligned text.
        """
        name = self.state.view_state.get_name(ticker)
        colour_mapping = self.state.view_state.colour_mapping
        legend_entry = None
        if colour_mapping and (rows := dataset.get_present_rows([ticker])):
            legend_entry = colour_mapping.entries[colour_mapping.entry_indices[rows[0]]]
        return ListRow(
            key=ticker,
            text=ticker,
            # Non-empty secondary text selects the bold style, which unnamed stocks need too.
            secondary_text=strip_name_suffix(name) or " ",
            value=value,
            legend_entry=legend_entry,
            tooltip=name,
        )


class _InputEventFilter(QObject):
    """Forwards two kinds of event from an input widget to its ancestors.

    A wheel event over an unfocused widget scrolls the panel instead of changing the value, and the
    Undo and Redo shortcuts trigger the window's actions.
    """

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        is_unfocused_wheel = event.type() == QEvent.Type.Wheel and not watched.property("focus")
        if is_unfocused_wheel or is_undo_shortcut_override(event):
            event.ignore()
            return True
        return False
