"""The offline import pipeline: parse files, match tickers and validate against loaded prices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from stockmap.accounts.account_matching import is_recognised
from stockmap.accounts.portfolio_update import split_into_accounts
from stockmap.broker_import.import_result import build_portfolio
from stockmap.broker_import.matched_import import MatchedImport
from stockmap.broker_import.matching import TickerMatch, make_user_match, select_preferred_listing
from stockmap.broker_import.saved_mappings import SavedImportMappings
from stockmap.broker_import.statement_loader import ParsedFiles, parse_holdings_files
from stockmap.catalog.security_index import ListedSecurity, SecurityIndex, load_index_members
from stockmap.model.instruments import Security, are_names_similar
from stockmap.model.ledger import Ledger
from stockmap.model.messages.import_codes import ImportCode
from stockmap.model.messages.message import Message
from stockmap.model.portfolio import Portfolio
from stockmap.model.symbols import has_exchange_qualifier
from stockmap.model.universe import Universe
from stockmap.portfolio.price_validation import (
    PriceValidation,
    validate_all_prices,
    validate_prices,
)
from stockmap.price_import.security_metadata import read_listing
from stockmap.storage.document import Document
from stockmap.tabular.input_files import InputFile
from stockmap.tabular.parse_options import ParseOptions
from stockmap.utils.errors import InputError
from stockmap.utils.formatting import join_truncated
from stockmap.utils.translation import tr


@dataclass(frozen=True, eq=False)
class ImportContext:
    """The data of the open document, which an import can use without a network request."""

    universe: Universe | None = None
    security_index: SecurityIndex = field(default_factory=SecurityIndex)
    portfolios: Sequence[Portfolio] = ()


def build_import_context(document: Document) -> ImportContext:
    """Build the import context of `document`, excluding sample prices and the example portfolio."""
    # The sample's prices are too old to validate against.
    universe = None if document.source.is_sample else document.universe
    listing: pd.DataFrame | None
    if universe:
        listing = universe.listing
    else:
        path = document.source.listing_path
        listing = read_listing(path) if path else None
    portfolios = document.portfolios.without_example().items
    return ImportContext(universe, SecurityIndex.from_listing(listing), portfolios)


@dataclass(frozen=True, eq=False)
class PendingImport:
    """The immutable state of an import that has not been applied to a document."""

    parsed_files: ParsedFiles
    matched: MatchedImport  # Has no statements if parsing failed.
    context: ImportContext
    uses_saved_mappings: bool = False  # Some overrides come from an earlier import.
    unlisted_tickers: frozenset[str] = frozenset()  # Tickers without prices on Yahoo.
    completed_lookups: frozenset[Security | str] = frozenset()  # Securities and tickers.
    lookup_error: Message | None = None  # The reason that the online lookup failed.
    approved_names: frozenset[str] = frozenset()  # The free texts that may be sent to Yahoo.

    @property
    def previous_portfolio(self) -> Portfolio | None:
        """The open portfolio that has one of the imported accounts, if any."""
        if not self.context.portfolios:
            return None
        updates = [converted.update for converted in self.matched.converted]
        return next(
            (
                portfolio
                for portfolio in self.context.portfolios
                for state in split_into_accounts(portfolio).values()
                if state.account.name in self.matched.parse_options.accounts.values()
                or any(is_recognised(state, update) for update in updates)
            ),
            None,
        )

    @property
    def portfolio_to_update(self) -> Portfolio | None:
        """The portfolio that the result of this import replaces, if any."""
        return self.matched.previous

    @cached_property
    def result(self) -> Portfolio | InputError:
        """The imported portfolio, or the first error that the user must resolve."""
        try:
            return self.parsed_files.error or build_portfolio(
                self.matched, self.parsed_files.reconciliations
            )
        except InputError as error:
            return error.with_traceback(None)

    def get_validation(self, security: Security) -> PriceValidation | None:
        """Return the comparison of the prices of `security` with those of its match, if made."""
        return self.matched.validations.get((security, self.matched.matches[security].ticker))

    @cached_property
    def match_warnings(self) -> dict[Security, Message]:
        """The warning for each unconfirmed match that has a price mismatch or no prices."""
        matched = self.matched
        warnings = {}
        for security, match in matched.matches.items():
            ticker = match.ticker
            validation = self.get_validation(security)
            if ticker in matched.parse_options.confirm or security in matched.proxies:
                continue
            if validation and validation.is_match is False:
                warnings[security] = validation.build_mismatch_message(ticker)
            elif ticker in self.unlisted_tickers and not validation:
                warnings[security] = ImportCode.NOT_ON_YAHOO(ticker=ticker)
        return {security: text for security, text in warnings.items() if matched.is_held(security)}

    def has_explicit_ticker(self, security: Security) -> bool:
        """Return whether the user or the file specified the ticker, which is then kept."""
        match = self.matched.matches[security]
        return not match.is_unresolved and (
            match.is_user_choice or has_exchange_qualifier(security.symbol)
        )

    def find_alternative_listings(self, security: Security) -> list[ListedSecurity]:
        """Return the locally known candidates for `security`, other than its current match."""
        match = self.matched.matches[security]
        indexes = (self.context.security_index, load_index_members())
        symbol_matches = [
            listed for index in indexes for listed in index.find_by_symbol(security.symbol)
        ]
        return [
            listed
            for listed in (*match.candidates, *symbol_matches)
            if listed.ticker != match.ticker
        ]

    def with_match(self, security: Security, match: TickerMatch) -> PendingImport:
        """Return a copy in which `security` has the given match."""
        matches = {**self.matched.matches, security: match}
        return replace(self, matched=replace(self.matched, matches=matches))

    def with_user_ticker(self, security: Security, ticker: str | None) -> PendingImport:
        """Return a copy with the user's `ticker` for `security`.

        An empty string excludes the security, and None confirms its current ticker.
        """
        pending_import = self
        parse_options = self.matched.parse_options
        previous_match = self.matched.matches[security]
        if ticker is None:
            parse_options = replace(
                parse_options, confirm=(*parse_options.confirm, previous_match.ticker)
            )
        else:
            parse_options = replace(
                parse_options,
                tickers=parse_options.tickers | {security.key: ticker},
                proxies=_without_security(parse_options.proxies, security),
            )
            match = replace(make_user_match(security, ticker), candidates=previous_match.candidates)
            pending_import = self.with_match(security, match)
        pending_import = replace(
            pending_import, matched=replace(pending_import.matched, parse_options=parse_options)
        )
        if self.context.universe and ticker:
            return pending_import.validate_prices(self.context.universe)
        return pending_import

    def with_proxy(self, security: Security, proxy: str) -> PendingImport:
        """Return a copy that keeps `security` as an unlisted fund, with `proxy` unless it is ""."""
        options = self.matched.parse_options
        return self.with_options(
            tickers=_without_security(options.tickers, security),
            proxies=options.proxies | {security.key: proxy},
        )

    def with_options(self, **changes: Any) -> PendingImport:
        """Return a copy with `changes` to options that affect neither parsing nor matching."""
        parse_options = replace(self.matched.parse_options, **changes)
        return replace(self, matched=replace(self.matched, parse_options=parse_options))

    def validate_prices(self, universe: Universe) -> PendingImport:
        """Return a copy with validations and splits for the matches found in `universe`."""
        matched = self.matched
        subjects: dict[tuple[Security | str, str], tuple[Security | None, Ledger | None]] = {
            (position.account, position.ticker): (position.security, position.ledger)
            for position in matched.portfolio.all_positions
        }
        tickers = {ticker for _, ticker in subjects} | {m.ticker for m in matched.matches.values()}
        resolved_tickers = universe.resolve_tickers(tickers - {""})
        subjects |= {
            (security, match.ticker): (security, matched.get_ledger(security))
            for security, match in matched.matches.items()
            if match.ticker in resolved_tickers
        }
        inputs = {
            key: (resolved_tickers[key[1]], security, ledger)
            for key, (security, ledger) in subjects.items()
            if key[1] in resolved_tickers and security and ledger
        }
        distinct_inputs = list(dict.fromkeys(inputs.values()))
        results = dict(
            zip(distinct_inputs, validate_all_prices(distinct_inputs, universe, ()), strict=True)
        )
        splits = {
            ticker: universe.history.splits[universe_ticker]
            for ticker, universe_ticker in resolved_tickers.items()
            if universe.history.splits.get(universe_ticker)
        }
        validations = {key: results[holding] for key, holding in inputs.items()}
        matched = replace(
            matched,
            market_splits={**matched.market_splits, **splits},
            validations={**matched.validations, **validations},
        )
        return replace(self, matched=matched)

    def match_by_price(
        self, security: Security, candidates: Sequence[ListedSecurity], universe: Universe
    ) -> PendingImport:
        """Match `security` to the candidate that has its symbol or code and matches its prices.

        Returns `self` unless exactly one company qualifies.
        """
        if not (ledger := self.matched.get_ledger(security)):
            return self
        candidate_index = SecurityIndex(candidates)
        related = {
            listed.ticker: listed
            for listed in candidate_index.find_by_code(security)
            + candidate_index.find_by_symbol(security.symbol)
        }
        resolved_tickers = universe.resolve_tickers(related)
        validations = {
            ticker: validate_prices(universe_ticker, security, ledger, universe, ())
            for ticker, universe_ticker in resolved_tickers.items()
        }
        price_matches = [
            replace(related[ticker], name=validation.listing_name or related[ticker].name)
            for ticker, validation in validations.items()
            if validation.is_match
        ]
        # While some candidates are unvalidated, a price match may be a coincidence.
        unvalidated_tickers = related.keys() - resolved_tickers.keys() - self.unlisted_tickers
        if not price_matches or (
            unvalidated_tickers and self.matched.matches[security].is_unresolved
        ):
            return self
        if not all(
            are_names_similar(price_matches[0].name, other.name) for other in price_matches[1:]
        ):
            return self
        # Two listings on one exchange are different share classes.
        has_distinct_exchanges = len({listed.exchange for listed in price_matches}) == len(
            price_matches
        )
        preferred = select_preferred_listing(security, price_matches) or (
            price_matches[0] if has_distinct_exchanges else None
        )
        if not preferred:
            return self
        return self.with_match(
            security, TickerMatch(preferred.ticker, ImportCode.BY_PRICE(), preferred.name)
        ).validate_prices(universe)


def start_import(
    files: Sequence[InputFile],
    parse_options: ParseOptions,
    context: ImportContext,
    previous: Portfolio | None = None,
    file_options: Mapping[int, ParseOptions] | None = None,
) -> PendingImport:
    """Parse, match and validate `files` without making a network request.

    Args:
        files: Statements of positions and histories of any accounts, or a ticker list.
        parse_options: The user's answers.
        context: The open document's data.
        previous: The portfolio to update. The default is the one in `context` that has one of the
            files' accounts, unless `parse_options.as_new` is set.
        file_options: Layout options by file index, which replace all others for that file.

    Raises:
        InputError: If an answer in `parse_options` is invalid.
    """
    parse_options = replace(
        parse_options, accounts=_key_by_file_name(parse_options.accounts, files)
    )
    saved_mappings = SavedImportMappings.load(parse_options)
    parsed_files = parse_holdings_files(files, parse_options, saved_mappings, file_options or {})
    matched = MatchedImport.from_statements(
        parsed_files.statements,
        parse_options,
        context.security_index,
        saved_mappings,
        [reading.parse_options.exchange for reading in parsed_files.readings],
    )
    saved_reasons = ImportCode.BY_SAVED_MAPPING(), ImportCode.PREVIOUSLY_EXCLUDED()
    uses_saved_mappings = (
        matched.parse_options.confirm != parse_options.confirm
        or any(match.reason in saved_reasons for match in matched.matches.values())
        or any(reading.uses_saved_options for reading in parsed_files.readings)
    )
    if not (previous or parse_options.as_new):
        previous = PendingImport(parsed_files, matched, context).previous_portfolio
    if previous:
        matched = matched.with_previous(previous)
    else:
        uses_saved_mappings |= any(map(saved_mappings.get_tax_status, matched.accounts))
    final_matched = matched.with_saved_proxies(saved_mappings)
    uses_saved_mappings |= final_matched is not matched
    pending_import = PendingImport(parsed_files, final_matched, context, uses_saved_mappings)
    if universe := context.universe:
        pending_import = pending_import.validate_prices(universe)
        for security in [
            *pending_import.matched.unresolved_securities,
            *pending_import.match_warnings,
        ]:
            if not pending_import.has_explicit_ticker(security):
                pending_import = pending_import.match_by_price(
                    security, pending_import.find_alternative_listings(security), universe
                )
    return pending_import


def _key_by_file_name(accounts: Mapping[str, str], files: Sequence[InputFile]) -> dict[str, str]:
    """Return `accounts` with each key, which may be a path, replaced by the name of its file."""
    by_file_name: dict[str, str] = {}
    for key, account_name in accounts.items():
        path = Path(key)
        names = [file.name for file in files if str(key) == file.name] or [
            file.name for file in files if file.path.name == path.name
        ]
        if not names:
            file_names = join_truncated([file.name for file in files])
            raise InputError(
                tr(
                    "There is no file '{key}' among {file_names}.",
                    key=str(key),
                    file_names=file_names,
                )
            )
        by_file_name |= dict.fromkeys(names, account_name)
    return by_file_name


def _without_security(answers: Mapping[str, str], security: Security) -> dict[str, str]:
    """Return `answers` without those whose key refers to `security`."""
    keys = {key.casefold() for key in (security.key, *security.lookup_keys)}
    return {key: answer for key, answer in answers.items() if key.casefold() not in keys}
