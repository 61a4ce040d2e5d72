"""A test driver that operates the main window through its actions, widgets and input events."""

import threading

from PySide6.QtCore import QCoreApplication, QEvent, QMimeData, QObject, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent

from stockmap.api import StockMap
from stockmap.gui.app import open_window
from stockmap.gui.dialogs.import_review import ImportReviewDialog
from stockmap.gui.widgets.dialogs import FormDialog
from stockmap.services.open_request import OpenRequest
from stockmap.utils.translation import tr

LEFT_BUTTON = Qt.MouseButton.LeftButton
NO_MODIFIER = Qt.KeyboardModifier.NoModifier
TIMEOUT_MS = 90_000


def get_worker_threads():
    """Return the application's running worker threads."""
    return [thread for thread in threading.enumerate() if thread.name.startswith("stockmap")]


class _LayoutRequestCounter(QObject):
    """An event filter that counts `LayoutRequest` events."""

    def __init__(self):
        super().__init__()
        self.request_count = 0

    def eventFilter(self, watched, event):
        if event.type() == QEvent.Type.LayoutRequest:
            self.request_count += 1
        return False


class WindowDriver:
    """Opens a main window and operates it. Methods that return the driver can be chained.

    Args:
        qtbot: The pytest-qt fixture.
        application: The `QApplication`.
        *inputs: Paths, list names or tickers, as on the command line.
        **request_options: The other fields of `OpenRequest`.
    """

    def __init__(self, qtbot, application, *inputs, **request_options):
        self.qtbot = qtbot
        request = OpenRequest(tuple(map(str, inputs)), **request_options)
        self.window = open_window(application, request)
        self.window.resize(1366, 740)
        self.state = self.window.state
        self.workspace = self.state.workspace
        self.view_state = self.state.view_state
        self.editor = self.state.editor

    # Reading the window's state

    @property
    def portfolio(self):
        """The selected portfolio."""
        return self.workspace.document.portfolio

    @property
    def position_weights(self):
        """The weights of the valued positions, by position key."""
        positions = self.workspace.valuation.valued_positions
        return {position.key: position.weight for position in positions}

    @property
    def api_map(self):
        """The displayed map as a public API object, for computing expected values."""
        embedding = self.workspace.embedding
        return StockMap(embedding.dataset, embedding.coordinates)

    @property
    def messages(self):
        """The texts in the messages panel, by topic."""
        return self.window.messages_panel.texts_by_topic

    @property
    def error_message(self):
        """The displayed error message, or an empty string."""
        return self.messages.get("error", "")

    def get_visible_child(self, widget_type):
        """Return the window's only visible descendant of type `widget_type`."""
        (widget,) = [child for child in self.window.findChildren(widget_type) if child.isVisible()]
        return widget

    def get_form(self):
        """Return the open form dialog."""
        return self.get_visible_child(FormDialog)

    def get_import_review(self):
        """Return the open import review dialog."""
        return self.get_visible_child(ImportReviewDialog)

    def get_pixel_position(self, ticker):
        """Return the position of `ticker`'s marker in canvas coordinates."""
        row = self.workspace.dataset.tickers.get_loc(ticker)
        pixel_positions = self.window.canvas.compute_pixel_positions(self.view_state.build_scene())
        return QPointF(*pixel_positions[row]).toPoint()

    def get_labelled_tickers(self):
        """Repaint the canvas and return the set of tickers that have a label."""
        canvas = self.window.canvas
        canvas.grab()
        rows = [label.row for label in canvas.map_painter.label_boxes]
        return set(self.workspace.dataset.tickers[rows])

    def read_holdings_table(self):
        """Open the Portfolio panel and return `[shares, price, value, weight]` texts by key."""
        frame = self.open_panel("portfolio").holdings_table.table.frame_model.frame
        return {
            key: list(map(str, row[1:]))
            for key, row in zip(frame.index, frame.to_numpy(), strict=True)
        }

    # Waiting

    def wait_until(self, condition):
        """Run the event loop until `condition()` is truthy."""
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=TIMEOUT_MS)

    def wait_until_idle(self):
        """Run the event loop until no job, idle task or animation is active."""
        self.wait_until(lambda: not (self.state.jobs.is_busy() or self.state.player.is_playing))
        return self

    def wait_for_layout(self):
        """Process events until no widget has a pending layout request.

        A size change propagates through nested layouts by one level per event loop iteration.
        """
        counter = _LayoutRequestCounter()

        def is_layout_complete():
            counter.request_count = 0
            QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
            QCoreApplication.processEvents()
            QCoreApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
            return counter.request_count == 0

        application = QCoreApplication.instance()
        application.installEventFilter(counter)
        try:
            self.wait_until(is_layout_complete)
        finally:
            application.removeEventFilter(counter)

    # Commands

    def trigger_action(self, action_id):
        """Trigger the registered action `action_id`, without waiting for its result."""
        self.window.action_registry[action_id].trigger()
        return self

    def open_panel(self, panel_name):
        """Show a side panel, such as "plan", wait until the window is idle and return the panel."""
        self.trigger_action(f"view.panel.{panel_name}").wait_until_idle()
        return self.window.tabs.currentWidget()

    def save_map(self, path):
        """Save the map to `path` and wait until the window is idle."""
        self.state.persistence.save_map(path)
        return self.wait_until_idle()

    def download_tickers(self, text):
        """Download the tickers in `text` through the download form."""
        form = self.trigger_action("file.download").get_form()
        form.fields["List"].setCurrentText("Only the tickers below")
        form.fields["Tickers"].setPlainText(text)
        form.accept()
        return self.wait_until_idle()

    def paste_holdings(self, text):
        """Submit `text` in the paste form, which opens the import review."""
        form = self.trigger_action("portfolio.paste").get_form()
        form.fields[tr("Holdings")].setPlainText(text)
        form.accept()
        return self.wait_until_idle()

    def accept_import(self):
        """Wait for the import review, accept it and wait for the result."""
        self.wait_until_idle().get_import_review().accept()
        return self.wait_until_idle()

    def import_pasted(self, text):
        """Paste `text` as holdings and accept the import review."""
        return self.paste_holdings(text).accept_import()

    def edit_holding(self, key, column, text):
        """Enter `text` in the holdings table's cell for position `key` and `column`."""
        table = self.open_panel("portfolio").holdings_table.table
        frame = table.frame_model.frame
        index = table.frame_model.index(frame.index.get_loc(key), frame.columns.get_loc(column))
        table.edit(index)
        cell_editor = table.indexWidget(index)
        cell_editor.setText(text)
        self.qtbot.keyClick(cell_editor, Qt.Key.Key_Return)
        self.wait_until(lambda: table.state() != table.State.EditingState)
        # The table forwards the edit through a queued connection.
        QCoreApplication.processEvents()
        return self.wait_until_idle()

    # Input events

    def activate_window(self):
        """Make the window active, which keyboard focus and shortcuts require."""
        with self.qtbot.waitActive(self.window):
            self.window.activateWindow()

    def submit_search(self, search_box, text):
        """Type `text` into `search_box` and press Enter."""
        self.qtbot.keyClicks(search_box, text)
        self.qtbot.keyClick(search_box, Qt.Key.Key_Return)

    def enter_text(self, line_edit, text):
        """Replace the text of `line_edit`, press Enter and wait until the window is idle."""
        line_edit.selectAll()
        self.qtbot.keyClicks(line_edit, text)
        self.qtbot.keyClick(line_edit, Qt.Key.Key_Return)
        return self.wait_until_idle()

    def select_combo_item(self, combo_box, text):
        """Choose the item `text` of `combo_box` and wait until the window is idle."""
        combo_box.setCurrentIndex(combo_box.findText(text))
        assert combo_box.currentText() == text
        combo_box.activated.emit(combo_box.currentIndex())
        QCoreApplication.processEvents()  # The receiver may use a queued connection.
        return self.wait_until_idle()

    def click_canvas(self, position, modifier=NO_MODIFIER):
        """Click the canvas at `position`."""
        self.qtbot.mouseClick(self.window.canvas, LEFT_BUTTON, modifier, position)

    def click_stock(self, ticker, modifier=NO_MODIFIER):
        """Click `ticker`'s marker on the canvas."""
        self.click_canvas(self.get_pixel_position(ticker), modifier)

    def click_row(self, row_list, row_index, on_button=False):
        """Click a row of a `RowList` or, if `on_button` is true, the row's action button."""
        rect = row_list.visualItemRect(row_list.item(row_index))
        if on_button:
            rect = row_list.get_action_rect(rect, row_list.rows[row_index])
        self.qtbot.mouseClick(row_list.viewport(), LEFT_BUTTON, NO_MODIFIER, rect.center())

    def drag_mouse(self, points, modifier=NO_MODIFIER):
        """Drag across the canvas through `points` with the left button pressed."""
        canvas = self.window.canvas
        self.qtbot.mousePress(canvas, LEFT_BUTTON, modifier, points[0])
        for point in points[1:]:
            self.qtbot.mouseMove(canvas, point)
        self.qtbot.mouseRelease(canvas, LEFT_BUTTON, modifier, points[-1])

    def drop_files(self, *paths):
        """Drop `paths` on the window, without waiting for them to load."""
        mime_data = QMimeData()
        mime_data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        self.window.dropEvent(
            QDropEvent(QPointF(), Qt.DropAction.CopyAction, mime_data, LEFT_BUTTON, NO_MODIFIER)
        )
        return self
