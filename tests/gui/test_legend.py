"""Tests that the legend shows whole names in a small window."""

import pytest

from tests.factories.markets import make_market

GERMAN_SECTORS = ["Nicht-Basiskonsumgüter", "Kommunikationsdienstleister"]
LONG_SECTORS = [f"Hersteller von Halbleitern und Halbleiterausrüstung {n}" for n in range(40)]


def launch_with_sectors(launch_window, tmp_path, sectors):
    prices, listing = make_market(80, 120, sectors=sectors)
    prices.to_csv(tmp_path / "closes.csv")
    listing.rename_axis("ticker").to_csv(tmp_path / "listing.csv")
    driver = launch_window(tmp_path / "closes.csv", tmp_path / "listing.csv")
    driver.window.resize(1366, 740)
    return driver.wait_until_idle()


@pytest.mark.parametrize("sectors", [["Consumer Discretionary", "Energy"], GERMAN_SECTORS])
def test_sector_names_fit_on_one_line(launch_window, tmp_path, sectors):
    entry_list = launch_with_sectors(
        launch_window, tmp_path, sectors
    ).window.legend_panel.entry_list
    lines = [line for row in entry_list.rows for line in entry_list.get_text_lines(row)]
    assert sorted(lines) == sorted(sectors)


def test_many_long_sector_names_are_wrapped_and_scrolled(launch_window, tmp_path):
    window = launch_with_sectors(launch_window, tmp_path, LONG_SECTORS).window
    entry_list = window.legend_panel.entry_list
    assert (window.width(), window.height()) == (1366, 740)
    assert window.canvas.width() > 600
    assert entry_list.verticalScrollBar().maximum() > 0
    for index, row in enumerate(entry_list.rows):
        lines = entry_list.get_text_lines(row)
        row_height = entry_list.visualItemRect(entry_list.item(index)).height()
        assert " ".join(lines) == row.text
        assert row_height > len(lines) * entry_list.fontMetrics().height() > 20
