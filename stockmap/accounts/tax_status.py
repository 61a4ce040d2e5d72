"""Inference of an account's tax status from its name or type."""

import re
from collections.abc import Iterable

from stockmap.model.account import TaxStatus
from stockmap.utils.formatting import fold_text

PLAN_NAME_REGEX = r"(?<![\w-])(?:40[13]|457) ?\(?[abk]\)?(?!\w)|(?<![\w-])529(?![\w-])"

_SHELTERED_REGEX = (
    rf"{PLAN_NAME_REGEX}|\b(sheltered|tax[ -](free|deferred|exempt|advantaged)"
    r"|(roth)?ira|roth|hsa|tsp|retirement|pension|[jl]?isa|(health|individual) savings|sipp|tfsa"
    r"|celi|l?rrsp|lrsp|rdsp|reer|[lpr]rif|r?lif|resp|fhsa|lira|nisa|ideco|irp|pea"
    r"|superannuation|smsf|isk|ike|ikze"
    r"|kapitalforsakring|aktiesparekonto|aksjesparekonto|(saule|pilier|pillar) 3a)\b"
    r"|(?<![a-z])(nisa|isa|irp)(?![a-z])|つみたて|연금"
)
# The first pattern that matches decides. The last one also matches "Roth IRA Brokerage Account".
_STATUS_PATTERNS = (
    (re.compile(r"\bnon[ -]?taxable\b"), TaxStatus.SHELTERED),
    (re.compile(r"\b(taxable|joint)\b"), TaxStatus.TAXABLE),
    (re.compile(rf"\b(non|not)[ -](registered|{_SHELTERED_REGEX})"), TaxStatus.TAXABLE),
    (re.compile(_SHELTERED_REGEX), TaxStatus.SHELTERED),
    (
        re.compile(
            r"\b(individual|brokerage|nonregistered|gia|general investment|cto|compte[ -]titres)\b"
            r"|特定|一般|위탁"
        ),
        TaxStatus.TAXABLE,
    ),
)
# Given names, currencies and the names of securities, which only resemble a type of account.
_HOMONYM_PATTERN = re.compile(
    r"\b(Ira|Isa|Ike|Gia|Lira)\b|(?i:\bturkish lira|\b(currency|in)\W+isk\b"
    r"|\b(pension|retirement|tax[ -]\w+)\b.*\b(fund|etf|bond)s?\b|\bindividual (stock|bond)s)"
)


def infer_tax_status(texts: Iterable[str]) -> TaxStatus:
    """Return the status that the first of `texts` to name a type of account implies."""
    for text in texts:
        words = fold_text(_HOMONYM_PATTERN.sub("", text))
        for pattern, status in _STATUS_PATTERNS:
            if pattern.search(words):
                return status
    return TaxStatus.UNKNOWN
