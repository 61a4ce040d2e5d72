"""Input widgets for fractions, formatted values, optional limits and sets of keys."""

import re
from collections.abc import Callable, Collection, Mapping

from PySide6.QtCore import Qt
from PySide6.QtGui import QValidator
from PySide6.QtWidgets import (
    QCheckBox,
    QDoubleSpinBox,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QWidget,
)

from stockmap.gui.widgets.factories import create_hbox, with_properties
from stockmap.utils.formatting import localize_number

_CHECK_LIST_HEIGHT_PX = 96
_PADDING_PX = 24  # of a line edit's text


class DecimalSpinBox(QDoubleSpinBox):
    """A spin box for values below 1,000, in which both "." and "," are decimal marks."""

    def validate(self, text: str, position: int) -> tuple[QValidator.State, str, int]:
        """Accept either decimal mark. Qt would drop the other one, and turn 2.5 into 25."""
        number_text = text.removeprefix(self.prefix()).removesuffix(self.suffix())
        decimal_text = re.sub("[.,]", self.locale().decimalPoint(), number_text)
        return super().validate(text.replace(number_text, decimal_text, 1), position)


class ScaledSpinBox(DecimalSpinBox):
    """A spin box that displays a number times `scale`, by default a fraction as a percentage.

    `template` is the translated text around the number, for which it has a `{value}` placeholder.
    """

    def __init__(self, template: str = "", decimals: int = 1, scale: float = 100) -> None:
        prefix, _, suffix = (template or localize_number("{value}%")).partition("{value}")
        super().__init__(prefix=prefix, suffix=suffix, decimals=decimals, maximum=100)
        self._scale = scale
        self._number = 0.0

    def textFromValue(self, value: float) -> str:
        """Omit trailing zeros."""
        return self.locale().toString(value, "g", 6)

    def set_number(self, number: float) -> None:
        """Display `number`, which may have more decimals than are shown."""
        self._number = number
        self.setValue(self._scale * number)

    def get_number(self) -> float:
        """Return the typed number, or exactly that of `set_number` if it was not changed."""
        is_unchanged = abs(self.value() - self._scale * self._number) <= 0.5 / 10 ** self.decimals()
        return self._number if is_unchanged else round(self.value() / self._scale, 12)


class ValueEdit[Value](QLineEdit):
    """A line edit for a value whose text may be rounded. Unchanged text gives the exact value."""

    def __init__(
        self, placeholder: str, format_value: Callable[[Value], str], parse: Callable[[str], Value]
    ) -> None:
        super().__init__(placeholderText=placeholder)
        self.setMinimumWidth(self.fontMetrics().horizontalAdvance(placeholder) + _PADDING_PX)
        self._format_value = format_value
        self._parse = parse
        self._value_by_text: dict[str, Value] = {}

    def set_value(self, value: Value) -> None:
        """Display `value`."""
        self.setText(self._format_value(value))
        self._value_by_text = {self.text(): value}

    def get_value(self) -> Value:
        """Return the value of the text, or raise the `InputError` of `parse`."""
        text = self.text().strip()
        return self._value_by_text[text] if text in self._value_by_text else self._parse(text)


class OptionalLimit(QWidget):
    """A limit with a check box that switches it off.

    Args:
        spin_box: The editor of the limit.
        limit: The current limit.
        default: The limit to offer if it is off.
        off_value: The limit that has no effect.
    """

    def __init__(
        self, spin_box: ScaledSpinBox, limit: float, default: float, off_value: float
    ) -> None:
        super().__init__()
        self._off_value = off_value
        self.spin_box = spin_box
        self.check_box = with_properties(QCheckBox(), checked=limit != off_value)
        self.check_box.toggled.connect(spin_box.setEnabled)
        spin_box.setEnabled(limit != off_value)
        spin_box.set_number(default if limit == off_value else limit)
        layout = create_hbox(self.check_box, spin_box, spacing=0)
        layout.setStretch(1, 1)
        self.setLayout(layout)

    def setAccessibleName(self, name: str) -> None:
        self.check_box.setAccessibleName(name)
        self.spin_box.setAccessibleName(name)

    def get_limit(self) -> float:
        """Return the limit, or `off_value` if it is switched off."""
        return self.spin_box.get_number() if self.check_box.isChecked() else self._off_value


class CheckList(QListWidget):
    """A list of checkable `labels_by_key`, of which `checked_keys` start checked."""

    def __init__(self, labels_by_key: Mapping[str, str], checked_keys: Collection[str]) -> None:
        super().__init__()
        self.setMaximumHeight(_CHECK_LIST_HEIGHT_PX)
        self._keys = list(labels_by_key)
        for key, label in labels_by_key.items():
            check_state = Qt.CheckState.Checked if key in checked_keys else Qt.CheckState.Unchecked
            QListWidgetItem(label, self).setCheckState(check_state)

    def get_checked_keys(self) -> list[str]:
        """Return the keys of the checked items, in display order."""
        return [
            key
            for row, key in enumerate(self._keys)
            if self.item(row).checkState() == Qt.CheckState.Checked
        ]
