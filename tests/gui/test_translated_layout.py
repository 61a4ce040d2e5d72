"""A tour of every screen, which finds untranslated and clipped text."""

import pypdfium2
import pytest
from PySide6.QtCore import QSize
from PySide6.QtWidgets import QDialog, QPushButton, QTabWidget

from stockmap.gui.views.base import ToolWindow
from stockmap.market_data.ticker_lists import EXCHANGE_LIST_TITLES, INDEX_LIST_TITLES
from stockmap.utils.locales import LANGUAGE_NAMES, get_language, get_locale_data
from tests.factories.households import HOUSEHOLD_CSV
from tests.factories.statements import DAMAGED_POSITIONS
from tests.gui.clipping import PANEL_NAMES, find_clipped_text
from tests.gui.widget_text import collect_widget_text
from tests.pseudo_locale import find_untranslated_words

DIALOG_ACTION_IDS = (
    "file.download",
    "file.add_tickers",
    "map.period.custom",
    "map.tsne_settings",
    "stock.edit_metadata",
    "portfolio.paste",
    "portfolio.accounts",
    "portfolio.add_cash",
    "portfolio.rename",
    "portfolio.constraints",
    "portfolio.tax",
    "help.guide",
)
# Qt limits a new dialog to two thirds of the screen.
MAX_DIALOG_SIZE = QSize(1366, 768) * (2 / 3)


def iter_screens(driver, tmp_path):
    """Show each panel, tool window and dialog in turn, and yield its name and top-level widget."""
    window = driver.wait_until_idle().window
    driver.open_panel("suggestions")
    yield "picks", window

    path = tmp_path / "1.csv"
    for name, text in (("question", DAMAGED_POSITIONS), ("review", HOUSEHOLD_CSV)):
        path.write_text(text)
        review = driver.drop_files(path).wait_until_idle().get_import_review()
        yield name, review
        review.columns_button.click()
        yield f"{name} columns", review
        review.reject()

    plan_panel = driver.import_pasted(HOUSEHOLD_CSV).open_panel("plan")
    driver.enter_text(plan_panel.sliders.line_edits["sell"], "30")
    driver.view_state.select_ticker("AAX")
    for panel_name in PANEL_NAMES:
        driver.open_panel(panel_name)
        yield panel_name, window

    for action_id in DIALOG_ACTION_IDS:
        dialog = driver.trigger_action(action_id).get_visible_child(QDialog)
        dialog.resize(dialog.size().expandedTo(dialog.sizeHint().boundedTo(MAX_DIALOG_SIZE)))
        yield action_id, dialog
        for tab_widget in dialog.findChildren(QTabWidget):
            for tab_index in range(1, tab_widget.count()):
                tab_widget.setCurrentIndex(tab_index)
                yield f"{action_id} tab {tab_index}", dialog
        dialog.reject()

    for view_class in iter_view_classes(ToolWindow):
        view = window.show_view(view_class)
        driver.wait_until_idle()
        yield view_class.__name__, view
        view.close()


def iter_view_classes(base_class):
    for view_class in base_class.__subclasses__():
        yield from iter_view_classes(view_class) if view_class.__subclasses__() else [view_class]


def get_data_texts(driver):
    """Return the texts that come from files, which are neither translated nor limited in length."""
    listing = driver.workspace.dataset.listing
    cells = f"{HOUSEHOLD_CSV},{DAMAGED_POSITIONS}".replace("\n", ",").split(",")
    return [*listing["name"], *cells, *DAMAGED_POSITIONS.splitlines(), "market prices.csv"]


def test_no_text_bypasses_the_catalogue(pseudo_locale, launch_window, prices_path, tmp_path):
    driver = launch_window(prices_path)
    texts = {name: collect_widget_text(root) for name, root in iter_screens(driver, tmp_path)}
    driver.window.save_controller.export_report(tmp_path / "report.pdf", "a4")
    driver.wait_until_idle()
    pages = pypdfium2.PdfDocument(tmp_path / "report.pdf")
    texts["report"] = " ".join(page.get_textpage().get_text_bounded() for page in pages)

    months = get_locale_data().months
    data = [
        *get_data_texts(driver),
        *LANGUAGE_NAMES.values(),
        *(
            name
            for widths in months.values()
            for names in widths.values()
            for name in names.values()
        ),
        *get_locale_data().territories.values(),
        *INDEX_LIST_TITLES.values(),
        *EXCHANGE_LIST_TITLES.values(),
        "stockmap Language Isomap Strg Umschalt",  # Qt names the last two, which are keys
    ]
    words = {name: find_untranslated_words(text, data) for name, text in texts.items()}
    assert {name: found_words for name, found_words in words.items() if found_words} == {}


@pytest.mark.parametrize("language", LANGUAGE_NAMES)
def test_no_text_is_clipped(language, launch_window, prices_path, tmp_path, monkeypatch):
    monkeypatch.setenv("STOCKMAP_LANGUAGE", language)
    driver = launch_window(prices_path)
    assert get_language() == language, "No installed font can show this language."
    clipped_texts = {}
    for name, root in iter_screens(driver, tmp_path):
        driver.wait_for_layout()
        assert driver.window.size().toTuple() == (1366, 740), name
        if texts := find_clipped_text(root, get_data_texts(driver)):
            clipped_texts[name] = texts
    assert clipped_texts == {}


@pytest.mark.parametrize(("language", "expected_text"), [("ko", "투자금은 US$"), ("ja", "資金$")])
def test_report_text_is_extractable(
    language, expected_text, launch_window, prices_path, tmp_path, monkeypatch
):
    monkeypatch.setenv("STOCKMAP_LANGUAGE", language)
    driver = launch_window(prices_path).wait_until_idle()
    plan_panel = driver.import_pasted("AAX 100 shares\nAEX 100 shares").open_panel("plan")
    driver.enter_text(plan_panel.sliders.line_edits["invest"], "1234567")
    driver.window.save_controller.export_report(tmp_path / "report.pdf", "a4")
    driver.wait_until_idle()
    pages = pypdfium2.PdfDocument(tmp_path / "report.pdf")
    text = " ".join(page.get_textpage().get_text_bounded() for page in pages)
    assert f"{expected_text}1,234,567" in text


def test_default_accept_button_is_translated(launch_window, prices_path, monkeypatch):
    monkeypatch.setenv("STOCKMAP_LANGUAGE", "ko")
    driver = launch_window(prices_path).wait_until_idle()
    form = driver.trigger_action("portfolio.tax").get_form()
    assert "확인" in [button.text() for button in form.findChildren(QPushButton)]


def test_pick_tab_widens_to_fit_long_labels(driver):
    panel = driver.open_panel("suggestions")
    driver.wait_for_layout()
    initial_width = panel.width()
    button = panel.exclusions_button
    while panel.widget().minimumSizeHint().width() <= initial_width:
        button.setText(f"{button.text()}x")
        driver.wait_for_layout()
    assert panel.width() > initial_width
    assert find_clipped_text(panel, get_data_texts(driver)) == []
