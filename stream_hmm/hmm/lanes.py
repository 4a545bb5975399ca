"""Eight floats that compiled code treats as one number, in the processor's vector registers.

Numba vectorises only long loops, and the loops over states and restarts are short. Lanes add,
multiply and divide like floats, and no lane's result depends on its neighbours. The first argument
of each function here belongs to Numba: kernels leave it out.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 8

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_BITS = ir.VectorType(ir.IntType(64), LANES)
_INDEX = ir.IntType(32)

_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


class _Lanes(types.Type):  # type: ignore[misc]
    pass


_lanes = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, index_kind = signature.args[:2]
    array = context.make_array(kind)(context, builder, arguments[0])
    index = cgutils.unpack_tuple(builder, arguments[1]) if kind.ndim > 1 else [arguments[1]]
    assert kind.dtype == types.float64, "the steps take arrays of float64"
    assert getattr(index_kind, "count", 1) == kind.ndim
    pointer = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(pointer, _VECTOR.as_pointer())


def _index_of(array: Any) -> Any:
    return types.UniTuple(types.intp, array.ndim) if array.ndim > 1 else types.intp


@_intrinsic
def in_lanes(_: Any, row: Any, other: Any) -> Any:
    """How many entries of `row` to take eight at a time: none, unless both are contiguous."""
    mask = -LANES if row.layout == other.layout == "C" else 0

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        size = builder.extract_value(
            context.make_array(row)(context, builder, arguments[0]).shape, 0
        )
        return builder.and_(size, size.type(mask & (2**31 - 1)))

    return types.intp(row, other), generate


@_intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """`array[index]` and the seven floats after it in memory."""
    return _lanes(array, _index_of(array)), lambda *call: call[1].load(_address(*call), align=8)


@_intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write to `array[index]` and the seven floats after it in memory."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return types.void(array, _index_of(array), _lanes), generate


@_intrinsic
def spread(_: Any, number: Any) -> Any:
    """One number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], _INDEX(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))

    return _lanes(types.float64), generate


@_intrinsic
def lane(_: Any, value: Any, index: Any) -> Any:
    """The number in one lane."""
    return types.float64(_lanes, types.intp), lambda _, builder, __, a: builder.extract_element(*a)


def _fold(builder: Any, value: Any, combine: Callable[[Any, Any], Any]) -> Any:
    for half in (4, 2, 1):
        partners = ir.VectorType(_INDEX, LANES)([i ^ half for i in range(LANES)])
        value = combine(value, builder.shuffle_vector(value, value, partners))
    return builder.extract_element(value, _INDEX(0))


@_intrinsic
def add_up(_: Any, value: Any) -> Any:
    """The sum of the lanes, always in the same order."""
    return types.float64(_lanes), lambda _, builder, __, a: _fold(builder, a[0], builder.fadd)


@_intrinsic
def highest(_: Any, value: Any) -> Any:
    """The largest number in any lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def larger(a: Any, b: Any) -> Any:
            return builder.select(builder.fcmp_ordered(">", a, b), a, b)

        return _fold(builder, arguments[0], larger)

    return types.float64(_lanes), generate


@_intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, as one instruction where the processor has it."""
    return _lanes(_lanes, _lanes, _lanes), lambda _, builder, __, abc: _fused(builder, *abc)


def _fused(builder: Any, a: Any, b: Any, c: Any) -> Any:
    kind, name = ir.FunctionType(_VECTOR, [_VECTOR] * 3), f"llvm.fmuladd.v{LANES}f64"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [a, b, c])


@_intrinsic
def if_greater(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then if a > b else otherwise`, lane by lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments[:2]), *arguments[2:])

    return _lanes(_lanes, _lanes, _lanes, _lanes), generate


@_intrinsic
def any_between(_: Any, low: Any, value: Any, high: Any) -> Any:
    """Whether `low < value < high` in some lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        above = builder.fcmp_ordered("<", *arguments[:2])
        below = builder.fcmp_ordered("<", *arguments[1:])
        mask = builder.bitcast(builder.and_(above, below), ir.IntType(LANES))
        return builder.icmp_unsigned("!=", mask, mask.type(0))

    return types.boolean(_lanes, _lanes, _lanes), generate


@_intrinsic
def exp(_: Any, power: Any) -> Any:
    """e to a power between -700 and 700, as 2^k e^r with a Taylor series for the small r."""
    ln2_high, ln2_low = 0.693147180369123816490, 1.90821492927058770002e-10
    rounder = 1.5 * 2**52 + 1023  # Adding this leaves k's exponent field in the lowest bits.

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rounded = _fused(builder, arguments[0], _VECTOR(1 / math.log(2)), _VECTOR(rounder))
        k = builder.fsub(rounded, _VECTOR(rounder))
        r = _fused(builder, k, _VECTOR(-ln2_high), arguments[0])
        r = _fused(builder, k, _VECTOR(-ln2_low), r)
        # The even and the odd terms are summed apart, so that they do not wait for each other.
        square, halves = builder.fmul(r, r), [_VECTOR(1 / math.factorial(d)) for d in (12, 13)]
        for degree in reversed(range(12)):
            term = _VECTOR(1 / math.factorial(degree))
            halves[degree % 2] = _fused(builder, halves[degree % 2], square, term)
        series = _fused(builder, halves[1], r, halves[0])
        scale = builder.shl(builder.bitcast(rounded, _BITS), _BITS(52))
        return builder.fmul(series, builder.bitcast(scale, _VECTOR))

    return _lanes(_lanes), generate


def _define(symbol: Callable[[Any, Any], Any], instruction: str) -> None:
    @_intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _lanes(a, b), lambda _, builder, __, pair: getattr(builder, instruction)(*pair)

    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _lanes else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
