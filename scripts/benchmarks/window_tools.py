"""Helpers for driving the main window from a script.

Importing this module starts Qt and points `STOCKMAP_HOME` at a temporary directory, so that a
script never reads or changes the user's settings.
"""

import gc
import os
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

from PySide6.QtCore import QEventLoop, Qt, QTimer

from stockmap.gui.app import open_window
from stockmap.gui.main_window import MainWindow
from stockmap.rendering.qt_startup import start_qt
from stockmap.services.open_request import OpenRequest

# Indices for `MainWindow.show_panel`.
STOCK_PANEL, PORTFOLIO_PANEL, SUGGESTIONS_PANEL, PLAN_PANEL, CLUSTERS_PANEL = range(5)
_MIN_TICK_COUNT = 3  # lets pending events run before `run_until` first tests its condition

_temporary_home = tempfile.TemporaryDirectory()  # deleted when the process exits
HOME_DIRECTORY = Path(_temporary_home.name)
os.environ["STOCKMAP_HOME"] = str(HOME_DIRECTORY)
application = start_qt(needs_display=True)
gc.freeze()  # matches the application's own start-up


def launch_window(*inputs: object, size: tuple[int, int] = (1500, 900)) -> MainWindow:
    """Open an offline window on `inputs` (paths or list names) and wait until it is idle."""
    window = open_window(application, OpenRequest(tuple(map(str, inputs)), offline=True))
    window.resize(*size)
    wait_until_idle(window)
    return window


def run_until(condition: Callable[[], object]) -> float:
    """Run the event loop until `condition` returns a true value.

    Returns:
        The longest stall in seconds: the largest gap between two ticks of a 1 ms timer.
    """
    event_loop = QEventLoop()
    timer = QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer)
    timestamps = [time.perf_counter()]

    def on_tick() -> None:
        timestamps.append(time.perf_counter())
        if len(timestamps) > _MIN_TICK_COUNT and condition():
            event_loop.quit()

    timer.timeout.connect(on_tick)
    timer.start()
    event_loop.exec()
    timer.stop()
    return max(end - start for start, end in pairwise(timestamps))


def wait_until_idle(window: MainWindow) -> float:
    """Wait until no job or animation is running, and return the longest stall in seconds."""
    return run_until(lambda: not (window.state.jobs.is_busy() or window.state.player.is_playing))


def run_for(seconds: float) -> None:
    """Run the event loop for `seconds`."""
    deadline = time.perf_counter() + seconds
    run_until(lambda: time.perf_counter() >= deadline)
