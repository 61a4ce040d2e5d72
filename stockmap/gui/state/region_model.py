"""The labelled regions and overlap offsets of the displayed map.

A background job computes them once the embedding is complete, so that no frame waits for them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from PySide6.QtCore import QObject, Signal

from stockmap.gui.state.workspace import Workspace
from stockmap.mapping.embedding import StockEmbedding
from stockmap.mapping.regions import Region, find_regions, map_regions_to_tickers
from stockmap.rendering.scene import compute_overlap_offsets, normalize_coordinates
from stockmap.services.load_state import LoadKind, PendingLoad
from stockmap.stats.arrays import FloatArray

_JOB_KEY = "regions"
_FADE_IN_FRACTION = 0.3  # The regions fade in during this final fraction of the iterations.


@dataclass(frozen=True, eq=False)
class RegionResult:
    """The regions and overlap offsets of one embedding. Any thread may read it.

    Attributes:
        tickers: The ticker of each row.
        regions: The labelled regions.
        overlap_offsets: Display offsets that separate coincident points, with shape
            `(n_stocks, 2)`.
    """

    tickers: pd.Index
    regions: list[Region]
    overlap_offsets: FloatArray


class RegionModel(QObject):
    """Holds the latest `RegionResult` and recomputes it for each embedding. GUI thread only.

    Attributes:
        changed: Emitted when the background job has delivered a new result.
    """

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self._result = _create_empty_result()
        workspace.load_committed.connect(self._on_load_committed)
        workspace.embedding_ready.connect(self._start_region_job)

    @property
    def regions(self) -> list[Region]:
        return self._result.regions

    @property
    def overlap_offsets(self) -> FloatArray:
        return self._result.overlap_offsets

    @property
    def fade_in_progress(self) -> float:
        """The opacity of the regions at the current playback position, from 0 to 1."""
        player = self._workspace.player
        if not (player.is_animating_iterations or player.is_paused):
            return 1
        if not player.step_count:
            return 0
        remaining_fraction = 1 - player.step / player.step_count
        return max(1 - remaining_fraction / _FADE_IN_FRACTION, 0)

    def create_result_getter(self) -> Callable[[], RegionResult]:
        """Return a function that a worker thread can call to get the current map's result.

        If the region job is still running, the function computes the result itself.
        """
        result = self._result
        embedding = self._workspace.embedding
        if embedding and self._workspace.jobs.is_busy(_JOB_KEY):
            return partial(_compute_region_result, embedding, result.regions)
        return lambda: result

    def _on_load_committed(self, load: PendingLoad) -> None:
        """Carry the result over by ticker on an update, so that regions move with their stocks."""
        dataset = self._workspace.dataset
        assert dataset
        self._workspace.jobs.cancel(_JOB_KEY)
        previous = self._result if load.kind is LoadKind.UPDATE else _create_empty_result()
        offsets = pd.DataFrame(previous.overlap_offsets, previous.tickers)
        offsets = offsets.reindex(dataset.tickers, fill_value=0)
        regions = map_regions_to_tickers(previous.regions, previous.tickers, dataset.tickers)
        self._result = RegionResult(dataset.tickers, regions, offsets.to_numpy())

    def _start_region_job(self) -> None:
        if embedding := self._workspace.embedding:
            compute_result = partial(_compute_region_result, embedding, self.regions)
            self._workspace.jobs.submit_call(_JOB_KEY, compute_result, self._on_result)

    def _on_result(self, result: RegionResult) -> None:
        self._result = result
        self.changed.emit()


def _create_empty_result() -> RegionResult:
    return RegionResult(pd.Index([]), [], np.empty((0, 2)))


def _compute_region_result(
    embedding: StockEmbedding, previous_regions: list[Region]
) -> RegionResult:
    """Compute the regions and overlap offsets of `embedding`. This runs on a worker thread."""
    return RegionResult(
        embedding.dataset.tickers,
        find_regions(embedding.dataset, embedding.coordinates, previous_regions),
        compute_overlap_offsets(normalize_coordinates(embedding.coordinates)),
    )
