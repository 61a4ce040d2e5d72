"""A registry of menu actions whose checked and enabled states follow the application state."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMenu, QWidget

from stockmap.gui.widgets.factories import escape_mnemonics
from stockmap.utils.translation import tr

Shortcut = str | QKeySequence.StandardKey


class ActionRegistry:
    """The window's actions, keyed by stable IDs such as "file.save". GUI thread only."""

    def __init__(self, window: QWidget) -> None:
        self._window = window
        self._actions: dict[str, QAction] = {}
        self._state_updaters: list[Callable[[], object]] = []

    def __getitem__(self, action_id: str) -> QAction:
        return self._actions[action_id]

    def add_action(
        self,
        menu: QMenu,
        action_id: str,
        text: str,
        on_triggered: Callable[[], object],
        shortcut: Shortcut = "",
        is_checked: Callable[[], object] | None = None,
        is_enabled: Callable[[], object] | None = None,
    ) -> QAction:
        """Create an action that the window owns, append it to `menu` and return it.

        Args:
            menu: The menu to append the action to.
            action_id: The registry key, which also becomes the action's object name.
            text: The label. An ampersand in it is displayed literally.
            on_triggered: Called without arguments when the action is triggered.
            shortcut: A key sequence such as "Ctrl+D", a standard key, or "" for no shortcut.
            is_checked: Makes the action checkable. `update_actions` calls it to get the state.
            is_enabled: Called by `update_actions` to get the enabled state.

        Raises:
            ValueError: If `action_id` is already registered.
        """
        if action_id in self._actions:
            raise ValueError(f"Duplicate action_id {action_id!r}.")
        action = QAction(escape_mnemonics(text), self._window)
        self._actions[action_id] = action
        action.setObjectName(action_id)
        if isinstance(shortcut, str):
            action.setShortcut(shortcut)
        else:
            action.setShortcuts(shortcut)
        shortcut_text = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        action.setToolTip(f"{text}  {shortcut_text}".strip())
        action.triggered.connect(lambda: on_triggered())  # Drops the signal's `checked` argument.
        action.triggered.connect(self.update_actions)
        menu.addAction(action)
        self._window.addAction(action)  # The shortcut must work even if `menu` is not in the bar.
        if is_checked:
            action.setCheckable(True)
            self._state_updaters.append(lambda: action.setChecked(bool(is_checked())))
        if is_enabled:
            self._state_updaters.append(lambda: action.setEnabled(bool(is_enabled())))
        return action

    def add_exclusive_group(
        self,
        menu: QMenu,
        id_prefix: str,
        labels: Mapping[Any, str],
        get_value: Callable[[], Any],
        set_value: Callable[[Any], object],
    ) -> None:
        """Append a group of checkable actions to `menu`, of which at most one is checked.

        Args:
            menu: The menu to append the actions to.
            id_prefix: Each action's ID is `f"{id_prefix}.{value}"` in lower case.
            labels: The untranslated label of each value, in menu order.
            get_value: Returns the current value. If it is not in `labels`, nothing is checked.
            set_value: Called with the value of the action that is triggered.
        """

        def is_current_value(value: Any) -> object:
            return get_value() == value

        group = QActionGroup(menu)
        group.setExclusionPolicy(QActionGroup.ExclusionPolicy.ExclusiveOptional)
        for value, text in labels.items():
            action = self.add_action(
                menu,
                f"{id_prefix}.{value}".lower(),
                tr(text),
                partial(set_value, value),
                is_checked=partial(is_current_value, value),
            )
            group.addAction(action)

    def update_actions(self) -> None:
        """Refresh the checked and enabled states of all actions."""
        for update_state in self._state_updaters:
            update_state()


def add_mnemonics(menu: QMenu) -> None:
    """Assign a distinct mnemonic to each item of `menu` and, recursively, of its submenus.

    The first unused ASCII character that starts a word is preferred. Labels that already contain an
    ampersand are left unchanged.
    """
    used_characters: set[str] = set()
    for action in menu.actions():
        text = action.text()
        candidate_indices = [
            index
            for index, character in enumerate(text)
            if character.isascii()
            and character.isalnum()
            and character.lower() not in used_characters
        ]
        if candidate_indices and "&" not in text:
            word_starts = [i for i in candidate_indices if i == 0 or text[i - 1] == " "]
            mnemonic_index = word_starts[0] if word_starts else candidate_indices[0]
            used_characters.add(text[mnemonic_index].lower())
            action.setText(f"{text[:mnemonic_index]}&{text[mnemonic_index:]}")
        submenu = action.menu()
        if isinstance(submenu, QMenu):
            add_mnemonics(submenu)
