"""A bar of buttons that stays in view at the bottom of a scrolling panel."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLayout, QScrollArea, QWidget


class PanelFooter(QWidget):
    """A bar with `layout` in the bottom margin of `panel`'s viewport."""

    def __init__(self, panel: QScrollArea, layout: QLayout, height_px: int) -> None:
        super().__init__(panel)
        self._panel = panel
        self._height_px = height_px
        self.setObjectName("bar")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self.setLayout(layout)

        panel.setViewportMargins(0, 0, 0, height_px)
        # The viewport margin does not shorten the scroll bar, so a spacer does.
        scroll_bar_spacer = QWidget()
        scroll_bar_spacer.setFixedHeight(height_px)
        panel.addScrollBarWidget(scroll_bar_spacer, Qt.AlignmentFlag.AlignBottom)
        self.raise_()

    def update_geometry(self) -> None:
        """Follow a resize of the panel."""
        top = self._panel.height() - self._height_px
        self.setGeometry(0, top, self._panel.width(), self._height_px)
