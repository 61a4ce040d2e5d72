"""Tests for the timeline, the Clusters panel and the secondary views."""

import numpy as np
import pandas as pd

from stockmap.gui.views.dendrogram import DendrogramView
from stockmap.gui.views.pair import PairView
from stockmap.gui.views.tables import LayoutComparisonView
from stockmap.gui.views.tsne_tutorial import TsneTutorialView


def test_timeline_plays_draws_trail_and_restores_map_on_close(driver):
    original_embedding = driver.workspace.embedding
    timeline = driver.state.timeline
    panel = driver.window.timeline_panel
    driver.view_state.select_ticker("AAX")
    driver.trigger_action("view.timeline").wait_until_idle()
    panel.slider.setValue(len(timeline.mean_similarities) - 5)
    assert driver.wait_until_idle().workspace.dataset.end == pd.Timestamp("2024-08-30")

    panel.play_button.click()
    driver.wait_until(lambda: not timeline.is_playing)
    assert driver.wait_until_idle().workspace.dataset.end == original_embedding.dataset.end
    assert len(driver.view_state.trail) == 4
    mean_similarity = driver.api_map.similarities().to_numpy()[np.triu_indices(40, 1)].mean()
    assert f"mean similarity {mean_similarity:.2f}" in panel.status_label.text()
    driver.window.grab()

    driver.trigger_action("view.timeline").wait_until_idle()
    assert driver.workspace.embedding.positions.equals(original_embedding.positions)


def test_clusters_colour_map_and_cluster_count_can_be_overridden(driver):
    driver.editor.add_holdings(["AAX"])
    panel = driver.open_panel("clusters")
    unheld_clusters = {row.key for row in panel.unheld_cluster_list.rows}
    assert unheld_clusters == {"Financials", "Health Care", "Utilities"}
    panel.colour_checkbox.click()
    panel.count_spin_box.setValue(6)
    assert len(driver.wait_until_idle().window.legend_panel.entry_list.rows) == 6

    view = driver.window.show_view(DendrogramView)
    driver.wait_until_idle().window.grab()
    view.grab()
    assert len([branch for branch in view.dendrogram.branches if branch.label]) == 40


def test_layout_comparison_lists_methods_and_applies_selected_one(driver):
    view = driver.window.show_view(LayoutComparisonView)
    driver.wait_until_idle()
    assert len(view.results) == 6
    view.table.row_selected.emit("mds")
    assert driver.wait_until_idle().workspace.embedding.fidelity == view.results["mds"]
    assert "MDS layout" in driver.window.status_bar.summary_label.text()


def test_pair_view_charts_both_stocks_and_shows_similarity(driver):
    driver.view_state.select_ticker("AAX")
    view = driver.window.show_view(PairView)
    driver.submit_search(view.focusWidget(), "ABX")
    assert list(view.price_chart.series) == ["AAX", "ABX"]
    plotted_series = view.price_chart.plot.chart.series[0]
    assert plotted_series.name == "AAX"
    np.testing.assert_allclose(plotted_series.values, view.price_chart.series["AAX"])
    similarity = driver.api_map.similarities().loc["AAX", "ABX"]
    assert f"{similarity:.2f}" in view.message_label.text()


def test_tsne_tutorial_sliders_update_matrices(driver):
    view = driver.window.show_view(TsneTutorialView)
    driver.wait_until_idle()
    p_widget = view.matrix_widgets["p"]
    q_widget = view.matrix_widgets["q"]
    p = p_widget.values
    final_q = q_widget.values

    # Blue means close in every matrix, so the largest distance has the lowest colour value.
    distance_widget = view.matrix_widgets["distances"]
    colour_values = distance_widget.colour_values
    assert colour_values.flat[distance_widget.values.argmax()] == colour_values.min() == 0

    view.step_slider.setValue(0)
    initial_q = q_widget.values
    assert np.abs(final_q - p).sum() < np.abs(initial_q - p).sum() / 2

    view.perplexity_slider.setValue(12)
    driver.wait_until_idle()
    p_widget.cell_hovered.emit((0, 1))
    view.grab()
    assert p_widget.values.max() > p.max()
    assert view.layout_preview.scene.neighbour_rows == [1]
