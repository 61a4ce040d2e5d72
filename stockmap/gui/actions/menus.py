"""Assembly of the menu bar and of the menus that the toolbar and the panels share."""

from PySide6.QtWidgets import QMenu

from stockmap.gui.actions.advanced_menu import populate_advanced_menu
from stockmap.gui.actions.dependencies import MenuDependencies
from stockmap.gui.actions.edit_menu import populate_edit_menu
from stockmap.gui.actions.file_menu import populate_file_menu, populate_lists_menu
from stockmap.gui.actions.help_menu import populate_help_menu
from stockmap.gui.actions.map_menu import PERIOD_LABELS, populate_map_menu, populate_period_menu
from stockmap.gui.actions.portfolio_menu import populate_portfolio_menu
from stockmap.gui.actions.registry import ActionRegistry, add_mnemonics
from stockmap.gui.actions.view_menu import populate_view_menu
from stockmap.utils.translation import tr

__all__ = ["PERIOD_LABELS", "MainMenus"]


class MainMenus:
    """Creates every action and fills the window's menu bar. GUI thread only.

    The window owns the menus. Those that are used outside the menu bar are attributes.

    Attributes:
        action_registry: All actions, by ID.
        lists_menu: The File menu's actions that open or download a list.
        recent_menu: The Open Recent submenu, which is rebuilt whenever it is shown.
        export_menu: The Export submenu.
        stock_menu: The Edit menu's actions on the selected stock.
        period_menu: The Period submenu.
        currency_menu: The Currency submenu.
        portfolio_menu: The Portfolio menu.
    """

    def __init__(self, dependencies: MenuDependencies) -> None:
        window = dependencies.window
        self.action_registry = registry = ActionRegistry(window)
        self.lists_menu = QMenu(window)
        self.stock_menu = QMenu(window)
        self.period_menu = QMenu(tr("Period"), window)
        self.export_menu = QMenu(tr("Export"), window)

        menu_bar = window.menuBar()
        file_menu = menu_bar.addMenu(tr("&File"))
        edit_menu = menu_bar.addMenu(tr("&Edit"))
        view_menu = menu_bar.addMenu(tr("&View"))
        map_menu = menu_bar.addMenu(tr("&Map"))
        self.portfolio_menu = menu_bar.addMenu(tr("&Portfolio"))
        advanced_menu = menu_bar.addMenu(tr("&Advanced"))
        help_menu = menu_bar.addMenu(tr("&Help"))

        # The order matters, because some menus reuse the actions of earlier ones.
        self.recent_menu = populate_lists_menu(self.lists_menu, registry, dependencies)
        populate_file_menu(file_menu, self.lists_menu, self.export_menu, registry, dependencies)
        populate_edit_menu(edit_menu, self.stock_menu, registry, dependencies)
        populate_view_menu(view_menu, registry, dependencies)
        populate_period_menu(self.period_menu, registry, dependencies)
        self.currency_menu = populate_map_menu(map_menu, self.period_menu, registry, dependencies)
        populate_portfolio_menu(self.portfolio_menu, registry, dependencies)
        populate_advanced_menu(advanced_menu, registry, dependencies)
        populate_help_menu(help_menu, registry, dependencies)
        for menu in (
            file_menu,
            edit_menu,
            view_menu,
            map_menu,
            self.portfolio_menu,
            advanced_menu,
            help_menu,
        ):
            add_mnemonics(menu)
