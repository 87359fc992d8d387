"""The three operations that are written in LLVM, because Numba has no way to express them.

Two are SIMD arithmetic on the counts of the ten card values, which every observation needs, and
which Numba would compile to scalar loops. The third is a prefetch. Each has a plain version, which
Python calls, and an LLVM version for kernels, whose arrays must be contiguous. docs/speed.md says
what they gain.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, overload

from bjenv.engine.jit import Array, Record

_WIDTH = 10
_JIT_OPTIONS: Any = {"forceinline": True, "_nrt": False}


def sum_tags_and_cards(tags: Array, unseen_by_value: Array) -> tuple[float, float]:
    """Return the sum of the unseen cards' tags, and their number. `tags` is by value - 1."""
    return float(np.dot(tags, unseen_by_value[1:])), float(np.sum(unseen_by_value[1:]))


def write_scaled(out: Array, start: int, unseen_by_value: Array, factor: np.float32) -> None:
    """Write the ten counts times `factor` to `out[start:]`, in single precision."""
    out[start : start + _WIDTH] = unseen_by_value[1:].astype(np.float32) * factor


def _vector_address(context: Any, builder: Any, array_type: Any, array: Any, start: Any) -> Any:
    first = builder.gep(context.make_array(array_type)(context, builder, array).data, [start])
    vector_type = ir.VectorType(context.get_data_type(array_type.dtype), _WIDTH)
    return builder.bitcast(first, vector_type.as_pointer())


def _load_vector(
    context: Any, builder: Any, array_type: Any, array: Any, start: int, element: Any
) -> Any:
    """Emit a load of ten items from `array[start:]`, converted to the float type `element`."""
    address = _vector_address(context, builder, array_type, array, cgutils.intp_t(start))
    loaded = builder.load(address, align=1)
    vector_type = ir.VectorType(element, _WIDTH)
    if isinstance(array_type.dtype, numba.types.Integer):
        return builder.uitofp(loaded, vector_type)
    return loaded if loaded.type == vector_type else builder.fptrunc(loaded, vector_type)


def _sum_intrinsic(context: Any, tags: Any, unseen_by_value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        double = ir.DoubleType()
        weights = _load_vector(context, builder, tags, arguments[0], 0, double)
        counts = _load_vector(context, builder, unseen_by_value, arguments[1], 1, double)
        prototype = ir.FunctionType(double, [double, counts.type])
        reduce_add = cgutils.get_or_insert_function(
            builder.module, prototype, "llvm.vector.reduce.fadd.v10f64"
        )
        sums = [
            builder.call(reduce_add, [double(-0.0), vector], fastmath=("reassoc", "nsz"))
            for vector in (builder.fmul(weights, counts), counts)
        ]
        return context.make_tuple(builder, signature.return_type, sums)

    return numba.types.UniTuple(numba.float64, 2)(tags, unseen_by_value), emit


def _scale_intrinsic(context: Any, out: Any, start: Any, unseen_by_value: Any, factor: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        counts = _load_vector(context, builder, unseen_by_value, arguments[2], 1, ir.FloatType())
        factors = counts
        for i in range(_WIDTH):
            factors = builder.insert_element(factors, arguments[3], cgutils.int32_t(i))
        address = _vector_address(context, builder, out, arguments[0], arguments[1])
        builder.store(builder.fmul(counts, factors), address, align=1)

    return numba.void(out, numba.intp, unseen_by_value, numba.float32), emit


_simd_sum: Any = intrinsic(_sum_intrinsic)
_simd_scale: Any = intrinsic(_scale_intrinsic)

# The outer lambda receives the types of the arguments, and returns the implementation.
overload(sum_tags_and_cards, jit_options=_JIT_OPTIONS)(
    lambda tags, unseen_by_value: lambda tags, unseen_by_value: _simd_sum(tags, unseen_by_value)
)
overload(write_scaled, jit_options=_JIT_OPTIONS)(
    lambda out, start, unseen_by_value, factor: (
        lambda out, start, unseen_by_value, factor: _simd_scale(out, start, unseen_by_value, factor)
    )
)


def prefetch(record: Record, offset: int) -> None:
    """Hint that the processor should cache the memory at a byte offset into a record."""


def _prefetch_intrinsic(context: Any, record: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.gep(builder.bitcast(arguments[0], cgutils.voidptr_t), [arguments[1]])
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
        # The flags ask for a read, with the highest locality, into the data cache.
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])

    return numba.void(record, numba.int64), emit


_prefetch: Any = intrinsic(_prefetch_intrinsic)
overload(prefetch, jit_options=_JIT_OPTIONS)(
    lambda record, offset: lambda record, offset: _prefetch(record, offset)
)
