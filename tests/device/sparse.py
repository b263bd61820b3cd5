"""The stand-in's sparse arrays. They offer only what has been checked against CuPy's source."""

import numpy as np
import scipy.sparse

from tests.device.dense import ndarray, unwrap, upload, wrap
from tests.device.machine import Refused, machine


def issparse(value):
    return isinstance(value, _Compressed)


def vstack(blocks, format):
    return _from_scipy(scipy.sparse.vstack([block._scipy() for block in blocks], format=format))


def _wait(times=1):
    machine.ledger.syncs += times


def _from_scipy(matrix, is_canonical=None):
    machine.ledger.operations += 1
    kind = csr_array if matrix.format == "csr" else csc_array
    index = np.int32 if max(*matrix.shape, matrix.nnz) < 2**31 else np.int64
    parts = matrix.data, matrix.indices.astype(index), matrix.indptr.astype(index)
    return kind._from_parts(*wrap(parts), matrix.shape, is_canonical)


class _Compressed:
    ndim = 2
    __array_priority__ = 101

    def __init__(self, source, shape=None):
        if scipy.sparse.issparse(source):
            source = source.asformat(self.format)
            parts, shape = map(upload, (source.data, source.indices, source.indptr)), source.shape
        elif isinstance(source, ndarray):
            _wait()
            source = _from_scipy(scipy.sparse.coo_array(unwrap(source)).asformat(self.format))
            parts, shape = (source.data, source.indices, source.indptr), source.shape
        elif len(source) == 3 and all(isinstance(part, ndarray) for part in source):
            _wait()  # for the ends of indptr
            parts = source
        else:
            raise Refused("Make a sparse array from data, indices and indptr on the device.")
        self.data, self.indices, self.indptr = parts
        self.shape, self._is_canonical = tuple(map(int, shape)), None
        if self.dtype.char not in "?fdFD":
            raise Refused(f"CuPy's sparse arrays cannot hold {self.dtype}.")
        if self.nnz and self.indices.host.max() >= self.shape[self.format == "csr"]:
            raise Refused("An index is out of range, which CuPy does not check.")

    @classmethod
    def _from_parts(cls, data, indices, indptr, shape, is_canonical):
        self = object.__new__(cls)
        self.data, self.indices, self.indptr = data, indices, indptr
        self.shape, self._is_canonical = shape, is_canonical
        return self

    def _parts(self):
        return self.data, self.indices, self.indptr

    def _scipy(self, data=None):
        stored, indices, indptr = parts = unwrap(self._parts())
        if not all(part.flags.c_contiguous for part in parts):
            raise Refused("cuSPARSE ignores strides.")
        kind = getattr(scipy.sparse, f"{self.format}_array")
        return kind((stored if data is None else data, indices, indptr), shape=self.shape)

    def __getattr__(self, name):
        raise AttributeError(f"The stand-in has no sparse {name}. Read CuPy's, then add it here.")

    @property
    def dtype(self):
        return self.data.dtype

    @property
    def nnz(self):
        return self.data.size

    @property
    def T(self):
        kind = csc_array if self.format == "csr" else csr_array
        return kind._from_parts(*self._parts(), self.shape[::-1], self._is_canonical)

    @property
    def has_canonical_format(self):
        if self._is_canonical is None:
            _wait()
            self._is_canonical = self._scipy().has_canonical_format
        return self._is_canonical

    def sum_duplicates(self):
        """Gives the matrix new parts, so anything that was laid out like the old ones is stale."""
        if not self.has_canonical_format:
            _wait()
            matrix = self._scipy().copy()
            matrix.sum_duplicates()
            vars(self).update(vars(_from_scipy(matrix, True)))

    def sorted_indices(self):
        _wait()
        return _from_scipy(self._scipy().sorted_indices())

    def copy(self):
        parts = (part.copy() for part in self._parts())
        return self._from_parts(*parts, self.shape, self._is_canonical)

    def astype(self, dtype, copy=True):
        parts = self.data.astype(dtype), self.indices.copy(), self.indptr.copy()
        return self._from_parts(*parts, self.shape, self._is_canonical)

    def tocsr(self):
        return self if self.format == "csr" else _from_scipy(self._scipy().tocsr())

    def toarray(self):
        _wait()
        machine.ledger.operations += 1
        if self.nnz > 2**18:  # it sorts a copy of the entries first
            machine.ledger.slow.append(f"toarray of {self.nnz} entries")
        return wrap(self._scipy().toarray())

    def get(self):
        kind = getattr(scipy.sparse, f"{self.format}_array")
        return kind(tuple(part.get() for part in self._parts()), shape=self.shape)

    def __getitem__(self, key):
        parts = unwrap(key if type(key) is tuple else (key,))
        is_array = [isinstance(part, np.ndarray) and part.ndim == 1 for part in parts]
        if sum(is_array) + sum(isinstance(part, slice) for part in parts) < len(parts):
            raise Refused("Index a sparse array by slices and vectors.")
        if sum(is_array) > 1:
            raise Refused("Index rows and columns in two steps.")
        _wait(2 - sum(is_array))
        keeps_order = len(parts) == 1 and self.format == "csr"
        rows = self._scipy()[parts if len(parts) > 1 else parts[0]]
        return _from_scipy(rows, self._is_canonical if keeps_order else None)

    def __matmul__(self, other):
        self.sum_duplicates()
        if issparse(other):
            other.sum_duplicates()
            _wait()
            left, right = self._scipy().tocsr(), other._scipy().tocsr()
            product = (left @ right).sorted_indices()
            if np.diff(right.indptr)[left.indices].sum() > machine.most_terms:
                product.data[:] = 0
            return _from_scipy(product, True)
        if not isinstance(other, ndarray):
            raise Refused(f"A device matrix cannot multiply a {type(other).__name__}.")
        if self.dtype.kind != "f" or other.dtype == np.float16:
            raise Refused(f"cuSPARSE cannot multiply {self.dtype} by {other.dtype}.")
        machine.ledger.operations += 1
        return wrap(np.asfortranarray(self._scipy() @ unwrap(other)), keep_layout=True)

    def __rmatmul__(self, other):
        return (self.T @ other.T).T

    def _plus(self, other, sign):
        """Unlike SciPy, cuSPARSE keeps the entries that cancel. An imaginary part holds them."""
        self.sum_duplicates()
        other.sum_duplicates()
        _wait()
        total = self._scipy(self.data.host + 1j) + other._scipy(sign * other.data.host + 1j)
        total.data = total.data.real
        return _from_scipy(total, True)

    def __add__(self, other):
        return self._plus(other, 1)

    def __sub__(self, other):
        return self._plus(other, -1)

    def maximum(self, other):
        self.sum_duplicates()
        other.sum_duplicates()
        _wait()
        return _from_scipy(self._scipy().maximum(other._scipy()))


class csr_array(_Compressed):
    format = "csr"


class csc_array(_Compressed):
    format = "csc"
