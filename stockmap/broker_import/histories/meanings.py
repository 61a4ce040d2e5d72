"""Decide what each keyword does to the shares held.

Rows are classed by keyword and kind. A class's words and signs give its candidate types, each with
a prior cost. `ledger_fit` adds the cost of the ledger that a choice of types implies. The cheapest
choice is taken, unless another is nearly as cheap and leaves different holdings.
"""

import heapq
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from stockmap.broker_import.action_words import Meaning
from stockmap.broker_import.histories.keywords import SEPARATOR, Keyword
from stockmap.broker_import.histories.ledger_fit import LedgerModel
from stockmap.broker_import.histories.row_evidence import RowKind, add_directions, add_kinds
from stockmap.broker_import.histories.transaction_type import TransactionType
from stockmap.tabular.numbers import BoolArray, FloatArray

_IN, _OUT = TransactionType.TRANSFER_IN, TransactionType.TRANSFER_OUT
_IGNORE, _SIGNED = TransactionType.IGNORE, TransactionType.SIGNED_TRANSFER
_TOTAL, _RATIO = TransactionType.SPLIT_TOTAL, TransactionType.SPLIT_RATIO
_TRADE_TYPES = {
    _IN: TransactionType.BUY,
    _OUT: TransactionType.SELL,
    _SIGNED: TransactionType.SIGNED_TRADE,
}
_KIND_LABELS = {
    RowKind.TRADE: "at a market price",
    RowKind.PAYMENT: "small payment",
    RowKind.MOVE: "no trade",
    RowKind.RATIO: "no quantity",
}
# Costs approximate negative log-likelihoods.
_MIN_COST_MARGIN = 2.4
# That of a type that only a running share balance supports. It is doubled for paid trades.
_OVERRULE_COST = 4
_SEARCH_COST_WINDOW = 7
_MAX_EVALUATION_COUNT = 600

Priors = dict[TransactionType, float]


class RowClass(NamedTuple):
    """The rows of one keyword and kind. `label` is the key of the user's action."""

    label: str
    keyword: Keyword
    kind: RowKind
    rows: pd.DataFrame
    has_trade_sibling: bool  # whether other rows with the same first phrase are trades


def solve_types(
    frame: pd.DataFrame, keywords: list[Keyword], user_types: Mapping[str, TransactionType]
) -> tuple[pd.DataFrame, dict[str, TransactionType | None]]:
    """Return the reading that fits best.

    Args:
        frame: The rows of a `Transactions` that may move shares, with the fields of `Meaning`.
        keywords: Its keywords.
        user_types: The user's types, by case-folded label.

    Returns:
        The rows by position, with `kind`, `label`, `type` and the arrays of their `LedgerFit`
        added, and the type of each label, which is None if the evidence is inconclusive.
    """
    frame = frame.sort_values("position", kind="stable", ignore_index=True)
    add_kinds(frame)
    add_directions(frame)
    classes = _list_classes(frame, keywords)
    user_choices = [_find_user_type(item, user_types) for item in classes]
    has_balance = bool(frame["share_balance"].notna().any())
    priors = [
        {choice: 0.0} if choice else _propose_types(item, classes, has_balance)
        for item, choice in zip(classes, user_choices, strict=True)
    ]
    model = LedgerModel(frame, [item.rows.index.to_numpy() for item in classes])
    best, is_uncertain = _search_types(model, priors)
    fit = model.fit_types(best)
    is_sale = (fit.change < 0) & (frame["kind"] == RowKind.TRADE)
    types: dict[str, TransactionType | None] = {}
    class_indices = np.zeros(len(frame), np.intp)
    for index, item in enumerate(classes):
        # Reading every trade as a purchase always fits, so that alone is no evidence.
        is_default = priors[index].get(_OUT) == 0 and best[index] is _IN and not has_balance
        is_trade = item.kind is not RowKind.MOVE and not item.keyword.meaning.is_split
        is_trade |= item.keyword.meaning.is_trade
        if is_uncertain[index] or (is_default and item.kind is RowKind.TRADE and not is_sale.any()):
            types[item.label] = None
        elif is_trade and not user_choices[index]:
            types[item.label] = _TRADE_TYPES.get(best[index], best[index])
        else:
            types[item.label] = best[index]
        class_indices[item.rows.index] = index
    for name, values in (("label", types), ("type", types.values())):
        frame[name] = pd.Series(np.array(list(values), object)[class_indices], dtype=object)
    frame["is_user_type"] = np.array(user_choices, bool)[class_indices]
    frame = frame.assign(**dict(list(fit._asdict().items())[2:]))
    frame["is_short_sale"] |= frame["share_balance"].lt(0) | _find_short_sales(frame)
    return frame, types


def _find_short_sales(frame: pd.DataFrame) -> pd.Series[bool]:
    """Return a mask of the sales, if the file has words that only open and only cover shorts."""
    is_trade, change, labels = frame["kind"].eq(RowKind.TRADE), frame["change"], frame["label"]
    is_short = is_trade & frame["held"].lt(1e-6) & (frame["held"] - change).lt(1e-6)
    is_short_word = is_short.groupby(labels).transform("all")
    has_cover_word = is_short_word[change > 0].any() and (is_trade & ~is_short)[change > 0].any()
    return is_short_word & change.lt(0) & bool(has_cover_word)


def _list_classes(frame: pd.DataFrame, keywords: list[Keyword]) -> list[RowClass]:
    indices = frame.groupby(frame["keyword"] * len(RowKind) + frame["kind"]).indices.values()
    groups = sorted((frame.iloc[rows] for rows in indices), key=len, reverse=True)
    trade_keywords = frame.loc[frame["kind"] == RowKind.TRADE, "keyword"].unique()
    trade_phrases = {keywords[index].phrases[0] for index in trade_keywords}
    classes: dict[str, RowClass] = {}
    for rows in groups:
        keyword, kind = keywords[rows["keyword"].iloc[0]], RowKind(rows["kind"].iloc[0])
        label = keyword.label
        if label in classes:
            label += SEPARATOR + _KIND_LABELS[kind]
        has_sibling = kind != RowKind.TRADE and keyword.phrases[0] in trade_phrases
        classes[label] = RowClass(label, keyword, kind, rows, has_sibling)
    return list(classes.values())


def _find_user_type(
    row_class: RowClass, user_types: Mapping[str, TransactionType]
) -> TransactionType | None:
    keyword = row_class.keyword
    is_main = row_class.label == keyword.label and not keyword.status
    labels = [row_class.label, *(keyword.phrases if is_main else ())]
    return next(filter(None, (user_types.get(label.casefold()) for label in labels)), None)


def _propose_types(row_class: RowClass, classes: list[RowClass], has_balance: bool) -> Priors:
    """Return the candidate types of `row_class`, with their costs."""
    rows, meaning = row_class.rows, row_class.keyword.meaning
    if row_class.kind is RowKind.RATIO:
        return {_RATIO: 0} if meaning.is_split else {_RATIO: 0, _IGNORE: 0}
    if meaning.moves_nothing and not (meaning.is_trade and row_class.kind is RowKind.TRADE):
        # A transfer may bring the shares into the file, unless it repeats the quantity held.
        priors: Priors = {_IGNORE: 0, _IN: 0} if meaning.is_transfer else {_IGNORE: 0}
    elif rows["is_expiry"].all() and not meaning.direction:
        priors = {_TOTAL: 0} if rows["is_option"].all() else {_IGNORE: 0, _IN: 0, _OUT: 0}
    elif meaning.is_split:
        priors = _propose_split_types(rows, meaning)
    else:
        priors = _propose_directions(row_class, classes)
        priors = _add_other_types(row_class, priors)
    if row_class.keyword.status:  # The order may not have been executed.
        changes = rows["cash_change"].dropna()
        is_unpaid = row_class.has_trade_sibling and not (abs(rows["cash"]) > 0).any()
        if is_unpaid or (changes.size and (changes == 0).all()):
            priors = dict.fromkeys(priors, 3.0)
        if not (changes.size and (changes != 0).all()):
            priors[_IGNORE] = 0
    if has_balance:
        is_paid = row_class.kind is RowKind.TRADE and (abs(rows["cash"]) > 0).all()
        cost = min(priors.values()) + _OVERRULE_COST * (2 if is_paid else 1)
        for key in (_IN, _OUT, _IGNORE, TransactionType.BY_BALANCE):
            priors.setdefault(key, cost)
    return priors


def _propose_split_types(rows: pd.DataFrame, meaning: Meaning) -> Priors:
    if (rows["by_sign"] < 0).any():
        return {_SIGNED if (rows["quantity"] > 0).any() else _OUT: 0}
    if meaning.direction < 0:
        return {_OUT: 0}
    if rows["has_old_leg"].all():
        return {_IN: 0}
    if {1, -1} <= set(rows["by_cash"]):
        return {TransactionType.BY_CASH_FLOW: 0}
    if meaning.is_reverse_split:
        return {_TOTAL: 0, _OUT: 0, _IN: 0, _RATIO: 3}
    if meaning.is_income or meaning.is_distribution:  # A dividend in shares adds them.
        return {_IN: 0}
    return {_IN: 0, _TOTAL: 3, _OUT: 3, _RATIO: 5.5}


def _propose_directions(row_class: RowClass, classes: list[RowClass]) -> Priors:
    """Return the types that move shares which the signs, the word or the fees allow."""
    rows, meaning = row_class.rows, row_class.keyword.meaning
    word = 0 if meaning.is_reversal else meaning.direction
    is_traded = row_class.kind is not RowKind.MOVE
    by_sign, by_cash = rows["by_sign"], rows["by_cash"] * is_traded
    if meaning.is_transfer and not meaning.is_trade and (rows["cash"] > 0).all():
        by_cash *= 0  # The amount is the value of the shares.
    signs = by_sign.where(by_sign != 0, by_cash)
    # Signs overrule a word only if most trades contradict it, and their cash does not confirm it.
    is_contradicted = (signs * word).mean() < -0.5 and (by_cash * word).mean() <= 0
    is_transfer = meaning.is_transfer and not meaning.is_trade and not (by_sign * word < 0).any()
    if word and (is_transfer or not (is_traded and is_contradicted)):
        return {_IN if word > 0 else _OUT: 0}
    if meaning.is_transfer and by_sign.all():
        return {_SIGNED: 0}
    if (by_sign * by_cash).mean() < -0.5 and row_class.kind is RowKind.TRADE:
        return {_IN: 0, _OUT: 0, _IGNORE: 0}
    if not is_traded and (by_sign < 0).any() and (by_sign == 0).any():
        return {_SIGNED: 0}
    if (signs > 0).any() and (signs < 0).any():
        is_signed = (by_sign != 0).all() or not by_cash.any()
        return {_SIGNED if is_signed else TransactionType.BY_CASH_FLOW: 0}
    if signs.any():
        return {_IN if signs.sum() > 0 else _OUT: 0}
    if meaning.is_transfer and any((item.rows["quantity"] < 0).any() for item in classes):
        return {_IN: 0, _OUT: 2}  # The file's other removals have a sign.
    fees = rows["by_fee"] * (row_class.kind is RowKind.TRADE)
    trades = [item.rows["by_fee"].sum() for item in classes if item.kind is RowKind.TRADE]
    # A constant exchange rate would also make every amount too large, or too small.
    if (
        fees.any()
        and fees.min() * fees.max() >= 0
        and (min(trades) < 0 < max(trades) or len(trades) == 1)
    ):
        return {_IN: 0, _OUT: 3 * len(rows)} if fees.sum() > 0 else {_OUT: 0, _IN: 3 * len(rows)}
    return {_IN: 0, _OUT: 0}


def _add_other_types(row_class: RowClass, priors: Priors) -> Priors:
    """Add the possibilities that the rows move no shares, or restate them after a split."""
    rows, keyword, meaning = row_class.rows, row_class.keyword, row_class.keyword.meaning
    is_payment_word = meaning.is_cost or (meaning.is_income and not meaning.direction)
    is_paid = (abs(rows["cash"]) > 0).any()
    is_reinvested = not meaning.is_cost and (rows["by_cash"] > 0).all()
    if row_class.kind is RowKind.TRADE:
        is_one_unit = (rows["quantity"] == 1).all()  # Some brokers write a payment so.
        if not is_payment_word or meaning.direction or (rows["quantity"] < 0).all():
            is_receipt = is_one_unit and not any(meaning) and (rows["by_cash"] < 0).all()
            return priors | {_IGNORE: 0} if is_receipt and keyword != Keyword() else priors
        if is_one_unit:
            return {_IGNORE: 0}
        return priors if is_reinvested else {_IGNORE: 0, _IN: 0, _OUT: 3 * (not meaning.is_cost)}
    if row_class.kind is RowKind.PAYMENT and rows["price"].eq(1).all():
        return {_IGNORE: 0}  # The quantity is money.
    if is_payment_word and (is_paid or row_class.kind is RowKind.PAYMENT):
        may_be_traded = row_class.has_trade_sibling or row_class.kind is RowKind.MOVE
        return {_IGNORE: 0, _IN: 0} if may_be_traded and is_reinvested else {_IGNORE: 0}
    if row_class.kind is RowKind.PAYMENT:
        # A split makes later prices small.
        is_plausible = meaning.direction or row_class.has_trade_sibling
        cost = 0 if is_plausible else np.where(rows["price_fraction"] > 0.03, 1, 3).sum()
        # A dividend has a positive quantity, and brings cash in.
        unlike_count = ((rows["by_cash"] > 0) | (rows["quantity"] < 0)).sum() * bool(is_plausible)
        return dict.fromkeys(priors, float(cost)) | {_IGNORE: 3.0 * unlike_count}
    # A table without amounts gives a payment's cents as its quantity.
    cents = rows["quantity"] * 100
    if is_payment_word and np.allclose(cents, cents.round()) and (cents.round() % 100 > 0).any():
        return dict.fromkeys(priors, 3.0) | {_IGNORE: 0}
    if meaning.is_merger and not rows["has_old_leg"].any() and not meaning.direction:
        return priors | {_IGNORE: 0}  # The old shares would remain.
    if meaning.direction and not meaning.is_reversal:
        # An unpaid trade with its own word may be a cancelled order, or one filled in another row.
        is_bare = not (is_paid or row_class.has_trade_sibling) and rows["lacks_price"].all()
        is_order = (
            meaning.is_trade
            and not meaning.is_transfer
            and (len(keyword.phrases) > 1 or (is_bare and not rows["is_one_word"].all()))
        )
        is_order &= not (rows["quantity"] < 0).all() or len(keyword.phrases) > 1
        return priors | {_IGNORE: 0} if is_order else priors
    # Quantities that cancel on each day are the two legs of a change of identifier.
    is_exchange = rows.groupby("day")["quantity"].sum().eq(0).all()
    if (meaning.is_transfer or is_exchange) and not meaning.is_reversal:
        return priors
    # A lottery number or an entitlement looks like a transfer of a security that has no other row.
    is_isolated = rows["is_isolated"].all() and (rows["quantity"] > 0).all()
    is_doubtful = is_isolated or row_class.has_trade_sibling or is_payment_word
    if meaning.is_distribution and (rows["quantity"] > 0).all():
        return {_IN: 0, _IGNORE: 3}  # One in cash would be a payment, or repeat the shares held.
    # Where only signs tell purchases from sales, they also give the effect of every other row.
    is_signed = len(priors) == 1 and (not is_doubtful or keyword == Keyword())
    total_cost = 3 if keyword == Keyword() else 2
    return priors | {_IGNORE: 3.0 * is_signed} | ({_TOTAL: total_cost} if _IN in priors else {})


def _search_types(
    model: LedgerModel, priors: list[Priors]
) -> tuple[tuple[TransactionType, ...], BoolArray]:
    """Return the cheapest types, and a mask of those that a nearly as cheap choice contradicts.

    The search is best-first, and changes one class's type at each step.
    """
    results: dict[tuple[TransactionType, ...], tuple[float, FloatArray]] = {}
    queue: list[tuple[float, tuple[TransactionType, ...]]] = []
    # Among equal costs, the earlier candidate is the simpler one.
    tie_breaks = [{key: 1e-3 * rank for rank, key in enumerate(prior)} for prior in priors]

    def evaluate_types(types: tuple[TransactionType, ...]) -> None:
        if types not in results:
            fit = model.fit_types(types)
            cost = fit.cost + sum(
                prior[key] + tie_break[key]
                for prior, tie_break, key in zip(priors, tie_breaks, types, strict=True)
            )
            results[types] = cost, fit.final_shares
            heapq.heappush(queue, (cost, types))

    best = tuple(min(prior, key=prior.__getitem__) for prior in priors)
    evaluate_types(best)
    is_open = np.array([len(prior) > 1 for prior in priors], bool)
    max_count = _MAX_EVALUATION_COUNT * min(1, 2_000 / (model.row_count or 1))
    while queue:
        cost, types = heapq.heappop(queue)
        if cost <= results[best][0]:
            best = types
        elif cost > results[best][0] + _SEARCH_COST_WINDOW or len(results) > max_count:
            break
        if len(results) + sum(map(len, priors)) > 5 * _MAX_EVALUATION_COUNT:
            return best, is_open
        for index in np.flatnonzero(is_open):
            for candidate in priors[index]:
                evaluate_types((*types[:index], candidate, *types[index + 1 :]))
    best_cost, best_shares = results[best]
    is_uncertain = np.zeros(len(priors), bool)
    for types, (cost, shares) in results.items():
        if cost < best_cost + _MIN_COST_MARGIN and not np.allclose(shares, best_shares, 1e-6, 1e-3):
            is_uncertain |= np.array(types) != np.array(best)
    return best, is_uncertain
