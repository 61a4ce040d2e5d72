"""Integration of text inputs with the window's Undo, Redo and Save commands."""

from PySide6.QtCore import QCoreApplication, QEvent
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QLineEdit, QWidget

_UNDO_REDO_KEYS = (QKeySequence.StandardKey.Undo, QKeySequence.StandardKey.Redo)


def is_undo_shortcut_override(event: QEvent) -> bool:
    """Return whether `event` lets the focused widget override the Undo or Redo shortcut."""
    return (
        isinstance(event, QKeyEvent)
        and event.type() == QEvent.Type.ShortcutOverride
        and any(map(event.matches, _UNDO_REDO_KEYS))
    )


def commit_pending_edit(window: QWidget) -> None:
    """Commit the modified text of the focused line edit or table cell by clearing its focus."""
    focused_widget = window.focusWidget()
    if isinstance(focused_widget, QLineEdit) and focused_widget.isModified():
        focused_widget.clearFocus()
        # Deliver queued signals, so that the edit is applied before this function returns.
        QCoreApplication.sendPostedEvents(None, QEvent.Type.MetaCall)


class LineEdit(QLineEdit):
    """A line edit that passes Undo and Redo to the window unless it contains modified text."""

    def event(self, event: QEvent) -> bool:
        if is_undo_shortcut_override(event) and not (self.isModified() and self.text()):
            event.ignore()
            return False
        return super().event(event)
