"""The tax model of a valued portfolio: marginal rates for the optimizer, and exact estimates."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np

from stockmap.model.account import TaxStatus
from stockmap.model.messages.message import Message
from stockmap.model.messages.tax_codes import TaxCode
from stockmap.model.money import Money, compute_fx_factor, get_major_currency
from stockmap.model.portfolio import Portfolio
from stockmap.model.position import Position
from stockmap.model.tax_profile import (
    PRESET_BY_CURRENCY,
    TAX_PRESETS,
    TaxProfile,
    TaxSetting,
    parse_tax_setting,
)
from stockmap.model.universe import Universe
from stockmap.portfolio.pricing import ValuedPosition
from stockmap.portfolio.splits import select_splits
from stockmap.portfolio.valuation import Valuation
from stockmap.stats.arrays import FloatArray
from stockmap.tax.conversion import CurrencyConverter
from stockmap.tax.estimate import LotSale, TaxEstimate, TaxOrder
from stockmap.tax.gain_rules import GainRules, SecurityRule, build_security_rules
from stockmap.tax.lot_matching import Disposal, OpenLot, Trade, match_trades
from stockmap.tax.lot_table import Holding, RatedLot, build_lot_table, rate_lots
from stockmap.tax.netting import TaxableGain, compute_gains_tax, get_rate
from stockmap.tax.notes import iter_sale_notes
from stockmap.tax.security_history import replay_security
from stockmap.utils.errors import TaxProfileError
from stockmap.utils.formatting import get_unknown_text, join_items
from stockmap.utils.translation import tr

# Stands in for a missing profile. Its rate only ranks taxable lots behind sheltered ones.
_UNKNOWN_PROFILE = TaxProfile(long_rate=0.25)
_latest_models: WeakKeyDictionary[Valuation, tuple[object, TaxModel]] = WeakKeyDictionary()


def get_tax_model(valuation: Valuation, universe: Universe, setting: TaxSetting) -> TaxModel:
    """Return the model of `valuation`, which was made from `universe`. The latest one is cached.

    Raises:
        TaxProfileError: As `resolve_tax_profile` does.
        InputError: If `setting` is invalid.
    """
    key = parse_tax_setting(setting), universe
    cached = _latest_models.get(valuation)
    if cached is None or cached[0] != key:
        model = TaxModel(valuation, universe, resolve_tax_profile(valuation, setting))
        cached = _latest_models[valuation] = key, model
    return cached[1]


def resolve_tax_profile(
    valuation: Valuation, setting: TaxSetting
) -> TaxProfile | Literal[False] | None:
    """Return the profile, False if tax is ignored, or None if it is unknown and not needed.

    Raises:
        TaxProfileError: If `setting` is None, a lot that may be taxable has a known cost, and the
            accounts' currencies do not determine a preset.
    """
    if (profile := parse_tax_setting(setting)) is not None:
        return profile
    scope = valuation.scope
    default_currency = scope.account_currency or valuation.value_currency
    sheltered = _find_accounts(scope, TaxStatus.SHELTERED)
    accounts = [a for a in scope.account_records if a.name not in sheltered]
    currencies = {
        get_major_currency(account.currency or default_currency)
        for account in accounts or scope.account_records
    } or {get_major_currency(default_currency)}
    if len(currencies) == 1 and (preset := PRESET_BY_CURRENCY.get(min(currencies))):
        return preset
    if any(lot.cost_basis for p in scope.positions if p.account not in sheltered for lot in p.lots):
        raise TaxProfileError(
            tr(
                "The accounts' currency ({currencies}) does not show which tax rules apply. "
                "Choose from {presets:commas}, give your own rates, or ignore tax.",
                currencies=join_items(sorted(currencies)) or get_unknown_text(),
                presets=list(TAX_PRESETS),
            )
        )
    return None


class TaxModel:
    """The tax consequences of trading a valued portfolio. Amounts are in its value currency.

    Attributes:
        profile: The rules, or None if tax is ignored or they are unknown.
        is_ignored: Whether every tax is reported as 0.
        lots: The lots that can be sold, with their marginal tax.
        tax_credit: The tax that the unused allowance and this year's net loss absorb. The tax on
            gains is about `max(0, sum(lots.tax_rates * values_sold) - tax_credit)`.
        blocked_purchases: The tickers whose purchase would disallow a recent sale's loss.
    """

    def __init__(
        self, valuation: Valuation, universe: Universe, profile: TaxProfile | Literal[False] | None
    ) -> None:
        self.profile = profile or None
        self.is_ignored = profile is False
        self._universe = universe
        self._day = valuation.price_date or universe.last_date
        self._value_currency = valuation.value_currency
        self._has_amounts = not math.isnan(valuation.total_value)
        self._notes: list[Message] = []
        effective = profile or (TaxProfile() if self.is_ignored else _UNKNOWN_PROFILE)
        self._converter = CurrencyConverter(valuation, effective.currency or self._value_currency)
        effective = self._adapt_to_currency(effective)
        portfolio = valuation.portfolio
        self._sheltered = _find_accounts(portfolio, TaxStatus.SHELTERED)
        known_accounts = self._sheltered | _find_accounts(portfolio, TaxStatus.TAXABLE)
        accounts = {position.account for position in portfolio.all_positions}
        self._rules = GainRules(effective, frozenset(accounts - known_accounts))

        positions_by_ticker = _group_positions(valuation, universe)
        self._security_rules = build_security_rules(universe, [*positions_by_ticker], effective)
        self._open_lots: dict[str, list[OpenLot]] = {}
        past_disposals: dict[str, list[Disposal]] = {}
        for ticker, positions in positions_by_ticker.items():
            past_disposals[ticker], self._open_lots[ticker] = replay_security(
                ticker, positions, self._sheltered, effective, self._converter
            )
        self._holdings = {
            (valued.position.account, valued.ticker): self._build_holding(valued, valuation)
            for valued in valuation.account_positions
            if valued.ticker and not valued.position.is_other_asset
        }
        self.lots = build_lot_table(self._order_lots(), self._converter.rate)
        self.blocked_purchases = self._find_blocked_purchases(past_disposals)
        self._prior_gains = self._collect_prior_gains(past_disposals)
        self._prior_tax = compute_gains_tax(self._prior_gains, effective)
        self.tax_credit = self._compute_tax_credit()

    @property
    def has_known_tax(self) -> bool:
        """Whether some lot has a known tax or gain, so that there is a trade-off to optimise."""
        is_known = ~self.lots.is_unknown | ~np.isnan(self.lots.gains)
        return self.profile is not None and bool(is_known.any())

    def get_purchase_tax_rates(self, tickers: Sequence[str]) -> FloatArray:
        """Return the transaction tax per unit of value bought."""
        if not (rate := self._rules.profile.purchase_tax_rate):
            return np.zeros(len(tickers))
        return np.array([rate * rule.has_transaction_tax for rule in self._get_rules(tickers)])

    def estimate(self, orders: Sequence[TaxOrder]) -> TaxEstimate:
        """Return the tax that `orders` add to the year's, if filled on the date of the prices.

        The tax on gains is divided among the sales in proportion to what each would owe without
        the losses of the others or the allowance.
        """
        profile, fx_rate = self._rules.profile, self._converter.rate
        rules = self._get_rules([ticker for _, ticker, _, _ in orders])
        transaction_taxes = np.array(
            [
                rule.has_transaction_tax
                * max(amount * profile.purchase_tax_rate, -amount * profile.sale_tax_rate)
                for (*_, amount), rule in zip(orders, rules, strict=True)
            ],
            float,
        )
        gains = list(self._prior_gains)
        standalone_taxes = [0.0] * len(orders)
        lot_sales: list[list[LotSale]] = [[] for _ in orders]
        unknown_orders: defaultdict[TaxCode, list[int]] = defaultdict(list)
        for index, disposal in self._match_orders(orders):
            taxable, reason = self._rules.assess_gain(
                disposal.lot, rules[index], self._day, disposal.proceeds, disposal.gain
            )
            gains.append(taxable)
            if taxable.amount > 0 or profile.loss_offset != "none":
                standalone_taxes[index] += taxable.amount * get_rate(profile, taxable.is_short_term)
            lot_sales[index].append(self._build_lot_sale(orders[index], disposal, taxable))
            if reason and not self.is_ignored:
                unknown_orders[reason].append(index)
        gains_tax = max(compute_gains_tax(gains, profile) - self._prior_tax, 0) / fx_rate
        weights = np.maximum(standalone_taxes, 0)
        if gains_tax and not weights.any():  # netting across terms can still add tax
            weights = np.array([any(s.realized_gain > 0 for s in x) for x in lot_sales], float)
        taxes = transaction_taxes + gains_tax * weights / (weights.sum() or 1)
        upper_bound = float(taxes.sum())
        for indices in unknown_orders.values():
            taxes[indices] = math.nan
        sales = [sale for order_sales in lot_sales for sale in order_sales]
        notes = [
            reason(tickers=dict.fromkeys(orders[index][1] for index in indices))
            for reason, indices in unknown_orders.items()
        ]
        if self.profile and sales:
            if unknown_orders and TaxCode.TAX_COST_UNKNOWN not in unknown_orders:
                notes.append(TaxCode.TAX_UPPER_BOUND(amount=self._to_money(upper_bound)))
            notes += self._iter_notes(sales)
        purchases = (ticker for _, ticker, _, amount in orders if amount > 0)
        if tickers := dict.fromkeys(t for t in purchases if t in self.blocked_purchases):
            day_count = profile.repurchase_days
            notes.append(TaxCode.TAX_RECENT_LOSS_AT_RISK(tickers=tickers, day_count=day_count))
        return TaxEstimate(
            float(taxes.sum()),
            upper_bound,
            taxes,
            transaction_taxes,
            np.array([sum(sale.realized_gain for sale in x) for x in lot_sales], float),
            tuple(map(tuple, lot_sales)),
            tuple(notes),
        )

    def _adapt_to_currency(self, profile: TaxProfile) -> TaxProfile:
        """Return `profile` without its amounts if they cannot be compared with the portfolio's."""
        if self._has_amounts and profile.currency in ("", self._converter.currency):
            return profile
        if self._has_amounts:
            self._notes.append(
                TaxCode.TAX_CURRENCY_UNAVAILABLE(
                    currency=profile.currency, value_currency=self._value_currency
                )
            )
        return profile.with_changes(
            allowance=0, realized_short_gain=0, realized_long_gain=0, rounds_unit_cost_up=False
        )

    def _build_holding(self, valued: ValuedPosition, valuation: Valuation) -> Holding:
        """Return the holding. One without lots gets a single lot, whose cost is unknown."""
        account, ticker = valued.position.account, valued.ticker
        lots = self._open_lots[ticker]
        has_shares = valued.shares > 0
        if not any(lot.account == account for lot in lots):
            shares = valued.shares if has_shares else 1
            lots.append(OpenLot(account, account in self._sheltered, None, None, shares, math.nan))
        price = valued.base_value / valued.shares if has_shares else math.nan
        if not price > 0 and valued.quote:
            money, currency = valued.quote.price, self._value_currency
            price = money.amount * compute_fx_factor(
                money.currency or currency, currency, valuation.rates
            )
        price = price * self._converter.rate if price > 0 else 1
        return Holding(account, ticker, price, has_shares)

    def _order_lots(self) -> Iterator[tuple[Holding, list[RatedLot], float]]:
        """Yield the rows of the lot table, and sort `_open_lots` into the same order."""
        for (account, ticker), holding in self._holdings.items():
            rule, lots = self._security_rules[ticker], self._open_lots[ticker]
            rated_lots = rate_lots(holding, lots, rule, self._rules, self._day)
            lots[:] = [lot for lot in lots if lot.account != account] + [r.lot for r in rated_lots]
            yield holding, rated_lots, rule.has_transaction_tax * self._rules.profile.sale_tax_rate

    def _find_blocked_purchases(self, disposals: dict[str, list[Disposal]]) -> frozenset[str]:
        profile = self._rules.profile
        if profile.repurchase_rule == "none":
            return frozenset()
        earliest = self._day - timedelta(profile.repurchase_days)
        return frozenset(
            ticker
            for ticker, past in disposals.items()
            # A sale whose cost is unknown may have been a loss.
            if any(d.day >= earliest and not (d.lot.is_sheltered or d.gain > -1e-6) for d in past)
        )

    def _collect_prior_gains(self, disposals: dict[str, list[Disposal]]) -> list[TaxableGain]:
        """Return this tax year's gains from the profile, or else from the recorded sales."""
        profile = self._rules.profile
        year_start = profile.get_year_start(self._day)
        gains = [
            TaxableGain(profile.realized_short_gain or 0, is_short_term=True),
            TaxableGain(profile.realized_long_gain or 0),
        ]
        unknown_tickers: dict[str, None] = {}
        is_stated = (profile.realized_short_gain, profile.realized_long_gain) != (None, None)
        for ticker, past in () if is_stated else disposals.items():
            for disposal in (d for d in past if d.day >= year_start):
                taxable, reason = self._rules.assess_gain(
                    disposal.lot,
                    self._security_rules[ticker],
                    disposal.day,
                    disposal.proceeds,
                    disposal.gain,
                )
                if reason:
                    unknown_tickers[ticker] = None
                else:
                    gains.append(taxable)
        if round(total := sum(gain.amount for gain in gains), 2):
            code = TaxCode.TAX_PRIOR_GAIN if total > 0 else TaxCode.TAX_PRIOR_LOSS
            amount = Money(round(abs(total), 2), self._converter.currency)
            self._notes.append(code(amount=amount, day=year_start))
        if unknown_tickers:
            self._notes.append(TaxCode.TAX_PRIOR_SALES_UNKNOWN(tickers=unknown_tickers))
        return gains

    def _compute_tax_credit(self) -> float:
        """Return the tax that a very large gain is spared, at the lower of the two rates."""
        profile = self._rules.profile
        gain = profile.allowance + sum(abs(prior.amount) for prior in self._prior_gains)
        credits = (
            gain * get_rate(profile, is_short_term)
            - compute_gains_tax([*self._prior_gains, TaxableGain(gain, is_short_term)], profile)
            + self._prior_tax
            for is_short_term in (False, True)
        )
        return max(round(min(credits), 6), 0) / self._converter.rate

    def _get_rules(self, tickers: Sequence[str]) -> list[SecurityRule]:
        if missing := [ticker for ticker in tickers if ticker not in self._security_rules]:
            self._security_rules |= build_security_rules(
                self._universe, missing, self._rules.profile
            )
        return [self._security_rules[ticker] for ticker in tickers]

    def _match_orders(self, orders: Sequence[TaxOrder]) -> Iterator[tuple[int, Disposal]]:
        """Yield each disposal with the index of its order."""
        trades_by_ticker: defaultdict[str, dict[int, Trade]] = defaultdict(dict)
        for index, (account, ticker, shares, amount) in enumerate(orders):
            if amount:
                trades_by_ticker[ticker][index] = Trade(
                    self._day,
                    math.copysign(1, amount) if math.isnan(shares) else shares,
                    abs(amount) * self._converter.rate,
                    account,
                    account in self._sheltered,
                )
        for ticker, trades in trades_by_ticker.items():
            if any(trade.shares < 0 for trade in trades.values()):
                indices = list(trades)
                lots = self._open_lots.get(ticker, ())
                disposals, _ = match_trades(trades.values(), self._rules.profile, lots)
                yield from ((indices[disposal.trade_index], disposal) for disposal in disposals)

    def _build_lot_sale(self, order: TaxOrder, disposal: Disposal, taxable: TaxableGain) -> LotSale:
        account, ticker, shares, _ = order
        lot, fx_rate = disposal.lot, self._converter.rate
        start = lot.holding_start if taxable.is_short_term else None
        return LotSale(
            account,
            ticker,
            lot.acquired,
            math.nan if math.isnan(shares) else lot.shares,
            disposal.cost / fx_rate,
            (disposal.proceeds - disposal.cost) / fx_rate,
            disposal.disallowed_loss / fx_rate,
            self._rules.profile.get_long_term_date(start) if start else None,
            lot.source,
        )

    def _iter_notes(self, sales: list[LotSale]) -> Iterator[Message]:
        taxable_sales = [sale for sale in sales if sale.account not in self._sheltered]
        if not taxable_sales:
            return
        yield from iter_sale_notes(
            taxable_sales, self._rules.profile, self._day, self._value_currency
        )
        approximated = self._converter.approximated_tickers
        if tickers := dict.fromkeys(s.ticker for s in taxable_sales if s.ticker in approximated):
            yield TaxCode.TAX_COST_AT_CURRENT_RATE(
                tickers=tickers, currency=self._converter.currency
            )
        yield from self._notes

    def _to_money(self, amount: float) -> Money:
        return Money(round(amount, 2), self._value_currency)


def _find_accounts(portfolio: Portfolio, status: TaxStatus) -> frozenset[str]:
    return frozenset(a.name for a in portfolio.account_records if a.tax_status is status)


def _group_positions(valuation: Valuation, universe: Universe) -> dict[str, list[Position]]:
    """Return the long and closed positions of every account by ticker, with splits applied."""
    valued_by_identity = {v.position.identity: v for v in valuation.account_positions}
    portfolio = valuation.portfolio
    positions = [p for p in (*portfolio.positions, *portfolio.closed_positions) if p.ticker]
    resolved = universe.resolve_tickers(
        p.ticker for p in positions if p.identity not in valued_by_identity
    )
    groups = defaultdict(list)
    for position in positions:
        if valued := valued_by_identity.get(position.identity):
            if valued.ticker:
                groups[valued.ticker].append(valued.adjusted_position)
        elif ticker := resolved.get(position.ticker):
            splits = select_splits(position, universe.history.splits.get(ticker, ()), ())
            groups[ticker].append(position.with_splits(splits.applied))
    return groups
