"""Drive the window with seeded random actions, and monitor its errors, threads and memory.

Requires a display. Exits with a nonzero status after an uncaught exception or a leaked thread.
"""

import argparse
import faulthandler
import gc
import sys
import threading
from pathlib import Path
from types import TracebackType

import psutil
from PySide6.QtWidgets import QApplication
from window_tools import HOME_DIRECTORY, launch_window, run_for, wait_until_idle

from stockmap.gui.main_window import MainWindow

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.factories.markets import write_market_files
from tests.gui.monkey import Monkey

REPORT_INTERVAL = 100  # actions
RESTART_PROBABILITY = 0.01  # per action
ACTION_DELAYS_S = [0, 0.01, 0.05, 0.3]


def install_exception_hook() -> list[BaseException]:
    """Return a list that collects uncaught exceptions, which are still printed."""
    errors: list[BaseException] = []

    def record_exception(
        error_type: type[BaseException], error: BaseException, traceback: TracebackType | None
    ) -> None:
        errors.append(error)
        sys.__excepthook__(error_type, error, traceback)

    sys.excepthook = record_exception
    return errors


def report_resource_usage(window: MainWindow, prices_path: Path, action_count: int) -> None:
    """Print a table row, after reopening `prices_path` so that the rows are comparable."""
    window.cancel_jobs()
    window.open_controller.open_inputs([str(prices_path)])
    wait_until_idle(window)
    gc.collect()
    memory_mb = psutil.Process().memory_info().rss / 1e6
    widget_count = len(QApplication.allWidgets())
    worker_count = threading.active_count() - 1
    print(f"{action_count:7}  {memory_mb:9.0f}  {widget_count:7}  {worker_count:7}")


def restart_window(window: MainWindow) -> MainWindow:
    """Close `window` without waiting for its jobs, and launch one that reopens the last map."""
    window.close()
    assert threading.active_count() == 1
    window.deleteLater()
    return launch_window()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "files", nargs="*", type=Path, help="price files to open, in addition to synthetic ones"
    )
    parser.add_argument("--actions", type=int, default=500, help="number of random actions")
    parser.add_argument("--seed", type=int, default=0, help="random seed")
    arguments = parser.parse_args()
    faulthandler.enable()
    errors = install_exception_hook()
    price_paths = [
        *arguments.files,
        write_market_files(HOME_DIRECTORY / "a", day_count=900),
        write_market_files(HOME_DIRECTORY / "b", stock_count=3),
    ]

    window = launch_window(price_paths[0])
    monkey = Monkey(window, price_paths, HOME_DIRECTORY, arguments.seed)
    print("actions  memory MB  widgets  workers")
    for action_count in range(1, arguments.actions + 1):
        monkey.perform_random_action()
        run_for(monkey.random.choice(ACTION_DELAYS_S))
        monkey.check_invariants()
        if action_count % REPORT_INTERVAL == 0:
            report_resource_usage(window, price_paths[0], action_count)
        if monkey.random.random() < RESTART_PROBABILITY:
            window = restart_window(window)
            monkey.window = window
            monkey.state = window.state
    window.close()
    leaked_thread_count = threading.active_count() - 1
    print(f"{len(errors)} errors, {leaked_thread_count} leaked threads")
    sys.exit(1 if errors or leaked_thread_count else 0)


if __name__ == "__main__":
    main()
