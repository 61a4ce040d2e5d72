"""Parse the dates of a history, whose other evidence may settle the order of day and month."""

from datetime import date

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from stockmap.broker_import.histories.malformed_rows import MAX_SCANNED_ROW_COUNT, flag_rows
from stockmap.broker_import.histories.roles import RoleInferrer, parse_epoch_days
from stockmap.model.ledger import to_epoch_day
from stockmap.model.messages.history_codes import HistoryCode
from stockmap.tabular.grid import Grid, IndexArray, factorize_strings, quote_cell
from stockmap.tabular.headers import HOLDING_HEADINGS
from stockmap.tabular.numbers import FloatArray, is_missing_value, parse_number
from stockmap.tabular.table_detection import Table
from stockmap.tabular.ticker_detection import has_total_word, is_total_label
from stockmap.utils.errors import DateOrderError

TIME_OF_DAY_REGEX = r"(?P<time>[\s,;T]+\d\d?:\d\d.*|;\d{6})|(?: as of | GMT| UTC).*"


def add_dates(
    frame: pd.DataFrame, table: Table, inferrer: RoleInferrer, day_first: bool | None
) -> None:
    """Add the columns `day` and `is_dated`. A blank date repeats the one above."""
    cells, codes = table.encode_column("date")
    texts, text_codes = factorize_strings(pc.replace_substring_regex(cells, TIME_OF_DAY_REGEX, ""))
    used_codes, row_codes = np.unique(text_codes[codes], return_inverse=True)
    texts = [texts[code] for code in used_codes]
    grid = Grid.from_lines(table.grid.name, [text or "-" for text in texts])
    days = _parse_days(grid, row_codes, inferrer, day_first)
    frame["is_dated"] = ~np.isnan(days) | (not table.has_any_role("date"))
    frame["day"] = pd.Series(days).ffill().bfill().fillna(to_epoch_day(date.today())).astype(int)
    has_size = (abs(frame["quantity"]) > 0) & (frame["position"] >= 0)
    is_undated = ~frame["is_dated"]
    flag_rows(frame, is_undated & ~has_size, None)  # such as a closing notice
    problems = frame["problem"].to_numpy(copy=True)
    is_total = np.zeros(len(frame), bool)
    for count, index in enumerate(np.flatnonzero(is_undated & has_size).tolist()):
        row_cells = table.grid.get_row(table.rows[index]) if count < MAX_SCANNED_ROW_COUNT else []
        is_label = is_total_label if frame["price"].iat[index] > 0 else has_total_word
        is_total[index] = any(map(is_label, row_cells[:1])) or any(map(is_total_label, row_cells))
        if not (is_total[index] or is_missing_value(text := texts[row_codes[index]])):
            problems[index] = HistoryCode.HISTORY_NOT_A_DATE(text=quote_cell(text))
    frame["problem"] = pd.Series(problems, dtype=object)
    frame.loc[is_total, ["quantity", "cash"]], frame.loc[is_total, "position"] = np.nan, -1


def _parse_days(
    cells: Grid, codes: IndexArray, inferrer: RoleInferrer, day_first: bool | None
) -> FloatArray:
    """Return the epoch day, or NaN, of the cell at each of `codes`."""

    def list_anomalies(is_day_first: bool) -> list[bool]:
        days = parse_epoch_days(cells, is_day_first)[codes]
        days = days[~np.isnan(days)]
        steps = np.diff(days)
        return [
            bool(days.max() > to_epoch_day(date.today())),
            bool(steps.min(initial=0) < 0 < steps.max(initial=0)),
            not np.is_busday(days.astype(np.int64).astype("M8[D]")).all(),
            not inferrer.has_settlement_dates(is_day_first),
            not is_day_first and _has_day_first_locale(inferrer),
        ]

    try:
        return parse_epoch_days(cells, day_first)[codes]
    except DateOrderError:
        # The wrong date order usually gives future days, rows out of order, trades at weekends,
        # or settlement months later. The locale decides last.
        if_day_first, if_month_first = map(list_anomalies, (True, False))
        if if_day_first == if_month_first:
            raise
        return parse_epoch_days(cells, if_day_first < if_month_first)[codes]


def _has_day_first_locale(inferrer: RoleInferrer) -> bool:
    """Return whether the file has decimal commas and foreign headings, as no US file has."""
    matches = (HOLDING_HEADINGS.match_heading(item.heading) for item in inferrer.profiles)
    is_english = [match.is_english for match in matches if match.role]
    numbers = (parse_number(text) for item in inferrer.sizes.numeric for text in item.texts)
    has_decimal_commas = sum(number.decimal_vote for number in numbers if number) < 0
    return has_decimal_commas and 2 * sum(is_english) < len(is_english)
