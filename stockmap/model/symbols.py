"""Conversion of ticker symbols from other sites and brokers to Yahoo's format."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Literal

from stockmap.model.exchanges import (
    EXCHANGE_BY_CODE,
    EXCHANGE_BY_SUFFIX,
    SUFFIX_BY_COUNTRY,
    normalize_exchange_code,
)

type SuffixNotation = Literal["yahoo", "country", "unknown"]

_SUFFIX_BY_EXCHANGE_CODE = {code: exchange.suffix for code, exchange in EXCHANGE_BY_CODE.items()}
# These cover both Korean markets, so the code has no suffix until Yahoo resolves it.
_SUFFIX_BY_EXCHANGE_CODE |= {"KRX": "", "XKRX": ""}
# As in RY:CA or CA:RY. Bloomberg gives other codes a different meaning: CN is Canada, CH China.
_COLON_COUNTRIES = ("CA", "GB", "AU", "DE", "FR", "JP")
_REUTERS_US_SUFFIXES = ("O", "OQ", "N")
_CODE_WIDTH_BY_SUFFIX = {"HK": 4, "KS": 6, "KQ": 6, "SS": 6, "SZ": 6}
# These exchanges use numeric symbols, so an alphabetic symbol belongs to another market.
NUMERIC_CODE_SUFFIXES = ("T", "HK", "KS", "KQ", "TW", "TWO", "SS", "SZ", "SR")
_NUMERIC_CODE_PATTERN = re.compile(r"A?\d{1,6}[A-Z\d]{0,2}")
# The codes that may omit their suffix. Six characters denote a Korean stock, except in the range
# of Shanghai's stocks: 000100 is Yuhan, and must not match 000100.SZ.
_BARE_CODE_PATTERN = re.compile(r"\d[\dA-Z]{3,4}|6\d{5}")
# Marks of a trading series or an odd lot, which are not part of Yahoo's symbol.
_STRIP_PATTERN_BY_SUFFIX = {"IS": r"\.E$", "BK": r"[.-]R$", "SA": r"(?<=\d)F$"} | dict.fromkeys(
    ("NS", "BO"), "-(EQ|BE|BZ|E|T|Z)$"
)

# Share classes that some brokers write with no separator; no pattern identifies them.
_SHARE_CLASS_TICKERS = (
    "BRK-A BRK-B BF-A BF-B LEN-B HEI-A MOG-A MOG-B CWEN-A UHAL-B GEF-B CRD-A CRD-B"
)
_SHARE_CLASS_ALIASES = {ticker.replace("-", ""): ticker for ticker in _SHARE_CLASS_TICKERS.split()}

KOREAN_CODE_PATTERN = re.compile(r"[0-9]{4}[0-9A-Z]{2}")  # newer codes hold letters: 0126Z0
BRAZILIAN_SYMBOL_PATTERN = re.compile(r"[A-Z][A-Z0-9]{3}([3-8]|11|3[1-9])F?")
US_MUTUAL_FUND_PATTERN = re.compile("[A-Z]{4}X")  # Nasdaq reserves this fifth letter.
# The form of Yahoo's symbols on an exchange, without the suffix. A symbol of another form is a
# broker's own code, or belongs to another market.
_SYMBOL_REGEX_BY_SUFFIXES = {
    ("",): r"[A-Z]{1,5}(-([ABV]|P[A-Z]?|W[ST]|UN|R[IT]))?",
    ("TO", "V", "NE", "CN"): r"[A-Z]{1,5}(-([ABFHUX]|P[A-Z]{1,2}|UN|WT))?",
    ("L", "IL"): r"[A-Z0-9]{1,4}(-[AB])?|0P\w{8}",
    ("ST", "CO", "HE", "OL"): r"[A-Z0-9]{1,6}(-([A-D]|SDB|PREF|SE|DK|FI))?",
    ("WA",): r"[A-Z0-9]{3}|ETF[A-Z0-9]+",
    ("IS",): r"[A-Z][A-Z0-9]{3,4}",
    ("PR",): r"[A-Z0-9]{2,5}",
    ("SA",): BRAZILIAN_SYMBOL_PATTERN.pattern,
    ("BA",): r"[A-Z]{1,5}|[A-Z]{4}\d",
    ("NS",): r"(?!\d+$)[A-Z0-9&]{2,10}(-(AUTO|INDIA|RE|N))?",
    ("BO", "MX", "SN", "CL", "KA", "AE", "BD", "BK"): r"[A-Z0-9&]+(-[A-Z0-9]{1,4})?",
    ("TA", "JO", "JK"): r"(?!\d+$)[A-Z0-9]{3,6}",
    ("SI",): r"[A-Z0-9]{3,4}",
    ("T",): r"\d[\dA-Z]\d[\dA-Z]",
    ("TW", "TWO"): r"[1-9]\d{3}[A-Z]?|00(5\d|61|[6-9]\d\d\d?[A-Z]?|4\d\d[A-Z])",
    ("HK", "SR", "KL"): r"\d{4,5}([A-Z]{2})?",
    ("KS", "KQ", "SS", "SZ"): KOREAN_CODE_PATTERN.pattern,
}
_SYMBOL_REGEX_BY_SUFFIX = {
    suffix: regex for suffixes, regex in _SYMBOL_REGEX_BY_SUFFIXES.items() for suffix in suffixes
}
_DEFAULT_SYMBOL_REGEX = r"(?!\d+$)[A-Z0-9]{1,6}|0P\w{8}"
# Matches most tickers, and provides a fast path for large lists.
_SIMPLE_TICKER_PATTERN = re.compile("[A-Z]+|[0-9]+")
_TICKER_PATTERN = re.compile(
    r"\^?[A-Z0-9][A-Z0-9&]{0,11}(-[A-Z0-9&]{1,8}){0,2}"
    r"(\.([A-Z]{1,2}|TWO|NYB|NYM|CME|CMX|CBT))?(=[XF])?"
)
_ISIN_OR_CUSIP_PATTERN = re.compile(r"[A-Z]{2}[A-Z0-9]{9}[0-9]|[0-9]{3}[A-Z0-9]{5}[0-9]")


def to_yahoo_symbol(text: str, exchange: str = "") -> str:
    """Convert a symbol to Yahoo's format.

    `brk.b`, `NYSE:BRK/B` and `BRK/B US Equity` all become `BRK-B`. Unrecognized text is only
    uppercased, and Yahoo symbols are unchanged.

    Args:
        text: The symbol in any supported format.
        exchange: Exchange name or code, used if `text` does not specify one.
    """
    if not exchange and _SIMPLE_TICKER_PATTERN.fullmatch(text):
        return _SHARE_CLASS_ALIASES.get(text, text)
    symbol = unicodedata.normalize("NFKC", text).strip().lstrip("='$").strip('"').strip()
    symbol = re.sub(r"^([A-Z]{2,4})([ab])(?=$|:)", r"\1-\2", symbol).upper()
    symbol = re.sub("[‐-―−]", "-", symbol)
    root, suffix = _split_exchange(symbol)
    if suffix is None:
        suffix = _resolve_suffix(root, exchange) or ""
    root = _normalize_root(root, suffix)
    return f"{root}.{suffix}" if suffix and root else root


@lru_cache(maxsize=1 << 16)
def is_ticker_like(text: str) -> bool:
    """Return whether `text` could be a ticker rather than a name, ISIN, date or amount."""
    if len(text) > 40:
        return False
    symbol = to_yahoo_symbol(text)
    if not re.search("[A-Z]", symbol):
        return bool(re.fullmatch(r"[0-9]{4,6}|\^[0-9]{3,6}", symbol))
    return bool(_TICKER_PATTERN.fullmatch(symbol)) and not _ISIN_OR_CUSIP_PATTERN.fullmatch(symbol)


def has_valid_form(ticker: str) -> bool:
    """Return whether Yahoo's `ticker` has the form of a symbol on the exchange of its suffix."""
    root, _, suffix = ticker.partition(".")
    regex = _SYMBOL_REGEX_BY_SUFFIX.get(suffix, _DEFAULT_SYMBOL_REGEX)
    return suffix in EXCHANGE_BY_SUFFIX and bool(re.fullmatch(regex, root))


def get_exchange_suffix(exchange: str) -> str | None:
    """Return Yahoo's suffix for an exchange name or code: "" for the US, None if unknown."""
    return _SUFFIX_BY_EXCHANGE_CODE.get(normalize_exchange_code(exchange))


def build_exchange_ticker(symbol: str, suffix: str) -> str:
    """Return Yahoo's ticker for `symbol` on the exchange `suffix`, or "" if invalid there."""
    root = unicodedata.normalize("NFKC", symbol).upper().strip("*= \"'")
    if suffix in ("SS", "SZ") and root.isdecimal():  # a Chinese code determines its exchange
        mainland_suffix = "SS" if root.zfill(6)[0] in "569" else "SZ"
        suffix = "HK" if len(root) == 5 else mainland_suffix
    if suffix in NUMERIC_CODE_SUFFIXES and not _NUMERIC_CODE_PATTERN.fullmatch(root):
        return ""
    if suffix:
        root = re.sub(_STRIP_PATTERN_BY_SUFFIX.get(suffix, "$^"), "", root).rstrip("./")
        root = re.sub("[./ _]", "-", _normalize_root(root, suffix))
    ticker = f"{root}.{suffix}" if suffix else to_yahoo_symbol(root)
    return ticker if _TICKER_PATTERN.fullmatch(ticker) else ""


def has_exchange_qualifier(symbol: str) -> bool:
    """Return whether `symbol` identifies its exchange, as SAP.DE, NYSE:KO and ^GSPC do."""
    if symbol.isalpha():
        return False
    return bool(re.search(r"^\^|=[XF]$", symbol)) or _split_exchange(symbol.upper())[1] is not None


def get_suffix_readings(symbol: str) -> list[str]:
    """Return Yahoo's reading of a symbol that names its exchange, then any other valid reading.

    RY.CA is in Cairo for Yahoo, and in Toronto for a broker that appends country codes.
    """
    ticker = to_yahoo_symbol(symbol)
    root, _, suffix = symbol.upper().rpartition(".")
    if suffix in EXCHANGE_BY_SUFFIX and SUFFIX_BY_COUNTRY.get(suffix, suffix) != suffix:
        other_ticker = build_exchange_ticker(root, SUFFIX_BY_COUNTRY[suffix])
        if other_ticker and has_valid_form(other_ticker):
            return [ticker, other_ticker]
    return [ticker]


def infer_suffix_notation(symbols: Iterable[str]) -> SuffixNotation:
    """Return whether the unambiguous suffixes of `symbols` are Yahoo's (.PA) or countries (.FR)."""
    suffixes = {
        symbol.rpartition(".")[2]
        for symbol in symbols
        if "." in symbol[:-1] and has_exchange_qualifier(symbol)
    }
    countries = {*SUFFIX_BY_COUNTRY, "UK"}
    has_yahoo_suffix = bool(suffixes & EXCHANGE_BY_SUFFIX.keys() - countries)
    if has_yahoo_suffix == bool(suffixes & countries - EXCHANGE_BY_SUFFIX.keys()):
        return "unknown"
    return "yahoo" if has_yahoo_suffix else "country"


def strip_exchange_suffix(ticker: str) -> str:
    """Return `ticker` without its exchange suffix, such as SAP for SAP.DE."""
    return ticker.rpartition(".")[0] or ticker


class TickerResolver:
    """A ticker lookup that accepts variants: brk.b matches BRK-B, and 005930.KS matches 005930.

    Args:
        available: The tickers to match against.
        accepts_bare_codes: Whether a numeric code without a suffix, such as 7203, matches the only
            available ticker that has this code, such as 7203.T.
    """

    def __init__(self, available: list[str], accepts_bare_codes: bool = False) -> None:
        self._tickers = available
        self._accepts_bare_codes = accepts_bare_codes
        self._ticker_set = set(available)

    def resolve(self, requested: list[str]) -> dict[str, str]:
        """Map each of `requested` to an available ticker, omitting those with no match."""
        matches = {
            ticker: ticker
            if ticker in self._ticker_set
            else self._ticker_by_match_key.get(_to_match_key(ticker))
            for ticker in requested
        }
        return {ticker: match for ticker, match in matches.items() if match is not None}

    @cached_property
    def _ticker_by_match_key(self) -> dict[str, str]:
        ticker_by_key = {_to_match_key(ticker): ticker for ticker in reversed(self._tickers)}
        if self._accepts_bare_codes:
            return _index_by_unique_code(self._tickers) | ticker_by_key
        return ticker_by_key


def match_tickers(requested: list[str], available: list[str]) -> dict[str, str]:
    """Map each of `requested` to its match in `available`, omitting those with none."""
    return TickerResolver(available).resolve(requested)


def _index_by_unique_code(tickers: list[str]) -> dict[str, str]:
    """Return the suffixed tickers by numeric code, omitting codes that several exchanges have."""
    tickers_by_code = defaultdict(set)
    for ticker in tickers:
        code, _, suffix = ticker.rpartition(".")
        if suffix in NUMERIC_CODE_SUFFIXES and _BARE_CODE_PATTERN.fullmatch(code):
            tickers_by_code[code].add(ticker)
    return {code: matches.pop() for code, matches in tickers_by_code.items() if len(matches) == 1}


@lru_cache(maxsize=1 << 16)
def _to_match_key(ticker: str) -> str:
    unsuffixed = ticker.strip().upper().removesuffix(".KS").removesuffix(".KQ")
    return unsuffixed.replace(".", "-").replace("/", "-")


def _resolve_suffix(root: str, exchange: str) -> str | None:
    if exchange.upper() == "TSE":  # Tokyo, whose codes are numbers, or Toronto
        return "T" if root[:1].isdigit() else "TO"
    return get_exchange_suffix(exchange)


def _split_exchange(symbol: str) -> tuple[str, str | None]:
    """Return the symbol's root and Yahoo's suffix, which is None if no exchange is named."""
    if match := re.fullmatch(r"([^:]+):([^:]+)", symbol):
        first, second = (part.strip() for part in match.groups())
        for exchange, root in ((first, second), (second, first)):
            if (suffix := _resolve_suffix(root, exchange)) is not None:
                return re.sub(_STRIP_PATTERN_BY_SUFFIX.get(suffix, "$^"), "", root), suffix
        if (first in _COLON_COUNTRIES) != (second in _COLON_COUNTRIES):
            root, country = (second, first) if first in _COLON_COUNTRIES else (first, second)
            return root, SUFFIX_BY_COUNTRY[country]
    if match := re.fullmatch(r"(SH|SZ|HK|US(?=\.))\.?((?<=US\.)[A-Z.]+|[0-9]{5,6})", symbol):
        return match[2], _SUFFIX_BY_EXCHANGE_CODE[match[1]]
    if match := re.fullmatch(r"(\S+) ([A-Z]{2})( EQUITY)?", symbol):
        if match[2] in _SUFFIX_BY_EXCHANGE_CODE:
            return match[1], _SUFFIX_BY_EXCHANGE_CODE[match[2]]
        if match[3] and match[2] in ("UN", "KS", "KQ"):
            return match[1], "" if match[2] == "UN" else match[2]
    if match := re.fullmatch(r"(.+)\.([A-Z0-9]+)", symbol):
        root, qualifier = match.groups()
        if qualifier in EXCHANGE_BY_SUFFIX:
            return root, qualifier
        if qualifier in _REUTERS_US_SUFFIXES or qualifier in _SUFFIX_BY_EXCHANGE_CODE:
            return root, _SUFFIX_BY_EXCHANGE_CODE.get(qualifier, "")
        # Some brokers append the country code, as in MC.FR.
        if qualifier in SUFFIX_BY_COUNTRY:
            return root, SUFFIX_BY_COUNTRY[qualifier]
        if re.fullmatch("(?!UN|WS)[A-Z]{2}", qualifier):
            return root, qualifier
    if re.fullmatch(r"[A-Z]{2}\.", symbol):  # London pads short symbols: BP.
        return symbol, "L"
    return symbol, None


def _normalize_root(root: str, suffix: str) -> str:
    if suffix in _CODE_WIDTH_BY_SUFFIX and root.isdecimal():
        return root.lstrip("0").zfill(_CODE_WIDTH_BY_SUFFIX[suffix])
    if re.fullmatch("A[0-9]{6}", root):  # Korean brokers put an A before the code
        return root[1:]
    root = root.rstrip("./")
    root = re.sub(r"^([A-Z]+)(?:[./ ]PR[./ ]?|\^)([A-Z]?)$", r"\1-P\2", root)
    root = re.sub(r"^([A-Z][A-Z0-9]{0,5})[./ _]([A-Z]|UN|WS|SDB)$", r"\1-\2", root)
    return root if suffix else _SHARE_CLASS_ALIASES.get(root, root)
