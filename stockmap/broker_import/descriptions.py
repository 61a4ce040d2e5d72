"""Parse free text that describes a trade, such as "Bought 5 Apple @ 180.50"."""

import re
from functools import lru_cache
from typing import NamedTuple

from stockmap.broker_import.action_words import propose_meaning, starts_with_trade_word
from stockmap.tabular.currency_symbols import CURRENCY_SIGN_REGEX

_MAX_TEXT_LENGTH = 200
_NUMBER_REGEX = r"\d(?:[\d.,]*\d)?"
# "4/10" is the executed part of an order.
_QUANTITY_PATTERN = re.compile(rf"(?<![^\s(:])([-+]?\.?{_NUMBER_REGEX})(?:/[\d.,]+)?(?![^\s@])")
_PRICE_PATTERN = re.compile(
    rf"(?:@| (?:at|a|à|zu je|zu|x|Kurs)(?= )| (?=[A-Z]{{3}} )(?:{CURRENCY_SIGN_REGEX}))"
    rf" ?(?:{CURRENCY_SIGN_REGEX})? ?(\.?{_NUMBER_REGEX})(?![\d%-]|/\d)"
)
_UNIT_PATTERN = re.compile(r" (shares?|share\(s\)|units?|stk|stück)(?!\w)\.?( of)?", re.IGNORECASE)
_TRAILING_RATIO_PATTERN = re.compile(r" \d+:\d+$")
_FILLER_WORDS = ("de", "di", "of", "von", "cpt", "comptant")


class Description(NamedTuple):
    """The parts of a description, which are "" where it has none."""

    name: str
    quantity: str = ""
    price: str = ""


@lru_cache(maxsize=1 << 16)
def parse_description(text: str) -> Description:
    """Split `text` into a name and a trade's figures. Without figures, all of it is the name."""
    text = text[:_MAX_TEXT_LENGTH]
    # A name may have a par value, as in "Coca-Cola Co USD 0.25".
    price = _PRICE_PATTERN.search(text, max(text.find("@"), 0))
    end = price.start() if price else len(text)

    def score_quantity(match: re.Match[str]) -> int:
        words = [word for word in text[: match.start()].split() if word not in _FILLER_WORDS]
        # A single letter, as in "B 20 VAS @ 102.87", may be a ticker unless a price follows.
        is_verb = words and propose_meaning(words[-1]).is_trade and (price or len(words[-1]) > 1)
        has_unit = _UNIT_PATTERN.match(text, match.end()) or words[-1:] == ["STK"]
        return (
            8 * bool(is_verb or (price and not words))
            + 4 * bool(has_unit)
            + 2 * bool(price and not text[match.end() : end].strip())
            + bool(price)
        )

    quantity = max(_QUANTITY_PATTERN.finditer(text, 0, end), key=score_quantity, default=None)
    if not (quantity and score_quantity(quantity)):
        return Description(text)
    unit = _UNIT_PATTERN.match(text, quantity.end())
    before, after = text[: quantity.start()], text[(unit or quantity).end() : end]
    is_name_after = re.match(r" [^\W_]", after) and (price or not _strip_action_words(before))
    name = after if is_name_after else _strip_action_words(before.removesuffix(" STK "))
    if not name and len(words := before.split()) > 1 and not propose_meaning(words[-1]).is_trade:
        name = words[-1] * words[-1].isupper()  # a ticker that is also a word, such as DIV
    return Description(name.strip(" :"), quantity[1].lstrip("+"), price[1] if price else "")


@lru_cache(maxsize=1 << 16)
def _strip_action_words(text: str) -> str:
    """Return `text` without leading words that say what a transaction does."""
    if not starts_with_trade_word(text.partition(" ")[0]) and starts_with_trade_word(text):
        text = text.partition(" ")[2]  # as in "You bought"
    while match := re.match(r"\W*([^\W\d]{2,})(?!\w)", text):
        if not (any(propose_meaning(match[1])) or match[1].lower() in _FILLER_WORDS):
            break
        text = text[match.end() :]
    return re.sub(r"^\((.*)\)$", r"\1", text.strip(" -:/,"))


def extract_name(text: str, is_described: bool) -> str:
    """Return the security's name in `text`, which is from a description if `is_described`."""
    if (is_described or "@" in text) and (description := parse_description(text)).quantity:
        return description.name
    return _strip_action_words(text) if is_described else _TRAILING_RATIO_PATTERN.sub("", text)
