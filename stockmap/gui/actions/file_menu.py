"""The File menu: opening, downloading, saving and exporting."""

from functools import partial
from pathlib import Path

import pandas as pd
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu

from stockmap.catalog.index_members import MEMBERS_AS_OF_MONTH
from stockmap.gui.actions.dependencies import MenuDependencies
from stockmap.gui.actions.registry import ActionRegistry
from stockmap.gui.widgets.factories import escape_mnemonics
from stockmap.market_data.ticker_lists import FUND_LIST_TITLES, INDEX_LIST_TITLES
from stockmap.storage.autosave import list_autosaves
from stockmap.storage.document import PriceSource
from stockmap.utils.translation import tr


def populate_lists_menu(
    menu: QMenu, registry: ActionRegistry, dependencies: MenuDependencies
) -> QMenu:
    """Add the actions that open or download a list, and return the Open Recent submenu."""
    open_controller = dependencies.open_controller
    workspace = dependencies.state.workspace
    add_action = partial(registry.add_action, menu)

    add_action("file.open_list", tr("Open My List…"), open_controller.choose_ticker_list)
    add_action(
        "file.open", tr("Open…"), open_controller.choose_files, QKeySequence.StandardKey.Open
    )
    add_action("file.open_directory", tr("Open Folder…"), open_controller.choose_directory)
    recent_menu = menu.addMenu(tr("Open Recent"))
    recent_menu.aboutToShow.connect(partial(_populate_recent_menu, recent_menu, dependencies))
    add_action(
        "file.open_sample", tr("Open the Sample"), partial(workspace.open_source, PriceSource())
    )
    menu.addSeparator()

    add_action(
        "file.download", tr("Download Prices…"), open_controller.prompt_for_download, "Ctrl+D"
    )
    index_menu = menu.addMenu(tr("Download an Index"))
    index_menu.addAction(
        tr("Members as of {month:yMMMM}", month=pd.Timestamp(MEMBERS_AS_OF_MONTH))
    ).setEnabled(False)
    for list_titles in (INDEX_LIST_TITLES, FUND_LIST_TITLES):
        index_menu.addSeparator()
        for list_name, title in list_titles.items():
            open_list = partial(workspace.open_source, PriceSource(lists=(list_name,)))
            registry.add_action(index_menu, f"file.download_list.{list_name}", tr(title), open_list)
    add_action(
        "file.add_tickers",
        tr("Add Tickers…"),
        open_controller.prompt_for_extra_tickers,
        "Ctrl+Shift+A",
    )
    add_action(
        "file.refresh", tr("Refresh Prices"), partial(workspace.reload_prices, refresh=True), "F5"
    )
    add_action(
        "file.offline",
        tr("Work Offline"),
        workspace.toggle_offline,
        is_checked=lambda: workspace.jobs.offline,
    )
    add_action(
        "file.open_metadata", tr("Import Names and Sectors…"), open_controller.choose_listing
    )
    return recent_menu


def populate_file_menu(
    menu: QMenu,
    lists_menu: QMenu,
    export_menu: QMenu,
    registry: ActionRegistry,
    dependencies: MenuDependencies,
) -> None:
    """Fill the File menu and its submenu `export_menu`. `lists_menu` must already be filled."""
    save_controller = dependencies.save_controller
    add_action = partial(registry.add_action, menu)

    menu.addActions(lists_menu.actions())
    menu.addSeparator()

    add_action("file.save", tr("Save Map"), save_controller.save_map, QKeySequence.StandardKey.Save)
    save_map_as = partial(save_controller.save_map, prompt_for_path=True)
    add_action("file.save_as", tr("Save Map As…"), save_map_as, "Ctrl+Shift+S")
    add_action("file.save_tickers", tr("Save Ticker List…"), save_controller.save_ticker_list)
    menu.addMenu(export_menu)
    _populate_export_menu(export_menu, registry, dependencies)
    menu.addSeparator()

    quit_action = add_action("file.quit", tr("Quit"), dependencies.window.close, "Ctrl+Q")
    quit_action.setMenuRole(QAction.MenuRole.QuitRole)


def _populate_export_menu(
    menu: QMenu, registry: ActionRegistry, dependencies: MenuDependencies
) -> None:
    export_report = dependencies.save_controller.prompt_report_export
    export_image = dependencies.save_controller.prompt_image_export
    export_table = dependencies.save_controller.prompt_table_export
    add_action = partial(registry.add_action, menu)

    add_action("export.png", tr("Map as PNG…"), partial(export_image, "png"), "Ctrl+E")
    add_action("export.svg", tr("Map as SVG…"), partial(export_image, "svg"))
    add_action("export.suggestions", tr("Picks as CSV…"), partial(export_table, "picks"))
    save_pick_tickers = dependencies.save_controller.save_pick_tickers
    add_action("export.basket_tickers", tr("Picks as Ticker List…"), save_pick_tickers)
    menu.addSeparator()

    add_action("export.report", tr("Portfolio Report as PDF…"), export_report, "Ctrl+Shift+E")
    add_action("export.orders", tr("Orders as CSV…"), partial(export_table, "orders"))


def _populate_recent_menu(menu: QMenu, dependencies: MenuDependencies) -> None:
    """Rebuild `menu` from the recent inputs and other documents' unsaved autosaves."""
    open_controller = dependencies.open_controller
    persistence = dependencies.state.persistence
    menu.clear()
    for inputs in persistence.get_recent_inputs():
        label = _format_recent_inputs(inputs)
        menu.addAction(escape_mnemonics(label), partial(open_controller.open_inputs, inputs))
    menu.addSeparator()
    for autosave in list_autosaves():
        if autosave.has_unsaved_changes and autosave.path != persistence.autosave.path:
            label = tr(
                "{title} (unsaved, {day:MMMd} {time})",
                title=autosave.title,
                day=autosave.modified_at,
                time=autosave.modified_at.time().isoformat("minutes"),
            )
            restore_autosave = partial(open_controller.open_autosave, autosave)
            menu.addAction(escape_mnemonics(label), restore_autosave)
    if menu.isEmpty():
        menu.addAction(tr("No Recent Files")).setEnabled(False)


def _format_recent_inputs(inputs: list[str]) -> str:
    """Return a label such as "prices.csv in data and 2 more"."""
    first_path = Path(inputs[0])
    directory_name = first_path.parent.name
    label = (
        tr("{file} in {directory}", file=first_path.name, directory=directory_name)
        if directory_name
        else inputs[0]
    )
    if len(inputs) > 1:
        label = tr("{file} and {count} more", file=label, count=len(inputs) - 1)
    return label
