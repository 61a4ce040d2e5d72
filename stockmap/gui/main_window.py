"""The main window, which creates, connects and owns the state, controllers and widgets."""

from functools import partial

from PySide6.QtCore import QByteArray, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QGuiApplication, QKeyEvent
from PySide6.QtWidgets import (
    QLineEdit,
    QMainWindow,
    QSplitter,
    QTabBar,
    QTabWidget,
    QToolButton,
    QWidget,
)

from stockmap.gui.actions.dependencies import MenuDependencies, PanelIndex
from stockmap.gui.actions.menus import MainMenus
from stockmap.gui.canvas.canvas import MapCanvas
from stockmap.gui.controllers.open import OpenController
from stockmap.gui.controllers.save_export import SaveController
from stockmap.gui.garbage_collection import GuiThreadGarbageCollector
from stockmap.gui.panels.base import SidePanel
from stockmap.gui.panels.clusters import ClustersPanel
from stockmap.gui.panels.legend import LegendPanel
from stockmap.gui.panels.messages import MessagesPanel
from stockmap.gui.panels.onboarding import StartLinks
from stockmap.gui.panels.plan import PlanPanel
from stockmap.gui.panels.portfolio import PortfolioPanel
from stockmap.gui.panels.status_bar import StatusBar
from stockmap.gui.panels.stock import StockPanel
from stockmap.gui.panels.suggestions import SuggestionsPanel
from stockmap.gui.panels.timeline import TimelinePanel
from stockmap.gui.panels.toolbar import Toolbar
from stockmap.gui.state.app_state import AppState
from stockmap.gui.style import apply_theme, get_icon, load_app_icon, load_style_sheet, resolve_theme
from stockmap.gui.views.base import ToolWindow
from stockmap.gui.views.dendrogram import DendrogramView
from stockmap.gui.views.tables import ExclusionsView, SectorOutliersView
from stockmap.gui.views.walk_forward import WalkForwardView
from stockmap.gui.widgets.dialogs import FormDialog
from stockmap.gui.widgets.factories import (
    create_container,
    create_hbox,
    create_vbox,
    with_properties,
)
from stockmap.gui.widgets.line_edit import commit_pending_edit
from stockmap.market_data.ticker_lists import translate_list_title
from stockmap.utils.errors import InputError
from stockmap.utils.formatting import join_sentences
from stockmap.utils.locale_choice import save_language
from stockmap.utils.translation import tr, tr_context

# Icon names by action ID, for the buttons on the canvas and in the status bar.
MAP_TOOL_ICONS = {
    "view.zoom_in": "plus",
    "view.zoom_out": "minus",
    "view.fit": "fit",
    "portfolio.lasso": "lasso",
}
PLAYBACK_ICONS = {
    "map.toggle_playback": "play",
    "map.restart_layout": "restart",
    "map.cancel": "stop",
}

_DEFAULT_WIDTH_PX = 1500
_DEFAULT_HEIGHT_PX = 920
_TITLE_BAR_HEIGHT_PX = 30  # `QWidget.resize` excludes the window frame.


class MainWindow(QMainWindow):
    """The application's main window. Use it on the GUI thread only.

    Attributes:
        state: The observable state that the panels, views and controllers share.
        action_registry: The menu actions, by action ID.
        tabs: The tab widget of the side panels, in the order of `PanelIndex`.
    """

    def __init__(self) -> None:
        super().__init__()
        with_properties(self, acceptDrops=True)
        self._garbage_collector = GuiThreadGarbageCollector(self)
        self.state = state = AppState(self)
        self._views: dict[type[ToolWindow], ToolWindow] = {}
        self._shows_pause_icon = False
        self._is_quit_confirmed = False
        self._is_picking_interrupted = False  # A selection switched from the Pick tab.
        self.is_restart_requested = False
        self.open_controller = OpenController(self, state)
        self.save_controller = SaveController(self, state)
        self.canvas = MapCanvas(state.workspace, state.view_state)
        self.menus = MainMenus(
            MenuDependencies(
                window=self,
                state=state,
                open_controller=self.open_controller,
                save_controller=self.save_controller,
                canvas=self.canvas,
                show_view=self.show_view,
                show_panel=self.show_panel,
                focus_search=self.focus_search,
                cancel_jobs=self.cancel_jobs,
                get_theme_name=self.get_theme_name,
                set_theme=self.set_theme,
                set_language=self.set_language,
            )
        )
        self.action_registry = self.menus.action_registry
        self.toolbar = Toolbar(state, self.menus)
        self.legend_panel = LegendPanel(state.view_state)
        self.messages_panel = MessagesPanel(state, self.open_controller)
        self.timeline_panel = TimelinePanel(state)
        self.status_bar = StatusBar(state, self.action_registry)
        self.start_links = StartLinks(state, self.open_controller)
        self.stock_panel = StockPanel(state, self.menus.stock_menu, self.start_links)
        self.portfolio_panel = PortfolioPanel(
            state, self.menus.portfolio_menu, self.action_registry
        )
        self.suggestions_panel = SuggestionsPanel(
            state,
            self.save_controller,
            partial(self.show_view, WalkForwardView),
            partial(self.show_view, ExclusionsView),
        )
        self.plan_panel = PlanPanel(
            state, self.action_registry, self.suggestions_panel.filters_menu
        )
        self.clusters_panel = ClustersPanel(
            state,
            partial(self.show_view, DendrogramView),
            partial(self.show_view, SectorOutliersView),
        )
        self.tabs = QTabWidget()
        self.close_clusters_button = with_properties(QToolButton(), toolTip=tr("Close this tab"))
        self._splitter = QSplitter(handleWidth=1)
        state.view_state.set_theme(resolve_theme(self.get_theme_name()))
        self._apply_widget_theme()
        self.setStyleSheet(load_style_sheet())
        self._build_layout()
        self._connect_signals()
        self._sync_with_state()

    def show_view[V: ToolWindow](self, view_class: type[V]) -> V | None:
        """Show the tool window of type `view_class`, creating it on first use.

        Returns:
            The tool window, or None if no dataset is loaded.
        """
        if self.state.workspace.dataset is None:
            return None
        if view_class not in self._views:
            self._views[view_class] = view_class(self, self.state)  # type: ignore[call-arg]
        view = self._views[view_class]
        assert isinstance(view, view_class)
        view.show_and_raise()
        return view

    def show_panel(self, tab_index: int) -> None:
        """Switch to the panel at `tab_index` and give it the keyboard focus."""
        self.tabs.setTabVisible(tab_index, True)
        self.tabs.setCurrentIndex(tab_index)
        focus_widget = self.tabs.currentWidget().focusProxy() or self.tabs
        focus_widget.setFocus()
        if isinstance(focus_widget, QLineEdit):
            focus_widget.selectAll()  # Typing then replaces the current text.

    def focus_search(self) -> None:
        """Focus the search box and select its text."""
        self.toolbar.search_box.setFocus()
        self.toolbar.search_box.selectAll()

    def cancel_jobs(self) -> None:
        """Pause the timeline, and cancel the jobs that load prices or compute the map."""
        self.state.timeline.pause()
        self.state.workspace.cancel()

    def get_theme_name(self) -> str:
        """Return the theme preference: "system", "light" or "dark"."""
        return str(self.state.persistence.preferences.value("theme", "system"))

    def set_language(self, language: str) -> None:
        """Save the choice of `language`, and close the window so that it reopens in it."""
        try:
            save_language(language)
        except InputError as error:
            self.messages_panel.show_notice("error", str(error))
        else:
            self.is_restart_requested = self.close()

    def set_theme(self, name: str) -> None:
        """Store the theme preference `name` and apply it to the map and the widgets."""
        self.state.persistence.preferences.setValue("theme", name)
        # Repaint the widgets and the map in separate iterations of the event loop.
        self.canvas.setUpdatesEnabled(False)
        self.state.view_state.set_theme(resolve_theme(name))
        self.state.jobs.run_when_idle(self._apply_widget_theme)
        self.state.jobs.run_when_idle(partial(self.canvas.setUpdatesEnabled, True))

    def _apply_widget_theme(self) -> None:
        """Apply the view state's theme to the widgets and the action icons."""
        theme = self.state.view_state.theme
        apply_theme(self, theme, self.state.jobs.run_when_idle)
        for action_id, icon_name in (MAP_TOOL_ICONS | PLAYBACK_ICONS).items():
            action = self.action_registry[action_id]
            action.setIcon(get_icon(icon_name, theme))
            action.setIconVisibleInMenu(False)
        self.close_clusters_button.setIcon(get_icon("close", theme))
        self._shows_pause_icon = False

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.toolbar.search_box.clear()
            self.state.view_state.set_search_matches([])
            self.state.view_state.select_region(None)
            self.canvas.is_lasso_mode = False
            self.action_registry.update_actions()
            self.canvas.setFocus()
        else:
            super().keyPressEvent(event)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.open_controller.open_inputs(
            [url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()]
        )

    def closeEvent(self, event: QCloseEvent) -> None:
        """Save the geometry, finish pending writes and join the workers.

        If unsaved changes could not be autosaved, ask for confirmation instead of closing.
        """
        commit_pending_edit(self)
        preferences = self.state.persistence.preferences
        preferences.setValue("geometry", self.saveGeometry())
        preferences.setValue("splitter", self._splitter.saveState())
        error = None if self._is_quit_confirmed else self.state.persistence.flush_before_quit()
        if error:
            event.ignore()
            FormDialog(
                self,
                tr("Your Work Is Not Saved"),
                join_sentences(
                    [str(error), tr("If you quit now, changes that are not saved may be lost.")]
                ),
                {},
                self._force_quit,
                tr("Quit Anyway"),
                default_to_cancel=True,
            )
            return
        # Hide the windows first, because joining the workers can take a while.
        for window in (self, *self._views.values()):
            window.hide()
        self.cancel_jobs()
        self.state.jobs.close()
        self._garbage_collector.stop()

    def _force_quit(self) -> None:
        self._is_quit_confirmed = True
        QTimer.singleShot(0, self, self.close)

    def _build_layout(self) -> None:
        self.setWindowIcon(load_app_icon())
        self.addToolBar(self.toolbar)
        self.tabs.addTab(self.stock_panel, tr("Stock"))
        self.tabs.addTab(self.portfolio_panel, tr("Portfolio"))
        self.tabs.addTab(self.suggestions_panel, tr_context("tab", "Pick"))
        self.tabs.addTab(self.plan_panel, tr_context("tab", "Plan"))
        self.tabs.addTab(self.clusters_panel, tr("Clusters"))
        self.tabs.setMinimumWidth(380)
        # The tabs never shrink again, so that the map stays still while a plan changes.
        for panel in self.tabs.findChildren(SidePanel):
            panel.width_required.connect(
                lambda width: self.tabs.setMinimumWidth(max(width, self.tabs.minimumWidth()))
            )
        # The Clusters tab is opened from the Advanced menu, and can be closed again.
        hide_clusters = partial(self.tabs.setTabVisible, PanelIndex.CLUSTERS, False)
        self.close_clusters_button.clicked.connect(lambda: hide_clusters())
        self.tabs.tabBar().setTabButton(
            PanelIndex.CLUSTERS, QTabBar.ButtonPosition.RightSide, self.close_clusters_button
        )
        hide_clusters()

        # The map tools float in the bottom right corner of the canvas.
        tool_buttons = [QToolButton() for _ in MAP_TOOL_ICONS]
        for button, action_id in zip(tool_buttons, MAP_TOOL_ICONS, strict=True):
            button.setDefaultAction(self.action_registry[action_id])
        tool_container = create_container(create_vbox(*tool_buttons, margin=2, spacing=0), "tools")
        self.canvas.setLayout(create_hbox(None, create_vbox(None, tool_container), margin=10))

        map_layout = create_vbox(self.messages_panel, self.canvas, self.timeline_panel, spacing=0)
        map_layout.setStretch(1, 1)
        for widget in (self.legend_panel, create_container(map_layout), self.tabs):
            self._splitter.addWidget(widget)
        self._splitter.setCollapsible(1, False)
        self._splitter.setStretchFactor(1, 1)
        self._splitter.setSizes([226, 780, 400])
        central_layout = create_vbox(self._splitter, self.status_bar, spacing=0)
        central_layout.setStretch(0, 1)
        self.setCentralWidget(create_container(central_layout))
        self.canvas.setFocus()
        self._restore_geometry()

    def _restore_geometry(self) -> None:
        """Apply the default window size, and then any geometry stored in the preferences."""
        available_size = self.screen().availableSize()
        self.resize(
            min(_DEFAULT_WIDTH_PX, available_size.width()),
            min(_DEFAULT_HEIGHT_PX, available_size.height() - _TITLE_BAR_HEIGHT_PX),
        )
        preferences = self.state.persistence.preferences
        geometry = preferences.value("geometry")
        if isinstance(geometry, QByteArray):
            self.restoreGeometry(geometry)
        splitter_state = preferences.value("splitter")
        if isinstance(splitter_state, QByteArray):
            self._splitter.restoreState(splitter_state)

    def _connect_signals(self) -> None:
        state = self.state
        canvas = self.canvas
        canvas.holding_toggled.connect(state.editor.toggle_holding)
        canvas.lasso_completed.connect(state.editor.add_holdings)
        canvas.context_menu_requested.connect(self.menus.stock_menu.popup)
        canvas.space_pressed.connect(state.toggle_playback)
        for signal in (canvas.selection_clicked, self.toolbar.search_box.ticker_selected):
            signal.connect(lambda *_: self._show_selection())
        state.view_state.selection_changed.connect(self._return_to_picks)
        self.tabs.currentChanged.connect(self._on_tab_changed)
        for signal in (canvas.lasso_completed, state.editor.portfolio_loaded):
            signal.connect(partial(self._switch_to_panel, self.portfolio_panel))
        self.toolbar.search_box.ticker_selected.connect(lambda _: canvas.setFocus())
        self.open_controller.ticker_list_opened.connect(
            lambda: state.jobs.run_when_idle(partial(self.show_panel, PanelIndex.SUGGESTIONS))
        )
        state.persistence.saved.connect(self.status_bar.show_temporary_message)
        for signal in (
            state.jobs.changed,
            state.view_state.changed,
            state.workspace.edited,
            state.persistence.changed,
            state.timeline.changed,
            state.editor.undo_stack.indexChanged,
        ):
            signal.connect(self._sync_with_state)
        state.player.frame_changed.connect(self._on_frame_changed)
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._on_system_theme_changed)

    def _switch_to_panel(self, panel: QWidget, _: object = None) -> None:
        self.tabs.setCurrentWidget(panel)

    def _show_selection(self) -> None:
        was_picking = self.tabs.currentWidget() is self.suggestions_panel
        self.tabs.setCurrentWidget(self.stock_panel)
        self._is_picking_interrupted |= was_picking

    def _on_tab_changed(self) -> None:
        self._is_picking_interrupted = False

    def _return_to_picks(self) -> None:
        """Go back to the Pick tab when the selection that interrupted it is cleared."""
        view_state = self.state.view_state
        has_selection = view_state.options.selected or view_state.selected_region
        if self._is_picking_interrupted and not has_selection:
            self.tabs.setCurrentWidget(self.suggestions_panel)

    def _on_system_theme_changed(self) -> None:
        self.set_theme(self.get_theme_name())

    def _on_frame_changed(self) -> None:
        if self._shows_pause_icon != self.state.player.is_playing:
            self._sync_with_state()

    def _sync_with_state(self) -> None:
        """Update the actions, the play or pause icon, and the window title."""
        state = self.state
        self.action_registry.update_actions()

        is_playing = state.player.is_playing or state.timeline.is_playing
        if self._shows_pause_icon != is_playing:
            self._shows_pause_icon = is_playing
            icon = get_icon("pause" if is_playing else "play", state.view_state.theme)
            self.action_registry["map.toggle_playback"].setIcon(icon)

        if map_file := state.persistence.map_file:
            document_name = map_file.path.name
        elif dataset := state.workspace.dataset:
            document_name = translate_list_title(dataset.universe.title)
        else:
            document_name = ""
        self.setWindowTitle(f"{document_name}[*] – stockmap" if document_name else "stockmap[*]")
        self.setWindowModified(state.persistence.has_unsaved_changes)
