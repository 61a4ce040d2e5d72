"""The main toolbar: universe, period, currency, search, timeline and export."""

from PySide6.QtWidgets import QLineEdit, QSizePolicy, QToolBar

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.gui.actions.menus import PERIOD_LABELS, MainMenus
from stockmap.gui.state.app_state import AppState
from stockmap.gui.style import get_icon
from stockmap.gui.widgets.factories import (
    create_button,
    create_container,
    create_hbox,
    create_menu_button,
    escape_mnemonics,
)
from stockmap.gui.widgets.search_box import SearchBox
from stockmap.mapping.data_report import format_period
from stockmap.market_data.ticker_lists import translate_list_title
from stockmap.rendering.scene import to_single_line
from stockmap.utils.translation import tr

_MAX_TITLE_LENGTH = 32
# Prices cover a preset period if they span more than this many calendar days for each year of it.
_MIN_DAYS_PER_YEAR = 355


class Toolbar(QToolBar):
    """The bar at the top of the main window. Its menu buttons display the current settings."""

    def __init__(self, state: AppState, menus: MainMenus) -> None:
        super().__init__(tr("Toolbar"), movable=False)
        self.toggleViewAction().setVisible(False)
        self._state = state

        self.universe_button = create_menu_button(tr("List"), menus.lists_menu)
        self.period_button = create_menu_button(tr("Period"), menus.period_menu)
        self.currency_button = create_menu_button("", menus.currency_menu)
        self.currency_button.hide()
        self.search_box = SearchBox(state.workspace)
        self.search_box.setMaximumWidth(300)
        self.search_box.matches_changed.connect(state.view_state.set_search_matches)
        self.search_box.ticker_selected.connect(state.view_state.select_ticker)
        self._search_icon_action = self.search_box.addAction(
            get_icon("search", state.view_state.theme), QLineEdit.ActionPosition.LeadingPosition
        )
        self._timeline_button = create_button(
            tr("Timeline"), menus.action_registry["view.timeline"].trigger
        )
        self._timeline_button.setCheckable(True)
        export_button = create_menu_button(tr("Export"), menus.export_menu)

        layout = create_hbox(
            self.universe_button,
            self.period_button,
            self.currency_button,
            None,
            self.search_box,
            self._timeline_button,
            export_button,
        )
        container = create_container(layout)
        layout.setStretchFactor(self.search_box, 9)
        container.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.addWidget(container)

        state.workspace.dataset_changed.connect(self._update_button_labels)
        state.timeline.changed.connect(self._sync_controls)
        state.view_state.theme_changed.connect(self._sync_controls)

    def _sync_controls(self) -> None:
        self._timeline_button.setChecked(self._state.timeline.is_active)
        self._search_icon_action.setIcon(get_icon("search", self._state.view_state.theme))

    def _update_button_labels(self) -> None:
        dataset = self._state.workspace.dataset
        assert dataset
        universe = dataset.universe
        currency = dataset.settings.currency
        self.universe_button.setText(
            escape_mnemonics(
                to_single_line(translate_list_title(universe.title), _MAX_TITLE_LENGTH)
            )
        )
        self.period_button.setText(_format_period_label(dataset))
        self.currency_button.setVisible(len(universe.currencies) > 1 or bool(currency))
        self.currency_button.setText(
            tr("Map in {currency}", currency=currency) if currency else tr("Local currencies")
        )


def _format_period_label(dataset: ReturnsDataset) -> str:
    """Return the name of the preset period if the prices cover it, or else the date range."""
    settings = dataset.settings
    preset_label = PERIOD_LABELS.get(settings.years)
    has_custom_dates = bool(settings.start or settings.end)
    is_covered = (dataset.end - dataset.start).days > _MIN_DAYS_PER_YEAR * settings.years
    if preset_label and is_covered and not has_custom_dates:
        return tr(preset_label)
    return format_period(dataset)
