"""The public Python API, which validates its arguments and delegates to the service layer."""

from stockmap.api.export_methods import ImageColourBy
from stockmap.api.holdings import FundFilePaths, HoldingsLike, look_up_holdings
from stockmap.api.stock_map import StockMap, build_map

__all__ = [
    "FundFilePaths",
    "HoldingsLike",
    "ImageColourBy",
    "StockMap",
    "build_map",
    "look_up_holdings",
]
