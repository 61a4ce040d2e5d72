"""Tests for the action registry and the Advanced menu."""

import re
from pathlib import Path

import pytest
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QMenu, QWidget

from stockmap.gui.actions.registry import ActionRegistry
from tests.gui.driver import LEFT_BUTTON

# Each line has an action ID and, if the action has one, its shortcut.
RELEASED_ACTIONS_PATH = Path(__file__).with_name("released_actions.txt")


def iter_menu_actions(menu):
    for action in menu.actions():
        yield from iter_menu_actions(action.menu()) if action.menu() else [action]


def get_tab_titles(window):
    tabs = window.tabs
    return [tabs.tabText(index) for index in range(tabs.count()) if tabs.isTabVisible(index)]


def test_every_released_action_is_in_the_menu_bar_with_its_shortcut(driver):
    menu_actions = iter_menu_actions(driver.window.menuBar())
    actions_by_id = {action.objectName(): action for action in menu_actions if action.isVisible()}
    for line in RELEASED_ACTIONS_PATH.read_text().splitlines():
        action_id, _, shortcut = line.partition(" ")
        action = actions_by_id[action_id]
        assert not shortcut or QKeySequence(shortcut) in action.shortcuts(), action_id


def test_clusters_tab_is_hidden_until_its_shortcut_opens_it(driver):
    window = driver.window
    assert get_tab_titles(window) == ["Stock", "Portfolio", "Pick", "Plan"]
    driver.activate_window()
    driver.qtbot.keySequence(window, QKeySequence("Ctrl+5"))
    assert window.tabs.currentWidget() is window.clusters_panel
    assert get_tab_titles(window)[-1] == "Clusters"
    driver.qtbot.mouseClick(window.close_clusters_button, LEFT_BUTTON)
    assert get_tab_titles(window)[-1] == "Plan"
    assert not window.clusters_panel.isVisible()


def test_playback_controls_are_hidden_only_at_rest(driver):
    status_bar = driver.window.status_bar
    driver.wait_for_layout()
    rest_height = status_bar.height()
    assert not (status_bar.playback_controls.isVisible() or status_bar.step_slider.isVisible())

    driver.trigger_action("map.toggle_playback").trigger_action("map.toggle_playback")
    driver.wait_until(status_bar.step_slider.isVisible)
    driver.wait_for_layout()
    assert status_bar.playback_controls.isVisible()
    assert status_bar.height() == rest_height

    driver.trigger_action("map.toggle_playback").wait_until_idle()
    assert not status_bar.playback_controls.isVisible()
    driver.trigger_action("view.playback_controls")
    assert status_bar.playback_controls.isVisible()


def test_diagnostics_are_hidden_by_default_and_the_choice_is_restored(launch_window):
    driver = launch_window().wait_until_idle()
    status_bar = driver.window.status_bar
    assert not (status_bar.report_button.isVisible() or status_bar.knn_recall_button.isVisible())
    driver.trigger_action("view.diagnostics").wait_until_idle().window.close()

    status_bar = launch_window().wait_until_idle().window.status_bar
    assert status_bar.report_button.isVisible()
    assert status_bar.report_button.text() == "7 daily moves set aside"
    assert status_bar.knn_recall_button.isVisible()


def test_every_window_action_is_registered_under_its_object_name(driver):
    actions = driver.window.actions()
    assert len(actions) > 100
    for action in actions:
        assert re.fullmatch(r"[a-z]+(\.[a-z0-9_-]+)+", action.objectName())
        assert driver.window.action_registry[action.objectName()] is action


def test_registry_allows_duplicate_labels_and_rejects_duplicate_ids(qapp):
    window = QWidget()
    registry = ActionRegistry(window)
    menu = QMenu(window)
    first_action = registry.add_action(menu, "view.first", "None", lambda: None)
    second_action = registry.add_action(menu, "view.second", "None", lambda: None)
    assert registry["view.first"] == first_action
    assert registry["view.second"] == second_action
    with pytest.raises(ValueError, match=r"view\.first"):
        registry.add_action(menu, "view.first", "Other", lambda: None)
