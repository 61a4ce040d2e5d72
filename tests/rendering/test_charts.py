"""Tests of chart geometry, axis ticks and the painting of charts into a PDF."""

import operator

import numpy as np
import pandas as pd
import pypdfium2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage, QPainter, QPdfWriter

from stockmap.rendering import chart_ticks
from stockmap.rendering.charts import BarChart, LineChart, LineSeries, clip_line, downsample_line
from stockmap.rendering.pdf_charts import paint_chart
from stockmap.utils.locales import use_locale

RED = "#ff0000"


def find_line_columns(values, **series_options):
    """Return the pixel columns of a 400-pixel chart that contain its red line."""
    image = QImage(400, 200, QImage.Format.Format_RGB32)
    image.fill("white")
    chart = LineChart([LineSeries("", pd.Series(values), RED, **series_options)], ".0f", ".0f")
    with QPainter(image) as painter:
        paint_chart(chart, operator.call, painter, QRectF(image.rect()))
    pixels = np.frombuffer(image.constBits(), np.uint8).reshape(200, 400, 4).astype(int)
    return np.flatnonzero((pixels[..., 2] - pixels[..., 0] > 60).any(axis=0))


def get_date_labels(start, end, width=500):
    low, high = chart_ticks.to_x_coordinates(pd.DatetimeIndex([start, end]))
    ticks = chart_ticks.compute_date_ticks(low, high, width, lambda text: 6 * len(text))
    return list(ticks.values())


def test_line_bridges_short_gaps_but_not_long_gaps(qapp):
    values = np.linspace(1, 9, 100)
    values[10:15] = np.nan
    assert np.diff(find_line_columns(values)).max() == 1
    values[40:70] = np.nan
    assert np.diff(find_line_columns(values)).max() > 100


def test_isolated_value_after_long_gap_is_drawn(qapp):
    values = np.linspace(9, 1, 100)
    values[50:-1] = np.nan
    assert np.diff(find_line_columns(values)).max() > 100


def test_single_value_is_drawn_as_centred_marker(qapp):
    assert 180 < find_line_columns([5.0], show_markers=True).mean() < 220


def test_constant_line_is_drawn(qapp):
    assert len(find_line_columns(np.zeros(20))) > 300


def test_clipped_line_is_interpolated_at_the_edges():
    x, y = clip_line(np.array([0.0, 2, 4]), np.array([10.0, 20, 0]), 1, 3)
    assert (x.tolist(), y.tolist()) == ([1, 2, 3], [15, 20, 10])


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(0, 1_000), st.integers(1, 200))
def test_downsampling_keeps_the_extremes_and_the_gaps(seed, bucket_count):
    generator = np.random.default_rng(seed)
    x, y = np.arange(2_000.0), generator.normal(size=2_000).cumsum()
    y[generator.choice(2_000, 3, replace=False)] = np.nan
    sampled_x, sampled_y = downsample_line(x, y, bucket_count)
    assert len(sampled_x) <= 2 * bucket_count + 12
    assert (np.nanmin(sampled_y), np.nanmax(sampled_y)) == (np.nanmin(y), np.nanmax(y))
    assert sampled_x[np.isnan(sampled_y)].tolist() == x[np.isnan(y)].tolist()


@pytest.mark.parametrize(
    ("low", "high", "format_spec", "expected"),
    [
        (-0.42, 0.01, ".1%", ["−40%", "−20%", "0%"]),
        (-0.006, 0.011, "+.2%", ["−0.5%", "0.0%", "+0.5%", "+1.0%"]),
        (1.9, 4.1, ",.0f", ["2", "3", "4"]),
        (0, 45_000, ",.0f", ["0", "20K", "40K"]),
    ],
)
def test_number_ticks_have_the_decimals_that_they_need(low, high, format_spec, expected):
    assert list(chart_ticks.compute_number_ticks(low, high, 4, format_spec).values()) == expected


def test_logarithmic_ticks_are_round_values():
    ticks = chart_ticks.compute_log_ticks(np.log10(0.4), np.log10(2_500), 4, ",.1f")
    assert ticks == {0: "1", 1: "10", 2: "100", 3: "1,000"}


def test_date_ticks_follow_the_visible_range():
    assert get_date_labels("1962-05-01", "1999-01-01", 400) == [
        str(year) for year in range(1965, 2000, 5)
    ]
    assert get_date_labels("2019-11-15", "2020-10-15", 350) == [
        f"{month} 2020" for month in ("Jan", "Apr", "Jul", "Oct")
    ]
    assert get_date_labels("2020-03-01", "2020-03-29") == [f"Mar {day}" for day in (2, 9, 16, 23)]


def test_ticks_follow_the_locale():
    with use_locale("de"):
        assert get_date_labels("2020-02-15", "2020-05-15", 300) == [
            "März 2020",
            "Apr. 2020",
            "Mai 2020",
        ]
        assert chart_ticks.compute_number_ticks(0.4, 0.6, 2, ".2f")[0.5] == "0,5"


def test_charts_in_a_pdf_are_vectors_with_plain_text(qapp, tmp_path):
    name = "<b>R&D</b>"
    values = pd.Series(np.linspace(0, -0.3, 900), pd.bdate_range("2020-01-01", periods=900))
    line_chart = LineChart([LineSeries(name, values, RED), LineSeries("B", values / 2, RED)], ".1%")
    bar_chart = BarChart(pd.DataFrame({"<i>Now": [0.25]}, ["<u>Energy"]), [RED])
    writer = QPdfWriter(str(tmp_path / "charts.pdf"))
    with QPainter(writer) as painter:
        # PDFium infers the direction of text from the page, which needs a full line for that.
        painter.drawText(0, 6_000, "A paragraph of the report. " * 5)
        for top, chart in ((0, line_chart), (200, bar_chart)):
            painter.resetTransform()
            painter.scale(12.5, 12.5)
            paint_chart(chart, operator.call, painter, QRectF(0, top, 600, 180))

    with pypdfium2.PdfDocument(tmp_path / "charts.pdf") as document:
        page = document[0]
        words = set(page.get_textpage().get_text_range().split())
        object_types = {page_object.type for page_object in page.get_objects()}
    assert {name, "<i>Now", "<u>Energy", "25%", "−30%", "2022"} <= words
    assert object_types == {pypdfium2.raw.FPDF_PAGEOBJ_TEXT, pypdfium2.raw.FPDF_PAGEOBJ_PATH}
