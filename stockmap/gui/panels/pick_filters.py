"""The menu of candidate filters, which the Pick and Plan panels share."""

from functools import partial
from typing import Any

from PySide6.QtWidgets import QMenu, QWidget

from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.factories import escape_mnemonics
from stockmap.model.settings import SuggestionOptions
from stockmap.utils.translation import tr


class FiltersMenu(QMenu):
    """A menu that edits the document's candidate filters, and is rebuilt each time it opens."""

    def __init__(self, parent: QWidget, state: AppState) -> None:
        super().__init__(parent)
        self._state = state
        self.aboutToShow.connect(self._populate_menu)

    def _populate_menu(self) -> None:
        dataset = self._state.workspace.dataset
        options = self._state.workspace.document.suggestion_options
        add_option = self._add_option
        self.clear()

        for text, value in (
            (tr("Stocks or Funds, as I Hold"), None),
            (tr("Stocks and Funds"), True),
            (tr("Stocks Only"), False),
        ):
            is_checked = options.include_funds is value
            add_option(text, is_checked, include_funds=None if is_checked else value)
        add_option(
            tr("Niche Funds Too (Commodities, Currencies)"),
            options.include_niche,
            include_niche=not options.include_niche,
        )
        add_option(
            tr("Lift the Screens"),
            not options.apply_screens,
            apply_screens=not options.apply_screens,
        )

        self.addSeparator()
        add_option(tr("All Sectors"), not options.sectors, sectors=())
        if dataset:
            for sector in sorted(set(dataset.listing["sector"]) - {""}, key=tr):
                toggled_sectors = tuple(sorted(set(options.sectors) ^ {sector}))
                add_option(tr(sector), sector in options.sectors, sectors=toggled_sectors)

        self.addSeparator()
        for ticker in sorted(options.excluded_tickers):
            self.addAction(
                escape_mnemonics(tr("Restore {ticker}", ticker=ticker)),
                partial(self._state.editor.toggle_excluded_ticker, ticker),
            )

    def _add_option(self, text: str, is_checked: bool, **changes: Any) -> None:
        """Add a checkable action that applies `changes` to the suggestion options."""
        action = self.addAction(
            escape_mnemonics(text),
            lambda: self._state.workspace.update_suggestion_options(**changes),
        )
        action.setCheckable(True)
        action.setChecked(is_checked)


def count_active_filters(options: SuggestionOptions) -> int:
    """Count the candidate filters that differ from their defaults, apart from rejections."""
    active_flags = [
        options.include_funds is not None,
        bool(options.include_niche),
        bool(options.sectors),
        not options.apply_screens,
    ]
    return active_flags.count(True)
