"""Run every feature of the window in sequence, and measure how long the GUI thread stalls.

Requires a display. Each run uses a new process, so that every step includes its first-use costs.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median

import pandas as pd
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDialog, QWidget
from window_tools import HOME_DIRECTORY, launch_window, run_for, run_until

from stockmap.gui.dialogs.import_review import ImportReviewDialog
from stockmap.gui.main_window import MainWindow
from stockmap.gui.views.backtest import BacktestView
from stockmap.gui.views.dendrogram import DendrogramView
from stockmap.gui.views.pair import PairView
from stockmap.gui.views.tables import ExclusionsView, SectorOutliersView
from stockmap.gui.widgets.chart import ChartWidget

STALL_LIMIT_MS = 50  # three frames at 60 Hz
SETTLE_TIME_S = 0.3  # measured after a step's jobs finish, since the map may still be repainted
PAN_INTERVAL_MS = 16
DRAG_DISTANCE_PX = 40
KEEP_OPEN_PROPERTY = "keep_open"
IMAGE_SIZE = (2400, 1600)

type Step = tuple[str, Callable[[], object]]


def iter_chart_steps(name: str, chart: ChartWidget) -> Iterator[Step]:
    """Yield the steps that hover over, zoom, drag and double-click the visible `chart`."""
    handle = chart.window().windowHandle()
    centre = chart.mapTo(chart.window(), chart.rect().center())
    left_button, no_modifier = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    drag_end = centre + QPoint(DRAG_DISTANCE_PX, 0)
    yield f"{name}: hover", partial(QTest.mouseMove, handle, centre)
    yield f"{name}: wheel", partial(QTest.wheelEvent, handle, QPointF(centre), QPoint(0, 120))
    yield f"{name}: press", partial(QTest.mousePress, handle, left_button, no_modifier, centre)
    yield f"{name}: drag", partial(QTest.mouseMove, handle, drag_end)
    yield (
        f"{name}: release",
        partial(QTest.mouseRelease, handle, left_button, no_modifier, drag_end),
    )
    yield (
        f"{name}: double-click",
        partial(QTest.mouseDClick, handle, left_button, no_modifier, centre),
    )


def keep_open(dialog: QWidget, steps: Iterable[Step]) -> Iterator[Step]:
    """Yield `steps`, during which `close_dialogs` leaves `dialog` open."""
    dialog.setProperty(KEEP_OPEN_PROPERTY, True)
    yield from steps
    dialog.setProperty(KEEP_OPEN_PROPERTY, False)


def iter_view_steps(window: MainWindow) -> Iterator[Step]:
    """Yield the steps that reopen the windows of the longest time charts, and operate them."""
    pair_view = window.findChild(PairView)
    yield from keep_open(pair_view, [("reopen the pair", pair_view.show_and_raise)])
    yield from keep_open(pair_view, iter_chart_steps("pair chart", pair_view.price_chart.plot))
    backtest_view = window.findChild(BacktestView)
    yield from keep_open(backtest_view, [("reopen the backtest", backtest_view.show_and_raise)])
    select_crash = partial(backtest_view.losses_table.row_selected.emit, 0)
    chart_steps = iter_chart_steps("drawdown chart", backtest_view.drawdown_chart)
    yield from keep_open(backtest_view, [*chart_steps, ("zoom to a crash", select_crash)])
    yield "close the backtest", backtest_view.close


def iter_steps(window: MainWindow, prices_path: Path) -> Iterator[Step]:
    """Yield the label and action of each step.

    Run each action before advancing the iterator: later steps are built from the window's state.
    """
    state = window.state
    view_state = state.view_state
    canvas = window.canvas
    save_controller = window.save_controller

    def iter_actions(*action_ids: str) -> Iterator[Step]:
        return ((action_id, window.action_registry[action_id].trigger) for action_id in action_ids)

    def open_file(path: Path) -> None:
        window.open_controller.open_inputs([str(path)])

    prices_csv_path = HOME_DIRECTORY / "prices.csv"
    pd.read_parquet(prices_path).to_csv(prices_csv_path, float_format="%.6g")
    yield "open prices", partial(open_file, prices_path)
    yield "open prices as CSV", partial(open_file, prices_csv_path)
    yield "open prices again", partial(open_file, prices_path)

    scene = view_state.build_scene()
    tickers = state.workspace.dataset.tickers
    pixel_positions = canvas.compute_pixel_positions(scene)[:: len(tickers) // 3]
    points = [QPointF(x, y).toPoint() for x, y in pixel_positions]
    yield "hover", partial(QTest.mouseMove, canvas, points[0])
    yield "click", partial(QTest.mouseClick, canvas, Qt.MouseButton.LeftButton, pos=points[1])
    yield "search", partial(QTest.keyClicks, window.toolbar.search_box, "a")
    yield "cancel the search", partial(QTest.keyClick, window, Qt.Key.Key_Escape)
    yield "select a region", partial(view_state.select_region, view_state.regions[0].name)

    holdings_path = HOME_DIRECTORY / "holdings.csv"
    holdings = pd.DataFrame({"Symbol": tickers[scene.priority_order[:10]], "Quantity": 100})
    holdings.to_csv(holdings_path, index=False)
    yield "read ten holdings", partial(open_file, holdings_path)
    yield "accept the import", window.findChild(ImportReviewDialog).accept
    yield "select a stock", partial(view_state.select_ticker, tickers[scene.priority_order[10]])
    yield from iter_actions(
        "view.zoom_in",
        "view.fit",
        "stock.compare",
        "stock.edit_metadata",
        "stock.toggle_holding",
        "edit.undo",
        "view.panel.suggestions",
    )
    yield "show exclusions", partial(window.show_view, ExclusionsView)
    yield from iter_actions("portfolio.walk_forward", "view.panel.plan")
    yield "move the sell slider", partial(window.plan_panel.sliders.sliders["sell"].setValue, 30)
    curves = window.plan_panel.curves
    yield "toggle the risk curve", curves.toggle_buttons["risk"].click
    if not curves.isVisible():  # A tall window showed it from the start.
        yield "show the risk curve", curves.toggle_buttons["risk"].click
    yield from iter_chart_steps("risk curve", curves.chart_widget)
    yield from iter_actions("portfolio.constraints", "portfolio.tax", "portfolio.backtest")
    yield from iter_view_steps(window)

    report_path = HOME_DIRECTORY / "report.pdf"
    yield "export the report", partial(save_controller.export_report, report_path, "a4")
    for extension in ("png", "svg"):
        image_path = HOME_DIRECTORY / f"map.{extension}"
        yield f"export {extension}", partial(save_controller.export_image, image_path, IMAGE_SIZE)
    for table_name in ("orders", "positions", "similarities", "suggestions", "data report"):
        table_path = HOME_DIRECTORY / f"{table_name}.csv"
        yield f"export {table_name}", partial(save_controller.export_table, table_name, table_path)
    yield "apply the orders", window.plan_panel.apply_orders_button.click

    map_path = HOME_DIRECTORY / "map.stockmap"
    yield "save", partial(state.persistence.save_map, map_path)
    yield "reopen", partial(open_file, map_path)
    yield from iter_actions("view.panel.clusters", "view.colour.cluster")
    yield "show sector outliers", partial(window.show_view, SectorOutliersView)
    yield "show the dendrogram", partial(window.show_view, DendrogramView)
    yield from iter_actions(
        "view.panel.stock",
        "view.colour.industry",
        "view.colour.volatility",
        "view.colour.fidelity",
        "view.colour.similarity",
        "view.colour.portfolio",
        "view.colour.sector",
        "view.labels.names",
        "view.labels.tickers",
        "view.theme.dark",
        "view.theme.light",
        "view.data_report",
        "help.tsne_tutorial",
        "help.guide",
        "stock.remove",
        "map.period.years.1",
        "map.frequency.weekly",
        "map.remove_market",
        "map.falling_days",
        "map.layout.pca",
        "map.layout.lda",
        "map.layout.tsne",
        "map.restart_layout",
        "map.compare_layouts",
        "view.timeline",
    )
    yield "timeline step", partial(state.timeline.seek, 3)
    yield from iter_chart_steps("timeline", window.timeline_panel.slider.chart_widget)


def measure_stall(window: MainWindow, action: Callable[[], object]) -> float:
    """Run `action`, and return the longest stall in seconds until the window has settled."""
    state = window.state
    last_busy_time = time.perf_counter()

    def is_settled() -> bool:
        nonlocal last_busy_time
        if state.jobs.is_busy() or state.player.is_playing:
            last_busy_time = time.perf_counter()
        return time.perf_counter() > last_busy_time + SETTLE_TIME_S

    # Called from the event loop, so that the action and its repaint count as one stall.
    QTimer.singleShot(2, window, action)
    return run_until(is_settled)


def start_panning(window: MainWindow) -> None:
    """Pan the map on every frame while a job runs, to simulate a user who does not wait."""
    keys = cycle([Qt.Key.Key_Left, Qt.Key.Key_Right])

    def send_arrow_key() -> None:
        if window.state.jobs.is_busy():
            event = QKeyEvent(QEvent.Type.KeyPress, next(keys), Qt.KeyboardModifier.NoModifier)
            window.canvas.keyPressEvent(event)

    timer = QTimer(window, interval=PAN_INTERVAL_MS)
    timer.timeout.connect(send_arrow_key)
    timer.start()


def close_dialogs(window: MainWindow) -> None:
    """Close every dialog except the import review, which a later step accepts."""
    for dialog in window.findChildren(QDialog):
        if not (isinstance(dialog, ImportReviewDialog) or dialog.property(KEEP_OPEN_PROPERTY)):
            dialog.close()


def run_steps(prices_path: Path, with_panning: bool) -> dict[str, float]:
    """Run all steps in a new window, and return each one's longest stall in milliseconds."""
    window = launch_window()
    if with_panning:
        start_panning(window)
    run_for(SETTLE_TIME_S)
    stalls = {}
    for label, action in iter_steps(window, prices_path):
        stalls[label] = 1e3 * measure_stall(window, action)
        measure_stall(window, partial(close_dialogs, window))  # only to wait; not reported
    window.close()
    return stalls


def print_summary(runs: list[dict[str, float]]) -> None:
    """Print a Markdown table of the steps, longest median stall first."""
    stalls_by_step = {label: [run[label] for run in runs] for label in runs[0]}
    print("| Step | Median stall, ms | Worst, ms |\n|---|--:|--:|")
    for label, stalls in sorted(stalls_by_step.items(), key=lambda item: -median(item[1])):
        print(f"| {label} | {median(stalls):.0f} | {max(stalls):.0f} |")
    all_stalls = [stall for stalls in stalls_by_step.values() for stall in stalls]
    over_limit_count = sum(stall > STALL_LIMIT_MS for stall in all_stalls)
    print(f"\nOver {STALL_LIMIT_MS} ms: {over_limit_count} of {len(all_stalls)}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prices_path", type=Path, help="a Parquet file of prices")
    parser.add_argument("--tours", type=int, default=5, help="number of runs through all steps")
    parser.add_argument("--panning", action="store_true", help="pan the map while jobs run")
    parser.add_argument("--raw", action="store_true", help="run once and print the stalls as JSON")
    arguments = parser.parse_args()
    if arguments.raw:
        print(json.dumps(run_steps(arguments.prices_path, arguments.panning)))
        return
    command = [sys.executable, *sys.argv, "--raw"]
    print_summary([json.loads(subprocess.check_output(command)) for _ in range(arguments.tours)])


if __name__ == "__main__":
    main()
