"""Yahoo lookups for the securities and splits that an offline import leaves unresolved.

Only codes, symbols and the names in `PendingImport.approved_names` are sent.
"""

from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from stockmap.broker_import.account_identity import mask_long_numbers
from stockmap.broker_import.listing_search import build_search_queries, find_listings
from stockmap.broker_import.matching import TickerMatch
from stockmap.broker_import.pipeline import ImportContext, PendingImport, start_import
from stockmap.broker_import.saved_answers import save_answers
from stockmap.broker_import.saved_mappings import save_lookup_result
from stockmap.market_data.download import download_prices
from stockmap.market_data.download_result import DownloadResult
from stockmap.market_data.errors import SymbolError, YahooError
from stockmap.market_data.yahoo.client import RequestGenerator, YahooClient
from stockmap.model.instruments import (
    Security,
    normalize_company_name,
)
from stockmap.model.ledger import Ledger
from stockmap.model.messages.download_codes import DownloadCode
from stockmap.model.messages.import_codes import ImportCode
from stockmap.model.messages.message import Message
from stockmap.model.messages.review_codes import ReviewCode
from stockmap.model.portfolio import Portfolio
from stockmap.model.progress import JobContext, Progress
from stockmap.model.universe import Universe, build_universe
from stockmap.tabular.input_files import InputFile
from stockmap.tabular.parse_options import ParseOptions
from stockmap.utils.errors import InputError
from stockmap.utils.formatting import join_sentences
from stockmap.utils.translation import tr

_MAX_ALTERNATIVE_LISTINGS = 8  # Maximum price downloads per security.
# A larger price ratio between consecutive trades suggests a split.
_MIN_SPLIT_PRICE_RATIO = 1.4
_NO_PRICE_MESSAGE_CODES = {
    reason.code
    for reason in (
        DownloadCode.UNKNOWN_SYMBOL,
        DownloadCode.SYMBOL_RENAMED,
        DownloadCode.EMPTY_HISTORY,
        DownloadCode.HISTORY_REJECTED,
    )
}


def run_online_lookup(
    pending_import: PendingImport, job_context: JobContext, validate_all: bool
) -> Iterator[Progress | PendingImport]:
    """Yield progress, and the updated import after each response from Yahoo.

    If `validate_all` is true, a second pass validates the prices of all holdings. A failed
    search ends the iteration with an import that has `lookup_error` set.
    """
    client = YahooClient(job_context.offline, job_context.cancel_event)
    client.retry_on_rate_limit = False
    for include_all in (False, True) if validate_all else (False,):
        if tickers := _select_tickers_to_fetch(pending_import, include_all):
            pending_import, prices = yield from _fetch_validation_prices(
                pending_import, tickers, job_context
            )
            pending_import = replace(
                pending_import.validate_prices(prices),
                completed_lookups=pending_import.completed_lookups | {*tickers},
            )
            yield pending_import
        securities = find_securities_to_look_up(pending_import)
        queries = dict.fromkeys(
            query for security in securities for query in _list_queries(pending_import, security)
        )
        if queries and not job_context.offline:
            job_context.on_message(ReviewCode.SEARCHING_YAHOO(queries=queries))
        for completed_count, security in enumerate(securities):
            yield Progress(
                tr(
                    "Looking up {number:,} of {total:,}",
                    number=completed_count + 1,
                    total=len(securities),
                ),
                completed_count,
                len(securities),
            )
            try:
                with suppress(SymbolError):
                    pending_import = yield from _look_up_security(
                        pending_import, security, client, job_context
                    )
            except YahooError as error:
                yield replace(pending_import, lookup_error=error.reason)
                return
            pending_import = replace(
                pending_import, completed_lookups=pending_import.completed_lookups | {security}
            )
            yield pending_import


def find_securities_to_look_up(pending_import: PendingImport) -> list[Security]:
    """Return the unresolved or suspect securities that have not been looked up."""
    return [
        security
        for security in _find_uncertain_securities(pending_import)
        if security not in pending_import.completed_lookups
    ]


def _find_uncertain_securities(pending_import: PendingImport) -> list[Security]:
    matched = pending_import.matched
    relevant_securities = {
        *filter(matched.is_held, matched.matches),
        *_find_possible_splits(pending_import),
    }
    proxy_keys = set(map(str.casefold, matched.parse_options.proxies))
    unresolved = (
        security
        for security, match in matched.matches.items()
        if match.is_unresolved and security in relevant_securities
        if proxy_keys.isdisjoint(map(str.casefold, (security.key, *security.lookup_keys)))
    )
    candidates = dict.fromkeys([*unresolved, *pending_import.match_warnings])
    return [security for security in candidates if not pending_import.has_explicit_ticker(security)]


def find_names_to_search(pending_import: PendingImport, include_warnings: bool) -> list[str]:
    """Return the unapproved free texts of the securities that identifiers have not resolved.

    The names of unlisted funds are left out, because they are imported without a ticker. Matches
    that have a warning count only if `include_warnings` is true.
    """
    matched = pending_import.matched
    names = dict.fromkeys(
        name
        for security in _find_uncertain_securities(pending_import)
        if security not in matched.proxies
        and (include_warnings or matched.matches[security].is_unresolved)
        for name in build_search_queries(security).free_texts
    )
    return [name for name in names if name not in pending_import.approved_names]


def approve_names(pending_import: PendingImport, names: Collection[str]) -> PendingImport:
    """Return a copy whose next lookup sends the free texts `names` to Yahoo's search."""
    repeated_lookups = {
        security
        for security in pending_import.matched.matches
        if not set(build_search_queries(security).free_texts).isdisjoint(names)
    }
    return replace(
        pending_import,
        approved_names=pending_import.approved_names.union(names),
        completed_lookups=pending_import.completed_lookups - repeated_lookups,
    )


def _allows_name_search(pending_import: PendingImport, security: Security) -> bool:
    return pending_import.approved_names.issuperset(build_search_queries(security).free_texts)


def _list_queries(pending_import: PendingImport, security: Security) -> tuple[str, ...]:
    """Return the texts from the file that the lookup of `security` may send."""
    identifiers, free_texts = build_search_queries(security)
    return (
        identifiers + free_texts if _allows_name_search(pending_import, security) else identifiers
    )


def needs_split_lookup(pending_import: PendingImport) -> bool:
    """Return whether Yahoo's split data may show that a sold security is still held."""
    tickers = (
        pending_import.matched.matches[security].ticker
        for security in _find_possible_splits(pending_import)
    )
    return not {*tickers}.isdisjoint(_select_tickers_to_fetch(pending_import, False))


def import_portfolio(
    files: Sequence[InputFile],
    parse_options: ParseOptions,
    context: ImportContext,
    job_context: JobContext,
    validate_all: bool,
    previous: Portfolio | None = None,
) -> Portfolio:
    """Run the whole import non-interactively, including online lookups, and save its mappings.

    A name is searched only if the import cannot be completed without its ticker.

    Raises:
        InputError: If a problem remains that the user must resolve.
    """
    pending_import = start_import(files, parse_options, context, previous=previous)
    pending_import = _complete_lookup(pending_import, job_context, validate_all)
    names = find_names_to_search(pending_import, include_warnings=False)
    if names and not pending_import.lookup_error:
        pending_import = approve_names(pending_import, names)
        pending_import = _complete_lookup(pending_import, job_context, validate_all)
    result = pending_import.result
    if isinstance(result, InputError):
        result.args = (join_sentences([str(result), str(pending_import.lookup_error or "")]),)
        raise result
    save_answers(pending_import, result)
    for warning in _iter_import_warnings(pending_import):
        job_context.on_message(warning)
    return result


def _complete_lookup(
    pending_import: PendingImport, job_context: JobContext, validate_all: bool
) -> PendingImport:
    for step in run_online_lookup(pending_import, job_context, validate_all):
        if isinstance(step, Progress):
            job_context.on_progress(step)
        else:
            pending_import = step
    return pending_import


def _iter_import_warnings(pending_import: PendingImport) -> Iterator[Message]:
    """Yield the messages that the review dialog would show."""
    matches = pending_import.matched.matches
    parse_options = pending_import.matched.parse_options
    if pending_import.portfolio_to_update:
        yield ImportCode.UPDATES_PORTFOLIO(name=pending_import.portfolio_to_update.name)
    if pending_import.uses_saved_mappings:
        yield ImportCode.SAVED_MAPPINGS_APPLIED()
    known_keys = {
        name.casefold()
        for security, match in matches.items()
        for name in (security.key, *security.lookup_keys, match.ticker)
    }
    # An override keyed by a file name applies to a price file.
    override_keys = [name for name in parse_options.tickers if not Path(name).suffix[1:].islower()]
    unused_keys = [
        name
        for name in (*override_keys, *parse_options.confirm, *parse_options.proxies)
        if known_keys.isdisjoint([name.casefold(), mask_long_numbers(name).casefold()])
    ]
    if unused_keys:
        yield ImportCode.UNUSED_OVERRIDES(names=unused_keys)


def _select_tickers_to_fetch(pending_import: PendingImport, include_all: bool) -> list[str]:
    """Return tickers with possible splits or user overrides, or all verifiable if `include_all`."""
    matched = pending_import.matched
    universe = pending_import.context.universe
    verifiable = (
        security
        for security, match in matched.matches.items()
        if security.code or match.ticker != security.symbol or matched.get_ledger(security)
    )
    held_securities = filter(matched.is_held, verifiable) if include_all else ()
    # Tickers that the user entered in the review dialog.
    overridden = (
        security for security in matched.matches if security.key in matched.parse_options.tickers
    )
    overridden = (
        security
        for security in overridden
        if not (universe and universe.resolve_tickers([matched.matches[security].ticker]))
    )
    tickers = dict.fromkeys(
        matched.matches[security].ticker
        for security in (*_find_possible_splits(pending_import), *overridden, *held_securities)
    )
    skipped_tickers = {
        "",
        *pending_import.completed_lookups,
        *(universe.history.splits if universe else ()),
    }
    return [ticker for ticker in tickers if ticker not in skipped_tickers]


def _find_possible_splits(pending_import: PendingImport) -> list[Security]:
    """Return securities that are oversold, or were sold out after a split-like price drop."""
    matched = pending_import.matched

    def has_price_drop(security: Security) -> bool:
        prices = (matched.get_ledger(security) or Ledger()).entries["price"]
        prices = prices[prices > 0]
        return bool((prices[:-1] > _MIN_SPLIT_PRICE_RATIO * prices[1:]).any())

    return [
        security
        for security in matched.matches
        if any(position.records.oversold_shares for position in matched.get_positions(security))
        or (not matched.is_held(security) and has_price_drop(security))
    ]


def _fetch_validation_prices(
    pending_import: PendingImport, tickers: list[str], job_context: JobContext
) -> Generator[Progress, None, tuple[PendingImport, Universe]]:
    """Download `tickers`. Return the import with `unlisted_tickers` updated, and the prices."""
    offline = job_context.offline
    cancel = job_context.cancel_event
    for step in download_prices(
        tickers, offline=offline, retry_on_rate_limit=False, include_sectors=False, cancel=cancel
    ):
        if isinstance(step, Progress):
            yield step
    assert isinstance(step, DownloadResult)
    unlisted = {
        ticker for ticker, reason in step.failures.items() if reason.code in _NO_PRICE_MESSAGE_CODES
    }
    return replace(
        pending_import, unlisted_tickers=pending_import.unlisted_tickers | unlisted
    ), build_universe(step.history, step.listing)


def _look_up_security(
    pending_import: PendingImport, security: Security, client: YahooClient, job_context: JobContext
) -> RequestGenerator[PendingImport]:
    """Match Yahoo's preferred listing unless validation rejects it, else match by price."""
    previous_match = pending_import.matched.matches[security]
    account = pending_import.matched.get_fingerprint(security)
    preferred_listings, results = yield from find_listings(
        security, client, _allows_name_search(pending_import, security)
    )
    for preferred in (
        candidate for candidate in preferred_listings if candidate.ticker != previous_match.ticker
    ):
        pending_import, prices = yield from _fetch_validation_prices(
            pending_import, [preferred.ticker], job_context
        )
        trial_import = pending_import.with_match(
            security, TickerMatch(preferred.ticker, ImportCode.BY_YAHOO(), preferred.name)
        )
        trial_import = trial_import.validate_prices(prices)
        if security not in trial_import.match_warnings:
            save_lookup_result(security, account, preferred.ticker, preferred.name)
            return trial_import
    if preferred_listings:  # Results with the same name may be cross-listings.
        isins = tuple(security.isins)
        name = normalize_company_name(preferred_listings[0].name)
        results = [
            replace(result, isins=isins) if normalize_company_name(result.name) == name else result
            for result in results
        ]
    alternatives = {
        candidate.ticker: candidate
        for candidate in (*pending_import.find_alternative_listings(security), *results)
    }
    alternatives.pop(previous_match.ticker, None)
    if pending_import.matched.get_ledger(security):
        pending_import, prices = yield from _fetch_validation_prices(
            pending_import, list(alternatives)[:_MAX_ALTERNATIVE_LISTINGS], job_context
        )
        pending_import = pending_import.match_by_price(
            security, list(alternatives.values())[:_MAX_ALTERNATIVE_LISTINGS], prices
        )
    match = pending_import.matched.matches[security]
    if match.ticker != previous_match.ticker:
        save_lookup_result(security, account, match.ticker, match.name)
    candidates = (
        candidate
        for ticker, candidate in alternatives.items()
        if ticker not in pending_import.unlisted_tickers
    )
    return pending_import.with_match(security, replace(match, candidates=tuple(candidates)))
