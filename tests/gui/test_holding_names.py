"""Tests that a holding keeps the name from its broker's file."""

import re

import pypdfium2
import pytest

from stockmap.gui.widgets.elided_label import ElidedLabel
from stockmap.utils.formatting import select_short_name
from tests.factories.markets import make_market
from tests.gui.widget_text import collect_widget_text

HOLDINGS_CSV = """종목코드,종목명,보유수량,평가금액
100000,가나전자,100,{value}
005935,삼성전자우,100,5300
"""


@pytest.fixture
def driver(launch_window, tmp_path):
    """Return a driver whose listing names 100000 differently from the file, and lacks 005935."""
    prices, listing = make_market(day_count=300)
    tickers = [str(100000 + 10 * index) for index in range(len(listing))]
    prices.set_axis(tickers, axis=1).to_csv(tmp_path / "prices.csv")
    listing = listing.set_axis(tickers).rename_axis("ticker")
    listing.assign(name=[f"Listed {ticker}" for ticker in tickers])[["name", "sector"]].to_csv(
        tmp_path / "listing.csv"
    )
    driver = launch_window(tmp_path / "prices.csv").wait_until_idle()
    return driver.import_pasted(HOLDINGS_CSV.format(value=round(100 * prices.iloc[-1, 0])))


def get_table_names(driver):
    frame = driver.open_panel("portfolio").holdings_table.table.frame_model.frame
    return frame["holding"].to_dict()


def test_imported_name_takes_precedence_over_the_listing(driver, tmp_path):
    assert get_table_names(driver) == {"100000": "가나전자", "005935": "삼성전자우"}
    assert driver.view_state.build_scene().labels[:2] == ["가나전자", "Listed 100010"]

    plan_panel = driver.open_panel("plan")
    driver.enter_text(plan_panel.sliders.line_edits["invest"], "5000")
    driver.window.save_controller.export_report(tmp_path / "report.pdf", "a4")
    driver.wait_until_idle()
    pages = pypdfium2.PdfDocument(tmp_path / "report.pdf")
    text = " ".join(page.get_textpage().get_text_bounded() for page in pages)
    assert "100000 · 가나전자" in text
    assert "005935 · 삼성전자우" in text
    assert "Listed 100000" not in text
    assert re.findall("no position size: (.*?)[.]", " ".join(text.split())) == ["005935 삼성전자우"]


def test_exclusion_warning_names_a_numeric_ticker(driver):
    assert "005935 삼성전자우: " in str(collect_widget_text(driver.open_panel("portfolio")))


def test_edited_name_takes_precedence_over_the_imported_name(driver):
    driver.editor.edit_security_details("100000", {"name": "Edited"})
    assert get_table_names(driver.wait_until_idle())["100000"] == "Edited"


@pytest.mark.parametrize(
    ("name", "listed_name", "expected"),
    [
        ("NVIDIA CORPORATION COMMO", "Nvidia", "Nvidia"),
        ("NESTLE SA REG SHS", "Nestlé S.A.", "Nestlé"),
        ("IBM CORP", "International Business Machines", "IBM"),
        ("INVESCO QQQ TRUST", "", "INVESCO QQQ TRUST"),
        ("ソニーグループ", "Sony", "ソニーグループ"),
    ],
)
def test_short_name_keeps_its_script(name, listed_name, expected):
    assert select_short_name(name, listed_name) == expected


def test_order_shows_the_listed_name_if_it_is_shorter(launch_window, prices_path):
    driver = launch_window(prices_path).wait_until_idle()
    driver.import_pasted("Symbol,Description,Quantity,Currency\nAAX,AAX WORKS CORP COMMO,900,USD\n")
    panel = driver.open_panel("plan")
    driver.enter_text(panel.sliders.line_edits["sell"], "30")
    label = panel.order_list.rows_by_ticker["AAX"].findChild(ElidedLabel)
    assert label.text() == "Aax Works"
    assert "AAX WORKS CORP COMMO" in label.toolTip()
