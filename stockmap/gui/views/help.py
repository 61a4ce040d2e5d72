"""The help and error log windows.

Neither needs a dataset or an external program, so both still open if loading has failed.
"""

from PySide6.QtCore import Qt
from PySide6.QtGui import QFontDatabase, QGuiApplication, QTextCursor
from PySide6.QtWidgets import QDialog, QFrame, QPlainTextEdit, QTextBrowser, QWidget

from stockmap.gui.views.help_text import build_help_html
from stockmap.gui.widgets.factories import create_button, create_hbox, create_label, create_vbox
from stockmap.utils import error_log
from stockmap.utils.translation import tr, tr_noop

HELP_STYLE_SHEET = (
    "h3 { margin-top: 18px; margin-bottom: 0 } p { margin: 6px 0; line-height: 115% }"
)
ERROR_LOG_INTRO = tr_noop(
    "To report a fault, copy this and say what you were doing. It holds no tickers, amounts or "
    "names of your files, and stockmap sends it nowhere."
)


class HelpView(QDialog):
    """The user guide."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("Using stockmap"))
        self.text_browser = QTextBrowser()
        self.text_browser.setFrameShape(QFrame.Shape.NoFrame)
        self.text_browser.document().setDocumentMargin(24)
        self.text_browser.document().setDefaultStyleSheet(HELP_STYLE_SHEET)
        self.text_browser.setHtml(build_help_html())
        self.setLayout(create_vbox(self.text_browser))
        self.resize(640, min(780, self.screen().availableSize().height() - 70))


class ErrorLogView(QDialog):
    """A read-only snapshot of the error log, to copy into a bug report. Deleted on close."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("Error Log"))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        log_text = error_log.read_log().rstrip()
        if not log_text:
            log_text = "\n\n".join(
                [error_log.describe_environment(), tr("No error has been logged.")]
            )
        self.log_text_edit = QPlainTextEdit(log_text, readOnly=True)
        self.log_text_edit.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.log_text_edit.moveCursor(QTextCursor.MoveOperation.End)  # The latest entry is last.

        self.copy_button = create_button(tr("Copy All"), self._copy_to_clipboard)
        path_label = create_label(str(error_log.get_log_path()), "muted")
        path_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        footer_layout = create_hbox(
            path_label, self.copy_button, create_button(tr("Close"), self.close), spacing=10
        )
        footer_layout.setStretch(0, 1)
        intro_label = create_label(tr(ERROR_LOG_INTRO))
        self.setLayout(
            create_vbox(intro_label, self.log_text_edit, footer_layout, margin=16, spacing=10)
        )
        self.resize(820, min(560, self.screen().availableSize().height() - 70))

    def _copy_to_clipboard(self) -> None:
        QGuiApplication.clipboard().setText(self.log_text_edit.toPlainText())
        self.copy_button.setText(tr("Copied"))


def show_error_log(parent: QWidget) -> None:
    """Open the current error log, closing any earlier `ErrorLogView` of `parent`."""
    for stale_view in parent.findChildren(ErrorLogView):
        stale_view.close()
    ErrorLogView(parent).show()
