"""Edits of a holding's tax lots, which are recorded in the positions of their accounts."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

from stockmap.model.money import Money
from stockmap.model.portfolio import Portfolio
from stockmap.model.position import INVALID_SHARES_TEXT, Position
from stockmap.model.tax_lot import TaxLot, TaxLots
from stockmap.portfolio.pricing import ValuedPosition
from stockmap.portfolio.valuation import Valuation
from stockmap.services.holding_edits import open_position
from stockmap.services.position_edits import apply_position_sign, prepare_share_edit, require_parts
from stockmap.services.typed_input import parse_money, parse_past_date, parse_share_quantity
from stockmap.utils.errors import InputError
from stockmap.utils.formatting import get_unknown_text
from stockmap.utils.translation import tr, tr_noop

type LotColumn = Literal["account", "purchase_date", "shares", "cost_basis"]

_ESTIMATED_SHARE_DECIMALS = 4
_INVALID_COST_TEXT = tr_noop("The cost basis of {name} must be zero or more, not {size:g}.")


@dataclass(frozen=True, eq=False)
class AccountLot:
    """A tax lot in today's shares, and the account's position that it belongs to."""

    part: ValuedPosition
    lot: TaxLot


def list_lots(valuation: Valuation, key: str) -> list[AccountLot]:
    """Return the lots of the row `key` in the displayed accounts. Edits refer to their indices."""
    return [AccountLot(part, lot) for part in valuation.find_parts(key) for lot in _get_lots(part)]


def _get_lots(part: ValuedPosition) -> TaxLots:
    """Return the lots of `part`. An amount or a weight counts as one lot of estimated shares."""
    if part.position.shares is not None or math.isnan(part.shares):
        return part.adjusted_position.lots
    return (TaxLot(round(part.shares, _ESTIMATED_SHARE_DECIMALS)),)


def apply_lot_edit(
    valuation: Valuation, key: str, index: int, column: LotColumn, text: str
) -> Portfolio:
    """Return the portfolio with `text` in `column` of the lot at `index` in `list_lots`.

    New shares keep the cost per share. A blank date or cost basis makes it unknown.

    Raises:
        InputError: If `text` is invalid, or there is no such lot.
    """
    rows = list_lots(valuation, key)
    if index >= len(rows):
        raise InputError(tr("That lot of {name} is no longer in the portfolio.", name=key))
    part, lot = rows[index].part, rows[index].lot
    account = part.position.account
    if column == "account":
        account = valuation.scope.get_account(text).name
    elif column == "shares":
        lot = lot.resize(_parse_shares(part, text))
    elif column == "purchase_date":
        lot = replace(lot, acquired=_parse_date(text))
    else:
        currency = lot.cost_basis.currency if lot.cost_basis else valuation.value_currency
        lot = replace(lot, cost_basis=_parse_cost(part, text, currency))
    return _replace_lots(valuation, key, {index}, {account: lot})


def add_lot(
    valuation: Valuation, key: str, account: str, shares: str, purchase_date: str, cost_basis: str
) -> Portfolio:
    """Return the portfolio with a lot of the row `key` added to `account`, from typed texts."""
    part = require_parts(valuation, key)[0]
    lot = TaxLot(
        _parse_shares(part, shares),
        _parse_date(purchase_date),
        _parse_cost(part, cost_basis, valuation.value_currency),
    )
    return _replace_lots(valuation, key, (), {account: lot})


def remove_lots(valuation: Valuation, key: str, indices: Iterable[int]) -> Portfolio:
    """Return the portfolio without the lots at `indices` in `list_lots`."""
    return _replace_lots(valuation, key, set(indices), {})


def _replace_lots(
    valuation: Valuation, key: str, removed_indices: Collection[int], added: dict[str, TaxLot]
) -> Portfolio:
    """Remove the lots at `removed_indices`, and add the lot of each account in `added`."""
    parts = require_parts(valuation, key)
    rows = list_lots(valuation, key)
    added = dict(added)
    positions = []
    for part in parts:
        lots = [
            row.lot for n, row in enumerate(rows) if row.part is part and n not in removed_indices
        ]
        lots += filter(None, [added.pop(part.position.account, None)])
        if tuple(lots) != _get_lots(part):
            positions.append(prepare_share_edit(valuation, part).with_lots(lots, date.today()))
    for account, lot in added.items():
        positions.append(_open_with_lot(valuation.portfolio, parts[0], account, lot))
    return valuation.portfolio.with_positions(*positions)


def _open_with_lot(
    portfolio: Portfolio, source: ValuedPosition, account: str, lot: TaxLot
) -> Position:
    """Return a position of `account` that holds only `lot`, in the security of `source`."""
    template = Position(
        source.position.ticker,
        quote=source.position.quote,
        currency=source.position.currency,
        security=source.position.security,
        account=account,
        asset_class=source.position.asset_class,
        proxy=source.position.proxy,
    )
    position = open_position(portfolio, template).with_lots([lot], date.today())
    # The stated value is the only price of a holding outside the universe.
    if (value := source.position.amount) and source.position.shares:
        amount = Money(value.amount * lot.shares / source.shares, value.currency)
        return replace(position, amount=amount)
    return position


def _is_unknown(text: str) -> bool:
    return text.strip().casefold() in ("", get_unknown_text().casefold())


def _parse_shares(part: ValuedPosition, text: str) -> float:
    if shares := apply_position_sign(part, parse_share_quantity(text), INVALID_SHARES_TEXT):
        return shares
    raise InputError(tr("A lot cannot have zero shares. Remove it instead."))


def _parse_date(text: str) -> date | None:
    return None if _is_unknown(text) else parse_past_date(text)


def _parse_cost(part: ValuedPosition, text: str, default_currency: str) -> Money | None:
    if _is_unknown(text):
        return None
    cost = parse_money(text, default_currency)
    return Money(apply_position_sign(part, cost.amount, _INVALID_COST_TEXT), cost.currency)
