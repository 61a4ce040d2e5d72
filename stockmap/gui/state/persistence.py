"""Saving, autosaving for crash recovery, recent inputs and window preferences."""

from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QObject, QSettings, QTimer, Signal

from stockmap.gui.state.editor import DocumentEditor
from stockmap.gui.state.timeline import TimelineModel
from stockmap.gui.state.view_state import ViewOptions, ViewState
from stockmap.gui.state.workspace import Workspace
from stockmap.services.load_state import LoadKind, PendingLoad
from stockmap.storage.autosave import Autosave, delete_autosave
from stockmap.storage.document import Document
from stockmap.storage.file_format import ChangedOnDiskError, MapFile
from stockmap.utils.errors import InputError
from stockmap.utils.filesystem import get_settings_directory
from stockmap.utils.translation import tr

MAX_RECENT_COUNT = 10
_AUTOSAVE_DELAY_MS = 400


class PersistenceManager(QObject):
    """Saves and autosaves the document, and tracks unsaved changes. GUI thread only.

    Files are written from snapshots by `JobRunner.submit_write`.

    Attributes:
        changed: Emitted when `map_file` or `has_unsaved_changes` may have changed.
        saved: Emitted with a status message after a file has been saved or exported.
        conflict_detected: Emitted with the `ChangedOnDiskError` and the path when a save is
            rejected because the file has changed since it was opened.
        preferences: The window's settings, which are stored in `window.ini`.
        map_file: The `.stockmap` file of the open document, or None if it has none.
        autosave: The autosave of the open document.
    """

    changed = Signal()
    saved = Signal(str)
    conflict_detected = Signal(object, object)

    def __init__(
        self,
        workspace: Workspace,
        editor: DocumentEditor,
        view_state: ViewState,
        timeline: TimelineModel,
    ) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self._view_state = view_state
        self._timeline = timeline
        preferences_path = get_settings_directory() / "window.ini"
        self.preferences = QSettings(str(preferences_path), QSettings.Format.IniFormat, self)
        self.map_file: MapFile | None = None
        self.autosave = Autosave()
        # The document as it was last opened or saved. None if it was opened with unsaved changes.
        self._clean_document: Document | None = Document()
        # The autosave that the document was restored from. It is deleted once the new one exists.
        self._superseded_autosave_path: Path | None = None
        self._universe_token = object()  # Replaced whenever another list or document is opened.
        self._last_autosaved_state: tuple[Document, ViewOptions] | None = None
        self._last_write_error: InputError | None = None
        self._autosave_timer = QTimer(self, interval=_AUTOSAVE_DELAY_MS, singleShot=True)
        self._autosave_timer.timeout.connect(self._write_autosave)

        workspace.open_requested.connect(self._write_autosave)
        editor.changed.connect(self._on_edited)
        workspace.load_committed.connect(self._on_load_committed)
        for signal in (
            workspace.embedding_ready,
            workspace.edited,
            view_state.changed,
            view_state.geometry_changed,
        ):
            signal.connect(self._schedule_autosave)

    @property
    def has_unsaved_changes(self) -> bool:
        """Whether the document has changes that are not in a saved map.

        Changes to the portfolios, listing edits, removed tickers, fund holdings, locks and
        rejections always count. Changes to the settings, the other suggestion options and the
        prices count only if the document has a map file.
        """
        clean = self._clean_document
        if clean is None:
            return self._workspace.dataset is not None
        current = self._timeline.with_original_period(self._workspace.document)
        if _get_user_data(current) != _get_user_data(clean):
            return True
        return self.map_file is not None and (
            current.settings != clean.settings
            or current.suggestion_options != clean.suggestion_options
            or current.universe != clean.universe
        )

    def create_snapshot(self) -> Document:
        """Return the document to save, with the view options and without the timeline's period."""
        return replace(
            self._timeline.with_original_period(self._workspace.document),
            view_state=self._view_state.serialize_options(),
        )

    def save_map(self, path: Path, overwrite: bool = False) -> None:
        """Save the document to `path` in the background, provided that a dataset is loaded.

        If `path` is the open map file and has changed on disk, it is left intact and
        `conflict_detected` is emitted, unless `overwrite` is True.
        """
        if not self._workspace.dataset:
            return
        document = self.create_snapshot()
        universe_token = self._universe_token
        if document.universe and document.universe.provisional:
            status_message = tr(
                "Saved {file_name}, without the provisional stocks", file_name=path.name
            )
        else:
            status_message = tr("Saved {file_name}", file_name=path.name)
        if self.map_file and self.map_file.path.resolve() == path.resolve() and not overwrite:
            map_file = self.map_file
        else:
            map_file = MapFile(path)  # It has no fingerprint, so it detects no conflict.

        def write_map(_: object) -> list[None]:
            map_file.save(document)
            return [None]  # One result, so that `on_saved` is called.

        def on_saved(_: None) -> None:
            self.add_recent_inputs([str(path)])
            self.saved.emit(status_message)
            # Another list or document may have been opened during the write.
            if universe_token is self._universe_token:
                self.map_file = map_file
                self._clean_document = document
                self._last_autosaved_state = None
                self._schedule_autosave()
                self.changed.emit()

        def on_error(error: InputError) -> None:
            if isinstance(error, ChangedOnDiskError):
                self._last_write_error = error
                self.conflict_detected.emit(error, path)
            else:
                self._on_write_error(error)

        self._workspace.jobs.submit_write(path.resolve(), write_map, on_saved, on_error)

    def get_recent_inputs(self) -> list[list[str]]:
        """Return the recent entries, newest first. Each lists inputs that were opened together."""
        lines = str(self.preferences.value("recent", "")).split("\n")
        return [line.split("\t") for line in lines if line]

    def add_recent_inputs(self, inputs: list[str]) -> None:
        """Make `inputs` the newest recent entry, keeping at most `MAX_RECENT_COUNT` entries."""
        older_entries = [entry for entry in self.get_recent_inputs() if entry != inputs]
        entries = [inputs, *older_entries][:MAX_RECENT_COUNT]
        self.preferences.setValue("recent", "\n".join("\t".join(entry) for entry in entries))

    def flush_before_quit(self) -> InputError | None:
        """Block until pending writes, a final autosave and the preferences are on disk.

        Returns:
            The reason why quitting would lose unsaved changes, or None if it is safe to quit.
        """
        self._last_write_error = None
        self._workspace.jobs.wait_for_writes()
        # Force the write: another window may have restored this autosave and then deleted it.
        self._last_autosaved_state = None
        self._write_autosave()
        self._workspace.jobs.wait_for_writes()
        self.preferences.sync()
        if self._workspace.dataset is None and self._workspace.document.portfolios.tickers:
            self._last_write_error = InputError(
                tr("With no map there is nowhere to keep your holdings. Use Save Holdings first.")
            )
        return self._last_write_error if self.has_unsaved_changes else None

    def _on_edited(self) -> None:
        self.changed.emit()
        self._write_autosave()

    def _on_load_committed(self, load: PendingLoad) -> None:
        if load.kind is LoadKind.NEW_DOCUMENT:
            self.autosave = Autosave()
            self._superseded_autosave_path = load.origin.autosave_path
            self.map_file = load.origin.map_file
            # Portfolios that the user added while the document was loading count as unsaved.
            as_opened = replace(self._workspace.document, portfolios=load.document.portfolios)
            self._clean_document = None if load.origin.has_unsaved_changes else as_opened
        elif load.kind is LoadKind.NEW_LIST:
            # Portfolios and listing edits carry over to the new list. Removed tickers and changes
            # to a map file do not, so the autosave that holds them must not be overwritten.
            if self._last_autosaved_state:
                autosaved_document, _ = self._last_autosaved_state
                if autosaved_document.removed_tickers or self.map_file:
                    self.autosave = Autosave()
            self.map_file = None
        if load.kind is not LoadKind.UPDATE:
            self._universe_token = object()
        self.changed.emit()
        self._schedule_autosave()

    def _schedule_autosave(self) -> None:
        if not self._autosave_timer.isActive():
            self._autosave_timer.start()

    def _write_autosave(self) -> None:
        """Start writing the autosave, unless nothing has changed since the last one."""
        self._autosave_timer.stop()
        current_state = (self._workspace.document, self._view_state.options)
        if current_state == self._last_autosaved_state or self._workspace.dataset is None:
            return
        self._last_autosaved_state = current_state
        autosave = self.autosave
        superseded_path = self._superseded_autosave_path
        # A copy, because a save on another worker updates the fingerprint in place.
        map_file = replace(self.map_file) if self.map_file else None
        snapshot = self.create_snapshot()
        has_unsaved_changes = self.has_unsaved_changes

        def write_snapshot(_: object) -> tuple[()]:
            try:
                autosave.save(snapshot, has_unsaved_changes, map_file)
            except InputError as error:
                raise InputError(
                    tr("Your changes are not being backed up. {cause}", cause=str(error))
                ) from error
            if superseded_path:
                delete_autosave(superseded_path)
            return ()

        self._superseded_autosave_path = None
        self._workspace.jobs.submit_write(
            autosave.path, write_snapshot, on_error=self._on_write_error
        )

    def _on_write_error(self, error: InputError) -> None:
        self._last_write_error = error
        self._workspace.jobs.failed.emit(str(error))


def _get_user_data(document: Document) -> tuple[object, ...]:
    """Return the fields whose changes count as unsaved even without a map file."""
    return (
        document.listing_edits,
        document.removed_tickers,
        document.user_fund_holdings,
        document.portfolios.without_example().items,
        document.suggestion_options.excluded_tickers,
        document.suggestion_options.locked_tickers,
    )
