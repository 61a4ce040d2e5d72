"""The statements of an import with their ticker matches, and the portfolio that they give."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

from stockmap.accounts.account_matching import compare_numbers
from stockmap.accounts.portfolio_update import PortfolioUpdate, update_portfolio
from stockmap.accounts.short_sales import with_short_sales
from stockmap.accounts.transfers import with_transferred_lots
from stockmap.broker_import.account_identity import identify_statements
from stockmap.broker_import.currency_inference import LOCAL_CURRENCY
from stockmap.broker_import.matching import TickerMatch, make_user_match
from stockmap.broker_import.saved_mappings import SavedImportMappings
from stockmap.broker_import.statement import Statement, StatementHolding
from stockmap.broker_import.statement_conversion import ConvertedStatement, convert_statement
from stockmap.broker_import.statement_matching import (
    build_templates,
    casefold_keys,
    find_override,
    find_sources,
    find_unlisted_candidates,
    match_statements,
)
from stockmap.catalog.security_index import SecurityIndex
from stockmap.model.account import Account, AccountFingerprint
from stockmap.model.asset_class import AssetClass
from stockmap.model.instruments import ISIN_PATTERN, Security
from stockmap.model.ledger import Ledger, Split
from stockmap.model.messages.import_codes import ImportCode
from stockmap.model.money import parse_currency_code
from stockmap.model.portfolio import Portfolio
from stockmap.model.position import Position
from stockmap.model.symbols import US_MUTUAL_FUND_PATTERN, to_yahoo_symbol
from stockmap.portfolio.price_validation import PriceValidation
from stockmap.portfolio.splits import select_splits
from stockmap.tabular.parse_options import ParseOptions


@dataclass(frozen=True, eq=False)
class MatchedImport:
    """The statements of one import, with a `TickerMatch` for each of their stocks and funds.

    Attributes:
        statements: The statements, in the order of their files.
        accounts: The account that each statement describes.
        matches: The match of each security whose asset class is `STOCK`.
        parse_options: The user's answers.
        previous: The portfolio to update, if any.
        market_splits: The listed splits, by ticker.
        validations: Comparisons with a ticker's market prices, keyed by the subject and the ticker.
            The subject is a security, or the name of an account for its position.
    """

    statements: Sequence[Statement]
    accounts: Sequence[Account]
    matches: Mapping[Security, TickerMatch]
    parse_options: ParseOptions
    previous: Portfolio | None = None
    market_splits: Mapping[str, tuple[Split, ...]] = field(default_factory=dict)
    validations: Mapping[tuple[Security | str, str], PriceValidation] = field(default_factory=dict)

    @classmethod
    def from_statements(
        cls,
        statements: Sequence[Statement],
        parse_options: ParseOptions,
        security_index: SecurityIndex,
        saved_mappings: SavedImportMappings,
        exchanges: Sequence[str | None],
    ) -> MatchedImport:
        """Match each stock and fund, applying the user's overrides and saved mappings.

        `exchanges` has the user's exchange for the bare symbols of each file.
        """
        identified = identify_statements(statements)
        statements = [statement for statement, _ in identified]
        statements, matches = match_statements(
            statements, parse_options, security_index, saved_mappings, exchanges
        )
        sources = find_sources(statements)
        confirmed_tickers = [
            match.ticker
            for security, match in matches.items()
            if saved_mappings.is_confirmed(security, sources[security].account, match.ticker)
        ]
        confirm = (*map(to_yahoo_symbol, parse_options.confirm), *confirmed_tickers)
        accounts = [
            replace(
                account, tax_status=saved_mappings.get_tax_status(account) or account.tax_status
            )
            for _, account in identified
        ]
        return cls(statements, accounts, matches, replace(parse_options, confirm=confirm))

    def with_saved_proxies(self, saved_mappings: SavedImportMappings) -> MatchedImport:
        """Return a copy that keeps the funds that an earlier import kept as unlisted."""
        return self._with_default_proxies(
            {
                security: proxy
                for security, statement in self.sources.items()
                if (proxy := saved_mappings.get_proxy(security, statement.account)) is not None
                and self.matches[security].reason != ImportCode.BY_PREVIOUS_IMPORT()
            }
        )

    def _with_default_proxies(self, proxies: Mapping[Security, str]) -> MatchedImport:
        """Return a copy with `proxies` for the securities that have no answer from the user."""
        options = self.parse_options
        answers = casefold_keys(options.tickers | options.proxies)
        defaults = {
            security.key: proxy
            for security, proxy in proxies.items()
            if find_override(answers, security) is None
        }
        if not defaults:
            return self
        return replace(self, parse_options=replace(options, proxies=defaults | options.proxies))

    def with_previous(self, previous: Portfolio) -> MatchedImport:
        """Return a copy that updates `previous`, and keeps the tickers that it settled on."""
        matches = dict(self.matches)
        proxies = {}
        accounts = {account.name: account for account in previous.account_records}
        user_reasons = ImportCode.BY_USER(), ImportCode.EXCLUDED_BY_USER()
        for position in previous.all_positions:
            security = position.security
            if not (security and security in matches) or matches[security].reason in user_reasons:
                continue
            if not self._may_be_same_security(security, accounts.get(position.account)):
                continue
            if position.ticker and position.ticker != matches[security].ticker:
                matches[security] = TickerMatch(position.ticker, ImportCode.BY_PREVIOUS_IMPORT())
            elif not (position.ticker or position.is_closed):
                proxies[security] = position.proxy
        return replace(self, matches=matches, previous=previous)._with_default_proxies(proxies)

    def _may_be_same_security(self, security: Security, known: Account | None) -> bool:
        """Return False for a bare symbol of another broker, which may be another market's."""
        if not known or security != Security(security.symbol):
            return True
        imported = self.accounts[self.statements.index(self.sources[security])]
        return known.has_layout_of(imported) or bool(compare_numbers(known, imported))

    @cached_property
    def sources(self) -> dict[Security, Statement]:
        """The first statement that lists each of `matches`."""
        return find_sources(self.statements)

    def get_fingerprint(self, security: Security) -> AccountFingerprint:
        """Return the fingerprint under which answers about `security` are saved."""
        return self.sources[security].account

    @cached_property
    def unlisted_candidates(self) -> set[Security]:
        """The securities that are taken to be unlisted funds unless they have a match."""
        return find_unlisted_candidates(self.statements)

    @cached_property
    def proxies(self) -> dict[Security, str]:
        """The funds that keep their stated value, with the proxy of each or "" if it has none."""
        holdings = (holding for statement in self.statements for holding in statement.holdings)
        stated = {item.security: item.proxy for item in holdings if item.proxy is not None}
        overrides = casefold_keys(self.parse_options.proxies)
        proxies = {}
        for security, match in self.matches.items():
            proxy = find_override(overrides, security)
            proxy = stated.get(security) if proxy is None else proxy
            if proxy is not None:
                proxies[security] = make_user_match(security, proxy).ticker
            elif match.is_unresolved and security in self.unlisted_candidates:
                proxies[security] = ""
            elif match.ticker and match.is_user_choice and self._is_other_fund(security):
                proxies[security] = match.ticker
        return proxies

    def _is_other_fund(self, security: Security) -> bool:
        """Return whether the user's ticker is a similar fund with another price per share."""
        statement = self.sources[security]
        if security.symbol or ISIN_PATTERN.fullmatch(security.code) or statement.date_range:
            return False
        match = self.matches[security]
        row = self._holdings[security][0].position_row
        if not (row.quantity > 0 and (row.value > 0 or row.price > 0)):
            return False
        has_matching_price = self.validations.get(
            (security, match.ticker), PriceValidation()
        ).is_match
        is_in_plan = self.accounts[self.statements.index(statement)].is_restricted
        is_in_plan &= not US_MUTUAL_FUND_PATTERN.fullmatch(match.ticker)
        is_unlisted = is_in_plan or security in self.unlisted_candidates
        if has_matching_price is None:
            return is_unlisted
        return not has_matching_price and (
            is_unlisted or match.ticker in self.parse_options.confirm
        )

    @cached_property
    def templates(self) -> dict[Security, Position]:
        """A position without a size for each security that the user has not excluded."""
        return build_templates(
            self.statements, self.matches, self.proxies, self.parse_options.confirm
        )

    @cached_property
    def converted(self) -> list[ConvertedStatement]:
        """Each statement as an update of its account."""
        options = _normalize_currency_options(self.parse_options)
        pairs = zip(self.statements, self.accounts, strict=True)
        return [convert_statement(*pair, self.templates, options) for pair in pairs]

    @cached_property
    def update(self) -> PortfolioUpdate:
        """The accounts after the import, which are provisional while there is a question."""
        updates = [converted.update for converted in self.converted]
        previous = self.previous or Portfolio()
        return update_portfolio(previous, updates, self.parse_options, date.today())

    @cached_property
    def portfolio(self) -> Portfolio:
        """The portfolio of `update`, with the market's splits, short sales and transfers."""
        portfolio = self.update.portfolio
        positions = list(map(self._apply_market_splits, portfolio.all_positions))
        has_missing_holdings = any(
            holding.exclusion_reason == ImportCode.NO_TRADES()
            for statement in self.statements
            for holding in statement.holdings
        )
        if self.parse_options.short_sales or not (
            self.parse_options.partial or has_missing_holdings
        ):
            positions = with_short_sales(positions, self.parse_options.short_sales)
        positions = with_transferred_lots(positions, portfolio.account_records)
        return portfolio.with_all_positions(positions)

    def _apply_market_splits(self, position: Position) -> Position:
        validation = self.validations.get((position.account, position.ticker))
        if not (validation and position.ledger and position.has_records):
            return position
        market_splits = self.market_splits.get(position.ticker, position.ledger.splits)
        position = replace(position, ledger=replace(position.ledger, splits=market_splits))
        selection = select_splits(position, market_splits, validation.unapplied_splits)
        return position.with_splits(selection.applied)

    def get_ledger(self, security: Security) -> Ledger | None:
        """Return the prices that validate `security`, from all files if its ticker is its own."""
        positions = self.get_positions(security)
        if positions and not self.proxies.get(security) and self._key_counts[positions[0].key] == 1:
            return max(
                (position.ledger for position in positions if position.ledger),
                key=lambda ledger: (len(ledger.packed_entries), ledger.price),
                default=None,
            )
        ledger = next((h.ledger for h in self._holdings[security] if h.ledger), None)
        return ledger and replace(
            ledger, currency=ledger.currency or self.sources[security].currency
        )

    @cached_property
    def _holdings(self) -> dict[Security | None, list[StatementHolding]]:
        holdings = defaultdict(list)
        for statement in self.statements:
            for holding in statement.holdings:
                holdings[holding.security].append(holding)
        return holdings

    @cached_property
    def _key_counts(self) -> Counter[str]:
        return Counter(template.key for template in self.templates.values())

    def get_positions(self, security: Security) -> list[Position]:
        """Return the open and closed positions of `security` in `portfolio`."""
        template = self.templates.get(security)
        return self._positions_by_key.get(template.key, []) if template else []

    @cached_property
    def _positions_by_key(self) -> dict[str, list[Position]]:
        positions = defaultdict(list)
        for position in self.portfolio.all_positions:
            positions[position.key].append(position)
        return positions

    def is_held(self, security: Security) -> bool:
        """Return False if transactions leave no shares of `security`."""
        positions = self.get_positions(security)
        return not positions or not all(position.is_closed for position in positions)

    @cached_property
    def unresolved_securities(self) -> list[Security]:
        """Held securities whose ticker the user must supply."""
        return [
            security
            for security, match in self.matches.items()
            if match.is_unresolved and security not in self.proxies and self.is_held(security)
        ]

    @cached_property
    def oversold_positions(self) -> list[Position]:
        """The stocks and funds whose histories sell or split shares that they never acquire."""
        return [
            position
            for position in self.portfolio.all_positions
            if position.asset_class is AssetClass.STOCK and position.records.oversold_shares
        ]

    @cached_property
    def unacknowledged_oversold(self) -> list[Position]:
        """The `oversold_positions` that neither the user nor an earlier import accounts for."""
        # Shares that the user typed account for sales too.
        accepted_shares = {
            position.identity: position.records.oversold_shares
            + sum(max(edit.share_change, 0) for edit in position.edits)
            + (0 if position.has_records else position.shares or 0)
            for position in (self.previous.all_positions if self.previous else ())
        }
        return [
            position
            for position in ([] if self.parse_options.partial else self.oversold_positions)
            if position.records.oversold_shares > accepted_shares.get(position.identity, 0)
        ]


def _normalize_currency_options(parse_options: ParseOptions) -> ParseOptions:
    values_in = parse_options.values_in
    cash_in = parse_options.cash_in
    if cash_in:
        cash_in = parse_currency_code(cash_in)
    if values_in:
        is_local = values_in.lower() == LOCAL_CURRENCY
        values_in = LOCAL_CURRENCY if is_local else parse_currency_code(values_in)
    return ParseOptions(values_in=values_in, cash_in=cash_in)
