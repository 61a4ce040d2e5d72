"""The Plan panel's sliders and text fields for the cash to invest and the fraction to sell."""

import math
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QGridLayout, QSlider, QWidget

from stockmap.gui.widgets.factories import create_label, with_properties
from stockmap.gui.widgets.line_edit import LineEdit
from stockmap.model.constraints import RebalanceConstraints, SweepParameter
from stockmap.model.money import Money
from stockmap.portfolio.valuation import Valuation
from stockmap.rendering.chart_ticks import compute_round_step
from stockmap.services.typed_input import parse_percentage, parse_plan_amount
from stockmap.utils.errors import InputError
from stockmap.utils.formatting import localize_number
from stockmap.utils.translation import tr, tr_noop

PARAMETER_LABELS: dict[SweepParameter, str] = {
    "invest": tr_noop("New money"),
    "sell": tr_noop("Sell at most"),
}
# A slider's range as a fraction of the portfolio's value. Typing a larger value extends it.
_DEFAULT_MAX_FRACTION = 0.5
# The portfolio value that sets the range of the "invest" slider when nothing is held.
_DEFAULT_PORTFOLIO_VALUE = 100_000
_FRACTION_STEP_SIZE = 0.01
_INVEST_STEP_COUNT = 100  # Approximate, because the step size is a round number.


class PlanSliders(QWidget):
    """A slider and a text field for each `SweepParameter` of the rebalancing constraints.

    Attributes:
        constraints_previewed: Signal with the `RebalanceConstraints` at each step of a drag.
        constraints_committed: Signal with the `RebalanceConstraints` when a drag ends, or when a
            value changes by other means.
        error_occurred: Signal with the `InputError` for invalid text.
        active_parameter: The parameter that the user changed last.
    """

    constraints_previewed = Signal(object)
    constraints_committed = Signal(object)
    error_occurred = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.active_parameter: SweepParameter = "sell"
        self._constraints = RebalanceConstraints()
        self._valuation = Valuation()
        self._step_sizes: dict[SweepParameter, float] = dict.fromkeys(
            PARAMETER_LABELS, _FRACTION_STEP_SIZE
        )
        self.sliders = {
            parameter: QSlider(Qt.Orientation.Horizontal) for parameter in PARAMETER_LABELS
        }
        self.line_edits = {parameter: LineEdit() for parameter in PARAMETER_LABELS}
        self._name_labels = {
            parameter: create_label(tr(name), wrap=False)
            for parameter, name in PARAMETER_LABELS.items()
        }

        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setVerticalSpacing(3)
        for row, (parameter, name) in enumerate(PARAMETER_LABELS.items()):
            slider = self.sliders[parameter]
            line_edit = self.line_edits[parameter]
            with_properties(slider, accessibleName=tr(name), pageStep=5, minimumHeight=20)
            with_properties(
                line_edit, accessibleName=tr(name), alignment=Qt.AlignmentFlag.AlignRight
            )
            line_edit.setProperty("role", "cell")
            line_edit.setFixedWidth(122)
            slider.valueChanged.connect(partial(self._on_slider_moved, parameter))
            slider.sliderReleased.connect(self._on_slider_released)
            line_edit.editingFinished.connect(partial(self._on_text_edited, parameter))
            for column, widget in enumerate((self._name_labels[parameter], slider, line_edit)):
                grid.addWidget(widget, row, column)

    @property
    def is_dragging(self) -> bool:
        return any(slider.isSliderDown() for slider in self.sliders.values())

    @property
    def active_maximum(self) -> float:
        """The value of `active_parameter` at the upper end of its slider."""
        parameter = self.active_parameter
        return self.sliders[parameter].maximum() * self._step_sizes[parameter]

    @property
    def active_name(self) -> str:
        """The displayed name of `active_parameter`."""
        return self._name_labels[self.active_parameter].text()

    @property
    def active_step_size(self) -> float:
        """The change in `active_parameter` for one step of its slider."""
        return self._step_sizes[self.active_parameter]

    @property
    def active_format_spec(self) -> str:
        """The format of the values of `active_parameter` on a chart."""
        if self._is_money_amount(self.active_parameter):
            return ",.0f" if self.active_step_size >= 1 else ",.2f"
        return ".0%" if self.active_step_size >= _FRACTION_STEP_SIZE else ".1%"

    def set_constraints(self, constraints: RebalanceConstraints, valuation: Valuation) -> None:
        """Show `constraints` with slider ranges scaled to `valuation`, emitting no signal."""
        self._valuation = valuation

        portfolio_value: float
        if not self._is_money_amount("invest"):
            portfolio_value = 1
        elif valuation.total_value > 0:
            portfolio_value = valuation.total_value
        else:
            portfolio_value = _DEFAULT_PORTFOLIO_VALUE
        max_values: dict[SweepParameter, float] = {
            "invest": max(_DEFAULT_MAX_FRACTION * portfolio_value, constraints.cash_to_invest),
            "sell": max(_DEFAULT_MAX_FRACTION, constraints.max_sell_fraction),
        }
        self._step_sizes["invest"] = compute_round_step(max_values["invest"] / _INVEST_STEP_COUNT)
        for parameter, slider in self.sliders.items():
            step_size = self._step_sizes[parameter]
            with QSignalBlocker(slider):
                # The tolerance prevents a rounding error from adding a step.
                slider.setMaximum(math.ceil(max_values[parameter] / step_size - 1e-9))

        can_sell = bool(valuation.held_tickers)
        self.sliders["sell"].setEnabled(can_sell)
        self.line_edits["sell"].setEnabled(can_sell)
        if not can_sell:
            self.active_parameter = "invest"
        self._name_labels["invest"].setText(
            tr("From my cash") if constraints.uses_existing_cash else tr(PARAMETER_LABELS["invest"])
        )
        self.show_values(constraints)

    def show_values(self, constraints: RebalanceConstraints) -> None:
        """Show `constraints` within the sliders' present ranges, emitting no signal."""
        self._constraints = constraints
        for parameter, slider in self.sliders.items():
            step_count = round(constraints.get_parameter(parameter) / self._step_sizes[parameter])
            with QSignalBlocker(slider):
                slider.setValue(step_count)
        self._update_line_edits()

    def _is_money_amount(self, parameter: SweepParameter) -> bool:
        """Return whether `parameter` is an amount of money rather than a fraction.

        The cash to invest is a fraction for a portfolio of weights, whose total value is NaN.
        """
        if parameter != "invest":
            return False
        return self._valuation.total_value >= 0 or self._valuation.is_empty

    def _update_line_edits(self) -> None:
        for parameter, line_edit in self.line_edits.items():
            value = self._constraints.get_parameter(parameter)
            if self._is_money_amount(parameter):
                text = str(Money(value, self._valuation.value_currency))
            else:
                text = localize_number(f"{100 * value:g}%")
            # `setText` clears the selection, even if the text is the same.
            if not line_edit.isModified() and text != line_edit.text():
                line_edit.setText(text)

    def _on_slider_moved(self, parameter: SweepParameter, step_count: int) -> None:
        self.active_parameter = parameter
        value = round(step_count * self._step_sizes[parameter], 9)
        self._constraints = self._constraints.with_parameter(parameter, value)
        self._update_line_edits()
        if self.is_dragging:
            self.constraints_previewed.emit(self._constraints)
        else:
            self.constraints_committed.emit(self._constraints)

    def _on_slider_released(self) -> None:
        self.constraints_committed.emit(self._constraints)

    def _on_text_edited(self, parameter: SweepParameter) -> None:
        line_edit = self.line_edits[parameter]
        if not line_edit.isModified():
            return
        line_edit.setModified(False)
        text = line_edit.text().strip() or "0"
        self.active_parameter = parameter
        try:
            if parameter == "invest":
                value = parse_plan_amount(text, self._valuation)
            else:
                value = parse_percentage(text)
            # Update the sliders immediately: the mouse press that ended the edit may start a drag.
            constraints = self._constraints.with_parameter(parameter, value)
            self.set_constraints(constraints, self._valuation)
            self.constraints_committed.emit(self._constraints)
        except InputError as error:
            self.error_occurred.emit(error)
        self._update_line_edits()
