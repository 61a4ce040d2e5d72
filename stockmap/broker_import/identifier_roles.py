"""Choose the columns that identify securities, in tables of positions and of transactions.

Headings propose them. The cells decide: the rows of one security have similar prices, and its
ticker, name and ISIN correspond one to one. Scores approximate log-likelihood ratios.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from stockmap.broker_import.action_words import is_trade_word, starts_with_trade_word
from stockmap.broker_import.column_evidence import (
    ColumnKind,
    ColumnProfile,
    compute_fraction,
    is_one_to_one,
    mask_texts,
    score_continuity,
    score_partition,
)
from stockmap.broker_import.descriptions import extract_name, parse_description
from stockmap.broker_import.security_parser import extract_symbol, is_symbol
from stockmap.catalog.well_known_symbols import find_symbol_markets
from stockmap.model.exchanges import infer_exchange
from stockmap.model.instruments import ISIN_PATTERN, is_security_code, to_isins
from stockmap.model.symbols import has_exchange_qualifier
from stockmap.tabular.currency_symbols import APPROXIMATE_USD_RATES
from stockmap.tabular.headers import IDENTIFIER_ROLES
from stockmap.tabular.numbers import BoolArray, parse_number
from stockmap.tabular.ticker_detection import is_unambiguous_ticker

_MIN_SCORE_MARGIN = 2
_HEADING_SCORE = 6
# A heading with one of these proposals, such as "Valor" or "Market", may head other cells.
_OPEN_PROPOSALS = ("", "exchange", "value", "quantity", "price", "other", *IDENTIFIER_ROLES)
_DESCRIPTION_PROPOSALS = ("side", "type", "remark")
_WKN_PATTERN = re.compile(r"(?=.*\d)[A-Z\d]{6}")
_FLAGS = {"", "Y", "N", "YES", "NO", "TRUE", "FALSE", "EQ", "BE"}  # and trading series


class IdentifierSelector:
    """The candidates for the identifier roles of one table."""

    def __init__(
        self,
        profiles: Sequence[ColumnProfile],
        proposals: Mapping[int, str],
        roles: Mapping[str, int],
        user_roles: Mapping[int, str],
    ) -> None:
        """`proposals` has the role that each heading suggests, and `roles` those assigned."""
        self._proposals, self._roles, self._user_roles = proposals, dict(roles), user_roles
        self._numeric = [item for item in profiles if item.kind is ColumnKind.NUMBER]
        self._profiles = {item.index: item for item in profiles if item.is_filled.any()}
        self._candidates = []
        for item in self._profiles.values():
            is_described = item.index != roles.get("ticker") and is_description(item)
            identities = _extract_identities(item, is_described)
            self._profiles[item.index] = identities
            proposals_allowed = _OPEN_PROPOSALS + _DESCRIPTION_PROPOSALS * is_described
            if item.kind is ColumnKind.NUMBER:
                proposals_allowed = ("", *IDENTIFIER_ROLES)
            if item.index not in user_roles and proposals[item.index] in proposals_allowed:
                is_free = item.index not in (roles.get("exchange"), roles.get("status"))
                if is_free and _may_identify(identities):
                    self._candidates.append(identities)

    def select_roles(self, prices: Sequence[ColumnProfile], is_sized: BoolArray) -> dict[str, int]:
        """Return the table's roles, with no identifier if two columns fit equally well.

        Args:
            prices: Columns of which one may hold prices.
            is_sized: A mask of the sampled rows that must name a security.
        """
        self._assign_code_column()
        self._release_symbol_column()
        self._release_name_column()
        self._candidates = [
            item
            for item in self._candidates
            if item not in prices
            if self._proposals[item.index] in IDENTIFIER_ROLES
            or compute_fraction(mask_texts(item, is_sized), is_trade_word) < 0.8
        ]
        candidates = [
            item
            for item in self._candidates
            if item.is_filled[is_sized].sum() > 0.6 * is_sized.sum()
            if item.kind is ColumnKind.TEXT or item.distinct_count > 1
        ]
        for item in candidates:
            is_open = not (self._get_profile("ticker") or self._proposals[item.index])
            if is_open and not item.is_derived and _has_known_symbols(mask_texts(item, is_sized)):
                self._assign("ticker", item)
        key = self._find_stated_key(is_sized) or self._find_key(candidates, prices, is_sized)
        if not key:
            return self._roles
        for role in {"ticker", "name"} & self._roles.keys():
            stated = self._get_profile(role)
            is_shared = role == "name" and stated and _is_coarser(stated, key, is_sized)
            if (is_shared or not stated) and self._roles[role] not in self._user_roles:
                del self._roles[role]
        self._assign_companions(key, is_sized)
        return self._roles

    def _get_profile(self, role: str) -> ColumnProfile | None:
        return self._profiles.get(self._roles.get(role, -1))

    def _assign(self, role: str, profile: ColumnProfile) -> None:
        """Give `role` to `profile` alone, except that a description keeps saying what rows do."""
        if role not in self._user_roles.values():
            self._roles = {
                name: column
                for name, column in self._roles.items()
                if column != profile.index or name in _DESCRIPTION_PROPOSALS
            } | {role: profile.index}

    def _assign_code_column(self) -> None:
        """Give the role "isin" to a column of valid codes, preferring ISINs."""
        stated = self._get_profile("isin")
        columns = [
            item
            for item in self._profiles.values()
            if item.index not in self._user_roles
            and (item.kind is ColumnKind.ISIN or self._proposals[item.index] == "isin")
            and compute_fraction(item, is_security_code) > 0.5
            and (self._proposals[item.index] == "isin" or any(map(to_isins, {*item.texts})))
            and (item is stated or item.index not in self._roles.values())
        ]
        columns.sort(key=lambda item: (item.kind is not ColumnKind.ISIN, item is not stated))
        if columns:
            self._assign("isin", columns[0])

    def _release_symbol_column(self) -> None:
        """Take a column of symbols for the tickers if it is headed as names, but cannot be."""
        name, ticker = self._get_profile("name"), self._get_profile("ticker")
        if not name or name.index in self._user_roles or ticker:
            return
        has_suffixes = (
            "isin" in self._roles and compute_fraction(name, has_exchange_qualifier) > 0.9
        )
        if compute_fraction(name, is_unambiguous_ticker) > 0.9 and (
            has_suffixes
            or any(
                is_one_to_one(item, name) and compute_fraction(item, _is_phrase) > 0.7
                for item in self._candidates
                if self._proposals[item.index] == "name"
            )
        ):
            self._assign("ticker", name)

    def _release_name_column(self) -> None:
        """Take a column of names that is headed as tickers for the names, if another has those."""
        ticker = self._get_profile("ticker")
        if (
            not ticker
            or ticker.index in self._user_roles
            or compute_fraction(ticker, _is_phrase) < 0.7
        ):
            return
        if any(
            compute_fraction(item, _is_symbol) > 0.8 and is_one_to_one(item, ticker)
            for item in self._candidates
            if self._proposals[item.index] in ("", "ticker") and item.distinct_count > 1
        ):
            self._assign("name", ticker)

    def _find_stated_key(self, is_sized: BoolArray) -> ColumnProfile | None:
        """Return the user's identifier column, or else that of the codes or the tickers."""
        ticker = self._get_profile("ticker")
        has_flags = ticker and ticker.index not in self._user_roles and {*ticker.texts} <= _FLAGS
        if ticker and has_flags and any(_is_coarser(ticker, x, is_sized) for x in self._candidates):
            del self._roles["ticker"]
        name = self._get_profile("name")
        is_bound = name and name.index in self._user_roles
        stated = self._get_profile("isin") or self._get_profile("ticker")
        return stated or (name if is_bound else None)

    def _find_key(
        self,
        candidates: Sequence[ColumnProfile],
        prices: Sequence[ColumnProfile],
        is_sized: BoolArray,
    ) -> ColumnProfile | None:
        signs = (np.sign(np.nan_to_num(item.numbers)) for item in self._numeric)
        shapes = list(zip(*signs, strict=True))
        price_values = [np.where(is_sized, item.numbers, np.nan) for item in prices]
        base_score = sum(count * np.log(count / len(shapes)) for count in Counter(shapes).values())
        scores = {}
        for item in candidates:
            # An action predicts which numbers a row has. A security predicts only the price.
            presence = replace(item, texts=[text and "-" for text in item.texts])
            gain = score_partition([item], shapes) - max(
                score_partition([presence], shapes), base_score
            )
            has_companion = any(
                other is not item and other.distinct_count > 1 and is_one_to_one(other, item)
                for other in candidates
            )
            scores[item] = (
                max((score_continuity(values, item.codes) for values in price_values), default=0)
                - max(gain, 0)
                + _HEADING_SCORE * (self._proposals[item.index] == "name")
                + _MIN_SCORE_MARGIN * (self._roles.get("name") == item.index)
                + 2 * min(len(set(item.codes[is_sized])), 3)
                + 3 * (compute_fraction(item, _is_symbol) > 0.8)
                + 3 * (not item.is_filled.all() and item.is_filled[is_sized].all())
                + 4 * has_companion
                + 4 * item.is_derived
                - _HEADING_SCORE * (self._proposals[item.index] == "other")
                - 4 * (item.distinct_count == 1 and self._proposals[item.index] != "name")
                - 8 * (item.kind is ColumnKind.NUMBER)
            )
        if not scores:
            return self._get_profile("name")
        best, *others = sorted(scores, key=lambda item: -scores[item])
        has_rival = any(
            scores[best] - scores[other] < _MIN_SCORE_MARGIN
            and not is_one_to_one(mask_texts(best, is_sized), other)
            for other in others
        )
        return self._get_profile("name") if has_rival else best

    def _assign_companions(self, key: ColumnProfile, is_sized: BoolArray) -> None:
        """Give the free roles to `key` and to the columns that correspond to it one to one."""
        is_informative = key.distinct_count > 1 or not key.is_filled.all()
        is_keyed = key.is_filled & is_sized
        # Bonds have no tickers, but may name the index that their interest follows.
        maturity = self._get_profile("maturity")
        lists_bonds = "isin" in self._roles and maturity and maturity.is_filled[is_sized].all()
        companions = [
            item
            for item in self._candidates
            if item.index not in map(self._roles.get, IDENTIFIER_ROLES)
            if item is key
            or (
                (is_informative or self._proposals[item.index] in IDENTIFIER_ROLES)
                and self._proposals[item.index] != "other"
                and item.is_filled[is_keyed].sum() > 0.6 * is_keyed.sum()
                and compute_fraction(item, infer_exchange) < 0.8
                and is_one_to_one(item, key)
                and (item.kind is ColumnKind.TEXT or "isin" not in self._roles)
            )
        ]
        symbols = [
            item
            for item in companions
            if compute_fraction(mask_texts(item, is_sized), _is_symbol) > 0.7
            if not (item.is_derived or lists_bonds)
            # Long words in upper case are names, unless another column has those.
            if len(companions) > 1
            or self._get_profile("name")
            or compute_fraction(item, lambda text: len(text) > 5 and text.isalpha()) < 0.3
            # A heading for codes may head tickers, but a WKN only resembles one.
            if self._proposals[item.index] != "isin" or compute_fraction(item, str.isalpha) > 0.7
            if "isin" not in self._roles or compute_fraction(item, _WKN_PATTERN.fullmatch) < 0.9
        ]
        if symbols and not self._get_profile("ticker"):
            ticker = max(
                symbols,
                key=lambda item: (
                    self._proposals[item.index] == "ticker",
                    self._proposals[item.index] != "name",
                    compute_fraction(item, lambda text: 1 < len(text) < 8),
                ),
            )
            self._assign("ticker", ticker)
        names = [
            item
            for item in companions
            if item.index != self._roles.get("ticker") and item.kind is ColumnKind.TEXT
            if item is key or compute_fraction(item, _is_name) > 0.5
        ]
        if names and not self._get_profile("name"):
            self._assign("name", max(names, key=lambda item: self._proposals[item.index] == "name"))


def is_description(profile: ColumnProfile) -> bool:
    """Return whether the cells of `profile` say what their rows do, as "Bought 5 Apple" does."""
    # One company's name may start with such a word.
    phrases = {*filter(starts_with_trade_word, {*profile.texts})}
    is_varied = len(phrases) > 1 or any(parse_description(text).quantity for text in phrases)
    return profile.kind is ColumnKind.TEXT and (
        (compute_fraction(profile, starts_with_trade_word) >= 0.2 and is_varied)
        or compute_fraction(profile, lambda text: parse_description(text).price) >= 0.2
    )


def _extract_identities(profile: ColumnProfile, is_described: bool) -> ColumnProfile:
    """Return `profile` with only the symbol or the name that each cell contains."""
    if profile.kind is not ColumnKind.TEXT:
        return profile
    texts = [extract_symbol(extract_name(text, is_described)) for text in profile.texts]
    changed_count = np.sum(np.array(texts) != profile.texts)
    return replace(
        profile, texts=texts, is_derived=bool(2 * changed_count > profile.is_filled.sum())
    )


def _is_coarser(profile: ColumnProfile, key: ColumnProfile, is_sized: BoolArray) -> bool:
    """Return whether many securities share one text, as they do an action or an account."""
    texts = mask_texts(profile, is_sized).texts
    pairs = {pair for pair in zip(texts, key.texts, strict=True) if all(pair)}
    return len(pairs) > 1.5 * len(dict(pairs)) or not any(profile.texts)


def _may_identify(profile: ColumnProfile) -> bool:
    if profile.kind is ColumnKind.NUMBER:
        codes = set(filter(None, profile.texts))
        is_round = sum(code.endswith("00") for code in codes) > len(codes) / 2
        # A quantity or an amount must never be taken for a code, which would be sent to Yahoo.
        is_code = 1.2 * len(codes) < profile.is_filled.sum() or min(codes).startswith("0")
        return all(map(_is_symbol, codes)) and not is_round and bool(is_code)
    return (
        profile.kind is ColumnKind.TEXT
        and not {text.upper() for text in profile.texts} <= _FLAGS
        and compute_fraction(profile, lambda text: _is_symbol(text) or _is_name(text)) > 0.6
        and max(map(len, profile.texts)) > 1
    )


def _has_known_symbols(profile: ColumnProfile) -> bool:
    """Return whether all cells have the form of symbols, and most are those of listed stocks."""
    roots = {re.split(r"\W", text.strip(". -"))[0] for text in profile.texts} - {""}
    known = [root for root in roots if find_symbol_markets(root) and not infer_exchange(root)]
    is_known = len(known) > max(len(roots) / 2, 2)
    return is_known and compute_fraction(profile, lambda text: _is_symbol(text.strip("."))) > 0.7


def _is_symbol(text: str) -> bool:
    if text.isdecimal():
        return 4 <= len(text) <= 6
    is_reference = parse_number(text) or re.search(r"\d{4}(?!\w*\.[A-Z])", text)
    is_local = text.isupper() and " " not in text and is_symbol(text, has_market=True)
    is_ticker = is_unambiguous_ticker(text) or is_local
    return is_ticker and not is_reference and text not in APPROXIMATE_USD_RATES


def _is_phrase(text: str) -> bool:
    return " " in text and not _is_symbol(text)


def _is_name(text: str) -> bool:
    is_wordy = re.search(r"[^\W\d]{3}|[^\x00-\u2e7f]{2}", text) and not re.search(r"\d{5}", text)
    return bool(is_wordy or ISIN_PATTERN.search(text))
