"""The submenu that chooses the language."""

from collections.abc import Callable

from PySide6.QtWidgets import QMenu

from stockmap.gui.actions.registry import ActionRegistry
from stockmap.utils.locale_choice import read_requested_language
from stockmap.utils.locales import LANGUAGE_NAMES, SOURCE_LANGUAGE, get_language
from stockmap.utils.translation import tr

_SYSTEM_CHOICE = "system"


def add_language_menu(
    menu: QMenu, registry: ActionRegistry, set_language: Callable[[str], object]
) -> None:
    """Append the submenu to `menu`. `set_language` gets a language, or "" for the system's."""
    current_choice = get_language() if read_requested_language() else _SYSTEM_CHOICE
    # The English word helps a user who cannot read the current language.
    title = "Language" if get_language() == SOURCE_LANGUAGE else f"{tr('Language')} (Language)"
    registry.add_exclusive_group(
        menu.addMenu(title),
        "view.language",
        {_SYSTEM_CHOICE: tr("System Default"), **LANGUAGE_NAMES},
        lambda: current_choice,
        lambda choice: set_language("" if choice == _SYSTEM_CHOICE else choice),
    )
