"""The objects and callbacks that the menus need from the main window."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

from PySide6.QtWidgets import QMainWindow

from stockmap.gui.canvas.canvas import MapCanvas
from stockmap.gui.controllers.open import OpenController
from stockmap.gui.controllers.save_export import SaveController
from stockmap.gui.state.app_state import AppState
from stockmap.gui.views.base import ToolWindow


class PanelIndex(IntEnum):
    """The index of each side panel in the window's tab widget."""

    STOCK = 0
    PORTFOLIO = 1
    SUGGESTIONS = 2
    PLAN = 3
    CLUSTERS = 4


@dataclass(frozen=True)
class MenuDependencies:
    """What menu actions operate on, passed in so that the menus need not import `MainWindow`.

    The callables are the `MainWindow` methods of the same names.
    """

    window: QMainWindow
    state: AppState
    open_controller: OpenController
    save_controller: SaveController
    canvas: MapCanvas
    show_view: Callable[[type[ToolWindow]], object]
    show_panel: Callable[[int], object]
    focus_search: Callable[[], object]
    cancel_jobs: Callable[[], object]
    get_theme_name: Callable[[], str]
    set_theme: Callable[[str], object]
    set_language: Callable[[str], object]
