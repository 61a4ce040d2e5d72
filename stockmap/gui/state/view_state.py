"""The presentation state of the map: colours, labels, selection, clusters and camera."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, repeat
from typing import Annotated, Any

import msgspec
import numpy as np
from PySide6.QtCore import QObject, Signal

from stockmap.gui.state.overlay_model import PortfolioOverlayModel
from stockmap.gui.state.region_model import RegionModel
from stockmap.gui.state.workspace import Workspace
from stockmap.mapping.clusters import ClusteringResult, find_clusters
from stockmap.mapping.regions import Region
from stockmap.mapping.size_rank import get_size_ranking
from stockmap.model.universe import format_ticker_label
from stockmap.portfolio.map_weights import SizeBy
from stockmap.rendering.colour_mapping import ColourBy, ColourMapping, build_colour_mapping
from stockmap.rendering.palette import LIGHT_THEME, Theme
from stockmap.rendering.scene import (
    MAX_LABEL_LENGTH,
    Camera,
    LabelMode,
    Scene,
    build_labels,
    to_single_line,
)
from stockmap.services.load_state import LoadKind, PendingLoad
from stockmap.stats.arrays import FloatArray
from stockmap.stats.clustering import ClusteringMethod, ClusteringTrial
from stockmap.utils.errors import InputError
from stockmap.utils.serialization import Stored, deserialize, serialize

MAX_NEIGHBOUR_LINKS = 5  # Lines from the selected stock to its most similar stocks.


@dataclass(frozen=True)
class ViewOptions:
    """The view settings that are saved with a map.

    Attributes:
        colour_by: The property that determines each stock's colour.
        labels: Whether stocks are labelled by ticker, by name or not at all.
        hidden: The names of the legend entries whose stocks are hidden.
        selected: The selected ticker.
        clustering: The clustering method.
        cluster_count: The number of clusters, or None to choose it from the data.
        camera: The zoom and pan.
        regions: Whether regions are drawn.
        scale_markers: Whether markers are scaled by the stocks' size rank.
        size_by: Whether the holdings' rings show weights or risk contributions.
        comparison_name: The name of a second portfolio that is drawn for comparison.
    """

    colour_by: Annotated[ColourBy, Stored("colour_by")] = "sector"
    labels: Annotated[LabelMode, Stored("labels")] = "auto"
    hidden: Annotated[tuple[str, ...], Stored("hidden")] = ()
    selected: Annotated[str | None, Stored("selected")] = None
    clustering: Annotated[ClusteringMethod, Stored("clustering")] = "kmeans"
    cluster_count: Annotated[int | None, Stored("cluster_count")] = None
    camera: Annotated[Camera, Stored("camera")] = field(default_factory=Camera)
    regions: Annotated[bool, Stored("regions")] = True
    scale_markers: Annotated[bool, Stored("sizes")] = True
    size_by: Annotated[SizeBy, Stored("size_by")] = "weight"
    comparison_name: Annotated[str | None, Stored("against")] = None


class ViewState(QObject):
    """Holds the view options and what is derived from them, and builds scenes. GUI thread only.

    Attributes:
        changed: Emitted for any change to the scene that `geometry_changed` does not cover.
        geometry_changed: Emitted when the points or the camera move, often many times a second.
        reveal_requested: Emitted with a dataset row that the canvas should bring into view.
        options: The current options. Change them with `set_options`.
        colour_mapping: The stocks' colours and the legend, or None until a dataset is loaded.
        clusters: The clustering of the current dataset, or None until it has been computed.
        cluster_error: The error message if clustering failed, and otherwise an empty string.
        hovered_row: The dataset row under the mouse pointer.
        pick_order: The tickers of the Pick panel's rows, whose order the exports follow.
        search_matches: The tickers that match the text in the search box.
        trail: The selected stock's points in earlier timeline windows, with shape
            `(n_windows, 2)`.
    """

    changed = Signal()
    geometry_changed = Signal()
    colours_changed = Signal()
    selection_changed = Signal()
    clusters_changed = Signal()
    theme_changed = Signal()
    reveal_requested = Signal(int)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self.options = ViewOptions()
        self.theme = LIGHT_THEME
        self.colour_mapping: ColourMapping | None = None
        self.clusters: ClusteringResult | None = None
        self.cluster_error = ""
        self.hovered_row: int | None = None
        self.pick_order: list[str] = []
        self.search_matches: list[str] = []
        self.region_model = RegionModel(workspace)
        self.overlay_model = PortfolioOverlayModel(workspace)
        self._selected_region_name: str | None = None
        self.trail: FloatArray | None = None
        self._labels: list[str] = []
        self._imported_names: dict[str, str] = {}  # as of the last update of `_labels`
        self._neighbour_rows: list[int] = []
        workspace.load_committed.connect(self._on_load_committed)
        workspace.embedding_ready.connect(self._update_colours)
        workspace.neighbours_ready.connect(self._update_colours)
        workspace.edited.connect(self._update_overlay)
        self.overlay_model.similarity_changed.connect(self._update_colours)
        self.region_model.changed.connect(self._on_regions_changed)
        workspace.player.frame_changed.connect(self.geometry_changed)
        for signal in (self.region_model.changed, self.overlay_model.changed):
            signal.connect(self.changed)

    @property
    def regions(self) -> list[Region]:
        """The regions to draw. The list is empty while cluster names label the map."""
        has_map_labels = self.colour_mapping and self.colour_mapping.has_map_labels
        return self.region_model.regions if self.options.regions and not has_map_labels else []

    @property
    def marker_size_basis(self) -> str:
        """The measure by which markers are scaled, or an empty string if they are not scaled."""
        dataset = self._workspace.dataset
        return get_size_ranking(dataset).basis if dataset and self.options.scale_markers else ""

    @property
    def selected_region(self) -> Region | None:
        """The selected region, provided that it is drawn."""
        for region in self.regions:
            if region.name == self._selected_region_name:
                return region
        return None

    @property
    def selected_row(self) -> int | None:
        """The dataset row of the selected ticker, provided that it is on the map."""
        ticker = self.options.selected
        return self._find_row(ticker) if ticker else None

    def get_label(self, ticker: str) -> str:
        """Return the map's label for `ticker`, or its automatic label if it is not on the map.

        The label can be the company name, which is more informative than a numeric ticker.
        """
        if (row := self._find_row(ticker)) is not None:
            return self._labels[row]
        return to_single_line(format_ticker_label(ticker, self.get_name(ticker)), MAX_LABEL_LENGTH)

    def get_name(self, ticker: str) -> str:
        """Return the name of `ticker`, preferring the one from a broker's file."""
        valuation, dataset = self._workspace.valuation, self._workspace.dataset
        if dataset is None:
            return valuation.imported_names.get(ticker, "")
        return valuation.get_name(ticker, dataset.universe)

    def build_scene(self, points: FloatArray | None = None) -> Scene | None:
        """Return the scene to paint, or None if no stock has a position yet.

        Args:
            points: Normalized coordinates of a finished layout, with shape `(n_stocks, 2)`. By
                default, the animation player's current points are used.
        """
        dataset = self._workspace.dataset
        fade_in_progress = 1.0
        if points is None:
            points = self._workspace.player.points
            fade_in_progress = self.region_model.fade_in_progress
        has_position = ~np.isnan(points[:, 0])
        if not (dataset and self.colour_mapping and has_position.any()):
            return None
        if not has_position.all():
            points = np.nan_to_num(points)
        is_entry_visible = np.array(
            [entry.name not in self.options.hidden for entry in self.colour_mapping.entries]
        )
        size_ranking = get_size_ranking(dataset)
        return Scene(
            points + fade_in_progress * self.region_model.overlap_offsets,
            self._labels,
            size_ranking.order,
            self.colour_mapping,
            is_entry_visible[self.colour_mapping.entry_indices] & has_position,
            label_all=self.options.labels != "none",
            selected_row=self.selected_row,
            hovered_row=self.hovered_row,
            search_match_rows=dataset.get_present_rows(self.search_matches),
            held_rows=list(self.overlay_model.overlay.weights),
            # Neighbour links are omitted beside a trail, because they could be mistaken for it.
            neighbour_rows=self._neighbour_rows if self.trail is None else [],
            trail=self.trail,
            overlay=self.overlay_model.overlay,
            size_ranking=size_ranking,
            marker_size_basis=self.marker_size_basis,
            regions=self.regions,
            selected_region=self.selected_region,
            region_opacity=fade_in_progress,
            provisional_mask=dataset.is_provisional if dataset.before_provisional_merge else None,
        )

    def set_options(self, **changes: Any) -> None:
        """Replace fields of `options`, update the state that depends on them and emit signals.

        Setting `colour_by` also shows every legend entry again.
        """
        if "colour_by" in changes:
            changes["hidden"] = ()
        old_options = self.options
        options = replace(old_options, **changes)
        self.options = options
        is_new_method = options.clustering != old_options.clustering
        is_new_selection = options.selected != old_options.selected

        if is_new_method or options.cluster_count != old_options.cluster_count:
            # The trials depend on the method but not on the count, so they can be reused.
            trials = self.clusters.trials if self.clusters and not is_new_method else None
            self._start_clustering(trials)
        if options.labels != old_options.labels:
            self._update_labels()
        if is_new_selection:
            self.trail = None
            self._selected_region_name = None
            self._update_neighbour_rows()
            self.selection_changed.emit()
        if options.regions != old_options.regions:
            self._on_regions_changed()
        if changes.keys() & {"colour_by", "size_by", "comparison_name"}:
            self._update_overlay()
        is_similarity_stale = is_new_selection and options.colour_by == "similarity"
        if is_similarity_stale or changes.keys() & {"colour_by", "hidden"}:
            self._update_colours()
        if changes.keys() == {"camera"}:
            self.geometry_changed.emit()
        else:
            self.changed.emit()

    def select_ticker(self, ticker: str | None) -> None:
        """Select `ticker` and bring it into view. Use this for selections made outside the map."""
        self.set_options(selected=ticker)
        row = self.selected_row
        if row is not None:
            self.reveal_requested.emit(row)

    def set_search_matches(self, tickers: list[str]) -> None:
        """Highlight `tickers` as the results of a search."""
        self.search_matches = tickers
        self.changed.emit()

    def select_region(self, name: str | None) -> None:
        """Deselect any stock and select the region `name`, or no region if `name` is None."""
        self.set_options(selected=None)
        if name != self._selected_region_name:
            self._selected_region_name = name
            self.selection_changed.emit()

    def set_theme(self, theme: Theme) -> None:
        """Set `theme` and rebuild the colour mapping."""
        self.theme = theme
        self._update_colours()
        self.theme_changed.emit()

    def ensure_clusters(self) -> None:
        """Start clustering, unless it is running, has finished or has failed.

        Clustering takes seconds on a large list, so it runs only when clusters are displayed.
        """
        if not (self.clusters or self.cluster_error or self._workspace.jobs.is_busy("clusters")):
            self._start_clustering(None)

    def serialize_options(self) -> dict[str, Any]:
        """Return `options` in the form in which `Document.view_state` stores them."""
        return serialize(self.options)

    def _find_row(self, ticker: str) -> int | None:
        dataset = self._workspace.dataset
        rows = dataset.get_present_rows([ticker]) if dataset else []
        return rows[0] if rows else None

    def _restore_options(self) -> None:
        """Load the document's stored options, or the defaults if those are invalid."""
        self.options = ViewOptions()
        with suppress(msgspec.ValidationError):
            stored_options = deserialize(self._workspace.document.view_state, ViewOptions)
            if stored_options.camera.zoom >= 1:
                self.options = stored_options

    def _on_load_committed(self, load: PendingLoad) -> None:
        workspace = self._workspace
        assert workspace.dataset
        is_update = load.kind is LoadKind.UPDATE
        if not is_update:
            # Keep only the options that are independent of the list of stocks.
            self.options = ViewOptions(
                colour_by=self.options.colour_by,
                labels=self.options.labels,
                regions=self.options.regions,
                scale_markers=self.options.scale_markers,
                size_by=self.options.size_by,
                comparison_name=self.options.comparison_name,
            )
            self.search_matches = []
            self.trail = None
            self._selected_region_name = None
        if load.kind is LoadKind.NEW_DOCUMENT:
            self._restore_options()
        workspace.jobs.cancel("clusters")
        self.hovered_row = None
        self.clusters = None
        self.cluster_error = ""
        self._update_labels()
        self._update_neighbour_rows()
        self.overlay_model.remap_rows(keep_values=is_update)
        self._update_overlay()
        self._update_colours()

    def _update_labels(self) -> None:
        valuation = self._workspace.valuation
        if dataset := self._workspace.dataset:
            holding_names = valuation.get_holding_names(dataset.universe)
            self._labels = build_labels(dataset, self.options.labels, holding_names)
            self._imported_names = valuation.imported_names

    def _update_overlay(self) -> None:
        if self._workspace.valuation.imported_names != self._imported_names:
            self._update_labels()
        options = self.options
        self.overlay_model.update_overlay(
            options.size_by,
            options.comparison_name,
            include_similarity=options.colour_by == "portfolio",
        )

    def _on_regions_changed(self) -> None:
        if self._selected_region_name:
            self.selection_changed.emit()

    def _update_neighbour_rows(self) -> None:
        dataset = self._workspace.dataset
        row = self.selected_row
        self._neighbour_rows = []
        if dataset and row is not None:
            # On a short list, link to about a third of the stocks at most.
            link_count = min(MAX_NEIGHBOUR_LINKS, len(dataset.tickers) // 3 + 1)
            ranked_rows = dataset.rank_by_similarity(row)[0]
            self._neighbour_rows = ranked_rows[:link_count].tolist()

    def _update_colours(self) -> None:
        workspace = self._workspace
        if not workspace.dataset:
            return
        colour_by = self.options.colour_by
        if colour_by == "cluster":
            self.ensure_clusters()
        old_mapping = self.colour_mapping
        self.colour_mapping = build_colour_mapping(
            colour_by,
            workspace.dataset,
            self.theme,
            workspace.request_neighbours() if colour_by == "fidelity" else None,
            self.clusters,
            self.selected_row,
            self.overlay_model.portfolio_similarity,
        )
        if (
            colour_by == "portfolio"
            and old_mapping
            and old_mapping.colour_by == self.colour_mapping.colour_by
        ):
            # The legend entries are named after value ranges, which change with the portfolio.
            # Match them by position so that hidden entries stay hidden.
            old_entries = chain(old_mapping.entries, repeat(old_mapping.entries[-1]))
            entry_pairs = zip(old_entries, self.colour_mapping.entries, strict=False)
            hidden_names = tuple(
                new_entry.name
                for old_entry, new_entry in entry_pairs
                if old_entry.name in self.options.hidden
            )
            self.options = replace(self.options, hidden=hidden_names)
        self.colours_changed.emit()
        self.changed.emit()

    def _start_clustering(self, trials: list[ClusteringTrial] | None) -> None:
        dataset = self._workspace.dataset
        if not dataset:
            return
        self.cluster_error = ""
        options = self.options
        self._workspace.jobs.submit(
            "clusters",
            lambda _: find_clusters(dataset, options.clustering, options.cluster_count, trials),
            self._on_clusters_result,
            self._on_clusters_result,
        )

    def _on_clusters_result(self, result: ClusteringResult | InputError) -> None:
        self.clusters = result if isinstance(result, ClusteringResult) else None
        self.cluster_error = str(result) if isinstance(result, InputError) else ""
        self._update_colours()
        self.clusters_changed.emit()
