"""Recognition of the account that a file belongs to.

Each comparison returns True for the same account, False for another one, and None if it is unclear.
"""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from stockmap.accounts.account_update import AccountState, AccountUpdate
from stockmap.accounts.ledger_merging import find_repriced_trades, pair_entries
from stockmap.accounts.periods import strip_periods
from stockmap.accounts.tax_status import infer_tax_status
from stockmap.model.account import Account, TaxStatus, compute_digest
from stockmap.model.ledger import Ledger, LedgerEntries, to_epoch_day


def find_candidates(
    states: Iterable[AccountState], update: AccountUpdate, applied: Mapping[str, AccountUpdate]
) -> tuple[list[AccountState], bool]:
    """Return the `states` that `update` may belong to, and whether the result is certain.

    Args:
        states: The portfolio's accounts.
        update: The file's statement or history.
        applied: The latest update of the same kind that this import applied, by account name.
    """
    verdicts = {}
    for state in states:
        sibling = applied.get(state.account.name)
        is_combined = update.is_history and is_combined_account(state.account, update.account)
        if sibling and not is_combined and _are_listed_separately(sibling, update):
            continue
        if sibling and not update.is_history:
            verdicts[state] = _compare_sibling_statements(state, sibling, update)
        else:
            verdicts[state] = _compare_accounts(state, update)
    matches = [state for state, verdict in verdicts.items() if verdict]
    ranks = {
        state: (
            _has_same_source(state.account, update),
            bool(_compare_names(state.account, update.account)),
            state.account.tax_status is update.account.tax_status,
        )
        for state in matches
    }
    matches = [state for state in matches if ranks[state] == max(ranks.values())]
    candidates = matches or [state for state, verdict in verdicts.items() if verdict is None]
    return candidates, len(matches) == 1 or not candidates


def is_recognised(state: AccountState, update: AccountUpdate) -> bool:
    """Return whether `update` is the account's even if the user has not chosen its portfolio."""
    account = state.account
    if (has_same_number := compare_numbers(account, update.account)) is not None:
        return has_same_number
    has_same_name = _compare_names(account, update.account)
    if has_same_name is None and not _has_same_source(account, update):
        return False
    return (
        has_same_name is not False
        and account.has_layout_of(update.account)
        and (update.is_history or _has_similar_holdings(state, update))
    )


def compare_numbers(known: Account, imported: Account) -> bool | None:
    """Compare the numbers of two accounts, either of which may be masked or missing."""
    if not imported.number_digest:
        return None
    if not known.number_digest:
        # An account from format version 2 has only the digest of all numbers in its file.
        file_digests = {fingerprint.number_digest for fingerprint in known.fingerprints} - {""}
        # A named one was listed beside the numbered accounts instead.
        is_included = imported.fingerprints[0].number_digest in file_digests
        return is_included and not known.name_digest if file_digests else None
    if not (known.is_number_masked or imported.is_number_masked):
        return known.number_digest == imported.number_digest
    if known.number_suffix != imported.number_suffix:
        return False
    has_other_digits = known.number_digest != imported.number_digest and all(
        account.is_number_masked
        and account.number_digest != compute_digest([account.number_suffix])
        for account in (known, imported)
    )
    if has_other_digits or _compare_names(known, imported) is False:
        # Another export may show more of the number, or use another name.
        return False if known.has_layout_of(imported) else None
    return True


def is_combined_account(known: Account, imported: Account) -> bool:
    """Return whether `known` is from format version 2, with one ledger for a file's accounts."""
    has_ledger_without_number = known.history_range and not known.number_digest
    return bool(has_ledger_without_number and compare_numbers(known, imported))


def _compare_names(known: Account, imported: Account) -> bool | None:
    if known.name_digest and imported.name_digest:
        return known.name_digest == imported.name_digest
    return None


def _are_listed_separately(first: AccountUpdate, second: AccountUpdate) -> bool:
    """Return whether two updates are different accounts of one file."""
    if first.file_index != second.file_index:
        return False
    if first.account.number_digest:
        return first.account.number_digest != second.account.number_digest
    # A history may have a section for each period under the same title.
    return not (first.is_history and _compare_names(first.account, second.account))


def _has_same_source(account: Account, update: AccountUpdate) -> bool:
    """Return whether `account` has had a file with the same header and name, dates aside."""
    return bool(update.fingerprint.file_name_digest) and update.fingerprint in account.fingerprints


def _compare_accounts(state: AccountState, update: AccountUpdate) -> bool | None:
    account = state.account
    if (has_same_number := compare_numbers(account, update.account)) is not None:
        return has_same_number
    has_same_suffix = bool(account.number_digest and update.account.number_digest)
    # A name such as "Roth IRA" is common, so it needs the support of the source or the contents.
    has_same_name = has_same_suffix or _compare_names(account, update.account)
    if has_same_name is False:
        return False
    has_same_source = _has_same_source(account, update)
    if has_same_source and account.statement_digest == update.account.statement_digest != "":
        return True
    is_other_table = any(  # one file may have both a statement and a history
        known.file_name_digest == update.fingerprint.file_name_digest
        and known.has_transactions != update.is_history
        for known in account.fingerprints
    )
    if has_same_name and (has_same_source or is_other_table):
        return True
    # Files that are named after their accounts may list the same funds under the same header.
    is_other_file = bool(account.fingerprints) and not (has_same_name or has_same_source)
    is_other_file &= strip_periods(account.name) != strip_periods(update.account.name)
    statuses = {infer_tax_status([account.name]), update.account.tax_status} - {TaxStatus.UNKNOWN}
    is_typed = update.is_history or update.account.tax_status in statuses
    needs_proof = is_other_file and bool(statuses) and is_typed
    if update.is_history and account.history_range:
        verdict = _compare_transactions(state, update, bool(has_same_name), needs_proof)
    else:
        verdict = _compare_holdings(state, update, bool(has_same_name))
        verdict = verdict and (not needs_proof or _has_equal_shares(state, update) or None)
    if needs_proof and len(statuses) > 1:
        return None if verdict else False
    return verdict or None if has_same_name or has_same_source else verdict


def _compare_sibling_statements(
    state: AccountState, first: AccountUpdate, second: AccountUpdate
) -> bool | None:
    """Compare two statements of one import, of which one would replace the other."""
    has_same_number = compare_numbers(first.account, second.account)
    has_same_name = _compare_names(first.account, second.account)
    has_same_source = first.fingerprint == second.fingerprint
    if has_same_number is False or (has_same_name is False and not has_same_number):
        return False
    if first.account.statement_digest == second.account.statement_digest:
        return has_same_number or has_same_source or None
    dates = {first.account.statement_date, second.account.statement_date} - {None}
    is_sequel = len(dates) == 2 and (has_same_number or _has_similar_holdings(state, second))
    if has_same_number or has_same_source:
        return is_sequel or None
    if len({strip_periods(update.account.name) for update in (first, second)}) == 1:
        is_sequel |= first.account.name != second.account.name and _has_similar_holdings(
            state, second
        )
    is_unclear = has_same_name or (is_sequel and first.account.has_layout_of(second.account))
    return None if is_unclear else False


def _compare_holdings(
    state: AccountState, update: AccountUpdate, has_same_name: bool
) -> bool | None:
    """Compare the holdings of an account with those of a statement, or of its first history."""
    account = state.account
    imported_shares = AccountState(update.account, update.positions).held_shares
    if state.held_shares.keys().isdisjoint(imported_shares):
        return False
    if has_same_name and (update.is_history or not account.snapshot_date):
        return True
    is_typed = not account.fingerprints
    if not update.is_history and (is_typed or account.has_layout_of(update.account)):
        return _has_similar_holdings(state, update) or None
    return _has_equal_shares(state, update) or None


def _has_equal_shares(state: AccountState, update: AccountUpdate) -> bool:
    """Return whether more than half of the shorter list of holdings has equal share counts."""
    known_shares = state.held_shares
    imported_shares = AccountState(update.account, update.positions).held_shares
    equal_count = sum(
        math.isclose(shares, known_shares.get(key, 0), rel_tol=1e-4)
        for key, shares in imported_shares.items()
    )
    return 2 * equal_count > min(len(known_shares), len(imported_shares))


def _has_similar_holdings(state: AccountState, update: AccountUpdate) -> bool:
    """Return whether at least half of the shorter list of holdings is in the other."""
    known_keys = state.held_shares.keys()
    imported_keys = {position.key for position in update.positions if not position.is_cash}
    return 2 * len(known_keys & imported_keys) >= max(1, min(len(known_keys), len(imported_keys)))


def _compare_transactions(
    state: AccountState, update: AccountUpdate, has_same_name: bool, needs_proof: bool
) -> bool | None:
    """Compare the transactions of two histories in the period that both cover.

    With `needs_proof`, a common header does not show that they are of one account.
    """
    assert state.account.history_range and update.account.history_range
    known_start, known_end = map(to_epoch_day, state.account.history_range)
    start, end = map(to_epoch_day, update.account.history_range)
    has_same_layout = state.account.has_only_history_layout_of(update.account)
    shared_count = missing_count = extra_count = repriced_count = 0
    sells_other_shares = False
    for pair in state.pair_positions(update):
        known, imported = ((p.records.ledger if p else Ledger()).transactions for p in pair)
        pairs = pair_entries(known, imported, has_same_layout)
        is_known_shared, is_shared, _ = pairs
        repriced_count += len(find_repriced_trades(known, imported, pairs))
        shared_count += int(is_shared.sum())
        missing_count += _count_in_period(known[~is_known_shared], start, end)
        extra_count += _count_in_period(imported[~is_shared], known_start, known_end)
        if all(pair):
            sells_other_shares |= min(known["quantity"].sum(), imported["quantity"].sum()) < 0
    if not (shared_count or missing_count):  # the file extends the period or fills a gap
        is_related = has_same_name or state.account.has_layout_of(update.account)
        return bool(sells_other_shares) or (is_related and (not needs_proof or None))
    # Two exports may each omit a few trades, and two accounts may share one by chance.
    if shared_count > 2 * (missing_count + extra_count):
        return True
    return None if shared_count + repriced_count > 1 else False


def _count_in_period(entries: LedgerEntries, start: int, end: int) -> int:
    """Count the `entries` in an export's period, without its last day, which may be partial."""
    is_inside = (entries["day"] >= start) & (entries["day"] < end)
    return int(np.count_nonzero(entries["quantity"][is_inside]))
