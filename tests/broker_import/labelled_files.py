"""Comparison of the importer's reading of a broker's file with its label.

The label of NAME.csv is NAME.json. Its `holdings` list the stocks and ETFs that are held, each with
`id` and `name` as the file writes them, `ticker` or null, and `shares`. `optional` lists the assets
that a reading may omit, and `oversold` the IDs whose earlier trades the file lacks, unless
`has_short_sales` is true.

A label may also give each holding's `costs`, which are the acceptable [amount, currency] pairs for
its cost basis, the `cash` by currency, and the tax status of each of the `accounts` that hold them.
"""

import json
import math
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from stockmap.broker_import.pipeline import PendingImport, start_import
from stockmap.broker_import.reader import parse_api_arguments
from stockmap.model.asset_class import AssetClass
from stockmap.model.instruments import Security
from stockmap.model.portfolio import Portfolio
from stockmap.model.position import Position
from stockmap.utils.errors import IncompleteHistoryError, InputError
from stockmap.utils.formatting import fold_text

# Yahoo resolves which of a country's two markets has a code.
_SECOND_MARKET_REGEX = r"\.K[SQ]$|(?<=\.TW)O$"
_COST_TOLERANCE = 1e-3  # relative; a stated average cost is rounded
OMISSION_PREFIX = "unknown "  # of a fact that the file gives and the reading leaves unknown
Entry = dict[str, object]


def find_entry(security: Security, ticker: str, entries: list[Entry]) -> Entry | None:
    """Return the entry of a label that names `security` or `ticker`."""
    texts = [ticker, security.symbol, security.code, security.name]
    matches = (
        entry
        for text in filter(None, texts)
        for entry in entries
        if fold_text(text) in (fold_text(str(entry.get(key))) for key in ("ticker", "id", "name"))
    )
    return next(matches, None)


def answer_ticker_questions(pending_import: PendingImport, entries: list[Entry]) -> PendingImport:
    """Give each unresolved security its labelled ticker, or else a placeholder."""
    for index, security in enumerate(pending_import.matched.unresolved_securities):
        entry = find_entry(security, "", entries) or {}
        ticker = entry.get("ticker") or f"UNKNOWN{index}.F"
        pending_import = pending_import.with_user_ticker(security, str(ticker))
    return pending_import


def list_differences(pending_import: PendingImport, label: dict[str, list[Entry]]) -> list[str]:
    """Describe each holding whose shares or ticker differ from `label`."""
    expected = {str(entry["id"]): entry for entry in label["holdings"]}
    optional = [*label["optional"], *({"id": text} for text in label["oversold"])]
    positions_by_id = defaultdict(list)
    differences = []
    for position in pending_import.result.all_positions:
        security, shares = position.security or Security(), position.shares or 0
        if position.is_cash or position.is_closed or position.is_short:
            continue
        # A description may not contain the name as it is labelled.
        namesakes = [item for item in expected.values() if item.get("shares") == shares]
        entry = find_entry(security, position.ticker, [*expected.values(), *optional])
        entry = entry or next(
            (item for item in namesakes if item["id"] not in positions_by_id), None
        )
        if entry in label["holdings"] and position.asset_class is AssetClass.STOCK:
            positions_by_id[entry["id"]].append(position)
            ticker = str(entry["ticker"] or position.ticker)
            tickers = {re.sub(_SECOND_MARKET_REGEX, "", text) for text in (ticker, position.ticker)}
            if len(tickers) > 1 and not position.ticker.startswith("UNKNOWN"):
                differences.append(f"{entry['id']} is {position.ticker!r}, expected {ticker}")
        elif shares and not entry and position.asset_class is AssetClass.STOCK:
            differences.append(f"unexpected {position.key} ({security.label}): {shares}")
    for key, entry in expected.items():
        positions = positions_by_id[key]
        shares = sum(position.shares or 0 for position in positions) if positions else math.nan
        if not math.isclose(shares, entry.get("shares", shares), rel_tol=1e-5, abs_tol=1e-3):
            differences.append(f"{key} has {shares} shares, expected {entry.get('shares')}")
        elif entry.get("costs"):
            differences += compare_costs(key, positions, entry["costs"])
    names = {position.account for group in positions_by_id.values() for position in group}
    return differences + compare_accounts(pending_import.result, names, label)


def compare_costs(key: str, positions: list[Position], accepted: list[list]) -> list[str]:
    """Describe the cost basis of `positions`, unless it is one of the `accepted` pairs."""
    costs = [lot.cost_basis for position in positions for lot in position.lots]
    if not (costs and all(costs)):
        return [f"{OMISSION_PREFIX}cost of {key}"]
    total = sum(cost.amount for cost in costs)
    currencies = {cost.currency for cost in costs}
    # A placeholder ticker implies an arbitrary currency.
    is_placeholder = positions[0].ticker.startswith("UNKNOWN")
    is_accepted = len(currencies) > 1 or any(
        math.isclose(total, amount, rel_tol=_COST_TOLERANCE, abs_tol=0.02)
        and (is_placeholder or currency in ("", *currencies))
        for amount, currency in accepted
    )
    return (
        [] if is_accepted else [f"{key} costs {total:.2f} {min(currencies)}, expected {accepted}"]
    )


def compare_accounts(portfolio: Portfolio, names: set[str], label: dict[str, object]) -> list[str]:
    """Describe the cash, and the tax statuses of the accounts `names`, if `label` has others."""
    differences = []
    if cash := {code: amount for code, amount in (label.get("cash") or {}).items() if amount}:
        actual = sorted(filter(None, portfolio.cash.values()))
        if actual != pytest.approx(sorted(cash.values()), abs=0.02):
            differences.append(f"{OMISSION_PREFIX * (not actual)}cash {actual}, expected {cash}")
    if expected := Counter(label.get("accounts") or ()):
        statuses = Counter(portfolio.get_account(name).tax_status.value for name in names if name)
        if names != {""} and statuses != expected:
            is_omission = {*(statuses - expected)} == {"unknown"} and len(names) == expected.total()
            text = f"accounts {dict(statuses)}, expected {dict(expected)}"
            differences.append(OMISSION_PREFIX * is_omission + text)
    return differences


def evaluate_file(path: Path) -> tuple[str, str]:
    """Return the status of the import of `path`, and its question or its errors.

    A question about a ticker is answered, and so is one about earlier trades that are missing.
    """
    label = {"optional": [], "oversold": []} | json.loads(path.with_suffix(".json").read_text())
    pending_import = start_import(*parse_api_arguments(path, None, None, None, {}))
    if isinstance(pending_import.result, IncompleteHistoryError):
        answer = "short_sales" if label.get("has_short_sales") else "partial"
        pending_import = pending_import.with_options(**{answer: True})
    entries = [*label["holdings"], *label["optional"]]
    pending_import = answer_ticker_questions(pending_import, entries)
    if isinstance(error := pending_import.result, InputError):
        return "question", f"{type(error).__name__}: {error}"
    differences = list_differences(pending_import, label)
    is_wrong = not all(text.startswith(OMISSION_PREFIX) for text in differences)
    differences.sort(key=lambda text: text.startswith(OMISSION_PREFIX))
    return "wrong" if is_wrong else "right", "; ".join(differences)
