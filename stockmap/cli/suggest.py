"""The `stockmap suggest` command, which ranks securities that would diversify a portfolio."""

from dataclasses import replace
from pathlib import Path

import click

from stockmap.cli import options
from stockmap.cli.commands import command, option
from stockmap.cli.context import build_request, load_dataset, select_account, validate_csv_paths
from stockmap.cli.options import (
    FILE_PATH_TYPE,
    create_choice_type,
    create_flag_option,
    create_repeatable_option,
    file_parsing_options,
)
from stockmap.model.settings import DEFAULT_SUGGESTION_COUNT, Objective, SuggestionOptions
from stockmap.utils.translation import tr_noop, tr_plural


@command(
    "suggest", help=tr_noop("Suggest what to add to your holdings, or a basket if there are none.")
)
@options.create_input_options()
@option("--count", type=int, help=tr_noop("Default 10."))
@option("--goal", type=create_choice_type(Objective), help=tr_noop("Default similarity."))
@create_repeatable_option(
    "--out", "PATH", tr_noop("Write the suggestions as CSV; repeatable."), type=FILE_PATH_TYPE
)
@option("--weight", type=float, help=tr_noop("Percent of the portfolio to buy. Default 5."))
@create_repeatable_option("--sector", "NAME", tr_noop("Only from this sector; repeatable."))
@create_flag_option("--funds/--no-funds", tr_noop("Suggest funds and stocks, or only stocks."))
@create_flag_option(
    "--niche", tr_noop("Suggest narrow funds, commodities, currencies and notes too.")
)
@create_repeatable_option("--lock", "TICKER", tr_noop("Always include this; repeatable."))
@create_repeatable_option("--never", "TICKER", tr_noop("Never suggest this; repeatable."))
@options.screens_option
@option("--hold-up", is_flag=True, help=tr_noop("Repeat the choice at past dates."))
@options.dataset_options
@options.rate_option
@options.portfolio_options
@options.seed_option
@options.offline_option
@file_parsing_options
@click.pass_context
def suggest_command(
    context: click.Context,
    /,
    out: tuple[Path, ...],
    count: int | None,
    goal: Objective | None,
    weight: float | None,
    lock: tuple[str, ...],
    hold_up: bool,
    report: Path | None,
    excel_codes: bool,
    **_: object,
) -> None:
    """Run `stockmap suggest`."""
    from stockmap.cli import output
    from stockmap.services.csv_export import write_csv
    from stockmap.services.keywords import apply_suggestion_keywords
    from stockmap.services.portfolio_service import PortfolioService
    from stockmap.suggestions.suggest import format_ranking_note
    from stockmap.suggestions.walk_forward import WalkForwardResult, run_walk_forward

    if count is None and not build_request(context).is_saved_map:
        count = DEFAULT_SUGGESTION_COUNT
    keywords = options.get_filter_keywords(context.params)
    keywords |= {"count": count, "goal": goal, "weight": None if weight is None else weight / 100}
    keywords["lock"] = options.split_tickers(lock)
    apply_suggestion_keywords(SuggestionOptions(), keywords)  # validates before a long download
    document, dataset = load_dataset(
        context, *validate_csv_paths(*out, report), needs_fx_rates=True
    )
    document = select_account(context, document)
    if context.params["holdings"]:  # overrides a saved map's standalone basket
        saved_options = replace(document.suggestion_options, ignores_holdings=False)
        document = replace(document, suggestion_options=saved_options)
    service = PortfolioService.from_document(document, dataset).with_suggestion_keywords(keywords)
    suggestion_options = service.document.suggestion_options
    valuation = service.pick_valuation
    output.print_price_mismatches(valuation)
    picks = service.pick_securities()
    suggestions = picks.table
    for path in out:
        write_csv(suggestions, path, excel_codes)
    if valuation.valued_positions:
        output.print_risk_analysis(service.analyze_risk(), valuation)
    else:
        output.print_notes(valuation)
    if len(suggestions):
        purchase_weight = suggestion_options.weight if valuation.valued_positions else None
        output.print_suggestions(suggestions, purchase_weight)
        output.print_line(picks.format_comparison())
        output.print_line(str(format_ranking_note(suggestion_options.objective)))
    if len(suggestions) < suggestion_options.count:
        output.print_line(
            tr_plural(
                "Only {count} qualifies. Try a longer list, --funds, --niche or --no-screens.",
                "Only {count} qualify. Try a longer list, --funds, --niche or --no-screens.",
                len(suggestions),
            )
        )
    if hold_up:
        job = run_walk_forward(dataset, valuation, suggestion_options)
        output.print_walk_forward(output.run_job(job, WalkForwardResult))
