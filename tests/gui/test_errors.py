"""Tests for error reporting in the window and for macOS file-open events."""

import json
import subprocess
import sys

from PySide6.QtGui import QFileOpenEvent

from stockmap.gui.app import MacFileOpenFilter
from stockmap.gui.views.help import ErrorLogView
from stockmap.services.open_request import OpenRequest
from stockmap.utils import error_log

# Runs the application without standard streams, raises an exception in a slot and then one in a
# thread, and writes the two displayed error messages to `sys.argv[2]` as JSON.
UNCAUGHT_EXCEPTIONS_SCRIPT = """
import json, sys, threading
from pathlib import Path
from PySide6.QtCore import QTimer
from stockmap.services.open_request import OpenRequest
from stockmap.rendering.qt_startup import start_qt
sys.stdout = sys.stderr = None
application = start_qt(needs_display=True)
from stockmap.gui.app import MainWindow, run_application

pending_faults = [threading.Thread(target=[].pop).start, lambda: 1 / 0]
messages = []

def poll_window():
    widgets = application.topLevelWidgets()
    (window,) = [widget for widget in widgets if isinstance(widget, MainWindow)]
    message = window.messages_panel.texts_by_topic.get("error")
    if message and message not in messages:
        messages.append(message)
    if len(messages) == 2:
        Path(sys.argv[2]).write_text(json.dumps(messages))
        application.quit()
    elif len(messages) + len(pending_faults) == 2:
        trigger_fault = pending_faults.pop()
        trigger_fault()

timer = QTimer(interval=20)
timer.timeout.connect(poll_window)
timer.start()
sys.exit(run_application(application, OpenRequest((sys.argv[1],))))
"""


def open_error_log(driver):
    return driver.trigger_action("help.error_log").get_visible_child(ErrorLogView)


def test_failed_job_is_reported_and_copied_log_omits_private_data(driver, qapp, prices_path):
    assert "No error has been logged" in open_error_log(driver).log_text_edit.toPlainText()
    driver.import_pasted("Ticker,Shares\nAAX,4321.5")
    # The failing lookup's key contains the holdings and the path, which must not be logged.
    driver.state.jobs.submit_call("test", lambda: {}[driver.portfolio, prices_path])
    driver.wait_until_idle()
    assert "Help > Error Log" in driver.error_message
    assert str(error_log.get_log_path()) in driver.error_message

    open_error_log(driver).copy_button.click()
    log_text = qapp.clipboard().text()
    assert "Error" in log_text
    assert "stockmap.gui.state.job_runner, line" in log_text
    assert "PySide6 6." in log_text
    for private_text in ("AAX", "4321", prices_path.name, str(prices_path.parent)):
        assert private_text not in log_text


def test_uncaught_slot_and_thread_exceptions_are_reported_without_console(prices_path, tmp_path):
    messages_path = tmp_path / "messages.json"
    command = [sys.executable, "-c", UNCAUGHT_EXCEPTIONS_SCRIPT, prices_path, messages_path]
    subprocess.run(command, timeout=120, check=True)
    slot_message, thread_message = json.loads(messages_path.read_text())
    assert "(ZeroDivisionError)" in slot_message
    assert "(IndexError)" in thread_message
    log_text = error_log.read_log()
    assert "ZeroDivisionError" in log_text
    assert "IndexError" in log_text


def test_file_open_event_opens_map_and_ignores_launcher_script(
    driver, launch_window, qapp, prices_path, tmp_path
):
    map_path = tmp_path / "mine.stockmap"
    driver.save_map(map_path).window.close()
    second_driver = launch_window(prices_path).wait_until_idle()
    qapp.installEventFilter(MacFileOpenFilter(second_driver.window, OpenRequest()))
    qapp.sendEvent(qapp, QFileOpenEvent(str(tmp_path / "launcher.py")))
    assert not second_driver.state.jobs.is_busy("open")
    qapp.sendEvent(qapp, QFileOpenEvent(str(map_path)))
    assert second_driver.wait_until_idle().state.persistence.map_file.path == map_path.resolve()


def test_file_open_event_for_command_line_argument_keeps_its_options(
    driver, launch_window, qapp, tmp_path
):
    map_path = tmp_path / "mine.stockmap"
    driver.save_map(map_path).window.close()
    reopened = launch_window(map_path, settings={"seed": 7})
    qapp.installEventFilter(MacFileOpenFilter(reopened.window, OpenRequest((str(map_path),))))
    qapp.sendEvent(qapp, QFileOpenEvent(str(map_path)))
    assert reopened.wait_until_idle().workspace.settings.seed == 7
