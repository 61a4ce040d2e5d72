"""A search field that finds securities in the open universe by ticker, name or sector."""

from PySide6.QtCore import QModelIndex, QStringListModel, Signal
from PySide6.QtWidgets import QCompleter, QStyledItemDelegate

from stockmap.gui.state.workspace import Workspace
from stockmap.gui.widgets.line_edit import LineEdit
from stockmap.rendering.scene import to_single_line
from stockmap.utils.translation import tr

MAX_RESULT_COUNT = 30


class SearchBox(LineEdit):
    """A line edit with a completion popup of matching securities."""

    matches_changed = Signal(list)  # Matching tickers.
    ticker_selected = Signal(str)

    def __init__(self, workspace: Workspace, placeholder: str = "") -> None:
        placeholder = placeholder or tr("Search ticker or name")
        super().__init__(placeholderText=placeholder, clearButtonEnabled=True)
        self.setAccessibleName(placeholder)
        self._workspace = workspace
        self.matches: list[str] = []
        self._completion_model = QStringListModel(self)
        self._completer = QCompleter(self._completion_model, self)
        self._completer.setCompletionMode(QCompleter.CompletionMode.UnfilteredPopupCompletion)
        self._completer.setMaxVisibleItems(10)
        self._completer.setWidget(self)
        if popup := self._completer.popup():
            popup.setStyleSheet(
                "QListView { border: 1px solid palette(mid); } QListView::item { padding: 4px; }"
            )
            # The default delegate ignores the style sheet's padding.
            popup.setItemDelegate(QStyledItemDelegate(popup))
        self._completer.activated[QModelIndex].connect(self._select_match)  # type: ignore[index]
        self.textEdited.connect(self._on_text_edited)
        self.returnPressed.connect(self._select_match)

    def _on_text_edited(self, text: str) -> None:
        dataset = self._workspace.dataset
        self.matches = []
        completions = []
        if dataset and text.strip():
            name_by_ticker = dataset.universe.search_names(
                text, MAX_RESULT_COUNT, matches_sectors=True
            )
            self.matches = name_by_ticker.index.tolist()
            for ticker, name in zip(self.matches, name_by_ticker.tolist(), strict=True):
                suffix = tr("(left out)") if ticker in dataset.excluded else ""
                completions.append(to_single_line(f"{ticker}   {name}   {suffix}".rstrip()))
            if not completions:
                completions = [tr("No such stock in this list")]
        self._completion_model.setStringList(completions)
        if completions:
            self._completer.complete()
        elif popup := self._completer.popup():
            popup.hide()
        self.matches_changed.emit(self.matches)

    def _select_match(self, index: QModelIndex | None = None) -> None:
        popup = self._completer.popup()
        assert popup
        row = (index or popup.currentIndex()).row()
        matches = self.matches
        self.matches = []
        popup.hide()
        if matches:
            self.clear()
            self.matches_changed.emit([])
            self.ticker_selected.emit(matches[max(row, 0)])
