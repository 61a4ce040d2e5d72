"""Tests for locking and rejecting in the Pick panel, and for the simple job from end to end."""

import pandas as pd
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QAbstractButton, QDialog, QFileDialog, QLabel

from stockmap.cli import main
from stockmap.gui.controllers import save_export
from tests.factories.markets import make_market, write_market_files
from tests.pseudo_locale import find_untranslated_words


@pytest.fixture
def panel(driver):
    return driver.open_panel("suggestions")


def click_button(driver, button):
    """Click `button`, which must be fully in view, and wait until the window is idle."""
    driver.wait_for_layout()
    assert button.visibleRegion().boundingRect() == button.rect()
    driver.qtbot.mouseClick(button, Qt.MouseButton.LeftButton)
    driver.wait_until_idle()


def get_listed_tickers(panel):
    return [row.key for row in panel.suggestion_list.rows]


def get_ringed_tickers(driver):
    rows = driver.view_state.overlay_model.overlay.suggested_rows
    return driver.workspace.dataset.tickers[rows].tolist()


def test_simple_job_takes_three_clicks_and_three_file_dialogs(
    launch_window, yahoo, monkeypatch, tmp_path
):
    prices, _ = make_market()
    for ticker in prices:
        yahoo.add_stock(ticker)
    list_path = tmp_path / "forty.txt"
    list_path.write_text("\n".join(prices))
    actions = []

    def choose_list(*_):
        actions.append("choose the list")
        return [str(list_path)], ""

    def accept_default_name(_parent, _title, name, extension, file_types):
        actions.append(f"save {name}.{extension}")
        return tmp_path / f"{name}.{extension}", next(iter(file_types))

    def click_and_record(button):
        actions.append(button.text())
        click_button(driver, button)
        assert not any(dialog.isVisible() for dialog in driver.window.findChildren(QDialog))

    monkeypatch.setattr(QFileDialog, "getOpenFileNames", choose_list)
    monkeypatch.setattr(save_export, "choose_output_file", accept_default_name)
    driver = launch_window().wait_until_idle()
    panel = driver.window.suggestions_panel
    click_and_record(driver.window.messages_panel.sample_banner.open_button)
    click_and_record(panel.image_button)
    click_and_record(panel.csv_button)

    assert actions == [
        "Open my list…",
        "choose the list",
        "Export map (PNG)",
        "save forty - map.png",
        "Export picks (CSV)",
        "save forty - picks.csv",
    ]
    basket = get_listed_tickers(panel)
    assert len(basket) == 8
    assert panel.verticalScrollBar().maximum() == 0
    assert get_ringed_tickers(driver) == basket
    assert QImage(str(tmp_path / "forty - map.png")).width() == 2400
    assert pd.read_csv(tmp_path / "forty - picks.csv")["ticker"].tolist() == basket

    click_button(driver, panel.ticker_list_button)
    reopened = launch_window(tmp_path / "forty - picks.txt").wait_until_idle()
    assert sorted(reopened.workspace.dataset.tickers) == sorted(basket)


def test_panel_shows_mean_similarity_beside_that_of_a_random_basket(driver, panel):
    figures = driver.api_map.suggest(count=8).attrs
    assert figures["mean_similarity"] < figures["random_similarity"]
    texts = [label.text() for label in panel.similarity_bars.value_labels]
    assert texts == [f"{figures['mean_similarity']:.2f}", f"{figures['random_similarity']:.2f}"]


def test_rejected_stock_is_replaced_and_can_be_restored(driver, panel):
    basket = get_listed_tickers(panel)
    click_button(driver, panel.suggestion_list.reject_buttons[2])
    assert len(get_listed_tickers(panel)) == 8
    assert basket[2] not in get_listed_tickers(panel)
    assert get_ringed_tickers(driver) == get_listed_tickers(panel)
    assert [row.key for row in panel.override_list.rows] == [basket[2]]

    driver.wait_for_layout()
    driver.click_row(panel.override_list, 0, on_button=True)
    driver.wait_until_idle()
    assert get_listed_tickers(panel) == basket
    assert not panel.override_list.isVisible()


def test_rejections_move_no_remaining_row_and_exports_follow(driver, panel, monkeypatch, tmp_path):
    for index in (0, 3, 1):
        previous_tickers = get_listed_tickers(panel)
        click_button(driver, panel.suggestion_list.reject_buttons[index])
        tickers = get_listed_tickers(panel)
        for ticker in set(tickers) & set(previous_tickers):
            assert tickers.index(ticker) == previous_tickers.index(ticker)
    assert tickers != driver.workspace.service.pick_securities().tickers

    path = tmp_path / "picks"
    monkeypatch.setattr(save_export, "choose_output_file", lambda *_: (path, "plain"))
    click_button(driver, panel.csv_button)
    assert pd.read_csv(path)["ticker"].tolist() == tickers
    click_button(driver, panel.ticker_list_button)
    assert path.read_text("utf-8-sig").split() == tickers

    panel.count_spin_box.setValue(7)
    driver.wait_until_idle()
    assert get_listed_tickers(panel) == driver.workspace.service.pick_securities().tickers


def test_list_shorter_than_the_count_does_not_blame_the_filters(launch_window, tmp_path):
    driver = launch_window(write_market_files(tmp_path / "short", stock_count=5)).wait_until_idle()
    panel = driver.open_panel("suggestions")
    assert panel.message_label.text().startswith("Every stock of the list is a pick.")
    click_button(driver, panel.suggestion_list.reject_buttons[0])
    assert panel.message_label.text().startswith("Only 4 qualify.")


def test_portfolio_metrics_are_shown_only_for_additions(driver, panel):
    def get_captions():
        return {key for line in panel.suggestion_list.rows[-1].expanded_details for key in line}

    assert "Portfolio volatility" not in get_captions()
    driver.editor.add_holdings(["AAX", "ABX"])
    driver.wait_until_idle()
    assert "Portfolio volatility" in get_captions()


def test_link_counts_the_screened_out_stocks(launch_window, tmp_path):
    prices, _ = make_market()
    prices["AAX"] = 100 * (prices["AAX"] / prices["AAX"].iloc[0]) ** 4
    prices.to_csv(tmp_path / "prices.csv")
    driver = launch_window(tmp_path / "prices.csv").wait_until_idle()
    panel = driver.open_panel("suggestions")
    assert panel.exclusions_button.text() == "Screened-out stocks (1)"
    driver.submit_search(panel.search_box, "AAX")
    driver.wait_until_idle()
    assert panel.exclusions_button.text() == "Screened-out stocks"


def test_locked_stock_stays_when_the_count_shrinks(driver, panel):
    basket = get_listed_tickers(panel)
    click_button(driver, panel.suggestion_list.lock_buttons[7])
    assert get_listed_tickers(panel) == basket
    panel.count_spin_box.setValue(1)
    driver.wait_until_idle()
    assert get_listed_tickers(panel) == [basket[7]]
    assert panel.suggestion_list.lock_buttons[0].isChecked()
    assert not panel.suggestion_list.lock_buttons[1].isVisible()


def test_keys_lock_and_reject_and_undo_keeps_other_options(driver, panel):
    ticker = get_listed_tickers(panel)[1]
    driver.activate_window()
    pick_list = panel.suggestion_list
    pick_list.setFocus()
    pick_list.setCurrentRow(1)
    driver.qtbot.keyClick(pick_list, Qt.Key.Key_L)
    driver.wait_until_idle()
    assert panel.suggestion_options.locked_tickers == (ticker,)
    driver.qtbot.keyClick(pick_list, Qt.Key.Key_Delete)
    options = panel.suggestion_options
    assert (options.locked_tickers, options.excluded_tickers) == ((), {ticker})

    panel.count_spin_box.setValue(5)
    driver.trigger_action("edit.undo")
    options = panel.suggestion_options
    assert (options.locked_tickers, options.excluded_tickers) == ((ticker,), set())
    assert options.count == 5


def test_window_command_and_api_agree_after_saving_and_reopening(
    driver, panel, launch_window, prices_path, tmp_path
):
    basket = get_listed_tickers(panel)
    locked = next(ticker for ticker in driver.workspace.dataset.tickers if ticker not in basket)
    driver.submit_search(panel.search_box, locked)
    driver.editor.exclude_ticker(basket[0])
    assert driver.state.persistence.has_unsaved_changes
    map_path = tmp_path / "saved.stockmap"
    driver.save_map(map_path)
    expected = driver.workspace.service.pick_securities().tickers
    assert sorted(get_listed_tickers(panel)) == sorted(expected)
    assert locked in expected
    assert basket[0] not in expected

    assert (
        driver.api_map.suggest(count=8, lock=[locked], never=[basket[0]]).index.tolist() == expected
    )
    csv_path = tmp_path / "out.csv"
    for arguments in ([map_path], [prices_path, "--lock", locked, "--never", basket[0]]):
        with pytest.raises(SystemExit, match="0"):
            main(["suggest", *map(str, arguments), "--count", "8", "--out", str(csv_path)])
        assert pd.read_csv(csv_path)["ticker"].tolist() == expected
    reopened = launch_window(map_path).wait_until_idle()
    assert get_listed_tickers(reopened.open_panel("suggestions")) == expected


def test_lock_waits_while_its_stock_is_not_on_the_map(driver, panel, prices_path, tmp_path):
    driver.editor.lock_ticker("BAX")
    driver.drop_files(write_market_files(tmp_path / "short", stock_count=20)).wait_until_idle()
    assert len(get_listed_tickers(driver.open_panel("suggestions"))) == 8
    assert [(row.key, row.action_text) for row in panel.override_list.rows] == [("BAX", "Unlock")]

    driver.drop_files(prices_path).wait_until_idle()
    driver.workspace.update_settings(years=2)
    assert "BAX" in get_listed_tickers(driver.open_panel("suggestions"))
    assert not panel.override_list.rows


def test_standalone_basket_ignores_the_portfolio_and_never_alters_it(driver, panel):
    basket = get_listed_tickers(panel)
    driver.editor.add_holdings(basket[:2])
    driver.wait_until_idle()
    assert not set(basket[:2]) & set(get_listed_tickers(panel))
    driver.select_combo_item(panel.scope_combo, "A standalone basket")
    assert get_listed_tickers(panel) == basket

    click_button(driver, panel.hold_button)
    assert [item.tickers for item in driver.editor.portfolios.items] == [basket[:2], basket]


@pytest.mark.usefixtures("pseudo_locale")
def test_panel_is_translated(launch_window, prices_path):
    driver = launch_window(prices_path).wait_until_idle()
    driver.editor.add_holdings(["AAX"])
    driver.editor.lock_ticker("GONE")
    driver.editor.exclude_ticker("ABX")
    panel = driver.open_panel("suggestions")
    panel.filters_menu.aboutToShow.emit()
    widgets = [*panel.findChildren(QLabel), *panel.findChildren(QAbstractButton)]
    texts = [f"{item.text()} {item.toolTip()}" for item in widgets]
    texts += [action.text() for action in panel.filters_menu.actions()]
    for row in (*panel.suggestion_list.rows, *panel.override_list.rows):
        texts += [row.secondary_text, row.value, row.action_text]
        texts += [caption for line in row.expanded_details for caption in line]
    listing = driver.workspace.dataset.listing
    assert find_untranslated_words(" ".join(texts), [*listing["name"], *listing["sector"]]) == []


def test_panel_is_empty_until_there_is_a_map(launch_window, prices_path, tmp_path):
    damaged_path = tmp_path / "damaged.parquet"
    damaged_path.write_bytes(b"PAR1")
    driver = launch_window(damaged_path).wait_until_idle()
    panel = driver.open_panel("suggestions")
    assert not panel.count_spin_box.isVisible()
    assert not panel.csv_button.isVisible()
    driver.drop_files(prices_path).wait_until_idle().open_panel("suggestions")
    assert panel.count_spin_box.isVisible()
    assert panel.csv_button.isVisible()
