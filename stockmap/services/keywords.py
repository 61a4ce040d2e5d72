"""Map the public keywords of the API and the commands to plan constraints and suggestion options.

The keywords are documented and stable, whereas the fields that they set are internal. A keyword
whose value is None is treated as omitted.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from stockmap.model.constraints import FRACTIONAL_LOT_SIZE, RebalanceConstraints
from stockmap.model.settings import SuggestionOptions
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr

type Keywords = Mapping[str, Any]

# The API's methods name the other keywords in their signatures, and take these as `**options`.
EXTRA_PLAN_KEYWORDS = (
    *("smallest", "lot", "fractions", "from_cash", "pinned", "deposit_to", "allow_stale_prices"),
    *("safeguards", "max_purchase", "small_position", "max_similarity", "max_commodities"),
    *("min_benefit", "allow_harm", "fill_classes", "protect_funds", "release"),
)
EXTRA_SUGGESTION_KEYWORDS = ("weight", "sectors", "funds", "niche", "never", "screens")
EXTRA_PICK_KEYWORDS = (*EXTRA_SUGGESTION_KEYWORDS, "lock")

# The plan keywords whose values are stored unchanged.
_FIELD_BY_PLAN_KEYWORD = {
    "invest": "cash_to_invest",
    "sell": "max_sell_fraction",
    "count": "max_new_positions",
    "goal": "objective",
    "largest": "max_weight",
    "smallest": "min_order_value",
    "lot": "lot_size",
    "from_cash": "uses_existing_cash",
    "max_tax": "max_tax",
    "fee": "fee",
    "deposit_to": "deposit_account",
    "allow_stale_prices": "allows_stale_prices",
    "max_purchase": "max_purchase_fraction",
    "small_position": "small_position_weight",
    "max_similarity": "max_purchase_similarity",
    "max_commodities": "max_commodity_weight",
    "min_benefit": "min_benefit",
    "fill_classes": "fills_asset_classes",
    "protect_funds": "protects_index_funds",
}


def apply_plan_keywords(base: RebalanceConstraints, keywords: Keywords) -> RebalanceConstraints:
    """Return the constraints `base` with the given plan keywords applied.

    `invest` or `sell` starts a new plan, which drops the amounts and the fixed orders of `base`.
    Otherwise `pinned` adds to the fixed orders of `base`. `fractions` takes precedence over `lot`.
    A false `safeguards` lifts them all, before the keywords of single safeguards apply. Other
    keywords are ignored.

    Raises:
        InputError: If a value is out of range.
    """
    values = _drop_none_values(keywords)
    if "invest" in values or "sell" in values:
        base = base.without_trades()
    if not values.get("safeguards", True):
        base = base.without_safeguards()
    if "tax" in values:
        base = base.with_tax_setting(values["tax"])
    if values.get("fractions"):
        values["lot"] = FRACTIONAL_LOT_SIZE
    return replace(
        base,
        no_sell=tuple(to_string_list(values.get("keep", base.no_sell))),
        released_funds=tuple(to_string_list(values.get("release", base.released_funds))),
        has_stated_max_weight=base.has_stated_max_weight or "largest" in values,
        prevents_harm=not values.get("allow_harm", not base.prevents_harm),
        fixed_orders=base.fixed_orders | dict(values.get("pinned", {})),
        **{field: values[name] for name, field in _FIELD_BY_PLAN_KEYWORD.items() if name in values},
    )


def apply_suggestion_keywords(base: SuggestionOptions, keywords: Keywords) -> SuggestionOptions:
    """Return the options `base` with the given suggestion keywords applied.

    `lock` and `never` add to the tickers that `base` locks and excludes, and take precedence over
    them. Other keywords are ignored.

    Raises:
        InputError: If a value is out of range, or a ticker is in both `lock` and `never`.
    """
    values = _drop_none_values(keywords)
    locked_tickers = to_string_list(values.get("lock", ()))
    excluded_tickers = to_string_list(values.get("never", ()))
    if conflicts := {*map(str.upper, locked_tickers)} & {*map(str.upper, excluded_tickers)}:
        raise InputError(
            tr(
                "A stock cannot be both locked and rejected: {tickers}.",
                tickers=tuple(sorted(conflicts)),
            )
        )
    return replace(
        base.with_locked(locked_tickers).with_excluded(excluded_tickers),
        objective=values.get("goal", base.objective),
        count=values.get("count", base.count),
        weight=values.get("weight", base.weight),
        sectors=tuple(to_string_list(values.get("sectors", base.sectors))),
        include_funds=values.get("funds", base.include_funds),
        include_niche=values.get("niche", base.include_niche),
        apply_screens=values.get("screens", base.apply_screens),
    )


def to_string_list(names: Iterable[str]) -> list[str]:
    """Convert one name or an iterable of names to a list, which is empty for an empty string."""
    if isinstance(names, str):
        return [names] if names else []
    return [str(name) for name in names]


def _drop_none_values(keywords: Keywords) -> dict[str, Any]:
    return {keyword: value for keyword, value in keywords.items() if value is not None}
