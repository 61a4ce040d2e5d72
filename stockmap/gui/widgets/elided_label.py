"""A one-line label that takes the width that is left."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QLabel, QSizePolicy

from stockmap.rendering.text import elide_text


class ElidedLabel(QLabel):
    """Shows plain text, with an ellipsis if it does not fit. `role` selects a style."""

    def __init__(self, role: str = "") -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self._full_text = ""
        self.setProperty("role", role)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def setText(self, text: str) -> None:
        self._full_text = text
        super().setText(elide_text(text, self.font(), self.contentsRect().width()))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.setText(self._full_text)
