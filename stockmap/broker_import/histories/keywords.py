"""Find the columns that say what each row does, and reduce their cells to one keyword per row."""

import re
from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from stockmap.broker_import.action_words import (
    Meaning,
    find_corporate_action,
    is_debit_word,
    is_executed_status,
    propose_meaning,
    starts_with_trade_word,
)
from stockmap.broker_import.column_evidence import (
    ColumnKind,
    ColumnProfile,
    compute_fraction,
    is_one_to_one,
    score_partition,
)
from stockmap.broker_import.histories.roles import RoleInferrer
from stockmap.broker_import.histories.securities import factorize_combinations
from stockmap.broker_import.identifier_roles import is_description
from stockmap.model.exchanges import infer_exchange
from stockmap.model.instruments import Security
from stockmap.tabular.grid import IndexArray, to_digit_patterns
from stockmap.tabular.headers import IDENTIFIER_ROLES, propose_role
from stockmap.tabular.table_detection import Table

NO_KEYWORD = "(no word)"
SEPARATOR = " · "
_MAX_CATEGORY_COUNT = 40
_MAX_WORD_COUNT = 6
_MIN_LIKELIHOOD_GAIN = 4


class Keyword(NamedTuple):
    """The words of a row's action cells, and its order status unless that means executed."""

    phrases: tuple[str, ...] = (NO_KEYWORD,)
    status: str = ""

    @property
    def label(self) -> str:
        return SEPARATOR.join(filter(None, (*self.phrases, self.status)))

    @property
    def meaning(self) -> Meaning:
        """The first value that any phrase proposes for each field."""
        fields = zip(*map(propose_meaning, self.phrases), strict=True)
        return Meaning._make(next(filter(None, values), values[0]) for values in fields)


class ActionColumns(NamedTuple):
    """The columns that say what each row does."""

    phrases: list[int]  # which make up the keyword
    explanations: list[int]  # whose free text may explain an unknown keyword
    status: int | None
    has_filled_quantity: bool  # whether a row with a quantity counts, whatever its status


def find_action_columns(inferrer: RoleInferrer) -> ActionColumns:
    """Return the columns with trade words, and those that predict which numbers a row has."""
    roles = inferrer.table.columns
    texts = inferrer.list_unassigned_columns(ColumnKind.TEXT)
    texts += [inferrer.profiles[roles[key]] for key in ("side", "type") if key in roles]
    descriptions = [inferrer.profiles[roles[key]] for key in ("described", "name") if key in roles]
    descriptions = [
        item for item in descriptions if has_trade_words(item, 0.2) or is_description(item)
    ]
    chosen = [item for item in texts if inferrer.user_roles.get(item.index) == "side"] or [
        item
        for item in texts
        if has_trade_words(item, min_fraction=0.02 if propose_role(item.heading) else 0.2)
        and propose_role(item.heading) in ("", "side", "type", "name")
    ]
    # A column of notes may also say "sold", but in far fewer rows.
    counts = {item: sum(map(starts_with_trade_word, item.texts)) for item in chosen}
    chosen.sort(
        key=lambda item: (
            item.index != roles.get("side"),
            2 * counts[item] < max(counts.values()),
            item.distinct_count,
        )
    )
    chosen = (chosen or descriptions)[:1]
    keys = [inferrer.profiles[roles[key]] for key in ("isin", "ticker") if key in roles]
    categories = [
        item
        for item in texts
        if propose_role(item.heading) or not any(_is_name_of(item, key) for key in keys)
        if item.distinct_count <= _MAX_CATEGORY_COUNT or propose_role(item.heading) == "side"
        if compute_fraction(item, lambda text: len(text) > 2 and infer_exchange(text)) < 0.5
    ]
    chosen += [item for item in categories if item not in chosen and _has_direction_words(item)]
    chosen = (
        chosen or [inferrer.profiles[roles[key]] for key in ("side", "type") if key in roles][:1]
    )
    # A direction column may stand beside one that names the kind of transaction.
    if all(item.distinct_count <= 2 for item in chosen):
        chosen += [
            item
            for item in categories
            if item not in chosen
            and any(propose_meaning(text).is_income for text in set(item.texts))
            and propose_role(item.heading) in ("", "side", "type")
            and item.is_filled.all()
        ][:1]
    shapes = _describe_row_shapes(inferrer)
    while candidates := [
        item
        for item in categories
        if item not in chosen and item.is_filled.mean() > (0.5 if chosen else 0.8)
    ]:
        best = max(candidates, key=lambda item: score_partition([*chosen, item], shapes))
        gain = score_partition([*chosen, best], shapes) - score_partition(chosen, shapes)
        if gain < (_MIN_LIKELIHOOD_GAIN if chosen else 0):
            break
        chosen.append(best)
    statuses = (
        item for item in categories if item not in chosen[:1] and _is_status(item, inferrer)
    )
    status = roles.get("status", next((item.index for item in statuses), None))
    explanations = [
        item.index
        for item in (*texts, *descriptions)
        if item not in chosen
        and propose_role(item.heading) in ("side", "type", "name")
        and not any(_is_name_of(item, key) for key in keys)
    ]
    phrases = [item.index for item in chosen if item.index != status]
    is_executed = "quantity" in roles and (
        is_executed_status(inferrer.profiles[roles["quantity"]].heading)
        or inferrer.sizes.has_filled_quantity
    )
    return ActionColumns(phrases, explanations, status, bool(is_executed))


def _is_name_of(profile: ColumnProfile, key: ColumnProfile) -> bool:
    """Return whether all rows of a security share one text, as they do a name such as Best Buy."""
    has_repeats = profile.distinct_count == key.distinct_count < key.is_filled.sum()
    return bool(has_repeats) and is_one_to_one(profile, key)


def _is_status(profile: ColumnProfile, inferrer: RoleInferrer) -> bool:
    """Return whether all paid rows share one text, and some priced but unpaid rows have another."""
    is_paid, is_priced = (
        np.any(
            [np.zeros_like(profile.is_filled)]
            + [
                inferrer.profiles[column].is_filled
                for role, column in inferrer.table.columns.items()
                if role in roles
            ],
            axis=0,
        )
        for roles in (("amount", "debit", "credit"), ("price", "sold price"))
    )
    paid_codes = set(profile.codes[is_paid & profile.is_filled])
    is_other = ~np.isin(profile.codes, [-1, *paid_codes])
    return len(paid_codes) == 1 and bool(is_other.any() and is_priced[is_other].all())


def has_trade_words(profile: ColumnProfile, min_fraction: float) -> bool:
    """Return whether at least `min_fraction` of the filled cells start with a trade word."""
    if any(text.lower().startswith("long") and len(text) < 10 for text in set(profile.texts)):
        return False  # "Short" is then a holding period or the side of a position.
    # A single letter may be a ticker or a flag, unless the heading or all other cells agree.
    letters = compute_fraction(
        profile, lambda text: len(text) == 1 and propose_meaning(text).is_trade
    )
    is_side = (letters == 1 and profile.distinct_count > 1) or propose_role(profile.heading) in (
        "side",
        "type",
    )
    return compute_fraction(profile, starts_with_trade_word) + letters * is_side >= min_fraction


def _has_direction_words(profile: ColumnProfile) -> bool:
    return profile.distinct_count <= 2 and any(
        is_debit_word(text) or (len(text) > 1 and propose_meaning(text).direction)
        for text in set(profile.texts)
    )


def _describe_row_shapes(inferrer: RoleInferrer) -> list[Hashable]:
    """Return, for each sampled row, which numbers it has and their signs."""
    roles = inferrer.table.columns
    numbers = {role: inferrer.profiles[column].numbers for role, column in roles.items()}
    signed_roles = ("quantity", "bought quantity", "sold quantity", "price", "amount", "debit")
    features = [np.sign(np.nan_to_num(numbers[role])) for role in signed_roles if role in roles]
    features += [
        inferrer.profiles[roles[key]].is_filled for key in IDENTIFIER_ROLES if key in roles
    ]
    # Only a sale has a realised gain.
    features += [item.is_filled for item in inferrer.list_unassigned_columns(ColumnKind.NUMBER)]
    if {"quantity", "price", "amount"} <= roles.keys():
        excess = abs(numbers["amount"]) - abs(numbers["quantity"] * numbers["price"])
        features.append(np.sign(np.nan_to_num(excess).round(1)))
    return list(zip(*features, strict=True))


def extract_keywords(
    table: Table,
    action_columns: ActionColumns,
    securities: list[Security],
    security_indices: IndexArray,
) -> tuple[list[Keyword], IndexArray]:
    """Return the distinct keywords and each row's index into them."""
    columns = [*action_columns.phrases, *action_columns.explanations]
    status_role = {} if action_columns.status is None else {"status": action_columns.status}
    statuses, status_codes = _find_unexecuted_statuses(replace(table, columns=status_role))
    if action_columns.has_filled_quantity:
        is_filled = abs(table.parse_numbers("quantity", strict=False)) > 0
        statuses, status_codes = [*statuses, ""], np.where(is_filled, len(statuses), status_codes)
    code_columns = [status_codes]
    for column in columns:
        texts, codes = table.grid.encode_column(column)
        patterns = to_digit_patterns(texts).dictionary_encode()
        code_columns.append(np.asarray(patterns.indices).take(codes[table.row_selection]))
    rows, inverse = factorize_combinations([*code_columns, security_indices])
    cells = [table.grid.get_cells(table.rows[rows], [column]).to_pylist() for column in columns]
    keywords = []
    names = table.select_rows(rows).get_texts("name")
    for index, status_code, name, *texts in zip(
        security_indices[rows], status_codes[rows], names, *cells, strict=True
    ):
        phrases = [_extract_leading_words(text, securities[index]) for text in texts]
        selected = list(filter(None, phrases[: len(action_columns.phrases)]))
        if not any(any(propose_meaning(phrase)) for phrase in selected):
            selected += [
                phrase for phrase in phrases if len(phrase) > 1 and any(propose_meaning(phrase))
            ][:1]
        if not any(item.direction or item.is_split for item in map(propose_meaning, selected)):
            selected += filter(None, [find_corporate_action(name)])
        selected = selected or list(filter(None, phrases))[:1] * bool(action_columns.phrases)
        keywords.append(
            Keyword(tuple(dict.fromkeys(selected)) or (NO_KEYWORD,), statuses[status_code])
        )
    codes, unique_keywords = pd.factorize(np.fromiter(keywords, object, len(keywords)))
    return list(unique_keywords), codes[inverse]


def describe_keywords(keywords: list[Keyword]) -> pd.DataFrame:
    """Return a row for each of `keywords`, with the fields of its `Meaning` and some more."""
    frame = pd.DataFrame([keyword.meaning for keyword in keywords])
    return frame.assign(
        is_payment=frame["is_income"] | frame["is_cost"],
        is_debit=[any(map(is_debit_word, keyword.phrases)) for keyword in keywords],
        is_cancelled=[is_executed_status(keyword.status) is False for keyword in keywords],
        has_status=[bool(keyword.status) for keyword in keywords],
        is_one_word=[" " not in keyword.label for keyword in keywords],
    )


def _find_unexecuted_statuses(table: Table) -> tuple[list[str], IndexArray]:
    """Return the distinct statuses, with "" for those that mean executed, and each row's index."""
    statuses, codes = table.factorize_column("status")
    outcomes = list(map(is_executed_status, statuses))
    if True not in outcomes:  # The commonest unknown status is taken to mean executed.
        counts = np.bincount(codes) * [
            outcome is None and bool(text) for text, outcome in zip(statuses, outcomes, strict=True)
        ]
        outcomes[int(counts.argmax())] = bool(counts.any())
    return [
        "" if outcome else text for text, outcome in zip(statuses, outcomes, strict=True)
    ], codes


def _extract_leading_words(text: str, security: Security) -> str:
    """Return the first phrase of `text`, without the security's name and any numbers."""
    for identifier in (security.name, security.name[:12], security.symbol):
        head, match, tail = text.partition(identifier) if len(identifier) > 1 else (text, "", "")
        is_whole = not (head[-1:].isalpha() or (tail[:1].isalpha() and len(identifier) < 12))
        if match and is_whole and not (text == identifier and starts_with_trade_word(text)):
            text = f"{head}@{tail}"
    phrases = (part.strip(" ():-,.") for part in re.split(r"[\d@]", text))
    words = next((phrase.split() for phrase in phrases if re.search(r"[^\W\d]", phrase)), [])
    ends_with_preposition = [word.lower() for word in words[:_MAX_WORD_COUNT][-1:]] == ["to"]
    return " ".join(words[: _MAX_WORD_COUNT + ends_with_preposition])
