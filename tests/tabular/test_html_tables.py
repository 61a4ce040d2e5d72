"""Tests of HTML tables in files that are named as workbooks."""

import pytest

from stockmap import InputError, read_holdings
from stockmap.tabular.html_tables import parse_html_tables


def test_merged_cells_keep_the_columns_aligned():
    text = (
        "<table><tr><th colspan=2>Dates<th rowspan=2>Name<th>Price"
        "<tr><th>Trade<th>Settlement<th colspan=x>Net"
        "<tr><td>1&nbsp;</td><td>2</td><td>AT&amp;T<br><b>Inc</b></td><td>3</td></table>Footer"
    )
    grid = parse_html_tables("file.xls", [text])
    assert [grid.get_row(row) for row in range(len(grid))] == [
        ["Dates", "", "Name", "Price"],
        ["Trade", "Settlement", "", "Net"],
        ["1", "2", "AT&T Inc", "3"],
    ]


def test_html_export_is_read_as_positions(write_file):
    rows = "<tr><th>Symbol<th>Shares<tr><td>KO<td>3<tr><td>PG<td>1,200"
    path = write_file(f"\n<html><style>td {{}}</style><table>{rows}</table></html>", "file.xls")
    assert read_holdings(path).shares == {"KO": 3, "PG": 1200}


def test_web_page_without_a_table_is_rejected(write_file):
    with pytest.raises(InputError, match="not a table"):
        read_holdings(write_file("<html><body>Please sign in</body></html>", "file.xls"))
