"""The Map menu: the period, the currency and the returns that are compared."""

from functools import partial

from PySide6.QtWidgets import QMenu

from stockmap.gui.actions.dependencies import MenuDependencies
from stockmap.gui.actions.field_actions import FieldActionBuilder
from stockmap.gui.actions.registry import ActionRegistry
from stockmap.gui.dialogs.settings import prompt_for_period
from stockmap.model.money import COMMON_CURRENCIES
from stockmap.utils.translation import tr, tr_noop

# Labels by the length of the period in years.
PERIOD_LABELS = {
    0.25: tr_noop("3 Months"),
    0.5: tr_noop("6 Months"),
    1: tr_noop("1 Year"),
    2: tr_noop("2 Years"),
    3: tr_noop("3 Years"),
    5: tr_noop("5 Years"),
    10: tr_noop("10 Years"),
    200: tr_noop("All History"),
}
FREQUENCY_LABELS = {
    "auto": tr_noop("Daily, or Weekly Across Time Zones"),
    "daily": tr_noop("Daily"),
    "weekly": tr_noop("Weekly"),
}
CURRENCY_LABELS = {None: tr_noop("Local Currencies")} | {code: code for code in COMMON_CURRENCIES}


def populate_period_menu(
    menu: QMenu, registry: ActionRegistry, dependencies: MenuDependencies
) -> None:
    """Fill the Period menu. The action "view.timeline" must already be registered."""
    state = dependencies.state
    workspace = state.workspace

    def get_years() -> float | None:
        settings = workspace.settings
        return None if settings.start or settings.end else settings.years

    def set_years(years: float) -> None:
        state.timeline.close(restore=False)
        workspace.update_settings(start=None, end=None, years=years)

    registry.add_exclusive_group(menu, "map.period.years", PERIOD_LABELS, get_years, set_years)
    registry.add_action(
        menu,
        "map.period.custom",
        tr("Custom Dates…"),
        partial(prompt_for_period, dependencies.window, state),
    )
    menu.addSeparator()
    menu.addAction(registry["view.timeline"])


def populate_map_menu(
    menu: QMenu, period_menu: QMenu, registry: ActionRegistry, dependencies: MenuDependencies
) -> QMenu:
    """Fill the Map menu and return its Currency submenu."""
    workspace = dependencies.state.workspace

    menu.addMenu(period_menu)
    builder = FieldActionBuilder(
        menu, registry, lambda: workspace.settings, workspace.update_settings
    )
    currency_menu = builder.add_choice_menu(
        "map.currency", tr("Currency"), "currency", CURRENCY_LABELS
    )
    builder.add_choice_menu("map.frequency", tr("Return Frequency"), "frequency", FREQUENCY_LABELS)
    builder.add_toggle("map.remove_market", tr("Remove Market Factor"), "remove_market")
    builder.add_toggle("map.falling_days", tr("Down Days Only"), "falling_days")
    menu.addSeparator()

    registry.add_action(
        menu,
        "map.cancel",
        tr("Cancel Loading"),
        dependencies.cancel_jobs,
        "Ctrl+.",
        is_enabled=lambda: workspace.is_busy or workspace.player.is_playing,
    )
    return currency_menu
