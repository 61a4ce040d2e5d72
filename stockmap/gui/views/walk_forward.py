"""The window for the walk-forward test of the suggestions."""

from functools import partial

from PySide6.QtWidgets import QWidget

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.gui.state.app_state import AppState
from stockmap.gui.views.base import ToolWindow
from stockmap.gui.widgets.chart import SeriesChart
from stockmap.gui.widgets.factories import create_label
from stockmap.suggestions.walk_forward import WalkForwardResult, run_walk_forward
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr, tr_noop

METHOD_LABELS = {
    "picks": tr_noop("Picks"),
    "random": tr_noop("Random"),
    "sectors": tr_noop("One per sector"),
}


class WalkForwardView(ToolWindow):
    """The out-of-sample risk of suggestions made at past dates, compared with baseline methods.

    Attributes:
        charts: The chart for each metric, "similarity" and "volatility".
    """

    def __init__(self, parent: QWidget, state: AppState) -> None:
        super().__init__(parent, state, tr("Walk-Forward Test"), (820, 600))
        create_chart = partial(SeriesChart, state, margins=(44, 0))
        self.charts = {
            "similarity": create_chart(
                tr("Mean similarity over the next year (lower is better)"), ".2f"
            ),
            "volatility": create_chart(
                tr("Volatility over the next year (lower is better)"), ".1%"
            ),
        }
        self.charts["similarity"].link_x_axis(self.charts["volatility"])
        self.verdict_label = create_label(role="title")
        self._is_running = False
        self.set_content(*self.charts.values(), heading=self.verdict_label)
        self.invalidate_on(state.workspace.dataset_changed, state.workspace.edited)
        state.jobs.changed.connect(self._show_progress)

    def refresh(self, dataset: ReturnsDataset) -> None:
        """Clear the results, and start the test in the background."""
        options = self.state.workspace.document.suggestion_options
        valuation = self.state.workspace.service.pick_valuation
        self._is_running = True
        self.verdict_label.clear()
        self.message_label.setText(tr("Repeating the choice at past dates…"))
        for chart in self.charts.values():
            chart.show_series({})
        # This only creates the generator. The worker thread iterates it.
        results = run_walk_forward(dataset.without_provisional, valuation, options)
        self.state.jobs.submit(
            self.job_key, lambda _context: results, self._on_result, self.show_error
        )

    def show_error(self, error: InputError) -> None:
        """Show `error`, and stop the progress updates that would overwrite it."""
        self._is_running = False
        super().show_error(error)

    def _show_progress(self) -> None:
        progress = self.state.jobs.get_progress(self.job_key)
        if progress and self._is_running:
            self.message_label.setText(
                tr(
                    "{task} ({number:,} of {total:,})…",
                    task=str(progress.message),
                    number=progress.completed + 1,
                    total=progress.total,
                )
            )

    def _on_result(self, result: WalkForwardResult) -> None:
        self._is_running = False
        self.message_label.setText(result.summary)
        self.verdict_label.setText(result.verdict)
        for metric, chart in self.charts.items():
            scores = result.results[metric]
            series_by_label = {
                tr(label): scores[method]
                for method, label in METHOD_LABELS.items()
                if method in scores
            }
            chart.show_series(series_by_label, show_markers=True)
