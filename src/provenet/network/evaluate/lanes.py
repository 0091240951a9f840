"""`LANES` float64 values as one value in Numba code, which LLVM keeps in the widest registers that there are.

Numba's own vectoriser would keep a running sum in memory and test for overlapping arrays once for every neuron.
No fast-math flag is set: the only liberty is that a product and the following sum may be rounded once, not twice.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from provenet.network.evaluate.program import LANES

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_ZEROS = ir.Constant(_VECTOR, None)
# From here on isru rounds to 1, and the square is still finite.
_FLAT = 2.0**500


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, front_type: Any) -> None:
        super().__init__(manager, front_type, _VECTOR)


_lanes = _LanesType()


def _address(context: Any, builder: Any, array_type: Any, array: Any, row: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [builder.zext(row, ir.IntType(64))])


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_ZEROS, value, ir.Constant(ir.IntType(32), 0))
    return builder.shuffle_vector(first, _ZEROS, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """Row `row`, which is not negative, of a contiguous array of shape (rows, LANES)."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature.args[0], *arguments), align=8)

    return _lanes(array, row), emit


@intrinsic
def store(_: Any, array: Any, row: Any, values: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature.args[0], *arguments[:2]), align=8)

    return types.void(array, row, _lanes), emit


@intrinsic
def broadcast(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _spread(builder, arguments[0])

    return _lanes(types.float64), emit


@intrinsic
def multiply_add(_: Any, weight: Any, x: Any, total: Any) -> Any:
    """weight * x + total, fused where the processor can."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "fmuladd", _spread(builder, arguments[0]), *arguments[1:])

    return _lanes(types.float64, _lanes, _lanes), emit


@intrinsic
def at_least(_: Any, z: Any, floor: Any) -> Any:
    """floor where z < floor, and z elsewhere, so that NaN stays."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        z, floor = arguments
        return builder.select(builder.fcmp_ordered("<", z, floor), floor, z)

    return _lanes(_lanes, _lanes), emit


@intrinsic
def leaky_relu(_: Any, z: Any, slope: Any) -> Any:
    """slope * z where z < 0, and z elsewhere."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        z, slope = arguments
        return builder.select(builder.fcmp_ordered("<", z, _ZEROS), builder.fmul(_spread(builder, slope), z), z)

    return _lanes(_lanes, types.float64), emit


def _filled(value: float) -> Any:
    return ir.Constant(_VECTOR, [value] * LANES)


def _call(builder: Any, name: str, *operands: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(operands))
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64"), operands)


@intrinsic
def square(_: Any, z: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fmul(arguments[0], arguments[0])

    return _lanes(_lanes), emit


@intrinsic
def square_root(_: Any, z: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "sqrt", arguments[0])

    return _lanes(_lanes), emit


@intrinsic
def isru(_: Any, z: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        z = arguments[0]
        for sign, flat in ((">", _filled(_FLAT)), ("<", _filled(-_FLAT))):
            z = builder.select(builder.fcmp_ordered(sign, z, flat), flat, z)
        return builder.fdiv(z, _call(builder, "sqrt", _call(builder, "fmuladd", z, z, _filled(1.0))))

    return _lanes(_lanes), emit
