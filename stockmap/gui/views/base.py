"""Base class of the secondary windows."""

from PySide6.QtCore import SignalInstance
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QDialog, QWidget

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.factories import LayoutItem, create_label, create_vbox
from stockmap.utils.errors import InputError


class ToolWindow(QDialog):
    """A modeless window that tracks the application state while it is visible.

    Subclasses lay out their widgets, usually with `set_content`, and implement `refresh`.

    Args:
        parent: The window that owns this one.
        state: The main window's state.
        title: The window title.
        size: The preferred (width, height) in pixels, which is reduced to fit the screen.

    Attributes:
        job_key: The key for the window's background job, which is cancelled before each refresh
            and when the window closes.
        message_label: The label for the description, progress or error.
    """

    def __init__(self, parent: QWidget, state: AppState, title: str, size: tuple[int, int]) -> None:
        super().__init__(parent)
        self.state = state
        self.job_key = type(self).__name__
        self.message_label = create_label(role="muted")
        self.setWindowTitle(title)
        width, height = size
        screen_size = self.screen().availableSize()
        self.resize(min(width, screen_size.width() - 40), min(height, screen_size.height() - 70))

    def set_content(self, *items: LayoutItem, heading: QWidget | None = None) -> None:
        """Lay out `heading`, `message_label` and `items` from top to bottom."""
        header_widgets: list[QWidget] = (
            [heading, self.message_label] if heading else [self.message_label]
        )
        self.setLayout(create_vbox(*header_widgets, *items, margin=16, spacing=10))

    def invalidate_on(self, *signals: SignalInstance) -> None:
        """Connect each of `signals` to `invalidate`."""
        for signal in signals:
            signal.connect(self.invalidate)

    def show_and_raise(self) -> None:
        """Show the window, bring it to the front, and refresh it."""
        self.show()
        self.raise_()
        self.activateWindow()
        self.invalidate()

    def invalidate(self) -> None:
        """Cancel the window's job and refresh, if it is visible and a dataset is loaded."""
        if self.isVisible() and (dataset := self.state.workspace.dataset):
            self.state.jobs.cancel(self.job_key)
            self.refresh(dataset)

    def refresh(self, dataset: ReturnsDataset) -> None:
        """Update the content for `dataset`. Called only while the window is visible."""
        raise NotImplementedError

    def show_error(self, error: InputError) -> None:
        """Show `error` in `message_label`."""
        self.message_label.setText(str(error))

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():  # The window was closed, not minimised.
            self.state.jobs.cancel(self.job_key)
