"""Arithmetic on the counts of all ten values at once, in SIMD lanes.

Numba would take them one by one, and every observation needs them. Called from Python, these
are plain NumPy. In a kernel, the arrays must be contiguous.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, overload

from bjenv.engine.jit import Array

_LANES = 10


def sum_tags_and_cards(tags: Array, unseen_by_value: Array) -> tuple[float, float]:
    """Of the unseen cards: their tags, which are by value - 1, and their number."""
    return float(np.dot(tags, unseen_by_value[1:])), float(np.sum(unseen_by_value[1:]))


def write_scaled(out: Array, start: int, unseen_by_value: Array, factor: np.float32) -> None:
    """Each value's count times the factor, from `out[start]` on. All in single precision."""
    out[start : start + _LANES] = unseen_by_value[1:].astype(np.float32) * factor


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    lanes = ir.VectorType(context.get_data_type(kind.dtype), _LANES)
    return builder.bitcast(first, lanes.as_pointer())


def _load(context: Any, builder: Any, kind: Any, array: Any, start: int, element: Any) -> Any:
    loaded = builder.load(_address(context, builder, kind, array, cgutils.intp_t(start)), align=1)
    wanted = ir.VectorType(element, _LANES)
    if isinstance(kind.dtype, numba.types.Integer):
        return builder.uitofp(loaded, wanted)
    return loaded if loaded.type == wanted else builder.fptrunc(loaded, wanted)


def _sums(context: Any, tags: Any, unseen_by_value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        double = ir.DoubleType()
        weights = _load(context, builder, tags, arguments[0], 0, double)
        counts = _load(context, builder, unseen_by_value, arguments[1], 1, double)
        kind = ir.FunctionType(double, [double, counts.type])
        add_up = cgutils.get_or_insert_function(
            builder.module, kind, "llvm.vector.reduce.fadd.v10f64"
        )
        sums = [
            builder.call(add_up, [double(-0.0), lanes], fastmath=("reassoc", "nsz"))
            for lanes in (builder.fmul(weights, counts), counts)
        ]
        return context.make_tuple(builder, signature.return_type, sums)

    return numba.types.UniTuple(numba.float64, 2)(tags, unseen_by_value), emit


def _scaled(context: Any, out: Any, start: Any, unseen_by_value: Any, factor: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        counts = _load(context, builder, unseen_by_value, arguments[2], 1, ir.FloatType())
        factors = counts
        for lane in range(_LANES):
            factors = builder.insert_element(factors, arguments[3], cgutils.int32_t(lane))
        place = _address(context, builder, out, arguments[0], arguments[1])
        builder.store(builder.fmul(counts, factors), place, align=1)

    return numba.void(out, numba.intp, unseen_by_value, numba.float32), emit


_compiled_sums: Any = intrinsic(_sums)
_compiled_scaled: Any = intrinsic(_scaled)
_INLINED: Any = {"forceinline": True, "_nrt": False}
overload(sum_tags_and_cards, jit_options=_INLINED)(
    lambda tags, unseen_by_value: (
        lambda tags, unseen_by_value: _compiled_sums(tags, unseen_by_value)
    )
)
overload(write_scaled, jit_options=_INLINED)(
    lambda out, start, unseen_by_value, factor: (
        lambda out, start, unseen_by_value, factor: _compiled_scaled(
            out, start, unseen_by_value, factor
        )
    )
)
