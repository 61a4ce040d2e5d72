"""Shared data generators and quality metrics for the t-SNE tests."""

import math

import numpy as np
from scipy.spatial.distance import cdist

from stockmap import tsne


def make_blobs(n, cluster_count=5, dimensions=20, seed=0):
    """Return (n, dimensions) vectors in well-separated Gaussian clusters, and (n,) labels."""
    rng = np.random.default_rng(seed)
    labels = np.arange(n) % cluster_count
    centres = 2 * rng.normal(size=(cluster_count, dimensions))
    return centres[labels] + rng.normal(size=(n, dimensions)), labels


def build_graph_from_distances(matrix, k):
    matrix = np.asarray(matrix, np.float32)
    return tsne.nearest_neighbours(lambda rows, columns: matrix[rows, columns], len(matrix), k)


def build_graph(vectors, perplexity=30, metric="sqeuclidean"):
    """Build a graph with the standard 3 * `perplexity` neighbours, regardless of input size."""
    count = math.ceil(3 * tsne.clamp_perplexity(len(vectors), perplexity))
    return build_graph_from_distances(cdist(vectors, vectors, metric), min(count, len(vectors) - 1))


def run_embedding(graph, start=None, **options):
    return list(tsne.unfold(graph, start, **options))[-1].positions


def find_embedding_neighbours(positions, k):
    distances = cdist(positions, positions)
    np.fill_diagonal(distances, np.inf)
    return distances.argsort(axis=1)[:, :k]


def compute_purity(positions, labels, k=5):
    """Return the fraction of the `k` nearest embedding neighbours that share a point's label."""
    return (labels[find_embedding_neighbours(positions, k)] == labels[:, None]).mean()


def compute_recall(graph, positions):
    """Return the fraction of the 10 nearest neighbours in `graph` that `positions` preserves."""
    embedding_neighbours = find_embedding_neighbours(positions, 10)
    return (graph.indices[:, :10, None] == embedding_neighbours[:, None]).any(axis=2).mean()


def compute_radius(positions):
    return np.sqrt(positions.var(axis=0).sum())
