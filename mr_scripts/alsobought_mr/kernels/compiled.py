"""How kernels are compiled: once, for declared types, into a cache that travels with the code."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils

from alsobought_mr.records import arrays

SOURCES = (*sorted(Path(__file__).parent.glob("*.py")), Path(arrays.__file__))
"""A kernel may take helpers and constants from these files, and from no other."""
_SOURCES_HASH = zlib.crc32(b"".join(file.read_bytes() for file in SOURCES))
AHEAD, LINE = 8, 16
"""The kernels mostly wait for memory, so they prefetch AHEAD steps early. A cache line holds LINE entries."""


def given(dtype: Any) -> Any:
    """An array that a kernel only reads, which may be a memory map."""
    return numba.types.Array(dtype, 1, "C", readonly=True)


def kernel(*arguments: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """numba's cache notices changes only in a kernel's own file, so the cached name holds a hash of all SOURCES."""

    def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
        function.__qualname__ += f"_{_SOURCES_HASH:08x}"
        return numba.njit([arguments], cache=True, nogil=True, error_model="numpy")(function)

    return compiled


@numba.extending.intrinsic
def _prefetch(typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        cell = builder.gep(data, [context.cast(builder, values[1], index, numba.int64)])
        flag, pointer = cgutils.int32_t, cgutils.voidptr_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(
            function, [builder.bitcast(cell, pointer), flag(0), flag(3), flag(1)]
        )  # read, keep, data

    return numba.void(array, index), emit


prefetch: Any = _prefetch
"""Start loading array[index] into the processor's cache. It changes no result, and any index is safe."""
