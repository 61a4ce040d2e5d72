"""Terminal output shared by the commands. User-supplied text is never parsed as rich markup."""

import errno
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from stockmap.cli.wrapping import truncate_text
from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.mapping.data_report import format_exclusion_summary, format_headline
from stockmap.market_data.ticker_lists import translate_list_title
from stockmap.model.messages.causes import summarize_messages
from stockmap.model.messages.import_codes import ImportCode
from stockmap.model.messages.message import Message
from stockmap.model.money import Money
from stockmap.model.progress import JobContext, Progress, run_to_completion
from stockmap.model.universe import Universe, add_ticker_names
from stockmap.portfolio.valuation import Valuation
from stockmap.utils.formatting import (
    format_number,
    join_sentences,
    join_with_and,
)
from stockmap.utils.translation import tr, tr_noop, tr_plural

if TYPE_CHECKING:
    from stockmap.portfolio.risk import RiskAnalysis
    from stockmap.suggestions.walk_forward import WalkForwardResult

# Each hint names the option that disables the behaviour that the message reports.
_HINT_BY_MESSAGE_CODE = {
    ImportCode.UPDATES_PORTFOLIO.code: tr_noop("Use --as-new to keep both."),
    ImportCode.SAVED_MAPPINGS_APPLIED.code: tr_noop("Use --forget to drop them."),
}
_FOLD_HEADINGS = {
    ("similarity", "picks"): tr_noop("similarity of picks"),
    ("similarity", "random"): tr_noop("similarity of random"),
    ("similarity", "sectors"): tr_noop("similarity of sectors"),
    ("volatility", "picks"): tr_noop("volatility of picks"),
    ("volatility", "random"): tr_noop("volatility of random"),
    ("volatility", "sectors"): tr_noop("volatility of sectors"),
}
_MAX_MISMATCH_COUNT = 3
_MAX_NAME_WIDTH = 24
_CONSOLE_WIDTH = 200  # wide enough that no number is truncated


def print_line(text: str) -> None:
    """Print `text` to stdout, with ASCII minus signs.

    If the pipe is closed, as by `head`, further output is discarded so that the command still
    writes its files.
    """
    try:
        print(text.replace("−", "-"), flush=True)
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EINVAL):  # Windows reports EINVAL.
            raise
        with Path(os.devnull).open("wb") as null_device:
            os.dup2(null_device.fileno(), sys.stdout.fileno())


def _print_message(message: Message) -> None:
    hint = _HINT_BY_MESSAGE_CODE.get(message.code, "")
    print_line(join_sentences([str(message), tr(hint)]))


@contextmanager
def show_progress_bar() -> Iterator[JobContext]:
    """Yield a job context that prints messages and, if stderr is a terminal, shows progress."""
    job_context = JobContext(on_message=_print_message)
    if not (sys.stderr and sys.stderr.isatty()):
        yield job_context
        return
    from rich import progress as rich_progress
    from rich.console import Console

    with rich_progress.Progress(
        rich_progress.TextColumn("{task.description}", markup=False),
        rich_progress.BarColumn(),
        console=Console(stderr=True),
        transient=True,
    ) as progress_bar:
        task_id = progress_bar.add_task("")

        def show_progress(progress: Progress) -> None:
            progress_bar.update(
                task_id,
                description=progress.display_text,
                completed=progress.completed,
                total=progress.total or None,
            )

        yield replace(job_context, on_progress=show_progress)


def with_progress_bar[T](start_job: Callable[[JobContext], Iterable[Progress | T]]) -> Iterator[T]:
    """Call `start_job`, display the job's `Progress` items and yield its other items."""
    with show_progress_bar() as job_context:
        for step in start_job(job_context):
            if isinstance(step, Progress):
                job_context.on_progress(step)
            else:
                yield step


def run_job[T](job: Iterable[object], result_type: type[T]) -> T:
    """Run `job` with a progress bar, and return its last item of type `result_type`."""
    return run_to_completion(with_progress_bar(lambda _: job), result_type)


def print_dataset_summary(dataset: ReturnsDataset) -> None:
    """Print the dataset's size and period, its notes, and the data that was excluded."""
    title = translate_list_title(dataset.universe.title)
    print_line(tr("{title}: {headline}.", title=title, headline=format_headline(dataset)))
    for note in dataset.universe.notes:
        print_line(str(note))
    if exclusion_summary := format_exclusion_summary(dataset):
        print_line(
            tr(
                "Data: {counts}. --report FILE lists each with its reason.",
                counts=exclusion_summary,
            )
        )
    if dataset.excluded:
        print_line(tr("Left out: {causes}", causes=summarize_messages(dataset.excluded)))


def print_price_summary(universe: Universe) -> None:
    """Print the universe's size and date range, its notes, and the tickers without prices."""
    dates = universe.prices.index
    print_line(
        tr_plural(
            "{count:,} stock, {first:numeric} to {last:numeric}.",
            "{count:,} stocks, {first:numeric} to {last:numeric}.",
            universe.prices.shape[1],
            first=dates[0],
            last=dates[-1],
        )
    )
    for note in universe.notes:
        print_line(str(note))
    if universe.failures:
        print_line(
            # Translators: {causes} is sentences such as "ABC, DEF: It has no prices."
            tr("No prices for {causes}", causes=summarize_messages(universe.failures))
        )


def print_price_mismatches(valuation: Valuation) -> None:
    """Print the options that resolve the first few holdings that failed price validation."""
    tickers = [holding.key for holding in valuation.account_positions if holding.price_mismatch]
    for ticker in list(dict.fromkeys(tickers))[:_MAX_MISMATCH_COUNT]:
        print_line(
            tr(
                '{ticker} is in doubt. Use --ticker "{ticker}=TICKER" for the right one, '
                "or --confirm {ticker}.",
                ticker=ticker,
            )
        )


def print_notes(valuation: Valuation) -> None:
    """Print the import's notes, for a portfolio that has no risk figures to print them with."""
    for note in valuation.portfolio.notes:
        print_line(note)


def print_risk_analysis(risk_analysis: RiskAnalysis, valuation: Valuation) -> None:
    """Print the portfolio's risk metrics, value, cash weight, near-duplicates and warnings."""
    metrics = risk_analysis.figures
    template = (
        tr_noop(
            "Portfolio of {count}: mean similarity {similarity}, {bets} independent bets, "
            "volatility {volatility} a year in {currency}."
        )
        if risk_analysis.currency
        else tr_noop(
            "Portfolio of {count}: mean similarity {similarity}, {bets} independent bets, "
            "volatility {volatility} a year."
        )
    )
    print_line(
        tr(
            template,
            count=len(risk_analysis.similarities),
            similarity=format_number(metrics.similarity),
            bets=format_number(metrics.bets, ".1f"),
            volatility=format_number(metrics.volatility, ".1%"),
            currency=risk_analysis.currency,
        )
    )
    if valuation.total_value > 0:
        total_value = Money(valuation.total_value, valuation.value_currency)
        print_line(
            tr(
                "It is worth {value} at prices of {day:numeric}.",
                value=total_value,
                day=valuation.price_date,
            )
        )
    cash_weight = sum(
        valued_position.weight
        for valued_position in valuation.valued_positions
        if not valued_position.position.ticker
    )
    if cash_weight:
        print_line(tr("Cash is {weight:number:.1%} of it.", weight=cash_weight))
    if risk_analysis.twins:
        names = valuation.imported_names
        pairs = [
            f"{join_with_and(add_ticker_names(tickers, names))} ({format_number(similarity)})"
            for *tickers, similarity in risk_analysis.twins
        ]
        print_line(tr("Nearly the same bet: {pairs}", pairs=pairs))
    for note in (*risk_analysis.warnings, *valuation.portfolio.notes):
        print_line(note)


def print_suggestions(suggestions: pd.DataFrame, weight: float | None) -> None:
    """Print `suggestions`, each bought at `weight`, or as an equal-weight basket if it is None."""
    metrics_after = suggestions[["similarity_after", "volatility_after"]].to_numpy()
    columns = {
        tr("Ticker"): suggestions.index,
        tr("Name"): [truncate_text(name, _MAX_NAME_WIDTH) for name in suggestions["name"]],
        tr("Similarity"): suggestions["similarity"].map(format_number),
        tr("Closest"): suggestions["closest"],
        tr("Volatility"): suggestions["volatility"].apply(format_number, format_spec=".0%"),
        tr("Return a year"): suggestions["yearly_return"].apply(format_number, format_spec="+,.1%"),
        tr("Worst fall"): suggestions["drawdown"].apply(format_number, format_spec=".0%"),
        tr("Days"): suggestions["days"],
        tr("Portfolio after"): [
            # Translators: Use a semicolon if the decimal mark is a comma.
            tr(
                "{similarity:number:.2f}, {volatility:number:.1%}",
                similarity=similarity,
                volatility=volatility,
            )
            for similarity, volatility in metrics_after
        ],
    }
    print_table(pd.DataFrame(columns))
    template = (
        tr_noop(
            "Portfolio after: its mean similarity and volatility with {weight:percent} "
            "in that stock."
        )
        if weight
        else tr_noop(
            "Portfolio after: its mean similarity and volatility with equal parts of the "
            "stocks so far."
        )
    )
    print_line(tr(template, weight=weight))
    for warning in dict.fromkeys(filter(None, suggestions["caution"])):
        print_line(warning)


def print_walk_forward(result: WalkForwardResult) -> None:
    """Print the metrics of each fold, followed by the verdict and the summary."""
    table = result.results.map(format_number, format_spec=".3f")
    table.columns = [tr(_FOLD_HEADINGS[labels[0], labels[1]]) for labels in table.columns.tolist()]
    print_table(table.set_axis(table.index.astype(str)).reset_index(names=tr("Chosen on")))
    print_verdict(result)


def print_verdict(result: WalkForwardResult) -> None:
    """Print the verdict and the summary of a walk-forward test."""
    # Translators: {verdict} is a sentence without its full stop.
    print_line(tr("{verdict}. {summary}", verdict=result.verdict, summary=result.summary))


def print_table(frame: pd.DataFrame) -> None:
    """Print the columns of `frame` as an aligned table, without its index."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*map(str, frame.columns), box=box.SIMPLE_HEAD, pad_edge=False, padding=0)
    for row in frame.astype(str).to_numpy().tolist():
        table.add_row(*row)
    console = Console(markup=False, highlight=False, emoji=False, width=_CONSOLE_WIDTH)
    with console.capture() as capture:
        console.print(table)
    print_line(capture.get().removesuffix("\n"))
