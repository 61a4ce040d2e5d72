"""The t-SNE tutorial window: the algorithm's intermediate arrays for about ten stocks."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QGridLayout, QSlider, QWidget

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.gui.state.app_state import AppState
from stockmap.gui.state.view_state import ViewState
from stockmap.gui.views.base import ToolWindow
from stockmap.gui.widgets.chart import SeriesChart
from stockmap.gui.widgets.dataframe_table import FrameTable
from stockmap.gui.widgets.factories import (
    create_container,
    create_hbox,
    create_label,
    create_vbox,
    with_properties,
)
from stockmap.gui.widgets.heat_map import BarMatrix, HeatMap
from stockmap.mapping.tutorial import TsneTutorial, build_tutorial, select_tutorial_tickers
from stockmap.rendering.colour_mapping import ColourMapping, LegendEntry
from stockmap.rendering.map_painter import MapPainter
from stockmap.rendering.scene import Camera, Scene, build_labels, normalize_coordinates
from stockmap.tsne import clamp_perplexity
from stockmap.utils.formatting import (
    format_date,
    format_number,
    join_sentences,
)
from stockmap.utils.translation import tr, tr_noop

# The title and the description of each stage, in display order.
STAGE_TEXTS = {
    "returns": (tr_noop("Returns"), tr_noop("The last 60 days, a bar up or down for each.")),
    "similarities": (tr_noop("Similarities"), tr_noop("The cosine of each pair's log returns.")),
    "p": (
        tr_noop("Who should be near (P)"),
        tr_noop("Each stock's pull, shared among its nearest."),
    ),
    "layout": (tr_noop("The layout"), tr_noop("Moved step by step to make Q match P.")),
    "distances": (tr_noop("Distances"), tr_noop("Between those dots. The nearest are bluest.")),
    "q": (tr_noop("Who is near (Q)"), tr_noop("The same shares, read from the distances.")),
}
RECENT_DAY_COUNT = 60
_GRID_COLUMN_COUNT = 3
_SLIDER_STEPS_PER_PERPLEXITY = 10
# The return that has a bar of full height, in standard deviations.
_FULL_BAR_STD_COUNT = 2.5


class TsneTutorialView(ToolWindow):
    """A grid of the stages of t-SNE, with sliders for the perplexity and the optimisation step.

    The arrays come from the same engine as the map. Hovering over a matrix cell highlights that
    pair of stocks in every stage.

    Attributes:
        tutorial: The displayed arrays, or None until they have been computed.
        matrix_widgets: The widget for each key of `STAGE_TEXTS` except "layout".
    """

    def __init__(self, parent: QWidget, state: AppState) -> None:
        super().__init__(parent, state, tr("How This Map Is Made"), (1320, 760))
        self.tutorial: TsneTutorial | None = None
        self._tickers: list[str] = []

        self.matrix_widgets: dict[str, HeatMap] = {}
        for stage, (title, _) in STAGE_TEXTS.items():
            if stage == "returns":
                self.matrix_widgets[stage] = BarMatrix(state.view_state, tr(title))
            elif stage != "layout":
                self.matrix_widgets[stage] = HeatMap(state.view_state, tr(title))
        self.layout_preview = _LayoutPreview(state.view_state)
        stage_grid = self._create_stage_grid()
        for matrix_widget in self.matrix_widgets.values():
            matrix_widget.cell_hovered.connect(self._highlight_pair)

        self.perplexity_slider = with_properties(
            QSlider(Qt.Orientation.Horizontal), minimum=10, maximum=30, value=30, pageStep=5
        )
        self.perplexity_slider.valueChanged.connect(self._start_tutorial_job)
        self.step_slider = with_properties(QSlider(Qt.Orientation.Horizontal), maximum=0)
        self.step_slider.valueChanged.connect(self._show_step)
        self._perplexity_label = create_label(wrap=False)
        self._perplexity_label.setMinimumWidth(220)
        self.step_label = create_label(wrap=False)
        self.step_label.setMinimumWidth(250)

        self.divergence_chart = SeriesChart(
            state,
            tr("Mismatch of P and Q (KL divergence) by step"),
            ".3f",
            tr("Step"),
            use_text_colour=True,
        )
        self.divergence_chart.setFixedHeight(170)
        self.returns_table = FrameTable(tr("Daily returns"), stretch_columns=())
        sidebar = create_container(
            create_vbox(
                create_label(tr("Daily returns, %"), "name"),
                self.returns_table,
                self.divergence_chart,
            )
        )
        sidebar.setFixedWidth(400)

        self.set_content(
            create_hbox(stage_grid, sidebar, spacing=16),
            create_hbox(
                self._perplexity_label,
                self.perplexity_slider,
                self.step_label,
                self.step_slider,
                spacing=12,
            ),
        )
        self.layout().setStretch(1, 1)  # type: ignore[union-attr]
        self.invalidate_on(
            state.workspace.embedding_ready,
            state.workspace.neighbours_ready,
            state.view_state.selection_changed,
            state.view_state.theme_changed,
        )

    def _create_stage_grid(self) -> QGridLayout:
        grid = QGridLayout()
        grid.setSpacing(12)
        for index, (stage, (title, description)) in enumerate(STAGE_TEXTS.items()):
            stage_layout = create_vbox(
                create_label(f"{index + 1}  {tr(title)}", "name"),
                create_label(tr(description), "small"),
                self.matrix_widgets.get(stage, self.layout_preview),
                spacing=2,
            )
            stage_layout.setStretch(2, 1)
            row, column = divmod(index, _GRID_COLUMN_COUNT)
            grid.addLayout(stage_layout, row, column)
            grid.setColumnStretch(column, 1)
            grid.setRowStretch(row, 1)
        return grid

    def refresh(self, dataset: ReturnsDataset) -> None:
        """Choose the stocks, starting from the selection or the holdings, and run t-SNE on them."""
        embedding = self.state.workspace.request_neighbours()
        if embedding is None:
            return
        selected_ticker = self.state.view_state.options.selected
        holding_tickers = self.state.workspace.valuation.tickers
        seed_tickers = [selected_ticker] if selected_ticker else holding_tickers
        self._tickers = select_tutorial_tickers(embedding, seed_tickers)
        stock_count = len(self._tickers)
        if selected_ticker:
            template = tr_noop("The same engine, run on {count} stocks, starting from {ticker}.")
        elif holding_tickers:
            template = tr_noop(
                "The same engine, run on {count} stocks, starting from the portfolio."
            )
        else:
            template = tr_noop(
                "The same engine, run on {count} stocks from a few groups on the map."
            )
        instructions = tr(
            "In every panel, blue means together and red opposite. "
            "Point at a square to follow that pair."
        )
        self.message_label.setText(
            join_sentences([tr(template, count=stock_count, ticker=selected_ticker), instructions])
        )
        max_perplexity = clamp_perplexity(stock_count, 100)
        with QSignalBlocker(self.perplexity_slider):
            self.perplexity_slider.setMaximum(int(_SLIDER_STEPS_PER_PERPLEXITY * max_perplexity))
        self._start_tutorial_job()

    def _start_tutorial_job(self) -> None:
        dataset = self.state.workspace.dataset
        if dataset and self._tickers:
            perplexity = self.perplexity_slider.value() / _SLIDER_STEPS_PER_PERPLEXITY
            run_tsne = partial(build_tutorial, dataset, self._tickers, perplexity)
            self.state.jobs.submit_call(self.job_key, run_tsne, self._on_result, self.show_error)

    def _on_result(self, tutorial: TsneTutorial) -> None:
        was_at_last_step = self.step_slider.value() == self.step_slider.maximum()
        self.tutorial = tutorial
        self._perplexity_label.setText(
            tr(
                "Neighbours that count (perplexity): {perplexity:.1f}",
                perplexity=tutorial.perplexity,
            )
        )
        labels = build_labels(tutorial.dataset, "auto")
        self._show_returns(tutorial.dataset, labels)
        self.matrix_widgets["similarities"].show_matrix(tutorial.similarities, labels)
        self.matrix_widgets["p"].show_matrix(
            tutorial.p, labels, None, tutorial.p / tutorial.p.max(), ".1%"
        )
        steps = [frame.step for frame in tutorial.frames]
        self.divergence_chart.show_series(
            {tr("KL divergence"): pd.Series(tutorial.kl_divergences, index=steps)}
        )

        with QSignalBlocker(self.step_slider):
            self.step_slider.setMaximum(len(tutorial.frames) - 1)
            if was_at_last_step:
                self.step_slider.setValue(self.step_slider.maximum())
        self._show_step()

    def _show_returns(self, dataset: ReturnsDataset, labels: list[str]) -> None:
        """Show the recent log returns as bars, and all simple returns in a table, newest first."""
        returns = dataset.returns
        date_labels = [format_date(day) for day in returns.dates[-RECENT_DAY_COUNT:]]
        recent_returns = returns.daily[:, -RECENT_DAY_COUNT:]
        full_bar_return = _FULL_BAR_STD_COUNT * float(np.nanstd(recent_returns))
        bar_heights = recent_returns / (full_bar_return or 1)
        self.matrix_widgets["returns"].show_matrix(
            recent_returns, labels, date_labels, bar_heights, "+.1%"
        )

        table = pd.DataFrame(100 * np.expm1(returns.daily.T), columns=dataset.tickers)
        table.insert(0, tr("Date"), returns.dates, allow_duplicates=True)
        formatters: dict[str, Callable[[Any], str]] = dict.fromkeys(
            dataset.tickers, partial(format_number, format_spec="+.1f")
        )
        self.returns_table.show_frame(table[::-1], {tr("Date"): format_date} | formatters)

    def _show_step(self) -> None:
        """Update the stages that depend on the optimisation step."""
        tutorial = self.tutorial
        if not tutorial:
            return
        frame_index = self.step_slider.value()
        frame = tutorial.frames[frame_index]
        labels = build_labels(tutorial.dataset, "auto")

        distances = np.linalg.norm(frame.positions[:, None] - frame.positions, axis=2)
        proximities = (1 - distances / (distances.max() or 1)) ** 2
        self.matrix_widgets["distances"].show_matrix(distances, labels, None, proximities, ".3g")
        # Q uses the colour scale of P, so that the two can be compared.
        q = tutorial.q[frame_index]
        self.matrix_widgets["q"].show_matrix(q, labels, None, q / tutorial.p.max(), ".1%")

        self.layout_preview.show_layout(tutorial.dataset, frame.positions)
        self.divergence_chart.set_cursor_line(frame.step)
        kl_divergence = tutorial.kl_divergences[frame_index]
        self.step_label.setText(
            tr(
                "Step {step:,} of {total:,}, KL divergence {divergence:.3f}",
                step=frame.step,
                total=frame.steps,
                divergence=kl_divergence,
            )
        )

    def _highlight_pair(self, pair: tuple[int, int] | None) -> None:
        for matrix_widget in self.matrix_widgets.values():
            matrix_widget.highlight_pair(pair)
        self.layout_preview.highlight_pair(pair)


class _LayoutPreview(QWidget):
    """A small, non-interactive map of the tutorial's stocks."""

    def __init__(self, view_state: ViewState) -> None:
        super().__init__()
        self._view_state = view_state
        self._map_painter = MapPainter(on_screen=True)
        self.scene: Scene | None = None

    def show_layout(self, dataset: ReturnsDataset, coordinates: np.ndarray) -> None:
        """Show the stocks of `dataset` at `coordinates`, which has shape (n_stocks, 2)."""
        stock_count = len(coordinates)
        # The markers are grey, because blue and red encode values in the other stages.
        grey_entry = LegendEntry("", self._view_state.theme.muted, stock_count)
        colour_mapping = ColourMapping("", [grey_entry], np.zeros(stock_count, int))
        self.scene = Scene(
            normalize_coordinates(coordinates),
            build_labels(dataset, "auto"),
            np.arange(stock_count),
            colour_mapping,
            np.ones(stock_count, bool),
        )
        self.update()

    def highlight_pair(self, pair: tuple[int, int] | None) -> None:
        """Highlight the stocks at the two row indices in `pair`, or none if it is None."""
        if self.scene:
            self.scene = replace(
                self.scene,
                selected_row=pair[0] if pair else None,
                neighbour_rows=[pair[1]] if pair else [],
            )
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = self._view_state.theme
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.canvas))
            if self.scene:
                size = (self.width(), self.height())
                self._map_painter.paint(painter, self.scene, Camera(), size, theme)
