"""The Plan panel's buttons, which never scroll out of view."""

from PySide6.QtWidgets import QMenu, QScrollArea, QWidget

from stockmap.gui.actions.registry import ActionRegistry
from stockmap.gui.widgets.factories import (
    create_button,
    create_hbox,
    create_menu_button,
    format_tooltip,
)
from stockmap.gui.widgets.panel_footer import PanelFooter
from stockmap.utils.translation import tr

_HEIGHT_PX = 42


class PlanFooter(PanelFooter):
    """A bar in the bottom margin of `panel`'s viewport, which ends with `apply_button`."""

    def __init__(
        self, panel: QScrollArea, action_registry: ActionRegistry, apply_button: QWidget
    ) -> None:
        export_menu = QMenu(panel)
        export_menu.addActions([action_registry["export.report"], action_registry["export.orders"]])
        backtest_button = create_button(
            tr("Stress test…"), action_registry["portfolio.backtest"].trigger
        )
        backtest_button.setToolTip(
            format_tooltip(tr("Show the plan's losses in past crashes, and its walk-forward test."))
        )
        export_button = create_menu_button(tr("Export"), export_menu)
        layout = create_hbox(backtest_button, export_button, None, apply_button, margin=6)
        super().__init__(panel, layout, _HEIGHT_PX)
