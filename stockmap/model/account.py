"""Brokerage accounts, and the features by which a file is recognised as an account's."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from typing import Annotated

from stockmap.utils.errors import InputError
from stockmap.utils.formatting import fold_text
from stockmap.utils.serialization import Stored
from stockmap.utils.translation import tr

# Employers' plans, which offer only a short menu of funds.
EMPLOYER_PLAN_PATTERN = re.compile(
    r"(?<!\d)(40[13] ?\(?[abk]\b|457 ?\(?b\b)|\b(tsp|thrift savings|workplace pension)\b|ideco",
    re.IGNORECASE,
)


class TaxStatus(StrEnum):
    """Whether an account's realised gains are taxed. The values are public and stored."""

    TAXABLE = "taxable"
    SHELTERED = "sheltered"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class AccountFingerprint:
    """Features of an imported file that identify a later file from the same source.

    A file's name may contain an account number, so only its digest is kept.
    """

    number_digest: Annotated[str, Stored("number")] = ""  # of all account numbers in the file
    header_digest: Annotated[str, Stored("layout")] = ""
    file_name_digest: Annotated[str, Stored("file_digest")] = ""  # with dates removed
    has_transactions: Annotated[bool, Stored("trades")] = False
    # Whether the header is not specific to a broker.
    has_generic_header: Annotated[bool, Stored("is_common")] = False


@dataclass(frozen=True)
class Account:
    """An account of a portfolio. Its positions and cash refer to it by `name`.

    Attributes:
        name: The display name, which is unique in the portfolio and has no full account number.
        tax_status: Whether its realised gains are taxed.
        currency: Its base currency, if its files show it.
        number_digest: A digest of its number as its files write it, which may be masked.
        number_suffix: The last three digits of its number, which a masked number also shows.
        is_number_masked: Whether its files show only the end of its number.
        name_digest: A digest of the name that its files give it, if they do.
        fingerprints: The kinds of file that were imported into it.
        statement_date: The date that its latest statement of positions bears, if any.
        snapshot_date: The last day whose transactions that statement includes, or None if there
            has been no such statement.
        statement_digest: A digest of that statement's contents, to recognise it again.
        history_range: The first and last day that its imported transactions cover.
        cash_movements: The net receipts other than trades in that period, such as deposits and
            dividends, as (epoch day, currency, amount).
        has_stated_cash: Whether its cash comes from its files instead of from the user.
        typed_cash_date: The day on which the user last typed its cash, if no statement followed.
        restriction_override: The user's choice of `is_restricted`, or None to follow the name.
    """

    name: Annotated[str, Stored("name")]
    tax_status: Annotated[TaxStatus, Stored("tax_status")] = TaxStatus.UNKNOWN
    currency: Annotated[str, Stored("currency")] = ""
    number_digest: Annotated[str, Stored("number_digest")] = ""
    number_suffix: Annotated[str, Stored("number_suffix")] = ""
    is_number_masked: Annotated[bool, Stored("is_number_masked")] = False
    name_digest: Annotated[str, Stored("name_digest")] = ""
    fingerprints: Annotated[tuple[AccountFingerprint, ...], Stored("fingerprints")] = ()
    statement_date: Annotated[date | None, Stored("statement_date")] = None
    snapshot_date: Annotated[date | None, Stored("snapshot_date")] = None
    statement_digest: Annotated[str, Stored("statement_digest")] = ""
    history_range: Annotated[tuple[date, date] | None, Stored("history_range")] = None
    cash_movements: Annotated[tuple[tuple[int, str, float], ...], Stored("cash_movements")] = ()
    has_stated_cash: Annotated[bool, Stored("has_stated_cash")] = False
    typed_cash_date: Annotated[date | None, Stored("typed_cash_date")] = None
    restriction_override: Annotated[bool | None, Stored("is_restricted")] = None

    @property
    def is_restricted(self) -> bool:
        """Whether a plan may buy only what the account already holds, as in a 401(k)."""
        if self.restriction_override is not None:
            return self.restriction_override
        return bool(EMPLOYER_PLAN_PATTERN.search(self.name))

    def has_layout_of(self, imported: Account) -> bool:
        """Return whether it has had a file with the header of the file of `imported`."""
        header_digest = imported.fingerprints[0].header_digest
        return any(fingerprint.header_digest == header_digest for fingerprint in self.fingerprints)

    def has_only_history_layout_of(self, imported: Account) -> bool:
        """Return whether all of its histories had the header of the file of `imported`."""
        header_digests = {f.header_digest for f in self.fingerprints if f.has_transactions}
        return header_digests == {imported.fingerprints[0].header_digest}


def parse_tax_status(text: str) -> TaxStatus:
    """Return the status whose value is `text`, ignoring case, or raise `InputError`."""
    if str(text).lower() not in TaxStatus:
        raise InputError(
            tr(
                "Unknown account type {text!r}. Choose from {choices:commas}.",
                text=text,
                choices=list(TaxStatus),
            )
        )
    return TaxStatus(text.lower())


def compute_number_digest(number: str) -> str:
    """Return the digest of an account number without its punctuation and its mask or padding."""
    text = re.sub(r"\W", "", number)
    return compute_digest([re.sub(r"^[xX]{2,}|^0+(?=\d{5})", "", text)])


def compute_digest(texts: Iterable[str]) -> str:
    """Return a truncated SHA-256 digest of the case-folded `texts`, or "" if all are empty."""
    joined = "\n".join(filter(None, map(fold_text, texts)))
    if not joined:
        return ""
    return hashlib.sha256(joined.encode(errors="replace")).hexdigest()[:16]
