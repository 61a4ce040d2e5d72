"""The container of one window's state objects."""

from PySide6.QtCore import QObject

from stockmap.gui.state.download_priority import DownloadPrioritizer
from stockmap.gui.state.editor import DocumentEditor
from stockmap.gui.state.persistence import PersistenceManager
from stockmap.gui.state.timeline import TimelineModel
from stockmap.gui.state.view_state import ViewState
from stockmap.gui.state.workspace import Workspace


class AppState:
    """The state objects that panels, views and controllers receive. GUI thread only.

    Attributes:
        workspace: The open document, with its dataset, embedding and valuation.
        jobs: The workspace's background job runner.
        player: The workspace's animation player.
        editor: Undoable edits to the document.
        download_prioritizer: Keeps the order of a running download up to date.
        view_state: Colours, labels, selection and camera.
        timeline: The rolling-window timeline.
        persistence: Saving, autosaving, recent inputs and preferences.
    """

    def __init__(self, parent: QObject) -> None:
        # Qt calls slots in the order of connection, so each object is updated before those that
        # are created after it, and all of them before the panels.
        self.workspace = Workspace(parent)
        self.jobs = self.workspace.jobs
        self.player = self.workspace.player
        self.editor = DocumentEditor(self.workspace)
        self.download_prioritizer = DownloadPrioritizer(self.workspace, self.editor)
        self.view_state = ViewState(self.workspace)
        self.timeline = TimelineModel(self.workspace, self.view_state)
        self.persistence = PersistenceManager(
            self.workspace, self.editor, self.view_state, self.timeline
        )

    def toggle_playback(self) -> None:
        """Pause or play the timeline if it is open, and otherwise the layout animation."""
        if self.timeline.is_playing:
            self.timeline.pause()
        elif self.timeline.is_active:
            self.timeline.play()
        else:
            self.workspace.toggle_playback()
