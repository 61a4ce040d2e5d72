"""The timeline, which slides a rolling window through the price history.

Each window is displayed by applying ordinary settings with that period to the workspace.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from PySide6.QtCore import QObject, Qt, Signal

from stockmap.gui.state.view_state import ViewState
from stockmap.gui.state.workspace import Workspace
from stockmap.mapping.timeline import build_window_settings, compute_similarity_history
from stockmap.rendering.scene import normalize_coordinates
from stockmap.stats.arrays import FloatArray
from stockmap.storage.document import Document
from stockmap.utils.errors import InputError

MAX_TRAIL_LENGTH = 18  # The number of earlier windows in the selected stock's trail.
_MAX_TRAIL_INDEX_JUMP = 3  # Seeking by more windows than this clears the trail.


class TimelineModel(QObject):
    """The timeline's chart data, position and playback state. GUI thread only.

    Attributes:
        changed: Emitted when any other attribute may have changed.
        window_months: The length of the rolling window.
        mean_similarities: The mean pairwise similarity in each window, indexed by the window's
            last trading day. It is empty until it has been computed.
        current_index: The position of the selected window in `mean_similarities`.
        is_playing: Whether `current_index` advances automatically.
        is_active: Whether the timeline is open.
    """

    changed = Signal()

    def __init__(self, workspace: Workspace, view_state: ViewState) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self._view_state = view_state
        self.window_months = 6
        self.mean_similarities = pd.Series(dtype=float)
        self.current_index = 0
        self.is_playing = False
        self.is_active = False
        # The document from before the timeline was opened, kept while a window may be displayed.
        self._original_document: Document | None = None
        # Whether to request the original period again if the first request is dropped.
        self._is_restore_pending = False
        self._chart_cache_key: object = None
        # The last window requested from the workspace. It is None until the chart data arrives,
        # and -1 from then until the next request.
        self._requested_index: int | None = None
        # The tickers and normalized coordinates of recent windows, oldest first.
        self._trail_layouts: list[tuple[pd.Index, FloatArray]] = []
        workspace.open_requested.connect(self.close)
        workspace.load_committed.connect(self._on_load_committed)
        workspace.jobs.changed.connect(self._retry_restore, Qt.ConnectionType.QueuedConnection)
        workspace.dataset_changed.connect(self._reload_chart_if_stale)
        workspace.embedding_ready.connect(self._record_layout)
        workspace.error_occurred.connect(self.pause)
        workspace.jobs.changed.connect(self._request_next_period)
        workspace.player.frame_changed.connect(self._request_next_period)
        view_state.selection_changed.connect(self._update_trail)

    def open(self, months: int | None = None) -> None:
        """Open the timeline and compute `mean_similarities` in the background.

        This does nothing without a dataset, or while another list or document is loading.

        Args:
            months: The window length, or None to keep `window_months`.
        """
        dataset = self._workspace.dataset
        if not dataset or self._workspace.is_switching_universe:
            return
        self.window_months = months or self.window_months
        self.is_active = True
        if self._original_document is None:
            self._original_document = self._workspace.document
        self._chart_cache_key = self._build_chart_cache_key()
        self._workspace.jobs.submit(
            "timeline",
            lambda _: compute_similarity_history(dataset, self.window_months),
            self._on_result,
            self._on_error,
        )
        self.changed.emit()

    def close(self, restore: bool = True) -> None:
        """Close the timeline and, if `restore` is True, return to the period from before it."""
        if self._requested_index is not None and restore:
            self._restore_original_period()
            self._is_restore_pending = True
        elif not (restore and self._is_restore_pending):
            self._original_document = None
        self.is_active = False
        self._requested_index = None
        self._trail_layouts = []
        self._set_playing(False)
        self.mean_similarities = pd.Series(dtype=float)
        self._view_state.trail = None
        self._workspace.jobs.cancel("timeline")
        self.changed.emit()

    def with_original_period(self, document: Document) -> Document:
        """Return `document` with the period that closing the timeline would restore.

        The original coordinates are restored too, unless other settings or the prices have
        changed, in which case the result has none.
        """
        original = self._original_document
        if original is None:
            return document
        settings = document.settings.with_period_of(original.settings)
        is_same_map = settings == original.settings and document.universe is original.universe
        coordinates = original.coordinates if is_same_map else None
        return replace(document, settings=settings, coordinates=coordinates)

    def toggle(self) -> None:
        """Close the timeline if it is open, and otherwise open it."""
        if self.is_active:
            self.close()
        else:
            self.open()

    def seek(self, index: int) -> None:
        """Select the window at position `index` of `mean_similarities`."""
        self.current_index = index
        self._request_next_period()
        self.changed.emit()

    def play(self) -> None:
        """Start playback from the selected window, or from the first if the last is selected."""
        self._set_playing(not self.mean_similarities.empty)
        is_at_end = self.current_index >= len(self.mean_similarities) - 1
        self.seek(0 if is_at_end else self.current_index)

    def pause(self) -> None:
        """Stop playback at the selected window."""
        self._set_playing(False)
        self.changed.emit()

    def _set_playing(self, is_playing: bool) -> None:
        self.is_playing = is_playing
        self._workspace.player.use_linear_easing = is_playing

    def _restore_original_period(self) -> None:
        document = replace(self._workspace.document, settings=self._workspace.settings)
        document = self.with_original_period(document)
        self._workspace.apply_settings(document.settings, document.coordinates)

    def _retry_restore(self) -> None:
        """Request the original period again, which a cancellation or failed download can drop."""
        if (
            self._is_restore_pending
            and self._original_document
            and not (self.is_active or self._workspace.is_building_map)
        ):
            self._is_restore_pending = False
            self._restore_original_period()

    def _on_load_committed(self) -> None:
        if not self.is_active:
            self._original_document = None
            self._is_restore_pending = False

    def _on_result(self, mean_similarities: pd.Series) -> None:
        """Store the chart data and select the first window that reaches the dataset's end date."""
        dataset = self._workspace.dataset
        end_date = dataset.end if dataset else mean_similarities.index[-1]
        self.mean_similarities = mean_similarities
        self._requested_index = -1
        index = int(mean_similarities.index.searchsorted(end_date))
        self.seek(min(index, len(mean_similarities) - 1))

    def _on_error(self, error: InputError) -> None:
        self.close()
        self._workspace.error_occurred.emit(error)

    def _request_next_period(self) -> None:
        """Advance playback, and request the selected window once no map is being built.

        A new request would supersede the running one, so a dragged slider would show no maps
        until it stopped.
        """
        workspace = self._workspace
        if self.mean_similarities.empty or workspace.is_building_map:
            return
        if (
            self.is_playing
            and self.current_index == self._requested_index
            and workspace.player.is_nearly_finished
        ):
            if self.current_index == len(self.mean_similarities) - 1:
                self.pause()
                return
            self.current_index += 1
            self.changed.emit()
        if self.current_index == self._requested_index:
            return
        if (
            self._requested_index is None
            or abs(self.current_index - self._requested_index) > _MAX_TRAIL_INDEX_JUMP
        ):
            self._trail_layouts = []
        self._requested_index = self.current_index
        end_date = self.mean_similarities.index[self.current_index]
        settings = build_window_settings(workspace.settings, end_date, self.window_months)
        workspace.apply_settings(settings)

    def _reload_chart_if_stale(self) -> None:
        if self.is_active and self._chart_cache_key != self._build_chart_cache_key():
            self.open()

    def _build_chart_cache_key(self) -> object:
        """Return the document's values on which `mean_similarities` depends."""
        document = self._workspace.document
        return (
            document.universe,
            document.removed_tickers,
            document.settings.frequency,
            document.settings.currency,
        )

    def _record_layout(self) -> None:
        embedding = self._workspace.embedding
        if self.is_active and embedding:
            layout = (embedding.dataset.tickers, normalize_coordinates(embedding.coordinates))
            self._trail_layouts = [*self._trail_layouts[-MAX_TRAIL_LENGTH:], layout]
            self._update_trail()

    def _update_trail(self) -> None:
        """Set the trail to the selected stock's points in the windows before the displayed one."""
        ticker = self._view_state.options.selected
        trail_points = [
            points[tickers.get_loc(ticker)]
            for tickers, points in self._trail_layouts[:-1]
            if ticker in tickers
        ]
        self._view_state.trail = np.array(trail_points) if trail_points else None
