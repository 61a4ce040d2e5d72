"""Assignment of column roles by matching headings against synonym lists."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from stockmap.model.messages.import_codes import ImportCode
from stockmap.model.messages.message import Message
from stockmap.tabular import synonyms
from stockmap.tabular.currency_symbols import CURRENCY_SIGN_REGEX
from stockmap.tabular.grid import Grid
from stockmap.utils.formatting import fold_text

IDENTIFIER_ROLES = ("ticker", "name", "isin")
_BRACKETED_PATTERN = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_CURRENCY_PATTERN = re.compile(
    r"(?:\b(?:in|en|em|i) )?(?<![^\W_])(?!p[\W_]+[lebs]\b)"  # The P of P&L or P/E is not pence.
    rf"(?:{CURRENCY_SIGN_REGEX})(?![^\W_])",
    re.IGNORECASE,
)
# Alpha Vantage numbers its fields, and pandas numbers repeated ones.
_NUMBERING_PATTERN = re.compile(r"^\d\. |\.\d+$")

# Traditional Chinese headings match the simplified synonyms too.
_SIMPLIFIED_CHARACTERS = str.maketrans(
    "數價額證碼稱號幣買賣餘現總費稅虧損倉時間狀態類場業務發庫單帳戶續",
    "数价额证码称号币买卖余现总费税亏损仓时间状态类场业务发库单账户续",
)


class HeadingMatch(NamedTuple):
    """The role that a heading denotes; `role` is "" if the heading is not recognised."""

    role: str = ""
    rank: int = 0  # The lowest rank wins among columns with the same role.
    currency: str = ""  # as in "Value in EUR"
    is_english: bool = True


def _fold_heading(text: str) -> str:
    return fold_text(text).translate(_SIMPLIFIED_CHARACTERS)


def _normalize_heading(text: str) -> str:
    return re.sub(r"[^\w%]|_", "", _fold_heading(text))


class HeadingMatcher:
    """Maps the headings of one type of table to column roles.

    Attributes:
        match_heading: Cached function that returns the `HeadingMatch` of a heading.
    """

    def __init__(self, synonyms_by_role: Mapping[str, str]) -> None:
        self._matches_by_key: dict[str, HeadingMatch] = {}
        for role, synonym_text in synonyms_by_role.items():
            # Each | switches between English and other languages.
            for section_index, section in enumerate(synonym_text.split("|")):
                for key in filter(None, map(_normalize_heading, section.split(","))):
                    match = HeadingMatch(
                        role, len(self._matches_by_key), is_english=section_index % 2 == 0
                    )
                    self._matches_by_key.setdefault(key, match)
        self.match_heading = lru_cache(maxsize=1 << 16)(self._match_heading_uncached)

    def get_role(self, heading: str) -> str:
        """Return the role of `heading`, or "" if it is not recognised."""
        return self.match_heading(heading).role

    def find_role_columns(self, header: Sequence[str]) -> dict[str, int]:
        """Return the index of the best-ranked column for each role in `header`."""
        ranked = sorted(enumerate(map(self.match_heading, header)), key=lambda pair: pair[1].rank)
        return {match.role: column for column, match in reversed(ranked) if match.role}

    def _match_heading_uncached(self, heading: str) -> HeadingMatch:
        exact = self._matches_by_key.get(_normalize_heading(heading[:200]))
        if len(heading) > 120 or (exact and exact.role == "name" and heading.endswith("#")):
            return HeadingMatch()
        if heading.isalnum() and heading.isascii():
            return exact or HeadingMatch()
        heading = _NUMBERING_PATTERN.sub("", unicodedata.normalize("NFKC", heading))
        heading = re.sub(r"\beuro[as]?\b", "EUR", heading, flags=re.IGNORECASE)
        sign_match = _CURRENCY_PATTERN.search(heading)
        currency = sign_match[0].split()[-1] if sign_match else ""
        if exact:
            return exact._replace(currency=currency)
        without_currency = _CURRENCY_PATTERN.sub("", heading)
        for variant in (
            without_currency,
            _BRACKETED_PATTERN.sub("", without_currency),
            re.sub(r"\bin %", "", without_currency),
        ):
            if approximate := self._matches_by_key.get(_normalize_heading(variant)):
                is_money = currency and re.fullmatch(r"(?i)(?!.*nom).* in \S+", heading)
                if approximate.role == "quantity" and is_money:  # unlike "Nominal in EUR"
                    approximate = self._matches_by_key["currentvalue"]  # "Position in EUR"
                return approximate._replace(
                    rank=approximate.rank + len(self._matches_by_key), currency=currency
                )
        part_matches = [
            self._matches_by_key.get(_normalize_heading(part))
            for part in re.split("[/・]", heading)
        ]
        if all(match and match.role in IDENTIFIER_ROLES for match in part_matches):  # Symbol/CUSIP
            return min(filter(None, part_matches), key=lambda match: match.rank)
        return HeadingMatch(currency=currency)


@lru_cache(maxsize=1 << 12)
def propose_role(heading: str) -> str:
    """Return the role that a holdings table's `heading` or its whole words suggest, or "".

    The role "other" denotes a column that is not needed, such as the day's change.
    """
    words = _split_words(re.sub("(?<=[a-z])(?=[A-Z])", " ", heading[:120]))
    proposals = (
        role
        for role, *word_lists in synonyms.HEADING_WORD_RULES
        if all(
            any(_split_words(phrase) in words for phrase in word_list.split(","))
            for word_list in word_lists
        )
    )
    return HOLDING_HEADINGS.get_role(heading) or next(proposals, "")


@lru_cache(maxsize=1 << 12)
def _split_words(text: str) -> str:
    """Return the folded words of `text` between spaces. A CJK character counts as a word."""
    words = re.findall(r"[%\u2e80-\ud7ff]|[^\W_\u2e80-\ud7ff]+", _fold_heading(text))
    return f" {' '.join(words)} "


def collect_encoding_warnings(grid: Grid, matcher: HeadingMatcher) -> list[Message]:
    """Return a warning if the detected encoding of `grid` is uncertain.

    Legacy encodings are hard to distinguish, so one is trusted only if a non-ASCII cell decodes to
    a heading that `matcher` recognises.
    """
    if grid.detected_encoding.startswith(("utf", "ascii")) or not grid.detected_encoding:
        return []
    cells = (cell for row in range(min(len(grid), 200)) for cell in grid.get_row(row)[:50])
    non_ascii_cells = [cell for cell in cells if not re.sub("[£€¥\xa0]", "", cell).isascii()]
    if not non_ascii_cells or any(
        len(cell) > 1 and _normalize_heading(cell) in matcher._matches_by_key
        for cell in non_ascii_cells
    ):
        return []
    return [
        ImportCode.UNCERTAIN_ENCODING(
            file=grid.name, example=non_ascii_cells[0][:40], encoding=grid.detected_encoding
        )
    ]


PRICE_HEADINGS = HeadingMatcher(synonyms.PRICE_HEADING_SYNONYMS)
HOLDING_HEADINGS = HeadingMatcher(synonyms.HOLDING_HEADING_SYNONYMS)
LISTING_HEADINGS = HeadingMatcher(synonyms.LISTING_HEADING_SYNONYMS)
