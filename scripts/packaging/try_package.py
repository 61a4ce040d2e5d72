"""Test a built package end to end, on a system without Python.

    uv run --group package scripts/packaging/try_package.py dist/stockmap-*-setup.exe
    uv run --group package scripts/packaging/try_package.py dist/stockmap-*.tar.xz --root DIRECTORY

It installs the package, picks stocks from a list, plans orders for a broker's file, and then
upgrades and uninstalls it. It stops at the first failure, and leaves screenshots and reports for
review. It runs on Linux, with no network except loopback. See docs/packages.md.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NoReturn

PROJECT_ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(PROJECT_ROOT))  # makes the tests' mock server and factories importable

import pandas as pd  # noqa: E402
import pypdfium2  # noqa: E402
from PIL import Image  # noqa: E402
from trial.display import DisplayDriver, wait_until  # noqa: E402
from trial.machines import LinuxMachine, Machine, WindowsMachine  # noqa: E402
from trial.network import run_proxied_yahoo  # noqa: E402

from stockmap.model.settings import SuggestionOptions  # noqa: E402
from stockmap.rendering.image_size import DEFAULT_IMAGE_SIZE  # noqa: E402
from stockmap.stats.embeddings import LAYOUT_LABELS  # noqa: E402
from stockmap.utils.error_log import get_log_path  # noqa: E402
from stockmap.utils.locales import LANGUAGE_NAMES, SOURCE_LANGUAGE, get_language, set_locale  # noqa: E402
from stockmap.utils.translation import tr  # noqa: E402
from tests.factories.markets import write_market_files  # noqa: E402
from tests.mock_yahoo import MockYahoo  # noqa: E402

HOLDINGS = ("AAPL", "MSFT", "NVDA", "ORCL", "ADBE", "CSCO", "JPM", "BAC", "KO", "XOM")
SHARES_PER_HOLDING = 80
MIN_INDEX_SIZE = 450  # more stocks than this means that the whole S&P 500 is present
TICKER_LIST_SIZE = 40
MAIN_WINDOW_PATTERN = "– stockmap$"
PORTFOLIO_SUMMARY_TEMPLATE = (
    "Portfolio of {count}: mean similarity {similarity}, {bets} independent bets, "
    "volatility {volatility} a year in {currency}."
)
SAVED_MAP_NAME = "saved.stockmap"
OFX_STATEMENT_PATH = PROJECT_ROOT / "tests/broker_import/cases/ofx_positions.qfx"
# Host variables that would override the test's proxy, CA certificate or home directory.
CLEARED_VARIABLE_PATTERN = re.compile("PROXY|CERT|CA_BUNDLE|STOCKMAP_HOME", re.IGNORECASE)


def check_condition(condition: object, description: str) -> None:
    """Log `description` as passed, or exit if `condition` is false."""
    if not condition:
        raise SystemExit(f"FAILED: {description}")
    print(f"{time.strftime('%T')} ok: {description}", flush=True)


def contains_message(text: str, template: str) -> bool:
    """Return whether `text` has the translation of `template`, ignoring arguments and wrapping."""
    literal_parts = re.split(r"\{.*?\}", "".join(tr(template).split()))
    return bool(re.search(".*".join(map(re.escape, literal_parts)), "".join(text.split())))


def get_stock_symbols(yahoo: MockYahoo) -> set[str]:
    return {symbol for symbol, stock in yahoo.stocks.items() if stock.type == "EQUITY"}


def read_modification_times(directory: Path) -> dict[Path, int]:
    """Return the modification time of every file under `directory`, in nanoseconds."""
    return {path: path.stat().st_mtime_ns for path in directory.rglob("*") if path.is_file()}


def check_report(pdf_path: Path, output_directory: Path) -> None:
    """Check the text of a PDF report, and copy it and its rendered pages for review."""
    document = pypdfium2.PdfDocument(pdf_path.read_bytes())
    for page_number, page in enumerate(document, 1):
        page.render(1.5).to_pil().save(output_directory / f"{pdf_path.stem}-{page_number}.png")
    text = " ".join(page.get_textpage().get_text_range() for page in document)
    has_orders = "AAPL" in text and tr("Buy") in text
    check_condition(has_orders, f"{pdf_path.name} has holdings and orders")
    shutil.copy(pdf_path, output_directory)


def write_broker_files(yahoo: MockYahoo, directory: Path) -> None:
    """Write `HOLDINGS` at the mock server's last prices, as CSV, Excel and CP949 files."""
    rows = [
        (ticker, SHARES_PER_HOLDING, yahoo.stocks[ticker].closes.iloc[-1]) for ticker in HOLDINGS
    ]
    positions = pd.DataFrame(rows, columns=["Symbol", "Quantity", "Price"]).round(2)
    positions.to_csv(directory / "broker.csv", index=False)
    positions.to_excel(directory / "broker.xlsx", index=False)
    # A legacy encoding, whose detection needs chardet's models.
    positions.iloc[:, :2].to_csv(
        directory / "cp949.csv", index=False, header=["종목코드", "보유수량"], encoding="cp949"
    )


def quit_window(display: DisplayDriver) -> None:
    display.focus_window(MAIN_WINDOW_PATTERN)
    display.press_keys("ctrl+q")
    wait_until("the window to close", lambda: not display.find_windows(MAIN_WINDOW_PATTERN))


def choose_file_action(display: DisplayDriver, *navigation_keys: str) -> None:
    """Open the File menu by its translated mnemonic, send `navigation_keys`, and press Enter."""
    display.focus_window(MAIN_WINDOW_PATTERN)
    mnemonic = tr("&File").partition("&")[2][0].lower()
    display.press_keys(f"alt+{mnemonic}", *navigation_keys, "Return")


def save_output_file(machine: Machine, display: DisplayDriver, title: str, name: str) -> Path:
    """Enter `name` in the file dialog with `title`, wait for the file, and return its path."""
    path = machine.home_directory / name
    display.accept_dialog(title, text=machine.to_guest_path(path))
    wait_until(name, path.exists)
    display.focus_window(MAIN_WINDOW_PATTERN)
    return path


def wait_for_prices(yahoo: MockYahoo, symbols: set[str]) -> None:
    wait_until(
        f"the prices of {len(symbols)} stocks",
        lambda: symbols <= set(yahoo.get_requested_symbols("chart")),
        timeout_s=900,
    )


def check_launch(machine: Machine, display: DisplayDriver) -> None:
    """Start the window, and open and close its help."""
    machine.start_window()
    display.focus_window(MAIN_WINDOW_PATTERN)
    display.save_screenshot("1-sample", delay_s=20)
    display.press_keys("F1")
    display.focus_window(re.escape(tr("Using stockmap")))
    display.save_screenshot("1-help")
    display.press_keys("Escape")


def check_picking(
    machine: Machine, display: DisplayDriver, yahoo: MockYahoo, output_directory: Path
) -> None:
    """Open a ticker list, and export its map as PNG and its picks as CSV."""
    tickers = sorted(get_stock_symbols(yahoo) - set(HOLDINGS))[:TICKER_LIST_SIZE]
    list_path = machine.home_directory / "watchlist.txt"
    list_path.write_text("\n".join(tickers))
    choose_file_action(display)  # Open My List is the first item.
    display.accept_dialog(tr("Open My List"), "2-file-dialog", machine.to_guest_path(list_path))
    wait_for_prices(yahoo, set(tickers))
    display.save_screenshot("2-picks", delay_s=30)

    display.focus_window(MAIN_WINDOW_PATTERN)
    display.press_keys("ctrl+e")
    display.focus_window(re.escape(tr("Export Map as {file_format}", file_format="PNG")))
    display.save_screenshot("2-export")
    display.press_keys("Return")  # This form stays open behind the file dialog.
    image_path = save_output_file(machine, display, tr("Export Map"), "window.png")
    with Image.open(image_path) as image:
        check_condition(image.size == DEFAULT_IMAGE_SIZE, "the window exports the map as PNG")
    shutil.copy(image_path, output_directory)

    # Export is the last item but one, and Picks as CSV is the third item of its submenu.
    choose_file_action(display, "Up", "Up", "Right", "Down", "Down")
    picks_path = save_output_file(machine, display, tr("Export Picks"), "picks.csv")
    picks = set(pd.read_csv(picks_path)["ticker"])
    check_condition(
        len(picks) == SuggestionOptions().count and picks <= set(tickers),
        "the window exports the list's picks as CSV",
    )


def check_planning(
    machine: Machine, display: DisplayDriver, yahoo: MockYahoo, output_directory: Path
) -> None:
    """Import a broker's file, plan orders, and export the report."""
    # On the sample, which is the fifth item, the review defaults to the S&P 500.
    choose_file_action(display, *["Down"] * 4)
    display.save_screenshot("3-sample", delay_s=10)
    display.press_keys("ctrl+o")
    broker_path = machine.home_directory / "broker.csv"
    display.accept_dialog(tr("Open"), text=machine.to_guest_path(broker_path))
    display.focus_window(re.escape(tr("Import Portfolio")))
    display.save_screenshot("3-review", delay_s=10)
    display.accept_dialog(tr("Import Portfolio"))
    symbols = get_stock_symbols(yahoo)
    wait_for_prices(yahoo, symbols)
    check_condition(len(symbols) > MIN_INDEX_SIZE, "the broker's file opens within the S&P 500")
    display.save_screenshot("4-map", delay_s=30)
    display.focus_window(MAIN_WINDOW_PATTERN)
    for key, panel_name in {"2": "portfolio", "3": "pick", "4": "plan"}.items():
        display.press_keys(f"ctrl+{key}")
        display.save_screenshot(f"5-{panel_name}", delay_s=8)
    display.replace_text("20000\t")
    display.save_screenshot("5-plan-with-cash", delay_s=10)

    display.press_keys("ctrl+shift+e")
    display.accept_dialog(tr("Export Report"), "5-report-details")
    report_path = save_output_file(machine, display, tr("Export Report"), "window.pdf")
    check_report(report_path, output_directory)
    display.press_keys("ctrl+5")
    display.save_screenshot("6-clusters", delay_s=20)


def check_saved_map(machine: Machine, display: DisplayDriver) -> None:
    """Save the open map, quit, and reopen the map through its file type."""
    display.press_keys("ctrl+s")
    map_path = save_output_file(machine, display, tr("Save Map"), SAVED_MAP_NAME)
    quit_window(display)

    # A renamed copy, because the last map would reopen even if the association did not pass it.
    copy_path = machine.home_directory / "내 지도 2.stockmap"
    shutil.copy(map_path, copy_path)
    machine.open_by_association(copy_path)
    title_pattern = f"{re.escape(copy_path.name)}.*{MAIN_WINDOW_PATTERN}"
    display.focus_window(title_pattern)
    display.save_screenshot("7-reopened", delay_s=8)
    check_condition(display.find_windows(title_pattern), "a saved map opens by its file type")
    quit_window(display)


def check_command_line(machine: Machine, output_directory: Path) -> None:
    """Run the commands with each file format and layout, and check the kernel cache."""
    home_directory = machine.home_directory
    run_stockmap = machine.run_stockmap

    def get_guest_path(name: str) -> str:
        return machine.to_guest_path(home_directory / name)

    def build_out_options(*names: str) -> list[str]:
        return [argument for name in names for argument in ("--out", get_guest_path(name))]

    inputs = "sp500", "--holdings", get_guest_path("broker.csv")
    run_stockmap("map", *inputs, *build_out_options("map.png", "map.svg", "map.csv"))
    row_count = len(pd.read_csv(home_directory / "map.csv"))
    check_condition(row_count > MIN_INDEX_SIZE, "map writes PNG, SVG and CSV")
    shutil.copy(home_directory / "map.png", output_directory)
    run_stockmap(
        "plan", *inputs, "--invest", "20000", "--sell", "10", *build_out_options("report.pdf")
    )
    check_report(home_directory / "report.pdf", output_directory)

    run_stockmap("fetch", "sp500", *build_out_options("prices.parquet"))
    output = run_stockmap(
        "map", get_guest_path(SAVED_MAP_NAME), "--compare-layouts", "--clustering", "hierarchical"
    )
    has_all_layouts = all(contains_message(output, label) for label in LAYOUT_LABELS.values())
    check_condition(has_all_layouts, "every layout runs")

    shutil.copy(OFX_STATEMENT_PATH, home_directory / "bank.qfx")
    # The OFX statement's prices differ from the synthetic ones, so they must be confirmed.
    options_by_name = {
        "broker.xlsx": (),
        "cp949.csv": (),
        "bank.qfx": ("--confirm", "AAPL", "--confirm", "KO"),
    }
    for name, options in options_by_name.items():
        holdings_options = "--holdings", get_guest_path(name), *options
        output = run_stockmap("suggest", get_guest_path("prices.parquet"), *holdings_options)
        has_summary = contains_message(output, PORTFOLIO_SUMMARY_TEMPLATE)
        check_condition(has_summary, f"suggest reads Parquet and {name}")

    # Only a large universe uses the compiled t-SNE kernels.
    write_market_files(home_directory / "large", stock_count=1500)
    kernel_directory = machine.cache_directory / "compiled"
    snapshots = [read_modification_times(kernel_directory)]
    for _ in range(2):
        options = "--colour", "cluster", *build_out_options("large.png")
        run_stockmap("map", get_guest_path("large/prices.csv"), *options)
        snapshots.append(read_modification_times(kernel_directory))
    initial, after_first_run, after_second_run = snapshots
    check_condition(
        initial != after_first_run and after_first_run == after_second_run,
        "a large universe compiles its kernels once",
    )


def check_upgrade_and_uninstall(
    machine: Machine, display: DisplayDriver, package_path: Path
) -> None:
    """Check that upgrading and uninstalling preserve settings, and maps in the installation."""
    user_paths = [
        machine.app_directory / SAVED_MAP_NAME,
        machine.app_directory / "_internal" / SAVED_MAP_NAME,
    ]
    for path in user_paths:
        shutil.copy(machine.home_directory / SAVED_MAP_NAME, path)
    machine.upgrade_package(package_path)
    machine.start_from_menu()
    quit_window(display)
    check_condition(machine.find_installed_items(), "the package upgrades and starts from the menu")

    settings_snapshot = read_modification_times(machine.settings_directory)
    machine.uninstall_package()
    wait_until("all installed items to be removed", lambda: not machine.find_installed_items())
    check_condition(
        settings_snapshot
        and settings_snapshot == read_modification_times(machine.settings_directory)
        and all(path.exists() for path in user_paths),
        "uninstalling preserves maps, settings and autosaves",
    )


def run_checks(machine: Machine, package_path: Path, output_directory: Path) -> None:
    """Install the package on `machine`, and run every check against the mock server."""
    display = DisplayDriver(output_directory)
    ca_certificate_path = machine.home_directory / "company.pem"
    with run_proxied_yahoo(ca_certificate_path) as (yahoo, proxy_url):
        machine.environment = {
            "HTTPS_PROXY": proxy_url,
            "SSL_CERT_FILE": machine.to_guest_path(ca_certificate_path),
            "STOCKMAP_LANGUAGE": get_language(),
        }
        write_broker_files(yahoo, machine.home_directory)
        try:
            machine.install_package(package_path)
            app_snapshot = read_modification_times(machine.app_directory)
            licence_path = machine.app_directory / "licences/Qt/LGPL-3.0.txt"
            check_condition(licence_path in app_snapshot, "the package installs")
            check_launch(machine, display)
            check_picking(machine, display, yahoo, output_directory)
            check_planning(machine, display, yahoo, output_directory)
            check_saved_map(machine, display)
            check_command_line(machine, output_directory)
            check_condition(
                read_modification_times(machine.app_directory) == app_snapshot,
                "the application does not write to its installation directory",
            )
            log_path = machine.settings_directory / get_log_path().name
            check_condition(not log_path.exists(), "the application logs no unexpected error")
            check_upgrade_and_uninstall(machine, display, package_path)
        finally:
            display.save_screenshot("8-last", delay_s=0)
            machine.stop_processes()


def restart_in_sandbox() -> NoReturn:
    """Re-execute this script with its own X display, PID namespace and loopback-only network."""
    sandbox_command = [
        *("bwrap", "--dev-bind", "/", "/", "--proc", "/proc"),
        *("--unshare-net", "--unshare-pid", "--die-with-parent"),
    ]
    # -r disables key auto-repeat, which a busy machine could otherwise trigger.
    xvfb_command = ["xvfb-run", "--auto-servernum", "--server-args", "-r -screen 0 1600x1000x24"]
    os.execvp("bwrap", [*sandbox_command, *xvfb_command, sys.executable, *sys.argv, "--isolated"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument(
        "package",
        type=lambda name: Path(name).resolve(strict=True),
        help="the Windows installer or the Linux archive",
    )
    parser.add_argument(
        "--root", type=Path, help="a root file system without Python, for the Linux archive"
    )
    parser.add_argument(
        "--language",
        choices=LANGUAGE_NAMES,
        default=SOURCE_LANGUAGE,
        help="the language in which to run the application (default: %(default)s)",
    )
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    system = "windows" if arguments.package.suffix == ".exe" else "linux"
    if system == "linux" and not arguments.root:
        parser.error("the Linux archive requires --root")
    if not arguments.isolated:
        restart_in_sandbox()

    set_locale(arguments.language)  # Expected titles and output come from the same catalogue.
    output_directory = PROJECT_ROOT / "build" / f"trial-{system}"
    shutil.rmtree(output_directory, ignore_errors=True)
    output_directory.mkdir(parents=True)
    print(f"Writing screenshots and logs to {output_directory}", flush=True)
    for name in list(os.environ):
        if CLEARED_VARIABLE_PATTERN.search(name):
            del os.environ[name]
    subprocess.Popen(["openbox"], stderr=subprocess.DEVNULL)  # input focus needs a window manager
    machine: Machine
    if system == "windows":
        machine = WindowsMachine(output_directory)
    else:
        machine = LinuxMachine(output_directory, arguments.root.resolve())
    run_checks(machine, arguments.package, output_directory)


if __name__ == "__main__":
    main()
