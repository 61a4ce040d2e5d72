"""The backtest window: a buy-and-hold backtest next to a walk-forward test of the plan."""

from collections.abc import Iterator
from functools import partial

import pandas as pd
from PySide6.QtWidgets import QScrollArea, QWidget

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.gui.state.app_state import AppState
from stockmap.gui.state.job_runner import GuiIdleEvent
from stockmap.gui.views.base import ToolWindow
from stockmap.gui.widgets.chart import ChartWidget
from stockmap.gui.widgets.factories import (
    create_combo_box,
    create_container,
    create_hbox,
    create_label,
    create_vbox,
)
from stockmap.gui.widgets.metric_grid import SelectableTextGrid, TextGrid
from stockmap.model.constraints import RebalanceConstraints
from stockmap.model.default_names import format_stored_name
from stockmap.model.messages.backtest_codes import BacktestCode
from stockmap.model.messages.journal_codes import JournalCode
from stockmap.portfolio.stress_test import PLAN_LABEL, StressTestResult
from stockmap.rebalancing import formatting
from stockmap.rebalancing.walk_forward import METHOD_LABELS, run_plan_walk_forward
from stockmap.rendering.chart_ticks import to_x_coordinates
from stockmap.rendering.portfolio_charts import (
    build_drawdown_chart,
    build_walk_forward_chart,
    get_drawdown_ranges,
)
from stockmap.rendering.scene import to_single_line
from stockmap.services.loading import value_current_portfolio
from stockmap.services.portfolio_service import PortfolioService
from stockmap.suggestions.walk_forward import WalkForwardResult
from stockmap.utils.errors import InputError
from stockmap.utils.formatting import (
    join_sentences,
)
from stockmap.utils.translation import tr

_MAX_PORTFOLIO_NAME_LENGTH = 40
# The time shown before a drawdown's peak and after its trough, as fractions of its duration.
_ZOOM_PADDING_FRACTIONS = 0.25, 0.75


class BacktestView(ToolWindow):
    """The historical performance of the portfolio, its plan and an optional second portfolio.

    The backtest on the left has look-ahead bias, because the plan was optimised on the same prices.
    The walk-forward test on the right evaluates the planning method out of sample.

    Attributes:
        stress_test: The displayed backtest, or None until it has been computed.
    """

    def __init__(self, parent: QWidget, state: AppState) -> None:
        super().__init__(parent, state, tr("Backtest and Stress Test"), (1140, 680))
        self.stress_test: StressTestResult | None = None

        self.comparison_combo = create_combo_box({}, lambda _name: self.invalidate())
        self.comparison_combo.setAccessibleName(tr("Compare with"))
        self.drawdown_chart = ChartWidget(state, tr("Drawdowns over the whole history"))
        self.drawdown_chart.setMinimumHeight(170)
        self.drawdown_chart.x_range_changed.connect(self._clear_selected_row)
        self.losses_table = SelectableTextGrid(
            tr(PLAN_LABEL), tr("Click a row to zoom the chart to it.")
        )
        self.losses_table.row_selected.connect(self._zoom_to_drawdown)
        self.notes_label = create_label(role="small")

        self.verdict_label = create_label(role="name")
        self._method_label = create_label(role="small")
        self.means_table = TextGrid(tr(METHOD_LABELS["plan"]))
        self._yearly_title_label = create_label(
            tr("Maximum drawdown in each year that followed"), "small"
        )
        self.yearly_chart = ChartWidget(state, tr("Maximum drawdown in each year"))
        self.yearly_chart.setFixedHeight(150)

        header_layout = create_hbox(
            create_label(tr("Backtest"), "title", wrap=False),
            None,
            self.comparison_combo,
        )
        backtest_layout = create_vbox(
            header_layout,
            self.message_label,
            self.drawdown_chart,
            self.losses_table,
            self.notes_label,
            spacing=8,
        )
        backtest_layout.setStretch(2, 1)
        walk_forward_layout = create_vbox(
            create_label(tr("Walk-forward test"), "title"),
            create_label(str(BacktestCode.HINDSIGHT_BIAS()), "muted"),
            self.verdict_label,
            self.means_table,
            self._yearly_title_label,
            self.yearly_chart,
            self._method_label,
            None,
            create_label(str(JournalCode.BACKTEST_CAVEAT()), "small"),
            margin=14,
            spacing=10,
        )
        walk_forward_card = create_container(walk_forward_layout, "card")
        walk_forward_card.setFixedWidth(400)
        scroll_area = QScrollArea(widgetResizable=True)
        page_layout = create_hbox(backtest_layout, walk_forward_card, margin=16, spacing=22)
        scroll_area.setWidget(create_container(page_layout, "page"))
        self.setLayout(create_vbox(scroll_area))
        self.invalidate_on(state.workspace.dataset_changed, state.workspace.edited)

    def refresh(self, dataset: ReturnsDataset) -> None:
        """Clear the results, and start both tests in the background."""
        service = self.state.workspace.service
        constraints = self.state.editor.constraints
        self._populate_comparison_combo(service)
        portfolios = service.document.portfolios.items
        indices_by_name = {portfolio.name: index for index, portfolio in enumerate(portfolios)}
        comparison_index = indices_by_name.get(self.comparison_combo.currentData())
        self._clear_results(tr("Running the backtest…"))
        self.state.jobs.submit(
            self.job_key,
            partial(_iter_test_results, service, constraints, comparison_index),
            self._on_result,
            self.show_error,
        )

    def show_error(self, error: InputError) -> None:
        """Show `error` in the section of the test that failed."""
        label = self.verdict_label if self.stress_test else self.message_label
        label.setText(str(error))

    def _populate_comparison_combo(self, service: PortfolioService) -> None:
        """List the other non-empty portfolios, keeping the selection if it is still available."""
        portfolios = service.document.portfolios
        combo = self.comparison_combo
        selected_name = combo.currentData()
        combo.clear()
        combo.addItem(tr("No other portfolio"))
        for index, portfolio in enumerate(portfolios.items):
            if portfolio.positions and index != portfolios.current_index:
                short_name = to_single_line(
                    format_stored_name(portfolio.name), _MAX_PORTFOLIO_NAME_LENGTH
                )
                combo.addItem(tr("Compare with {name}", name=short_name), portfolio.name)
        combo.setCurrentIndex(max(combo.findData(selected_name), 0))
        combo.setVisible(combo.count() > 1)

    def _clear_results(self, message: str) -> None:
        self.stress_test = None
        self.message_label.setText(message)
        for label in (self.notes_label, self.verdict_label, self._method_label):
            label.clear()
        for table in (self.losses_table, self.means_table):
            table.show_table(pd.DataFrame())
        for chart in (self.drawdown_chart, self.yearly_chart):
            chart.show_chart(None)
        self._yearly_title_label.hide()

    def _on_result(self, result: pd.DataFrame | StressTestResult | WalkForwardResult) -> None:
        if isinstance(result, pd.DataFrame):
            self.losses_table.show_table(result)
        elif isinstance(result, WalkForwardResult):
            self._show_walk_forward(result)
        else:
            self._show_stress_test(result)

    def _show_stress_test(self, result: StressTestResult) -> None:
        self.stress_test = result
        self.message_label.setText(formatting.format_backtest_caption(result))
        self.drawdown_chart.show_chart(partial(build_drawdown_chart, result))
        self.notes_label.setText(formatting.format_loss_notes(result))
        self.verdict_label.setText(tr("Repeating the plan at past dates…"))

    def _zoom_to_drawdown(self, row: int) -> None:
        """Zoom to the drawdown in `row` of the table. The last row covers the whole history."""
        if not self.stress_test:
            return
        dates = to_x_coordinates(self.stress_test.values.index)
        x_min, x_max = dates[0], dates[-1]
        if row < len(self.stress_test.drawdowns):
            peak, trough = get_drawdown_ranges(self.stress_test)[row]
            before, after = ((trough - peak) * fraction for fraction in _ZOOM_PADDING_FRACTIONS)
            x_min, x_max = max(peak - before, x_min), min(trough + after, x_max)
        self.drawdown_chart.zoom_to(x_min, x_max)
        self.losses_table.highlight_row(row)

    def _clear_selected_row(self) -> None:
        self.losses_table.highlight_row(None)

    def _show_walk_forward(self, result: WalkForwardResult) -> None:
        self.verdict_label.setText(tr("{sentence}.", sentence=result.verdict))
        self.means_table.show_table(formatting.format_mean_table(result))
        self._yearly_title_label.setVisible(len(result.results) > 1)
        self.yearly_chart.show_chart(partial(build_walk_forward_chart, result))
        self._method_label.setText(
            join_sentences([str(JournalCode.WALK_FORWARD_MEANS_CAPTION()), result.summary])
        )


def _iter_test_results(
    service: PortfolioService,
    constraints: RebalanceConstraints,
    comparison_index: int | None,
    _context: object,
) -> Iterator[object]:
    """Run the backtest and then the walk-forward test. Runs on a worker thread.

    Args:
        service: The service for the current document.
        constraints: The constraints of the plan to test.
        comparison_index: The index of a portfolio to include in the backtest, or None.

    Yields:
        The formatted table of losses, the `StressTestResult`, and then the progress and result of
        the walk-forward test, or an `InputError` if there is no plan. A `GuiIdleEvent` between the
        stages lets the window paint each one.
    """
    plan = None
    plan_error = None
    try:
        plan = service.create_plan(constraints)
    except InputError as error:
        plan_error = InputError(join_sentences([tr("There is no plan to check."), str(error)]))
    comparison_valuation = None
    if comparison_index is not None:
        comparison_valuation = value_current_portfolio(service.document, comparison_index)
    stress_test = service.run_stress_test(plan, comparison_valuation)
    loss_table = formatting.format_loss_table(stress_test)
    _ = stress_test.daily_drawdowns  # cached here, off the GUI thread

    yield GuiIdleEvent()
    yield loss_table
    yield GuiIdleEvent()
    yield stress_test
    yield GuiIdleEvent()
    if plan:
        yield from run_plan_walk_forward(plan)
    else:
        yield plan_error
