"""The window that compares two stocks."""

from functools import partial

from PySide6.QtWidgets import QWidget

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.gui.state.app_state import AppState
from stockmap.gui.views.base import ToolWindow
from stockmap.gui.widgets.chart import SeriesChart
from stockmap.gui.widgets.factories import create_hbox
from stockmap.gui.widgets.search_box import SearchBox
from stockmap.mapping.data_report import format_overlap_note, format_period
from stockmap.mapping.timeline import compare_pair
from stockmap.utils.errors import InputError
from stockmap.utils.formatting import format_number
from stockmap.utils.translation import tr


class PairView(ToolWindow):
    """Charts of two stocks' rebased prices and their rolling similarity.

    Attributes:
        tickers: The two tickers to compare. Empty until the window is first shown.
    """

    def __init__(self, parent: QWidget, state: AppState) -> None:
        super().__init__(parent, state, tr("Compare Two Stocks"), (820, 600))
        self.tickers: list[str] = []
        self.search_boxes = [
            SearchBox(state.workspace, prompt) for prompt in (tr("First stock"), tr("Second stock"))
        ]
        for index, search_box in enumerate(self.search_boxes):
            search_box.ticker_selected.connect(partial(self._on_ticker_selected, index))
        create_chart = partial(SeriesChart, state, margins=(44, 84))
        self.price_chart = create_chart(
            tr("Price, rebased to 100 (log scale)"), ",.1f", log_scale=True
        )
        self.similarity_chart = create_chart(tr("Similarity over the previous three months"), ".2f")
        self.price_chart.link_x_axis(self.similarity_chart)
        self.set_content(create_hbox(*self.search_boxes), self.price_chart, self.similarity_chart)
        self.invalidate_on(state.workspace.dataset_changed)

    def show_and_raise(self) -> None:
        """Show the window for the selected stock, or else the first, and its most similar stock."""
        if dataset := self.state.workspace.dataset:
            first_row = self.state.view_state.selected_row or 0
            ranked_rows, _ = dataset.rank_by_similarity(first_row)
            # If no similarity is known, use the preceding row, which wraps around to the last.
            second_row = ranked_rows[0] if len(ranked_rows) > 0 else first_row - 1
            self.tickers = [dataset.tickers[first_row], dataset.tickers[second_row]]
        super().show_and_raise()
        self.search_boxes[1].setFocus()  # Typing then keeps the selected stock.

    def refresh(self, dataset: ReturnsDataset) -> None:
        for search_box, ticker in zip(self.search_boxes, self.tickers, strict=True):
            name = dataset.universe.listing["name"].get(ticker, "")
            search_box.setPlaceholderText(
                tr("{ticker}  {name}  (type to change)", ticker=ticker, name=name)
            )
        try:
            comparison = compare_pair(dataset, *self.tickers)
        except InputError as error:
            self.show_error(error)
            self.price_chart.show_series({})
            self.similarity_chart.show_series({})
            return

        self.message_label.setText(self._describe_similarity(dataset))
        # Columns are selected by position, because both tickers may be the same.
        self.price_chart.show_series(
            {ticker: comparison.iloc[:, index] for index, ticker in enumerate(self.tickers)}
        )
        self.similarity_chart.show_series({tr("Similarity"): comparison.iloc[:, 2]})

    def _describe_similarity(self, dataset: ReturnsDataset) -> str:
        first_rows, second_rows = dataset.get_rows(self.tickers)[:, None]  # Each has shape (1,).
        similarity = dataset.raw_similarity.compute_block(first_rows, second_rows)[0, 0]
        shared_day_count = dataset.raw_similarity.count_shared_days(first_rows, second_rows)[0, 0]
        overlap_note = format_overlap_note(dataset, shared_day_count)
        return tr(
            "{first} and {second}: similarity {similarity}, {period}.",
            first=self.tickers[0],
            second=self.tickers[1],
            similarity=format_number(similarity) + overlap_note,
            period=format_period(dataset),
        )

    def _on_ticker_selected(self, index: int, ticker: str) -> None:
        self.tickers[index] = ticker
        self.invalidate()
