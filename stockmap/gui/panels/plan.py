"""The Plan panel: the orders to place, recomputed whenever a constraint changes."""

from dataclasses import replace
from typing import Any

import pandas as pd
from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent, QResizeEvent
from PySide6.QtWidgets import QGridLayout, QMenu

from stockmap.dataset.provisional import format_provisional_notice
from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.gui.actions.registry import ActionRegistry
from stockmap.gui.panels.base import SidePanel
from stockmap.gui.panels.order_list import OrderList
from stockmap.gui.panels.plan_curves import PlanCurves
from stockmap.gui.panels.plan_footer import PlanFooter
from stockmap.gui.panels.plan_questions import PlanQuestionBar
from stockmap.gui.panels.plan_sliders import PlanSliders
from stockmap.gui.state.app_state import AppState
from stockmap.gui.state.editor import APPLY_ORDERS_UNDO_TEXT
from stockmap.gui.state.plan_runner import PlanRunner
from stockmap.gui.widgets.factories import (
    create_button,
    create_combo_box,
    create_hbox,
    create_label,
    create_menu_button,
    create_vbox,
    escape_mnemonics,
    format_tooltip,
    set_combo_value,
    set_text_or_hide,
)
from stockmap.gui.widgets.metric_grid import TextGrid
from stockmap.gui.widgets.search_box import SearchBox
from stockmap.model.constraints import OBJECTIVE_LABELS, RebalanceConstraints
from stockmap.portfolio.risk import METRIC_HELP
from stockmap.rebalancing import formatting, tax_formatting
from stockmap.rebalancing.plan import Plan
from stockmap.services.portfolio_service import PROPOSED_SELL_FRACTION
from stockmap.utils.errors import InputError
from stockmap.utils.formatting import join_sentences
from stockmap.utils.translation import tr, tr_noop, tr_plural

METRIC_TOOLTIPS = {
    "Volatility": METRIC_HELP["volatility"],
    "Independent bets": METRIC_HELP["bets"],
    "Similarity": METRIC_HELP["similarity"],
    formatting.CRASH_LOSS_LABEL: formatting.CRASH_LOSS_HELP,
    formatting.IN_CASH_LABEL: formatting.IN_CASH_HELP,
}
ORDERS_APPLIED_TEXT = tr_noop("Your holdings now include those orders, at the plan's prices.")
NO_BUDGET_TEXT = tr_noop(
    "Enter new money to invest, or allow some sales. New money alone sells nothing."
)
# In a lower viewport the curve starts collapsed, so that five orders show without scrolling.
_MIN_HEIGHT_WITH_CURVE_PX = 680
# This keeps a long name of the tax rules from displacing the map.
_MAX_REQUIRED_TAX_WIDTH_PX = 260


class PlanPanel(SidePanel):
    """Rebalancing controls, the resulting orders and their effect on the portfolio's risk.

    Args:
        state: The window's state.
        action_registry: Provides the actions that the panel's buttons trigger.
        filters_menu: The menu of candidate filters, shared with the Suggestions panel.

    Attributes:
        plan: The displayed plan, or None unless it matches the current holdings and constraints.
    """

    def __init__(
        self, state: AppState, action_registry: ActionRegistry, filters_menu: QMenu
    ) -> None:
        super().__init__(state)
        self.plan: Plan | None = None
        # The positions for which the displayed orders were computed.
        self._displayed_positions: object = None
        self._pending_plan: Plan | None = None  # Its orders are shown, but not yet its figures.
        self.runner = runner = PlanRunner(self, state)
        runner.plan_ready.connect(self._on_plan_ready)
        runner.plan_failed.connect(self._on_plan_error)
        runner.order_rejected.connect(self._show_error)

        self.objective_combo = create_combo_box(
            {objective: tr(label) for objective, label in OBJECTIVE_LABELS.items()},
            lambda objective: self._change_constraints(objective=objective),
        )
        self.objective_combo.setAccessibleName(tr("Objective"))
        header_layout = create_hbox(
            self.objective_combo,
            create_button(tr("Limits…"), action_registry["portfolio.constraints"].trigger),
            create_menu_button(tr("Filters"), filters_menu),
        )
        header_layout.setStretch(0, 1)

        self.sliders = PlanSliders()
        self.curves = PlanCurves(state, self.sliders)
        for control in (self.sliders, self.curves):
            control.constraints_previewed.connect(self._request_plan)
            control.constraints_committed.connect(runner.commit_constraints)
            control.error_occurred.connect(self._show_error)
        self.setFocusProxy(self.sliders.line_edits["invest"])

        self.metrics_table = TextGrid(
            tr(formatting.WITH_PLAN_LABEL),
            {tr(label): tr(tooltip) for label, tooltip in METRIC_TOOLTIPS.items()},
            column_spacing_px=9,
        )
        self.notes_button = create_button("", self._scroll_to_notes, "badge")
        metrics_layout = QGridLayout()
        metrics_layout.addWidget(self.metrics_table, 0, 0)
        # The button occupies the table's empty corner cell.
        top_left = Qt.AlignmentFlag.AlignTop | Qt.AlignmentFlag.AlignLeft
        metrics_layout.addWidget(self.notes_button, 0, 0, top_left)
        self.tax_button = create_button("", action_registry["portfolio.tax"].trigger, "link")
        self.tax_button.setToolTip(
            format_tooltip(tr("An estimate. Click to see or change the rules."))
        )
        links_layout = create_hbox(
            self.tax_button, None, *self.curves.toggle_buttons.values(), spacing=10
        )

        self.question_bar = PlanQuestionBar(state, action_registry)
        self.order_list = OrderList(state.view_state, self.curves.chart_widget)
        self.order_list.fixed_order_changed.connect(runner.set_fixed_order)
        self.order_list.error_occurred.connect(self._show_error)
        self.totals_label = create_label()
        self.allow_sales_button = create_button(
            tr("Rebalance by selling up to {fraction:.0%}", fraction=PROPOSED_SELL_FRACTION),
            self.allow_sales,
        )
        self._undo_button = create_button(tr("Undo"), state.editor.undo_stack.undo, "link")
        self.journal_button = create_button(
            "", action_registry["portfolio.journal"].trigger, "link"
        )
        self._cash_comparison_label = create_label(role="small")
        self.warning_label = create_label(role="notice")
        self.partial_data_label = create_label(role="notice")
        self._filters_label = create_label(role="small")
        self._excluded_label = create_label(role="small")
        self.reset_orders_button = create_button(
            tr("Reset my changes to the orders"),
            lambda: self._change_constraints(fixed_orders={}),
            "link",
        )
        self.search_box = SearchBox(state.workspace, tr("Add an order of your own"))
        self.search_box.ticker_selected.connect(runner.add_manual_order)
        self._caveat_label = create_label(role="small")

        self._clear_result()
        self.partial_data_label.hide()
        self.reset_orders_button.hide()
        self.set_content(
            self.partial_data_label,
            header_layout,
            self._filters_label,
            self.sliders,
            create_vbox(metrics_layout, links_layout, self.curves, spacing=0),
            self.question_bar,
            self.order_list,
            self.totals_label,
            self.allow_sales_button,
            create_hbox(self.journal_button, self._undo_button, None, spacing=14),
            self._cash_comparison_label,
            self.warning_label,
            self._excluded_label,
            self.reset_orders_button,
            self.search_box,
            self._caveat_label,
        )
        self.apply_orders_button = create_button(
            tr("I placed these orders"), self._apply_orders, "primary"
        )
        self.apply_orders_button.setToolTip(
            format_tooltip(tr("Change my holdings to match. Nothing is sent to a broker."))
        )
        self._footer = PlanFooter(self, action_registry, self.apply_orders_button)
        self.invalidate_on(
            state.workspace.dataset_changed,
            state.workspace.edited,
            runner.preview_cancelled,
            self.question_bar.refresh_finished,
        )

    @property
    def _is_dragging(self) -> bool:
        return self.sliders.is_dragging or self.curves.is_dragging

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():  # Minimising the window is a spontaneous event.
            self.state.view_state.overlay_model.set_orders(())
            self._is_stale = True

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._footer.update_geometry()
        self.curves.set_has_spare_height(self.viewport().height() >= _MIN_HEIGHT_WITH_CURVE_PX)

    def invalidate(self) -> None:
        """Discard the current plan, cancel any pending one, and schedule a refresh."""
        self.runner.cancel()
        self._pending_plan = None
        self._set_current_plan(None)
        self.setEnabled(self.state.workspace.dataset is not None)
        super().invalidate()

    def refresh(self, dataset: ReturnsDataset) -> None:
        """Update the controls from the document, and request a plan for its constraints."""
        workspace = self.state.workspace
        constraints = self.state.editor.constraints
        valuation = workspace.valuation

        set_combo_value(self.objective_combo, constraints.objective)
        if not self._is_dragging:
            self.sliders.set_constraints(constraints, valuation)
        set_text_or_hide(self._excluded_label, self._describe_excluded_stocks(constraints))
        set_text_or_hide(
            self._filters_label, formatting.format_filters(workspace.document.suggestion_options)
        )
        self.reset_orders_button.setVisible(bool(constraints.fixed_orders))
        provisional_notice = format_provisional_notice(dataset)
        if provisional_notice:
            provisional_notice = join_sentences(
                [provisional_notice, tr("The plan uses only those, and may change.")]
            )
        set_text_or_hide(self.partial_data_label, provisional_notice)

        self.runner.resume_manual_order()
        if valuation.valued_positions and workspace.fetcher.is_awaiting_rates:
            self._on_plan_error(InputError(tr("Getting exchange rates…")))
        else:
            self._request_plan(constraints)

    def allow_sales(self) -> None:
        """Let the plan sell up to `PROPOSED_SELL_FRACTION` of the portfolio."""
        self._change_constraints(max_sell_fraction=PROPOSED_SELL_FRACTION)

    def _describe_excluded_stocks(self, constraints: RebalanceConstraints) -> str:
        names = [
            self.state.view_state.get_label(ticker)
            for ticker, size in constraints.fixed_orders.items()
            if not size
        ]
        return tr("Excluded from the plan: {names:and:8}.", names=names) if names else ""

    def _change_constraints(self, **changes: Any) -> None:
        self.runner.commit_constraints(replace(self.state.editor.constraints, **changes))

    def _request_plan(self, constraints: RebalanceConstraints) -> None:
        self._set_current_plan(None)
        self.runner.request_plan(constraints)

    def _set_current_plan(self, plan: Plan | None) -> None:
        self.plan = plan
        self.apply_orders_button.setEnabled(bool(plan and plan.ticker_orders))

    def _apply_orders(self) -> None:
        if self.plan:
            self.state.editor.apply_plan(self.plan)

    def _on_plan_ready(self, plan: Plan) -> None:
        self.question_bar.hide()
        self.order_list.show_plan(plan)
        self._displayed_positions = plan.valuation.portfolio.positions
        # Creating the rows is slow, so the rest gets its own iteration of the event loop.
        self._pending_plan = plan
        self.state.jobs.run_when_idle(self._show_pending_plan)

    def _show_pending_plan(self) -> None:
        plan, self._pending_plan = self._pending_plan, None
        if not plan:
            return
        orders = plan.ticker_orders
        self.state.view_state.overlay_model.set_orders(orders if self.isVisible() else ())
        self.objective_combo.setItemText(
            0,
            tr(OBJECTIVE_LABELS["similarity"]) if plan.has_meaningful_bets else tr("Least similar"),
        )
        self._show_figures(plan)
        self._show_notes(plan)
        self.curves.show_plan(plan if plan.valuation.tickers or orders else None)
        if not (self.runner.is_planning or self._is_dragging):
            self._set_current_plan(plan)

    def _show_figures(self, plan: Plan) -> None:
        # The table stays at a limit on tax that allows no orders, so that the curve does not move.
        has_table = plan.ticker_orders or plan.constraints.max_tax is not None
        self.metrics_table.show_table(
            formatting.format_metric_comparison(plan) if has_table else pd.DataFrame()
        )
        tax_text = tax_formatting.format_tax_figure(plan)
        self.tax_button.setText(escape_mnemonics(tax_text))
        tax_width = min(self.tax_button.sizeHint().width(), _MAX_REQUIRED_TAX_WIDTH_PX)
        self.tax_button.setMinimumWidth(tax_width)
        self.tax_button.setVisible(bool(tax_text))
        set_text_or_hide(self._cash_comparison_label, formatting.describe_cash_comparison(plan))

    def _show_notes(self, plan: Plan) -> None:
        has_orders = bool(plan.ticker_orders)
        has_budget = plan.constraints.has_budget
        were_orders_applied = self.state.editor.undo_stack.undoText() == tr(APPLY_ORDERS_UNDO_TEXT)
        offers_sales = bool(plan.valuation.tickers) and not (has_budget or has_orders)
        if were_orders_applied and not has_budget:
            text = tr(ORDERS_APPLIED_TEXT)
        elif offers_sales:
            text = tr(NO_BUDGET_TEXT)
        else:
            text = formatting.format_totals(plan) or join_sentences(plan.notes)
        self.totals_label.setText(text)
        self._undo_button.setVisible(were_orders_applied)
        self.journal_button.setText(
            tr("Enter the fill prices…") if were_orders_applied else tr("How did past plans do?")
        )
        self.journal_button.setVisible(bool(plan.valuation.portfolio.journal))
        self.allow_sales_button.setVisible(offers_sales and not were_orders_applied)

        # The warnings start with the notes, which replace the totals if there are no orders.
        warnings = plan.warnings if has_orders else plan.warnings[len(plan.notes) :]
        set_text_or_hide(self.warning_label, "\n\n".join(warnings))
        self.notes_button.setText(tr_plural("{count:,} note", "{count:,} notes", len(warnings)))
        self.notes_button.setToolTip(format_tooltip(join_sentences(warnings)))
        self.notes_button.setVisible(has_orders and bool(warnings))
        set_text_or_hide(self._caveat_label, tax_formatting.format_cost_caveat(plan))

    def _scroll_to_notes(self) -> None:
        self.ensureWidgetVisible(self.warning_label, 0, 8)

    def _on_plan_error(self, error: InputError) -> None:
        self._pending_plan = None
        # The rows of fixed orders stay visible, so that the user can reduce an infeasible one.
        editor = self.state.editor
        fixed_tickers: list[str] = []
        if self._displayed_positions == editor.portfolio.positions:
            fixed_orders = editor.constraints.fixed_orders
            fixed_tickers = [ticker for ticker, size in fixed_orders.items() if size]
        self.order_list.show_only_tickers(fixed_tickers)
        self.state.view_state.overlay_model.set_orders(())
        self._clear_result()
        self._show_error(error)

    def _clear_result(self) -> None:
        self.totals_label.clear()
        self.metrics_table.show_table(pd.DataFrame())
        for widget in (
            self.notes_button,
            self.tax_button,
            self.allow_sales_button,
            self.journal_button,
            self._undo_button,
            self._cash_comparison_label,
            self.warning_label,
            self._caveat_label,
        ):
            widget.hide()
        if not self._is_dragging:
            self.curves.show_plan(None)

    def _show_error(self, error: InputError) -> None:
        self.question_bar.show_error(error)
        self.ensureWidgetVisible(self.question_bar, 0, 0)
