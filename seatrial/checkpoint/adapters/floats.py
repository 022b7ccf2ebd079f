"""Stored floats as float32 arrays, and back. numpy has no bfloat16, which is the upper half of a float32."""

import numpy as np
from numpy.typing import NDArray

from seatrial.checkpoint.adapters.changes import Located
from seatrial.checkpoint.tensors import ITEM_BYTES

Floats = NDArray[np.float32]


def read_floats(located: Located, first: int, count: int) -> Floats:
    """`count` of a tensor's numbers, from the one at `first`."""
    width = ITEM_BYTES[located.tensor.dtype]
    data = memoryview(bytearray(count * width))
    located.files.read_into(located.file, located.start + first * width, data)
    return widen(data, located.tensor.dtype)


def widen(data: memoryview, dtype: str) -> Floats:
    if dtype == "BF16":
        return np.left_shift(np.frombuffer(data, np.uint16), 16, dtype=np.uint32).view(np.float32)
    return np.frombuffer(data, np.float16 if dtype == "F16" else np.float32).astype(np.float32)


def narrow(values: Floats, dtype: str, into: memoryview) -> None:
    """Rounds to the nearest, with ties to even, as torch does. NaN stays NaN."""
    values = values.reshape(-1)
    if dtype != "BF16":
        with np.errstate(over="ignore"):  # the stream refuses the Inf that comes of it, and names the tensor
            np.frombuffer(into, np.float16 if dtype == "F16" else np.float32)[:] = values
        return
    bits = values.view(np.uint32)
    rounded = bits >> 16
    rounded &= 1
    rounded += 0x7FFF
    rounded += bits
    rounded >>= 16
    # Rounding would carry some NaNs over into zero.
    rounded[np.isnan(values)] = 0x7FC0
    np.frombuffer(into, np.uint16)[:] = rounded
