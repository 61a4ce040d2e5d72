"""The Plan panel's list of orders, which the user can resize, reverse, fix or exclude."""

import math
import unicodedata
from collections.abc import Collection

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QSizePolicy, QToolButton, QWidget

from stockmap.gui.dialogs.lot_sales import LotSalesDialog
from stockmap.gui.state.view_state import ViewState
from stockmap.gui.style import get_icon
from stockmap.gui.widgets.elided_label import ElidedLabel
from stockmap.gui.widgets.factories import (
    create_button,
    create_hbox,
    create_label,
    create_vbox,
    escape_mnemonics,
    format_tooltip,
    set_text_or_hide,
    with_properties,
)
from stockmap.gui.widgets.line_edit import LineEdit
from stockmap.model.board_lots import get_board_lots
from stockmap.rebalancing import formatting
from stockmap.rebalancing.allocation import AccountOrder
from stockmap.rebalancing.orders import Order
from stockmap.rebalancing.plan import Plan
from stockmap.rebalancing.tax_formatting import format_sale_tax
from stockmap.rendering.scene import to_single_line
from stockmap.services.typed_input import parse_order_size
from stockmap.utils.errors import InputError
from stockmap.utils.formatting import (
    format_number,
    format_quantity,
    join_sentences,
)
from stockmap.utils.translation import tr

ALIGN_TOP_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignTop
_MAX_TICKER_LENGTH = 14


class OrderList(QWidget):
    """A column of `OrderRow` widgets, one for each order of a plan.

    Args:
        view_state: Provides the theme and receives the selection of a ticker.
        previous_tab_stop: The widget that precedes the first row in the tab order.

    Attributes:
        fixed_order_changed: Signal with a ticker and the signed size at which to fix its order.
            Size 0 excludes the stock, and None returns it to the optimiser's control.
        error_occurred: Signal with the `InputError` for an invalid order size.
        rows_by_ticker: The rows of the plan that was shown last.
    """

    fixed_order_changed = Signal(str, object)
    error_occurred = Signal(object)

    def __init__(self, view_state: ViewState, previous_tab_stop: QWidget) -> None:
        super().__init__()
        self._view_state = view_state
        self._last_tab_stop = previous_tab_stop
        # Rows are reused, because creating widgets is too slow while a slider is being dragged.
        self._row_pool: list[OrderRow] = []
        self.rows_by_ticker: dict[str, OrderRow] = {}
        self._rows_layout = create_vbox(spacing=0)
        self.setLayout(self._rows_layout)

    def show_plan(self, plan: Plan) -> None:
        """Show the orders of `plan`, keeping the keyboard focus on the same stock."""
        orders = plan.ticker_orders
        while len(self._row_pool) < len(orders):
            self._add_row()
        focused_stops = [
            (ticker, stop_index)
            for ticker, row in self.rows_by_ticker.items()
            for stop_index, widget in enumerate(row.tab_stops)
            if widget.hasFocus()
        ]

        # Otherwise Qt lays out the whole panel again for each row that is shown.
        self._rows_layout.setEnabled(False)
        for index, row in enumerate(self._row_pool):
            has_order = index < len(orders)
            if has_order:
                row.show_order(plan, index)
            row.setVisible(has_order)
        self._rows_layout.setEnabled(True)
        self._rows_layout.activate()
        self.rows_by_ticker = {
            order.ticker: row for order, row in zip(orders, self._row_pool, strict=False)
        }

        # If the focus stayed in a reused row, a key press would edit another stock's order.
        for ticker, stop_index in focused_stops:
            if ticker in self.rows_by_ticker:
                self.rows_by_ticker[ticker].tab_stops[stop_index].setFocus()
            else:
                self.setFocus()

    def show_only_tickers(self, tickers: Collection[str]) -> None:
        """Show the existing rows for `tickers`, and hide the others."""
        for ticker, row in self.rows_by_ticker.items():
            row.setVisible(ticker in tickers)

    def _add_row(self) -> None:
        row = OrderRow(self._view_state)
        self._row_pool.append(row)
        row.fixed_order_changed.connect(self.fixed_order_changed)
        row.error_occurred.connect(self.error_occurred)
        self._rows_layout.addWidget(row)
        for widget in row.tab_stops:
            QWidget.setTabOrder(self._last_tab_stop, widget)
            self._last_tab_stop = widget


class OrderRow(QWidget):
    """An editor for one order, with its accounts, rationale and tax. See `OrderList`'s signals.

    Attributes:
        tab_stops: The focusable child widgets, in tab order.
    """

    fixed_order_changed = Signal(str, object)
    error_occurred = Signal(object)

    def __init__(self, view_state: ViewState) -> None:
        super().__init__()
        self.setObjectName("bar")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self._view_state = view_state
        self._plan: Plan | None = None
        self._order: Order | None = None
        self._sales: list[AccountOrder] = []

        self.side_button = create_button("", self._toggle_side, "ticker")
        self.side_button.setToolTip(
            format_tooltip(tr("Turn a purchase into a sale, or a sale into a purchase."))
        )
        self.side_button.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self._name_label = ElidedLabel("muted")
        self._ticker_button = create_button("", self._select_ticker, "ticker")
        self.size_edit = with_properties(LineEdit(), alignment=Qt.AlignmentFlag.AlignRight)
        self.size_edit.setProperty("role", "cell")
        self.size_edit.setFixedWidth(66)
        self.size_edit.editingFinished.connect(self._on_size_edited)

        self.fix_button = with_properties(QToolButton(), checkable=True, objectName="compact")
        self.fix_button.setToolTip(
            format_tooltip(tr("Keep this order as it is, whatever else changes."))
        )
        self.fix_button.clicked.connect(self._on_fix_toggled)
        self.exclude_button = with_properties(QToolButton(), objectName="compact")
        self.exclude_button.setToolTip(
            format_tooltip(tr("Exclude this stock. The other orders are optimised again."))
        )
        self.exclude_button.clicked.connect(self._exclude_order)

        self.rationale_label = create_label(role="small")
        self.rationale_label.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._amount_label = create_label(role="small", wrap=False)
        self._amount_label.setAlignment(ALIGN_TOP_RIGHT)
        self._amount_label.setMinimumWidth(90)
        self.tax_button = create_button("", self._show_lots, "small_link")
        self.tax_button.setObjectName("neutral")  # In Korea and Japan, blue would mean a loss.
        self.tax_button.setToolTip(format_tooltip(tr("Show the lots to sell.")))

        self.tab_stops = (
            self.side_button,
            self._ticker_button,
            self.size_edit,
            self.fix_button,
            self.exclude_button,
            self.tax_button,
        )
        controls_layout = create_hbox(
            self.side_button,
            self._ticker_button,
            self._name_label,
            self.size_edit,
            self.fix_button,
            self.exclude_button,
            spacing=3,
        )
        controls_layout.setStretch(2, 1)
        details_layout = create_hbox(self.rationale_label, self._amount_label, spacing=8)
        details_layout.setStretch(0, 1)
        layout = create_vbox(
            controls_layout, details_layout, create_hbox(self.tax_button, None), spacing=1
        )
        self.setLayout(layout)
        layout.setContentsMargins(0, 3, 0, 3)

        view_state.theme_changed.connect(self._update_icons)
        self._update_icons()

    def show_order(self, plan: Plan, order_index: int) -> None:
        """Show the order at `order_index`, keeping a size that is being typed for that stock."""
        order = plan.ticker_orders[order_index]
        is_same_stock = self._order is not None and self._order.ticker == order.ticker
        name = plan.valuation.get_name(order.ticker, plan.dataset.universe)
        self._plan = plan
        self._order = order

        self.side_button.setText(tr(order.side))
        self._ticker_button.setText(
            escape_mnemonics(to_single_line(order.ticker, _MAX_TICKER_LENGTH))
        )
        self._name_label.setText(plan.valuation.get_short_name(order.ticker, plan.dataset.universe))
        self._name_label.setToolTip(format_tooltip(name))
        accounts = formatting.format_order_accounts(order, plan)
        self.rationale_label.setText(
            join_sentences([accounts, str(plan.order_rationales[order_index])])
        )
        self._sales = [
            part
            for part in plan.account_orders
            if part.order.ticker == order.ticker and part.order.amount < 0
        ]
        tax_text = format_sale_tax(self._sales, plan) if self._sales else ""
        self.tax_button.setText(tax_text)
        self.tax_button.setVisible(bool(tax_text))
        if not (is_same_stock and self.size_edit.isModified()):
            self.size_edit.setText(_format_order_size(order))
        set_text_or_hide(self._amount_label, formatting.format_order_value(order, plan))
        self.fix_button.setChecked(order.ticker in plan.constraints.fixed_orders)
        self.size_edit.setAccessibleName(tr("Order size for {ticker}", ticker=order.ticker))
        self.fix_button.setAccessibleName(tr("Fix the order for {ticker}", ticker=order.ticker))
        self.exclude_button.setAccessibleName(tr("Exclude {ticker}", ticker=order.ticker))

    def _update_icons(self) -> None:
        theme = self._view_state.theme
        self.fix_button.setIcon(get_icon("pin", theme))
        self.exclude_button.setIcon(get_icon("close", theme))

    def _select_ticker(self) -> None:
        if self._order:
            self._view_state.select_ticker(self._order.ticker)

    def _show_lots(self) -> None:
        if self._plan and self._sales:
            LotSalesDialog(self, self._plan, self._sales)

    def _on_fix_toggled(self, checked: bool) -> None:
        if self._order:
            self.fixed_order_changed.emit(self._order.ticker, self._order.size if checked else None)

    def _toggle_side(self) -> None:
        if self._order:
            self.fixed_order_changed.emit(self._order.ticker, -self._order.size)

    def _exclude_order(self) -> None:
        if self._order:
            self.fixed_order_changed.emit(self._order.ticker, 0)

    def _on_size_edited(self) -> None:
        """Fix the order at the typed size. A sign sets the side, and no sign keeps it."""
        plan = self._plan
        order = self._order
        if not (plan and order and self.size_edit.isModified()):
            return
        text = self.size_edit.text().strip() or "0"
        self.size_edit.setModified(False)
        share_cost = abs(order.amount / order.size)
        try:
            size = parse_order_size(text, plan.valuation, share_cost, _get_lot_size(plan, order))
        except InputError as error:
            self.error_occurred.emit(error)
        else:
            # A sign may be full-width, or follow a currency symbol or the digits.
            if size >= 0 and "+" not in unicodedata.normalize("NFKC", text):
                size = math.copysign(size, order.amount) or 0  # Avoids negative zero.
            self.fixed_order_changed.emit(order.ticker, size)
        self.show_order(plan, plan.ticker_orders.index(order))


def _get_lot_size(plan: Plan, order: Order) -> float:
    """Return the number of shares to whose multiple a typed amount of money is truncated."""
    board_lot_step = get_board_lots(plan.dataset.universe, [order.ticker]).steps[0]
    lot_size = plan.constraints.lot_size
    return float(board_lot_step) if lot_size == 1 and board_lot_step > 1 else lot_size


def _format_order_size(order: Order) -> str:
    """Format the unsigned size in shares, or as a percentage in a plan of weights."""
    if math.isnan(order.shares):
        return format_number(abs(order.amount), ".1%")
    return format_quantity(abs(order.shares))
