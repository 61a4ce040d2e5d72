"""The methods of `StockMap` that write pictures, orders and reports."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Literal

import pandas as pd

from stockmap.api.holdings import FundFilePaths, HoldingsLike
from stockmap.api.portfolio_methods import PortfolioMethods
from stockmap.model.constraints import PaperSize
from stockmap.model.progress import JobContext, run_to_completion
from stockmap.portfolio.map_weights import SizeBy
from stockmap.rebalancing.plan import Plan
from stockmap.rendering.export import ExportResult, export_plan, save_image
from stockmap.rendering.image_size import DEFAULT_IMAGE_SIZE, validate_image_size
from stockmap.services.keywords import (
    to_string_list,
)
from stockmap.services.open_request import validate_output_paths
from stockmap.utils.errors import (
    require_choice,
    require_file_extension,
)
from stockmap.utils.locale_choice import choose_locale
from stockmap.utils.locales import SOURCE_LANGUAGE, use_locale

ImageColourBy = Literal["sector", "industry", "volatility", "portfolio"]


class ExportMethods(PortfolioMethods):
    """A base of `StockMap`."""

    def export(
        self,
        plan: Plan,
        path: str | Path,
        paper: PaperSize | None = None,
        funds: FundFilePaths = None,
        *,
        title: str | None = None,
        client: str | None = None,
        adviser: str | None = None,
        notes: str | None = None,
    ) -> None:
        """Write a plan to a file. A picture or a report is in the user's language.

        Args:
            plan: A result of `plan`.
            path: The output file. Its extension selects the orders (.csv), the map with the orders
                (.png or .svg) or the report (.pdf).
            paper: The report's paper size: "a4" or "letter". None means the locale's usual size.
            funds: The paths of fund holdings files for the report, by fund ticker.
            title: The report's title.
            client: The client's name, for the report.
            adviser: The adviser's name, for the report.
            notes: Text for the report's first page.

        Raises:
            InputError: If the extension is unsupported, the file cannot be written, or `funds`
                names an invalid file or a fund that is not held.

        Warns:
            UserWarning: If no installed font can render some of the text.
        """
        path = Path(path)
        service = self._create_service(plan)
        if path.suffix.lower() == ".pdf":
            if paper:
                require_choice("paper", paper, PaperSize)  # here, so that the error is in English
            service = replace(service, valuation=plan.report_valuation).with_fund_files(funds or {})
            service = service.ensure_reference_data(JobContext(self.offline))
        details = plan.valuation.portfolio.report_details.with_changes(
            title=title, client=client, adviser=adviser, notes=notes
        )
        extension = require_file_extension(path, ".csv", ".pdf", ".png", ".svg")
        validate_output_paths([path], ())  # here, so that the error is in English
        with use_locale(SOURCE_LANGUAGE if extension == ".csv" else choose_locale()):
            steps = export_plan(service, plan, path, self, paper=paper, details=details)
            result = run_to_completion(steps, ExportResult)
        if result.warning:
            warnings.warn(result.warning, stacklevel=2)

    def picture(
        self,
        path: str | Path,
        held: HoldingsLike | Plan = None,
        other: HoldingsLike = None,
        suggested: Iterable[str] | pd.DataFrame = (),
        size_by: SizeBy = "weight",
        colour: ImageColourBy = "sector",
        size: tuple[int, int] = DEFAULT_IMAGE_SIZE,
        title: str | None = None,
        dark: bool = False,
    ) -> None:
        """Write the map as an image, in the user's language. No display is needed.

        Args:
            path: The output file, ending in .png or .svg.
            held: Holdings to mark, or a plan, whose holdings and orders are marked.
            other: Further holdings to mark for comparison.
            suggested: Tickers to mark as suggestions, or a result of `suggest`.
            size_by: What the size of a holding's marker shows: "weight" or "risk" (contribution).
            colour: What a stock's colour shows: "sector", "industry", "volatility" or "portfolio"
                (similarity to `held`).
            size: The width and height in pixels, each from 200 to 12,000.
            title: A title to replace the default one.
            dark: Whether to use the dark theme.

        Raises:
            InputError: If an argument is invalid or the file cannot be written. That includes a
                `suggested` ticker that is not on the map, `other` with no holding on the map, and
                `colour="portfolio"` with none of `held` on the map.

        Warns:
            UserWarning: If no installed font can render some of the text.
        """
        path = Path(path)
        require_file_extension(path, ".png", ".svg")
        require_choice("size_by", size_by, SizeBy)
        require_choice("colour", colour, ImageColourBy)
        suggested_tickers = to_string_list(
            suggested.index if isinstance(suggested, pd.DataFrame) else suggested
        )
        if suggested_tickers:
            rows = self.dataset.get_rows(suggested_tickers)
            suggested_tickers = self.dataset.tickers[rows].tolist()
        validate_image_size(size)
        validate_output_paths([path], ())  # here, so that the error is in English
        valuation = self._create_service(held).valuation
        other_valuation = None if other is None else self._create_service(other).valuation
        with use_locale(choose_locale()):
            warning = save_image(
                self,
                path,
                size,
                dark=dark,
                colour_by=colour,
                valuation=valuation,
                other=other_valuation,
                size_by=size_by,
                suggested=suggested_tickers,
                orders=held.ticker_orders if isinstance(held, Plan) else (),
                title=title,
            )
        if warning:
            warnings.warn(warning, stacklevel=2)
