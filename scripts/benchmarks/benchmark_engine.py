"""Benchmark stockmap's t-SNE against other libraries, and print a Markdown table.

    python scripts/benchmarks/benchmark_engine.py DATA --inputs sp500 krx --peers opentsne

DATA has one directory per dataset, each with a wide `prices.parquet`. Every library gets the same
unit vectors, perplexity and thread count, and otherwise uses its defaults. Each runs in a separate
process after a small warm-up, which isolates its peak memory and excludes compilation time. Runs
of each peer library are interleaved with runs of stockmap. The peers are in the `benchmark`
dependency group, and any that cannot be imported is skipped with a notice.
"""

import argparse
import multiprocessing
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import psutil

PERPLEXITY = 30
DAY_COUNT = 1250
RECALL_NEIGHBOUR_COUNT = 10
DISTANCE_BLOCK_SIZE = 500  # rows of the pairwise distance matrix computed at a time
LARGE_INPUT_SIZE = 10_000  # from this many points, tsne-h2pack finds neighbours with pynndescent
MAX_PEER_RUN_COUNT = 7
DEFAULT_INPUTS = ["thirty", "sp500", "digits", "krx", "us-wide"]
PEER_LABELS = {
    "sklearn": "scikit-learn",
    "intelex": "scikit-learn-intelex",
    "opentsne": "openTSNE",
    "h2pack": "tsne-h2pack",
    # manifolds-rs does not choose an approximation itself, so this lists every one that is its
    # fastest on some input.
    "barnes_hut": "manifolds-rs",
    "qd": "manifolds-rs, qd",
    "fft_3k": "manifolds-rs, fft_3k",
}


def load_vectors(input_name: str, data_directory: Path) -> np.ndarray:
    """Load an input as float32 unit vectors of shape `(n_points, n_features)`."""
    if input_name == "digits":
        from sklearn.datasets import load_digits

        vectors = load_digits().data
    elif input_name == "thirty":
        vectors = np.random.default_rng(0).permutation(load_returns(data_directory / "sp500"))[:30]
    elif input_name.isdigit():
        vectors = simulate_returns(int(input_name))
    else:
        vectors = load_returns(data_directory / input_name)
    vectors = np.ascontiguousarray(vectors, dtype=np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def load_returns(directory: Path) -> np.ndarray:
    """Load the last `DAY_COUNT` log returns, with shape `(n_stocks, n_days)`.

    Stocks with a constant price, or with returns on fewer than half of the days, are dropped.
    """
    import pandas as pd

    prices = pd.read_parquet(directory / "prices.parquet").tail(DAY_COUNT + 1)
    returns = np.log(prices.where(prices > 0)).diff().iloc[1:]
    is_usable = (returns.notna().mean() >= 0.5) & (returns.std() > 0)
    return returns.loc[:, is_usable].fillna(0).to_numpy().T


def simulate_returns(stock_count: int) -> np.ndarray:
    """Simulate returns from a market factor, 11 sectors, one industry per 50 stocks, and noise."""
    rng = np.random.default_rng(0)
    industries = rng.integers(max(stock_count // 50, 1), size=stock_count)
    returns = rng.standard_normal((stock_count, DAY_COUNT), np.float32)
    for groups in (np.zeros(stock_count, int), industries % 11, industries):
        factors = rng.standard_normal((groups.max() + 1, DAY_COUNT), np.float32)
        loadings = rng.uniform(0.2, 0.9, (stock_count, 1)).astype(np.float32)
        returns += loadings * factors[groups]
    return returns


def choose_perplexity(point_count: int) -> float:
    """Return `PERPLEXITY`, reduced for small inputs: scikit-learn requires it below the count."""
    return float(min(PERPLEXITY, (point_count - 1) / 3))


def compute_embedding(library: str, vectors: np.ndarray, thread_count: int) -> np.ndarray:
    """Run t-SNE with `library`, which is "stockmap" or a key of `PEER_LABELS`."""
    # For unit vectors the squared Euclidean distance is 2 * (1 - cosine), so every library fits
    # the same affinity matrix.
    perplexity = choose_perplexity(len(vectors))
    if library == "stockmap":
        from stockmap import tsne

        return tsne.embed(vectors, perplexity)
    if PEER_LABELS[library].startswith("manifolds-rs"):
        import manifolds_rs

        return manifolds_rs.TSNE(perplexity=perplexity, approx=library).fit_transform(vectors)
    options: dict[str, Any] = {"perplexity": perplexity, "random_state": 0, "n_jobs": thread_count}
    if library == "opentsne":
        import openTSNE

        return np.array(openTSNE.TSNE(**options).fit(vectors))
    if library == "sklearn":
        from sklearn.manifold import TSNE
    elif library == "intelex":
        from sklearnex.manifold import TSNE
    else:
        from tsne_h2pack import TSNE

        if not find_spec("pynndescent"):  # an optional dependency of tsne-h2pack
            options["knn_method"] = "exact"
    return TSNE(**options).fit_transform(vectors)


def run_warm_up(library: str, vectors: np.ndarray, thread_count: int) -> None:
    """Trigger the imports and JIT compilation that embedding `vectors` needs."""
    compute_embedding(library, vectors[:200], thread_count)
    if library == "stockmap" or (library == "h2pack" and len(vectors) >= LARGE_INPUT_SIZE):
        # Both libraries compile additional code for large inputs.
        shape = min(len(vectors), LARGE_INPUT_SIZE), 5
        noise = np.random.default_rng(0).standard_normal(shape, np.float32)
        compute_embedding(library, noise, thread_count)


def time_embedding(
    library: str, vectors: np.ndarray, thread_count: int
) -> tuple[float, np.ndarray]:
    """Return the elapsed seconds and the coordinates of one embedding."""
    time.sleep(0.25)  # lets the previous library's threads stop spin-waiting
    start = time.perf_counter()
    coordinates = compute_embedding(library, vectors, thread_count)
    return time.perf_counter() - start, coordinates


def get_peak_memory() -> int:
    """Return the peak resident memory of this process, in bytes."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    if sys.platform == "linux":  # getrusage would include the parent process's peak
        status = Path("/proc/self/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


class EmbeddingScorer:
    """Scores embeddings of `vectors` against exact neighbours, independently of stockmap."""

    def __init__(self, vectors: np.ndarray) -> None:
        from sklearn.manifold._t_sne import _joint_probabilities_nn
        from sklearn.neighbors import NearestNeighbors

        perplexity = choose_perplexity(len(vectors))
        search = NearestNeighbors(n_neighbors=round(3 * perplexity), metric="cosine").fit(vectors)
        graph = search.kneighbors_graph(mode="distance")
        neighbours = graph.indices.reshape(len(vectors), -1)
        self._true_neighbours = neighbours[:, :RECALL_NEIGHBOUR_COUNT].copy()
        self._affinities = _joint_probabilities_nn(graph, perplexity, verbose=0).tocoo()
        self._affinities.eliminate_zeros()

    def compute_kl_divergence(self, coordinates: np.ndarray) -> float:
        """Compute the t-SNE objective KL(P || Q), with the exact normalisation of Q."""
        from scipy.spatial.distance import cdist

        blocks = (
            coordinates[start : start + DISTANCE_BLOCK_SIZE]
            for start in range(0, len(coordinates), DISTANCE_BLOCK_SIZE)
        )
        kernel_sum = sum(
            (1 / (1 + cdist(block, coordinates, "sqeuclidean"))).sum() for block in blocks
        )
        normalizer = kernel_sum - len(coordinates)  # excludes the diagonal
        p = self._affinities
        offsets = (coordinates[p.row] - coordinates[p.col]).astype(float)
        q = 1 / (1 + (offsets**2).sum(axis=1)) / normalizer
        return float(p.data @ np.log(p.data / q))

    def compute_recall(self, coordinates: np.ndarray) -> float:
        """Compute the fraction of true nearest neighbours that the embedding preserves."""
        from scipy.spatial import KDTree

        _, map_neighbours = KDTree(coordinates).query(coordinates, RECALL_NEIGHBOUR_COUNT + 1)
        is_match = self._true_neighbours[:, :, None] == map_neighbours[:, None, :]
        return float(is_match.any(axis=2).mean())


class LibraryWorker(ProcessPoolExecutor):
    """A warmed-up worker process that embeds one input with one library."""

    def __init__(self, library: str, vectors: np.ndarray, thread_count: int) -> None:
        super().__init__(1, multiprocessing.get_context("spawn"))
        self.durations: list[float] = []
        self._label = PEER_LABELS.get(library, library)
        self._arguments = library, vectors, thread_count
        try:
            self.submit(run_warm_up, *self._arguments).result()
        except BaseException:
            self.shutdown()
            raise

    def time_run(self) -> float:
        """Embed the input once, and record and return the elapsed seconds."""
        duration, self._coordinates = self.submit(time_embedding, *self._arguments).result()
        self.durations.append(duration)
        return duration

    def format_cells(self, time_ratio: float, scorer: EmbeddingScorer) -> str:
        """Format the library's table cells. The quality scores are those of its last run."""
        peak_memory = self.submit(get_peak_memory).result()
        return (
            f"{self._label} | {statistics.median(self.durations):.3f} | {time_ratio:.1f} "
            f"| {peak_memory / 1e6:,.0f} "
            f"| {scorer.compute_kl_divergence(self._coordinates):.3f} "
            f"| {scorer.compute_recall(self._coordinates):.3f}"
        )


def measure_time_ratio(baseline: LibraryWorker, peer: LibraryWorker, budget_s: float) -> float:
    """Return the median ratio of the time of `peer` to the time of `baseline`.

    Each peer run is divided by the mean of the baseline runs before and after it, which cancels
    drift in the machine's speed. The peer runs at least once, and until `budget_s` is used up.
    """
    ratios: list[float] = []
    time_before = baseline.time_run()
    while not ratios or (sum(peer.durations) < budget_s and len(ratios) < MAX_PEER_RUN_COUNT):
        peer_time = peer.time_run()
        time_after = baseline.time_run()
        ratios.append(peer_time / statistics.mean([time_before, time_after]))
        time_before = time_after
    return statistics.median(ratios)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data_directory", metavar="DATA", type=Path, help="directory of datasets")
    parser.add_argument(
        "--inputs",
        nargs="+",
        default=DEFAULT_INPUTS,
        help="datasets in DATA, 'thirty' (30 stocks of sp500), 'digits', "
        "or a number of simulated stocks (default: %(default)s)",
    )
    parser.add_argument("--peers", nargs="*", choices=PEER_LABELS, default=list(PEER_LABELS))
    parser.add_argument(
        "--budget",
        type=float,
        default=10,
        help="seconds to spend repeating each peer's run (default: %(default)s)",
    )
    return parser.parse_args()


def main() -> None:
    from stockmap.utils.threads import get_core_count

    arguments = parse_arguments()
    thread_count = get_core_count()
    print(f"Cores: {thread_count}\n")
    print("| Input | Points | Library | Seconds | Ratio to stockmap | Peak MB | KL | Recall |")
    print("|---|--:|---|--:|--:|--:|--:|--:|")
    for input_name in arguments.inputs:
        vectors = load_vectors(input_name, arguments.data_directory)
        scorer = EmbeddingScorer(vectors)
        with LibraryWorker("stockmap", vectors, thread_count) as baseline:
            baseline.time_run()
            peer_rows = []
            for library in arguments.peers:
                try:
                    peer = LibraryWorker(library, vectors, thread_count)
                except ModuleNotFoundError as error:  # not every peer has a build for every Python
                    print(f"Skipped {PEER_LABELS[library]}: {error}", file=sys.stderr)
                    continue
                with peer:
                    time_ratio = measure_time_ratio(baseline, peer, arguments.budget)
                    peer_rows.append(peer.format_cells(time_ratio, scorer))
            for cells in [baseline.format_cells(1, scorer), *peer_rows]:
                print(f"| {input_name} | {len(vectors):,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
