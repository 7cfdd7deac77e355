"""NumPy's `.npy` layout. Headers are matched as text: NumPy's own reader evaluates them."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mxonnx.formats._dense import dense_tensor
from mxonnx.formats._dtypes import BFLOAT16, DTYPES
from mxonnx.formats._files import Bytes, FormatError, shown
from mxonnx.formats._limits import MAX_NPY_HEADER_BYTES
from mxonnx.formats._tensor import Tensor

NPY_MAGIC = b"\x93NUMPY"

_LENGTH_BYTES_BY_VERSION = {1: 2, 2: 4, 3: 4}
_LENGTH_OFFSET = len(NPY_MAGIC) + 2

# Matched against a header without white space.
_DESCR = r"'descr':('[^']{0,64}'|\[[^\]]{0,256}\])"
_FORTRAN_ORDER = r"'fortran_order':(True|False)"
_SHAPE = r"'shape':\(((?:[0-9]{1,20}L?,)*(?:[0-9]{1,20}L?)?)\)"


def read_npy(source: Bytes, what: str) -> Tensor:
    header, offset = read_header(source, what)
    text = "".join(header.decode("latin-1").replace('"', "'").split())
    descr, order, dims = (re.search(field, text) for field in (_DESCR, _FORTRAN_ORDER, _SHAPE))
    if not (descr and order and dims):
        raise FormatError(f"{what} has a damaged header: {shown(header.strip())}")
    dtype = _dtypes_by_descr().get(descr[1])
    if dtype is None:
        raise FormatError(f"{what} has the element type {shown(descr[1])}, which MXNet lacks")
    shape = tuple(map(int, re.findall("[0-9]+", dims[1])))
    fortran_order = order[1] == "True" and len(shape) > 1
    stored = dense_tensor(source, offset, dtype, shape[::-1] if fortran_order else shape, what)
    if spare := source.size - offset - stored.nbytes:
        raise FormatError(f"{what} is damaged: {spare:,} bytes are left over after its elements")
    return _transposed(stored) if fortran_order else stored


def read_header(source: Bytes, what: str) -> tuple[bytes, int]:
    """Return the header's text, and the offset of the data after it."""

    def take(offset: int, length: int) -> bytes:
        if offset + length > source.size:
            raise FormatError(f"{what} is truncated: it ends in its header")
        return source.read(offset, length).tobytes()

    signature = take(0, _LENGTH_OFFSET)
    length_bytes = _LENGTH_BYTES_BY_VERSION.get(signature[len(NPY_MAGIC)])
    if not signature.startswith(NPY_MAGIC) or length_bytes is None:
        raise FormatError(f"{what} is not a NumPy array: it begins {shown(signature)}")
    length = int.from_bytes(take(_LENGTH_OFFSET, length_bytes), "little")
    if length > MAX_NPY_HEADER_BYTES:
        raise FormatError(f"{what} is damaged: its header claims {length:,} bytes")
    start = _LENGTH_OFFSET + length_bytes
    return take(start, length), start + length


@cache
def _dtypes_by_descr() -> dict[str, np.dtype[Any]]:
    table = {}
    for mark, order in (("<", "<"), ("|", "<"), ("=", "<"), (">", ">")):
        for dtype in DTYPES.values():
            code = "b2" if dtype == BFLOAT16 else dtype.str[1:]
            table[f"'{mark}{code}'"] = dtype.newbyteorder(">") if order == ">" else dtype
        # Builds of MXNet 2.0 differ in how they spell bfloat16.
        table[f"[('bfloat16','{mark}u2')]"] = table[f"'{mark}b2'"]
    return table


def _transposed(stored: Tensor) -> Tensor:
    """Any C-order range is spread over the whole file, so hold it all until its end is read."""

    @cache
    def loaded() -> Tensor:
        return Tensor.of(stored.numpy().T)

    def read(start: int, count: int) -> NDArray[Any]:
        values = loaded().read(start, count)
        if start + count == stored.size:
            loaded.cache_clear()
        return values

    return Tensor(stored.dtype, stored.shape[::-1], read)
