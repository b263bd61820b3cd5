"""Vector instructions that Numba does not find by itself. LLVM fits them to any processor.

Arrays must be contiguous, and no bounds are checked. Masks are of float32 entries.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

MASK_BITS = 32
intrinsic: Any = extending.intrinsic  # callers leave out the first argument, a typing context
_INT, _FLOATS = ir.IntType(32), ir.VectorType(ir.FloatType(), MASK_BITS)


def _address(context: Any, builder: Any, kind: Any, array: Any, place: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [place])


def _load(builder: Any, address: Any, vector: Any) -> Any:
    return builder.load(builder.bitcast(address, vector.as_pointer()), align=4)


def _repeat(builder: Any, value: Any, lanes: int) -> Any:
    zeros = ir.Constant(ir.VectorType(value.type, lanes), None)
    firsts = ir.Constant(ir.VectorType(_INT, lanes), None)
    return builder.shuffle_vector(builder.insert_element(zeros, value, _INT(0)), zeros, firsts)


@intrinsic
def prefetch(_: Any, array: Any, place: Any) -> Any:
    """Start to bring `array.flat[place]` into the cache."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = cgutils.voidptr_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, _INT, _INT, _INT])
        address = builder.bitcast(_address(context, builder, array, *values), pointer)
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(function, [address, _INT(0), _INT(3), _INT(1)])  # to read, to keep, as data

    return types.void(array, types.intp), generate


@intrinsic
def on_stack(_: Any, numbers: Any) -> Any:
    """A pointer to a copy of a tuple, which the compiler can keep in a vector register."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        slot = cgutils.alloca_once_value(builder, values[0])
        return builder.bitcast(slot, context.get_value_type(signature.return_type))

    return types.CPointer(numbers.dtype)(numbers), generate


@intrinsic
def add_scaled(_: Any, sums: Any, like: Any, factor: Any, array: Any, place: Any) -> Any:
    """`sums += factor * array.flat[place : place + len(like)]`, where `sums` is a pointer."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        factors = _repeat(builder, values[2], len(like))
        entries = _load(builder, _address(context, builder, array, *values[3:]), factors.type)
        total = builder.fadd(
            _load(builder, values[0], factors.type), builder.fmul(factors, entries)
        )
        builder.store(total, builder.bitcast(values[0], total.type.as_pointer()), align=4)

    return types.void(sums, like, array.dtype, array, types.intp), generate


def _mask(builder: Any, address: Any, limits: Any) -> Any:
    is_within = builder.fcmp_ordered("<=", _load(builder, address, limits.type), limits)
    return builder.zext(builder.bitcast(is_within, ir.IntType(MASK_BITS)), ir.IntType(64))


@intrinsic
def at_most(_: Any, array: Any, place: Any, limit: Any) -> Any:
    """A mask whose bit i says that `array.flat[place + i] <= limit`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        limits = _repeat(builder, values[2], MASK_BITS)
        return _mask(builder, _address(context, builder, array, *values[:2]), limits)

    return types.int64(array, types.intp, array.dtype), generate


@intrinsic
def each_at_most(_: Any, array: Any, place: Any, limits: Any, start: Any) -> Any:
    """A mask whose bit i says that `array.flat[place + i] <= limits.flat[start + i]`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        each = _load(builder, _address(context, builder, limits, *values[2:]), _FLOATS)
        return _mask(builder, _address(context, builder, array, *values[:2]), each)

    return types.int64(array, types.intp, limits, types.intp), generate


@intrinsic
def trailing_zeros(_: Any, mask: Any) -> Any:
    """The place of the lowest set bit."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return mask(mask), generate
