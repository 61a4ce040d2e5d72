"""The `stockmap plan` command, which computes, prints and exports rebalancing orders."""

import sys
from dataclasses import replace
from pathlib import Path

import click

from stockmap.cli import options, plan_options
from stockmap.cli.commands import command, option
from stockmap.cli.context import load_dataset, select_account, validate_csv_paths
from stockmap.cli.number_options import print_readings
from stockmap.cli.options import (
    FILE_PATH_TYPE,
    create_choice_type,
    create_flag_option,
    create_repeatable_option,
    file_parsing_options,
)
from stockmap.model.constraints import PaperSize, RebalanceConstraints
from stockmap.model.progress import JobContext
from stockmap.model.settings import Objective
from stockmap.model.tax_profile import TaxProfile
from stockmap.utils.errors import TaxProfileError, require_file_extension, require_known_fields
from stockmap.utils.translation import tr, tr_noop

type OptionValues = tuple[str, ...]

_AMOUNT_OPTIONS = ("invest", "smallest", "max_tax", "fee")
_REPORT_TEXT_OPTIONS = ("title", "client", "adviser", "notes")


@command(
    "plan", help=tr_noop("Say what to buy and sell, and what that would have done in a crash.")
)
@options.create_input_options()
@option(
    "--invest",
    metavar="AMOUNT",
    callback=print_readings,
    help=tr_noop("New money, or such as 10%."),
)
@option("--sell", metavar="PERCENT", help=tr_noop("The most to sell."))
@option("--count", type=int, help=tr_noop("The most new stocks. Default 5."))
@create_repeatable_option("--keep", "AAPL,KO", tr_noop("Never sell these."))
@option(
    "--goal",
    type=create_choice_type(Objective),
    help=tr_noop("Default similarity: the most independent bets."),
)
@create_repeatable_option(
    "--out",
    "PATH",
    tr_noop("The orders (.csv), report (.pdf) or map (.png, .svg); repeatable."),
    type=FILE_PATH_TYPE,
)
@option("--largest", metavar="PERCENT", help=tr_noop("Buy nothing past this weight. Default 10."))
@option(
    "--smallest",
    metavar="AMOUNT",
    callback=print_readings,
    help=tr_noop("The smallest order worth placing."),
)
@option(
    "--lot",
    metavar="SHARES",
    callback=print_readings,
    help=tr_noop("Trade in multiples of so many shares."),
)
@option("--fractions", is_flag=True, help=tr_noop("Trade in parts of a share."))
@create_flag_option("--from-cash", tr_noop("--invest is cash that is already held."))
@create_repeatable_option(
    "--board-lot",
    "0700.HK=100",
    tr_noop("A stock's board lot; repeatable."),
    callback=print_readings,
)
@create_repeatable_option(
    "--pin",
    "KO=100",
    tr_noop("Your own order: - sells, 0 strikes; repeatable."),
    callback=print_readings,
)
@plan_options.tax_options
@plan_options.safeguard_options
@plan_options.account_options
@create_flag_option(
    "--allow-stale-prices", tr_noop("Plan although a statement is newer than the prices.")
)
@create_repeatable_option("--sector", "NAME", tr_noop("Buy only in this sector; repeatable."))
@create_flag_option("--funds/--no-funds", tr_noop("Buy funds and stocks, or only stocks."))
@create_flag_option("--niche", tr_noop("Buy narrow funds and commodities too."))
@create_repeatable_option("--never", "TICKER", tr_noop("Never buy this; repeatable."))
@options.screens_option
@create_repeatable_option("--inside", "VOO=FILE", tr_noop("A fund's holdings file; repeatable."))
@option(
    "--ask-yahoo",
    is_flag=True,
    help=tr_noop("Beside a price file, get a benchmark and funds' contents."),
)
@option("--against", metavar="FILE|NAME", help=tr_noop("Replay this portfolio too."))
@option("--hold-up", is_flag=True, help=tr_noop("Repeat the plan at past dates."))
@option(
    "--curve", is_flag=True, help=tr_noop("Print the risk for each share sold, and against tax.")
)
@option(
    "--paper",
    type=create_choice_type(PaperSize),
    help=tr_noop("Of the report. Default: your country's."),
)
@option("--title", help=tr_noop("Of the report."))
@option("--client", metavar="NAME", help=tr_noop("For the report."))
@option("--adviser", metavar="NAME", help=tr_noop("For the report."))
@option("--notes", metavar="TEXT", help=tr_noop("For the report."))
@options.dataset_options
@options.rate_option
@options.portfolio_options
@options.offline_option
@file_parsing_options
@click.pass_context
def plan_command(
    context: click.Context,
    /,
    out: tuple[Path, ...],
    tax_rule: OptionValues,
    pin: OptionValues,
    inside: OptionValues,
    ask_yahoo: bool,
    against: str | None,
    hold_up: bool,
    curve: bool,
    paper: PaperSize | None,
    report: Path | None,
    excel_codes: bool,
    offline: bool,
    **_: object,
) -> None:
    """Run `stockmap plan`."""
    from stockmap.cli import output, plan_output
    from stockmap.rendering.export import ExportResult, export_plan
    from stockmap.rendering.qt_startup import start_qt
    from stockmap.services.account_edits import restrict_accounts
    from stockmap.services.keywords import apply_plan_keywords, apply_suggestion_keywords
    from stockmap.services.portfolio_service import PortfolioService
    from stockmap.services.typed_input import parse_order_size, parse_plan_amount
    from stockmap.tax.tax_model import resolve_tax_profile

    extension_by_path = {
        path: require_file_extension(path, ".csv", ".pdf", ".png", ".svg") for path in out
    }
    parameters = context.params
    keywords = plan_options.parse_plan_keywords(parameters)
    apply_plan_keywords(RebalanceConstraints(), keywords)  # validates before a long download
    tax_rules = plan_options.parse_tax_rules(tax_rule)
    require_known_fields(tax_rules, TaxProfile)
    order_texts = plan_options.parse_key_value_pairs(pin, "--pin KO=100")
    fund_files = plan_options.parse_key_value_pairs(inside, "--inside VOO=holdings.csv")
    if set(extension_by_path.values()) - {".csv"}:
        start_qt(needs_display=False)
    document, dataset = load_dataset(
        context,
        *extension_by_path,
        *validate_csv_paths(report),
        needs_fx_rates=True,
        extra_inputs=[*fund_files.values(), against],
    )
    suggestion_options = apply_suggestion_keywords(
        document.suggestion_options, options.get_filter_keywords(parameters)
    )
    portfolio = restrict_accounts(document.portfolio, plan_options.parse_restrictions(parameters))
    document = replace(document, portfolios=document.portfolios.with_current(portfolio))
    document = replace(select_account(context, document), suggestion_options=suggestion_options)
    service = PortfolioService.from_document(document, dataset)
    output.print_price_mismatches(service.valuation)
    service = service.with_fund_files(fund_files)
    service = service.ensure_reference_data(JobContext(offline), ask_yahoo)

    # Amounts may be percentages or in another currency, so they are parsed after the valuation.
    valuation = service.valuation.require_valid()
    keywords |= {
        name: parse_plan_amount(text, valuation)
        for name in _AMOUNT_OPTIONS
        if (text := parameters[name])
    }
    keywords["pinned"] = {
        ticker: parse_order_size(text, valuation) for ticker, text in order_texts.items()
    }
    constraints = service.resolve_constraints(keywords)
    if tax_rules:
        profile = resolve_tax_profile(valuation, constraints.tax_setting)
        if not profile:
            raise TaxProfileError(tr("--tax-rule needs tax rules to change."))
        constraints = constraints.with_tax_setting(profile.with_changes(**tax_rules))
    plan = service.create_plan(constraints)

    could_ask_yahoo = not (offline or ask_yahoo or document.source.is_downloaded)
    plan_output.print_summary(service, could_ask_yahoo)
    plan_output.print_journal(service)
    plan_output.print_plan(plan, curve)
    if valuation.valued_positions or plan.ticker_orders:
        comparison_valuation = plan_output.load_comparison_portfolio(against, service, offline)
        plan_output.print_stress_test(service.run_stress_test(plan, comparison_valuation))
    if plan.ticker_orders:
        plan_output.print_caveat(plan, hold_up)
    details = portfolio.report_details.with_changes(
        **{name: parameters[name] for name in _REPORT_TEXT_OPTIONS}
    )
    for path in extension_by_path:
        job = export_plan(
            service, plan, path, paper=paper, excel_codes=excel_codes, details=details
        )
        result = output.run_job(job, ExportResult)
        if result.warning:
            print(result.warning, file=sys.stderr)
    if hold_up:
        plan_output.print_walk_forward(plan)
