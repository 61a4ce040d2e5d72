"""The parameters of the tax model, and their presets. docs/tax.md has the sources."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from datetime import date, timedelta
from numbers import Integral, Real
from typing import Annotated, Any, Literal

from stockmap.model.exchanges import SUFFIX_BY_COUNTRY
from stockmap.model.money import parse_currency_code
from stockmap.utils.errors import InputError, require_choice, require_known_fields
from stockmap.utils.serialization import Stored
from stockmap.utils.translation import tr, tr_noop

LotMethod = Literal["chosen", "fifo", "average"]
LossOffset = Literal["all", "stocks_apart", "none"]
RepurchaseRule = Literal["none", "defer", "defer_if_held", "match"]

_FRACTION_FIELDS = (
    "short_rate",
    "long_rate",
    "fund_exemption",
    "purchase_tax_rate",
    "sale_tax_rate",
)
_FLAG_FIELDS = (
    "pools_accounts",
    "counts_purchases_first",
    "rounds_unit_cost_up",
    "exempts_domestic_stocks",
)
_MAX_INTEGER_BY_FIELD = {"holding_months": 1200, "repurchase_days": 366}
_CUSTOM_NAME = tr_noop("Custom")


class TaxFieldError(InputError):
    """A field of `TaxProfile` is invalid.

    Args:
        template: The untranslated message, whose placeholders `format_message` fills in.
        name: The field's name.
        value: The field's value.
    """

    def __init__(self, template: str, name: str, value: object) -> None:
        self._template, self._name, self._value = template, name, value
        super().__init__(self.format_message({}))

    def format_message(self, labels: Mapping[str, str]) -> str:
        """Return the message, with `labels` in place of the names of fields and choices."""
        names = {field.name: field.name for field in fields(TaxProfile)}
        names |= {"average": '"average"', "match": '"match"', **labels}
        names["name"] = names[self._name]
        maximum = _MAX_INTEGER_BY_FIELD.get(self._name)
        return tr(self._template, value=self._value, maximum=maximum, **names)


@dataclass(frozen=True)
class TaxProfile:
    """How an investor's realised gains and transactions are taxed.

    Example:
        TaxProfile.from_preset("US").with_changes(long_rate=0.238, short_rate=0.408)

    Attributes:
        name: The name that is shown beside each estimate.
        as_of: The date on which the preset's rules were checked.
        currency: The currency of the tax and of the amounts here, or "" for the portfolio's.
        country: The two-letter code of the country whose listed stocks are domestic.
        lot_method: "chosen" sells the lots with the least tax first, "fifo" sells the oldest, and
            "average" gives each share the average cost.
        pools_accounts: Whether the average cost spans all taxable accounts.
        counts_purchases_first: Whether a day's purchases precede its sales.
        rounds_unit_cost_up: Whether the average cost per share is rounded up to a whole unit.
        short_rate: The rate on gains of lots held for at most `holding_months`.
        long_rate: The rate on other gains, which is all of them if `holding_months` is 0.
        holding_months: The holding period after which a gain is long term.
        allowance: The net gain per tax year that is not taxed.
        loss_offset: Losses offset "all" gains, or "none". With "stocks_apart", losses on stocks
            offset only gains on stocks, and losses on funds offset any gain.
        repurchase_rule: "defer" adds a loss to the cost of shares bought within `repurchase_days`
            before or after, in any account. "defer_if_held" does so only for shares that are held
            when the window ends. "match" takes a sale's cost from taxable purchases on its day or
            within `repurchase_days` after it.
        repurchase_days: The window of `repurchase_rule`.
        fund_exemption: The fraction of an equity fund's gain or loss that does not count.
        exempt_before: Stocks acquired before this date are exempt. Funds are not.
        exempts_domestic_stocks: Whether domestic stocks, and domestic funds of them, are exempt.
        purchase_tax_rate: The tax on purchases of domestic stocks, in any account.
        sale_tax_rate: The tax on sales of domestic stocks, in any account.
        year_start: The month and day on which the tax year starts.
        realized_short_gain: The net short-term gain already realised in this tax year, negative
            for a loss. If it and `realized_long_gain` are None, recorded sales supply both.
        realized_long_gain: The same for all other gains.
        limitations: What the profile assumes and does not model.

    Raises:
        InputError: If a value is out of range, or contradicts `lot_method`.
    """

    name: Annotated[str, Stored("name")] = _CUSTOM_NAME
    as_of: Annotated[date | None, Stored("as_of")] = None
    currency: Annotated[str, Stored("currency")] = ""
    country: Annotated[str, Stored("country")] = ""
    lot_method: Annotated[LotMethod, Stored("lot_method")] = "fifo"
    pools_accounts: Annotated[bool, Stored("pools_accounts")] = False
    counts_purchases_first: Annotated[bool, Stored("counts_purchases_first")] = False
    rounds_unit_cost_up: Annotated[bool, Stored("rounds_unit_cost_up")] = False
    short_rate: Annotated[float, Stored("short_rate")] = 0
    long_rate: Annotated[float, Stored("long_rate")] = 0
    holding_months: Annotated[int, Stored("holding_months")] = 0
    allowance: Annotated[float, Stored("allowance")] = 0
    loss_offset: Annotated[LossOffset, Stored("loss_offset")] = "all"
    repurchase_rule: Annotated[RepurchaseRule, Stored("repurchase_rule")] = "none"
    repurchase_days: Annotated[int, Stored("repurchase_days")] = 30
    fund_exemption: Annotated[float, Stored("fund_exemption")] = 0
    exempt_before: Annotated[date | None, Stored("exempt_before")] = None
    exempts_domestic_stocks: Annotated[bool, Stored("exempts_domestic_stocks")] = False
    purchase_tax_rate: Annotated[float, Stored("purchase_tax_rate")] = 0
    sale_tax_rate: Annotated[float, Stored("sale_tax_rate")] = 0
    year_start: Annotated[tuple[int, int], Stored("year_start")] = (1, 1)
    realized_short_gain: Annotated[float | None, Stored("realized_short_gain")] = None
    realized_long_gain: Annotated[float | None, Stored("realized_long_gain")] = None
    limitations: Annotated[str, Stored("limitations")] = ""

    def __post_init__(self) -> None:
        require_choice("lot_method", self.lot_method, LotMethod)
        require_choice("loss_offset", self.loss_offset, LossOffset)
        require_choice("repurchase_rule", self.repurchase_rule, RepurchaseRule)
        for name, template in self._iter_violations():
            raise TaxFieldError(template, name, getattr(self, name))
        if self.currency:
            object.__setattr__(self, "currency", parse_currency_code(self.currency))

    def _iter_violations(self) -> Iterator[tuple[str, str]]:
        """Yield the name of each invalid field, with a template for `TaxFieldError`."""
        values = vars(self)
        for name in _FRACTION_FIELDS:
            if not _is_number(values[name], 0, 1):
                yield name, tr_noop("{name} must be a fraction from 0 to 1, not {value!r}.")
        for name in _FLAG_FIELDS:
            if not isinstance(values[name], bool):
                yield name, tr_noop("{name} must be True or False, not {value!r}.")
        for name, maximum in _MAX_INTEGER_BY_FIELD.items():
            if not _is_number(values[name], 0, maximum, Integral):
                yield name, tr_noop("{name} must be an integer from 0 to {maximum}, not {value!r}.")
        for name in ("realized_short_gain", "realized_long_gain"):
            if not (values[name] is None or _is_number(values[name])):
                yield name, tr_noop("{name} must be a number or None, not {value!r}.")
        for name in ("as_of", "exempt_before"):
            if not (values[name] is None or type(values[name]) is date):
                yield name, tr_noop("{name} must be a date or None, not {value!r}.")
        for name in ("name", "limitations"):
            if not isinstance(values[name], str):
                yield name, tr_noop("{name} must be text, not {value!r}.")
        if not _is_number(self.allowance, 0):
            yield "allowance", tr_noop("{name} must be zero or more, not {value}.")
        if not _is_month_and_day(self.year_start):
            yield (
                "year_start",
                tr_noop("{name} must be a tuple of a month and a day, not {value!r}."),
            )
        has_domestic_rules = (
            self.exempts_domestic_stocks or self.purchase_tax_rate or self.sale_tax_rate
        )
        if self.country not in (*SUFFIX_BY_COUNTRY, *([] if has_domestic_rules else [""])):
            yield (
                "country",
                tr_noop(
                    "{name} must be a country code such as GB or KR, which rules for domestic "
                    "stocks require, not {value!r}."
                ),
            )
        if self.lot_method != "average":
            for name in ("pools_accounts", "rounds_unit_cost_up"):
                if values[name]:
                    yield name, tr_noop("{lot_method} must be {average} if {name} is set.")
            if self.repurchase_rule == "match":
                yield (
                    "repurchase_rule",
                    tr_noop("{lot_method} must be {average} if {name} is {match}."),
                )
        if not self.holding_months and self.short_rate not in (0, self.long_rate):
            yield (
                "holding_months",
                tr_noop("{name} must be above 0 if {short_rate} differs from {long_rate}."),
            )

    @staticmethod
    def from_preset(name: str) -> TaxProfile:
        """Return the preset `name`, ignoring case, or raise `InputError`."""
        if (preset := TAX_PRESETS.get(str(name).strip().upper())) is None:
            raise InputError(
                tr(
                    "Unknown tax preset {name!r}. Choose from {presets:commas}.",
                    name=name,
                    presets=list(TAX_PRESETS),
                )
            )
        return preset

    def with_changes(self, **changes: Any) -> TaxProfile:
        """Return a validated copy with `changes` to its fields."""
        require_known_fields(changes, TaxProfile)
        return replace(self, **changes)

    @property
    def label(self) -> str:
        """The displayed name, marked if the rules differ from those of the preset of that name."""
        if TAX_PRESETS.get(self.name, self) != self:
            return tr("{name} (edited)", name=self.name)
        return tr(_CUSTOM_NAME) if self.name == _CUSTOM_NAME else self.name

    def get_year_start(self, day: date) -> date:
        """Return the first day of the tax year that contains `day`."""
        return date(day.year - ((day.month, day.day) < self.year_start), *self.year_start)

    def get_long_term_date(self, acquired: date) -> date:
        """Return the first day on which a lot has been held for more than `holding_months`."""
        year, month = divmod(acquired.year * 12 + acquired.month - 1 + self.holding_months, 12)
        next_month_start = date(year + (month == 11), (month + 1) % 12 + 1, 1)
        return min(date(year, month + 1, 1) + timedelta(acquired.day), next_month_start)


def _is_number(
    value: Any, minimum: float = -math.inf, maximum: float = math.inf, number_type: type = Real
) -> bool:
    if isinstance(value, bool) or not isinstance(value, number_type):
        return False
    number = float(value)  # type: ignore[arg-type]
    return math.isfinite(number) and minimum <= number <= maximum


def _is_month_and_day(value: Any) -> bool:
    try:
        date(2001, *value)  # not a leap year, as the day must exist in every year
    except TypeError, ValueError:
        return False
    return isinstance(value, tuple)


_PRESET_DATE = date(2027, 1, 7)
_PRESETS = (
    TaxProfile(
        "US",
        _PRESET_DATE,
        "USD",
        "US",
        lot_method="chosen",
        short_rate=0.24,
        long_rate=0.15,
        holding_months=12,
        repurchase_rule="defer",
        limitations=tr_noop(
            "Federal rates for a middle income. Not modelled: other brackets, state tax, the 3.8% "
            "net investment income tax, the 3,000 USD of losses that offset income, the "
            "collectibles rate on gold funds, and wash sales between different tickers."
        ),
    ),
    TaxProfile(
        "UK",
        _PRESET_DATE,
        "GBP",
        "GB",
        lot_method="average",
        pools_accounts=True,
        long_rate=0.24,
        allowance=3_000,
        repurchase_rule="match",
        purchase_tax_rate=0.005,
        year_start=(4, 6),
        limitations=tr_noop(
            "The higher rate. Not modelled: the 18% rate within the basic band, funds' reported "
            "income, non-reporting funds, and the stamp duty exemptions of AIM stocks, new "
            "listings and foreign companies."
        ),
    ),
    TaxProfile(
        "DE",
        _PRESET_DATE,
        "EUR",
        "DE",
        long_rate=0.26375,
        allowance=1_000,
        loss_offset="stocks_apart",
        fund_exemption=0.3,
        exempt_before=date(2009, 1, 1),
        limitations=tr_noop(
            "A single person whose allowance is not used by dividends or interest. Not modelled: "
            "church tax, the Vorabpauschale, the exemptions of mixed and property funds, funds "
            "bought before 2018, and gold that can be delivered."
        ),
    ),
    TaxProfile(
        "CA",
        _PRESET_DATE,
        "CAD",
        "CA",
        lot_method="average",
        pools_accounts=True,
        long_rate=0.2,
        repurchase_rule="defer_if_held",
        limitations=tr_noop(
            "Half of the gain at an assumed marginal rate of 40%. Not modelled: federal and "
            "provincial brackets, losses carried back, and funds' adjustments to the cost base."
        ),
    ),
    TaxProfile(
        "JP",
        _PRESET_DATE,
        "JPY",
        "JP",
        lot_method="average",
        counts_purchases_first=True,
        rounds_unit_cost_up=True,
        long_rate=0.20315,
        limitations=tr_noop(
            "Specified accounts, with losses offset across them by a tax return. Not modelled: "
            "losses that offset dividends, and the contribution limits of NISA."
        ),
    ),
    TaxProfile(
        "KR",
        _PRESET_DATE,
        "KRW",
        "KR",
        long_rate=0.22,
        allowance=2_500_000,
        exempts_domestic_stocks=True,
        sale_tax_rate=0.002,
        limitations=tr_noop(
            "A small shareholder whose broker uses FIFO. Not modelled: large shareholders, "
            "KONEX's transaction tax, and Korean-listed funds of bonds, commodities or foreign "
            "stocks, whose tax is reported as unknown."
        ),
    ),
)
TAX_PRESETS = {preset.name: preset for preset in _PRESETS}
# The euro is omitted, because many countries' rules share it.
PRESET_BY_CURRENCY = {preset.currency: preset for preset in _PRESETS if preset.currency != "EUR"}

# A profile, a preset's name, False to ignore tax, or None to follow the accounts' currency.
type TaxSetting = TaxProfile | str | bool | None


def parse_tax_setting(setting: TaxSetting) -> TaxProfile | Literal[False] | None:
    """Return `setting` with a preset's name replaced by the preset, or raise `InputError`."""
    if setting is None or setting is False or isinstance(setting, TaxProfile):
        return setting
    if not isinstance(setting, str):
        raise InputError(
            f"tax must be one of {', '.join(TAX_PRESETS)}, a TaxProfile, False or None, "
            f"not {setting!r}."
        )
    return TaxProfile.from_preset(setting)
