"""The Help menu: the user guide, the t-SNE tutorial, the error log and the About box."""

from functools import partial
from importlib.metadata import version

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMainWindow, QMenu, QMessageBox

from stockmap.gui.actions.dependencies import MenuDependencies
from stockmap.gui.actions.registry import ActionRegistry
from stockmap.gui.views.help import HelpView, show_error_log
from stockmap.gui.views.tsne_tutorial import TsneTutorialView
from stockmap.utils.translation import tr, tr_noop

ABOUT_TEXT = tr_noop(
    "A map of which stocks move together. It describes the past and predicts no returns.\n\n"
    "The sample is Quandl's WIKI prices from 2013 to 2018, which are in the public domain, as "
    "mirrored on GitHub in teddykoker/survivorship-free-spy."
)


def populate_help_menu(
    menu: QMenu, registry: ActionRegistry, dependencies: MenuDependencies
) -> None:
    """Fill the Help menu."""
    window = dependencies.window
    add_action = partial(registry.add_action, menu)

    add_action("help.guide", tr("Using stockmap"), partial(_show_guide, window), "F1")
    show_tutorial = partial(dependencies.show_view, TsneTutorialView)
    add_action("help.tsne_tutorial", tr("How This Map Is Made"), show_tutorial)
    add_action("help.error_log", tr("Error Log"), partial(show_error_log, window))
    about_action = add_action("help.about", tr("About stockmap"), partial(_show_about_box, window))
    about_action.setMenuRole(QAction.MenuRole.AboutRole)


def _show_guide(window: QMainWindow) -> None:
    view = window.findChild(HelpView) or HelpView(window)
    view.show()
    view.raise_()
    view.activateWindow()


def _show_about_box(window: QMainWindow) -> None:
    QMessageBox.about(
        window, tr("About stockmap"), f"stockmap {version('stockmap')}\n\n{tr(ABOUT_TEXT)}"
    )
