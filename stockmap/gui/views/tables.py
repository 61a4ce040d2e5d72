"""Table windows: the data report, excluded candidates, sector outliers and layout comparison."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
from PySide6.QtWidgets import QLineEdit, QWidget

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.gui.state.app_state import AppState
from stockmap.gui.views.base import ToolWindow
from stockmap.gui.widgets.dataframe_table import FrameTable, NumericCell
from stockmap.gui.widgets.factories import LayoutItem, create_button, create_hbox
from stockmap.mapping.data_report import (
    build_data_report,
    format_exclusion_summary,
    format_headline,
)
from stockmap.mapping.embedding import compare_layouts, format_layout_comparison
from stockmap.model.messages.message import format_messages
from stockmap.model.sectors import format_sector
from stockmap.model.settings import LayoutMethod, SuggestionOptions
from stockmap.portfolio.valuation import Valuation
from stockmap.stats.embeddings import LAYOUT_LABELS
from stockmap.suggestions.suggest import get_exclusion_reasons
from stockmap.utils.formatting import (
    format_date,
    format_number,
    join_sentences,
)
from stockmap.utils.translation import tr, tr_noop

_HEADERS = {
    "ticker": tr_noop("Ticker"),
    "name": tr_noop("Name"),
    "from": tr_noop("From"),
    "to": tr_noop("To"),
    "move": tr_noop("Return"),
    "reason": tr_noop("Reason"),
    "sector": tr_noop("Sector"),
    "trades_with": tr_noop("Trades with"),
}
_COLUMN_FORMATTERS: dict[str, Callable[[Any], str]] = {
    "move": partial(format_number, format_spec="+,.0%"),
    "from": format_date,
    "to": format_date,
}


class StockTableView(ToolWindow):
    """Base class of the windows with a filterable table, where selecting a row selects its stock.

    Args:
        parent: The window that owns this one.
        state: The main window's state.
        title: The window title.
        *extra_controls: Widgets to show to the right of the filter field.

    Attributes:
        frame: The unfiltered data.
    """

    def __init__(
        self, parent: QWidget, state: AppState, title: str, *extra_controls: LayoutItem
    ) -> None:
        super().__init__(parent, state, title, (1040, 520))
        self.frame = pd.DataFrame()
        self.table = FrameTable(title, format_header=lambda name: tr(_HEADERS[name]))
        self.table.row_selected.connect(self._on_row_selected)
        self.filter_edit = QLineEdit(placeholderText=tr("Filter"), clearButtonEnabled=True)
        self.filter_edit.textChanged.connect(self._apply_filter)
        self.set_content(create_hbox(self.filter_edit, *extra_controls), self.table)
        self.invalidate_on(state.workspace.dataset_changed)

    def set_frame(self, frame: pd.DataFrame) -> None:
        """Show `frame` with the current filter. Unless it is empty, it needs a "ticker" column."""
        self.frame = frame
        self._apply_filter()

    def _apply_filter(self) -> None:
        """Show the rows in which any text column contains the filter text, ignoring case."""
        frame = self.frame
        query = self.filter_edit.text().strip()
        if query and len(frame) > 0:
            text_columns = frame.select_dtypes(exclude=["number", "datetime"])
            matches = text_columns.apply(
                lambda column: column.str.contains(query, case=False, regex=False)
            )
            frame = frame[matches.any(axis=1)]
        self.table.show_frame(frame, _COLUMN_FORMATTERS)

    def _on_row_selected(self, key: int) -> None:
        self.state.view_state.select_ticker(str(self.frame["ticker"][key]) or None)


class DataReportView(StockTableView):
    """The stocks that were excluded from the map, and the price anomalies that were detected."""

    def __init__(self, parent: QWidget, state: AppState) -> None:
        super().__init__(parent, state, tr("Data Report"))

    def refresh(self, dataset: ReturnsDataset) -> None:
        # An apparent anomaly in provisional prices may be a dividend, so they are not reported.
        dataset = dataset.without_provisional
        exclusion_summary = format_exclusion_summary(dataset)
        sentences = [
            tr("{sentence}.", sentence=format_headline(dataset)),
            tr("{sentence}.", sentence=exclusion_summary)
            if exclusion_summary
            else tr("Nothing was left out or set aside."),
            tr("A fault in its prices makes a stock look unrelated to the rest."),
            *map(str, dataset.universe.notes),
        ]
        self.message_label.setText(join_sentences(sentences))
        self.set_frame(pd.DataFrame())
        self.state.jobs.submit_call(
            self.job_key, partial(build_data_report, dataset), self.set_frame
        )


class ExclusionsView(StockTableView):
    """The stocks that are excluded from the suggestions, with the reason for each."""

    def __init__(self, parent: QWidget, state: AppState) -> None:
        self._screens_button = create_button("", self._toggle_screens)
        super().__init__(parent, state, tr("Screened-Out Stocks"), self._screens_button)
        self.invalidate_on(state.workspace.edited)

    def refresh(self, dataset: ReturnsDataset) -> None:
        options = self.state.workspace.document.suggestion_options
        valuation = self.state.workspace.service.pick_valuation
        self._screens_button.setText(
            tr("Lift the Screens") if options.apply_screens else tr("Apply the Screens")
        )
        self.message_label.setText(
            tr(
                "These stay on the map but are not picked. Without the screens, the least similar "
                "securities are mostly illiquid or collapsing stocks and inverse funds."
            )
        )
        self.set_frame(pd.DataFrame())
        build_table = partial(_build_exclusion_table, dataset, options, valuation)
        self.state.jobs.submit_call(self.job_key, build_table, self.set_frame, self.show_error)

    def _toggle_screens(self) -> None:
        workspace = self.state.workspace
        options = workspace.document.suggestion_options
        workspace.update_suggestion_options(apply_screens=not options.apply_screens)


def _build_exclusion_table(
    dataset: ReturnsDataset, options: SuggestionOptions, valuation: Valuation
) -> pd.DataFrame:
    """Build a table of the excluded candidates, with the columns "ticker", "name" and "reason"."""
    reasons_by_ticker = format_messages(get_exclusion_reasons(dataset, options, valuation))
    reasons = pd.Series(reasons_by_ticker, name="reason", dtype=str)
    names = dataset.unfiltered.listing[["name"]]
    return names.join(reasons, how="inner").reset_index(names="ticker")


class SectorOutliersView(StockTableView):
    """The stocks whose nearest neighbours are mostly in one other sector."""

    def __init__(self, parent: QWidget, state: AppState) -> None:
        super().__init__(parent, state, tr("Trading with Another Sector"))
        self.message_label.setText(
            tr("Most of these stocks' ten true neighbours are in one other sector.")
        )
        self.invalidate_on(state.workspace.embedding_ready, state.workspace.neighbours_ready)

    def refresh(self, dataset: ReturnsDataset) -> None:
        if embedding := self.state.workspace.request_neighbours():
            outliers = embedding.strays().reset_index(names="ticker")
            for column in ("sector", "trades_with"):
                outliers[column] = outliers[column].map(format_sector)
            self.set_frame(outliers)
        else:
            self.set_frame(pd.DataFrame())


class LayoutComparisonView(ToolWindow):
    """The nearest-neighbour recall of each layout method. Selecting a row applies that layout.

    Attributes:
        results: For each method evaluated so far, its recall or an error message.
    """

    def __init__(self, parent: QWidget, state: AppState) -> None:
        super().__init__(parent, state, tr("Compare Layouts"), (560, 320))
        self.message_label.setText(
            tr(
                "Of each stock's ten most similar stocks, how many each layout keeps beside it. "
                "Click a layout to see it."
            )
        )
        self.results: dict[LayoutMethod, float | str] = {}
        self._results_cache_key: object = None
        self.table = FrameTable(tr("Layouts"))
        self.table.row_selected.connect(self._on_layout_selected)
        self.set_content(self.table)
        self.invalidate_on(state.workspace.dataset_changed, state.workspace.embedding_ready)

    def invalidate(self) -> None:
        """Recompute the results if their inputs have changed or their job did not finish.

        The selected layout does not affect the results, so the cache key omits it.
        """
        document = self.state.workspace.document
        cache_key = (
            document.universe,
            document.removed_tickers,
            document.listing_edits,
            vars(document.settings) | {"layout": ""},
        )
        is_running = self.state.jobs.is_busy(self.job_key)
        is_complete = len(self.results) == len(LAYOUT_LABELS)
        if cache_key != self._results_cache_key or not (is_running or is_complete):
            self._results_cache_key = cache_key
            self.results = {}
            super().invalidate()

    def refresh(self, dataset: ReturnsDataset) -> None:
        self._show_results({})
        if embedding := self.state.workspace.embedding:
            self.state.jobs.submit(
                self.job_key, lambda _context: compare_layouts(embedding), self._on_result
            )

    def _on_result(self, result: tuple[LayoutMethod, float | str]) -> None:
        layout, recall_or_error = result
        self.results[layout] = recall_or_error
        self._show_results(self.results)

    def _show_results(self, results: dict[LayoutMethod, float | str]) -> None:
        frame = format_layout_comparison(results)
        recall_column = frame.columns[-1]
        cells = map(_build_recall_cell, results.values(), frame[recall_column], strict=True)
        frame[recall_column] = pd.Series(cells, frame.index, dtype=object)
        self.table.show_frame(frame, {recall_column: str})

    def _on_layout_selected(self, layout: LayoutMethod) -> None:
        self.state.workspace.update_settings(layout=layout)


def _build_recall_cell(recall_or_error: float | str, text: str) -> NumericCell:
    """Build a read-only cell that displays `text` and sorts by recall, with errors lowest."""
    recall = math.nan if isinstance(recall_or_error, str) else recall_or_error
    return NumericCell(recall, lambda _recall: text, is_editable=False, placeholder=text)
