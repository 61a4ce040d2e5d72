"""The form that chooses a portfolio's tax rules and edits their parameters."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple, cast

from PySide6.QtWidgets import QCheckBox, QComboBox, QSpinBox, QWidget

from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.dialogs import FormDialog
from stockmap.gui.widgets.factories import (
    create_combo_box,
    create_label,
    set_combo_value,
    with_properties,
)
from stockmap.gui.widgets.form_fields import ScaledSpinBox, ValueEdit
from stockmap.model.tax_profile import TAX_PRESETS, TaxFieldError, TaxProfile, TaxSetting
from stockmap.services.typed_input import format_typed_date, parse_past_date, parse_typed_number
from stockmap.tax.tax_model import resolve_tax_profile
from stockmap.utils.errors import InputError, TaxProfileError
from stockmap.utils.formatting import format_quantity, join_sentences
from stockmap.utils.translation import tr, tr_noop

_IGNORE_KEY = "ignore"
_CUSTOM_PROFILE = TaxProfile(
    limitations=tr_noop("Enter your country's rates. They all start at zero.")
)
_PRESET_LABELS = {
    "US": tr_noop("United States"),
    "UK": tr_noop("United Kingdom"),
    "DE": tr_noop("Germany"),
    "CA": tr_noop("Canada"),
    "JP": tr_noop("Japan"),
    "KR": tr_noop("Korea"),
}
_LOT_METHOD_LABELS = {
    "chosen": tr_noop("Specific lots, lowest tax first"),
    "fifo": tr_noop("First in, first out"),
    "average": tr_noop("Average cost"),
}
_LOSS_OFFSET_LABELS = {
    "all": tr_noop("All gains"),
    "stocks_apart": tr_noop("All gains, but stocks' losses only stocks' gains"),
    "none": tr_noop("No gains"),
}
_REPURCHASE_RULE_LABELS = {
    "none": tr_noop("No rule"),
    "defer": tr_noop("Wash sale: the loss is deferred"),
    "defer_if_held": tr_noop("Superficial loss: deferred if still held"),
    "match": tr_noop("Share matching: matched with the sale"),
}
_AVERAGE_COST_FIELDS = ("pools_accounts", "counts_purchases_first", "rounds_unit_cost_up")
_SHORT_TERM_FIELDS = ("short_rate", "realized_short_gain")
_TEXT = tr_noop(
    "An estimate needs each lot's cost basis and each account's tax status, which the Portfolio "
    "tab edits. It is not tax advice."
)
_LIMITATIONS_WIDTH_PX = 380
_LIMITATIONS_LINE_COUNT = 5


class _Editor(NamedTuple):
    """The widget of one `TaxProfile` field."""

    label: str
    widget: QWidget
    set_value: Callable[[Any], object]
    get_value: Callable[[], Any]


class TaxProfileDialog(FormDialog):
    """A choice of preset, above tabs with its parameters. Accepting edits the constraints."""

    def __init__(self, parent: QWidget, state: AppState) -> None:
        self._state = state
        self._editors_by_tab = _create_editors()
        self._editors = {n: e for tab in self._editors_by_tab.values() for n, e in tab.items()}
        self._profile: TaxProfile | None = None
        constraints = state.editor.constraints
        self._saved_profile = constraints.tax_profile
        with suppress(TaxProfileError):
            valuation = state.workspace.valuation
            self._profile = resolve_tax_profile(valuation, constraints.tax_setting) or None
        # Rules that follow the accounts' currency are stored only once the user chooses or edits.
        self._unchanged_profile = self._profile

        options = {name: f"{tr(_PRESET_LABELS[name])} ({name})" for name in TAX_PRESETS}
        options[_CUSTOM_PROFILE.name] = tr("Another country")
        if self._saved_profile:
            options.setdefault(self._saved_profile.name, self._saved_profile.name)
        options[_IGNORE_KEY] = tr("Ignore tax")
        self._rules_combo = create_combo_box(options, self._on_rules_selected)
        self._rules_combo.setPlaceholderText(tr("Choose where you pay tax"))
        selected_key = self._profile.name if self._profile else None
        set_combo_value(self._rules_combo, _IGNORE_KEY if constraints.ignores_tax else selected_key)
        self._limitations_label = create_label(role="small")
        line_height = self._limitations_label.fontMetrics().lineSpacing()
        self._limitations_label.setMinimumSize(
            _LIMITATIONS_WIDTH_PX, _LIMITATIONS_LINE_COUNT * line_height
        )
        fields = {tr("Tax rules"): self._rules_combo, tr("Assumptions"): self._limitations_label}
        super().__init__(
            parent,
            tr("Tax"),
            tr(_TEXT),
            fields | {editor.label: editor.widget for editor in self._editors.values()},
            self._apply_setting,
            tabs={
                title: [editor.label for editor in editors.values()]
                for title, editors in self._editors_by_tab.items()
            },
        )
        lot_method_combo = cast(QComboBox, self._editors["lot_method"].widget)
        lot_method_combo.currentIndexChanged.connect(self._enable_editors)
        holding_spin_box = cast(QSpinBox, self._editors["holding_months"].widget)
        holding_spin_box.valueChanged.connect(self._enable_editors)
        self._show_profile()

    def _enable_editors(self) -> None:
        unused_names = self._find_unused_fields()
        for name, editor in self._editors.items():
            editor.widget.setEnabled(self._profile is not None and name not in unused_names)

    def _find_unused_fields(self) -> list[str]:
        """Return the fields that the chosen lot method and holding period make meaningless."""
        is_average = self._editors["lot_method"].get_value() == "average"
        names = [] if is_average else [*_AVERAGE_COST_FIELDS]
        return (
            names if self._editors["holding_months"].get_value() else [*names, *_SHORT_TERM_FIELDS]
        )

    def _on_rules_selected(self, key: str) -> None:
        """Show the unedited preset `key`, which also serves to undo the user's edits."""
        self._unchanged_profile = None
        if key == _IGNORE_KEY:
            self._profile = None
        elif key not in TAX_PRESETS and self._saved_profile and self._saved_profile.name == key:
            self._profile = self._saved_profile
        else:
            self._profile = TAX_PRESETS.get(key, _CUSTOM_PROFILE)
        self._show_profile()

    def _show_profile(self) -> None:
        profile = self._profile
        for name, editor in self._editors.items():
            editor.set_value(getattr(profile or _CUSTOM_PROFILE, name))
        self._enable_editors()
        sentences = [tr(profile.limitations)] if profile else []
        if profile and profile.as_of:
            sentences.insert(0, tr("Rules as of {day}.", day=profile.as_of))
        if profile and profile.currency:
            sentences.append(tr("Amounts are in {currency}.", currency=profile.currency))
        self._limitations_label.setText(join_sentences(sentences))

    def _apply_setting(self) -> None:
        editor = self._state.editor
        if (setting := self._read_setting()) != self._unchanged_profile:
            editor.set_constraints(editor.constraints.with_tax_setting(setting))

    def _read_setting(self) -> TaxSetting:
        if self._rules_combo.currentData() == _IGNORE_KEY:
            return False
        if self._profile is None:
            raise InputError(tr("Choose the tax rules, or Ignore tax."))
        values = {name: editor.get_value() for name, editor in self._editors.items()}
        values |= {name: getattr(_CUSTOM_PROFILE, name) for name in self._find_unused_fields()}
        if self._profile is _CUSTOM_PROFILE:
            values["limitations"] = ""
        try:
            return replace(self._profile, **values)
        except TaxFieldError as error:
            labels = {name: editor.label for name, editor in self._editors.items()} | {
                "average": tr(_LOT_METHOD_LABELS["average"]),
                "match": tr(_REPURCHASE_RULE_LABELS["match"]),
            }
            quoted_labels = {name: tr("“{text}”", text=label) for name, label in labels.items()}
            raise InputError(error.format_message(quoted_labels)) from None


def _create_editors() -> dict[str, dict[str, _Editor]]:
    """Return the editors by tab title and `TaxProfile` field."""
    recorded = tr("From the recorded sales")
    return {
        tr("Rates"): {
            "long_rate": _create_rate_editor(tr("Rate on gains")),
            "short_rate": _create_rate_editor(tr("Rate on short-term gains")),
            "holding_months": _create_count_editor(tr("Short-term period (months)"), 1200),
            "allowance": _create_amount_editor(tr("Yearly allowance"), "0", 0),
            "realized_long_gain": _create_amount_editor(tr("Gains so far this year"), recorded),
            "realized_short_gain": _create_amount_editor(tr("Short-term gains so far"), recorded),
        },
        tr("Tax lots"): {
            "lot_method": _create_choice_editor(tr("Lot method"), _LOT_METHOD_LABELS),
            "pools_accounts": _create_flag_editor(
                tr("Pooling"), tr("Average across all taxable accounts")
            ),
            "counts_purchases_first": _create_flag_editor(
                tr("Same-day trades"), tr("Count purchases before sales")
            ),
            "rounds_unit_cost_up": _create_flag_editor(
                tr("Rounding"), tr("Round the average cost per share up")
            ),
        },
        tr("Losses"): {
            "loss_offset": _create_choice_editor(
                tr("Gains that losses offset"), _LOSS_OFFSET_LABELS
            ),
            "repurchase_rule": _create_choice_editor(
                tr("Repurchase rule"), _REPURCHASE_RULE_LABELS
            ),
            "repurchase_days": _create_count_editor(tr("Repurchase window (days)"), 366),
            "year_start": _create_text_editor(
                tr("Start of the tax year"),
                tr("MM-DD"),
                "{0[0]:02}-{0[1]:02}".format,
                _parse_year_start,
            ),
        },
        tr("Exemptions"): {
            "fund_exemption": _create_rate_editor(tr("Exempt part of equity funds")),
            "exempt_before": _create_text_editor(
                tr("Exempt if bought before"),
                tr("Such as {example}", example=format_typed_date(date(2009, 1, 31))),
                lambda day: format_typed_date(day) if day else "",
                lambda text: parse_past_date(text) if text else None,
            ),
            "exempts_domestic_stocks": _create_flag_editor(
                tr("Domestic stocks"), tr("Gains are exempt")
            ),
        },
        tr("Country"): {
            "country": _create_text_editor(
                tr("Country code"), tr("Such as {example}", example="FR"), str, str.upper
            ),
            "currency": _create_text_editor(
                tr("Currency of the tax"), tr("The portfolio's currency"), str, str
            ),
            "purchase_tax_rate": _create_rate_editor(tr("Tax on domestic purchases")),
            "sale_tax_rate": _create_rate_editor(tr("Tax on domestic sales")),
        },
    }


def _create_rate_editor(label: str) -> _Editor:
    spin_box = ScaledSpinBox(decimals=3)
    return _Editor(label, spin_box, spin_box.set_number, spin_box.get_number)


def _create_count_editor(label: str, maximum: int) -> _Editor:
    spin_box = with_properties(QSpinBox(), maximum=maximum)
    return _Editor(label, spin_box, spin_box.setValue, spin_box.value)


def _create_flag_editor(label: str, text: str) -> _Editor:
    check_box = QCheckBox(text)
    return _Editor(label, check_box, check_box.setChecked, check_box.isChecked)


def _create_choice_editor(label: str, options: Mapping[str, str]) -> _Editor:
    combo = create_combo_box({value: tr(text) for value, text in options.items()})
    return _Editor(label, combo, lambda value: set_combo_value(combo, value), combo.currentData)


def _create_amount_editor(
    label: str, placeholder: str, blank_value: float | None = None
) -> _Editor:
    return _create_text_editor(
        label,
        placeholder,
        lambda amount: "" if amount is None else format_quantity(amount),
        lambda text: parse_typed_number(text) if text else blank_value,
    )


def _create_text_editor(
    label: str, placeholder: str, format_value: Callable[[Any], str], parse: Callable[[str], Any]
) -> _Editor:
    line_edit = ValueEdit(placeholder, format_value, parse)
    return _Editor(label, line_edit, line_edit.set_value, line_edit.get_value)


def _parse_year_start(text: str) -> tuple[int, int]:
    try:
        day = date.strptime(f"2001-{text}", "%Y-%m-%d")
    except ValueError:
        raise InputError(
            tr("Write the tax year's start as in 04-06 for 6 April, not {text!r}.", text=text)
        ) from None
    return day.month, day.day
