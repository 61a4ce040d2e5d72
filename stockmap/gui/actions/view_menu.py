"""The View menu: zoom, display options, theme and panels."""

from functools import partial

from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QMenu

from stockmap.gui.actions.dependencies import MenuDependencies, PanelIndex
from stockmap.gui.actions.field_actions import FieldActionBuilder
from stockmap.gui.actions.language_menu import add_language_menu
from stockmap.gui.actions.registry import ActionRegistry
from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.factories import escape_mnemonics
from stockmap.model.default_names import format_stored_name
from stockmap.rendering.colour_mapping import COLOUR_BY_TITLES
from stockmap.utils.translation import tr, tr_noop

ZOOM_STEP_FACTOR = 1.5
LABEL_MODE_LABELS = {
    "auto": tr_noop("Automatic"),
    "tickers": tr_noop("Tickers"),
    "names": tr_noop("Names"),
    "none": tr_noop("None"),
}
SIZE_BY_LABELS = {"weight": tr_noop("Weight"), "risk": tr_noop("Risk Contribution")}
THEME_LABELS = {
    "system": tr_noop("System Default"),
    "light": tr_noop("Light"),
    "dark": tr_noop("Dark"),
}
PANEL_LABELS = {
    PanelIndex.STOCK: tr_noop("Stock Tab"),
    PanelIndex.PORTFOLIO: tr_noop("Portfolio Tab"),
    PanelIndex.SUGGESTIONS: tr_noop("Pick Tab"),
    PanelIndex.PLAN: tr_noop("Plan Tab"),
}


def populate_view_menu(
    menu: QMenu, registry: ActionRegistry, dependencies: MenuDependencies
) -> None:
    """Fill the View menu."""
    canvas = dependencies.canvas
    timeline = dependencies.state.timeline
    add_action = partial(registry.add_action, menu)

    zoom_in = partial(canvas.zoom_by, ZOOM_STEP_FACTOR)
    zoom_out = partial(canvas.zoom_by, 1 / ZOOM_STEP_FACTOR)
    add_action("view.zoom_in", tr("Zoom In"), zoom_in, QKeySequence.StandardKey.ZoomIn)
    add_action("view.zoom_out", tr("Zoom Out"), zoom_out, QKeySequence.StandardKey.ZoomOut)
    add_action("view.fit", tr("Zoom to Fit"), canvas.reset_camera, "Ctrl+0")
    menu.addSeparator()

    _add_view_option_actions(menu, registry, dependencies.state)
    registry.add_exclusive_group(
        menu.addMenu(tr("Theme")),
        "view.theme",
        THEME_LABELS,
        dependencies.get_theme_name,
        dependencies.set_theme,
    )
    add_language_menu(menu, registry, dependencies.set_language)
    menu.addSeparator()

    for tab_index, label in PANEL_LABELS.items():
        show_panel = partial(dependencies.show_panel, tab_index)
        add_action(
            f"view.panel.{tab_index.name.lower()}", tr(label), show_panel, f"Ctrl+{tab_index + 1}"
        )
    menu.addSeparator()

    add_action(
        "view.timeline",
        tr("Timeline"),
        timeline.toggle,
        "Ctrl+T",
        is_checked=lambda: timeline.is_active,
    )


def _add_view_option_actions(menu: QMenu, registry: ActionRegistry, state: AppState) -> None:
    """Add the actions that set fields of `ViewOptions`."""
    view_state = state.view_state
    builder = FieldActionBuilder(menu, registry, lambda: view_state.options, view_state.set_options)
    builder.add_choice_menu("view.colour", tr("Colour By"), "colour_by", COLOUR_BY_TITLES)
    builder.add_choice_menu("view.labels", tr("Labels"), "labels", LABEL_MODE_LABELS)
    builder.add_toggle("view.regions", tr("Regions"), "regions")
    builder.add_toggle("view.scale_markers", tr("Scale Dots by Company Size"), "scale_markers")
    builder.add_choice_menu("view.holding_size", tr("Size Holdings By"), "size_by", SIZE_BY_LABELS)
    comparison_menu = menu.addMenu(tr("Compare with Portfolio"))
    comparison_menu.aboutToShow.connect(partial(_populate_comparison_menu, comparison_menu, state))


def _populate_comparison_menu(menu: QMenu, state: AppState) -> None:
    """Rebuild `menu` with "None" and an item for each portfolio other than the current one."""
    menu.clear()
    portfolios = state.editor.portfolios
    view_state = state.view_state
    names = [
        portfolio.name for portfolio in portfolios.items if portfolio is not portfolios.current
    ]
    checked_name = (
        view_state.options.comparison_name if view_state.options.comparison_name in names else None
    )
    for name in (None, *names):
        action = menu.addAction(
            escape_mnemonics(format_stored_name(name) if name else tr("None")),
            partial(view_state.set_options, comparison_name=name),
        )
        action.setCheckable(True)
        action.setChecked(name == checked_name)
