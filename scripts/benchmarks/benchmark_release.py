"""Benchmark this checkout against a baseline checkout, and print a Markdown table.

    git worktree add ../baseline COMMIT && uv sync --project ../baseline --python 3.14
    python scripts/benchmarks/benchmark_release.py DATA ../baseline/.venv/bin/python

Only the command line and the documented API are used, so any release can be the baseline.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

# Runs under both interpreters. Takes a dataset directory, and prints the durations as JSON.
API_SCRIPT = """
import json, sys, time, pandas as pd, stockmap
prices = stockmap.read_prices(sys.argv[1] + "/prices.parquet")
listing = stockmap.read_listing(sys.argv[1] + "/listing.csv")
stock_map = stockmap.build_map(prices, listing)
holdings = ["AAPL", "MSFT", "NVDA"] if "AAPL" in prices else list(stock_map.positions.index[:3])
durations = {}

def time_call(label, function, *arguments, **keywords):
    start = time.perf_counter()
    result = function(*arguments, **keywords)
    durations[label] = time.perf_counter() - start
    return result

def time_timeline_step(label, months_before_end, previous):
    end = prices.index[-1] - pd.DateOffset(months=months_before_end)
    return time_call(
        label, stockmap.build_map, prices, listing, end=end, years=0.5, previous=previous
    )

time_call("first suggestion", stock_map.suggest, 10, holdings)
time_call("walk-forward test", stock_map.hold_up, 10, holdings)
first_step = time_timeline_step("first timeline step", 1, stock_map)
time_timeline_step("next timeline step", 0, first_step)
print(json.dumps(durations))
"""


def time_operations(
    interpreter: str, small_dataset: Path, large_dataset: Path, working_directory: str
) -> dict[str, float]:
    """Run every operation once under `interpreter`, and return the seconds by label."""
    environment = os.environ | {"STOCKMAP_HOME": working_directory}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)

    def run_python(*arguments: object) -> str:
        command = [interpreter, *map(str, arguments)]
        return subprocess.check_output(command, cwd=working_directory, env=environment, text=True)

    durations = {}
    prices_path = small_dataset / "prices.parquet"
    for extension in ("png", "csv"):
        label = f"{small_dataset.name}: `stockmap map` to {extension.upper()}"
        start = time.perf_counter()
        run_python("-m", "stockmap", "map", prices_path, "--out", f"map.{extension}", "--offline")
        durations[label] = time.perf_counter() - start
    for label, duration in json.loads(run_python("-c", API_SCRIPT, large_dataset)).items():
        durations[f"{large_dataset.name}: {label}"] = duration
    return durations


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data_directory", metavar="DATA", type=Path, help="directory of datasets")
    parser.add_argument("baseline_python", type=Path, help="the baseline checkout's interpreter")
    parser.add_argument(
        "--lists",
        nargs=2,
        default=["sp500", "us-wide"],
        metavar=("SMALL", "LARGE"),
        help="datasets in DATA, for the commands and for the API calls",
    )
    parser.add_argument("--turns", type=int, default=9, help="timed runs of each checkout")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    small_dataset, large_dataset = (
        arguments.data_directory.resolve() / name for name in arguments.lists
    )
    # Resolving the symlink would leave the virtual environment.
    baseline_python = str(arguments.baseline_python.absolute())
    baseline_runs, current_runs = [], []
    with tempfile.TemporaryDirectory() as working_directory:
        inputs = small_dataset, large_dataset, working_directory
        for _ in range(1 + arguments.turns):
            baseline_runs.append(time_operations(baseline_python, *inputs))
            current_runs.append(time_operations(sys.executable, *inputs))

    print("| Operation | Baseline, s | This checkout, s | Speedup |\n|---|--:|--:|--:|")
    for label in current_runs[0]:
        # The first run is a warm-up, which compiles the kernels and fills the caches.
        baseline_times = [run[label] for run in baseline_runs[1:]]
        current_times = [run[label] for run in current_runs[1:]]
        # Ratios of adjacent runs cancel drift in the machine's speed.
        speedup = median(
            baseline_time / current_time
            for baseline_time, current_time in zip(baseline_times, current_times, strict=True)
        )
        print(
            f"| {label} | {median(baseline_times):.2f} | {median(current_times):.2f} "
            f"| {speedup:.1f}x |"
        )


if __name__ == "__main__":
    main()
