"""Adds a low-rank product to bf16 rows in one compiled pass.

numpy needs about ten passes over each row for this, and its matrix product starts threads of its own, which compete
with the stream's. Here a tile of the product is summed in registers, added to the weights, rounded and stored.
"""

import functools
import threading
from collections.abc import Callable, Sequence

import numpy as np

from gpu.quantize.kernels.vectors import F32, U16, U32, Function, Vector, address_of, can_compile
from seatrial.checkpoint.adapters.floats import Floats
from seatrial.checkpoint.tensors import Tensor

LANES = 16
TILE_ROWS = 4
"""A tile's sums take half of AVX2's registers."""

_compiling = threading.Lock()
_can_compile = functools.cache(can_compile)


def takes(tensor: Tensor) -> bool:
    return tensor.dtype == "BF16" and tensor.shape[-1] % LANES == 0 and _can_compile()


def pack(right: Floats) -> Floats:
    """[rank, width] as [strips, rank, LANES], which is the order in which the compiled code reads it."""
    return np.ascontiguousarray(right.reshape(len(right), -1, LANES).swapaxes(0, 1))


def add(rows: memoryview, left: Floats, packed_right: Floats) -> None:
    """`left` is contiguous, and its first row belongs to the first of `rows`."""
    strips, rank, _ = packed_right.shape
    count, remainder = divmod(len(rows), strips * LANES * 2)
    if remainder or count > len(left) or left.shape[1] != rank or not left.flags.c_contiguous:
        raise ValueError("The factors do not fit the rows, and compiled code checks no bounds.")
    with _compiling:
        run = _compile()
    run(address_of(rows), count, strips, left.ctypes.data, packed_right.ctypes.data, rank)


@functools.cache
def _compile() -> Callable[..., None]:
    function = Function(6)
    rows, count, strips, left, right, rank = function.arguments

    def add_to_rows(height: int, first_row: Vector) -> Sequence[Vector]:
        def add_to_tile(strip: Vector) -> Sequence[Vector]:
            def add_term(term: Vector, *sums: Vector) -> Sequence[Vector]:
                across = function.load(right + (strip * rank + term) * (4 * LANES), F32, LANES)
                down = [function.load(left + ((first_row + n) * rank + term) * 4, F32, 1) for n in range(height)]
                return [total + factor.repeated(LANES) * across for total, factor in zip(sums, down, strict=True)]

            sums = function.loop(0, rank, 1, add_term, *[function.zeros(F32, LANES)] * height)
            for n, total in enumerate(sums):
                address = rows + ((first_row + n) * strips + strip) * (2 * LANES)
                weights = (function.load(address, U16, LANES).to(U32) << 16).view(F32)
                bits = (weights + total).view(U32)
                # This rounds to the nearest bf16, with ties to even.
                function.store(address, ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).to(U16))
            return []

        return function.loop(0, strips, 1, add_to_tile)

    in_tiles = count // TILE_ROWS * TILE_ROWS
    function.loop(0, in_tiles, TILE_ROWS, functools.partial(add_to_rows, TILE_ROWS))
    function.loop(in_tiles, count, 1, functools.partial(add_to_rows, 1))
    return function.compile()
