"""Tests for the map's named regions and its portfolio overlay."""

from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QLabel

from stockmap.gui.state import region_model
from tests.factories.markets import SECTORS, write_market_files


def get_region_label_rects(driver):
    """Repaint the canvas and return the rectangles of the region labels, by region name."""
    driver.window.canvas.grab()
    return driver.window.canvas.map_painter.region_labeller.rects_by_name


def get_region_metric_texts(driver):
    metric_grid = driver.window.stock_panel.region_details.metric_grid
    return [label.text() for label in metric_grid.findChildren(QLabel)]


def get_overlay(driver):
    return driver.view_state.build_scene().overlay


def index_by_ticker(driver, weight_by_row):
    tickers = driver.workspace.dataset.tickers
    return {tickers[row]: weight for row, weight in weight_by_row.items()}


def test_region_click_shows_members_mean_similarity_and_portfolio_weight(driver):
    driver.import_pasted("ticker,weight\nAAX,30\nAEX,10\nABX,60")
    assert set(get_region_label_rects(driver)) == set(SECTORS)
    driver.click_canvas(get_region_label_rects(driver)["Energy"].center().toPoint())
    panel = driver.window.stock_panel
    assert panel.isVisible()
    assert panel.title_label.text() == "Energy"

    energy_tickers = driver.workspace.dataset.tickers[::4].tolist()
    listed_tickers = [row.key for row in panel.region_details.member_list.rows]
    assert listed_tickers[:2] == ["AAX", "AEX"]
    assert set(listed_tickers) == set(energy_tickers)
    similarities = driver.api_map.similarities(energy_tickers).to_numpy()
    mean_similarity = similarities[np.triu_indices(10, 1)].mean()
    assert {f"{mean_similarity:.2f}", "40%"} <= set(get_region_metric_texts(driver))

    driver.click_canvas(QPoint(1, 1))
    driver.wait_until_idle()
    assert not panel.region_details.isVisible()


def test_regions_can_be_disabled_and_setting_is_saved(driver, launch_window, tmp_path):
    driver.trigger_action("view.regions")
    assert not get_region_label_rects(driver)
    map_path = tmp_path / "a.stockmap"
    driver.save_map(map_path)
    assert not get_region_label_rects(launch_window(map_path).wait_until_idle())


def test_regions_are_computed_after_first_frame(launch_window, prices_path, monkeypatch):
    original_find_regions = region_model.find_regions
    had_frames_by_call = []

    def find_regions_and_record(*args):
        had_frames_by_call.append(bool(driver.state.player.frames))
        return original_find_regions(*args)

    monkeypatch.setattr(region_model, "find_regions", find_regions_and_record)
    driver = launch_window(prices_path)
    assert get_region_label_rects(driver.wait_until_idle())
    assert had_frames_by_call == [True]


def test_region_labels_are_hidden_in_early_frames_and_shown_in_last(driver):
    player = driver.state.player
    player.seek(2)
    driver.wait_until(lambda: not get_region_label_rects(driver))
    player.seek(player.step_count)
    assert set(get_region_label_rects(driver)) == set(SECTORS)


def test_region_labels_do_not_flicker_during_period_change(driver):
    scenes = []
    for signal in (driver.view_state.changed, driver.view_state.geometry_changed):
        signal.connect(lambda: scenes.append(driver.view_state.build_scene()))
    driver.trigger_action("map.period.years.2").wait_until_idle()
    assert scenes
    for scene in scenes:
        assert scene.region_opacity == 1
        assert {region.name for region in scene.regions} == set(SECTORS)


def test_holding_markers_are_sized_by_weight_or_risk_contribution(driver):
    driver.import_pasted("ticker,weight\nAAX,50\nAEX,30\nABX,20")
    weights = {"AAX": 0.5, "AEX": 0.3, "ABX": 0.2}
    assert index_by_ticker(driver, get_overlay(driver).weights) == pytest.approx(weights)

    driver.trigger_action("view.holding_size.risk").wait_until_idle()
    risk_contributions = driver.api_map.portfolio(weights).risk_shares.to_dict()
    assert index_by_ticker(driver, get_overlay(driver).weights) == pytest.approx(risk_contributions)
    assert "My holdings, by risk" in driver.window.legend_panel.symbol_legend.symbols_by_name


def test_portfolio_colouring_bins_stocks_by_ascending_similarity(driver):
    view_state = driver.view_state
    driver.import_pasted("ticker,weight\nAAX,75\nABX,25")
    driver.trigger_action("view.colour.portfolio").wait_until_idle()
    similarities = driver.api_map.similarities()[["AAX", "ABX"]] @ [0.75, 0.25]
    expected = similarities.to_numpy()
    assert view_state.overlay_model.portfolio_similarity == pytest.approx(expected, abs=1e-6)
    bins = similarities.groupby(view_state.colour_mapping.entry_indices).agg(["min", "max"])
    assert len(bins) > 3
    assert (bins["max"].to_numpy()[:-1] < bins["min"].to_numpy()[1:]).all()

    driver.editor.toggle_holding("ABX")
    driver.wait_until_idle()
    assert view_state.overlay_model.portfolio_similarity != pytest.approx(expected, abs=1e-3)


def test_comparison_portfolio_is_overlaid_until_it_is_removed(driver):
    portfolio = driver.import_pasted("ticker,weight\nAAX,75\nABX,25").portfolio
    portfolios = driver.editor.portfolios
    comparison_portfolio = replace(portfolio, name="Pension", positions=portfolio.positions[1:])
    driver.workspace.edit_document(
        portfolios=replace(portfolios, items=(*portfolios.items, comparison_portfolio))
    )
    driver.view_state.set_options(comparison_name="Pension")
    driver.wait_until_idle()
    assert list(index_by_ticker(driver, get_overlay(driver).comparison_weights)) == ["ABX"]

    driver.workspace.edit_document(portfolios=portfolios)
    driver.wait_until_idle()
    assert not get_overlay(driver).comparison_weights


def test_suggestions_are_highlighted_only_while_their_panel_is_visible(driver):
    driver.editor.add_holdings(["AAX", "AEX"])
    suggested_tickers = set(driver.open_panel("suggestions").suggestions.index)
    highlighted_tickers = driver.workspace.dataset.tickers[get_overlay(driver).suggested_rows]
    assert set(highlighted_tickers) == suggested_tickers
    assert suggested_tickers <= driver.get_labelled_tickers()
    driver.trigger_action("view.panel.stock")
    assert not get_overlay(driver).suggested_rows


def test_stocks_with_identical_coordinates_can_be_clicked_individually(launch_window, tmp_path):
    driver = launch_window(write_market_files(tmp_path / "twins")).wait_until_idle()
    coordinates = driver.workspace.embedding.positions
    coordinates.loc[["AEX", "AIX"]] = coordinates.loc["AAX"].to_numpy()
    driver.workspace.apply_settings(driver.workspace.settings, coordinates)
    for ticker in ("AAX", "AEX", "AIX"):
        driver.wait_until_idle().click_stock(ticker)
        assert driver.view_state.options.selected == ticker


def test_portfolio_colouring_and_hidden_entries_persist_across_period_change(driver):
    view_state = driver.view_state
    driver.import_pasted("ticker,weight\nAAX,75\nABX,25")
    driver.trigger_action("view.colour.portfolio")
    driver.trigger_action("view.holding_size.risk").wait_until_idle()
    driver.window.legend_panel.isolate_entry(view_state.colour_mapping.entries[0].name)
    scenes = []
    view_state.changed.connect(lambda: scenes.append(view_state.build_scene()))
    driver.trigger_action("map.period.years.1").wait_until_idle()
    assert scenes
    for scene in scenes:
        assert scene.colour_mapping.is_sequential
        assert scene.overlay.size_by == "risk"
    assert scenes[-1].visible_mask.sum() == view_state.colour_mapping.entries[0].count


def test_hidden_region_cannot_be_clicked(driver):
    position_in_region = driver.get_pixel_position("AAX")
    driver.view_state.set_options(hidden=("Energy",))
    assert "Energy" not in get_region_label_rects(driver)
    driver.click_canvas(position_in_region)
    assert driver.view_state.selected_region is None


def test_region_weight_is_unknown_when_a_holding_has_no_value(driver):
    driver.import_pasted("ticker,shares\nAAX,4\nZZZ,5")
    driver.view_state.select_region("Energy")
    driver.trigger_action("view.panel.stock")
    assert "–" in get_region_metric_texts(driver)
