"""Regenerate docs/window.png, which shows eight picks from a ticker list. Requires a display.

The prices are the sample's, written to a price file, so no network is needed.
"""

import sys
from pathlib import Path

PROJECT_ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(PROJECT_ROOT / "scripts" / "benchmarks"))

from window_tools import HOME_DIRECTORY, launch_window, run_for, wait_until_idle  # noqa: E402

from stockmap.gui.actions.dependencies import PanelIndex  # noqa: E402
from stockmap.model.progress import JobContext, run_to_completion  # noqa: E402
from stockmap.services.open_request import OpenRequest  # noqa: E402
from stockmap.storage.document import Document  # noqa: E402

OUTPUT_PATH = PROJECT_ROOT / "docs" / "window.png"
TICKERS = """
    AAPL MSFT NVDA INTC AMZN GOOGL FB NFLX JPM BAC WFC GS V MA XOM CVX OXY SLB JNJ PFE
    MRK LLY UNH PG KO PEP WMT COST HD MCD DIS VZ T NEE DUK SO CAT BA LMT NEM
"""


def write_price_file() -> Path:
    """Write the sample's prices and metadata for `TICKERS`, and return the price file's path."""
    document = run_to_completion(OpenRequest(offline=True).load_document(JobContext()), Document)
    universe = document.universe.select_tickers(TICKERS.split())
    path = HOME_DIRECTORY / "My list.csv"
    universe.prices.to_csv(path, index_label="Date")
    universe.listing.to_csv(HOME_DIRECTORY / "listing.csv", index_label="ticker")
    return path


def main() -> None:
    window = launch_window(write_price_file(), size=(1366, 740))
    window.set_theme("light")
    window.show_panel(PanelIndex.SUGGESTIONS)
    window.canvas.setFocus()
    wait_until_idle(window)
    run_for(0.3)
    window.grab().save(str(OUTPUT_PATH))
    window.close()


if __name__ == "__main__":
    main()
