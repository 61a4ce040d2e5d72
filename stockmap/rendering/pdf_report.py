"""The PDF report of a plan: its summary and orders first, then the holdings and the evidence."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pandas as pd
from PySide6.QtCore import QBuffer, QIODevice, QLocale, QMarginsF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QPageSize, QPainter, QPdfWriter

from stockmap.mapping.data_report import format_period
from stockmap.mapping.embedding import StockEmbedding
from stockmap.mapping.regions import Region
from stockmap.market_data.ticker_lists import translate_list_title
from stockmap.model.constraints import PaperSize
from stockmap.model.messages.account_codes import AccountCode
from stockmap.model.messages.backtest_codes import BacktestCode
from stockmap.model.messages.journal_codes import JournalCode
from stockmap.model.messages.message import format_sentences
from stockmap.model.messages.price_codes import PriceCode
from stockmap.model.messages.report_codes import ReportCode
from stockmap.portfolio.look_through import PSEUDO_SECTORS, UNKNOWN_SECTOR
from stockmap.rebalancing import formatting
from stockmap.rebalancing.plan import Plan
from stockmap.rendering import pdf_tables
from stockmap.rendering.chart_loading import GuiThreadCaller
from stockmap.rendering.image import MAP_EXPLANATION
from stockmap.rendering.palette import LIGHT_THEME
from stockmap.rendering.pdf_charts import paint_chart
from stockmap.rendering.pdf_layout import (
    BOLD_STYLE,
    BOLD_WEIGHT,
    NOTE_STYLE,
    PdfPageLayout,
    TableRow,
    TextStyle,
)
from stockmap.rendering.pdf_map import build_report_scene, paint_report_map
from stockmap.rendering.pdf_text_layer import correct_text_layer
from stockmap.rendering.portfolio_charts import build_drawdown_chart, build_sector_chart
from stockmap.rendering.scene import Scene, to_single_line
from stockmap.rendering.text import create_font, draw_text_line
from stockmap.services.report_data import PlanReport, iter_tax_notes
from stockmap.utils.errors import require_choice
from stockmap.utils.formatting import format_date, format_number, join_items, join_sentences
from stockmap.utils.translation import tr

_PAGE_SIZES = {"a4": QPageSize.PageSizeId.A4, "letter": QPageSize.PageSizeId.Letter}
_LETTER_PAPER_COUNTRIES = {"US", "CA", "MX", "PH", "CL", "CO"}
_MAX_SECTOR_COUNT = 10
_MAX_FOOTER_TITLE_LENGTH = 80
_MAP_HEIGHT_RANGE_PX = 420, 620
_TITLE_STYLE = TextStyle(24, weight=QFont.Weight.Bold)
_SMALL_STYLE = TextStyle(11)


class _Tile(NamedTuple):
    """A headline metric, with the value before the orders if it has one."""

    name: str
    value: str
    previous_value: str = ""


def get_default_paper_size() -> PaperSize:
    """Return the usual paper size in the system locale's country."""
    country_code = QLocale.territoryToCode(QLocale.system().territory())
    return "letter" if country_code in _LETTER_PAPER_COUNTRIES else "a4"


def render_report(
    report: PlanReport,
    stock_map: StockEmbedding,
    paper: PaperSize | None,
    regions: Sequence[Region] | None,
    call_on_gui_thread: GuiThreadCaller,
) -> tuple[bytes, str]:
    """Return the PDF, and the characters in it for checking font coverage."""
    paper = paper or get_default_paper_size()
    require_choice("paper", paper, PaperSize)
    plan = report.plan
    title = report.details.title.strip() or str(JournalCode.REPORT_TITLE(name=plan.valuation.title))
    short_title = to_single_line(title, _MAX_FOOTER_TITLE_LENGTH)
    scene = build_report_scene(stock_map, plan, regions)

    buffer = QBuffer()
    buffer.open(QIODevice.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(buffer)
    writer.setPageSize(QPageSize(_PAGE_SIZES[paper]))
    writer.setPageMargins(QMarginsF())
    writer.setTitle(short_title)
    writer.setCreator("stockmap")
    with QPainter(writer) as painter:
        footer = f"{short_title}  ·  {format_date(report.report_date)}"
        layout = PdfPageLayout(writer, painter, footer)
        _add_title_block(layout, report, title)
        _add_summary_section(layout, report)
        if plan.account_orders:
            _add_orders_section(layout, plan)
        if not plan.valuation.is_empty:
            _add_holdings_section(layout, plan)
        _add_exclusions_section(layout, report)
        _add_risk_section(layout, report)
        _add_sectors_section(layout, report, call_on_gui_thread)
        _add_drawdown_section(layout, report, call_on_gui_thread)
        if plan.account_orders and plan.valuation.tickers:
            _add_walk_forward_section(layout, report)
        layout.add_heading(tr("Method and limits"), keep_with_next_px=70)
        layout.add_paragraph(formatting.format_method(plan), NOTE_STYLE, space_after=0)
        _add_map_section(layout, scene, stock_map)
    labels = [*(scene.labels[row] for row in scene.held_rows), *report.summary.sectors.index]
    pdf = correct_text_layer(bytes(buffer.data().data()), layout.characters, NOTE_STYLE.font)
    return pdf, "".join([*sorted(layout.characters), *labels])


def _add_title_block(layout: PdfPageLayout, report: PlanReport, title: str) -> None:
    plan, details = report.plan, report.details
    valuation = plan.valuation
    layout.add_paragraph(title, _TITLE_STYLE, space_after=2)
    for code, name in (
        (JournalCode.REPORT_CLIENT, details.client.strip()),
        (JournalCode.REPORT_ADVISER, details.adviser.strip()),
    ):
        layout.add_paragraph(name and str(code(name=name)), TextStyle(13), space_after=0)
    holding_count = len(valuation.held_tickers) + len(valuation.other_assets)
    parts = [ReportCode.HOLDING_COUNT(holding_count=holding_count)]
    if valuation.is_empty:
        parts = []
    elif valuation.total_value > 0 and valuation.price_date:
        value = plan.budget.to_amount(valuation.total_value)
        parts.append(ReportCode.PORTFOLIO_VALUE(value=value, day=valuation.price_date))
    subtitle = "  ·  ".join([format_date(report.report_date), *map(str, parts)])
    layout.add_paragraph(subtitle, TextStyle(12, LIGHT_THEME.muted), space_after=0)
    layout.add_rule(LIGHT_THEME.accent, 1.5, space=8)
    urgent_codes = PriceCode.SAMPLE_DATA.code, PriceCode.PARTIAL_DOWNLOAD.code
    urgent_notes = [note for note in plan.dataset.universe.notes if note.code in urgent_codes]
    layout.add_paragraph(format_sentences(urgent_notes), BOLD_STYLE)
    layout.add_paragraph(details.notes.strip(), space_after=0)


def _add_summary_section(layout: PdfPageLayout, report: PlanReport) -> None:
    plan = report.plan
    layout.add_heading(tr("What you own") if plan.valuation.tickers else tr("What you would own"))
    layout.add_paragraph(format_sentences(report.summary.messages), space_after=0)
    layout.add_heading(tr("What the plan does"))
    outcome = formatting.format_totals(plan) or format_sentences(plan.messages)
    if plan.account_orders and plan.budget.deposit:
        amount = plan.budget.to_amount(plan.budget.deposit)
        outcome = join_sentences([str(JournalCode.REPORT_NEW_MONEY(amount=amount)), outcome])
    layout.add_paragraph(outcome or str(JournalCode.REPORT_NO_ORDERS()), space_after=8)
    if tiles := _build_tiles(plan):
        layout.add_drawing(62, partial(_draw_tiles, tiles))
    if report.exclusion_reasons:
        code = (
            JournalCode.REPORT_FRACTION_EXCLUDED
            if report.excluded_weight >= 0.005
            else JournalCode.REPORT_SOME_EXCLUDED
        )
        layout.add_paragraph(str(code(weight=report.excluded_weight)), _SMALL_STYLE, space_after=0)


def _build_tiles(plan: Plan) -> list[_Tile]:
    shows_change = plan.account_orders and plan.valuation.tickers
    metrics = {
        tr("Volatility"): (plan.before.volatility, plan.after.volatility),
        tr(formatting.CRASH_LOSS_LABEL): plan.crash_losses,
    }
    tiles = [
        _Tile(
            name, format_number(after, ".1%"), format_number(before, ".1%") if shows_change else ""
        )
        for name, (before, after, *_) in metrics.items()
        if not math.isnan(after)
    ]
    tax = plan.estimated_tax
    if not (plan.total_sold or tax) or plan.budget.currency is None or plan.constraints.ignores_tax:
        return tiles
    if math.isnan(tax):
        return [*tiles, _Tile(tr("Estimated tax"), tr("Unknown"))]
    name = (
        tr("Estimated tax ({profile})", profile=plan.tax_profile.label)
        if plan.tax_profile
        else tr("Estimated tax")
    )
    return [*tiles, _Tile(name, plan.budget.format_amount(round(tax)))]


def _draw_tiles(tiles: list[_Tile], painter: QPainter, area: QRectF) -> None:
    width = (area.width() + 12) / 3
    for index, (name, value, previous_value) in enumerate(tiles):
        tile = QRectF(area.left() + index * width, area.top(), width - 12, area.height())
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(LIGHT_THEME.panel))
        painter.drawRoundedRect(tile, 7, 7)
        muted = LIGHT_THEME.muted
        draw_text_line(painter, tile.adjusted(14, 9, -8, -37), name, create_font(11), muted)
        box = tile.adjusted(14, 26, -4, -9)
        prefix = previous_value and f"{previous_value} → "
        box.setLeft(box.left() + draw_text_line(painter, box, prefix, create_font(17), muted))
        draw_text_line(painter, box, value, create_font(17, BOLD_WEIGHT), LIGHT_THEME.accent)


def _add_orders_section(layout: PdfPageLayout, plan: Plan) -> None:
    layout.add_heading(tr("The orders"), keep_with_next_px=140)
    layout.add_table(list(map(tr, pdf_tables.ORDER_HEADERS)), pdf_tables.build_order_rows(plan))
    tax_notes = format_sentences(iter_tax_notes(plan))
    layout.add_paragraph(join_sentences([_format_currency_note(plan), tax_notes]), NOTE_STYLE, 0)
    if warnings := _list_warnings(plan):
        layout.add_heading(tr("Before you trade"), keep_with_next_px=20 * min(len(warnings), 3))
        for warning in warnings:
            layout.add_paragraph(warning, _SMALL_STYLE, space_after=3)


def _list_warnings(plan: Plan) -> list[str]:
    """Return the warnings, except those that the summary or the section on exclusions has."""
    shown = {str(plan.exclusion_warning), *(() if plan.account_orders else plan.notes)}
    return [warning for warning in plan.warnings if warning not in shown]


def _format_currency_note(plan: Plan) -> str:
    return plan.currency and str(JournalCode.REPORT_AMOUNTS(currency=plan.currency))


def _add_holdings_section(layout: PdfPageLayout, plan: Plan) -> None:
    title = tr("Holdings before the orders") if plan.account_orders else tr("Holdings")
    rows = pdf_tables.build_holding_rows(plan)
    layout.add_heading(title, keep_with_next_px=min(24 * len(rows) + 50, 230))
    layout.add_table(list(map(tr, pdf_tables.HOLDING_HEADERS)), rows)
    notes = [_format_currency_note(plan)]
    if rows[-1].cells[-1].endswith(pdf_tables.PARTIAL_GAIN_MARK):
        notes.append(str(JournalCode.REPORT_PARTIAL_GAIN()))
    layout.add_paragraph(join_sentences(notes), NOTE_STYLE, space_after=0)


def _add_exclusions_section(layout: PdfPageLayout, report: PlanReport) -> None:
    plan = report.plan
    rows = pdf_tables.build_exclusion_rows(plan, report.exclusion_reasons)
    layout.add_heading(tr("What is left out"), keep_with_next_px=min(24 * len(rows) + 70, 260))
    import_notes = [
        JournalCode.REPORT_IMPORT_NOTE(note=note)
        for note in plan.valuation.portfolio.import_warnings
        # The table has the other assets, and a note may concern an account that is not selected.
        if note.code != AccountCode.OTHER_ASSETS_HELD.code
        and plan.valuation.scope is plan.valuation.portfolio
    ]
    code = JournalCode.REPORT_EXCLUSIONS if rows else JournalCode.REPORT_NOTHING_EXCLUDED
    layout.add_paragraph(format_sentences([JournalCode.REPORT_SCOPE(), code()]), _SMALL_STYLE)
    if rows:
        layout.add_table(list(map(tr, pdf_tables.EXCLUSION_HEADERS)), rows)
    for note in (*map(str, import_notes), *(() if plan.account_orders else _list_warnings(plan))):
        layout.add_paragraph(note, _SMALL_STYLE, space_after=3)


def _add_risk_section(layout: PdfPageLayout, report: PlanReport) -> None:
    plan = report.plan
    table = formatting.format_metric_comparison(plan)
    definitions = [
        ReportCode.VOLATILITY_DEFINITION(),
        JournalCode.REPORT_CRASH_LOSS_DEFINITION(),
        ReportCode.BETS_DEFINITION()
        if plan.has_meaningful_bets
        else ReportCode.SIMILARITY_DEFINITION(),
    ]
    if plan.account_orders:
        definitions.append(ReportCode.CASH_SCENARIO_DEFINITION())
    layout.add_heading(tr("Risk before and after") if plan.account_orders else tr("Risk"), 170)
    _add_text_table(layout, table if plan.account_orders else table.iloc[:, :1])
    explanation = join_sentences(
        [format_sentences(definitions), formatting.describe_cash_comparison(plan)]
    )
    layout.add_paragraph(explanation, NOTE_STYLE, space_after=0)


def _add_sectors_section(
    layout: PdfPageLayout, report: PlanReport, call_on_gui_thread: GuiThreadCaller
) -> None:
    plan = report.plan
    columns = {tr("Planned"): report.sectors_after} if plan.account_orders else {}
    if plan.valuation.tickers:
        columns[tr("Now")] = report.summary.look_through.sector_weights
    weights = pd.DataFrame(columns, dtype=float).fillna(0)
    sectors = sorted(
        weights.max(axis=1).nlargest(_MAX_SECTOR_COUNT).index,
        key=lambda name: (name == UNKNOWN_SECTOR, name in PSEUDO_SECTORS),
    )
    chart = build_sector_chart(weights.loc[sectors], LIGHT_THEME)
    if len(chart.fractions) > 1 and report.summary.has_sector_data:
        title = tr("The largest sectors") if len(weights) > _MAX_SECTOR_COUNT else tr("Sectors")
        layout.add_heading(title, chart.height + 24)
        layout.add_drawing(chart.height, partial(paint_chart, chart, call_on_gui_thread))
        if len(columns) > 1:
            layout.add_paragraph(
                tr("The thin grey bars show today's weights."), NOTE_STYLE, space_after=0
            )


def _add_drawdown_section(
    layout: PdfPageLayout, report: PlanReport, call_on_gui_thread: GuiThreadCaller
) -> None:
    stress_test = report.stress_test
    layout.add_heading(tr("Drawdowns"), keep_with_next_px=230)
    layout.add_paragraph(formatting.format_backtest_caption(stress_test), NOTE_STYLE)
    chart = build_drawdown_chart(stress_test, LIGHT_THEME)
    layout.add_drawing(180, partial(paint_chart, chart, call_on_gui_thread))
    loss_table = formatting.format_loss_table(stress_test)
    layout.ensure_space(40 * len(loss_table) + 40)
    _add_text_table(layout, loss_table, tr("Loss in"))
    layout.add_paragraph(formatting.format_loss_notes(stress_test), NOTE_STYLE, space_after=0)


def _add_walk_forward_section(layout: PdfPageLayout, report: PlanReport) -> None:
    walk_forward = report.walk_forward
    layout.add_heading(tr("Walk-forward test"), keep_with_next_px=220 if walk_forward else 60)
    summary = walk_forward.summary if walk_forward else JournalCode.REPORT_NO_WALK_FORWARD()
    layout.add_paragraph(
        join_sentences(map(str, [BacktestCode.HINDSIGHT_BIAS(), summary])), _SMALL_STYLE
    )
    if walk_forward:
        layout.add_paragraph(
            tr("{sentence}.", sentence=walk_forward.verdict), replace(BOLD_STYLE, size=11), 2
        )
        _add_text_table(layout, formatting.format_mean_table(walk_forward))
        caveats = [JournalCode.WALK_FORWARD_MEANS_CAPTION(), JournalCode.BACKTEST_CAVEAT()]
        layout.add_paragraph(format_sentences(caveats), NOTE_STYLE, space_after=0)


def _add_map_section(layout: PdfPageLayout, scene: Scene, stock_map: StockEmbedding) -> None:
    dataset = stock_map.dataset
    min_height, max_height = _MAP_HEIGHT_RANGE_PX
    layout.add_heading(tr("The portfolio on the map"), keep_with_next_px=min_height + 40)
    subject = join_items([translate_list_title(dataset.universe.title), format_period(dataset)])
    # Translators: This only adds a full stop.
    description = join_sentences([tr("{sentence}.", sentence=subject), tr(MAP_EXPLANATION)])
    layout.add_paragraph(description, NOTE_STYLE, space_after=0)
    height = min(max(layout.remaining_height - 8, min_height), max_height)
    layout.add_drawing(height, partial(paint_report_map, scene))


def _add_text_table(layout: PdfPageLayout, table: pd.DataFrame, index_header: str = "") -> None:
    rows = [TableRow(cells) for cells in table.itertuples()]
    layout.add_table([index_header, *table.columns], rows)
