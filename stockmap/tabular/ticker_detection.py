"""Detection of tickers in headings, cells, file names and sheet names."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from stockmap.model.symbols import (
    build_exchange_ticker,
    get_exchange_suffix,
    is_ticker_like,
    to_yahoo_symbol,
)
from stockmap.tabular.currency_symbols import CURRENCY_SIGN_REGEX
from stockmap.tabular.synonyms import EXCHANGE_HINT_REGEXES, GENERIC_WORDS
from stockmap.utils.formatting import fold_text

_GENERIC_WORD_SET = set(fold_text(GENERIC_WORDS).split())
# (regex, symbol template) for download file names that also specify the exchange.
_DOWNLOAD_NAME_RULES = (
    (r"Quote-Equity-(.+?)-(?:EQ|BE|ALL)-\d.*", r"\1.NS"),
    (r"([^_]+)_(us|uk|de|jp|hk)_[dwm]", r"\1.\2"),
    (r".*(?:STOCK|FUND)_[A-Z]{2}_([A-Z]{4})_(.+)", r"\1:\2"),
    (r"([A-Z]+?)(?:_DLY)?_(.+), \d*[DWM](?:_\w+)?", r"\1:\2"),
)
LEADING_CODE_PATTERN = re.compile(r"(\d{4,6}[A-Z]?|\d{3}[A-Z])\s+(?=[^\x00-\x7f])")  # 7203 トヨタ
_BRACKETED_TICKER_PATTERN = re.compile(r"(.+?) ?[(\[]([^()\[\]]{1,20})[)\]]")
_QUALIFIED_TICKER_PATTERN = re.compile(r"^\d{6}$|\.[A-Z]{1,3}$|^\^")
_COMPANY_FILE_NAME_PATTERN = re.compile(r"(.+?) (?:Stock|Share|ETF) Price History")
_DATE_OR_PERIOD_PATTERN = re.compile(
    r"(?<![^\W_])(\d{4}[-_.]\d\d[-_.]\d\d|\d\d[-_.]\d\d[-_.]\d{4}|\d{8,}|(19|20)\d\d(?!\.[A-Z])"
    r"|\d\d?(d|y|yr|mo|wk)|v\d)(?![^\W_])",
    re.IGNORECASE,
)
_TOTAL_LABEL_PATTERN = re.compile(
    r"((account|positions|portfolio|grand|overall|sub|sous)[ -]?)?(totals?|sum)"
    r"( (value|portfolio|account|usd))?|(gesamt|zwischen)?summe|gesamt(wert)?|totale|totaal|totalt"
    r"|summa|i alt|yhteensa|razem|celkem|toplam|итого|всего|[합총소]계|[合小总總][計计合]"
)


def is_total_label(text: str) -> bool:
    """Return whether `text` labels a total or subtotal row. "SUM" is treated as a ticker."""
    return text != "SUM" and bool(_TOTAL_LABEL_PATTERN.fullmatch(fold_text(text).strip(":*")))


@lru_cache(maxsize=1 << 16)
def has_total_word(text: str) -> bool:
    """Return whether `text` starts or ends with a word for a total, as "Total Equities" does."""
    words = re.findall(r"[合小总總][計计合]|[합총소]계|[^\W合小总總]+", text[:200])
    return any(map(is_total_label, [text, *words[:1], *words[-1:]]))


def is_generic_word(word: str) -> bool:
    """Return whether `word`, ignoring trailing digits, is in `GENERIC_WORDS`."""
    return fold_text(word).rstrip("0123456789") in _GENERIC_WORD_SET


def is_natural_word(text: str) -> bool:
    """Return whether `text` looks like a word or name, even if it is a ticker in upper case."""
    return len(text) > 5 and text.isalpha() and not text.isupper()


@lru_cache(maxsize=1 << 16)
def is_unambiguous_ticker(text: str) -> bool:
    """Return whether `text` has the form of a ticker and cannot be an ordinary word."""
    if text[:2] != text[:2].upper() or (text.istitle() and text.isalpha() and len(text) > 1):
        return False
    return is_ticker_like(text) and not (len(text) > 4 and is_generic_word(text))


def extract_bracketed_ticker(text: str) -> str:
    """Return the ticker in "Apple (AAPL)" or "AAPL (USD)", or any other `text` unchanged."""
    match = _BRACKETED_TICKER_PATTERN.fullmatch(text[:200])
    if not match:
        return text
    if re.fullmatch(CURRENCY_SIGN_REGEX, match[2]):
        return match[1]
    is_name = ":" in match[2] or not is_unambiguous_ticker(match[1])
    return match[2] if is_unambiguous_ticker(match[2]) and is_name else text


def normalize_ticker_labels(labels: Sequence[str], context: str = "") -> list[str]:
    """Convert tickers to Yahoo's format, keeping company names.

    `context` is passed to `restore_leading_zeros`.
    """
    return [
        to_yahoo_symbol(label)
        if is_ticker_like(label) and not is_natural_word(label)
        else unicodedata.normalize("NFC", label)
        for label in restore_leading_zeros(list(map(extract_bracketed_ticker, labels)), context)
    ]


def restore_leading_zeros(labels: Sequence[str], context: str = "") -> list[str]:
    """Restore the leading zeros that a spreadsheet removed from six-digit codes.

    Four-digit codes are complete in Tokyo, Taipei and Hong Kong, so padding requires evidence of
    Korean codes: a longer code, or typical Korean last digits together with varying lengths or
    Korean text in `context`.
    """
    labels = [text.removesuffix(".0") if text[:-2].isdecimal() else text for text in labels]
    codes = {label for label in labels if label.isdecimal() and label.isascii() and len(label) < 7}
    if not codes or any(code[0] == "0" for code in codes):
        return labels
    lengths = set(map(len, codes))
    last_digits = {code[-1] for code in codes}
    is_korean = last_digits <= set("0579") and re.search("[가-힣]", context)
    if max(lengths) > 4 or is_korean or (last_digits == {"0"} and len(lengths) > 1):
        return [label.zfill(6) if label in codes else label for label in labels]
    return labels


def detect_exchange_suffixes(text: str) -> list[str]:
    """Return the suffixes of the exchanges that the words or script of `text` indicate."""
    return [
        suffix for suffix, regex in EXCHANGE_HINT_REGEXES.items() if re.search(regex, text, re.I)
    ]


def resolve_numeric_code(code: str, context: str) -> str:
    """Return the ticker for `code` on the exchange that `context` indicates, or ""."""
    tickers = (build_exchange_ticker(code, suffix) for suffix in detect_exchange_suffixes(context))
    return next(filter(None, tickers), "")


def extract_ticker_from_name(stem: str) -> str:
    """Return the ticker in a file or sheet name, in its original case, or "" if there is none."""
    stem = re.sub(r" ?\(\d+\)$", "", stem.strip())
    for pattern, template in _DOWNLOAD_NAME_RULES:
        match = re.fullmatch(pattern, stem)
        if match and is_ticker_like(match.expand(template)):
            return to_yahoo_symbol(match.expand(template))
    if extract_company_from_name(stem):
        return ""
    if is_unambiguous_ticker(stem) and stem != "DATA" and not re.search(r"-(19|20)\d\d", stem):
        return stem
    tokens = _extract_significant_words(stem)
    if len(tokens) == 2 and get_exchange_suffix(tokens[0]) is not None:
        tokens = [":".join(tokens)]
    elif len(tokens) == 2 and tokens[1].upper() in ("A", "B"):
        tokens = ["-".join(tokens)]
    elif len(tokens) > 1:
        # An upper-case word among other words may be a brand, as in PLUS K방산.
        bracketed = re.findall(r"[(\[]([^()\[\]]+)[)\]]", stem)
        tokens = [
            word
            for word in tokens
            if is_unambiguous_ticker(word)
            and (word in bracketed or _QUALIFIED_TICKER_PATTERN.search(word))
        ]
    if len(tokens) == 1 and is_ticker_like(tokens[0]) and not is_natural_word(tokens[0]):
        return tokens[0]
    return ""


def extract_company_from_name(stem: str) -> str:
    """Return the company in a name such as "Apple Stock Price History", or ""."""
    match = _COMPANY_FILE_NAME_PATTERN.match(stem)
    return match[1] if match else ""


def _extract_significant_words(stem: str) -> list[str]:
    tokens = []
    for word in re.split(r"[\s_,()\[\]]+", _DATE_OR_PERIOD_PATTERN.sub(" ", stem)):
        # ALL and NEW are tickers; all and new are not.
        parts = [
            part
            for part in word.split("-")
            if not is_generic_word(part) or (part.isupper() and len(part) < 4)
        ]
        tokens.append("-".join(parts).strip("-."))
    return [word for word in tokens if word]
