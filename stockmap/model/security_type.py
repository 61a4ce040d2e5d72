"""Classification of securities by ticker pattern, name and listing metadata."""

import re
from enum import StrEnum
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from stockmap.model.universe import Universe
from stockmap.utils.memo import memoize
from stockmap.utils.threads import yield_to_gui

# Nasdaq industries that consist almost entirely of closed-end funds.
_FUND_INDUSTRIES = ("Trusts Except", "Finance/Investors", "Finance Companies", "Closed-End")
_INDEX_TICKER_PATTERN = re.compile(r"\^.*|.*=[XF]")
_NON_COMMON_TICKER_PATTERN = re.compile(r"[A-Z]+-(?:PR?[A-Z]?|WT|WS|RT|UN?)|\d{5}[579KLM]\.K[SQ]")
_NON_COMMON_SUFFIX_PATTERN = re.compile(r"[A-Z]{4}[GHILMNOPRUWZ]|\d{5}[579KLM]")
_SHARE_CLASS_PATTERN = re.compile(r"(?<=[A-Z])-[A-C](?=$|\.)")


class SecurityType(StrEnum):
    """The type of a security. Each value completes the sentence "It looks like ..."."""

    UNKNOWN = ""
    STOCK = "an ordinary stock"
    FUND = "a fund"
    LEVERAGED = "an inverse or leveraged fund"
    INDEX = "an index or an exchange rate"
    CLOSED_END = "a closed-end fund or a trust"
    SPAC = "a shell company (SPAC)"
    PARTNERSHIP = "a partnership's unit"
    OTHER = "a preferred share, note, warrant or the like"


FUND_TYPES = (SecurityType.FUND, SecurityType.LEVERAGED)


class _KeywordMatcher:
    """A case-insensitive whole-word matcher. `korean_pattern` needs no word boundaries."""

    def __init__(self, keyword_pattern: str, korean_pattern: str = "$^") -> None:
        # Matching lowercase text after \W is several times as fast as IGNORECASE with \b.
        self._pattern = rf"\W(?:{keyword_pattern.lower()})(?!\w)"
        self._korean_pattern = korean_pattern

    @cached_property
    def _compiled_pattern(self) -> re.Pattern[str]:
        return re.compile(self._pattern)

    def search(self, text: str) -> re.Match[str] | None:
        match = self._compiled_pattern.search(" " + text.lower())
        return match if match or text.isascii() else re.search(self._korean_pattern, text)


_FUND_KEYWORDS = _KeywordMatcher("ETFs?|ETNs?|UCITS|iShares|SPDR|ProShares|Direxion|KODEX")
_LEVERAGED_KEYWORDS = _KeywordMatcher(
    r"inverse|leveraged(?! loan)|[1-5](?:\.\d+)?x", "인버스|레버리지"
)
_LEVERAGED_FUND_KEYWORDS = _KeywordMatcher(
    r"bear|bull|double|leverage|proshares (?:ultra\w*|short)"
    r"|daily short|(?<!/)short (?:daily|ET[FN])"
)
_NICHE_KEYWORDS = _KeywordMatcher(
    r"ETNs?|iPath|ETRACS|notes|futures|VIX|Teucrium|DB (?!commodity)\w+|(?<!low )carbon"
    r"|currencyshares|(?<!local )currency(?![ -]hedged)|dollar index|bullish|bearish"
    r"|bitcoin|ether(?:eum)?|solana|XRP|crypto\w*"
    r"|market neutral|long/short|merger|arbitrage|tail risk"
)
_COMMODITY_KEYWORDS = _KeywordMatcher(
    r"oil|crude|brent|gas|gasoline|silver|platinum|palladium|copper|nickel|alumini?um|uranium"
    r"|corn|wheat|soybeans?|sugar|coffee|cocoa|cotton|cattle|(?:precious|base|industrial) metals",
    "원유|천연가스|은선물|구리|달러선물|엔선물",
)
_PRODUCER_KEYWORDS = _KeywordMatcher(
    r"min(?:ers|ing)|explor\w+|produc\w+|services|equipment|oil (?:&|and) gas"
)
_NON_COMMON_KEYWORDS = _KeywordMatcher(
    r"preferred(?! bank)|preference|notes?|debentures?|bonds? due|warrants?|rights$"
    r"|\d+(?:\.\d+)? ?%|(?<!american )depositary shares$|(?:corporate|equity) units?"
)
_SPAC_KEYWORDS = _KeywordMatcher(
    r"acquisition (?:corp\w*|co|company|inc|ltd|limited|[IVX]+)|SPAC", "스팩"
)
_PARTNERSHIP_KEYWORDS = _KeywordMatcher(r"L\.?P\.?|common units?|limited partner\w*")
_CLOSED_END_KEYWORDS = _KeywordMatcher(
    r"funds?|municipal|closed.end|BDC|tax.advantaged?|(?:royalty|investment|income|term) trust",
    r"인프라\b|선박투자|\w\d호\b",
)
_REIT_KEYWORDS = _KeywordMatcher(
    r"(?:realty|propert(?:y|ies)|real estate) (?:investment )?trust|REIT"
)
_TRUST_KEYWORDS = _KeywordMatcher(
    r"trust|beneficial (?:interest|owner\w*)|of BI|investors|infrastructure"
)
_NAME_SUFFIX_KEYWORDS = _KeywordMatcher(
    r"(?:class|series) [A-C]|common|ordinary|capital stock|american deposit\w+"
)


@memoize
def get_security_types(universe: Universe) -> NDArray[np.str_]:
    """Return the `SecurityType` value of each security, with shape `(n_stocks,)`."""
    listing = universe.listing
    columns = (listing[column].tolist() for column in ("name", "sector", "industry", "type"))
    return np.array(
        list(map(classify_security, yield_to_gui(listing.index.tolist()), *columns, strict=True))
    )


@lru_cache(50_000)  # every edit and download batch creates a new universe
def classify_security(
    ticker: str, name: str, sector: str, industry: str, listed_type: str
) -> SecurityType:
    """Classify a security. The name outranks `listed_type`, where "stock" is often inexact."""
    if listed_type == "index" or sector == "Index" or _INDEX_TICKER_PATTERN.fullmatch(ticker):
        return SecurityType.INDEX
    if _LEVERAGED_KEYWORDS.search(name):
        return SecurityType.LEVERAGED
    has_fund_name = _FUND_KEYWORDS.search(name) or (
        not listed_type and "fund" in name.casefold().split()
    )
    if listed_type == "fund" or sector in ("Funds", "ETF") or has_fund_name:
        return (
            SecurityType.LEVERAGED if _LEVERAGED_FUND_KEYWORDS.search(name) else SecurityType.FUND
        )
    if industry == "Blank Checks" or _SPAC_KEYWORDS.search(name):
        return SecurityType.SPAC
    if (
        listed_type == "other"
        or _NON_COMMON_KEYWORDS.search(name)
        or _NON_COMMON_TICKER_PATTERN.fullmatch(ticker)
    ):
        return SecurityType.OTHER
    if has_non_common_suffix(ticker) and name.endswith(("우", "우B", "우C")):
        return SecurityType.OTHER
    if _PARTNERSHIP_KEYWORDS.search(name):
        return SecurityType.PARTNERSHIP
    if _is_closed_end(name, sector, industry):
        return SecurityType.CLOSED_END
    return SecurityType.STOCK if listed_type or sector else SecurityType.UNKNOWN


@lru_cache(50_000)
def is_niche_fund(name: str, industry: str) -> bool:
    """Return whether a fund is a note, a strategy, a currency or one commodity except gold."""
    is_commodity = _COMMODITY_KEYWORDS.search(name) and not _PRODUCER_KEYWORDS.search(name)
    return bool(is_commodity or _NICHE_KEYWORDS.search(name) or industry == "Currencies")


def has_non_common_suffix(ticker: str) -> bool:
    """Return whether `ticker` has a Nasdaq or Korean suffix for preferreds, notes or warrants."""
    return bool(_NON_COMMON_SUFFIX_PATTERN.fullmatch(ticker))


@lru_cache(50_000)
def get_company_key(ticker: str, name: str) -> str:
    """Return a key that is equal for all share classes of one company."""
    suffix_match = _NAME_SUFFIX_KEYWORDS.search(name)
    stem = re.sub(r"\W", "", name[: suffix_match.start()] if suffix_match else name).casefold()
    return stem or _SHARE_CLASS_PATTERN.sub("", ticker)


def _is_closed_end(name: str, sector: str, industry: str) -> bool:
    if sector == "Real Estate" or _REIT_KEYWORDS.search(name):  # REITs are often legally trusts
        return False
    has_trust_industry = industry.startswith("Investment") or sector == "Energy"
    return bool(
        industry.startswith(_FUND_INDUSTRIES)
        or _CLOSED_END_KEYWORDS.search(name)
        or (has_trust_industry and _TRUST_KEYWORDS.search(name))
    )
