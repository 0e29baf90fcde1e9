"""A Numba type for 16 floats side by side, so that kernels are vector code by construction.

LLVM maps it to the registers that the CPU has. Arithmetic mixes freely with scalars. Arrays are read and written
by flat position, and must be contiguous float32.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16

_FLOAT = ir.FloatType()
_INT = ir.IntType(32)
_FLOATS = ir.VectorType(_FLOAT, LANES)
_INTS = ir.VectorType(_INT, LANES)
_SUFFIX = f"v{LANES}f32"
new_intrinsic: Callable[..., Any] = intrinsic  # Numba's own type expects callers to pass the typing context


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _repeat(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), None)
    return builder.shuffle_vector(builder.insert_element(empty, scalar, _INT(0)), empty, _INTS(None))


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments, **options)


def _lower(result: Any, argument_types: tuple[Any, ...], emit: Callable[..., Any]) -> Any:
    """An intrinsic's signature and code. `emit` gets the builder, then each argument as lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = [
            value if kind == _lanes else _repeat(builder, context.cast(builder, value, kind, types.float32))
            for value, kind in zip(arguments, signature.args, strict=True)
        ]
        return emit(builder, *vectors)

    return result(*argument_types), generate


def unary(emit: Callable[..., Any], result: Any = _lanes) -> Any:
    return new_intrinsic(lambda _, a: _lower(result, (a,), emit))


def binary(emit: Callable[..., Any]) -> Any:
    return new_intrinsic(lambda _, a, b: _lower(_lanes, (a, b), emit))


def _power_of_two(builder: Any, exponent: Any) -> Any:
    biased = builder.add(builder.fptosi(exponent, _INTS), _INTS([127] * LANES))
    return builder.bitcast(builder.shl(biased, _INTS([23] * LANES)), _FLOATS)


def _fold(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """Reduce by halves, in a fixed order."""
    width = LANES
    while width > 1:
        width //= 2
        low, high = (ir.VectorType(_INT, width)(list(range(start, start + width))) for start in (0, width))
        vector = combine(builder.shuffle_vector(vector, vector, low), builder.shuffle_vector(vector, vector, high))
    return builder.extract_element(vector, _INT(0))


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


splat = unary(lambda builder, a: a)
magnitude = unary(lambda builder, a: _call(builder, f"llvm.fabs.{_SUFFIX}", _FLOATS, a))
nearest = unary(lambda builder, a: _call(builder, f"llvm.rint.{_SUFFIX}", _FLOATS, a))
power_of_two = unary(_power_of_two)  # of whole numbers in [-126, 127]
total = unary(lambda builder, a: _fold(builder, a, builder.fadd), types.float32)
largest = unary(lambda builder, a: _fold(builder, a, lambda x, y: _larger(builder, x, y)), types.float32)
maximum = binary(_larger)
minimum = binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
with_sign_of = binary(lambda builder, a, b: _call(builder, f"llvm.copysign.{_SUFFIX}", _FLOATS, a, b))


def _define_operator(instruction: str, *operators: Any) -> None:
    """Lowered directly: an overload would be compiled anew for each mix of types, which takes seconds in all."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, instruction)(a, b, flags=["contract"])

    for each in operators:
        type_callable(each)(lambda _: lambda a, b: _lanes(a, b) if _lanes in (a, b) else None)
        for kinds in (_lanes, _lanes), (_lanes, types.Number), (types.Number, _lanes):
            lower_builtin(each, *kinds)(_lower(_lanes, (), emit)[1])


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub, operator.isub)
_define_operator("fmul", operator.mul, operator.imul)
_define_operator("fdiv", operator.truediv)


def address_of(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    position = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [position]), _FLOATS.as_pointer())


def is_floats(kind: Any) -> bool:
    return isinstance(kind, types.Array) and kind.dtype == types.float32 and kind.layout == "C"


@new_intrinsic
def load(_: Any, source: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(address_of(context, builder, signature, arguments), typ=_FLOATS, align=4)

    return (_lanes(source, position), generate) if is_floats(source) else None


@new_intrinsic
def store(_: Any, target: Any, position: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], address_of(context, builder, signature, arguments), align=4)

    return (types.void(target, position, _lanes), generate) if is_floats(target) else None


@new_intrinsic
def load_one(_: Any, source: Any, position: Any) -> Any:
    """One float in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(address_of(context, builder, signature, arguments), _FLOAT.as_pointer())
        return _repeat(builder, builder.load(address, typ=_FLOAT))

    return (_lanes(source, position), generate) if is_floats(source) else None
