"""Tests for computing, animating, navigating and exporting the map in the window."""

import threading
from datetime import date

import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QImage

from stockmap import build_map, read_prices
from stockmap.gui.canvas.tooltip import build_tooltip_lines
from stockmap.gui.main_window import MainWindow
from stockmap.gui.state import animation, map_jobs
from stockmap.gui.views.tables import DataReportView
from stockmap.gui.widgets.factories import format_tooltip
from stockmap.rendering.scene import Camera, normalize_coordinates
from stockmap.utils import error_log
from tests.factories.markets import make_market, write_market_files
from tests.gui.driver import get_worker_threads


@pytest.fixture
def map_jobs_allowed(monkeypatch):
    """Yield an initially set event. While it is cleared, map jobs block at their first step."""
    event = threading.Event()
    event.set()
    original_build_dataset = map_jobs.build_document_dataset

    def build_dataset_when_allowed(*args):
        assert event.wait(60)
        return original_build_dataset(*args)

    monkeypatch.setattr(map_jobs, "build_document_dataset", build_dataset_when_allowed)
    yield event
    event.set()


def test_launch_without_input_opens_sample_with_age_notice(launch_window):
    driver = launch_window().wait_until_idle()
    assert "old sample" in driver.window.messages_panel.sample_banner.text_label.text()
    assert {"AAPL", "JPM", "GE", "XOM"} <= driver.get_labelled_tickers()
    assert "Feb 2013 to Feb 2018" in driver.window.status_bar.summary_label.text()


def test_displayed_map_matches_api_map(driver, prices_path):
    expected_coordinates = build_map(read_prices(prices_path)).coordinates
    expected_points = normalize_coordinates(expected_coordinates)
    np.testing.assert_allclose(driver.state.player.points, expected_points)
    assert [row.value for row in driver.window.legend_panel.entry_list.rows] == ["10"] * 4


def test_animation_is_rate_limited_and_supports_pause_seek_and_resume(
    launch_window, prices_path, monkeypatch
):
    monkeypatch.setattr(animation, "PLAYBACK_DURATION_S", 600)
    driver = launch_window(prices_path)
    player = driver.state.player
    driver.wait_until(lambda: driver.workspace.embedding)
    assert player.is_playing
    assert player.step < player.step_count / 2  # Playback lags behind the finished optimisation.

    driver.trigger_action("map.toggle_playback")
    paused_step = player.step
    # There is no condition to wait for: the step must stay constant over several frame intervals.
    driver.qtbot.wait(60)
    assert player.step == paused_step

    frame = player.frames[20]
    driver.window.status_bar.step_slider.setValue(frame.step)
    np.testing.assert_allclose(player.points, normalize_coordinates(frame.positions))

    monkeypatch.setattr(animation, "PLAYBACK_DURATION_S", 0.05)
    driver.trigger_action("map.toggle_playback").wait_until_idle()
    assert player.is_finished


def test_settings_change_supersedes_running_job(driver, map_jobs_allowed):
    displayed_settings = []
    driver.workspace.dataset_changed.connect(
        lambda: displayed_settings.append(driver.workspace.dataset.settings)
    )
    map_jobs_allowed.clear()
    driver.trigger_action("map.period.years.1")
    driver.workspace.update_settings(perplexity=5)
    driver.trigger_action("map.period.years.2")
    map_jobs_allowed.set()
    driver.wait_until_idle()
    assert [(settings.years, settings.perplexity) for settings in displayed_settings] == [(2, 5)]


def test_cancel_keeps_displayed_map(driver, map_jobs_allowed):
    original_embedding = driver.workspace.embedding
    map_jobs_allowed.clear()
    driver.trigger_action("map.period.years.1").trigger_action("map.cancel")
    map_jobs_allowed.set()
    assert driver.wait_until_idle().workspace.embedding is original_embedding
    assert driver.window.action_registry["map.period.years.5"].isChecked()


def test_cancel_keeps_concurrent_edit(driver, map_jobs_allowed):
    map_jobs_allowed.clear()
    driver.trigger_action("map.period.years.1")
    driver.editor.edit_security_details("AAX", {"sector": "Mine"})
    driver.trigger_action("map.cancel")
    map_jobs_allowed.set()
    assert driver.wait_until_idle().workspace.dataset.listing.loc["AAX", "sector"] == "Mine"
    assert driver.workspace.settings.years == 5


def test_invalid_period_keeps_concurrent_edit(driver, map_jobs_allowed):
    map_jobs_allowed.clear()
    driver.editor.edit_security_details("AAX", {"sector": "Mine"})
    driver.workspace.update_settings(end=date(1990, 1, 1))
    map_jobs_allowed.set()
    assert driver.wait_until_idle().workspace.dataset.listing.loc["AAX", "sector"] == "Mine"
    assert "prices run from" in driver.error_message


def test_stock_panel_flags_short_overlap_and_suspected_split(launch_window, prices_path):
    prices = read_prices(prices_path)
    prices["NEW"] = prices["AAX"].iloc[-70:]
    prices.iloc[:300, 0] *= 2
    prices.to_csv(prices_path)
    driver = launch_window(prices_path).wait_until_idle()
    driver.view_state.select_ticker("AAX")
    panel = driver.wait_until_idle().window.stock_panel
    assert panel.most_similar_list.rows[0].value == "(69 days)  1.00"
    assert panel.metric_grid.value_labels[1].text().endswith("?")


def test_close_joins_running_worker(driver, map_jobs_allowed):
    map_jobs_allowed.clear()
    driver.trigger_action("map.period.years.1")
    cancel_event = driver.state.jobs._jobs_by_key["map"].cancel_event

    def unblock_worker_once_cancelled():
        cancel_event.wait(60)
        map_jobs_allowed.set()

    # `close` blocks the GUI thread while it joins, so another thread must unblock the worker.
    threading.Thread(target=unblock_worker_once_cancelled).start()
    driver.window.close()
    assert not get_worker_threads()


def test_worker_exception_is_displayed_and_logged(driver, monkeypatch):
    def raise_error(*_):
        raise RuntimeError("out of luck")

    monkeypatch.setattr(map_jobs, "embed_document", raise_error)
    driver.trigger_action("map.restart_layout").wait_until_idle()
    assert "went wrong (RuntimeError)" in driver.error_message
    assert "RuntimeError: out of luck" in error_log.read_log()


def test_exception_during_paint_propagates_without_crash(driver, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(IndexError, match="empty list"):
        patch.setattr(driver.view_state, "build_scene", [].pop)
        driver.window.canvas.repaint()


def test_jobs_changed_signal_is_emitted_only_in_consistent_state(driver):
    length_differences = []

    def record_length_difference():
        colour_count = len(driver.view_state.colour_mapping.entry_indices)
        length_differences.append(colour_count - len(driver.state.player.points))

    driver.state.jobs.changed.connect(record_length_difference)
    driver.state.jobs.submit("clusters", lambda job_context: [job_context.cancel_event.wait(60)])
    driver.editor.remove_from_universe("AAX")
    driver.wait_until_idle()
    assert set(length_differences) == {0}


def test_invalid_file_shows_error_and_keeps_map(driver, tmp_path):
    original_embedding = driver.workspace.embedding
    path = tmp_path / "short.csv"
    make_market(3, 5)[0].to_csv(path)
    assert "5 days" in driver.drop_files(path).wait_until_idle().error_message
    assert driver.workspace.embedding is original_embedding


def test_dropped_prices_and_listing_are_opened_together(driver, tmp_path):
    path = write_market_files(tmp_path / "other", stock_count=9, sectors=["금융", "IT", ""])
    driver.drop_files(path, path.with_name("listing.csv")).wait_until_idle()
    legend_rows = driver.window.legend_panel.entry_list.rows
    assert [row.text for row in legend_rows] == ["IT", "금융", "Unknown"]


def test_clicked_stock_lists_similarities_and_can_colour_map(driver):
    driver.click_stock("AAX")
    expected_similarities = driver.api_map.similarities()["AAX"].drop("AAX").sort_values()
    most_similar_ticker = expected_similarities.index[-1]
    panel = driver.wait_until_idle().window.stock_panel
    assert panel.most_similar_list.rows[0].key == most_similar_ticker
    assert panel.most_similar_list.rows[0].value == f"{expected_similarities.iloc[-1]:.2f}"
    assert panel.least_similar_list.rows[0].key == expected_similarities.index[0]
    nearest_row = driver.view_state.build_scene().neighbour_rows[0]
    assert driver.workspace.dataset.tickers[nearest_row] == most_similar_ticker
    panel.similarity_checkbox.click()
    assert driver.view_state.colour_mapping.title == "Similarity to AAX"


def test_hover_and_search_label_stock_when_labels_are_off(driver):
    driver.trigger_action("view.labels.none")
    driver.qtbot.mouseMove(driver.window.canvas, driver.get_pixel_position("ABX"))
    assert driver.get_labelled_tickers() == {"ABX"}
    tooltip_lines = build_tooltip_lines(driver.workspace, driver.view_state)
    assert tooltip_lines[:2] == ["ABX  Abx Works", "Financials"]

    search_box = driver.window.toolbar.search_box
    driver.qtbot.keyClicks(search_box, "acx wor")
    assert "ACX" in driver.get_labelled_tickers()
    driver.qtbot.keyClick(search_box, Qt.Key.Key_Return)
    assert driver.wait_until_idle().window.stock_panel.title_label.text() == "ACX"


def test_tooltip_escapes_markup():
    assert format_tooltip("<img src=x>") == "<qt>&lt;img src=x&gt;</qt>"


def test_zoom_anchors_at_cursor_drag_pans_and_fit_resets_camera(driver):
    anchor = driver.get_pixel_position("AAX")
    driver.window.canvas.zoom_by(3, anchor.toPointF())
    zoomed_position = driver.get_pixel_position("AAX")
    assert (zoomed_position - anchor).manhattanLength() <= 3

    driver.drag_mouse([QPoint(300, 300), QPoint(320, 310), QPoint(340, 330)])
    pan_offset = driver.get_pixel_position("AAX") - zoomed_position
    assert (pan_offset - QPoint(40, 30)).manhattanLength() <= 2
    assert driver.trigger_action("view.fit").view_state.options.camera == Camera()


def test_legend_click_hides_sector_and_double_click_isolates_it(driver):
    entry_list = driver.window.legend_panel.entry_list
    driver.click_row(entry_list, 0)
    assert driver.view_state.build_scene().visible_mask.sum() == 30
    assert "AAX" not in driver.get_labelled_tickers()
    entry_list.row_double_clicked.emit("Energy")
    assert driver.view_state.build_scene().visible_mask.sum() == 10


def test_period_change_warm_starts_from_displayed_map(driver):
    previous_map = driver.api_map
    prices = previous_map.dataset.universe.prices
    driver.trigger_action("map.period.years.3").wait_until_idle()
    warm_start_map = build_map(prices, years=3, previous=previous_map)
    np.testing.assert_allclose(driver.workspace.embedding.coordinates, warm_start_map.coordinates)
    driver.trigger_action("map.restart_layout").wait_until_idle()
    cold_start_map = build_map(prices, years=3)
    np.testing.assert_allclose(driver.workspace.embedding.coordinates, cold_start_map.coordinates)


def test_status_bar_button_opens_data_report(driver):
    driver.view_state.select_ticker("AAX")
    driver.trigger_action("stock.remove").wait_until_idle()
    report_button = driver.window.status_bar.report_button
    assert report_button.text() == "1 removed"
    report_button.click()
    driver.wait_until_idle()
    assert driver.window.findChild(DataReportView).frame["ticker"].tolist() == ["AAX"]
    driver.trigger_action("edit.undo").wait_until_idle()
    assert "AAX" in driver.workspace.dataset.tickers


def test_exports_are_written_and_failed_export_shows_error(driver, tmp_path):
    save_controller = driver.window.save_controller
    save_controller.export_image(tmp_path / "a.png", (900, 600))
    for table_name in ("positions", "similarities", "suggestions"):
        save_controller.export_table(table_name, tmp_path / f"{table_name}.csv")
    save_controller.export_table("positions", tmp_path / "nowhere" / "a.csv")
    assert "Could not write" in driver.wait_until_idle().error_message
    assert QImage(str(tmp_path / "a.png")).width() == 900
    coordinates = pd.read_csv(tmp_path / "positions.csv")[["x", "y"]]
    np.testing.assert_allclose(coordinates, driver.workspace.embedding.coordinates, rtol=1e-6)
    assert len(pd.read_csv(tmp_path / "suggestions.csv")) == 8


def test_theme_and_geometry_are_restored(driver):
    driver.trigger_action("view.theme.dark")
    driver.window.resize(driver.window.minimumSizeHint().width(), 555)
    driver.window.close()
    new_window = MainWindow()
    assert (new_window.height(), new_window.state.view_state.theme.dark) == (555, True)
    new_window.close()


def test_theme_switch_renders_same_as_launch_with_that_theme(launch_window, prices_path):
    def grab_panels(driver):
        driver.wait_until_idle().editor.add_holdings(["AAX", "ABX"])
        images = []
        for panel_name in ("plan", "portfolio", "stock"):
            driver.open_panel(panel_name)
            driver.window.canvas.setFocus()  # Keeps the blinking text cursor out of the image.
            driver.wait_for_layout()
            images.append(driver.window.tabs.grab().toImage())
        return images

    driver = launch_window(prices_path)
    light_images = grab_panels(driver.trigger_action("view.theme.light"))
    dark_images = grab_panels(driver.trigger_action("view.theme.dark"))
    driver.window.close()
    assert dark_images == grab_panels(launch_window(prices_path))
    for light_image, dark_image in zip(light_images, dark_images, strict=True):
        assert light_image != dark_image


def test_escape_clears_selection(driver):
    driver.click_stock("AAX")
    driver.qtbot.keyClick(driver.window.canvas, Qt.Key.Key_Escape)
    assert driver.view_state.options.selected is None
