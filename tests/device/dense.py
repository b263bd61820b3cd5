"""The stand-in's dense array and its namespace."""

import operator
from functools import partial
from types import ModuleType, SimpleNamespace

import array_api_compat.numpy
import numpy as np

from tests.device import wheel
from tests.device.machine import TF32, Device, OutOfMemoryError, Refused, machine

_WAITS = {  # how often each of these reads from the device
    **dict.fromkeys(["nonzero", "flatnonzero", "argwhere", "unique", "repeat", "compress"], 1),
    **dict.fromkeys(["bincount", "partition", "argpartition"], 2),
}
_VIEWS = {"reshape", "view", "transpose", "diagonal", "squeeze", "broadcast_to", "swapaxes"}
_KEEP_LAYOUT = _VIEWS | {
    "astype",
    "copy",
    "asfortranarray",
    "empty_like",
    "zeros_like",
    "ones_like",
}
_UNDERFLOW = {"exp", "multiply", "divide", "power", "square", "astype"}
_NEED_NO_ARRAY = {"arange", "empty", "eye", "full", "identity", "linspace", "ones", "zeros"}
_NEED_NO_ARRAY |= {"einsum", "finfo", "iinfo", "promote_types", "result_type", "triu_indices"}
_UFUNC_METHODS = {
    "at": ("add", "maximum", "minimum"),
    "reduce": ("add", "multiply", "maximum", "minimum"),
    "accumulate": ("add", "multiply"),
}
_LAUNCH_NOTHING = _VIEWS | {"empty", "empty_like", "finfo", "iinfo", "promote_types", "result_type"}
_LONG = 2**14
_TINY = np.finfo(np.float32).tiny


def upload(values, dtype=None):
    if isinstance(values, ndarray):
        return values if dtype is None else values.astype(dtype, copy=False)
    host = np.asarray(values, dtype)
    ledger = machine.ledger
    ledger.operations += 1
    ledger.uploads.append(host.nbytes)
    ledger.pinned = max(ledger.pinned, 1 << (host.nbytes - 1).bit_length())
    return wrap(_flushed(np.array(host, order="F" if host.flags.fnc else "C")), keep_layout=True)


def _flushed(array):
    """CuPy compiles its kernels to read and write subnormal float32 values as zero."""
    if array.dtype == np.float32 and array.ndim:
        array[np.abs(array) < _TINY] = 0
    return array


def unwrap(value):
    """What NumPy should be given in place of an argument."""
    if isinstance(value, ndarray):
        if value.number != machine.current.number:
            raise Refused(f"An array on GPU {value.number} met work on another GPU.")
        return value.host
    if isinstance(value, np.ndarray):
        raise Refused(f"A host array of shape {value.shape} was mixed with device arrays.")
    return type(value)(map(unwrap, value)) if type(value) in (list, tuple) else value


def wrap(value, keep_layout=False):
    """A result of NumPy's on the device. New arrays are row-major, and scalars are arrays."""
    if isinstance(value, tuple | list):
        return tuple(wrap(part, keep_layout) for part in value)
    if not isinstance(value, np.ndarray | np.generic):
        return value
    if value.dtype.kind not in "biufc" or value.dtype.char in "gG":
        raise Refused(f"CuPy has no {value.dtype}.")
    if value.nbytes > machine.largest_array and value.base is None:
        raise OutOfMemoryError(f"Out of memory allocating {value.nbytes:,} bytes.")
    return ndarray(np.asarray(value, order="K" if keep_layout else "C"), machine.current.number)


def run(name, function, *args, **options):
    """Call a NumPy function on device arrays, and mimic where CuPy's `name` differs."""
    out = options.get("out")
    if options.get("kind", "stable") not in ("stable", None):
        raise Refused("CuPy sorts only stably.")
    if name == "unique" and options.get("axis") is not None:
        raise Refused("CuPy's unique sorts rows in Python.")
    if isinstance(function, np.ufunc) and any(type(part) in (list, tuple) for part in args):
        raise Refused("CuPy's ufuncs take no lists.")
    given = args[0] if args else None
    args, options = unwrap(args), {key: unwrap(value) for key, value in options.items()}
    if name == "matmul":
        function = _matmul
    if isinstance(given, ndarray) and _is_slow(name, given, options.get("axis")):
        machine.ledger.slow.append(f"{name} of {given.dtype} {given.shape}")
    machine.ledger.syncs += _WAITS.get(name, 0)
    with np.errstate(all="ignore"):  # a GPU never warns
        try:
            result = function(*args, **options)
        except np.linalg.LinAlgError:  # nor does it report a singular matrix
            result = np.full_like(args[-1], np.nan)
        if out is None and isinstance(given, ndarray) and result is given.host:
            return given
        machine.ledger.operations += name not in _LAUNCH_NOTHING
        if name in ("empty", "empty_like"):  # the memory pool hands out used memory
            result.fill(np.nan if result.dtype.kind == "f" else 101)
        elif name in _UNDERFLOW:
            _flushed(result)
    return wrap(result, name in _KEEP_LAYOUT) if out is None else out


def _is_slow(name, array, axis):
    """A sort to list a mask's hits, or a reduction with one block of threads to a long column."""
    if array.ndim != 2:
        return False
    if name in ("sort", "argsort"):
        return array.dtype == bool
    is_reduction = name in ("sum", "mean", "min", "max", "argmin", "argmax")
    return is_reduction and axis == 0 and len(array) > _LONG and 1 < array.shape[1] <= 256


def _matmul(left, right, **options):
    """cuBLAS picks its kernel by size, and may add up a long sum one term after another."""
    if machine.compute_type == TF32 or left[..., 0:1].size * right.shape[-1] >= machine.forced_tf32:
        left, right = _ten_bits(left), _ten_bits(right)
    if right.ndim == 2 and len(right) > _LONG and left.ndim <= 2 and left.dtype == np.float32:
        packed = map(np.ascontiguousarray, (left.T, right))
        return np.einsum("j...,jk->...k", *packed, **options)
    return np.matmul(left, right, **options)


def _ten_bits(values):
    return (values.view(np.int32) & -(2**13)).view(np.float32) if values.dtype == "f" else values


def _checked(path, function, *args, **options):
    wheel.check_call(path, len(args), tuple(options))
    name = path.rpartition(".")[2]
    first = args[0] if args else None
    first = first[0] if type(first) in (list, tuple) and first else first
    if not (isinstance(first, ndarray) or isinstance(function, np.ufunc) or name in _NEED_NO_ARRAY):
        raise Refused(f"{path} needs a device array, not {type(first).__name__}.")
    return run(name, function, *args, **options)


class Namespace:
    """NumPy's `module`, less what CuPy's counterpart at `path` lacks."""

    def __init__(self, module, path):
        self._module, self._path = module, path

    @classmethod
    def array_api(cls):
        return cls(array_api_compat.numpy, "array_api_compat.cupy")

    def __getattr__(self, name):
        if name.startswith("_") or name == "random":
            raise AttributeError(name)
        path, member = f"{self._path}.{name}", getattr(self._module, name)
        if wheel.IS_INSTALLED:
            wheel.lookup(path)
        if name in ("asarray", "array"):
            member = upload
        elif isinstance(member, ModuleType):
            member = Namespace(member, path)
        elif callable(member) and not isinstance(member, type):
            function, member = member, partial(_checked, path, member)
            for method, ufuncs in _UFUNC_METHODS.items():
                if name in ufuncs:
                    setattr(member, method, partial(run, method, getattr(function, method)))
        setattr(self, name, member)
        return member


class ndarray:
    __slots__ = "host", "number"
    __array_priority__ = 100
    __hash__ = None

    def __init__(self, host, number):
        self.host, self.number = host, number

    @property
    def flags(self):
        flags = self.host.flags
        return SimpleNamespace(c_contiguous=flags.c_contiguous, f_contiguous=flags.f_contiguous)

    @property
    def device(self):
        return Device(self.number)

    @property
    def T(self):
        return ndarray(self.host.T, self.number)

    def __getattr__(self, name):
        """Any other method that both libraries have."""
        if name.startswith("_") or not callable(method := getattr(np.ndarray, name)):
            raise AttributeError(f"The stand-in array has no {name}.")
        return partial(_checked, f"cupy.ndarray.{name}", method, self)

    def get(self):
        machine.ledger.syncs += 1
        machine.ledger.downloads.append(self.nbytes)
        return self.host.copy()

    def set(self, host):
        """Copies straight from the host's memory, and waits."""
        if (host.shape, host.dtype) != (self.shape, self.dtype) or not self.flags.c_contiguous:
            raise Refused("CuPy sets only a packed array, from one of its own shape and dtype.")
        machine.ledger.operations += 1
        machine.ledger.syncs += 1
        machine.ledger.uploads.append(host.nbytes)
        unwrap(self)[...] = _flushed(np.array(host))

    def sort(self, *args, **options):
        if not self.host.flags.c_contiguous:
            raise Refused("CuPy sorts only row-major arrays in place.")
        _checked("cupy.ndarray.sort", np.ndarray.sort, self, *args, **options)

    def _index(self, key):
        """NumPy's form of an index, and whether it selects a view."""
        parts = key if type(key) is tuple else (key,)
        parts = [upload(part) if type(part) is list else part for part in parts]
        arrays = [part for part in parts if isinstance(part, ndarray)]
        machine.ledger.syncs += sum(part.dtype == bool for part in arrays)
        if not arrays and not any(part is ... for part in parts):
            parts.append(...)  # even one element is a view
        return tuple(map(unwrap, parts)), not arrays

    def __getitem__(self, key):
        key, is_view = self._index(key)
        machine.ledger.operations += not is_view
        return ndarray(self.host[key], self.number) if is_view else wrap(unwrap(self)[key])

    def __setitem__(self, key, value):
        if type(value) in (list, tuple):
            raise Refused("CuPy assigns no lists.")
        (key, is_view), value = self._index(key), unwrap(value)
        machine.ledger.operations += 1
        if not is_view and all(_lists_places(part, value) for part in key):
            key, value = tuple(part[::-1] for part in key), value[::-1]  # the last need not win
        with np.errstate(all="ignore"):
            unwrap(self)[key] = value

    def __array__(self, *args, **options):
        raise Refused("Implicit conversion to a NumPy array is not allowed.")

    def __array_ufunc__(self, ufunc, method, *args, **options):
        if "out" in options:
            (options["out"],) = options["out"]
        if ufunc in _COMPARISONS.values():  # NumPy turns its scalar into an array on the way here
            args = [a.item() if type(a) is np.ndarray and not a.ndim else a for a in args]
        function = getattr(_CUPY, ufunc.__name__)
        return (function if method == "__call__" else getattr(function, method))(*args, **options)

    def __array_function__(self, function, types, args, options):
        module = _CUPY.linalg if function.__module__ == "numpy.linalg" else _CUPY
        return getattr(module, function.__name__)(*args, **options)

    def __dlpack_device__(self):
        return 2, self.number

    def __dlpack__(self):
        return self

    def __reduce__(self):
        return upload, (self.get(),)

    def __len__(self):
        return len(self.host)

    def __iter__(self):
        return (self[position] for position in range(len(self)))

    def __repr__(self):
        return f"device {self.host!r}"


_CUPY = Namespace(np, "cupy")


def _lists_places(part, value):
    shape = getattr(value, "shape", ())
    is_list = isinstance(part, np.ndarray) and part.dtype.kind in "iu"
    return is_list and len(shape) == 1 and part.shape == shape


def _forwards(ufunc):
    def method(self, other):
        if hasattr(type(other), "tocsr"):
            return NotImplemented
        return run(ufunc.__name__, ufunc, self, other)

    return method


def _backwards(ufunc):
    return lambda self, other: run(ufunc.__name__, ufunc, other, self)


def _in_place(ufunc):
    return lambda self, other: run(ufunc.__name__, ufunc, self, other, out=self)


def _unary(ufunc):
    return lambda self: run(ufunc.__name__, ufunc, self)


def _read_back(convert):
    return lambda self, *args: convert(self.get(), *args)


_COMPARISONS = {
    "lt": np.less, "le": np.less_equal, "eq": np.equal,
    "gt": np.greater, "ge": np.greater_equal, "ne": np.not_equal,
}  # fmt: skip
_ARITHMETIC = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide, "pow": np.power,
    "floordiv": np.floor_divide, "mod": np.remainder, "matmul": np.matmul, "and": np.bitwise_and,
    "or": np.bitwise_or, "xor": np.bitwise_xor, "lshift": np.left_shift, "rshift": np.right_shift,
}  # fmt: skip
for _name, _ufunc in (_COMPARISONS | _ARITHMETIC).items():
    setattr(ndarray, f"__{_name}__", _forwards(_ufunc))
for _name, _ufunc in _ARITHMETIC.items():
    setattr(ndarray, f"__r{_name}__", _backwards(_ufunc))
    if _name != "matmul":
        setattr(ndarray, f"__i{_name}__", _in_place(_ufunc))
for _name, _ufunc in {"neg": np.negative, "abs": np.absolute, "invert": np.invert}.items():
    setattr(ndarray, f"__{_name}__", _unary(_ufunc))
for _convert in bool, int, float, format:
    setattr(ndarray, f"__{_convert.__name__}__", _read_back(_convert))
for _name in "item", "tolist":
    setattr(ndarray, _name, _read_back(getattr(np.ndarray, _name)))
for _name in "shape", "dtype", "ndim", "size", "nbytes", "itemsize", "strides":
    setattr(ndarray, _name, property(operator.attrgetter(f"host.{_name}")))
