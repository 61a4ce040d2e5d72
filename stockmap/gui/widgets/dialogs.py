"""A generic form dialog and file choosers."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QMessageBox,
    QTabWidget,
    QWidget,
)

from stockmap.gui.widgets.factories import (
    create_container,
    create_label,
    create_vbox,
    format_tooltip,
    set_text_or_hide,
)
from stockmap.utils.errors import InputError
from stockmap.utils.filesystem import make_safe_file_name
from stockmap.utils.translation import tr

TABLE_FILE_PATTERNS = "*.csv *.tsv *.txt *.xlsx *.xls *.ods *.parquet *.ofx *.qfx *.xml *.zip"


class FormDialog(QDialog):
    """A window-modal form that opens on construction and is deleted when it closes.

    Args:
        parent: Any widget of the parent window.
        title: Window title.
        text: Explanation shown above the fields.
        fields: Input widgets by displayed label, in display order.
        on_accept: Called when the user accepts. If it raises `InputError`, the dialog stays open
            and shows the message. If None, there is only a Cancel button, for fields that apply
            their own changes.
        accept_text: Label of the accept button, by default "OK".
        default_to_cancel: Whether Enter activates Cancel.
        tabs: The labels of the fields on each tab, by its title. Other fields are above the tabs.
    """

    def __init__(
        self,
        parent: QWidget,
        title: str,
        text: str,
        fields: Mapping[str, QWidget],
        on_accept: Callable[[], object] | None,
        accept_text: str = "",
        default_to_cancel: bool = False,
        tabs: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        super().__init__(parent.window())
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(440)
        self.fields = fields
        self._on_accept = on_accept
        self.error_label = create_label(role="notice")
        self.error_label.hide()
        form_layout = QFormLayout()
        layouts_by_label = dict.fromkeys(fields, form_layout)
        if tabs:
            tab_widget = QTabWidget()
            form_layout.addRow(tab_widget)
            for tab_title, labels in tabs.items():
                tab_layout = QFormLayout()
                tab_layout.setContentsMargins(0, 12, 0, 0)
                tab_widget.addTab(create_container(tab_layout, "page"), tab_title)
                layouts_by_label |= dict.fromkeys(labels, tab_layout)
        for label, widget in fields.items():
            widget.setAccessibleName(label)
            layout = layouts_by_label[label]
            row = layout.rowCount() - bool(tabs and layout is form_layout)  # above the tabs
            layout.insertRow(row, create_label(label, wrap=False), widget)
        # Qt's standard buttons are avoided because they have icons, which are slow to load.
        button_box = QDialogButtonBox()
        accept_button = button_box.addButton(
            accept_text or tr("OK"), QDialogButtonBox.ButtonRole.AcceptRole
        )
        accept_button.setVisible(on_accept is not None)
        cancel_button = button_box.addButton(tr("Cancel"), QDialogButtonBox.ButtonRole.RejectRole)
        button_box.accepted.connect(self.accept)
        button_box.rejected.connect(self.reject)
        text_label = create_label(text, "muted")
        self.setLayout(
            create_vbox(
                text_label, form_layout, self.error_label, button_box, margin=18, spacing=12
            )
        )
        if default_to_cancel:
            cancel_button.setDefault(True)
            cancel_button.setFocus()
        self.open()

    def accept(self) -> None:
        if self._on_accept is None:
            return
        try:
            self._on_accept()
        except InputError as error:
            set_text_or_hide(self.error_label, str(error))
        else:
            super().accept()


def _add_all_files(name_filter: str) -> str:
    description = tr("All files")
    return f"{name_filter};;{description} (*)"


def choose_input_file(parent: QWidget, title: str, name_filter: str) -> str:
    """Prompt for an existing file and return its path, or "" if the user cancels."""
    return QFileDialog.getOpenFileName(parent, title, "", _add_all_files(name_filter))[0]


def choose_input_files(parent: QWidget, title: str, name_filter: str) -> list[str]:
    """Prompt for existing files and return their paths, or an empty list if the user cancels."""
    return QFileDialog.getOpenFileNames(parent, title, "", _add_all_files(name_filter))[0]


def choose_output_file[Key](
    parent: QWidget, title: str, default_name: str, extension: str, file_types: Mapping[Key, str]
) -> tuple[Path, Key] | None:
    """Prompt for an output path and a file type.

    Args:
        parent: Parent of the dialog.
        title: Window title.
        default_name: Suggested file name, without the extension.
        extension: File extension without the dot. It is appended if the path lacks it.
        file_types: Displayed description by file type key.

    Returns:
        The path and the key of the selected file type, or None if the user cancels.
    """
    # Qt reports the selected filter only by its text.
    key_by_filter = {
        f"{description} (*.{extension})": key for key, description in file_types.items()
    }
    dialog = QFileDialog(parent, title, "", ";;".join(key_by_filter))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(extension)
    dialog.selectFile(make_safe_file_name(default_name, extension))
    selected_paths = dialog.selectedFiles() if dialog.exec() else []
    dialog.deleteLater()
    if not selected_paths:
        return None
    path = Path(selected_paths[0])
    # Qt treats the ".2" of "map v1.2" as an extension and does not append the default suffix.
    if path.suffix.lower() != f".{extension}":
        path = path.with_name(f"{path.name}.{extension}")
        if path.exists():
            question = tr("{file_name} already exists. Replace it?", file_name=path.name)
            reply = QMessageBox.question(parent, title, format_tooltip(question))
            if reply != QMessageBox.StandardButton.Yes:
                return None
    return path, key_by_filter[dialog.selectedNameFilter()]
