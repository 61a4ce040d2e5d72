"""Reordering of a running download according to the user's holdings and options."""

from functools import partial

from PySide6.QtCore import QObject

from stockmap.gui.state.editor import DocumentEditor
from stockmap.gui.state.workspace import Workspace
from stockmap.services.download_priority import rank_download_priority


class DownloadPrioritizer(QObject):
    """Updates `Workspace.download_priority` while a download runs. GUI thread only.

    Holdings and fixed orders are fetched first. A background job ranks the other stocks so that
    those likely to be suggested or bought are fetched next.
    """

    def __init__(self, workspace: Workspace, editor: DocumentEditor) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self._editor = editor
        self._ranking_cache_key: object = None
        workspace.edited.connect(self._update_priorities)
        workspace.embedding_ready.connect(self._update_priorities)

    def _update_priorities(self) -> None:
        workspace = self._workspace
        constraints = self._editor.constraints
        if not workspace.is_downloading:
            return
        dataset = workspace.dataset
        document = workspace.document
        order_tickers = [ticker for ticker, size in constraints.fixed_orders.items() if size]
        workspace.download_priority.prioritize([*document.portfolios.tickers, *order_tickers])

        cache_key = (
            document.universe,
            document.portfolio,
            document.suggestion_options,
            workspace.fetcher.is_awaiting_rates,
        )
        if dataset and not workspace.is_switching_universe and cache_key != self._ranking_cache_key:
            self._ranking_cache_key = cache_key
            rank_tickers = partial(
                rank_download_priority,
                dataset,
                workspace.valuation,
                constraints,
                document.suggestion_options,
            )
            # The result goes to this download's priority, even if another download has begun.
            store_ranking = partial(setattr, workspace.download_priority, "preferred_tickers")
            workspace.jobs.submit_call("download_priority", rank_tickers, store_ranking)
