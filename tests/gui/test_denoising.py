"""Tests of the denoise setting, and of the background search for the true neighbours."""

from dataclasses import replace

import numpy as np
import pytest

from stockmap import build_map, read_prices
from stockmap.mapping.embedding import MIN_DENOISED_STOCKS, is_denoised
from stockmap.mapping.neighbour_search import get_true_neighbours
from stockmap.storage.file_format import read_archive, save_document, write_archive
from tests.factories.markets import write_market_files


@pytest.fixture
def prices_path(tmp_path):
    return write_market_files(tmp_path / "market", stock_count=MIN_DENOISED_STOCKS, day_count=260)


def test_menu_switches_between_the_layouts_of_the_api(driver, prices_path):
    for denoise in (False, True):
        driver.trigger_action("map.denoise").wait_until_idle()
        expected = build_map(read_prices(prices_path), denoise=denoise).coordinates
        np.testing.assert_array_equal(driver.workspace.embedding.coordinates, expected)


def test_true_neighbours_are_found_in_the_background_on_demand(driver):
    dataset = driver.workspace.dataset
    assert get_true_neighbours(dataset) is None

    driver.view_state.set_options(colour_by="fidelity")
    assert driver.workspace.jobs.is_busy("neighbours")
    assert driver.wait_until_idle().view_state.colour_mapping.title == "True neighbours kept"

    driver.trigger_action("map.falling_days").wait_until_idle()
    assert driver.workspace.dataset is not dataset
    assert driver.view_state.colour_mapping.title == "True neighbours kept"


def test_diagnostics_show_the_recall_of_the_plain_neighbours(driver, prices_path):
    driver.trigger_action("view.diagnostics").wait_until_idle()
    expected = build_map(read_prices(prices_path)).fidelity
    assert driver.window.status_bar.knn_recall_button.text() == f"{expected:.0%} of neighbours kept"


def test_version_3_map_stays_plain_until_another_list_is_opened(
    driver, launch_window, prices_path, tmp_path
):
    path = tmp_path / "old.stockmap"
    coordinates = build_map(read_prices(prices_path), denoise=False).positions
    save_document(replace(driver.workspace.document, coordinates=coordinates), path)
    manifest, tables = read_archive(path)
    del manifest["settings"]["denoise"]
    write_archive(path, manifest | {"version": 3}, tables)

    old_driver = launch_window(path).wait_until_idle()
    workspace = old_driver.workspace
    np.testing.assert_array_equal(workspace.embedding.coordinates, coordinates)
    workspace.reload_prices(refresh=True)
    assert not is_denoised(old_driver.wait_until_idle().workspace.dataset)
    old_driver.trigger_action("view.timeline").wait_until_idle()
    assert workspace.dataset.settings.years == 0.5
    assert not is_denoised(workspace.dataset)

    workspace.open_source(workspace.document.source)
    assert is_denoised(old_driver.wait_until_idle().workspace.dataset)
