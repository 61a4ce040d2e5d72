"""The Clusters panel: clusters of returns, compared with the sectors and the portfolio."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QCheckBox, QSpinBox

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.gui.panels.base import SidePanel
from stockmap.gui.panels.legend import build_legend_row
from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.chart import SeriesChart
from stockmap.gui.widgets.factories import (
    create_button,
    create_combo_box,
    create_container,
    create_hbox,
    create_label,
    create_vbox,
    format_tooltip,
    set_combo_value,
    set_text_or_hide,
    with_properties,
)
from stockmap.gui.widgets.row_list import RowList
from stockmap.mapping.clusters import ClusteringResult
from stockmap.model.sectors import format_sector
from stockmap.rendering.colour_mapping import build_colour_mapping
from stockmap.stats.clustering import MAX_CLUSTER_COUNT
from stockmap.utils.translation import tr, tr_noop

METHOD_LABELS = {"kmeans": tr_noop("K-means"), "hierarchical": tr_noop("Hierarchical")}
MAX_OUTLIER_ROWS = 6


class ClustersPanel(SidePanel):
    """Clustering controls, the clusters, elbow and silhouette charts, and sector outliers.

    Args:
        state: The window's state.
        open_dendrogram: Opens the dendrogram window.
        open_sector_outliers: Opens the window that lists all sector outliers.
    """

    def __init__(
        self,
        state: AppState,
        open_dendrogram: Callable[[], object],
        open_sector_outliers: Callable[[], object],
    ) -> None:
        super().__init__(state)
        view_state = state.view_state

        self.method_combo = create_combo_box(
            {method: tr(label) for method, label in METHOD_LABELS.items()},
            lambda method: view_state.set_options(clustering=method),
        )
        self.method_combo.setAccessibleName(tr("Method"))
        self.count_spin_box = with_properties(
            QSpinBox(),
            minimum=1,
            maximum=MAX_CLUSTER_COUNT,
            prefix=tr("Clusters:") + " ",
            keyboardTracking=False,
        )
        self.count_spin_box.valueChanged.connect(
            lambda count: view_state.set_options(cluster_count=count)
        )
        self.colour_checkbox = QCheckBox(tr("Colour the map by cluster"))
        self.colour_checkbox.clicked.connect(
            lambda checked: view_state.set_options(colour_by="cluster" if checked else "sector")
        )
        self.message_label = create_label(role="muted")
        self._proposed_count_button = create_button(
            "", lambda: view_state.set_options(cluster_count=None), "link"
        )

        self.cluster_list = RowList(view_state, tr("Clusters"), wraps_text=True)
        self.cluster_list.row_selected.connect(self._toggle_cluster_isolation)
        self._unheld_heading = create_label(tr("Where you hold nothing"), "heading")
        self.unheld_cluster_list = RowList(
            view_state, tr("Where you hold nothing"), wraps_text=True
        )
        self.unheld_cluster_list.row_selected.connect(self._toggle_cluster_isolation)

        self.elbow_chart = SeriesChart(
            state, tr("Difference left inside clusters"), ".1%", tr("Clusters")
        )
        self.elbow_chart.setToolTip(
            format_tooltip(tr("The elbow chart: past its bend, more clusters add little."))
        )
        self.silhouette_chart = SeriesChart(
            state, tr("How distinct the clusters are"), ".2f", tr("Clusters")
        )
        self.silhouette_chart.setToolTip(
            format_tooltip(tr("The mean silhouette: higher is more distinct."))
        )
        for chart in (self.elbow_chart, self.silhouette_chart):
            chart.setFixedHeight(125)
        self._charts_section = create_container(
            create_vbox(
                create_label(tr("How many clusters?"), "heading"),
                self.elbow_chart,
                self.silhouette_chart,
            )
        )
        self._dendrogram_button = create_button("", open_dendrogram, "link")
        self._results_section = create_container(
            create_vbox(
                self.cluster_list,
                self._dendrogram_button,
                self._unheld_heading,
                self.unheld_cluster_list,
                self._charts_section,
            )
        )

        self.outlier_list = RowList(view_state, tr("Trading with another sector"))
        self.outlier_list.row_selected.connect(view_state.select_ticker)
        self._all_outliers_button = create_button("", open_sector_outliers, "link")
        self._outliers_section = create_container(
            create_vbox(
                create_label(tr("Trading with another sector"), "heading"),
                self.outlier_list,
                self._all_outliers_button,
            )
        )

        self.set_content(
            create_hbox(self.method_combo, self.count_spin_box),
            self.colour_checkbox,
            self.message_label,
            self._proposed_count_button,
            self._results_section,
            self._outliers_section,
        )
        self.invalidate_on(view_state.colours_changed, state.workspace.edited)

    def refresh(self, dataset: ReturnsDataset) -> None:
        """Start clustering if necessary, and show the results that are available."""
        view_state = self.state.view_state
        view_state.ensure_clusters()
        clusters = view_state.clusters
        options = view_state.options

        set_combo_value(self.method_combo, options.clustering)
        self.colour_checkbox.setChecked(options.colour_by == "cluster")
        self._dendrogram_button.setText(
            tr("Show the dendrogram")
            if options.clustering == "hierarchical"
            else tr("Switch to hierarchical for the dendrogram")
        )
        self.count_spin_box.setEnabled(bool(clusters or view_state.cluster_error))
        self._results_section.setVisible(clusters is not None)
        self._proposed_count_button.setVisible(options.cluster_count is not None)

        if clusters:
            self._proposed_count_button.setText(
                tr("Use the proposed number, {count}", count=clusters.proposed)
            )
            set_text_or_hide(self.message_label, tr("Found from the returns, not from the map."))
            self._show_clusters(dataset, clusters)
            self._show_trial_charts(clusters)
        else:
            self._proposed_count_button.setText(tr("Use the proposed number"))
            set_text_or_hide(
                self.message_label, view_state.cluster_error or tr("Finding clusters…")
            )
        self._show_sector_outliers(dataset)

    def _show_clusters(self, dataset: ReturnsDataset, clusters: ClusteringResult) -> None:
        with QSignalBlocker(self.count_spin_box):
            self.count_spin_box.setValue(len(clusters.names))
        theme = self.state.view_state.theme
        colour_mapping = build_colour_mapping("cluster", dataset, theme, clusters=clusters)
        rows = list(map(build_legend_row, colour_mapping.entries))
        self.cluster_list.show_rows(rows)

        holding_tickers = self.state.workspace.valuation.tickers
        unheld_names = clusters.without(holding_tickers) if holding_tickers else []
        self.unheld_cluster_list.show_rows([row for row in rows if row.key in unheld_names])
        self._unheld_heading.setVisible(bool(unheld_names))

    def _show_trial_charts(self, clusters: ClusteringResult) -> None:
        """Plot both scores against the cluster count, with a cursor at the current count."""
        trials = clusters.trials
        self._charts_section.setVisible(len(trials) > 1)
        cluster_counts = np.array([trial.count for trial in trials])
        for chart, series_name, scores in (
            (
                self.elbow_chart,
                tr("Within-cluster variance"),
                [trial.within_cluster_variance_fraction for trial in trials],
            ),
            (self.silhouette_chart, tr("Silhouette score"), [trial.silhouette for trial in trials]),
        ):
            series = pd.Series(scores, index=cluster_counts, dtype=float)
            chart.show_series({series_name: series}, show_markers=True)
            chart.set_cursor_line(len(clusters.names))

    def _show_sector_outliers(self, dataset: ReturnsDataset) -> None:
        if embedding := self.state.workspace.request_neighbours():
            outliers = embedding.strays()
        else:
            outliers = pd.DataFrame(columns=["sector", "trades_with"])
        top_outliers = outliers.head(MAX_OUTLIER_ROWS)
        self._outliers_section.setVisible(len(outliers) > 0)
        rows = [
            replace(
                self.build_stock_row(dataset, ticker),
                details=(
                    {
                        tr("Listed in"): format_sector(listed_sector),
                        tr("Trades with"): format_sector(neighbour_sector),
                    },
                ),
            )
            for ticker, listed_sector, neighbour_sector in zip(
                top_outliers.index, top_outliers["sector"], top_outliers["trades_with"], strict=True
            )
        ]
        self.outlier_list.show_rows(rows)
        self._all_outliers_button.setText(tr("Show all {count:,}", count=len(outliers)))
        self._all_outliers_button.setVisible(len(outliers) > MAX_OUTLIER_ROWS)

    def _toggle_cluster_isolation(self, name: str) -> None:
        """Show only cluster `name` on the map, or all clusters if it is already isolated."""
        view_state = self.state.view_state
        other_names = tuple(row.key for row in self.cluster_list.rows if row.key != name)
        is_isolated = view_state.options.hidden == other_names
        view_state.set_options(colour_by="cluster")
        view_state.set_options(hidden=() if is_isolated else other_names)
