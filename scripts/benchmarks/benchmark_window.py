"""Benchmark the window: frame time against pyqtgraph, GUI thread stalls, and launch time.

Requires a display. DATA has the directories sp500, krx and us-wide, each with a prices.parquet.

pyqtgraph replays the frames that stockmap drew, with the same points, view range and labels. It is
given the result of stockmap's label placement, and draws no region shading, rings or badges.
"""

import argparse
import gc
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import mean, median

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QWidget
from timing import time_call
from window_tools import PLAN_PANEL, SUGGESTIONS_PANEL, launch_window, run_for, wait_until_idle

from stockmap.gui.main_window import MainWindow
from stockmap.rendering.projection import Projection
from stockmap.rendering.scene import Camera

FRAME_COUNT = 60
ROUND_COUNT = 3
INTERACTION_COUNT = 10
SEARCH_TEXT = "american e"  # one character per interaction
LAUNCH_COUNT = 7
# Launches the application and exits as soon as the map has been painted once.
FIRST_FRAME_SCRIPT = """
import os
from stockmap import cli
from stockmap.rendering.map_painter import MapPainter
original_paint = MapPainter.paint

def paint_and_exit(*arguments):
    original_paint(*arguments)
    os._exit(0)

MapPainter.paint = paint_and_exit
cli.main([])
"""

type LabelKey = int | str  # a stock's row or a region's name


@dataclass(frozen=True)
class Frame:
    """The contents of one stockmap frame, in map coordinates."""

    points: np.ndarray  # shape (n_stocks, 2)
    view_range: QRectF
    labels: dict[LabelKey, tuple[str, QPointF]]  # text and position


def capture_frame(window: MainWindow) -> Frame:
    """Record what the canvas drew last."""
    canvas = window.canvas
    view_state = window.state.view_state
    scene = view_state.build_scene()
    size = canvas.width(), canvas.height()
    projection = Projection(scene, view_state.options.camera, size)

    def to_map_point(x: float, y: float) -> QPointF:
        return QPointF(*((x, y) - projection.origin) / projection.scale)

    labels: dict[LabelKey, tuple[str, QPointF]] = {}
    for box in canvas.map_painter.label_boxes:
        labels[box.row] = scene.labels[box.row], to_map_point(box.x, box.y)
    for name, rectangle in canvas.map_painter.region_labeller.rects_by_name.items():
        labels[name] = name, to_map_point(rectangle.x(), rectangle.y())
    return Frame(scene.points.copy(), QRectF(to_map_point(0, 0), to_map_point(*size)), labels)


class PeerPlot(pg.PlotWidget):
    """A pyqtgraph scatter plot that replays captured frames."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__()
        self.resize(window.canvas.size())
        self.disableAutoRange()
        self.invertY()
        self.hideAxis("left")
        self.hideAxis("bottom")
        colour_mapping = window.state.view_state.build_scene().colour_mapping
        brushes = np.array([pg.mkBrush(entry.colour) for entry in colour_mapping.entries])
        self._brushes = brushes[colour_mapping.entry_indices]
        self._scatter = pg.ScatterPlotItem(size=7, pen=None)
        self.addItem(self._scatter, ignoreBounds=True)
        self._text_items: dict[LabelKey, pg.TextItem] = {}
        self._visible_keys: set[LabelKey] = set()
        self._points = np.empty((0, 2))

    def create_text_items(self, frames: list[Frame]) -> None:
        """Create a hidden item for each label of `frames`, so that creating it is not timed."""
        for frame in frames:
            for key, (text, _) in frame.labels.items():
                if key not in self._text_items:
                    self._text_items[key] = pg.TextItem(text)
                    self.addItem(self._text_items[key], ignoreBounds=True)
                    self._text_items[key].hide()

    def show_frame(self, frame: Frame) -> None:
        """Show `frame`, updating only what differs from the previous one."""
        if not np.array_equal(frame.points, self._points):
            self._points = frame.points
            self._scatter.setData(pos=frame.points, brush=self._brushes)
        self.setRange(frame.view_range, padding=0)
        for key in self._visible_keys ^ frame.labels.keys():
            self._text_items[key].setVisible(key in frame.labels)
        self._visible_keys = set(frame.labels)
        for key, (_, position) in frame.labels.items():
            self._text_items[key].setPos(position)


def time_frame(widget: QWidget, update: Callable[[], object]) -> float:
    """Return the seconds that `update` and a synchronous repaint of `widget` take."""
    start = time.perf_counter()
    update()
    widget.repaint()
    return time.perf_counter() - start


def time_round(
    window: MainWindow, plot: PeerPlot, update_view: Callable[[int], object]
) -> tuple[float, float, float]:
    """Draw `FRAME_COUNT` frames in stockmap, and then the same frames in pyqtgraph.

    `update_view` is called with each frame's index before that frame is painted.

    Returns:
        The mean seconds per frame of stockmap and of pyqtgraph, and the mean label count. A
        median would hide the frames that place labels.
    """
    window.raise_()
    run_for(0.3)
    stockmap_times, frames = [], []
    for frame_index in range(FRAME_COUNT):
        stockmap_times.append(time_frame(window.canvas, partial(update_view, frame_index)))
        frames.append(capture_frame(window))
    window.state.player.seek(window.state.player.step_count)
    plot.create_text_items(frames)
    plot.show()
    run_for(0.3)
    peer_times = [time_frame(plot.viewport(), partial(plot.show_frame, frame)) for frame in frames]
    plot.hide()
    return mean(stockmap_times), mean(peer_times), mean(len(frame.labels) for frame in frames)


def add_portfolio_overlays(window: MainWindow) -> None:
    """Add ten holdings and a plan for them, so that every layer of the map is drawn."""
    state = window.state
    rows = state.view_state.build_scene().priority_order[:10]
    state.editor.add_holdings(state.workspace.dataset.tickers[rows].tolist())
    state.editor.set_constraints(replace(state.editor.constraints, max_sell_fraction=0.2))
    window.show_panel(PLAN_PANEL)
    wait_until_idle(window)


def compare_frame_times(window: MainWindow) -> float:
    """Print a table row for each kind of motion, and return stockmap's longest frame time."""
    view_state = window.state.view_state
    player = window.state.player
    plot = PeerPlot(window)
    stock_count = len(view_state.build_scene().points)
    view_updates = {
        "animating": lambda index: player.seek(player.step_count * (0.75 + index / 240)),
        "panning": lambda index: view_state.set_options(camera=Camera(x=index / 300)),
        "zooming": lambda index: view_state.set_options(camera=Camera(zoom=1.01**index)),
    }
    longest_frame_time = 0.0
    for motion, update_view in view_updates.items():
        rounds = [time_round(window, plot, update_view) for _ in range(ROUND_COUNT)]
        stockmap_time, peer_time, label_count = map(median, zip(*rounds, strict=True))
        longest_frame_time = max(longest_frame_time, stockmap_time)
        print(
            f"| {stock_count:,} | {motion} | {label_count:.0f} | {1e3 * stockmap_time:.1f} | "
            f"{1e3 * peer_time:.1f} | {peer_time / stockmap_time:.1f}x |"
        )
    window.canvas.reset_camera()
    return longest_frame_time


def measure_stalls(window: MainWindow, frame_time: float) -> None:
    """Print the stalls that each interaction causes, also as multiples of `frame_time` seconds."""
    canvas = window.canvas
    state = window.state
    search_box = window.toolbar.search_box
    pixel_positions = canvas.compute_pixel_positions(state.view_state.build_scene())[::700]
    points = [QPointF(x, y).toPoint() for x, y in pixel_positions]

    def click_point(index: int) -> None:
        QTest.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=points[index])

    def toggle_objective(index: int) -> None:
        window.show_panel(SUGGESTIONS_PANEL)
        objective = "similarity" if index % 2 == 0 else "volatility"
        state.workspace.update_suggestion_options(objective=objective)

    interactions: dict[str, Callable[[int], object]] = {
        "click": click_point,
        "hover": lambda index: QTest.mouseMove(canvas, points[index]),
        "search": lambda index: QTest.keyClicks(search_box, SEARCH_TEXT[index]),
        "suggest": toggle_objective,
    }
    print("\n| Action | Median stall, ms | Worst, ms | Worst, in frames |\n|---|---|---|---|")
    for label, interaction in interactions.items():
        stalls = []
        for index in range(INTERACTION_COUNT):
            run_for(0.5)
            handler_time = time_call(partial(interaction, index))
            stalls.append(max(handler_time, wait_until_idle(window)))
        print(
            f"| {label} | {1e3 * median(stalls):.0f} | {1e3 * max(stalls):.0f} | "
            f"{max(stalls) / frame_time:.1f} |"
        )


def time_script(source: str) -> float:
    """Return the seconds that a new interpreter takes to run `source` with empty settings."""
    with tempfile.TemporaryDirectory() as home_directory:
        command = [sys.executable, "-c", source]
        environment = os.environ | {"STOCKMAP_HOME": home_directory}
        return time_call(partial(subprocess.run, command, env=environment, check=True))


def measure_launch_time() -> None:
    """Print the time to the first frame, against the time to import pyqtgraph and pandas."""
    durations = [
        (time_script(FIRST_FRAME_SCRIPT), time_script("import pyqtgraph, pandas"))
        for _ in range(1 + LAUNCH_COUNT)  # the first pair is a warm-up
    ]
    launch_time, import_time = map(median, zip(*durations[1:], strict=True))
    print(
        f"\nLaunch to first frame {launch_time:.2f} s; importing pyqtgraph and pandas "
        f"{import_time:.2f} s; ratio {launch_time / import_time:.2f}x"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data_directory", metavar="DATA", type=Path, help="directory of datasets")
    parser.add_argument(
        "--datasets",
        nargs="+",
        default=["sp500", "krx", "us-wide"],
        help="datasets in DATA; stalls are measured on us-wide only (default: %(default)s)",
    )
    parser.add_argument("--frames-only", action="store_true", help="skip stalls and launch time")
    arguments = parser.parse_args()
    print("| Stocks | Motion | Labels | stockmap, ms | pyqtgraph, ms | Ratio |")
    print("|---|---|---|---|---|---|")
    for dataset_name in arguments.datasets:
        window = launch_window(arguments.data_directory / dataset_name / "prices.parquet")
        add_portfolio_overlays(window)
        frame_time = compare_frame_times(window)
        if dataset_name == "us-wide" and not arguments.frames_only:
            gc.collect()  # so that collecting pyqtgraph's items does not count as a stall
            measure_stalls(window, frame_time)
        window.close()
    if not arguments.frames_only:
        measure_launch_time()


if __name__ == "__main__":
    main()
