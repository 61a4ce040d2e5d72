"""Selection of the answers that a successful import saves for later imports."""

from stockmap.broker_import.matched_import import MatchedImport
from stockmap.broker_import.pipeline import PendingImport
from stockmap.broker_import.saved_mappings import (
    save_chosen_tickers,
    save_layout_options,
    save_proxies,
    save_tax_statuses,
)
from stockmap.model.account import Account, AccountFingerprint, TaxStatus
from stockmap.model.instruments import Security
from stockmap.model.messages.import_codes import ImportCode
from stockmap.model.portfolio import Portfolio


def save_answers(pending_import: PendingImport, portfolio: Portfolio) -> None:
    """Save the user's answers in `pending_import`, which was imported as `portfolio`."""
    matched = pending_import.matched
    for fingerprint in dict.fromkeys(statement.account for statement in matched.statements):
        _save_security_answers(matched, fingerprint)
    fingerprints = {statement.file_index: statement.account for statement in matched.statements}
    for index, reading in enumerate(pending_import.parsed_files.readings):
        if reading.schema and index in fingerprints:
            header = reading.schema.primary_table.header
            save_layout_options(header, reading.parse_options, fingerprints[index])
    save_tax_statuses(_collect_tax_statuses(matched, portfolio))


def _save_security_answers(matched: MatchedImport, fingerprint: AccountFingerprint) -> None:
    options = matched.parse_options
    user_reasons = ImportCode.BY_USER(), ImportCode.EXCLUDED_BY_USER()
    tickers: dict[Security, str | None] = {}
    proxies: dict[Security, str | None] = {}
    confirmed_tickers = {}
    for security, match in matched.matches.items():
        if matched.get_fingerprint(security) != fingerprint:
            continue
        if match.reason in user_reasons:
            tickers[security] = match.ticker
        elif options.forget:
            tickers[security] = None
        if match.ticker in options.confirm:
            confirmed_tickers[security] = match.ticker
        # A fund that is kept without the user's saying so is matched afresh next time.
        proxy = matched.proxies.get(security)
        is_default = proxy == "" and security in matched.unlisted_candidates
        proxies[security] = None if is_default else proxy
    save_chosen_tickers(fingerprint, tickers, confirmed_tickers)
    save_proxies(fingerprint, proxies)


def _collect_tax_statuses(
    matched: MatchedImport, portfolio: Portfolio
) -> dict[Account, TaxStatus | None]:
    """Return the statuses that the user gave, and None for those to forget."""
    inferred = {account.name: account.tax_status for account in matched.portfolio.account_records}
    answered = {
        account.name: account.tax_status
        for account in portfolio.account_records
        if account.tax_status != inferred.get(account.name)
    }
    statuses = {
        update.account: answered.get(name) for update, name in matched.update.account_names.items()
    }
    return {
        account: None if status is TaxStatus.UNKNOWN else status
        for account, status in statuses.items()
        if status or matched.parse_options.forget
    }
