"""Eight floats that compiled code treats as one number, in the processor's vector registers.

Numba vectorises long loops only; the loops over states and restarts here are too short for it.
Each lane is computed alone, so its result does not depend on its neighbours.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 8

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDEX = ir.IntType(32)


class _Lanes(types.Type):  # type: ignore[misc]
    pass


_lanes = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())


def _load(_: Any, array: Any, position: Any) -> Any:
    """The eight floats from a flat position in a contiguous array."""
    return _lanes(array, types.intp), lambda *call: call[1].load(_address(*call), align=8)


def _store(_: Any, array: Any, position: Any, value: Any) -> Any:
    """Write eight floats at a flat position in a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return types.void(array, types.intp, _lanes), generate


def _spread(_: Any, number: Any) -> Any:
    """One number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], _INDEX(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))

    return _lanes(types.float64), generate


def _lane(_: Any, value: Any, index: Any) -> Any:
    """The number in one lane."""
    return types.float64(_lanes, types.intp), lambda _, builder, __, a: builder.extract_element(*a)


def _multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, as one instruction where the processor has it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        name = f"llvm.fmuladd.v{LANES}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)

    return _lanes(_lanes, _lanes, _lanes), generate


def _if_greater(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then if a > b else otherwise`, lane by lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments[:2]), *arguments[2:])

    return _lanes(_lanes, _lanes, _lanes, _lanes), generate


def _define(symbol: Callable[[Any, Any], Any], instruction: str) -> None:
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _lanes(a, b), lambda _, builder, __, pair: getattr(builder, instruction)(*pair)

    applied = intrinsic(apply)
    overload(symbol)(lambda a, b: (lambda a, b: applied(a, b)) if a == b == _lanes else None)


load, store, spread, lane = map(intrinsic, (_load, _store, _spread, _lane))
multiply_add, if_greater = intrinsic(_multiply_add), intrinsic(_if_greater)

_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
