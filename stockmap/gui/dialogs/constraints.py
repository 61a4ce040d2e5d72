"""The form that edits the constraints of a rebalancing plan."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

from PySide6.QtWidgets import QCheckBox, QSpinBox, QWidget

from stockmap.catalog.fund_classes import classify_funds
from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.dialogs import FormDialog
from stockmap.gui.widgets.factories import create_combo_box, set_combo_value, with_properties
from stockmap.gui.widgets.form_fields import CheckList, OptionalLimit, ScaledSpinBox, ValueEdit
from stockmap.model.constraints import FRACTIONAL_LOT_SIZE, RebalanceConstraints
from stockmap.model.default_names import format_stored_name, format_stored_names
from stockmap.portfolio.valuation import Valuation
from stockmap.services.account_edits import restrict_accounts
from stockmap.services.typed_input import parse_plan_amount
from stockmap.utils.formatting import format_quantity, localize_number
from stockmap.utils.translation import tr, tr_noop

_BOARD_LOT_SIZES = (10, 50, 100, 200, 500, 1_000)
_TEXT = tr_noop(
    "The plan never sells short, never spends more than it has, and moves no money between "
    "accounts. Your own orders override the safeguards."
)


class _Page(NamedTuple):
    """A tab's widgets by label, and a function that reads them as `RebalanceConstraints` fields."""

    fields: dict[str, QWidget]
    read_values: Callable[[], dict[str, Any]]


def prompt_for_constraints(window: QWidget, state: AppState) -> None:
    """Open a form with a tab each for the plan's orders, its safeguards, and its money."""
    portfolio = state.editor.portfolio
    accounts = portfolio.account_records
    money_page = _create_money_page(state)
    pages = {
        tr("Orders"): _create_orders_page(state),
        tr("Safeguards"): _create_safeguards_page(state),
        tr("Money and accounts"): money_page,
    }
    restricted_list = CheckList(
        format_stored_names(account.name for account in accounts),
        [account.name for account in accounts if account.is_restricted],
    )
    if accounts:
        money_page.fields[tr("Accounts limited to their holdings")] = restricted_list

    def apply_constraints() -> None:
        constraints = state.editor.constraints
        for page in pages.values():
            constraints = replace(constraints, **page.read_values())
        restricted_names = restricted_list.get_checked_keys()
        edited = restrict_accounts(
            state.editor.portfolio, {a.name: a.name in restricted_names for a in accounts}
        )
        state.editor.edit_portfolio(
            tr("Change Plan"), lambda _: replace(edited, constraints=constraints)
        )

    fields = {label: widget for page in pages.values() for label, widget in page.fields.items()}
    tabs = {title: list(page.fields) for title, page in pages.items()}
    FormDialog(window, tr("Limits"), tr(_TEXT), fields, apply_constraints, tabs=tabs)


def _create_orders_page(state: AppState) -> _Page:
    constraints = state.editor.constraints
    valuation = state.workspace.valuation
    count_spin_box = with_properties(QSpinBox(), maximum=100, value=constraints.max_new_positions)
    max_weight_spin_box = with_properties(ScaledSpinBox(), minimum=0.1)
    max_weight_spin_box.set_number(constraints.max_weight)
    min_order_edit = _create_amount_edit(
        constraints.min_order_value, valuation, tr("5% of the amount that may be traded")
    )
    lot_size_options = {
        size: tr("Lots of {size:quantity}", size=size)
        for size in sorted({FRACTIONAL_LOT_SIZE, 1, *_BOARD_LOT_SIZES, constraints.lot_size})
    } | {
        FRACTIONAL_LOT_SIZE: tr("Fractional shares"),
        1: tr("Whole shares, or the exchange's board lots"),
    }
    lot_size_combo = create_combo_box(lot_size_options)
    lot_size_combo.setCurrentIndex(list(lot_size_options).index(constraints.lot_size))
    no_sell_list, read_no_sell = _create_ticker_list(
        state, valuation.held_tickers, constraints.no_sell
    )
    fields: dict[str, QWidget] = {
        tr("Maximum new holdings"): count_spin_box,
        tr("Maximum weight"): max_weight_spin_box,
        tr("Minimum order"): min_order_edit,
        tr("Lot size"): lot_size_combo,
    }
    if no_sell_list.count():
        fields[tr("Never sell")] = no_sell_list
    return _Page(
        fields,
        lambda: {
            "max_new_positions": count_spin_box.value(),
            "max_weight": max_weight_spin_box.get_number(),
            "min_order_value": min_order_edit.get_value(),
            "lot_size": lot_size_combo.currentData(),
            "no_sell": read_no_sell(),
        },
    )


def _create_safeguards_page(state: AppState) -> _Page:
    constraints = state.editor.constraints
    defaults = RebalanceConstraints()
    off_values = replace(defaults.without_safeguards(), small_position_weight=0)
    spin_boxes = {
        "max_purchase_fraction": ScaledSpinBox(tr("{value}% of the purchases"), decimals=0),
        "small_position_weight": ScaledSpinBox(tr("{value}% of the portfolio")),
        "max_purchase_similarity": with_properties(
            ScaledSpinBox("{value}", decimals=2, scale=1), maximum=1, singleStep=0.05
        ),
        "max_commodity_weight": ScaledSpinBox(tr("{value}% of the portfolio")),
        "min_benefit": ScaledSpinBox(tr("{value}% per 10% sold"), scale=10),
    }
    limits = {
        name: OptionalLimit(box, *(getattr(c, name) for c in (constraints, defaults, off_values)))
        for name, box in spin_boxes.items()
    }
    check_boxes = {
        name: with_properties(QCheckBox(text), checked=getattr(constraints, name))
        for name, text in {
            "prevents_harm": tr("Volatility and the loss in crashes may not rise"),
            "fills_asset_classes": tr("Buy the broad asset classes that are missing"),
            "protects_index_funds": tr("Do not sell them"),
        }.items()
    }
    released_list, read_released = _create_ticker_list(
        state, _find_broad_funds(state), constraints.released_funds
    )
    for check_box, dependent in (
        (limits["max_purchase_fraction"].check_box, limits["small_position_weight"]),
        (check_boxes["protects_index_funds"], released_list),
    ):
        dependent.setEnabled(check_box.isChecked())
        check_box.toggled.connect(dependent.setEnabled)
    fields: dict[str, QWidget] = {
        tr("Maximum per new stock"): limits["max_purchase_fraction"],
        tr("Always allowed per new stock"): limits["small_position_weight"],
        tr("Maximum similarity of purchases"): limits["max_purchase_similarity"],
        tr("Maximum in commodities and gold"): limits["max_commodity_weight"],
        tr("Minimum risk reduction"): limits["min_benefit"],
        tr("Risk limit"): check_boxes["prevents_harm"],
        tr("Fund portfolios"): check_boxes["fills_asset_classes"],
        tr("Broad index funds"): check_boxes["protects_index_funds"],
    }
    if released_list.count():
        fields[tr("Released for sale")] = released_list
    return _Page(
        fields,
        lambda: {
            **{name: limit.get_limit() for name, limit in limits.items()},
            **{name: check_box.isChecked() for name, check_box in check_boxes.items()},
            "released_funds": read_released(),
        },
    )


def _create_money_page(state: AppState) -> _Page:
    constraints = state.editor.constraints
    valuation = state.workspace.valuation
    portfolio = state.editor.portfolio
    funding_combo = create_combo_box(
        {False: tr("New money"), True: tr("Cash that this portfolio holds")}
    )
    set_combo_value(funding_combo, constraints.uses_existing_cash)
    account_combo = create_combo_box(
        {"": tr("Default: {account}", account=format_stored_name(portfolio.default_account))}
        | format_stored_names(account.name for account in portfolio.account_records)
    )
    account_combo.setCurrentIndex(max(account_combo.findData(constraints.deposit_account), 0))
    fee_edit = _create_amount_edit(constraints.fee or None, valuation, tr("No fee"))
    max_tax_edit = _create_amount_edit(
        constraints.max_tax, valuation, tr("The tax on 90% of the improvement")
    )
    fields: dict[str, QWidget] = {
        tr("Fee per order"): fee_edit,
        tr("Maximum tax"): max_tax_edit,
        tr("Source of funds"): funding_combo,
    }
    if portfolio.is_household:
        fields[tr("Account for new money")] = account_combo
    return _Page(
        fields,
        lambda: {
            "fee": fee_edit.get_value() or 0,
            "max_tax": max_tax_edit.get_value(),
            "uses_existing_cash": funding_combo.currentData(),
            "deposit_account": account_combo.currentData(),
        },
    )


def _find_broad_funds(state: AppState) -> list[str]:
    valuation = state.workspace.valuation
    if (dataset := state.workspace.dataset) is None:
        return []
    tickers = [t for t in valuation.held_tickers if t in dataset.universe.listing.index]
    is_broad = classify_funds(dataset.universe, tickers, valuation.currency).is_broad
    return list(compress(tickers, is_broad))


def _create_ticker_list(
    state: AppState, tickers: Iterable[str], checked_tickers: Sequence[str]
) -> tuple[CheckList, Callable[[], tuple[str, ...]]]:
    """Return a check list of held `tickers`, and a function that reads the checked ones."""
    valuation = state.workspace.valuation
    dataset = state.workspace.dataset
    # The holdings of the accounts that are not selected keep their setting.
    other_tickers = set(valuation.portfolio.tickers) - set(valuation.scope.tickers)
    labels = {ticker: ticker for ticker in tickers}
    resolved_tickers = set(checked_tickers)
    if dataset:
        other_tickers |= set(dataset.resolve_tickers([*other_tickers]).values())
        resolved_tickers |= set(dataset.resolve_tickers([*checked_tickers]).values())
        for ticker in labels:
            labels[ticker] += f"  {valuation.get_short_name(ticker, dataset.universe)}"
    check_list = CheckList(labels, resolved_tickers)
    hidden_tickers = [ticker for ticker in checked_tickers if ticker in other_tickers]
    return check_list, lambda: (*check_list.get_checked_keys(), *hidden_tickers)


def _create_amount_edit(
    amount: float | None, valuation: Valuation, placeholder: str
) -> ValueEdit[float | None]:
    # The negated comparison is also true if `total_value` is NaN.
    is_weight = valuation.valued_positions and not valuation.total_value >= 0

    def format_amount(value: float | None) -> str:
        if value is None:
            return ""
        return localize_number(f"{100 * value:g}%") if is_weight else format_quantity(value)

    line_edit = ValueEdit[float | None](
        placeholder,
        format_amount,
        lambda text: parse_plan_amount(text, valuation) if text else None,
    )
    line_edit.set_value(amount)
    return line_edit
