"""User-facing messages as codes with arguments, and their English templates."""

# Importing a module registers its templates, which stored messages need.
from stockmap.model.messages import (  # noqa: F401
    account_codes,
    backtest_codes,
    download_codes,
    format_codes,
    general_codes,
    history_codes,
    holdings_codes,
    import_codes,
    journal_codes,
    market_rules_codes,
    matching_codes,
    order_codes,
    plan_ui_codes,
    planning_codes,
    positions_codes,
    price_codes,
    report_codes,
    review_codes,
    suggestion_codes,
    summary_codes,
    tax_codes,
    valuation_codes,
)
