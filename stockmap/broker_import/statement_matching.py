"""Matching of the securities in an import's statements, with the user's answers applied."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from stockmap.broker_import.account_identity import mask_long_numbers
from stockmap.broker_import.home_market import resolve_stated_exchange
from stockmap.broker_import.matching import TickerMatch, make_user_match, match_security
from stockmap.broker_import.saved_mappings import SavedImportMappings, make_security_key
from stockmap.broker_import.statement import Statement
from stockmap.catalog.security_index import SecurityIndex
from stockmap.model.asset_class import AssetClass
from stockmap.model.exchanges import find_exchange, infer_exchange
from stockmap.model.instruments import ISIN_PATTERN, Security, resolve_instrument
from stockmap.model.messages.import_codes import ImportCode
from stockmap.model.position import Position
from stockmap.tabular import size_limits
from stockmap.tabular.parse_options import ParseOptions
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr


def match_statements(
    statements: Sequence[Statement],
    parse_options: ParseOptions,
    security_index: SecurityIndex,
    saved_mappings: SavedImportMappings,
    exchanges: Sequence[str | None],
) -> tuple[list[Statement], dict[Security, TickerMatch]]:
    """Return the statements, and the match of each of their stocks and funds.

    `exchanges` has the user's exchange for the bare symbols of each file. If a symbol means another
    stock in a later file than in an earlier one, the later statement gets it with its exchange.
    """
    sources = find_sources(statements)
    size_limits.TICKER_LIMIT.check(len(sources), statements[0].name if statements else "")
    suffixes = list(map(_parse_exchange_suffix, exchanges))
    overrides = casefold_keys(parse_options.tickers)

    def match_in_market(security: Security, statement: Statement) -> TickerMatch:
        suffix = suffixes[statement.file_index]
        return match_security(security, statement.home_market, security_index, suffix)

    def resolve_match(security: Security, statement: Statement) -> TickerMatch:
        match = match_in_market(security, statement)
        if (ticker := find_override(overrides, security, match.ticker)) is not None:
            return make_user_match(security, ticker)
        if match.is_user_choice:
            return match
        saved_ticker = saved_mappings.get_chosen_ticker(security, statement.account)
        if saved_ticker is not None:
            return make_user_match(security, saved_ticker, is_saved=True)
        # The open listing and the user's exchange take precedence over a saved Yahoo result.
        if not security_index.find_by_code(security):
            lookup_key = make_security_key(security, statement.account, include_exchange=True)
            if lookup_result := saved_mappings.lookup_results.get(lookup_key):
                ticker, name = lookup_result
                return TickerMatch(ticker, ImportCode.BY_YAHOO(), name)
        return match

    def qualify_symbol(security: Security | None, statement: Statement) -> Security | None:
        source = sources.get(security) if security else None
        if not (security and source) or security.code or security.exchange:
            return security
        if source.account_text.header == statement.account_text.header:
            return security
        ticker, first_ticker = (match_in_market(security, s).ticker for s in (statement, source))
        codes = resolve_instrument(ticker).exchange.codes if ticker != first_ticker else ()
        return replace(security, exchange=codes[0]) if ticker and codes else security

    qualified = [
        replace(
            statement,
            holdings=tuple(
                holding
                if (security := qualify_symbol(holding.security, statement)) is holding.security
                else replace(holding, security=security)
                for holding in statement.holdings
            ),
        )
        for statement in statements
    ]
    matches = {key: resolve_match(key, source) for key, source in find_sources(qualified).items()}
    return qualified, matches


def find_sources(statements: Sequence[Statement]) -> dict[Security, Statement]:
    """Return the first statement that lists each stock or fund."""
    sources: dict[Security, Statement] = {}
    for statement in statements:
        for holding in statement.holdings:
            if holding.security and holding.asset_class is AssetClass.STOCK:
                sources.setdefault(holding.security, statement)
    return sources


def find_unlisted_candidates(statements: Sequence[Statement]) -> set[Security]:
    """Return the securities without a symbol, an ISIN or an exchange, unlike others in their file.

    The broker has no ticker for them, so they are funds of a pension plan or comments. A bare name
    counts only if it is in the minority.
    """
    securities_by_file: dict[int, set[Security]] = defaultdict(set)
    for statement in statements:
        securities_by_file[statement.file_index].update(find_sources([statement]))
    candidates: set[Security] = set()
    for listed in securities_by_file.values():
        anonymous = [
            s
            for s in listed
            if not (s.symbol or ISIN_PATTERN.fullmatch(s.code) or resolve_stated_exchange(s))
        ]
        has_symbols = any(security.symbol for security in listed)
        is_minority = 2 * len(anonymous) < len(listed)
        candidates.update(s for s in anonymous if is_minority or (s.code and has_symbols))
    return candidates


def build_templates(
    statements: Sequence[Statement],
    matches: Mapping[Security, TickerMatch],
    proxies: Mapping[Security, str],
    confirmed_tickers: Collection[str],
) -> dict[Security, Position]:
    """Return a position without a size for each security that the user has not excluded."""
    templates = {}
    first_by_code: dict[str, Security] = {}
    code_by_label: dict[str, str] = {}
    for holding in (holding for statement in statements for holding in statement.holdings):
        if not (security := holding.security) or security in templates:
            continue
        match = matches.get(security)
        if match and match.ticker and security not in proxies:
            is_confirmed = match.ticker in confirmed_tickers
            templates[security] = Position(
                match.ticker, security=security, is_ticker_confirmed=is_confirmed
            )
        elif not match or match.is_unresolved or security in proxies:
            # Its label is its key. Files may name one security differently, and two bonds may have
            # the same name.
            code = security.code or security.symbol or security.label
            labelled = security
            if code_by_label.setdefault(security.label, code) != code:
                labelled = replace(security, name=f"{security.label} ({code})")
            templates[security] = Position(
                security=first_by_code.setdefault(code, labelled),
                asset_class=holding.asset_class,
                proxy=proxies.get(security, ""),
            )
    return templates


def casefold_keys(tickers: Mapping[str, str]) -> dict[str, str]:
    """Fold the keys' case. Each also gets a variant without account numbers, as names have none."""
    return {
        variant.casefold(): ticker
        for key, ticker in tickers.items()
        for variant in (mask_long_numbers(key), key)
    }


def find_override(overrides: Mapping[str, str], security: Security, *keys: str) -> str | None:
    """Return the user's ticker for `security`, which `keys` may also name, or None."""
    all_keys = (security.key, *security.lookup_keys, *keys) if overrides else ()
    return next(
        (overrides[key.casefold()] for key in all_keys if key.casefold() in overrides), None
    )


def _parse_exchange_suffix(exchange: str | None) -> str | None:
    if exchange is None:
        return None
    resolved_exchange = find_exchange(exchange.lstrip(".")) or infer_exchange(exchange)
    if not resolved_exchange:
        raise InputError(
            tr(
                "Unknown exchange '{exchange}'. Name one such as US, LSE or XETRA.",
                exchange=exchange,
            )
        )
    return resolved_exchange.suffix
