"""Forms that edit the map settings, the portfolio or a security's metadata."""

from datetime import date
from functools import partial
from typing import cast

from PySide6.QtCore import QDate
from PySide6.QtWidgets import QComboBox, QDateEdit, QLineEdit, QSpinBox, QWidget

from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.dialogs import FormDialog
from stockmap.gui.widgets.factories import create_combo_box, set_combo_value, with_properties
from stockmap.gui.widgets.form_fields import DecimalSpinBox
from stockmap.gui.widgets.number_hint import set_reading_describer
from stockmap.model.default_names import format_stored_name, format_stored_names
from stockmap.model.money import COMMON_CURRENCIES, parse_currency_code
from stockmap.model.portfolio import Portfolio
from stockmap.model.sectors import FUNDS_SECTOR, GICS_SECTORS, format_sector
from stockmap.model.settings import Settings
from stockmap.services.typed_input import (
    describe_rate_reading,
    parse_board_lot,
    parse_money,
    parse_rate,
)
from stockmap.utils.errors import AmbiguousSplitError, InputError, MissingRateError
from stockmap.utils.formatting import format_quantity, get_numeric_date_pattern
from stockmap.utils.translation import tr, tr_context

_MAX_SPIN_BOX_VALUE = 2**31 - 1


def prompt_for_period(window: QWidget, state: AppState) -> None:
    """Open a form for the map's start and end dates, if a dataset is loaded."""
    dataset = state.workspace.dataset
    if not dataset:
        return
    dates = dataset.universe.prices.index
    start_edit, end_edit = (
        with_properties(
            QDateEdit(QDate(day.year, day.month, day.day)),
            calendarPopup=True,
            displayFormat=get_numeric_date_pattern(),
        )
        for day in (dataset.start, dataset.end)
    )

    def apply_period() -> None:
        start = cast(date, start_edit.date().toPython())
        end = cast(date, end_edit.date().toPython())
        Settings(start, end)  # Raises InputError for an invalid period while the form is open.
        state.timeline.close(restore=False)
        state.workspace.update_settings(start=start, end=end)

    text = tr(
        "The prices run from {start:numeric} to {end:numeric}.", start=dates[0], end=dates[-1]
    )
    FormDialog(
        window,
        tr("Custom Period"),
        text,
        {tr("From"): start_edit, tr("To"): end_edit},
        apply_period,
    )


def prompt_for_tsne_settings(window: QWidget, state: AppState) -> None:
    """Open a form for the t-SNE perplexity, initialisation and random seed."""
    settings = state.workspace.settings
    perplexity_spin_box = with_properties(
        DecimalSpinBox(),
        minimum=1,
        maximum=max(200, settings.perplexity),
        decimals=0,
        value=settings.perplexity,
    )
    init_combo = create_combo_box(
        {"pca": tr("From the main patterns (PCA)"), "random": tr("At random")}
    )
    set_combo_value(init_combo, settings.init)
    seed_spin_box = with_properties(
        QSpinBox(), maximum=_MAX_SPIN_BOX_VALUE, value=min(settings.seed, _MAX_SPIN_BOX_VALUE)
    )

    def apply_settings() -> None:
        state.workspace.update_settings(
            perplexity=perplexity_spin_box.value(),
            init=init_combo.currentData(),
            seed=seed_spin_box.value(),
        )

    text = tr(
        "Perplexity is about how many neighbours each stock keeps in view. A low value shows small "
        "groups, a high one the broad picture. Short lists lower it by themselves."
    )
    fields = {
        tr("Perplexity"): perplexity_spin_box,
        tr_context("t-SNE initialisation", "Start"): init_combo,
        tr("Seed"): seed_spin_box,
    }
    FormDialog(window, tr("t-SNE Settings"), text, fields, apply_settings)


def prompt_for_security_details(window: QWidget, state: AppState) -> None:
    """Open a form for the name, sector, industry, currency and board lot of the selection."""
    dataset = state.workspace.dataset
    row = state.view_state.selected_row
    if dataset is None or row is None:
        return
    ticker = dataset.tickers[row]
    metadata = dataset.listing.iloc[row]
    sector_combo = QComboBox(editable=True)
    sectors = sorted(set(dataset.listing["sector"].unique()) - {""})
    sector_by_label = {
        format_sector(name): name for name in (*GICS_SECTORS, FUNDS_SECTOR, *sectors)
    }
    sector_combo.addItems(list(map(format_sector, sectors or [*GICS_SECTORS, FUNDS_SECTOR])))
    sector_combo.setCurrentText(format_sector(metadata["sector"]))
    edits = {column: QLineEdit(metadata[column]) for column in ("name", "industry", "currency")}
    listed_lot_text = format_quantity(metadata["lot"]) if metadata["lot"] > 0 else ""
    lot_edit = QLineEdit(listed_lot_text, placeholderText=tr("That of the exchange"))

    def apply_details() -> None:
        values = {column: edit.text() for column, edit in edits.items()}
        sector_label = sector_combo.currentText()
        is_sector_unchanged = sector_label == format_sector(metadata["sector"])
        values["sector"] = (
            metadata["sector"]
            if is_sector_unchanged
            else sector_by_label.get(sector_label, sector_label)
        )
        if values["currency"].strip() and values["currency"] != metadata["currency"]:
            # Raises InputError for an invalid code while the form is open.
            values["currency"] = parse_currency_code(values["currency"])
        changes: dict[str, str | float] = {
            column: value.strip() for column, value in values.items() if value != metadata[column]
        }
        if (lot_text := lot_edit.text().strip()) != listed_lot_text:
            changes["lot"] = parse_board_lot(lot_text) if lot_text else 0.0  # 0 is no lot.
        if changes:
            state.editor.edit_security_details(ticker, changes)

    fields = {
        tr("Name"): edits["name"],
        tr("Sector"): sector_combo,
        tr("Industry"): edits["industry"],
        tr("Currency"): edits["currency"],
        tr("Board lot"): lot_edit,
    }
    text = tr(
        "Your changes to {ticker} are saved with the map, and outlast a refresh.", ticker=ticker
    )
    FormDialog(window, tr("Edit Details"), text, fields, apply_details)


def prompt_for_portfolio_name(window: QWidget, state: AppState, is_new: bool) -> None:
    """Open a form that creates a portfolio if `is_new`, and otherwise renames the current one."""
    editor = state.editor
    name_edit = QLineEdit("" if is_new else format_stored_name(editor.portfolio.name))

    def apply_name() -> None:
        if is_new:
            name = name_edit.text().strip() or Portfolio.name
            editor.load_portfolio(Portfolio(name=name), tr("New Portfolio"))
        elif name_edit.text() != format_stored_name(editor.portfolio.name):
            editor.rename_portfolio(name_edit.text())

    title = tr("New Portfolio") if is_new else tr("Rename Portfolio")
    text = tr("A map can hold any number of portfolios.")
    FormDialog(window, title, text, {tr("Name"): name_edit}, apply_name)


def prompt_for_cash(window: QWidget, state: AppState) -> None:
    """Open a form that adds cash to the portfolio. A negative amount is a debt."""
    amount_edit = QLineEdit(placeholderText=format_quantity(5000))
    currency_combo = _create_currency_combo(state)

    portfolio = state.editor.portfolio
    account_combo = create_combo_box(format_stored_names(a.name for a in portfolio.account_records))
    set_combo_value(account_combo, portfolio.default_account)

    def add_cash() -> None:
        if portfolio.positions and not portfolio.has_absolute_sizes:
            raise InputError(
                tr("Give a holding in shares or money first, to weigh the cash against.")
            )
        currency = parse_currency_code(currency_combo.currentText())
        cash = parse_money(amount_edit.text(), currency)
        state.editor.add_cash(cash, account_combo.currentData() or "")

    text = tr("Cash counts in the weights and in volatility. Write a minus sign for money owed.")
    fields = {tr("Amount"): amount_edit, tr("Currency"): currency_combo}
    if portfolio.is_household:
        fields[tr("Account")] = account_combo
    FormDialog(window, tr("Add Cash"), text, fields, add_cash, tr("Add"))


def prompt_for_currency(window: QWidget, state: AppState) -> None:
    """Open a form for the portfolio's base currency."""
    currency_combo = _create_currency_combo(state)
    text = tr("The portfolio's values and risk are measured in this, exchange rates included.")
    FormDialog(
        window,
        tr("Portfolio Currency"),
        text,
        {tr("Count in"): currency_combo},
        lambda: state.editor.set_currency(currency_combo.currentText()),
    )


def prompt_for_fx_rates(window: QWidget, state: AppState) -> None:
    """Open a form for the missing exchange rates or, if none is missing, the user's own rates."""
    error = state.workspace.valuation.error
    user_rates = {
        (rate.source, rate.target): format_quantity(rate.factor)
        for rate in state.editor.portfolio.rates
    }
    text_by_pair = (
        dict.fromkeys(error.pairs, "") if isinstance(error, MissingRateError) else user_rates
    )
    rate_edits = {pair: QLineEdit(text) for pair, text in text_by_pair.items()}

    for pair, edit in rate_edits.items():
        set_reading_describer(edit, partial(describe_rate_reading, pair=pair))

    def apply_rates() -> None:
        changes = {
            pair: edit.text()
            for pair, edit in rate_edits.items()
            if edit.text() != user_rates.get(pair)
        }
        state.editor.set_fx_rates([parse_rate(text, *pair) for pair, text in changes.items()])

    fields = {
        tr("1 {source} in {target}", source=source, target=target): edit
        for (source, target), edit in rate_edits.items()
    }
    text = tr("Your rate is used only while the market's cannot be had.")
    FormDialog(window, tr("Exchange Rates"), text, fields, apply_rates)


def prompt_for_split(window: QWidget, state: AppState) -> None:
    """Open a form that asks whether the valuation's first ambiguous split added shares."""
    error = state.workspace.valuation.error
    if not isinstance(error, AmbiguousSplitError):
        return
    combo = create_combo_box(
        {
            True: tr("More shares (a stock dividend or split)"),
            False: tr("No more shares (a spin-off)"),
        }
    )
    combo.setPlaceholderText(tr("Choose"))
    combo.setCurrentIndex(-1)

    def apply_answer() -> None:
        if combo.currentIndex() < 0:
            raise InputError(tr("Choose what you received. Your broker's statement shows it."))
        answer = error.ticker, combo.currentData(), error.ex_dates[0]
        state.editor.edit_portfolio(
            tr("Answer Split"), lambda valuation: valuation.portfolio.with_split_answer(*answer)
        )

    FormDialog(
        window,
        tr("Stock Dividend or Spin-off?"),
        str(error),
        {tr("I received"): combo},
        apply_answer,
    )


def _create_currency_combo(state: AppState) -> QComboBox:
    """Create an editable combo box of the base, held and common currencies, in that order."""
    combo = QComboBox(editable=True)
    valuation = state.workspace.valuation
    position_currencies = (position.currency for position in valuation.valued_positions)
    currencies = dict.fromkeys([valuation.currency, *position_currencies, *COMMON_CURRENCIES])
    combo.addItems([currency for currency in currencies if currency])
    return combo
