"""An account's display name and digests, derived from the text of its file.

An account number is never kept. A name shows only its last three digits, as brokers' own files do.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date

from stockmap.accounts.tax_status import PLAN_NAME_REGEX, infer_tax_status
from stockmap.broker_import.statement import AccountText, Statement
from stockmap.model.account import (
    EMPLOYER_PLAN_PATTERN,
    Account,
    AccountFingerprint,
    TaxStatus,
    compute_digest,
    compute_number_digest,
)
from stockmap.model.default_names import DEFAULT_ACCOUNT_NAME
from stockmap.model.ledger import from_epoch_day
from stockmap.utils.formatting import fold_text

_SUFFIX_LENGTH = 3
_MAX_TITLE_LENGTH = 120  # a longer line is a legal notice, which may mention any type of account
_MIN_SPECIFIC_HEADING_COUNT = 5

_ACCOUNT_WORD_REGEX = r"account|client|konto|depot|conto|cuenta|compte|rekening|계좌|口座|账户|帳號"
# Saved digests depend on the second group, so its text must not change.
_LABELLED_NUMBER_PATTERN = re.compile(rf"(?:{_ACCOUNT_WORD_REGEX})(\D{{0,40}}?)(\w?[\d-]{{3,}})")
# The other account of a transfer, in a description.
_QUOTED_NUMBER_PATTERN = re.compile(
    rf"(?i)(?:{_ACCOUNT_WORD_REGEX}|acct|a/c)\D{{0,8}}(\d[\d-]{{4,}})"
)
_NUMBER_PATTERN = re.compile(r"(?:\.{2,}|…|[*xX#•]{2,}-?)?[A-Za-z]{0,3}\d[\dA-Z-]+\d[A-Z]?")
_LABEL_WORD_PATTERN = re.compile(
    r"^.*\bdata account|^\w*|\b(number|no|nr|id|name|ending in)\b|[xX]{2,}"
)
_MASK_PATTERN = re.compile(r"\.{2,}|…|[*xX#•]{2,}|ending in")
_FILE_NAME_NUMBER_PATTERN = re.compile(r"(?<![A-Za-z\d])(?:X{2,}\d{3,4}|[A-Z]{1,2}\d{6,9})(?!\d)")
_DATE_PATTERN = re.compile(
    r"\d{1,4}[-/.]\d\d?[-/.]\d{2,4}(?![\d-])|[^\W\d]{3,9}[ -]\d\d?(?:, |[ -])\d{4}"
    r"|\d\d?[ -][^\W\d]{3,9}[ -]\d{4}"
)
# A date, a timestamp or a duplicate counter such as "(1)" in a file name.
_FILE_NAME_DATE_PATTERN = re.compile(
    r"\(\d+\)|([A-Z][a-z]{2}-\d\d-|\d\d[-_.]\d\d[-_.])?(?<!\d)20[0-4]\d"
    r"([-_.]?[01]\d([-_.]?[0-3]\d([-_ T]?\d\d[-_.]?\d\d[-_.]?\d\d)?)?)?(?!\d)"
)
_FILE_NAME_DAY_FORMATS = {
    r"(?<!\d)20\d\d-\d\d-\d\d": "%Y-%m-%d",
    r"(?<!\d)20\d{6}(?!\d)": "%Y%m%d",
    r"[A-Z][a-z]{2}-\d\d-20\d\d": "%b-%d-%Y",
}


def identify_statements(statements: Sequence[Statement]) -> list[tuple[Statement, Account]]:
    """Return each statement, with its fingerprint and without account numbers, and its account."""
    numbers = [_find_number(statement) for statement in statements]
    own_numbers = set(filter(None, numbers))

    def redact(text: str) -> str:
        return mask_numbers(text, {*own_numbers, *_QUOTED_NUMBER_PATTERN.findall(text)})

    statements_by_file = defaultdict(list)
    for statement in statements:
        statements_by_file[statement.file_index].append(statement)
    digests = {index: _digest_file_numbers(group) for index, group in statements_by_file.items()}
    # If a file gives the cash of one account, an account without a cash row has none.
    files_with_cash = {statement.file_index for statement in statements if _lists_cash(statement)}
    results = []
    for statement, number in zip(statements, numbers, strict=True):
        fingerprint = _build_fingerprint(statement, digests[statement.file_index])
        account = _build_account(statement, number, fingerprint)
        if not statement.date_range and statement.file_index in files_with_cash:
            account = replace(account, has_stated_cash=True)
        holdings = tuple(holding.with_masked_text(redact) for holding in statement.holdings)
        results.append((replace(statement, account=fingerprint, holdings=holdings), account))
    return results


def _lists_cash(statement: Statement) -> bool:
    return any(not (holding.security or holding.exclusion_reason) for holding in statement.holdings)


def mask_numbers(text: str, numbers: Iterable[str]) -> str:
    """Return `text` with each of the account `numbers` reduced to its last digits."""
    text_digits = re.sub(r"\D", "", text)
    for number in numbers if len(text_digits) > _SUFFIX_LENGTH + 1 else ():
        digits = "".join(filter(str.isdecimal, number))
        if len(digits) > _SUFFIX_LENGTH + 1 and digits in text_digits:
            pattern = rf"(?<![^\W_])[A-Za-z]{{0,3}}{'[ -]?'.join(digits)}(?!\d)|{re.escape(number)}"
            text = re.sub(pattern, f"...{digits[-_SUFFIX_LENGTH:]}", text, flags=re.IGNORECASE)
    return text


def mask_long_numbers(text: str) -> str:
    """Return `text` with anything that could be an account number masked. Dates are kept."""
    return mask_numbers(text, _NUMBER_PATTERN.findall(_FILE_NAME_DATE_PATTERN.sub(" ", text)))


def derive_display_name(file_name: str) -> str:
    """Return the stem of `file_name`, without an account number or a date that would go stale."""
    stem = file_name.rpartition(".")[0] or file_name
    return mask_long_numbers(_strip_dates(file_name) or stem)


def _strip_dates(file_name: str) -> str:
    return _FILE_NAME_DATE_PATTERN.sub("", file_name.rpartition(".")[0]).strip(" -_")


def _match_labelled_number(text: AccountText) -> tuple[str, re.Match[str]] | None:
    """Return the first context line that has an account number, without dates, and the match."""
    for line in text.context_lines:
        line = _DATE_PATTERN.sub("", line)
        if match := _LABELLED_NUMBER_PATTERN.search(fold_text(line)):
            return line, match
    return None


def _find_number(statement: Statement) -> str:
    """Return the account's number as it is written, with any mask, or "" if there is none."""
    text = statement.account_text
    for cell in (text.number, text.name):
        match = _NUMBER_PATTERN.search(re.sub(f"(?i){PLAN_NAME_REGEX}", "", cell))
        if match and cell == text.number:
            return match[0] if " " in cell else cell
        if match and not re.fullmatch(r"\d{3,4}", match[0]):  # as in "Savings 2030"
            return match[0]
    if labelled := _match_labelled_number(text):
        label, number = labelled[1].groups()
        if not re.match(PLAN_NAME_REGEX, labelled[1].string[labelled[1].start(2) :]):
            return f"...{number.lstrip('x')}" if _MASK_PATTERN.search(label + number) else number
    match = None if text.number else _FILE_NAME_NUMBER_PATTERN.search(statement.name)
    return match[0] if match else ""


def _find_name(statement: Statement, number: str) -> str:
    """Return the name that the file gives the account, without its number."""
    text = statement.account_text
    name = text.name or text.number
    if not name and (labelled := _match_labelled_number(text)):
        line, match = labelled
        # The words between "account" and the number, as in "account Individual ...123".
        words = _LABEL_WORD_PATTERN.sub("", match[1])
        found = re.search(re.escape(words.strip(" .…*#:,-")), line, re.IGNORECASE)
        name = found[0] if found else ""
    name = re.sub(r"^'(?=[-=+@])", "", name)  # the escape of a spreadsheet formula
    return (name.replace(number, "") if number else name).strip(" -:,")


def _digest_file_numbers(statements: Sequence[Statement]) -> str:
    """Return the digest of all account numbers in the `statements` of one file."""
    cells = {statement.account_text.number for statement in statements}
    numbers = sorted(cell for cell in cells if re.search(r"\d{3}", cell) and len(cell) < 40)
    labelled = _match_labelled_number(statements[0].account_text)
    return compute_digest(numbers or [labelled[1][2] if labelled else ""])


def _build_fingerprint(statement: Statement, number_digest: str) -> AccountFingerprint:
    header = statement.account_text.header
    return AccountFingerprint(
        number_digest,
        compute_digest(header),
        compute_digest([_strip_dates(statement.name)]),
        has_transactions=statement.date_range is not None,
        has_generic_header=sum(map(bool, header)) < _MIN_SPECIFIC_HEADING_COUNT,
    )


def _build_account(statement: Statement, number: str, fingerprint: AccountFingerprint) -> Account:
    text = statement.account_text
    stated_name = _find_name(statement, number)
    suffix = re.sub(r"\D", "", number)[-_SUFFIX_LENGTH:]
    name = mask_long_numbers(stated_name)
    if number and (not text.name or number in text.name):
        name = f"{name or 'Account'} ...{suffix}"
    file_title = re.sub(r"[_\s]+", " ", mask_long_numbers(_strip_dates(statement.name)))
    # An account of the type "Individual" may belong to a customer of the type "IRA".
    titles = sorted(filter(_is_title, text.context_lines), key=lambda x: "Customer Type" not in x)
    first_day, last_day = map(from_epoch_day, statement.date_range or (0, 0))
    return Account(
        name or text.type_text or file_title.strip(" .") or DEFAULT_ACCOUNT_NAME,
        _infer_status(text.type_text, stated_name, [*titles, file_title]),
        number_digest=compute_number_digest(number),
        number_suffix=suffix,
        is_number_masked=bool(_MASK_PATTERN.match(number)),
        name_digest=compute_digest([stated_name or ("" if number else text.type_text)]),
        fingerprints=(fingerprint,),
        statement_date=statement.statement_date or _find_file_name_date(statement.name),
        history_range=(first_day, last_day) if statement.date_range else None,
        restriction_override=True if EMPLOYER_PLAN_PATTERN.search(text.type_text) else None,
    )


def _infer_status(type_text: str, name: str, titles: Sequence[str]) -> TaxStatus:
    """Return the first status that the texts imply, unless the name puts the type in doubt."""
    if fold_text(type_text) in TaxStatus:
        return TaxStatus(fold_text(type_text))
    statuses = infer_tax_status([type_text]), infer_tax_status([name])
    if statuses == (TaxStatus.TAXABLE, TaxStatus.SHELTERED):  # Individual, named Roth IRA
        return TaxStatus.UNKNOWN
    return infer_tax_status([type_text, name, *titles])


def _is_title(line: str) -> bool:
    """Return whether `line` is a title. A legal notice may mention any type of account."""
    word_count = len(line.split())
    is_sentence = bool(re.search(r"[^\W\d]{3}\.(\s|$)", line))
    names_account = bool(re.search(_ACCOUNT_WORD_REGEX, fold_text(line)))
    return word_count < 6 or (names_account and not is_sentence and len(line) < _MAX_TITLE_LENGTH)


def _find_file_name_date(file_name: str) -> date | None:
    """Return the last date in `file_name`, which a broker sets to the day of the export."""
    for regex, date_format in _FILE_NAME_DAY_FORMATS.items():
        for text in re.findall(regex, file_name)[-1:]:
            try:
                day = date.strptime(text, date_format)
            except ValueError:
                continue
            return day if day <= date.today() else None
    return None
