"""Time `build_map(prices).positions` against a baseline checkout, and print a Markdown table.

    python scripts/benchmarks/benchmark_layout.py ../baseline/.venv/bin/python

The prices are simulated: 1,250 days, a market and industry factors, and a fraction of late
listings. The two checkouts take turns, each in its own process. A run takes about two minutes.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

DAY_COUNT = 1250
STOCKS_PER_INDUSTRY = 25
MAX_INDUSTRY_COUNT = 100

# Runs under both interpreters. Takes .npy paths, and prints the shortest times for each as JSON.
TIMING_SCRIPT = """
import json, sys, time, numpy as np, pandas as pd, stockmap

def time_positions(prices):
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    stockmap.build_map(prices).positions
    return time.perf_counter() - wall_start, time.process_time() - cpu_start

stockmap.tsne.warm_up()
durations = []
for path in sys.argv[1:]:
    closes = np.load(path)
    dates = pd.bdate_range(end="2024-12-31", periods=len(closes))
    prices = pd.DataFrame(closes, dates).add_prefix("S")
    repeat_count = min(max(6000 // prices.shape[1], 1), 5)
    durations.append(min(time_positions(prices) for _ in range(repeat_count)))
print(json.dumps(durations))
"""


def simulate_prices(stock_count: int, late_fraction: float) -> np.ndarray:
    """Return closing prices of shape (DAY_COUNT, stock_count), NaN before a stock's listing."""
    rng = np.random.default_rng(0)
    industry_count = min(stock_count // STOCKS_PER_INDUSTRY + 1, MAX_INDUSTRY_COUNT)
    industry_returns = rng.standard_normal((DAY_COUNT, industry_count), np.float32)
    returns = 1.5 * rng.standard_normal((DAY_COUNT, stock_count), np.float32)
    returns += industry_returns[:, rng.integers(industry_count, size=stock_count)]
    returns += rng.standard_normal((DAY_COUNT, 1), np.float32)
    prices = 100 * np.exp(0.01 * returns.cumsum(axis=0))
    is_late = rng.random(stock_count) < late_fraction
    listing_days = is_late * rng.integers(DAY_COUNT - 100, size=stock_count)
    prices[np.arange(DAY_COUNT)[:, None] < listing_days] = np.nan
    return prices


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("baseline_python", type=Path, help="the baseline checkout's interpreter")
    parser.add_argument("--sizes", type=int, nargs="+", default=[40, 300, 500, 2000, 7500, 30000])
    parser.add_argument("--late", type=float, nargs="+", default=[0, 0.2], help="late listings")
    parser.add_argument("--turns", type=int, default=2, help="runs of each checkout")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    cases = [(size, late_fraction) for size in arguments.sizes for late_fraction in arguments.late]
    # Resolving the symlink would leave the virtual environment.
    interpreters = str(arguments.baseline_python.absolute()), sys.executable
    runs: tuple[list[list[list[float]]], ...] = [], []
    with tempfile.TemporaryDirectory() as directory:
        paths = [f"{directory}/{index}.npy" for index in range(len(cases))]
        for path, case in zip(paths, cases, strict=True):
            np.save(path, simulate_prices(*case))
        for _ in range(arguments.turns):
            for interpreter, results in zip(interpreters, runs, strict=True):
                command = [interpreter, "-c", TIMING_SCRIPT, *paths]
                results.append(json.loads(subprocess.check_output(command, cwd=directory)))

    print("| Stocks | Listed late | Baseline, s | This checkout, s | Time ratio | CPU time ratio |")
    print("|--:|--:|--:|--:|--:|--:|")
    baseline_times, current_times = np.min(runs, axis=1)
    for (size, late_fraction), baseline, current in zip(
        cases, baseline_times, current_times, strict=True
    ):
        wall_ratio, cpu_ratio = current / baseline
        print(
            f"| {size:,} | {late_fraction:.0%} | {baseline[0]:.2f} | {current[0]:.2f} "
            f"| {wall_ratio:.2f} | {cpu_ratio:.2f} |"
        )


if __name__ == "__main__":
    main()
