"""Intermediate t-SNE results for a few stocks, for the step-by-step tutorial."""

from dataclasses import dataclass, replace

import numpy as np

from stockmap import tsne
from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.mapping.embedding import StockEmbedding
from stockmap.mapping.neighbour_search import build_neighbour_graph
from stockmap.stats.arrays import FloatArray

TUTORIAL_STOCK_COUNT = 10


@dataclass(frozen=True, eq=False)
class TsneTutorial:
    """The inputs and per-frame state of a t-SNE run; `p` and `q` are the joint probabilities."""

    dataset: ReturnsDataset
    perplexity: float  # After clamping to the number of stocks.
    similarities: FloatArray
    p: FloatArray
    frames: list[tsne.Frame]
    q: list[FloatArray]  # One per frame, like `kl_divergences`.
    kl_divergences: list[float]


def build_tutorial(
    full_dataset: ReturnsDataset, tickers: list[str], perplexity: float
) -> TsneTutorial:
    """Run t-SNE on `tickers` only, and record every frame."""
    dataset = replace(
        full_dataset,
        local_returns=full_dataset.local_returns.select_rows(full_dataset.get_rows(tickers)),
    )
    stock_count = len(tickers)
    seed = dataset.settings.seed
    initial_positions = tsne.pca_start(dataset.vectors)
    graph = build_neighbour_graph(dataset, initial_positions, stock_count - 1)
    p = tsne.joint_probabilities(graph, perplexity)
    frames = list(tsne.unfold(graph, initial_positions, perplexity, seed))
    return TsneTutorial(
        dataset,
        tsne.clamp_perplexity(stock_count, perplexity),
        dataset.view_similarity.compute_block(),
        p,
        frames,
        [tsne.student_q(frame.positions) for frame in frames],
        [tsne.kl_divergence(p, frame.positions) for frame in frames],
    )


def select_tutorial_tickers(stock_map: StockEmbedding, initial_tickers: list[str]) -> list[str]:
    """Extend `initial_tickers` to ten with small groups of neighbours from across the map."""
    dataset = stock_map.dataset
    points = stock_map.coordinates
    rows = dataset.get_present_rows(initial_tickers)[:TUTORIAL_STOCK_COUNT]
    seed_rows = list(rows)
    # A stock with many mutual nearest neighbours is the centre of a distinct group.
    neighbours = stock_map.neighbour_indices[:, :3]
    is_mutual = (neighbours[neighbours] == np.arange(len(neighbours))[:, None, None]).any(axis=2)
    mutual_counts = is_mutual.sum(axis=1)
    while len(rows) < min(TUTORIAL_STOCK_COUNT, len(points)):
        if seed_rows:
            seed_row = seed_rows.pop(0)
        else:
            selected_points = points[rows] if rows else points.mean(axis=0, keepdims=True)
            distances = np.linalg.norm(points[:, None] - selected_points, axis=2).min(axis=1)
            scores = distances * (1 + mutual_counts)
            scores[rows] = -1
            seed_row = int(scores.argmax())
        neighbour_count = 2 if rows else 3
        group_rows = neighbours[seed_row, :neighbour_count]
        rows = list(dict.fromkeys([*rows, seed_row, *group_rows[group_rows >= 0].tolist()]))
    return list(dataset.tickers[rows[:TUTORIAL_STOCK_COUNT]])
