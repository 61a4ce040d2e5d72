"""The options of `stockmap plan` for tax, safeguards and accounts, and their parsing."""

import re
import tomllib
from collections.abc import Mapping
from typing import Any

from stockmap.cli.commands import normalize_decimal_mark, option
from stockmap.cli.number_options import print_readings
from stockmap.cli.options import (
    combine_decorators,
    create_flag_option,
    create_repeatable_option,
    split_tickers,
)
from stockmap.model.tax_profile import TAX_PRESETS, TaxProfile, TaxSetting
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr, tr_noop

# The key is a ticker, which may end in "=X" or "=F". The value may be a path with any character.
_KEY_VALUE_PATTERN = re.compile("([^=]+(?:=[XF])?)=(.+)")
_PERCENT_OPTIONS = (
    "sell",
    "largest",
    "max_purchase",
    "small_position",
    "max_commodities",
    "min_benefit",
)
_PLAIN_OPTIONS = (
    "count",
    "goal",
    "fractions",
    "from_cash",
    "safeguards",
    "max_similarity",
    "allow_harm",
    "fill_classes",
    "protect_funds",
    "deposit_to",
    "allow_stale_prices",
)

tax_options = combine_decorators(
    option(
        "--tax",
        metavar="|".join([*TAX_PRESETS, "custom", "none"]),
        help=tr_noop("The tax rules. Default: those of the accounts' currency."),
    ),
    create_repeatable_option(
        "--tax-rule",
        "long_rate=20%",
        tr_noop("Change a tax rule; repeatable."),
        callback=print_readings,
    ),
    option(
        "--max-tax",
        metavar="AMOUNT",
        callback=print_readings,
        help=tr_noop("Default: what 90% of the improvement costs."),
    ),
    option(
        "--fee",
        metavar="AMOUNT",
        callback=print_readings,
        help=tr_noop("The broker's fee for each order."),
    ),
)

safeguard_options = combine_decorators(
    option(
        "--no-safeguards",
        "safeguards",
        flag_value=False,
        default=True,
        help=tr_noop("Lift them all."),
    ),
    option(
        "--max-purchase",
        metavar="PERCENT",
        help=tr_noop("Of all purchases, per new stock. Default 35."),
    ),
    option(
        "--small-position", metavar="PERCENT", help=tr_noop("A weight exempt from that. Default 2.")
    ),
    option("--max-similarity", type=float, help=tr_noop("Of two new purchases. Default 0.7.")),
    option(
        "--max-commodities", metavar="PERCENT", help=tr_noop("Commodities and gold. Default 5.")
    ),
    option(
        "--min-benefit", metavar="PERCENT", help=tr_noop("Risk cut per share sold. Default 25.")
    ),
    create_flag_option("--allow-harm/--no-harm", tr_noop("Let volatility and crash losses rise.")),
    create_flag_option(
        "--fill-classes/--no-fill-classes", tr_noop("Buy a fund holder's missing classes.")
    ),
    create_flag_option("--protect-funds/--no-protect-funds", tr_noop("Sell no broad index fund.")),
    create_repeatable_option(
        "--release", "VOO,BND", tr_noop("Broad index funds that may be sold.")
    ),
)

account_options = combine_decorators(
    option("--deposit-to", metavar="ACCOUNT", help=tr_noop("The account for new money.")),
    create_repeatable_option(
        "--restrict", "ACCOUNT", tr_noop("Buy there only what it holds; repeatable.")
    ),
    create_repeatable_option("--unrestrict", "ACCOUNT", tr_noop("Buy anything there; repeatable.")),
)


def parse_plan_keywords(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Return the plan keywords among a command's `parameters` that need no valuation."""
    if parameters["fractions"] and parameters["lot"] is not None:
        raise InputError(tr("Use --lot or --fractions, not both."))
    return {
        **{name: parameters[name] for name in _PLAIN_OPTIONS},
        **{name: _parse_percent(parameters[name], name) for name in _PERCENT_OPTIONS},
        **{name: split_tickers(parameters[name]) or None for name in ("keep", "release")},
        "lot": _parse_lot(parameters["lot"]),
        "tax": _parse_tax_option(parameters["tax"]),
    }


def parse_restrictions(parameters: Mapping[str, Any]) -> dict[str, bool]:
    """Return whether to restrict each account that --restrict or --unrestrict names."""
    restricted = dict.fromkeys(parameters["restrict"], True)
    return restricted | dict.fromkeys(parameters["unrestrict"], False)


def parse_tax_rules(texts: tuple[str, ...]) -> dict[str, Any]:
    """Parse --tax-rule values as `TaxProfile` fields: percentages, numbers, TOML or text."""
    pairs = parse_key_value_pairs(texts, "--tax-rule long_rate=20%")
    return {name: _parse_tax_rule(text) for name, text in pairs.items()}


def parse_key_value_pairs(texts: tuple[str, ...], example: str) -> dict[str, str]:
    """Split each of `texts` at its "=", or raise `InputError` with `example`."""
    pairs = {}
    for text in texts:
        match = _KEY_VALUE_PATTERN.fullmatch(text)
        if not match:
            raise InputError(
                tr("Write it as in {example}, not {text!r}.", example=example, text=text)
            )
        pairs[match[1]] = match[2]
    return pairs


def _parse_lot(text: str | None) -> float | None:
    from stockmap.services.typed_input import parse_typed_number

    return None if text is None else parse_typed_number(text)


def _parse_tax_rule(text: str) -> object:
    from stockmap.services.typed_numbers import read_typed_number

    if text.endswith("%"):
        return _parse_percent(text, "tax_rule")
    if (number := read_typed_number(text)) and not number.unit:
        return int(number.value) if number.value.is_integer() else number.value
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text
    return tuple(value) if isinstance(value, list) else value


def _parse_tax_option(text: str | None) -> TaxSetting:
    settings: dict[str, TaxSetting] = {"none": False, "custom": TaxProfile()}
    return None if text is None else settings.get(text.lower(), text)


def _parse_percent(text: str | None, parameter_name: str) -> float | None:
    """Convert a percentage, with or without "%", to a fraction. None is returned unchanged."""
    if text is None:
        return None
    try:
        return float(normalize_decimal_mark(text).strip().removesuffix("%")) / 100
    except ValueError:
        option_name = "--" + parameter_name.replace("_", "-")
        raise InputError(
            tr(
                "{option} takes a percentage such as 10, not {text!r}.",
                option=option_name,
                text=text,
            )
        ) from None
