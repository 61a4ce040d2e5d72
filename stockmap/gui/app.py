"""Application start-up: create the main window and run the event loop on the main thread."""

import gc
import signal
import sys
from collections import deque
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtGui import QFileOpenEvent
from PySide6.QtWidgets import QApplication, QMessageBox

from stockmap.gui.language import apply_language
from stockmap.gui.main_window import MainWindow
from stockmap.gui.widgets.number_hint import NumberHint
from stockmap.services.open_request import OpenRequest
from stockmap.utils import error_log

# How long the GUI thread waits for a busy worker to release the GIL. Python's default is 5 ms.
_GIL_SWITCH_INTERVAL_S = 0.00005
_ERROR_POLL_INTERVAL_MS = 200


def open_window(application: QApplication, request: OpenRequest) -> MainWindow:
    """Create and show the main window, and start loading `request` in the background."""
    application.setApplicationName("stockmap")
    if application.style().name() != "fusion":  # Setting it again restyles every open window.
        application.setStyle("Fusion")
    sys.setswitchinterval(_GIL_SWITCH_INTERVAL_S)
    font_warning = apply_language(application)
    window = MainWindow()
    NumberHint(window)
    window.messages_panel.show_notice("language", font_warning)
    window.show()
    window.open_controller.open_initial_document(request)
    return window


def run_application(application: QApplication, request: OpenRequest) -> int:
    """Open the main window, run the event loop and return the process exit code.

    Uncaught exceptions on any thread are logged and shown in the window. SIGINT and SIGTERM
    quit the application. A change of language reopens the window.
    """
    try:
        window = open_window(application, request)
    except Exception as error:  # There may be no terminal to print a traceback to.
        QMessageBox.critical(None, "stockmap", error_log.log_error(error))
        return 1
    if sys.platform == "darwin":  # On other platforms the filter would only slow every event.
        application.installEventFilter(MacFileOpenFilter(window, request))
    gc.freeze()  # Library objects are never freed, and scanning them would stall the GUI.

    # An exception can occur on any thread or during painting, where widgets must not be changed.
    # The latest message is therefore queued, and a timer shows it on the GUI thread.
    pending_errors: deque[str] = deque(maxlen=1)

    def show_pending_error() -> None:
        if pending_errors:
            window.messages_panel.show_notice("error", pending_errors.pop())

    timer = QTimer(window, interval=_ERROR_POLL_INTERVAL_MS)
    timer.timeout.connect(show_pending_error)
    timer.start()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: application.quit())
    with error_log.log_uncaught_errors(pending_errors.append):
        exit_code = application.exec()
    if not window.is_restart_requested:
        return exit_code
    # Closing wrote the autosave, which a request without inputs opens.
    restart_request = OpenRequest(offline=window.state.jobs.offline)
    window.deleteLater()
    return run_application(application, restart_request)


class MacFileOpenFilter(QObject):
    """An event filter that opens `.stockmap` files, which macOS sends as `QFileOpenEvent`s."""

    def __init__(self, window: MainWindow, request: OpenRequest) -> None:
        super().__init__(window)
        self._window = window
        self._command_line_paths = {Path(argument).resolve() for argument in request.inputs}

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QFileOpenEvent):
            return False
        path = Path(event.file())
        # At launch, macOS also sends an event for each command-line argument. Opening the file
        # again would discard the command-line options.
        is_launch_argument = (
            self._window.state.workspace.dataset is None
            and path.resolve() in self._command_line_paths
        )
        if path.suffix.lower() == ".stockmap" and not is_launch_argument:
            self._window.open_controller.open_inputs([str(path)])
        return True
