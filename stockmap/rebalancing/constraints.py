"""The money of a plan: the portfolio's value, the new money and the account that receives it."""

import math
from dataclasses import dataclass

from stockmap.model.account import TaxStatus
from stockmap.model.constraints import RebalanceConstraints
from stockmap.model.money import Money
from stockmap.portfolio.pricing import ValuedPosition
from stockmap.portfolio.valuation import Valuation
from stockmap.rebalancing.problem import WEIGHT_TOLERANCE
from stockmap.utils.errors import InputError
from stockmap.utils.template_format import format_amount
from stockmap.utils.translation import tr, tr_noop


@dataclass(frozen=True)
class Budget:
    """Portfolio value and new cash, in `currency` or, if that is None, as fractions."""

    value_before: float
    cash_to_invest: float
    value_after: float
    currency: str | None  # None in a plan of weights
    deposit_account: str = ""

    @classmethod
    def from_valuation(cls, valuation: Valuation, constraints: RebalanceConstraints) -> Budget:
        """Build the budget for `valuation`.

        Raises:
            InputError: If more existing cash is to be invested than the portfolio holds.
        """
        has_total_value = not math.isnan(valuation.total_value)
        before = valuation.total_value if has_total_value else 1
        after = before if constraints.uses_existing_cash else before + constraints.cash_to_invest
        budget = cls(
            before,
            constraints.cash_to_invest,
            after,
            valuation.value_currency if has_total_value else None,
            _select_deposit_account(valuation, constraints.deposit_account),
        )
        cash = sum(
            valued_position.weight * before
            for valued_position in valuation.valued_positions
            if is_settlement_cash(valued_position, valuation)
        )
        if (
            constraints.uses_existing_cash
            and constraints.cash_to_invest > cash + WEIGHT_TOLERANCE * before
        ):
            has_shorts = any(valued.restricted_weight for valued in valuation.account_positions)
            template = (
                tr_noop(
                    "The portfolio holds {cash} in cash besides the proceeds of short sales, "
                    "less than the {amount} to invest."
                )
                if has_shorts
                else tr_noop(
                    "The portfolio holds {cash} in cash, less than the {amount} to invest."
                )
            )
            raise InputError(
                tr(
                    template,
                    cash=budget.format_amount(cash),
                    amount=budget.format_amount(constraints.cash_to_invest),
                )
            )
        return budget

    @property
    def deposit(self) -> float:
        """The money that is added to the portfolio."""
        return self.value_after - self.value_before

    def to_amount(self, amount: float) -> Money | float:
        """Return `amount` as money or, in a plan of weights, as a fraction."""
        return amount if self.currency is None else Money(amount, self.currency)

    def format_amount(self, amount: float) -> str:
        """Format `amount` as money or, in a plan of weights, as a percentage."""
        return format_amount(self.to_amount(amount))


def require_total_value(valuation: Valuation) -> None:
    """Raise InputError if `valuation` has positions but no known total value."""
    if not valuation.is_empty and not valuation.require_valid().total_value >= 0:
        raise InputError(
            tr("No holding has a price here, so the portfolio's value is unknown.")
            if valuation.scope.has_absolute_sizes
            else tr(
                "These holdings are weights with no total, so an amount of money means nothing "
                "beside them. Give their total, or give a part of the portfolio, such as 10%."
            )
        )


def is_settlement_cash(valued_position: ValuedPosition, valuation: Valuation) -> bool:
    """Return whether `valued_position` is the cash from which orders are paid."""
    return valued_position.is_cash and valued_position.currency in (valuation.value_currency, "")


def _select_deposit_account(valuation: Valuation, name: str) -> str:
    """Return `name` if it is in scope, else an unrestricted account, preferably a taxable one."""
    accounts = valuation.scope.account_records
    if any(account.name == name for account in accounts):
        return name
    statuses = [TaxStatus.TAXABLE, TaxStatus.UNKNOWN, TaxStatus.SHELTERED]
    ranked = sorted(accounts, key=lambda a: (a.is_restricted, statuses.index(a.tax_status)))
    return ranked[0].name if ranked else ""
