"""Join the positions of a security that a corporate action lists under another identifier."""

from collections.abc import Iterator, Sequence

import pandas as pd

from stockmap.broker_import.histories.securities import Asset
from stockmap.model.instruments import normalize_company_name


def link_changed_identifiers(
    frame: pd.DataFrame, is_candidate: pd.Series[bool], assets: Sequence[Asset]
) -> None:
    """Move the rows of each old identifier to the position that continues it.

    Adds the column `is_leg`: whether a row exchanges such shares, whose lots then carry over.
    """
    frame["is_outgoing"] = frame["quantity"].lt(0) | frame["direction"].lt(0)
    frame["is_leg"] = False
    for positions in dict(_find_retired_codes(frame[is_candidate], assets)).items():
        _merge_positions(frame, *positions)
    for legs in _pair_legs(frame[is_candidate], assets):
        frame.loc[legs, "is_leg"] = True
        _merge_positions(frame, *frame["position"][legs])


def _merge_positions(frame: pd.DataFrame, old_position: int, new_position: int) -> None:
    new_assets = frame["asset"][frame["position"] == new_position]
    if len(new_assets):
        is_old = frame["position"] == old_position
        frame.loc[is_old, ["position", "asset"]] = new_position, new_assets.iloc[-1]


def _pair_legs(rows: pd.DataFrame, assets: Sequence[Asset]) -> Iterator[list[int]]:
    """Yield the index of the old and the new row of each split or renaming that changes a code.

    Without such a word, they have one name and one value, and the new code replaces the old.
    """
    is_worded = rows["is_split"] | rows["is_renaming"]
    values = abs(rows["cash"]).where(rows["fee"].eq(0) & ~rows["is_trade"]).mask(is_worded, -1)
    held = _compute_changes(rows).groupby(rows["position"]).cumsum()
    is_terminal = (held < 1e-6).where(rows["is_outgoing"], ~rows["position"].duplicated())
    rows = rows.assign(value=values)[is_worded | (is_terminal & values.gt(0))]
    keys = ["account", "day", "value"]
    rows = rows[rows.groupby(keys)["position"].transform("nunique").eq(2)]
    for _, pair in rows.sort_values("is_outgoing", ascending=False).groupby(keys):
        if pair["is_outgoing"].tolist() == [True, False]:
            old_name, new_name = (
                normalize_company_name(assets[index].security.name) for index in pair["asset"]
            )
            if old_name == new_name != "" or pair["value"].iloc[0] < 0:
                yield pair.index.tolist()


def _find_retired_codes(rows: pd.DataFrame, assets: Sequence[Asset]) -> Iterator[tuple[int, int]]:
    """Yield each position that only delivers shares, and the one whose name starts its own.

    A broker gives the CUSIP of a merged company instead of the ticker under which it was bought.
    """
    is_delivery = rows["is_outgoing"] & rows["price"].isna()
    is_retired = is_delivery.groupby(rows["position"]).transform("all")
    columns = ["account", "asset", "position"]
    positions = {
        (account, assets[index].security.name): position
        for account, index, position in rows.loc[~is_retired, columns].drop_duplicates().to_numpy()
        if assets[index].security.symbol
    }
    net_shares = _compute_changes(rows).groupby(rows["position"]).sum()
    for account, index, position in rows.loc[is_retired, columns].to_numpy():
        security = assets[index].security
        words = [] if security.symbol else security.name.split()
        names = (" ".join(words[:count]) for count in range(len(words), 0, -1))
        if name := next((name for name in names if (account, name) in positions), ""):
            is_closed = abs(net_shares[position] + net_shares[positions[account, name]]) < 1e-6
            if is_closed or name == security.name:
                yield position, positions[account, name]


def _compute_changes(rows: pd.DataFrame) -> pd.Series[float]:
    """Return each row's change in shares, as far as its word or its sign shows it."""
    return abs(rows["quantity"]) * (1 - 2 * rows["is_outgoing"]) * ~rows["is_payment"]
