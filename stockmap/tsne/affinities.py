"""Perplexity calibration: conversion of neighbour distances to the input affinities P."""

import math

import numpy as np

from stockmap.tsne.types import (
    BoolArray,
    Float32Array,
    Float64Array,
    NeighbourGraph,
    clamp_perplexity,
)
from stockmap.utils.threads import parallel_map, split_evenly

_MAX_NEWTON_STEPS = 20  # Four steps are typical; each scales a precision by at most e.
_ENTROPY_TOLERANCE = 2e-4
_MAX_EXPONENT = 40.0  # exp(-40) is negligible, and much smaller values are slow denormals.
_MAX_BLOCK_ROWS = 4096  # Rows calibrated together; small enough to fit in the CPU cache.


def joint_probabilities(graph: NeighbourGraph, perplexity: float) -> Float64Array:
    """Compute the dense matrix P of input affinities.

    Args:
        graph: Nearest-neighbour graph of n points.
        perplexity: Target perplexity of each point, capped by `clamp_perplexity`.

    Returns:
        Symmetric array of shape (n, n) that sums to 1, or zeros if no distance is known.

    Raises:
        InputError: If `perplexity` is less than 1 or not finite.
    """
    n = len(graph.indices)
    flat_indices = (graph.indices.astype(np.int64) + n * np.arange(n)[:, None]).ravel()
    directed_p = np.bincount(
        flat_indices, compute_affinities(graph, perplexity).ravel(), n * n
    ).reshape(n, n)
    return np.asarray(directed_p + directed_p.T, np.float64)


def compute_affinities(graph: NeighbourGraph, perplexity: float) -> Float32Array:
    """Return p(j|i) for each edge, shape (n, k), normalised to sum to 1/2.

    Each value is added to P at both (i, j) and (j, i). All are zero if no distance is known.
    """
    n, k = graph.indices.shape
    perplexity = clamp_perplexity(n, perplexity)
    conditional = np.zeros((n, k), np.float32)

    def calibrate_rows(rows: slice) -> None:
        conditional[rows] = _calibrate_perplexity(
            np.asarray(graph.distances[rows], np.float64), perplexity
        )

    parallel_map(calibrate_rows, split_evenly(n, math.ceil(n / _MAX_BLOCK_ROWS)) if n and k else ())
    conditional /= 2 * conditional.sum() or 1
    return conditional


def _calibrate_perplexity(distances: Float64Array, perplexity: float) -> Float32Array:
    """Fit p(j|i) ∝ exp(-precision · distance) to `perplexity` by Newton's method.

    The input and the result have shape (n_rows, k). A row that cannot reach `perplexity`, because
    of ties or too few known neighbours, gets the closest attainable value.
    """
    is_finite = np.isfinite(distances)
    shifted_distances = _normalize_distances(distances, is_finite, perplexity)
    log_precision, step = np.zeros((2, len(shifted_distances)), np.float32)
    max_step = np.ones_like(step)
    for _ in range(_MAX_NEWTON_STEPS):
        energy = np.minimum(shifted_distances * np.exp(log_precision)[:, None], _MAX_EXPONENT)
        weights = np.exp(-energy)
        weighted = weights * energy
        total = np.einsum("ij->i", weights)
        mean = np.einsum("ij->i", weighted) / total
        entropy_error = np.log(total) + mean - math.log(perplexity)
        if np.abs(entropy_error).max() < _ENTROPY_TOLERANCE:
            break
        # Newton step: d(entropy) / d(log_precision) = -variance. An overshoot halves max_step.
        variance = np.einsum("ij,ij->i", weighted, energy) / total - mean * mean
        max_step[entropy_error * step < 0] /= 2
        step = np.clip(entropy_error / np.maximum(variance, 1e-9), -max_step, max_step)
        log_precision += step
    return np.where(energy < _MAX_EXPONENT, weights / total[:, None], 0)


def _normalize_distances(
    distances: Float64Array, is_finite: BoolArray, perplexity: float
) -> Float32Array:
    """Subtract each row's minimum, and scale so that a precision of 1 is a good initial guess."""
    nearest = distances.min(axis=1, keepdims=True, where=is_finite, initial=np.inf)
    shifted_distances = np.subtract(
        distances, nearest, where=is_finite, out=np.zeros_like(distances)
    )
    typical_distance = (
        shifted_distances[:, : math.ceil(perplexity) + 1].max(axis=1, keepdims=True) / 3
    )
    max_distance = 1e12  # Negligible weight at the lowest precision, finite at the highest.
    scale = np.maximum(typical_distance, np.finfo(np.float64).tiny)
    with np.errstate(over="ignore"):
        return np.where(
            is_finite, np.minimum(shifted_distances / scale, max_distance), max_distance
        ).astype(np.float32)
