"""Tests that the window, `stockmap plan` and the API export identical orders for one request."""

from dataclasses import dataclass, field

import pandas as pd
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QLineEdit, QListWidget

from stockmap import TaxProfile, build_map, read_holdings, read_listing, read_prices
from stockmap.cli import main
from tests.factories.households import HOUSEHOLD_CSV

HOLDINGS_CSV = "Ticker,Shares\nAAX,900\nAEX,300\nAIX,200\n"


@dataclass(frozen=True)
class PlanRequest:
    """A plan request in the form that each front end takes.

    Attributes:
        keywords: Keyword arguments for `StockMap.plan`.
        options: The equivalent command-line options.
        holdings_csv: The holdings file's text, or None for an empty portfolio.
        currency: The map's base currency.
        constraints_form: Values for the window's constraints form, by field label.
        tax_form: The same for its tax form.
    """

    keywords: dict
    options: str
    holdings_csv: str | None = HOLDINGS_CSV
    currency: str | None = None
    constraints_form: dict = field(default_factory=dict)
    tax_form: dict = field(default_factory=dict)


REQUESTS = {
    "no holdings": PlanRequest({"invest": 10_000}, "--invest 10000", holdings_csv=None),
    "invest and sell": PlanRequest({"invest": 5_000, "sell": 0.2}, "--invest 5000 --sell 20"),
    "limits and filters": PlanRequest(
        {"sell": 0.3, "count": 2, "largest": 0.15, "never": ["ABX", "ACX"]},
        "--sell 30 --count 2 --largest 15 --never ABX,ACX",
        constraints_form={"Maximum new holdings": 2, "Maximum weight": 15},
    ),
    "second currency": PlanRequest(
        {"invest": 4_000, "sell": 0.1}, "--invest 4000 --sell 10 --currency EUR", currency="EUR"
    ),
    "household": PlanRequest({"sell": 0.3}, "--sell 30", HOUSEHOLD_CSV),
    "tax, fees and accounts": PlanRequest(
        {
            "invest": 2_000,
            "sell": 0.3,
            "tax": TaxProfile.from_preset("US").with_changes(long_rate=0.2),
            "max_tax": 300,
            "fee": 2.5,
            "deposit_to": "Roth",
            "restricted": {"Joint": True},
        },
        "--invest 2000 --sell 30 --tax US --tax-rule long_rate=20% --max-tax 300 --fee 2.5 "
        "--deposit-to Roth --restrict Joint",
        HOUSEHOLD_CSV,
        constraints_form={
            "Maximum tax": "300",
            "Fee per order": "2.5",
            "Account for new money": "Roth",
            "Accounts limited to their holdings": "Joint",
        },
        tax_form={"Rate on gains": 20},
    ),
}


def export_from_api(plan_request, prices_path, holdings_path, output_path):
    listing = read_listing(prices_path.with_name("listing.csv"))
    stock_map = build_map(read_prices(prices_path), listing, currency=plan_request.currency)
    holdings = read_holdings(holdings_path) if holdings_path else None
    stock_map.export(stock_map.plan(holdings, **plan_request.keywords), output_path)


def export_from_command(plan_request, prices_path, holdings_path, output_path):
    arguments = ["plan", str(prices_path), "--out", str(output_path), *plan_request.options.split()]
    if holdings_path:
        arguments += ["--holdings", str(holdings_path)]
    with pytest.raises(SystemExit) as exit_info:
        main(arguments)
    assert exit_info.value.code == 0


def submit_form(form, values):
    for label, value in values.items():
        match widget := form.fields[label]:
            case QLineEdit():
                widget.setText(value)
            case QComboBox():
                widget.setCurrentText(value)
            case QListWidget():
                (item,) = widget.findItems(value, Qt.MatchFlag.MatchExactly)
                item.setCheckState(Qt.CheckState.Checked)
            case _:
                widget.setValue(value)
    form.accept()


def export_from_window(driver, plan_request, holdings_path, output_path):
    keywords = plan_request.keywords
    if holdings_path:
        driver.drop_files(holdings_path).accept_import()
    if plan_request.currency:
        driver.workspace.update_settings(currency=plan_request.currency)
    for ticker in keywords.get("never", ()):
        driver.editor.toggle_excluded_ticker(ticker)
    line_edits = driver.open_panel("plan").sliders.line_edits
    driver.enter_text(line_edits["invest"], str(keywords.get("invest", 0)))
    if "sell" in keywords:
        driver.enter_text(line_edits["sell"], f"{100 * keywords['sell']:g}")
    for action_id, values in (
        ("portfolio.constraints", plan_request.constraints_form),
        ("portfolio.tax", plan_request.tax_form),
    ):
        if values:
            submit_form(driver.trigger_action(action_id).get_form(), values)
    driver.wait_until_idle().window.save_controller.export_table("orders", output_path)
    driver.wait_until_idle()


@pytest.mark.parametrize("plan_request", REQUESTS.values(), ids=REQUESTS)
def test_front_ends_write_identical_orders(plan_request, driver, prices_path, yahoo, tmp_path):
    yahoo.add_fx_rate("EUR", pd.Series(0.5, read_prices(prices_path).index))
    holdings_path = None
    if plan_request.holdings_csv:
        holdings_path = tmp_path / "holdings.csv"
        holdings_path.write_text(plan_request.holdings_csv)
    api_path, command_path, window_path = (
        tmp_path / f"{name}.csv" for name in ("api", "command", "window")
    )

    export_from_api(plan_request, prices_path, holdings_path, api_path)
    export_from_command(plan_request, prices_path, holdings_path, command_path)
    export_from_window(driver, plan_request, holdings_path, window_path)

    assert api_path.read_bytes() == command_path.read_bytes() == window_path.read_bytes()
    # Net purchases equal the invested cash, apart from rounding to whole shares.
    orders = pd.read_csv(api_path)
    assert len(orders)
    net_purchases = orders["amount"].sum() + orders["fee"].sum()
    assert net_purchases == pytest.approx(plan_request.keywords.get("invest", 0), abs=100)
