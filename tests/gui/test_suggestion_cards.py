"""Tests for the rows and the filter menu of the Pick panel."""


def test_click_on_row_toggles_its_metrics(driver):
    driver.editor.add_holdings(["AAX", "AEX"])
    panel = driver.open_panel("suggestions")
    card_list = panel.suggestion_list
    collapsed_list_height = card_list.height()

    def count_visible_metrics():
        return [sum(map(len, card_list.get_details(row))) for row in card_list.rows[:2]]

    def get_card_height(row_index):
        return card_list.visualItemRect(card_list.item(row_index)).height()

    assert count_visible_metrics() == [0, 0]
    yearly_return = panel.suggestions["yearly_return"].iloc[0]
    expected_text = f"{yearly_return:+.1%}".replace("-", "−")
    assert card_list.rows[0].expanded_details[0]["Annual return"] == expected_text

    driver.click_row(card_list, 1)
    assert count_visible_metrics() == [0, 9]
    assert get_card_height(1) > get_card_height(0)

    driver.click_row(card_list, 1)
    assert count_visible_metrics() == [0, 0]
    assert card_list.height() == collapsed_list_height


def test_filter_menu_sets_niche_fund_and_stocks_only_options(driver):
    panel = driver.open_panel("suggestions")
    for label in ("Niche Funds", "Stocks Only"):
        panel.filters_menu.aboutToShow.emit()
        next(action for action in panel.filters_menu.actions() if label in action.text()).trigger()
    assert panel.suggestion_options.include_niche
    assert panel.suggestion_options.include_funds is False
