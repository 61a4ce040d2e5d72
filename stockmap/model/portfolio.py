"""A portfolio as the user entered or imported it. Market values are never written back to it."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from datetime import date
from typing import TYPE_CHECKING, Annotated, Any

from stockmap.model.account import Account, TaxStatus
from stockmap.model.constraints import RebalanceConstraints
from stockmap.model.default_names import DEFAULT_PORTFOLIO_NAME, EXAMPLE_NAME
from stockmap.model.journal import JournalEntry
from stockmap.model.messages.message import Message
from stockmap.model.money import (
    FxRate,
    Money,
    compute_fx_factor,
    get_major_currency,
    parse_currency_code,
)
from stockmap.model.position import Position, SplitAnswer
from stockmap.model.report_details import ReportDetails
from stockmap.utils.errors import InputError
from stockmap.utils.serialization import Stored
from stockmap.utils.translation import tr

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Portfolio:
    """An immutable set of holdings and cash balances, in any number of accounts.

    If no position has a size, the tickers are weighted equally. A position is identified by its
    account and its key, so a ticker has one position in each account that holds it.

    Attributes:
        positions: The cash balances, and the long positions in listed stocks and funds.
        name: Display name.
        account_currency: The accounts' currency, if the imported files stated it.
        currency: The reporting currency, if the user chose one.
        total_value: Value of a portfolio that is specified in weights.
        rates: Exchange rates from the user or the file, used if market rates are unavailable.
        import_warnings: Messages about the import, such as which rows were excluded.
        account_records: The accounts. A ticker list or a typed portfolio has none.
        other_positions: Bonds, options, short positions and unlisted funds.
        closed_positions: Positions that are retained so that more transactions can be merged.
        selected_account: The account that figures and plans cover, or "" for all of them.
        constraints: The constraints of the most recent plan.
        journal: The plans whose orders were placed, oldest first.
        report_details: The user's text for the report of a plan.
        example_positions: Generated example positions. An edited one counts as the user's.
        import_report: The `ImportReport` of the import that returned this portfolio, if any.
    """

    positions: Annotated[tuple[Position, ...], Stored("positions")] = ()
    name: Annotated[str, Stored("name")] = DEFAULT_PORTFOLIO_NAME
    account_currency: Annotated[str, Stored("account_currency")] = ""
    currency: Annotated[str, Stored("currency")] = ""
    total_value: Annotated[Money | None, Stored("total")] = None
    rates: Annotated[tuple[FxRate, ...], Stored("rates")] = ()
    import_warnings: Annotated[tuple[Message, ...], Stored("remarks")] = ()
    account_records: Annotated[tuple[Account, ...], Stored("accounts")] = ()
    other_positions: Annotated[tuple[Position, ...], Stored("other_assets")] = ()
    closed_positions: Annotated[tuple[Position, ...], Stored("closed")] = ()
    selected_account: Annotated[str, Stored("selected_account")] = ""
    constraints: Annotated[RebalanceConstraints | None, Stored("brief")] = None
    journal: Annotated[tuple[JournalEntry, ...], Stored("journal")] = ()
    report_details: Annotated[ReportDetails, Stored("report")] = field(
        default_factory=ReportDetails
    )
    example_positions: Annotated[tuple[Position, ...], Stored("example")] = ()
    import_report: Annotated[Any, Stored(None)] = field(default=None, compare=False, repr=False)

    @classmethod
    def from_tickers(cls, tickers: Iterable[str]) -> Portfolio:
        """Create an equally weighted portfolio of the distinct `tickers`."""
        return cls(tuple(map(Position, dict.fromkeys(tickers))))

    @property
    def tickers(self) -> list[str]:
        """The distinct tickers of `positions`, in order."""
        return list(dict.fromkeys(p.ticker for p in self.positions if p.ticker))

    @property
    def priced_tickers(self) -> list[str]:
        """The tickers whose prices it needs: `tickers`, short positions and proxies."""
        other_tickers = (p.ticker or p.proxy for p in self.other_positions)
        return list(dict.fromkeys([*self.tickers, *filter(None, other_tickers)]))

    @property
    def is_empty(self) -> bool:
        """Whether it has no holding, cash or other asset."""
        return not (self.positions or self.other_positions)

    @property
    def is_household(self) -> bool:
        """Whether it has two or more accounts."""
        return len(self.account_records) > 1

    @property
    def default_account(self) -> str:
        """The account for additions: the selected one, else the first that is not sheltered."""
        ranked = sorted(
            self.account_records,
            key=lambda a: (a.name != self.selected_account, a.tax_status is TaxStatus.SHELTERED),
        )
        return ranked[0].name if ranked else ""

    @property
    def is_example(self) -> bool:
        """Whether any unedited example position remains."""
        return bool(self.example_positions) and any(
            p in self.example_positions for p in self.positions
        )

    @property
    def has_absolute_sizes(self) -> bool:
        """Whether any position has a share count or an amount."""
        return any(p.has_absolute_size for p in (*self.positions, *self.other_positions))

    @property
    def has_sizes(self) -> bool:
        """Whether any position has a share count, an amount or a weight."""
        return self.has_absolute_sizes or any(p.weight is not None for p in self.positions)

    @property
    def shares(self) -> dict[str, float] | None:
        """Share counts by ticker, summed over accounts, or None if no position has one."""
        counted = (position for position in self.positions if position.shares is not None)
        return _sum_by_key((position.ticker, position.shares or 0) for position in counted) or None

    @property
    def cash(self) -> dict[str, float]:
        """Cash amounts by currency, summed over accounts."""
        amounts = (p.amount for p in self.positions if not p.ticker)
        return _sum_by_key((money.currency, money.amount) for money in amounts if money)

    @property
    def weights(self) -> dict[str, float] | None:
        """Fractions of the stated value by ticker, excluding cash.

        None if computing them requires prices or a missing exchange rate.
        """
        stocks = [position for position in self.positions if position.ticker]
        currency = next((p.amount.currency for p in stocks if p.amount), "")
        values = [
            p.amount.amount * compute_fx_factor(p.amount.currency, currency, self.rates)
            if p.amount
            else math.nan
            for p in stocks
        ]
        for sizes in (values, [math.nan if p.weight is None else p.weight for p in stocks]):
            if (total := sum(sizes)) > 0:
                total = (
                    1 if math.isclose(total, 1, rel_tol=1e-12) else total
                )  # avoid rounding error
                pairs = zip(stocks, sizes, strict=True)
                return _sum_by_key((position.ticker, size / total) for position, size in pairs)
        return None

    @property
    def notes(self) -> tuple[str, ...]:
        """The text of `import_warnings`."""
        return tuple(map(str, self.import_warnings))

    @property
    def all_positions(self) -> tuple[Position, ...]:
        """`positions`, `other_positions` and `closed_positions` together."""
        return (*self.positions, *self.other_positions, *self.closed_positions)

    @property
    def accounts(self) -> pd.DataFrame:
        """The `tax_status`, `currency` and `cash` of each account, indexed by its name."""
        from stockmap.model.portfolio_tables import build_account_table

        return build_account_table(self.account_records, self.positions, self.rates)

    @property
    def tax_lots(self) -> pd.DataFrame:
        """A row for each tax lot of `shares`. An unknown date is NaT and an unknown cost NaN."""
        from stockmap.model.portfolio_tables import build_tax_lot_table

        return build_tax_lot_table(self.positions)

    @property
    def other_assets(self) -> pd.DataFrame:
        """A row for each bond, option, short position and unlisted fund, with its stated value."""
        from stockmap.model.portfolio_tables import build_other_asset_table

        return build_other_asset_table(self.other_positions)

    @property
    def reconciliation(self) -> pd.DataFrame:
        """The `file`, `sheet`, `line`, `status` and `reason` of each imported data row."""
        from stockmap.model.reconciliation import ImportReport

        return (self.import_report or ImportReport()).to_frame()

    @property
    def changes(self) -> tuple[str, ...]:
        """What the import changed in the portfolio that it updated."""
        return tuple(map(str, self.import_report.changes if self.import_report else ()))

    def get_account(self, name: str) -> Account:
        """Return the account called `name`, or raise `InputError`."""
        accounts = {account.name: account for account in self.account_records}
        if name not in accounts:
            raise InputError(
                tr(
                    "There is no account {name!r}. The accounts are: {names:commas}.",
                    name=name,
                    names=list(accounts),
                )
                if accounts
                else tr("There is no account {name!r}. The portfolio has no accounts.", name=name)
            )
        return accounts[name]

    def in_account(self, name: str) -> Portfolio:
        """Return the part of the portfolio that is in the account `name`, or raise `InputError`."""
        account = self.get_account(name)
        return replace(
            self.with_all_positions(p for p in self.all_positions if p.account == name),
            account_records=(account,),
            account_currency=account.currency or self.account_currency,
        )

    def in_selected_account(self) -> Portfolio:
        """Return the part that is in `selected_account`, or `self` if no account is selected."""
        is_selected = any(a.name == self.selected_account for a in self.account_records)
        return self.in_account(self.selected_account) if is_selected and self.is_household else self

    def find_position(self, account: str, key: str) -> Position | None:
        """Return the open or closed position `key` of `account`, if there is one."""
        return next((p for p in self.all_positions if p.identity == (account, key)), None)

    def with_all_positions(self, positions: Iterable[Position]) -> Portfolio:
        """Return a copy that has only `positions`, each in the attribute for its kind."""
        held: list[Position] = []
        other: list[Position] = []
        closed: list[Position] = []
        for position in positions:
            if not position.is_closed:
                (other if position.is_other_asset else held).append(position)
            elif position.snapshot or position.has_transactions or position.account:
                closed.append(position)  # it matters only to the merging of later files
        return replace(
            self,
            positions=tuple(held),
            other_positions=tuple(other),
            closed_positions=tuple(closed),
        )

    def with_account_fields(self, account_name: str, **changes: Any) -> Portfolio:
        """Return a copy with `changes` to the record of the account `account_name`."""
        accounts = (
            replace(account, **changes) if account.name == account_name else account
            for account in self.account_records
        )
        return replace(self, account_records=tuple(accounts))

    def with_positions(self, *positions: Position) -> Portfolio:
        """Return a copy with `positions` replacing those of the same account and key, or added.

        In a portfolio with accounts, a position without one goes to `default_account`.
        """
        default_account = self.default_account
        positions = tuple(
            position
            if position.account or not default_account
            else replace(position, account=default_account)
            for position in positions
        )
        by_key = {p.identity: p for p in (*self.all_positions, *positions)}
        return self.with_all_positions(by_key.values())

    def without_positions(self, keys: Collection[str]) -> Portfolio:
        """Return a copy without the positions in `keys`, and without settings if none remain."""
        remaining = self.with_all_positions(p for p in self.all_positions if p.key not in keys)
        if not remaining.is_empty:
            return remaining
        return Portfolio(name=self._non_example_name).with_journal_of(self)

    def with_journal_of(self, other: Portfolio) -> Portfolio:
        """Return a copy with the journal and report details of `other`, unless it is an example."""
        source = Portfolio() if other.is_example else other
        return replace(self, journal=source.journal, report_details=source.report_details)

    def without_example(self) -> Portfolio:
        """Return a copy with only the positions that the user added or edited."""
        if not self.example_positions:
            return self
        user_portfolio = self.without_positions(
            {p.key for p in self.positions if p in self.example_positions}
        )
        if constraints := user_portfolio.constraints:  # drop the orders for removed positions
            removed_tickers = set(self.tickers) - set(user_portfolio.tickers)
            fixed_orders = {
                ticker: size
                for ticker, size in constraints.fixed_orders.items()
                if ticker not in removed_tickers
            }
            constraints = replace(constraints, fixed_orders=fixed_orders)
        return replace(
            user_portfolio.with_journal_of(self),
            name=self._non_example_name,
            constraints=constraints,
            example_positions=(),
        )

    def with_example_status_of(self, original: Portfolio) -> Portfolio:
        """Return a copy whose positions are examples, except those the user entered in `original`.

        If `original` is not an example, return the portfolio unchanged.
        """
        if not original.is_example:
            return self
        user_keys = {position.key for position in original.without_example().positions}
        return replace(
            self, example_positions=tuple(p for p in self.positions if p.key not in user_keys)
        )

    @property
    def _non_example_name(self) -> str:
        return (
            Portfolio.name
            if self.example_positions and self.name.startswith(EXAMPLE_NAME)
            else self.name
        )

    def with_corrected_ticker(self, position: Position, ticker: str | None) -> Portfolio:
        """Return a copy in which the ticker of `position` is replaced or confirmed.

        Args:
            position: The position to correct.
            ticker: The new ticker. None or the current ticker confirms it; "" removes the position.
        """
        if ticker == "":
            return self.with_all_positions(p for p in self.all_positions if p != position)
        if ticker in (None, position.ticker):
            return self.with_positions(replace(position, is_ticker_confirmed=True))
        # The currency of its value may have been taken from the wrong ticker.
        amount = position.amount if position.shares is None else None
        corrected = replace(position, ticker=ticker or "", amount=amount, currency="")
        return self.with_all_positions(
            corrected if p == position else p for p in self.all_positions
        )

    def with_split_answer(
        self, ticker: str, adds_shares: bool, until: date | None = None
    ) -> Portfolio:
        """Return a copy that says whether the ambiguous splits of `ticker` added shares.

        Args:
            ticker: The holding.
            adds_shares: True for a stock dividend, False for a spin-off.
            until: The date of the last unanswered split that it applies to. Default today.

        Raises:
            InputError: If `ticker` is not held.
        """
        if ticker not in self.priced_tickers:
            raise InputError(tr("{ticker} is not in the portfolio.", ticker=ticker))
        answer = SplitAnswer(until or date.today(), adds_shares)
        return self.with_all_positions(
            replace(p, split_answers=(*p.split_answers, answer)) if p.ticker == ticker else p
            for p in self.all_positions
        )

    def in_currency(self, currency: str) -> Portfolio:
        """Return a copy whose reporting currency is the major unit of `currency`.

        Raises:
            InputError: If `currency` is not a three-letter code.
        """
        return replace(self, currency=get_major_currency(parse_currency_code(currency)))

    def with_rate(self, source: str, target: str, factor: float) -> Portfolio:
        """Return a copy with a fallback exchange rate, replacing any for the same pair.

        Args:
            source: Code of the currency to convert from.
            target: Code of the currency to convert to.
            factor: Units of `target` per unit of `source`.

        Raises:
            InputError: If a code is invalid, or `factor` is not positive and finite.
        """
        source, target = parse_currency_code(source), parse_currency_code(target)
        pair = get_major_currency(source), get_major_currency(target)
        factor *= compute_fx_factor(pair[0], source) * compute_fx_factor(target, pair[1])
        other_rates = (rate for rate in self.rates if {rate.source, rate.target} != set(pair))
        return replace(self, rates=(FxRate(*pair, factor), *other_rates))

    def with_shares_as_of(self, day: date) -> Portfolio:
        """Return a copy in which each undated share count is dated `day`."""
        share_positions = (p for p in self.positions if p.shares is not None)
        undated = (p for p in share_positions if not (p.shares_as_of or p.has_records))
        return self.with_positions(*(replace(p, shares_as_of=day) for p in undated))


def _sum_by_key(pairs: Iterable[tuple[str, float]]) -> dict[str, float]:
    sizes = defaultdict(list)
    for key, size in pairs:
        sizes[key].append(size)
    # Sums are rounded so that 0.1 + 0.2 == 0.3.
    return {key: round(sum(terms), 10) if terms[1:] else terms[0] for key, terms in sizes.items()}
