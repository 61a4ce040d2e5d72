"""`StockMap`, its methods that describe the map, and the function that builds one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import pandas as pd

from stockmap.api.export_methods import ExportMethods
from stockmap.api.plan_methods import PlanMethods
from stockmap.mapping.data_report import build_data_report
from stockmap.mapping.embedding import StockEmbedding, get_warm_start_coordinates
from stockmap.mapping.regions import Region, find_regions
from stockmap.mapping.timeline import compare_pair, compute_similarity_history
from stockmap.model.messages.message import format_messages
from stockmap.model.progress import JobContext, run_to_completion
from stockmap.model.settings import (
    DateLike,
    LayoutMethod,
    Settings,
    parse_date,
)
from stockmap.services.api_inputs import ApiInputs
from stockmap.services.keywords import (
    to_string_list,
)
from stockmap.services.loading import (
    build_document_dataset,
    embed_document,
)
from stockmap.stats.arrays import RowSelector
from stockmap.stats.similarity import ALL_ROWS
from stockmap.storage.document import Document
from stockmap.utils.errors import (
    InputError,
    require_known_fields,
)
from stockmap.utils.memo import MemoKey

_REGIONS_KEY = MemoKey[list[Region]]()


@dataclass(frozen=True, eq=False, repr=False)
class StockMap(PlanMethods, ExportMethods):
    """A map of stocks by return similarity, with methods to analyse and rebalance portfolios.

    Create one with `build_map`. A `holdings` argument may be any of:

    - a `Portfolio`, from `read_holdings`, `look_up_holdings` or a plan's `holdings`;
    - a mapping or Series of weights by ticker, in which the key "Cash" (or, for example,
      "Cash EUR") means cash, and only cash may be negative;
    - a ticker, or an iterable of tickers, which are weighted equally;
    - None, for no holdings.

    Proportions are fractions, so 0.1 means 10%. Invalid arguments raise `InputError`. A method
    that must convert holdings between currencies raises its subclass `MissingRateError` if no
    exchange rate is available; `Portfolio.with_rate` supplies one.

    Attributes:
        offline: Whether exchange rates and reference data are read only from the cache.
        previous_end_date: The last price date of the `previous` map, if there was one.
        previous_regions: The regions of the `previous` map, if they were ever computed.
    """

    previous_regions: Sequence[Region] = ()
    _input_tables: ApiInputs | None = None

    def __repr__(self) -> str:
        return f"<StockMap of {len(self.coordinates)} stocks to {self.dataset.end:%Y-%m-%d}>"

    @property
    def excluded(self) -> dict[str, str]:
        """The reason why each excluded stock is not on the map, by ticker."""
        return format_messages(self.dataset.excluded)

    @cached_property
    def labelled_regions(self) -> list[Region]:
        """The regions as `Region` objects, broadest level first, continuing `previous_regions`."""
        regions = find_regions(self.dataset, self.coordinates, self.previous_regions)
        self._memo.set(_REGIONS_KEY, regions)  # read by `build_map(previous=self)`
        return regions

    @property
    def volume(self) -> pd.DataFrame | None:
        """The number of shares traded, shaped like the prices, or None if it was not given."""
        return self.dataset.universe.history.volume

    def report(self) -> pd.DataFrame:
        """Return the data report, which lists the excluded stocks and the ignored returns.

        Returns:
            One row per excluded stock, skipped date or run of ignored returns, with the columns
                `ticker`, `name`, `from`, `to`, `move` and `reason`.
        """
        return build_data_report(self.dataset)

    def similarities(self, tickers: Iterable[str] | None = None) -> pd.DataFrame:
        """Return the matrix of pairwise return similarities.

        Args:
            tickers: The stocks to include, or None for all stocks on the map.

        Returns:
            A square frame labelled by ticker, with values from -1 to 1, or NaN for unknown pairs.

        Raises:
            InputError: If a ticker is not on the map.
        """
        rows: RowSelector = (
            ALL_ROWS if tickers is None else self.dataset.get_rows(to_string_list(tickers))
        )
        labels = self.dataset.tickers[rows]
        matrix = self.dataset.view_similarity.compute_block(rows, rows)
        return pd.DataFrame(matrix, index=labels, columns=labels, dtype=float)

    def similar(self, ticker: str, count: int = 10, least: bool = False) -> pd.DataFrame:
        """Return the stocks that are most similar, or least similar, to `ticker`.

        The ranking penalizes pairs with few shared days, whose similarity is less certain.

        Args:
            ticker: The stock to compare with.
            count: The maximum number of stocks to return.
            least: Whether to return the least similar stocks instead.

        Returns:
            A frame indexed by ticker, in rank order, with the columns `name`, `sector`,
                `similarity` and `days` (the number of shared days).

        Raises:
            InputError: If `ticker` is not on the map, or `count` is not an integer >= 1.
        """
        if not isinstance(count, Integral) or count < 1:
            raise InputError(f"count must be an integer >= 1, got {count!r}.")
        row = int(self.dataset.get_rows([str(ticker)])[0])
        return self.dataset.find_similar(row, count, least)

    def side_by_side(self, first: str, second: str) -> pd.DataFrame:
        """Compare the prices and the rolling similarity of two stocks.

        Args:
            first: The ticker of one stock.
            second: The ticker of the other stock.

        Returns:
            A frame indexed by date. It has a column per ticker, with prices rebased to 100 on the
                first shared date, and the column `similarity`, over a three-month window.

        Raises:
            InputError: If a ticker is not on the map.
        """
        return compare_pair(self.dataset, first, second)

    def similarity_history(self, months: int = 6) -> pd.Series:
        """Compute the mean pairwise similarity of the stocks over a rolling window.

        It covers the whole price history, and uses a random sample of a large universe.

        Args:
            months: The length of the window.

        Returns:
            The mean similarity, indexed by the last date of each month.

        Raises:
            InputError: If the price history is too short for two windows.
        """
        return run_to_completion(compute_similarity_history(self.dataset, months), pd.Series)


def build_map(
    prices: pd.DataFrame,
    listing: pd.DataFrame | None = None,
    start: DateLike = None,
    end: DateLike = None,
    perplexity: float = 30,
    seed: int = 0,
    layout: LayoutMethod = "tsne",
    previous: StockMap | None = None,
    *,
    volume: pd.DataFrame | None = None,
    offline: bool = False,
    denoise: bool = True,
    **settings: Any,
) -> StockMap:
    """Build a two-dimensional map in which stocks with similar returns are close together.

    Args:
        prices: Closing prices with one row per date and one column per ticker, as returned by
            `read_prices`.
        listing: Security metadata, such as name and sector, as returned by `read_listing`.
        start: The first date of the period, as a date or ISO 8601 text. None means `years` before
            `end`.
        end: The last date of the period. None means the last date in `prices`.
        perplexity: The t-SNE perplexity (effective number of neighbours), at least 1. It is
            lowered automatically if there are few stocks.
        seed: The random seed.
        layout: The embedding method: "tsne", "pca", "mds", "isomap", "lle" or "lda".
        previous: An earlier map to warm-start from, so that the new map keeps its layout.
        volume: The number of shares traded, shaped like `prices`, as returned by `read_volume`.
        offline: Whether to read exchange rates only from the cache, and never from Yahoo.
        denoise: Whether t-SNE lays out denoised returns instead of the plain cosines. It changes
            only the positions, and has no effect on a short list.
        **settings: The other fields of `Settings`: `years`, `frequency`, `remove_market`,
            `falling_days`, `metric`, `currency` and `init`.

    Returns:
        The map. Stocks without enough usable prices are listed in its `excluded` attribute.

    Raises:
        InputError: If a table or a setting is invalid, a keyword is unknown, or the period has too
            little data.
    """
    require_known_fields(settings, Settings)
    if not isinstance(previous, StockMap | None):
        raise InputError(
            f"previous must be a StockMap from build_map or None, got {type(previous).__name__}."
        )
    map_settings = Settings(
        start=parse_date(start),
        end=parse_date(end, end_of_period=True),
        perplexity=perplexity,
        seed=seed,
        layout=layout,
        denoise=denoise,
        **settings,
    )
    previous_tables = previous._input_tables if previous else None
    input_tables = ApiInputs.from_frames(prices, listing, volume, previous_tables)
    document = Document(universe=input_tables.universe, settings=map_settings)
    document, dataset = build_document_dataset(document, JobContext(offline))

    initial_coordinates = None
    previous_end_date = None
    previous_regions: Sequence[Region] = ()
    if previous:
        initial_coordinates = get_warm_start_coordinates(
            previous.positions, previous.settings, map_settings
        )
        previous_end_date = previous.dataset.universe.last_date
        previous_regions = previous._memo.get(_REGIONS_KEY) or ()
    steps = embed_document(document, dataset, initial_coordinates)
    embedding = run_to_completion(steps, StockEmbedding)
    return StockMap(
        dataset,
        embedding.coordinates,
        offline=offline,
        previous_end_date=previous_end_date,
        previous_regions=previous_regions,
        _input_tables=input_tables,
    )
