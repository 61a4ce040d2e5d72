"""Application of imported files to a portfolio. A first import updates an empty portfolio."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

from stockmap.accounts.account_matching import find_candidates, is_combined_account
from stockmap.accounts.account_update import AccountState, AccountUpdate, UpdateLog
from stockmap.accounts.changes import has_gained_shares, iter_changes
from stockmap.accounts.history_update import apply_history
from stockmap.accounts.statement_update import apply_statement
from stockmap.model.account import Account, TaxStatus, compute_digest
from stockmap.model.messages.account_codes import AccountCode
from stockmap.model.messages.message import Message
from stockmap.model.portfolio import Portfolio
from stockmap.tabular.parse_options import ParseOptions
from stockmap.utils.errors import AmbiguousAccountError
from stockmap.utils.formatting import join_sentences, join_truncated, make_unique_name
from stockmap.utils.translation import tr


@dataclass(frozen=True, eq=False)
class PortfolioUpdate:
    """The result of `update_portfolio`.

    Attributes:
        portfolio: The updated portfolio, which is provisional if `log` has questions.
        account_names: The account that each update was applied to.
        changes: The notes of `log`, and the differences from the previous portfolio.
        log: The side results.
    """

    portfolio: Portfolio
    account_names: dict[AccountUpdate, str]
    changes: tuple[Message, ...]
    log: UpdateLog


def split_into_accounts(portfolio: Portfolio) -> dict[str, AccountState]:
    """Return the accounts by name. A portfolio without accounts counts as one."""
    positions = defaultdict(list)
    for position in portfolio.all_positions:
        positions[position.account].append(position)
    if not portfolio.account_records and positions:
        return {portfolio.name: AccountState(Account(portfolio.name), portfolio.all_positions)}
    return {
        account.name: AccountState(account, tuple(positions[account.name]))
        for account in portfolio.account_records
    }


def update_portfolio(
    previous: Portfolio, updates: Sequence[AccountUpdate], options: ParseOptions, today: date
) -> PortfolioUpdate:
    """Apply `updates` to the accounts of `previous`, adding accounts as needed."""
    old_states = split_into_accounts(previous)
    states = dict(old_states)
    log = UpdateLog(today)
    account_names = _apply_updates(states, updates, options, log)
    # Accounts that came in one statement share its fingerprint.
    updated = {name for update, name in account_names.items() if not update.is_history}
    sources = {
        x for name in updated & old_states.keys() for x in old_states[name].account.fingerprints
    }
    log.notes += [
        AccountCode.ACCOUNT_NOT_LISTED(name=name)
        for name, state in old_states.items()
        if name not in account_names.values() and state.held_shares
        if any(x in sources and not x.has_transactions for x in state.account.fingerprints)
    ]

    # The accounts keep their order, and new ones follow in the order of their files.
    names = dict.fromkeys([*old_states, *map(account_names.__getitem__, updates)])
    positions = (
        position if position.account == name else replace(position, account=name)
        for name in names
        for position in states[name].positions
    )
    portfolio = replace(
        previous.with_all_positions(sorted(positions, key=lambda position: position.is_cash)),
        account_records=tuple(states[name].account for name in names),
    )
    changes = [
        change
        for name in (names if old_states else ())
        for change in iter_changes(old_states.get(name), states[name])
    ]
    if changes and (constraints := portfolio.constraints):
        has_purchases = any(has_gained_shares(old_states[n], states[n]) for n in old_states)
        if has_purchases and constraints.cash_to_invest:
            constraints = replace(constraints, cash_to_invest=0)
            log.notes.append(AccountCode.NEW_MONEY_SPENT())
        if constraints.fixed_orders:  # the files may already include those trades
            log.notes.append(AccountCode.FIXED_ORDERS_RESET(names=list(constraints.fixed_orders)))
        portfolio = replace(portfolio, constraints=replace(constraints, fixed_orders={}))
    return PortfolioUpdate(portfolio, account_names, (*dict.fromkeys(log.notes), *changes), log)


def _apply_updates(
    states: dict[str, AccountState],
    updates: Sequence[AccountUpdate],
    options: ParseOptions,
    log: UpdateLog,
) -> dict[AccountUpdate, str]:
    """Apply `updates` to `states` in place, and return the name of the account of each."""
    account_names = {}
    account_counts = Counter((update.file_name, update.is_history) for update in updates)
    applied_by_kind: dict[bool, dict[str, AccountUpdate]] = defaultdict(dict)
    for update in sorted(updates, key=_get_application_order):
        applied = applied_by_kind[update.is_history]
        answer = options.accounts.get(update.file_name, "")
        if answer and account_counts[update.file_name, update.is_history] == 1:
            new_account = Account(answer, name_digest=compute_digest([answer]))
            state = states.get(answer) or AccountState(new_account)
        else:
            # A file with one history and one statement describes one account.
            is_pair = account_counts[update.file_name, False] == 1 and not update.is_history
            is_pair &= account_counts[update.file_name, True] == 1
            partners = tuple(
                name
                for name, history in applied_by_kind[True].items()
                if is_pair and history.file_index == update.file_index
            )
            state = _select_account(states, update, applied, answer, partners, log)
        name = account_names[update] = state.account.name
        if update.is_history:
            state = apply_history(state, update, options, log)
        else:
            state = apply_statement(state, update, log)
            if name in applied and update not in log.superseded:
                log.superseded.append(applied[name])
        applied[name] = update
        states[name] = replace(state, account=_merge_identity(state.account, update.account))
    return account_names


def _get_application_order(update: AccountUpdate) -> tuple[bool, bool, bool, date]:
    """Sort files that name or number their account first, then histories, then by date."""
    account = update.account
    day = account.history_range[1] if account.history_range else account.statement_date
    return (
        not account.name_digest,
        not account.number_digest,
        not update.is_history,
        day or date.max,
    )


def _select_account(
    states: Mapping[str, AccountState],
    update: AccountUpdate,
    applied: Mapping[str, AccountUpdate],
    answer: str,
    partners: tuple[str, ...],
    log: UpdateLog,
) -> AccountState:
    """Return the account of `update`, which is empty if the portfolio does not have it yet.

    `answer` is the user's account for a file name that has several. It settles the unclear ones.
    So does `partners`, the account of the same file's history, if there is no other candidate.
    """
    candidates, is_certain = find_candidates(states.values(), update, applied)
    names = tuple(state.account.name for state in candidates)
    if answer in names:
        return states[answer]
    if (is_certain or names == partners) and candidates:
        return candidates[0]
    if not (is_certain or answer):
        message = tr(
            "{file} does not show whether it belongs to {accounts} or to another account. "
            "Say which account it is.",
            file=update.file_name,
            accounts=join_truncated(names),
        )
        if not update.is_history:
            warning = tr("A statement replaces the holdings of its account.")
            message = join_sentences([message, warning])
        log.questions.append(AmbiguousAccountError(message, update.file_name, names))
    uses_answer = answer and not (is_certain or update.account.name_digest)
    name = answer if uses_answer else update.account.name
    return AccountState(Account(make_unique_name(name, states)))


def _merge_identity(account: Account, imported: Account) -> Account:
    """Return `account` with what a file reveals about it. The user's settings are kept."""
    is_combined = is_combined_account(account, imported)
    has_better_number = not account.number_digest or (
        account.is_number_masked and not imported.is_number_masked
    )
    if imported.number_digest and has_better_number and not is_combined:
        account = replace(
            account,
            number_digest=imported.number_digest,
            number_suffix=imported.number_suffix,
            is_number_masked=imported.is_number_masked,
        )
    if account.restriction_override is None:
        account = replace(account, restriction_override=imported.restriction_override)
    is_status_known = account.tax_status is not TaxStatus.UNKNOWN
    return replace(
        account,
        tax_status=account.tax_status if is_status_known else imported.tax_status,
        currency=imported.currency or account.currency,
        name_digest=account.name_digest or ("" if is_combined else imported.name_digest),
        fingerprints=tuple(dict.fromkeys([*account.fingerprints, *imported.fingerprints])),
    )
