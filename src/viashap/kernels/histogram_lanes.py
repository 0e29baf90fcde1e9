"""The vector instructions that histograms need, beyond arithmetic on lanes."""

from typing import Any

from llvmlite import ir
from numba import types

from viashap.kernels.lanes import LANES, address_of, binary, is_floats, new_intrinsic, unary

_INT = ir.IntType(32)
_PAIR = ir.VectorType(ir.FloatType(), 2)


def _pick(builder: Any, a: Any, b: Any, positions: Any) -> Any:
    """Lanes of `a` and `b`, numbered end to end."""
    return builder.shuffle_vector(a, b, ir.VectorType(_INT, LANES)(list(positions)))


def _running_sum(builder: Any, a: Any) -> Any:
    for shift in (1, 2, 4, 8):
        a = builder.fadd(a, _pick(builder, a.type(None), a, range(LANES - shift, 2 * LANES - shift)))
    return a


running_sum = unary(_running_sum)
last = unary(lambda builder, a: _pick(builder, a, a, [LANES - 1] * LANES))  # in every lane
previous = binary(lambda builder, a, b: _pick(builder, a, b, range(LANES - 1, 2 * LANES - 1)))  # of each lane of `b`
evens = binary(lambda builder, a, b: _pick(builder, a, b, range(0, 2 * LANES, 2)))
odds = binary(lambda builder, a, b: _pick(builder, a, b, range(1, 2 * LANES, 2)))
zero_where_negative = binary(  # `a`, but 0 where `b` is negative
    lambda builder, a, b: builder.select(builder.fcmp_ordered("<", b, b.type(None)), a.type(None), a)
)


@new_intrinsic
def add_pair(_: Any, target: Any, position: Any, first: Any, second: Any) -> Any:
    """Add two float32 to two neighbours of `target` with one store."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(address_of(context, builder, signature, arguments), _PAIR.as_pointer())
        pair = builder.insert_element(builder.insert_element(_PAIR(None), arguments[2], _INT(0)), arguments[3], _INT(1))
        builder.store(builder.fadd(builder.load(address, typ=_PAIR, align=4), pair), address, align=4)

    return (types.void(target, position, types.float32, types.float32), generate) if is_floats(target) else None
