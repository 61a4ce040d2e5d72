"""The tables that the window exports as CSV, with their dialog titles and default file names."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from stockmap.gui.controllers.export_scene import compute_visible_mask
from stockmap.gui.state.app_state import AppState
from stockmap.mapping.data_report import build_data_report
from stockmap.model.progress import Progress
from stockmap.services import csv_export
from stockmap.suggestions.picks import Picks
from stockmap.utils.locales import SOURCE_LANGUAGE, use_locale
from stockmap.utils.translation import tr_noop

TableName = Literal["picks", "suggestions", "orders", "positions", "similarities", "data report"]


class TableExport(NamedTuple):
    """The untranslated texts of an export, and the state that it requires."""

    dialog_title: str
    file_name: str  # a template with the placeholder `list_title` or `portfolio_name`
    is_advice: bool = False  # Advice requires the portfolio's exchange rates, but no layout.


TABLE_EXPORTS: dict[TableName, TableExport] = {
    "picks": TableExport(tr_noop("Export Picks"), tr_noop("{list_title} - picks"), True),
    "suggestions": TableExport(
        tr_noop("Export Picks with All Metrics"), tr_noop("{list_title} - pick metrics"), True
    ),
    "orders": TableExport(tr_noop("Export Orders"), tr_noop("{portfolio_name} - orders"), True),
    "positions": TableExport(
        tr_noop("Export Map Coordinates"), tr_noop("{list_title} - map coordinates")
    ),
    "similarities": TableExport(
        tr_noop("Export Similarity Matrix"), tr_noop("{list_title} - similarity matrix")
    ),
    "data report": TableExport(
        tr_noop("Export Data Report"), tr_noop("{list_title} - data report")
    ),
}


def prepare_pick_getter(state: AppState) -> Callable[[], Picks]:
    """Capture the displayed state, and return a function that computes its picks on any thread."""
    service, pick_order = state.workspace.service, state.view_state.pick_order

    def get_picks() -> Picks:
        picks = service.pick_securities()
        is_displayed = set(picks.tickers) == set(pick_order)  # A hidden panel is not refreshed.
        return picks.with_stable_order(pick_order) if is_displayed else picks

    return get_picks


def prepare_table_writer(
    state: AppState, table_name: TableName, path: Path, excel_codes: bool
) -> Callable[[], Iterable[Progress] | None]:
    """Capture the displayed state, and return a function that writes the table on any thread."""
    service = state.workspace.service
    if table_name == "orders":
        constraints = state.editor.constraints
        return lambda: csv_export.write_orders(service.create_plan(constraints), path, excel_codes)

    def write_table(build_table: Callable[[], pd.DataFrame]) -> None:
        with use_locale(SOURCE_LANGUAGE):
            table = build_table()
        csv_export.write_csv(table, path, excel_codes)

    if table_name == "picks":
        get_picks = prepare_pick_getter(state)
        return partial(write_table, lambda: get_picks().build_summary_table())
    if table_name == "suggestions":
        return partial(write_table, service.suggest_securities)

    embedding = state.workspace.exportable_embedding
    assert embedding
    dataset = embedding.dataset
    if table_name == "data report":
        return partial(write_table, partial(build_data_report, dataset))
    visible_rows = np.flatnonzero(compute_visible_mask(state, dataset))
    if table_name == "similarities":
        return partial(csv_export.write_similarities, dataset, path, excel_codes, visible_rows)

    options = state.view_state.options
    clusters = state.view_state.clusters if embedding is state.workspace.embedding else None

    def build_coordinate_table() -> pd.DataFrame:
        table = embedding.table(
            clusters or embedding.clusters(options.cluster_count, options.clustering)
        )
        return table.iloc[visible_rows]

    return partial(write_table, build_coordinate_table)
