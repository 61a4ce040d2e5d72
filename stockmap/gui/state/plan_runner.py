"""Background planning for the Plan panel, and the edits that need a trial plan."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, Signal

from stockmap.gui.state.app_state import AppState
from stockmap.model.constraints import RebalanceConstraints
from stockmap.model.messages.price_codes import PriceCode
from stockmap.rebalancing.plan import Plan
from stockmap.rebalancing.planner import add_default_fixed_order
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr


class PlanRunner(QObject):
    """Computes one plan at a time, and commits constraints to the current portfolio.

    The job "plan" computes a requested plan, and "pin" validates a fixed order.

    Attributes:
        plan_ready: Signal with each `Plan`. `is_planning` is true if a newer one is under way.
        plan_failed: Signal with the `InputError` of a requested plan.
        order_rejected: Signal with the `InputError` of a fixed order that was not committed.
        preview_cancelled: Emitted when a commit changes nothing, so that no edit is announced.
        is_planning: Whether the "plan" job is running.
    """

    plan_ready = Signal(object)
    plan_failed = Signal(object)
    order_rejected = Signal(object)
    preview_cancelled = Signal()

    def __init__(self, parent: QObject, state: AppState) -> None:
        super().__init__(parent)
        self._state = state
        self.is_planning = False
        self._queued_constraints: RebalanceConstraints | None = None
        # For each portfolio name, the ticker of a manual order that is waiting for full prices.
        self._tickers_awaiting_prices: dict[str, str] = {}
        state.workspace.open_requested.connect(self._tickers_awaiting_prices.clear)

    def request_plan(self, constraints: RebalanceConstraints) -> None:
        """Start the "plan" job, or queue `constraints` if it is already running.

        If each slider step superseded the running job, no plan would appear until the drag ended.
        """
        if self.is_planning:
            self._queued_constraints = constraints
            return
        self.is_planning = True
        service = self._state.workspace.service
        self._state.jobs.submit_call(
            "plan",
            lambda: service.create_plan(constraints).populate_caches(),
            self._on_plan_finished,
            self._on_plan_finished,
        )

    def cancel(self) -> None:
        """Discard the running plan and the queued one."""
        self._state.jobs.cancel("plan")
        self._queued_constraints = None
        self.is_planning = False

    def _on_plan_finished(self, result: Plan | InputError) -> None:
        constraints = self._queued_constraints
        self._queued_constraints = None
        self.is_planning = False
        if constraints is not None:
            self.request_plan(constraints)
        (self.plan_failed if isinstance(result, InputError) else self.plan_ready).emit(result)

    def commit_constraints(self, constraints: RebalanceConstraints) -> None:
        """Store `constraints` in the current portfolio, as one step of the undo history."""
        if constraints == self._state.editor.constraints:
            self.preview_cancelled.emit()
        else:
            self._state.editor.set_constraints(constraints)

    def set_fixed_order(self, ticker: str, size: float | None) -> None:
        """Fix the order for `ticker` at `size`, unless a trial plan shows that it is infeasible.

        Args:
            ticker: The stock to trade.
            size: The signed number of shares, or the weight in a plan of weights. 0 excludes the
                stock, and None removes its fixed order.
        """
        constraints = self._state.editor.constraints.with_fixed_order(ticker, size)
        if size:
            self._commit_if_feasible(constraints, lambda plan: plan.constraints)
        else:
            self.commit_constraints(constraints)

    def add_manual_order(self, ticker: str) -> None:
        """Add a fixed order of a default size, deferred while the prices are provisional."""
        workspace = self._state.workspace
        dataset = workspace.dataset
        exclusion_reason = dataset.unfiltered.get_exclusion_reason(ticker) if dataset else None
        if exclusion_reason == PriceCode.PROVISIONAL_PRICES():
            self._tickers_awaiting_prices[self._state.editor.portfolio.name] = ticker
            workspace.download_priority.prioritize([ticker])
            if not workspace.is_downloading:
                workspace.reload_prices()
            self.order_rejected.emit(
                InputError(
                    tr(
                        "The order will be added once the full prices of {ticker} are loaded.",
                        ticker=ticker,
                    )
                )
            )
        else:
            self._commit_if_feasible(
                self._state.editor.constraints, partial(add_default_fixed_order, ticker=ticker)
            )

    def resume_manual_order(self) -> None:
        """Add the current portfolio's deferred order, if its full prices have been loaded."""
        dataset = self._state.workspace.dataset
        name = self._state.editor.portfolio.name
        if dataset and self._tickers_awaiting_prices.get(name) in dataset.unfiltered.tickers:
            self.add_manual_order(self._tickers_awaiting_prices.pop(name))

    def _commit_if_feasible(
        self,
        constraints: RebalanceConstraints,
        derive_constraints: Callable[[Plan], RebalanceConstraints],
    ) -> None:
        """Compute a trial plan in the background, and commit the constraints derived from it.

        Nothing is committed if either step raises `InputError` or if the portfolio has changed in
        the meantime.

        Args:
            constraints: The constraints of the trial plan.
            derive_constraints: Returns the constraints to commit. Runs on the worker thread.
        """
        service = self._state.workspace.service
        portfolio = self._state.editor.portfolio

        def commit_result(derived_constraints: RebalanceConstraints) -> None:
            if self._state.editor.portfolio == portfolio:
                self.commit_constraints(derived_constraints)

        self._state.jobs.submit_call(
            "pin",
            lambda: derive_constraints(service.create_plan(constraints)),
            commit_result,
            self.order_rejected.emit,
        )
