"""Exact k-nearest-neighbour search over tiles of the distance matrix.

Each candidate is packed into an int64 key. From the high bits to the low, it holds the row within
the tile, the float32 bits of the distance, and the neighbour's index. One vectorised sort therefore
ranks the candidates of every row, and ties are broken independently of tile order.
"""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations, pairwise

import numpy as np
from numpy.typing import NDArray

from stockmap.tsne.types import BoolArray, Float32Array, IntArray, NeighbourGraph
from stockmap.utils.threads import get_core_count, limit_blas_threads, make_pausable

MAX_TILE_SIZE = 1000  # Maximum side of a tile; a key has ten bits for the row.
MAX_THREADS = 8  # Limits memory: each thread holds a tile and its temporary arrays.

KeyArray = NDArray[np.int64]

_KEY_BUFFER_FACTOR = 2  # Buffered keys are pruned when they exceed this multiple of k per row.
_INDEX_BITS, _DISTANCE_BITS = 22, 31
_ROW_SHIFT = _INDEX_BITS + _DISTANCE_BITS
_INDEX_MASK = 2**_INDEX_BITS - 1
_SENTINEL_KEY = 0x7F800000 << _INDEX_BITS | _INDEX_MASK  # Infinite distance, maximum index.


def nearest_neighbours(
    distances: Callable[[slice, slice], Float32Array], n: int, k: int
) -> NeighbourGraph:
    """Find the exact `k` nearest neighbours of each of `n` points.

    Args:
        distances: Thread-safe callback. `distances(rows, columns)` returns one tile of the
            symmetric distance matrix, with NaN or infinity for an unknown pair. It is called once
            per tile of the upper triangle. An exception stops the search and propagates.
        n: Number of points.
        k: Number of neighbours per point, capped at n - 1.

    Returns:
        A graph with arrays of shape (n, k), nearest first, excluding each point itself.
    """
    k = max(min(k, n - 1), 0)
    if not k:
        return NeighbourGraph(np.empty((n, 0), np.int32), np.empty((n, 0), np.float32))
    tiles = _list_upper_tiles(n)
    buffers = {rows.start: _TopKBuffer(rows, k) for rows, columns in tiles if rows == columns}

    def search_tile(tile: tuple[slice, slice]) -> None:
        rows, columns = tile
        tile_distances = np.ascontiguousarray(distances(rows, columns), dtype=np.float32)
        row_buffer, column_buffer = buffers[rows.start], buffers[columns.start]
        if rows == columns:
            row_buffer.reduce_max_distances(_estimate_max_distances(tile_distances, k))
            row_indices, column_indices, candidate_distances = _extract_cells(
                tile_distances, _is_within_limits(tile_distances, row_buffer.max_distances[:, None])
            )
            is_off_diagonal = row_indices != column_indices
            row_buffer.add_candidates(
                row_indices[is_off_diagonal],
                column_indices[is_off_diagonal] + rows.start,
                candidate_distances[is_off_diagonal],
            )
            return
        is_candidate = _is_within_limits(tile_distances, row_buffer.max_distances[:, None])
        is_candidate |= _is_within_limits(tile_distances, column_buffer.max_distances)
        row_indices, column_indices, candidate_distances = _extract_cells(
            tile_distances, is_candidate
        )
        row_buffer.add_candidates(row_indices, column_indices + columns.start, candidate_distances)
        column_buffer.add_candidates(column_indices, row_indices + rows.start, candidate_distances)

    with limit_blas_threads(), ThreadPoolExecutor(min(get_core_count(), MAX_THREADS)) as executor:
        list(executor.map(make_pausable(search_tile), tiles))
        top_keys = np.vstack(list(executor.map(_TopKBuffer.select_top_k, buffers.values())))
    return NeighbourGraph((top_keys & _INDEX_MASK).astype(np.int32), _unpack_distances(top_keys))


class _TopKBuffer:
    """Thread-safe buffer of the `k` smallest keys of each point in one block of rows."""

    def __init__(self, points: slice, k: int) -> None:
        self._row_keys = np.arange(points.stop - points.start, dtype=np.int64) << _ROW_SHIFT
        self._k = k
        self._keys: list[KeyArray] = []
        self._lock = threading.RLock()
        # Per-row upper bound on the distance of a candidate.
        self.max_distances = np.full(len(self._row_keys), np.inf, np.float32)

    def reduce_max_distances(self, limits: Float32Array) -> None:
        with self._lock:
            self.max_distances = np.minimum(self.max_distances, limits)

    def add_candidates(
        self, rows: IntArray, neighbour_indices: IntArray, distances: Float32Array
    ) -> None:
        accepted = np.flatnonzero(~(distances > self.max_distances[rows]))
        keys = _pack_keys(rows[accepted], distances[accepted], neighbour_indices[accepted])
        with self._lock:
            self._keys.append(keys)
            if sum(map(len, self._keys)) > _KEY_BUFFER_FACTOR * self._k * len(self._row_keys):
                self.select_top_k()

    def select_top_k(self) -> KeyArray:
        """Return the smallest keys in ascending order, shape (n_rows, k), and discard the rest."""
        with self._lock:
            keys = np.concatenate([*self._keys, self._row_keys | _SENTINEL_KEY])
            keys.sort()
            start_indices, sentinel_indices = (
                keys.searchsorted(self._row_keys | end)[:, None] for end in (0, _SENTINEL_KEY)
            )
            top_keys: KeyArray = keys[
                np.minimum(start_indices + np.arange(self._k), sentinel_indices)
            ]
            self._keys = [top_keys.ravel()]
            self.reduce_max_distances(_unpack_distances(top_keys[:, -1]))
            return top_keys


def _list_upper_tiles(n: int) -> list[tuple[slice, slice]]:
    count = -(-n // MAX_TILE_SIZE)
    blocks = [slice(*ends) for ends in pairwise(n * i // count for i in range(count + 1))]
    return [*zip(blocks, blocks, strict=True), *combinations(blocks, 2)]


def _estimate_max_distances(tile: Float32Array, k: int) -> Float32Array:
    """Return an upper bound on each row's k-th neighbour distance, from a diagonal `tile`."""
    if k >= len(tile):
        return np.full(len(tile), np.inf, np.float32)
    # The minima of small groups include nearly all of the nearest, and partition twice as fast.
    group_size = max(len(tile) // (3 * (k + 1)), 1)
    group_minima = np.fmin.reduce(
        tile[:, len(tile) % group_size :].reshape(len(tile), group_size, -1), axis=1
    )
    group_minima.partition(k)
    nearest = group_minima[:, : k + 1]
    return np.where(np.isfinite(nearest).all(axis=1), np.maximum(nearest[:, k], 0), np.inf)


def _is_within_limits(tile: Float32Array, limits: Float32Array) -> BoolArray:
    """Return the mask of cells within `limits`, which is sparse after the first few tiles."""
    is_candidate = tile <= limits
    # Until a point has k finite candidates, unknown pairs are candidates too.
    is_unbounded = np.isinf(limits)
    if is_unbounded.any():
        is_candidate |= is_unbounded
    return is_candidate


def _extract_cells(tile: Float32Array, mask: BoolArray) -> tuple[IntArray, IntArray, Float32Array]:
    """Return the row indices, column indices and distances of the cells in `mask`."""
    # Scanning packed bytes first is twice as fast as np.flatnonzero on a sparse mask.
    packed_mask = np.packbits(mask)
    nonzero_bytes = np.flatnonzero(packed_mask != 0)
    bits = np.flatnonzero(np.unpackbits(packed_mask.take(nonzero_bytes)).view(bool))
    cells = nonzero_bytes.take(bits >> 3) << 3 | bits & 7
    rows = cells // tile.shape[1]
    return rows, cells - rows * tile.shape[1], tile.take(cells)


def _pack_keys(rows: IntArray, distances: Float32Array, indices: IntArray) -> KeyArray:
    sanitized_distances = np.where(np.isfinite(distances), distances, np.float32(np.inf))
    # Clamp distances that are negative because of rounding.
    keys: KeyArray = np.maximum(sanitized_distances.view(np.int32), 0, dtype=np.int64)
    keys <<= _INDEX_BITS
    keys |= indices
    keys |= rows.astype(np.int64, copy=False) << _ROW_SHIFT
    return keys


def _unpack_distances(keys: KeyArray) -> Float32Array:
    bits: KeyArray = keys >> _INDEX_BITS & 2**_DISTANCE_BITS - 1
    return bits.astype(np.int32).view(np.float32)
