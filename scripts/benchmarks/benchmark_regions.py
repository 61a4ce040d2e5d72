"""Measure the map's region labels: computation time, coverage, and stability over time."""

import argparse
import time
from itertools import pairwise
from pathlib import Path
from statistics import mean

import pandas as pd
from PySide6.QtGui import QImage, QPainter
from timing import time_call

from stockmap import StockMap, build_map, read_listing, read_prices
from stockmap.market_data.ticker_lists import load_list_members
from stockmap.rendering.colour_mapping import build_colour_mapping
from stockmap.rendering.map_painter import MapPainter
from stockmap.rendering.palette import LIGHT_THEME
from stockmap.rendering.qt_startup import start_qt
from stockmap.rendering.scene import Camera, build_static_scene

CANVAS_SIZE = 972, 1000  # the map's area in a 1600 x 1100 window
TRADING_DAYS_PER_MONTH = 21
STABILITY_MONTH_COUNT = 6


def find_drawn_labels(stock_map: StockMap) -> tuple[set[str], list[str]]:
    """Paint the map at the default zoom, and return the labelled tickers and region names."""
    colour_mapping = build_colour_mapping("sector", stock_map.dataset, LIGHT_THEME)
    scene = build_static_scene(stock_map, colour_mapping, "auto")
    image = QImage(*CANVAS_SIZE, QImage.Format.Format_RGB32)
    map_painter = MapPainter(on_screen=True)
    with QPainter(image) as painter:
        while True:
            map_painter.paint(painter, scene, Camera(), CANVAS_SIZE, LIGHT_THEME)
            if map_painter.region_labeller.is_complete:
                break
    labelled_rows = [box.row for box in map_painter.label_boxes]
    region_names = list(map_painter.region_labeller.rects_by_name)
    return set(stock_map.dataset.tickers[labelled_rows]), region_names


def measure_name_retention(prices: pd.DataFrame, listing: pd.DataFrame) -> float:
    """Return the mean fraction of top-level region names kept as a one-year map moves a month."""
    first_index = -1 - STABILITY_MONTH_COUNT * TRADING_DAYS_PER_MONTH
    names_by_month = []
    stock_map = None
    for end_date in prices.index[first_index::TRADING_DAYS_PER_MONTH]:
        stock_map = build_map(prices, listing, end=end_date, years=1, previous=stock_map)
        names_by_month.append(set(stock_map.regions().query("level == 0")["name"]))
    return mean(
        len(old_names & new_names) / len(old_names)
        for old_names, new_names in pairwise(names_by_month)
    )


def run_benchmark(directory: Path, dow_tickers: set[str]) -> None:
    """Print the measurements for the dataset in `directory`."""
    prices = read_prices(directory / "prices.parquet")
    listing = read_listing(directory / "listing.csv")
    build_map(prices.iloc[:, :300], listing).regions()  # keeps imports out of the timings
    start = time.perf_counter()
    stock_map = build_map(prices, listing)
    map_time = time.perf_counter() - start
    regions_time = time_call(stock_map.regions)
    print(f"{directory.name}: map {map_time:.2f} s, regions {regions_time:.2f} s")

    labelled_tickers, region_names = find_drawn_labels(stock_map)
    print(f"  Dow members labelled: {len(labelled_tickers & dow_tickers)}")
    print(f"  Regions labelled: {', '.join(region_names)}")
    retention = measure_name_retention(prices, listing)
    print(f"  Top-level region names kept when a one-year map advances a month: {retention:.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "directories", type=Path, nargs="+", help="each contains prices.parquet and listing.csv"
    )
    arguments = parser.parse_args()
    start_qt(needs_display=False)
    dow_listing, _ = load_list_members("dow")
    for directory in arguments.directories:
        run_benchmark(directory, set(dow_listing.index))


if __name__ == "__main__":
    main()
