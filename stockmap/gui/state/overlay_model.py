"""The portfolio overlay of the map: holdings, suggestions and planned orders."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
from PySide6.QtCore import QObject, Signal

from stockmap.gui.state.workspace import Workspace
from stockmap.portfolio.map_weights import SizeBy, compute_similarity_to_holdings
from stockmap.rebalancing.orders import Order
from stockmap.rendering.scene import PortfolioOverlay, build_overlay
from stockmap.services.loading import value_current_portfolio
from stockmap.stats.arrays import FloatArray

_JOB_KEY = "overlay"


class PortfolioOverlayModel(QObject):
    """Maintains the overlay that the canvas draws over the map. GUI thread only.

    Weights are computed immediately. Risk contributions, the comparison portfolio and the
    similarity to the holdings take longer, so a background job computes them.

    Attributes:
        changed: Emitted from an idle task after `overlay` has changed.
        similarity_changed: Emitted when the background job has set `portfolio_similarity`.
        overlay: The holdings, suggestions and orders to draw, by dataset row.
        portfolio_similarity: Each stock's similarity to the holdings, with shape `(n_stocks,)`.
            It is None unless the map is coloured by it.
    """

    changed = Signal()
    similarity_changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self.overlay = PortfolioOverlay()
        self.portfolio_similarity: FloatArray | None = None
        self._holdings_overlay = PortfolioOverlay()  # `overlay` without suggestions and orders.
        self._tickers: pd.Index = pd.Index([])  # The ticker of each row.
        self._suggested_tickers: Sequence[str] = ()
        self._orders: Sequence[Order] = ()

    def set_suggestions(self, tickers: Sequence[str]) -> None:
        """Mark `tickers` as the suggested stocks."""
        self._suggested_tickers = tickers
        self._set_holdings_overlay(self._holdings_overlay)

    def set_orders(self, orders: Sequence[Order]) -> None:
        """Mark the stocks that `orders` buy and sell."""
        self._orders = orders
        self._set_holdings_overlay(self._holdings_overlay)

    def get_recommendations(self) -> tuple[Sequence[str], Sequence[Order]]:
        """Return the suggested tickers and the orders that are marked."""
        return self._suggested_tickers, self._orders

    def remap_rows(self, keep_values: bool) -> None:
        """Switch to the rows of the workspace's new dataset.

        Args:
            keep_values: Whether to carry the weights and similarities over by ticker, so that they
                stay visible until they are recomputed. Otherwise they are cleared.
        """
        dataset = self._workspace.dataset
        assert dataset
        old_tickers = self._tickers
        self._tickers = dataset.tickers
        if not keep_values:
            self._holdings_overlay = PortfolioOverlay()
            self.portfolio_similarity = None
            return

        new_rows = dataset.tickers.get_indexer(old_tickers).tolist()  # -1 for a dropped ticker.

        def remap_weights(weights: dict[int, float]) -> dict[int, float]:
            return {new_rows[row]: weight for row, weight in weights.items() if new_rows[row] >= 0}

        self._holdings_overlay = replace(
            self._holdings_overlay,
            weights=remap_weights(self._holdings_overlay.weights),
            comparison_weights=remap_weights(self._holdings_overlay.comparison_weights),
        )
        if self.portfolio_similarity is not None:
            similarity = pd.Series(self.portfolio_similarity, old_tickers).reindex(dataset.tickers)
            self.portfolio_similarity = similarity.to_numpy() if similarity.notna().any() else None

    def update_overlay(
        self, size_by: SizeBy, comparison_name: str | None, include_similarity: bool
    ) -> None:
        """Recompute the overlay from the workspace's current valuation.

        Args:
            size_by: Whether the holdings' rings show weights or risk contributions.
            comparison_name: The name of a second portfolio to draw, if any.
            include_similarity: Whether to compute `portfolio_similarity`.
        """
        workspace = self._workspace
        dataset = workspace.dataset
        if dataset is None:
            return
        document = workspace.document
        valuation = workspace.valuation
        comparison_indices = [
            index
            for index, portfolio in enumerate(document.portfolios.items)
            if portfolio.name == comparison_name and index != document.portfolios.current_index
        ]
        if not include_similarity:
            self.portfolio_similarity = None

        weight_overlay = build_overlay(dataset, valuation)
        is_weight_overlay_final = size_by == "weight" and not comparison_indices
        has_same_holdings = weight_overlay.weights.keys() == self._holdings_overlay.weights.keys()
        if has_same_holdings and not is_weight_overlay_final:
            # Keep the current ring sizes until the job finishes, so that they do not flicker.
            self._set_holdings_overlay(self._holdings_overlay)
        else:
            self._set_holdings_overlay(weight_overlay)
        if is_weight_overlay_final and not include_similarity:
            workspace.jobs.cancel(_JOB_KEY)
            return

        def compute_overlay() -> tuple[PortfolioOverlay, FloatArray | None]:
            comparison_valuation = None
            if comparison_indices:
                comparison_valuation = value_current_portfolio(document, comparison_indices[0])
            overlay = build_overlay(dataset, valuation, size_by, comparison_valuation)
            if not include_similarity:
                return overlay, None
            return overlay, compute_similarity_to_holdings(dataset, valuation)

        workspace.jobs.submit_call(_JOB_KEY, compute_overlay, self._on_result)

    def _on_result(self, result: tuple[PortfolioOverlay, FloatArray | None]) -> None:
        holdings_overlay, similarity = result
        self.portfolio_similarity = similarity
        self._set_holdings_overlay(holdings_overlay)
        self.similarity_changed.emit()

    def _set_holdings_overlay(self, holdings_overlay: PortfolioOverlay) -> None:
        """Store `holdings_overlay` and combine it with the suggestions and orders in `overlay`."""
        self._holdings_overlay = holdings_overlay
        overlay = holdings_overlay
        if dataset := self._workspace.dataset:
            overlay = overlay.with_recommendations(dataset, self._suggested_tickers, self._orders)
        if overlay != self.overlay:
            self.overlay = overlay
            # Deferred, so that the panel that caused the change is painted before the map.
            self._workspace.jobs.run_when_idle(self._emit_changed)

    def _emit_changed(self) -> None:
        self.changed.emit()
