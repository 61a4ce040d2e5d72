"""The Plan panel's curves of volatility against the amount traded and against tax."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Literal

import pandas as pd
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from stockmap.gui.panels.plan_sliders import PlanSliders
from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.chart_slider import ChartSlider
from stockmap.gui.widgets.factories import (
    create_button,
    create_hbox,
    create_label,
    create_vbox,
    format_tooltip,
    with_properties,
)
from stockmap.model.constraints import RebalanceConstraints
from stockmap.model.messages.plan_ui_codes import PlanUiCode
from stockmap.rebalancing.plan import Plan
from stockmap.rebalancing.planner import compute_risk_curve, compute_tax_curve
from stockmap.rebalancing.tax_formatting import has_cost_basis
from stockmap.rendering.portfolio_charts import build_risk_curve_chart, build_tax_curve_chart
from stockmap.utils.translation import tr, tr_noop

type CurveKind = Literal["risk", "tax"]

CURVE_TITLES = {
    "sell": tr_noop("Volatility, by how much is sold. Drag to choose."),
    "invest": tr_noop("Volatility, by how much is added. Drag to choose."),
    "max_tax": tr_noop("Volatility, by the tax allowed. Drag to choose."),
}
FLAT_TAX_CURVE_TITLE = tr_noop("Paying more tax would not improve this plan.")
_BUTTON_TEXTS: dict[CurveKind, str] = {"tax": tr_noop("Tax curve"), "risk": tr_noop("Risk curve")}
_CHART_HEIGHT_PX = 88


class PlanCurves(QWidget):
    """A collapsible chart of one curve, which the job "curve" computes only while it is shown.

    Attributes:
        constraints_previewed: Signal with the constraints at each step of a drag on a curve.
        constraints_committed: Signal with the constraints for the chosen point of a curve.
        error_occurred: Signal with the `InputError` of a curve.
        toggle_buttons: The buttons that show and hide each curve. The owner lays them out.
    """

    constraints_previewed = Signal(object)
    constraints_committed = Signal(object)
    error_occurred = Signal(object)

    def __init__(self, state: AppState, sliders: PlanSliders) -> None:
        super().__init__()
        self._state = state
        self._sliders = sliders
        self._plan: Plan | None = None
        self._has_spare_height = False
        self._has_user_choice = False
        self._chosen_kind: CurveKind | None = None
        # The latest curve and its cache key, by the name of the curve's parameter.
        self._curves: dict[str, tuple[object, pd.DataFrame]] = {}
        self._requested_key: object = None

        self.toggle_buttons = {
            kind: with_properties(
                create_button(tr(text), partial(self._toggle_curve, kind), "small_link"),
                checkable=True,
            )
            for kind, text in _BUTTON_TEXTS.items()
        }
        self.title_label = create_label(role="small")
        self.default_tax_button = create_button(
            tr("Use the default"), self._use_default_tax, "small_link"
        )
        self.default_tax_button.setToolTip(format_tooltip(str(PlanUiCode.DEFAULT_TAX_POINT())))
        self.chart_widget = ChartSlider(state, tr("Risk curve"))
        self.chart_widget.setFixedHeight(_CHART_HEIGHT_PX)
        self.chart_widget.value_previewed.connect(self._preview_value)
        self.chart_widget.value_committed.connect(self._commit_value)
        title_layout = create_hbox(self.title_label, self.default_tax_button)
        title_layout.setStretch(0, 1)
        self.setLayout(create_vbox(title_layout, self.chart_widget, spacing=2))
        self.show_plan(None)

    @property
    def is_dragging(self) -> bool:
        return self.chart_widget.is_dragging

    @property
    def _has_tax_curve(self) -> bool:
        plan = self._plan
        if not (plan and plan.tax_profile and plan.constraints.max_sell_fraction):
            return False
        return has_cost_basis(plan)

    @property
    def _displayed_kind(self) -> CurveKind | None:
        preferred_kind = "tax" if self._has_spare_height else None
        if self._has_user_choice:
            preferred_kind = self._chosen_kind
        if self._plan is None or preferred_kind is None:
            return None
        return "tax" if preferred_kind == "tax" and self._has_tax_curve else "risk"

    def set_has_spare_height(self, has_spare_height: bool) -> None:
        """Set whether a curve is shown before the user has toggled one."""
        if has_spare_height != self._has_spare_height:
            self._has_spare_height = has_spare_height
            self.show_plan(self._plan)

    def _toggle_curve(self, kind: CurveKind) -> None:
        self._chosen_kind = None if kind == self._displayed_kind else kind
        self._has_user_choice = True
        self.show_plan(self._plan)

    def show_plan(self, plan: Plan | None) -> None:
        """Mark `plan` on its curve, which is recomputed if its inputs differ. None hides it."""
        self._plan = plan
        kind = self._displayed_kind
        self.toggle_buttons["risk"].setVisible(plan is not None)
        self.toggle_buttons["tax"].setVisible(self._has_tax_curve)
        for button_kind, button in self.toggle_buttons.items():
            button.setChecked(button_kind == kind)
        self.setVisible(kind is not None)
        if plan and kind == "tax":
            self._show_tax_curve(plan)
        elif plan and kind == "risk":
            self._show_risk_curve(plan)

    def _show_risk_curve(self, plan: Plan) -> None:
        parameter = self._sliders.active_parameter
        max_value = self._sliders.active_maximum
        # A curve does not depend on the value of its own parameter, so its key omits that.
        key = _build_cache_key(plan, plan.constraints.with_parameter(parameter, 0)), max_value
        if self._needs_curve(parameter, key):
            self._submit_curve(parameter, key, compute_risk_curve(plan, parameter, max_value))
        self.title_label.setText(tr(CURVE_TITLES[parameter]))
        self.default_tax_button.hide()
        if parameter not in self._curves:
            self.chart_widget.show_chart(None)
            return
        value = plan.constraints.get_parameter(parameter)
        curve = self._curves[parameter][1]
        sliders = self._sliders
        x_axis = sliders.active_format_spec, sliders.active_name, sliders.active_step_size
        self.chart_widget.set_value(value)
        self.chart_widget.show_chart(
            partial(build_risk_curve_chart, curve, *x_axis, _get_point(plan, value))
        )

    def _show_tax_curve(self, plan: Plan) -> None:
        max_tax = plan.constraints.max_tax
        key = _build_cache_key(plan, replace(plan.constraints, max_tax=None))
        # Each step of a slider changes this curve, so it is recomputed when the drag ends.
        if self._needs_curve("max_tax", key) and not self._sliders.is_dragging:
            self._submit_curve("max_tax", key, compute_tax_curve(plan))
        curve_key, curve = self._curves.get("max_tax", (None, pd.DataFrame()))
        is_flat = len(curve) < 2
        self.title_label.setText(
            tr(FLAT_TAX_CURVE_TITLE if is_flat and curve_key == key else CURVE_TITLES["max_tax"])
        )
        self.default_tax_button.setVisible(max_tax is not None)
        if is_flat:
            self.chart_widget.show_chart(None)
            return
        tax = min(plan.estimated_tax if max_tax is None else max_tax, curve.index[-1])
        self.chart_widget.set_value(0 if math.isnan(tax) else tax)
        self.chart_widget.show_chart(partial(build_tax_curve_chart, curve, _get_point(plan, tax)))

    def _needs_curve(self, parameter: str, key: object) -> bool:
        is_cached = parameter in self._curves and self._curves[parameter][0] == key
        return not is_cached and self._requested_key != (parameter, key)

    def _submit_curve(self, parameter: str, key: object, steps: Iterator[object]) -> None:
        def store_curve(curve: pd.DataFrame) -> None:
            self._curves[parameter] = key, curve
            self.show_plan(self._plan)

        self._requested_key = parameter, key
        self._state.jobs.submit("curve", lambda _: steps, store_curve, self.error_occurred.emit)

    def _preview_value(self, value: float) -> None:
        self.constraints_previewed.emit(self._apply_value(value))

    def _commit_value(self, value: float) -> None:
        self.constraints_committed.emit(self._apply_value(value))

    def _apply_value(self, value: float) -> RebalanceConstraints:
        """Return the constraints for the curve's x `value`, and show them on the sliders."""
        constraints = self._state.editor.constraints
        if self._displayed_kind == "tax":
            return replace(constraints, max_tax=value)
        constraints = constraints.with_parameter(self._sliders.active_parameter, value)
        self._sliders.show_values(constraints)
        return constraints

    def _use_default_tax(self) -> None:
        self.constraints_committed.emit(replace(self._state.editor.constraints, max_tax=None))


def _get_point(plan: Plan, x: float) -> tuple[float, float] | None:
    return None if math.isnan(x + plan.after.volatility) else (x, plan.after.volatility)


def _build_cache_key(plan: Plan, constraints: RebalanceConstraints) -> object:
    valuation = plan.valuation
    return (
        plan.dataset,
        replace(valuation.portfolio, constraints=None),
        valuation.currency,
        # An unknown total is NaN, which would never compare equal.
        valuation.total_value if valuation.total_value > 0 else 0,
        valuation.fx_history,
        constraints,
        plan.suggestion_options,
    )
