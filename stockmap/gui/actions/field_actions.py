"""Menu actions that display and set the fields of an immutable record, such as `Settings`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from PySide6.QtWidgets import QMenu

from stockmap.gui.actions.registry import ActionRegistry


@dataclass(frozen=True)
class FieldActionBuilder:
    """Appends actions to `menu`, each of which is bound to one field of a record.

    Attributes:
        menu: The menu to append to.
        registry: Registers the actions.
        get_record: Returns the current record.
        update_record: Called with a field's new value as a keyword argument.
    """

    menu: QMenu
    registry: ActionRegistry
    get_record: Callable[[], object]
    update_record: Callable[..., object]

    def add_toggle(self, action_id: str, text: str, field_name: str) -> None:
        """Append a checkable action that negates the Boolean field `field_name`."""
        is_checked = partial(self._get_value, field_name)

        def toggle_field() -> None:
            self._set_value(field_name, not is_checked())

        self.registry.add_action(self.menu, action_id, text, toggle_field, is_checked=is_checked)

    def add_choice_menu(
        self, id_prefix: str, title: str, field_name: str, labels: Mapping[Any, str]
    ) -> QMenu:
        """Append and return a submenu that sets `field_name` to one of the keys of `labels`."""
        submenu = self.menu.addMenu(title)
        get_value = partial(self._get_value, field_name)
        set_value = partial(self._set_value, field_name)
        self.registry.add_exclusive_group(submenu, id_prefix, labels, get_value, set_value)
        return submenu

    def _get_value(self, field_name: str) -> object:
        return getattr(self.get_record(), field_name)

    def _set_value(self, field_name: str, value: object) -> None:
        self.update_record(**{field_name: value})
