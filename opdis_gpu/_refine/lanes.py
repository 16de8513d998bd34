"""64 float32 values that Numba code treats as one, and that round alike on every CPU.

Each lane follows IEEE 754 by itself: nothing is reordered or fused, so the CPU's vector width
changes the speed alone. Numba's own vectoriser would keep a sum over columns in memory, where
these stay in registers.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

TILE = 64
_VECTOR = ir.VectorType(ir.FloatType(), TILE)


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("opdis_lanes")


_LANES = _Lanes()
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _operation(result: Any, *arguments: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn a function that emits LLVM instructions into one that Numba code can call."""

    def wrap(emit: Callable[..., Any]) -> Any:
        def typed(*given: Any) -> Any:
            signature = result(
                *(g if a is None else a for a, g in zip(arguments, given, strict=True))
            )

            def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
                plain = [
                    context.make_array(kind)(context, builder, value).data if a is None else value
                    for a, kind, value in zip(arguments, signature.args, values, strict=True)
                ]
                return emit(builder, *plain)

            return signature, generate

        by_count = (
            lambda _, a: typed(a),
            lambda _, a, b: typed(a, b),
            lambda _, a, b, c: typed(a, b, c),
        )
        return intrinsic(by_count[len(arguments) - 1])

    return wrap


def _call(builder: Any, name: str, x: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{TILE}f32")
    return builder.call(function, [x])


@_operation(_LANES, None, types.intp)
def load(builder: Any, array: Any, offset: Any) -> Any:
    """From a contiguous float32 array, whatever its shape."""
    address = builder.bitcast(builder.gep(array, [offset]), _VECTOR.as_pointer())
    return builder.load(address, align=4)


@_operation(types.void, None, types.intp, _LANES)
def store_whole(builder: Any, array: Any, offset: Any, x: Any) -> None:
    """Into a uint16 array, rounded down."""
    wide, narrow = (ir.VectorType(ir.IntType(bits), TILE) for bits in (32, 16))
    address = builder.bitcast(builder.gep(array, [offset]), narrow.as_pointer())
    builder.store(builder.trunc(builder.fptosi(x, wide), narrow), address, align=2)


@_operation(_LANES, types.float32)
def spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), TILE)(None))


@_operation(_LANES, _LANES, _LANES)
def add(builder: Any, x: Any, y: Any) -> Any:
    return builder.fadd(x, y)


@_operation(_LANES, _LANES, _LANES)
def subtract(builder: Any, x: Any, y: Any) -> Any:
    return builder.fsub(x, y)


@_operation(_LANES, _LANES, _LANES)
def multiply(builder: Any, x: Any, y: Any) -> Any:
    return builder.fmul(x, y)


@_operation(_LANES, _LANES)
def absolute(builder: Any, x: Any) -> Any:
    return _call(builder, "fabs", x)


@_operation(_LANES, _LANES)
def root(builder: Any, x: Any) -> Any:
    return _call(builder, "sqrt", x)


@_operation(_LANES, _LANES, _LANES)
def minimum(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", x, y), x, y)
