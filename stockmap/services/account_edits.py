"""Edits of a portfolio's accounts: their names, tax status and cash."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date

from stockmap.model.account import Account, TaxStatus
from stockmap.model.money import Money
from stockmap.model.portfolio import Portfolio
from stockmap.model.position import Position
from stockmap.services.typed_input import parse_money
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr


def with_named_account(portfolio: Portfolio) -> Portfolio:
    """Return `portfolio` with its positions in an account of its own name, if it has no account."""
    if portfolio.account_records or not portfolio.all_positions:
        return portfolio
    account = Account(portfolio.name, currency=portfolio.account_currency)
    positions = (replace(position, account=account.name) for position in portfolio.all_positions)
    return replace(portfolio.with_all_positions(positions), account_records=(account,))


def add_account(portfolio: Portfolio, name: str, tax_status: TaxStatus) -> Portfolio:
    """Return `portfolio` with an empty account, or raise `InputError` if `name` is not new."""
    account = Account(_validate_name(portfolio, name), tax_status)
    return replace(portfolio, account_records=(*portfolio.account_records, account))


def remove_account(portfolio: Portfolio, name: str) -> Portfolio:
    """Return `portfolio` without the account `name`, its positions and its records."""
    return replace(
        portfolio.with_all_positions(p for p in portfolio.all_positions if p.account != name),
        account_records=tuple(a for a in portfolio.account_records if a.name != name),
        selected_account="" if portfolio.selected_account == name else portfolio.selected_account,
    )


def rename_account(portfolio: Portfolio, name: str, new_name: str) -> Portfolio:
    """Return `portfolio` with the account `name` renamed. Its files are still recognised.

    Raises:
        InputError: If `new_name` is blank or another account's.
    """
    new_name = _validate_name(remove_account(portfolio, name), new_name)
    renamed = portfolio.with_all_positions(
        replace(p, account=new_name) if p.account == name else p for p in portfolio.all_positions
    )
    journal = tuple(entry.with_account_renamed(name, new_name) for entry in portfolio.journal)
    renamed = replace(renamed, journal=journal)
    if portfolio.selected_account == name:
        renamed = replace(renamed, selected_account=new_name)
    return renamed.with_account_fields(portfolio.get_account(name).name, name=new_name)


def set_tax_status(portfolio: Portfolio, name: str, tax_status: TaxStatus) -> Portfolio:
    """Return `portfolio` in which the account `name` has `tax_status`."""
    return portfolio.with_account_fields(portfolio.get_account(name).name, tax_status=tax_status)


def restrict_accounts(portfolio: Portfolio, restrictions: Mapping[str, bool]) -> Portfolio:
    """Return `portfolio` with `Account.is_restricted` set by name, or raise `InputError`."""
    for name, is_restricted in restrictions.items():
        if portfolio.get_account(name).is_restricted != is_restricted:
            portfolio = portfolio.with_account_fields(name, restriction_override=is_restricted)
    return portfolio


def get_cash_balances(portfolio: Portfolio, name: str) -> list[Money]:
    """Return the cash of the account `name` in each currency."""
    return [p.amount for p in portfolio.positions if p.is_cash and p.account == name and p.amount]


def set_cash(portfolio: Portfolio, name: str, text: str, default_currency: str) -> Portfolio:
    """Return `portfolio` with the cash of the account `name` replaced.

    Args:
        portfolio: The portfolio.
        name: The account.
        text: An amount for each currency, separated by semicolons, or blank for no cash.
        default_currency: Applies if neither the amount, the cash nor the account has a currency.

    Raises:
        InputError: If an amount is invalid, a currency repeats, or the holdings are weights.
    """
    if portfolio.positions and not portfolio.has_absolute_sizes:
        raise InputError(tr("Give a holding in shares or money first, to weigh the cash against."))
    currencies = [money.currency for money in get_cash_balances(portfolio, name)]
    currency = next(iter(currencies), portfolio.get_account(name).currency or default_currency)
    balances = [parse_money(part, currency) for part in text.split(";") if part.strip()]
    if len({money.currency for money in balances}) < len(balances):
        raise InputError(tr("Give one amount for each currency, not {text!r}.", text=text))
    cash = [Position(amount=money, account=name) for money in balances]
    keys = {position.key for position in cash}
    if cash and set(balances).isdisjoint(get_cash_balances(portfolio, name)):
        portfolio = portfolio.with_account_fields(name, typed_cash_date=date.today())
    return portfolio.with_all_positions(
        p for p in portfolio.all_positions if not p.is_cash or p.account != name or p.key in keys
    ).with_positions(*cash)


def _validate_name(portfolio: Portfolio, name: str) -> str:
    name = " ".join(name.split())
    if not name:
        raise InputError(tr("Give the account a name."))
    if name.casefold() in (account.name.casefold() for account in portfolio.account_records):
        raise InputError(tr("There is already an account called {name}.", name=name))
    return name
